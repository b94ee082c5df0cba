//! Natural loops and their nesting. A cycle with several entries is not one.

use super::{Dominators, FlowGraph};
use crate::Block;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    /// In reverse postorder, those of inner loops included.
    pub blocks: Vec<Block>,
}

pub struct Loops {
    /// An inner loop comes before the loops around it.
    pub all: PrimaryMap<Loop, LoopData>,
    innermost: Vec<PackedOption<Loop>>,
}

impl Loops {
    pub fn new(graph: &FlowGraph, dominators: &Dominators) -> Loops {
        let mut all = PrimaryMap::<Loop, LoopData>::new();
        let mut innermost = vec![PackedOption::<Loop>::default(); graph.block_count()];
        let mut pending = Vec::new();
        for &header in graph.order.iter().rev() {
            pending.extend(graph.predecessors(header).iter().filter(|&&latch| dominators.dominates(header, latch)));
            if pending.is_empty() {
                continue;
            }
            let current = all.push(LoopData { header, parent: None, depth: 0, blocks: Vec::new() });
            innermost[header.index()] = current.into();
            while let Some(block) = pending.pop() {
                let Some(mut inner) = innermost[Block::index(block)].expand() else {
                    innermost[block.index()] = current.into();
                    pending.extend(graph.predecessors(block));
                    continue;
                };
                while let Some(parent) = all[inner].parent {
                    inner = parent;
                }
                if inner != current {
                    all[inner].parent = Some(current);
                    pending.extend(graph.predecessors(all[inner].header));
                }
            }
        }
        for id in all.keys().rev() {
            all[id].depth = all[id].parent.map_or(1, |parent| all[parent].depth + 1);
        }
        for &block in &graph.order {
            let mut around = innermost[block.index()].expand();
            while let Some(id) = around {
                all[id].blocks.push(block);
                around = all[id].parent;
            }
        }
        Loops { all, innermost }
    }

    /// `None` too for a block that was added later.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block.index())?.expand()
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.all[id].depth)
    }

    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        let mut around = self.innermost(block);
        while let Some(id) = around.filter(|&id| id < outer) {
            around = self.all[id].parent;
        }
        around == Some(outer)
    }

    /// The loop that `block` heads.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.all[id].header == block)
    }
}
