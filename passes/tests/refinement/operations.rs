//! What each pure operation means, written from LLVM's language reference and sharing nothing with the passes.

use std::cmp::Ordering;

use smallvec::{SmallVec, smallvec};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Instruction, Type};

/// What a value may be at each use. It has several possibilities if it comes from `undef` or from inexact arithmetic.
#[derive(Clone, Debug)]
pub enum Possible {
    Poison,
    Among(SmallVec<[u128; 1]>),
}

impl Possible {
    pub fn only(bits: u128) -> Self {
        Self::Among(smallvec![bits])
    }

    /// Poison if there is nothing.
    fn from_option(bits: Option<u128>) -> Self {
        bits.map_or(Self::Poison, Self::only)
    }

    pub fn refines(&self, allowed: &Self) -> bool {
        match (self, allowed) {
            (_, Self::Poison) => true,
            (Self::Poison, _) => false,
            (Self::Among(ours), Self::Among(allowed)) => ours.iter().all(|bits| allowed.contains(bits)),
        }
    }

    pub fn either(self, other: Self) -> Self {
        let (Self::Among(mut all), Self::Among(more)) = (self, other) else { return Self::Poison };
        all.extend(more);
        all.sort_unstable();
        all.dedup();
        Self::Among(all)
    }
}

pub fn ones(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

fn signed(bits: u128, width: u32) -> i128 {
    (if bits >> (width - 1) == 1 { bits | !ones(width) } else { bits }) as i128
}

/// The wrapped result, and whether it differs from the unsigned and from the signed one.
pub fn wrapping(operation: &str, left: u128, right: u128, width: u32) -> (u128, bool, bool) {
    let (signed_left, signed_right) = (signed(left, width), signed(right, width));
    let ((result, carries), exact) = match operation {
        "add" => (left.overflowing_add(right), signed_left.checked_add(signed_right)),
        "sub" => (left.overflowing_sub(right), signed_left.checked_sub(signed_right)),
        _ => (left.overflowing_mul(right), signed_left.checked_mul(signed_right)),
    };
    let wrapped = result & ones(width);
    (wrapped, carries || wrapped != result, exact != Some(signed(wrapped, width)))
}

fn holds(predicate: &str, order: Ordering) -> bool {
    match &predicate[predicate.len() - 2..] {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        _ => order.is_ge(),
    }
}

pub fn division_traps(instruction: &Instruction, left: u128, right: u128) -> bool {
    let width = instruction.ty.bits();
    right == 0
        || matches!(instruction.opcode, DivideSigned | RemainderSigned)
            && (left, right) == (1 << (width - 1), ones(width))
}

/// `from` is the type of the first operand.
pub fn apply(instruction: &Instruction, from: Type, operands: [u128; 3]) -> Possible {
    match instruction.opcode {
        Bitcast | PointerToInteger | IntegerToPointer => Possible::only(operands[0]),
        _ if from.is_float() || instruction.ty.is_float() => float(instruction, from, operands),
        _ => Possible::from_option(
            integer(instruction, from.bits(), operands).map(|bits| bits & ones(instruction.ty.bits())),
        ),
    }
}

fn integer(instruction: &Instruction, width: u32, [left, right, third]: [u128; 3]) -> Option<u128> {
    let (signed_left, signed_right) = (signed(left, width), signed(right, width));
    let kept = |flag: Flags, is_broken: bool| (!is_broken || !instruction.flags.contains(flag)).then_some(());
    let unwrapped = |(result, unsigned_wrap, signed_wrap): (u128, bool, bool)| {
        kept(Flags::NO_UNSIGNED_WRAP, unsigned_wrap).and(kept(Flags::NO_SIGNED_WRAP, signed_wrap)).map(|()| result)
    };
    let amount = (right < width.into()).then_some(right as u32);
    let bit = |index: u32| left >> index & 1 == 1;
    let gather = |bit: &dyn Fn(u32) -> bool| (0..width).map(|index| u128::from(bit(index)) << index).sum();
    let funnel = |index: u32| if index < width { right >> index & 1 == 1 } else { bit(index - width) };
    let turn = (third % u128::from(width)) as u32;
    let saturated = |operation: &str, is_signed: bool, limit: u128| {
        let (result, unsigned_wrap, signed_wrap) = wrapping(operation, left, right, width);
        if [unsigned_wrap, signed_wrap][usize::from(is_signed)] { limit } else { result }
    };
    let signed_limit = (ones(width) >> 1) + u128::from(signed_left < 0);
    Some(match instruction.opcode {
        Add | Subtract | Multiply => unwrapped(wrapping(instruction.opcode.name(), left, right, width))?,
        PointerAdd => kept(Flags::NO_UNSIGNED_WRAP, wrapping("add", left, right, width).1).map(|()| left + right)?,
        And => left & right,
        Or => kept(Flags::DISJOINT, left & right != 0).map(|()| left | right)?,
        Xor => left ^ right,
        ShiftLeft => {
            let result = left << amount? & ones(width);
            unwrapped((result, result >> amount? != left, signed(result, width) >> amount? != signed_left))?
        }
        ShiftRightLogical | ShiftRightArithmetic => {
            kept(Flags::EXACT, (0..amount?).any(bit))?;
            if instruction.opcode == ShiftRightLogical { left >> amount? } else { (signed_left >> amount?) as u128 }
        }
        DivideUnsigned => kept(Flags::EXACT, left % right != 0).map(|()| left / right)?,
        DivideSigned => {
            kept(Flags::EXACT, signed_left % signed_right != 0).map(|()| (signed_left / signed_right) as u128)?
        }
        RemainderUnsigned => left % right,
        RemainderSigned => (signed_left % signed_right) as u128,
        MinimumSigned => [right, left][usize::from(signed_left < signed_right)],
        MaximumSigned => [right, left][usize::from(signed_left > signed_right)],
        MinimumUnsigned => [right, left][usize::from(left < right)],
        MaximumUnsigned => [right, left][usize::from(left > right)],
        AddSaturatingUnsigned => saturated("add", false, ones(width)),
        SubtractSaturatingUnsigned => saturated("sub", false, 0),
        AddSaturatingSigned => saturated("add", true, signed_limit),
        SubtractSaturatingSigned => saturated("sub", true, signed_limit),
        Compare => {
            let name = instruction.predicate().name();
            holds(name, if name.starts_with('s') { signed_left.cmp(&signed_right) } else { left.cmp(&right) }).into()
        }
        Absolute => [left, left.wrapping_neg()][usize::from(signed_left < 0)],
        CountLeadingZeros | CountTrailingZeros => {
            kept(Flags::ZERO_IS_POISON, left == 0)?;
            let position = |index: u32| if instruction.opcode == CountLeadingZeros { width - 1 - index } else { index };
            (0..width).take_while(|&index| !bit(position(index))).count() as u128
        }
        CountOnes => (0..width).filter(|&index| bit(index)).count() as u128,
        ByteSwap => gather(&|index| bit(width - 8 - index / 8 * 8 + index % 8)),
        BitReverse => gather(&|index| bit(width - 1 - index)),
        Truncate => {
            let (narrow, result) = (instruction.ty.bits(), left & ones(instruction.ty.bits()));
            unwrapped((result, result != left, signed(result, narrow) != signed_left))?
        }
        ZeroExtend => kept(Flags::NON_NEGATIVE, signed_left < 0).map(|()| left)?,
        SignExtend => signed_left as u128,
        FunnelShiftLeft => gather(&|index| funnel(index + width - turn)),
        FunnelShiftRight => gather(&|index| funnel(index + turn)),
        opcode => panic!("the interpreter lacks `{}`", opcode.name()),
    })
}

fn number(ty: Type, bits: u128) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// Computes in the precision of `$ty`. Every NaN that arithmetic makes is the same one here.
macro_rules! in_precision {
    ($ty:expr, |$float:ident| $result:expr) => {
        if $ty == Type::F32 {
            type $float = f32;
            u128::from(Some($result).filter(|result| !result.is_nan()).unwrap_or(f32::NAN).to_bits())
        } else {
            type $float = f64;
            u128::from(Some($result).filter(|result| !result.is_nan()).unwrap_or(f64::NAN).to_bits())
        }
    };
}

fn float(instruction: &Instruction, from: Type, [first, second, _]: [u128; 3]) -> Possible {
    let (to, flags) = (instruction.ty, instruction.flags);
    let (left, right) = (number(from, first), number(from, second));
    let is_excluded = |number: f64| {
        flags.contains(Flags::NO_NANS) && number.is_nan()
            || flags.contains(Flags::NO_INFINITIES) && number.is_infinite()
    };
    let result = match instruction.opcode {
        SignedToFloat => return Possible::only(in_precision!(to, |Float| signed(first, from.bits()) as Float)),
        UnsignedToFloat if flags.contains(Flags::NON_NEGATIVE) && signed(first, from.bits()) < 0 => {
            return Possible::Poison;
        }
        UnsignedToFloat => return Possible::only(in_precision!(to, |Float| first as Float)),
        FloatToSigned => {
            let limit = 2_f64.powi(to.bits() as i32 - 1);
            return Possible::from_option(
                (-limit..limit).contains(&left.trunc()).then_some(left as i128 as u128 & ones(to.bits())),
            );
        }
        FloatToUnsigned => {
            return Possible::from_option(
                (0.0..2_f64.powi(to.bits() as i32)).contains(&left.trunc()).then_some(left as u128),
            );
        }
        _ if is_excluded(left) || is_excluded(right) => return Possible::Poison,
        FloatCompare => {
            let answer = match (instruction.float_predicate().name(), left.partial_cmp(&right)) {
                (name @ ("true" | "false"), _) => name == "true",
                (name @ ("ord" | "uno"), order) => order.is_some() == (name == "ord"),
                (name, order) => order.map_or(name.starts_with('u'), |order| holds(name, order)),
            };
            return Possible::only(answer.into());
        }
        FloatNegate => first ^ 1 << (to.bits() - 1),
        FloatExtend | FloatTruncate => in_precision!(to, |Float| left as Float),
        FloatAdd => in_precision!(to, |Float| left as Float + right as Float),
        FloatSubtract => in_precision!(to, |Float| left as Float - right as Float),
        FloatMultiply => in_precision!(to, |Float| left as Float * right as Float),
        FloatDivide => in_precision!(to, |Float| left as Float / right as Float),
        opcode => panic!("the interpreter lacks `{}`", opcode.name()),
    };
    let value = number(to, result);
    let mut possible = if is_excluded(value) { Possible::Poison } else { Possible::only(result) };
    if flags.contains(Flags::NO_SIGNED_ZEROS) && value == 0.0 {
        possible = possible.either(Possible::only(result ^ 1 << (to.bits() - 1)));
    }
    // Each licence to be inexact stands for an error of its own, so that none can be gained unseen.
    let licences = [Flags::RECIPROCAL, Flags::CONTRACT, Flags::APPROXIMATE, Flags::REASSOCIATE];
    for (position, _) in
        licences.iter().enumerate().filter(|(_, licence)| flags.contains(**licence) && value.is_normal())
    {
        possible = possible.either(Possible::only(result ^ 1 << position));
    }
    possible
}
