//! What the tables of `__LINKEDIT` say about symbols and functions.

use super::Image;
use crate::program::{Unit, Value};
use crate::resolve::symbols::{Definition, SymbolId};
use rayon::prelude::*;
use thinweld_macho::export_trie::{self, Export};
use thinweld_macho::header::SymbolEntry;
use thinweld_macho::object_file::{SymbolKind, is_code};
use thinweld_macho::{Append, abi};

impl<'data> Image<'_, 'data> {
    /// Those that are in the output, by name.
    #[tracing::instrument(name = "sort exports", skip_all)]
    pub(super) fn exports(&self) -> Vec<SymbolId> {
        let symbols = self.program.symbols.values().as_slice().par_iter().enumerate().with_min_len(4096);
        let exported =
            symbols.filter(|(_, symbol)| symbol.is_exported).map(|(index, _)| SymbolId::from_u32(index as u32));
        let mut exports: Vec<_> = exported.filter_map(|id| Some((self.global_entry(id)?.name, id))).collect();
        crate::sort::by_name(&mut exports);
        exports.into_iter().map(|export| export.1).collect()
    }

    #[tracing::instrument(name = "export trie", skip_all)]
    pub(super) fn export_trie(&self, exports: &[SymbolId]) -> Vec<u8> {
        export_trie::build(&exports.par_iter().with_min_len(4096).map(|&id| self.export(id)).collect::<Vec<_>>())
    }

    pub(super) fn global_entry(&self, id: SymbolId) -> Option<SymbolEntry<'data>> {
        let (symbol, value) = (&self.program.symbols[id], self.program.values[id]);
        let name = symbol.name.bytes;
        if symbol.is_exported && matches!(value, Value::Import(_)) {
            return Some(SymbolEntry { name, kind: abi::N_INDR, section: abi::NO_SECT, description: 0, value: 0 });
        }
        self.entry(name, value)
    }

    /// The import behind a re-export.
    pub(super) fn reexported(&self, id: SymbolId) -> SymbolId {
        if let Definition::Alias(target) = self.program.symbols[id].definition { target } else { id }
    }

    /// A local entry for a value that is in the output.
    pub(super) fn entry(&self, name: &'data [u8], value: Value) -> Option<SymbolEntry<'data>> {
        let (kind, section) = match value {
            Value::Atom(atom, _) => (abi::N_SECT, Some(self.layout.placements[atom].section).filter(|&n| n != 0)?),
            Value::Header if !self.layout.sections.is_empty() => (abi::N_SECT, 1),
            Value::Header | Value::Absolute(_) => (abi::N_ABS, abi::NO_SECT),
            Value::Undefined | Value::Import(_) => return None,
        };
        Some(SymbolEntry { name, kind, section, description: 0, value: self.layout.address(value) })
    }

    pub(super) fn export_entry(&self, id: SymbolId) -> SymbolEntry<'data> {
        let entry = self.global_entry(id).expect("an export is in the output");
        let description = match self.program.values[id] {
            Value::Header => abi::REFERENCED_DYNAMICALLY,
            _ if self.program.symbols[id].is_weak => abi::N_WEAK_DEF,
            _ => 0,
        };
        SymbolEntry { kind: entry.kind | abi::N_EXT, description, ..entry }
    }

    pub(super) fn import_entry(&self, id: SymbolId) -> SymbolEntry<'data> {
        let import = self.layout.dependencies.import(self.program, id);
        // The special ordinals are the same here as in binds, cut to a byte.
        let ordinal = u16::from(import.ordinal as u8) << 8;
        let weak_reference = if import.weak_reference { abi::N_WEAK_REF } else { 0 };
        let to_weak = if self.program.is_coalesced(id) { abi::N_REF_TO_WEAK } else { 0 };
        let description = ordinal | weak_reference | to_weak;
        SymbolEntry {
            name: import.name.bytes,
            kind: abi::N_UNDF | abi::N_EXT,
            section: abi::NO_SECT,
            description,
            value: 0,
        }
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
            let mut starts: Vec<u64> = unit.object.symbols.iter().filter_map(start).collect();
            starts.sort_unstable();
            starts
        };
        let mut starts = self.program.units.par_iter().map(starts_of).collect::<Vec<_>>().concat();
        // Most objects' code lies in one run.
        starts.par_sort();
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
