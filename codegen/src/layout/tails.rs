//! The ends of blocks: equal ones are merged to save space, and small frequent ones are copied to save a jump.

use super::{Code, ExitKind, Layout, PlacedBlock, Step};
use crate::machine::{Location, Move};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::hash::Hash;

/// How many jumps per call of the function one saved step is worth.
const JUMPS_PER_STEP: f32 = 0.1;
/// Roughly the steps of an epilogue with its return.
const EPILOGUE: usize = 4;

/// Equal for steps that make the same code.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a, Operation> {
    OpenFrame,
    Move(Move),
    Recipe(Operation, Location),
    Instruction(Option<(&'a Operation, &'a [Location])>, Option<(u32, u32)>),
}

fn likeness<'a, Operation: Copy>(code: &Code<'a, Operation>, step: Step) -> Likeness<'a, Operation> {
    match step {
        Step::OpenFrame => Likeness::OpenFrame,
        Step::Move(index) => {
            let step = code.allocation.moves[index as usize];
            code.recipe(step.from).map_or(Likeness::Move(step), |recipe| Likeness::Recipe(recipe, step.to))
        }
        Step::Instruction(index) => Likeness::Instruction(code.instruction(index), None),
        Step::Invoke { instruction, landing, pad } => {
            Likeness::Instruction(code.instruction(instruction), Some((landing, pad)))
        }
    }
}

/// The blocks that share their key with another, in the order of the first of each group.
fn groups<Key: Eq + Hash>(blocks: impl Iterator<Item = (u32, Key)>) -> impl Iterator<Item = SmallVec<[u32; 4]>> {
    let (mut indices, mut groups) = (HashMap::new(), Vec::<SmallVec<_>>::new());
    for (block, key) in blocks {
        let index = *indices.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), SmallVec::new);
        groups[index].push(block);
    }
    groups.into_iter().filter(|group| group.len() > 1)
}

impl Layout {
    pub(super) fn merge_tails<Operation: Copy + Eq + Hash>(&mut self, code: &Code<Operation>, is_small: bool) {
        let is_reached = self.reachable();
        let exits = self.blocks.iter().zip(0..).filter(|&(block, index)| {
            is_reached[index as usize] && block.successors.len() <= 2 && code.exit(block) != Some(ExitKind::Indirect)
        });
        let exits = exits.map(|(block, index)| {
            let targets = [0, 1].map(|edge| block.successors.get(edge).map(|successor| successor.0));
            (index, (block.terminator.map(|last| code.instruction(last)), targets, block.is_frameless))
        });
        // The blocks of a group leave alike, and agree in so many last steps.
        let mut pending: Vec<_> = groups(exits).map(|group| (group, 0)).collect();
        while let Some((mut group, mut length)) = pending.pop() {
            let step = |blocks: &[PlacedBlock], block: u32, from_end: usize| {
                blocks[block as usize].steps.iter().nth_back(from_end).map(|&step| likeness(code, step))
            };
            while let Some(first) = step(&self.blocks, group[0], length)
                && group[1..].iter().all(|&other| step(&self.blocks, other, length).as_ref() == Some(&first))
            {
                length += 1;
            }
            let model = &self.blocks[group[0] as usize];
            // A block that ended in a jump needs no further one.
            let saved = match code.exit(model) {
                None => length,
                Some(ExitKind::Return | ExitKind::TailCall) if code.has_frame && !model.is_frameless => {
                    length + EPILOGUE - 1
                }
                Some(ExitKind::Return | ExitKind::TailCall) => length,
                Some(_) => length.saturating_sub(1),
            };
            let frequency = |block: &u32| self.blocks[*block as usize].frequency;
            // The busiest one will fall into the shared block.
            let busiest = group.iter().copied().max_by(|left, right| frequency(left).total_cmp(&frequency(right)));
            let may_jump = |block: &u32| is_small || frequency(block) <= JUMPS_PER_STEP * saved as f32;
            let (merged, others): (SmallVec<[u32; 4]>, _) =
                group.iter().copied().partition(|block| may_jump(block) || Some(*block) == busiest);
            if saved > 0 && merged.len() > 1 {
                self.share_tail(&merged, length);
                pending.push((merged, 0));
                group = others;
            }
            let next = group.iter().filter_map(|&block| Some((block, step(&self.blocks, block, length)?)));
            pending.extend(groups(next).map(|group| (group, length + 1)));
        }
    }

    fn share_tail(&mut self, members: &[u32], length: usize) {
        let (model, index) = (&self.blocks[members[0] as usize], self.blocks.len() as u32);
        let mut shared = PlacedBlock {
            steps: model.steps[model.steps.len() - length..].to_vec(),
            successors: model.successors.iter().map(|edge| (edge.0, 0.0)).collect(),
            frequency: 0.0,
            is_shared: true,
            ..*model
        };
        for &member in members {
            let block = &mut self.blocks[member as usize];
            shared.frequency += block.frequency;
            shared.rank = shared.rank.max(block.rank);
            shared.successors.iter_mut().zip(&block.successors).for_each(|(sum, edge)| sum.1 += edge.1);
            block.steps.truncate(block.steps.len() - length);
            (block.terminator, block.successors) = (None, SmallVec::from_slice(&[(index, block.frequency)]));
        }
        self.blocks.push(shared);
    }

    /// `limit` gives the most steps that a tail may have to be copied for a jump of some frequency.
    pub(super) fn duplicate_tails(&mut self, limit: impl Fn(&PlacedBlock, f32) -> Option<usize>) {
        // Last to first, so that a block which has just received a copy can be copied in its turn.
        for block in (0..self.blocks.len()).rev() {
            let data = &self.blocks[block];
            if data.terminator.is_some() {
                continue;
            }
            let (target, frequency) = data.successors[0];
            let tail = &self.blocks[target as usize];
            let Some(limit) = limit(tail, frequency) else { continue };
            let is_fixed = |step: &Step| matches!(step, Step::Invoke { .. } | Step::OpenFrame);
            if tail.steps.len() > limit || tail.steps.iter().any(is_fixed) || tail.is_shared && !tail.steps.is_empty() {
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
}
