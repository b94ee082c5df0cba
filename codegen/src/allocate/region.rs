//! Finds, for every register at once, the part of a bundle that would gain most from living in it.
//!
//! The bundle becomes a graph. Its nodes are the uses and the block boundaries, each either in the register or in
//! memory. A link is a stretch of code between two nodes, and costs a load or a store when they disagree; where the
//! register is taken along a link, either end pays for being in it. The cheapest labelling is a minimum cut, which a
//! few sweeps of min-sum message passing approximate, one vector lane per register.

use super::bundle::Bundle;
use super::coalesce::find;
use super::liveness::Shape;
use super::occupancy::{Lanes, Occupancy};
use super::{Position, STEP};
use crate::machine::MachineFunction;
use std::ops::Range;

/// A share of a load that merely holding the register costs, so that of equal regions the smallest wins.
const HOLDING_COST: f32 = 0.002;
const IMPOSSIBLE: f32 = -1e30;
const NO_NODE: u32 = u32::MAX;

struct Node {
    /// The instruction of a use; empty for a boundary.
    range: Range<Position>,
}

struct Link {
    from: u32,
    to: u32,
    /// Empty along an edge of the flow graph.
    range: Range<Position>,
    load: f32,
    store: f32,
    taken: Lanes,
}

pub struct Regions<const LANES: usize> {
    /// Per block, the boundary of its entry and of its exit. An edge that is not critical makes its two ends one.
    boundaries: Vec<[u32; 2]>,
    node_of_boundary: Vec<u32>,
    /// Per block, the node of its exit if the bundle is live there.
    exits: Vec<u32>,
    nodes: Vec<Node>,
    links: Vec<Link>,
    /// Per node, what being in each register saves, by itself and with what its neighbours say.
    biases: Vec<[f32; LANES]>,
    beliefs: Vec<[f32; LANES]>,
    /// Per link, forwards and backwards.
    messages: Vec<[[f32; LANES]; 2]>,
}

/// `value` in the lanes of `lanes` and zero in the others.
#[inline]
fn spread<const LANES: usize>(lanes: Lanes, value: f32) -> [f32; LANES] {
    std::array::from_fn(|lane| if lanes & (1 << lane) != 0 { value } else { 0.0 })
}

#[inline]
fn add<const LANES: usize>(sum: &mut [f32; LANES], term: [f32; LANES]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
}

impl<const LANES: usize> Regions<LANES> {
    pub fn new<Operation>(function: &MachineFunction<Operation>, shape: &Shape) -> Self {
        let count = function.blocks.len();
        let mut leaders: Vec<u32> = (0..2 * count as u32).collect();
        for (block, data) in function.blocks.iter().enumerate() {
            for target in data.successors.iter().map(|successor| successor.block as usize) {
                if data.successors.len() == 1 || shape.predecessors.get(target).len() == 1 {
                    let entry = find(&mut leaders, 2 * target);
                    leaders[entry] = find(&mut leaders, 2 * block + 1) as u32;
                }
            }
        }
        Regions {
            boundaries: (0..count).map(|block| [0, 1].map(|end| find(&mut leaders, 2 * block + end) as u32)).collect(),
            node_of_boundary: vec![NO_NODE; 2 * count],
            exits: vec![NO_NODE; count],
            nodes: Vec::new(),
            links: Vec::new(),
            biases: Vec::new(),
            beliefs: Vec::new(),
            messages: Vec::new(),
        }
    }

    fn node(&mut self, range: Range<Position>, bias: [f32; LANES]) -> u32 {
        self.nodes.push(Node { range });
        self.biases.push(bias);
        self.nodes.len() as u32 - 1
    }

    fn boundary_node(&mut self, block: usize, end: usize) -> u32 {
        let boundary = self.boundaries[block][end] as usize;
        if self.node_of_boundary[boundary] == NO_NODE {
            self.node_of_boundary[boundary] = self.node(0..0, [0.0; LANES]);
        }
        self.node_of_boundary[boundary]
    }

    fn link(&mut self, link: Link) {
        let holding = if link.range.is_empty() { 0.0 } else { HOLDING_COST * link.load };
        for (node, cost) in [(link.from, link.store), (link.to, link.load)] {
            add(&mut self.biases[node as usize], spread::<LANES>(link.taken, -cost).map(|cost| cost - holding));
        }
        // Both ends of a block that loops to itself can be one node, which has nothing to tell itself.
        self.links.push(if link.from == link.to { Link { load: 0.0, store: 0.0, ..link } } else { link });
    }

    /// No store costs more than `store_limit`, since the value could be stored where it is defined.
    pub fn build<Operation>(
        &mut self,
        function: &MachineFunction<Operation>,
        shape: &Shape,
        occupancy: &Occupancy<LANES>,
        bundle: &Bundle,
        store_limit: f32,
    ) {
        self.nodes.clear();
        self.links.clear();
        self.biases.clear();
        let link = |from, to, range: Range<Position>, frequency: f32| {
            let taken = if range.is_empty() { 0 } else { occupancy.taken_in(range.clone()) };
            Link { from, to, range, load: frequency, store: frequency.min(store_limit), taken }
        };
        let parts = || bundle.segments.iter().flat_map(|segment| shape.by_block(segment.range()));
        for (block, _) in parts().filter(|(block, range)| range.end == shape.span(*block).end) {
            self.exits[block] = self.boundary_node(block, 1);
        }
        let mut uses = bundle.uses.iter().peekable();
        let mut last_use: Option<(u32, u32)> = None;
        for (block, range) in parts() {
            let (span, frequency) = (shape.span(block), function.blocks[block].frequency);
            let mut position = range.start;
            let mut previous = (range.start == span.start).then(|| self.boundary_node(block, 0));
            if let Some(entry) = previous {
                for predecessor in shape.predecessors.get(block) {
                    let exit = self.exits[predecessor.block as usize];
                    if exit != NO_NODE && exit != entry {
                        let edge = &function.blocks[predecessor.block as usize].successors[predecessor.edge as usize];
                        self.link(link(exit, entry, 0..0, edge.frequency * 1.5));
                    }
                }
            }
            while let Some(first) = uses.peek().filter(|used| used.position < range.end) {
                let instruction = first.instruction();
                let own = range.start.max(instruction * STEP)..range.end.min((instruction + 1) * STEP);
                let mut bias = spread(occupancy.taken_in(own.clone()), IMPOSSIBLE);
                while let Some(used) = uses.next_if(|used| used.position < own.end) {
                    let cost = if used.is_definition { used.spill_cost().min(store_limit) } else { used.spill_cost() };
                    add(&mut bias, [cost; LANES]);
                    if let Some(hint) = used.hint {
                        bias[hint as usize] += 0.3 * used.frequency;
                    }
                }
                let node = self.node(own.clone(), bias);
                match (previous, last_use) {
                    (Some(previous), _) => self.link(link(previous, node, position..own.start, frequency)),
                    // The instruction reads one value of the bundle and writes the next.
                    (None, Some((other, at))) if at == instruction => {
                        self.link(link(other, node, 0..0, frequency * 0.3));
                    }
                    _ if position < own.start => {
                        let start = self.node(0..0, [0.0; LANES]);
                        self.link(link(start, node, position..own.start, frequency));
                    }
                    _ => {}
                }
                (previous, position, last_use) = (Some(node), own.end, Some((node, instruction)));
            }
            if range.end == span.end || position < range.end {
                let from = previous.unwrap_or_else(|| self.node(0..0, [0.0; LANES]));
                let to = if range.end == span.end { self.exits[block] } else { self.node(0..0, [0.0; LANES]) };
                self.link(link(from, to, position..range.end, frequency));
            }
        }
        for (block, _) in parts() {
            self.exits[block] = NO_NODE;
            self.boundaries[block].iter().for_each(|&boundary| self.node_of_boundary[boundary as usize] = NO_NODE);
        }
    }

    /// Gives what each register's best region saves over leaving the whole bundle in memory.
    pub fn solve(&mut self, rounds: usize) -> [f32; LANES] {
        self.beliefs.clone_from(&self.biases);
        self.messages.clear();
        self.messages.resize(self.links.len(), [[0.0; LANES]; 2]);
        for _ in 0..rounds {
            (0..self.links.len()).for_each(|index| self.send::<0>(index));
            (0..self.links.len()).rev().for_each(|index| self.send::<1>(index));
        }
        let mut gains = [0.0; LANES];
        for (belief, bias) in self.beliefs.iter().zip(&self.biases) {
            add(&mut gains, std::array::from_fn(|lane| if belief[lane] > 0.0 { bias[lane] } else { 0.0 }));
        }
        for link in &self.links {
            let (from, to) = (&self.beliefs[link.from as usize], &self.beliefs[link.to as usize]);
            let (load, store) = (spread::<LANES>(!link.taken, link.load), spread::<LANES>(!link.taken, link.store));
            let cost = |lane: usize| {
                let (before, after) = (from[lane] > 0.0, to[lane] > 0.0);
                -(if before & !after { store[lane] } else { 0.0 }) - if after & !before { load[lane] } else { 0.0 }
            };
            add(&mut gains, std::array::from_fn(cost));
        }
        gains
    }

    #[inline]
    fn send<const BACKWARDS: usize>(&mut self, index: usize) {
        let link = &self.links[index];
        let (sender, receiver, low, high) = match BACKWARDS {
            0 => (link.from, link.to, link.load, link.store),
            _ => (link.to, link.from, link.store, link.load),
        };
        let open = spread::<LANES>(!link.taken, 1.0);
        let (own, messages) = (self.beliefs[sender as usize], &mut self.messages[index]);
        let belief = &mut self.beliefs[receiver as usize];
        for lane in 0..LANES {
            let alone = own[lane] - messages[1 - BACKWARDS][lane];
            let capped = if alone < high { alone } else { high };
            let message = open[lane] * if capped > -low { capped } else { -low };
            belief[lane] += message - messages[BACKWARDS][lane];
            messages[BACKWARDS][lane] = message;
        }
    }

    /// The sorted ranges in which the solution puts the bundle in `register`, as claims for piece 1.
    pub fn claims(&self, register: u8, occupancy: &Occupancy<LANES>) -> Vec<(Range<Position>, usize)> {
        let inside = |node: u32| self.beliefs[node as usize][register as usize] > 0.0;
        let is_boundary = |node: u32| self.nodes[node as usize].range.is_empty();
        let is_free = |range: &Range<Position>| occupancy.taken_in(range.clone()) >> register & 1 == 0;
        let mut claims: Vec<_> = (0..self.nodes.len() as u32)
            .filter(|&node| inside(node) && !is_boundary(node))
            .map(|node| (self.nodes[node as usize].range.clone(), 1))
            .collect();
        for link in self.links.iter().filter(|link| !link.range.is_empty()) {
            let Range { start, end } = link.range;
            if inside(link.from) && inside(link.to) && link.taken >> register & 1 == 0 {
                claims.push((start..end, 1));
            } else if end - start >= 2 * STEP && end.is_multiple_of(STEP) {
                // Holding on for one instruction puts the move inside the block, and not on each of its edges.
                for (node, range) in [(link.from, start..start + STEP), (link.to, end - STEP..end)] {
                    if inside(node) && is_boundary(node) && is_free(&range) {
                        claims.push((range, 1));
                    }
                }
            }
        }
        claims.sort_unstable_by_key(|claim| claim.0.start);
        claims
    }
}
