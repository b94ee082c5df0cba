//! Merges equal strings and constants. Programs compare the addresses of literals, so this is never optional.

use crate::program::{AtomId, Program};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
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
    let mut seen: HashTable<(Name, usize)> = HashTable::with_capacity(atoms.len());
    let mut kept: Vec<AlignedAtom> = Vec::with_capacity(atoms.len());
    let mut merged = Vec::new();
    for (&(id, alignment), contents) in atoms.iter().zip(contents) {
        if let Some(contents) = contents {
            match seen.entry(contents.hash, |entry| entry.0 == contents, |entry| entry.0.hash) {
                Entry::Vacant(entry) => _ = entry.insert((contents, kept.len())),
                Entry::Occupied(entry) => {
                    let first = &mut kept[entry.get().1];
                    first.1 = first.1.max(alignment);
                    merged.push((id, first.0));
                    continue;
                }
            }
        }
        kept.push((id, alignment));
    }
    *atoms = kept;
    merged
}
