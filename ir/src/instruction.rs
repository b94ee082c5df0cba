//! One instruction, which is also the value that it produces.

use crate::{AtomicOperation, CoroutineStep, FloatPredicate, Math, Opcode, Ordering, Overflow, Predicate, Type};
use cranelift_entity::entity_impl;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

bitflags::bitflags! {
    /// What the front end proved or demands. The meaning of a bit depends on the opcode.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        // On integers and pointers. Breaking one of these promises gives poison, so they may always be dropped.
        const NO_UNSIGNED_WRAP = 1;
        const NO_SIGNED_WRAP = 2;
        const EXACT = 4;
        const DISJOINT = 8;
        const NON_NEGATIVE = 16;
        const IN_BOUNDS = 32;
        const ZERO_IS_POISON = 64;

        // On floats, in LLVM's bit positions.
        const NO_NANS = 2;
        const NO_INFINITIES = 4;
        const NO_SIGNED_ZEROS = 8;
        const RECIPROCAL = 16;
        const CONTRACT = 32;
        const APPROXIMATE = 64;
        const REASSOCIATE = 128;

        // On memory operations.
        const VOLATILE = 1;
        /// The memory never changes while it can be read.
        const INVARIANT = 2;
        const SINGLE_THREAD = 4;
    }
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub alignment_log2: u8,
    pub ordering: Ordering,
    /// Only `AtomicUpdate` reads this.
    pub operation: AtomicOperation,
}

impl Access {
    pub const fn plain(alignment_log2: u8) -> Access {
        Access { alignment_log2, ordering: Ordering::NotAtomic, operation: AtomicOperation::Exchange }
    }

    pub const fn detail(self) -> u16 {
        self.alignment_log2 as u16 | (self.ordering as u16) << 6 | (self.operation as u16) << 9
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: Flags,
    pub detail: u16,
    pub ty: Type,
    /// Operands first, then payloads; unused slots are zero. A list keeps its start and length in the first two.
    pub slots: [Value; 3],
}

const _: () = assert!(size_of::<Instruction>() == 20);

impl Instruction {
    /// For opcodes with a fixed operand count; lists are made by [`Function::with_list`](crate::Function::with_list).
    #[inline]
    pub fn new(opcode: Opcode, ty: Type, operands: &[Value]) -> Instruction {
        let mut slots = [Value(0); 3];
        slots[..operands.len()].copy_from_slice(operands);
        Instruction { opcode, flags: Flags::empty(), detail: 0, ty, slots }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Instruction {
        Instruction { flags, ..self }
    }

    #[inline]
    pub fn with_detail(self, detail: u16) -> Instruction {
        Instruction { detail, ..self }
    }

    #[inline]
    pub fn with_payload(mut self, slot: usize, payload: u32) -> Instruction {
        self.slots[slot] = Value(payload);
        self
    }

    #[inline]
    pub fn payload(&self, slot: usize) -> u32 {
        self.slots[slot].0
    }

    /// Keeps a 64-bit number in the last two slots.
    #[inline]
    pub fn with_immediate(self, immediate: u64) -> Instruction {
        self.with_payload(1, immediate as u32).with_payload(2, (immediate >> 32) as u32)
    }

    #[inline]
    pub fn immediate(&self) -> u64 {
        u64::from(self.payload(1)) | u64::from(self.payload(2)) << 32
    }

    pub fn predicate(&self) -> Predicate {
        Predicate::ALL[self.detail as usize]
    }

    pub fn float_predicate(&self) -> FloatPredicate {
        FloatPredicate::ALL[self.detail as usize]
    }

    pub fn overflow(&self) -> Overflow {
        Overflow::ALL[self.detail as usize]
    }

    pub fn reduction(&self) -> Opcode {
        Opcode::ALL[self.detail as usize]
    }

    pub fn math(&self) -> Math {
        Math::ALL[self.detail as usize]
    }

    pub fn coroutine_step(&self) -> Option<CoroutineStep> {
        (self.opcode == Opcode::Coroutine).then(|| CoroutineStep::ALL[self.detail as usize])
    }

    pub fn access(&self) -> Access {
        Access {
            alignment_log2: (self.detail & 63) as u8,
            ordering: Ordering::ALL[(self.detail >> 6 & 7) as usize],
            operation: AtomicOperation::ALL[(self.detail >> 9) as usize],
        }
    }

    /// For a memory operation: neither volatile nor atomic.
    #[inline]
    pub fn is_plain_access(&self) -> bool {
        !self.flags.contains(Flags::VOLATILE) && self.detail >> 6 & 7 == 0
    }
}
