//! The order of blocks: the most frequent edges become fall-throughs, and cold blocks go last.

use super::{Code, ExitKind, Layout};

/// Relative to the entry, blocks rarer than this go to the function's end.
const COLD: f32 = 1.0 / 64.0;
/// A jump that only exists because of the order costs an instruction besides the taken branch.
const JUMP_PENALTY: f32 = 1.5;

impl Layout {
    /// Joins blocks into chains, heaviest edge first, then orders the chains by rank with the cold ones last.
    pub(super) fn arrange<Operation>(&mut self, code: &Code<Operation>) {
        const NONE: u32 = u32::MAX;
        let reachable = self.reachable();
        let mut edges = Vec::with_capacity(self.blocks.len() * 2);
        for (data, block) in self.blocks.iter().zip(0..).filter(|&(_, block)| reachable[block as usize]) {
            // If no edge falls through, the rarest takes a jump. Of equals, a side block should come before its join.
            let rarest = data.successors.iter().map(|edge| edge.1).fold(f32::MAX, f32::min);
            let spared = match code.exit(data) {
                None => JUMP_PENALTY * rarest,
                Some(ExitKind::Conditional) => 0.9 * JUMP_PENALTY * rarest,
                Some(_) => continue,
            };
            for &(target, frequency) in &data.successors {
                let is_backward = self.blocks[target as usize].rank <= self.blocks[block as usize].rank;
                // A rare block in front of a busy one would drag itself into the hot code.
                if target != 0 && frequency >= self.blocks[target as usize].frequency * COLD {
                    edges.push(((frequency + spared) * if is_backward { 0.9 } else { 1.0 }, block, target));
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
            (is_cold, chain(head).map(|block| self.blocks[block as usize].rank).min())
        });
        self.order = heads.into_iter().flat_map(chain).collect();
        self.order.iter().rev().fold(0, |after, &block| {
            let block = &mut self.blocks[block as usize];
            block.steps_to_end = after + block.steps.len() as u32 + 1;
            block.steps_to_end
        });
    }

    pub(super) fn align_loops(&mut self) {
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
