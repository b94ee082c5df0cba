//! Turns values into operands: registers, immediates, addresses, and loads folded into their user.

use super::Selector;
use crate::operation::*;
use smallvec::{SmallVec, smallvec};
use thinweld_codegen::Addressing;
use thinweld_codegen::machine::{Class, Operand, Register, Role};
use thinweld_codegen::selection::{Floating, LARGEST_SYMBOL_OFFSET, Selection, Sum, Values};
use thinweld_ir::{Place, Slot, SymbolId, Type, Value};

/// What goes into the register-or-memory field.
#[derive(Clone, Default)]
pub struct Input {
    pub memory: Option<Memory>,
    pub operands: SmallVec<[Operand; 2]>,
}

impl Input {
    /// A value that may also be read from its spill slot.
    pub fn anywhere(register: Register) -> Input {
        Input { memory: None, operands: smallvec![Role::UseAnywhere.of(register)] }
    }

    pub fn in_register(register: Register) -> Input {
        Input { memory: None, operands: smallvec![Role::Use.of(register)] }
    }

    pub fn at(base: Base, displacement: i32) -> Input {
        Input { memory: Some(Memory::at(base, displacement)), operands: SmallVec::new() }
    }

    pub fn indexed(base: Option<Register>, index: Option<(Register, u8)>, displacement: i32) -> Input {
        let memory = Memory {
            base: base.map_or(Base::None, |_| Base::Register),
            scale_log2: index.map(|index| index.1),
            displacement,
        };
        let registers = base.into_iter().chain(index.map(|index| index.0));
        Input { memory: Some(memory), operands: registers.map(|register| Role::Use.of(register)).collect() }
    }

    pub fn offset(&self, offset: u32) -> Input {
        let memory = self.memory.map(|memory| Memory { displacement: memory.displacement + offset as i32, ..memory });
        Input { memory, operands: self.operands.clone() }
    }
}

impl Selector<'_, '_> {
    pub(super) fn emit(&mut self, operation: Operation, leading: &[Operand], source: &Input) {
        self.emit_implying(operation, leading, source, &[], 0);
    }

    pub(super) fn emit_implying(
        &mut self,
        operation: Operation,
        leading: &[Operand],
        source: &Input,
        implied: &[Operand],
        clobbers: u64,
    ) {
        let operands: SmallVec<[Operand; 12]> =
            leading.iter().chain(&source.operands).chain(implied).copied().collect();
        let encoding = self.sized_for_vectors(operation.encoding);
        self.out.emit_clobbering(Operation { encoding, memory: source.memory, ..operation }, &operands, clobbers);
    }

    /// For an instruction on this register. The VEX form overwrites no input, and reads memory at any alignment.
    pub(super) fn prefers_vex(&self, encoding: Encoding, register: Register) -> bool {
        self.features.avx && self.out.class(register) == Class::Float && encoding.has_vex_form()
    }

    fn sized_for_vectors(&self, encoding: Encoding) -> Encoding {
        encoding.widened(encoding.is_wide || self.is_wide && encoding.has_vex_form())
    }

    /// For an instruction whose result is in the source field.
    pub(super) fn move_out(&mut self, operation: Operation, input: Register, result: Register) {
        self.emit(operation, &[Role::Use.of(input), Role::Define.of(result)], &Input::default());
    }

    pub(super) fn bare(&mut self, encoding: Encoding) {
        self.out.emit(Operation::new(Form::Bare, encoding), &[]);
    }

    /// `result = encoding(source)`.
    pub(super) fn unary(&mut self, encoding: Encoding, result: Register, source: &Input) -> Register {
        self.emit(Operation::new(Form::Plain, encoding), &[Role::Define.of(result)], source);
        result
    }

    pub(super) fn put(&mut self, ty: Type, value: Register, place: &Input) {
        self.emit(Operation::new(Form::Plain, Encoding::store(ty)), &[Role::Use.of(value)], place);
    }

    /// `result = left encoding source`.
    pub(super) fn binary(
        &mut self,
        operation: (Encoding, Immediate),
        result: Register,
        left: Register,
        source: &Input,
    ) -> Register {
        let is_repeated =
            source.memory.is_none() && source.operands[0].register == left && self.out.class(result) == Class::Float;
        let (form, leading) = match self.prefers_vex(operation.0, result) {
            true => (Form::Vex, [Role::Define.of(result), Role::Use.of(left)]),
            false if is_repeated => (Form::TwoAddress, [Role::Define.of(result), Role::Tied.of(left)]),
            false => (Form::TwoAddress, [Role::DefineEarly.of(result), Role::Tied.of(left)]),
        };
        self.emit(Operation::new(form, operation.0).with(operation.1), &leading, source);
        result
    }

    pub(super) fn in_place(&mut self, operation: (Encoding, Immediate), result: Register, input: Register) -> Register {
        let (form, role) = if self.prefers_vex(operation.0, result) {
            (Form::VexInPlace, Role::Use)
        } else {
            (Form::InPlace, Role::Tied)
        };
        self.out.emit(
            Operation::new(form, self.sized_for_vectors(operation.0)).with(operation.1),
            &[Role::Define.of(result), role.of(input)],
        );
        result
    }

    pub(super) fn commutative(
        &mut self,
        form: Form,
        encoding: Encoding,
        result: Register,
        inputs: [Register; 2],
    ) -> Register {
        let operands = [Role::Define.of(result), Role::Commuted.of(inputs[0]), Role::Commuted.of(inputs[1])];
        self.out.emit(Operation::new(form, encoding), &operands);
        result
    }

    /// A two-operand instruction on values. A commutative one folds whichever side is a load.
    pub(super) fn combine(
        &mut self,
        encoding: Encoding,
        is_commutative: bool,
        result: Register,
        mut left: Value,
        mut right: Value,
    ) {
        if is_commutative && self.is_foldable(left) && !self.is_foldable(right) {
            (left, right) = (right, left);
        }
        let left = self.register(left);
        // Narrow arithmetic works on 32 bits, which is more than its operand in memory has.
        let may_fold = self.function[right].ty.bits() >= 32;
        match self.source(right, may_fold) {
            Input { memory: None, operands } if is_commutative && !self.prefers_vex(encoding, result) => {
                self.commutative(Form::Commutative, encoding, result, [left, operands[0].register])
            }
            source => self.binary((encoding, Immediate::NONE), result, left, &source),
        };
    }

    /// The constant as instructions of the value's size sign-extend it.
    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        match self.function[value].ty {
            Type::I1 => self.function.as_constant(value).map(|bit| bit as i32),
            ty if ty.is_word() => self.function.as_signed_constant(value)?.try_into().ok(),
            _ => None,
        }
    }

    pub(super) fn pooled(&mut self, bytes: &[u8]) -> Input {
        let copies = if self.is_wide && bytes.len() == 16 { 2 } else { 1 };
        Input::at(Base::Constant(self.out.pool(&bytes.repeat(copies))), 0)
    }

    /// Whether the value is in memory that its one user can read directly.
    pub(super) fn is_foldable(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        if instruction.opcode.is_floating() {
            return !instruction.ty.is_word()
                && self.out.constant_bytes(value).is_some_and(|bytes| bytes.iter().any(|&byte| byte != 0));
        }
        // Without VEX, packed instructions fault on unaligned memory.
        self.out.use_count(value) == 1
            && self.out.can_delay_load(value)
            && (instruction.ty.bits() <= 64 || instruction.access().alignment_log2 >= 4 || self.features.avx)
    }

    pub(super) fn source(&mut self, value: Value, may_fold: bool) -> Input {
        if !may_fold || !self.is_foldable(value) {
            return Input::anywhere(self.register(value));
        }
        match self.out.constant_bytes(value) {
            Some(bytes) => self.pooled(&bytes),
            None => self.address(self.function[value].slots[0]),
        }
    }

    pub(super) fn address(&mut self, pointer: Value) -> Input {
        self.place(self.out.gather(pointer, |value, is_constant| self.out.belongs_in_address(value, is_constant)))
    }

    pub(super) fn place(&mut self, sum: Sum) -> Input {
        let displacement = sum.displacement as i32;
        let index = sum.index.map(|(index, scale_log2)| (self.register(index), scale_log2));
        if let Some(slot) = self.function.as_slot(sum.base) {
            self.out.use_slot(slot);
            let input = Input::indexed(None, index, displacement);
            return Input { memory: input.memory.map(|memory| Memory { base: Base::Slot(slot), ..memory }), ..input };
        }
        if let Some((symbol, offset)) = self.function.as_symbol(sum.base)
            && index.is_none()
            && offset.unsigned_abs() < LARGEST_SYMBOL_OFFSET
            && self.out.environment.addressing(symbol) == Addressing::Direct
        {
            return Input::at(Base::Place(Place::Symbol(symbol), RelocationKind::Signed), displacement + offset as i32);
        }
        Input::indexed(Some(self.register(sum.base)), index, displacement)
    }
}

impl<'b> Values<'b> for Selector<'_, 'b> {
    type Operation = Operation;
    type Condition = Condition;

    fn selection(&mut self) -> &mut Selection<'b, Operation> {
        self.out
    }

    fn recipe(&mut self, value: Value) -> Option<Operation> {
        Some(match self.out.describe(value)? {
            Floating::Integer(bits) => Self::integer_recipe(bits),
            Floating::Other => {
                let (ty, bytes) = (self.function[value].ty, self.out.constant_bytes(value).unwrap_or_default());
                let idiom = |encoding: Encoding| Operation::new(Form::Idiom, encoding.widened(ty.bits() == 256));
                match () {
                    () if bytes.iter().all(|&byte| byte == 0) => idiom(Encoding::XOR_VECTOR),
                    () if bytes.iter().all(|&byte| byte == 0xff) => idiom(Encoding::packed(1, 0x76)),
                    () => Operation::new(Form::Plain, Encoding::load(ty))
                        .at(Memory::at(Base::Constant(self.out.pool(&bytes)), 0)),
                }
            }
            Floating::Literal(index) => address_of(Base::Constant(index), 0),
            Floating::Slot(slot) => Self::slot_recipe(slot, 0),
            Floating::Direct(place, offset) => address_of(Base::Place(place, RelocationKind::Signed), offset),
            Floating::Indirect(place, offset) => Operation::pseudo(Form::GotLoad)
                .at(Memory::at(Base::Place(place, RelocationKind::GotLoad), 0))
                .with(Immediate::sized(offset, 8)),
        })
    }

    fn integer_recipe(bits: u64) -> Operation {
        Operation::pseudo(Form::Constant(bits))
    }

    fn slot_recipe(slot: Slot, offset: i32) -> Operation {
        address_of(Base::Slot(slot), offset)
    }

    fn distant_address(&mut self, symbol: SymbolId, offset: i64) -> Register {
        self.address_at_run_time(symbol, offset)
    }

    fn extend(&mut self, is_signed: bool, result: Register, input: Value, to: Type) {
        self.widen(is_signed, result, input, to);
    }

    fn checked_arithmetic(&mut self, value: Value, result: Option<Register>) -> Condition {
        self.with_overflow(value, result)
    }

    fn set_if(&mut self, condition: Condition, result: Register) {
        self.set(condition, result);
    }

    fn lowest_bit(&mut self, result: Register, input: Register) {
        self.in_place(Encoding::arithmetic_immediate(Arithmetic::And, 4, 1), result, input);
    }
}

fn address_of(base: Base, offset: i32) -> Operation {
    Operation::new(Form::Plain, Encoding::LOAD_ADDRESS).at(Memory::at(base, offset))
}
