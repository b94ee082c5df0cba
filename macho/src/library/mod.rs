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

/// Every link fills a table with libSystem's names, and a smaller one takes fewer pages from the system.
struct Entry {
    name: Range<u32>,
    short_hash: u32,
    export: Export,
}

impl Entry {
    fn name_in<'names>(&self, names: &'names [u8]) -> &'names [u8] {
        &names[self.name.start as usize..self.name.end as usize]
    }

    fn is(&self, name: Name, names: &[u8]) -> bool {
        self.short_hash == name.hash as u32 && self.name_in(names) == name.bytes
    }
}

fn spread(short_hash: u32) -> u64 {
    u64::from(short_hash) << 32 | u64::from(short_hash)
}

impl Exports {
    pub fn get(&self, name: Name) -> Option<Export> {
        self.entries.find(spread(name.hash as u32), |entry| entry.is(name, &self.names)).map(|entry| entry.export)
    }

    /// In no particular order.
    pub fn weak_definitions(&self) -> impl Iterator<Item = Name<'_>> {
        let entries = self.has_weak_definitions.then(|| self.entries.iter()).into_iter().flatten();
        entries.filter(|entry| entry.export.weak_definition).map(|entry| Name::new(entry.name_in(&self.names)))
    }

    /// In no particular order.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| entry.name_in(&self.names))
    }

    fn reserve(&mut self, count: usize, bytes: usize) {
        self.entries.reserve(count, |entry| spread(entry.short_hash));
        self.names.reserve(bytes);
    }

    fn insert(&mut self, prefix: &str, name: &[u8], export: Export) {
        let start = self.names.len();
        self.names.extend_from_slice(prefix.as_bytes());
        self.names.extend_from_slice(name);
        let name = Name::new(&self.names[start..]);
        let entry = Entry { name: start as u32..self.names.len() as u32, short_hash: name.hash as u32, export };
        let is_same = |other: &Entry| other.is(name, &self.names);
        self.entries.entry(spread(entry.short_hash), is_same, |other| spread(other.short_hash)).insert(entry);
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
