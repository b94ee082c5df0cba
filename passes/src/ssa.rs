//! Finds the value of a variable that is defined in several blocks, making phis where different values meet.

use cranelift_entity::SecondaryMap;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Block, Function, Instruction, Opcode, Type, Value};

#[derive(Clone, Copy, Default)]
struct State {
    at_entry: Option<Value>,
    /// The block's own definition.
    at_exit: Option<Value>,
    is_wanted: bool,
    has_phi: bool,
}

/// Handles one variable at a time: [`define`](Self::define) and [`want`](Self::want) it, [`solve`](Self::solve), read
/// the answers, and [`reset`](Self::reset). The work is in proportion to the blocks in which the variable is live.
#[derive(Default)]
pub struct Variables {
    states: SecondaryMap<Block, State>,
    defining: Vec<Block>,
    wanted: Vec<Block>,
    /// Made and not yet in their blocks.
    phis: Vec<(Block, Value)>,
}

impl Variables {
    /// The value at the end of the block.
    pub fn define(&mut self, block: Block, value: Value) {
        self.states[block].at_exit = Some(value);
        self.defining.push(block);
    }

    pub fn definition(&self, block: Block) -> Option<Value> {
        self.states[block].at_exit
    }

    /// Asks for the value at the start of the block. Gives false if that was asked already.
    pub fn want(&mut self, block: Block) -> bool {
        let is_new = !std::mem::replace(&mut self.states[block].is_wanted, true);
        self.wanted.extend(is_new.then_some(block));
        is_new
    }

    pub fn solve(&mut self, function: &mut Function, graph: &FlowGraph, ty: Type) {
        let mut index = 0;
        while let Some(&block) = self.wanted.get(index) {
            for &predecessor in graph.predecessors(block) {
                if self.states[predecessor].at_exit.is_none() {
                    self.want(predecessor);
                }
            }
            index += 1;
        }
        self.wanted.sort_unstable_by_key(|&block| graph.position(block));
        let first_phi = self.phis.len();
        let undefined = function.undefined(ty);
        // Edges whose value is not known yet are hoped to agree; a block gets a phi once two are seen to differ.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.wanted {
                if self.states[block].has_phi {
                    continue;
                }
                let mut arriving =
                    graph.predecessors(block).iter().filter_map(|&predecessor| self.at_exit(predecessor));
                let mut value = arriving.next().or(graph.predecessors(block).is_empty().then_some(undefined));
                if arriving.any(|other| Some(other) != value) {
                    let phi = function.create(Instruction::new(Opcode::Removed, ty, &[]));
                    self.phis.push((block, phi));
                    (value, self.states[block].has_phi) = (Some(phi), true);
                }
                changed |= std::mem::replace(&mut self.states[block].at_entry, value) != value;
            }
        }
        for &(block, phi) in &self.phis[first_phi..] {
            let inputs: Vec<_> =
                graph.predecessors(block).iter().map(|&from| (from, self.at_exit(from).unwrap_or(undefined))).collect();
            function[phi] = function.phi(ty, &inputs);
        }
        for &block in &self.wanted {
            self.states[block].at_entry.get_or_insert(undefined);
        }
    }

    /// Known for a wanted block once solved.
    pub fn at_entry(&self, block: Block) -> Option<Value> {
        self.states[block].at_entry
    }

    pub fn at_exit(&self, block: Block) -> Option<Value> {
        self.states[block].at_exit.or(self.states[block].at_entry)
    }

    pub fn reset(&mut self) {
        for block in self.wanted.drain(..).chain(self.defining.drain(..)) {
            self.states[block] = State::default();
        }
    }

    /// Puts the phis of all variables into their blocks, except those deleted since.
    pub fn finish(mut self, function: &mut Function) {
        self.phis.sort_by_key(|phi| phi.0);
        for group in self.phis.chunk_by(|left, right| left.0 == right.0) {
            let instructions = &mut function[group[0].0].instructions;
            if !instructions.is_empty() {
                instructions.splice(0..0, group.iter().map(|phi| phi.1));
            }
        }
    }

    /// Puts the phis made so far into their blocks at once.
    pub fn place(&mut self, function: &mut Function) -> impl Iterator<Item = (Block, Value)> + use<> {
        let phis = std::mem::take(&mut self.phis);
        phis.iter().for_each(|&(block, phi)| function[block].instructions.insert(0, phi));
        phis.into_iter()
    }
}

/// After blocks have been duplicated: makes each use of an original value refer to whichever copy reaches it.
/// `copies` holds an original, a block, and the value that stands for it in that block; the original is among them.
pub fn repair(function: &mut Function, copies: &mut [(Value, Block, Value)]) {
    let graph = function.remove_unreachable_blocks();
    let mut home = SecondaryMap::<Value, Option<Block>>::with_capacity(function.values.len());
    copies.iter().filter(|copy| copy.0 == copy.2).for_each(|copy| home[copy.0] = Some(copy.1));
    // The original, its user, which operand it is, and for a phi the predecessor.
    let mut uses = Vec::new();
    for &block in &graph.order {
        for &user in &function[block].instructions {
            for (index, &operand) in function.operands(user).iter().enumerate() {
                let Some(home) = home[operand] else { continue };
                let is_phi = function[user].opcode == Opcode::Phi;
                let place = if is_phi { function.phi_blocks(user)[index] } else { block };
                if place != home {
                    uses.push((operand, user, index, place, is_phi));
                }
            }
        }
    }
    uses.sort_by_key(|used| used.0);
    copies.sort_by_key(|copy| copy.0);
    let mut variables = Variables::default();
    for group in uses.chunk_by(|left, right| left.0 == right.0) {
        let original = group[0].0;
        let own =
            copies[copies.partition_point(|copy| copy.0 < original)..].iter().take_while(|copy| copy.0 == original);
        own.for_each(|copy| variables.define(copy.1, copy.2));
        for &(_, _, _, place, is_phi) in group {
            if !is_phi || variables.definition(place).is_none() {
                variables.want(place);
            }
        }
        variables.solve(function, &graph, function[original].ty);
        for &(_, user, index, place, is_phi) in group {
            let reaching = if is_phi { variables.at_exit(place) } else { variables.at_entry(place) };
            function.operands_mut(user)[index] = reaching.unwrap_or(original);
        }
        variables.reset();
    }
    variables.finish(function);
}
