//! Which atoms may share an address with an equal one.

use crate::options::Folding;
use crate::program::{AtomId, Program, Unit, Value};
use crate::strip::LiveAtoms;
use rayon::prelude::*;
use thinweld_macho::abi;
use thinweld_macho::object_file::{RelocationKind, RelocationTarget, Symbol, SymbolKind, is_code};

pub struct Candidates {
    /// In the order of the link.
    pub atoms: Vec<AtomId>,
    /// By atom, its position plus one, or zero.
    numbers: Vec<u32>,
}

impl Candidates {
    pub fn position(&self, id: AtomId) -> Option<u32> {
        self.numbers[id.0 as usize].checked_sub(1)
    }
}

pub fn find(program: &Program, live: &LiveAtoms) -> Candidates {
    let mut is_allowed = Vec::new();
    let folding = program.config.options.folding;
    let has_hideable = || program.symbols.values().any(|symbol| symbol.is_weak && !symbol.is_exported);
    if folding != Folding::None && (folding != Folding::Hideable || has_hideable()) {
        let verdicts: Vec<_> = program.units.par_iter().map(|unit| judge(program, live, unit)).collect();
        is_allowed = vec![folding != Folding::Hideable; program.atom_count()];
        verdicts.iter().flat_map(|verdict| &verdict.0).for_each(|id| is_allowed[id.0 as usize] = true);
        verdicts.iter().flat_map(|verdict| &verdict.1).for_each(|id| is_allowed[id.0 as usize] = false);
    }
    let of_unit = |unit: &Unit| {
        let mut found = Vec::new();
        for section in &unit.object.sections {
            let atoms = section.atoms.clone().map(|index| (unit.atom_id(index), &unit.object.atoms[index as usize]));
            let atoms = atoms.filter(|&(id, atom)| live[id] && atom.size != 0 && !section.data.is_empty());
            if matches!(section.name.section, b"__objc_selrefs" | b"__objc_classrefs" | b"__cfstring" | b"__ustring") {
                found.extend(atoms.map(|(id, _)| id));
            } else if !is_allowed.is_empty() && is_code(section.flags) && unit.object.subsections_via_symbols {
                // Code in a section of its own may be found by the section's bounds.
                let is_ordinary = matches!(section.name.section, b"__text" | b"__textcoal_nt")
                    && section.flags & abi::S_ATTR_NO_DEAD_STRIP == 0;
                for (id, atom) in atoms.filter(|&(id, _)| is_ordinary && is_allowed[id.0 as usize]) {
                    let entries = unit.object.unwind_of(atom);
                    if entries.iter().all(|entry| !entry.needs_fde) {
                        found.push(id);
                        let tables = entries.iter().filter_map(|entry| Some(unit.atom_id(entry.lsda?.atom)));
                        found.extend(tables.filter(|&id| program.section_of(id).name.section == b"__gcc_except_tab"));
                    }
                }
            }
        }
        found
    };
    let mut atoms = program.units.par_iter().map(of_unit).collect::<Vec<_>>().concat();
    let (mut numbers, mut count) = (vec![0; if atoms.is_empty() { 0 } else { program.atom_count() }], 0);
    // Functions may share an exception table.
    atoms.retain(|id| {
        let is_new = numbers[id.0 as usize] == 0;
        if is_new {
            count += 1;
            numbers[id.0 as usize] = count;
        }
        is_new
    });
    Candidates { atoms, numbers }
}

/// The functions whose addresses, as far as this object goes, do not matter; and the atoms whose addresses do.
fn judge(program: &Program, live: &LiveAtoms, unit: &Unit) -> (Vec<AtomId>, Vec<AtomId>) {
    let (object, folding) = (&unit.object, program.config.options.folding);
    let (mut allowed, mut refused) = (Vec::new(), Vec::new());
    if folding == Folding::All {
        return (allowed, refused);
    }
    let atom_of = |target| match program.value(unit.referent(target)) {
        Value::Atom(id, _) if live[id] => Some(id),
        _ => None,
    };
    let is_exported =
        |index: u32| unit.globals[index as usize].expand().is_some_and(|id| program.symbols[id].is_exported);
    let is_function = |symbol: &Symbol| match symbol.kind {
        SymbolKind::Defined(place) => is_code(object.section_of(&object.atoms[place.atom as usize]).flags),
        _ => false,
    };
    // Without word from the compiler, every address that the object can name matters.
    let knows_all = folding == Folding::Safe && (unit.is_compiled || object.significant_symbols().is_some());
    for (index, symbol) in (0..).zip(&object.symbols) {
        let matters = match folding {
            _ if symbol.is_temporary() => false,
            // LTO leaves a reference in the place of a copy that lost, whatever that copy said about its address.
            Folding::Hideable => is_function(symbol) || unit.is_compiled && symbol.external,
            _ => true,
        };
        let Some(atom) = matters.then(|| atom_of(RelocationTarget::Symbol(index))).flatten() else { continue };
        if is_exported(index) || !knows_all && !symbol.can_be_hidden() {
            refused.push(atom);
        } else if symbol.can_be_hidden() {
            allowed.push(atom);
        }
    }
    if folding == Folding::Safe {
        match object.significant_symbols() {
            Some(symbols) => refused.extend(symbols.filter_map(|index| atom_of(RelocationTarget::Symbol(index)))),
            // Our own compiler takes no address without a relocation, so the calls are all that does not matter.
            None => {
                let atoms = unit.atoms().filter(|&(id, atom)| live[id] && !object.section_of(atom).is_eh_frame());
                let relocations = atoms.flat_map(|(_, atom)| object.relocations_of(atom));
                let taken = relocations.filter(|relocation| match relocation.target {
                    _ if relocation.kind == RelocationKind::Branch => false,
                    RelocationTarget::Symbol(index) => !object.symbols[index as usize].can_be_hidden(),
                    RelocationTarget::Atom(_) => true,
                });
                refused.extend(taken.filter_map(|relocation| atom_of(relocation.target)));
            }
        }
    }
    (allowed, refused)
}
