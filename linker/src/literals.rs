//! Merges equal strings and constants. Programs compare the addresses of literals, so this is never optional.

use crate::equal::first_equals;
use crate::program::{AtomId, Program};
use rayon::prelude::*;
use thinweld_macho::Name;

/// An atom with the alignment that it gets in the output, as a power of two.
pub type AlignedAtom = (AtomId, u8);

/// Keeps the first of each group of equal atoms, as aligned as any of them. Returns each other one with that first.
pub fn merge(program: &Program, atoms: &mut Vec<AlignedAtom>) -> Vec<(AtomId, AtomId)> {
    let contents_of = |&(id, _): &AlignedAtom| {
        let (unit, atom) = program.atom(id);
        let is_literal = unit.object.section_of(atom).is_literals() && atom.relocations.is_empty() && atom.size != 0;
        is_literal.then(|| Name::new(unit.object.data_of(atom)))
    };
    let contents: Vec<Option<Name>> = atoms.par_iter().with_min_len(1024).map(contents_of).collect();
    let hash = |item: u32| contents[item as usize].map(|name| name.hash);
    let mut firsts = first_equals(atoms.len(), hash, |one, other| contents[one as usize] == contents[other as usize]);
    let (mut kept, mut merged) = (Vec::<AlignedAtom>::new(), Vec::new());
    // The entry of a kept atom comes to hold its place among those.
    for (index, &(id, alignment)) in atoms.iter().enumerate() {
        if firsts[index] as usize == index {
            firsts[index] = kept.len() as u32;
            kept.push((id, alignment));
        } else {
            let first = &mut kept[firsts[firsts[index] as usize] as usize];
            first.1 = first.1.max(alignment);
            merged.push((id, first.0));
        }
    }
    *atoms = kept;
    merged
}
