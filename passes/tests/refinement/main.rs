//! Runs passes on random functions, and checks with an interpreter of its own that the result refines the original: it
//! may be defined where the original is not, and must otherwise give something that the original could give.
//!
//! `THINWELD_SEEDS` multiplies the number of functions.

mod generate;
mod interpret;
mod operations;

use std::sync::Arc;

use fastrand::Rng;
use thinweld_ir::text::{ItemKind, function_to_text, parse_module};
use thinweld_ir::{Data, Function, SymbolId};
use thinweld_passes::{Costs, Settings, Surroundings, SymbolFacts, finish, optimise, run_named};

use generate::{Shape, awkward_number};
use interpret::{Stop, behaviours};
use operations::Possible;

const SETTINGS: Settings = Settings { level: 2, verify: true };
const INPUTS: usize = 12;

/// The one global, a constant.
struct Table(SymbolId, Arc<Data>);

impl Surroundings for Table {
    fn facts(&self, _: SymbolId) -> SymbolFacts {
        SymbolFacts::default()
    }

    fn body(&self, _: SymbolId) -> Option<Arc<Function>> {
        None
    }

    fn constant(&self, symbol: SymbolId) -> Option<Arc<Data>> {
        (symbol == self.0).then(|| self.1.clone())
    }
}

/// Says whether the input could be judged, or else what the changed function does wrong.
fn compare(original: &Function, changed: &Function, arguments: &[Possible]) -> Result<bool, String> {
    let Ok(allowed) = behaviours(original, arguments) else { return Ok(false) };
    let found = match behaviours(changed, arguments) {
        Ok(found) => found,
        Err(Stop::TooOpen) => return Ok(false),
        Err(Stop::Undefined) => return Err("has undefined behaviour".into()),
    };
    let is_allowed = |results: &&Vec<Possible>| {
        allowed.iter().any(|allowed| results.iter().zip(allowed).all(|(result, allowed)| result.refines(allowed)))
    };
    match found.iter().find(|results| !is_allowed(results)) {
        Some(results) => Err(format!("gives {results:x?} instead of one of {allowed:x?}")),
        None => Ok(true),
    }
}

fn check(shape: Shape, count: u64, change: impl Fn(&mut Function, &Table) -> anyhow::Result<()>) {
    let count = count * std::env::var("THINWELD_SEEDS").map_or(1, |factor| factor.parse().unwrap());
    let mut judged = 0;
    for seed in 0..count {
        let mut random = Rng::with_seed(seed);
        let (text, constants) = generate::module(shape, random.fork());
        let module = parse_module(&text).unwrap_or_else(|error| panic!("{error:#}\n{text}"));
        let [table, item] = &module.items[..] else { panic!("{text}") };
        let (ItemKind::Variable { data, .. }, ItemKind::Function(original)) = (&table.kind, &item.kind) else {
            panic!("{text}")
        };
        let mut changed = (**original).clone();
        change(&mut changed, &Table(table.symbol, Arc::new(data.clone())))
            .unwrap_or_else(|error| panic!("seed {seed}: {error:#}\n{text}"));
        for _ in 0..INPUTS {
            let argument = |parameter: &thinweld_ir::Parameter| match random.u32(..40) {
                0 => Possible::Poison,
                _ => Possible::only(awkward_number(&mut random, parameter.ty, &constants)),
            };
            let arguments: Vec<_> = original.signature.parameters.iter().map(argument).collect();
            judged += u64::from(compare(original, &changed, &arguments).unwrap_or_else(|problem| {
                let changed = function_to_text(&changed, &|symbol| module.names.name(symbol).into());
                panic!("seed {seed}: on {arguments:x?} the second function {problem}\n{text}\n{changed}")
            }));
        }
    }
    assert!(judged > count * INPUTS as u64 / 4, "only {judged} inputs had defined behaviour");
}

fn passes(names: &[&str]) -> impl Fn(&mut Function, &Table) -> anyhow::Result<()> {
    move |function, table| names.iter().try_for_each(|name| run_named(name, function, table, SETTINGS))
}

#[test]
fn constants_are_evaluated() {
    check(Shape::Constants, 4_000, passes(&["simplify"]));
}

#[test]
fn arithmetic_is_folded() {
    check(Shape::Straight, 24_000, passes(&["simplify"]));
}

#[test]
fn branches_and_memory_are_used() {
    check(Shape::Branches, 6_000, passes(&["simplify"]));
}

#[test]
fn diamonds_become_selects() {
    check(Shape::Branches, 2_000, passes(&["flow", "simplify"]));
}

#[test]
fn all_passes_work_together() {
    check(Shape::Loops, 2_000, |function, table| {
        passes(&["simplify", "thread-jumps", "flow", "hoist"])(function, table)?;
        optimise(function, table, SETTINGS)?;
        finish(function, table, SETTINGS, Costs::default())
    });
}
