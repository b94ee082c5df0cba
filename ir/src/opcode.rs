//! The operations, and the small enumerations that refine them through [`Instruction::detail`](crate::Instruction).

/// Declares an enumeration whose variants have a name in the text form.
macro_rules! named_enum {
    ($(#[$outer:meta])* $enum:ident { $($(#[$inner:meta])* $variant:ident $name:literal,)* }) => {
        $(#[$outer])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $enum { $($(#[$inner])* $variant,)* }

        impl $enum {
            /// Indexed by discriminant.
            pub const ALL: &[$enum] = &[$($enum::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $($enum::$variant => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<$enum> {
                $enum::ALL.iter().copied().find(|item| item.name() == name)
            }
        }
    };
}
pub(crate) use named_enum;

named_enum! {
    /// Arithmetic works lane by lane on vectors. A *payload* is a number kept in an unused operand slot.
    #[derive(serde::Serialize, serde::Deserialize)]
    Opcode {
        // Values that sit in no block.
        /// Payload 0: the index.
        Parameter "parameter",
        /// A scalar of at most 64 bits, zero-extended; floats as their bits.
        Constant "constant",
        /// Any wider scalar, or a vector: see `Function::wide_bytes`.
        WideConstant "wide_constant",
        /// LLVM's `undef`; reading weakens `poison` to this.
        Undefined "undefined",
        /// A global's address plus an offset: see `Function::as_symbol`.
        Symbol "symbol",
        /// Payload 0: the function's symbol. Payload 1: a `BlockData::label` in it.
        BlockAddress "block_address",
        /// Payload 0: a `Slot`.
        StackSlot "stack_slot",
        /// The address of read-only bytes: see `Function::literal`. Only code generation makes these.
        Literal "literal",
        /// Only a callee. Payload 0: an index into `Function::assembly`.
        Assembly "assembly",

        /// A replaced value, standing for its operand until `Function::sweep`.
        Forward "forward",
        /// A deleted instruction, which `Function::sweep` takes out of its block.
        Removed "removed",

        Add "add",
        Subtract "sub",
        Multiply "mul",
        And "and",
        Or "or",
        Xor "xor",
        ShiftLeft "shl",
        ShiftRightLogical "lshr",
        ShiftRightArithmetic "ashr",
        DivideUnsigned "udiv",
        DivideSigned "sdiv",
        RemainderUnsigned "urem",
        RemainderSigned "srem",
        MinimumSigned "smin",
        MaximumSigned "smax",
        MinimumUnsigned "umin",
        MaximumUnsigned "umax",
        AddSaturatingSigned "sadd_sat",
        AddSaturatingUnsigned "uadd_sat",
        SubtractSaturatingSigned "ssub_sat",
        SubtractSaturatingUnsigned "usub_sat",
        /// The upper half of the double-width product.
        MultiplyHighUnsigned "umulh",
        MultiplyHighSigned "smulh",
        /// A pointer and an `i64` count of bytes.
        PointerAdd "ptradd",
        /// Detail: a [`Predicate`]. Takes integers or pointers.
        Compare "icmp",
        /// Detail: an [`Overflow`]. A tuple of the wrapped result and an `i1`.
        WithOverflow "overflow",
        FloatAdd "fadd",
        FloatSubtract "fsub",
        FloatMultiply "fmul",
        FloatDivide "fdiv",
        /// Detail: a [`FloatPredicate`].
        FloatCompare "fcmp",
        /// Detail: a [`Math`] function of two operands.
        MathBinary "math2",
        /// The lanes of two vectors, each truncated to half its width. Only legalising makes it.
        Pack "pack",
        /// Vectors or groups of them that one instruction takes together, with the type of one. Only legalising makes it.
        Group "group",
        /// Two vectors end to end. Only legalising makes it.
        Concatenate "concatenate",
        /// Vector, index.
        ExtractLane "extract",

        Absolute "abs",
        /// With `Flags::ZERO_IS_POISON`, zero gives poison and not the width.
        CountLeadingZeros "ctlz",
        CountTrailingZeros "cttz",
        CountOnes "ctpop",
        ByteSwap "bswap",
        BitReverse "bitreverse",
        FloatNegate "fneg",
        /// Detail: a [`Math`] function of one operand.
        MathUnary "math1",
        /// Detail: LLVM's ten class bits, from signalling NaN (1) up to positive infinity (512).
        FloatClass "fclass",
        Truncate "trunc",
        ZeroExtend "zext",
        SignExtend "sext",
        FloatTruncate "fptrunc",
        FloatExtend "fpext",
        FloatToSigned "fptosi",
        FloatToUnsigned "fptoui",
        FloatToSignedSaturating "fptosi_sat",
        FloatToUnsignedSaturating "fptoui_sat",
        SignedToFloat "sitofp",
        UnsignedToFloat "uitofp",
        /// Always to `i64`.
        PointerToInteger "ptrtoint",
        /// Always from `i64`.
        IntegerToPointer "inttoptr",
        Bitcast "bitcast",
        Freeze "freeze",
        /// An `i32` of the top bit of each lane.
        SignMask "sign_mask",
        /// Of a vector. Detail: 0 for the low one, or 1. Only legalising makes it.
        Half "half",
        /// Combines the lanes of an integer vector. Detail: a commutative [`Opcode`].
        Reduce "reduce",
        /// One result of a tuple. Detail: its index.
        Project "project",
        /// The calling thread's copy of a thread-local `Symbol`.
        ThreadLocalAddress "thread_local",
        /// The selector that a landing pad gives for a type-info `Symbol`, or for null.
        ExceptionTypeId "type_id",

        /// Condition, value if true, value if false.
        Select "select",
        /// High part, low part, amount.
        FunnelShiftLeft "fshl",
        FunnelShiftRight "fshr",
        /// `a * b + c`, rounded once or twice.
        MultiplyAdd "fmuladd",
        FusedMultiplyAdd "fma",
        /// One processor's instruction that touches no memory. Detail: an index into `Function::intrinsics`. Operands
        /// that it does not take are an undefined `i1`.
        Intrinsic "intrinsic",
        /// Vector, element, index.
        InsertLane "insert",
        /// Two vectors, and a constant vector of `i32` lane numbers in which -1 means any.
        Shuffle "shuffle",

        /// Address. Detail: an `Access`. Payload 2: an alias tag.
        Load "load",
        /// Address, value. Detail and payload as for `Load`.
        Store "store",
        /// Address, and an undefined vector of the right type; a tuple of one for each field of the records there.
        /// Detail: the number of fields. Only legalising makes this and the next.
        LoadFields "load_fields",
        /// Address, and a `Group` of the fields.
        StoreFields "store_fields",
        /// Address, value; gives the old value. Detail: an `Access` with an [`AtomicOperation`].
        AtomicUpdate "atomic",
        /// Address, expected, new; a tuple of the old value and success. Detail: an `Access`.
        CompareExchange "cmpxchg",
        /// Detail: an `Access`. With `Flags::SINGLE_THREAD` it only restrains the compiler.
        Fence "fence",
        /// Destination, source, `i64` length. Detail: an `Access` with the alignment that both have.
        MemoryCopy "memcpy",
        MemoryMove "memmove",
        /// Destination, `i8` value, `i64` length.
        MemorySet "memset",
        /// Address. Detail: locality 0 to 3, plus 4 for a write.
        Prefetch "prefetch",
        /// An `i64` size. Detail: an `Access` with the alignment.
        DynamicAllocate "alloca",
        StackSave "stack_save",
        StackRestore "stack_restore",
        /// A `StackSlot`.
        LifetimeStart "lifetime_start",
        LifetimeEnd "lifetime_end",
        /// An `i1` that is true here.
        Assume "assume",
        /// The address of a `va_list`.
        VariadicStart "va_start",
        /// Destination and source `va_list`.
        VariadicCopy "va_copy",
        /// The address of a `va_list`; gives the next argument.
        VariadicArgument "va_arg",
        /// Detail: how many frames up.
        FrameAddress "frame_address",
        ReturnAddress "return_address",
        /// Gives its operand. It has an effect, and no pass looks through it.
        Opaque "opaque",
        /// Detail: a [`CoroutineStep`]. Only in a coroutine that is not split yet. An operand that it does not take is
        /// an undefined `i1`.
        Coroutine "coroutine",
        /// Detail: 0 stops the program, 1 is a breakpoint.
        Trap "trap",
        /// First after the phis of an unwind destination; a tuple of the exception and an `i32` selector.
        /// Payload 0: an index into `Function::landing_pads`.
        LandingPad "landing_pad",

        /// One operand per distinct predecessor: see `Function::phi_inputs`.
        Phi "phi",
        /// The callee, then the arguments: see `Function::call_site`.
        Call "call",
        /// Keeps its operands alive for ARC until contraction (`clang.arc.use` and `clang.arc.noop.use`).
        ArcUse "arc_use",

        // Terminators. Their destinations are `BlockData::successors`.
        /// Like `Call`. Successors: normal, unwind. The result exists only on the normal edge, so any `Project` of it
        /// stands in a block which that edge dominates.
        Invoke "invoke",
        /// One operand per result.
        Return "return",
        Jump "jump",
        /// An `i1`. Successors: true, false.
        Branch "branch",
        /// An integer of at most 64 bits. Successors: the default, then one for each of `Function::switch_cases`.
        Switch "switch",
        /// A `BlockAddress`. Its edges cannot be split.
        IndirectJump "indirect_jump",
        /// Exception, selector.
        Resume "resume",
        Unreachable "unreachable",
    }
}

/// The operand count of opcodes that keep their operands in a list.
const LIST: u8 = u8::MAX;

const fn operand_count(opcode: Opcode) -> u8 {
    use Opcode::*;
    const fn within(opcode: Opcode, first: Opcode, last: Opcode) -> bool {
        first as u8 <= opcode as u8 && opcode as u8 <= last as u8
    }
    match opcode {
        Phi | Call | ArcUse | Invoke | Return => LIST,
        CompareExchange | MemoryCopy | MemoryMove | MemorySet => 3,
        Store | LoadFields | StoreFields | AtomicUpdate | VariadicCopy | Resume => 2,
        Forward | Load | Prefetch | DynamicAllocate | StackRestore | LifetimeStart | LifetimeEnd | Assume
        | VariadicStart | VariadicArgument | Opaque | Coroutine | Branch | Switch | IndirectJump => 1,
        _ if within(opcode, Add, ExtractLane) => 2,
        _ if within(opcode, Absolute, ExceptionTypeId) => 1,
        _ if within(opcode, Select, Shuffle) => 3,
        _ => 0,
    }
}

static OPERAND_COUNTS: [u8; 256] = {
    let mut table = [0; 256];
    let mut index = 0;
    while index < Opcode::ALL.len() {
        table[index] = operand_count(Opcode::ALL[index]);
        index += 1;
    }
    table
};

impl Opcode {
    /// `None` when the operands are a list.
    #[inline]
    pub fn operand_count(self) -> Option<usize> {
        let count = OPERAND_COUNTS[self as usize];
        (count != LIST).then_some(count as usize)
    }

    /// Sits in no block and is available everywhere.
    #[inline]
    pub fn is_floating(self) -> bool {
        self as u8 <= Opcode::Assembly as u8
    }

    /// The result depends on the operands alone. Only a division among these can trap.
    #[inline]
    pub fn is_pure(self) -> bool {
        (Opcode::Add as u8..=Opcode::Shuffle as u8).contains(&(self as u8))
    }

    #[inline]
    pub fn is_division(self) -> bool {
        (Opcode::DivideUnsigned as u8..=Opcode::RemainderSigned as u8).contains(&(self as u8))
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        self as u8 >= Opcode::Invoke as u8
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Opcode::Call | Opcode::Invoke)
    }

    pub fn is_commutative(self) -> bool {
        use Opcode::*;
        matches!(self, Add | Multiply | And | Or | Xor | FloatAdd | FloatMultiply)
            || matches!(self, MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned)
            || matches!(self, AddSaturatingSigned | AddSaturatingUnsigned | MultiplyHighUnsigned | MultiplyHighSigned)
    }
}

named_enum! {
    /// In LLVM's order.
    Predicate {
        Equal "eq",
        NotEqual "ne",
        UnsignedGreater "ugt",
        UnsignedGreaterOrEqual "uge",
        UnsignedLess "ult",
        UnsignedLessOrEqual "ule",
        SignedGreater "sgt",
        SignedGreaterOrEqual "sge",
        SignedLess "slt",
        SignedLessOrEqual "sle",
    }
}

impl Predicate {
    /// True exactly when this one is false.
    pub fn inverse(self) -> Predicate {
        Predicate::ALL[[1, 0, 5, 4, 3, 2, 9, 8, 7, 6][self as usize]]
    }

    /// The same test with the operands exchanged.
    pub fn swapped(self) -> Predicate {
        Predicate::ALL[[0, 1, 4, 5, 2, 3, 8, 9, 6, 7][self as usize]]
    }

    pub fn unsigned(self) -> Predicate {
        if self.is_signed() { Predicate::ALL[self as usize - 4] } else { self }
    }

    pub fn is_signed(self) -> bool {
        self as u8 >= Predicate::SignedGreater as u8
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Predicate::Equal | Predicate::NotEqual)
    }
}

named_enum! {
    /// The discriminant is the set of outcomes that pass: equal 1, greater 2, less 4, unordered 8.
    FloatPredicate {
        False "false",
        Equal "oeq",
        Greater "ogt",
        GreaterOrEqual "oge",
        Less "olt",
        LessOrEqual "ole",
        NotEqual "one",
        Ordered "ord",
        Unordered "uno",
        UnorderedOrEqual "ueq",
        UnorderedOrGreater "ugt",
        UnorderedOrGreaterOrEqual "uge",
        UnorderedOrLess "ult",
        UnorderedOrLessOrEqual "ule",
        UnorderedOrNotEqual "une",
        True "true",
    }
}

impl FloatPredicate {
    pub fn inverse(self) -> FloatPredicate {
        FloatPredicate::ALL[self as usize ^ 15]
    }

    pub fn swapped(self) -> FloatPredicate {
        let outcomes = self as usize;
        FloatPredicate::ALL[outcomes & 9 | (outcomes & 2) << 1 | (outcomes & 4) >> 1]
    }
}

named_enum! {
    Overflow {
        AddSigned "sadd",
        AddUnsigned "uadd",
        SubtractSigned "ssub",
        SubtractUnsigned "usub",
        MultiplySigned "smul",
        MultiplyUnsigned "umul",
    }
}

named_enum! {
    /// Floating-point functions that never set `errno`. The name is that of the C function for `double`.
    Math {
        Absolute "fabs",
        SquareRoot "sqrt",
        Floor "floor",
        Ceiling "ceil",
        Truncate "trunc",
        RoundToInteger "rint",
        NearbyInteger "nearbyint",
        Round "round",
        Sine "sin",
        Cosine "cos",
        Tangent "tan",
        ArcSine "asin",
        ArcCosine "acos",
        ArcTangent "atan",
        HyperbolicSine "sinh",
        HyperbolicCosine "cosh",
        HyperbolicTangent "tanh",
        Exponential "exp",
        Exponential2 "exp2",
        Exponential10 "__exp10",
        Logarithm "log",
        Logarithm2 "log2",
        Logarithm10 "log10",
        // These four give an integer.
        RoundToLong "lround",
        RoundToLongLong "llround",
        NearestLong "lrint",
        NearestLongLong "llrint",
        // The rest take two operands.
        CopySign "copysign",
        Remainder "fmod",
        Power "pow",
        ArcTangent2 "atan2",
        Minimum "fmin",
        Maximum "fmax",
        /// The second operand is an `i32`.
        LoadExponent "ldexp",
    }
}

named_enum! {
    Ordering {
        NotAtomic "plain",
        Unordered "unordered",
        Relaxed "relaxed",
        Acquire "acquire",
        Release "release",
        AcquireRelease "acq_rel",
        SequentiallyConsistent "seq_cst",
    }
}

named_enum! {
    /// In LLVM's order.
    AtomicOperation {
        Exchange "xchg",
        Add "add",
        Subtract "sub",
        And "and",
        Nand "nand",
        Or "or",
        Xor "xor",
        MaximumSigned "max",
        MinimumSigned "min",
        MaximumUnsigned "umax",
        MinimumUnsigned "umin",
        FloatAdd "fadd",
        FloatSubtract "fsub",
        FloatMaximum "fmax",
        FloatMinimum "fmin",
        /// Counts up to the operand, and then starts at zero.
        IncrementWrapping "uinc_wrap",
        DecrementWrapping "udec_wrap",
        /// Unless the result would be negative.
        SubtractIfPossible "usub_cond",
        SubtractSaturating "usub_sat",
    }
}

named_enum! {
    CoroutineStep {
        /// The operand is the slot of the promise, or null.
        Promise "promise",
        /// The operand is a slot that must not move into the frame.
        OutsideFrame "outside_frame",
        /// Of the frame.
        Size "size",
        Alignment "alignment",
        /// Makes a frame of the operand, and gives it.
        Begin "begin",
        /// From here on, the coroutine can be resumed at the suspension that takes this as its operand.
        Save "save",
        /// Gives -1 at first, then 0 when the coroutine is resumed or 1 when it is destroyed.
        Suspend "suspend",
        FinalSuspend "final_suspend",
        /// Resumes the operand in place of returning from the next suspension.
        Transfer "transfer",
        /// Whether this is the call that made the frame.
        IsFirstRun "is_first_run",
        /// Any other run returns here.
        End "end",
        /// An exception leaves, so the coroutine is done.
        Unwind "unwind",
    }
}

/// Where the promise lies in a coroutine's frame, after the functions that resume and destroy it.
pub const fn promise_offset(alignment_log2: u8) -> u64 {
    16_u64.next_multiple_of(1 << alignment_log2)
}
