//! What the linker does for Objective-C. This runs before stripping, which then drops whatever has been replaced.
//!
//! Metadata that does not have the expected layout is left as it is.

mod categories;
mod lists;
pub mod stubs;

use crate::input::Storage;
use crate::program::{AtomId, Program, Unit};
use crate::rewrite::{Address, Field, Pointee, pointee};
use hashbrown::HashMap;
use rayon::prelude::*;
use thinweld_macho::object_file::{Symbol, SymbolKind};
use thinweld_macho::{SectionName, abi};

/// A class points to its metaclass and to its constant data. Swift sets the low bits of the latter pointer.
const METACLASS: u64 = 0;
const CLASS_DATA: u64 = 32;
/// Offsets in that data.
const DATA_METHODS: u64 = 32;
const DATA_PROTOCOLS: u64 = 40;
const DATA_PROPERTIES: u64 = 64;
/// Offsets in a category.
const CATEGORY_CLASS: u64 = 8;
const CATEGORY_METHODS: u64 = 16;
const CATEGORY_CLASS_METHODS: u64 = 24;
const CATEGORY_PROTOCOLS: u64 = 32;
const CATEGORY_PROPERTIES: u64 = 40;
const CATEGORY_CLASS_PROPERTIES: u64 = 48;

struct Rewriter<'link, 'data> {
    program: &'link mut Program<'data>,
    storage: &'data Storage,
    /// The names of the lists, which their replacements take over.
    labels: HashMap<Address, &'data [u8]>,
}

#[tracing::instrument(name = "Objective-C", skip_all)]
pub fn rewrite<'data>(program: &mut Program<'data>, storage: &'data Storage) {
    let config = program.config;
    let mut rewriter = Rewriter { program, storage, labels: HashMap::new() };
    rewriter.add_stubs();
    let merges_categories = !config.options.no_category_merging;
    if !merges_categories && !config.relative_method_lists {
        return;
    }
    let labels_in = |unit: &Unit<'data>| {
        let label = |symbol: &Symbol<'data>| {
            let SymbolKind::Defined(place) = symbol.kind else { return None };
            let is_list = unit.object.section_of(&unit.object.atoms[place.atom as usize]).name.section
                == b"__objc_const"
                && symbol.name.bytes.starts_with(b"__OBJC_");
            is_list.then_some(((unit.atom_id(place.atom), place.offset), symbol.name.bytes))
        };
        Vec::from_iter(unit.object.objc_image_info.iter().flat_map(|_| &unit.object.symbols).filter_map(label))
    };
    rewriter.labels =
        rewriter.program.units.par_iter().map(labels_in).collect::<Vec<_>>().concat().into_iter().collect();
    if merges_categories {
        rewriter.merge_categories();
    }
    if config.relative_method_lists {
        rewriter.make_method_lists_relative();
    }
}

fn at((atom, start): Address, offset: u64) -> Address {
    (atom, start + offset)
}

impl Rewriter<'_, '_> {
    /// The atoms of the tables of pointers that have this section name.
    fn tables(&self, name: &[u8]) -> Vec<AtomId> {
        let units = self.program.units.par_iter().with_min_len(64).filter(|unit| unit.object.objc_image_info.is_some());
        let tables = units.flat_map_iter(|unit| {
            let sections = unit.object.sections.iter().filter(|section| section.name.section == name);
            sections.flat_map(|section| section.atoms.clone()).map(|index| unit.atom_id(index))
        });
        tables.collect()
    }

    /// The classes or categories that such tables list.
    fn listed_in(&self, name: &[u8]) -> Vec<Address> {
        let fields = self.tables(name).into_par_iter().flat_map_iter(|table| self.program.fields(table));
        fields.filter_map(|field| self.program.address_of(field.pointee)).collect()
    }

    /// The constant data of a class and of its metaclass, unless it is a Swift class.
    fn class_data(&self, class: Address) -> Option<[Address; 2]> {
        let data_of = |class| self.program.follow(at(class, CLASS_DATA)).filter(|data| data.1.is_multiple_of(8));
        Some([data_of(class)?, data_of(self.program.follow(at(class, METACLASS))?)?])
    }

    /// Gives the first of consecutive atoms. Folding later leaves one reference for each name.
    fn add_selector_references(&mut self, names: impl IndexedParallelIterator<Item = Address>) -> AtomId {
        let section = (SectionName::new("__DATA", "__objc_selrefs"), abi::S_LITERAL_POINTERS, 3);
        let zeros = self.storage.keep(vec![0; 8 * names.len()]);
        let first = self.program.add_atoms(section, std::iter::repeat_n(8, names.len()), zeros);
        self.program.add_fields(first, std::iter::repeat(1), names.map(|name| Field::pointer(0, pointee(name))));
        first
    }
}
