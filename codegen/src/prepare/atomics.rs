//! Atomic operations that the target has no instruction for become loops round a compare-and-exchange.

use super::{append, append_branch, append_compare};
use thinweld_ir::*;

/// `has_update` says whether the target can do an `AtomicUpdate`, given whether its result is used.
pub fn expand(function: &mut Function, has_update: &dyn Fn(&Instruction, bool) -> bool) {
    let is_atomic = |instruction: &Instruction| {
        matches!(instruction.opcode, Opcode::Load | Opcode::Store | Opcode::AtomicUpdate)
            && instruction.access().ordering != Ordering::NotAtomic
    };
    if !function.values.values().any(is_atomic) {
        return;
    }
    let uses = function.use_counts();
    for block in function.blocks.keys() {
        for position in (0..function[block].instructions.len()).rev() {
            let value = function[block].instructions[position];
            let instruction = function[value];
            let is_needed = match instruction.opcode {
                _ if !is_atomic(&instruction) => false,
                Opcode::AtomicUpdate => !has_update(&instruction, uses[value] > 0),
                Opcode::Store => function[instruction.slots[1]].ty.bits() > 64,
                _ => instruction.ty.bits() > 64,
            };
            if is_needed {
                let rest = function.split_block(block, position + 1);
                function[block].instructions.pop();
                let old = exchange_in_loop(function, block, rest, &instruction);
                function.replace(value, old);
            }
        }
    }
    function.sweep();
}

/// Gives the value that was in memory. A load puts the same value back.
fn exchange_in_loop(function: &mut Function, before: Block, after: Block, atomic: &Instruction) -> Value {
    let [address, operand, _] = atomic.slots;
    let ty = if atomic.opcode == Opcode::Load { atomic.ty } else { function[operand].ty };
    let bits = if ty.is_word() { ty } else { Type::integer(ty.bits()) };
    let again = function.add_block();
    let reinterpret = |function: &mut Function, value: Value, ty: Type| {
        if function[value].ty == ty { value } else { append(function, again, Opcode::Bitcast, ty, &[value]) }
    };
    // This is only a guess, so it may be torn.
    let guess = function.append(before, Instruction::new(Opcode::Load, bits, &[address]).with_flags(Flags::VOLATILE));
    function.append_jump(before, again);
    let expected = append(function, again, Opcode::Removed, bits, &[]);
    let old = reinterpret(function, expected, ty);
    let new = match atomic.opcode {
        Opcode::Load => old,
        Opcode::Store => operand,
        _ => updated(function, again, atomic.access().operation, old, operand),
    };
    let new = reinterpret(function, new, bits);
    let exchange = Instruction::new(Opcode::CompareExchange, Type::TUPLE, &[address, expected, new]);
    let exchange = function.append(
        again,
        exchange.with_detail(Access { operation: AtomicOperation::Exchange, ..atomic.access() }.detail()),
    );
    let [found, succeeded] = [(0, bits), (1, Type::I1)].map(|(index, ty)| {
        function.append(again, Instruction::new(Opcode::Project, ty, &[exchange]).with_detail(index))
    });
    function[expected] = function.phi(bits, &[(before, guess), (again, found)]);
    append_branch(function, again, succeeded, [Edge { target: after, weight: 16 }, Edge { target: again, weight: 1 }]);
    old
}

fn updated(function: &mut Function, block: Block, operation: AtomicOperation, old: Value, operand: Value) -> Value {
    let (opcode, detail) = match operation {
        AtomicOperation::Exchange => return operand,
        AtomicOperation::IncrementWrapping
        | AtomicOperation::DecrementWrapping
        | AtomicOperation::SubtractIfPossible => return counted(function, block, operation, old, operand),
        AtomicOperation::SubtractSaturating => (Opcode::SubtractSaturatingUnsigned, 0),
        AtomicOperation::Add => (Opcode::Add, 0),
        AtomicOperation::Subtract => (Opcode::Subtract, 0),
        AtomicOperation::And | AtomicOperation::Nand => (Opcode::And, 0),
        AtomicOperation::Or => (Opcode::Or, 0),
        AtomicOperation::Xor => (Opcode::Xor, 0),
        AtomicOperation::MaximumSigned => (Opcode::MaximumSigned, 0),
        AtomicOperation::MinimumSigned => (Opcode::MinimumSigned, 0),
        AtomicOperation::MaximumUnsigned => (Opcode::MaximumUnsigned, 0),
        AtomicOperation::MinimumUnsigned => (Opcode::MinimumUnsigned, 0),
        AtomicOperation::FloatAdd => (Opcode::FloatAdd, 0),
        AtomicOperation::FloatSubtract => (Opcode::FloatSubtract, 0),
        AtomicOperation::FloatMaximum => (Opcode::MathBinary, Math::Maximum as u16),
        AtomicOperation::FloatMinimum => (Opcode::MathBinary, Math::Minimum as u16),
    };
    let ty = function[old].ty;
    let result = function.append(block, Instruction::new(opcode, ty, &[old, operand]).with_detail(detail));
    if operation != AtomicOperation::Nand {
        return result;
    }
    let ones = function.constant_from_bytes(ty, &vec![0xff; ty.bytes() as usize]);
    append(function, block, Opcode::Xor, ty, &[result, ones])
}

fn counted(function: &mut Function, block: Block, operation: AtomicOperation, old: Value, operand: Value) -> Value {
    let ty = function[old].ty;
    let [zero, one] = [0, 1].map(|bits| function.splat(ty, bits));
    let (opcode, step, otherwise) = match operation {
        AtomicOperation::IncrementWrapping => (Opcode::Add, one, zero),
        AtomicOperation::DecrementWrapping => (Opcode::Subtract, one, operand),
        _ => (Opcode::Subtract, operand, old),
    };
    let stepped = append(function, block, opcode, ty, &[old, step]);
    let may_step = match operation {
        AtomicOperation::IncrementWrapping => append_compare(function, block, Predicate::UnsignedLess, old, operand),
        AtomicOperation::DecrementWrapping => {
            append_compare(function, block, Predicate::UnsignedLess, stepped, operand)
        }
        _ => append_compare(function, block, Predicate::UnsignedGreaterOrEqual, old, operand),
    };
    append(function, block, Opcode::Select, ty, &[may_step, stepped, otherwise])
}
