//! The one way for a pass to learn about anything outside its function.

use std::sync::Arc;
use thinweld_ir::{Attributes, Data, Function, SymbolId};

/// The implementation records each question with its answer, so answers may depend on nothing else.
pub trait Surroundings {
    fn facts(&self, symbol: SymbolId) -> SymbolFacts;

    /// A body that may be inlined here: optimised if it belongs to this module, as read if it is imported.
    /// There is none for a function on a call-graph cycle with the asking one, unless it is finished.
    fn body(&self, symbol: SymbolId) -> Option<Arc<Function>>;

    /// The value of a variable that is never written.
    fn constant(&self, symbol: SymbolId) -> Option<Arc<Data>>;

    /// Hears why a call is not inlined.
    fn refused(&self, _callee: SymbolId, _refusal: crate::Refusal) {}
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SymbolFacts {
    /// Of a function: what holds for whichever definition runs.
    pub attributes: Attributes,
    /// The instruction count of the function that [`Surroundings::body`] would give, known without decoding it.
    pub body_size: Option<u32>,
    /// A function local to this module that a single call is the only reference to, so inlining it frees its code.
    pub has_single_caller: bool,
    /// A weak reference.
    pub may_be_null: bool,
    /// Not an alias, nor the target of one, so no other symbol names the same memory.
    pub is_distinct: bool,
    /// A variable that is never read, so stores to it are dead.
    pub is_write_only: bool,
    /// Of a variable: how many bytes can safely be read, or zero if unknown.
    pub size: u64,
    pub alignment_log2: u8,
}
