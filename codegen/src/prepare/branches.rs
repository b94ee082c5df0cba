//! Simple shapes for conditional and computed branches.

use super::{append, append_branch};
use crate::selection::as_logical;
use thinweld_ir::{Block, Edge, Function, Opcode, Type, Value};

/// Leaves at most one indirect jump. A label then stands for one edge, which can hold moves like any other.
pub fn merge_indirect_jumps(function: &mut Function) {
    let is_indirect = |&block: &Block| {
        function[block].instructions.last().is_some_and(|&last| function[last].opcode == Opcode::IndirectJump)
    };
    let sources: Vec<Block> = function.blocks.keys().filter(is_indirect).collect();
    if sources.len() < 2 {
        return;
    }
    let mut targets: Vec<Block> =
        sources.iter().flat_map(|&block| &function[block].successors).map(|edge| edge.target).collect();
    targets.sort_unstable();
    targets.dedup();
    let hub = function.add_block();
    for &target in &targets {
        for phi in function.phis(target).collect::<Vec<_>>() {
            let ty = function[phi].ty;
            let undefined = function.undefined(ty);
            let gathered: Vec<_> =
                sources.iter().map(|&block| (block, function.phi_input(phi, block).unwrap_or(undefined))).collect();
            let mut inputs: Vec<_> = function.phi_inputs(phi).filter(|input| !sources.contains(&input.0)).collect();
            let merged = function.phi(ty, &gathered);
            inputs.push((hub, function.append(hub, merged)));
            function[phi] = function.phi(ty, &inputs);
        }
    }
    let addresses: Vec<_> =
        sources.iter().map(|&block| (block, function[function.terminator(block)].slots[0])).collect();
    let address = function.phi(Type::POINTER, &addresses);
    let address = function.append(hub, address);
    append(function, hub, Opcode::IndirectJump, Type::VOID, &[address]);
    function[hub].successors = targets.into_iter().map(Edge::to).collect();
    for block in sources {
        function[block].instructions.pop();
        function.append_jump(block, hub);
    }
}

/// Turns a branch on `a && b` or `a || b` into two branches, and a branch with one destination into a jump.
pub fn split_conditions(function: &mut Function, chains_comparisons: bool) {
    let uses = function.use_counts();
    let mut pending: Vec<Block> =
        function.blocks.keys().filter(|&block| !function[block].instructions.is_empty()).collect();
    while let Some(block) = pending.pop() {
        let branch = function[function.terminator(block)];
        let &[taken, other] = &function[block].successors[..] else { continue };
        if branch.opcode != Opcode::Branch {
            continue;
        }
        if taken.target == other.target {
            function[block].instructions.pop();
            function.append_jump(block, taken.target);
            continue;
        }
        let Some((is_and, first, second)) =
            as_logical(function, branch.slots[0]).filter(|_| uses[branch.slots[0]] == 1)
        else {
            continue;
        };
        let is_test = |value: Value| {
            matches!(function[value].opcode, Opcode::Compare | Opcode::FloatCompare)
                || as_logical(function, value).is_some()
        };
        // A test against zero is a branch by itself, and a large constant would need a register.
        let is_plain = |value: Value, largest: u64| {
            let [left, right, _] = function[value].slots;
            function[value].opcode == Opcode::Compare
                && uses[value] == 1
                && function[left].ty.is_word()
                && function[left].ty.bits() >= 32
                && function.as_constant(right).is_none_or(|constant| (1..=largest).contains(&constant))
        };
        let is_chained = chains_comparisons && is_plain(first, u64::MAX) && is_plain(second, 31);
        if is_chained || !is_test(first) && !is_test(second) {
            continue;
        }
        let middle = function.add_block();
        // Either test may take the short way out; the other way needs both.
        let (short, long) = if is_and { (other, taken) } else { (taken, other) };
        let half = Edge { weight: short.weight.div_ceil(2), ..short };
        let onward = Edge { target: middle, weight: long.weight.saturating_add(half.weight) };
        function[block].instructions.pop();
        append_branch(function, block, first, if is_and { [onward, half] } else { [half, onward] });
        append_branch(function, middle, second, if is_and { [long, half] } else { [half, long] });
        function.replace_predecessor(long.target, block, &[middle]);
        function.replace_predecessor(short.target, block, &[block, middle]);
        pending.extend([block, middle]);
    }
}
