//! Drops moves whose destination holds the value already. What is known passes into blocks with one way in.

use super::{Code, Layout, PlacedBlock, Step};
use crate::machine::{Location, Move};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::hash::Hash;

const MOST_KNOWN: usize = 16;

/// Places with one number agree in as many bytes as both have.
#[derive(Clone, Copy)]
struct Content {
    place: Location,
    number: u32,
    bytes: u8,
}

#[derive(Clone, Default)]
struct Known(SmallVec<[Content; MOST_KNOWN]>);

impl Known {
    fn number(&self, place: Location, bytes: u8) -> Option<u32> {
        self.0.iter().find(|content| content.place == place && content.bytes >= bytes).map(|content| content.number)
    }

    /// Says whether that is news.
    fn set(&mut self, place: Location, number: u32, bytes: u8) -> bool {
        if self.number(place, bytes) == Some(number) {
            return false;
        }
        self.0.retain(|content| content.place != place);
        if self.0.len() == MOST_KNOWN {
            self.0.remove(0);
        }
        self.0.push(Content { place, number, bytes });
        true
    }
}

struct Numbers<Operation> {
    recipes: HashMap<Operation, u32>,
    count: u32,
}

impl<Operation: Copy + Eq + Hash> Numbers<Operation> {
    fn is_needed(&mut self, code: &Code<Operation>, known: &mut Known, step: Step) -> bool {
        self.count += 1;
        let Step::Move(index) = step else {
            step.instruction().into_iter().for_each(|instruction| forget_written(code, known, instruction));
            return true;
        };
        let Move { from, to, bytes, .. } = code.allocation.moves[index as usize];
        let number = match code.recipe(from) {
            Some(recipe) => *self.recipes.entry(recipe).or_insert(self.count),
            None => known.number(from, bytes).unwrap_or_else(|| {
                known.set(from, self.count, u8::MAX);
                self.count
            }),
        };
        known.set(to, number, bytes)
    }
}

fn forget_written<Operation>(code: &Code<Operation>, known: &mut Known, instruction: u32) {
    if known.0.is_empty() {
        return;
    }
    let instruction = &code.machine.instructions[instruction as usize];
    let places = instruction.operand_range().filter(|&operand| code.machine.operands[operand].role.is_definition());
    let written =
        places.fold(instruction.clobbers, |set, operand| set | code.allocation.locations[operand].register().bit());
    known.0.retain(|content| !matches!(content.place, Location::Register(register) if written & register.bit() != 0));
}

impl Layout {
    pub(super) fn drop_needless_moves<Operation: Copy + Eq + Hash>(&mut self, code: &Code<Operation>) {
        let mut ways_in = vec![0_u32; self.blocks.len()];
        self.blocks.iter().flat_map(|block| &block.successors).for_each(|edge| ways_in[edge.0 as usize] += 1);
        // Nothing is known where an exception lands, even if only one other block leads there.
        self.blocks.iter().flat_map(PlacedBlock::landings).for_each(|landing| ways_in[landing as usize] += 2);
        let mut numbers = Numbers { recipes: HashMap::new(), count: 0 };
        let mut pending = Vec::new();
        for start in (0..self.blocks.len()).filter(|&block| ways_in[block] != 1) {
            pending.push((start, Known::default()));
            while let Some((index, mut known)) = pending.pop() {
                let block = &mut self.blocks[index];
                block.steps.retain(|&step| numbers.is_needed(code, &mut known, step));
                block.terminator.into_iter().for_each(|last| forget_written(code, &mut known, last));
                let next = block.successors.iter().map(|edge| edge.0 as usize).filter(|&next| ways_in[next] == 1);
                pending.extend(next.map(|next| (next, known.clone())));
            }
        }
    }
}
