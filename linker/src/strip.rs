//! Finds the atoms that reach the output: the roots and all that they refer to.
//!
//! Without `-dead_strip` nearly every atom is a root, and only the weak definitions that lost are left out.

use crate::program::{AtomId, Program, Unit, Value};
use crate::reports::why_live;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use thinweld_macho::abi;
use thinweld_macho::object_file::{Atom, Section, SymbolKind};

pub type LiveAtoms = PrimaryMap<AtomId, bool>;
/// The atom that first referred to each one; none for a root.
pub type Causes = SecondaryMap<AtomId, PackedOption<AtomId>>;

struct Marker<'link, 'data> {
    program: &'link Program<'data>,
    live: LiveAtoms,
    pending: Vec<AtomId>,
    /// Recorded only for `-why_live`.
    causes: Option<Causes>,
}

#[tracing::instrument(name = "strip", skip_all)]
pub fn find_live_atoms(program: &Program) -> LiveAtoms {
    let live = std::iter::repeat_n(false, program.atom_count()).collect();
    let causes = (!program.config.why_live.is_empty()).then(Causes::new);
    let mut marker = Marker { program, live, pending: Vec::new(), causes };
    let mut supporters = Vec::new();
    for unit in &program.units {
        marker.mark_roots(unit, &mut supporters);
    }
    for (id, _) in program.symbols.iter().filter(|(_, symbol)| symbol.is_root) {
        marker.mark(program.values[id]);
    }
    // An atom of a live-support section stays if it refers to one that does.
    loop {
        marker.follow_references();
        supporters.retain(|&id| {
            let (unit, atom) = program.atom(id);
            let mut targets = unit.object.relocations_of(atom).iter().map(|r| program.value(unit.referent(r.target)));
            if targets.any(|value| matches!(value, Value::Atom(target, _) if marker.live[target])) {
                marker.mark(Value::Atom(id, 0));
            }
            !marker.live[id]
        });
        if marker.pending.is_empty() {
            marker.causes.iter().for_each(|causes| why_live::explain(program, &marker.live, causes));
            return marker.live;
        }
    }
}

fn is_never_stripped(section: &Section) -> bool {
    section.flags & abi::S_ATTR_NO_DEAD_STRIP != 0
        || matches!(section.kind(), abi::S_MOD_INIT_FUNC_POINTERS | abi::S_MOD_TERM_FUNC_POINTERS | abi::S_INTERPOSING)
        || section.kind() == abi::S_INIT_FUNC_OFFSETS
        || section.name.section == b"__interpose"
}

impl Marker<'_, '_> {
    #[inline]
    fn mark(&mut self, value: Value) {
        if let Value::Atom(id, _) = value
            && !std::mem::replace(&mut self.live[id], true)
        {
            self.pending.push(id);
        }
    }

    fn mark_roots(&mut self, unit: &Unit, supporters: &mut Vec<AtomId>) {
        let object = &unit.object;
        let keeps_all = !self.program.config.options.dead_strip;
        let mut has_lost = vec![false; object.atoms.len()];
        unit.superseded.iter().for_each(|&index| has_lost[index as usize] = true);
        for (symbol, global) in object.symbols.iter().zip(&unit.globals) {
            let SymbolKind::Defined(place) = symbol.kind else { continue };
            let value = global.expand().map_or(unit.value_at(place), |id| self.program.values[id]);
            if value != unit.value_at(place) {
                has_lost[place.atom as usize] |= object.subsections_via_symbols && place.offset == 0;
            }
            if symbol.is_never_stripped() || keeps_all && global.is_some() {
                self.mark(value);
            }
        }
        for ((id, atom), has_lost) in unit.atoms().zip(has_lost) {
            let section = object.section_of(atom);
            // Which frame descriptions stay is decided with the unwind table.
            if has_lost || section.is_eh_frame() {
                continue;
            }
            if keeps_all || is_never_stripped(section) {
                self.mark(Value::Atom(id, 0));
            } else if section.flags & abi::S_ATTR_LIVE_SUPPORT != 0 {
                supporters.push(id);
            }
        }
    }

    fn follow_references(&mut self) {
        while let Some(id) = self.pending.pop() {
            let (unit, atom) = self.program.atom(id);
            let known = self.pending.len();
            self.mark_referents(unit, atom);
            if let Some(causes) = &mut self.causes {
                self.pending[known..].iter().for_each(|&found| causes[found] = id.into());
            }
        }
    }

    fn mark_referents(&mut self, unit: &Unit, atom: &Atom) {
        let program = self.program;
        for relocation in unit.object.relocations_of(atom) {
            self.mark(program.value(unit.referent(relocation.target)));
        }
        for entry in unit.object.unwind_of(atom) {
            entry.lsda.into_iter().for_each(|lsda| self.mark(unit.value_at(lsda)));
            entry.personality.into_iter().for_each(|(target, _)| self.mark(program.value(unit.referent(target))));
            entry
                .fde
                .into_iter()
                .filter(|_| entry.needs_fde)
                .for_each(|fde| self.mark(Value::Atom(unit.atom_id(fde), 0)));
        }
    }
}
