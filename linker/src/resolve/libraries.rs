//! Brings in the command line's inputs, and searches the libraries among them for wanted symbols.

use super::Resolver;
use super::auto_link::AutoLinks;
use super::symbols::{Definition, SymbolId};
use crate::input::search::Search;
use crate::input::{self, Contents, Member, Parsed, Storage, first_error};
use crate::options::{Config, Input, Mode};
use crate::reports::say;
use anyhow::{Context, Result};
use hashbrown::{HashMap, HashSet, HashTable};
use rayon::prelude::*;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use thinweld_macho::Name;

pub struct Libraries<'data> {
    pub search: Search<'data>,
    archives: Vec<Archive<'data>>,
    /// The first archive member that defines each name.
    members_by_symbol: HashTable<(Name<'data>, MemberId)>,
    /// How many inputs there have been, auto-linked ones included.
    count: u32,
    /// The device and inode of each archive.
    archive_files: HashSet<(u64, u64)>,
    pub(super) auto_links: AutoLinks,
    /// Symbols that no library had, which an auto-linked one yet may.
    missing: Vec<SymbolId>,
}

struct Archive<'data> {
    path: PathBuf,
    rank: u32,
    members: Vec<Member<'data>>,
    is_hidden: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct MemberId {
    archive: u32,
    index: u32,
}

enum Provider {
    Member(MemberId),
    Dylib(input::dylibs::Import),
}

impl<'data> Libraries<'data> {
    pub fn new(config: &'data Config, storage: &'data Storage) -> Self {
        Self {
            search: Search::new(&config.options, storage),
            archives: Vec::new(),
            members_by_symbol: HashTable::new(),
            count: 0,
            archive_files: HashSet::new(),
            auto_links: AutoLinks::default(),
            missing: Vec::new(),
        }
    }

    /// Each name that an archive offers, with the member that defines it, in no particular order.
    pub fn archive_symbols(&self) -> impl Iterator<Item = (&[u8], &str)> {
        self.members_by_symbol.iter().map(|&(name, id)| (name.bytes, self.member(id).name.as_str()))
    }

    fn member(&self, id: MemberId) -> &Member<'data> {
        &self.archives[id.archive as usize].members[id.index as usize]
    }

    fn member_mut(&mut self, id: MemberId) -> &mut Member<'data> {
        &mut self.archives[id.archive as usize].members[id.index as usize]
    }
}

impl<'data> Resolver<'data> {
    #[tracing::instrument(name = "load", skip_all)]
    pub fn load_command_line(&mut self) -> Result<()> {
        let inputs = &self.config.options.inputs;
        let paths = first_error(inputs.par_iter().map(|input| self.libraries.search.find(&input.source)))?;
        // An archive that is named twice is read once, so any mention can force it.
        let mut modes: Vec<Mode> = inputs.iter().map(|input| input.mode).collect();
        let mut first_mentions = HashMap::new();
        for (index, path) in paths.iter().enumerate() {
            let first = *first_mentions.entry(path).or_insert(index);
            if modes[index] == Mode::ForceLoad {
                modes[first] = Mode::ForceLoad;
            }
        }
        let parse = |(path, &mode): (&PathBuf, &Mode)| input::parse(self.config, self.storage, path, mode);
        let files = first_error(paths.par_iter().zip(&modes).with_max_len(1).map(parse))?;
        let symbol_count = |parsed: &Parsed| match parsed {
            Parsed::Object(contents) => contents.global_count(),
            Parsed::Archive(archive) => {
                let read = archive.members.iter().flat_map(|it| &it.contents).map(|it| it.global_count());
                archive.index.len().max(read.sum())
            }
            Parsed::Libraries(_) => 0,
        };
        self.symbols.reserve(files.par_iter().map(symbol_count).sum::<usize>() * 3 / 4);
        let offered = files.iter().map(|parsed| if let Parsed::Archive(it) = parsed { it.index.len() } else { 0 });
        self.libraries.members_by_symbol.reserve(offered.sum(), |entry| entry.0.hash);
        let _span = tracing::info_span!("enter symbols").entered();
        for ((parsed, path), mode) in files.into_iter().zip(&paths).zip(modes) {
            self.add_input(parsed, path, mode)?;
        }
        self.enter_pending();
        Ok(())
    }

    fn add_input(&mut self, parsed: Parsed<'data>, path: &Path, mode: Mode) -> Result<()> {
        let rank = self.libraries.count;
        self.libraries.count += 1;
        match parsed {
            Parsed::Object(contents) => self.add_file(path.display().to_string(), (rank, 0), contents, false),
            Parsed::Archive(archive) => self.add_archive(archive, path, mode, rank)?,
            Parsed::Libraries(_) if self.config.is_relocatable() => {}
            Parsed::Libraries(libraries) => {
                self.dylibs.add((self.config, self.storage, &self.libraries.search), libraries, path, mode, rank)?;
            }
        }
        Ok(())
    }

    fn add_archive(&mut self, archive: input::Archive<'data>, path: &Path, mode: Mode, rank: u32) -> Result<()> {
        let metadata = path.metadata()?;
        if !self.libraries.archive_files.insert((metadata.dev(), metadata.ino())) && mode != Mode::ForceLoad {
            return Ok(());
        }
        let number = self.libraries.archives.len() as u32;
        let member_id = |index: usize| MemberId { archive: number, index: index as u32 };
        let table = &mut self.libraries.members_by_symbol;
        table.reserve(archive.index.len(), |entry| entry.0.hash);
        for (name, index) in archive.index {
            table.entry(name.hash, |entry| entry.0 == name, |entry| entry.0.hash).or_insert((name, member_id(index)));
        }
        let count = archive.members.len();
        self.libraries.archives.push(Archive {
            path: path.into(),
            rank,
            members: archive.members,
            is_hidden: mode == Mode::Hidden,
        });

        let options = &self.config.options;
        let is_forced = options.forces(mode);
        for id in (0..count).map(member_id) {
            if !is_forced && options.load_objc {
                self.enter_pending();
            }
            let Some(contents) = &self.libraries.member(id).contents else { continue };
            if is_forced || options.load_objc && contents.has_objc_or_swift() && !self.repeats_classes(contents) {
                let forcer = if mode == Mode::ForceLoad { "-force_load" } else { "-all_load" };
                self.load_member(id, if is_forced { forcer } else { "-ObjC" }.as_bytes())?;
            }
        }
        Ok(())
    }

    /// Vendors ship archives in which two members define the same class; the first is the one to load.
    fn repeats_classes(&self, contents: &Contents) -> bool {
        let mut classes = contents.definitions();
        classes.retain(|name| name.bytes.starts_with(b"_OBJC_CLASS_$_"));
        let is_defined = |&name: &Name| self.symbols.find(name).is_some_and(|id| self.symbols.all[id].is_in_image());
        !classes.is_empty() && classes.iter().all(is_defined)
    }

    /// `cause` is a symbol or an option.
    fn load_member(&mut self, id: MemberId, cause: &[u8]) -> Result<()> {
        let member = self.libraries.member_mut(id);
        if std::mem::replace(&mut member.is_loaded, true) {
            return Ok(());
        }
        let name = member.name.clone();
        let contents = member.contents.take().with_context(|| format!("{name}: not a Mach-O object or bitcode"))?;
        let options = &self.config.options;
        if options.why_load {
            say(&format!("{} forced load of {name}", options.show(cause)));
        } else if options.trace_members && !options.trace_files {
            say(&name);
        }
        let archive = &self.libraries.archives[id.archive as usize];
        self.add_file(name, (archive.rank, id.index), contents, archive.is_hidden);
        Ok(())
    }

    fn find_provider(&self, name: Name) -> Option<Provider> {
        let member = self.libraries.members_by_symbol.find(name.hash, |entry| entry.0 == name).map(|entry| entry.1);
        let limit = member.map_or(u32::MAX, |id| self.libraries.archives[id.archive as usize].rank);
        self.dylibs.find(name, limit).map(Provider::Dylib).or(member.map(Provider::Member))
    }

    /// Each with its archive's path. An object that was given lazily is the one member of an archive of its own.
    pub fn archive_members(&self) -> impl Iterator<Item = (super::Position, &Path, &Member<'data>)> {
        self.libraries.archives.iter().flat_map(|archive| {
            archive.members.iter().zip(0..).map(|(member, index)| ((archive.rank, index), &*archive.path, member))
        })
    }

    /// Whether referring to `name` would load bitcode.
    pub fn is_lazy_bitcode(&self, name: Name) -> bool {
        matches!(self.find_provider(name), Some(Provider::Member(id)) if self.libraries.member(id).is_bitcode())
    }

    pub(super) fn search_libraries(&mut self) -> Result<()> {
        self.enter_pending();
        loop {
            while !self.wanted.is_empty() {
                self.satisfy_wanted()?;
            }
            if self.libraries.auto_links.pending.is_empty() || self.config.is_relocatable() {
                return Ok(());
            }
            self.load_auto_links();
            self.enter_pending();
            self.wanted.append(&mut self.libraries.missing);
        }
    }

    /// One round: finds a provider for each wanted symbol, reads the members concerned, and enters them in order.
    fn satisfy_wanted(&mut self) -> Result<()> {
        let mut wanted = std::mem::take(&mut self.wanted);
        wanted.retain(|&id| self.symbols.all[id].definition == Definition::None);
        let find = |&id: &SymbolId| self.find_provider(self.symbols.all[id].name);
        let providers: Vec<Option<Provider>> = wanted.par_iter().with_min_len(256).map(find).collect();
        let mut needs = Vec::new();
        for (id, provider) in wanted.into_iter().zip(providers) {
            match provider {
                Some(Provider::Member(member)) => needs.push((member, id)),
                Some(Provider::Dylib(import)) => self.symbols.all[id].definition = Definition::Import(import),
                None => {
                    self.note_message_stub(id);
                    self.libraries.missing.push(id);
                }
            }
        }
        needs.sort_unstable();

        let mut unread: Vec<MemberId> = needs.iter().map(|need| need.0).collect();
        unread.dedup();
        unread.retain(|&id| !self.libraries.member(id).is_loaded && self.libraries.member(id).contents.is_none());
        let read = |&id: &MemberId| {
            let contents = self.libraries.member(id).parse(self.config)?;
            Ok((contents.iter().flat_map(|contents| self.look_up(contents)).collect(), contents))
        };
        let parsed = first_error(unread.par_iter().with_max_len(1).map(read))?;
        let mut known = HashMap::<MemberId, Vec<_>>::new();
        for (id, (symbols, contents)) in unread.into_iter().zip(parsed) {
            self.libraries.member_mut(id).contents = contents;
            known.insert(id, symbols);
        }
        for (member, id) in needs {
            // An earlier member of this round may have defined it.
            if self.symbols.all[id].definition == Definition::None {
                self.load_member(member, self.symbols.all[id].name.bytes)?;
                if let Some(file) = self.pending.pop() {
                    self.enter_symbols(file, &known.remove(&member).unwrap_or_default());
                }
            }
        }
        Ok(())
    }

    /// Auto-linked libraries are often missing or unused, so a failure is only mentioned if the link fails.
    fn load_auto_links(&mut self) {
        let pending = std::mem::take(&mut self.libraries.auto_links.pending);
        let read = |Input { source, mode }| {
            let path = self.libraries.search.find(&source)?;
            let parsed = input::parse(self.config, self.storage, &path, mode)?;
            let is_optional = matches!(parsed, Parsed::Libraries(_)) && mode != Mode::Needed;
            Ok((parsed, path, if is_optional { Mode::AutoLink } else { mode }))
        };
        for file in pending.into_par_iter().map(read).collect::<Vec<Result<_>>>() {
            if let Err(error) = file.and_then(|(parsed, path, mode)| self.add_input(parsed, &path, mode)) {
                self.auto_link_failures.push(format!("{error:#}"));
            }
        }
    }
}
