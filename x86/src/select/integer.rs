//! Integer arithmetic and conversions.

use super::operands::Input;
use super::{Selector, size_of, wide_size_of};
use crate::operation::*;
use crate::registers::*;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::Sum;
use thinweld_codegen::selection::Values;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Opcode, Overflow, Type, Value};

/// Opcode extensions.
const ROTATE_LEFT: u8 = 0;
const ROTATE_RIGHT: u8 = 1;
const NOT: u8 = 2;
const NEGATE: u8 = 3;
const SHIFT_LEFT: u8 = 4;
const SHIFT_RIGHT: u8 = 5;
const SHIFT_ARITHMETIC: u8 = 7;

pub fn arithmetic_of(opcode: Opcode) -> Option<Arithmetic> {
    Some(match opcode {
        Add | PointerAdd => Arithmetic::Add,
        Subtract => Arithmetic::Subtract,
        And => Arithmetic::And,
        Or => Arithmetic::Or,
        Xor => Arithmetic::Xor,
        _ => return None,
    })
}

fn shift_by(extension: u8, size: u8, amount: u8) -> (Encoding, Immediate) {
    match amount {
        1 => (Encoding::integer(0, 0xd1, size).extended(extension), Immediate::NONE),
        _ => (Encoding::integer(0, 0xc1, size).extended(extension), Immediate::byte(amount)),
    }
}

pub fn negation(size: u8) -> (Encoding, Immediate) {
    (Encoding::integer(0, 0xf7, size).extended(NEGATE), Immediate::NONE)
}

impl Selector<'_, '_> {
    pub(super) fn integer(&mut self, value: Value) {
        let instruction = &self.function[value];
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);

        let (result, size) = (self.out.register(value), wide_size_of(ty));
        match opcode {
            Add | Subtract if self.count_by_carry(result, first, second, opcode == Subtract) => {}
            Add if self.count_by_carry(result, second, first, false) => {}
            _ if self.out.is_sum(value) => self.add(value, result),
            And if ty.bits() >= 32 && self.mask_bits(result, first, second) => {}
            Subtract | And | Or | Xor => self.arithmetic(opcode, result, first, second),
            Multiply => self.multiply(result, first, second),
            ShiftLeft => self.shift(SHIFT_LEFT, size, result, first, second),
            ShiftRightLogical => self.shift(SHIFT_RIGHT, size_of(ty), result, first, second),
            ShiftRightArithmetic => self.shift(SHIFT_ARITHMETIC, size_of(ty), result, first, second),
            FunnelShiftLeft if first == second => self.shift(ROTATE_LEFT, size_of(ty), result, first, third),
            FunnelShiftRight if first == second => self.shift(ROTATE_RIGHT, size_of(ty), result, first, third),
            FunnelShiftLeft => self.double_shift(0xa4, result, first, second, third),
            FunnelShiftRight => self.double_shift(0xac, result, second, first, third),
            MultiplyHighUnsigned | MultiplyHighSigned => {
                self.through_accumulator(if opcode == MultiplyHighSigned { 5 } else { 4 }, first, second);
                self.out.copy(&[(result, RDX)]);
            }
            DivideUnsigned | DivideSigned | RemainderUnsigned | RemainderSigned => {
                self.through_accumulator(
                    if matches!(opcode, DivideSigned | RemainderSigned) { 7 } else { 6 },
                    first,
                    second,
                );
                self.out.copy(&[(result, if matches!(opcode, DivideSigned | DivideUnsigned) { RAX } else { RDX })]);
            }
            CountLeadingZeros | CountTrailingZeros | CountOnes => self.count(value, result),
            ByteSwap => {
                let input = self.register(first);
                if ty == Type::I16 {
                    self.in_place(shift_by(ROTATE_LEFT, 2, 8), result, input);
                } else {
                    let operation = Operation::new(Form::InOpcode, Encoding::new(0, 1, 0xc8).sized(size));
                    self.out.emit(operation, &[Role::Define.of(result), Role::Tied.of(input)]);
                }
            }
            Truncate => self.truncate(value),
            ZeroExtend | SignExtend => self.extend(opcode == SignExtend, result, first, ty),
            _ => self.out.refuse(format!("`{}` on {ty}", opcode.name())),
        }
    }

    pub(super) fn widen(&mut self, is_signed: bool, result: Register, input: Value, to: Type) {
        let from = self.function[input].ty;
        if is_signed && from == Type::I1 {
            let bit = self.out.temporary(to);
            self.extend(false, bit, input, to);
            self.in_place(negation(wide_size_of(to)), result, bit);
        } else if !is_signed && self.out.is_zero_extended(input, to.bits()) {
            let input = self.register(input);
            self.out.alias(result, input);
        } else {
            let source = self.source(input, true);
            self.unary(Encoding::extend(is_signed, size_of(from), size_of(to)), result, &source);
        }
    }

    fn add(&mut self, value: Value, result: Register) {
        let ([first, second, _], size) = (self.function[value].slots, wide_size_of(self.function[value].ty));
        let sum = self
            .out
            .gather(value, |inner, _| inner == value || self.out.use_count(inner) == 1 && self.out.is_local(inner));
        let is_fixed = matches!(self.function[sum.base].opcode, StackSlot | Symbol);
        match (sum, self.immediate(second)) {
            (Sum { index: None, displacement, base }, _) if !is_fixed => {
                let input = self.register(base);
                self.add_constant(size, result, input, displacement as i32);
            }
            (_, Some(constant)) if !is_fixed && sum.displacement == 0 && sum.base == first => {
                let input = self.register(first);
                self.add_constant(size, result, input, constant);
            }
            (Sum { index: Some((index, 0)), displacement: 0, base }, _) if !is_fixed => {
                let encoding = Encoding::arithmetic(Arithmetic::Add, size);
                if self.is_foldable(base) || self.is_foldable(index) {
                    self.combine(encoding, true, result, base, index);
                } else {
                    let inputs = [self.register(base), self.register(index)];
                    self.commutative(Form::Add, encoding, result, inputs);
                }
            }
            _ => {
                let place = self.place(sum);
                self.unary(Encoding::LOAD_ADDRESS.sized(size), result, &place);
            }
        }
    }

    fn add_constant(&mut self, size: u8, result: Register, input: Register, constant: i32) {
        let operation =
            Operation::new(Form::Add, Encoding::LOAD_ADDRESS.sized(size)).with(Immediate::sized(constant, size));
        self.out.emit(operation, &[Role::Define.of(result), Role::Tied.of(input)]);
    }

    fn arithmetic(&mut self, opcode: Opcode, result: Register, first: Value, second: Value) {
        let (ty, kind) = (self.function[first].ty, arithmetic_of(opcode).unwrap_or(Arithmetic::Add));
        let size = wide_size_of(ty);
        if opcode == Subtract && self.function.as_constant(first) == Some(0) {
            let input = self.register(second);
            self.in_place(negation(size), result, input);
            return;
        }
        let (size, constant) = match (opcode, self.function.as_constant(second)) {
            (And, Some(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                let source = self.source(first, true);
                self.unary(Encoding::extend(false, mask.count_ones() as u8 / 8, 8), result, &source);
                return;
            }
            (And, Some(mask @ ..=0xffff_ffff)) => (4, Some(mask as i32)),
            _ => (size, self.immediate(second)),
        };
        let Some(constant) = constant else {
            return self.combine(Encoding::arithmetic(kind, size), opcode != Subtract, result, first, second);
        };
        let operation = match (opcode, constant) {
            (Xor, -1) => (Encoding::integer(0, 0xf7, size).extended(NOT), Immediate::NONE),
            _ => Encoding::arithmetic_immediate(kind, size, constant),
        };
        let input = self.register(first);
        self.in_place(operation, result, input);
    }

    /// `x & !y`, and the low bits of `x`, take one instruction with BMI.
    fn mask_bits(&mut self, result: Register, first: Value, second: Value) -> bool {
        let (function, ones) = (self.function, thinweld_ir::integer::mask(self.function[first].ty.bits()));
        let inner = |value: Value, opcode: Opcode| {
            function
                .with_constant(value, opcode)
                .filter(|found| found.1 == ones && self.out.is_nearby(value))
                .map(|found| found.0)
        };
        let amount = |shift: Option<Value>, shifted: u64| {
            let shift = Some(&function[shift?]).filter(|shift| shift.opcode == ShiftLeft && self.features.bmi2)?;
            (function.as_constant(shift.slots[0]) == Some(shifted)).then_some((0xf5, shift.slots[1]))
        };
        let found = [(first, second), (second, first)].into_iter().find_map(|(bits, mask)| {
            let complement = inner(mask, Xor).filter(|_| self.features.bmi && self.out.use_count(mask) == 1);
            let low = amount(inner(mask, Xor), ones).or_else(|| amount(inner(mask, Add), 1));
            Some((bits, low.or(complement.map(|mask| (0xf2, mask)))?))
        });
        let Some((bits, (opcode, other))) = found else { return false };
        let (other, source) = (self.register(other), self.source(bits, true));
        let operation = Operation::new(Form::Vex, Encoding::new(0, 2, opcode).sized(size_of(function[first].ty)));
        self.emit(operation, &[Role::Define.of(result), Role::Use.of(other)], &source);
        true
    }

    fn multiply(&mut self, result: Register, first: Value, second: Value) {
        let ty = self.function[first].ty;
        let size = wide_size_of(ty);
        let Some(factor) = self.immediate(second) else {
            return self.combine(Encoding::new(0, 1, 0xaf).sized(size), true, result, first, second);
        };
        let twos = factor.trailing_zeros().min(31) as u8;
        let odd @ (1 | 3 | 5 | 9) = factor >> twos else {
            let source = self.source(first, ty.bits() >= 32);
            let (opcode, immediate) = if i8::try_from(factor).is_ok() {
                (0x6b, Immediate::byte(factor as u8))
            } else {
                (0x69, Immediate::sized(factor, 4))
            };
            let operation = Operation::new(Form::Plain, Encoding::new(0, 0, opcode).sized(size)).with(immediate);
            return self.emit(operation, &[Role::Define.of(result)], &source);
        };
        let mut input = self.register(first);
        if odd != 1 {
            let multiple = if twos == 0 { result } else { self.out.temporary(ty) };
            let place = Input::indexed(Some(input), Some((input, odd.ilog2() as u8)), 0);
            input = self.unary(Encoding::LOAD_ADDRESS.sized(size), multiple, &place);
        }
        if input != result {
            self.in_place(shift_by(SHIFT_LEFT, size, twos), result, input);
        }
    }

    fn shift(&mut self, extension: u8, size: u8, result: Register, input: Value, amount: Value) {
        if let Some(amount) = self.function.as_constant(amount) {
            let (amount, input) = (amount as u8 & (8 * size - 1), self.register(input));
            match (extension, amount) {
                (SHIFT_LEFT, 1) => {
                    self.commutative(Form::Add, Encoding::arithmetic(Arithmetic::Add, size), result, [input; 2])
                }
                _ => self.in_place(shift_by(extension, size, amount), result, input),
            };
            return;
        }
        let amount = self.out.shift_amount(amount, size == 8);
        if self.features.bmi2 && size >= 4 && extension >= SHIFT_LEFT {
            let prefix = [0x66, 0xf2, 0, 0xf3][(extension - SHIFT_LEFT) as usize];
            let (amount, source) = (self.register(amount), self.source(input, self.function[input].ty.bits() >= 32));
            let operation = Operation::new(Form::Vex, Encoding::new(prefix, 2, 0xf7).sized(size));
            return self.emit(operation, &[Role::Define.of(result), Role::Use.of(amount)], &source);
        }
        let (input, amount) = (self.register(input), self.argument(amount));
        self.out.copy(&[(RCX, amount)]);
        let operation = Operation::new(Form::InPlace, Encoding::integer(0, 0xd3, size).extended(extension));
        self.out.emit(operation, &[Role::DefineEarly.of(result), Role::Tied.of(input), Role::Use.of(RCX)]);
    }

    fn double_shift(&mut self, opcode: u8, result: Register, kept: Value, filler: Value, amount: Value) {
        let size = size_of(self.function[kept].ty);
        let operands = [
            Role::DefineEarly.of(result),
            Role::Tied.of(self.register(kept)),
            Role::Use.of(self.register(filler)),
            Role::Use.of(RCX),
        ];
        let operation = |opcode| Operation::new(Form::InPlaceWith, Encoding::new(0, 1, opcode).sized(size));
        if let Some(amount) = self.function.as_constant(amount) {
            return self.out.emit(operation(opcode).with(Immediate::byte(amount as u8)), &operands[..3]);
        }
        let amount = self.argument(self.out.shift_amount(amount, size == 8));
        self.out.copy(&[(RCX, amount)]);
        self.out.emit(operation(opcode + 1), &operands);
    }

    /// A multiplication (extension 4 or 5) or division (6 or 7) that leaves its results in `rax` and `rdx`.
    fn through_accumulator(&mut self, extension: u8, first: Value, second: Value) {
        let size = size_of(self.function[first].ty);
        let (first, second) = if extension < 6 && self.function.as_constant(second).is_some() {
            (second, first)
        } else {
            (first, second)
        };
        let (source, input) = (self.source(second, true), self.argument(first));
        self.out.copy(&[(RAX, input)]);
        match extension {
            6 => self.out.emit(Operation::pseudo(Form::Constant(0)), &[Role::Define.of(RDX)]),
            7 => self.out.emit(
                Operation::new(Form::Bare, Encoding::new(0, 0, 0x99).sized(size)),
                &[Role::Define.of(RDX), Role::Use.of(RAX)],
            ),
            _ => {}
        }
        let implied = [Role::Use.of(RDX), Role::Use.of(RAX), Role::Define.of(RAX), Role::Define.of(RDX)];
        let operation = Operation::new(Form::Extended, Encoding::integer(0, 0xf7, size).extended(extension));
        self.emit_implying(operation, &[], &source, &implied[usize::from(extension < 6)..], 0);
    }

    /// Does the arithmetic, and gives the condition under which it overflowed.
    pub(super) fn with_overflow(&mut self, value: Value, result: Option<Register>) -> Condition {
        let ([first, second, _], kind) = (self.function[value].slots, self.function[value].overflow());
        let ty = self.function[first].ty;
        let result = result.unwrap_or_else(|| self.out.temporary(ty));
        if kind == Overflow::MultiplyUnsigned {
            self.through_accumulator(4, first, second);
            self.out.copy(&[(result, RAX)]);
            return Condition::OVERFLOW;
        }
        let arithmetic =
            if kind as u8 >= Overflow::SubtractSigned as u8 { Arithmetic::Subtract } else { Arithmetic::Add };
        let left = self.register(first);
        match (kind, self.immediate(second)) {
            (Overflow::MultiplySigned, _) => {
                let source = self.source(second, false);
                self.binary((Encoding::new(0, 1, 0xaf).sized(size_of(ty)), Immediate::NONE), result, left, &source)
            }
            (_, Some(constant)) => {
                self.in_place(Encoding::arithmetic_immediate(arithmetic, size_of(ty), constant), result, left)
            }
            (_, None) => {
                let source = self.source(second, false);
                self.binary((Encoding::arithmetic(arithmetic, size_of(ty)), Immediate::NONE), result, left, &source)
            }
        };
        if matches!(kind, Overflow::AddUnsigned | Overflow::SubtractUnsigned) {
            Condition::BELOW
        } else {
            Condition::OVERFLOW
        }
    }

    fn count(&mut self, value: Value, result: Register) {
        let instruction = &self.function[value];
        let (opcode, ty, size) = (instruction.opcode, instruction.ty, size_of(instruction.ty));
        let ignores_zero = instruction.flags.contains(Flags::ZERO_IS_POISON);
        let source = self.source(instruction.slots[0], true);
        // An older processor reads `tzcnt` as `bsf`, which agrees on everything but zero.
        let (code, is_direct) = match opcode {
            CountOnes => (0xb8, true),
            CountTrailingZeros => (0xbc, self.features.bmi || ignores_zero),
            _ => (0xbd, self.features.lzcnt),
        };
        if is_direct {
            self.unary(Encoding::new(0xf3, 1, code).sized(size), result, &source);
            return;
        }
        let is_leading = opcode == CountLeadingZeros;
        let mut position = self.out.temporary(ty);
        self.unary(Encoding::new(0, 1, code).sized(size), position, &source);
        if !ignores_zero {
            let for_zero = if is_leading { 2 * ty.bits() - 1 } else { ty.bits() };
            let for_zero = self.out.make(ty, Operation::pseudo(Form::Constant(for_zero.into())));
            let chosen = if is_leading { self.out.temporary(ty) } else { result };
            position = self.move_if(Condition::EQUAL, size, chosen, for_zero, position);
        }
        if is_leading {
            self.in_place(Encoding::arithmetic_immediate(Arithmetic::Xor, 4, ty.bits() as i32 - 1), result, position);
        }
    }
}
