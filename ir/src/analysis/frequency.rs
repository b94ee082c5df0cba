//! How often each block and edge is expected to run, from branch weights or else from the shape of the code.

use super::{FlowGraph, Loops};
use crate::{Attributes, Block, Edge, FloatPredicate, Function, Opcode, Predicate, Type};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

/// A loop is never assumed to run more often than this per entry.
const MAXIMUM_TRIP_COUNT: f32 = 512.0;
const LOOP_EXIT_SHARE: f32 = 1.0 / 12.0;
const COLD_SHARE: f32 = 1.0 / 2048.0;

pub struct Frequencies {
    blocks: Vec<f32>,
    probabilities: Vec<SmallVec<[f32; 2]>>,
}

impl Frequencies {
    pub fn new(function: &Function, graph: &FlowGraph, loops: &Loops) -> Frequencies {
        let probabilities = edge_probabilities(function, graph, loops);
        let mut blocks = vec![0.0_f32; function.blocks.len()];
        let mut trip_counts = vec![1.0_f32; function.blocks.len()];
        // An interpreter's loop has several entries, and so is not among the loops.
        for &block in
            graph.order.iter().filter(|&&block| function[function.terminator(block)].opcode == Opcode::IndirectJump)
        {
            trip_counts[block.index()] = if function[block].successors.len() > 8 { MAXIMUM_TRIP_COUNT } else { 1.0 };
        }
        // One unit of flow enters each loop, innermost first; the share that comes back gives its trip count.
        let regions = loops.all.values().map(|data| &data.blocks[..]).chain([&graph.order[..]]);
        for region in regions {
            for block in region {
                blocks[block.index()] = 0.0;
            }
            let header = region[0];
            trip_counts[header.index()] = 1.0;
            blocks[header.index()] = 1.0;
            let mut returning = 0.0;
            for &block in region {
                let frequency = (blocks[block.index()] * trip_counts[block.index()]).clamp(1e-12, 1e24);
                blocks[block.index()] = frequency;
                for (edge, probability) in function[block].successors.iter().zip(&probabilities[block.index()]) {
                    if edge.target == header {
                        returning += frequency * probability;
                    } else if graph.position(edge.target) > graph.position(block) {
                        blocks[edge.target.index()] += frequency * probability;
                    }
                }
            }
            trip_counts[header.index()] = 1.0 / f32::max(1.0 - returning, 1.0 / MAXIMUM_TRIP_COUNT);
        }
        Frequencies { blocks, probabilities }
    }

    /// Runs per call of the function.
    #[inline]
    pub fn block(&self, block: Block) -> f32 {
        self.blocks[block.index()]
    }

    /// Parallel to the block's successors.
    pub fn probabilities(&self, block: Block) -> &[f32] {
        &self.probabilities[block.index()]
    }
}

/// Per block, the chance of each successor.
pub fn edge_probabilities(function: &Function, graph: &FlowGraph, loops: &Loops) -> Vec<SmallVec<[f32; 2]>> {
    let cold = cold_blocks(function, graph);
    let mut all = vec![SmallVec::new(); function.blocks.len()];
    for &block in &graph.order {
        let edges = &function[block].successors[..];
        let shares: &mut SmallVec<[f32; 2]> = &mut all[block.index()];
        if edges.len() < 2 {
            shares.extend(edges.iter().map(|_| 1.0));
            continue;
        }
        if edges.iter().any(|edge| edge.weight != 0) {
            shares.extend(edges.iter().map(|edge| edge.weight.max(1) as f32));
        } else {
            let around = loops.innermost(block);
            let guess = |edge: &Edge| match around {
                _ if cold[edge.target.index()] => COLD_SHARE,
                Some(id) if !loops.contains(id, edge.target) => LOOP_EXIT_SHARE,
                _ => 1.0,
            };
            shares.extend(edges.iter().map(guess));
            if shares.len() == 2 && shares[0] == shares[1] {
                shares[0] *= odds_of_condition(function, block);
            }
        }
        let total: f32 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    }
    all
}

/// Blocks that handle exceptions, call something cold, or lead only to such blocks or to `unreachable`.
fn cold_blocks(function: &Function, graph: &FlowGraph) -> Vec<bool> {
    let mut cold = vec![false; function.blocks.len()];
    for &block in graph.order.iter().rev() {
        let data = &function[block];
        let marked = data.instructions.iter().any(|&value| match function[value].opcode {
            Opcode::Unreachable | Opcode::LandingPad | Opcode::Resume => true,
            Opcode::Call | Opcode::Invoke => function.call_site(value).attributes.contains(Attributes::COLD),
            _ => false,
        });
        let doomed = !data.successors.is_empty() && data.successors.iter().all(|edge| cold[edge.target.index()]);
        cold[block.index()] = marked || doomed;
    }
    cold
}

/// Equality with a pointer, zero or minus one, and being negative or not a number, are the less usual cases.
fn odds_of_condition(function: &Function, block: Block) -> f32 {
    const LIKELY: f32 = 1.6;
    let branch = &function[function.terminator(block)];
    if branch.opcode != Opcode::Branch {
        return 1.0;
    }
    let condition = &function[branch.slots[0]];
    match condition.opcode {
        Opcode::Compare => {
            let [left, right, _] = condition.slots;
            let special = matches!(function.as_signed_constant(right), Some(0 | -1));
            let tests_bit = function[left].opcode == Opcode::And
                && function.as_constant(function[left].slots[1]).is_some_and(u64::is_power_of_two);
            match condition.predicate() {
                _ if tests_bit => 1.0,
                Predicate::Equal if special || function[left].ty == Type::POINTER => 1.0 / LIKELY,
                Predicate::NotEqual if special || function[left].ty == Type::POINTER => LIKELY,
                Predicate::SignedLess if special => 1.0 / LIKELY,
                Predicate::SignedGreater if special => LIKELY,
                _ => 1.0,
            }
        }
        Opcode::FloatCompare => match condition.float_predicate() {
            FloatPredicate::Unordered => COLD_SHARE,
            FloatPredicate::Ordered => 1.0 / COLD_SHARE,
            _ => 1.0,
        },
        _ => 1.0,
    }
}
