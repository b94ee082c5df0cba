//! Optimises a module only to see what becomes of one function. Nothing is compiled, and nothing enters the cache.

use super::memory::{Memory, Stage, Task};
use super::{Backend, lock, prepare};
use crate::Options;
use crate::cache::Cache;
use crate::thin_link::{Program, UnitId};
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::Mutex;
use thinweld_ir::SymbolId;
use thinweld_passes::Refusal;

/// What happened while a definition was optimised.
pub enum Event {
    Call(SymbolId, Verdict),
    /// The cache had no fitting record. If it had one for the same body, these are the symbols looked into.
    Missed(Option<Vec<SymbolId>>),
}

/// Each event has the definition's index.
pub type Log = Mutex<Vec<(u32, Event)>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Inlined,
    Refused(Refusal),
    /// The body was withheld since the two call each other.
    OnCycle,
}

pub enum Fate {
    Root,
    /// By the definition with this name.
    Used(Vec<u8>),
    Unused,
}

pub struct Outcome {
    /// By the caller's name, with the number of calls.
    pub calls: BTreeMap<(Vec<u8>, Verdict), u32>,
    /// If the module defines the function.
    pub fate: Option<Fate>,
}

pub enum Caching {
    WholeModule,
    Code,
    SameAfterOptimising,
    NewBody,
    /// With the symbols whose definitions it looks into.
    NewSurroundings(Vec<Vec<u8>>),
    NewAddressing,
    NeverCompiled,
}

/// Gives `observe` the back end, with the events.
fn rehearse<'a, T>(
    program: &'a Program,
    unit: UnitId,
    options: &Options,
    cache: Option<&'a Cache<'a>>,
    observe: impl FnOnce(&Backend, Vec<(u32, Event)>) -> T,
) -> Result<T> {
    let (contents, bodies) = prepare(program, unit, options)?;
    let memory = cache.map(|cache| Memory::new(cache, &contents));
    let mut backend =
        Backend { log: Some(Log::default()), ..Backend::new(&contents, bodies, options, memory.as_ref()) };
    backend.optimise_all()?;
    let events = backend.log.iter().flat_map(|log| std::mem::take(&mut *lock(log))).collect();
    Ok(observe(&backend, events))
}

pub fn outcome(program: &Program, unit: UnitId, options: &Options, subject: SymbolId) -> Result<Outcome> {
    rehearse(program, unit, options, None, |backend, events| {
        let (contents, own) = (backend.contents, backend.contents.find(subject));
        let name = |index: u32| contents.object_name(contents.definitions[index as usize].symbol);
        let mut calls = BTreeMap::new();
        for (caller, event) in events {
            let verdict = match event {
                Event::Call(callee, verdict) if callee == subject => verdict,
                _ => continue,
            };
            let is_on_cycle = verdict == Verdict::Refused(Refusal::NoBody)
                && own.is_some_and(|callee| backend.graph.share_a_cycle(caller, callee));
            *calls.entry((name(caller), if is_on_cycle { Verdict::OnCycle } else { verdict })).or_default() += 1;
        }
        let is_needed = backend.needed();
        let fate = own.map(|own| {
            let is_user = |&index: &u32| backend.references(index).iter().any(|reference| reference.0 == subject);
            let others = (0..is_needed.len() as u32).filter(|&index| index != own && is_needed[index as usize]);
            match contents.definitions[own as usize].is_root {
                true => Fate::Root,
                false => others.into_iter().find(is_user).map_or(Fate::Unused, |user| Fate::Used(name(user))),
            }
        });
        Outcome { calls, fate }
    })
}

/// `None` unless the unit defines the function.
pub fn caching<'a>(
    program: &'a Program,
    unit: UnitId,
    options: &Options,
    cache: &'a Cache<'a>,
    subject: SymbolId,
) -> Result<Option<Caching>> {
    if cache.find_object(&cache.object_key(unit)).is_some() {
        return Ok(Some(Caching::WholeModule));
    }
    rehearse(program, unit, options, Some(cache), |backend, events| {
        let index = backend.contents.find(subject)?;
        let miss = events.into_iter().find_map(|(at, event)| match event {
            Event::Missed(opened) if at == index => Some(opened),
            _ => None,
        });
        let done = backend.optimised(index)?;
        let task = Task { index, level: done.settings.level, shape: done.outline.shape.as_ref()? };
        Some(match (backend.recall_code(index), miss) {
            (Some(_), None) => Caching::Code,
            (Some(_), Some(_)) => Caching::SameAfterOptimising,
            (None, Some(None)) => Caching::NewBody,
            (None, Some(Some(opened))) => {
                Caching::NewSurroundings(opened.into_iter().map(|it| backend.contents.object_name(it)).collect())
            }
            (None, None) if backend.memory?.knows_body(Stage::Generate, &task) => Caching::NewAddressing,
            (None, None) => Caching::NeverCompiled,
        })
    })
}
