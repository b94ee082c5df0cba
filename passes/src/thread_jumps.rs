//! Where the way into a small block already decides its branch, that way gets a copy which goes straight on.

use crate::copy::{can_duplicate, duplicate};
use crate::evaluate::{evaluate, taken_edge};
use crate::{Context, ssa};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Block, Function, Opcode, Predicate, Value};

const MOST_COPIED: usize = 6;
const MOST_PHIS: usize = 16;

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let graph = FlowGraph::new(function);
    // Neighbours of a threaded block have edges that the graph does not know, so they wait for the next run.
    let mut is_stale = SecondaryMap::<Block, bool>::new();
    let mut copies = Vec::new();
    let mut changed = false;
    for &block in &graph.order {
        if is_stale[block] || !is_candidate(function, &graph, block) {
            continue;
        }
        let mut ways: Vec<(Block, Block)> = (graph.predecessors(block).iter())
            .filter(|&&from| {
                matches!(function[function.terminator(from)].opcode, Opcode::Jump | Opcode::Branch | Opcode::Switch)
            })
            .filter_map(|&from| Some((decided_target(function, block, from)?, from)))
            .collect();
        if ways.is_empty() {
            continue;
        }
        ways.sort_by_key(|way| way.0);
        let body = &function[block].instructions;
        copies.extend(body[..body.len() - 1].iter().map(|&value| (value, block, value)));
        for group in ways.chunk_by(|left, right| left.0 == right.0) {
            let sources: Vec<Block> = group.iter().map(|way| way.1).collect();
            thread(function, block, &sources, group[0].0, &mut copies);
            is_stale[group[0].0] = true;
        }
        changed = true;
    }
    if changed {
        ssa::repair(function, &mut copies);
    }
    changed
}

fn is_candidate(function: &Function, graph: &FlowGraph, block: Block) -> bool {
    let (instructions, predecessors) = (&function[block].instructions, graph.predecessors(block));
    let phis = function.phis(block).count();
    let is_free = |value: Value| matches!(function[value].opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd);
    // A second way into a loop would stop it being one.
    let heads_loop = || predecessors.iter().any(|&from| graph.position(from) >= graph.position(block));
    predecessors.len() > 1
        && matches!(function[function.terminator(block)].opcode, Opcode::Branch | Opcode::Switch)
        && phis <= MOST_PHIS
        && instructions.len() - phis <= 3 * MOST_COPIED
        && instructions[phis..].iter().filter(|&&value| !is_free(value)).count() <= MOST_COPIED + 1
        && instructions.iter().all(|&value| can_duplicate(function, value))
        && !heads_loop()
}

fn decided_target(function: &Function, block: Block, from: Block) -> Option<Block> {
    let terminator = function.terminator(block);
    let mut known: SmallVec<[(Value, u64); 8]> = SmallVec::new();
    // What the branch that leads here has just found out.
    let before = &function[function.terminator(from)];
    let edges = &function[from].successors;
    let tested = (before.opcode == Opcode::Branch && edges[0].target != edges[1].target)
        .then(|| (before.slots[0], edges[0].target == block));
    known.extend(tested.map(|(condition, holds)| (condition, u64::from(holds))));
    let incoming = |value: Value| match function[value].opcode {
        Opcode::Phi if function.phis(block).any(|phi| phi == value) => function.phi_input(value, from).unwrap_or(value),
        _ => value,
    };
    let lookup = |known: &[(Value, u64)], value: Value| {
        let value = incoming(value);
        function.as_constant(value).or_else(|| known.iter().find(|entry| entry.0 == value).map(|entry| entry.1))
    };
    for &value in &function[block].instructions {
        let instruction = &function[value];
        let repeated = || {
            let (left, right) = (incoming(instruction.slots[0]), incoming(instruction.slots[1]));
            if function[left].opcode == Opcode::StackSlot
                && function.as_constant(right) == Some(0)
                && instruction.predicate().is_equality()
            {
                return Some(instruction.predicate() == Predicate::NotEqual);
            }
            let (earlier, holds) = tested.map(|(condition, holds)| (&function[condition], holds))?;
            let is_same = earlier.opcode == Opcode::Compare && earlier.slots[..2] == [left, right];
            let established =
                is_same.then(|| if holds { earlier.predicate() } else { earlier.predicate().inverse() })?;
            crate::simplify::implies(established, instruction.predicate())
        };
        let result = evaluate(function, value, |operand| lookup(&known, operand))
            .or_else(|| (instruction.opcode == Opcode::Compare).then(repeated)?.map(u64::from));
        known.extend(result.map(|bits| (value, bits)));
    }
    let edge = taken_edge(function, terminator, lookup(&known, function[terminator].slots[0])?)?;
    Some(function[block].successors[edge].target)
}

fn thread(
    function: &mut Function,
    block: Block,
    sources: &[Block],
    target: Block,
    copies: &mut Vec<(Value, Block, Value)>,
) {
    let copy = function.add_block();
    let first = copies.len();
    for index in 0..function[block].instructions.len() - 1 {
        let value = function[block].instructions[index];
        let instruction = if function[value].opcode == Opcode::Phi {
            let inputs: Vec<_> = function.phi_inputs(value).filter(|input| sources.contains(&input.0)).collect();
            function.phi(function[value].ty, &inputs)
        } else {
            duplicate(function, value, |operand| {
                copies[first..].iter().find(|entry| entry.0 == operand).map_or(operand, |entry| entry.2)
            })
        };
        let new = function.append(copy, instruction);
        function.set_origin(new, function.origin(value));
        copies.push((value, copy, new));
    }
    function.append_jump(copy, target);
    function.replace_predecessor(target, block, &[block, copy]);
    for &source in sources {
        function.remove_predecessor(block, source);
        function[source].successors.iter_mut().filter(|edge| edge.target == block).for_each(|edge| edge.target = copy);
    }
}
