//! 128-bit NEON vectors.

use super::Selector;
use super::float::{INSERT_BITS, precision, small_float};
use super::shuffles::DUPLICATE_INTEGER;
use super::widths::as_long_product;
use crate::encode::*;
use crate::operation::{Base, Effect, Form, Operation};
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{SHORT_INPUT, has_known_lanes, uniform_shift_amount};
use thinweld_ir::Opcode::*;
use thinweld_ir::{FloatPredicate, Function, Instruction, Math, Predicate, Type, Value};

pub const VECTOR: Type = Type::I8.vector(16);
/// Makes an instruction work on all 128 bits, or on the high half of its narrow operand.
pub const WHOLE: u32 = 1 << 30;
pub const UNSIGNED: u32 = 1 << 29;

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
        CountLeadingZeros => not_widest(0x6e20_4800),
        BitReverse => (ty == VECTOR).then_some(0x6e60_5800),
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
            Math::RoundToInteger => 0x6e21_9800,
            Math::NearbyInteger => 0x6ea1_9800,
            Math::Round => 0x6e21_8800,
            Math::Minimum => 0x4ea0_c400,
            Math::Maximum => 0x4e20_c400,
            _ => return None,
        }),
        _ => None,
    }
}

/// The instruction, and whether its operands change places.
fn comparison(instruction: &Instruction) -> Option<(u32, bool)> {
    if instruction.opcode == Compare {
        let predicate = instruction.predicate();
        let swaps = matches!(predicate.unsigned(), Predicate::UnsignedLess | Predicate::UnsignedLessOrEqual);
        let word = match if swaps { predicate.swapped() } else { predicate } {
            Predicate::UnsignedGreater => 0x6e20_3400,
            Predicate::UnsignedGreaterOrEqual => 0x6e20_3c00,
            Predicate::SignedGreater => 0x4e20_3400,
            Predicate::SignedGreaterOrEqual => 0x4e20_3c00,
            Predicate::Equal => 0x6e20_8c00,
            _ => return None,
        };
        return Some((word | lane_size(instruction.ty), swaps));
    }
    let direct = [
        (FloatPredicate::Equal, 0x4e20_e400),
        (FloatPredicate::GreaterOrEqual, 0x6e20_e400),
        (FloatPredicate::Greater, 0x6ea0_e400),
    ];
    let wanted = instruction.float_predicate();
    let (predicate, word) = direct.into_iter().find(|entry| entry.0 == wanted || entry.0 == wanted.swapped())?;
    Some((word | precision(instruction.ty), predicate != wanted))
}

fn comparison_with_zero(function: &Function, instruction: &Instruction) -> Option<u32> {
    (function.as_splat(instruction.slots[1]) == Some(0)).then_some(())?;
    // For equal, greater, greater or equal, less, and less or equal.
    let words = [0x4e20_9800, 0x4e20_8800, 0x6e20_8800, 0x4e20_a800, 0x6e20_9800];
    if instruction.opcode == FloatCompare {
        return Some(
            words.get(usize::from(instruction.detail).checked_sub(1)?)? | 0x0080_4000 | precision(instruction.ty),
        );
    }
    let index = if instruction.predicate() == Predicate::Equal {
        0
    } else {
        instruction.predicate().is_signed().then(|| instruction.detail - 5)?
    };
    Some(words[usize::from(index)] | lane_size(instruction.ty))
}

/// The operands of a comparison that asks whether they share a bit.
fn as_bit_test(function: &Function, instruction: &Instruction) -> Option<[Value; 2]> {
    let [first, second, _] = instruction.slots;
    let is_test = instruction.opcode == Compare
        && instruction.predicate() == Predicate::NotEqual
        && function.as_splat(second) == Some(0);
    is_test.then(|| {
        if function[first].opcode == And { [0, 1].map(|index| function[first].slots[index]) } else { [first; 2] }
    })
}

/// The instruction that combines all lanes, and how many sources name the vector.
fn reduction(instruction: &Instruction) -> Option<(u32, usize)> {
    let (size, is_short) = (lane_size(instruction.ty), instruction.flags.contains(SHORT_INPUT));
    let word = match (instruction.reduction(), instruction.ty.bits() << u32::from(is_short)) {
        (Add, 64) => return Some(if is_short { (0x0e20_bc00 | size, 2) } else { (0x5ef1_b800, 1) }),
        (_, 64..) => return None,
        (Add, _) => 0x0e31_b800,
        (MaximumSigned, _) => 0x0e30_a800,
        (MinimumSigned, _) => 0x0e31_a800,
        (MaximumUnsigned, _) => 0x2e30_a800,
        (MinimumUnsigned, _) => 0x2e31_a800,
        _ => return None,
    };
    Some((word | size | if is_short { 0 } else { WHOLE }, 1))
}

/// The one instruction that makes a vector from eight bits, if there is one.
fn small_vector(bytes: &[u8]) -> Option<u32> {
    let whole = u128::from_le_bytes(bytes.try_into().ok()?);
    let repeats = |bits: u32| whole.rotate_left(bits) == whole;
    let (long, word) = (Some(whole as u64).filter(|_| repeats(64))?, whole as u32);
    let encode = |inverts: bool, mode: u32, byte: u32| {
        0x4f00_0400 | u32::from(inverts) << 29 | mode << 12 | (byte >> 5) << 16 | (byte & 31) << 5
    };
    if repeats(8) {
        return Some(encode(false, 14, word & 0xff));
    }
    // The mode, the width of a lane, the place of the byte in it, and the bits below that.
    let shifted = [
        (0, 32, 0, 0),
        (2, 32, 8, 0),
        (4, 32, 16, 0),
        (6, 32, 24, 0),
        (8, 16, 0, 0),
        (10, 16, 8, 0),
        (12, 32, 8, 0xff),
        (13, 32, 16, 0xffff),
    ];
    for (inverts, (mode, bits, place, below)) in
        [false, true].into_iter().flat_map(|inverts| shifted.map(|form| (inverts, form)))
    {
        let lane = (if inverts { !word } else { word }) & u32::MAX >> (32 - bits);
        if repeats(bits) && lane & !(0xff << place) == below {
            return Some(encode(inverts, mode, lane >> place));
        }
    }
    if bytes.iter().all(|byte| matches!(byte, 0 | 0xff)) {
        return Some(encode(true, 14, (0..8).map(|index| u32::from(bytes[index] & 1) << index).sum()));
    }
    let single = small_float(Type::F32, word.into()).filter(|_| repeats(32)).map(|small| encode(false, 15, small));
    single.or_else(|| small_float(Type::F64, long).map(|small| encode(true, 15, small)))
}

pub fn supports(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    let (ty, input) = (instruction.ty, function[instruction.slots[0]].ty);
    match instruction.opcode {
        ExtractLane | InsertLane | Shuffle => has_known_lanes(function, value),
        Reduce => reduction(instruction).is_some(),
        _ if !ty.is_vector() || !input.is_vector() => false,
        Bitcast | MultiplyAdd | FusedMultiplyAdd | ShiftRightLogical | ShiftRightArithmetic => true,
        Pack | ZeroExtend | SignExtend | FloatExtend | FloatTruncate => true,
        Compare | FloatCompare => comparison(instruction).is_some() || as_bit_test(function, instruction).is_some(),
        _ => {
            ty.lanes() == input.lanes() && lane_operation(instruction).is_some()
                || as_long_product(function, value).is_some()
        }
    }
}

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, value: Value) {
        if self.fuse(value).or_else(|| self.widening(value)).is_some() {
            return;
        }
        let instruction = &self.function[value];
        let (ty, [first, second, _]) = (instruction.ty, instruction.slots);
        let (result, bits) = (self.out.register(value), ty.element_bits());
        match instruction.opcode {
            ExtractLane => self.extract_lane(result, first, self.function.as_constant(second).unwrap_or(0) as u32),
            InsertLane => self.insert(result, instruction.slots),
            Shuffle => self.shuffle(result, value),
            Pack => self.pack(result, [first, second]),
            FloatTruncate => self.apply(0x0e61_6800, value),
            Reduce => {
                let ((word, count), input) = (reduction(instruction).unwrap_or_default(), self.source(first));
                let total = self.compute(word, VECTOR, &[input; 2][..count]);
                self.define(0x0e00_3c00 | width(ty) >> 1 | lane_field(ty, 0), result, &[Some(total)]);
            }
            Compare if let Some(sides) = as_bit_test(self.function, instruction) => {
                self.on_values(0x4e20_8c00 | lane_size(ty), value, &sides)
            }
            Compare | FloatCompare if let Some(word) = comparison_with_zero(self.function, instruction) => {
                self.on_values(word, value, &[first])
            }
            Compare | FloatCompare => {
                let (word, swaps) = comparison(instruction).unwrap_or_default();
                self.on_values(word, value, &if swaps { [second, first] } else { [first, second] });
            }
            opcode @ (ShiftLeft | ShiftRightLogical | ShiftRightArithmetic)
                if let Some(amount) = uniform_shift_amount(self.function, value) =>
            {
                let amount = u32::from(amount);
                let right = 0x4f00_0400 | u32::from(opcode == ShiftRightLogical) << 29 | (2 * bits - amount) << 16;
                self.on_values(
                    if opcode == ShiftLeft || amount == 0 { shift_lanes_left(bits, amount) } else { right },
                    value,
                    &[first],
                );
            }
            // A negative amount shifts to the right.
            opcode @ (ShiftRightLogical | ShiftRightArithmetic) => {
                let negated = match self.function.wide_bytes(second) {
                    Some(amounts) => {
                        self.vector_constant(&amounts.iter().map(|amount| amount.wrapping_neg()).collect::<Vec<_>>())
                    }
                    None => {
                        let amounts = self.source(second);
                        self.compute(0x6e20_b800, ty, &[amounts])
                    }
                };
                let (word, input) = (0x4e20_4400 | u32::from(opcode == ShiftRightLogical) << 29, self.source(first));
                self.define(word | lane_size(ty), result, &[input, Some(negated)]);
            }
            _ => self.apply(lane_operation(instruction).unwrap_or_default(), value),
        }
    }

    /// No bytes stand for any value.
    pub(super) fn vector_recipe(&mut self, bytes: &[u8]) -> Operation {
        match small_vector(if bytes.is_empty() { &[0; 16] } else { bytes }) {
            Some(word) => Form::Fields { used: 1, effect: Effect::None }.with(word),
            None => Form::Access { base: Base::Constant(self.out.pool(bytes)), offset: 0, may_merge: false }
                .with(load(VECTOR)),
        }
    }

    pub(super) fn vector_constant(&mut self, bytes: &[u8]) -> Register {
        let recipe = self.vector_recipe(bytes);
        self.out.make(VECTOR, recipe)
    }

    pub(super) fn choose_vector(&mut self, condition: Condition, result: Register, chosen: Register, other: Register) {
        let all = self.compute(SELECT | COMPLEMENT | condition.inverse().0 << 12, Type::I32, &[None, None]);
        let mask = self.compute(DUPLICATE_INTEGER | lane_field(Type::I32, 0), VECTOR, &[Some(all)]);
        self.update(INSERT_BITS, result, other, &[chosen, mask]);
    }
}
