//! One sweep in dominator order that folds, numbers values, forwards loads and uses what branches have established.
//!
//! Canonical forms: a constant is the right operand, subtracting one is adding its negation, and a constant offset is
//! the last step of an address. Every rule makes an instruction smaller or moves it towards those, so rewriting ends.

mod algebra;
mod comparisons;
mod effects;
mod loads;

pub use comparisons::implies;
pub use effects::gains_from_link;

use crate::alias::{Aliasing, touches_memory};
use crate::evaluate::{evaluate, taken_edge};
use crate::{Context, Surroundings};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use smallvec::SmallVec;
use thinweld_ir::analysis::{Dominators, FlowGraph};
use thinweld_ir::{Block, Edge, Flags, Function, Instruction, Opcode, Predicate, Type, Value};

/// How often one instruction is rewritten in a row, and how deeply rules nest.
const MOST_REWRITES: u32 = 8;

/// Within the blocks that `scope` dominates, some value stands in this relation to `right`.
#[derive(Clone, Copy)]
struct Fact {
    scope: Block,
    predicate: Predicate,
    right: Value,
    /// One more than the index of the previous fact about the same value, or zero.
    previous: u32,
}

/// What a rule made of an instruction.
enum Outcome {
    Same(Value),
    Becomes(Instruction),
}

struct Simplifier<'a> {
    function: &'a mut Function,
    surroundings: &'a dyn Surroundings,
    graph: FlowGraph,
    dominators: Dominators,
    block: Block,
    /// The instructions of the current block so far.
    code: Vec<Value>,
    /// Where each visited instruction is.
    blocks: SecondaryMap<Value, Block>,
    /// Keyed without flags.
    numbers: HashMap<Instruction, Value>,
    facts: Vec<Fact>,
    latest_fact: SecondaryMap<Value, u32>,
    memory: loads::Memory<'a>,
    depth: u32,
    has_new_callee: bool,
}

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let graph = FlowGraph::new(function);
    let dominators = Dominators::new(&graph);
    let order = dominators.preorder();
    let count = function.values.len();
    let mut simplifier = Simplifier {
        memory: loads::Memory::new(function, Aliasing::new(function, context.surroundings)),
        function,
        surroundings: context.surroundings,
        graph,
        dominators,
        block: Block::ENTRY,
        code: Vec::new(),
        blocks: SecondaryMap::with_default(Block::ENTRY),
        numbers: HashMap::with_capacity(count / 4),
        facts: Vec::new(),
        latest_fact: SecondaryMap::with_capacity(count),
        depth: 0,
        has_new_callee: false,
    };
    simplifier.blocks.resize(count);
    order.into_iter().for_each(|block| simplifier.visit_block(block));
    context.has_new_callee |= simplifier.has_new_callee;
    function.remove_unreachable_blocks();
    remove_trivial_phis(function);
    function.sweep();
    true
}

/// The one value other than itself that a phi can have.
fn only_input(function: &Function, phi: Value) -> Option<Value> {
    let mut inputs = function.operands(phi).iter().map(|&input| function.resolve(input)).filter(|&input| input != phi);
    let first = inputs.next()?;
    inputs.all(|input| input == first).then_some(first)
}

/// Those of loops, whose last inputs were not known when they were visited.
fn remove_trivial_phis(function: &mut Function) {
    let phis: Vec<Value> = function.blocks.keys().flat_map(|block| function.phis(block)).collect();
    for phi in phis {
        only_input(function, phi).into_iter().for_each(|input| function.replace(phi, input));
    }
}

impl Simplifier<'_> {
    fn visit_block(&mut self, block: Block) {
        self.block = block;
        let is_entered = self.graph.predecessors(block).iter().any(|&from| !self.dominators.dominates(block, from));
        if block != Block::ENTRY
            && (!is_entered || self.function[self.dominators.immediate(block)].instructions.is_empty())
        {
            self.keep_edges(None);
            self.function[block].instructions.clear();
            return self.memory.forget_block(block);
        }
        if let [from] = *self.graph.predecessors(block) {
            self.learn_from_edge(from);
        }
        let mut instructions = std::mem::take(&mut self.function[block].instructions);
        for value in instructions.drain(..) {
            // Nothing follows a call that does not return, or a store to null.
            if self.code.last().is_some_and(|&last| self.function[last].opcode == Opcode::Unreachable) {
                let undefined = self.function.undefined(self.function[value].ty);
                self.function.replace(value, undefined);
            } else {
                let start = self.code.len();
                self.visit(value);
                self.function.inherit_origin(self.code.get(start..).unwrap_or_default(), self.function.origin(value));
            }
        }
        // Forwarding a load may have put phis here meanwhile.
        let phis = std::mem::take(&mut self.function[block].instructions);
        self.code.splice(0..0, phis);
        self.function[block].instructions = std::mem::replace(&mut self.code, instructions);
    }

    /// Leaves the current block with only the edge to `kept`.
    fn keep_edges(&mut self, kept: Option<Block>) {
        let block = self.block;
        // The block may lead to itself, so the phis that have been visited must be in it.
        let length = self.function[block].instructions.len();
        let phis: SmallVec<[Value; 8]> =
            self.code.iter().copied().take_while(|&value| self.function[value].opcode == Opcode::Phi).collect();
        self.function[block].instructions.extend(phis);
        for edge in
            std::mem::take(&mut self.function[block].successors).into_iter().filter(|edge| Some(edge.target) != kept)
        {
            self.function.remove_predecessor(edge.target, block);
            self.graph.remove_edge(block, edge.target);
        }
        self.function[block].instructions.truncate(length);
        self.function[block].successors.extend(kept.map(Edge::to));
    }

    fn visit(&mut self, value: Value) {
        self.function.resolve_operands(value);
        let opcode = self.function[value].opcode;
        self.blocks[value] = self.block;
        if opcode == Opcode::Phi {
            return self.visit_phi(value);
        }
        for index in 0..self.function.operands(value).len() {
            if let Some(constant) = self.known_constant(self.function.operands(value)[index]) {
                self.function.operands_mut(value)[index] = constant;
            }
        }
        let replacement = match opcode {
            _ if opcode.is_pure() => self.fold(value).or_else(|| self.number(value)),
            Opcode::Branch | Opcode::Switch => return self.visit_branch(value),
            _ => return self.visit_effect(value),
        };
        match replacement {
            Some(replacement) => self.function.replace(value, replacement),
            None => self.code.push(value),
        }
    }

    fn visit_phi(&mut self, phi: Value) {
        let function = &*self.function;
        let is_twin = |&&other: &&Value| {
            let is_alike = function[other].opcode == Opcode::Phi && function[other].ty == function[phi].ty;
            is_alike
                && function.operands(other) == function.operands(phi)
                && function.phi_blocks(other) == function.phi_blocks(phi)
        };
        match only_input(function, phi).or_else(|| self.code.iter().rev().take(16).find(is_twin).copied()) {
            Some(same) => self.function.replace(phi, same),
            None => self.code.push(phi),
        }
    }

    fn fold(&mut self, value: Value) -> Option<Value> {
        for _ in 0..MOST_REWRITES {
            if let Some(bits) =
                evaluate(self.function, value, |operand| self.function.as_constant(self.function.resolve(operand)))
            {
                return Some(self.function.constant(self.function[value].ty, bits));
            }
            match self.rewrite(value)? {
                Outcome::Same(same) => return Some(same),
                Outcome::Becomes(instruction) => self.function[value] = instruction,
            }
        }
        None
    }

    /// An earlier instruction that computes the same. It keeps only the promises that both make.
    fn number(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let mut key = instruction.with_flags(Flags::empty());
        if instruction.opcode.is_commutative() && key.slots[0] > key.slots[1] {
            key.slots.swap(0, 1);
        }
        let earlier = self.numbers.entry(key).or_insert(value);
        if *earlier == value || !self.dominators.dominates(self.blocks[*earlier], self.block) {
            *earlier = value;
            return None;
        }
        self.function[*earlier].flags &= instruction.flags;
        let earlier = *earlier;
        Some(self.known_constant(earlier).unwrap_or(earlier))
    }

    /// Adds an instruction before the current one, simplified like any other.
    fn make(&mut self, instruction: Instruction) -> Value {
        let value = self.function.create(instruction);
        self.depth += 1;
        if self.depth < MOST_REWRITES && !touches_memory(instruction.opcode) {
            self.visit(value);
        } else {
            self.blocks[value] = self.block;
            self.code.push(value);
        }
        self.depth -= 1;
        self.function.resolve(value)
    }

    fn visit_branch(&mut self, value: Value) {
        let operand = self.function[value].slots[0];
        let constant =
            self.function.as_constant(operand).or((self.function[operand].opcode == Opcode::Undefined).then_some(0));
        if let Some(edge) = constant.and_then(|constant| taken_edge(self.function, value, constant)) {
            self.keep_edges(Some(self.function[self.block].successors[edge].target));
            self.function[value] = Instruction::new(Opcode::Jump, Type::VOID, &[]);
        } else if let Some(negated) = self.as_not(operand).filter(|_| self.function[value].opcode == Opcode::Branch) {
            self.function[value].slots[0] = negated;
            self.function[self.block].successors.swap(0, 1);
        }
        self.code.push(value);
    }

    fn possible_bits(&self, value: Value) -> u64 {
        thinweld_ir::analysis::possible_bits(self.function, value)
    }

    fn as_not(&self, value: Value) -> Option<Value> {
        let instruction = &self.function[value];
        let negates = instruction.opcode == Opcode::Xor
            && instruction.ty == Type::I1
            && self.function.as_constant(instruction.slots[1]) == Some(1);
        negates.then_some(instruction.slots[0])
    }

    fn learn_from_edge(&mut self, from: Block) {
        let is_choice = |&&last: &&Value| matches!(self.function[last].opcode, Opcode::Branch | Opcode::Switch);
        let Some(&terminator) = self.function[from].instructions.last().filter(is_choice) else { return };
        let (operand, edges) =
            (self.function.resolve(self.function[terminator].slots[0]), &self.function[from].successors);
        let mut leading = (0..edges.len().min(64)).filter(|&index| edges[index].target == self.block);
        match (self.function[terminator].opcode, leading.next(), leading.next()) {
            (Opcode::Branch, Some(index), None) => self.learn(operand, index == 0),
            (Opcode::Switch, Some(index @ 1..), None) if edges.len() <= 64 => {
                let case = self
                    .function
                    .constant(self.function[operand].ty, self.function.switch_cases(terminator)[index - 1]);
                self.record(operand, Predicate::Equal, case);
            }
            _ => {}
        }
    }

    /// From here on, the `i1` is known.
    fn learn(&mut self, condition: Value, holds: bool) {
        let mut pending: SmallVec<[Value; 8]> = SmallVec::from_slice(&[condition]);
        let truth = self.function.constant(Type::I1, holds.into());
        for _ in 0..8 {
            let Some(condition) = pending.pop() else { return };
            self.record(condition, Predicate::Equal, truth);
            let instruction = self.function[condition];
            let [first, second, third] = instruction.slots;
            match instruction.opcode {
                Opcode::Compare => self.record(
                    first,
                    if holds { instruction.predicate() } else { instruction.predicate().inverse() },
                    second,
                ),
                Opcode::And if holds => pending.extend([first, second]),
                Opcode::Or if !holds => pending.extend([first, second]),
                Opcode::Select if holds && self.function.as_constant(third) == Some(0) => {
                    pending.extend([first, second])
                }
                Opcode::Select if !holds && self.function.as_constant(second) == Some(1) => {
                    pending.extend([first, third])
                }
                _ => {}
            }
        }
    }

    fn record(&mut self, left: Value, predicate: Predicate, right: Value) {
        if !self.function[left].opcode.is_floating() || self.function[left].opcode == Opcode::Parameter {
            self.facts.push(Fact { scope: self.block, predicate, right, previous: self.latest_fact[left] });
            self.latest_fact[left] = self.facts.len() as u32;
        }
    }

    /// The latest few that hold here.
    fn facts_about(&self, value: Value) -> impl Iterator<Item = &Fact> {
        let at = |number: u32| number.checked_sub(1).map(|index| &self.facts[index as usize]);
        let all = std::iter::successors(at(self.latest_fact[value]), move |fact| at(fact.previous));
        all.take(6).filter(|fact| self.dominators.dominates(fact.scope, self.block))
    }

    /// Equal pointers may still point into different objects, so only null stands in for one.
    #[inline]
    fn known_constant(&self, value: Value) -> Option<Value> {
        let is_usable = |constant: Value| {
            self.function
                .as_constant(constant)
                .is_some_and(|bits| bits == 0 || self.function[constant].ty != Type::POINTER)
        };
        self.facts_about(value)
            .find(|fact| fact.predicate == Predicate::Equal && is_usable(fact.right))
            .map(|fact| fact.right)
    }
}
