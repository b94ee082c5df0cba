//! Finds, maps and parses input files. Nothing here depends on the state of resolution, so it runs in parallel.

pub mod dylibs;
pub mod search;

use crate::options::{Config, Mode};
use anyhow::{Context, Result, bail, ensure};
use elsa::sync::FrozenVec;
use rayon::prelude::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use thinweld_lto::{BitcodeFile, Bytes};
use thinweld_macho::Name;
use thinweld_macho::container::{self, FileKind};
use thinweld_macho::library::{Library, parse_text_stub};
use thinweld_macho::object_file::{Frames, Object, SymbolKind};

/// Owns the bytes that everything else borrows for the length of the link.
#[derive(Default)]
pub struct Storage {
    maps: FrozenVec<Box<(PathBuf, Bytes)>>,
    /// Where searches looked in vain, if anyone asked.
    missing: Mutex<Vec<PathBuf>>,
    buffers: FrozenVec<Box<Bytes>>,
}

impl Storage {
    pub fn map(&self, path: &Path) -> Result<&[u8]> {
        let map = Bytes::of_input(path).with_context(|| format!("cannot read {}", path.display()))?;
        crate::memory::note_input(map.len());
        Ok(&self.maps.push_get(Box::new((path.to_owned(), map))).1)
    }

    /// Those that have been mapped, in no particular order.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.maps.iter().map(|(path, map)| (path.as_path(), &map[..]))
    }

    pub fn missing_files(&self) -> Vec<PathBuf> {
        self.missing.lock().expect("no thread has panicked").clone()
    }

    pub fn keep(&self, buffer: impl Into<Bytes>) -> &[u8] {
        self.buffers.push_get(Box::new(buffer.into()))
    }
}

/// What can define symbols in the image.
#[expect(clippy::large_enum_variant, reason = "it is always boxed")]
pub enum Contents<'data> {
    Native(Object<'data>),
    Bitcode(BitcodeFile<'data>),
}

pub enum Parsed<'data> {
    Object(Box<Contents<'data>>),
    Archive(Archive<'data>),
    /// A library, then those that its text stub has inline.
    Libraries(Vec<Library>),
}

pub struct Archive<'data> {
    pub members: Vec<Member<'data>>,
    /// Empty if every member is loaded anyway.
    pub index: Vec<(Name<'data>, usize)>,
}

pub struct Member<'data> {
    /// `archive(member)`.
    pub name: String,
    pub data: &'data [u8],
    /// Present when the member had to be read ahead of being needed.
    pub contents: Option<Box<Contents<'data>>>,
    pub is_loaded: bool,
}

pub fn parse<'data>(config: &Config, storage: &'data Storage, path: &Path, mode: Mode) -> Result<Parsed<'data>> {
    let name = path.display().to_string();
    let target = &config.target;
    let data = container::select_slice(storage.map(path)?, target.architecture).context(name.clone())?;
    let libraries = match container::identify(data) {
        FileKind::Archive => return parse_archive(config, storage, path, data, mode).map(Parsed::Archive),
        FileKind::TextStub => parse_text_stub(data, target, mode == Mode::Indirect),
        FileKind::Executable if mode != Mode::BundleLoader => bail!("{name}: an executable cannot be linked against"),
        FileKind::Dylib | FileKind::Executable => {
            Library::parse(data, target, mode == Mode::Indirect).map(|library| vec![library])
        }
        FileKind::Object | FileKind::Unknown => {
            ensure!(!data.is_empty(), "{name}: the file is empty");
            let contents = parse_object(config, &name, data)?;
            let unknown = || format!("{name}: not a Mach-O object, bitcode, archive, dylib or text stub");
            let contents = contents.with_context(unknown)?;
            if mode != Mode::Lazy {
                return Ok(Parsed::Object(contents));
            }
            let index = contents.definitions().into_iter().map(|name| (name, 0)).collect();
            let members = vec![Member { name, data, contents: Some(contents), is_loaded: false }];
            return Ok(Parsed::Archive(Archive { members, index }));
        }
    };
    libraries.map(Parsed::Libraries).context(name)
}

/// Returns `None` for what is neither a Mach-O object nor bitcode.
pub fn parse_object<'data>(config: &Config, name: &str, data: &'data [u8]) -> Result<Option<Box<Contents<'data>>>> {
    let (target, data) = (&config.target, config.substitutes.0.get(data).copied().unwrap_or(data));
    let contents = if thinweld_lto::is_bitcode(data) {
        let file = BitcodeFile::parse(name.to_owned(), data)?;
        let is_for_target = file.architecture == crate::lto::architecture(target.architecture);
        ensure!(is_for_target, "{name}: the bitcode is not for {}", target.architecture.properties().name);
        target.check_triple(file.triple()).with_context(|| name.to_owned())?;
        Contents::Bitcode(file)
    } else if container::identify(data) == FileKind::Object {
        let options = &config.options;
        let keeps_frames = config.is_relocatable() || options.keep_dwarf_unwind || options.no_compact_unwind;
        let object = Object::parse(data, target.architecture, if keeps_frames { Frames::All } else { Frames::Needed })
            .with_context(|| name.to_owned())?;
        target.check_platforms(&object.deployments).with_context(|| name.to_owned())?;
        Contents::Native(object)
    } else {
        return Ok(None);
    };
    Ok(Some(Box::new(contents)))
}

fn parse_archive<'data>(
    config: &Config,
    storage: &'data Storage,
    path: &Path,
    data: &'data [u8],
    mode: Mode,
) -> Result<Archive<'data>> {
    let is_forced = config.options.forces(mode);
    let archive = container::Archive::parse(data, !is_forced).with_context(|| path.display().to_string())?;
    let read_ahead = archive.index.is_none() || config.options.load_objc;
    let read_member = |member: &container::Member<'data>| {
        let file = PathBuf::from(OsStr::from_bytes(member.name));
        let name = format!("{}({})", path.display(), crate::diagnostics::printable(member.name));
        let beside = || storage.map(&path.parent().unwrap_or(path).join(&file)).context(name.clone());
        let data = member.data.map_or_else(beside, Ok)?;
        let mut member = Member { name, data, contents: None, is_loaded: false };
        if read_ahead {
            member.contents = member.parse(config)?;
        }
        Ok(member)
    };
    let members = first_error(archive.members.par_iter().map(read_member))?;
    let index = archive.index.or(is_forced.then(Vec::new)).unwrap_or_else(|| {
        let parsed = members.iter().enumerate().filter_map(|(index, member)| Some((index, member.contents.as_ref()?)));
        parsed.flat_map(|(index, contents)| contents.definitions().into_iter().map(move |name| (name, index))).collect()
    });
    Ok(Archive { members, index })
}

/// Collects in order. Of several errors the first in that order is reported, whichever thread met it first.
pub fn first_error<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

impl<'data> Member<'data> {
    pub fn parse(&self, config: &Config) -> Result<Option<Box<Contents<'data>>>> {
        let data = container::select_slice(self.data, config.target.architecture).with_context(|| self.name.clone())?;
        parse_object(config, &self.name, data)
    }

    pub fn is_bitcode(&self) -> bool {
        thinweld_lto::is_bitcode(self.data)
    }
}

impl<'data> Contents<'data> {
    pub fn definitions(&self) -> Vec<Name<'data>> {
        match self {
            Contents::Native(object) => {
                let defined = object.symbols.iter().filter(|s| s.external && !matches!(s.kind, SymbolKind::Undefined));
                defined.map(|symbol| symbol.name).collect()
            }
            Contents::Bitcode(file) => {
                let defined = file.symbols.iter().filter(|s| s.kind != thinweld_lto::SymbolKind::Undefined);
                defined.map(|symbol| Name::new(symbol.name)).collect()
            }
        }
    }

    pub fn global_count(&self) -> usize {
        match self {
            Contents::Native(object) => object.symbols.iter().filter(|symbol| symbol.external).count(),
            Contents::Bitcode(file) => file.symbols.len(),
        }
    }

    pub fn has_objc_or_swift(&self) -> bool {
        match self {
            Contents::Native(object) => object.has_objc_or_swift(),
            Contents::Bitcode(file) => file.has_objc_or_swift,
        }
    }

    pub fn linker_options(&self) -> &[String] {
        match self {
            Contents::Native(object) => &object.linker_options,
            Contents::Bitcode(file) => &file.linker_options,
        }
    }
}
