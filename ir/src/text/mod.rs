//! The text form of the IR, for dumps and for tests. One instruction takes one line, and `;` starts a comment.
//!
//! ```text
//! declare @puts no_unwind
//! local constant @greeting size 3 align 1 "hi"
//! variable @table size 16 align 8 "" [8: @greeting+1]
//!
//! function @count(v0: ptr non_null, v1: i32) -> (i32) no_unwind {
//!   slot0 size 16 align 8
//! b0:
//!   v2 = icmp i1 slt v1, i32 0
//!   branch v2 to b1:1, b2:2000
//! b1:
//!   v3 = call tail @puts(@greeting) -> (i32) no_unwind
//!   store align 4 v0, v3
//!   jump to b2
//! b2:
//!   v4 = phi i32 [b0: v1], [b1: v3]
//!   return v4
//! }
//! ```
//!
//! Printing numbers values afresh and keeps the numbers of blocks. Parsing also takes `%name` for a value.

mod parse;
mod print;
mod tokens;

use crate::{Attributes, Data, Flags, Function, Opcode, SymbolId, Type, runtime};
use cranelift_entity::PrimaryMap;
use hashbrown::HashMap;
pub use parse::parse_module;
pub use print::function_to_text;

/// The names of symbols, starting with those of the [`runtime`].
#[derive(Clone, Debug)]
pub struct Names {
    names: PrimaryMap<SymbolId, String>,
    symbols: HashMap<String, SymbolId>,
}

impl Default for Names {
    fn default() -> Names {
        let mut names = Names { names: PrimaryMap::new(), symbols: HashMap::new() };
        for name in runtime::NAMES {
            names.intern(name);
        }
        names
    }
}

impl Names {
    pub fn intern(&mut self, name: &str) -> SymbolId {
        *self.symbols.entry_ref(name).or_insert_with(|| self.names.push(name.to_owned()))
    }

    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.symbols.get(name).copied()
    }

    pub fn name(&self, symbol: SymbolId) -> &str {
        &self.names[symbol]
    }
}

/// Functions and data with no file format around them. `Display` prints it.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub names: Names,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub symbol: SymbolId,
    pub scope: Scope,
    pub kind: ItemKind,
}

crate::opcode::named_enum! {
    Scope {
        Global "global",
        /// Nothing outside the module refers to it.
        Local "local",
        /// A definition that another may replace, or a declaration that may be null.
        Weak "weak",
    }
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Function(Box<Function>),
    Declaration(Attributes),
    Variable { data: Data, is_constant: bool, alignment_log2: u8 },
    Alias { target: SymbolId, offset: i64 },
}

/// What the bits of [`Flags`] are called on an instruction.
fn flag_names(opcode: Opcode, ty: Type) -> &'static [(Flags, &'static str)] {
    use Opcode::*;
    let is_float = ty.element().is_float() && opcode != UnsignedToFloat;
    match opcode {
        Load | Store | AtomicUpdate | CompareExchange | Fence | MemoryCopy | MemoryMove | MemorySet => {
            &[(Flags::VOLATILE, "volatile"), (Flags::INVARIANT, "invariant"), (Flags::SINGLE_THREAD, "single_thread")]
        }
        _ if is_float || opcode == FloatCompare => &[
            (Flags::NO_NANS, "nnan"),
            (Flags::NO_INFINITIES, "ninf"),
            (Flags::NO_SIGNED_ZEROS, "nsz"),
            (Flags::RECIPROCAL, "arcp"),
            (Flags::CONTRACT, "contract"),
            (Flags::APPROXIMATE, "afn"),
            (Flags::REASSOCIATE, "reassoc"),
        ],
        _ => &[
            (Flags::NO_UNSIGNED_WRAP, "nuw"),
            (Flags::NO_SIGNED_WRAP, "nsw"),
            (Flags::EXACT, "exact"),
            (Flags::DISJOINT, "disjoint"),
            (Flags::NON_NEGATIVE, "nneg"),
            (Flags::IN_BOUNDS, "inbounds"),
            (Flags::ZERO_IS_POISON, "zero_is_poison"),
        ],
    }
}

/// What `Instruction::detail` holds.
enum Detail {
    None,
    Number,
    Access,
    Intrinsic,
    Named(fn(usize) -> Option<&'static str>),
}

fn detail_of(opcode: Opcode) -> Detail {
    use Opcode::*;
    match opcode {
        Compare => Detail::Named(|index| Some(crate::Predicate::ALL.get(index)?.name())),
        FloatCompare => Detail::Named(|index| Some(crate::FloatPredicate::ALL.get(index)?.name())),
        Reduce => Detail::Named(|index| Some(Opcode::ALL.get(index)?.name())),
        WithOverflow => Detail::Named(|index| Some(crate::Overflow::ALL.get(index)?.name())),
        MathUnary | MathBinary => Detail::Named(|index| Some(crate::Math::ALL.get(index)?.name())),
        Coroutine => Detail::Named(|index| Some(crate::CoroutineStep::ALL.get(index)?.name())),
        FloatClass | Project | Prefetch | FrameAddress | ReturnAddress | Trap => Detail::Number,
        Load | Store | AtomicUpdate | CompareExchange | Fence | MemoryCopy | MemoryMove | MemorySet
        | DynamicAllocate => Detail::Access,
        Intrinsic => Detail::Intrinsic,
        _ => Detail::None,
    }
}
