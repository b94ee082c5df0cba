//! Global names, and the contents of global variables.

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

/// A global of the link. The numbers depend on which modules take part, so no output may depend on their order.
/// The lowest ones are fixed: see [`runtime`](crate::runtime).
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SymbolId(pub(crate) u32);
entity_impl!(SymbolId, "symbol");

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Symbol(SymbolId),
    /// The block with this `BlockData::label`, or the function's start if none has it.
    Label {
        function: SymbolId,
        label: u32,
    },
}

/// Bytes of a [`Data`] that hold `target - minus + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataReference {
    pub offset: u64,
    /// Eight, or four for a difference.
    pub size: u8,
    pub target: Place,
    pub minus: Option<Place>,
    pub addend: i64,
}

/// The initial value of a variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    pub size: u64,
    /// May be shorter than `size`; the rest is zero, as are the bytes under a reference.
    pub bytes: Vec<u8>,
    /// Sorted by offset.
    pub references: Vec<DataReference>,
}
