//! The optimiser of thinweld's compiler: a file for each pass, and here the table and the order.
//!
//! Every pass leaves the function swept and without unreachable blocks, and says whether it changed anything that
//! another pass could gain from.

mod alias;
mod arc;
pub mod arguments;
mod builder;
mod combine;
mod compare_memory;
mod copy;
pub mod coroutines;
mod costs;
mod counted_loop;
mod dead_code;
mod dead_stores;
mod evaluate;
mod flow;
mod forward_copies;
pub mod heap_to_static;
mod hoist;
mod induction;
mod inline;
mod linear;
mod loop_shape;
mod pointer_phis;
mod promote_slots;
mod reduce_strength;
mod share_addresses;
mod simplify;
mod ssa;
mod surroundings;
mod thread_jumps;
mod unroll;
mod vectorise;

use anyhow::{Context as _, Result};
pub use costs::Costs;
pub use inline::Refusal;
pub use surroundings::*;
use thinweld_ir::{Attributes, Function, SymbolId};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// 0 to 3. At 0 only `alwaysinline` and lowering run.
    pub level: u8,
    /// Verify the function after each pass.
    pub verify: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The callee of each inlined call.
    pub inlined: Vec<SymbolId>,
}

/// What a pass is given besides its function.
struct Context<'a> {
    surroundings: &'a dyn Surroundings,
    settings: Settings,
    costs: Costs,
    report: Report,
    /// An indirect call has become direct since inlining last ran.
    has_new_callee: bool,
}

#[derive(Clone, Copy)]
struct Pass {
    name: &'static str,
    run: fn(&mut Function, &mut Context) -> bool,
}

macro_rules! passes {
    ($($constant:ident $name:literal $run:path,)*) => {
        $(const $constant: Pass = Pass { name: $name, run: $run };)*
        const PASSES: &[Pass] = &[$($constant,)*];
    };
}

passes! {
    ARC_ATTACH "arc-attach" arc::attach,
    INLINE "inline" inline::run,
    PROMOTE_SLOTS "promote-slots" promote_slots::run,
    FORWARD_COPIES "forward-copies" forward_copies::run,
    SIMPLIFY "simplify" simplify::run,
    FLOW "flow" flow::run,
    THREAD_JUMPS "thread-jumps" thread_jumps::run,
    DEAD_STORES "dead-stores" dead_stores::run,
    DEAD_CODE "dead-code" dead_code::run,
    ARC_PAIRS "arc-pairs" arc::remove_pairs,
    COMPARE_MEMORY "compare-memory" compare_memory::run,
    POINTER_PHIS "pointer-phis" pointer_phis::run,
    HOIST "hoist" hoist::run,
    REDUCE_STRENGTH "reduce-strength" reduce_strength::run,
    SHARE_ADDRESSES "share-addresses" share_addresses::run,
    COMBINE "combine" combine::run,
    UNROLL "unroll" unroll::run,
    ARC_CONTRACT "arc-contract" arc::contract,
}

/// How often the clean-up, and inlining of calls that it made direct, are repeated at most.
const ROUNDS: usize = 3;

fn is_for_size(function: &Function) -> bool {
    function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE)
}

impl<'a> Context<'a> {
    fn new(surroundings: &'a dyn Surroundings, settings: Settings) -> Self {
        Context { surroundings, settings, costs: Costs::default(), report: Report::default(), has_new_callee: false }
    }

    fn run(&mut self, pass: Pass, function: &mut Function) -> Result<bool> {
        let changed = (pass.run)(function, self);
        if self.settings.verify {
            thinweld_ir::verify(function).with_context(|| format!("after the pass `{}`", pass.name))?;
        }
        Ok(changed)
    }

    fn clean_up(&mut self, function: &mut Function) -> Result<()> {
        for round in 0..ROUNDS {
            self.run(FLOW, function)?;
            let promoted = self.run(PROMOTE_SLOTS, function)?;
            self.run(FORWARD_COPIES, function)?;
            self.run(SIMPLIFY, function)?;
            self.run(DEAD_CODE, function)?;
            let threaded = self.settings.level >= 2 && round + 1 < ROUNDS && self.run(THREAD_JUMPS, function)?;
            if !promoted && !threaded {
                break;
            }
        }
        self.run(DEAD_STORES, function)?;
        self.run(DEAD_CODE, function)?;
        self.run(FLOW, function)?;
        Ok(())
    }
}

/// Inlines into and simplifies a function. The result is the body that its callers may inline.
pub fn optimise(function: &mut Function, surroundings: &dyn Surroundings, settings: Settings) -> Result<Report> {
    let mut context = Context::new(surroundings, settings);
    function.remove_unreachable_blocks();
    context.run(ARC_ATTACH, function)?;
    if settings.level == 0 {
        context.run(INLINE, function)?;
        return Ok(context.report);
    }
    // The front end has simplified the function already, unless it still has variables in memory. Only what the link
    // brings, a body or a constant, gives the passes new work.
    let mut has_work = context.run(PROMOTE_SLOTS, function)? || simplify::gains_from_link(function, surroundings);
    if has_work {
        context.run(SIMPLIFY, function)?;
    }
    let mut is_changed = false;
    for _ in 0..ROUNDS {
        context.has_new_callee = false;
        if context.run(INLINE, function)? | std::mem::take(&mut has_work) {
            context.clean_up(function)?;
            is_changed = true;
        }
        if !context.has_new_callee {
            break;
        }
    }
    if is_changed && context.run(ARC_PAIRS, function)? {
        context.clean_up(function)?;
    }
    if context.run(COMPARE_MEMORY, function)? {
        context.run(SIMPLIFY, function)?;
        context.run(DEAD_CODE, function)?;
    }
    context.run(POINTER_PHIS, function)?;
    if is_changed && settings.level >= 2 {
        context.run(HOIST, function)?;
    }
    Ok(context.report)
}

/// The passes after which a body is no longer fit for inlining, ARC contraction among them. Code generation follows.
pub fn finish(
    function: &mut Function,
    surroundings: &dyn Surroundings,
    settings: Settings,
    costs: Costs,
) -> Result<()> {
    let mut context = Context { costs, ..Context::new(surroundings, settings) };
    if settings.level >= 2 {
        if context.run(UNROLL, function)? {
            for pass in [SIMPLIFY, DEAD_CODE, FLOW] {
                context.run(pass, function)?;
            }
        }
        for pass in [SHARE_ADDRESSES, COMBINE, REDUCE_STRENGTH] {
            if context.run(pass, function)? {
                context.run(DEAD_CODE, function)?;
            }
        }
    }
    context.run(ARC_CONTRACT, function)?;
    Ok(())
}

/// Runs one pass by itself.
pub fn run_named(
    name: &str,
    function: &mut Function,
    surroundings: &dyn Surroundings,
    settings: Settings,
) -> Result<()> {
    let names = || PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", ");
    let pass = PASSES
        .iter()
        .find(|pass| pass.name == name)
        .with_context(|| format!("unknown pass `{name}`; there are {}", names()))?;
    function.remove_unreachable_blocks();
    Context::new(surroundings, settings).run(*pass, function).map(drop)
}
