//! The stack protector: a copy of a secret sits above the frame's arrays and is checked before each return.

use super::{append, append_branch, append_compare, tail_calls};
use std::sync::Arc;
use thinweld_ir::*;

pub fn protect(function: &mut Function) -> Option<Slot> {
    if function.attributes.contains(Attributes::NAKED) || !needs_protection(function) {
        return None;
    }
    let guard = function.add_slot(SlotData { size: 8, alignment_log2: 3, array: ArrayKind::None });
    let secret = function.symbol_address(runtime::STACK_GUARD, 0);
    let access = |opcode, ty, operands: &[Value]| {
        Instruction::new(opcode, ty, operands).with_flags(Flags::VOLATILE).with_detail(Access::plain(3).detail())
    };
    let value = function.create(access(Opcode::Load, Type::I64, &[secret]));
    let store = function.create(access(Opcode::Store, Type::VOID, &[guard, value]));
    function[Block::ENTRY].instructions.splice(0..0, [value, store]);

    let returns = |&block: &Block| {
        function[block].instructions.last().is_some_and(|&last| function[last].opcode == Opcode::Return)
    };
    let exits: Vec<Block> = function.blocks.keys().filter(returns).collect();
    let failure = function.add_block();
    let site = CallSite::new(Arc::new(Signature::plain(&[], &[])), Attributes::NO_RETURN | Attributes::NO_UNWIND);
    let callee = function.symbol_address(runtime::STACK_CHECK_FAIL, 0);
    let call = function.call(Opcode::Call, site, callee, &[]);
    function.append(failure, call);
    append(function, failure, Opcode::Unreachable, Type::VOID, &[]);
    for block in exits {
        let leaving = tail_calls::in_tail_position(function, block).unwrap_or(function.terminator(block));
        let position = function[block].instructions.iter().take_while(|&&value| value != leaving).count();
        let rest = function.split_block(block, position);
        let [expected, found] =
            [secret, guard].map(|address| function.append(block, access(Opcode::Load, Type::I64, &[address])));
        let is_intact = append_compare(function, block, Predicate::Equal, expected, found);
        append_branch(function, block, is_intact, [Edge::to(rest), Edge::to(failure)]);
    }
    function.as_slot(guard)
}

fn needs_protection(function: &Function) -> bool {
    let attributes = function.attributes;
    if attributes.contains(Attributes::STACK_PROTECT_ALWAYS) {
        return true;
    }
    let is_strong = attributes.contains(Attributes::STACK_PROTECT_STRONG);
    let is_exposed = |user: Value| {
        let opcode = function[user].opcode;
        let exposes = |(index, &operand): (usize, &Value)| {
            let Some(slot) = function.as_slot(operand) else { return false };
            let is_access = index == 0 && matches!(opcode, Opcode::Load | Opcode::Store);
            match function.slots[slot].array {
                ArrayKind::Buffer => true,
                ArrayKind::Small => is_strong,
                ArrayKind::None => is_strong && !is_access,
            }
        };
        opcode == Opcode::DynamicAllocate
            || !function.slots.is_empty() && function.operands(user).iter().enumerate().any(exposes)
    };
    (is_strong || attributes.contains(Attributes::STACK_PROTECT)) && function.instructions().any(is_exposed)
}
