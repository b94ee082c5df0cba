//! Lowers each switch to a search tree whose leaves are range checks, bit tests and jump tables.
//!
//! Afterwards a `Switch` is a jump table: its selector is an `i64` known to index the edges after the default one.

use super::{append, append_branch, append_compare};
use hashbrown::HashMap;
use thinweld_ir::{Attributes, Block, Edge, Function, Opcode, Predicate, Type, Value, integer};

const FEWEST_TABLE_CASES: usize = 4;
/// A table has at most this many entries for each range of cases in it.
const SPARSEST_TABLE: u64 = 10;
const LONGEST_CHAIN: usize = 3;

/// Neighbouring values with one destination.
#[derive(Clone, Copy)]
struct Case {
    low: i64,
    high: i64,
    target: Block,
    weight: f32,
}

#[derive(Clone, Copy)]
enum Method {
    Range,
    Bits,
    Table,
}

#[derive(Clone, Copy)]
struct Cluster<'a> {
    method: Method,
    cases: &'a [Case],
}

fn span(cases: &[Case]) -> u64 {
    cases[cases.len() - 1].high.abs_diff(cases[0].low)
}

impl Cluster<'_> {
    fn weight(&self) -> f32 {
        self.cases.iter().map(|case| case.weight).sum()
    }
}

pub fn lower(function: &mut Function) {
    for block in function.blocks.keys() {
        if function[block].instructions.last().is_some_and(|&last| function[last].opcode == Opcode::Switch) {
            lower_one(function, block);
        }
    }
}

fn lower_one(function: &mut Function, block: Block) {
    let switch = function.terminator(block);
    let selector = function[switch].slots[0];
    let bits = function[selector].ty.bits();
    let edges = std::mem::take(&mut function[block].successors);
    let is_weighted = edges.iter().any(|edge| edge.weight != 0);
    let weight = |edge: &Edge| edge.weight.max(1) as f32;
    let mut cases: Vec<Case> = (function.switch_cases(switch).iter().zip(&edges[1..]))
        .map(|(&value, edge)| {
            let value = integer::sign_extend(value, bits);
            Case { low: value, high: value, target: edge.target, weight: weight(edge) }
        })
        .collect();
    cases.sort_unstable_by_key(|case| case.low);
    cases.dedup_by(|next, kept| {
        let joins = next.target == kept.target && next.low - 1 == kept.high;
        if joins {
            (kept.high, kept.weight) = (next.high, kept.weight + next.weight);
        }
        joins
    });
    function[block].instructions.pop();
    let first_new = function.blocks.len();
    let default = edges[0].target;
    let is_exhaustive = default != block
        && function[default].instructions.first().is_some_and(|&first| function[first].opcode == Opcode::Unreachable);
    let total: f32 = edges.iter().map(weight).sum();
    let clusters = cluster(&cases, !function.attributes.contains(Attributes::NO_JUMP_TABLES));
    let mut lowering = Lowering { function, selector, default, is_exhaustive, is_weighted, scale: 1e9 / total };
    let limit = (integer::mask(bits) >> 1) as i64;
    lowering.search(block, &clusters, (-limit - 1, limit), weight(&edges[0]));

    let mut sources: HashMap<Block, Vec<Block>> = HashMap::new();
    for source in std::iter::once(block).chain(function.blocks.keys().skip(first_new)) {
        for edge in &function[source].successors {
            let known = sources.entry(edge.target).or_default();
            if known.last() != Some(&source) {
                known.push(source);
            }
        }
    }
    let mut targets: Vec<Block> = edges.iter().map(|edge| edge.target).collect();
    targets.sort_unstable();
    targets.dedup();
    for target in targets {
        function.replace_predecessor(target, block, sources.get(&target).map_or(&[], Vec::as_slice));
    }
}

fn cluster(mut cases: &[Case], allows_tables: bool) -> Vec<Cluster<'_>> {
    let mut clusters = Vec::new();
    while !cases.is_empty() {
        // Giving up after a run of misses keeps this linear.
        let (mut dense, mut length) = (1, 2);
        while allows_tables && length <= cases.len().min(dense + 32) {
            if span(&cases[..length]) < SPARSEST_TABLE * length as u64 {
                dense = length;
            }
            length += 1;
        }
        let mut targets = Vec::new();
        let mut tested = 0;
        for (index, case) in cases.iter().enumerate().take_while(|&(index, _)| span(&cases[..=index]) < 64) {
            if !targets.contains(&case.target) {
                targets.push(case.target);
            }
            match targets.len() {
                count @ 1..=3 if index + 1 > 2 * count => tested = index + 1,
                1..=3 => {}
                _ => break,
            }
        }
        let (method, length) = match () {
            () if tested >= dense => (Method::Bits, tested),
            () if dense >= FEWEST_TABLE_CASES => (Method::Table, dense),
            () => (Method::Range, 1),
        };
        clusters.push(Cluster { method, cases: &cases[..length] });
        cases = &cases[length..];
    }
    clusters
}

struct Lowering<'a> {
    function: &'a mut Function,
    selector: Value,
    default: Block,
    /// The default is never taken.
    is_exhaustive: bool,
    is_weighted: bool,
    scale: f32,
}

impl Lowering<'_> {
    fn edge(&self, target: Block, weight: f32) -> Edge {
        Edge { target, weight: (weight * self.scale) as u32 + 1 }
    }

    fn compare(&mut self, block: Block, predicate: Predicate, value: Value, constant: u64) -> Value {
        let constant = self.function.constant(self.function[value].ty, constant);
        append_compare(self.function, block, predicate, value, constant)
    }

    /// `bounds` are the least and greatest value that reach `block`.
    fn search(&mut self, mut block: Block, clusters: &[Cluster], bounds: (i64, i64), default_weight: f32) {
        let total: f32 = clusters.iter().map(Cluster::weight).sum();
        if clusters.len() > LONGEST_CHAIN {
            let mut below = 0.0;
            let balanced = clusters.iter().take_while(|cluster| {
                below += cluster.weight();
                below <= total / 2.0
            });
            // Staying near the middle bounds the depth whatever the weights are.
            let margin = clusters.len().div_ceil(8);
            let (left, right) = clusters.split_at(balanced.count().clamp(margin, clusters.len() - margin));
            let pivot = right[0].cases[0].low;
            let sides = [(left, (bounds.0, pivot - 1)), (right, (pivot, bounds.1))].map(|(side, bounds)| {
                let start = self.function.add_block();
                self.search(start, side, bounds, default_weight / 2.0);
                self.edge(start, side.iter().map(Cluster::weight).sum::<f32>() + default_weight / 2.0)
            });
            let condition = self.compare(block, Predicate::SignedLess, self.selector, pivot as u64);
            return append_branch(self.function, block, condition, sides);
        }
        let mut chain = clusters.to_vec();
        chain.sort_by(|left, right| right.weight().total_cmp(&left.weight()));
        let mut remaining = total + default_weight;
        for (index, cluster) in chain.iter().enumerate() {
            remaining -= cluster.weight();
            let is_last = index + 1 == chain.len();
            let next = if is_last { self.default } else { self.function.add_block() };
            let covers = cluster.cases[0].low <= bounds.0 && bounds.1 <= cluster.cases[cluster.cases.len() - 1].high;
            let miss = (!(is_last && (self.is_exhaustive || covers))).then(|| self.edge(next, remaining));
            self.leaf(block, cluster, miss, default_weight);
            block = next;
        }
        if chain.is_empty() {
            self.function.append_jump(block, self.default);
        }
    }

    /// Without a `miss`, the selector is known to lie within the cluster.
    fn leaf(&mut self, mut block: Block, cluster: &Cluster, miss: Option<Edge>, default_weight: f32) {
        let (cases, ty) = (cluster.cases, self.function[self.selector].ty);
        let high = cases[cases.len() - 1].high;
        // Starting at zero spares the subtraction.
        let low = match cluster.method {
            Method::Bits if cases[0].low > 0 && high < 64 => 0,
            Method::Table if (1..=2).contains(&cases[0].low) => 0,
            _ => cases[0].low,
        };
        let span = high.abs_diff(low);
        let mut index = self.selector;
        if low != 0 && span != 0 {
            let offset = self.function.constant(ty, low.wrapping_neg() as u64);
            index = append(self.function, block, Opcode::Add, ty, &[index, offset]);
        }
        let inside = if matches!(cluster.method, Method::Range) { cases[0].target } else { self.function.add_block() };
        // A value below the first case may belong to another cluster, so holes go where a miss goes.
        let hole = miss.map_or(self.default, |miss| if low == cases[0].low { self.default } else { miss.target });
        if let Some(miss) = miss {
            let condition = match span {
                0 => self.compare(block, Predicate::Equal, index, low as u64),
                _ => self.compare(block, Predicate::UnsignedLessOrEqual, index, span),
            };
            let mut edges = [self.edge(inside, cluster.weight()), miss];
            // Loops and cold calls say more about a plain two-way choice than the count of its cases does.
            if !self.is_weighted && miss.target == self.default && self.scale >= 1e9 / 3.0 {
                edges = edges.map(|edge| Edge::to(edge.target));
            }
            append_branch(self.function, block, condition, edges);
        } else {
            self.function.append_jump(block, inside);
        }
        if matches!(cluster.method, Method::Range) {
            return;
        }
        block = inside;
        if ty != Type::I64 {
            index = append(self.function, block, Opcode::ZeroExtend, Type::I64, &[index]);
        }
        let entries = |case: &Case| case.low.abs_diff(low)..=case.high.abs_diff(low);
        if matches!(cluster.method, Method::Table) {
            let mut edges = vec![self.edge(hole, 0.0); span as usize + 2];
            for case in cases {
                let edge = self.edge(case.target, case.weight / entries(case).count() as f32);
                entries(case).for_each(|entry| edges[entry as usize + 1] = edge);
            }
            edges[0] = Edge { weight: 1, ..edges[1] };
            let table = self.function.switch(index, (0..=span).collect());
            self.function.append(block, table);
            self.function[block].successors = edges.into();
            return;
        }
        let mut groups: Vec<(Block, u64, f32)> = Vec::new();
        for case in cases {
            let mask = entries(case).fold(0, |mask, entry| mask | 1 << entry);
            match groups.iter_mut().find(|group| group.0 == case.target) {
                Some(group) => *group = (group.0, group.1 | mask, group.2 + case.weight),
                None => groups.push((case.target, mask, case.weight)),
            }
        }
        let mut remaining = cluster.weight() + default_weight;
        for (position, &(target, mask, weight)) in groups.iter().enumerate() {
            remaining -= weight;
            let next = if position + 1 == groups.len() { hole } else { self.function.add_block() };
            let [mask, one] = [mask, 1].map(|bits| self.function.constant(Type::I64, bits));
            let shifted = append(self.function, block, Opcode::ShiftRightLogical, Type::I64, &[mask, index]);
            let bit = append(self.function, block, Opcode::And, Type::I64, &[shifted, one]);
            let condition = self.compare(block, Predicate::NotEqual, bit, 0);
            let edges = [self.edge(target, weight), self.edge(next, remaining)];
            append_branch(self.function, block, condition, edges);
            block = next;
        }
    }
}
