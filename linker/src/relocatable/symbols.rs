//! The symbol table of a joined object.

use super::sections::Sections;
use crate::program::{AtomId, Program, Referent, Unit, Value};
use crate::resolve::symbols::{Definition, Reference, SymbolId, Visibility};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use std::borrow::Cow;
use thinweld_macho::abi;
use thinweld_macho::header::{SymbolEntry, encode_symbols};
use thinweld_macho::object_file::{COLD_FUNCTION, RelocationTarget, SymbolKind};

/// The bits of a definition's description that mean the same for a local symbol.
const KEPT_FLAGS: u16 = abi::N_NO_DEAD_STRIP | abi::N_ALT_ENTRY | abi::REFERENCED_DYNAMICALLY | COLD_FUNCTION;

#[derive(Default)]
pub struct Table<'data> {
    /// The names are apart, since some are made up.
    entries: Vec<(Cow<'data, [u8]>, SymbolEntry<'static>)>,
    /// Local, defined and undefined.
    pub counts: [u32; 3],
    globals: SecondaryMap<SymbolId, Option<u32>>,
    /// Most locals start an atom.
    starts: SecondaryMap<AtomId, Option<u32>>,
    other_locals: HashMap<Value, u32>,
    /// The entries that are other names for undefined symbols.
    aliases: Vec<(SymbolId, SymbolId)>,
}

fn entry(sections: &Sections, value: Value, description: u16) -> Option<SymbolEntry<'static>> {
    let (kind, (section, start), offset) = match value {
        Value::Atom(atom, offset) => (abi::N_SECT, sections.locate(atom)?, offset),
        Value::Absolute(address) => (abi::N_ABS, (abi::NO_SECT, 0), address),
        _ => return None,
    };
    // A symbol inside an atom must not cut it in two.
    let inside = if kind == abi::N_SECT && offset != 0 { abi::N_ALT_ENTRY } else { 0 };
    Some(SymbolEntry {
        name: b"",
        kind,
        section,
        description: description & KEPT_FLAGS | inside,
        value: start + offset,
    })
}

impl<'data> Table<'data> {
    pub fn new(program: &Program<'data>, sections: &Sections, stabs: Vec<SymbolEntry<'data>>) -> Self {
        let (config, options) = (program.config, &program.config.options);
        let lists = |name: &[u8]| !options.no_local_symbols && config.lists_local(name);
        let mut table = Self::default();
        table.entries.reserve(stabs.len() + program.symbols.len() + program.atom_count());
        let mut descriptions: SecondaryMap<SymbolId, u16> = SecondaryMap::new();
        let mut is_labelled: SecondaryMap<AtomId, bool> = SecondaryMap::new();
        for unit in &program.units {
            for ((index, symbol), global) in (0..).zip(&unit.object.symbols).zip(&unit.globals) {
                let value = unit.own_value(index);
                let is_defined = matches!(symbol.kind, SymbolKind::Defined(_));
                match global.expand() {
                    Some(id) if is_defined && program.values[id] == value => descriptions[id] |= symbol.description,
                    Some(id) if is_defined => descriptions[id] |= symbol.description & abi::N_NO_DEAD_STRIP,
                    Some(_) => {}
                    None => {
                        if let Some(entry) = entry(sections, value, symbol.description) {
                            let is_kept = lists(symbol.name.bytes) && !symbol.is_temporary();
                            let index = table.add(is_kept.then_some(symbol.name.bytes), entry);
                            table.add_local(value, index);
                        }
                    }
                }
            }
        }

        let (mut defined, mut undefined) = (Vec::new(), Vec::new());
        for (id, symbol) in &program.symbols {
            let (name, value) = (symbol.name.bytes, program.values[id]);
            let is_listed =
                config.exported.as_ref().map_or(!config.unexported.matches(name), |list| list.matches(name));
            let is_hidden = symbol.visibility == Visibility::Hidden || !is_listed;
            let scope = if is_hidden { abi::N_EXT | abi::N_PEXT } else { abi::N_EXT };
            let open =
                |kind, description, value| SymbolEntry { name: b"", kind, section: abi::NO_SECT, description, value };
            match (entry(sections, value, descriptions[id]), symbol.definition) {
                (Some(entry), _) if is_hidden && !options.keep_private_externs => {
                    let name = Some(name).filter(|name| lists(name));
                    let kind = entry.kind | if name.is_some() { abi::N_PEXT } else { 0 };
                    table.globals[id] = Some(table.add(name, SymbolEntry { kind, ..entry }));
                }
                (Some(entry), _) => {
                    let hiding = if symbol.visibility == Visibility::Optional { abi::N_WEAK_REF } else { 0 };
                    let description = entry.description | if symbol.is_weak { abi::N_WEAK_DEF | hiding } else { 0 };
                    defined.push((name, id, SymbolEntry { kind: entry.kind | scope, description, ..entry }));
                }
                (None, Definition::Common { size, alignment }) => {
                    undefined.push((name, id, open(scope, u16::from(alignment.min(15)) << 8, size)));
                }
                (None, Definition::Alias(target)) => {
                    table.aliases.push((id, target));
                    defined.push((name, id, open(abi::N_INDR | scope, 0, 0)));
                }
                (None, _)
                    if symbol.reference == Reference::None
                        || symbol.definition == Definition::Compiling && !symbol.in_native_code => {}
                (None, _) => {
                    let weak = if symbol.reference == Reference::Weak { abi::N_WEAK_REF } else { 0 };
                    undefined.push((name, id, open(abi::N_EXT, weak, 0)));
                }
            }
            if let Value::Atom(atom, 0) = value {
                is_labelled[atom] |= descriptions[id] & abi::N_ALT_ENTRY == 0;
            }
        }

        let mut is_target: SecondaryMap<AtomId, bool> = SecondaryMap::new();
        for unit in &program.units {
            let atoms = unit
                .atoms()
                .filter(|&(id, atom)| sections.locate(id).is_some() && !unit.object.section_of(atom).is_eh_frame());
            let targets =
                atoms.flat_map(|(_, atom)| unit.object.relocations_of(atom)).map(|relocation| relocation.target);
            for target in targets.chain(unit.object.unwind.iter().filter_map(|entry| Some(entry.personality?.0))) {
                if let RelocationTarget::Atom(index) = target {
                    is_target[unit.atom_id(index)] = true;
                }
            }
        }
        for &atom in sections.all.iter().flat_map(|section| &section.atoms) {
            let (value, section) = (Value::Atom(atom, 0), program.section_of(atom));
            let is_cut_by_contents =
                section.is_literals() || section.is_eh_frame() || section.name.section == b"__objc_imageinfo";
            if (is_target[atom] || !is_labelled[atom] && !is_cut_by_contents)
                && table.starts[atom].is_none()
                && let Some(entry) = entry(sections, value, 0)
            {
                let index = table.add(None, entry);
                table.add_local(value, index);
            }
        }

        stabs.into_iter().for_each(|stab| _ = table.add(Some(stab.name), SymbolEntry { name: b"", ..stab }));
        table.counts = [table.entries.len(), defined.len(), undefined.len()].map(|count| count as u32);
        for group in [defined, undefined] {
            let mut order = group.iter().map(|&(name, ..)| name).zip(0..group.len()).collect();
            crate::sort::by_name(&mut order);
            for (name, id, entry) in order.into_iter().map(|(_, index)| group[index]) {
                table.globals[id] = Some(table.add(Some(name), entry));
            }
        }
        table
    }

    /// Without a name, the entry is a label that starts an atom and that the next link leaves out.
    fn add(&mut self, name: Option<&'data [u8]>, entry: SymbolEntry<'static>) -> u32 {
        let index = self.entries.len() as u32;
        self.entries.push((name.map_or_else(|| format!("ltmp{index}").into_bytes().into(), Cow::Borrowed), entry));
        index
    }

    /// The first entry for a value stands for it.
    fn add_local(&mut self, value: Value, index: u32) {
        match value {
            Value::Atom(atom, 0) => self.starts[atom].get_or_insert(index),
            _ => self.other_locals.entry(value).or_insert(index),
        };
    }

    pub fn index_of(&self, unit: &Unit, target: RelocationTarget) -> Option<u32> {
        match unit.referent(target) {
            Referent::Global(id) => self.globals[id],
            Referent::Local(Value::Atom(atom, 0)) => self.starts[atom],
            Referent::Local(value) => self.other_locals.get(&value).copied(),
        }
    }

    /// Returns the table and its strings.
    pub fn encode(&self) -> (Vec<u8>, Vec<u8>) {
        let (mut table, strings) =
            encode_symbols(self.entries.iter().map(|(name, entry)| SymbolEntry { name, ..*entry }));
        // The value of an alias is where its target's name is among the strings.
        for (alias, target) in
            self.aliases.iter().filter_map(|&(alias, target)| self.globals[alias].zip(self.globals[target]))
        {
            let name = 16 * target as usize;
            table.copy_within(name..name + 4, 16 * alias as usize + 8);
        }
        (table, strings)
    }
}
