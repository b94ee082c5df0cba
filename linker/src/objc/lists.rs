//! Lists of methods, properties and protocols.
//!
//! A relative method list has 32-bit distances in place of pointers. It is half the size, and the loader need not
//! touch it.

use super::{CATEGORY_CLASS_METHODS, CATEGORY_METHODS, DATA_METHODS, Rewriter, at};
use crate::program::AtomId;
use crate::rewrite::{Address, Field, Pointee, pointee};
use indexmap::IndexMap;
use rayon::prelude::*;
use thinweld_macho::{Append, SectionName, abi};

const HEADER_SIZE: u64 = 8;
const RELATIVE_ENTRY_SIZE: u32 = 12;
const IS_RELATIVE: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListKind {
    Methods,
    Properties,
    Protocols,
}

impl ListKind {
    /// The header of a list of `count` entries, and the number of pointers in each.
    fn format(self, count: u64) -> (u64, u64) {
        match self {
            Self::Methods => (count << 32 | 24, 3),
            Self::Properties => (count << 32 | 16, 2),
            Self::Protocols => (count, 1),
        }
    }
}

impl Rewriter<'_, '_> {
    /// All pointers of the list that `slot` points to, or `None` if it has an unexpected form.
    pub(super) fn read_list(&self, slot: Address, kind: ListKind) -> Option<Vec<Pointee>> {
        let Some(pointee) = self.program.pointer_at(slot)? else { return Some(Vec::new()) };
        let list = self.program.address_of(pointee)?;
        let header = u64::from_le_bytes(self.program.bytes_at(list)?);
        let count = if kind == ListKind::Protocols { header } else { header >> 32 };
        let (expected, width) = kind.format(count);
        let pointers = (0..count * width).map(|index| self.program.pointer_at(at(list, HEADER_SIZE + 8 * index))?);
        (header == expected).then(|| pointers.collect())?
    }

    /// Makes a list with the name of the one at `model`.
    pub(super) fn add_list(&mut self, kind: ListKind, pointers: &[Pointee], model: Address) -> Address {
        // Only a list of protocols ends with a null pointer.
        let mut data = kind.format(pointers.len() as u64 / kind.format(0).1).0.to_le_bytes().to_vec();
        data.resize(8 * (1 + pointers.len() + usize::from(kind == ListKind::Protocols)), 0);
        let label = self.labels.get(&model).copied().unwrap_or_default();
        let section = (SectionName::new("__DATA", "__objc_const"), abi::S_REGULAR, 3);
        let list = self.program.add_atom(section, label, self.storage.keep(data));
        let fields = (HEADER_SIZE..).step_by(8).zip(pointers).map(|(offset, &to)| Field::pointer(offset, to));
        self.program.set_fields(list, fields);
        self.labels.insert((list, 0), label);
        (list, 0)
    }

    pub(super) fn make_method_lists_relative(&mut self) {
        let classes = self.listed_in(b"__objc_classlist").into_par_iter().filter_map(|class| self.class_data(class));
        let mut slots: Vec<Address> = classes.flatten_iter().map(|data| at(data, DATA_METHODS)).collect();
        for category in self.listed_in(b"__objc_catlist") {
            slots.extend([CATEGORY_METHODS, CATEGORY_CLASS_METHODS].map(|offset| at(category, offset)));
        }
        let read = |slot: Address| {
            let (old, pointers) = (self.program.follow(slot)?, self.read_list(slot, ListKind::Methods)?);
            Some((slot, old, pointers.into_iter().map(|it| self.program.address_of(it)).collect::<Option<_>>()?))
        };
        let (mut lists, mut users) = (IndexMap::<_, _, hashbrown::DefaultHashBuilder>::default(), Vec::new());
        for (slot, old, pointers) in slots.into_par_iter().filter_map(read).collect::<Vec<_>>() {
            users.push((slot, old, lists.insert_full(old, pointers).0 as u32));
        }
        let first = self.add_relative_lists(&lists.into_iter().collect::<Vec<_>>());
        for (slot, old, number) in users {
            self.program.set_pointer(slot, (AtomId(first.0 + number), 0));
            self.program.supersede(old);
        }
    }

    /// Each comes with the address of the list that it replaces. Gives the first of consecutive atoms.
    fn add_relative_lists(&mut self, lists: &[(Address, Vec<Address>)]) -> AtomId {
        // The list of each method, and where the method's pointers start in it.
        let starts =
            |(list, number): (&(_, Vec<_>), u32)| (0..list.1.len() as u32).step_by(3).map(move |it| (number, it));
        let methods: Vec<(u32, u32)> = lists.iter().zip(0..).flat_map(starts).collect();
        let pointer = |(list, start): (u32, u32), index: usize| lists[list as usize].1[start as usize + index];
        let own = self.program.units.last_mut().expect("the linker has a unit");
        own.object.relocations.reserve(7 * methods.len());
        let references = self.add_selector_references(methods.par_iter().map(|&method| pointer(method, 0)));

        let mut data = Vec::new();
        for (_, pointers) in lists {
            data.put_u32s(&[IS_RELATIVE | RELATIVE_ENTRY_SIZE, pointers.len() as u32 / 3]);
            data.resize(data.len() + 4 * pointers.len(), 0);
        }
        let section = (SectionName::new("__TEXT", "__objc_methlist"), abi::S_REGULAR, 3);
        let sizes = lists.iter().map(|list| HEADER_SIZE + 4 * list.1.len() as u64);
        let first = self.program.add_atoms(section, sizes, self.storage.keep(data));
        for (list, (old, _)) in (first.0..).map(AtomId).zip(lists) {
            self.program.add_label(list, self.labels.get(old).copied().unwrap_or_default());
        }
        // Each of a method's three distances has two halves.
        let field = |number: usize| {
            let (method @ (list, start), index) = (methods[number / 6], number % 6 / 2);
            let target =
                if index == 0 { (AtomId(references.0 + (number / 6) as u32), 0) } else { pointer(method, index) };
            let offset = HEADER_SIZE + 4 * (u64::from(start) + index as u64);
            Field::difference(offset, pointee(target), pointee((AtomId(first.0 + list), offset)))[number % 2]
        };
        let counts = lists.iter().map(|list| 2 * list.1.len() as u32);
        self.program.add_fields(first, counts, (0..6 * methods.len()).into_par_iter().map(field));
        first
    }
}
