//! The dominator tree, by iterating over reverse postorder.

use super::FlowGraph;
use crate::Block;
use cranelift_entity::EntityRef;

pub struct Dominators {
    parents: Vec<Block>,
    /// Per block, the span that its subtree takes in a preorder walk.
    spans: Vec<(u32, u32)>,
}

impl Dominators {
    pub fn new(graph: &FlowGraph) -> Dominators {
        let parents_by_position = immediate_dominators(graph);
        let mut sizes = vec![1; graph.order.len()];
        for position in (1..sizes.len()).rev() {
            sizes[parents_by_position[position] as usize] += sizes[position];
        }
        let mut parents = vec![Block::ENTRY; graph.block_count()];
        let mut spans = vec![(u32::MAX, 0); graph.block_count()];
        let mut next_child = vec![1; sizes.len()];
        spans[0] = (0, sizes[0]);
        for (position, block) in graph.order.iter().enumerate().skip(1) {
            let parent = parents_by_position[position] as usize;
            let start = next_child[parent];
            next_child[parent] += sizes[position];
            next_child[position] = start + 1;
            parents[block.index()] = graph.order[parent];
            spans[block.index()] = (start, start + sizes[position]);
        }
        Dominators { parents, spans }
    }

    /// The entry is its own.
    #[inline]
    pub fn immediate(&self, block: Block) -> Block {
        self.parents[block.index()]
    }

    /// A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (start, end) = self.spans[above.index()];
        (start..end).contains(&self.spans[below.index()].0)
    }

    /// The reachable blocks, each directly followed by those that it dominates. Siblings keep reverse postorder.
    pub fn preorder(&self) -> Vec<Block> {
        let mut order = vec![Block::ENTRY; self.spans[0].1 as usize];
        for (index, span) in self.spans.iter().enumerate().filter(|(_, span)| span.1 != 0) {
            order[span.0 as usize] = Block::new(index);
        }
        order
    }

    pub fn common(&self, mut left: Block, right: Block) -> Block {
        if self.dominates(right, left) {
            return right;
        }
        while !self.dominates(left, right) {
            left = self.immediate(left);
        }
        left
    }
}

fn immediate_dominators(graph: &FlowGraph) -> Vec<u32> {
    const UNKNOWN: u32 = u32::MAX;
    let mut parents = vec![UNKNOWN; graph.order.len()];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (position, &block) in graph.order.iter().enumerate().skip(1) {
            let mut common = UNKNOWN;
            // Latest first: a chain of predecessors is then climbed once and not once per link.
            for &predecessor in graph.predecessors(block).iter().rev() {
                let mut other = graph.position(predecessor);
                if parents[other as usize] == UNKNOWN {
                    continue;
                }
                if common == UNKNOWN {
                    common = other;
                }
                while common != other {
                    let later = if common > other { &mut common } else { &mut other };
                    *later = parents[*later as usize];
                }
            }
            changed |= std::mem::replace(&mut parents[position], common) != common;
        }
    }
    parents
}
