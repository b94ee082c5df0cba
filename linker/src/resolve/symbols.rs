//! The table of global symbols, and the rules by which one definition beats another.

use crate::input::dylibs::Import;
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashTable;
use thinweld_macho::Name;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u32);
entity_impl!(FileId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    None,
    /// Entry `index` of a file's symbol table.
    File {
        file: FileId,
        index: u32,
    },
    Common {
        size: u64,
        alignment: u8,
    },
    Import(Import),
    Alias(SymbolId),
    /// The address of the image's header.
    Header,
    /// Was in bitcode, and no compiled object has supplied it.
    Compiling,
}

/// From most to least visible.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    Default,
    /// Exported only when an export list asks for it.
    Optional,
    Hidden,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    None,
    Weak,
    Strong,
}

pub struct Symbol<'data> {
    pub name: Name<'data>,
    pub definition: Definition,
    pub is_weak: bool,
    pub visibility: Visibility,
    /// The strongest that any file makes.
    pub reference: Reference,
    /// A native object of the command line or of an archive mentions it.
    pub in_native_code: bool,
    /// Kept through LTO and stripping, whatever refers to it.
    pub is_root: bool,
    pub is_exported: bool,
    /// A linked dylib has a weak definition that the loader will unify with this one.
    pub is_weak_in_dylib: bool,
}

impl Visibility {
    pub fn new(hidden: bool, can_be_hidden: bool) -> Self {
        match (hidden, can_be_hidden) {
            (true, _) => Self::Hidden,
            (_, true) => Self::Optional,
            _ => Self::Default,
        }
    }
}

impl Symbol<'_> {
    pub fn is_in_image(&self) -> bool {
        !matches!(self.definition, Definition::None | Definition::Import(_) | Definition::Compiling)
    }

    /// Offers a definition. Returns false if it and the present one are both strong.
    #[must_use]
    pub fn define(&mut self, definition: Definition, is_weak: bool, visibility: Visibility) -> bool {
        match (self.definition, definition) {
            // Another back end may keep a weak copy that lost.
            (Definition::Compiling, Definition::File { .. }) if is_weak && !self.is_weak => {}
            // The copies that LTO dropped had their say in weakness and visibility, so those stand.
            (Definition::Compiling, _) => {
                self.definition = definition;
                if visibility == Visibility::Hidden && !self.is_root {
                    self.visibility = visibility;
                }
            }
            (
                Definition::Common { size, alignment },
                Definition::Common { size: other, alignment: other_alignment },
            ) => {
                self.definition =
                    Definition::Common { size: size.max(other), alignment: alignment.max(other_alignment) };
                self.visibility = self.visibility.min(visibility);
            }
            (Definition::None | Definition::Import(_) | Definition::Common { .. }, _) => {
                (self.definition, self.is_weak, self.visibility) = (definition, is_weak, visibility);
            }
            (_, Definition::Common { .. }) => {}
            _ => match (self.is_weak, is_weak) {
                (true, true) => self.visibility = self.visibility.min(visibility),
                (true, false) => (self.definition, self.is_weak, self.visibility) = (definition, false, visibility),
                (false, true) => {}
                (false, false) => return false,
            },
        }
        true
    }
}

#[derive(Default)]
pub struct SymbolTable<'data> {
    pub all: PrimaryMap<SymbolId, Symbol<'data>>,
    by_name: HashTable<SymbolId>,
}

impl<'data> SymbolTable<'data> {
    pub fn reserve(&mut self, additional: usize) {
        self.all.reserve(additional);
        self.by_name.reserve(additional, |&id| self.all[id].name.hash);
    }

    pub fn find(&self, name: Name) -> Option<SymbolId> {
        self.by_name.find(name.hash, |&id| self.all[id].name == name).copied()
    }

    pub fn intern(&mut self, name: Name<'data>) -> SymbolId {
        let entry = self.by_name.entry(name.hash, |&id| self.all[id].name == name, |&id| self.all[id].name.hash);
        let add = || {
            self.all.push(Symbol {
                name,
                definition: Definition::None,
                is_weak: false,
                visibility: Visibility::Default,
                reference: Reference::None,
                in_native_code: false,
                is_root: false,
                is_exported: false,
                is_weak_in_dylib: false,
            })
        };
        *entry.or_insert_with(add).get()
    }
}
