//! Answers one function's questions about the rest of the program, and keeps the answers.
//!
//! The kept answers are everything outside the function that its code depends on. A question that is asked again gets
//! the answer that it got before.

use super::rehearsal::{Event, Verdict};
use super::{Backend, Kind};
use crate::cache::{Cache, Shape};
use crate::thin_link::Location;
use hashbrown::{HashMap, HashSet};
use std::cell::RefCell;
use std::sync::Arc;
use thinweld_bitcode::GlobalKind;
use thinweld_codegen::{Addressing, Environment};
use thinweld_ir::{Attributes, Data, Function, SymbolId};
use thinweld_passes::{Refusal, Surroundings, SymbolFacts};

/// The largest function of the module itself that is decoded a second time because its optimised form may not be ready.
const REREAD_LIMIT: u32 = 100;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Question {
    Facts,
    Body,
    Constant,
    Addressing,
}

#[derive(Clone, Copy)]
enum Source {
    /// One of the module's definitions.
    Optimised(u32),
    AsRead(Location),
}

#[derive(Default)]
struct Answers {
    facts: HashMap<SymbolId, (SymbolFacts, Option<Source>)>,
    bodies: HashMap<SymbolId, Option<Source>>,
    constants: HashMap<SymbolId, Option<Location>>,
    addressing: HashMap<SymbolId, Addressing>,
}

pub struct Inquiry<'a> {
    backend: &'a Backend<'a>,
    asker: u32,
    /// Inlining is over once a function has gone on to code generation.
    may_inline: bool,
    answers: RefCell<Answers>,
    /// Each once, in the order of asking. The cache repeats them, so no answer about a symbol may bypass this.
    questions: RefCell<Vec<(Question, SymbolId)>>,
    /// What the bodies given out so far had waited for.
    inherited: RefCell<HashSet<u32>>,
}

impl<'a> Inquiry<'a> {
    pub(super) fn for_optimising(backend: &'a Backend<'a>, asker: u32) -> Self {
        let (answers, questions, inherited) = Default::default();
        Inquiry { backend, asker, may_inline: true, answers, questions, inherited }
    }

    pub(super) fn for_generating(backend: &'a Backend<'a>, asker: u32) -> Self {
        Inquiry { may_inline: false, ..Inquiry::for_optimising(backend, asker) }
    }

    pub fn questions(&self) -> Vec<(Question, SymbolId)> {
        self.questions.take()
    }

    fn note(&self, question: Question, symbol: SymbolId) {
        if self.backend.memory.is_some() {
            self.questions.borrow_mut().push((question, symbol));
        }
    }

    /// Whether a definition is certain to have been optimised by now. That it happens to be must not count.
    pub fn is_settled(&self, index: u32) -> bool {
        self.backend.graph.waits_for(self.asker, index) || self.inherited.borrow().contains(&index)
    }

    /// The definitions of other modules that were given out, in no order.
    pub fn imported(&self) -> Vec<Location> {
        let answers = self.answers.borrow();
        let as_read = |source: &Source| if let Source::AsRead(location) = *source { Some(location) } else { None };
        let opened = answers.bodies.values().flatten().filter_map(as_read);
        let opened = opened.chain(answers.constants.values().flatten().copied());
        opened.filter(|location| location.unit != self.backend.contents.id).collect()
    }

    /// The module's definitions whose optimised bodies were given out, in no order.
    pub fn consulted(&self) -> Vec<u32> {
        let optimised = |source: &Source| if let Source::Optimised(index) = *source { Some(index) } else { None };
        self.answers.borrow().bodies.values().flatten().filter_map(optimised).collect()
    }

    /// The symbols whose bodies or values were given out, in no order.
    pub fn opened(&self) -> Vec<SymbolId> {
        let answers = self.answers.borrow();
        let bodies = answers.bodies.iter().filter_map(|(&symbol, source)| source.map(|_| symbol));
        bodies.chain(answers.constants.iter().filter_map(|(&symbol, location)| location.map(|_| symbol))).collect()
    }

    /// Where a body would come from, and its size.
    fn source(&self, symbol: SymbolId) -> Option<(Source, u32)> {
        let Backend { contents, graph, .. } = self.backend;
        let as_read = |location: Location| {
            let summary = contents.program.units[location.unit].summary(location.global)?;
            let is_function = contents.program.global(location).kind == GlobalKind::Function;
            is_function.then_some((Source::AsRead(location), summary.instruction_count))
        };
        if !self.may_inline {
            return None;
        }
        let Some(index) = contents.find(symbol) else { return as_read(*contents.unit.imports.get(&symbol)?) };
        let record = contents.program.symbols.get(symbol).filter(|record| record.is_reliable)?;
        if self.is_settled(index) {
            return Some((Source::Optimised(index), self.backend.optimised(index)?.outline.size));
        }
        if graph.share_a_cycle(self.asker, index) || contents.definitions[index as usize].is_rewritten {
            return None;
        }
        let must_inline = record.facts.attributes.contains(Attributes::ALWAYS_INLINE);
        as_read(record.definition?).filter(|(_, size)| *size <= REREAD_LIMIT || must_inline)
    }

    fn look_up(&self, symbol: SymbolId) -> (SymbolFacts, Option<Source>) {
        *self.answers.borrow_mut().facts.entry(symbol).or_insert_with(|| {
            self.note(Question::Facts, symbol);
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

    fn open_body(&self, symbol: SymbolId) -> Option<Source> {
        let source = self.look_up(symbol).1;
        *self.answers.borrow_mut().bodies.entry(symbol).or_insert_with(|| {
            self.note(Question::Body, symbol);
            if let Some(Source::Optimised(index)) = source {
                self.inherited.borrow_mut().extend(&self.backend.optimised(index)?.settled);
            }
            source
        })
    }

    /// Asks for a body without needing it to be there.
    pub fn body_shape<'b>(&'b self, symbol: SymbolId, cache: &'b Cache) -> Option<&'b Shape> {
        match self.open_body(symbol)? {
            Source::Optimised(index) => self.backend.optimised(index)?.outline.shape.as_ref(),
            Source::AsRead(location) => Some(&cache.shared(location)?.shape),
        }
    }

    /// Where the value of a variable that is never written lies.
    pub fn open_constant(&self, symbol: SymbolId) -> Option<Location> {
        let contents = self.backend.contents;
        *self.answers.borrow_mut().constants.entry(symbol).or_insert_with(|| {
            self.note(Question::Constant, symbol);
            let record = contents.program.symbols.get(symbol)?;
            let own = record.definition.filter(|location| location.unit == contents.id);
            let location = own.or_else(|| contents.unit.imports.get(&symbol).copied())?;
            let global = contents.program.global(location);
            let is_constant_copy =
                global.is_constant && global.linkage.is_one_definition() && !global.is_externally_initialised;
            (global.kind == GlobalKind::Variable && (record.is_read_only || is_constant_copy)).then_some(location)
        })
    }
}

impl Surroundings for Inquiry<'_> {
    fn facts(&self, symbol: SymbolId) -> SymbolFacts {
        self.look_up(symbol).0
    }

    fn body(&self, symbol: SymbolId) -> Option<Arc<Function>> {
        match (self.open_body(symbol)?, self.backend.memory) {
            (Source::Optimised(index), _) => self.backend.optimised_body(index).cloned(),
            (Source::AsRead(location), Some(memory)) => memory.cache.shared(location)?.body.clone(),
            (Source::AsRead(Location { unit, global }), None) => {
                self.backend.contents.program.units[unit].shared_function(global)
            }
        }
    }

    fn constant(&self, symbol: SymbolId) -> Option<Arc<Data>> {
        let Location { unit, global } = self.open_constant(symbol)?;
        self.backend.contents.program.units[unit].data(global).ok()
    }

    fn refused(&self, callee: SymbolId, refusal: Refusal) {
        self.backend.note(self.asker, || Event::Call(callee, Verdict::Refused(refusal)));
    }
}

impl Environment for Inquiry<'_> {
    fn alignment_log2(&self, symbol: SymbolId) -> u8 {
        self.facts(symbol).alignment_log2
    }

    fn addressing(&self, symbol: SymbolId) -> Addressing {
        let symbols = &self.backend.contents.program.symbols;
        let decide = || {
            self.note(Question::Addressing, symbol);
            symbols.get(symbol).map_or(Addressing::Direct, |record| record.addressing())
        };
        *self.answers.borrow_mut().addressing.entry(symbol).or_insert_with(decide)
    }
}
