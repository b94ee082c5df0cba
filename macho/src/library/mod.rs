//! The interface of a dynamic library, read from the library itself or from a text stub.

mod binary;
mod directives;
mod text_stub;
mod yaml;

use crate::{Name, Version};
use hashbrown::HashTable;
use std::ops::Range;
pub use text_stub::parse_text_stub;

#[derive(Default)]
pub struct Library {
    pub install_name: String,
    /// A directive changed the install name to the one that the library had at the deployment version.
    pub is_renamed: bool,
    pub current_version: Version,
    pub compatibility_version: Version,
    /// The install names of libraries whose symbols this one offers as its own.
    pub reexports: Vec<String>,
    /// Those of the other libraries that it loads.
    pub dependencies: Vec<String>,
    pub rpaths: Vec<String>,
    /// The umbrella framework that it is a part of.
    pub umbrella: Option<String>,
    /// If there are any, only they, the umbrella and its other parts may link it directly.
    pub allowable_clients: Vec<String>,
    pub is_extension_safe: bool,
    /// A client that uses none of its symbols need not load it.
    pub is_dead_strippable: bool,
    pub exports: Exports,
    /// Symbols that the library looks for in whichever image has them.
    pub flat_imports: Vec<Vec<u8>>,
    /// Symbols that the library and those it re-exports lack at the deployment version.
    pub hidden: Exports,
    /// Libraries that held some of the symbols at the deployment version.
    pub previous: Vec<Library>,
    /// Symbols that start with `$ld$`, until they are applied.
    directives: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Export {
    pub weak_definition: bool,
    pub thread_local: bool,
    /// May be missing at the deployment version, so clients import it weakly.
    pub weak_import: bool,
}

#[derive(Default)]
pub struct Exports {
    names: Vec<u8>,
    entries: HashTable<Entry>,
    has_weak_definitions: bool,
}

struct Entry {
    hash: u64,
    name: Range<usize>,
    export: Export,
}

impl Exports {
    pub fn get(&self, name: Name) -> Option<Export> {
        self.entries.find(name.hash, |entry| self.name_of(entry) == name).map(|entry| entry.export)
    }

    /// In no particular order.
    pub fn weak_definitions(&self) -> impl Iterator<Item = Name<'_>> {
        let entries = self.has_weak_definitions.then(|| self.entries.iter()).into_iter().flatten();
        entries.filter(|entry| entry.export.weak_definition).map(|entry| self.name_of(entry))
    }

    /// In no particular order.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| self.name_of(entry).bytes)
    }

    fn name_of(&self, entry: &Entry) -> Name<'_> {
        Name { hash: entry.hash, bytes: &self.names[entry.name.clone()] }
    }

    fn insert(&mut self, prefix: &str, name: &[u8], export: Export) {
        let start = self.names.len();
        self.names.extend_from_slice(prefix.as_bytes());
        self.names.extend_from_slice(name);
        let Name { hash, bytes } = Name::new(&self.names[start..]);
        let is_same = |entry: &Entry| entry.hash == hash && &self.names[entry.name.clone()] == bytes;
        let entry = Entry { hash, name: start..self.names.len(), export };
        self.entries.entry(hash, is_same, |entry| entry.hash).insert(entry);
        self.has_weak_definitions |= export.weak_definition;
    }
}

impl Library {
    fn add_symbol(&mut self, prefix: &str, name: &[u8], export: Export) {
        match name.strip_prefix(b"$ld$") {
            Some(directive) => self.directives.push(String::from_utf8_lossy(directive).into_owned()),
            None => self.exports.insert(prefix, name, export),
        }
    }
}
