//! Signatures, and what is known about functions, calls and parameters.

use crate::opcode::named_enum;
use crate::{SymbolId, Type};
use std::sync::Arc;

named_enum! {
    Convention {
        /// Also LLVM's `fastcc` and `coldcc`, which only ever join our own code.
        C "c",
        /// The wrapper of a C++ `thread_local`: it preserves every integer register but its result and `rdi`.
        FastThreadLocal "cxx_fast_tls",
        PreserveMost "preserve_most",
        PreserveAll "preserve_all",
        Swift "swift",
        /// The callee takes its arguments off the stack, so any call of another such function can be a tail call.
        SwiftTail "swift_tail",
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ParameterFlags: u32 {
        // These decide how the value is passed.
        const ZERO_EXTEND = 1 << 0;
        const SIGN_EXTEND = 1 << 1;
        /// The pointer stands for a copy of `Parameter::bytes` bytes on the stack.
        const BY_VALUE = 1 << 2;
        const STRUCT_RETURN = 1 << 3;
        /// Split from the same LLVM array as the parameter before it.
        const CONTINUES_ARRAY = 1 << 4;
        // Each of these has a register of its own.
        const SWIFT_SELF = 1 << 16;
        const SWIFT_ASYNC = 1 << 17;
        /// The address of a variable, whose value goes to the callee and comes back from it.
        const SWIFT_ERROR = 1 << 18;
        const STATIC_CHAIN = 1 << 19;

        // These are hints.
        const NO_ALIAS = 1 << 5;
        const NO_CAPTURE = 1 << 6;
        const NON_NULL = 1 << 7;
        const NO_READ = 1 << 8;
        const NO_WRITE = 1 << 9;
        const RETURNED = 1 << 10;
        const NO_UNDEFINED = 1 << 11;
        /// Set by code generation on the low half of an `i128`, which stays together with the next parameter.
        const STARTS_PAIR = 1 << 15;
        /// Likewise on the low half of a vector that travels in a register of 256 bits.
        const STARTS_WIDE_VECTOR = 1 << 14;
    }
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub ty: Type,
    pub flags: ParameterFlags,
    /// Of what a pointer points to.
    pub alignment_log2: u8,
    /// How many bytes can be read through a pointer.
    pub bytes: u32,
}

impl Parameter {
    pub const fn plain(ty: Type) -> Parameter {
        Parameter { ty, flags: ParameterFlags::empty(), alignment_log2: 0, bytes: 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub convention: Convention,
    /// At a call, one for every argument, variadic ones included.
    pub parameters: Vec<Parameter>,
    pub results: Vec<Parameter>,
    /// For a variadic function, how many parameters are named.
    pub variadic_from: Option<u32>,
}

impl Signature {
    pub fn plain(parameters: &[Type], results: &[Type]) -> Signature {
        let list = |types: &[Type]| types.iter().copied().map(Parameter::plain).collect();
        Signature {
            convention: Convention::C,
            parameters: list(parameters),
            results: list(results),
            variadic_from: None,
        }
    }

    /// The type of a call.
    pub fn result_type(&self) -> Type {
        match self.results[..] {
            [] => Type::VOID,
            [only] => only.ty,
            _ => Type::TUPLE,
        }
    }
}

bitflags::bitflags! {
    /// Of a function or a call. A call has its own and its callee's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Attributes: u32 {
        const NO_UNWIND = 1 << 0;
        const NO_RETURN = 1 << 1;
        const WILL_RETURN = 1 << 2;
        const RETURNS_TWICE = 1 << 3;
        const NO_RECURSE = 1 << 4;
        const NO_READ = 1 << 5;
        const NO_WRITE = 1 << 6;
        /// Of the memory that the program can name, touches only what pointer arguments lead to.
        const ARGUMENT_MEMORY_ONLY = 1 << 7;
        const NO_INLINE = 1 << 8;
        const ALWAYS_INLINE = 1 << 9;
        const INLINE_HINT = 1 << 10;
        const COLD = 1 << 11;
        const OPTIMISE_NONE = 1 << 12;
        const OPTIMISE_SIZE = 1 << 13;
        const MINIMISE_SIZE = 1 << 14;
        const NO_BUILTIN = 1 << 15;
        const BUILTIN = 1 << 16;
        const NO_DUPLICATE = 1 << 17;
        const NON_LAZY_BIND = 1 << 18;
        const STACK_PROTECT = 1 << 19;
        const STACK_PROTECT_STRONG = 1 << 20;
        const STACK_PROTECT_ALWAYS = 1 << 21;
        const NO_RED_ZONE = 1 << 22;
        const NO_JUMP_TABLES = 1 << 23;
        const NO_TAIL_CALLS = 1 << 24;
        const NULL_IS_VALID = 1 << 25;
        const MUST_PROGRESS = 1 << 26;
        /// The body is still to be split at its suspensions.
        const COROUTINE = 1 << 27;
        /// The body is assembly, which makes its own frame.
        const NAKED = 1 << 31;
    }
}

named_enum! {
    TailKind {
        None "none",
        /// The callee does not touch the caller's stack.
        Allowed "tail",
        Required "musttail",
        Forbidden "notail",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    pub signature: Arc<Signature>,
    pub attributes: Attributes,
    pub tail: TailKind,
    /// The runtime function of a `clang.arc.attachedcall` bundle.
    pub attached_call: Option<SymbolId>,
    /// The callee is an ARC runtime function that stands for an `llvm.objc.*` intrinsic, so passes may reason about it.
    pub is_arc_intrinsic: bool,
}

impl CallSite {
    pub fn new(signature: Arc<Signature>, attributes: Attributes) -> CallSite {
        CallSite { signature, attributes, tail: TailKind::None, attached_call: None, is_arc_intrinsic: false }
    }
}

/// The processor that a function may assume, in the front end's words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: String,
    /// The enabled features, sorted, without their plus signs.
    pub features: Vec<String>,
}

impl Processor {
    pub fn has(&self, feature: &str) -> bool {
        self.features.binary_search_by(|candidate| candidate.as_str().cmp(feature)).is_ok()
    }

    /// Whether code written for `other` may run where this is assumed.
    pub fn includes(&self, other: &Processor) -> bool {
        other.features.iter().all(|feature| self.has(feature))
    }
}
