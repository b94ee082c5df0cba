//! Does like operations of straight-line code at once, starting from stores to neighbouring places and from long sums.
//! Small constants and copies are merged into words, and the rest into vectors.

mod seeds;
mod tree;

use crate::Context;
use crate::alias::{Aliasing, Location, touches_memory};
use crate::builder::Builder;
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use seeds::Seed;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Value};
use tree::{Bundle, Tree};

/// Longer runs of code are taken piece by piece, which bounds the work.
const LONGEST_RUN: usize = 400;

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let (mut facts, mut changed) = (None, false);
    for block in function.blocks.keys() {
        // Nothing moves past what might not return, or might be watched.
        let is_barrier = |&value: &Value| match function[value].opcode {
            Load | Store => !function[value].is_plain_access(),
            LifetimeStart | LifetimeEnd | Assume => false,
            opcode => !opcode.is_pure(),
        };
        let runs = function[block].instructions.split(is_barrier).flat_map(|run| run.chunks(LONGEST_RUN));
        let with_seeds = |run: &[Value]| {
            Some(seeds::find(function, run)).filter(|seeds| !seeds.is_empty()).map(|seeds| (run.to_vec(), seeds))
        };
        let work: Vec<_> = runs.filter(|run| run.len() > 1).filter_map(with_seeds).collect();
        let mut added: HashMap<Value, Vec<Value>> = HashMap::new();
        for (run, seeds) in work {
            let (aliasing, uses) =
                facts.get_or_insert_with(|| (Aliasing::new(function, context.surroundings), function.use_counts()));
            let places = run.iter().copied().zip(0..).collect();
            let accesses = run.iter().copied().filter(|&value| touches_memory(function[value].opcode)).collect();
            let mut combiner = Combiner {
                aliasing,
                uses,
                costs: context.costs,
                run,
                places,
                accesses,
                vectors: HashMap::new(),
                added: &mut added,
            };
            seeds.into_iter().for_each(|seed| combiner.try_seed(function, seed));
            combiner.accesses.retain(|&access| function[access].opcode == Store && combiner.uses[access] > 0);
            combiner.accesses.iter().for_each(|&merged| function.remove(merged));
        }
        if !added.is_empty() {
            let expand = |value: Value| added.remove(&value).into_iter().flatten().chain([value]);
            function[block].instructions =
                std::mem::take(&mut function[block].instructions).into_iter().flat_map(expand).collect();
            changed = true;
        }
    }
    if changed {
        function.sweep();
    }
    changed
}

struct Combiner<'a> {
    aliasing: &'a Aliasing<'a>,
    /// A store that is merged into another counts as used.
    uses: &'a mut SecondaryMap<Value, u32>,
    costs: crate::Costs,
    run: Vec<Value>,
    /// Where in the run each instruction takes effect. Merging moves accesses.
    places: HashMap<Value, usize>,
    accesses: Vec<Value>,
    /// Those that are placed, and where.
    vectors: HashMap<Bundle, (Value, usize)>,
    /// What goes before an instruction.
    added: &'a mut HashMap<Value, Vec<Value>>,
}

impl Combiner<'_> {
    /// Whether the access keeps its meaning at another place.
    fn can_move(&self, function: &Function, access: Value, to: usize) -> bool {
        let (from, location) = (self.places[&access], Location::of(function, access));
        let is_passed =
            |&&other: &&Value| other != access && (from.min(to)..=from.max(to)).contains(&self.places[&other]);
        self.accesses.iter().filter(is_passed).all(|&other| {
            !self.aliasing.may_write(function, other, &location)
                && (function[access].opcode == Load || !self.aliasing.may_read(function, other, &location))
        })
    }

    fn try_seed(&mut self, function: &mut Function, seed: Seed) {
        match seed {
            Seed::Stores(stores) if !self.merge_stores(function, &stores) && stores.len() >= 4 => {
                stores.chunks(stores.len() / 2).for_each(|half| self.try_seed(function, Seed::Stores(half.into())));
            }
            Seed::Stores(_) => {}
            Seed::Sum(root) => self.merge_sum(function, root),
        }
    }

    /// Says whether it did.
    fn merge_stores(&mut self, function: &mut Function, stores: &[Value]) -> bool {
        let place = stores.iter().map(|store| self.places[store]).max().unwrap_or(0);
        if !seeds::fills_register(function, stores)
            || !stores.iter().all(|&store| self.can_move(function, store, place))
        {
            return false;
        }
        let values: Bundle = stores.iter().map(|&store| function.resolve(function[store].slots[1])).collect();
        let mut tree = Tree::new(Builder::new(function), self, place);
        let Some(merged) = tree.merged(&values) else { return false };
        let address = tree.builder.function[stores[0]].slots[0];
        tree.builder.store(address, merged);
        let Some(code) = tree.into_code_if_cheaper(stores, &[]) else { return false };
        self.commit(function, code, place);
        for &store in stores {
            self.uses[store] = 1;
            self.places.insert(store, place);
        }
        true
    }

    fn merge_sum(&mut self, function: &mut Function, root: Value) {
        let is_own = |value: Value| self.uses[value] == 1 && self.places.contains_key(&value);
        let Some((alike, others)) = seeds::terms(function, root, is_own) else { return };
        let place = self.places[&root];
        let attempt = |lanes: usize| {
            let mut tree = Tree::new(Builder::new(function), self, place);
            let total = tree.total(&alike, lanes, &others)?;
            Some((total, tree.into_code_if_cheaper(&[root], &others)?))
        };
        if let Some((total, code)) =
            [16, 8, 4].into_iter().filter(|&lanes| alike.len().is_multiple_of(lanes)).find_map(attempt)
        {
            self.commit(function, code, place);
            function.replace(root, total);
            self.uses[total] = self.uses[root];
        }
    }

    fn commit(&mut self, function: &mut Function, code: tree::Code, place: usize) {
        code.lost_uses.into_iter().for_each(|value| self.uses[value] = self.uses[value].saturating_sub(1));
        self.vectors.extend(code.vectors.into_iter().map(|(bundle, vector)| (bundle, (vector, place))));
        for (place, instructions) in code.loads.into_iter().chain([(place, code.instructions)]) {
            let anchor = self.run[place];
            function.inherit_origin(&instructions, function.origin(anchor));
            // Later stores must not pass the new loads either.
            for &load in instructions.iter().filter(|&&value| function[value].opcode == Load) {
                self.accesses.push(load);
                self.places.insert(load, place);
            }
            self.added.entry(anchor).or_default().extend(instructions);
        }
    }
}
