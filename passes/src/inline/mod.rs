//! Replaces calls by the bodies of their callees, and then considers the calls that those bring along.

mod cost;
mod graft;
mod refusal;
mod unwinding;

use crate::{Context, arc};
use hashbrown::HashMap;
pub use refusal::Refusal;
use std::sync::Arc;
use thinweld_ir::analysis::{Dominators, FlowGraph, Frequencies, Loops};
use thinweld_ir::{Attributes, Block, Function, Opcode, SymbolId, Value};

/// How many inlined bodies may lie within one another.
const DEEPEST: usize = 8;
/// A function grows no further than this, but for `alwaysinline` callees.
const LARGEST_CALLER: usize = 30_000;

#[derive(Clone, Copy)]
struct Site {
    call: Value,
    block: Block,
    /// Runs per call of the function.
    frequency: f32,
    /// The index of the inlining that brought the call here.
    origin: Option<usize>,
}

struct Inliner<'a, 'b> {
    function: &'a mut Function,
    context: &'a mut Context<'b>,
    /// Later calls of a block come off first, so splitting it never moves a waiting one.
    pending: Vec<Site>,
    /// Each inlined callee, and the origin of its call.
    history: Vec<(SymbolId, Option<usize>)>,
    size: usize,
    /// Tuples that no longer exist, with what their projections now stand for.
    results: HashMap<Value, Vec<Value>>,
}

fn frequencies(function: &Function, graph: &FlowGraph) -> Frequencies {
    Frequencies::new(function, graph, &Loops::new(graph, &Dominators::new(graph)))
}

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let mut inliner =
        Inliner { size: 0, function, context, pending: Vec::new(), history: Vec::new(), results: HashMap::new() };
    for (block, data) in inliner.function.blocks.iter() {
        inliner.size += data.instructions.len();
        let calls = data.instructions.iter().filter(|&&value| inliner.is_candidate(value, true));
        let sites: Vec<Site> = calls.map(|&call| Site { call, block, frequency: 1.0, origin: None }).collect();
        inliner.pending.extend(sites);
    }
    if inliner.pending.is_empty() {
        return false;
    }
    let frequencies = frequencies(inliner.function, &FlowGraph::new(inliner.function));
    inliner.pending.iter_mut().for_each(|site| site.frequency = frequencies.block(site.block));
    while let Some(site) = inliner.pending.pop() {
        if let Some(callee) = inliner.choose(&site) {
            inliner.history.push((callee.symbol, site.origin));
            inliner.context.report.inlined.push(callee.symbol);
            inliner.graft(site, &callee);
        }
    }
    let Inliner { history, results, .. } = inliner;
    if history.is_empty() {
        return false;
    }
    let projections =
        function.instructions().filter(|&value| !results.is_empty() && function[value].opcode == Opcode::Project);
    for projection in projections.collect::<Vec<_>>() {
        if let Some(values) = results.get(&function[projection].slots[0]) {
            function.replace(projection, values[function[projection].detail as usize]);
        }
    }
    function.remove_unreachable_blocks();
    function.sweep();
    true
}

impl Inliner<'_, '_> {
    /// What can be said without decoding the callee.
    fn is_candidate(&self, call: Value, is_original: bool) -> bool {
        let function = &*self.function;
        let Some(callee) = function[call].opcode.is_call().then(|| function.direct_callee(call)).flatten() else {
            return false;
        };
        let facts = self.context.surroundings.facts(callee);
        let attributes = facts.attributes | function.call_site(call).attributes;
        let is_wanted = |size: u32| {
            let is_optimising = self.context.settings.level > 0
                && !attributes.intersects(Attributes::NO_INLINE | Attributes::OPTIMISE_NONE);
            is_optimising && (size <= cost::LARGEST_CONSIDERED || facts.has_single_caller && is_original)
        };
        let is_forced = attributes.contains(Attributes::ALWAYS_INLINE)
            && !function.call_site(call).attributes.contains(Attributes::NO_INLINE);
        let refusal = match facts.body_size {
            _ if callee == function.symbol => Refusal::Recursive,
            Some(size) if is_forced || is_wanted(size) => return true,
            _ if self.context.settings.level == 0 => Refusal::NotOptimising,
            _ if attributes.intersects(Attributes::NO_INLINE | Attributes::OPTIMISE_NONE) => Refusal::Forbidden,
            Some(size) => Refusal::LargeCallee { size },
            None => Refusal::NoBody,
        };
        self.context.surroundings.refused(callee, refusal);
        false
    }

    fn choose(&mut self, site: &Site) -> Option<Arc<Function>> {
        self.function.resolve_operands(site.call);
        let (function, surroundings) = (&*self.function, self.context.surroundings);
        let symbol = function.direct_callee(site.call)?;
        let refuse = |refusal| {
            surroundings.refused(symbol, refusal);
            None
        };
        let ancestors = std::iter::successors(site.origin, |&index| self.history[index].1);
        if ancestors.enumerate().any(|(depth, index)| depth >= DEEPEST || self.history[index].0 == symbol) {
            return refuse(Refusal::Recursive);
        }
        let facts = surroundings.facts(symbol);
        let attributes = facts.attributes | function.call_site(site.call).attributes;
        let is_forced = attributes.contains(Attributes::ALWAYS_INLINE);
        // A call that came with another body may exist in other copies of it too.
        let is_last_call = facts.has_single_caller && site.origin.is_none();
        let budget =
            cost::budget(function, site.call, attributes, site.frequency, is_last_call, self.context.settings.level);
        // The body that brought this call was measured without it.
        let budget = if site.origin.is_some() && site.frequency < cost::FREQUENT { budget * 7 / 10 } else { budget };
        let size = facts.body_size?;
        if !is_forced && self.size + size as usize > LARGEST_CALLER {
            return refuse(Refusal::LargeCaller);
        }
        if !is_forced && !cost::is_worth_reading(function, site.call, size, budget) {
            return refuse(Refusal::OverBudget { size, budget });
        }
        let callee = surroundings.body(symbol)?;
        let is_affordable = || is_forced || cost::is_within(function, site.call, &callee, budget);
        match () {
            () if !cost::is_possible(function, site.call, &callee) => refuse(Refusal::Incompatible),
            () if !is_affordable() => refuse(Refusal::OverBudget { size, budget }),
            () if !arc::can_inline(function, site.call, &callee) => refuse(Refusal::LosesHandOff),
            () => Some(callee),
        }
    }
}
