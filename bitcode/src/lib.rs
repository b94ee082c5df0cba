//! A reader for LLVM bitcode that decodes straight into thinweld's IR, and a reader and writer of ThinLTO indexes.
//!
//! [`Module::parse`] reads the list of globals and notes where every other block lies. Types, attributes and constants
//! are read when first needed, and each function body on its own, from any thread. Something that we do not know is an
//! error only for the body or variable that holds it.

mod attributes;
mod bitstream;
mod body;
mod classes;
mod constants;
pub mod debug;
mod demands;
mod global;
mod index;
mod metadata;
mod module;
mod processors;
mod stand_in;
mod summary;
mod symbol_table;
mod types;
mod writer;

pub use classes::*;
pub use global::*;
pub use index::{Guid, Index, IndexedDefinition, IndexedModule};
pub use module::{Layout, Module};
pub use summary::*;
pub use symbol_table::Symbol;

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = &0x0b17_c0de_u32.to_le_bytes();

/// Whether `data` starts like bitcode, bare or in Darwin's wrapper.
pub fn is_bitcode(data: &[u8]) -> bool {
    data.starts_with(MAGIC) || data.starts_with(WRAPPER_MAGIC)
}

/// The error for code that checks types against the whole program, which no compiler of single modules can take over.
#[derive(Debug)]
pub struct ChecksTypes;

impl std::fmt::Display for ChecksTypes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("control-flow integrity (-fsanitize=cfi) is not supported")
    }
}

/// The error for input that no compiler writes.
#[cold]
fn damaged(what: &str) -> anyhow::Error {
    anyhow::anyhow!("damaged bitcode: {what}")
}

/// The error for valid input that we cannot compile.
#[cold]
fn unsupported(what: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("{what} is not supported")
}

/// Turns a failed look-up or check into the error for damaged input.
trait OrDamaged<T> {
    fn or_damaged(self, what: &str) -> anyhow::Result<T>;
}

impl<T> OrDamaged<T> for Option<T> {
    #[inline]
    fn or_damaged(self, what: &str) -> anyhow::Result<T> {
        self.ok_or_else(|| damaged(what))
    }
}

impl OrDamaged<()> for bool {
    #[inline]
    fn or_damaged(self, what: &str) -> anyhow::Result<()> {
        self.then_some(()).or_damaged(what)
    }
}
