//! Chooses the functions and constants of other modules that a module may look into.
//!
//! An import costs nothing until a pass asks for it, but all that it mentions must stay reachable from other modules.

use super::{Location, Program, Record, UnitId, mentions};
use hashbrown::HashMap;
use rayon::prelude::*;
use thinweld_bitcode::{GlobalKind, Hotness};
use thinweld_ir::{Attributes, SymbolId};

/// The most instructions that a function called from the module's own code may have.
const SIZE_LIMIT: f32 = 100.0;
/// Shrinks the limit for the callees of an import.
const DECAY: f32 = 0.7;
/// A constant that mentions more globals than this stays at home.
const MENTION_LIMIT: usize = 256;
/// Enough for a table of strings.
const CONSTANT_DEPTH: usize = 2;

/// What choosing needs to know about a definition that could be imported. Every module asks about many, so they lie
/// close together.
#[derive(Clone, Copy)]
struct Candidate {
    location: Location,
    kind: GlobalKind,
    /// A function's instructions, or none if it must be inlined.
    size: u32,
}

/// By symbol.
pub struct Candidates(Vec<Option<Candidate>>);

impl Candidates {
    pub fn of(program: &Program) -> Self {
        let records = program.symbols.values().as_slice();
        Candidates(records.par_iter().with_min_len(4096).map(|record| candidate(program, record).ok()).collect())
    }

    pub fn contains(&self, symbol: SymbolId) -> bool {
        self.0[symbol.as_u32() as usize].is_some()
    }
}

/// The size by which a definition is judged, or why no module may import it.
pub fn import_size(program: &Program, symbol: SymbolId) -> Result<u32, &'static str> {
    candidate(program, &program.symbols[symbol]).map(|candidate| candidate.size)
}

fn candidate(program: &Program, record: &Record) -> Result<Candidate, &'static str> {
    let location = record.definition.filter(|_| record.is_live).ok_or("no bitcode defines it")?;
    record.is_reliable.then_some(()).ok_or("it is weak, and may be replaced at run time")?;
    let (unit, kind) = (&program.units[location.unit], program.global(location).kind);
    let summary = unit.summary(location.global).filter(|summary| !summary.cannot_be_imported);
    let summary = summary.ok_or("its compiler has marked it as bound to its module")?;
    let size = match kind {
        GlobalKind::Function if record.facts.attributes.contains(Attributes::COROUTINE) => {
            return Err("it is a coroutine");
        }
        GlobalKind::Function if record.facts.attributes.contains(Attributes::ALWAYS_INLINE) => 0,
        GlobalKind::Function if !record.facts.attributes.contains(Attributes::NO_INLINE) => summary.instruction_count,
        GlobalKind::Variable if record.is_read_only && summary.references.len() <= MENTION_LIMIT => 0,
        _ => return Err("it is marked noinline, or is an alias"),
    };
    // Assembly or a runtime may know such a local by its name.
    let cannot_be_renamed = |global| {
        unit.module.globals[global].linkage.is_local() && {
            let record = &program.symbols[unit.symbols[global]];
            record.name.is_none() && record.is_pinned
        }
    };
    // A symbol that the module's assembly defines may be local to it.
    let is_in_assembly = |global| {
        let is_unclaimed = || program.symbols[unit.symbols[global]].prevailing_unit.is_none();
        let name = || String::from_utf8_lossy(unit.module.globals[global].name).replace('\x01', "");
        !unit.module.assembly.is_empty() && is_unclaimed() && unit.module.assembly.contains(&name())
    };
    (!mentions(summary).any(|global| cannot_be_renamed(global) || is_in_assembly(global)))
        .then_some(Candidate { location, kind, size })
        .ok_or("it mentions a local symbol that must keep its name")
}

struct Chooser<'a> {
    candidates: &'a Candidates,
    program: &'a Program<'a>,
    unit: UnitId,
    imports: HashMap<SymbolId, Location>,
}

pub fn choose(
    program: &Program,
    candidates: &Candidates,
    id: UnitId,
    options: &crate::Options,
) -> HashMap<SymbolId, Location> {
    let (unit, mut chooser) = (&program.units[id], Chooser { candidates, program, unit: id, imports: HashMap::new() });
    let mut own = Vec::new();
    for (global, &symbol) in unit.symbols.iter() {
        let (record, location) = (&program.symbols[symbol], Location { unit: id, global });
        let is_usable_copy =
            record.definition != Some(location) && program.global(location).linkage.is_one_definition();
        if !record.is_live || !program.global(location).is_definition {
            continue;
        }
        if is_usable_copy {
            chooser.imports.insert(symbol, location);
        }
        if is_usable_copy || record.definition == Some(location) {
            own.push(location);
        }
    }
    // Devirtualising has chosen these.
    for (&symbol, &location) in &unit.imports {
        chooser.imports.entry(symbol).or_insert(location);
    }
    if options.level > 0 {
        let functions = chooser.import_functions(own, options.import_limit.map_or(SIZE_LIMIT, |limit| limit as f32));
        chooser.import_constants(functions);
    }
    chooser.imports
}

impl Chooser<'_> {
    /// The definition of a symbol, if it is another module's and could be imported.
    fn candidate(&self, symbol: SymbolId, kind: GlobalKind) -> Option<Candidate> {
        let has_own_copy = || self.imports.get(&symbol).is_some_and(|source| source.unit == self.unit);
        let candidate = self.candidates.0[symbol.as_u32() as usize];
        candidate.filter(|candidate| candidate.kind == kind && candidate.location.unit != self.unit && !has_own_copy())
    }

    /// Gives the module's own definitions and the imported functions.
    fn import_functions(&mut self, mut definitions: Vec<Location>, size_limit: f32) -> Vec<Location> {
        let mut stack: Vec<(Location, f32)> = definitions.iter().map(|&location| (location, size_limit)).collect();
        // The highest limit under which each callee has been tried.
        let mut tried: HashMap<SymbolId, f32> = HashMap::new();
        while let Some((caller, limit)) = stack.pop() {
            let unit = &self.program.units[caller.unit];
            for &(callee, hotness) in unit.summary(caller.global).map_or(&[][..], |summary| &summary.calls) {
                let (factor, decay) = match hotness {
                    Hotness::Unknown => (1.0, DECAY),
                    Hotness::Cold => (0.0, DECAY),
                    Hotness::Hot => (10.0, 1.0),
                    Hotness::Critical => (100.0, 1.0),
                };
                let symbol = unit.symbols[callee];
                let Some(Candidate { location, size, .. }) = self.candidate(symbol, GlobalKind::Function) else {
                    continue;
                };
                if size as f32 > limit * factor {
                    continue;
                }
                let best = tried.entry(symbol).or_insert(-1.0);
                if *best < limit * factor {
                    *best = limit * factor;
                    if self.imports.insert(symbol, location).is_none() {
                        definitions.push(location);
                    }
                    stack.push((location, limit * decay));
                }
            }
        }
        definitions
    }

    fn import_constants(&mut self, mut users: Vec<Location>) {
        for _ in 0..CONSTANT_DEPTH {
            for user in std::mem::take(&mut users) {
                let unit = &self.program.units[user.unit];
                for &(global, _) in unit.summary(user.global).map_or(&[][..], |summary| &summary.references) {
                    let symbol = unit.symbols[global];
                    if let Some(Candidate { location, .. }) = self.candidate(symbol, GlobalKind::Variable)
                        && !self.imports.contains_key(&symbol)
                    {
                        self.imports.insert(symbol, location);
                        users.push(location);
                    }
                }
            }
        }
    }
}
