//! Turns values into operands: registers, immediates, addresses, and loads folded into their user.

use super::{Selector, size_of};
use crate::operation::*;
use smallvec::{SmallVec, smallvec};
use thinweld_codegen::Addressing;
use thinweld_codegen::machine::{Operand, Register, Role};
use thinweld_ir::{Flags, Opcode, Place, SymbolId, Type, Value};

/// Offsets from a symbol or a slot stay below this, so that adding the final place cannot overflow 32 bits.
const LARGEST_OFFSET: i64 = 1 << 28;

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

/// `base + (index << scale) + displacement`, still in terms of values.
#[derive(Clone, Copy)]
pub struct Sum {
    pub base: Value,
    pub index: Option<(Value, u8)>,
    pub displacement: i64,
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
        self.out.emit_clobbering(Operation { memory: source.memory, ..operation }, &operands, clobbers);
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
        let leading = [Role::DefineEarly.of(result), Role::Tied.of(left)];
        self.emit(Operation::new(Form::TwoAddress, operation.0).with(operation.1), &leading, source);
        result
    }

    pub(super) fn in_place(&mut self, operation: (Encoding, Immediate), result: Register, input: Register) -> Register {
        self.out.emit(
            Operation::new(Form::InPlace, operation.0).with(operation.1),
            &[Role::Define.of(result), Role::Tied.of(input)],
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
            Input { memory: None, operands } if is_commutative => {
                self.commutative(Form::Commutative, encoding, result, [left, operands[0].register])
            }
            source => self.binary((encoding, Immediate::NONE), result, left, &source),
        };
    }

    pub(super) fn same_as(&mut self, value: Value, source: Value) {
        let (result, source) = (self.out.register(value), self.register(source));
        self.out.alias(result, source);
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
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().next_power_of_two().max(4), 0);
        let constants = &mut self.tables.constants;
        let index = *self.tables.constant_indices.entry(padded).or_insert_with_key(|padded| {
            constants.push(padded.clone());
            constants.len() as u32 - 1
        });
        Input::at(Base::Constant(index), 0)
    }

    fn constant_bytes(&self, value: Value) -> Option<SmallVec<[u8; 16]>> {
        let scalar = |bits: u64| SmallVec::from_slice(&bits.to_le_bytes()[..size_of(self.function[value].ty) as usize]);
        self.function
            .as_constant(value)
            .map(scalar)
            .or_else(|| self.function.wide_bytes(value).map(SmallVec::from_slice))
    }

    /// How to make a floating value other than a parameter, if one operation can.
    fn recipe(&mut self, value: Value) -> Option<Operation> {
        let instruction = &self.function[value];
        let address_of =
            |base: Base, offset: i32| Operation::new(Form::Plain, Encoding::LOAD_ADDRESS).at(Memory::at(base, offset));
        Some(match instruction.opcode {
            Opcode::Constant | Opcode::Undefined if instruction.ty.is_word() => {
                Operation::pseudo(Form::Constant(instruction.immediate()))
            }
            Opcode::Constant | Opcode::WideConstant | Opcode::Undefined => {
                match self.constant_bytes(value).unwrap_or_default() {
                    bytes if bytes.iter().all(|&byte| byte == 0) => Operation::new(Form::Idiom, Encoding::XOR_VECTOR),
                    bytes if bytes.iter().all(|&byte| byte == 0xff) => {
                        Operation::new(Form::Idiom, Encoding::packed(1, 0x76))
                    }
                    bytes => Operation {
                        memory: self.pooled(&bytes).memory,
                        ..Operation::new(Form::Plain, Encoding::load(instruction.ty))
                    },
                }
            }
            Opcode::StackSlot => {
                let slot = self.function.as_slot(value)?;
                self.out.use_slot(slot);
                address_of(Base::Slot(slot), 0)
            }
            Opcode::BlockAddress => {
                let label = Place::Label {
                    function: SymbolId::from_u32(instruction.payload(0)),
                    label: instruction.payload(1),
                };
                address_of(Base::Place(label, RelocationKind::Signed), 0)
            }
            Opcode::Symbol => {
                let (symbol, offset) =
                    self.function.as_symbol(value).filter(|symbol| symbol.1.unsigned_abs() < LARGEST_OFFSET as u64)?;
                let place = |kind| Base::Place(Place::Symbol(symbol), kind);
                match self.environment.addressing(symbol) {
                    Addressing::Direct => address_of(place(RelocationKind::Signed), offset as i32),
                    Addressing::ThreadLocal => return None,
                    _ => Operation::pseudo(Form::GotLoad)
                        .at(Memory::at(place(RelocationKind::GotLoad), 0))
                        .with(Immediate::sized(offset as i32, 8)),
                }
            }
            _ => return None,
        })
    }

    fn is_computed(&self, value: Value) -> bool {
        let opcode = self.function[value].opcode;
        !opcode.is_floating() || opcode == Opcode::Parameter
    }

    pub(super) fn register(&mut self, value: Value) -> Register {
        if self.is_computed(value) {
            return self.out.register(value);
        }
        match (self.recipe(value), self.function.as_symbol(value)) {
            (Some(recipe), _) if matches!(recipe.form, Form::Constant(..=0xffff_ffff)) => {
                self.out.make(self.function[value].ty, recipe)
            }
            (Some(recipe), _) => self.out.make_outside_loop(value, recipe),
            (None, Some((symbol, offset))) => self.distant_address(symbol, offset),
            (None, None) => {
                self.refuse(format!("`{}` as an operand", self.function[value].opcode.name()));
                self.out.temporary(Type::I64)
            }
        }
    }

    /// For a value that only a copy or a phi reads.
    pub fn copy_source(&mut self, value: Value) -> Register {
        let instruction = &self.function[value];
        if self.is_computed(value) {
            return self.out.register(value);
        }
        if instruction.opcode == Opcode::Undefined && instruction.ty != Type::I1 {
            return self.out.recipe(instruction.ty, None);
        }
        let recipe = self.recipe(value);
        if recipe.is_none() {
            self.refuse("a thread-local or very distant address as the input of a phi");
        }
        self.out.recipe(instruction.ty, recipe)
    }

    /// For a value that a copy in this block reads.
    pub(super) fn argument(&mut self, value: Value) -> Register {
        let instruction = &self.function[value];
        // Making the address of a local at the copy spares it a register.
        if instruction.opcode == Opcode::PointerAdd
            && let (Some(slot), Some(offset)) =
                (self.function.as_slot(instruction.slots[0]), self.small_constant(instruction.slots[1]))
        {
            self.out.use_slot(slot);
            let recipe =
                Operation::new(Form::Plain, Encoding::LOAD_ADDRESS).at(Memory::at(Base::Slot(slot), offset as i32));
            return self.out.recipe(Type::POINTER, Some(recipe));
        }
        if instruction.opcode == Opcode::Symbol && self.recipe(value).is_none() {
            self.register(value)
        } else {
            self.copy_source(value)
        }
    }

    /// Whether the value is in memory that its one user can read directly.
    pub(super) fn is_foldable(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        if instruction.opcode.is_floating() {
            return !instruction.ty.is_word()
                && self.constant_bytes(value).is_some_and(|bytes| bytes.iter().any(|&byte| byte != 0));
        }
        // Packed SSE instructions fault on unaligned memory.
        self.out.use_count(value) == 1
            && self.out.can_delay_load(value)
            && (instruction.ty.bits() <= 64 || instruction.access().alignment_log2 >= 4)
    }

    pub(super) fn source(&mut self, value: Value, may_fold: bool) -> Input {
        if !may_fold || !self.is_foldable(value) {
            return Input::anywhere(self.register(value));
        }
        match self.constant_bytes(value) {
            Some(bytes) => self.pooled(&bytes),
            None => self.address(self.function[value].slots[0]),
        }
    }

    fn small_constant(&self, value: Value) -> Option<i64> {
        self.function.as_signed_constant(value).filter(|constant| constant.unsigned_abs() < LARGEST_OFFSET as u64 / 16)
    }

    pub(super) fn is_sum(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        matches!(instruction.opcode, Opcode::Add | Opcode::PointerAdd)
            || instruction.opcode == Opcode::Or && instruction.flags.contains(Flags::DISJOINT)
    }

    /// The operand and amount of a shift that an index can do.
    pub(super) fn as_scaled(&self, value: Value) -> Option<(Value, u8)> {
        let instruction = &self.function[value];
        let amount = match instruction.opcode {
            Opcode::ShiftLeft => self.function.as_constant(instruction.slots[1])?,
            Opcode::Multiply => self
                .function
                .as_constant(instruction.slots[1])
                .filter(|factor| factor.is_power_of_two())?
                .ilog2()
                .into(),
            _ => return None,
        };
        (amount <= 3 && self.out.is_nearby(value)).then_some((instruction.slots[0], amount as u8))
    }

    /// Absorbs additions into one address. `absorbs` decides for each, given whether it adds a constant.
    pub(super) fn gather(&self, root: Value, absorbs: impl Fn(Value, bool) -> bool) -> Sum {
        let mut sum = Sum { base: root, index: None, displacement: 0 };
        for _ in 0..4 {
            let [mut left, mut right, _] = self.function[sum.base].slots;
            if !self.is_sum(sum.base) {
                break;
            }
            if let Some(constant) = self.small_constant(right).filter(|_| absorbs(sum.base, true)) {
                sum = Sum { base: left, displacement: sum.displacement + constant, ..sum };
            } else if sum.index.is_none() && absorbs(sum.base, false) {
                if self.as_scaled(left).is_some() {
                    (left, right) = (right, left);
                }
                let (mut index, scale_log2) = self.as_scaled(right).unwrap_or((right, 0));
                if self.is_sum(index)
                    && self.out.use_count(index) == 1
                    && self.out.is_nearby(index)
                    && let Some(constant) = self.small_constant(self.function[index].slots[1])
                {
                    sum.displacement += constant << scale_log2;
                    index = self.function[index].slots[0];
                }
                sum = Sum { base: left, index: Some((index, scale_log2)), ..sum };
            } else {
                break;
            }
        }
        sum
    }

    pub(super) fn address(&mut self, pointer: Value) -> Input {
        // An address that is computed anyway is used as it is, unless that would only lengthen a dependency.
        let sum = self.gather(pointer, |value, is_constant| {
            let is_fixed = self.function[self.function[value].slots[0]].opcode == Opcode::StackSlot;
            let is_unshared = self.out.is_only_address(value);
            let is_local = self.out.is_local(value) && !self.out.feeds_phi(value);
            if is_constant { is_fixed || is_unshared || is_local } else { is_unshared && self.out.is_nearby(value) }
        });
        self.place(sum)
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
            && offset.unsigned_abs() < LARGEST_OFFSET as u64
            && self.environment.addressing(symbol) == Addressing::Direct
        {
            return Input::at(Base::Place(Place::Symbol(symbol), RelocationKind::Signed), displacement + offset as i32);
        }
        Input::indexed(Some(self.register(sum.base)), index, displacement)
    }
}
