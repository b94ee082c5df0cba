//! Block order and predecessors.

use crate::{Block, Function};
use cranelift_entity::EntityRef;

/// Covers the blocks that the entry reaches.
pub struct FlowGraph {
    /// Reverse postorder: a block comes after its dominators.
    pub order: Vec<Block>,
    positions: Vec<u32>,
    predecessor_starts: Vec<u32>,
    predecessor_ends: Vec<u32>,
    predecessors: Vec<Block>,
}

const UNREACHED: u32 = u32::MAX;

impl FlowGraph {
    pub fn new(function: &Function) -> FlowGraph {
        let count = function.blocks.len();
        let mut positions = vec![UNREACHED; count];
        let mut order = Vec::with_capacity(count);
        // Successors are taken last to first, so that the reversed order keeps them first to last.
        let mut stack = vec![(Block::ENTRY, function[Block::ENTRY].successors.len())];
        positions[0] = 0;
        while let Some((block, remaining)) = stack.last_mut() {
            if *remaining == 0 {
                order.push(*block);
                stack.pop();
                continue;
            }
            *remaining -= 1;
            let target = function[*block].successors[*remaining].target;
            if positions[target.index()] == UNREACHED {
                positions[target.index()] = 0;
                stack.push((target, function[target].successors.len()));
            }
        }
        order.reverse();

        let mut edges = Vec::with_capacity(count * 2);
        let mut last_source = vec![UNREACHED; count];
        let mut predecessor_starts = vec![0; count];
        for (&block, position) in order.iter().zip(0..) {
            positions[block.index()] = position;
            for edge in &function[block].successors {
                if std::mem::replace(&mut last_source[edge.target.index()], position) != position {
                    predecessor_starts[edge.target.index()] += 1;
                    edges.push((block, edge.target));
                }
            }
        }
        for index in 1..count {
            predecessor_starts[index] += predecessor_starts[index - 1];
        }
        let predecessor_ends = predecessor_starts.clone();
        let mut predecessors = vec![Block::ENTRY; edges.len()];
        for &(source, target) in edges.iter().rev() {
            predecessor_starts[target.index()] -= 1;
            predecessors[predecessor_starts[target.index()] as usize] = source;
        }
        FlowGraph { order, positions, predecessor_starts, predecessor_ends, predecessors }
    }

    /// Distinct, and in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors
            [self.predecessor_starts[block.index()] as usize..self.predecessor_ends[block.index()] as usize]
    }

    /// Keeps the predecessors current after the last edge between two blocks is gone.
    pub fn remove_edge(&mut self, from: Block, to: Block) {
        if let Some(index) = self.predecessors(to).iter().position(|&block| block == from) {
            let end = &mut self.predecessor_ends[to.index()];
            self.predecessors[self.predecessor_starts[to.index()] as usize + index..*end as usize].rotate_left(1);
            *end -= 1;
        }
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions[block.index()] != UNREACHED
    }

    /// The block's index in [`FlowGraph::order`].
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block.index()]
    }

    /// Counts unreachable blocks too.
    pub fn block_count(&self) -> usize {
        self.positions.len()
    }
}
