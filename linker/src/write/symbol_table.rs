//! The symbol table and its strings. Each object's share is worked out on its own, and then copied to its place.

use super::Image;
use crate::debug_map::{self, Source};
use crate::program::{Referent, Unit, Value};
use crate::resolve::symbols::{Definition, SymbolId};
use hashbrown::HashMap;
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering};
use thinweld_macho::abi;
use thinweld_macho::header::{EMPTY_NAME, ENTRY_SIZE, FIRST_STRINGS, SymbolEntry};
use thinweld_macho::object_file::SymbolKind;

const ENTRIES_PER_TASK: usize = 4096;

/// Stands for the empty name.
const NO_NAME: u32 = u32::MAX;

/// An entry whose name is given by its offset among the strings of its share.
type Entry = [u8; ENTRY_SIZE];

#[derive(Default)]
struct Share<'a> {
    locals: Vec<Entry>,
    stabs: Vec<Entry>,
    /// Where the names of its exports and imports are. Their entries are sorted among all others.
    externals: Vec<(SymbolId, u32)>,
    names: Vec<&'a [u8]>,
    string_size: usize,
}

impl<'a> Share<'a> {
    fn add_name(&mut self, name: &'a [u8]) -> u32 {
        if name.is_empty() {
            return NO_NAME;
        }
        self.names.push(name);
        self.string_size += name.len() + 1;
        (self.string_size - name.len() - 1) as u32
    }
}

pub struct SymbolTable<'a> {
    image: Image<'a, 'a>,
    shares: Vec<Share<'a>>,
    /// Sorted by name, like the imports.
    exports: &'a [SymbolId],
    imports: Vec<SymbolId>,
    /// Local, exported and imported.
    pub counts: [u32; 3],
}

impl<'a> SymbolTable<'a> {
    /// `sources` are those of each unit.
    #[tracing::instrument(name = "plan symbols", skip_all)]
    pub(super) fn new(image: Image<'a, 'a>, sources: &'a [Vec<Source>], exports: &'a [SymbolId]) -> Self {
        let program = image.program;
        let mut imports: Vec<SymbolId> = image.indirections.imports.iter().copied().collect();
        imports.par_sort_unstable_by_key(|&id| program.symbols[id].name.bytes);
        let mut shares = vec![image.own_share(&imports)];
        shares.par_extend(program.units.par_iter().zip(sources).map(|(unit, sources)| image.share_of(unit, sources)));
        let locals = shares.iter().map(|share| share.locals.len() + share.stabs.len()).sum();
        let counts = [locals, exports.len(), imports.len()].map(|count| count as u32);
        SymbolTable { image, shares, exports, imports, counts }
    }

    pub fn table_size(&self) -> usize {
        ENTRY_SIZE * self.counts.iter().map(|&count| count as usize).sum::<usize>()
    }

    pub fn string_size(&self) -> usize {
        FIRST_STRINGS.len() + self.shares.iter().map(|share| share.string_size).sum::<usize>()
    }

    #[tracing::instrument(name = "write symbols", skip_all)]
    pub fn write(&self, mut table: &mut [u8], mut strings: &mut [u8]) {
        fn take<'a>(rest: &mut &'a mut [u8], size: usize) -> &'a mut [u8] {
            rest.split_off_mut(..size).expect("the sizes were given out")
        }
        let (image, program) = (self.image, self.image.program);
        take(&mut strings, FIRST_STRINGS.len()).copy_from_slice(FIRST_STRINGS);
        let locals: Vec<_> =
            self.shares.iter().map(|share| take(&mut table, ENTRY_SIZE * share.locals.len())).collect();
        let mut end = FIRST_STRINGS.len() as u32;
        let places = self.shares.iter().zip(locals).map(|(share, locals)| {
            let (stabs, start) = (take(&mut table, ENTRY_SIZE * share.stabs.len()), end);
            end += share.string_size as u32;
            (share, [locals, stabs], take(&mut strings, share.string_size), start)
        });
        let names: Vec<AtomicU32> = program.symbols.keys().map(|_| AtomicU32::new(0)).collect();
        places.collect::<Vec<_>>().into_par_iter().for_each(|(share, tables, mut strings, start)| {
            let placed = |name: u32| if name == NO_NAME { EMPTY_NAME } else { start + name };
            for (entries, table) in [&share.locals, &share.stabs].into_iter().zip(tables) {
                table.copy_from_slice(entries.as_flattened());
                for entry in table.as_chunks_mut::<ENTRY_SIZE>().0 {
                    let name = &mut entry.as_chunks_mut().0[0];
                    *name = placed(u32::from_le_bytes(*name)).to_le_bytes();
                }
            }
            share.names.iter().for_each(|name| take(&mut strings, name.len() + 1)[..name.len()].copy_from_slice(name));
            for &(id, name) in &share.externals {
                names[id.as_u32() as usize].store(placed(name), Ordering::Relaxed);
            }
        });

        let name = |id: SymbolId| names[id.as_u32() as usize].load(Ordering::Relaxed);
        let exports = self.exports.par_iter().map(|&id| {
            let mut entry = image.export_entry(id);
            // The value of a re-export is the string of the import that it stands for.
            if entry.kind & abi::N_TYPE == abi::N_INDR {
                entry.value = name(image.reexported(id)).into();
            }
            entry.encode(name(id))
        });
        let entries = exports.chain(self.imports.par_iter().map(|&id| image.import_entry(id).encode(name(id))));
        let slots = table.as_chunks_mut().0.par_iter_mut();
        slots.zip(entries).with_min_len(ENTRIES_PER_TASK).for_each(|(slot, entry)| *slot = entry);
    }

    /// The entry for each stub, GOT slot and lazy pointer.
    pub fn indirect_symbols(&self) -> Vec<u8> {
        let Image { program, indirections, .. } = self.image;
        let numbered = self.exports.iter().chain(&self.imports).copied().zip(self.counts[0]..);
        let indices: HashMap<SymbolId, u32> = numbered.filter(|&(id, _)| program.is_bound(id)).collect();
        let index =
            |id: Option<SymbolId>| id.and_then(|id| indices.get(&id)).map_or(abi::INDIRECT_SYMBOL_LOCAL, |it| *it);
        let slots = indirections.got.iter().map(|&referent: &Referent| program.bound_symbol(referent));
        let (stubs, lazy) = (indirections.stubs.iter().copied().map(Some), indirections.lazy.iter().copied().map(Some));
        stubs.chain(slots).chain(lazy).map(index).flat_map(u32::to_le_bytes).collect()
    }
}

impl<'a> Image<'a, 'a> {
    /// The imports, the globals that no object's atom holds, and the Swift modules.
    fn own_share(&self, imports: &[SymbolId]) -> Share<'a> {
        let (program, mut share) = (self.program, Share::default());
        let is_own = |&id: &SymbolId| {
            !matches!((program.symbols[id].definition, program.values[id]), (Definition::File { .. }, Value::Atom(..)))
        };
        for id in program.symbols.keys().filter(is_own) {
            self.add_global(id, &mut share);
        }
        for &id in imports {
            let name = share.add_name(program.symbols[id].name.bytes);
            share.externals.push((id, name));
        }
        for stab in debug_map::swift_modules(program) {
            let name = share.add_name(stab.name);
            share.stabs.push(stab.encode(name));
        }
        share
    }

    /// Gives its name, if it is listed.
    fn add_global(&self, id: SymbolId, share: &mut Share<'a>) -> Option<u32> {
        let (symbol, value) = (&self.program.symbols[id], self.program.values[id]);
        let entry = self.global_entry(id)?;
        if symbol.is_exported {
            let name = share.add_name(entry.name);
            share.externals.push((id, name));
            return Some(name);
        }
        let is_listed = value != Value::Header && !matches!(entry.name, [b'l' | b'L', ..]);
        self.add_local(SymbolEntry { kind: entry.kind | abi::N_PEXT, ..entry }, is_listed.then_some(value)?, share)
    }

    fn add_local(&self, entry: SymbolEntry<'a>, value: Value, share: &mut Share<'a>) -> Option<u32> {
        let config = self.program.config;
        // With several names at one address, a crash report shows none of them.
        let is_listed =
            !config.options.no_local_symbols && config.lists_local(entry.name) && !self.program.is_folded(value);
        let name = is_listed.then(|| share.add_name(entry.name))?;
        share.locals.push(entry.encode(name));
        Some(name)
    }

    fn share_of(&self, unit: &'a Unit, sources: &'a [Source]) -> Share<'a> {
        let (program, mut share) = (self.program, Share::default());
        let add = |(index, (symbol, global)): (u32, (&thinweld_macho::object_file::Symbol<'a>, &_))| {
            let value = unit.own_value(index);
            let Some(id) = cranelift_entity::packed_option::PackedOption::<SymbolId>::expand(*global) else {
                let entry = self.entry(symbol.name.bytes, value).filter(|_| !symbol.is_temporary())?;
                return self.add_local(entry, value, &mut share);
            };
            let is_chosen = matches!(symbol.kind, SymbolKind::Defined(_))
                && program.values[id] == value
                && matches!(program.symbols[id].definition, Definition::File { index: chosen, .. } if chosen == index);
            self.add_global(is_chosen.then_some(id)?, &mut share)
        };
        let names: Vec<Option<u32>> = (0..).zip(unit.object.symbols.iter().zip(&unit.globals)).map(add).collect();

        let locate = |atom| {
            let section = self.layout.placements[atom].section;
            (section != 0).then(|| (section, self.layout.address(Value::Atom(atom, 0))))
        };
        for source in sources {
            debug_map::visit_stabs(program, source, &locate, |stab, symbol| {
                let name = symbol.and_then(|index| names[index as usize]).unwrap_or_else(|| share.add_name(stab.name));
                share.stabs.push(stab.encode(name));
            });
        }
        share
    }
}
