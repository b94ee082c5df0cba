//! Compiles one module: decodes what is live, optimises it bottom-up, and generates code for what is still needed.

mod contents;
mod inquiry;
mod memory;
pub mod rehearsal;
mod rewrites;

use crate::cache::{Cache, Shape};
use crate::emit::{self, Part, Target};
use crate::references::{self, References, Use};
use crate::schedule::{self, CallGraph};
use crate::thin_link::{Location, Program, UnitId};
use crate::{Bytes, Options, Statistics, changes, fault};
use anyhow::{Context, Result};
pub use contents::{Contents, Definition, Kind, Scope};
use inquiry::Inquiry;
use memory::{Memory, Stage, Task};
use rayon::prelude::*;
use rehearsal::{Event, Log, Verdict};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use thinweld_bitcode::GlobalKind;
use thinweld_codegen::CompiledFunction;
use thinweld_ir::{Attributes, Function};
use tracing::info_span;
use twox_hash::XxHash3_64;

/// What can be known about an optimised function without having its body.
struct Outline {
    /// Only with a cache.
    shape: Option<Shape>,
    size: u32,
    references: References,
}

/// A function that its callers may inline.
struct Optimised {
    /// If the outline came from the cache, this is empty until something needs it.
    body: OnceLock<Arc<Function>>,
    outline: Outline,
    settings: thinweld_passes::Settings,
    /// The definitions among its references whose optimised bodies were there for it, and so are for whoever inlines it.
    settled: Vec<u32>,
    /// The definitions whose optimised bodies it takes to make this one.
    consulted: Vec<u32>,
}

/// What a back end has done, besides making code.
#[derive(Default)]
struct Account {
    statistics: Statistics,
    /// The definitions of other modules that it has looked into.
    imported: Vec<Location>,
}

/// Definitions are numbered as in [`Contents`].
struct Backend<'a> {
    contents: &'a Contents<'a>,
    options: &'a Options,
    memory: Option<&'a Memory<'a>>,
    graph: CallGraph,
    /// Set when one call is the only reference to a local function.
    single_callers: Vec<Option<u32>>,
    unoptimised: Vec<Mutex<Option<Function>>>,
    optimised: Vec<OnceLock<Result<Optimised>>>,
    account: Mutex<Account>,
    /// Only in a rehearsal.
    log: Option<Log>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn compile<'a>(
    program: &'a Program,
    unit: UnitId,
    target: &Target,
    options: &Options,
    cache: Option<&'a Cache<'a>>,
) -> Result<(Bytes, Statistics)> {
    let module = program.units[unit].name;
    let entry = cache.map(|cache| (cache, cache.object_key(unit)));
    if let Some(object) = entry.as_ref().and_then(|(cache, key)| cache.find_object(key)) {
        return Ok((object, Statistics { cached_modules: 1, ..Statistics::default() }));
    }
    let (part, account) =
        fault::within(|| module.to_owned(), || compile_functions(program, unit, target, options, cache))?;
    let _span = info_span!("write object", %module).entered();
    let descriptions =
        part.compiled.iter().filter_map(|function| function.1.debug.as_ref().filter(|_| cache.is_some()));
    let described = descriptions.flat_map(|it| it.scopes.values()).map(|scope| UnitId::from_u32(scope.node.module));
    let described = described.filter(|&other| other != unit).collect();
    let object = fault::within(|| module.to_owned(), || emit::build(vec![part], target, options))?;
    // The entry goes by the bytes that the modules had when the link began.
    let sources = account.imported.chunk_by(|left, right| left.unit == right.unit).map(|group| group[0].unit);
    if let Some((cache, key)) = &entry
        && !sources.chain([unit]).any(|source| changes::has_changed(program.units[source].module.bytes))
    {
        cache.keep_object(key, &object, &account.imported, &described);
    }
    Ok((object.into(), account.statistics))
}

pub fn compile_part<'a>(program: &'a Program, unit: UnitId, target: &Target, options: &Options) -> Result<Part<'a>> {
    let module = || program.units[unit].name.to_owned();
    Ok(fault::within(module, || compile_functions(program, unit, target, options, None))?.0)
}

fn compile_functions<'a>(
    program: &'a Program,
    unit: UnitId,
    target: &Target,
    options: &Options,
    cache: Option<&'a Cache<'a>>,
) -> Result<(Part<'a>, Account)> {
    let module = program.units[unit].name;
    let (contents, bodies) = info_span!("decode", %module).in_scope(|| prepare(program, unit, options))?;
    let memory = cache.map(|cache| Memory::new(cache, &contents));
    let mut backend = Backend::new(&contents, bodies, options, memory.as_ref());
    info_span!("optimise", %module).in_scope(|| backend.optimise_all())?;
    let is_needed = backend.needed();
    let compiled = info_span!("generate code", %module).in_scope(|| backend.generate_all(&is_needed, target))?;

    let mut account = std::mem::take(&mut *lock(&backend.account));
    drop(backend);
    memory.into_iter().for_each(Memory::write);
    account.imported.sort_unstable_by_key(|location| (location.unit, location.global));
    account.imported.dedup();
    let functions = account.imported.iter().filter(|&&location| program.global(location).kind == GlobalKind::Function);
    account.statistics.compiled_modules = 1;
    account.statistics.imported_functions = functions.count() as u64;
    Ok((Part { contents, is_needed, compiled }.outline(target), account))
}

/// Decodes a module, and makes the rewrites that concern all of it.
fn prepare<'a>(program: &'a Program, unit: UnitId, options: &Options) -> Result<(Contents<'a>, contents::Bodies)> {
    let (mut contents, mut bodies) = Contents::decode(program, unit, options)?;
    let may_change = |definition: &Definition, body: &Function| pass_settings(options, definition, body).level > 0;
    contents.move_heap_to_static(&mut bodies, may_change);
    contents.spare_arguments(&mut bodies, may_change);
    Ok((contents, bodies))
}

fn pass_settings(options: &Options, definition: &Definition, body: &Function) -> thinweld_passes::Settings {
    let is_chosen = |digits: &String| format!("{:064b}", XxHash3_64::oneshot(definition.source_name)).ends_with(digits);
    let is_optimised =
        !body.attributes.contains(Attributes::OPTIMISE_NONE) && options.bisect.as_ref().is_none_or(is_chosen);
    thinweld_passes::Settings { level: if is_optimised { options.level } else { 0 }, verify: options.verify }
}

impl<'a> Backend<'a> {
    fn new(
        contents: &'a Contents<'a>,
        bodies: contents::Bodies,
        options: &'a Options,
        memory: Option<&'a Memory<'a>>,
    ) -> Self {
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
        Backend {
            contents,
            options,
            memory,
            graph: CallGraph::new(callees),
            single_callers,
            unoptimised: bodies.into_iter().map(Mutex::new).collect(),
            optimised: (0..count).map(|_| OnceLock::new()).collect(),
            account: Mutex::default(),
            log: None,
        }
    }

    fn optimised(&self, index: u32) -> Option<&Optimised> {
        self.optimised[index as usize].get()?.as_ref().ok()
    }

    fn note(&self, index: u32, event: impl FnOnce() -> Event) {
        if let Some(log) = &self.log {
            let event = event();
            lock(log).push((index, event));
        }
    }

    /// Names the definition in an error or a panic.
    fn work_on<T>(&self, index: u32, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let place = || self.contents.describe(index);
        fault::within(place, work).with_context(place)
    }

    fn optimise_all(&mut self) -> Result<()> {
        self.graph.bottom_up(|index| {
            let body = lock(&self.unoptimised[index as usize]).take();
            if let Some(body) = body {
                let result = self.work_on(index, || self.optimise(index, body));
                self.optimised[index as usize].get_or_init(|| result);
            }
        });
        let failed = self.optimised.iter_mut().find(|slot| slot.get().is_some_and(Result::is_err));
        failed.and_then(OnceLock::take).transpose().map(drop)
    }

    fn optimise(&self, index: u32, mut body: Function) -> Result<Optimised> {
        let settings = pass_settings(self.options, &self.contents.definitions[index as usize], &body);
        let shape = self.memory.map(|memory| memory.admit(index, &mut body));
        let cached = self.memory.zip(shape.as_ref().map(|shape| Task { index, level: settings.level, shape }));
        let start = || Inquiry::for_optimising(self, index);
        let (body, inquiry, outline) =
            match cached.as_ref().and_then(|(memory, task)| memory.recall_outline(task, start)) {
                Some((inquiry, outline)) => {
                    *lock(&self.unoptimised[index as usize]) = Some(body);
                    lock(&self.account).statistics.cached_optimisations += 1;
                    (OnceLock::new(), inquiry, outline)
                }
                None => {
                    let inquiry = self.run_passes(index, &mut body, settings)?;
                    let outline = Outline {
                        shape: self.memory.map(|_| Shape::of_function(&body)),
                        size: references::instruction_count(&body),
                        references: references::of_function(&body),
                    };
                    if let Some((memory, task)) = &cached {
                        let opened = || memory.knows_body(Stage::Optimise, task).then(|| inquiry.opened());
                        self.note(index, || Event::Missed(opened()));
                        memory.keep_outline(task, &inquiry, &outline);
                    }
                    (Arc::new(body).into(), inquiry, outline)
                }
            };
        lock(&self.account).imported.extend(inquiry.imported());
        let own = outline.references.iter().filter_map(|reference| self.contents.find(reference.0));
        let settled = own.filter(|&other| inquiry.is_settled(other)).collect();
        let consulted = if body.get().is_none() { inquiry.consulted() } else { Vec::new() };
        Ok(Optimised { body, outline, settings, settled, consulted })
    }

    fn run_passes(&self, index: u32, body: &mut Function, settings: thinweld_passes::Settings) -> Result<Inquiry<'_>> {
        let inquiry = Inquiry::for_optimising(self, index);
        let inlined = thinweld_passes::optimise(body, &inquiry, settings)?.inlined;
        inlined.iter().for_each(|&callee| self.note(index, || Event::Call(callee, Verdict::Inlined)));
        let inlined_calls = inlined.len() as u64;
        lock(&self.account).statistics += Statistics { optimised_functions: 1, inlined_calls, ..Statistics::default() };
        Ok(inquiry)
    }

    /// Makes it now if the cache had only its outline, and before that those that it takes.
    fn optimised_body(&self, index: u32) -> Option<&Arc<Function>> {
        let lacks_body = |&index: &u32| self.optimised(index).is_some_and(|done| done.body.get().is_none());
        let mut pending = Vec::from_iter(Some((index, false)).filter(|_| lacks_body(&index)));
        while let Some((next, is_ready)) = pending.pop() {
            let done = self.optimised(next)?;
            if is_ready {
                done.body.get_or_init(|| self.optimise_again(next, done));
            } else if lacks_body(&next) {
                pending.push((next, true));
                pending.extend(done.consulted.iter().map(|&callee| (callee, false)));
            }
        }
        self.optimised(index)?.body.get()
    }

    fn optimise_again(&self, index: u32, done: &Optimised) -> Arc<Function> {
        let mut body = lock(&self.unoptimised[index as usize]).take().expect("a recalled function keeps its body");
        self.run_passes(index, &mut body, done.settings).expect("the same passes have succeeded before");
        let is_same = |shape: &Shape| shape.digest == Shape::of_function(&body).digest;
        assert!(!self.options.verify || done.outline.shape.as_ref().is_some_and(is_same), "the cache is stale");
        Arc::new(body)
    }

    /// After optimisation.
    fn references(&self, index: u32) -> &References {
        let as_read = &self.contents.definitions[index as usize].references;
        self.optimised(index).map_or(as_read, |done| &done.outline.references)
    }

    /// Which definitions the roots reach after optimisation.
    fn needed(&self) -> Vec<bool> {
        let contents = self.contents;
        let mut is_needed: Vec<bool> = contents.definitions.iter().map(|definition| definition.is_root).collect();
        let mut stack: Vec<u32> = (0..is_needed.len() as u32).filter(|&index| is_needed[index as usize]).collect();
        while let Some(index) = stack.pop() {
            let targets = self.references(index).iter().filter_map(|reference| contents.find(reference.0));
            stack.extend(targets.filter(|&target| !std::mem::replace(&mut is_needed[target as usize], true)));
        }
        is_needed
    }

    fn generate_all(&mut self, is_needed: &[bool], target: &Target) -> Result<Vec<(u32, CompiledFunction)>> {
        let wanted = (0..is_needed.len() as u32).into_par_iter().filter(|&index| is_needed[index as usize]);
        let recall = |index: u32| {
            let code = self.recall_code(index);
            if code.is_none() {
                fault::within(|| self.contents.describe(index), || self.optimised_body(index));
            }
            Some((index, code?))
        };
        let mut compiled: Vec<_> = if self.memory.is_some() { wanted.filter_map(recall).collect() } else { Vec::new() };

        // Collecting first frees the bodies that nothing needs.
        let is_open =
            |index: u32| is_needed[index as usize] && compiled.binary_search_by_key(&index, |it| it.0).is_err();
        let job = |(slot, index): (OnceLock<Result<Optimised>>, u32)| {
            let done = slot.into_inner()?.ok().filter(|_| is_open(index))?;
            Some((done.outline.size as usize, (index, done.body.into_inner()?, done.outline.shape)))
        };
        let jobs: Vec<_> = std::mem::take(&mut self.optimised).into_iter().zip(0..).filter_map(job).collect();
        self.unoptimised = Vec::new();
        let (cached_functions, compiled_functions) = (compiled.len() as u64, jobs.len() as u64);
        lock(&self.account).statistics += Statistics { cached_functions, compiled_functions, ..Statistics::default() };
        compiled.extend(schedule::largest_first(jobs.into_iter(), |(index, body, shape)| {
            let generate = || self.generate(index, Arc::unwrap_or_clone(body), shape.as_ref(), target);
            Ok((index, self.work_on(index, generate)?))
        })?);
        compiled.sort_by_key(|function| function.0);
        Ok(compiled)
    }

    fn recall_code(&self, index: u32) -> Option<CompiledFunction> {
        let done = self.optimised(index)?;
        let task = Task { index, level: done.settings.level, shape: done.outline.shape.as_ref()? };
        let (inquiry, code) = self.memory?.recall_code(&task, || Inquiry::for_generating(self, index))?;
        lock(&self.account).imported.extend(inquiry.imported());
        Some(code)
    }

    fn generate(
        &self,
        index: u32,
        mut body: Function,
        shape: Option<&Shape>,
        target: &Target,
    ) -> Result<CompiledFunction> {
        let settings = pass_settings(self.options, &self.contents.definitions[index as usize], &body);
        fault::rehearse(self.contents.definitions[index as usize].source_name);
        let inquiry = Inquiry::for_generating(self, index);
        thinweld_passes::finish(&mut body, &inquiry, settings, target.costs)?;
        let mut code = (target.compile)(body, &inquiry, thinweld_codegen::Settings { verify: self.options.verify })?;
        if let Some((memory, shape)) = self.memory.zip(shape) {
            memory.keep_code(&Task { index, level: settings.level, shape }, &inquiry, &mut code);
        }
        lock(&self.account).imported.extend(inquiry.imported());
        Ok(code)
    }
}
