//! Answers one function's questions about the rest of the program, and keeps the answers.
//!
//! The kept answers are everything outside the function that its code depends on. A question that is asked again gets
//! the answer that it got before.

use super::{Backend, Kind, Optimised};
use crate::thin_link::Location;
use hashbrown::{HashMap, HashSet};
use std::cell::RefCell;
use std::sync::Arc;
use thinweld_bitcode::GlobalKind;
use thinweld_codegen::{Addressing, Environment};
use thinweld_ir::{Attributes, Data, Function, SymbolId};
use thinweld_passes::{Surroundings, SymbolFacts};

/// The largest function of the module itself that is decoded a second time because its optimised form may not be ready.
const REREAD_LIMIT: u32 = 100;

#[derive(Clone, Copy)]
enum Source<'a> {
    Optimised(&'a Optimised),
    AsRead(Location),
}

#[derive(Default)]
struct Answers<'a> {
    facts: HashMap<SymbolId, (SymbolFacts, Option<Source<'a>>)>,
    bodies: HashMap<SymbolId, Option<Arc<Function>>>,
    constants: HashMap<SymbolId, Option<Arc<Data>>>,
    addressing: HashMap<SymbolId, Addressing>,
}

pub struct Inquiry<'a> {
    backend: &'a Backend<'a>,
    asker: u32,
    answers: RefCell<Answers<'a>>,
    /// What the bodies given out so far had waited for.
    inherited: RefCell<HashSet<u32>>,
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(backend: &'a Backend<'a>, asker: u32) -> Self {
        Inquiry { backend, asker, answers: RefCell::default(), inherited: RefCell::default() }
    }

    /// Whether a definition is certain to have been optimised by now. That it happens to be must not count.
    pub fn is_settled(&self, index: u32) -> bool {
        self.backend.graph.waits_for(self.asker, index) || self.inherited.borrow().contains(&index)
    }

    /// The functions of other modules whose bodies were given out, in no order.
    pub fn imported(&self) -> Vec<SymbolId> {
        let contents = self.backend.contents;
        let is_foreign =
            |symbol: &SymbolId| contents.unit.imports.get(symbol).is_some_and(|from| from.unit != contents.id);
        self.answers.borrow().bodies.keys().copied().filter(is_foreign).collect()
    }

    /// Where a body would come from, and its size.
    fn source(&self, symbol: SymbolId) -> Option<(Source<'a>, u32)> {
        let Backend { contents, graph, optimised, .. } = self.backend;
        let as_read = |location: Location| {
            let summary = contents.program.units[location.unit].summary(location.global)?;
            let is_function = contents.program.global(location).kind == GlobalKind::Function;
            is_function.then_some((Source::AsRead(location), summary.instruction_count))
        };
        // Inlining is over once the optimised bodies have gone on to code generation.
        if optimised.is_empty() {
            return None;
        }
        let Some(index) = contents.find(symbol) else { return as_read(*contents.unit.imports.get(&symbol)?) };
        let record = contents.program.symbols.get(symbol).filter(|record| record.is_reliable)?;
        if self.is_settled(index) {
            let done = optimised[index as usize].get()?.as_ref().ok()?;
            return Some((Source::Optimised(done), done.size));
        }
        if graph.share_a_cycle(self.asker, index) || contents.definitions[index as usize].is_rewritten {
            return None;
        }
        let must_inline = record.facts.attributes.contains(Attributes::ALWAYS_INLINE);
        as_read(record.definition?).filter(|(_, size)| *size <= REREAD_LIMIT || must_inline)
    }

    fn look_up(&self, symbol: SymbolId) -> (SymbolFacts, Option<Source<'a>>) {
        *self.answers.borrow_mut().facts.entry(symbol).or_insert_with(|| {
            let (contents, source) = (self.backend.contents, self.source(symbol));
            let index = contents.find(symbol).map(|index| index as usize);
            let facts =
                match (contents.program.symbols.get(symbol), index.map(|index| &contents.definitions[index].kind)) {
                    (Some(record), _) => record.facts,
                    (None, Some(Kind::Variable(data, layout))) => SymbolFacts {
                        is_distinct: true,
                        size: data.size,
                        alignment_log2: layout.alignment_log2,
                        ..SymbolFacts::default()
                    },
                    (None, _) => SymbolFacts::default(),
                };
            // A copy of the one call that inlining has put elsewhere is not the only one.
            let has_single_caller = index.is_some_and(|index| self.backend.single_callers[index] == Some(self.asker));
            let body_size = source.map(|source| source.1);
            (SymbolFacts { body_size, has_single_caller, ..facts }, source.map(|source| source.0))
        })
    }
}

impl Surroundings for Inquiry<'_> {
    fn facts(&self, symbol: SymbolId) -> SymbolFacts {
        self.look_up(symbol).0
    }

    fn body(&self, symbol: SymbolId) -> Option<Arc<Function>> {
        let source = self.look_up(symbol).1;
        let fetch = || match source? {
            Source::Optimised(done) => {
                self.inherited.borrow_mut().extend(&done.settled);
                Some(done.body.clone())
            }
            Source::AsRead(Location { unit, global }) => {
                self.backend.contents.program.units[unit].shared_function(global)
            }
        };
        self.answers.borrow_mut().bodies.entry(symbol).or_insert_with(fetch).clone()
    }

    fn constant(&self, symbol: SymbolId) -> Option<Arc<Data>> {
        let contents = self.backend.contents;
        let fetch = || {
            let record = contents.program.symbols.get(symbol)?;
            let own = record.definition.filter(|location| location.unit == contents.id);
            let location = own.or_else(|| contents.unit.imports.get(&symbol).copied())?;
            let global = contents.program.global(location);
            let is_constant_copy =
                global.is_constant && global.linkage.is_one_definition() && !global.is_externally_initialised;
            let is_known = global.kind == GlobalKind::Variable && (record.is_read_only || is_constant_copy);
            is_known.then(|| contents.program.units[location.unit].data(location.global).ok())?
        };
        self.answers.borrow_mut().constants.entry(symbol).or_insert_with(fetch).clone()
    }
}

impl Environment for Inquiry<'_> {
    fn alignment_log2(&self, symbol: SymbolId) -> u8 {
        self.facts(symbol).alignment_log2
    }

    fn addressing(&self, symbol: SymbolId) -> Addressing {
        let symbols = &self.backend.contents.program.symbols;
        let decide = || symbols.get(symbol).map_or(Addressing::Direct, |record| record.addressing());
        *self.answers.borrow_mut().addressing.entry(symbol).or_insert_with(decide)
    }
}
