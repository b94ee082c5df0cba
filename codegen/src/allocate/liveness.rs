//! Where each virtual register is live and used, found by walking up from its uses to its definition.

use super::bundle::{Segment, Use};
use super::{Position, READ, READ_EARLY, STEP, WRITE};
use crate::machine::{Action, MachineFunction, Role};
use std::ops::Range;

/// Lists that share one array, filled by a counting sort that keeps each list's order.
pub struct Lists<Item> {
    starts: Vec<u32>,
    items: Vec<Item>,
}

impl<Item: Copy> Lists<Item> {
    pub fn new(count: usize, entries: &[(u32, Item)]) -> Self {
        let mut starts = vec![0; count + 1];
        for &(key, _) in entries {
            starts[key as usize] += 1;
        }
        for index in 1..=count {
            starts[index] += starts[index - 1];
        }
        let mut items: Vec<Item> = entries.iter().map(|entry| entry.1).collect();
        for &(key, item) in entries.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Lists { starts, items }
    }

    #[inline]
    pub fn get(&self, key: usize) -> &[Item] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }

    pub fn get_mut(&mut self, key: usize) -> &mut [Item] {
        &mut self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

#[derive(Clone, Copy)]
pub struct Predecessor {
    pub block: u32,
    /// Which of that block's successors leads here.
    pub edge: u32,
}

/// The control flow, in the forms that allocation asks about.
pub struct Shape {
    pub predecessors: Lists<Predecessor>,
    block_of_instruction: Vec<u32>,
    /// One more than there are blocks.
    starts: Vec<Position>,
}

impl Shape {
    pub fn new<Operation>(function: &MachineFunction<Operation>) -> Shape {
        let mut edges = Vec::with_capacity(function.blocks.len() * 2);
        let mut block_of_instruction = Vec::with_capacity(function.instructions.len());
        let mut starts = vec![0];
        for (data, block) in function.blocks.iter().zip(0..) {
            edges.extend(data.successors.iter().zip(0..).map(|(to, edge)| (to.block, Predecessor { block, edge })));
            block_of_instruction.resize(data.instructions.end as usize, block);
            starts.push(data.instructions.end * STEP);
        }
        Shape { predecessors: Lists::new(function.blocks.len(), &edges), block_of_instruction, starts }
    }

    #[inline]
    pub fn block_at(&self, position: Position) -> usize {
        self.block_of_instruction[(position / STEP) as usize] as usize
    }

    #[inline]
    pub fn span(&self, block: usize) -> Range<Position> {
        self.starts[block]..self.starts[block + 1]
    }

    /// The parts of a range in each block that it touches.
    pub fn by_block(&self, range: Range<Position>) -> impl Iterator<Item = (usize, Range<Position>)> + '_ {
        (self.block_at(range.start)..=self.block_at(range.end - 1))
            .map(move |block| (block, range.start.max(self.starts[block])..range.end.min(self.starts[block + 1])))
    }
}

pub const UNDEFINED: Position = Position::MAX;

pub struct Liveness {
    /// Per value; `UNDEFINED` for one that only has a recipe.
    pub definitions: Vec<Position>,
    /// Per value, by position, the definition included. Phis and their arguments are not uses.
    pub uses: Lists<Use>,
    segment_starts: Vec<u32>,
    segments: Vec<Segment>,
}

impl Liveness {
    pub fn new<Operation>(function: &MachineFunction<Operation>, shape: &Shape) -> Liveness {
        let count = function.registers.len();
        let mut definitions = vec![UNDEFINED; count];
        let mut uses = Vec::with_capacity(function.operands.len());
        let mut leaving = Vec::new();
        for (data, block) in function.blocks.iter().zip(0..) {
            for value in data.phis.iter().filter_map(|phi| phi.virtual_index()) {
                definitions[value] = data.instructions.start * STEP;
            }
            for index in data.instructions.clone() {
                collect_uses(function, index, data.frequency, &mut definitions, &mut uses);
            }
            let arguments = data.successors.iter().flat_map(|successor| &successor.arguments);
            leaving.extend(arguments.filter_map(|argument| Some((argument.virtual_index()? as u32, block))));
        }
        let (uses, leaving) = (Lists::new(count, &uses), Lists::<u32>::new(count, &leaving));

        let mut walk = Walk { ends: vec![0; function.blocks.len()], touched: Vec::new(), pending: Vec::new() };
        let mut segments = Vec::with_capacity(count * 2);
        let mut segment_starts = Vec::with_capacity(count + 1);
        for (value, &definition) in definitions.iter().enumerate() {
            segment_starts.push(segments.len() as u32);
            if definition != UNDEFINED {
                walk.run(shape, value as u32, definition, uses.get(value), leaving.get(value), &mut segments);
            }
        }
        segment_starts.push(segments.len() as u32);
        Liveness { definitions, uses, segment_starts, segments }
    }

    pub fn segments(&self, value: usize) -> &[Segment] {
        &self.segments[self.segment_starts[value] as usize..self.segment_starts[value + 1] as usize]
    }
}

fn collect_uses<Operation>(
    function: &MachineFunction<Operation>,
    index: u32,
    frequency: f32,
    definitions: &mut [Position],
    uses: &mut Vec<(u32, Use)>,
) {
    let instruction = &function.instructions[index as usize];
    let is_copy = matches!(instruction.action, Action::Copy);
    let operands = &function.operands[instruction.operand_range()];
    for (slot, operand) in operands.iter().enumerate() {
        let Some(value) = operand.register.virtual_index() else { continue };
        let offset = match operand.role {
            Role::Tied => READ_EARLY,
            Role::Use | Role::UseAnywhere | Role::Commuted | Role::DefineEarly => READ,
            Role::Define => WRITE,
        };
        let position = index * STEP + offset;
        let is_definition = operand.role.is_definition();
        if is_definition {
            definitions[value] = position;
        }
        let has_recipe = function.registers[value].recipe.is_some();
        let needs_register = !is_copy && (is_definition || operand.role == Role::Use || has_recipe);
        let partner = is_copy.then(|| operands[slot ^ 1].register).filter(|other| other.virtual_index().is_none());
        let operand = instruction.operands.start + slot as u32;
        let hint = partner.map(|register| register.number());
        uses.push((value as u32, Use { position, operand, frequency, needs_register, is_definition, hint }));
    }
}

struct Walk {
    /// Per block, how far the current value lives in it; zero if it does not.
    ends: Vec<Position>,
    touched: Vec<u32>,
    pending: Vec<u32>,
}

impl Walk {
    fn run(
        &mut self,
        shape: &Shape,
        value: u32,
        definition: Position,
        uses: &[Use],
        leaving: &[u32],
        segments: &mut Vec<Segment>,
    ) {
        let home = shape.block_at(definition);
        // Even an unused result holds its register until the instruction is over.
        let least = if definition.is_multiple_of(STEP) { definition + 1 } else { (definition / STEP + 1) * STEP };
        let last = uses.last().map_or(0, |last| last.position + 1);
        if leaving.is_empty() && last <= shape.span(home).end {
            segments.push(Segment { start: definition, end: least.max(last), value });
            return;
        }
        self.ends[home] = least;
        self.touched.push(home as u32);
        for used in uses {
            self.extend(shape.block_at(used.position), used.position + 1);
        }
        for &block in leaving {
            self.extend(block as usize, shape.span(block as usize).end);
        }
        while let Some(block) = self.pending.pop() {
            for predecessor in shape.predecessors.get(block as usize) {
                self.extend(predecessor.block as usize, shape.span(predecessor.block as usize).end);
            }
        }
        // A value that is live in much of the function is put in order faster by a scan than by a sort.
        if self.touched.len() * 8 > self.ends.len() {
            self.touched.clear();
            self.touched.extend((0..self.ends.len() as u32).filter(|&block| self.ends[block as usize] != 0));
        } else {
            self.touched.sort_unstable();
        }
        let first = segments.len();
        for block in self.touched.drain(..).map(|block| block as usize) {
            let start = if block == home { definition } else { shape.span(block).start };
            let end = std::mem::take(&mut self.ends[block]);
            match segments[first..].last_mut() {
                Some(previous) if previous.end == start => previous.end = end,
                _ => segments.push(Segment { start, end, value }),
            }
        }
    }

    #[inline]
    fn extend(&mut self, block: usize, end: Position) {
        if self.ends[block] == 0 {
            self.touched.push(block as u32);
            self.pending.push(block as u32);
        }
        self.ends[block] = self.ends[block].max(end);
    }
}
