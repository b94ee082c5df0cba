//! Compiles one module: decodes what is live, optimises it bottom-up, and generates code for what is still needed.

mod contents;
mod inquiry;

use crate::emit::{self, Part, Target};
use crate::references::{self, References, Use};
use crate::schedule::{self, CallGraph};
use crate::thin_link::{Program, UnitId};
use crate::{Options, Statistics};
use anyhow::{Context, Result};
pub use contents::{Contents, Definition, Kind, Scope};
use hashbrown::HashSet;
use inquiry::Inquiry;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use thinweld_codegen::CompiledFunction;
use thinweld_ir::{Attributes, Function, SymbolId};
use tracing::info_span;
use twox_hash::XxHash3_64;

/// A function that its callers may inline.
struct Optimised {
    body: Arc<Function>,
    size: u32,
    references: References,
    /// The definitions among `references` whose optimised bodies were there for it, and so are for whoever inlines it.
    settled: Vec<u32>,
    imported: Vec<SymbolId>,
    inlined_calls: usize,
}

/// Definitions are numbered as in [`Contents`].
struct Backend<'a> {
    contents: &'a Contents<'a>,
    options: &'a Options,
    graph: CallGraph,
    /// Set when one call is the only reference to a local function.
    single_callers: Vec<Option<u32>>,
    optimised: Vec<OnceLock<Result<Optimised>>>,
}

pub fn compile(program: &Program, unit: UnitId, target: &Target, options: &Options) -> Result<(Vec<u8>, Statistics)> {
    let (part, statistics) = compile_part(program, unit, target, options)?;
    let _span = info_span!("write object", module = program.units[unit].name).entered();
    Ok((emit::build(vec![part], target, options)?, statistics))
}

pub fn compile_part<'a>(
    program: &'a Program,
    unit: UnitId,
    target: &Target,
    options: &Options,
) -> Result<(Part<'a>, Statistics)> {
    let module = program.units[unit].name;
    let (mut contents, mut bodies) =
        info_span!("decode", module).in_scope(|| Contents::decode(program, unit, options))?;
    contents.move_heap_to_static(&mut bodies, |definition, body| pass_settings(options, definition, body).level > 0);
    let mut backend = Backend::new(&contents, options);
    let optimised = info_span!("optimise", module).in_scope(|| backend.optimise_all(bodies))?;

    let imported: HashSet<SymbolId> =
        optimised.iter().flatten().flat_map(|done| done.imported.iter().copied()).collect();
    let inlined_calls = optimised.iter().flatten().map(|done| done.inlined_calls as u64).sum();
    let is_needed = needed(&contents, &optimised);
    // Collecting first frees the bodies that nothing needs.
    let jobs: Vec<_> = (optimised.into_iter().zip(0..))
        .filter_map(|(done, index)| {
            done.filter(|_| is_needed[index as usize]).map(|done| (done.size as usize, (index, done.body)))
        })
        .collect();
    let compiled = info_span!("generate code", module).in_scope(|| {
        schedule::largest_first(jobs.into_iter(), |(index, body)| {
            let code = backend.generate(index, Arc::unwrap_or_clone(body), target);
            Ok((index, code.with_context(|| contents.describe(index))?))
        })
    })?;
    let statistics = Statistics {
        compiled_functions: compiled.len() as u64,
        imported_functions: imported.len() as u64,
        inlined_calls,
    };
    Ok((Part { contents, is_needed, compiled }, statistics))
}

fn pass_settings(options: &Options, definition: &Definition, body: &Function) -> thinweld_passes::Settings {
    let is_chosen = |digits: &String| format!("{:064b}", XxHash3_64::oneshot(definition.source_name)).ends_with(digits);
    let is_optimised =
        !body.attributes.contains(Attributes::OPTIMISE_NONE) && options.bisect.as_ref().is_none_or(is_chosen);
    thinweld_passes::Settings { level: if is_optimised { options.level } else { 0 }, verify: options.verify }
}

/// Which definitions the roots reach after optimisation.
fn needed(contents: &Contents, optimised: &[Option<Optimised>]) -> Vec<bool> {
    let mut is_needed: Vec<bool> = contents.definitions.iter().map(|definition| definition.is_root).collect();
    let mut stack: Vec<usize> = (0..is_needed.len()).filter(|&index| is_needed[index]).collect();
    while let Some(index) = stack.pop() {
        let references =
            optimised[index].as_ref().map_or(&contents.definitions[index].references, |done| &done.references);
        let targets =
            references.iter().filter_map(|reference| contents.find(reference.0)).map(|target| target as usize);
        stack.extend(targets.filter(|&target| !std::mem::replace(&mut is_needed[target], true)));
    }
    is_needed
}

impl<'a> Backend<'a> {
    fn new(contents: &'a Contents<'a>, options: &'a Options) -> Self {
        let count = contents.definitions.len();
        let (mut callees, mut single_callers) = (vec![Vec::new(); count], vec![None; count]);
        let mut is_referenced: Vec<bool> = contents.definitions.iter().map(|definition| definition.is_root).collect();
        for (definition, caller) in contents.definitions.iter().zip(0..) {
            for &(symbol, usage) in &definition.references {
                let Some(target) = contents.find(symbol) else { continue };
                let is_call =
                    usage == Use::Call && matches!(contents.definitions[target as usize].kind, Kind::Function);
                let is_first = !std::mem::replace(&mut is_referenced[target as usize], true);
                single_callers[target as usize] = (is_call && is_first).then_some(caller);
                callees[caller as usize].extend(is_call.then_some(target));
            }
        }
        for target in contents.mentioned_by_copies().filter_map(|symbol| contents.find(symbol)) {
            single_callers[target as usize] = None;
        }
        let optimised = (0..count).map(|_| OnceLock::new()).collect();
        Backend { contents, options, graph: CallGraph::new(callees), single_callers, optimised }
    }

    /// Afterwards no function can see another's body.
    fn optimise_all(&mut self, bodies: Vec<Option<Function>>) -> Result<Vec<Option<Optimised>>> {
        let bodies: Vec<Mutex<Option<Function>>> = bodies.into_iter().map(Mutex::new).collect();
        self.graph.bottom_up(|index| {
            let body = bodies[index as usize].lock().unwrap_or_else(PoisonError::into_inner).take();
            if let Some(body) = body {
                let result = self.optimise(index, body).with_context(|| self.contents.describe(index));
                self.optimised[index as usize].get_or_init(|| result);
            }
        });
        std::mem::take(&mut self.optimised).into_iter().map(|slot| slot.into_inner().transpose()).collect()
    }

    fn optimise(&self, index: u32, mut body: Function) -> Result<Optimised> {
        let settings = pass_settings(self.options, &self.contents.definitions[index as usize], &body);
        let inquiry = Inquiry::new(self, index);
        let report = thinweld_passes::optimise(&mut body, &inquiry, settings)?;
        let references = references::of_function(&body);
        let own = references.iter().filter_map(|reference| self.contents.find(reference.0));
        Ok(Optimised {
            size: references::instruction_count(&body),
            body: Arc::new(body),
            settled: own.filter(|&other| inquiry.is_settled(other)).collect(),
            references,
            imported: inquiry.imported(),
            inlined_calls: report.inlined.len(),
        })
    }

    fn generate(&self, index: u32, mut body: Function, target: &Target) -> Result<CompiledFunction> {
        let settings = pass_settings(self.options, &self.contents.definitions[index as usize], &body);
        let inquiry = Inquiry::new(self, index);
        thinweld_passes::finish(&mut body, &inquiry, settings)?;
        (target.compile)(body, &inquiry, thinweld_codegen::Settings { verify: self.options.verify })
    }
}
