//! Writes allocated operations as machine code.

mod frame;
mod instruction;
mod wide_vectors;

use crate::convention;
use crate::encode::{Buffer, Encode, Jump, Source};
use crate::operation::{Arithmetic, Base, Condition, Encoding, Form, Operation, RelocationKind};
use anyhow::Result;
use frame::Frame;
use instruction::KnownFlags;
use thinweld_codegen::RelocationTarget;
use thinweld_codegen::buffer::Label;
use thinweld_codegen::debug::Geometry;
use thinweld_codegen::emit::{Allocated, Encoder, Rest};
use thinweld_codegen::machine::{Class, Location, Move};
use thinweld_codegen::outline::{Linkage, Mobility};
use thinweld_ir::{Attributes, Place, SymbolId, Type};

pub struct Emitter<'a> {
    code: &'a Allocated<'a, Operation>,
    frame: Frame,
    buffer: Buffer,
    flags: KnownFlags,
    is_smallest: bool,
    has_avx: bool,
}

impl<'a> Emitter<'a> {
    pub fn new(code: &'a Allocated<'a, Operation>) -> Self {
        let (mut buffer, signature) = (code.new_buffer(), &code.function.signature);
        wide_vectors::split_halves(
            &mut buffer,
            convention::wide_arguments(signature, &convention::arguments(signature)),
        );
        Emitter {
            code,
            frame: Frame::new(code),
            buffer,
            flags: KnownFlags::Nothing,
            has_avx: code.function.processor.has("avx"),
            is_smallest: code.function.attributes.contains(Attributes::MINIMISE_SIZE),
        }
    }

    fn location(&self, location: Location) -> Source {
        match location {
            Location::Register(register) => Source::Register(register.number()),
            Location::Spill(index) | Location::Recipe(index) => {
                self.frame.at_depth(self.code.frame.spill_depths[index as usize], 0)
            }
        }
    }
}

impl<'a> Encoder<'a> for Emitter<'a> {
    type Operation = Operation;
    type Jump = Jump;

    const UNCONDITIONAL: Jump = Jump(None);
    /// A C++ pointer to a member function needs an even address.
    const FUNCTION_ALIGNMENT: [u32; 2] = [16, 2];
    const LOOP_ALIGNMENT: u32 = 16;
    const UNIT_LOG2: u32 = 0;
    /// The relocation counts from the end of the field.
    const GOT_OFFSET: (u8, i32) = (RelocationKind::Got as u8, 4);

    fn buffer(&mut self) -> &mut Buffer {
        &mut self.buffer
    }

    fn open_frame(&mut self) {
        self.frame.open(&mut self.buffer);
    }

    fn close_frame(&mut self) {
        self.frame.close(&mut self.buffer);
    }

    fn forget(&mut self) {
        self.flags = KnownFlags::Nothing;
    }

    fn transfer(&mut self, step: Move) {
        let ty = match step.class {
            Class::Integer => Type::integer(8 * u32::from(step.bytes.min(8))),
            Class::Float if step.bytes > 8 => Type::I8.vector(step.bytes.into()),
            Class::Float => Type::F64,
        };
        if let Location::Register(to) = step.to {
            self.flags.forget(to);
            let is_between_vectors = step.class == Class::Float && matches!(step.from, Location::Register(_));
            self.plain(
                if is_between_vectors { Encoding::MOVE_VECTOR.widened(step.bytes == 32) } else { Encoding::load(ty) },
                to.number(),
                self.location(step.from),
            );
        } else {
            self.plain(Encoding::store(ty), step.from.register().number(), self.location(step.to));
        }
    }

    fn operation(&mut self, operation: &Operation, operands: &[Location], rest: Rest<'a>) -> Result<()> {
        // Selection puts nothing but constants between setting the flags and reading them.
        let is_constant = |operation: &&Operation| matches!(operation.form, Form::Constant(_));
        let reads_flags =
            || self.code.upcoming(rest).find(|next| !is_constant(next)).is_some_and(Operation::reads_flags);
        if operation.form == Form::Constant(0) && !reads_flags() {
            return self.encode(&Operation::new(Form::Idiom, Encoding::integer(0, 0x33, 4)), operands);
        }
        self.encode(operation, operands)
    }

    fn branch(&mut self, operation: &Operation, _: &[Location], is_inverted: bool, taken: Label, other: Label) {
        let Form::Branch(condition) = operation.form else { return };
        let condition = if is_inverted { condition.inverse() } else { condition };
        let jumps: &[_] = match condition {
            Condition::FLOAT_EQUAL => &[(Condition::PARITY, other), (Condition::EQUAL, taken)],
            _ if condition.is_compound() => &[(Condition::NOT_EQUAL, taken), (Condition::PARITY, taken)],
            _ => &[(condition, taken)],
        };
        jumps.iter().for_each(|&(condition, label)| self.buffer.jump(Jump(Some(condition)), label));
    }

    fn jump_through_table(&mut self, operands: &[Location], table: Label, entry_bytes: u32) {
        let [start, entry, index] = [0, 1, 2].map(|operand| operands[operand].register().number());
        self.buffer.plain(Encoding::LOAD_ADDRESS, start, Source::Label(table));
        let place =
            Source::Memory { base: Some(start), index: Some((index, entry_bytes.ilog2() as u8)), displacement: 0 };
        self.buffer.plain(Encoding::load(Type::integer(8 * entry_bytes)), entry, place);
        self.buffer.plain(Encoding::arithmetic(Arithmetic::Subtract, 8), start, Source::Register(entry));
        self.buffer.plain(Encoding::new(0, 0, 0xff), 4, Source::Register(start));
    }

    fn mobility(operation: &Operation) -> Mobility {
        match operation.form {
            // A call moves the stack pointer.
            _ if operation.memory.is_some_and(|memory| memory.base == Base::Outgoing) => Mobility::Fixed,
            _ if operation.clears_upper_halves() => Mobility::Fixed,
            Form::Call { callee: Some(_), attached: None } if operation.immediate.value == 0 => Mobility::Call,
            Form::Return | Form::TailCall(_) => Mobility::Exit,
            Form::Call { .. }
            | Form::ShiftingTailCall { .. }
            | Form::IndirectJump
            | Form::Trap
            | Form::Allocate
            | Form::Assembly(_)
            | Form::RestoreStack => Mobility::Fixed,
            _ => Mobility::Plain,
        }
    }

    fn geometry(&self) -> Geometry {
        self.frame.geometry()
    }

    fn finish(self) -> (Buffer, u32) {
        (self.buffer, self.frame.unwind_encoding())
    }
}

/// How one function goes to another.
pub struct Calling;

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;

impl Linkage for Calling {
    type Jump = Jump;
    const CALL_BYTES: u32 = 5;
    const RETURN: &[u8] = &[0xc3];
    const UNWIND_ENCODING: u32 = frame::ONLY_RETURN_ADDRESS;
    const ALIGNMENT_LOG2: u8 = 0;

    fn go_to(buffer: &mut Buffer, symbol: SymbolId, is_call: bool) {
        buffer.raw(&[if is_call { CALL } else { JUMP }]);
        buffer.relative(RelocationTarget::Place(Place::Symbol(symbol)), RelocationKind::Branch, 0, 0);
    }

    fn turn_call_into_jump(call: &mut [u8]) {
        call[0] = JUMP;
    }
}
