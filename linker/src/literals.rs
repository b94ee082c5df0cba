//! Merges equal strings and constants. Programs compare the addresses of literals, so this is never optional.

use crate::program::{AtomId, Program};
use rayon::prelude::*;
use thinweld_lto::parallel::{first_equals, number_groups};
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
    let mut groups = first_equals(atoms.len(), hash, |one, other| contents[one as usize] == contents[other as usize]);
    let mut kept: Vec<AlignedAtom> =
        number_groups(&mut groups).into_iter().map(|first| atoms[first as usize]).collect();
    let mut merged = Vec::with_capacity(atoms.len() - kept.len());
    for (&(id, alignment), group) in atoms.iter().zip(groups) {
        let first = &mut kept[group as usize];
        first.1 = first.1.max(alignment);
        merged.extend((id != first.0).then_some((id, first.0)));
    }
    *atoms = kept;
    merged
}
