//! Telling kinds of file apart, and opening those that hold others: fat files and archives.

use crate::architecture::{Architecture, cpu_name};
use crate::bytes::read_u32;
use crate::{Name, abi};
use anyhow::{Context, Result, bail, ensure};
use object::LittleEndian;
use object::read::archive::{ArchiveFile, ArchiveMember};
use object::read::macho::{FatArch, MachHeader, MachOFatFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Object,
    Dylib,
    Executable,
    Archive,
    TextStub,
    Unknown,
}

pub fn identify(data: &[u8]) -> FileKind {
    if matches!(read_u32(data, 0), Ok(abi::MH_MAGIC_64 | abi::MH_MAGIC)) {
        return match read_u32(data, 12) {
            Ok(abi::MH_DYLIB | abi::MH_DYLIB_STUB) => FileKind::Dylib,
            Ok(abi::MH_EXECUTE) => FileKind::Executable,
            Ok(abi::MH_OBJECT) | Err(_) => FileKind::Object,
            Ok(_) => FileKind::Unknown,
        };
    }
    if data.starts_with(b"!<arch>\n") || data.starts_with(b"!<thin>\n") {
        return FileKind::Archive;
    }
    let text = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data).trim_ascii_start();
    if text.starts_with(b"---") || text.starts_with(b"{") { FileKind::TextStub } else { FileKind::Unknown }
}

/// Reads the header of a Mach-O file that must be for `architecture`.
pub(crate) fn read_header<'data>(
    data: &'data [u8],
    architecture: &dyn Architecture,
) -> Result<&'data abi::MachHeader64<LittleEndian>> {
    let wanted = architecture.properties();
    let cpu_type = read_u32(data, 4).ok().context("the file is truncated")?;
    ensure!(cpu_type == wanted.cpu_type, "built for {}, but the link is for {}", cpu_name(cpu_type), wanted.name);
    let header = abi::MachHeader64::parse(data, 0)?;
    // Its pointers must be signed, which only an arm64e image does. Libraries serve both.
    let is_signed = cpu_type == abi::CPU_TYPE_ARM64
        && header.cpusubtype(LittleEndian) & !abi::CPU_SUBTYPE_MASK == abi::CPU_SUBTYPE_ARM64E;
    ensure!(!is_signed || header.filetype(LittleEndian) != abi::MH_OBJECT, "built for arm64e, which is not supported");
    Ok(header)
}

/// The part of a fat file that is for `architecture`; any other file whole.
pub fn select_slice<'data>(data: &'data [u8], architecture: &dyn Architecture) -> Result<&'data [u8]> {
    fn select<'data, Slice: FatArch>(data: &'data [u8], architecture: &dyn Architecture) -> Result<&'data [u8]> {
        let wanted = architecture.properties();
        let slices = MachOFatFile::<Slice>::parse(data)?.arches();
        let best = slices
            .iter()
            .filter(|slice| slice.cputype() == wanted.cpu_type)
            .min_by_key(|slice| slice.cpusubtype() & !abi::CPU_SUBTYPE_MASK != wanted.cpu_subtype);
        let Some(slice) = best else {
            let names: Vec<_> = slices.iter().map(|slice| cpu_name(slice.cputype())).collect();
            bail!("the fat file has no {} slice, only: {}", wanted.name, names.join(", "));
        };
        Ok(slice.data(data)?)
    }
    match read_u32(data, 0).map(u32::swap_bytes) {
        Ok(abi::FAT_MAGIC) => select::<abi::FatArch32>(data, architecture),
        Ok(abi::FAT_MAGIC_64) => select::<abi::FatArch64>(data, architecture),
        _ => Ok(data),
    }
}

pub struct Member<'data> {
    pub name: &'data [u8],
    /// `None` in a thin archive, where `name` is a path from the archive's folder.
    pub data: Option<&'data [u8]>,
}

pub struct Archive<'data> {
    pub members: Vec<Member<'data>>,
    /// Which member defines each symbol. Thin archives have none, because their members may have changed since.
    pub index: Option<Vec<(Name<'data>, usize)>>,
}

impl<'data> Archive<'data> {
    pub fn parse(data: &'data [u8], reads_index: bool) -> Result<Self> {
        let file = ArchiveFile::parse(data)?;
        let entries = file.members().collect::<Result<Vec<ArchiveMember>, _>>()?;
        let read = |entry: &ArchiveMember<'data>| {
            Ok(Member { name: entry.name(), data: if entry.is_thin() { None } else { Some(entry.data(data)?) } })
        };
        let members = entries.iter().map(read).collect::<Result<_>>()?;
        let mut index = Vec::new();
        for symbol in file.symbols()?.filter(|_| reads_index && !file.is_thin()).into_iter().flatten() {
            let symbol = symbol?;
            // The index gives the offset of a member's header, which its contents follow.
            let member = entries.partition_point(|entry| entry.file_range().0 <= symbol.offset().0);
            ensure!(member < entries.len(), "the archive's index names a member past its end");
            index.push((Name::new(symbol.name()), member));
        }
        Ok(Self { members, index: (!index.is_empty()).then_some(index) })
    }
}
