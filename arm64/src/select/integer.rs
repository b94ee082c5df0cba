//! Integer arithmetic, with shifts and extensions folded into the second operand.

use super::{Selector, Source};
use crate::encode::*;
use crate::operation::{Base, Effect, Form};
use thinweld_codegen::machine::{Operand, Register, Role};
use thinweld_codegen::selection::Values;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Opcode, Overflow, Type, Value};

const LOW_WORD: Type = Type::I32;

fn shift_of(opcode: Opcode) -> Option<Shift> {
    [(ShiftLeft, Shift::Left), (ShiftRightLogical, Shift::RightLogical), (ShiftRightArithmetic, Shift::RightArithmetic)]
        .into_iter()
        .find_map(|(other, shift)| (other == opcode).then_some(shift))
}

/// How many low bits a mask keeps, if it keeps only such.
fn low_bits(mask: u64) -> Option<u32> {
    (mask != 0 && mask & mask.wrapping_add(1) == 0).then_some(mask.count_ones())
}

impl Selector<'_, '_> {
    fn can_fold(&self, value: Value) -> bool {
        self.out.use_count(value) == 1 && !self.function[value].opcode.is_floating() && self.out.is_nearby(value)
    }

    /// The input of an extension, whether it is signed, and how many bits it takes.
    pub(super) fn as_extension(&self, value: Value) -> Option<(Value, bool, u32)> {
        let instruction = &self.function[value];
        let input = instruction.slots[0];
        let length = match instruction.opcode {
            ZeroExtend | SignExtend => self.function[input].ty.bits(),
            And => low_bits(self.function.as_constant(instruction.slots[1])?)?,
            _ => return None,
        };
        // An extending load does it for free.
        let is_free = instruction.opcode != And
            && (self.function[input].opcode == Load
                || instruction.opcode == ZeroExtend && self.out.is_zero_extended(input, instruction.ty.bits()));
        (!is_free && self.out.is_nearby(value)).then_some((input, instruction.opcode == SignExtend, length))
    }

    /// A shift by a constant that a second operand can do: its input, and its bits in the instruction.
    fn as_shifted(&self, value: Value) -> Option<(Value, u32)> {
        let (ty, opcode) = (self.function[value].ty, self.function[value].opcode);
        let shift = shift_of(opcode).filter(|&shift| shift == Shift::Left || ty.bits() >= 32)?;
        let (input, amount) = self.function.with_constant(value, opcode).filter(|found| found.1 < ty.bits().into())?;
        (self.can_fold(value) || shift == Shift::Left && amount <= 4 && self.out.is_nearby(value))
            .then_some((input, (shift as u32) << 22 | (amount as u32) << 10))
    }

    /// Likewise an extension of 8, 16 or 32 bits and a small shift left, for an addition.
    fn as_extended(&self, value: Value) -> Option<(Value, u32)> {
        let (extension, amount) = self.out.as_scaled(value, 4).unwrap_or((value, 0));
        let (input, is_signed, length @ (8 | 16 | 32)) = self.as_extension(extension)? else { return None };
        Some((input, ADD_EXTENDED | u32::from(is_signed) << 15 | (length.ilog2() - 3) << 13 | u32::from(amount) << 10))
    }

    pub(super) fn folds_as_second(&self, value: Value) -> bool {
        self.function.as_constant(value).is_some()
            || self.as_shifted(value).or_else(|| self.as_extended(value)).is_some()
    }

    /// Adds, subtracts or compares. `mode` has `SUBTRACT` and `SET_FLAGS`; without a result only flags are set.
    pub(super) fn add_to(&mut self, mode: u32, result: Option<Operand>, left: Source, right: Value) {
        let mode = mode | width(self.function[right].ty) | if result.is_none() { ZERO } else { 0 };
        let effect =
            if mode & SET_FLAGS == 0 { Effect::None } else { result.map_or(Effect::Compares, |_| Effect::SetsFlags) };
        // In these two forms the first register would be the stack pointer and not zero.
        if left.is_some()
            && let Some(word) = self.function.as_signed_constant(right).and_then(add_immediate)
        {
            return self.instruction(word ^ mode, effect, result, &[left]);
        }
        let (input, bits) =
            self.as_extended(right).filter(|_| left.is_some()).or_else(|| self.as_shifted(right)).unwrap_or((right, 0));
        let second = self.source(input);
        self.instruction(ADD | mode | bits, effect, result, &[left, second]);
    }

    fn add(&mut self, mode: u32, result: Register, mut left: Value, mut right: Value) {
        let needs_register = self.function.as_signed_constant(right).is_some_and(|it| add_immediate(it).is_none());
        let is_product = self.as_product(left).is_some();
        if mode == 0
            && (is_product && needs_register
                || (is_product || self.folds_as_second(left)) && !self.folds_as_second(right))
        {
            (left, right) = (right, left);
        }
        if let (Some(slot), Some(offset), 0) = (self.function.as_slot(left), self.out.small_constant(right), mode) {
            self.out.use_slot(slot);
            return self.out.emit(
                Form::Address { base: Base::Slot(slot), offset: offset as i32 }.with(0),
                &[Role::Define.of(result)],
            );
        }
        let orders = [(left, right), (right, left)].into_iter().take(if mode == 0 { 2 } else { 0 });
        let is_bit = |bit: Value| self.out.can_absorb(bit, ZeroExtend) && self.is_own_test(self.function[bit].slots[0]);
        if let Some((other, bit)) = orders.into_iter().find(|order| is_bit(order.1)) {
            let (wide, other) = (width(self.function[other].ty), self.source(other));
            let condition = self.test(self.function[bit].slots[0], 0).inverse();
            self.define(SELECT | INCREMENT | wide | condition.0 << 12, result, &[other, other]);
            return;
        }
        let left = self.source(left);
        match self.as_product(right) {
            Some(factors) => self.multiply(if mode == 0 { 0 } else { MULTIPLY_SUBTRACT }, result, factors, left),
            None => self.add_to(mode, Some(Role::Define.of(result)), left, right),
        }
    }

    fn as_product(&self, value: Value) -> Option<[Value; 2]> {
        let [first, second, _] = self.function[value].slots;
        (self.function[value].opcode == Multiply && self.can_fold(value)).then_some([first, second])
    }

    fn multiply(&mut self, mode: u32, result: Register, factors: [Value; 2], addend: Source) {
        let ty = self.function[factors[0]].ty;
        let narrow = |factor: Value, opcode: Opcode| match self.function.as_constant(factor) {
            Some(constant) => (constant < 1 << 31).then_some(factor),
            None => Some(self.function[factor].slots[0])
                .filter(|&input| self.function[factor].opcode == opcode && self.function[input].ty == LOW_WORD),
        };
        let long = [(SignExtend, 0x9b20_0000), (ZeroExtend, 0x9ba0_0000)]
            .into_iter()
            .find_map(|(opcode, word)| Some((word, [narrow(factors[0], opcode)?, narrow(factors[1], opcode)?])));
        let (word, factors) = long.filter(|_| ty == Type::I64).unwrap_or((MULTIPLY_ADD | width(ty), factors));
        let [left, right] = factors.map(|factor| self.source(factor));
        self.define(word | mode, result, &[left, right, addend]);
    }

    /// `word` is `AND`, `OR`, `XOR` or `TEST`.
    pub(super) fn logical(&mut self, word: u32, result: Option<Register>, mut left: Value, mut right: Value) {
        let ty = self.function[left].ty;
        let word = word | width(ty) | if result.is_none() { ZERO } else { 0 };
        let (effect, result) =
            (result.map_or(Effect::Compares, |_| Effect::None), result.map(|result| Role::Define.of(result)));
        let complemented = |value: Value| {
            let (input, mask) = self.function.with_constant(value, Xor)?;
            (ty != Type::I1 && mask == thinweld_ir::integer::mask(ty.bits()) && self.can_fold(value)).then_some(input)
        };
        let folds = |value: Value| complemented(value).is_some() || self.as_shifted(value).is_some();
        if folds(left) && !folds(right) && self.function.as_constant(right).is_none() {
            (left, right) = (right, left);
        }
        let (right, invert) = complemented(right).map_or((right, 0), |input| (input, INVERT));
        if let Some(word) =
            self.function.as_constant(right).filter(|_| invert == 0).and_then(|mask| logical_immediate(word, mask))
        {
            let left = self.source(left);
            return self.instruction(word, effect, result, &[left]);
        }
        let (right, shift) = self.as_shifted(right).unwrap_or((right, 0));
        let sources = [self.source(left), self.source(right)];
        self.instruction(word | invert | shift, effect, result, &sources);
    }

    pub(super) fn integer(&mut self, value: Value) {
        let instruction = &self.function[value];
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);

        let (result, wide) = (self.out.register(value), width(ty));
        match opcode {
            Add | PointerAdd => self.add(0, result, first, second),
            Subtract => self.add(SUBTRACT, result, first, second),
            Multiply => match self.function.as_constant(second).map(|factor| factor.wrapping_sub(1)) {
                Some(rest) if rest.is_power_of_two() => {
                    let input = self.source(first);
                    self.define(ADD | wide | rest.ilog2() << 10, result, &[input, input]);
                }
                _ => self.multiply(0, result, [first, second], None),
            },
            And | Or if ty == Type::I1 && self.as_chain(value).is_some() => self.materialise(value),
            Or if self.insert_field(value, result) => {}
            And if self.extract_field(value, result) => {}
            Xor if ty != Type::I1 && self.function.as_signed_constant(second) == Some(-1) => {
                let input = self.source(first);
                self.define(OR | INVERT | wide, result, &[None, input]);
            }
            And => self.logical(AND, Some(result), first, second),
            Or => self.logical(OR, Some(result), first, second),
            Xor => self.logical(XOR, Some(result), first, second),
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => self.shift(value, result),
            FunnelShiftLeft | FunnelShiftRight => self.funnel(opcode == FunnelShiftLeft, result, first, second, third),
            MultiplyHighUnsigned => self.apply(MULTIPLY_HIGH_UNSIGNED, value),
            MultiplyHighSigned => self.apply(MULTIPLY_HIGH_SIGNED, value),
            DivideUnsigned => self.apply(DIVIDE_UNSIGNED | wide, value),
            DivideSigned => self.apply(DIVIDE_SIGNED | wide, value),
            RemainderUnsigned | RemainderSigned => {
                let [dividend, divisor] = [first, second].map(|operand| self.source(operand));
                let quotient = self.compute(
                    if opcode == RemainderSigned { DIVIDE_SIGNED } else { DIVIDE_UNSIGNED } | wide,
                    ty,
                    &[dividend, divisor],
                );
                self.define(MULTIPLY_ADD | MULTIPLY_SUBTRACT | wide, result, &[Some(quotient), divisor, dividend]);
            }
            CountLeadingZeros => self.apply(COUNT_LEADING_ZEROS | wide, value),
            BitReverse => self.apply(REVERSE_BITS | wide, value),
            ByteSwap => self.apply(reverse_bytes(ty), value),
            CountTrailingZeros => {
                let input = self.source(first);
                let reversed = self.compute(REVERSE_BITS | wide, ty, &[input]);
                self.define(COUNT_LEADING_ZEROS | wide, result, &[Some(reversed)]);
            }
            CountOnes => self.count_ones(result, first),
            Truncate => self.truncate(value),
            ZeroExtend | SignExtend => self.extend(opcode == SignExtend, result, first, ty),
            _ => self.out.refuse(format!("`{}` on {ty}", opcode.name())),
        }
    }

    /// `(x >> c) & mask` as one instruction.
    fn extract_field(&mut self, value: Value, result: Register) -> bool {
        let ty = self.function[value].ty;
        let field = self.function.with_constant(value, And).and_then(|(shifted, mask)| {
            let shifted =
                if self.function[shifted].opcode == Truncate { self.function[shifted].slots[0] } else { shifted };
            let (input, from) =
                self.function.with_constant(shifted, ShiftRightLogical).filter(|_| self.out.is_nearby(shifted))?;
            let available = u64::from(self.function[input].ty.bits()).checked_sub(from).filter(|&bits| bits > 0)?;
            Some((input, from as u32, low_bits(mask)?.min(available as u32).min(ty.bits())))
        });
        let Some((input, from, length)) = field else { return false };
        let (word, input) = (bit_field(false, width(self.function[input].ty), from, 0, length), self.source(input));
        self.define(word, result, &[input]);
        true
    }

    /// `(x & !field) | y`, where `y` is the low bits of something, moved into the field.
    fn insert_field(&mut self, value: Value, result: Register) -> bool {
        const KEEP_OTHER_BITS: u32 = 1 << 29;
        let (function, ty, [first, second, _]) = (self.function, self.function[value].ty, self.function[value].slots);
        let found = [(first, second), (second, first)].into_iter().find_map(|(kept, field)| {
            let (whole, mask) = function.with_constant(kept, And).filter(|_| self.can_fold(kept) && ty.bits() >= 32)?;
            let hole = !mask & thinweld_ir::integer::mask(ty.bits());
            let (start, length) = (hole.trailing_zeros(), low_bits(hole.checked_shr(hole.trailing_zeros())?)?);
            let (low, amount) = function.with_constant(field, ShiftLeft).unwrap_or((field, 0));
            let (bits, taken) = match function[low].opcode {
                ZeroExtend => (function[low].slots[0], function[function[low].slots[0]].ty.bits()),
                _ => function.with_constant(low, And).and_then(|(bits, mask)| Some((bits, low_bits(mask)?)))?,
            };
            (amount == start.into() && taken == length && self.can_fold(field)).then_some((whole, bits, start, length))
        });
        let Some((whole, bits, start, length)) = found else { return false };
        let (whole, bits) = (self.register(whole), self.register(bits));
        self.update(bit_field(true, width(ty), 0, start, length) | KEEP_OTHER_BITS, result, whole, &[bits]);
        true
    }

    fn shift(&mut self, value: Value, result: Register) {
        let instruction = &self.function[value];
        let (ty, [input, amount, _]) = (instruction.ty, instruction.slots);
        let (shift, wide) = (shift_of(instruction.opcode).unwrap_or(Shift::Left), width(ty));
        let Some(amount) = self.function.as_constant(amount).map(|amount| amount as u32 % ty.bits()) else {
            let sources = [self.source(input), self.source(self.out.shift_amount(amount, wide != 0))];
            self.define(SHIFT_BY_REGISTER | wide | (shift as u32) << 10, result, &sources);
            return;
        };
        let remaining = ty.bits() - amount;
        let (word, input) = match (shift, self.as_extension(input)) {
            (Shift::Left, Some((inner, is_signed, length))) => {
                (bit_field(is_signed, wide, 0, amount, length.min(remaining)), inner)
            }
            (Shift::Left, None) => (bit_field(false, wide, 0, amount, remaining), input),
            _ => match self.function.with_constant(input, ShiftLeft).filter(|_| self.can_fold(input)) {
                Some((inner, raised)) if raised <= amount.into() => {
                    (bit_field(shift == Shift::RightArithmetic, wide, amount - raised as u32, 0, remaining), inner)
                }
                _ => (bit_field(shift == Shift::RightArithmetic, wide, amount, 0, remaining), input),
            },
        };
        let input = self.source(input);
        self.define(word, result, &[input]);
    }

    fn funnel(&mut self, is_left: bool, result: Register, high: Value, low: Value, amount: Value) {
        let (ty, wide) = (self.function[high].ty, width(self.function[high].ty));
        let [high, low] = [high, low].map(|half| self.source(half));
        match self.function.as_constant(amount).map(|amount| amount as u32 % ty.bits()) {
            Some(0) if is_left => self.define(extract(wide, 0), result, &[low, high]),
            Some(amount) => {
                self.define(extract(wide, if is_left { ty.bits() - amount } else { amount }), result, &[high, low])
            }
            None => {
                let mut amount = self.source(self.out.shift_amount(amount, wide != 0));
                if is_left {
                    amount = Some(self.compute(ADD | SUBTRACT, ty, &[None, amount]));
                }
                self.define(SHIFT_BY_REGISTER | wide | (Shift::Rotate as u32) << 10, result, &[high, amount])
            }
        };
    }

    /// Does the addition or subtraction, and gives the condition under which it overflowed.
    pub(super) fn with_overflow(&mut self, value: Value, result: Option<Register>) -> Condition {
        let ([first, second, _], kind) = (self.function[value].slots, self.function[value].overflow());
        let subtracts = matches!(kind, Overflow::SubtractSigned | Overflow::SubtractUnsigned);
        let left = self.source(first);
        self.add_to(
            SET_FLAGS | if subtracts { SUBTRACT } else { 0 },
            result.map(|result| Role::Define.of(result)),
            left,
            second,
        );
        match kind {
            Overflow::AddUnsigned => Condition::CARRY,
            Overflow::SubtractUnsigned => Condition::CARRY.inverse(),
            _ => Condition::OVERFLOW,
        }
    }
}
