//! Machine operations. Most are a word and the fields that the operands fill.

use thinweld_ir::{Place, Slot, SymbolId};

/// Mach-O's relocation types for this processor.
pub const BRANCH_RELOCATION: u8 = 2;
pub const POINTER_TO_GOT: u8 = 7;

/// Each is the type for a page; the next one is that for the offset within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PageKind {
    Direct = 3,
    Got = 5,
    ThreadLocal = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The last operand.
    Register,
    Slot(Slot),
    /// The stack arguments of this function, and of the call that it is about to make.
    Incoming,
    Outgoing,
    Frame,
    Place(Place, PageKind),
    Constant(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    None,
    /// Sets the flags from its operands and does nothing else, so repeating it is needless.
    Compares,
    /// Compares with zero, and only the zero and sign flags are read.
    TestsSign,
    SetsFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// One operand for each field whose bit is set, from the destination on.
    Fields {
        used: u8,
        effect: Effect,
    },
    /// Result, the value that it starts as, and then the sources.
    Tied,
    /// A load or store of the first operand. A word that names a register already has no such operand.
    Access {
        base: Base,
        offset: i32,
        may_merge: bool,
    },
    /// The word is for one of two neighbouring accesses. The operands are the registers, lower first, that are not zero.
    Pair {
        base: Base,
        offset: i32,
        is_zero: [bool; 2],
    },
    /// Result.
    Address {
        base: Base,
        offset: i32,
    },
    /// Result; the word, if any, then moves the scratch register into it.
    Constant(u64),
    /// Result, size; the word is the alignment.
    Allocate,
    /// Old value, expected, new, address; the word is the size field. Leaves equal flags on success.
    Exchange {
        is_one_instruction: bool,
    },
    /// Two halves each of the old value, a temporary, two halves each of the expected and the new value, address, `x16`.
    ExchangePair,
    /// The word is an index into the tables.
    Assembly,
    /// The first operand is the callee, unless that is known. The word is what the callee takes off the stack.
    Call {
        callee: Option<SymbolId>,
        attached: Option<SymbolId>,
    },
    TailCall(Option<SymbolId>),
    /// Takes the frame down itself, and moves the outgoing arguments, whose size is the word, up into its place.
    ShiftingTailCall {
        callee: Option<SymbolId>,
        shift: i32,
    },
    /// The word is what it takes off the stack.
    Return,
    /// The operand, if any, is the register that the word tests.
    Branch,
    /// Index, `x16`; the word is an index into the tables.
    JumpTable,
    IndirectJump,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub form: Form,
    pub word: u32,
}

impl Form {
    pub const fn with(self, word: u32) -> Operation {
        Operation { form: self, word }
    }
}
