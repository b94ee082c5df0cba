//! Compile units and their tables of files.

use crate::entries::{Builder, Entry, extension};
use crate::tree::{EntryId, Value};
use crate::{Source, sections};
use cranelift_entity::entity_impl;
use gimli::write::{FileId, FileInfo, LineProgram, LineString};
use gimli::*;
use hashbrown::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use thinweld_bitcode::debug::{Record, kind};
use thinweld_ir::debug::Node;

/// The kind of unit that has types and variables, and not only lines.
const FULL: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UnitId(u32);
entity_impl!(UnitId);

#[derive(Clone, Copy)]
pub struct File {
    pub id: FileId,
    /// As an attribute gives it.
    pub number: u64,
}

pub struct Unit<'a> {
    pub root: EntryId,
    pub version: u16,
    pub lines: LineProgram,
    has_types: bool,
    pub language: DwLang,
    folder: &'a [u8],
    /// By the node of a file, or of a scope in it.
    files: HashMap<Node, File>,
    /// Modules split one path into a folder and a name in different ways.
    paths: HashMap<PathBuf, File>,
    /// The address that its lists of ranges count from.
    pub base: u64,
    /// The type of an array's bounds, and the declarations of callees.
    pub index_type: Option<Entry>,
    pub callees: HashMap<thinweld_ir::SymbolId, Entry>,
}

fn checksum(file: &Record) -> Option<FileInfo> {
    const MD5: u64 = 1;
    let digits = str::from_utf8(file.string(4).filter(|_| file.number(3) == MD5)?).ok()?;
    Some(FileInfo { md5: u128::from_str_radix(digits, 16).ok()?.to_be_bytes(), ..FileInfo::default() })
}

impl<'a> Builder<'a, '_> {
    pub fn root(&mut self, module: u32) -> Entry {
        let unit = self.unit_of.get(&module).copied().unwrap_or_else(|| {
            let mut nodes = self.program.module(module).compile_units(module);
            let unit =
                self.add_unit(module, &self.record(nodes.next().unwrap_or(Node { module, table: 0, index: u32::MAX })));
            *self.unit_of.entry(module).or_insert(unit)
        });
        self.root_of(unit)
    }

    pub fn root_of(&self, unit: UnitId) -> Entry {
        Entry { unit, id: self.units[unit].root, depth: 0 }
    }

    pub fn has_types(&mut self, module: u32) -> bool {
        let unit = self.root(module).unit;
        self.units[unit].has_types
    }

    fn add_unit(&mut self, module: u32, record: &Record<'a>) -> UnitId {
        let version = if self.program.module(module).integer_flag("Dwarf Version") >= Some(5) { 5 } else { 4 };
        let encoding = Encoding { format: Format::Dwarf32, version, address_size: 8 };
        let file = record.node(2).map(|file| self.record(file));
        let [name, folder] = [1, 2].map(|field| file.as_ref().and_then(|file| file.string(field)));
        let [own_name, own_folder] = [name.unwrap_or(b"<unknown>"), folder.unwrap_or(b".")]
            .map(|text| LineString::new(text, encoding, &mut self.line_strings));
        let lines = LineProgram::new(
            encoding,
            LineEncoding::default(),
            own_folder,
            None,
            own_name,
            file.as_ref().and_then(checksum),
        );
        let language = DwLang(record.number(1) as u16);
        let unit = self.units.push(Unit {
            root: self.tree.add_root(DW_TAG_compile_unit),
            version,
            lines,
            has_types: record.number(8) == FULL,
            language,
            folder: folder.unwrap_or_default(),
            files: HashMap::new(),
            paths: HashMap::new(),
            base: 0,
            index_type: None,
            callees: HashMap::new(),
        });

        let root = self.root_of(unit);
        self.set(root, DW_AT_language, Value::Unsigned(language.0.into()));
        // `dsymutil` makes a table of addresses, and needs this to put its place in.
        if version >= 5 {
            self.set(root, DW_AT_addr_base, Value::Offset(sections::NO_ADDRESSES.len() as u32));
        }
        let strings = [(DW_AT_producer, 3), (DW_AT_APPLE_flags, 5), (extension::SYSTEM_ROOT, 20), (extension::SDK, 21)];
        for (attribute, string) in strings
            .map(|(attribute, field)| (attribute, record.string(field)))
            .into_iter()
            .chain([(DW_AT_name, name), (DW_AT_comp_dir, folder)])
        {
            self.set_string(root, attribute, string);
        }
        self.set_if(root, DW_AT_APPLE_optimized, record.number(4) != 0);
        self.set_number(root, DW_AT_APPLE_major_runtime_vers, record.number(6));
        unit
    }

    pub fn add_code_range(&mut self, source: &Source) {
        let root = self.root(source.number);
        let mut functions: Vec<_> = source.functions.iter().collect();
        functions.sort_by_key(|function| function.address);
        let Some(first) = functions.first() else { return };
        self.units[root.unit].base = first.address;
        self.set(root, DW_AT_low_pc, Value::Address(first.start));
        let runs = functions.chunk_by(|left, right| left.start.anchor == right.start.anchor);
        let range = |run: &[&crate::Function]| {
            run[0].address - first.address..run[run.len() - 1].address + run[run.len() - 1].size - first.address
        };
        match &runs.map(range).collect::<Vec<_>>()[..] {
            [only] => self.set(root, DW_AT_high_pc, Value::Length(only.end as u32)),
            ranges => self.set_ranges(root, ranges.iter().cloned()),
        }
    }

    pub fn set_ranges(&mut self, entry: Entry, ranges: impl Iterator<Item = Range<u64>>) {
        let list = self.ranges.add(self.units[entry.unit].version, ranges.map(|range| (range, None)));
        self.set(entry, DW_AT_ranges, Value::Offset(list));
    }

    /// What the module's units want described even if no code mentions it.
    pub fn add_unit_lists(&mut self, module: u32) {
        for node in self.program.module(module).compile_units(module) {
            let record = self.record(node);
            // A unit with a signature stands for a precompiled module, whose types are in that file.
            if let signature @ 1.. = record.number(14) {
                let unit = self.add_unit(module, &record);
                let (root, is_modern) = (self.root_of(unit), self.units[unit].version >= 5);
                self.set(root, DW_AT_GNU_dwo_id, Value::Signature(signature));
                self.set_string(root, if is_modern { DW_AT_dwo_name } else { DW_AT_GNU_dwo_name }, record.string(7));
            }
            [9, 10, 13]
                .into_iter()
                .flat_map(|field| record.list(field))
                .flatten()
                .for_each(|node| _ = self.entry(node));
        }
    }

    /// `node` is a file, or a scope in one.
    pub fn file(&mut self, unit: UnitId, node: Node) -> File {
        if let Some(&known) = self.units[unit].files.get(&node) {
            return known;
        }
        let mut record = self.record(node);
        if let Some(file) =
            record.node(if record.kind == kind::SUBPROGRAM { 4 } else { 2 }).filter(|_| record.kind != kind::FILE)
        {
            if let Some(&known) = self.units[unit].files.get(&file) {
                self.units[unit].files.insert(node, known);
                return known;
            }
            record = self.record(file);
        }
        let [name, folder] = [1, 2].map(|field| record.string(field).filter(|_| record.kind == kind::FILE));
        let path = [self.units[unit].folder, folder.unwrap_or_default(), name.unwrap_or_default()]
            .map(OsStr::from_bytes)
            .into_iter()
            .collect();
        let file = self.units[unit]
            .paths
            .get(&path)
            .copied()
            .unwrap_or_else(|| self.add_file(unit, folder, name, checksum(&record)));
        self.units[unit].files.insert(node, file);
        self.units[unit].paths.insert(path, file);
        file
    }

    fn add_file(&mut self, unit: UnitId, folder: Option<&[u8]>, name: Option<&[u8]>, info: Option<FileInfo>) -> File {
        let Unit { lines, folder: own_folder, files, version, .. } = &mut self.units[unit];
        let encoding = lines.encoding();
        let mut string = |text: &[u8]| LineString::new(text, encoding, &mut self.line_strings);
        let folder = folder
            .filter(|&folder| folder != *own_folder)
            .map_or(lines.default_directory(), |folder| lines.add_directory(string(folder)));

        // The table has a checksum for every file or for none.
        lines.file_has_md5 = info.is_some() && (lines.file_has_md5 || files.is_empty());
        let id = lines.add_file(string(name.unwrap_or(b"<unknown>")), folder, info);
        File { id, number: lines.files().take_while(|file| file.0 != id).count() as u64 + u64::from(*version < 5) }
    }
}
