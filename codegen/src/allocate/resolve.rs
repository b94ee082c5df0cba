//! Turns assigned bundles into operand locations, spill slots, and the moves that join a value's pieces.

use super::assign::{Assigner, lanes_of};
use super::liveness::Lists;
use super::moves::Sequencer;
use super::{Allocation, CLOBBER, Position, STEP, WRITE};
use crate::machine::{Action, Class, Location, Move, Register};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy)]
struct Piece {
    start: Position,
    end: Position,
    location: Location,
}

/// Moves at one site are made all at once. Instructions come first, and then edges.
type Site = u32;

struct Resolver<'a, 'b, Operation, const LANES: usize> {
    assigner: &'a Assigner<'b, Operation, LANES>,
    /// Per value, sorted.
    pieces: Lists<Piece>,
    /// Per value, where it is when it is in no register.
    homes: Vec<Location>,
    first_edge: Vec<u32>,
    moves: Vec<(Site, Move)>,
    /// Moves of a value to its own home, with their frequency. One store at the definition may replace them all.
    stores: Vec<(u32, (Site, Location, f32))>,
}

pub fn resolve<Operation, const LANES: usize>(assigner: &Assigner<Operation, LANES>) -> Allocation {
    let function = assigner.function;
    let mut allocation = Allocation { written: assigner.demanded, ..Allocation::default() };
    let homes = choose_homes(assigner, &mut allocation.spill_slots);
    let initial =
        |register: Register| register.virtual_index().map_or(Location::Register(register), |value| homes[value]);
    allocation.locations = function.operands.iter().map(|operand| initial(operand.register)).collect();
    let mut pieces = Vec::with_capacity(assigner.bundles.len() * 2);
    for (index, bundle) in assigner.bundles.iter().enumerate() {
        let register = bundle.register.map(|number| Register::physical(assigner.class(index), number));
        if let Some(register) = register {
            allocation.written |= register.bit();
            bundle
                .uses
                .iter()
                .for_each(|used| allocation.locations[used.operand as usize] = Location::Register(register));
        }
        pieces.extend(bundle.segments.iter().map(|segment| {
            let location = register.map_or(homes[segment.value as usize], Location::Register);
            (segment.value, Piece { start: segment.start, end: segment.end, location })
        }));
    }
    let mut pieces = Lists::new(function.registers.len(), &pieces);
    (0..function.registers.len()).for_each(|value| pieces.get_mut(value).sort_unstable_by_key(|piece| piece.start));
    for value in 0..function.registers.len() {
        if let [first, second, ..] = pieces.get(value)
            && matches!(second.location, Location::Recipe(_))
            && first.end - first.start < STEP
        {
            allocation.useless.push(first.start / STEP);
        }
    }
    allocation.useless.sort_unstable();
    let mut first_edge = vec![0];
    for block in &function.blocks {
        first_edge.push(first_edge[first_edge.len() - 1] + block.successors.len() as u32);
    }

    let mut resolver = Resolver { assigner, pieces, homes, first_edge, moves: Vec::new(), stores: Vec::new() };
    (0..function.registers.len()).for_each(|value| resolver.join_pieces(value));
    resolver.join_phis();
    for block in function.blocks.iter().take_while(|_| !function.value_registers.is_empty()) {
        let place = |phi: &Register| {
            phi.virtual_index()
                .map_or(Location::Register(*phi), |phi| resolver.location(phi, block.instructions.start * STEP))
        };
        allocation.phis.extend(block.phis.iter().map(place));
    }
    resolver.place_stores();
    resolver.sequence(&mut allocation);
    allocation
}

/// Families whose extents do not overlap share a slot.
fn choose_homes<Operation, const LANES: usize>(
    assigner: &Assigner<Operation, LANES>,
    slots: &mut Vec<u8>,
) -> Vec<Location> {
    let families = &assigner.families;
    let mut spilled: Vec<u32> = (assigner.bundles.iter())
        .filter(|bundle| bundle.register.is_none() && !bundle.segments.is_empty())
        .map(|bundle| bundle.family)
        .filter(|&family| !families.all[family as usize].has_recipe)
        .collect();
    spilled.sort_unstable_by_key(|&family| (families.all[family as usize].extent.start, family));
    spilled.dedup();
    let mut new_slot = |bytes: u8| {
        slots.push(bytes);
        slots.len() as u32 - 1
    };
    let mut slot_of_family = vec![None; families.all.len()];
    let mut by_end: [BinaryHeap<Reverse<(Position, u32)>>; 3] = Default::default();
    for index in spilled {
        let family = &families.all[index as usize];
        let heap = &mut by_end[usize::from(family.bytes / 16)];
        // Whole instructions apart: a tied definition is written before the other inputs are read.
        let reusable = heap.peek().is_some_and(|top| top.0.0.next_multiple_of(STEP) <= family.extent.start);
        let slot = reusable.then(|| heap.pop()).flatten().map_or_else(|| new_slot(family.bytes), |top| top.0.1);
        heap.push(Reverse((family.extent.end, slot)));
        slot_of_family[index as usize] = Some(slot);
    }
    let home = |(&family, value): (&u32, u32)| match slot_of_family.get(family as usize).copied().flatten() {
        Some(_) if assigner.function.returns_twice => Location::Spill(new_slot(families.all[family as usize].bytes)),
        Some(slot) => Location::Spill(slot),
        None => Location::Recipe(value),
    };
    families.of_value.iter().zip(0..).map(home).collect()
}

impl<Operation, const LANES: usize> Resolver<'_, '_, Operation, LANES> {
    fn location(&self, value: usize, position: Position) -> Location {
        let pieces = self.pieces.get(value);
        let piece = pieces.get(pieces.partition_point(|piece| piece.end <= position));
        piece.map_or(self.homes[value], |piece| piece.location)
    }

    fn edge_site(&self, block: usize, edge: usize) -> Site {
        self.assigner.function.instructions.len() as u32 + self.first_edge[block] + edge as u32
    }

    /// Where control leaves a block along one edge.
    fn departure(&self, block: usize, edge: usize) -> Position {
        let data = &self.assigner.function.blocks[block];
        match data.invoke {
            Some(call) if edge + 1 == data.successors.len() => call * STEP + CLOBBER,
            _ => data.instructions.end * STEP - 1,
        }
    }

    fn add(&mut self, site: Site, value: usize, from: Location, to: Location, frequency: f32) {
        if from == to || matches!(to, Location::Recipe(_)) {
        } else if to == self.homes[value] {
            self.stores.push((value as u32, (site, from, frequency)));
        } else {
            self.moves.push((site, self.transfer(value, from, to)));
        }
    }

    fn transfer(&self, value: usize, from: Location, to: Location) -> Move {
        let register = &self.assigner.function.registers[value];
        let is_between_registers = matches!((from, to), (Location::Register(_), Location::Register(_)));
        Move { from, to, class: register.class, bytes: register.bytes.max(if is_between_registers { 0 } else { 8 }) }
    }

    fn join_pieces(&mut self, value: usize) {
        let (function, shape) = (self.assigner.function, self.assigner.shape);
        let pieces = self.pieces.get(value);
        if pieces.iter().all(|piece| piece.location == pieces[0].location) {
            return;
        }
        // The definition dominates the rest, so it comes first in reverse postorder.
        let definition = pieces[0].start;
        for index in 0..pieces.len() {
            let piece = self.pieces.get(value)[index];
            for (block, range) in shape.by_block(piece.start..piece.end) {
                if range.start == definition {
                    continue;
                }
                if range.start == shape.span(block).start {
                    for predecessor in shape.predecessors.get(block) {
                        let (source, edge) = (predecessor.block as usize, predecessor.edge as usize);
                        let from = self.location(value, self.departure(source, edge));
                        let frequency = function.blocks[source].successors[edge].frequency;
                        self.add(self.edge_site(source, edge), value, from, piece.location, frequency);
                    }
                } else {
                    // A piece that begins within an instruction follows a use, and is stored before it.
                    let back = if range.start.is_multiple_of(STEP) { 1 } else { 2 };
                    let from = self.pieces.get(value)[index - back].location;
                    self.add(range.start / STEP, value, from, piece.location, function.blocks[block].frequency);
                }
            }
        }
    }

    fn join_phis(&mut self) {
        let function = self.assigner.function;
        for (block, data) in function.blocks.iter().enumerate() {
            for (edge, successor) in data.successors.iter().enumerate() {
                let target = &function.blocks[successor.block as usize];
                for (phi, argument) in target.phis.iter().zip(&successor.arguments) {
                    let (Some(phi), Some(argument)) = (phi.virtual_index(), argument.virtual_index()) else { continue };
                    let from = self.location(argument, self.departure(block, edge));
                    let to = self.location(phi, target.instructions.start * STEP);
                    let families = &self.assigner.families.of_value;
                    let site = self.edge_site(block, edge);
                    if families[phi] == families[argument] {
                        self.add(site, argument, from, to, successor.frequency);
                    } else if from != to {
                        self.moves.push((site, self.transfer(phi, from, to)));
                    }
                }
            }
        }
    }

    /// A value never changes, so one store at its definition serves for all, and is chosen if that runs less often.
    fn place_stores(&mut self) {
        let (function, shape) = (self.assigner.function, self.assigner.shape);
        let mut stores = std::mem::take(&mut self.stores);
        stores.sort_by_key(|store| store.0);
        for group in stores.chunk_by(|left, right| left.0 == right.0) {
            let value = group[0].0 as usize;
            let (first, home) = (self.pieces.get(value)[0], self.homes[value]);
            if first.location == home {
                continue;
            }
            let scattered: f32 = group.iter().map(|(_, store)| store.2).sum();
            if function.blocks[shape.block_at(first.start)].frequency <= scattered * 1.01 {
                self.moves.push((first.start.div_ceil(STEP), self.transfer(value, first.location, home)));
            } else {
                for &(_, (site, from, _)) in group {
                    self.moves.push((site, self.transfer(value, from, home)));
                }
            }
        }
    }

    /// Whether an edge's moves can be made before the branch, which spares them a block of their own.
    fn can_precede_branch(&self, block: usize, edge: usize, moves: &[Move]) -> bool {
        let (function, shape) = (self.assigner.function, self.assigner.shape);
        let data = &function.blocks[block];
        let successor = &data.successors[edge];
        let is_critical = data.successors.len() == 2 && shape.predecessors.get(successor.block as usize).len() > 1;
        let branch = (data.instructions.end - 1) * STEP;
        let is_free = |step: &Move| match (step.from, step.to) {
            (Location::Register(_) | Location::Recipe(_), Location::Register(register)) => {
                let occupancy = &self.assigner.occupancy[register.class() as usize];
                occupancy.taken_in(branch..branch + STEP) >> register.number() & 1 == 0
            }
            _ => false,
        };
        is_critical
            && data.invoke.is_none()
            && moves.len() as f32 * (data.frequency - successor.frequency) <= 2.0 * successor.frequency
            && moves.iter().all(is_free)
    }

    /// Constants are made before the comparison too, which processors want next to its branch.
    fn place_before_branch(&self, block: usize, moves: &[Move]) -> u32 {
        let function = self.assigner.function;
        let branch = function.blocks[block].instructions.end - 1;
        let is_free = |step: &Move| match (step.from, step.to) {
            (Location::Recipe(_), Location::Register(register)) => {
                let occupancy = &self.assigner.occupancy[register.class() as usize];
                occupancy.taken_in((branch - 1) * STEP..branch * STEP) >> register.number() & 1 == 0
            }
            _ => false,
        };
        let before = &function.instructions[branch as usize - 1];
        let only_reads = function.operands[before.operand_range()].iter().all(|operand| !operand.role.is_definition());
        let is_comparison = matches!(before.action, Action::Target(_)) && before.clobbers == 0 && only_reads;
        branch - u32::from(is_comparison && moves.iter().all(is_free))
    }

    fn sequence(self, allocation: &mut Allocation) {
        let (assigner, function) = (self.assigner, self.assigner.function);
        let edge_count = self.first_edge[function.blocks.len()] as usize;
        let sites = Lists::new(function.instructions.len() + edge_count, &self.moves);
        let scratch = allocation.written | !assigner.file.preserved;
        let free_at = |position: Position, class: Class| {
            let taken = assigner.occupancy[class as usize].taken_in(position..position + 1);
            assigner.usable[class as usize] & lanes_of(scratch, class) & !taken
        };
        let mut sequencer =
            Sequencer::new(assigner.file, function.widest_register(), std::mem::take(&mut allocation.spill_slots));
        let mut copies = Vec::new();
        allocation.before.reserve(function.instructions.len());
        for (block, data) in function.blocks.iter().enumerate() {
            let edge_moves = |edge: usize| sites.get(self.edge_site(block, edge) as usize);
            let hoisted = (0..data.successors.len().min(2))
                .find(|&edge| !edge_moves(edge).is_empty() && self.can_precede_branch(block, edge, edge_moves(edge)));
            let last = data.instructions.end - 1;
            // Other moves before the branch could borrow a register that looks free.
            let is_alone = |_: &usize| sites.get(last as usize).is_empty();
            let early = hoisted.filter(is_alone).map_or(last, |edge| self.place_before_branch(block, edge_moves(edge)));
            for index in data.instructions.clone() {
                let start = sequencer.length();
                sequencer.add(sites.get(index as usize), |class| free_at(index * STEP, class));
                let instruction = &function.instructions[index as usize];
                if matches!(instruction.action, Action::Copy) {
                    copies.clear();
                    for pair in instruction.operand_range().step_by(2) {
                        let value =
                            function.operands[pair..pair + 2].iter().find_map(|end| end.register.virtual_index());
                        let (to, from) = (allocation.locations[pair], allocation.locations[pair + 1]);
                        copies.extend(value.filter(|_| from != to).map(|value| self.transfer(value, from, to)));
                    }
                    sequencer.add(&copies, |class| free_at(index * STEP + WRITE, class));
                }
                if let Some(edge) = hoisted.filter(|_| index == early) {
                    sequencer.add(edge_moves(edge), |_| 0);
                }
                allocation.before.push(start..sequencer.length());
            }
            for (edge, successor) in data.successors.iter().enumerate() {
                let start = sequencer.length();
                if hoisted != Some(edge) {
                    let arrival = assigner.shape.span(successor.block as usize).start;
                    sequencer.add(edge_moves(edge), |class| free_at(arrival, class));
                }
                allocation.on_edge.push(start..sequencer.length());
            }
        }
        (allocation.moves, allocation.spill_slots) = sequencer.finish();
        allocation.first_edge = self.first_edge;
    }
}
