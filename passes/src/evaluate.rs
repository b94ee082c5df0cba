//! Computes pure operations on constants of at most 64 bits.

use thinweld_ir::Opcode::*;
use thinweld_ir::integer::{mask, sign_extend};
use thinweld_ir::{Function, Instruction, Overflow, Predicate, Type, Value};

pub fn compare(predicate: Predicate, left: u64, right: u64, bits: u32) -> bool {
    let order =
        if predicate.is_signed() { sign_extend(left, bits).cmp(&sign_extend(right, bits)) } else { left.cmp(&right) };
    match predicate.unsigned() {
        Predicate::Equal => order.is_eq(),
        Predicate::NotEqual => order.is_ne(),
        Predicate::UnsignedGreater => order.is_gt(),
        Predicate::UnsignedGreaterOrEqual => order.is_ge(),
        Predicate::UnsignedLess => order.is_lt(),
        _ => order.is_le(),
    }
}

/// The bits of a pure instruction's result, if `known` gives those of its operands. There is no answer where the
/// result is poison, would trap, or is a NaN, whose bits are the processor's to choose.
pub fn evaluate(function: &Function, value: Value, known: impl Fn(Value) -> Option<u64>) -> Option<u64> {
    let instruction = &function[value];
    if !instruction.opcode.is_pure() || instruction.ty.is_vector() || !(1..=64).contains(&instruction.ty.bits()) {
        return None;
    }
    let first = &function[instruction.slots[0]];
    if instruction.opcode == Project && first.opcode == WithOverflow {
        let bits = function[first.slots[0]].ty.bits();
        return Some(
            overflowing(first.overflow(), known(first.slots[0])?, known(first.slots[1])?, bits)
                [instruction.detail as usize]
                & mask(bits),
        );
    }
    let mut inputs = [0; 3];
    for (input, &operand) in inputs.iter_mut().zip(function.operands(value)) {
        *input = known(operand)?;
    }
    let is_float = first.ty.is_float() || instruction.ty.is_float();
    let result = match instruction.opcode {
        Select => Some(if inputs[0] != 0 { inputs[1] } else { inputs[2] }),
        Bitcast | Freeze | PointerToInteger | IntegerToPointer => Some(inputs[0]),
        _ if is_float => float(instruction, first.ty, inputs),
        _ => integer(instruction, first.ty.bits(), inputs),
    };
    result.map(|bits| bits & mask(instruction.ty.bits()))
}

fn overflowing(kind: Overflow, left: u64, right: u64, bits: u32) -> [u64; 2] {
    let is_signed = matches!(kind, Overflow::AddSigned | Overflow::SubtractSigned | Overflow::MultiplySigned);
    let widen =
        |value: u64| if is_signed { i128::from(sign_extend(value, bits)) } else { i128::from(value & mask(bits)) };
    let exact = match kind as u8 / 2 {
        0 => widen(left) + widen(right),
        1 => widen(left) - widen(right),
        _ => widen(left).wrapping_mul(widen(right)),
    };
    [exact as u64, u64::from(widen(exact as u64) != exact)]
}

fn integer(instruction: &Instruction, bits: u32, [left, right, third]: [u64; 3]) -> Option<u64> {
    let (signed_left, signed_right) = (sign_extend(left, bits), sign_extend(right, bits));
    let amount = || (right < bits.into()).then_some(right as u32);
    let clamp = |exact: i128| exact.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1) as u64;
    let joined = u128::from(left) << bits | u128::from(right);
    Some(match instruction.opcode {
        Add | PointerAdd => left.wrapping_add(right),
        Subtract => left.wrapping_sub(right),
        Multiply => left.wrapping_mul(right),
        And => left & right,
        Or => left | right,
        Xor => left ^ right,
        ShiftLeft => left << amount()?,
        ShiftRightLogical => left >> amount()?,
        ShiftRightArithmetic => (signed_left >> amount()?) as u64,
        DivideUnsigned => left.checked_div(right)?,
        RemainderUnsigned => left.checked_rem(right)?,
        DivideSigned => signed_left.checked_div(signed_right)? as u64,
        RemainderSigned => signed_left.checked_rem(signed_right)? as u64,
        MinimumSigned => signed_left.min(signed_right) as u64,
        MaximumSigned => signed_left.max(signed_right) as u64,
        MinimumUnsigned => left.min(right),
        MaximumUnsigned => left.max(right),
        AddSaturatingUnsigned => left.saturating_add(right).min(mask(bits)),
        SubtractSaturatingUnsigned => left.saturating_sub(right),
        AddSaturatingSigned => clamp(i128::from(signed_left) + i128::from(signed_right)),
        SubtractSaturatingSigned => clamp(i128::from(signed_left) - i128::from(signed_right)),
        Compare => compare(instruction.predicate(), left, right, bits).into(),
        Absolute => signed_left.unsigned_abs(),
        CountLeadingZeros => (left.leading_zeros() - (64 - bits)).into(),
        CountTrailingZeros => left.trailing_zeros().min(bits).into(),
        CountOnes => left.count_ones().into(),
        ByteSwap => left.swap_bytes() >> (64 - bits),
        BitReverse => left.reverse_bits() >> (64 - bits),
        Truncate | ZeroExtend => left,
        SignExtend => signed_left as u64,
        FunnelShiftLeft => (joined >> (u64::from(bits) - third % u64::from(bits))) as u64,
        FunnelShiftRight => (joined >> (third % u64::from(bits))) as u64,
        _ => return None,
    })
}

/// A `double` has more than twice the precision of a `float`, so rounding through it gives the same result.
fn float(instruction: &Instruction, from: Type, [left, right, _]: [u64; 3]) -> Option<u64> {
    let number = |bits: u64| match from {
        Type::F32 => Some(f64::from(f32::from_bits(bits as u32))),
        Type::F64 => Some(f64::from_bits(bits)),
        _ => None,
    };
    let to = instruction.ty;
    let result = match instruction.opcode {
        FloatNegate => return Some(left ^ 1 << (to.bits() - 1)),
        FloatCompare => {
            let outcome =
                number(left)?.partial_cmp(&number(right)?).map_or(8, |order| [4, 1, 2][(order as i8 + 1) as usize]);
            return Some(u64::from(instruction.detail & outcome != 0));
        }
        FloatToSigned | FloatToUnsigned => {
            let whole = number(left).filter(|number| number.is_finite())? as i128;
            let lowest = if instruction.opcode == FloatToSigned { -1 << (to.bits() - 1) } else { 0 };
            return (lowest..lowest + (1 << to.bits())).contains(&whole).then_some(whole as u64);
        }
        SignedToFloat | UnsignedToFloat => {
            let whole = if instruction.opcode == SignedToFloat {
                i128::from(sign_extend(left, from.bits()))
            } else {
                left.into()
            };
            if to == Type::F32 { f64::from(whole as f32) } else { whole as f64 }
        }
        FloatExtend | FloatTruncate => number(left)?,
        FloatAdd => number(left)? + number(right)?,
        FloatSubtract => number(left)? - number(right)?,
        FloatMultiply => number(left)? * number(right)?,
        FloatDivide => number(left)? / number(right)?,
        _ => return None,
    };
    match to {
        _ if result.is_nan() => None,
        Type::F32 => Some((result as f32).to_bits().into()),
        Type::F64 => Some(result.to_bits()),
        _ => None,
    }
}

/// Which successor a branch or switch takes for a constant operand.
pub fn taken_edge(function: &Function, terminator: Value, operand: u64) -> Option<usize> {
    match function[terminator].opcode {
        Branch => Some(usize::from(operand == 0)),
        Switch => {
            Some(function.switch_cases(terminator).iter().position(|&case| case == operand).map_or(0, |case| case + 1))
        }
        _ => None,
    }
}
