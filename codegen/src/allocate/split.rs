//! Cuts up a bundle that has no register: by region, then by loop and block, and last around single instructions.

use super::STEP;
use super::assign::{Assigner, PRESERVE_COST};
use super::bundle::{Bundle, Stage};
use super::region::Regions;
use hashbrown::HashMap;

/// How many times regions are cut out of what was once one bundle.
const MOST_GENERATIONS: u8 = 5;
/// As a bundle's `loop_depth`: it lies within one block.
const WITHIN_BLOCK: u32 = u32::MAX;

impl<Operation, const LANES: usize> Assigner<'_, Operation, LANES> {
    pub fn split(&mut self, index: usize) {
        if !self.split_region(index) {
            let bundle = self.take(index);
            if bundle.loop_depth == WITHIN_BLOCK { self.spill(bundle) } else { self.split_by_loop_and_block(bundle) }
        }
    }

    fn take(&mut self, index: usize) -> Bundle {
        let empty = self.bundles[index].child(Stage::Remainder);
        std::mem::replace(&mut self.bundles[index], empty)
    }

    /// Gives the most profitable region its register, and queues the rest.
    pub fn split_region(&mut self, index: usize) -> bool {
        let (class, bundle) = (self.class(index), &self.bundles[index]);
        if bundle.uses.len() < 2 && bundle.segments.len() == 1 && bundle.length() < 8 * STEP
            || bundle.generation >= MOST_GENERATIONS
        {
            return false;
        }
        let family = &self.families.all[bundle.family as usize];
        let store_limit = if family.has_recipe { 0.0 } else { family.definition_frequency };
        let (unsaved, allowed) = (self.unsaved(class), self.allowed(index));
        let occupancy = &self.occupancy[class as usize];
        let regions = self.regions.get_or_insert_with(|| Regions::new(self.function, self.shape));
        regions.build(self.function, self.shape, occupancy, bundle, store_limit);
        let gains = regions.solve(if self.function.loops.is_empty() { 1 } else { 2 });
        let mut best = (bundle.spill_cost() * 1e-4, None);
        for &register in self.file.order[class as usize] {
            let loyalty = if family.register == Some(register) { 1.05 } else { 1.0 };
            let price = if unsaved >> register & 1 != 0 { PRESERVE_COST } else { 0.0 };
            let gain = gains[register as usize] * loyalty - price;
            if gain > best.0 && allowed >> register & 1 != 0 {
                best = (gain, Some(register));
            }
        }
        let Some(register) = best.1 else { return false };
        let mut pieces = [bundle.child(Stage::Remainder), bundle.child(Stage::Deferred)];
        bundle.deal(&regions.claims(register, occupancy), &mut pieces);
        let [mut rest, mut region] = pieces;
        rest.generation += 1;
        region.generation += 1;
        self.take(index);
        let region = self.add(region);
        self.assign(region, register);
        self.add_and_enqueue(rest);
        true
    }

    fn add_and_enqueue(&mut self, bundle: Bundle) {
        let wants_register = !bundle.uses.is_empty();
        let index = self.add(bundle);
        if wants_register {
            self.enqueue(index);
        }
    }

    /// Pieces that are dense in uses weigh more than the whole, so they may evict what it could not.
    fn split_by_loop_and_block(&mut self, bundle: Bundle) {
        let function = self.function;
        let next_loop = |block: usize| {
            let mut around =
                std::iter::successors(function.blocks[block].innermost_loop, |&id| function.loops[id as usize].parent);
            around.find(|&id| function.loops[id as usize].depth == bundle.loop_depth + 1)
        };
        let mut costs = HashMap::<u32, f32>::new();
        for used in &bundle.uses {
            if let Some(id) = next_loop(self.shape.block_at(used.position)) {
                *costs.entry(id).or_default() += used.spill_cost();
            }
        }
        costs.retain(|&id, cost| *cost > 1.5 * function.loops[id as usize].entry_frequency);

        let mut pieces = vec![bundle.child(Stage::Remainder)];
        let mut piece_of_loop = HashMap::new();
        let mut claims = Vec::new();
        let mut uses = &bundle.uses[..];
        let mut previous_block = usize::MAX;
        for (block, _) in bundle.segments.iter().flat_map(|segment| self.shape.by_block(segment.range())) {
            if std::mem::replace(&mut previous_block, block) == block {
                continue;
            }
            let span = self.shape.span(block);
            let own;
            (own, uses) = uses.split_at(uses.iter().take_while(|used| used.position < span.end).count());
            let mut add_piece = |loop_depth: u32| {
                let generation = bundle.generation.min(MOST_GENERATIONS - 2);
                pieces.push(Bundle { loop_depth, generation, ..bundle.child(Stage::Fresh) });
                pieces.len() - 1
            };
            if let Some(id) = next_loop(block).filter(|id| costs.contains_key(id)) {
                claims.push((span, *piece_of_loop.entry(id).or_insert_with(|| add_piece(bundle.loop_depth + 1))));
            } else if let [first, .., last] = own
                && first.instruction() != last.instruction()
            {
                claims.push((first.instruction() * STEP..(last.instruction() + 1) * STEP, add_piece(WITHIN_BLOCK)));
            }
        }
        bundle.deal(&claims, &mut pieces);
        let mut pieces = pieces.into_iter();
        if let Some(rest) = pieces.next() {
            self.spill(rest);
        }
        pieces.for_each(|piece| self.add_and_enqueue(piece));
    }

    /// Leaves the bundle in memory, but for the instructions that need it in a register.
    fn spill(&mut self, bundle: Bundle) {
        let mut pieces = vec![bundle.child(Stage::Remainder)];
        let mut claims: Vec<(std::ops::Range<u32>, usize)> = Vec::new();
        for used in bundle.uses.iter().filter(|used| used.needs_register) {
            let base = used.instruction() * STEP;
            let range = if used.is_definition { used.position..base + STEP } else { base..used.position + 1 };
            match claims.last_mut() {
                Some(last) if last.0.end > range.start => last.0.end = last.0.end.max(range.end),
                _ => {
                    claims.push((range, pieces.len()));
                    pieces.push(bundle.child(Stage::Minimal));
                }
            }
        }
        bundle.deal(&claims, &mut pieces);
        for piece in pieces {
            let is_minimal = piece.stage == Stage::Minimal;
            let index = self.add(piece);
            if is_minimal {
                self.enqueue(index);
            }
        }
    }
}
