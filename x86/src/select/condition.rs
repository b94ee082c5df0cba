//! Comparisons and their users. Each user sets the flags again just before it reads them.

use super::operands::Input;
use super::{Selector, size_of, wide_size_of};
use crate::operation::*;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::{Test, Values, towards_zero};
use thinweld_ir::{FloatPredicate, Opcode, Predicate, Type, Value};

fn condition_of(predicate: Predicate) -> Condition {
    const CONDITIONS: [Condition; 10] = [
        Condition::EQUAL,
        Condition::NOT_EQUAL,
        Condition::ABOVE,
        Condition::ABOVE_OR_EQUAL,
        Condition::BELOW,
        Condition::BELOW_OR_EQUAL,
        Condition::GREATER,
        Condition::GREATER_OR_EQUAL,
        Condition::LESS,
        Condition::LESS_OR_EQUAL,
    ];
    CONDITIONS[predicate as usize]
}

impl Selector<'_, '_> {
    /// Sets the flags, and gives the condition under which the `i1` is true.
    fn test(&mut self, value: Value) -> Condition {
        let Test { value, is_inverted, is_exclusive } = self.out.as_test(value);
        let instruction = &self.function[value];
        let [first, second, _] = instruction.slots;
        let condition = match instruction.opcode {
            Opcode::Compare if self.out.is_nearby(value) || self.immediate(second).is_some() => {
                self.compare(value, is_exclusive)
            }
            Opcode::FloatCompare if self.out.is_nearby(value) => self.compare_floats(value, is_exclusive),
            Opcode::Project if self.function[first].opcode == Opcode::WithOverflow && self.out.is_local(first) => {
                self.with_overflow(first, None)
            }
            Opcode::Truncate => self.test_bits(first, 1, is_exclusive),
            _ => {
                let input = self.register(value);
                self.test_zero(1, input);
                Condition::NOT_EQUAL
            }
        };
        if is_inverted { condition.inverse() } else { condition }
    }

    fn test_zero(&mut self, size: u8, input: Register) {
        self.out.emit(Operation::new(Form::TestZero, Encoding::integer(0, 0x85, size)), &[Role::UseAnywhere.of(input)]);
    }

    /// Gives the condition under which some bit of the mask is set.
    fn test_bits(&mut self, value: Value, mask: i32, may_fold: bool) -> Condition {
        let source = self.source(value, may_fold);
        let size = match (size_of(self.function[value].ty), mask) {
            (_, 0..=0xff) => 1,
            (8, 0..) => 4,
            (size, _) => size,
        };
        self.emit(
            Operation::new(Form::Extended, Encoding::integer(0, 0xf7, size)).with(Immediate::sized(mask, size)),
            &[],
            &source,
        );
        Condition::NOT_EQUAL
    }

    /// Gives the condition under which `left & right` is not zero.
    fn test_common_bits(&mut self, left: Value, right: Value, may_fold: bool) -> Condition {
        let size = size_of(self.function[left].ty);
        let is_one = |value: Value| self.function.as_constant(value) == Some(1);
        let shifted = |value: Value, opcode: Opcode| {
            let [input, amount, _] = self.function[value].slots;
            (size >= 4 && self.out.can_absorb(value, opcode) && self.function.as_constant(amount).is_none())
                .then_some((input, amount))
        };
        let single_bit = [(left, right), (right, left)].into_iter().find_map(|(one, other)| {
            let lowered = shifted(one, Opcode::ShiftRightLogical).filter(|_| is_one(other));
            lowered.or(shifted(one, Opcode::ShiftLeft).filter(|shift| is_one(shift.0)).map(|shift| (other, shift.1)))
        });
        if let Some((bits, position)) = single_bit {
            let (bits, position) = (self.register(bits), self.register(self.out.shift_amount(position, size == 8)));
            self.emit(
                Operation::new(Form::Plain, Encoding::new(0, 1, 0xa3).sized(size)),
                &[Role::Use.of(position)],
                &Input::in_register(bits),
            );
            return Condition::BELOW;
        }
        if let Some(mask) = self.immediate(right) {
            return self.test_bits(left, mask, may_fold);
        }
        let (right, source) = (self.register(right), self.source(left, may_fold));
        self.emit(Operation::new(Form::Plain, Encoding::integer(0, 0x85, size)), &[Role::Use.of(right)], &source);
        Condition::NOT_EQUAL
    }

    fn compare(&mut self, value: Value, may_fold: bool) -> Condition {
        let ([mut left, mut right, _], mut predicate) = (self.function[value].slots, self.function[value].predicate());
        let size = size_of(self.function[left].ty);
        if self.immediate(left).is_some() || self.immediate(right).is_none() && self.is_foldable(left) {
            (left, right, predicate) = (right, left, predicate.swapped());
        }
        let Some(constant) = self.immediate(right) else {
            self.compare_values(left, right, may_fold);
            return condition_of(predicate);
        };
        if constant == 0
            && predicate.is_equality()
            && self.function[left].opcode == Opcode::And
            && self.out.use_count(left) == 1
            && self.out.is_nearby(left)
        {
            let [first, second, _] = self.function[left].slots;
            let condition = self.test_common_bits(first, second, may_fold);
            return if predicate == Predicate::Equal { condition.inverse() } else { condition };
        }
        if constant == 0
            && predicate.is_equality()
            && self.out.is_local(left)
            && let Some(condition) = self.test_vectors(left)
        {
            return if predicate == Predicate::Equal { condition.inverse() } else { condition };
        }
        let source = self.source(left, may_fold);
        let simple = match (predicate, constant) {
            (Predicate::Equal | Predicate::NotEqual, 0) => Some(condition_of(predicate)),
            (Predicate::SignedLess, 0) => Some(Condition::SIGN),
            (Predicate::SignedGreater, -1) => Some(Condition::SIGN.inverse()),
            _ => None,
        };
        if let (Some(condition), None) = (simple, source.memory) {
            self.test_zero(size, source.operands[0].register);
            return condition;
        }
        // Zero, and the largest byte, have shorter forms.
        let lower = towards_zero(predicate, constant.into()).filter(|lower| matches!(lower.1, 0 | 127));
        let (predicate, constant) = lower.map_or((predicate, constant), |(predicate, lower)| (predicate, lower as i32));
        self.compare_with_constant(size, &source, constant);
        condition_of(predicate)
    }

    /// Adds an unsigned comparison's truth to a number, or subtracts it, straight from the carry flag.
    pub(super) fn count_by_carry(&mut self, result: Register, number: Value, bit: Value, subtracts: bool) -> bool {
        use Predicate::*;
        let comparison = self.function[bit].slots[0];
        if !self.out.can_absorb(bit, Opcode::ZeroExtend) || !self.out.can_absorb(comparison, Opcode::Compare) {
            return false;
        }
        let ([left, right, _], predicate) = (self.function[comparison].slots, self.function[comparison].predicate());
        // The carry says that the first is below the second.
        let (first, second, constant) = match (predicate, self.immediate(right)) {
            (UnsignedLess | UnsignedGreaterOrEqual, constant) => (left, right, constant),
            (UnsignedGreater | UnsignedLessOrEqual, None) => (right, left, None),
            (_, Some(-1 | i32::MAX)) => return false,
            (UnsignedGreater | UnsignedLessOrEqual, Some(constant)) | (Equal | NotEqual, Some(constant @ 0)) => {
                (left, right, Some(constant + 1))
            }
            _ => return false,
        };
        let is_carry = match predicate {
            UnsignedLess | Equal => true,
            UnsignedGreater => constant.is_none(),
            UnsignedLessOrEqual => constant.is_some(),
            _ => false,
        };
        let (input, size) = (self.register(number), size_of(self.function[left].ty));
        match constant {
            Some(constant) => {
                let source = self.source(first, true);
                self.compare_with_constant(size, &source, constant)
            }
            None => self.compare_values(first, second, true),
        }
        let kind = if is_carry == subtracts { Arithmetic::SubtractWithBorrow } else { Arithmetic::AddWithCarry };
        let size = wide_size_of(self.function[number].ty);
        self.in_place(Encoding::arithmetic_immediate(kind, size, if is_carry { 0 } else { -1 }), result, input);
        true
    }

    fn compare_values(&mut self, left: Value, right: Value, may_fold: bool) {
        let encoding = Encoding::arithmetic(Arithmetic::Compare, size_of(self.function[left].ty));
        let (left, source) = (self.register(left), self.source(right, may_fold));
        self.emit(Operation::new(Form::Plain, encoding), &[Role::Use.of(left)], &source);
    }

    fn compare_with_constant(&mut self, size: u8, source: &Input, constant: i32) {
        let (encoding, immediate) = Encoding::arithmetic_immediate(Arithmetic::Compare, size, constant);
        self.emit(Operation::new(Form::Extended, encoding).with(immediate), &[], source);
    }

    /// Unordered operands set the flags as if they were both equal and below.
    fn compare_floats(&mut self, value: Value, may_fold: bool) -> Condition {
        use FloatPredicate::*;
        let ([mut left, mut right, _], mut predicate) =
            (self.function[value].slots, self.function[value].float_predicate());
        if matches!(predicate, Less | LessOrEqual | UnorderedOrGreater | UnorderedOrGreaterOrEqual) {
            (left, right, predicate) = (right, left, predicate.swapped());
        }
        let ty = self.function[left].ty;
        if matches!(predicate, False | True) {
            let zero = self.out.make(Type::I32, Operation::pseudo(Form::Constant(0)));
            self.test_zero(4, zero);
        } else if ty == Type::F80 {
            self.compare_extended_floats(left, right);
        } else {
            let (left, source) = (self.register(left), self.source(right, may_fold));
            self.emit(Operation::new(Form::Plain, Encoding::float(0x2e, ty.vector(2))), &[Role::Use.of(left)], &source);
        }
        match predicate {
            Equal => Condition::FLOAT_EQUAL,
            UnorderedOrNotEqual => Condition::FLOAT_EQUAL.inverse(),
            Greater | Less => Condition::ABOVE,
            GreaterOrEqual | LessOrEqual => Condition::ABOVE_OR_EQUAL,
            NotEqual | False => Condition::NOT_EQUAL,
            UnorderedOrEqual | True => Condition::EQUAL,
            Unordered => Condition::PARITY,
            Ordered => Condition::PARITY.inverse(),
            UnorderedOrLess | UnorderedOrGreater => Condition::BELOW,
            UnorderedOrLessOrEqual | UnorderedOrGreaterOrEqual => Condition::BELOW_OR_EQUAL,
        }
    }

    pub(super) fn set(&mut self, condition: Condition, result: Register) {
        if !condition.is_compound() {
            let encoding = Encoding::new(0, 1, 0x90 + condition.0).sized(1);
            return self.out.emit(Operation::new(Form::Extended, encoding), &[Role::Define.of(result)]);
        }
        let flip = condition.0 & 1;
        let halves = [Condition::EQUAL, Condition::PARITY.inverse()].map(|half| {
            let byte = self.out.temporary(Type::I1);
            self.set(Condition(half.0 ^ flip), byte);
            byte
        });
        let joining = if flip == 0 { Arithmetic::And } else { Arithmetic::Or };
        self.commutative(Form::Commutative, Encoding::arithmetic(joining, 4), result, halves);
    }

    pub(super) fn materialise(&mut self, value: Value) {
        let is_integer = self.function[value].opcode == Opcode::Compare;
        let may_fold = self.out.use_count(value) == 1;
        let condition = if is_integer { self.compare(value, may_fold) } else { self.compare_floats(value, may_fold) };
        let result = self.out.register(value);
        self.set(condition, result);
    }

    pub(super) fn branch(&mut self, value: Value) {
        let condition = self.test(value);
        self.out.emit(Operation::pseudo(Form::Branch(condition)), &[]);
    }

    pub(super) fn move_if(
        &mut self,
        condition: Condition,
        size: u8,
        result: Register,
        chosen: Register,
        other: Register,
    ) -> Register {
        self.commutative(
            Form::Commutative,
            Encoding::new(0, 1, 0x40 + condition.0).sized(size),
            result,
            [other, chosen],
        )
    }

    pub(super) fn choose(&mut self, value: Value) {
        let (ty, [decider, chosen, other]) = (self.function[value].ty, self.function[value].slots);
        let result = self.out.register(value);
        if self.choose_by_float_mask(value, result) {
            return;
        }
        let (chosen, other) = (self.register(chosen), self.register(other));
        let mut condition = self.test(decider);
        if condition.is_compound() {
            let byte = self.out.temporary(Type::I1);
            self.set(condition, byte);
            self.test_zero(1, byte);
            condition = Condition::NOT_EQUAL;
        }
        if ty.is_word() {
            self.move_if(condition, wide_size_of(ty), result, chosen, other);
        } else {
            let operands = [Role::DefineEarly.of(result), Role::Tied.of(other), Role::UseAnywhere.of(chosen)];
            self.out.emit(Operation::pseudo(Form::SelectFloat(condition)), &operands);
        }
    }
}
