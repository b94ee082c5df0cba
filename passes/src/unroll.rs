//! Vectorises counted loops of one block, or else unrolls the small ones.

use crate::alias::Aliasing;
use crate::copy::{can_duplicate, duplicate};
use crate::counted_loop::{Count, branch};
use crate::loop_shape::LoopNest;
use crate::{Context, vectorise};
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Attributes, Block, Function, Instruction, Value};

const ROUNDS: u64 = 4;
const LARGEST_BODY: usize = 8;

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let is_candidate = |function: &Function, block: Block| {
        let is_simple = |&value: &Value| {
            can_duplicate(function, value)
                && (function[value].opcode.is_pure() || matches!(function[value].opcode, Phi | Load | Store | Branch))
        };
        let data = &function[block];
        data.successors.iter().any(|edge| edge.target == block)
            && data.instructions.len() <= vectorise::LARGEST_BODY
            && data.instructions.iter().all(is_simple)
    };
    let candidates: Vec<Block> = function.blocks.keys().filter(|&block| is_candidate(function, block)).collect();
    if candidates.is_empty() || function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE) {
        return false;
    }
    let Some(nest) = LoopNest::new(function) else { return false };
    let aliasing = Aliasing::new(function, context.surroundings);
    let mut changed = false;
    for block in candidates.into_iter().filter(|&block| nest.frequencies.block(block) >= 4.0) {
        let Some(preheader) = nest.loops.headed_by(block).and_then(|id| nest.preheader(function, id)) else { continue };
        let Some(count) = Count::of(function, block, preheader) else { continue };
        if vectorise::run(function, &count, &aliasing) {
            changed = true;
        } else if function[block].instructions.len() - function.phis(block).count() <= LARGEST_BODY + 2 {
            unroll(function, &count);
            changed = true;
        }
    }
    changed
}

fn unroll(function: &mut Function, count: &Count) {
    let Count { block, preheader, .. } = *count;
    let (unrolled, rest) = (function.add_block(), function.add_block());
    let phis: Vec<Value> = function.phis(block).collect();
    let body = function[block].instructions[phis.len()..function[block].instructions.len() - 1].to_vec();
    let input = |function: &Function, phi: Value, from: Block| function.phi_input(phi, from).unwrap_or(phi);

    let enters = count.is_long(function, ROUNDS);
    branch(function, preheader, enters, [(unrolled, 1), (rest, 1)]);

    let entering: Vec<Value> =
        phis.iter().map(|&phi| function.append(unrolled, Instruction::new(Removed, function[phi].ty, &[]))).collect();
    let mut current = entering.clone();
    for _ in 0..ROUNDS {
        let mut copies: HashMap<Value, Value> = phis.iter().copied().zip(current).collect();
        for &value in &body {
            let copy = duplicate(function, value, |operand| copies.get(&operand).copied().unwrap_or(operand));
            let copy = function.append(unrolled, copy);
            function.set_origin(copy, function.origin(value));
            copies.insert(value, copy);
        }
        current = phis
            .iter()
            .map(|&phi| input(function, phi, block))
            .map(|next| copies.get(&next).copied().unwrap_or(next))
            .collect();
    }
    for ((&phi, &own), &last) in phis.iter().zip(&entering).zip(&current) {
        let (ty, inputs) = (function[phi].ty, [(preheader, input(function, phi, preheader)), (unrolled, last)]);
        function[own] = function.phi(ty, &inputs);
        if phi == count.counter.phi {
            let goes_on = count.is_far(function, unrolled, last, ROUNDS);
            branch(function, unrolled, goes_on, [(unrolled, 7), (rest, 1)]);
        }
    }
    count.resume(function, rest, unrolled, &current);
}
