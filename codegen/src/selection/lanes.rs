//! What is known about the lanes of legal vectors.

use super::Permutation;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Opcode, Value, integer};

/// The register that a vector is another view of.
pub fn uncast(function: &Function, mut value: Value) -> Value {
    while function[value].opcode == Bitcast && function[function[value].slots[0]].ty.is_vector() {
        value = function[value].slots[0];
    }
    value
}

/// The vector of which this one has every bit inverted.
pub fn complemented(function: &Function, value: Value) -> Option<Value> {
    let instruction = &function[uncast(function, value)];
    let is_all_ones = |value| function.wide_bytes(value).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0xff));
    (instruction.opcode == Xor && is_all_ones(instruction.slots[1])).then_some(instruction.slots[0])
}

/// The operands of an `opcode` whose right side has one constant in every lane.
pub fn with_splat(function: &Function, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
    let instruction = &function[value];
    (instruction.opcode == opcode).then(|| Some((instruction.slots[0], function.as_splat(instruction.slots[1])?)))?
}

/// The register that has the low half of this one, and whether that is its high half.
pub fn low_half(function: &Function, value: Value) -> (Value, bool) {
    let value = uncast(function, value);
    let moved = (function[value].opcode == Shuffle).then(|| Permutation::of(function, value).low_half());
    moved.flatten().unwrap_or((value, false))
}

/// The vector and the lane of it that fill every lane of this one.
pub fn repeated_lane(function: &Function, value: Value) -> Option<(Value, u8)> {
    let (size, value) = (function[value].ty.element().bytes() as u8, uncast(function, value));
    let wanted = (function[value].opcode == Shuffle).then(|| Permutation::of(function, value))?;
    wanted.as_repeated(size).filter(|_| wanted.0.iter().all(Option::is_some))
}

/// The scalar that an `InsertLane` put into this lane of `size` bytes.
pub fn inserted_scalar(function: &Function, vector: Value, size: u8, lane: u8) -> Option<Value> {
    let instruction = &function[uncast(function, vector)];
    let is_there = instruction.opcode == InsertLane
        && instruction.ty.element().bytes() == size.into()
        && function.as_constant(instruction.slots[2]) == Some(lane.into());
    is_there.then_some(instruction.slots[1])
}

/// Bounds on integer lanes, taken as signed.
#[derive(Clone, Copy)]
pub struct LaneRange {
    least: i128,
    most: i128,
}

impl LaneRange {
    fn of_width(bits: u32, is_signed: bool) -> LaneRange {
        let least = if is_signed { -1 << (bits - 1) } else { 0 };
        LaneRange { least, most: least + (1 << bits) - 1 }
    }

    pub fn fits(self, bits: u32, is_signed: bool) -> bool {
        let limits = LaneRange::of_width(bits, is_signed);
        limits.least <= self.least && self.most <= limits.most
    }

    pub fn is_natural(self) -> bool {
        self.least >= 0
    }

    fn around(numbers: impl IntoIterator<Item = i128>) -> LaneRange {
        let (least, most) = numbers
            .into_iter()
            .fold((i128::MAX, i128::MIN), |(least, most), number| (least.min(number), most.max(number)));
        LaneRange { least, most }
    }

    fn union(self, other: LaneRange) -> LaneRange {
        LaneRange::around([self.least, self.most, other.least, other.most])
    }
}

pub fn lane_range(function: &Function, value: Value) -> LaneRange {
    range_within(function, value, 6)
}

fn range_within(function: &Function, value: Value, depth: u32) -> LaneRange {
    let instruction = &function[value];
    let (bits, [first, second, third]) = (instruction.ty.element_bits(), instruction.slots);
    let (any, range) = (LaneRange::of_width(bits, true), |least, most| LaneRange { least, most });
    let inner = |operand: Value| range_within(function, operand, depth - 1);
    let as_unsigned = |known: LaneRange, bits| if known.least < 0 { LaneRange::of_width(bits, false) } else { known };
    let amount = || function.as_splat(second).filter(|&amount| amount < bits.into());
    let found = match instruction.opcode {
        WideConstant => {
            LaneRange::around(function.wide_bytes(value).unwrap_or_default().chunks(bits as usize / 8).map(|lane| {
                integer::sign_extend(lane.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), bits).into()
            }))
        }
        Compare | FloatCompare => range(-1, 0),
        _ if depth == 0 => any,
        SignExtend => inner(first),
        ZeroExtend => as_unsigned(inner(first), bits / 2),
        Pack | Shuffle if function[second].opcode == Undefined || first == second => inner(first),
        Pack | Shuffle => inner(first).union(inner(second)),
        Select => inner(second).union(inner(third)),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic if let Some(amount) = amount() => {
            let known =
                if instruction.opcode == ShiftRightLogical { as_unsigned(inner(first), bits) } else { inner(first) };
            let shift = |bound: i128| if instruction.opcode == ShiftLeft { bound << amount } else { bound >> amount };
            range(shift(known.least), shift(known.most))
        }
        opcode @ (Add | Subtract | Multiply | And | Or | Xor | MinimumSigned | MaximumSigned | MinimumUnsigned) => {
            let (left, right) = (inner(first), inner(second));
            let both = left.union(right);
            match opcode {
                Add => range(left.least + right.least, left.most + right.most),
                Subtract => range(left.least - right.most, left.most - right.least),
                Multiply => LaneRange::around(
                    [left.least, left.most].into_iter().flat_map(|bound| [bound * right.least, bound * right.most]),
                ),
                MinimumSigned => range(both.least, left.most.min(right.most)),
                MaximumSigned => range(left.least.max(right.least), both.most),
                And | MinimumUnsigned if left.least >= 0 || right.least >= 0 => {
                    range(0, as_unsigned(left, bits).most.min(as_unsigned(right, bits).most))
                }
                _ => {
                    let most = ((both.most.max(!both.least) + 1) as u128).next_power_of_two() as i128 - 1;
                    range(if both.least < 0 { !most } else { 0 }, most)
                }
            }
        }
        _ => any,
    };
    if found.fits(bits, true) { found } else { any }
}

/// If narrowing with saturation gives what truncation does: its signed input, without the clamps that it makes needless.
pub fn before_saturation(function: &Function, mut value: Value, is_signed: bool) -> Option<Value> {
    let bits = function[value].ty.element_bits();
    (function[value].opcode == Undefined || lane_range(function, value).fits(bits / 2, is_signed)).then_some(())?;
    let limits = LaneRange::of_width(bits / 2, is_signed);
    loop {
        let clamp = |opcode: Opcode, limit: i128| {
            with_splat(function, value, opcode).filter(|clamp| i128::from(integer::sign_extend(clamp.1, bits)) == limit)
        };
        let unsigned = || clamp(MinimumUnsigned, limits.most).filter(|clamp| lane_range(function, clamp.0).least >= 0);
        match clamp(MinimumSigned, limits.most).or(clamp(MaximumSigned, limits.least)).or_else(unsigned) {
            Some((inner, _)) => value = inner,
            None => return Some(value),
        }
    }
}
