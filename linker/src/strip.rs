//! Finds the atoms that reach the output: the roots and all that they refer to.
//!
//! Without `-dead_strip` nearly every atom is a root, and only the weak definitions that lost are left out.

use crate::program::{AtomId, Program, Referent, Unit, Value};
use crate::reports::why_live;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};
use thinweld_macho::abi;
use thinweld_macho::object_file::{Section, SymbolKind};

pub type LiveAtoms = PrimaryMap<AtomId, bool>;

/// The atom that first referred to each one; none for a root.
pub type Causes = SecondaryMap<AtomId, PackedOption<AtomId>>;

/// Fewer atoms than this are not worth sorting, or sharing among threads.
const ATOMS_PER_TASK: usize = 512;

struct Marker<'link, 'data> {
    program: &'link Program<'data>,
    live: PrimaryMap<AtomId, AtomicBool>,
}

#[tracing::instrument(name = "strip", skip_all)]
pub fn find_live_atoms(program: &Program) -> LiveAtoms {
    let marker = Marker { program, live: (0..program.atom_count()).map(|_| AtomicBool::new(false)).collect() };
    let mut causes = (!program.config.why_live.is_empty()).then(Causes::new);
    let (roots, supporters): (Vec<_>, Vec<_>) = program.units.par_iter().map(|unit| marker.mark_roots(unit)).unzip();
    let (mut pending, mut supporters) = (roots.concat(), supporters.concat());
    for (id, _) in program.symbols.iter().filter(|(_, symbol)| symbol.is_root) {
        marker.mark(program.values[id], &mut pending);
    }

    // An atom of a live-support section stays if it refers to one that does.
    while !pending.is_empty() {
        match &mut causes {
            Some(causes) => marker.follow_with_causes(std::mem::take(&mut pending), causes),
            None => marker.follow(std::mem::take(&mut pending)),
        }
        supporters.retain(|&id| {
            let (unit, atom) = program.atom(id);
            let mut targets = unit.object.relocations_of(atom).iter().map(|r| program.value(unit.referent(r.target)));
            if targets.any(|value| matches!(value, Value::Atom(target, _) if marker.is_live(target))) {
                marker.mark(Value::Atom(id, 0), &mut pending);
            }
            !marker.is_live(id)
        });
    }
    let live = marker.live.into_iter().map(|(_, is_live)| is_live.into_inner()).collect();
    causes.iter().for_each(|causes| why_live::explain(program, &live, causes));
    live
}

fn is_never_stripped(section: &Section) -> bool {
    section.flags & abi::S_ATTR_NO_DEAD_STRIP != 0
        || matches!(section.kind(), abi::S_MOD_INIT_FUNC_POINTERS | abi::S_MOD_TERM_FUNC_POINTERS | abi::S_INTERPOSING)
        || section.kind() == abi::S_INIT_FUNC_OFFSETS
        || section.name.section == b"__interpose"
}

impl Marker<'_, '_> {
    fn is_live(&self, id: AtomId) -> bool {
        self.live[id].load(Ordering::Relaxed)
    }

    /// Two threads may both find an atom, which costs less than ruling that out.
    #[inline]
    fn mark(&self, value: Value, found: &mut Vec<AtomId>) {
        if let Value::Atom(id, _) = value
            && !self.is_live(id)
        {
            self.live[id].store(true, Ordering::Relaxed);
            found.push(id);
        }
    }

    /// Gives them, and the unit's atoms of live support.
    fn mark_roots(&self, unit: &Unit) -> (Vec<AtomId>, Vec<AtomId>) {
        let (object, mut roots, mut supporters) = (&unit.object, Vec::new(), Vec::new());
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
                self.mark(value, &mut roots);
            }
        }
        // Which frame descriptions stay is decided with the unwind table.
        for section in object.sections.iter().filter(|section| !section.is_eh_frame()) {
            let atoms = section.atoms.clone().filter(|&index| !has_lost[index as usize]).map(|it| unit.atom_id(it));
            if keeps_all || is_never_stripped(section) {
                atoms.for_each(|id| self.mark(Value::Atom(id, 0), &mut roots));
            } else if section.flags & abi::S_ATTR_LIVE_SUPPORT != 0 {
                supporters.extend(atoms);
            }
        }
        (roots, supporters)
    }

    /// Goes in waves, each in the order of the atoms, so that an object's tables are read together.
    fn follow(&self, mut wave: Vec<AtomId>) {
        while !wave.is_empty() {
            if wave.len() > ATOMS_PER_TASK {
                wave.par_sort_unstable();
            }
            let follow_all = |atoms: &[AtomId]| {
                let mut found = Vec::new();
                atoms.iter().for_each(|&id| self.mark_referents(id, &mut found));
                // What lies in the same object is at hand now.
                let (mut elsewhere, objects) = (Vec::new(), &self.program.unit_of_atom);
                let nearby = objects[atoms[0]]..=objects[atoms[atoms.len() - 1]];
                for _ in 0..8 * ATOMS_PER_TASK {
                    match found.pop() {
                        Some(id) if nearby.contains(&objects[id]) => self.mark_referents(id, &mut found),
                        Some(id) => elsewhere.push(id),
                        None => break,
                    }
                }
                found.append(&mut elsewhere);
                found
            };
            wave = wave.par_chunks(ATOMS_PER_TASK).with_max_len(8).map(follow_all).collect::<Vec<_>>().concat();
        }
    }

    /// On one thread, since the causes depend on the order.
    fn follow_with_causes(&self, mut pending: Vec<AtomId>, causes: &mut Causes) {
        pending.sort_unstable();
        pending.dedup();
        while let Some(id) = pending.pop() {
            let known = pending.len();
            self.mark_referents(id, &mut pending);
            pending[known..].iter().for_each(|&found| causes[found] = id.into());
        }
    }

    fn mark_referents(&self, id: AtomId, found: &mut Vec<AtomId>) {
        let (program, (unit, atom)) = (self.program, self.program.atom(id));
        let mut mark = |referent: Referent| {
            // Without stripping, every global definition is a root.
            if program.config.options.dead_strip || !matches!(referent, Referent::Global(_)) {
                self.mark(program.value(referent), found);
            }
        };
        unit.object.relocations_of(atom).iter().for_each(|relocation| mark(unit.referent(relocation.target)));
        for entry in unit.object.unwind_of(atom) {
            entry.lsda.into_iter().for_each(|lsda| mark(Referent::Local(unit.value_at(lsda))));
            entry.personality.into_iter().for_each(|(target, _)| mark(unit.referent(target)));
            let fde = entry.fde.filter(|_| entry.needs_fde);
            fde.into_iter().for_each(|fde| mark(Referent::Local(Value::Atom(unit.atom_id(fde), 0))));
        }
    }
}
