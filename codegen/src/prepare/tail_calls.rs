//! Finds calls that can replace their function's return.

use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Attributes, Block, Function, Opcode, ParameterFlags, TailKind, Type, Value, runtime};

/// The call that ends `block` but for a return of just what it gives.
pub fn in_tail_position(function: &Function, block: Block) -> Option<Value> {
    let exit = *function[block].instructions.last()?;
    if function[exit].opcode != Opcode::Return {
        return None;
    }
    last_call(function, block).filter(|&call| gives(function, call, function.operands(exit)))
}

/// The last instruction before the terminator that does anything, if it is a call that may be a tail call.
fn last_call(function: &Function, block: Block) -> Option<Value> {
    let before = function[block].instructions.iter().rev().skip(1);
    let call = before.copied().find(|&value| !function[value].opcode.is_pure())?;
    let site = (function[call].opcode == Opcode::Call).then(|| function.call_site(call))?;
    let is_allowed = match site.tail {
        TailKind::Required => true,
        TailKind::Allowed => !function.attributes.contains(Attributes::NO_TAIL_CALLS),
        TailKind::None | TailKind::Forbidden => false,
    };
    let is_assembly = function[function.operands(call)[0]].opcode == Opcode::Assembly;
    (is_allowed && site.attached_call.is_none() && !is_assembly).then_some(call)
}

/// Whether the call leaves `returned` where this function's caller expects it.
fn gives(function: &Function, call: Value, returned: &[Value]) -> bool {
    let signature = &function.call_site(call).signature;
    // These runtime functions return their argument, whether or not the call says so.
    let hands_back = matches!(
        function.direct_callee(call),
        Some(
            runtime::OBJC_AUTORELEASE_RETURN_VALUE
                | runtime::OBJC_RETAIN_AUTORELEASE_RETURN_VALUE
                | runtime::OBJC_RETAIN
        )
    );
    let first_is_returned =
        hands_back || signature.parameters.first().is_some_and(|first| first.flags.contains(ParameterFlags::RETURNED));
    let extension = ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND;
    let matches = |(index, &value): (usize, &Value)| {
        let (own, instruction) = (&function.signature.results[index], &function[value]);
        let Some(result) = signature.results.get(index) else { return false };
        let is_same = value == call
            || instruction.opcode == Opcode::Project
                && instruction.slots[0] == call
                && instruction.detail as usize == index
            || first_is_returned && returned.len() == 1 && function.operands(call).get(1) == Some(&value);
        is_same && result.flags.contains(own.flags & extension)
    };
    // A result on the x87 stack cannot simply be ignored.
    let leaves_extra = signature.results.iter().skip(returned.len()).any(|result| result.ty == Type::F80);
    !leaves_extra && returned.iter().enumerate().all(matches)
}

/// Gives a block its own return where that puts a call in tail position.
pub fn duplicate_returns(function: &mut Function, graph: &FlowGraph) {
    for &block in graph.order.iter().rev() {
        let exit = function.terminator(block);
        if function[exit].opcode != Opcode::Return
            || function.phis(block).count() + 1 != function[block].instructions.len()
        {
            continue;
        }
        let mut remaining = graph.predecessors(block).len();
        for &predecessor in graph.predecessors(block) {
            let jump = function.terminator(predecessor);
            let Some(call) = last_call(function, predecessor).filter(|_| function[jump].opcode == Opcode::Jump) else {
                continue;
            };
            let incoming = |&value: &Value| match function.phis(block).any(|phi| phi == value) {
                true => function.phi_input(value, predecessor).unwrap_or(value),
                false => value,
            };
            let returned: Vec<Value> = function.operands(exit).iter().map(incoming).collect();
            if gives(function, call, &returned) {
                function[jump] = function.with_list(Opcode::Return, Type::VOID, returned);
                function[predecessor].successors.clear();
                function.remove_predecessor(block, predecessor);
                remaining -= 1;
                if remaining == 0 {
                    function[block].instructions.clear();
                }
            }
        }
    }
}
