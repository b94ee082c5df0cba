//! 128-bit NEON vectors.

use super::Selector;
use super::float::{INSERT_BITS, precision};
use crate::encode::*;
use crate::operation::{Base, Form};
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::Permutation;
use thinweld_codegen::selection::{Values, has_known_lanes, uniform_shift_amount};
use thinweld_ir::Opcode::*;
use thinweld_ir::{FloatPredicate, Function, Instruction, Math, Predicate, Type, Value};

const VECTOR: Type = Type::I8.vector(16);
const NOT: u32 = 0x6e20_5800;
const DUPLICATE_INTEGER: u32 = 0x4e00_0c00;
const LOOK_UP: u32 = 0x4e00_0000;
/// On a look-up: bytes whose index is out of range stay as they are.
const KEEP_OTHERS: u32 = 1 << 12;

pub fn lane_size(ty: Type) -> u32 {
    ty.element().bytes().ilog2() << 22
}

/// The field that names a lane and its size.
pub fn lane_field(element: Type, lane: u32) -> u32 {
    ((2 * lane + 1) * element.bytes()) << 16
}

pub fn shift_lanes_left(bits: u32, amount: u32) -> u32 {
    0x4f00_5400 | (bits + amount) << 16
}

/// For an operation whose operands fill the source fields in order.
fn lane_operation(instruction: &Instruction) -> Option<u32> {
    let ty = instruction.ty;
    let sized = |word: u32| Some(word | lane_size(ty));
    let not_widest = |word: u32| sized(word).filter(|_| ty.element_bits() < 64);
    let float = |word: u32| Some(word | precision(ty));
    match instruction.opcode {
        Add => sized(0x4e20_8400),
        Subtract => sized(0x6e20_8400),
        Multiply => not_widest(0x4e20_9c00),
        And => Some(0x4e20_1c00),
        Or => Some(MOVE_VECTOR),
        Xor => Some(0x6e20_1c00),
        ShiftLeft => sized(0x6e20_4400),
        MinimumSigned => not_widest(0x4e20_6c00),
        MaximumSigned => not_widest(0x4e20_6400),
        MinimumUnsigned => not_widest(0x6e20_6c00),
        MaximumUnsigned => not_widest(0x6e20_6400),
        AddSaturatingSigned => sized(0x4e20_0c00),
        AddSaturatingUnsigned => sized(0x6e20_0c00),
        SubtractSaturatingSigned => sized(0x4e20_2c00),
        SubtractSaturatingUnsigned => sized(0x6e20_2c00),
        Absolute => sized(0x4e20_b800),
        CountOnes => (ty == VECTOR).then_some(0x4e20_5800),
        FloatAdd => float(0x4e20_d400),
        FloatSubtract => float(0x4ea0_d400),
        FloatMultiply => float(0x6e20_dc00),
        FloatDivide => float(0x6e20_fc00),
        FloatNegate => float(0x6ea0_f800),
        SignedToFloat => float(0x4e21_d800),
        UnsignedToFloat => float(0x6e21_d800),
        FloatToSigned | FloatToSignedSaturating => float(0x4ea1_b800),
        FloatToUnsigned | FloatToUnsignedSaturating => float(0x6ea1_b800),
        MathUnary | MathBinary => float(match instruction.math() {
            Math::Absolute => 0x4ea0_f800,
            Math::SquareRoot => 0x6ea1_f800,
            Math::Floor => 0x4e21_9800,
            Math::Ceiling => 0x4ea1_8800,
            Math::Truncate => 0x4ea1_9800,
            Math::Minimum => 0x4ea0_c400,
            Math::Maximum => 0x4e20_c400,
            _ => return None,
        }),
        _ => None,
    }
}

/// The instruction, whether its operands change places, and whether its result is complemented.
fn comparison(instruction: &Instruction) -> Option<(u32, bool, bool)> {
    let ty = instruction.ty;
    if instruction.opcode == Compare {
        let predicate = instruction.predicate();
        let swaps = matches!(predicate.unsigned(), Predicate::UnsignedLess | Predicate::UnsignedLessOrEqual);
        let word = match if swaps { predicate.swapped() } else { predicate } {
            Predicate::UnsignedGreater => 0x6e20_3400,
            Predicate::UnsignedGreaterOrEqual => 0x6e20_3c00,
            Predicate::SignedGreater => 0x4e20_3400,
            Predicate::SignedGreaterOrEqual => 0x4e20_3c00,
            _ => 0x6e20_8c00,
        };
        return Some((word | lane_size(ty), swaps, predicate == Predicate::NotEqual));
    }
    let direct = [
        (FloatPredicate::Equal, 0x4e20_e400),
        (FloatPredicate::GreaterOrEqual, 0x6e20_e400),
        (FloatPredicate::Greater, 0x6ea0_e400),
    ];
    let inverts = instruction.float_predicate() as u8 >= FloatPredicate::Unordered as u8;
    let ordered = if inverts { instruction.float_predicate().inverse() } else { instruction.float_predicate() };
    let (predicate, word) = direct.into_iter().find(|entry| entry.0 == ordered || entry.0 == ordered.swapped())?;
    Some((word | precision(ty), predicate != ordered, inverts))
}

pub fn supports(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    let are_both_vectors = instruction.ty.is_vector() && function[instruction.slots[0]].ty.is_vector();
    match instruction.opcode {
        Bitcast | MultiplyAdd | FusedMultiplyAdd => are_both_vectors,
        ShiftRightLogical | ShiftRightArithmetic => uniform_shift_amount(function, value).is_some(),
        Compare | FloatCompare => comparison(instruction).is_some(),
        ExtractLane | InsertLane | Shuffle => has_known_lanes(function, value),
        _ => are_both_vectors && lane_operation(instruction).is_some(),
    }
}

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, value: Value) {
        let instruction = &self.function[value];
        let (ty, [first, second, third]) = (instruction.ty, instruction.slots);
        let (result, bits) = (self.out.register(value), ty.element_bits());
        let lane = |index: Value| self.function.as_constant(index).unwrap_or(0) as u32;
        match instruction.opcode {
            ExtractLane => self.extract_lane(result, first, lane(second)),
            InsertLane => {
                let (vector, element) = (self.register(first), self.register(second));
                self.insert_lane(result, vector, ty.element(), element, lane(third));
            }
            Shuffle => self.shuffle(result, value),
            MultiplyAdd | FusedMultiplyAdd => {
                let [left, right, sum] = instruction.slots.map(|operand| self.register(operand));
                self.update(0x4e20_cc00 | precision(ty), result, sum, &[left, right]);
            }
            Compare | FloatCompare => {
                let (word, swaps, inverts) = comparison(instruction).unwrap_or_default();
                let sources = if swaps { [second, first] } else { [first, second] }.map(|side| self.source(side));
                let mask = self.compute(word, ty, &sources);
                if inverts { _ = self.define(NOT, result, &[Some(mask)]) } else { self.out.alias(result, mask) }
            }
            opcode @ (ShiftLeft | ShiftRightLogical | ShiftRightArithmetic)
                if let Some(amount) = uniform_shift_amount(self.function, value) =>
            {
                let (amount, input) = (u32::from(amount), self.source(first));
                let right = 0x4f00_0400 | u32::from(opcode == ShiftRightLogical) << 29 | (2 * bits - amount) << 16;
                self.define(
                    if opcode == ShiftLeft || amount == 0 { shift_lanes_left(bits, amount) } else { right },
                    result,
                    &[input],
                );
            }
            _ => self.apply(lane_operation(instruction).unwrap_or_default(), value),
        }
    }

    pub(super) fn extract_lane(&mut self, result: Register, vector: Value, lane: u32) {
        let (element, input) = (self.function[vector].ty.element(), self.source(vector));
        let word = if element.is_word() { 0x0e00_3c00 | width(element) >> 1 } else { 0x5e00_0400 };
        self.define(word | lane_field(element, lane), result, &[input]);
    }

    pub(super) fn insert_lane(
        &mut self,
        result: Register,
        vector: Register,
        ty: Type,
        element: Register,
        lane: u32,
    ) -> Register {
        self.update(
            if ty.is_word() { 0x4e00_1c00 } else { 0x6e00_0400 } | lane_field(ty, lane),
            result,
            vector,
            &[element],
        )
    }

    pub(super) fn choose_vector(&mut self, condition: Condition, result: Register, chosen: Register, other: Register) {
        let all = self.compute(SELECT | COMPLEMENT | condition.inverse().0 << 12, Type::I32, &[None, None]);
        let mask = self.compute(DUPLICATE_INTEGER | lane_field(Type::I32, 0), VECTOR, &[Some(all)]);
        self.update(INSERT_BITS, result, other, &[chosen, mask]);
    }

    fn shuffle(&mut self, result: Register, value: Value) {
        let (wanted, element) = (Permutation::of(self.function, value), self.function[value].ty.element());
        let size = element.bytes() as u8;
        let lane = wanted.lane(size, 0);
        if let Some([first, _]) = wanted.operands_for(size, |_| lane) {
            let [_, inserted, index] = self.function[first].slots;
            let is_scalar = self.function[first].opcode == InsertLane
                && element.is_word()
                && self.function.as_constant(index) == Some(lane.into());
            let (word, input) = match is_scalar {
                true => (DUPLICATE_INTEGER | lane_field(element, 0), inserted),
                false => (0x4e00_0400 | lane_field(element, lane.into()), first),
            };
            let input = self.source(input);
            self.define(word, result, &[input]);
            return;
        }
        // Unzipping, zipping and a window into both inputs each take one instruction.
        let unzipped = |half: u8| {
            Some((
                0x4e00_1800 | u32::from(half) << 14 | lane_size(element),
                wanted.operands_for(size, |lane| 2 * lane + half)?,
            ))
        };
        let zipped = || {
            wanted.as_interleaving().map(|(size, is_high, operands)| {
                (0x4e00_3800 | u32::from(is_high) << 14 | lane_size(Type::integer(8 * u32::from(size))), operands)
            })
        };
        let window = || wanted.as_window().map(|(start, operands)| (0x6e00_0000 | u32::from(start) << 11, operands));
        if let Some((word, operands)) = (0..2).find_map(unzipped).or_else(zipped).or_else(window) {
            let sources = operands.map(|operand| self.source(operand));
            self.define(word, result, &sources);
            return;
        }
        let mut whole = None;
        let any = wanted.inputs().next().unwrap_or(self.function[value].slots[0]);
        for input in std::iter::once(any).chain(wanted.inputs().skip(1)) {
            let indices = self.out.pool(&wanted.indices(input, u8::MAX));
            let indices = self.out.make(
                VECTOR,
                Form::Access { base: Base::Constant(indices), offset: 0, may_merge: false }.with(load(VECTOR)),
            );
            let (table, next) = (self.register(input), self.out.temporary(VECTOR));
            whole = Some(match whole {
                None => self.define(LOOK_UP, next, &[Some(table), Some(indices)]),
                Some(half) => self.update(LOOK_UP | KEEP_OTHERS, next, half, &[table, indices]),
            });
        }
        whole.into_iter().for_each(|whole| self.out.alias(result, whole));
    }
}
