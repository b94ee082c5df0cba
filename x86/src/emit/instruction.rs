//! Encodes one operation whose operands have their places.

use super::Emitter;
use super::frame::{adjust, descend};
use super::wide_vectors::{clear_upper_halves, join_halves, split_halves};
use crate::assembly::{DIALECT, operands};
use crate::encode::{Encode, Jump, Source};
use crate::operation::*;
use crate::registers::*;
use anyhow::{Result, bail};
use thinweld_codegen::RelocationTarget;
use thinweld_codegen::machine::{Class, Location, Register};
use thinweld_codegen::outline::Linkage;
use thinweld_ir::{SymbolId, Type};

/// What the flags are known to say, so that a test which would set them the same way can be left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KnownFlags {
    Nothing,
    /// Zero and sign describe this many bytes of the register.
    Result(Register, u8),
    Compared(Operation, [Register; 2]),
}

impl KnownFlags {
    pub fn forget(&mut self, written: Register) {
        match *self {
            KnownFlags::Result(register, _) if register == written => *self = KnownFlags::Nothing,
            KnownFlags::Compared(_, registers) if registers.contains(&written) => *self = KnownFlags::Nothing,
            _ => {}
        }
    }
}

fn number(location: Location) -> u8 {
    location.register().number()
}

/// The arithmetic operation of an encoding, if it is one.
fn arithmetic_kind(encoding: Encoding) -> Option<u8> {
    match (encoding.map, encoding.opcode) {
        (0, 0x80..=0x83) => Some(encoding.extension),
        (0, opcode @ ..0x40) => Some(opcode / 8),
        _ => None,
    }
}

impl Emitter<'_> {
    /// The source field, from the operands that start with it.
    fn source(&self, memory: Option<Memory>, operands: &[Location]) -> Source {
        let Some(Memory { base, scale_log2, displacement }) = memory else { return self.location(operands[0]) };
        let unindexed = match base {
            Base::None => Source::Memory { base: None, index: None, displacement },
            Base::Register => Source::at(number(operands[0]), displacement),
            Base::Slot(slot) => self.frame.at_depth(self.code.frame.slot_depths[slot], displacement),
            Base::Incoming => Source::at(RBP.number(), 16 + displacement),
            Base::Outgoing => Source::at(RSP.number(), displacement),
            Base::Scratch => self.frame.in_scratch(displacement),
            Base::Frame => Source::at(RBP.number(), displacement),
            Base::Place(place, kind) => {
                Source::Relative { target: RelocationTarget::Place(place), kind, addend: displacement }
            }
            Base::Constant(index) => Source::Relative {
                target: RelocationTarget::Constant(index),
                kind: RelocationKind::Signed,
                addend: displacement,
            },
        };
        match (unindexed, scale_log2) {
            (Source::Memory { base: number_of_base, displacement, .. }, Some(scale_log2)) => {
                let index = number(operands[usize::from(base == Base::Register)]);
                Source::Memory { base: number_of_base, index: Some((index, scale_log2)), displacement }
            }
            _ => unindexed,
        }
    }

    /// With AVX, an SSE instruction takes its VEX form, which has a second register: mixing the two kinds is slow.
    fn instruction(&mut self, encoding: Encoding, [register, second]: [u8; 2], source: Source, immediate: Immediate) {
        if self.has_avx && encoding.has_vex_form() {
            self.buffer.vex(encoding, register, second, source, immediate);
        } else {
            self.buffer.instruction(encoding, register, source, immediate);
        }
    }

    pub(super) fn plain(&mut self, encoding: Encoding, register: u8, source: Source) {
        self.instruction(encoding, [register, 0], source, Immediate::NONE);
    }

    /// The move that a two-address instruction starts with.
    fn tie(&mut self, result: Location, input: Location, size: u8) {
        let encoding = match (result.register().class(), input) {
            _ if result == input => return,
            (Class::Integer, _) => Encoding::integer(0, 0x8b, size.max(4)),
            (Class::Float, Location::Spill(slot)) if self.code.allocation.spill_slots[slot as usize] <= 8 => {
                Encoding::load(Type::F64)
            }
            (Class::Float, _) if size == 32 => Encoding::load(Type::I8.vector(32)),
            (Class::Float, _) => Encoding::MOVE_VECTOR,
        };
        self.plain(encoding, number(result), self.location(input));
    }

    /// Updates what is known of the flags, and says whether the operation would leave them as they are.
    fn is_redundant(&mut self, operation: &Operation, operands: &[Location]) -> bool {
        let (form, encoding) = (operation.form, operation.encoding);
        let in_registers =
            operation.memory.is_none() && operands.iter().all(|location| matches!(location, Location::Register(_)));
        let is_compare = arithmetic_kind(encoding) == Some(Arithmetic::Compare as u8) || form == Form::TestZero;
        let after = match form {
            Form::Plain | Form::Extended | Form::TestZero if is_compare && in_registers => {
                let compared =
                    KnownFlags::Compared(*operation, [operands[0].register(), operands[operands.len() - 1].register()]);
                let is_implied =
                    form == Form::TestZero && self.flags == KnownFlags::Result(operands[0].register(), encoding.size);
                if is_implied || self.flags == compared {
                    return true;
                }
                compared
            }
            Form::Commutative | Form::Extended if operation.reads_flags() => {
                self.flags.forget(operands[0].register());
                return false;
            }
            Form::TwoAddress | Form::Commutative | Form::InPlace if arithmetic_kind(encoding).is_some() => {
                KnownFlags::Result(operands[0].register(), encoding.size)
            }
            _ => KnownFlags::Nothing,
        };
        self.flags = after;
        false
    }

    pub(super) fn encode(&mut self, operation: &Operation, operands: &[Location]) -> Result<()> {
        let Operation { form, mut encoding, immediate, memory } = *operation;
        if self.is_redundant(operation, operands) {
            return Ok(());
        }
        if operation.clears_upper_halves() {
            clear_upper_halves(&mut self.buffer);
        }
        match form {
            Form::Bare | Form::Trap => self.buffer.bare(encoding),
            Form::Plain | Form::Clearing => {
                let (result, source) = (number(operands[0]), self.source(memory, &operands[1..]));
                if form == Form::Clearing && operands.get(1) != Some(&operands[0]) {
                    self.instruction(Encoding::XOR_VECTOR, [result; 2], Source::Register(result), Immediate::NONE);
                }
                self.instruction(
                    encoding,
                    [result, if form == Form::Clearing { result } else { 0 }],
                    source,
                    immediate,
                );
            }
            Form::Extended => self.extended(encoding, self.source(memory, operands), immediate),
            Form::TwoAddress => {
                self.tie(operands[0], operands[1], encoding.size);
                self.buffer.instruction(encoding, number(operands[0]), self.source(memory, &operands[2..]), immediate);
            }
            Form::Commutative => {
                let swaps = operands[0] == operands[2] && operands[0] != operands[1];
                encoding.opcode ^= u8::from(swaps && operation.is_conditional_move());
                let (left, right) = if swaps { (operands[2], operands[1]) } else { (operands[1], operands[2]) };
                self.tie(operands[0], left, encoding.size);
                self.buffer.instruction(encoding, number(operands[0]), self.location(right), immediate);
            }
            Form::InPlace | Form::InPlaceWith | Form::InOpcode => {
                self.tie(operands[0], operands[1], encoding.size);
                let result = Source::Register(number(operands[0]));
                match form {
                    Form::InPlace => self.extended(encoding, result, immediate),
                    Form::InPlaceWith => self.buffer.instruction(encoding, number(operands[2]), result, immediate),
                    _ => self.buffer.in_opcode(encoding, number(operands[0])),
                }
            }
            Form::Vex => self.buffer.vex(
                encoding,
                number(operands[0]),
                number(operands[1]),
                self.source(memory, &operands[2..]),
                immediate,
            ),
            Form::VexInPlace => self.buffer.vex(
                encoding,
                encoding.extension,
                number(operands[0]),
                self.location(operands[1]),
                immediate,
            ),
            Form::VexBlend => {
                let (source, mask) = (self.source(memory, &operands[3..]), Immediate::byte(number(operands[2]) << 4));
                self.buffer.vex(encoding, number(operands[0]), number(operands[1]), source, mask);
            }
            Form::VexTied => {
                self.tie(operands[0], operands[1], if encoding.is_wide { 32 } else { 16 });
                self.buffer.vex(
                    encoding,
                    number(operands[0]),
                    number(operands[2]),
                    self.source(memory, &operands[3..]),
                    immediate,
                );
            }
            Form::Add => return self.add(encoding.size, immediate.value, operands),
            Form::Idiom => {
                self.instruction(encoding, [number(operands[0]); 2], self.location(operands[0]), Immediate::NONE)
            }
            Form::TestZero => match self.location(operands[0]) {
                Source::Register(input) => {
                    self.buffer.plain(Encoding::integer(0, 0x85, encoding.size), input, Source::Register(input))
                }
                spilled => {
                    let (encoding, zero) = Encoding::arithmetic_immediate(Arithmetic::Compare, encoding.size, 0);
                    self.buffer.extended(encoding, spilled, zero);
                }
            },

            Form::Constant(value)
                if self.is_smallest
                    && let Ok(byte) = i8::try_from(value as i64) =>
            {
                self.buffer.raw(&[0x6a, byte as u8]);
                self.buffer.instructions += 1;
                self.buffer.in_opcode(super::frame::POP, number(operands[0]));
            }
            Form::Constant(value) => self.buffer.constant(number(operands[0]), value),
            Form::GotLoad => {
                let result = number(operands[0]);
                self.buffer.plain(Encoding::load(Type::I64), result, self.source(memory, &[]));
                if immediate.value != 0 {
                    self.buffer.plain(Encoding::LOAD_ADDRESS, result, Source::at(result, immediate.value));
                }
            }
            Form::SelectFloat(condition) => {
                self.tie(operands[0], operands[1], 16);
                let done = self.buffer.label();
                self.buffer.jump(Jump(Some(condition.inverse())), done);
                self.tie(operands[0], operands[2], 16);
                self.buffer.bind(done);
            }
            Form::RestoreStack => {
                self.buffer.plain(Encoding::load(Type::I64), RSP.number(), self.location(operands[0]))
            }
            Form::Allocate => self.allocate(number(operands[0]), self.location(operands[1]), immediate.value),

            Form::Assembly(index) => {
                let statement = &self.code.machine.tables.assembly[index as usize];
                statement.tied.into_iter().for_each(|input| self.tie(operands[0], operands[input], 8));
                let source = |address: Operation, registers: &[Location]| self.source(address.memory, registers);
                let code = statement.assemble(&DIALECT, |mention| operands::print(mention, operands, source))?;
                code.append_to(&mut self.buffer);
            }
            Form::Call { callee, attached } => {
                self.go_to(callee, true, memory, operands);
                if let Some(function) = attached {
                    // The runtime looks for these very bytes at the return address.
                    self.buffer.raw(&[0x48, 0x89, 0xc7]);
                    self.go_to(Some(function), true, None, &[]);
                }
                if immediate.value != 0 {
                    adjust(&mut self.buffer, Arithmetic::Subtract, RSP.number(), immediate.value);
                }
            }
            Form::TailCall(callee) => self.go_to(callee, false, memory, operands),
            Form::IndirectJump => self.go_to(None, false, memory, operands),
            Form::ShiftingTailCall { callee, shift } => {
                self.frame.close_over_arguments(&mut self.buffer, immediate.value, shift);
                self.go_to(callee, false, memory, operands);
            }
            Form::JoinHalves(registers) => join_halves(&mut self.buffer, registers),
            Form::SplitHalves(registers) => split_halves(&mut self.buffer, registers),
            Form::Return if immediate.value == 0 => self.buffer.raw(&[0xc3]),
            Form::Return => self.buffer.raw(&[0xc2, immediate.value as u8, (immediate.value >> 8) as u8]),
            Form::Branch(_) | Form::JumpTable(_) => bail!("a branch stands before the end of its block"),
        }
        Ok(())
    }

    fn go_to(&mut self, known: Option<SymbolId>, is_call: bool, memory: Option<Memory>, operands: &[Location]) {
        if let Some(symbol) = known {
            super::Calling::go_to(&mut self.buffer, symbol, is_call);
        } else {
            self.buffer.extended(
                Encoding::new(0, 0, 0xff).extended(if is_call { 2 } else { 4 }),
                self.source(memory, operands),
                Immediate::NONE,
            );
        }
    }

    /// A comparison with zero, and a long immediate for the accumulator, have shorter forms.
    fn extended(&mut self, encoding: Encoding, source: Source, immediate: Immediate) {
        let short = match (encoding.map, encoding.opcode, encoding.extension, source) {
            (0, 0x80 | 0x83, 7, Source::Register(register)) if immediate.value == 0 => {
                return self.buffer.plain(Encoding::integer(0, 0x85, encoding.size), register, source);
            }
            (0, opcode @ (0x80 | 0x81), extension, Source::Register(0)) => 8 * extension + 4 + (opcode & 1),
            (0, opcode @ (0xf6 | 0xf7), 0, Source::Register(0)) => 0xa8 + (opcode & 1),
            _ => return self.buffer.extended(encoding, source, immediate),
        };
        self.buffer.opening(Encoding { opcode: short, ..encoding }, 0, false);
        self.buffer.raw(&immediate.value.to_le_bytes()[..immediate.size as usize]);
    }

    fn add(&mut self, size: u8, constant: i32, operands: &[Location]) -> Result<()> {
        let inputs = &operands[1..];
        if inputs.iter().all(|input| matches!(input, Location::Register(_)) && *input != operands[0]) {
            let index = inputs.get(1).map(|&index| (number(index), 0));
            let sum = Source::Memory { base: Some(number(inputs[0])), index, displacement: constant };
            self.buffer.plain(Encoding::LOAD_ADDRESS.sized(size), number(operands[0]), sum);
            return Ok(());
        }
        let operation = match constant {
            _ if inputs.len() == 2 => Operation::new(Form::Commutative, Encoding::arithmetic(Arithmetic::Add, size)),
            1 | -1 => Operation::new(Form::InPlace, Encoding::integer(0, 0xff, size).extended(u8::from(constant < 0))),
            _ => {
                let (encoding, immediate) = Encoding::arithmetic_immediate(Arithmetic::Add, size, constant);
                Operation::new(Form::InPlace, encoding).with(immediate)
            }
        };
        self.encode(&operation, operands)?;
        self.flags = KnownFlags::Result(operands[0].register(), size);
        Ok(())
    }

    /// The new space takes the place of the outgoing arguments, which move below it.
    fn allocate(&mut self, result: u8, size: Source, alignment: i32) {
        let outgoing = self.frame.outgoing_bytes as i32;
        self.buffer.plain(Encoding::LOAD_ADDRESS, result, Source::at(RSP.number(), outgoing));
        self.buffer.plain(Encoding::arithmetic(Arithmetic::Subtract, 8), result, size);
        adjust(&mut self.buffer, Arithmetic::And, result, -alignment.max(self.frame.alignment as i32));
        adjust(&mut self.buffer, Arithmetic::Subtract, result, outgoing);
        descend(&mut self.buffer, result);
        adjust(&mut self.buffer, Arithmetic::Add, result, outgoing);
    }
}
