//! About how many instructions a vector operation becomes.

use crate::Costs;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Math, Type, Value};

fn registers(ty: Type) -> u32 {
    ty.bits().div_ceil(128)
}

/// There is none for one that would be done lane by lane. Scalars are addresses, and count nothing.
pub fn of(function: &Function, value: Value, costs: &Costs) -> Option<u32> {
    let (instruction, is_regular) = (&function[value], costs.has_regular_vectors);
    let ty = crate::alias::data_type(function, value);
    let input = function.operands(value).first().map_or(ty, |&operand| function[operand].ty);
    let (bits, second) = (ty.element_bits(), instruction.slots[1]);
    // A mask is as wide as what was compared.
    let mask_registers = |mut mask: Value| {
        while function[mask].ty.element() == Type::I1 && function[mask].opcode.is_pure() {
            mask = function[mask].slots[0];
        }
        registers(function[mask].ty)
    };
    let either = |regular: u32, irregular: u32| if is_regular { regular } else { irregular };
    let each = match instruction.opcode {
        ExtractLane | InsertLane => return Some(1),
        _ if !ty.is_vector() => 0,
        Shuffle => return of_shuffle(function, value, costs),
        Compare if input.element_bits() == 64 && !is_regular => return Some(6 * registers(input)),
        Compare => {
            return Some(registers(input) * either(1, if instruction.predicate().is_equality() { 1 } else { 2 }));
        }
        FloatCompare => return Some(registers(input)),
        And | Or | Xor | Select if bits == 1 => return Some(mask_registers(value)),
        _ if bits == 1 => return None,
        Select => {
            return Some(registers(ty) * either(1, 2) + mask_registers(instruction.slots[0]).abs_diff(registers(ty)));
        }
        ZeroExtend | SignExtend if input.element() == Type::I1 => 1,
        ZeroExtend | SignExtend | Truncate | FloatExtend | FloatTruncate => return Some(of_resizing(input, ty, costs)),
        SignedToFloat | FloatToSigned | UnsignedToFloat | FloatToUnsigned => {
            let is_to_float = matches!(instruction.opcode, SignedToFloat | UnsignedToFloat);
            let (integer, float) = if is_to_float { (input, ty) } else { (ty, input) };
            let is_signed = matches!(instruction.opcode, SignedToFloat | FloatToSigned);
            let is_direct = is_regular || integer.element_bits() < 32 + u32::from(is_signed);
            // Narrowing after the conversion would round twice.
            (is_direct && integer.element() != Type::I1 && integer.bits() <= float.bits()).then_some(())?;
            return Some(registers(float) + of_resizing(integer, float, costs));
        }
        Bitcast => 0,
        Load | Store | Add | Subtract | And | Or | Xor => 1,
        FloatAdd | FloatSubtract | FloatMultiply | FloatNegate => 1,
        FloatDivide => 2,
        MultiplyAdd => 1,
        FusedMultiplyAdd if is_regular => 1,
        MathUnary if matches!(instruction.math(), Math::Absolute | Math::SquareRoot) => 1,
        Multiply if bits <= 32 => either(1, [6, 1, 2][bits as usize / 16]),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => {
            let is_uniform = function
                .wide_bytes(second)
                .is_some_and(|bytes| bytes.chunks(bits as usize / 8).all(|amount| bytes.starts_with(amount)));
            match bits {
                _ if !is_uniform => is_regular.then_some(2)?,
                8 | 64 if instruction.opcode == ShiftRightArithmetic => either(1, 4),
                8 => either(1, 2),
                _ => 1,
            }
        }
        MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned | Absolute if bits <= 32 => 1,
        AddSaturatingSigned | AddSaturatingUnsigned | SubtractSaturatingSigned | SubtractSaturatingUnsigned
            if bits <= 16 || is_regular =>
        {
            1
        }
        SubtractSaturatingUnsigned if bits == 32 => 2,
        _ => return None,
    };
    Some(each * registers(ty))
}

/// Each step doubles or halves the lanes.
fn of_resizing(from: Type, to: Type, costs: &Costs) -> u32 {
    let (mut bits, last) = (from.bits(), to.bits());
    let mut cost = 0;
    while bits != last {
        bits = if bits < last { bits * 2 } else { bits / 2 };
        cost += bits.div_ceil(128);
    }
    if costs.has_regular_vectors { cost } else { 2 * cost }
}

/// By the number of registers that each register of the result draws on.
fn of_shuffle(function: &Function, value: Value, costs: &Costs) -> Option<u32> {
    let (ty, [first, _, mask]) = (function[value].ty, function[value].slots);
    (ty.element_bits() >= 8).then_some(())?;
    let (per_register, per_source) = (128 / ty.element_bits(), function[first].ty.lanes());
    let lanes: Vec<u32> =
        function.wide_bytes(mask)?.as_chunks().0.iter().map(|&lane| u32::from_le_bytes(lane)).collect();
    let of_register = |lanes: &[u32]| {
        let mut sources: SmallVec<[_; 16]> =
            lanes.iter().map(|lane| (lane / per_source, lane % per_source / per_register)).collect();
        sources.sort_unstable();
        sources.dedup();
        let is_in_place = lanes.iter().zip(0..).all(|(lane, place)| lane % per_source % per_register == place);
        match sources.len() as u32 {
            1 => u32::from(!is_in_place),
            count if costs.has_regular_vectors || ty.element_bits() >= 32 => count - 1,
            count => 2 * count - 1,
        }
    };
    Some(lanes.chunks(per_register as usize).map(of_register).sum())
}
