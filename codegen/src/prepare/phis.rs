//! Phis that would cost needless moves.

use hashbrown::HashMap;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Block, Function, Instruction, Predicate, Type, Value};

pub fn tidy(function: &mut Function, graph: &FlowGraph) {
    let mut changed = false;
    for &block in &graph.order {
        let phis: SmallVec<[Value; 8]> = function.phis(block).filter(|&phi| function[phi].ty.is_word()).collect();
        if phis.len() > 1 {
            changed |= relate(function, block, &phis);
        }
        for phi in phis {
            for index in 0..if function[phi].opcode == Phi { function.operands(phi).len() } else { 0 } {
                let (from, input) = (function.phi_blocks(phi)[index], function.operands(phi)[index]);
                if let Some(equal) =
                    function.as_constant(input).and_then(|_| holder(function, graph, [from, block], input))
                {
                    function.operands_mut(phi)[index] = equal;
                }
            }
        }
    }
    if changed {
        function.sweep();
    }
}

/// A value that a branch on the way has just found equal to the constant, and that is in a register for that reason.
fn holder(function: &Function, graph: &FlowGraph, [mut from, mut to]: [Block; 2], constant: Value) -> Option<Value> {
    for _ in 0..2 {
        let (branch, edges) = (&function[function.terminator(from)], &function[from].successors);
        if branch.opcode == Branch {
            let test =
                Some(&function[branch.slots[0]]).filter(|test| test.opcode == Compare && test.slots[1] == constant)?;
            let holds = if edges[0].target == to { test.predicate() } else { test.predicate().inverse() };
            let is_held = matches!(function[test.slots[0]].opcode, Phi | Call | Invoke | Parameter | Project | Load);
            return (holds == Predicate::Equal && is_held).then_some(test.slots[0]);
        }
        let (&[before], 1) = (graph.predecessors(from), function[from].instructions.len()) else { return None };
        (from, to) = (before, from);
    }
    None
}

fn without_constant(function: &Function, value: Value) -> (Value, u64) {
    let (mut base, mut offset) = (function.resolve(value), 0_u64);
    for _ in 0..4 {
        let instruction = &function[base];
        let adds = matches!(instruction.opcode, Add | PointerAdd);
        let Some(step) = adds.then(|| function.as_signed_constant(instruction.slots[1])).flatten() else { break };
        (base, offset) = (function.resolve(instruction.slots[0]), offset.wrapping_add(step as u64));
    }
    (base, offset)
}

/// Of phis that differ by the same constant on every edge, as an interpreter's `pc` and `pc + 1` do, one is enough.
fn relate(function: &mut Function, block: Block, phis: &[Value]) -> bool {
    let order = function.phi_blocks(phis[0]).to_vec();
    let mut shapes: Vec<(Value, Vec<(Value, u64)>)> = Vec::new();
    for &phi in phis.iter().filter(|&&phi| function[phi].ty.bits() >= 32) {
        let mut inputs: Vec<_> = function.phi_inputs(phi).collect();
        if function.phi_blocks(phi) != order {
            let by_block: HashMap<Block, Value> = inputs.into_iter().collect();
            inputs = order.iter().filter_map(|from| Some((*from, *by_block.get(from)?))).collect();
        }
        shapes.push((phi, inputs.into_iter().map(|input| without_constant(function, input.1)).collect()));
    }
    // The one that is kept should need the fewest additions.
    shapes.sort_by_cached_key(|shape| shape.1.iter().filter(|input| input.1 != 0).count());
    let (mut kept, mut sums) = (HashMap::new(), Vec::new());
    for (phi, mut shape) in shapes {
        let offset = shape[0].1;
        shape.iter_mut().for_each(|input| input.1 = input.1.wrapping_sub(offset));
        let (other, other_offset) = *kept.entry(shape).or_insert((phi, offset));
        if other != phi {
            let ty = function[phi].ty;
            let (opcode, step) = if ty == Type::POINTER { (PointerAdd, Type::I64) } else { (Add, ty) };
            let difference = function.constant(step, offset.wrapping_sub(other_offset));
            sums.push(function.create(Instruction::new(opcode, ty, &[other, difference])));
            function.replace(phi, sums[sums.len() - 1]);
        }
    }
    let is_opening = |value: &&Value| matches!(function[**value].opcode, Phi | Forward | LandingPad);
    let start = function[block].instructions.iter().take_while(is_opening).count();
    function[block].instructions.splice(start..start, sums.iter().copied());
    !sums.is_empty()
}
