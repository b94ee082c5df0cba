//! Tidies control flow: joins blocks that always run together, bypasses empty ones, and turns small diamonds into
//! selects.

use crate::Context;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Block, Function, Instruction, Opcode, Type, Value};

/// What may be executed needlessly to get rid of a branch.
const MOST_SPECULATED: usize = 2;
const MOST_SELECTS: usize = 2;

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let graph = function.remove_unreachable_blocks();
    let mut flow = Flow { predecessor_counts: SecondaryMap::with_capacity(function.blocks.len()), function };
    flow.count(&graph);
    // Last to first, so that a block sees its successors in their final form.
    let mut changed = false;
    for &block in graph.order.iter().rev() {
        while !flow.function[block].instructions.is_empty()
            && (flow.bypass(block) | flow.flatten(block) | flow.absorb(block))
        {
            changed = true;
        }
    }
    if changed {
        function.remove_unreachable_blocks();
        function.sweep();
    }
    changed
}

struct Flow<'a> {
    function: &'a mut Function,
    /// Never too low.
    predecessor_counts: SecondaryMap<Block, u32>,
}

impl Flow<'_> {
    fn count(&mut self, graph: &FlowGraph) {
        for &block in &graph.order {
            self.predecessor_counts[block] = graph.predecessors(block).len() as u32;
        }
    }

    fn exit(&self, block: Block) -> Opcode {
        self.function[self.function.terminator(block)].opcode
    }

    fn delete(&mut self, block: Block) {
        for edge in std::mem::take(&mut self.function[block]).successors {
            self.function.remove_predecessor(edge.target, block);
            self.predecessor_counts[edge.target] -= 1;
        }
    }

    /// Takes in a successor that nothing else leads to.
    fn absorb(&mut self, block: Block) -> bool {
        let function = &mut *self.function;
        let successors = &function[block].successors;
        let Some(next) = successors.first().map(|edge| edge.target) else { return false };
        let terminator = function.terminator(block);
        if !matches!(function[terminator].opcode, Opcode::Jump | Opcode::Branch | Opcode::Switch)
            || successors.iter().any(|edge| edge.target != next)
        {
            return false;
        }
        function[terminator] = Instruction::new(Opcode::Jump, Type::VOID, &[]);
        function[block].successors.truncate(1);
        if self.predecessor_counts[next] != 1 || next == block {
            return false;
        }
        for phi in function.phis(next).collect::<SmallVec<[Value; 8]>>() {
            function.replace(phi, function.operands(phi)[0]);
        }
        let absorbed = std::mem::take(&mut function[next]);
        for edge in &absorbed.successors {
            function.rename_predecessor(edge.target, next, block);
        }
        let data = &mut function[block];
        data.instructions.pop();
        data.instructions.extend(absorbed.instructions);
        data.successors = absorbed.successors;
        true
    }

    /// Sends a branch's edges past blocks that only jump.
    fn bypass(&mut self, block: Block) -> bool {
        let mut changed = false;
        let count = if matches!(self.exit(block), Opcode::Jump | Opcode::Branch) {
            self.function[block].successors.len()
        } else {
            0
        };
        for index in 0..count {
            let function = &*self.function;
            let middle = function[block].successors[index].target;
            if function[middle].instructions.len() != 1 || self.exit(middle) != Opcode::Jump || middle == block {
                continue;
            }
            let target = function[middle].successors[0].target;
            let is_known = function[block].successors.iter().any(|edge| edge.target == target);
            let input = |phi: Value, from: Block| function.phi_input(phi, from).map(|input| function.resolve(input));
            // A target that also only jumps could be part of an endless cycle.
            let is_final = function[target].instructions.len() != 1 || self.exit(target) != Opcode::Jump;
            let is_large = function.phis(target).next().is_some_and(|phi| function.operands(phi).len() > 256);
            if !is_final
                || is_large
                || is_known && function.phis(target).any(|phi| input(phi, middle) != input(phi, block))
            {
                continue;
            }
            if !is_known {
                self.function.replace_predecessor(target, middle, &[middle, block]);
                self.predecessor_counts[target] += 1;
            }
            self.function[block]
                .successors
                .iter_mut()
                .filter(|edge| edge.target == middle)
                .for_each(|edge| edge.target = target);
            self.predecessor_counts[middle] -= 1;
            if self.predecessor_counts[middle] == 0 {
                self.delete(middle);
            }
            changed = true;
        }
        changed
    }

    /// The block after an arm that is cheap to run always, and what is in the arm.
    fn as_arm(&self, arm: Block) -> Option<(Block, &[Value])> {
        let (&_, body) = self.function[arm].instructions.split_last()?;
        let is_cheap = |&value: &Value| {
            let instruction = &self.function[value];
            instruction.opcode.is_pure()
                && instruction.ty.is_word()
                && !instruction.opcode.is_division()
                && instruction.opcode != Opcode::ThreadLocalAddress
        };
        let qualifies = self.predecessor_counts[arm] == 1
            && self.exit(arm) == Opcode::Jump
            && body.len() <= MOST_SPECULATED
            && body.iter().all(is_cheap);
        qualifies.then(|| (self.function[arm].successors[0].target, body))
    }

    fn flatten(&mut self, block: Block) -> bool {
        let (Opcode::Branch, &[taken, other]) = (self.exit(block), &self.function[block].successors[..]) else {
            return false;
        };
        let is_biased = taken.weight.max(other.weight) / 16 > taken.weight.min(other.weight);
        let (join, sources) = match (self.as_arm(taken.target), self.as_arm(other.target)) {
            _ if is_biased || taken.target == other.target => return false,
            (Some(left), Some(right)) if left.0 == right.0 && left.1.len() + right.1.len() <= MOST_SPECULATED => {
                (left.0, [taken.target, other.target])
            }
            (Some((join, _)), _) if join == other.target => (join, [taken.target, block]),
            (_, Some((join, _))) if join == taken.target => (join, [block, other.target]),
            _ => return false,
        };
        let function = &mut *self.function;
        let inputs = |phi: Value| {
            Some((
                phi,
                function.resolve(function.phi_input(phi, sources[0])?),
                function.resolve(function.phi_input(phi, sources[1])?),
            ))
        };
        let differing: SmallVec<[_; 4]> =
            function.phis(join).filter_map(inputs).filter(|choice| choice.1 != choice.2).collect();
        // Constants that meet from many sides are worth more to jump threading than as a select.
        let is_shared = self.predecessor_counts[join] > 2;
        if differing.len() > MOST_SELECTS
            || is_shared && !differing.is_empty()
            || differing.iter().any(|choice| !function[choice.0].ty.is_word())
            || join == block
        {
            return false;
        }
        let (condition, origin) =
            (function[function.terminator(block)].slots[0], function.origin(function.terminator(block)));
        function[block].instructions.pop();
        for arm in sources.into_iter().filter(|&arm| arm != block) {
            let mut body = std::mem::take(&mut function[arm]).instructions;
            body.pop();
            body.iter().for_each(|&value| function.set_origin(value, None));
            function[block].instructions.extend(body);
        }
        function.remove_predecessor(join, sources[1]);
        function.rename_predecessor(join, sources[0], block);
        for (phi, chosen, other) in differing {
            let select =
                function.append(block, Instruction::new(Opcode::Select, function[phi].ty, &[condition, chosen, other]));
            function.set_origin(select, origin);
            let position = function.phi_blocks(phi).iter().position(|&from| from == block);
            position.into_iter().for_each(|position| function.operands_mut(phi)[position] = select);
        }
        function.append_jump(block, join);
        self.predecessor_counts[join] -= 1;
        true
    }
}
