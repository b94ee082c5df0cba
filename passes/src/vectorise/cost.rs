//! About how many instructions a vector operation becomes.

use crate::Costs;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Math, Type, Value};

fn registers(ty: Type) -> u32 {
    ty.bits().div_ceil(128)
}

/// Whether the vector is a constant whose lanes are all equal.
pub fn is_uniform(function: &Function, vector: Value) -> bool {
    let size = function[vector].ty.element().bytes() as usize;
    function.wide_bytes(vector).is_some_and(|bytes| bytes.chunks(size).all(|lane| bytes.starts_with(lane)))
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
        Reduce => return Some(registers(input) + either(1, 4)),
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
        MathUnary if instruction.math() as u8 <= Math::NearbyInteger as u8 => 1,
        MathBinary if matches!(instruction.math(), Math::Minimum | Math::Maximum | Math::CopySign) => either(1, 4),
        ByteSwap => 1,
        FunnelShiftLeft | FunnelShiftRight if is_uniform(function, instruction.slots[2]) => 3,
        CountLeadingZeros | CountOnes if is_regular && bits <= 32 => 1 + bits / 16,

        MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned | Absolute if bits == 64 && is_regular => 2,
        // One instruction extends both factors and multiplies them.
        Multiply if bits == 64 && is_regular => {
            let extensions = function.operands(value).iter().map(|&factor| function[factor].opcode);
            [SignExtend, ZeroExtend].iter().any(|&kind| extensions.clone().all(|own| own == kind)).then_some(0)?
        }
        Multiply if bits <= 32 => either(1, [6, 1, 2][bits as usize / 16]),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => match bits {
            _ if !is_uniform(function, second) => is_regular.then_some(2)?,
            8 | 64 if instruction.opcode == ShiftRightArithmetic => either(1, 4),
            8 => either(1, 2),
            _ => 1,
        },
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

/// Regular vectors double or halve their lanes step by step.
fn of_resizing(from: Type, to: Type, costs: &Costs) -> u32 {
    if !costs.has_regular_vectors && from.bits() != to.bits() {
        // Each wide register takes a conversion, and all but one a move between halves.
        return 2 * registers(from).max(registers(to)) - u32::from(from.bits() < to.bits());
    }
    let (mut bits, last) = (from.bits(), to.bits());
    let mut cost = 0;
    while bits != last {
        bits = if bits < last { bits * 2 } else { bits / 2 };
        cost += bits.div_ceil(128);
    }
    cost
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
