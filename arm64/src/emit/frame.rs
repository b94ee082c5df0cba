//! The stack frame. From `x29` down: saved pairs of registers, slots, and outgoing arguments at `sp`.

use super::Emitter;
use crate::convention::{self, CALLEE_SAVED, LINK, v, x};
use crate::encode::*;
use crate::operation::Operation;
use std::ops::Range;
use thinweld_codegen::debug::Geometry;
use thinweld_codegen::emit::Allocated;
use thinweld_codegen::machine::{Class, Register};
use thinweld_ir::{Convention, Type};

/// The smallest guard page that any system uses.
const PAGE: u32 = 4096;
const VECTOR: Type = Type::F64.vector(2);
/// The compact unwind encoding.
pub const WITHOUT_FRAME: u32 = 0x0200_0000;

/// The first of each pair that compact unwind knows, with its bit, in the order in which it expects them.
fn known_pairs() -> impl Iterator<Item = (Register, u32)> {
    (0..5).map(|index| (x(19 + 2 * index), 1 << index)).chain((0..4).map(|index| (v(8 + 2 * index), 0x100 << index)))
}

fn next(register: Register) -> Register {
    Register::physical(register.class(), register.number() + 1)
}

pub struct Frame {
    /// A leaf that touches no stack has none.
    exists: bool,
    /// The upper and the lower register of each pair, from the top.
    saved: Vec<[Register; 2]>,
    /// The numbers of the registers whose 16 bytes are saved, just above the outgoing arguments.
    saved_vectors: Range<u32>,
    pub unwind_encoding: u32,
    /// What lies below the saved registers.
    size: u32,
    pub outgoing_bytes: u32,
    moves_stack_pointer: bool,
}

impl Frame {
    pub fn new(code: &Allocated<Operation>) -> Frame {
        const WITH_RECORD: u32 = 0x0400_0000;
        let tables = &code.machine.tables;
        let to_save = code.allocation.written & convention::register_file(&code.function.signature).preserved;
        let (uses_link, to_save) = (to_save & LINK.bit() != 0, to_save & !LINK.bit());
        // A call loses the upper halves even of those that it keeps.
        let saves_vectors = code.function.signature.convention == Convention::PreserveAll && to_save >> 32 != 0;
        let (saved_vectors, to_save) =
            if saves_vectors { (8..32, to_save & (CALLEE_SAVED | 0xffff_ffff)) } else { (0..0, to_save) };
        let known: Vec<_> =
            known_pairs().filter(|pair| to_save & Register::set(&[pair.0, next(pair.0)]) != 0).collect();
        let mut saved: Vec<_> = known.iter().map(|pair| [pair.0, next(pair.0)]).collect();
        for class in [Class::Integer, Class::Float] {
            let all = (0..32).map(|number| Register::physical(class, number));
            let others: Vec<Register> = all.filter(|register| to_save & !CALLEE_SAVED & register.bit() != 0).collect();
            // An odd one out gets a partner that no result is in.
            saved.extend(others.chunks(2).map(|pair| {
                [pair[0], pair.get(1).copied().unwrap_or(Register::physical(class, 16 - 8 * class as u8))]
            }));
        }
        let outgoing_bytes = tables.outgoing_bytes.next_multiple_of(16);
        let size = code.frame.size.next_multiple_of(16) + 16 * saved_vectors.len() as u32 + outgoing_bytes;
        let exists = uses_link || size > 0 || !saved.is_empty() || tables.needs_frame || tables.moves_stack_pointer;
        let unwind_encoding =
            known.iter().fold(if exists { WITH_RECORD } else { WITHOUT_FRAME }, |encoding, pair| encoding | pair.1);
        Frame {
            exists,
            saved,
            saved_vectors,
            unwind_encoding,
            size,
            outgoing_bytes,
            moves_stack_pointer: tables.moves_stack_pointer,
        }
    }

    pub fn geometry(&self) -> Geometry {
        let dwarf_number = |register: Register| 64 * register.class() as u16 + u16::from(register.number());
        Geometry { slots_top: self.exists.then_some(self.saved_bytes() as u32), frame_pointer: x(29), dwarf_number }
    }

    fn saved_bytes(&self) -> i32 {
        16 * self.saved.len() as i32
    }

    /// A base register and an offset. Offsets upwards reach further, so `sp` is the base wherever it stays put.
    pub fn at_depth(&self, depth: u32, offset: i32) -> (u32, i32) {
        let from_frame = offset - depth as i32 - self.saved_bytes();
        let from_stack = offset - depth as i32 + self.size as i32;
        if self.moves_stack_pointer || from_frame >= -256 && from_stack > 504 {
            (FRAME, from_frame)
        } else {
            (STACK, from_stack)
        }
    }
}

fn pair_access(registers: [Register; 2], loads: u32, offset: i32) -> u32 {
    let ty = if registers[0].class() == Class::Integer { Type::I64 } else { Type::F64 };
    let [upper, lower] = registers.map(|register| u32::from(register.number()));
    with_fields(pair(store(ty) | loads, offset).unwrap_or_default(), &[lower, STACK, 0, upper])
}

const RECORD: [Register; 2] = [x(30), x(29)];

impl Emitter<'_> {
    pub(super) fn push_frame(&mut self) {
        if !self.frame.exists {
            return;
        }
        self.word(pair_access(RECORD, 0, -16) | PRE_INDEXED_PAIR);
        self.add(FRAME, STACK, 0);
        for index in 0..self.frame.saved.len() {
            self.word(pair_access(self.frame.saved[index], 0, -16) | PRE_INDEXED_PAIR);
        }
        let is_probed = self.frame.size > PAGE;
        self.add(if is_probed { SCRATCH } else { STACK }, STACK, -i64::from(self.frame.size));
        if is_probed {
            self.descend(SCRATCH);
        }
        self.move_saved_vectors(store(VECTOR));
    }

    fn move_saved_vectors(&mut self, word: u32) {
        for (number, index) in self.frame.saved_vectors.clone().zip(0..) {
            let (base, offset) = self.frame.at_depth(self.frame.size - self.frame.outgoing_bytes, 16 * index);
            self.access(word, number, base, offset, true);
        }
    }

    /// Takes the frame down, and moves `bytes` of outgoing arguments to `shift` above the incoming ones. They may land on the
    /// frame, so the stack pointer moves last.
    pub(super) fn pop_frame_over_arguments(&mut self, bytes: i32, shift: i32) {
        // No argument is in these.
        let (start, carrier) = (9, 10);
        for (pair, index) in self.frame.saved.clone().into_iter().zip(1..) {
            self.word(pair_access(pair, LOADS, -16 * index) & !(STACK << 5) | FRAME << 5);
        }
        self.add(start, FRAME, i64::from(16 + shift));
        self.word(pair_access(RECORD, LOADS, 0) & !(STACK << 5) | FRAME << 5);
        for offset in (0..bytes).step_by(8).rev() {
            self.access(load(Type::I64), carrier, STACK, offset, false);
            self.access(store(Type::I64), carrier, start, offset, false);
        }
        self.add(STACK, start, 0);
    }

    pub(super) fn pop_frame(&mut self) {
        if !self.frame.exists {
            return;
        }
        self.move_saved_vectors(load(VECTOR));
        if self.frame.size > 0 || self.frame.moves_stack_pointer {
            self.add(STACK, FRAME, -i64::from(self.frame.saved_bytes()));
        }
        for index in (0..self.frame.saved.len()).rev() {
            self.word(pair_access(self.frame.saved[index], LOADS, 16) ^ POST_INDEXED_PAIR);
        }
        self.word(pair_access(RECORD, LOADS, 16) ^ POST_INDEXED_PAIR);
    }

    /// Lowers `sp` to the address in a register, touching each page on the way so that no guard page is skipped.
    pub(super) fn descend(&mut self, goal: u32) {
        const WHOLE_REGISTER: u32 = 3 << 13;
        let again = self.buffer.label();
        self.word(with_fields(load(Type::I64), &[ZERO, STACK]));
        self.add(STACK, STACK, -i64::from(PAGE));
        self.word(with_fields(ADD_EXTENDED | WIDE | SUBTRACT | SET_FLAGS | WHOLE_REGISTER, &[ZERO, STACK, goal]));
        self.buffer.jump(Jump(BRANCH_IF | Condition::HIGHER.0), again);
        self.add(STACK, goal, 0);
    }
}
