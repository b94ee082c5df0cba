//! Rules for integer and pointer comparisons.

use super::Outcome::{self, Becomes, Same};
use super::Simplifier;
use crate::evaluate::compare;
use thinweld_ir::Opcode::*;
use thinweld_ir::integer::{mask, sign_extend};
use thinweld_ir::{Attributes, Instruction, ParameterFlags, Predicate, Type, Value};

/// Of two numbers, the cases in which the predicate holds: equal, or else each pair of unsigned and signed orders.
fn cases(predicate: Predicate) -> u8 {
    const EQUAL: u8 = 1;
    const ABOVE: u8 = 2 | 4;
    const BELOW: u8 = 8 | 16;
    const GREATER: u8 = 2 | 8;
    const LESS: u8 = 4 | 16;
    [EQUAL, ABOVE | BELOW, ABOVE, ABOVE | EQUAL, BELOW, BELOW | EQUAL, GREATER, GREATER | EQUAL, LESS, LESS | EQUAL]
        [predicate as usize]
}

/// The answer to `asked` for operands of which `known` holds.
pub fn implies(known: Predicate, asked: Predicate) -> Option<bool> {
    let shared = cases(known) & cases(asked);
    (shared == 0 || shared == cases(known)).then_some(shared != 0)
}

/// The numbers that stand in a relation to a constant: a run that may wrap round.
#[derive(Clone, Copy)]
struct Run {
    start: u64,
    length: u128,
}

impl Run {
    fn new(predicate: Predicate, constant: u64, bits: u32) -> Run {
        let least = if predicate.is_signed() { 1 << (bits - 1) } else { 0 };
        let (rank, total) = (u128::from(constant ^ least), 1_u128 << bits);
        let (start, length) = match predicate.unsigned() {
            Predicate::Equal => (constant, 1),
            Predicate::NotEqual => (constant.wrapping_add(1), total - 1),
            Predicate::UnsignedLess => (least, rank),
            Predicate::UnsignedLessOrEqual => (least, rank + 1),
            Predicate::UnsignedGreater => (constant.wrapping_add(1), total - rank - 1),
            _ => (constant, total - rank),
        };
        Run { start, length }
    }

    fn is_within(self, outer: Run, bits: u32) -> bool {
        outer.length == 1 << bits
            || u128::from(self.start.wrapping_sub(outer.start) & mask(bits)) + self.length <= outer.length
    }

    fn decides(self, predicate: Predicate, constant: u64, bits: u32) -> Option<bool> {
        [(predicate, true), (predicate.inverse(), false)]
            .into_iter()
            .find(|&(predicate, _)| self.is_within(Run::new(predicate, constant, bits), bits))
            .map(|answer| answer.1)
    }
}

impl Simplifier<'_> {
    pub(super) fn rewrite_compare(&mut self, instruction: &Instruction) -> Option<Outcome> {
        let (predicate, [left, right, _]) = (instruction.predicate(), instruction.slots);
        let comparison = |predicate: Predicate, left: Value, right: Value| {
            Becomes(Instruction::new(Compare, Type::I1, &[left, right]).with_detail(predicate as u16))
        };
        if let Some(answer) = self.decide(predicate, left, right) {
            return Some(self.constant(Type::I1, answer.into()));
        }
        if self.function.as_constant(left).is_some() {
            return Some(comparison(predicate.swapped(), right, left));
        }
        let (constant, inner) = (self.function.as_constant(right)?, self.function[left]);
        let [first, second, third] = inner.slots;
        let (predicate, source, constant) = match inner.opcode {
            _ if inner.ty == Type::I1 && predicate.is_equality() => {
                let keeps = (predicate == Predicate::Equal) == (constant == 1);
                return Some(if keeps { Same(left) } else { Becomes(self.with_constant(Xor, left, 1)) });
            }
            ZeroExtend if constant <= mask(self.function[first].ty.bits()) => (predicate.unsigned(), first, constant),
            SignExtend
                if sign_extend(constant, self.function[first].ty.bits()) == sign_extend(constant, inner.ty.bits()) =>
            {
                (predicate, first, constant)
            }
            PointerToInteger if constant == 0 => (predicate, first, 0),
            Select => {
                let [chosen, other] = [second, third].map(|side| self.decide(predicate, side, right));
                let answers = [chosen?, other?].map(|answer| self.function.constant(Type::I1, answer.into()));
                return Some(Becomes(Instruction::new(Select, Type::I1, &[first, answers[0], answers[1]])));
            }
            _ => return None,
        };
        Some(comparison(predicate, source, self.function.constant(self.function[source].ty, constant)))
    }

    fn decide(&self, predicate: Predicate, left: Value, right: Value) -> Option<bool> {
        let function = &*self.function;
        if left == right {
            return implies(Predicate::Equal, predicate);
        }
        let about_both = |left: Value, right: Value, predicate: Predicate| {
            self.facts_about(left)
                .filter(|fact| fact.right == right)
                .find_map(|fact| implies(fact.predicate, predicate))
        };
        if let Some(answer) =
            about_both(left, right, predicate).or_else(|| about_both(right, left, predicate.swapped()))
        {
            return Some(answer);
        }
        if let (Some((one, one_offset)), Some((other, other_offset))) =
            (function.as_symbol(left), function.as_symbol(right))
        {
            return (one == other && predicate.is_equality())
                .then(|| compare(predicate, one_offset as u64, other_offset as u64, 64));
        }
        let (constant, bits) = (function.as_constant(right)?, function[left].ty.bits());
        if let Some(own) = function.as_constant(left) {
            return Some(compare(predicate, own, constant, bits));
        }
        if constant == 0 && predicate.is_equality() && self.is_not_null(left) {
            return Some(predicate == Predicate::NotEqual);
        }
        let established = self
            .facts_about(left)
            .filter_map(|fact| Some(Run::new(fact.predicate, function.as_constant(fact.right)?, bits)));
        let by_bits = Run::new(Predicate::UnsignedLessOrEqual, self.possible_bits(left), bits);
        established.chain([by_bits]).find_map(|run| run.decides(predicate, constant, bits))
    }

    fn is_not_null(&self, pointer: Value) -> bool {
        let function = &*self.function;
        let instruction = &function[pointer];
        // Without the second promise, null would only be poison, which a frozen comparison could still see.
        let promise = ParameterFlags::NON_NULL | ParameterFlags::NO_UNDEFINED;
        instruction.ty == Type::POINTER
            && !function.attributes.contains(Attributes::NULL_IS_VALID)
            && match instruction.opcode {
                StackSlot | DynamicAllocate | BlockAddress => true,
                Symbol => function.as_symbol(pointer).is_some_and(|(symbol, offset)| {
                    (0..1 << 32).contains(&offset) && !self.surroundings.facts(symbol).may_be_null
                }),
                Parameter => function.signature.parameters[instruction.payload(0) as usize].flags.contains(promise),
                Call | Invoke => function.call_site(pointer).signature.results[0].flags.contains(promise),
                PointerAdd => {
                    function[instruction.slots[0]].opcode == StackSlot
                        && instruction.flags.contains(thinweld_ir::Flags::IN_BOUNDS)
                }
                _ => false,
            }
    }
}
