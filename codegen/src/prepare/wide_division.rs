//! The runtime library divides at most 128 bits. Wider division is a loop that finds one bit of the quotient per round.

use super::{append, append_branch, append_compare};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Edge, Function, Instruction, Opcode, Predicate, Type, Value};

pub fn expand(function: &mut Function) {
    let is_wide = |instruction: &Instruction| {
        instruction.opcode.is_division() && instruction.ty.is_integer() && instruction.ty.bits() > 128
    };
    for block in function.blocks.keys() {
        for position in (0..function[block].instructions.len()).rev() {
            let value = function[block].instructions[position];
            if is_wide(&function[value]) {
                let rest = function.split_block(block, position + 1);
                function[block].instructions.pop();
                let result = divide(function, block, rest, function[value]);
                function[value] = Instruction::new(Freeze, function[value].ty, &[result]);
                function[rest].instructions.insert(0, value);
            }
        }
    }
}

fn divide(function: &mut Function, before: Block, after: Block, division: Instruction) -> Value {
    let (ty, is_signed) = (division.ty, matches!(division.opcode, DivideSigned | RemainderSigned));
    let (again, done) = (function.add_block(), function.add_block());
    let [zero, one, top] = [0, 1, u64::from(ty.bits() - 1)].map(|bits| function.splat(ty, bits));
    let apply = |function: &mut Function, block, opcode: Opcode, operands: &[Value]| {
        append(function, block, opcode, ty, operands)
    };
    let [(dividend, dividend_sign), (divisor, divisor_sign)] = [0, 1].map(|index| match division.slots[index] {
        operand if is_signed => (
            apply(function, before, Absolute, &[operand]),
            apply(function, before, ShiftRightArithmetic, &[operand, top]),
        ),
        operand => (operand, zero),
    });
    function.append_jump(before, again);

    // The dividend leaves `bits` at the top as the quotient enters at the bottom.
    let [bits, remainder, count] = [ty, ty, Type::I32].map(|ty| append(function, again, Removed, ty, &[]));
    let overflows = append_compare(function, again, Predicate::SignedLess, remainder, zero);
    let raised = apply(function, again, FunnelShiftLeft, &[remainder, bits, one]);
    let reaches = append_compare(function, again, Predicate::UnsignedGreaterOrEqual, raised, divisor);
    let fits = append(function, again, Or, Type::I1, &[overflows, reaches]);
    let reduced = apply(function, again, Subtract, &[raised, divisor]);
    let next_remainder = apply(function, again, Select, &[fits, reduced, raised]);
    let halves = [apply(function, again, ShiftLeft, &[bits, one]), apply(function, again, ZeroExtend, &[fits])];
    let next_bits = apply(function, again, Or, &halves);
    let [start, step, width] = [0, 1, ty.bits().into()].map(|number| function.constant(Type::I32, number));
    let next_count = append(function, again, Add, Type::I32, &[count, step]);
    for (phi, first, next) in
        [(bits, dividend, next_bits), (remainder, zero, next_remainder), (count, start, next_count)]
    {
        function[phi] = function.phi(function[phi].ty, &[(before, first), (again, next)]);
    }
    let goes_on = append_compare(function, again, Predicate::NotEqual, next_count, width);
    append_branch(function, again, goes_on, [Edge::to(again), Edge::to(done)]);

    let (magnitude, sign) = match division.opcode {
        DivideUnsigned | DivideSigned => (next_bits, apply(function, done, Xor, &[dividend_sign, divisor_sign])),
        _ => (next_remainder, dividend_sign),
    };
    let flipped = apply(function, done, Xor, &[magnitude, sign]);
    let result = apply(function, done, Subtract, &[flipped, sign]);
    function.append_jump(done, after);
    result
}
