//! Loops of one block whose number of rounds is known when they start, and how a faster loop is put before one.
//!
//! The faster loop runs several rounds at a time for as long as more than that many are left. The original does the rest,
//! and since it always runs, everything after it stays as it is.

use crate::induction::Induction;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Edge, Function, Instruction, Predicate, Type, Value};

/// The loop goes on while the counter's next value stands in this relation to the limit.
pub struct Count {
    pub block: Block,
    pub preheader: Block,
    pub counter: Induction,
    predicate: Predicate,
    limit: Value,
}

impl Count {
    pub fn of(function: &Function, block: Block, preheader: Block) -> Option<Count> {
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
        (approaches && is_usable).then_some(Count { block, preheader, counter, predicate, limit })
    }

    /// From a counter that has not passed the limit to it.
    pub fn distance(&self, function: &mut Function, block: Block, current: Value) -> Value {
        let mut ends = [self.limit, current].map(|end| match function[end].ty {
            Type::POINTER => function.append(block, Instruction::new(PointerToInteger, Type::I64, &[end])),
            _ => end,
        });
        if self.counter.step < 0 {
            ends.reverse();
        }
        function.append(block, Instruction::new(Subtract, function[ends[0]].ty, &ends))
    }

    /// Whether more than so many rounds are left.
    pub fn is_far(&self, function: &mut Function, block: Block, current: Value, rounds: u64) -> Value {
        let distance = self.distance(function, block, current);
        let least = function.constant(function[distance].ty, rounds * self.counter.step.unsigned_abs());
        compare(function, block, Predicate::UnsignedGreater, [distance, least])
    }

    /// Takes the preheader's jump away, and asks there whether the faster loop has anything to do.
    pub fn is_long(&self, function: &mut Function, rounds: u64) -> Value {
        function[self.preheader].instructions.pop();
        let is_far = self.is_far(function, self.preheader, self.counter.start, rounds);
        if self.predicate == Predicate::NotEqual {
            return is_far;
        }
        let is_before = compare(function, self.preheader, self.predicate, [self.counter.start, self.limit]);
        function.append(self.preheader, Instruction::new(And, Type::I1, &[is_before, is_far]))
    }

    /// Enters the original through `rest`, which the preheader and `after` lead to. `reached` are the values of its phis there.
    pub fn resume(&self, function: &mut Function, rest: Block, after: Block, reached: &[Value]) {
        let block = self.block;
        for (phi, &reached) in function.phis(block).collect::<Vec<_>>().into_iter().zip(reached) {
            let [start, next] = [self.preheader, block].map(|from| function.phi_input(phi, from).unwrap_or(phi));
            let merged = function.phi(function[phi].ty, &[(self.preheader, start), (after, reached)]);
            let inputs = [(rest, function.append(rest, merged)), (block, next)];
            function[phi] = function.phi(function[phi].ty, &inputs);
        }
        function.append_jump(rest, block);
        function[block].successors.iter_mut().for_each(|edge| edge.weight = if edge.target == block { 2 } else { 1 });
    }
}

pub fn compare(function: &mut Function, block: Block, predicate: Predicate, sides: [Value; 2]) -> Value {
    function.append(block, Instruction::new(Compare, Type::I1, &sides).with_detail(predicate as u16))
}

pub fn branch(function: &mut Function, block: Block, condition: Value, edges: [(Block, u32); 2]) {
    function.append(block, Instruction::new(Branch, Type::VOID, &[condition]));
    function[block].successors = edges.map(|(target, weight)| Edge { target, weight }).into();
}
