//! The entry for each node. It is made when something first names it and filled in later, so no depth of types recurses.

use crate::lists::Lists;
use crate::tree::{EntryId, Tree, Value};
use crate::units::{Unit, UnitId};
use crate::{Program, Source};
use cranelift_entity::PrimaryMap;
use gimli::write::LineStringTable;
use gimli::*;
use hashbrown::{HashMap, HashSet};
use thinweld_bitcode::debug::{Record, kind};
use thinweld_ir::debug::Node;

/// Entries that would lie deeper than this are put at the top, since debuggers read them recursively.
pub const DEEPEST: usize = 200;

/// Attributes that gimli has no names for.
pub mod extension {
    use gimli::DwAt;

    pub const SYSTEM_ROOT: DwAt = DwAt(0x3e02);
    pub const API_NOTES: DwAt = DwAt(0x3e07);
    pub const DIRECT_METHOD: DwAt = DwAt(0x3fee);
    pub const SDK: DwAt = DwAt(0x3fef);
}

/// LLVM's flags for types and their members.
pub mod flag {
    pub const DECLARATION: u64 = 1 << 2;
    pub const BLOCK: u64 = 1 << 3;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const ARTIFICIAL: u64 = 1 << 6;
    pub const EXPLICIT: u64 = 1 << 7;
    pub const PROTOTYPED: u64 = 1 << 8;
    pub const COMPLETE_CLASS: u64 = 1 << 9;
    pub const OBJECT_POINTER: u64 = 1 << 10;
    pub const VECTOR: u64 = 1 << 11;
    pub const STATIC: u64 = 1 << 12;
    pub const REFERENCE: u64 = 1 << 13;
    pub const TEMPORARY_REFERENCE: u64 = 1 << 14;
    pub const EXPORTS_NAMES: u64 = 1 << 15;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const NO_RETURN: u64 = 1 << 20;
    pub const BY_VALUE: u64 = 1 << 22;
    pub const BY_REFERENCE: u64 = 1 << 23;
    pub const SCOPED_ENUMERATION: u64 = 1 << 24;
    pub const ALL_CALLS: u64 = 1 << 29;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub unit: UnitId,
    pub id: EntryId,
    pub depth: usize,
}

pub struct Builder<'a, 'b> {
    pub program: &'b dyn Program<'a>,
    pub tree: Tree,
    pub ranges: Lists,
    pub locations: Lists,
    pub line_strings: LineStringTable,
    pub string_bytes: Vec<u8>,
    /// By module.
    pub unit_of: HashMap<u32, UnitId>,
    pub units: PrimaryMap<UnitId, Unit<'a>>,
    pub entries: HashMap<Node, Entry>,
    /// Types and methods that are the same in every module, by their mangled names.
    by_name: HashMap<(u64, &'a [u8]), Entry>,
    /// Functions with more than one instance, which share an entry that has no code.
    pub shared: HashSet<Node>,
    /// Those of them whose variables have their entries.
    pub listed: HashSet<Node>,
    pending: Vec<(Entry, Node, Record<'a>)>,
    strings: HashMap<&'a [u8], u32>,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(program: &'b dyn Program<'a>, sources: &[Source]) -> Self {
        let (mut shared, mut seen) = (HashSet::new(), HashSet::new());
        for scope in sources
            .iter()
            .flat_map(|source| &source.functions)
            .flat_map(|function| function.description.scopes.values())
        {
            if !scope.ranges.is_empty() && (scope.call.is_some() || scope.parent.is_none() && !seen.insert(scope.node))
            {
                shared.insert(scope.node);
            }
        }
        let (tree, ranges, locations, line_strings, string_bytes, strings) = Default::default();
        let (unit_of, units, entries, by_name, listed, pending) = Default::default();
        let mut builder = Builder {
            program,
            tree,
            ranges,
            locations,
            line_strings,
            string_bytes,
            unit_of,
            units,
            entries,
            by_name,
            shared,
            listed,
            pending,
            strings,
        };
        sources.iter().for_each(|source| builder.add_code_range(source));
        builder
    }

    pub fn record(&self, node: Node) -> Record<'a> {
        self.program.record(node)
    }

    pub fn add(&mut self, parent: Entry, tag: DwTag) -> Entry {
        Entry { id: self.tree.add(parent.id, tag), depth: parent.depth + 1, ..parent }
    }

    #[inline]
    pub fn set(&mut self, entry: Entry, name: DwAt, value: Value) {
        self.tree.set(entry.id, name, value);
    }

    pub fn set_if(&mut self, entry: Entry, name: DwAt, holds: bool) {
        if holds {
            self.set(entry, name, Value::Flag);
        }
    }

    /// Each attribute whose flag is among `flags`.
    pub fn set_flags(&mut self, entry: Entry, flags: u64, attributes: &[(u64, DwAt)]) {
        attributes.iter().for_each(|&(flag, name)| self.set_if(entry, name, flags & flag != 0));
    }

    /// Zero is left out.
    pub fn set_number(&mut self, entry: Entry, name: DwAt, number: u64) {
        if number != 0 {
            self.set(entry, name, Value::Unsigned(number));
        }
    }

    pub fn set_string(&mut self, entry: Entry, name: DwAt, string: Option<&'a [u8]>) {
        if let Some(string) = string {
            let offset = *self.strings.entry(string).or_insert_with(|| {
                let offset = self.string_bytes.len() as u32;
                self.string_bytes.extend_from_slice(string);
                self.string_bytes.push(0);
                offset
            });
            self.set(entry, name, Value::String(offset));
        }
    }

    pub fn set_entry(&mut self, entry: Entry, name: DwAt, target: Entry) {
        self.set(entry, name, if target.unit == entry.unit { Value::InUnit } else { Value::InOtherUnit }(target.id));
    }

    pub fn set_reference(&mut self, entry: Entry, name: DwAt, target: Option<Node>) {
        if let Some(target) = target.and_then(|target| self.entry(target)) {
            self.set_entry(entry, name, target);
        }
    }

    /// The line follows the file in the record.
    pub fn set_place(&mut self, entry: Entry, record: &Record, file_field: usize) {
        if let (Some(file), line @ 1..) = (record.node(file_field), record.number(file_field + 1)) {
            let file = self.file(entry.unit, file);
            self.set(entry, DW_AT_decl_file, Value::Unsigned(file.number));
            self.set_number(entry, DW_AT_decl_line, line);
        }
    }

    /// Public, protected or private, in the lowest two flags.
    pub fn set_access(&mut self, entry: Entry, flags: u64) {
        if flags & 3 != 0 {
            self.set(entry, DW_AT_accessibility, Value::Unsigned(4 - (flags & 3)));
        }
    }

    /// `None` for something that has no entry, such as a file.
    pub fn entry(&mut self, node: Node) -> Option<Entry> {
        if let Some(&known) = self.entries.get(&node) {
            return Some(known);
        }
        let (mut way, mut next) = (Vec::new(), Some(node));
        let mut parent = loop {
            let Some(current) = next.filter(|_| way.len() < DEEPEST) else { break None };
            if let Some(&known) = self.entries.get(&current) {
                break Some(known);
            }
            let record = self.record(current);
            if let Some(&known) = shared_name(&record).and_then(|name| self.by_name.get(&name)) {
                self.entries.insert(current, known);
                break Some(known);
            }
            if tag(&record).is_none() {
                if way.is_empty() {
                    return None;
                }
                break None;
            }
            next = self.parent_of(&record, current);
            way.push((current, record));
        };
        while let Some((node, record)) = way.pop() {
            let inside = parent.filter(|parent| parent.depth < DEEPEST).unwrap_or_else(|| self.root(node.module));
            parent = Some(self.entries.get(&node).copied().unwrap_or_else(|| self.make(inside, node, record)));
        }
        parent
    }

    /// Only a local variable lies in a block. A type or a static variable belongs to the whole function, whose code may not
    /// have that block any more.
    fn parent_of(&mut self, record: &Record, node: Node) -> Option<Node> {
        let mut scope = match record.kind {
            // A method is defined outside its class, and line tables need no more than a function's name.
            kind::SUBPROGRAM if record.node(14).is_some() || !self.has_types(node.module) => return None,
            kind::DERIVED_TYPE | kind::COMPOSITE_TYPE => record.node(5),
            kind::MODULE | kind::IMPORT => record.node(2),
            kind::SUBPROGRAM | kind::BLOCK | kind::NAMESPACE | kind::GLOBAL_VARIABLE | kind::LOCAL_VARIABLE => {
                record.node(1)
            }
            _ => None,
        }?;
        for _ in 0..DEEPEST {
            let around = self.record(scope);
            if around.kind != kind::BLOCK_FILE
                && (around.kind != kind::BLOCK || matches!(record.kind, kind::BLOCK | kind::LOCAL_VARIABLE))
            {
                break;
            }
            scope = around.node(1)?;
        }
        Some(scope)
    }

    fn make(&mut self, parent: Entry, node: Node, record: Record<'a>) -> Entry {
        let entry = self.add(parent, tag(&record).unwrap_or(DW_TAG_unspecified_type));
        self.entries.insert(node, entry);
        self.by_name.extend(shared_name(&record).map(|name| (name, entry)));
        self.pending.push((entry, node, record));
        entry
    }

    /// For a node that a list gives its place, whatever scope it names.
    pub fn member(&mut self, parent: Entry, node: Node) -> Option<Entry> {
        let record = Some(self.record(node)).filter(|record| tag(record).is_some())?;
        let known = self.entries.get(&node).or_else(|| self.by_name.get(&shared_name(&record)?)).copied();
        Some(known.unwrap_or_else(|| self.make(parent, node, record)))
    }

    pub fn fill_pending(&mut self) {
        while let Some((entry, node, record)) = self.pending.pop() {
            match record.kind {
                kind::BASIC_TYPE | kind::FIXED_POINT_TYPE => self.fill_basic_type(entry, &record),
                kind::DERIVED_TYPE => self.fill_derived_type(entry, &record),
                kind::COMPOSITE_TYPE => self.fill_composite_type(entry, &record),
                kind::SUBROUTINE_TYPE => self.fill_subroutine_type(entry, &record),
                _ => self.fill_declaration(entry, node, &record),
            }
        }
    }
}

fn shared_name<'a>(record: &Record<'a>) -> Option<(u64, &'a [u8])> {
    let name = match record.kind {
        kind::COMPOSITE_TYPE if record.number(10) & flag::DECLARATION == 0 => record.string(15),
        // A method of a type that is local to its module may have the name of another.
        kind::SUBPROGRAM if record.number(9) & (crate::declarations::DEFINITION | crate::declarations::LOCAL) == 0 => {
            record.string(3)
        }
        _ => None,
    };
    Some((record.kind, name?))
}

fn tag(record: &Record) -> Option<DwTag> {
    Some(match record.kind {
        kind::BASIC_TYPE | kind::FIXED_POINT_TYPE | kind::DERIVED_TYPE | kind::COMPOSITE_TYPE | kind::IMPORT => {
            Some(DwTag(record.number(1) as u16)).filter(|&tag| tag != DW_TAG_null)?
        }
        kind::SUBROUTINE_TYPE => DW_TAG_subroutine_type,
        kind::SUBPROGRAM => DW_TAG_subprogram,
        kind::BLOCK => DW_TAG_lexical_block,
        kind::NAMESPACE => DW_TAG_namespace,
        kind::MODULE => DW_TAG_module,
        kind::PROPERTY => DW_TAG_APPLE_property,
        kind::GLOBAL_VARIABLE => DW_TAG_variable,
        kind::LOCAL_VARIABLE => variable_tag(record),
        _ => return None,
    })
}

pub fn variable_tag(record: &Record) -> DwTag {
    if record.number(6) == 0 { DW_TAG_variable } else { DW_TAG_formal_parameter }
}
