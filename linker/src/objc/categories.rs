//! Merges categories into their class, or into the first of them if the class is in another image, so that the runtime
//! has less to attach at launch.
//!
//! The runtime searches the latest category first and the class last, and so do the merged lists. Merging for a class
//! stops at the first category that has `+load` or an unexpected layout, since later ones must override that one.

use super::lists::ListKind;
use super::*;
use crate::program::Referent;
use hashbrown::HashSet;
use indexmap::IndexMap;

const KINDS: [ListKind; 5] =
    [ListKind::Methods, ListKind::Methods, ListKind::Protocols, ListKind::Properties, ListKind::Properties];

/// A class or category: for each of [`KINDS`], where it points to the list, where that is and what is in it.
struct Lists {
    slots: [Address; 5],
    addresses: [Option<Address>; 5],
    contents: Vec<Vec<Pointee>>,
}

impl Rewriter<'_, '_> {
    pub(super) fn merge_categories(&mut self) {
        let categories = self.listed_in(b"__objc_catlist");
        if categories.is_empty() {
            return;
        }
        let mut by_class = IndexMap::<Pointee, Vec<Address>, hashbrown::DefaultHashBuilder>::default();
        let with_class = |category: Address| {
            let class = self.program.pointer_at(at(category, CATEGORY_CLASS))??;
            Some((self.program.address_of(class).map_or(class, crate::rewrite::pointee), category))
        };
        for (class, category) in categories.into_par_iter().filter_map(with_class).collect::<Vec<_>>() {
            by_class.entry(class).or_default().push(category);
        }
        let classes: HashSet<Address> = self.listed_in(b"__objc_classlist").into_iter().collect();
        let with_load: HashSet<Address> = self.listed_in(b"__objc_nlcatlist").into_iter().collect();
        let read = |(class, categories): (Pointee, Vec<Address>)| {
            let class = matches!(class.0, Referent::Local(_)).then(|| self.program.address_of(class)).flatten();
            let data = class.filter(|class| classes.contains(class)).and_then(|class| self.class_data(class));
            let base = data.and_then(|data| self.class_lists(data));
            let metaclass = data.filter(|_| base.is_some()).map(|[_, metaclass]| metaclass);
            let plain = categories.iter().take_while(|category| !with_load.contains(*category));
            let parts: Vec<Lists> = base.into_iter().chain(plain.map_while(|&one| self.category_lists(one))).collect();
            (parts.len() > 1).then_some((parts, metaclass, categories))
        };
        let groups: Vec<_> = Vec::from_iter(by_class).into_par_iter().filter_map(read).collect();
        let mut merged = HashSet::new();
        for (parts, metaclass, categories) in groups {
            self.merge(&parts, metaclass);
            merged.extend(categories.iter().skip(usize::from(metaclass.is_none())).take(parts.len() - 1).copied());
        }
        self.unlist(&merged);
    }

    fn read_lists(&self, slots: [Address; 5]) -> Option<Lists> {
        let contents = slots.iter().zip(KINDS).map(|(&slot, kind)| self.read_list(slot, kind));
        let addresses = slots.map(|slot| self.program.follow(slot));
        Some(Lists { slots, addresses, contents: contents.collect::<Option<_>>()? })
    }

    fn class_lists(&self, [class, metaclass]: [Address; 2]) -> Option<Lists> {
        self.program.pointer_at(at(metaclass, DATA_PROTOCOLS))?;
        self.read_lists([
            at(class, DATA_METHODS),
            at(metaclass, DATA_METHODS),
            at(class, DATA_PROTOCOLS),
            at(class, DATA_PROPERTIES),
            at(metaclass, DATA_PROPERTIES),
        ])
    }

    fn category_lists(&self, category: Address) -> Option<Lists> {
        // Without this flag a category is shorter.
        self.program.atom(category.0).0.object.objc_image_info.filter(|flags| flags & 1 << 6 != 0)?;
        let offsets = [
            CATEGORY_METHODS,
            CATEGORY_CLASS_METHODS,
            CATEGORY_PROTOCOLS,
            CATEGORY_PROPERTIES,
            CATEGORY_CLASS_PROPERTIES,
        ];
        self.read_lists(offsets.map(|offset| at(category, offset)))
    }

    /// Gives the first of `parts` the lists of all.
    fn merge(&mut self, parts: &[Lists], metaclass: Option<Address>) {
        for (index, kind) in KINDS.into_iter().enumerate() {
            if parts[1..].iter().all(|part| part.contents[index].is_empty()) {
                continue;
            }
            let old: Vec<Address> = parts.iter().filter_map(|part| part.addresses[index]).collect();
            let pointers: Vec<Pointee> = parts.iter().rev().flat_map(|part| &part.contents[index]).copied().collect();
            let list = self.add_list(kind, &pointers, old[0]);
            self.program.set_pointer(parts[0].slots[index], list);
            if let Some(metaclass) = metaclass.filter(|_| kind == ListKind::Protocols) {
                self.program.set_pointer(at(metaclass, DATA_PROTOCOLS), list);
            }
            old.into_iter().for_each(|old| self.program.supersede(old));
        }
    }

    /// Closes the gaps that the merged categories leave in the tables.
    fn unlist(&mut self, merged: &HashSet<Address>) {
        let divide = |table: AtomId| {
            let (gone, kept): (Vec<Field>, Vec<Field>) = self.program.fields(table).partition(|field| {
                self.program.address_of(field.pointee).is_some_and(|category| merged.contains(&category))
            });
            (!gone.is_empty()).then_some((table, gone, kept))
        };
        let changes: Vec<_> = self.tables(b"__objc_catlist").into_par_iter().filter_map(divide).collect();
        for (table, gone, kept) in changes {
            for field in gone {
                self.program
                    .address_of(field.pointee)
                    .into_iter()
                    .for_each(|category| self.program.supersede(category));
            }
            let unit = self.program.unit_mut(table);
            let index = unit.atom_index(table) as usize;
            let size = &mut unit.object.atoms[index].size;
            *size = (*size).min(8 * kept.len() as u64);
            let fields = (0..*size).step_by(8).zip(&kept).map(|(offset, field)| Field::pointer(offset, field.pointee));
            self.program.set_fields(table, fields);
            if kept.is_empty() {
                self.program.supersede((table, 0));
            }
        }
    }
}
