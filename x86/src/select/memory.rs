//! Loads, stores and atomics, and the addresses of the stack and of thread-locals.

use super::integer::{arithmetic_of, negation};
use super::operands::Input;
use super::{Selector, size_of, x87};
use crate::operation::*;
use crate::registers::*;
use thinweld_codegen::Addressing;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::{Values, copy_pieces};
use thinweld_ir::{AtomicOperation, Attributes, Flags, Opcode, Ordering, Place, SymbolId, Type, Value};

impl Selector<'_, '_> {
    pub(super) fn access_memory(&mut self, value: Value) {
        let instruction = &self.function[value];
        let [pointer, operand, _] = instruction.slots;
        let is_sequential = || instruction.access().ordering == Ordering::SequentiallyConsistent;
        match instruction.opcode {
            Opcode::Load => {
                let (place, result) = (self.address(pointer), self.out.register(value));
                if instruction.ty == Type::F80 {
                    self.emit(Operation::new(Form::Extended, x87::LOAD_EXTENDED), &[], &place);
                    self.pop_x87(Type::F80, result);
                } else {
                    self.unary(Encoding::load(instruction.ty), result, &place);
                }
            }
            Opcode::Store if is_sequential() => {
                self.update_atomically(AtomicOperation::Exchange, None, pointer, operand)
            }
            Opcode::Store if instruction.is_plain_access() && self.update_in_memory(pointer, operand) => {}
            // These are three bytes shorter, and read the memory too.
            Opcode::Store
                if let Some(fill @ (0 | -1)) = self.immediate(operand)
                    && instruction.is_plain_access()
                    && self.function[operand].ty.bits() >= 32
                    && self.function.attributes.contains(Attributes::MINIMISE_SIZE) =>
            {
                let place = self.address(pointer);
                self.apply_to_memory(
                    if fill == 0 { Arithmetic::And } else { Arithmetic::Or },
                    operand,
                    &place,
                    |encoding| encoding,
                );
            }
            Opcode::Store => {
                let place = self.address(pointer);
                self.store(operand, &place);
            }
            Opcode::AtomicUpdate => {
                self.update_atomically(
                    instruction.access().operation,
                    self.out.demanded_result(value, 0),
                    pointer,
                    operand,
                );
            }
            Opcode::CompareExchange if self.function[operand].ty.is_vector() => self.exchange_pair(value),
            Opcode::CompareExchange => {
                let (place, new, expected) =
                    (self.address(pointer), self.register(instruction.slots[2]), self.argument(operand));
                self.out.copy(&[(RAX, expected)]);
                let operation = Operation::new(
                    Form::Plain,
                    Encoding::integer(1, 0xb1, size_of(self.function[operand].ty)).locked(),
                );
                self.emit_implying(
                    operation,
                    &[Role::Use.of(new)],
                    &place,
                    &[Role::Use.of(RAX), Role::Define.of(RAX)],
                    0,
                );
                self.out.demanded_result(value, 0).into_iter().for_each(|old| self.out.copy(&[(old, RAX)]));
                self.out.demanded_result(value, 1).into_iter().for_each(|success| self.set(Condition::EQUAL, success));
            }
            Opcode::Fence if is_sequential() && !instruction.flags.contains(Flags::SINGLE_THREAD) => {
                self.bare(Encoding::new(0, 1, 0xae).extended(0xf0));
            }
            Opcode::Prefetch => {
                let (place, level) = (self.address(pointer), [0, 3, 2, 1][instruction.detail as usize & 3]);
                self.emit(Operation::new(Form::Extended, Encoding::new(0, 1, 0x18).extended(level)), &[], &place);
            }
            // Weaker fences hold on this processor already.
            _ => {}
        }
    }

    pub(super) fn store(&mut self, mut value: Value, place: &Input) {
        if self.function[value].opcode == Opcode::Bitcast
            && matches!(self.function[value].ty.bits(), 32 | 64)
            && self.out.is_local(value)
        {
            value = self.function[value].slots[0];
        }
        let ty = self.function[value].ty;
        let bits = self.immediate(value).or_else(|| self.function.as_signed_constant(value)?.try_into().ok());
        if let Some(bits) = bits {
            let operation = Operation::new(Form::Extended, Encoding::integer(0, 0xc7, size_of(ty)));
            self.emit(operation.with(Immediate::sized(bits, size_of(ty))), &[], place);
        } else if ty == Type::F80 {
            self.push_x87(value);
            self.emit(Operation::new(Form::Extended, x87::STORE_EXTENDED), &[], place);
        } else {
            let register = self.register(value);
            self.put(ty, register, place);
        }
    }

    /// Does a load, an operation and a store to the same place as one instruction, if that is what they are.
    fn update_in_memory(&mut self, pointer: Value, value: Value) -> bool {
        let instruction = &self.function[value];
        let [first, second, _] = instruction.slots;
        let Some(kind) =
            arithmetic_of(instruction.opcode).filter(|_| instruction.ty.is_word() && self.out.use_count(value) == 1)
        else {
            return false;
        };
        let is_old = |load: Value| {
            self.function[load].opcode == Opcode::Load
                && self.is_foldable(load)
                && self.function[load].slots[0] == pointer
        };
        let operand = match () {
            () if is_old(first) => second,
            () if is_old(second) && kind != Arithmetic::Subtract => first,
            () => return false,
        };
        let place = self.address(pointer);
        self.apply_to_memory(kind, operand, &place, |encoding| encoding);
        true
    }

    fn apply_to_memory(&mut self, kind: Arithmetic, operand: Value, place: &Input, prefixed: fn(Encoding) -> Encoding) {
        let size = size_of(self.function[operand].ty);
        if let Some(constant) = self.immediate(operand) {
            let (encoding, immediate) = match (kind, constant) {
                (Arithmetic::Add, 1 | -1) => {
                    (Encoding::integer(0, 0xff, size).extended(u8::from(constant < 0)), Immediate::NONE)
                }
                _ => Encoding::arithmetic_immediate(kind, size, constant),
            };
            self.emit(Operation::new(Form::Extended, prefixed(encoding)).with(immediate), &[], place);
        } else {
            let operand = self.register(operand);
            self.emit(
                Operation::new(Form::Plain, prefixed(Encoding::arithmetic_to_memory(kind, size))),
                &[Role::Use.of(operand)],
                place,
            );
        }
    }

    fn update_atomically(&mut self, kind: AtomicOperation, result: Option<Register>, pointer: Value, operand: Value) {
        use AtomicOperation::*;
        let (ty, place) = (self.function[operand].ty, self.address(pointer));
        let direct = [
            (Add, Arithmetic::Add),
            (Subtract, Arithmetic::Subtract),
            (And, Arithmetic::And),
            (Or, Arithmetic::Or),
            (Xor, Arithmetic::Xor),
        ];
        if let Some(entry) = direct.iter().find(|entry| entry.0 == kind && result.is_none()) {
            return self.apply_to_memory(entry.1, operand, &place, Encoding::locked);
        }
        let (size, bits) = (size_of(ty), Type::integer(8 * ty.bytes()));
        let (mut operand, old, temporary) =
            (self.register(operand), self.out.temporary(bits), self.out.temporary(bits));

        if kind == Subtract {
            operand = self.in_place(negation(8), temporary, operand);
        } else if !ty.is_word() {
            operand = self.move_between_classes(temporary, operand, bits);
        }
        let encoding =
            if kind == Exchange { Encoding::integer(0, 0x87, size) } else { Encoding::integer(1, 0xc1, size).locked() };
        self.binary((encoding, Immediate::NONE), old, operand, &place);
        result.into_iter().for_each(|result| self.out.alias(result, old));
    }

    fn exchange_pair(&mut self, value: Value) {
        let [pointer, expected, new] = self.function[value].slots;
        let halves =
            [(RAX, expected, 0), (RDX, expected, 1), (RBX, new, 0), (RCX, new, 1)].map(|(register, pair, lane)| {
                let half = self.out.temporary(Type::I64);
                self.extract(half, pair, lane);
                (register, half)
            });
        let place = self.address(pointer);
        self.out.copy(&halves);
        let implied =
            [halves.map(|half| Role::Use.of(half.0)).as_slice(), &[Role::Define.of(RAX), Role::Define.of(RDX)]]
                .concat();
        self.emit_implying(
            Operation::new(Form::Extended, Encoding::integer(1, 0xc7, 8).extended(1).locked()),
            &[],
            &place,
            &implied,
            0,
        );
        let [low, high] = [(); 2].map(|()| self.out.temporary(Type::I64));
        self.out.copy(&[(low, RAX), (high, RDX)]);
        self.out.demanded_result(value, 1).into_iter().for_each(|success| self.set(Condition::EQUAL, success));
        if let Some(found) = self.out.demanded_result(value, 0) {
            let start = self.out.temporary(self.function[new].ty);
            self.move_between_classes(start, low, Type::F64);
            self.binary(
                (Encoding::packed(3, 0x22).sized(8), Immediate::byte(1)),
                found,
                start,
                &Input::in_register(high),
            );
        }
    }

    pub(super) fn copy_bytes(&mut self, to: &Input, from: &Input, length: u32) {
        const LONGEST_UNROLLED: u32 = 256;
        if length > LONGEST_UNROLLED {
            let [to, from] = [to, from].map(|place| {
                let address = self.out.temporary(Type::POINTER);
                self.unary(Encoding::LOAD_ADDRESS, address, place)
            });
            let count = self.out.recipe(Type::I64, Some(Operation::pseudo(Form::Constant(length.into()))));
            self.out.copy(&[(RDI, to), (RSI, from), (RCX, count)]);
            let repeated_move = Operation::new(Form::Bare, Encoding::new(0xf3, 0, 0xa4));
            return self.out.emit_clobbering(
                repeated_move,
                &[RDI, RSI, RCX].map(|register| Role::Use.of(register)),
                Register::set(&[RDI, RSI, RCX]),
            );
        }
        for (offset, ty) in copy_pieces(length) {
            let piece = self.out.temporary(ty);
            self.unary(Encoding::load(ty), piece, &from.offset(offset));
            self.put(ty, piece, &to.offset(offset));
        }
    }

    pub(super) fn find_storage(&mut self, value: Value) {
        let instruction = &self.function[value];
        let first = instruction.slots[0];
        if instruction.opcode == Opcode::StackRestore {
            self.out.tables().moves_stack_pointer = true;
            let saved = self.register(first);
            self.emit(Operation::pseudo(Form::RestoreStack), &[], &Input::anywhere(saved));
            return;
        }
        let result = self.out.register(value);
        match instruction.opcode {
            Opcode::ThreadLocalAddress => self.same_as(value, first),
            Opcode::StackSave => _ = self.unary(Encoding::LOAD_ADDRESS, result, &Input::at(Base::Outgoing, 0)),
            Opcode::DynamicAllocate => {
                self.out.tables().moves_stack_pointer = true;
                let (size, alignment) = (self.register(first), 1 << instruction.access().alignment_log2.clamp(4, 30));
                let operation = Operation::pseudo(Form::Allocate).with(Immediate::sized(alignment, 8));
                self.out.emit(operation, &[Role::DefineEarly.of(result), Role::UseAnywhere.of(size)]);
            }
            opcode => {
                self.out.need_frame();
                let mut frame = Input::at(Base::Frame, 0);
                for _ in 0..instruction.detail {
                    let outer = self.out.temporary(Type::POINTER);
                    frame = Input::indexed(Some(self.unary(Encoding::load(Type::POINTER), outer, &frame)), None, 0);
                }
                match opcode {
                    Opcode::FrameAddress => self.unary(Encoding::LOAD_ADDRESS, result, &frame),
                    _ => self.unary(Encoding::load(Type::POINTER), result, &frame.offset(8)),
                };
            }
        }
    }

    /// The address of a thread-local, or one too far from its symbol for a relocation to hold.
    pub(super) fn address_at_run_time(&mut self, symbol: SymbolId, offset: i64) -> Register {
        let (start, place) =
            (self.out.temporary(Type::POINTER), |kind| Input::at(Base::Place(Place::Symbol(symbol), kind), 0));
        if self.out.environment.addressing(symbol) == Addressing::ThreadLocal {
            // The descriptor starts with a function that keeps all other integer registers.
            self.unary(Encoding::load(Type::POINTER), RDI, &place(RelocationKind::ThreadLocal));
            let call = Operation::pseudo(Form::Call { callee: None, attached: None });
            self.emit_implying(
                call,
                &[],
                &Input::indexed(Some(RDI), None, 0),
                &[Role::Define.of(RAX)],
                RDI.bit() | ALL_XMM,
            );
            self.out.copy(&[(start, RAX)]);
        } else {
            self.unary(Encoding::load(Type::POINTER), start, &place(RelocationKind::GotLoad));
        }
        if offset == 0 {
            return start;
        }
        let (offset, sum) = (
            self.out.make(Type::I64, Operation::pseudo(Form::Constant(offset as u64))),
            self.out.temporary(Type::POINTER),
        );
        self.commutative(Form::Add, Encoding::arithmetic(Arithmetic::Add, 8), sum, [start, offset])
    }
}
