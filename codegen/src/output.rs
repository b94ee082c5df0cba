//! What a code generator is told, and what it gives back.

use serde::{Deserialize, Serialize};
use thinweld_ir::{Place, SymbolId};

/// All that a code generator may ask about the world outside its function.
pub trait Environment {
    fn addressing(&self, symbol: SymbolId) -> Addressing;

    /// What a variable's address is certain to have.
    fn alignment_log2(&self, symbol: SymbolId) -> u8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    /// Defined in this image for good.
    Direct,
    /// Its address comes from the GOT; calls may go through a stub.
    Indirect,
    /// Like `Indirect`, and calls also go through the GOT (`nonlazybind`).
    NonLazy,
    /// The symbol is a thread-local descriptor.
    ThreadLocal,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Check the IR after legalising, and the register allocation.
    pub verify: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RelocationTarget {
    Place(Place),
    /// An index into [`CompiledFunction::constants`].
    Constant(u32),
    /// An index into [`Fragment::names`].
    Named(u32),
}

/// An external Mach-O relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u32,
    /// The target's `r_type`.
    pub kind: u8,
    pub is_relative: bool,
    pub size_log2: u8,
    pub target: RelocationTarget,
    /// For a target whose instructions have no room for it. Otherwise it is in the bytes, as the format wants it.
    pub addend: i32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fragment {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The symbols that assembly names, as an object file spells them.
    pub names: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompiledFunction {
    /// Never empty. Jump tables follow the instructions.
    pub code: Fragment,
    pub alignment_log2: u8,
    /// Read-only literals of 4, 8 or 16 bytes, each aligned to its size, and longer tables.
    pub constants: Vec<Vec<u8>>,
    /// Each `BlockData::label` with its offset in the code.
    pub labels: Vec<(u32, u32)>,
    /// The compact unwind encoding, without the bits for a personality and an exception table.
    pub unwind_encoding: u32,
    /// The personality and its table for `__gcc_except_tab`, aligned to four bytes.
    pub exceptions: Option<(SymbolId, Fragment)>,
    pub debug: Option<crate::debug::CodeDescription>,
    /// Set if parts of it may be outlined.
    pub seams: Option<crate::outline::Seams>,
}
