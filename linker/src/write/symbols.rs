//! The tables of `__LINKEDIT` that list symbols and functions.

use super::Image;
use crate::debug_map;
use crate::program::{Referent, Unit, Value};
use crate::resolve::symbols::{Definition, SymbolId};
use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use thinweld_macho::export_trie::{self, Export};
use thinweld_macho::header::{SymbolEntry, encode_symbols};
use thinweld_macho::object_file::{SymbolKind, is_code};
use thinweld_macho::{Append, abi};

pub struct SymbolTables {
    pub table: Vec<u8>,
    pub strings: Vec<u8>,
    pub indirect: Vec<u8>,
    pub export_trie: Vec<u8>,
    /// Local, exported and imported.
    pub counts: [u32; 3],
    /// Some export takes part in the loader's coalescing of weak definitions.
    pub defines_weak: bool,
}

impl<'data> Image<'_, 'data> {
    #[tracing::instrument(name = "symbol tables", skip_all)]
    pub(super) fn symbol_tables(&self) -> SymbolTables {
        let program = self.program;
        let name = |id: &SymbolId| program.symbols[*id].name.bytes;
        let defined = program.symbols.keys().filter_map(|id| Some((id, self.global_entry(id)?)));
        let (mut exports, hidden): (Vec<_>, Vec<_>) = defined.partition(|&(id, _)| program.symbols[id].is_exported);
        exports.par_sort_unstable_by_key(|(_, entry)| entry.name);
        let mut imports: Vec<SymbolId> = self.indirections.imports.iter().copied().collect();
        imports.sort_unstable_by_key(name);

        let encode_table = || {
            let debug_sources = debug_map::sources(program);
            let mut entries = Vec::new();
            if !program.config.options.no_local_symbols {
                entries.par_extend(program.units.par_iter().flat_map_iter(|unit| self.local_entries(unit)));
                let is_listed = |&&(id, entry): &&(SymbolId, SymbolEntry)| {
                    program.values[id] != Value::Header
                        && !matches!(entry.name, [b'l' | b'L', ..])
                        && program.config.lists_local(entry.name)
                        && !program.is_folded(program.values[id])
                };
                let hidden = hidden.iter().filter(is_listed);
                entries.extend(hidden.map(|&(_, entry)| SymbolEntry { kind: entry.kind | abi::N_PEXT, ..entry }));
            }
            let locate = |atom| {
                let section = self.layout.placements[atom].section;
                (section != 0).then(|| (section, self.layout.address(Value::Atom(atom, 0))))
            };
            debug_map::add(program, &debug_sources, &locate, &mut entries);
            let counts = [entries.len(), exports.len(), imports.len()].map(|count| count as u32);
            let mut indices = SecondaryMap::with_default(abi::INDIRECT_SYMBOL_LOCAL);
            let exported = exports.iter().map(|&(id, entry)| (id, self.export_entry(id, entry)));
            for (id, entry) in exported.chain(imports.iter().map(|&id| (id, self.import_entry(id)))) {
                indices[id] = entries.len() as u32;
                entries.push(entry);
            }
            let (mut table, strings) = encode_symbols(&entries);
            // The value of a re-export is the string of the import that it stands for.
            for (position, &(id, _)) in (counts[0] as usize..).zip(&exports).filter(|(_, (_, e))| e.kind == abi::N_INDR)
            {
                let import = 16 * indices[self.reexported(id)] as usize;
                table.copy_within(import..import + 4, 16 * position + 8);
            }
            ((table, strings), self.indirect_symbols(&indices), counts)
        };
        let encode_trie = || export_trie::build(&exports.iter().map(|(id, _)| self.export(*id)).collect::<Vec<_>>());
        let (((table, strings), indirect, counts), export_trie) = rayon::join(encode_table, encode_trie);
        let defines_weak =
            exports.iter().any(|&(id, _)| program.symbols[id].is_weak || program.symbols[id].is_weak_in_dylib);
        SymbolTables { table, strings, indirect, export_trie, counts, defines_weak }
    }

    fn global_entry(&self, id: SymbolId) -> Option<SymbolEntry<'data>> {
        let (symbol, value) = (&self.program.symbols[id], self.program.values[id]);
        let name = symbol.name.bytes;
        if symbol.is_exported && matches!(value, Value::Import(_)) {
            return Some(SymbolEntry { name, kind: abi::N_INDR, section: abi::NO_SECT, description: 0, value: 0 });
        }
        self.entry(name, value)
    }

    /// The import behind a re-export.
    fn reexported(&self, id: SymbolId) -> SymbolId {
        if let Definition::Alias(target) = self.program.symbols[id].definition { target } else { id }
    }

    /// A local entry for a value that is in the output.
    fn entry(&self, name: &'data [u8], value: Value) -> Option<SymbolEntry<'data>> {
        let (kind, section) = match value {
            Value::Atom(atom, _) => (abi::N_SECT, Some(self.layout.placements[atom].section).filter(|&n| n != 0)?),
            Value::Header if !self.layout.sections.is_empty() => (abi::N_SECT, 1),
            Value::Header | Value::Absolute(_) => (abi::N_ABS, abi::NO_SECT),
            Value::Undefined | Value::Import(_) => return None,
        };
        Some(SymbolEntry { name, kind, section, description: 0, value: self.layout.address(value) })
    }

    fn local_entries(&self, unit: &Unit<'data>) -> impl Iterator<Item = SymbolEntry<'data>> {
        let locals = (0..).zip(&unit.object.symbols).filter(|(_, symbol)| !symbol.external && !symbol.is_temporary());
        let locals = locals.filter(|(_, symbol)| self.program.config.lists_local(symbol.name.bytes));
        // With several names at one address, a crash report shows none of them.
        let locals = locals.filter(|&(index, _)| !self.program.is_folded(unit.own_value(index)));
        locals.filter_map(|(index, symbol)| self.entry(symbol.name.bytes, unit.own_value(index)))
    }

    fn export_entry(&self, id: SymbolId, entry: SymbolEntry<'data>) -> SymbolEntry<'data> {
        let description = match self.program.values[id] {
            Value::Header => abi::REFERENCED_DYNAMICALLY,
            _ if self.program.symbols[id].is_weak => abi::N_WEAK_DEF,
            _ => 0,
        };
        SymbolEntry { kind: entry.kind | abi::N_EXT, description, ..entry }
    }

    fn import_entry(&self, id: SymbolId) -> SymbolEntry<'data> {
        let import = self.layout.dependencies.import(self.program, id);
        // The special ordinals are the same here as in binds, cut to a byte.
        let ordinal = u16::from(import.ordinal as u8) << 8;
        let weak_reference = if import.weak_reference { abi::N_WEAK_REF } else { 0 };
        let to_weak = if self.program.is_coalesced(id) { abi::N_REF_TO_WEAK } else { 0 };
        let description = ordinal | weak_reference | to_weak;
        SymbolEntry { name: import.name, kind: abi::N_UNDF | abi::N_EXT, section: abi::NO_SECT, description, value: 0 }
    }

    fn export(&self, id: SymbolId) -> Export<'data> {
        let (symbol, value) = (&self.program.symbols[id], self.program.values[id]);
        let name = symbol.name.bytes;
        let (kind, origin) = match value {
            Value::Import(import) => {
                let imported = self.program.symbols[self.reexported(id)].name.bytes;
                let imported_name = Some(if imported == name { &[] } else { imported });
                let offset = import.dylib.map_or(0, |dylib| self.layout.dependencies.ordinal(dylib)) as u64;
                return Export { name, flags: abi::EXPORT_SYMBOL_FLAGS_REEXPORT, offset, imported_name };
            }
            Value::Absolute(_) => (abi::EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE, 0),
            Value::Atom(atom, _) if self.program.section_of(atom).kind() == abi::S_THREAD_LOCAL_VARIABLES => {
                (abi::EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL, self.layout.base)
            }
            _ => (abi::EXPORT_SYMBOL_FLAGS_KIND_REGULAR, self.layout.base),
        };
        let weak = if symbol.is_weak { abi::EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION } else { 0 };
        Export { name, flags: kind | weak, offset: self.layout.address(value) - origin, imported_name: None }
    }

    fn indirect_symbols(&self, indices: &SecondaryMap<SymbolId, u32>) -> Vec<u8> {
        let slot_index = |&referent: &Referent| {
            self.program.bound_symbol(referent).map_or(abi::INDIRECT_SYMBOL_LOCAL, |id| indices[id])
        };
        let stubs = self.indirections.stubs.iter().map(|&id| indices[id]);
        let lazy = self.indirections.lazy.iter().map(|&id| indices[id]);
        stubs.chain(self.indirections.got.iter().map(slot_index)).chain(lazy).flat_map(u32::to_le_bytes).collect()
    }

    /// The distances from each function to the next, which tools use where symbols are stripped.
    pub(super) fn function_starts(&self) -> Vec<u8> {
        if self.program.config.options.no_function_starts {
            return Vec::new();
        }
        let starts_of = |unit: &'_ Unit| -> Vec<u64> {
            let start = |symbol: &thinweld_macho::object_file::Symbol| {
                let SymbolKind::Defined(place) = symbol.kind else { return None };
                let section = self.layout.section_of(unit.atom_id(place.atom))?;
                let is_function = is_code(section.header.flags) && !symbol.is_temporary();
                is_function.then(|| self.layout.address(unit.value_at(place)))
            };
            unit.object.symbols.iter().filter_map(start).collect()
        };
        let mut starts: Vec<u64> = self.program.units.par_iter().flat_map_iter(starts_of).collect();
        starts.par_sort_unstable();
        starts.dedup();
        let mut table = Vec::new();
        let mut previous = self.layout.base;
        starts.into_iter().for_each(|start| table.put_uleb(start - std::mem::replace(&mut previous, start)));
        table.push(0);
        table
    }

    pub(super) fn data_in_code(&self) -> Vec<u8> {
        let mut entries = Vec::new();
        for unit in self.program.units.iter().filter(|_| !self.program.config.options.no_data_in_code) {
            let is_kept = |atom| self.layout.section_of(unit.atom_id(atom)).is_some();
            for entry in unit.object.data_in_code.iter().filter(|entry| is_kept(entry.place.atom)) {
                let offset = self.layout.address(unit.value_at(entry.place)) - self.layout.base;
                entries.push([offset as u32, u32::from(entry.length) | u32::from(entry.kind) << 16]);
            }
        }
        entries.sort_unstable();
        entries.dedup();
        entries.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}
