//! Keeps one of each group of equal atoms: functions, with their exception tables, and Objective-C's selector
//! references, class references and constant strings.
//!
//! Atoms are equal if their bytes are, and they refer to the same things or to atoms that are equal in turn. All but the
//! last is compared by a hash of 128 bits.

mod candidates;
mod partition;

use crate::program::{AtomId, Program, Referent, Value};
use crate::strip::LiveAtoms;

use candidates::Candidates;
use partition::Edges;
use rayon::prelude::*;
use thinweld_lto::parallel::first_equals;
use thinweld_macho::object_file::{RelocationKind, RelocationTarget, is_code};
use thinweld_macho::{Append, SectionName};
use twox_hash::XxHash3_128;

/// Longer literals are compared by identity, which bounds the work for each reference.
const LITERAL_LIMIT: u64 = 4096;

/// What must be the same in equal atoms, and the candidates that an atom refers to.
struct Description<'link, 'data> {
    program: &'link Program<'data>,
    candidates: &'link Candidates,
    shape: Vec<u8>,
    edges: Edges,
}

/// Folded atoms stop being live, and are listed in the program with the atom that stands for each.
#[tracing::instrument(name = "fold", skip_all)]
pub fn fold(program: &mut Program, live: &mut LiveAtoms) {
    let candidates = candidates::find(program, live);
    let start = || Description { program, candidates: &candidates, shape: Vec::new(), edges: Edges::new() };
    let describe = |description: &mut Description, &id: &AtomId| {
        description.shape.clear();
        description.add_atom(id);
        let shape = XxHash3_128::oneshot(&description.shape);
        (([shape as u64, (shape >> 64) as u64], program.atom(id).1.alignment), std::mem::take(&mut description.edges))
    };
    let described = candidates.atoms.par_iter().with_min_len(64).with_max_len(4096).map_init(start, describe);
    let (mut shapes, mut edges) = (Vec::new(), Vec::new());
    described.unzip_into_vecs(&mut shapes, &mut edges);
    let shape = |item: u32| shapes[item as usize].0;
    let alike = first_equals(shapes.len(), |item| Some(shape(item)[0]), |one, other| shape(one) == shape(other));
    let classes = partition::refine(alike, &edges);

    let mut firsts = vec![u32::MAX; classes.iter().max().map_or(0, |&last| last as usize + 1)];
    for ((&id, class), position) in candidates.atoms.iter().zip(classes).zip(0..) {
        firsts[class as usize] = firsts[class as usize].min(position);
        let (first, alignment) = (firsts[class as usize] as usize, shapes[position as usize].1);
        let kept = candidates.atoms[first];
        if kept == id {
            continue;
        }
        if alignment > shapes[first].1 {
            let unit = program.unit_mut(kept);
            let index = unit.atom_index(kept) as usize;
            (unit.object.atoms[index].alignment, shapes[first].1) = (alignment, alignment);
        }
        (live[id], program.folded[id]) = (false, kept.into());
    }
}

impl Program<'_> {
    /// Whether `value` is in an atom whose place another has taken.
    pub fn is_folded(&self, value: Value) -> bool {
        matches!(value, Value::Atom(id, _) if self.folded[id].is_some())
    }
}

impl Description<'_, '_> {
    fn add_atom(&mut self, id: AtomId) {
        let (unit, atom) = self.program.atom(id);
        let (mut data, relocations) = (unit.object.data_of(atom), unit.object.relocations_of(atom));
        // Our own compiler puts nothing but padding after a function.
        if let (true, [entry]) = (unit.is_compiled, unit.object.unwind_of(atom))
            && relocations.last().is_none_or(|last| last.offset + u32::from(last.size) <= entry.length)
            && entry.length != 0
        {
            data = data.get(..entry.length as usize).unwrap_or(data);
        }
        let section = unit.object.section_of(atom);
        self.shape.reserve(data.len() + 48 * relocations.len() + 96);
        self.add_contents(section.name, data);
        let start = self.shape.len() - data.len();
        self.shape.put_u32s(&[relocations.len() as u32]);
        for relocation in relocations {
            // These fields may depend on addresses in their own object.
            if !is_code(section.flags)
                || relocation.kind == RelocationKind::Pointer
                || matches!(relocation.target, RelocationTarget::Atom(_))
            {
                self.shape[start + relocation.offset as usize..][..relocation.size.into()].fill(0);
            }
            self.shape.put_u32s(&[relocation.offset]);
            self.shape.extend([relocation.kind as u8, relocation.form, relocation.size]);
            self.add_target(unit.referent(relocation.target), relocation.addend as u64);
        }
        for entry in unit.object.unwind_of(atom) {
            self.shape.put_u32s(&[entry.function.offset as u32, entry.encoding]);
            self.shape.extend([entry.personality.is_some(), entry.lsda.is_some()].map(u8::from));
            entry.personality.into_iter().for_each(|(target, offset)| self.add_target(unit.referent(target), offset));
            entry.lsda.into_iter().for_each(|lsda| self.add_target(Referent::Local(unit.value_at(lsda)), 0));
            // A fourth personality needs the FDE.
            self.shape.push(u8::from(entry.personality.and(entry.fde).is_some()));
        }
    }

    fn add_contents(&mut self, name: SectionName, data: &[u8]) {
        self.shape.put_c_string(name.segment);
        self.shape.put_c_string(name.section);
        self.shape.put_u64s(&[data.len() as u64]);
        self.shape.extend(data);
    }

    fn add_target(&mut self, referent: Referent, addend: u64) {
        let (tag, number, offset) = match (referent, self.program.value(referent)) {
            (_, Value::Atom(id, offset)) if self.program.bound_symbol(referent).is_none() => {
                if let Some(position) = self.candidates.position(id) {
                    self.edges.push(position);
                    (0, 0, offset)
                } else if let (unit, atom) = self.program.atom(id)
                    && unit.object.section_of(atom).is_literals()
                    && atom.relocations.is_empty()
                    && (1..=LITERAL_LIMIT).contains(&atom.size)
                {
                    self.shape.push(1);
                    self.add_contents(unit.object.section_of(atom).name, unit.object.data_of(atom));
                    (1, 0, offset)
                } else {
                    (2, id.as_u32(), offset)
                }
            }
            (Referent::Global(id), _) => (3, id.as_u32(), 0),
            (_, Value::Absolute(address)) => (4, 0, address),
            _ => (5, 0, 0),
        };
        self.shape.push(tag);
        self.shape.put_u32s(&[number]);
        self.shape.put_u64s(&[offset.wrapping_add(addend)]);
    }
}
