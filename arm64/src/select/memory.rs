//! Loads, stores, atomics and the stack.

use super::{Selector, Source};
use crate::convention;
use crate::encode::*;
use crate::operation::{Base, Effect, Form, PageKind};
use smallvec::SmallVec;
use thinweld_codegen::Addressing;
use thinweld_codegen::machine::{Operand, Register, Role};
use thinweld_codegen::selection::{Sum, Values};
use thinweld_ir::{AtomicOperation, Flags, Opcode, Ordering, Place, Type, Value};

/// What a relocation can add to a symbol.
pub const LARGEST_ADDEND: i64 = 1 << 22;

pub enum Address {
    Offset(Base, Option<Register>, i32),
    /// A base, an index, and the bits that say how the index is extended and scaled.
    Indexed(Register, Register, u32),
}

impl Selector<'_, '_> {
    pub(super) fn offset_from_base(&self, pointer: Value) -> Sum {
        self.out.gather(pointer, |value, is_constant| is_constant && self.out.belongs_in_address(value, true))
    }

    /// Zero comes from an integer register, whatever its type.
    pub(super) fn stored_type(&self, stored: Value) -> Type {
        let ty = self.function[stored].ty;
        if self.function.as_constant(stored) == Some(0) { Type::integer(8 * ty.bytes()) } else { ty }
    }

    pub(super) fn address(&mut self, pointer: Value, size_log2: u32) -> Address {
        let absorbs = |value, is_constant| {
            self.out.belongs_in_address(value, is_constant) && (is_constant || !self.out.is_offset(value))
        };
        if let Sum { base, index: Some((index, scale_log2)), displacement: 0 } = self.out.gather(pointer, absorbs)
            && let (index, scale_log2) = self
                .out
                .as_scaled(index, 4)
                .filter(|_| scale_log2 == 0 && size_log2 == 4)
                .unwrap_or((index, scale_log2))
            && (scale_log2 == 0 || u32::from(scale_log2) == size_log2)
        {
            let (index, extension) = match self.as_extension(index) {
                Some((input, is_signed, 32)) => (input, if is_signed { 6 } else { 2 }),
                _ => (index, 3),
            };
            return Address::Indexed(
                self.register(base),
                self.register(index),
                extension << 13 | u32::from(scale_log2 != 0) << 12,
            );
        }
        let Sum { base, displacement, .. } = self.offset_from_base(pointer);
        if let Some(slot) = self.function.as_slot(base) {
            self.out.use_slot(slot);
            return Address::Offset(Base::Slot(slot), None, displacement as i32);
        }
        // The instruction scales its offset within the page, so the address must be aligned.
        if let Some((symbol, offset)) = self.function.as_symbol(base)
            && let offset @ 0..LARGEST_ADDEND = offset.wrapping_add(displacement)
            && self.out.environment.addressing(symbol) == Addressing::Direct
            && offset.trailing_zeros().min(self.out.environment.alignment_log2(symbol).into()) >= size_log2
        {
            return Address::Offset(Base::Place(Place::Symbol(symbol), PageKind::Direct), None, offset as i32);
        }
        Address::Offset(Base::Register, Some(self.register(base)), displacement as i32)
    }

    /// Without `moved`, the word names its register already.
    pub(super) fn access(&mut self, word: u32, moved: Option<Operand>, address: Address, may_merge: bool) {
        match address {
            Address::Indexed(base, index, bits) => {
                self.instruction(word | REGISTER_OFFSET | bits, Effect::None, moved, &[Some(base), Some(index)])
            }
            Address::Offset(base, register, offset) => {
                let operands: SmallVec<[Operand; 2]> =
                    moved.into_iter().chain(register.map(|register| Role::Use.of(register))).collect();
                self.out.emit(Form::Access { base, offset, may_merge }.with(word), &operands);
            }
        }
    }

    pub(super) fn put(&mut self, ty: Type, value: Source, address: Address, may_merge: bool) {
        self.access(
            store(ty) | value.map_or(ZERO, |_| 0),
            value.map(|register| Role::Use.of(register)),
            address,
            may_merge,
        );
    }

    pub(super) fn load_into(&mut self, word: u32, result: Register, load: Value) {
        let address = self.address(self.function[load].slots[0], access_size_log2(word));
        self.access(word, Some(Role::Define.of(result)), address, self.function[load].is_plain_access());
    }

    pub(super) fn access_memory(&mut self, value: Value) {
        let instruction = &self.function[value];
        let [pointer, operand, _] = instruction.slots;
        let is_ordered = || instruction.access().ordering as u8 >= Ordering::Acquire as u8;
        match instruction.opcode {
            Opcode::Load | Opcode::Store if is_ordered() => self.access_in_order(value),
            Opcode::Load | Opcode::Store if self.access_in_pair(value) => {}
            Opcode::Store if self.clear_in_pair(value) => {}
            Opcode::Load => {
                let result = self.out.register(value);
                self.load_into(load(instruction.ty), result, value);
            }
            Opcode::Store => {
                let ty = self.function[operand].ty;
                let is_zero = self.function.as_constant(operand) == Some(0);
                let (address, stored) =
                    (self.address(pointer, ty.bytes().ilog2()), (!is_zero).then(|| self.register(operand)));
                self.put(self.stored_type(operand), stored, address, instruction.is_plain_access());
            }
            Opcode::AtomicUpdate => self.update_atomically(value),
            Opcode::CompareExchange => self.exchange(value),
            Opcode::Prefetch => {
                // For writing, then the cache level, then whether the data is kept.
                let kind = u32::from(instruction.detail & 4) << 2 | [1, 4, 2, 0][usize::from(instruction.detail & 3)];
                let base = Some(self.register(pointer));
                self.instruction(0xf980_0000 | kind, Effect::None, None, &[base]);
            }
            _ if instruction.flags.contains(Flags::SINGLE_THREAD) => {}
            _ => self.bare(if instruction.access().ordering == Ordering::Acquire { 0xd503_39bf } else { BARRIER }),
        }
    }

    fn access_in_order(&mut self, value: Value) {
        let (instruction, base) = (&self.function[value], Some(self.register(self.function[value].slots[0])));
        let moved = if instruction.opcode == Opcode::Load { value } else { instruction.slots[1] };
        let (ty, register) = (self.function[moved].ty, self.register(moved));
        let (size, between_classes) = (ty.bytes().ilog2() << 30, 0x1e26_0000 | super::float::precision(ty) | width(ty));
        if instruction.opcode == Opcode::Store {
            let bits =
                if ty.is_word() { register } else { self.compute(between_classes, Type::I64, &[Some(register)]) };
            self.instruction(0x089f_fc00 | size, Effect::None, Some(Role::Use.of(bits)), &[base]);
        } else if ty.is_word() {
            self.define(0x08df_fc00 | size, register, &[base]);
        } else {
            let bits = self.compute(0x08df_fc00 | size, Type::I64, &[base]);
            self.define(between_classes | 1 << 16, register, &[Some(bits)]);
        }
    }

    fn update_atomically(&mut self, value: Value) {
        use AtomicOperation::*;
        let instruction = &self.function[value];
        let (ty, access) = (instruction.ty, instruction.access());
        let (base, mut operand) = (Some(self.register(instruction.slots[0])), self.source(instruction.slots[1]));
        match access.operation {
            Subtract => operand = Some(self.compute(ADD | SUBTRACT | WIDE, ty, &[None, operand])),
            And => operand = Some(self.compute(OR | INVERT | WIDE, ty, &[None, operand])),
            _ => {}
        }
        let code = [8, 0, 0, 1, 0, 3, 2, 4, 5, 6, 7][access.operation as usize];
        let order = [0, 0, 0, 2, 1, 3, 3][access.ordering as usize];
        let old = self.out.result(value, 0, ty);
        self.define(0x3820_0000 | ty.bytes().ilog2() << 30 | order << 22 | code << 12, old, &[base, operand]);
    }

    fn exchange(&mut self, value: Value) {
        let [pointer, expected, new] = self.function[value].slots;
        let (ty, address) = (self.function[new].ty, self.register(pointer));
        let old = self.out.result(value, 0, ty);
        if ty.is_vector() {
            let halves = [(expected, 0), (expected, 1), (new, 0), (new, 1)].map(|(pair, lane)| {
                let half = self.out.temporary(Type::I64);
                self.extract_lane(half, pair, lane);
                Role::Use.of(half)
            });
            let written = [(); 3].map(|()| Role::DefineEarly.of(self.out.temporary(Type::I64)));
            let operands =
                [&written[..], &halves, &[Role::Use.of(address), Role::DefineEarly.of(convention::ISLAND)]].concat();
            self.out.emit(Form::ExchangePair.with(0), &operands);
            let low = self.compute(0x9e67_0000, ty, &[Some(written[0].register)]);
            self.insert_lane(old, low, Type::I64, written[1].register, 1);
        } else {
            let inputs =
                [self.comparable(expected, false), self.register(new), address].map(|input| Role::Use.of(input));
            let operation = Form::Exchange { is_one_instruction: self.has_atomics }.with(ty.bytes().ilog2() << 30);
            self.out.emit(operation, &[Role::DefineEarly.of(old), inputs[0], inputs[1], inputs[2]]);
        }
        if let Some(success) = self.out.demanded_result(value, 1) {
            self.set(Condition::EQUAL, success);
        }
    }

    fn address_of(&mut self, result: Register, base: Base, offset: u32) -> Register {
        self.out.emit(Form::Address { base, offset: offset as i32 }.with(0), &[Role::Define.of(result)]);
        result
    }

    pub(super) fn use_stack(&mut self, value: Value) {
        let (opcode, first) = (self.function[value].opcode, self.function[value].slots[0]);
        self.out.need_frame();
        self.out.tables().moves_stack_pointer |= matches!(opcode, Opcode::DynamicAllocate | Opcode::StackRestore);
        let result = self.out.result(value, 0, Type::POINTER);
        match opcode {
            Opcode::StackSave => _ = self.address_of(result, Base::Outgoing, 0),
            Opcode::StackRestore => {
                let saved = Some(self.register(first));
                self.instruction(ADD_IMMEDIATE | WIDE | STACK, Effect::None, None, &[saved]);
            }
            Opcode::DynamicAllocate => {
                let operands = [Role::DefineEarly.of(result), Role::Use.of(self.register(first))];
                self.out.emit(
                    Form::Allocate.with(1 << self.function[value].access().alignment_log2.clamp(4, 30)),
                    &operands,
                );
            }
            Opcode::VariadicStart => {
                let named = convention::arguments(&self.function.signature).stack_bytes.next_multiple_of(8);
                let (next, list) = (self.address_of(result, Base::Incoming, named), self.address(first, 3));
                self.put(Type::POINTER, Some(next), list, true);
            }
            _ => {
                // A frame record is the caller's frame pointer and then the return address.
                let outwards = std::iter::repeat_n(0, self.function[value].detail.into());
                let start = self.out.temporary(Type::POINTER);
                let mut current = self.address_of(start, Base::Frame, 0);
                for offset in outwards.chain((opcode == Opcode::ReturnAddress).then_some(1)) {
                    current = self.compute(
                        load(Type::POINTER) | SCALED_OFFSET | offset << 10,
                        Type::POINTER,
                        &[Some(current)],
                    );
                }
                self.out.alias(result, current);
            }
        }
    }
}
