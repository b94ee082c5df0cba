//! Index files: LLVM's combined summary, cut down to what one module's back end needs.
//!
//! A back end imports every definition that the index lists under another module, and gives its own definitions the
//! linkage and liveness that are listed for them. It follows no edges, so none are written.

use crate::bitstream::{BlockInfo, Entry, Fields, Reader, Span};
use crate::module::block;
use crate::summary::VERSIONS;
use crate::writer::Writer;
use crate::{GlobalId, GlobalKind, Linkage, MAGIC, Module, OrDamaged, unsupported};
use anyhow::{Result, ensure};
use hashbrown::HashMap;
use md5::{Digest, Md5};
use smallvec::SmallVec;

/// The kinds of records in a summary block.
mod code {
    pub const FUNCTION_WITHOUT_HOTNESS: u64 = 4;
    pub const FUNCTION: u64 = 5;
    pub const VARIABLE: u64 = 6;
    pub const ALIAS: u64 = 8;
    pub const VERSION: u64 = 10;
    pub const GUID: u64 = 16;
    pub const FLAGS: u64 = 20;
}

/// The kinds of records in the table of modules.
const MODULE_PATH: u64 = 1;
const MODULE_HASH: u64 = 2;

/// Flags of the whole index.
const HAS_LIVENESS: u64 = 1;
const IS_SKIPPED: u64 = 1 << 1;
const HAS_VARIABLE_USE: u64 = 1 << 5;

/// From this version on, a GUID is two fields.
const SPLIT_GUID_VERSION: u64 = 11;
/// LLVM 18 changed the GUIDs of locals, and kept this version.
const AMBIGUOUS_GUID_VERSION: u64 = 9;

/// How an index names a global: part of the MD5 of its name, and for a local of its source file's name too.
pub type Guid = u64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    /// Of the summary format.
    pub version: u64,
    /// The link did not use the module, so its object is to be empty.
    pub is_skipped: bool,
    pub modules: Vec<IndexedModule>,
    pub definitions: Vec<IndexedDefinition>,
    /// What only thinweld's back end reads. LLVM steps over its block.
    pub private: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexedModule {
    pub path: String,
    pub hash: [u32; 5],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IndexedDefinition {
    pub guid: Guid,
    /// A position in [`Index::modules`].
    pub module: u32,
    pub kind: GlobalKind,
    /// For an alias, its target, which must be listed too.
    pub target: Guid,
    pub instruction_count: u32,
    /// What the link made of it: a promoted local is external, and a copy that lost is available externally.
    pub linkage: Linkage,
    pub is_live: bool,
    /// May be addressed directly.
    pub is_final: bool,
    pub is_hidden: bool,
    /// LLVM makes a variable local to the module that it compiles if either holds, even an imported one.
    pub is_never_written: bool,
    pub is_never_read: bool,
}

/// By LLVM's numbers, which in summaries are not those of module records.
const LINKAGES: [Linkage; 11] = {
    use Linkage::*;
    [
        External,
        AvailableExternally,
        LinkOnceAny,
        LinkOnceOdr,
        WeakAny,
        WeakOdr,
        Appending,
        Internal,
        Private,
        ExternalWeak,
        Common,
    ]
};

/// The bits that follow the linkage in a summary's flags.
pub(crate) mod flag {
    pub const CANNOT_BE_IMPORTED: u64 = 1 << 4;
    pub const LIVE: u64 = 1 << 5;
    pub const FINAL: u64 = 1 << 6;
    pub const CAN_BE_HIDDEN: u64 = 1 << 7;
    pub const HIDDEN: u64 = 1 << 8;
    pub const DECLARATION_ONLY: u64 = 1 << 10;
}

/// Of a name, given in parts.
pub(crate) fn guid(parts: &[&[u8]]) -> Guid {
    let digest: [u8; 16] = parts.iter().fold(Md5::new(), Md5::chain_update).finalize().into();
    u128::from_le_bytes(digest) as u64
}

impl Module<'_> {
    /// The GUIDs that compilers which read this version of the summary may give a global.
    pub fn guids(&self, id: GlobalId, version: u64) -> SmallVec<[Guid; 2]> {
        let global = &self.globals[id];
        let name = global.name.strip_prefix(b"\x01").unwrap_or(global.name);
        if !global.linkage.is_local() {
            return [guid(&[name])].into_iter().collect();
        }
        let file: &[u8] = if self.source_name.is_empty() { b"<unknown>" } else { &self.source_name };
        let separators = if Index::has_two_guids(version) { &b";:"[..] } else { b";" };
        separators.iter().map(|&separator| guid(&[file, &[separator], name])).collect()
    }
}

impl Index {
    /// Whether a local has a second GUID in this version of the summary.
    pub fn has_two_guids(version: u64) -> bool {
        version <= AMBIGUOUS_GUID_VERSION
    }

    pub fn write(&self) -> Vec<u8> {
        let mut writer = Writer::new();
        writer.block(block::MODULE, |writer| {
            writer.record(1, &[2]);
            writer.block(block::MODULE_PATHS, |writer| {
                for (module, id) in self.modules.iter().zip(0..) {
                    write_path(writer, id, &module.path);
                    writer.record(MODULE_HASH, &module.hash.map(u64::from));
                }
            });
            writer.block(block::THIN_SUMMARY, |writer| self.write_summaries(writer));
            writer.block(block::THINWELD, |writer| writer.record(1, &self.private));
        });
        writer.finish()
    }

    fn write_summaries(&self, writer: &mut Writer) {
        writer.record(code::VERSION, &[self.version]);
        writer.record(code::FLAGS, &[if self.is_skipped { IS_SKIPPED } else { HAS_LIVENESS | HAS_VARIABLE_USE }]);
        let mut next_value = 0;
        let mut value_of = |writer: &mut Writer, guid: Guid| {
            next_value += 1;
            match self.version {
                SPLIT_GUID_VERSION.. => writer.record(code::GUID, &[next_value, guid >> 32, guid & 0xffff_ffff]),
                _ => writer.record(code::GUID, &[next_value, guid]),
            }
            next_value
        };
        // An alias must come after its target.
        let of_kind = |is_alias| self.definitions.iter().filter(move |it| (it.kind == GlobalKind::Alias) == is_alias);
        for definition in of_kind(false).chain(of_kind(true)) {
            let (value, module) = (value_of(writer, definition.guid), definition.module.into());
            let flags = LINKAGES.iter().position(|&linkage| linkage == definition.linkage).unwrap_or(0) as u64
                | (u64::from(definition.is_live) * flag::LIVE)
                | (u64::from(definition.is_final) * flag::FINAL)
                | (u64::from(definition.is_hidden) * flag::HIDDEN);
            match definition.kind {
                GlobalKind::Function => {
                    let size = definition.instruction_count.into();
                    writer.record(code::FUNCTION, &[value, module, flags, size, 0, 0, 0, 0, 0]);
                }
                GlobalKind::Variable => {
                    let usage = u64::from(definition.is_never_written) | u64::from(definition.is_never_read) << 1;
                    writer.record(code::VARIABLE, &[value, module, flags, usage]);
                }
                GlobalKind::Alias => {
                    let target = value_of(writer, definition.target);
                    writer.record(code::ALIAS, &[value, module, flags, target]);
                }
            }
        }
    }

    pub fn read(data: &[u8]) -> Result<Index> {
        let (none, mut record) = (BlockInfo::default(), Vec::new());
        let mut reader = Reader::open(data, module_span(data)?, &none);
        let (mut paths, mut summaries, mut index) = (None, None, Index::default());
        loop {
            match reader.next(&mut record)? {
                Entry::End => break,
                Entry::Block(span) if span.id == block::MODULE_PATHS => paths = Some(span),
                Entry::Block(span) if span.id == block::THIN_SUMMARY => summaries = Some(span),
                Entry::Block(span) if span.id == block::THINWELD => {
                    Reader::open(data, span, &none).next_record(&mut index.private)?;
                }
                _ => {}
            }
        }
        let Some((paths, summaries)) = paths.zip(summaries) else { anyhow::bail!("not a ThinLTO index") };
        let (mut reader, mut positions) = (Reader::open(data, paths, &none), HashMap::new());
        while let Some(code) = reader.next_record(&mut record)? {
            match (code, &record[..], index.modules.last_mut()) {
                (MODULE_PATH, [id, path @ ..], _) => {
                    positions.insert(*id, index.modules.len() as u32);
                    index.modules.push(IndexedModule { path: crate::bitstream::text(path), hash: [0; 5] });
                }
                (MODULE_HASH, &[a, b, c, d, e], Some(module)) => module.hash = [a, b, c, d, e].map(|word| word as u32),
                _ => {}
            }
        }
        index.read_summaries(Reader::open(data, summaries, &none), &positions)?;
        Ok(index)
    }

    fn read_summaries(&mut self, mut reader: Reader, positions: &HashMap<u64, u32>) -> Result<()> {
        let (mut record, mut guids, mut index_flags) = (Vec::new(), HashMap::new(), 0);
        while let Some(code) = reader.next_record(&mut record)? {
            let mut fields = Fields(&record);
            let kind = match code {
                code::FUNCTION | code::FUNCTION_WITHOUT_HOTNESS => GlobalKind::Function,
                code::VARIABLE => GlobalKind::Variable,
                code::ALIAS => GlobalKind::Alias,
                code::VERSION => {
                    self.version = fields.next()?;
                    let version = self.version;
                    ensure!(VERSIONS.contains(&version), unsupported(format_args!("summary version {version}")));
                    continue;
                }
                code::FLAGS => {
                    index_flags = fields.next()?;
                    continue;
                }
                code::GUID => {
                    let (value, first) = (fields.next()?, fields.next()?);
                    let is_split = self.version >= SPLIT_GUID_VERSION;
                    guids.insert(value, if is_split { first << 32 | fields.next()? } else { first });
                    continue;
                }
                _ => continue,
            };
            let guid = *guids.get(&fields.next()?).or_damaged("a summary has no name")?;
            let module = *positions.get(&fields.next()?).or_damaged("a summary belongs to no module")?;
            let (flags, detail) = (fields.next()?, fields.next()?);
            let usage = if kind == GlobalKind::Variable && index_flags & HAS_VARIABLE_USE != 0 { detail } else { 0 };
            self.definitions.extend((flags & flag::DECLARATION_ONLY == 0).then_some(IndexedDefinition {
                guid,
                module,
                kind,
                target: guids.get(&detail).copied().filter(|_| kind == GlobalKind::Alias).unwrap_or(0),
                instruction_count: if kind == GlobalKind::Function { detail as u32 } else { 0 },
                linkage: *LINKAGES.get(flags as usize & 15).or_damaged("a summary's linkage is unknown")?,
                is_live: flags & flag::LIVE != 0 || index_flags & HAS_LIVENESS == 0,
                is_final: flags & flag::FINAL != 0,
                is_hidden: flags & (flag::HIDDEN | flag::CAN_BE_HIDDEN) != 0,
                is_never_written: usage & 1 != 0,
                is_never_read: usage & 2 != 0,
            }));
        }
        self.is_skipped = index_flags & IS_SKIPPED != 0;
        Ok(())
    }

    /// The same index with other paths for its modules. All else is kept, whether or not we understand it.
    pub fn rename_modules(data: &[u8], rename: impl Fn(&str) -> Result<String>) -> Result<Vec<u8>> {
        let (none, mut writer) = (BlockInfo::default(), Writer::new());
        let copy = |writer: &mut Writer, span: Span| writer.copy_block(span.id, span.width, span.contents(data));
        let rename_all = |writer: &mut Writer, span| {
            let (mut reader, mut record) = (Reader::open(data, span, &none), Vec::new());
            while let Some(code) = reader.next_record(&mut record)? {
                match (code, &record[..]) {
                    (MODULE_PATH, [id, path @ ..]) => write_path(writer, *id, &rename(&crate::bitstream::text(path))?),
                    _ => writer.record(code, &record),
                }
            }
            anyhow::Ok(())
        };
        for span in top_level_spans(data)? {
            if span.id != block::MODULE {
                copy(&mut writer, span);
                continue;
            }
            let (mut reader, mut record) = (Reader::open(data, span, &none), Vec::new());
            writer.block(block::MODULE, |writer| {
                loop {
                    match reader.next(&mut record)? {
                        Entry::End => return anyhow::Ok(()),
                        Entry::Record(code) => writer.record(code, &record),
                        Entry::Block(span) if span.id == block::MODULE_PATHS => {
                            writer.block(span.id, |writer| rename_all(writer, span))?;
                        }
                        Entry::Block(span) => copy(writer, span),
                    }
                }
            })?;
        }
        Ok(writer.finish())
    }
}

fn write_path(writer: &mut Writer, id: u64, path: &str) {
    writer.record(MODULE_PATH, &[id].into_iter().chain(path.bytes().map(u64::from)).collect::<Vec<u64>>());
}

fn top_level_spans(data: &[u8]) -> Result<Vec<Span>> {
    ensure!(data.starts_with(MAGIC), "not a ThinLTO index");
    let (none, mut record, mut spans) = (BlockInfo::default(), Vec::new(), Vec::new());
    let mut reader = Reader::open(data, Span::file(data), &none);
    while reader.remaining_bytes() > 8
        && let Entry::Block(span) = reader.next(&mut record)?
    {
        spans.push(span);
    }
    Ok(spans)
}

fn module_span(data: &[u8]) -> Result<Span> {
    top_level_spans(data)?.into_iter().find(|span| span.id == block::MODULE).or_damaged("there is no module")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(version: u64) -> Index {
        let function = IndexedDefinition {
            guid: u64::MAX - 1,
            module: 1,
            kind: GlobalKind::Function,
            target: 0,
            instruction_count: 40,
            linkage: Linkage::WeakOdr,
            is_live: true,
            is_final: false,
            is_hidden: true,
            is_never_written: false,
            is_never_read: false,
        };
        let other = IndexedDefinition { guid: 7, instruction_count: 0, ..function };
        let variable = IndexedDefinition { kind: GlobalKind::Variable, is_never_read: true, is_live: false, ..other };
        let alias = IndexedDefinition { guid: 8, kind: GlobalKind::Alias, target: function.guid, ..other };
        let modules = ["/a/é.o", "b.o"].map(|path| IndexedModule { path: path.into(), hash: [1, 2, 3, 4, u32::MAX] });
        let definitions = vec![function, variable, alias];
        Index { version, is_skipped: false, modules: modules.into(), definitions, private: vec![0, u64::MAX] }
    }

    #[test]
    fn an_index_reads_back_in_every_version() {
        for index in VERSIONS.map(example) {
            assert_eq!(Index::read(&index.write()).unwrap(), index);
        }
    }

    #[test]
    fn renaming_changes_only_the_paths() {
        let mut index = example(12);
        let renamed = Index::rename_modules(&index.write(), |path| Ok(format!("root/{path}"))).unwrap();
        index.modules.iter_mut().for_each(|module| module.path.insert_str(0, "root/"));
        assert_eq!(renamed, index.write());
    }

    #[test]
    fn damage_is_never_a_panic() {
        let intact = example(12).write();
        assert!((0..intact.len()).all(|length| Index::read(&intact[..length]).is_err()));
        for bit in 0..intact.len() * 8 {
            let mut damaged = intact.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            drop((Index::read(&damaged), Index::rename_modules(&damaged, |path| Ok(path.into()))));
        }
    }
}
