//! Which bits of an integer may be set.

use crate::Opcode::*;
use crate::integer::mask;
use crate::{Function, Value};

const DEPTH: u32 = 4;

/// For an integer of at most 64 bits; a wider one gives all ones.
pub fn possible_bits(function: &Function, value: Value) -> u64 {
    search(function, value, DEPTH)
}

fn search(function: &Function, value: Value, depth: u32) -> u64 {
    let instruction = &function[function.resolve(value)];
    let (all, [first, second, third]) = (mask(instruction.ty.bits()), instruction.slots);
    if instruction.opcode == Constant {
        return instruction.immediate();
    }
    if depth == 0 || !instruction.ty.is_word() || !instruction.opcode.is_pure() {
        return all;
    }
    let of = |operand: Value| search(function, operand, depth - 1);
    let amount = || function.as_constant(second).filter(|&amount| amount < instruction.ty.bits().into());
    let up_to = |largest: u64| u64::MAX.checked_shr(largest.leading_zeros()).unwrap_or(0);
    all & match instruction.opcode {
        And => of(first) & of(second),
        Or | Xor => of(first) | of(second),
        Select => of(second) | of(third),
        ZeroExtend | Truncate => of(first),
        ShiftLeft => amount().map_or(all, |amount| of(first) << amount),
        ShiftRightLogical => amount().map_or_else(|| up_to(of(first)), |amount| of(first) >> amount),
        Add => up_to(of(first).saturating_add(of(second))),
        MinimumUnsigned => up_to(of(first).min(of(second))),
        RemainderUnsigned => up_to(of(second)),
        DivideUnsigned => up_to(of(first)),
        CountOnes | CountLeadingZeros | CountTrailingZeros => up_to(instruction.ty.bits().into()),
        _ => all,
    }
}
