//! Writes allocated operations as machine code.

mod flags;
mod frame;
mod memory;

use crate::assembly::{DIALECT, operands};
use crate::encode::*;
use crate::operation::*;
use anyhow::{Result, bail};
use flags::KnownFlags;
use frame::Frame;
use memory::{Indexable, Recent, Resolved};
use thinweld_codegen::buffer::{Label, Point};
use thinweld_codegen::debug::Geometry;
use thinweld_codegen::emit::{Allocated, Encoder, Rest};
use thinweld_codegen::machine::{Class, Location, Move};
use thinweld_codegen::outline::{Linkage, Mobility};
use thinweld_codegen::{Relocation, RelocationTarget};
use thinweld_ir::{Place, SymbolId, Type, runtime};

const LINK: u32 = 0x8000_0000;
const RETURN: u32 = 0xd65f_03c0;
const CALL_REGISTER: u32 = 0xd63f_0000;
/// `mov x29, x29`, which the runtime looks for at the return address.
const HAND_OFF_MARKER: u32 = 0xaa1d_03fd;

pub struct Emitter<'a> {
    code: &'a Allocated<'a, Operation>,
    frame: Frame,
    buffer: Buffer,
    recent: Option<Recent>,
    /// Per register, an access through it after which nothing has used it.
    indexable: [Option<Indexable>; 32],
    flags: KnownFlags,
    /// The end of the last instruction that stepped a register, and its word.
    step: Option<(Point, u32)>,
    /// The register and the offset, if the scratch register holds an address in the frame.
    anchor: Option<(u32, i32)>,
}

fn number(location: Location) -> u32 {
    location.register().number().into()
}

impl<'a> Emitter<'a> {
    pub fn new(code: &'a Allocated<'a, Operation>) -> Self {
        Emitter {
            code,
            frame: Frame::new(code),
            buffer: code.new_buffer(),
            recent: None,
            indexable: [None; 32],
            flags: KnownFlags::default(),
            step: None,
            anchor: None,
        }
    }

    fn word(&mut self, word: u32) {
        self.buffer.raw(&word.to_le_bytes());
        self.buffer.instructions += 1;
    }

    /// The first of the locations may be written, and all are used.
    fn touch(&mut self, locations: &[Location]) {
        for (index, location) in locations.iter().enumerate() {
            if let Location::Register(register) = *location {
                self.flags.forget(if index == 0 { register.bit() } else { 0 });
                if register.class() == Class::Integer {
                    self.indexable[register.number() as usize] = None;
                }
            }
        }
    }

    fn go_to(&mut self, is_call: bool, symbol: SymbolId) {
        Calling::go_to(&mut self.buffer, symbol, is_call);
    }

    fn tie(&mut self, to: Location, from: Location) {
        let class = to.register().class();
        let is_whole = !matches!(from, Location::Spill(slot) if self.code.allocation.spill_slots[slot as usize] <= 8);
        if to != from {
            self.transfer(Move { from, to, class, bytes: if is_whole { 16 } else { 8 } });
        }
    }

    fn fields(&mut self, mut word: u32, used: u8, effect: Effect, operands: &[Location]) {
        let shifts = FIELD_SHIFTS.into_iter().enumerate().filter(|(field, _)| used >> field & 1 != 0);
        word = shifts.zip(operands).fold(word, |word, ((_, shift), &operand)| word | number(operand) << shift);
        let read = operands.iter().fold(0, |set, operand| set | operand.register().bit());
        if matches!(effect, Effect::Compares | Effect::TestsSign) {
            // It writes none of its operands.
            let flags = self.flags;
            self.touch(operands);
            self.flags = flags;
            if !self.spare_comparison(word, effect, read) {
                self.word(word);
            }
            return;
        }
        let is_folded = self.fold_step(word);
        self.touch(operands);
        if !is_folded {
            self.word(word);
            self.note_for_flags(word);
            self.step = Some((self.buffer.point(), word));
        }
        if effect == Effect::SetsFlags {
            self.flags = KnownFlags::default();
        }
    }

    /// The new space takes the place of the outgoing arguments, which move below it.
    fn allocate(&mut self, result: u32, size: u32, alignment: u32) {
        let outgoing = i64::from(self.frame.outgoing_bytes);
        self.add(result, STACK, outgoing);
        self.word(with_fields(ADD | SUBTRACT | WIDE, &[result, result, size]));
        self.word(with_fields(
            logical_immediate(AND | WIDE, u64::from(alignment).wrapping_neg()).unwrap_or_default(),
            &[result, result],
        ));
        self.add(result, result, -outgoing);
        self.descend(result);
        self.add(result, result, outgoing);
    }

    fn exchange(&mut self, size: u32, is_one_instruction: bool, [old, expected, new, address]: [u32; 4]) {
        let compare =
            with_fields(ADD | SUBTRACT | SET_FLAGS | if size >> 30 == 3 { WIDE } else { 0 }, &[ZERO, old, expected]);
        if is_one_instruction {
            self.word(with_fields(OR | WIDE, &[old, ZERO, expected]));
            self.word(with_fields(0x08e0_fc00 | size, &[new, address, old]));
            return self.word(compare);
        }
        let (again, done) = (self.buffer.label(), self.buffer.label());
        self.word(with_fields(0x085f_fc00 | size, &[old, address]));
        self.word(compare);
        self.buffer.jump(Jump(BRANCH_IF | Condition::NOT_EQUAL.0), done);
        self.word(with_fields(0x0800_fc00 | size, &[new, address, SCRATCH]));
        self.buffer.jump(Jump(BRANCH_IF_ZERO | NOT_ZERO | SCRATCH), again);
        self.buffer.bind(done);
    }

    /// Even a failure stores, since only that proves that the two halves were read together.
    fn exchange_pair(
        &mut self,
        [low, high, status, expected_low, expected_high, new_low, new_high, address]: [u32; 8],
    ) {
        let again = self.buffer.label();
        for word in [
            with_fields(0xc87f_8000, &[low, address, 0, high]),
            with_fields(ADD | SUBTRACT | SET_FLAGS | WIDE, &[ZERO, low, expected_low]),
            with_fields(0xfa40_0000, &[0, high, expected_high]),
            with_fields(SELECT | WIDE, &[16, new_low, low]),
            with_fields(SELECT | WIDE, &[SCRATCH, new_high, high]),
            with_fields(0xc820_8000, &[16, address, status, SCRATCH]),
        ] {
            self.word(word);
        }
        self.buffer.jump(Jump(BRANCH_IF_ZERO | NOT_ZERO | status), again);
    }

    fn inline_assembly(&mut self, index: u32, operands: &[Location]) -> Result<()> {
        let statement = &self.code.machine.tables.assembly[index as usize];
        statement.tied.into_iter().for_each(|input| self.tie(operands[0], operands[input]));
        statement.assemble(&DIALECT, |mention| operands::print(mention, operands))?.append_to(&mut self.buffer);
        Ok(())
    }
}

impl<'a> Encoder<'a> for Emitter<'a> {
    type Operation = Operation;
    type Jump = Jump;

    const UNCONDITIONAL: Jump = Jump(BRANCH);
    const FUNCTION_ALIGNMENT: [u32; 2] = [4, 4];
    const LOOP_ALIGNMENT: u32 = 4;
    const UNIT_LOG2: u32 = 2;
    const GOT_OFFSET: (u8, i32) = (POINTER_TO_GOT, 0);

    fn buffer(&mut self) -> &mut Buffer {
        &mut self.buffer
    }

    fn open_frame(&mut self) {
        self.push_frame();
        self.anchor = None;
    }

    fn close_frame(&mut self) {
        self.pop_frame();
    }

    fn forget(&mut self) {
        (self.recent, self.indexable, self.flags, self.step) = (None, [None; 32], KnownFlags::default(), None);
        self.anchor = None;
    }

    fn transfer(&mut self, step: Move) {
        self.touch(&[step.to, step.from]);
        let ty = [Type::I64, if step.bytes > 8 { Type::F64.vector(2) } else { Type::F64 }][step.class as usize];
        let (word, register, slot) = match (step.from, step.to) {
            (Location::Spill(slot), to) => (load(ty), to, slot),
            (from, Location::Spill(slot)) => (store(ty), from, slot),
            (from, to) if step.class == Class::Float => {
                return self.word(with_fields(MOVE_VECTOR, &[number(to), number(from), number(from)]));
            }
            (from, to) => return self.word(with_fields(OR | WIDE, &[number(to), ZERO, number(from)])),
        };
        let (base, offset) = self.frame.at_depth(self.code.frame.spill_depths[slot as usize], 0);
        self.access(word, number(register), base, offset, true);
    }

    fn operation(&mut self, operation: &Operation, operands: &[Location], _: Rest<'a>) -> Result<()> {
        let (word, register) = (operation.word, |index: usize| number(operands[index]));
        match operation.form {
            Form::Fields { .. } => {}
            Form::Pair { .. } => (0..operands.len()).for_each(|index| self.touch(&operands[index..=index])),
            Form::Tied | Form::Access { .. } | Form::Address { .. } | Form::Constant(_) => self.touch(operands),
            _ => self.forget(),
        }
        match operation.form {
            Form::Fields { used, effect } => self.fields(word, used, effect, operands),
            Form::Tied => {
                self.tie(operands[0], operands[1]);
                let registers: Vec<u32> =
                    operands.iter().take(1).chain(&operands[2..]).take(3).copied().map(number).collect();
                self.word(with_fields(word, &registers));
            }
            Form::Access { base, offset, may_merge } => {
                let (word, moved) = (word & !31, if word & 31 == 0 { register(0) } else { word & 31 });
                match self.resolve(base, offset, operands) {
                    Resolved::Register(base, offset) => self.access(word, moved, base, offset, may_merge),
                    Resolved::Page(target, kind, addend) => {
                        let page = if word & (LOADS | FLOAT_ACCESS) == LOADS { moved } else { SCRATCH };
                        self.through_page(word | SCALED_OFFSET | moved, page, target, kind, addend);
                    }
                }
            }
            Form::Pair { base, offset, is_zero } => {
                let mut given = operands.iter().copied().map(number);
                let moved = is_zero.map(|is_zero| if is_zero { ZERO } else { given.next().unwrap_or(ZERO) });
                let Resolved::Register(base, offset) = self.resolve(base, offset, operands) else {
                    bail!("a pair has no base")
                };
                self.access_pair(word, moved, base, offset);
            }
            Form::Trap => self.word(word),
            Form::Address { base, offset } => match self.resolve(base, offset, operands) {
                Resolved::Register(base, offset) => self.add(register(0), base, offset.into()),
                Resolved::Page(target, kind @ PageKind::Direct, addend) => {
                    self.through_page(ADD_IMMEDIATE | WIDE | register(0), register(0), target, kind, addend);
                }
                Resolved::Page(target, kind, addend) => {
                    self.through_page(load(Type::I64) | SCALED_OFFSET | register(0), register(0), target, kind, 0);
                    self.add(register(0), register(0), addend.into());
                }
            },
            Form::Constant(bits) if word == 0 => constant(register(0), bits).for_each(|word| self.word(word)),
            Form::Constant(bits) => {
                self.anchor = None;
                constant(SCRATCH, bits).for_each(|word| self.word(word));
                self.word(with_fields(word, &[register(0), SCRATCH]));
            }
            Form::Allocate => self.allocate(register(0), register(1), word),
            Form::Exchange { is_one_instruction } => {
                self.exchange(word, is_one_instruction, std::array::from_fn(register))
            }
            Form::ExchangePair => self.exchange_pair(std::array::from_fn(register)),
            Form::Assembly => {
                self.inline_assembly(word, operands)?;
                self.forget();
            }
            Form::Call { callee, attached } => {
                match callee {
                    Some(symbol) => self.go_to(true, symbol),
                    None => self.word(CALL_REGISTER | register(0) << 5),
                }
                if let Some(claim) = attached {
                    // This one recognises its caller by the return address alone.
                    if claim != runtime::OBJC_CLAIM_AUTORELEASED_RETURN_VALUE {
                        self.word(HAND_OFF_MARKER);
                    }
                    self.go_to(true, claim);
                }
                self.add(STACK, STACK, -i64::from(word));
            }
            Form::TailCall(Some(symbol)) => self.go_to(false, symbol),
            Form::ShiftingTailCall { callee, shift } => {
                self.pop_frame_over_arguments(word as i32, shift);
                self.operation(&Form::TailCall(callee).with(0), operands, Rest::default())?;
            }
            Form::Return => {
                self.add(STACK, STACK, word.into());
                self.word(RETURN);
            }
            Form::TailCall(None) | Form::IndirectJump => self.word(BRANCH_TO_REGISTER | register(0) << 5),
            Form::Branch | Form::JumpTable => bail!("a branch stands before the end of its block"),
        }
        Ok(())
    }

    fn branch(&mut self, operation: &Operation, operands: &[Location], is_inverted: bool, taken: Label, _: Label) {
        let jump = Jump(operation.word | operands.first().copied().map_or(0, number));
        self.buffer.jump(if is_inverted { jump.inverse() } else { jump }, taken);
    }

    fn jump_through_table(&mut self, operands: &[Location], table: Label, entry_bytes: u32) {
        const SCALED_WHOLE_INDEX: u32 = 7 << 12;
        let entry = load(Type::integer(8 * entry_bytes)) | REGISTER_OFFSET | SCALED_WHOLE_INDEX;
        self.buffer.jump(Jump(LABEL_ADDRESS | 16), table);
        self.word(with_fields(entry, &[SCRATCH, 16, number(operands[0])]));
        self.word(with_fields(ADD | SUBTRACT | WIDE | Self::UNIT_LOG2 << 10, &[16, 16, SCRATCH]));
        self.word(BRANCH_TO_REGISTER | 16 << 5);
    }

    fn mobility(operation: &Operation) -> Mobility {
        match operation.form {
            Form::Fields { .. }
            | Form::Tied
            | Form::Access { .. }
            | Form::Pair { .. }
            | Form::Address { .. }
            | Form::Constant(_) => Mobility::Plain,
            Form::Call { callee: Some(_), attached: None } if operation.word == 0 => Mobility::Call,
            Form::Return | Form::TailCall(_) => Mobility::Exit,
            _ => Mobility::Fixed,
        }
    }

    fn geometry(&self) -> Geometry {
        self.frame.geometry()
    }

    fn finish(self) -> (Buffer, u32) {
        (self.buffer, self.frame.unwind_encoding)
    }
}

/// How one function goes to another.
pub struct Calling;

impl Linkage for Calling {
    type Jump = Jump;
    const CALL_BYTES: u32 = 4;
    const RETURN: &[u8] = &RETURN.to_le_bytes();
    const UNWIND_ENCODING: u32 = frame::WITHOUT_FRAME;
    const ALIGNMENT_LOG2: u8 = 2;

    fn go_to(buffer: &mut Buffer, symbol: SymbolId, is_call: bool) {
        let target = RelocationTarget::Place(Place::Symbol(symbol));
        buffer.relocate(Relocation {
            offset: 0,
            kind: BRANCH_RELOCATION,
            is_relative: true,
            size_log2: 2,
            target,
            addend: 0,
        });
        buffer.raw(&(BRANCH | if is_call { LINK } else { 0 }).to_le_bytes());
        buffer.instructions += 1;
    }

    fn turn_call_into_jump(call: &mut [u8]) {
        call.copy_from_slice(&BRANCH.to_le_bytes());
    }
}
