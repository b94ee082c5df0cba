//! The last step before selection: dead code goes, and cheap instructions move down towards their uses, into rarer
//! blocks and past other readers of their operands. That shortens live ranges and lets `i + 1` reuse the register of `i`.

use cranelift_entity::{EntityRef, SecondaryMap};
use thinweld_ir::analysis::{Dominators, FlowGraph, Frequencies, Loops};
use thinweld_ir::{Block, Function, Opcode, Value};

/// How far an instruction moves within its block.
const WINDOW: usize = 64;

pub fn schedule(
    function: &mut Function,
    graph: &FlowGraph,
    dominators: &Dominators,
    loops: &Loops,
    frequencies: &Frequencies,
) {
    let is_live = function.live_values();
    // Per value, the nearest block that dominates all its uses so far.
    let mut needed_in = vec![None; function.values.len()];
    let mut feeds_phi = vec![false; function.values.len()];
    let note_use = |needed_in: &mut [Option<Block>], value: Value, block: Block| {
        let known = &mut needed_in[value.index()];
        *known = Some(known.map_or(block, |other| dominators.common(other, block)));
    };
    for phi in graph.order.iter().flat_map(|&block| function.phis(block)).filter(|phi| is_live[phi.index()]) {
        for (predecessor, input) in function.phi_inputs(phi).filter(|input| graph.is_reachable(input.0)) {
            if !function[input].opcode.is_floating() {
                note_use(&mut needed_in, input, predecessor);
                feeds_phi[input.index()] = true;
            }
        }
    }
    // Per block, what moves to its start, last first.
    let mut arrivals = SecondaryMap::<Block, Vec<Value>>::new();
    for &block in graph.order.iter().rev() {
        let mut instructions = std::mem::take(&mut function[block].instructions);
        let mut kept = instructions.len();
        let mut is_memory_settled = true;
        for index in (0..instructions.len()).rev() {
            let value = instructions[index];
            if !is_live[value.index()] {
                continue;
            }
            let opcode = function[value].opcode;
            let mut home = block;
            if let Some(needed) = needed_in[value.index()].filter(|&needed| needed != block) {
                if opcode.is_pure() && opcode != Opcode::Project {
                    home = best_block(block, needed, dominators, loops, frequencies);
                } else if opcode == Opcode::Load && is_memory_settled && function[value].is_plain_access() {
                    let best = best_block(block, needed, dominators, loops, frequencies);
                    home = if graph.predecessors(best) == [block] { best } else { block };
                }
            }
            is_memory_settled &=
                matches!(opcode, Opcode::Branch | Opcode::Switch) || !opcode.is_call() && !function.has_effect(value);
            if opcode != Opcode::Phi {
                for &operand in
                    function.operands(value).iter().filter(|&&operand| !function[operand].opcode.is_floating())
                {
                    note_use(&mut needed_in, operand, home);
                }
            }
            if home == block {
                kept -= 1;
                instructions[kept] = value;
            } else {
                arrivals[home].push(value);
                // A load can crash, and then its own line is wanted.
                if opcode != Opcode::Load {
                    function.set_origin(value, None);
                }
            }
        }
        instructions.drain(..kept);
        function[block].instructions = instructions;
    }
    for &block in &graph.order {
        let mut instructions = std::mem::take(&mut function[block].instructions);
        if !arrivals[block].is_empty() {
            let opening = instructions
                .iter()
                .take_while(|&&value| matches!(function[value].opcode, Opcode::Phi | Opcode::LandingPad));
            let start = opening.count();
            instructions.splice(start..start, arrivals[block].iter().rev().copied());
        }
        delay_test(function, &mut instructions);
        delay_updates(function, &mut instructions, &feeds_phi);
        function[block].instructions = instructions;
    }
}

/// The rarest block on the dominator path from `block` down to `needed` that is in the same loop. Leaving a loop would
/// keep the operands alive beyond their successors for the next round.
fn best_block(block: Block, needed: Block, dominators: &Dominators, loops: &Loops, frequencies: &Frequencies) -> Block {
    let path = std::iter::successors(Some(needed), |&below| Some(dominators.immediate(below)));
    let mut best = (frequencies.block(block) * 0.99, block);
    for candidate in path.take_while(|&candidate| candidate != block).take(32) {
        if frequencies.block(candidate) < best.0 && loops.innermost(candidate) == loops.innermost(block) {
            best = (frequencies.block(candidate), candidate);
        }
    }
    best.1
}

/// A branch makes its comparison itself, so that should not hold back an update.
fn delay_test(function: &Function, instructions: &mut [Value]) {
    let Some((&last, body)) = instructions.split_last().filter(|(last, _)| function[**last].opcode == Opcode::Branch)
    else {
        return;
    };
    let test = function[last].slots[0];
    let following =
        body.iter().rev().take(WINDOW).take_while(|&&other| other != test && !function.operands(other).contains(&test));
    let (end, start) = (body.len(), body.len().saturating_sub(following.count() + 1));
    if function[test].opcode == Opcode::Compare && instructions[start] == test {
        instructions[start..end].rotate_left(1);
    }
}

/// Moves the next value of a variable below the last reader of its current one, unless it is needed sooner.
fn delay_updates(function: &Function, instructions: &mut [Value], feeds_phi: &[bool]) {
    for index in (0..instructions.len().saturating_sub(2)).rev() {
        let (value, update) = (instructions[index], &function[instructions[index]]);
        if !feeds_phi[value.index()] || !matches!(update.opcode, Opcode::Add | Opcode::Subtract | Opcode::PointerAdd) {
            continue;
        }
        let current = update.slots[0];
        let reads_current = |&operand: &Value| is_made_from(function, operand, current, 3);
        let following = instructions[index + 1..instructions.len() - 1].iter().take(WINDOW);
        let unaware = following.take_while(|&&other| !function.operands(other).contains(&value));
        let last_reader =
            unaware.enumerate().filter(|(_, other)| function.operands(**other).iter().any(reads_current)).last();
        if let Some((distance, _)) = last_reader {
            instructions[index..index + distance + 2].rotate_left(1);
        }
    }
}

/// An address, and a load from it, may be folded into their users, which then read what the address is made from.
fn is_made_from(function: &Function, value: Value, source: Value, depth: u32) -> bool {
    let may_be_folded =
        depth > 0 && matches!(function[value].opcode, Opcode::Load | Opcode::PointerAdd | Opcode::ShiftLeft);
    value == source
        || may_be_folded
            && function.operands(value).iter().any(|&operand| is_made_from(function, operand, source, depth - 1))
}
