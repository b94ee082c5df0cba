//! The intermediate representation of thinweld's compiler. It knows no target and no file format.
//!
//! A [`Function`] is in SSA form over flat arrays. It differs from LLVM's form in these ways:
//!
//! - There are no aggregates. Reading splits them into scalars, and an instruction with several results has the type
//!   [`Type::TUPLE`] and is read through [`Opcode::Project`].
//! - Address arithmetic is in bytes.
//! - Constants, parameters and fixed stack slots are values that sit in no block.
//! - Globals are named by a link-wide [`SymbolId`], so a body means the same in every module.
//! - There are no use lists. A pass replaces a value by forwarding it, and sweeps once at the end.

pub mod analysis;
mod attributes;
mod content_hash;
pub mod debug;
mod function;
mod global;
mod instruction;
pub mod integer;
mod opcode;
pub mod runtime;
pub mod text;
mod types;
mod verify;

pub use attributes::*;
pub use content_hash::Renaming;
pub use function::*;
pub use global::*;
pub use instruction::*;
pub use opcode::*;
pub use types::*;
pub use verify::verify;
