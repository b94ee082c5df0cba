//! Extends the reach of branches. A branch whose target is too far goes to a thunk in the nearest *island*.
//!
//! Islands are gaps between atoms: at both ends of each code section, and within it at half a branch's reach. Filling
//! them moves code and may put more targets out of reach, so layout repeats until no thunk is added.

use super::Layout;
use crate::indirections::Indirections;
use crate::program::{AtomId, Program, Referent, Value};
use hashbrown::HashMap;
use rayon::prelude::*;
use thinweld_macho::OrderedSet;
use thinweld_macho::object_file::{RelocationKind, is_code};

/// What a branch names, and its addend.
pub type Destination = (Referent, i64);

pub struct Island {
    /// An index into the layout's sections.
    pub section: usize,
    pub offset: u64,
    size: u64,
    pub thunks: OrderedSet<Destination>,
}

#[derive(Default)]
pub struct Thunks {
    /// In order of address.
    pub islands: Vec<Island>,
    /// By atom and offset, the island and the thunk that a branch goes to.
    routes: HashMap<(AtomId, u32), (usize, usize)>,
}

impl Layout<'_> {
    pub fn thunk_address(&self, program: &Program, island: &Island, thunk: usize) -> u64 {
        let size = program.config.target.architecture.properties().thunk_size;
        self.sections[island.section].header.address + island.offset + size * thunk as u64
    }

    /// Where the branch at an offset in an atom goes, if that is a thunk.
    #[inline]
    pub fn thunk_for(&self, program: &Program, atom: AtomId, offset: u32) -> Option<u64> {
        let &(island, thunk) = self.thunks.routes.get(&(atom, offset))?;
        Some(self.thunk_address(program, &self.thunks.islands[island], thunk))
    }

    pub fn destination_address(
        &self,
        program: &Program,
        indirections: &Indirections,
        (referent, addend): Destination,
    ) -> u64 {
        match program.bound_symbol(referent).filter(|_| addend == 0) {
            Some(symbol) => self.stub_address(program.config, indirections, symbol),
            None => self.address(program.value(referent)).wrapping_add_signed(addend),
        }
    }

    /// Says whether it added any, after which addresses must be assigned again.
    pub(super) fn add_thunks(&mut self, program: &Program, indirections: &Indirections) -> bool {
        let properties = program.config.target.architecture.properties();
        let code = || self.sections.iter().filter(|section| is_code(section.header.flags));
        let end = code().map(|section| section.header.address + section.header.size).max().unwrap_or(self.base);
        if properties.thunk_size == 0 || end - self.base < properties.branch_range {
            return false;
        }
        let far_branches = |&(id, _): &(AtomId, u8)| {
            let ((unit, atom), start, layout) = (program.atom(id), self.address(Value::Atom(id, 0)), &*self);
            let branches =
                unit.object.relocations_of(atom).iter().filter(|relocation| relocation.kind == RelocationKind::Branch);
            branches.filter_map(move |branch| {
                let (place, destination) =
                    (start + u64::from(branch.offset), (unit.referent(branch.target), branch.addend));
                let is_far = layout.destination_address(program, indirections, destination).abs_diff(place)
                    >= properties.branch_range;
                (is_far && !layout.thunks.routes.contains_key(&(id, branch.offset))).then_some((
                    (id, branch.offset),
                    place,
                    destination,
                ))
            })
        };
        let far: Vec<_> = code()
            .flat_map(|section| section.atoms.par_iter().flat_map_iter(far_branches).collect::<Vec<_>>())
            .collect();
        if far.is_empty() {
            return false;
        }
        if self.thunks.islands.is_empty() {
            self.thunks.islands = self.choose_islands(properties.branch_range / 2);
        }
        let addresses: Vec<u64> =
            self.thunks.islands.iter().map(|island| self.thunk_address(program, island, 0)).collect();
        for (branch, place, destination) in far {
            let nearest = (0..addresses.len()).min_by_key(|&island| addresses[island].abs_diff(place)).unwrap_or(0);
            let (thunk, _) = self.thunks.islands[nearest].thunks.insert_full(destination);
            self.thunks.routes.insert(branch, (nearest, thunk));
        }
        (0..self.thunks.islands.len()).for_each(|island| self.make_room(island, properties.thunk_size));
        true
    }

    fn choose_islands(&self, spacing: u64) -> Vec<Island> {
        let mut islands = Vec::new();
        for (index, section) in self
            .sections
            .iter()
            .enumerate()
            .filter(|(_, section)| is_code(section.header.flags) && !section.atoms.is_empty())
        {
            let starts = section
                .atoms
                .iter()
                .map(|atom| self.placements[atom.0].offset)
                .filter(|offset| offset.is_multiple_of(4));
            let mut candidates = starts.chain([section.header.size.next_multiple_of(4)]).peekable();
            let mut last = None;
            while let Some(offset) = candidates.next() {
                if last.zip(candidates.peek()).is_none_or(|(last, next)| next - last > spacing) {
                    islands.push(Island { section: index, offset, size: 0, thunks: OrderedSet::default() });
                    last = Some(offset);
                }
            }
        }
        islands
    }

    /// Moves what follows the island by a multiple of the section's alignment, which keeps every atom's.
    fn make_room(&mut self, index: usize, thunk_size: u64) {
        let island = &mut self.thunks.islands[index];
        let (section, end) = (island.section, island.offset + island.size);
        let header = &mut self.sections[section].header;
        header.alignment = header.alignment.max(2);
        let growth = (island.thunks.len() as u64 * thunk_size).next_multiple_of(1 << header.alignment) - island.size;
        if growth == 0 {
            return;
        }
        island.size += growth;
        header.size = header.size.max(end) + growth;
        let follows = |placement: &&mut super::Placement| {
            usize::from(placement.section) == section + 1 && placement.offset >= end
        };
        self.placements.values_mut().filter(follows).for_each(|placement| placement.offset += growth);
        self.thunks.islands[index + 1..]
            .iter_mut()
            .filter(|later| later.section == section)
            .for_each(|later| later.offset += growth);
    }
}
