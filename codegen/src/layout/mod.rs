//! The final blocks and their order. Edge moves find a place, needless moves and empty blocks vanish, and tails are
//! merged or copied.

mod order;
mod redundancy;
mod tails;

use crate::Allocation;
use crate::machine::{Action, Framing, Location, MachineFunction};
use smallvec::SmallVec;
use std::hash::Hash;
use std::ops::Range;
use thinweld_ir::Attributes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitKind {
    Conditional,
    /// An index into the jump tables.
    Table(u32),
    /// A computed `goto`. Each copy of it is predicted separately, which is what makes an interpreter fast.
    Indirect,
    Return,
    TailCall,
    /// A trap.
    Unreachable,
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

impl Step {
    pub fn instruction(self) -> Option<u32> {
        match self {
            Step::Move(_) | Step::OpenFrame => None,
            Step::Instruction(instruction) | Step::Invoke { instruction, .. } => Some(instruction),
        }
    }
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
    /// It is the common end of several blocks, and its steps are those of just one.
    pub is_shared: bool,
    /// Follows reverse postorder.
    pub rank: u32,
    /// In the final order, its own included.
    pub steps_to_end: u32,
}

impl PlacedBlock {
    /// Where its exceptions go. Those blocks are not among the successors.
    fn landings(&self) -> impl Iterator<Item = u32> {
        self.steps.iter().filter_map(|step| if let Step::Invoke { landing, .. } = *step { Some(landing) } else { None })
    }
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

/// What the steps of a layout refer to.
pub(crate) struct Code<'a, Operation> {
    pub machine: &'a MachineFunction<Operation>,
    pub allocation: &'a Allocation,
    pub exit_kind: fn(&Operation) -> ExitKind,
    /// As far as is known here; a target may have reasons of its own.
    pub has_frame: bool,
}

impl<'a, Operation> Code<'a, Operation> {
    pub fn instruction(&self, index: u32) -> Option<(&'a Operation, &'a [Location])> {
        let instruction = &self.machine.instructions[index as usize];
        let Action::Target(operation) = &instruction.action else { return None };
        Some((operation, &self.allocation.locations[instruction.operand_range()]))
    }

    pub fn exit(&self, block: &PlacedBlock) -> Option<ExitKind> {
        Some((self.exit_kind)(self.instruction(block.terminator?)?.0))
    }

    pub fn recipe(&self, location: Location) -> Option<Operation>
    where
        Operation: Copy,
    {
        let Location::Recipe(value) = location else { return None };
        self.machine.registers[value as usize].recipe
    }
}

impl Layout {
    pub(crate) fn new<Operation: Copy + Eq + Hash>(
        code: &Code<Operation>,
        attributes: Attributes,
        is_wrapped: bool,
    ) -> Layout {
        let machine = code.machine;
        let blocks = build_blocks(machine, code.allocation, is_wrapped);
        let mut layout = Layout { blocks, order: Vec::new(), labels: Vec::new(), is_wrapped };
        let is_optimised = !machine.returns_twice && !attributes.contains(Attributes::OPTIMISE_NONE);
        if is_optimised {
            layout.drop_needless_moves(code);
        }
        layout.skip_empty_blocks();
        for (placed, data) in layout.blocks.iter().zip(&machine.blocks) {
            if code.exit(placed) == Some(ExitKind::Indirect) {
                let labels = data.successors.iter().map(|successor| machine.blocks[successor.block as usize].label);
                layout.labels.extend(labels.zip(&placed.successors).filter_map(|(label, to)| Some((label?, to.0))));
            }
        }
        let is_small = attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE);
        layout.duplicate_tails(|tail, frequency| {
            (code.exit(tail)? == ExitKind::Indirect && !is_small && frequency * 2048.0 >= tail.frequency).then_some(14)
        });
        if is_optimised {
            layout.merge_tails(code, is_small);
            layout.skip_empty_blocks();
        }
        layout.duplicate_tails(|tail, frequency| match code.exit(tail)? {
            ExitKind::Return if !is_small && (0.3..0.6 * tail.frequency).contains(&frequency) => Some(2),
            ExitKind::Return if !code.has_frame || tail.is_frameless => Some(0),
            ExitKind::Unreachable => Some(0),
            _ => None,
        });
        layout.arrange(code);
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
            for index in 0..self.blocks[block].steps.len() {
                if let Step::Invoke { instruction, landing, pad } = self.blocks[block].steps[index] {
                    let landing = destination(&self.blocks, landing);
                    self.blocks[block].steps[index] = Step::Invoke { instruction, landing, pad };
                }
            }
            for edge in 0..self.blocks[block].successors.len() {
                self.blocks[block].successors[edge].0 =
                    destination(&self.blocks, self.blocks[block].successors[edge].0);
            }
        }
    }

    fn reachable(&self) -> Vec<bool> {
        let mut seen = vec![false; self.blocks.len()];
        let mut pending: Vec<u32> = self.labels.iter().map(|label| label.1).chain([0]).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut seen[block as usize], true) {
                let data = &self.blocks[block as usize];
                pending.extend(data.successors.iter().map(|successor| successor.0).chain(data.landings()));
            }
        }
        seen
    }
}

/// One block per machine block, then one per edge whose moves fit in neither end.
fn build_blocks<Operation>(
    machine: &MachineFunction<Operation>,
    allocation: &Allocation,
    is_wrapped: bool,
) -> Vec<PlacedBlock> {
    let is_defined = |step: &u32| !matches!(allocation.moves[*step as usize].from, Location::Recipe(value) if machine.registers[value as usize].recipe.is_none());
    let add_moves = |steps: &mut Vec<Step>, moves: Range<u32>| steps.extend(moves.filter(is_defined).map(Step::Move));
    let mut blocks = Vec::with_capacity(machine.blocks.len() * 5 / 4);
    let mut edge_blocks = Vec::new();
    let mut useless = allocation.useless.iter().peekable();
    for (index, data) in machine.blocks.iter().enumerate() {
        let last = data.instructions.end - 1;
        let is_jump = matches!(machine.instructions[last as usize].action, Action::Jump);
        let mut block = PlacedBlock {
            terminator: (!is_jump).then_some(last),
            frequency: data.frequency,
            rank: 2 * index as u32,
            ..PlacedBlock::default()
        };
        for (edge, successor) in data.successors.iter().enumerate() {
            let mut target = successor.block;
            let mut steps = Vec::new();
            if !(is_jump && edge == 0) {
                add_moves(&mut steps, allocation.edge_range(index, edge));
            }
            if !steps.is_empty() {
                let (frequency, successors) =
                    (successor.frequency, SmallVec::from_slice(&[(target, successor.frequency)]));
                target = (machine.blocks.len() + edge_blocks.len()) as u32;
                edge_blocks.push(PlacedBlock {
                    steps,
                    successors,
                    frequency,
                    rank: block.rank + 1,
                    ..PlacedBlock::default()
                });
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
    blocks
}
