//! The final blocks and their order: edge moves find a place, empty blocks vanish, small tails are duplicated, and the
//! most frequent edges become fall-throughs.

use crate::machine::{Action, Framing, Location, MachineFunction};
use crate::{Allocation, Target};
use smallvec::SmallVec;
use std::ops::Range;
use thinweld_ir::Attributes;

/// Relative to the entry, blocks rarer than this go to the function's end.
const COLD: f32 = 1.0 / 64.0;
/// A jump that only exists because of the order costs an instruction besides the taken branch.
const JUMP_PENALTY: f32 = 2.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitKind {
    Conditional,
    /// An index into the jump tables.
    Table(u32),
    /// A computed `goto`. Each copy of it is predicted separately, which is what makes an interpreter fast.
    Indirect,
    Return,
    TailCall,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    OpenFrame,
    /// An index into the allocation's moves.
    Move(u32),
    Instruction(u32),
    /// A call, and the block that its exceptions go to with the index of their landing pad.
    Invoke {
        instruction: u32,
        landing: u32,
        pad: u32,
    },
}

#[derive(Clone, Debug, Default)]
pub struct PlacedBlock {
    pub steps: Vec<Step>,
    /// `None` for a plain jump.
    pub terminator: Option<u32>,
    /// With their frequencies, in the order of the machine block's.
    pub successors: SmallVec<[(u32, f32); 2]>,
    pub frequency: f32,
    /// It runs without a frame, so leaving the function takes none down.
    pub is_frameless: bool,
    /// The target of a frequent jump backwards.
    pub wants_alignment: bool,
}

pub struct Layout {
    pub blocks: Vec<PlacedBlock>,
    /// The reachable blocks; the entry is first.
    pub order: Vec<u32>,
    /// Each IR label with its block.
    pub labels: Vec<(u32, u32)>,
    /// Some blocks run without the frame.
    pub is_wrapped: bool,
}

impl Layout {
    pub(crate) fn new<T: Target>(
        machine: &MachineFunction<T::Operation>,
        allocation: &Allocation,
        attributes: Attributes,
        is_wrapped: bool,
    ) -> Layout {
        let exit_kind = |block: &PlacedBlock| match machine.instructions[block.terminator? as usize].action {
            Action::Target(operation) => Some(T::exit_kind(&operation)),
            _ => None,
        };
        let (blocks, ranks) = build_blocks(machine, allocation, is_wrapped);
        let mut layout = Layout { blocks, order: Vec::new(), labels: Vec::new(), is_wrapped };
        layout.skip_empty_blocks();
        for (placed, data) in layout.blocks.iter().zip(&machine.blocks) {
            if exit_kind(placed) == Some(ExitKind::Indirect) {
                let labels = data.successors.iter().map(|successor| machine.blocks[successor.block as usize].label);
                layout.labels.extend(labels.zip(&placed.successors).filter_map(|(label, to)| Some((label?, to.0))));
            }
        }
        let is_small = attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE);
        layout.duplicate_tails(exit_kind, is_small);
        layout.arrange(&ranks, exit_kind);
        if !is_small {
            layout.align_loops();
        }
        layout
    }

    fn skip_empty_blocks(&mut self) {
        // Bounded, because empty blocks may form a cycle.
        let destination = |blocks: &[PlacedBlock], mut block: u32| {
            for _ in 0..16 {
                match &blocks[block as usize] {
                    PlacedBlock { steps, terminator: None, successors, .. } if steps.is_empty() => {
                        block = successors[0].0
                    }
                    _ => break,
                }
            }
            block
        };
        for block in 0..self.blocks.len() {
            for edge in 0..self.blocks[block].successors.len() {
                self.blocks[block].successors[edge].0 =
                    destination(&self.blocks, self.blocks[block].successors[edge].0);
            }
        }
    }

    fn duplicate_tails(&mut self, exit_kind: impl Fn(&PlacedBlock) -> Option<ExitKind>, is_small: bool) {
        // Last to first, so that a block which has just received a copy can be copied in its turn.
        for block in (0..self.blocks.len()).rev() {
            let data = &self.blocks[block];
            if data.terminator.is_some() {
                continue;
            }
            let (target, frequency) = data.successors[0];
            let tail = &self.blocks[target as usize];
            let is_frequent = !is_small && frequency >= 0.1 && frequency < 0.6 * tail.frequency;
            let limit = match exit_kind(tail) {
                Some(ExitKind::Indirect) => 14,
                Some(ExitKind::Return) if is_frequent => 2,
                _ => continue,
            };
            if tail.steps.len() > limit
                || tail.steps.iter().any(|step| matches!(step, Step::Invoke { .. } | Step::OpenFrame))
            {
                continue;
            }
            // The labels keep an indirect jump's destinations alive, so its copies need no edges.
            let (steps, terminator, is_frameless) = (tail.steps.clone(), tail.terminator, tail.is_frameless);
            self.blocks[target as usize].frequency -= frequency;
            let data = &mut self.blocks[block];
            data.steps.extend(steps);
            data.successors.clear();
            (data.terminator, data.is_frameless) = (terminator, is_frameless);
        }
    }

    fn reachable(&self) -> Vec<bool> {
        let mut seen = vec![false; self.blocks.len()];
        let mut pending: Vec<u32> = self.labels.iter().map(|label| label.1).chain([0]).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut seen[block as usize], true) {
                let data = &self.blocks[block as usize];
                pending.extend(data.successors.iter().map(|successor| successor.0));
                pending.extend(data.steps.iter().filter_map(|step| match step {
                    Step::Invoke { landing, .. } => Some(landing),
                    _ => None,
                }));
            }
        }
        seen
    }

    /// Joins blocks into chains, heaviest edge first, then orders the chains by rank with the cold ones last.
    fn arrange(&mut self, ranks: &[u32], exit_kind: impl Fn(&PlacedBlock) -> Option<ExitKind>) {
        const NONE: u32 = u32::MAX;
        let reachable = self.reachable();
        let mut edges = Vec::with_capacity(self.blocks.len() * 2);
        for (data, block) in self.blocks.iter().zip(0..).filter(|&(_, block)| reachable[block as usize]) {
            let factor = match exit_kind(data) {
                None => JUMP_PENALTY,
                Some(ExitKind::Conditional) => 1.0,
                Some(_) => continue,
            };
            for &(target, frequency) in &data.successors {
                let is_backward = ranks[target as usize] <= ranks[block as usize];
                // A rare block in front of a busy one would drag itself into the hot code.
                if target != 0 && frequency >= self.blocks[target as usize].frequency * COLD {
                    edges.push((frequency * factor * if is_backward { 0.9 } else { 1.0 }, block, target));
                }
            }
        }
        edges.sort_by_key(|edge| !edge.0.to_bits());
        let mut next = vec![NONE; self.blocks.len()];
        let mut is_head = vec![true; self.blocks.len()];
        // For the first and last block of a chain, the other one.
        let mut other_end: Vec<u32> = (0..self.blocks.len() as u32).collect();
        for (_, from, to) in edges {
            if next[from as usize] == NONE && is_head[to as usize] && other_end[from as usize] != to {
                (next[from as usize], is_head[to as usize]) = (to, false);
                let (head, tail) = (other_end[from as usize], other_end[to as usize]);
                (other_end[head as usize], other_end[tail as usize]) = (tail, head);
            }
        }
        let chain =
            |head: u32| std::iter::successors(Some(head), |&block| Some(next[block as usize]).filter(|&to| to != NONE));
        let mut heads: Vec<u32> = (0..self.blocks.len() as u32)
            .filter(|&block| is_head[block as usize] && reachable[block as usize])
            .collect();
        heads.sort_by_cached_key(|&head| {
            let is_cold = chain(head).all(|block| self.blocks[block as usize].frequency < COLD);
            (is_cold, chain(head).map(|block| ranks[block as usize]).min())
        });
        self.order = heads.into_iter().flat_map(chain).collect();
    }

    fn align_loops(&mut self) {
        let mut positions = vec![0; self.blocks.len()];
        self.order.iter().zip(0..).for_each(|(&block, position)| positions[block as usize] = position);
        let mut returning = vec![0.0; self.blocks.len()];
        for &block in &self.order {
            for &(target, frequency) in &self.blocks[block as usize].successors {
                if positions[target as usize] <= positions[block as usize] {
                    returning[target as usize] += frequency;
                }
            }
        }
        for (block, returning) in self.blocks.iter_mut().zip(returning) {
            block.wants_alignment = returning >= 2.0 && returning >= 0.75 * block.frequency;
        }
    }
}

/// One block per machine block, then one per edge whose moves fit in neither end. Ranks follow reverse postorder.
fn build_blocks<Operation>(
    machine: &MachineFunction<Operation>,
    allocation: &Allocation,
    is_wrapped: bool,
) -> (Vec<PlacedBlock>, Vec<u32>) {
    let is_defined = |step: &u32| !matches!(allocation.moves[*step as usize].from, Location::Recipe(value) if machine.registers[value as usize].recipe.is_none());
    let add_moves = |steps: &mut Vec<Step>, moves: Range<u32>| steps.extend(moves.filter(is_defined).map(Step::Move));
    let mut blocks = Vec::with_capacity(machine.blocks.len() * 5 / 4);
    let mut edge_blocks = Vec::new();
    let mut ranks: Vec<u32> = (0..machine.blocks.len() as u32).map(|block| 2 * block).collect();
    let mut useless = allocation.useless.iter().peekable();
    for (index, data) in machine.blocks.iter().enumerate() {
        let last = data.instructions.end - 1;
        let is_jump = matches!(machine.instructions[last as usize].action, Action::Jump);
        let mut block =
            PlacedBlock { terminator: (!is_jump).then_some(last), frequency: data.frequency, ..PlacedBlock::default() };
        for (edge, successor) in data.successors.iter().enumerate() {
            let mut target = successor.block;
            let mut steps = Vec::new();
            if !(is_jump && edge == 0) {
                add_moves(&mut steps, allocation.edge_range(index, edge));
            }
            if !steps.is_empty() {
                let (frequency, successors) =
                    (successor.frequency, SmallVec::from_slice(&[(target, successor.frequency)]));
                edge_blocks.push(PlacedBlock { steps, successors, frequency, ..PlacedBlock::default() });
                target = ranks.len() as u32;
                ranks.push(2 * index as u32 + 1);
            }
            block.successors.push((target, successor.frequency));
        }
        let pad = data.invoke.and_then(|_| machine.blocks[data.successors.last()?.block as usize].landing_pad);
        let landing = pad.and_then(|pad| Some((block.successors.pop()?.0, pad)));
        block.steps.reserve(data.instructions.len());
        block.is_frameless = is_wrapped && data.framing == Framing::Outside;
        if if is_wrapped { data.framing == Framing::Opens } else { index == 0 } {
            block.steps.push(Step::OpenFrame);
        }
        for instruction in data.instructions.clone() {
            add_moves(&mut block.steps, allocation.before[instruction as usize].clone());
            if let Some((landing, pad)) = landing.filter(|_| data.invoke == Some(instruction)) {
                block.steps.push(Step::Invoke { instruction, landing, pad });
            } else if matches!(machine.instructions[instruction as usize].action, Action::Target(_))
                && instruction != last
                && useless.next_if_eq(&&instruction).is_none()
            {
                block.steps.push(Step::Instruction(instruction));
            }
        }
        if is_jump {
            add_moves(&mut block.steps, allocation.edge_range(index, 0));
        }
        blocks.push(block);
    }
    blocks.extend(edge_blocks);
    (blocks, ranks)
}
