//! The Mach-O format, as thinweld reads and writes it. Nothing here knows about IR or command lines.

pub mod architecture;
mod bytes;
pub mod container;
pub mod export_trie;
pub mod fixups;
pub mod header;
pub mod library;
mod name;
pub mod object_file;
mod platform;
pub mod signature;
mod target;
pub mod unwind_info;

pub use bytes::Append;
pub use name::{Name, SectionName};
/// The format's constants, under the names that Apple's headers give them.
pub use object::macho as abi;
pub use platform::{Deployment, Feature, Platform};
pub use target::{Target, Version};

/// A hash set that iterates in insertion order.
pub type OrderedSet<T> = indexmap::IndexSet<T, hashbrown::DefaultHashBuilder>;
