//! Comparisons and their users. Each user sets the flags again just before it reads them.

use super::{Selector, Source};
use crate::encode::*;
use crate::operation::{Effect, Form};
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::{Test, Values, as_logical, towards_zero};
use thinweld_ir::{FloatPredicate, Opcode, Predicate, Type, Value};

const COMPARE_IF: u32 = 0x7a40_0000;
const COMPARE_FLOATS: u32 = 0x1e20_2000;

fn condition_of(predicate: Predicate) -> Condition {
    Condition([0, 1, 8, 2, 3, 9, 12, 10, 11, 13][predicate as usize])
}

/// The condition after a comparison with zero, if it reads only the zero and sign flags.
fn as_sign_test(predicate: Predicate, constant: i64) -> Option<Condition> {
    match (predicate, constant) {
        (Predicate::Equal | Predicate::NotEqual, 0) => Some(condition_of(predicate)),
        (Predicate::SignedLess, 0) => Some(Condition::NEGATIVE),
        (Predicate::SignedGreater, -1) => Some(Condition::NEGATIVE.inverse()),
        _ => None,
    }
}

impl Selector<'_, '_> {
    /// A narrow integer, widened so that 32 bits compare as it does.
    pub(super) fn comparable(&mut self, value: Value, is_signed: bool) -> Register {
        if self.function[value].ty.bits() >= 32 {
            return self.register(value);
        }
        let widened = self.out.temporary(Type::I32);
        self.extend(is_signed, widened, value, Type::I32);
        widened
    }

    fn is_foldable_compare(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        instruction.opcode == Opcode::Compare
            && (self.out.is_nearby(value) || self.function.as_constant(instruction.slots[1]).is_some())
    }

    /// Whether it is a conjunction, its first side, and the comparison that can follow that.
    pub(super) fn as_chain(&self, value: Value) -> Option<(bool, Value, Value)> {
        let (is_and, first, second) = as_logical(self.function, value)?;
        let is_test = |side: Value| {
            self.out.use_count(side) == 1
                && (matches!(self.function[side].opcode, Opcode::Compare | Opcode::FloatCompare)
                    || as_logical(self.function, side).is_some())
        };
        let orders = [(first, second), (second, first)].into_iter();
        let (first, last) =
            orders.into_iter().find(|&(first, last)| is_test(first) && self.is_foldable_compare(last))?;
        Some((is_and, first, last))
    }

    /// Whether the `i1` has no other user, and would be made from flags anyway.
    pub(super) fn is_own_test(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        instruction.ty == Type::I1
            && self.out.use_count(value) == 1
            && self.out.is_local(value)
            && (matches!(instruction.opcode, Opcode::Compare | Opcode::FloatCompare) || self.as_chain(value).is_some())
    }

    /// Sets the flags, and gives the condition under which the `i1` is true.
    pub(super) fn test(&mut self, value: Value, depth: u32) -> Condition {
        let Test { value, is_inverted, is_exclusive } = self.out.as_test(value);
        let first = self.function[value].slots[0];
        let chained = self.as_chain(value).filter(|_| is_exclusive && depth < 3 && self.out.is_local(value));
        let condition = match (chained, self.function[value].opcode) {
            (Some((is_and, first, last)), _) => self.chain(is_and, first, last, depth),
            _ if self.is_foldable_compare(value) => self.compare(value),
            (_, Opcode::FloatCompare) if self.out.is_nearby(value) => self.compare_floats(value),
            (_, Opcode::Project) if self.function[first].opcode == Opcode::WithOverflow && self.out.is_local(first) => {
                self.with_overflow(first, None)
            }
            (_, opcode) => {
                let input = self.source(if opcode == Opcode::Truncate { first } else { value });
                self.instruction(
                    logical_immediate(TEST, 1).unwrap_or_default() | ZERO,
                    Effect::Compares,
                    None,
                    &[input],
                );
                Condition::NOT_EQUAL
            }
        };
        if is_inverted { condition.inverse() } else { condition }
    }

    /// Makes the second comparison only if the first leaves the answer open, and else sets flags that give the answer.
    fn chain(&mut self, is_and: bool, first: Value, last: Value, depth: u32) -> Condition {
        let ([left, right, _], predicate) = (self.function[last].slots, self.function[last].predicate());
        let small = self.function.as_constant(right).filter(|&constant| constant < 32);
        let mut sources = vec![Some(self.comparable(left, predicate.is_signed()))];
        sources.extend(small.is_none().then(|| Some(self.comparable(right, predicate.is_signed()))));
        let (earlier, own) = (self.test(first, depth + 1), condition_of(predicate));
        let (is_open, settled) = if is_and { (earlier, own.inverse()) } else { (earlier.inverse(), own) };
        let immediate = small.map_or(0, |constant| 1 << 11 | (constant as u32) << 16);
        self.instruction(
            COMPARE_IF | width(self.function[left].ty) | immediate | is_open.0 << 12 | settled.witness(),
            Effect::SetsFlags,
            None,
            &sources,
        );
        own
    }

    /// The two sides of an `And` that a comparison with zero can absorb.
    fn as_bit_test(&self, compare: Value) -> Option<(Value, Value)> {
        let (tested, 0) = self.function.with_constant(compare, Opcode::Compare)? else { return None };
        let instruction = &self.function[tested];
        let [left, right, _] = instruction.slots;
        let is_test = self.function[compare].predicate().is_equality()
            && instruction.opcode == Opcode::And
            && self.out.use_count(tested) == 1;
        // Bits above a narrow type could be set on both sides.
        (is_test
            && self.out.is_nearby(tested)
            && (instruction.ty.bits() >= 32 || self.function.as_constant(right).is_some()))
        .then_some((left, right))
    }

    fn compare(&mut self, value: Value) -> Condition {
        let ([mut left, mut right, _], mut predicate) = (self.function[value].slots, self.function[value].predicate());
        if let Some((left, right)) = self.as_bit_test(value) {
            self.logical(TEST, None, left, right);
            return condition_of(predicate);
        }
        if self.folds_as_second(left) && !self.folds_as_second(right) {
            (left, right, predicate) = (right, left, predicate.swapped());
        }
        let (bits, is_signed) = (self.function[left].ty.bits(), predicate.is_signed());
        let first = Some(self.comparable(left, is_signed));
        let constant = if is_signed {
            self.function.as_signed_constant(right)
        } else {
            self.function.as_constant(right).map(|bits| bits as i64)
        };
        let with_constant = SUBTRACT | SET_FLAGS | width(self.function[left].ty) | ZERO;
        if let Some(condition) = constant.and_then(|constant| as_sign_test(predicate, constant)) {
            self.instruction(ADD_IMMEDIATE | with_constant, Effect::TestsSign, None, &[first]);
            return condition;
        }
        // A small one may then be what was just subtracted.
        let lower = constant.and_then(|constant| towards_zero(predicate, constant)).filter(|lower| lower.1 <= 1);
        let higher = constant.and_then(|constant| {
            let next = constant.checked_add(1).filter(|&next| next >> 31 == 0)?;
            let is_same = |&other: &Predicate| towards_zero(other, next) == Some((predicate, constant));
            Some((Predicate::ALL.iter().copied().find(is_same)?, next))
        });
        let mut choices = lower.into_iter().chain(constant.map(|constant| (predicate, constant))).chain(higher);
        if let Some((predicate, word)) =
            choices.find_map(|(predicate, constant)| Some((predicate, add_immediate(constant)?)))
        {
            self.instruction(word ^ with_constant, Effect::Compares, None, &[first]);
            return condition_of(predicate);
        }
        if bits >= 32 {
            self.add_to(SUBTRACT | SET_FLAGS, None, first, right);
        } else {
            let (extension, second) = (u32::from(is_signed) << 15 | (bits / 16) << 13, self.source(right));
            self.instruction(
                ADD_EXTENDED | SUBTRACT | SET_FLAGS | extension | ZERO,
                Effect::Compares,
                None,
                &[first, second],
            );
        }
        condition_of(predicate)
    }

    fn compare_floats(&mut self, value: Value) -> Condition {
        const WITH_ZERO: u32 = 8;
        const CONDITIONALLY: u32 = 0x1e20_0400;
        let ([left, right, _], predicate) = (self.function[value].slots, self.function[value].float_predicate());
        let (precision, first) = (super::float::precision(self.function[left].ty), self.source(left));
        let takes_two_steps = matches!(predicate, FloatPredicate::NotEqual | FloatPredicate::UnorderedOrEqual);
        if matches!(predicate, FloatPredicate::False | FloatPredicate::True) {
            self.instruction(ADD | SUBTRACT | SET_FLAGS | ZERO, Effect::Compares, None, &[None, None]);
        } else if self.function.as_constant(right) == Some(0) && !takes_two_steps {
            self.instruction(COMPARE_FLOATS | precision | WITH_ZERO, Effect::Compares, None, &[first]);
        } else {
            let sources = [first, self.source(right)];
            self.instruction(COMPARE_FLOATS | precision, Effect::Compares, None, &sources);
            // Makes unordered look like equal.
            if takes_two_steps {
                let word =
                    CONDITIONALLY | precision | Condition::OVERFLOW.inverse().0 << 12 | Condition::EQUAL.witness();
                self.instruction(word, Effect::SetsFlags, None, &sources);
            }
        }
        Condition([1, 0, 12, 10, 4, 9, 1, 7, 6, 0, 8, 5, 11, 13, 1, 0][predicate as usize])
    }

    pub(super) fn set(&mut self, condition: Condition, result: Register) {
        self.define(SELECT | INCREMENT | condition.inverse().0 << 12, result, &[None, None]);
    }

    pub(super) fn materialise(&mut self, value: Value) {
        let condition = match (self.function[value].opcode, self.as_chain(value)) {
            (_, Some((is_and, first, last))) => self.chain(is_and, first, last, 0),
            (Opcode::Compare, _) => self.compare(value),
            _ => self.compare_floats(value),
        };
        let result = self.out.register(value);
        self.set(condition, result);
    }

    /// A branch that tests a register by itself, taken when the `i1` is true.
    fn direct_branch(&mut self, value: Value) -> Option<(u32, Register)> {
        let instruction = &self.function[value];
        let [left, right, _] = instruction.slots;
        let bit_is_set = |bit: u32| BRANCH_IF_BIT_CLEAR | NOT_ZERO | (bit >> 5) << 31 | (bit & 31) << 19;
        match instruction.opcode {
            Opcode::Truncate => return Some((bit_is_set(0), self.register(left))),
            Opcode::Phi | Opcode::Call | Opcode::Invoke | Opcode::Parameter | Opcode::Load => {
                return Some((bit_is_set(0), self.register(value)));
            }
            Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Select if !self.is_own_test(value) => {
                return Some((bit_is_set(0), self.register(value)));
            }
            Opcode::Compare if !self.is_foldable_compare(value) => return Some((bit_is_set(0), self.register(value))),
            Opcode::Compare => {}
            _ => return None,
        }
        let (ty, predicate) = (self.function[left].ty, instruction.predicate());
        let flip = if matches!(predicate, Predicate::Equal | Predicate::SignedGreater) { NOT_ZERO } else { 0 };
        let (word, tested) = match (predicate, self.function.as_signed_constant(right)?, self.as_bit_test(value)) {
            (.., Some((tested, mask))) => (
                bit_is_set(self.function.as_constant(mask).filter(|mask| mask.is_power_of_two())?.ilog2()),
                self.register(tested),
            ),
            (Predicate::Equal | Predicate::NotEqual, 0, _) => {
                (BRANCH_IF_ZERO | NOT_ZERO | width(ty), self.comparable(left, false))
            }
            (Predicate::SignedLess, 0, _) | (Predicate::SignedGreater, -1, _) => {
                (bit_is_set(ty.bits() - 1), self.register(left))
            }
            _ => return None,
        };
        Some((word ^ flip, tested))
    }

    pub(super) fn branch(&mut self, condition: Value) {
        let test = self.out.as_test(condition);
        if let Some((word, tested)) = self.direct_branch(test.value) {
            return self
                .out
                .emit(Form::Branch.with(word ^ if test.is_inverted { NOT_ZERO } else { 0 }), &[Role::Use.of(tested)]);
        }
        let condition = self.test(condition, 0);
        self.out.emit(Form::Branch.with(BRANCH_IF | condition.0), &[]);
    }

    /// A value that the instruction can make from its last source, and the modifier that does.
    fn as_alternative(&self, value: Value) -> Option<(Option<Value>, u32)> {
        let [first, second, _] = self.function[value].slots;
        let absorbs = |opcode: Opcode| self.out.can_absorb(value, opcode);
        match self.function.as_signed_constant(value) {
            _ if !self.function[value].ty.is_word() => None,
            _ if self.function.as_constant(value) == Some(1) => Some((None, INCREMENT)),
            Some(-1) => Some((None, COMPLEMENT)),
            _ if absorbs(Opcode::Add) && self.function.as_constant(second) == Some(1) => Some((Some(first), INCREMENT)),
            _ if absorbs(Opcode::Xor)
                && self.function.as_signed_constant(second) == Some(-1)
                && self.function[value].ty.bits() >= 32 =>
            {
                Some((Some(first), COMPLEMENT))
            }
            _ if absorbs(Opcode::Subtract) && self.function.as_constant(first) == Some(0) => {
                Some((Some(second), INCREMENT | COMPLEMENT))
            }
            _ => None,
        }
    }

    pub(super) fn choose(&mut self, value: Value) {
        let (ty, [decider, mut chosen, mut other]) = (self.function[value].ty, self.function[value].slots);
        let is_positive = self.function.with_constant(decider, Opcode::Compare) == Some((chosen, 0))
            && self.function[decider].predicate() == Predicate::SignedGreater;
        if is_positive && ty.bits() >= 32 && self.function.as_constant(other) == Some(0) {
            let (sign_fill, input) =
                ((Shift::RightArithmetic as u32) << 22 | (ty.bits() - 1) << 10, self.source(chosen));
            let result = self.out.register(value);
            self.define(AND | INVERT | width(ty) | sign_fill, result, &[input, input]);
            return;
        }
        if ty == Type::I1 && self.as_chain(value).is_some() {
            return self.materialise(value);
        }
        let swaps = self.as_alternative(chosen).is_some();
        if swaps {
            (chosen, other) = (other, chosen);
        }
        let (last, modifier) = self
            .as_alternative(other)
            .filter(|_| ty != Type::I1 || self.function.as_constant(other).is_some())
            .unwrap_or((Some(other), 0));
        let sources: [Source; 2] = [self.source(chosen), last.and_then(|last| self.source(last))];
        let (condition, result) = (Condition(self.test(decider, 0).0 ^ u32::from(swaps)), self.out.register(value));
        match sources {
            [Some(chosen), Some(other)] if ty.is_vector() => self.choose_vector(condition, result, chosen, other),
            _ if ty.is_float() => {
                _ = self.define(0x1e20_0c00 | super::float::precision(ty) | condition.0 << 12, result, &sources)
            }
            _ => _ = self.define(SELECT | width(ty) | modifier | condition.0 << 12, result, &sources),
        }
    }
}
