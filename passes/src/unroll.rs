//! Unrolls small counted loops of one block.
//!
//! A new loop runs several rounds without a test for as long as more than that many are left. The original loop does
//! the rest, and since it always runs, everything after it stays as it is.

use crate::Context;
use crate::copy::{can_duplicate, duplicate};
use crate::induction::Induction;
use crate::loop_shape::LoopNest;
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Attributes, Block, Edge, Function, Instruction, Predicate, Type, Value};

const ROUNDS: u64 = 4;
const LARGEST_BODY: usize = 8;

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let is_candidate = |function: &Function, block: Block| {
        let is_simple = |&value: &Value| {
            can_duplicate(function, value)
                && (function[value].opcode.is_pure() || matches!(function[value].opcode, Phi | Load | Store | Branch))
        };
        let data = &function[block];
        data.successors.iter().any(|edge| edge.target == block)
            && data.instructions.len() - function.phis(block).count() <= LARGEST_BODY + 2
            && data.instructions.iter().all(is_simple)
    };
    let candidates: Vec<Block> = function.blocks.keys().filter(|&block| is_candidate(function, block)).collect();
    if candidates.is_empty() || function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE) {
        return false;
    }
    let Some(nest) = LoopNest::new(function) else { return false };
    let mut changed = false;
    for block in candidates.into_iter().filter(|&block| nest.frequencies.block(block) >= 4.0) {
        let Some(preheader) = nest.loops.headed_by(block).and_then(|id| nest.preheader(function, id)) else { continue };
        if let Some(count) = Count::of(function, block, preheader) {
            unroll(function, block, preheader, &count);
            changed = true;
        }
    }
    changed
}

/// The loop goes on while the counter's next value stands in this relation to the limit.
struct Count {
    counter: Induction,
    predicate: Predicate,
    limit: Value,
}

impl Count {
    fn of(function: &Function, block: Block, preheader: Block) -> Option<Count> {
        let test = &function[function[function.terminator(block)].slots[0]];
        let [tested, limit, _] = test.slots;
        let counter = function
            .phis(block)
            .filter_map(|phi| Induction::of(function, phi, preheader))
            .find(|counter| test.opcode == Compare && counter.next == tested)?;
        let predicate =
            if function[block].successors[0].target == block { test.predicate() } else { test.predicate().inverse() };
        let approaches = match predicate.unsigned() {
            Predicate::NotEqual => true,
            Predicate::UnsignedLess => counter.step > 0,
            Predicate::UnsignedGreater => counter.step < 0,
            _ => false,
        };
        let is_usable = (1..1 << 16).contains(&counter.step.unsigned_abs())
            && function[limit].ty.bits() >= 32
            && !function[block].instructions.contains(&limit);
        (approaches && is_usable).then_some(Count { counter, predicate, limit })
    }

    /// Whether more than [`ROUNDS`] rounds are left, for a counter that has not passed the limit.
    fn is_far(&self, function: &mut Function, block: Block, current: Value) -> Value {
        let mut ends = [self.limit, current].map(|end| match function[end].ty {
            Type::POINTER => function.append(block, Instruction::new(PointerToInteger, Type::I64, &[end])),
            _ => end,
        });
        if self.counter.step < 0 {
            ends.reverse();
        }
        let ty = function[ends[0]].ty;
        let sides = [
            function.append(block, Instruction::new(Subtract, ty, &ends)),
            function.constant(ty, ROUNDS * self.counter.step.unsigned_abs()),
        ];
        compare(function, block, Predicate::UnsignedGreater, sides)
    }
}

fn compare(function: &mut Function, block: Block, predicate: Predicate, sides: [Value; 2]) -> Value {
    function.append(block, Instruction::new(Compare, Type::I1, &sides).with_detail(predicate as u16))
}

fn branch(function: &mut Function, block: Block, condition: Value, edges: [(Block, u32); 2]) {
    function.append(block, Instruction::new(Branch, Type::VOID, &[condition]));
    function[block].successors = edges.map(|(target, weight)| Edge { target, weight }).into();
}

fn unroll(function: &mut Function, block: Block, preheader: Block, count: &Count) {
    let (unrolled, rest) = (function.add_block(), function.add_block());
    let phis: Vec<Value> = function.phis(block).collect();
    let body = function[block].instructions[phis.len()..function[block].instructions.len() - 1].to_vec();
    let input = |function: &Function, phi: Value, from: Block| function.phi_input(phi, from).unwrap_or(phi);

    function[preheader].instructions.pop();
    let mut enters = count.is_far(function, preheader, count.counter.start);
    if count.predicate != Predicate::NotEqual {
        let is_before = compare(function, preheader, count.predicate, [count.counter.start, count.limit]);
        enters = function.append(preheader, Instruction::new(And, Type::I1, &[is_before, enters]));
    }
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
        let merged = function.phi(ty, &inputs);
        let inputs = [(rest, function.append(rest, merged)), (block, input(function, phi, block))];
        function[phi] = function.phi(ty, &inputs);
        if phi == count.counter.phi {
            let goes_on = count.is_far(function, unrolled, last);
            branch(function, unrolled, goes_on, [(unrolled, 7), (rest, 1)]);
        }
    }
    function.append_jump(rest, block);
    function[block].successors.iter_mut().for_each(|edge| edge.weight = if edge.target == block { 2 } else { 1 });
}
