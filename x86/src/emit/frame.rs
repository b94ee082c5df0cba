//! The stack frame. From `rbp` down: saved registers, slots, scratch space, and outgoing arguments at `rsp`.

use crate::convention;
use crate::encode::{Buffer, Encode, Jump, Source};
use crate::operation::{Arithmetic, Condition, Encoding, Immediate, Operation};
use crate::registers::*;
use smallvec::SmallVec;
use thinweld_codegen::debug::Geometry;
use thinweld_codegen::emit::Allocated;
use thinweld_codegen::machine::{Class, Register};
use thinweld_ir::Type;

const PAGE: u32 = 4096;
const VECTOR: Type = Type::F64.vector(2);
const PUSH: Encoding = Encoding::new(0, 0, 0x50);
pub const POP: Encoding = Encoding::new(0, 0, 0x58);

/// The compact unwind encoding without a frame.
pub const ONLY_RETURN_ADDRESS: u32 = 0x0201_0000;

pub struct Frame {
    /// A leaf that touches no stack has none.
    exists: bool,
    /// In the order of pushing.
    saved: SmallVec<[Register; 8]>,
    /// They lie below the scratch space.
    saved_vectors: Vec<u8>,
    /// Depths below `rbp`.
    slots_top: u32,
    scratch_start: u32,
    bottom: u32,
    pub outgoing_bytes: u32,
    pub alignment: u32,
    moves_stack_pointer: bool,
}

impl Frame {
    pub fn new(code: &Allocated<Operation>) -> Frame {
        let tables = &code.machine.tables;
        let outgoing_bytes = tables.outgoing_bytes.next_multiple_of(tables.outgoing_alignment);
        let (slots, scratch) = (code.frame.size.next_multiple_of(16), tables.scratch_bytes.next_multiple_of(16));
        let probe = if slots + scratch + outgoing_bytes + 16 > PAGE { R11.bit() } else { 0 };
        let to_save = (code.allocation.written | probe) & convention::preserved(&code.function.signature);
        // Compact unwind wants the registers that it restores next to the frame pointer.
        let candidates = CALLEE_SAVED
            .into_iter()
            .rev()
            .chain((0..16).map(general).filter(|register| !CALLEE_SAVED.contains(register)));
        let saved: SmallVec<_> = candidates.filter(|register| to_save & register.bit() != 0).collect();
        let slots_top = (8 * saved.len() as u32).next_multiple_of(16);
        let saved_vectors: Vec<u8> = (0..16).filter(|&number| to_save & xmm(number).bit() != 0).collect();
        let bottom = slots_top + slots + scratch + 16 * saved_vectors.len() as u32 + outgoing_bytes;
        Frame {
            exists: bottom > 0 || tables.moves_stack_pointer || tables.needs_frame,
            saved,
            saved_vectors,
            slots_top,
            scratch_start: slots_top + slots + scratch,
            bottom,
            outgoing_bytes,
            alignment: tables.outgoing_alignment,
            moves_stack_pointer: tables.moves_stack_pointer || tables.outgoing_alignment > 16,
        }
    }

    pub fn at_depth(&self, depth: u32, displacement: i32) -> Source {
        Source::at(RBP.number(), displacement.wrapping_sub((self.slots_top + depth) as i32))
    }

    pub fn in_scratch(&self, displacement: i32) -> Source {
        Source::at(RBP.number(), displacement - self.scratch_start as i32)
    }

    pub fn geometry(&self) -> Geometry {
        let dwarf_number = |register: Register| match (register.class(), register.number().into()) {
            (Class::Integer, number @ ..8) => [0, 2, 1, 3, 7, 6, 4, 5][number as usize],
            (Class::Integer, number) => number,
            (Class::Float, number) => 17 + number,
        };
        Geometry { slots_top: self.exists.then_some(self.slots_top), frame_pointer: RBP, dwarf_number }
    }

    fn below_saved(&self) -> u32 {
        self.bottom - 8 * self.saved.len() as u32
    }

    pub fn open(&self, buffer: &mut Buffer) {
        if !self.exists {
            return;
        }
        buffer.in_opcode(PUSH, RBP.number());
        buffer.plain(Encoding::integer(0, 0x89, 8), RSP.number(), Source::Register(RBP.number()));
        self.saved.iter().for_each(|register| buffer.in_opcode(PUSH, register.number()));
        match self.below_saved() {
            0 => {}
            8 => buffer.in_opcode(PUSH, RAX.number()),
            size @ ..=PAGE => adjust(buffer, Arithmetic::Subtract, RSP.number(), size as i32),
            size => {
                buffer.plain(Encoding::LOAD_ADDRESS, R11.number(), Source::at(RSP.number(), -(size as i32)));
                descend(buffer, R11.number());
            }
        }
        if self.alignment > 16 {
            adjust(buffer, Arithmetic::And, RSP.number(), -(self.alignment as i32));
        }
        self.move_saved_vectors(buffer, Encoding::store(VECTOR));
    }

    fn move_saved_vectors(&self, buffer: &mut Buffer, encoding: Encoding) {
        for (&number, index) in self.saved_vectors.iter().zip(1..) {
            buffer.plain(encoding, number, self.in_scratch(-16 * index));
        }
    }

    /// Closes the frame, and moves `bytes` of outgoing arguments to `shift` above the incoming ones, with the return address
    /// below them. They may land on the frame, so the stack pointer moves last.
    pub fn close_over_arguments(&self, buffer: &mut Buffer, bytes: i32, shift: i32) {
        let in_frame = |offset: i32| Source::at(RBP.number(), offset);
        for (register, index) in self.saved.iter().zip(1..) {
            buffer.plain(Encoding::load(Type::I64), register.number(), in_frame(-8 * index));
        }
        // No argument is in these.
        let [carrier, return_address, frame_pointer] = [15, 14, 13];
        let (load, store) = (Encoding::load(Type::F64), Encoding::store(Type::F64));
        buffer.plain(load, frame_pointer, in_frame(0));
        buffer.plain(load, return_address, in_frame(8));
        for offset in (0..bytes).step_by(8).rev() {
            buffer.plain(load, carrier, Source::at(RSP.number(), offset));
            buffer.plain(store, carrier, in_frame(16 + shift + offset));
        }
        buffer.plain(store, return_address, in_frame(8 + shift));
        buffer.plain(Encoding::LOAD_ADDRESS, RSP.number(), in_frame(8 + shift));
        buffer.plain(Encoding::packed(1, 0x7e).sized(8), frame_pointer, Source::Register(RBP.number()));
    }

    pub fn close(&self, buffer: &mut Buffer) {
        if !self.exists {
            return;
        }
        self.move_saved_vectors(buffer, Encoding::load(VECTOR));
        if self.moves_stack_pointer {
            buffer.plain(Encoding::LOAD_ADDRESS, RSP.number(), Source::at(RBP.number(), -8 * self.saved.len() as i32));
        } else if self.below_saved() > 0 {
            adjust(buffer, Arithmetic::Add, RSP.number(), self.below_saved() as i32);
        }
        self.saved.iter().rev().chain([&RBP]).for_each(|register| buffer.in_opcode(POP, register.number()));
    }

    pub fn unwind_encoding(&self) -> u32 {
        const FRAME_POINTER: u32 = 0x0100_0000;
        if !self.exists {
            return ONLY_RETURN_ADDRESS;
        }
        let codes = self.saved.iter().filter_map(|saved| CALLEE_SAVED.iter().position(|register| register == saved));
        let (count, registers) =
            codes.fold((0, 0), |(count, registers), code| (count + 1, registers << 3 | (code as u32 + 1)));
        FRAME_POINTER | count << 16 | registers
    }
}

pub fn adjust(buffer: &mut Buffer, operation: Arithmetic, register: u8, amount: i32) {
    let (encoding, immediate) = Encoding::arithmetic_immediate(operation, 8, amount);
    buffer.extended(encoding, Source::Register(register), immediate);
}

/// Lowers `rsp` to the address in a register, touching each page on the way so that no guard page is skipped.
pub fn descend(buffer: &mut Buffer, goal: u8) {
    let again = buffer.label();
    buffer.extended(Encoding::integer(0, 0xf7, 1), Source::at(RSP.number(), 0), Immediate::byte(0));
    adjust(buffer, Arithmetic::Subtract, RSP.number(), PAGE as i32);
    buffer.plain(Encoding::arithmetic(Arithmetic::Compare, 8), RSP.number(), Source::Register(goal));
    buffer.jump(Jump(Some(Condition::ABOVE)), again);
    buffer.plain(Encoding::integer(0, 0x8b, 8), RSP.number(), Source::Register(goal));
}
