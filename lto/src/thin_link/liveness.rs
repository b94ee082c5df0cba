//! Finds the live symbols, how each is used, and which are used beyond their module.

use super::{Location, Program, Record, Unit, UnitId, mentions};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use rayon::prelude::*;
use std::sync::atomic::{AtomicU8, Ordering};
use thinweld_bitcode::{GlobalId, GlobalKind, Usage};
use thinweld_ir::SymbolId;

const LIVE: u8 = 1;
const READ: u8 = 2;
const WRITTEN: u8 = 4;
const ALIASED: u8 = 8;
const SHARED: u8 = 16;
const IMPORTED: u8 = 32;

const SYMBOLS_PER_TASK: usize = 1024;

/// What threads have found out about each symbol, with the unit whose definition prevails.
struct Marks(PrimaryMap<SymbolId, (AtomicU8, PackedOption<UnitId>)>);

impl Marks {
    fn new(program: &Program, first: impl Fn(&Record) -> u8 + Sync) -> Self {
        let records = program.symbols.values().as_slice().par_iter().with_min_len(SYMBOLS_PER_TASK);
        Marks(records.map(|record| (first(record).into(), record.prevailing_unit.into())).collect::<Vec<_>>().into())
    }

    /// Gives the marks from before.
    fn add(&self, symbol: SymbolId, marks: u8) -> u8 {
        let own = &self.0[symbol].0;
        let before = own.load(Ordering::Relaxed);
        if before & marks == marks { before } else { own.fetch_or(marks, Ordering::Relaxed) }
    }

    /// Says whether the symbol was dead until now.
    fn add_use(&self, unit: &Unit, global: GlobalId, marks: u8) -> bool {
        let symbol = unit.symbols[global];
        let shared = if self.0[symbol].1.expand() == Some(unit.id) { 0 } else { SHARED };
        self.add(symbol, LIVE | marks | shared) & LIVE == 0
    }

    fn apply(self, program: &mut Program) {
        let records = program.symbols.values_mut().into_slice().par_iter_mut();
        let marks = Vec::from(self.0).into_par_iter().map(|entry| entry.0.into_inner());
        records.zip(marks).with_min_len(SYMBOLS_PER_TASK).filter(|entry| entry.1 != 0).for_each(|(record, marks)| {
            record.is_live |= marks & LIVE != 0;
            record.may_be_read |= marks & READ != 0;
            record.may_be_written |= marks & WRITTEN != 0;
            record.is_aliased |= marks & ALIASED != 0;
            record.is_shared |= marks & SHARED != 0;
        });
    }
}

impl Program<'_> {
    #[tracing::instrument(name = "mark live symbols", skip_all)]
    pub(super) fn mark_live(&mut self) {
        let marks =
            Marks::new(self, |it| if it.is_visible_outside || it.is_pinned { LIVE | READ | WRITTEN } else { 0 });
        let mut wave: Vec<SymbolId> = self.symbols.keys().filter(|&symbol| marks.add(symbol, 0) != 0).collect();
        let follow_all = |symbols: &[SymbolId]| {
            let mut found = Vec::new();
            symbols.iter().for_each(|&symbol| self.follow(symbol, &marks, &mut found));
            // Otherwise a long chain would take a wave for each link.
            for _ in symbols.len()..SYMBOLS_PER_TASK {
                let Some(symbol) = found.pop() else { break };
                self.follow(symbol, &marks, &mut found);
            }
            found
        };
        while !wave.is_empty() {
            wave = wave.par_chunks(SYMBOLS_PER_TASK).with_max_len(4).map(follow_all).collect::<Vec<_>>().concat();
            wave.par_sort_unstable();
        }
        let units = self.units.values().as_slice().par_iter().with_min_len(64);
        units.for_each(|unit| unit.pinned.iter().for_each(|&global| _ = marks.add_use(unit, global, 0)));
        marks.apply(self);
    }

    /// Follows every copy, since a module may inline its own.
    fn follow(&self, symbol: SymbolId, marks: &Marks, found: &mut Vec<SymbolId>) {
        for &copy in &self.symbols[symbol].copies {
            let unit = &self.units[copy.unit];
            let Some(summary) = unit.summary(copy.global) else { continue };
            let aliased = if self.global(copy).kind == GlobalKind::Alias { ALIASED } else { 0 };
            let calls = summary.calls.iter().map(|call| (call.0, Usage::Any));
            for (global, usage) in summary.references.iter().copied().chain(calls) {
                let access = match usage {
                    Usage::OnlyLoads => READ,
                    Usage::OnlyStores => WRITTEN,
                    Usage::Any => READ | WRITTEN,
                };
                if marks.add_use(unit, global, access | aliased) {
                    found.push(unit.symbols[global]);
                }
            }
        }
    }

    pub(super) fn share_what_imports_mention(&mut self) {
        let marks = Marks::new(self, |_| 0);
        self.units.values().as_slice().par_iter().for_each(|importer| {
            for (&symbol, &Location { unit, global }) in &importer.imports {
                if unit != importer.id && marks.add(symbol, IMPORTED) & IMPORTED == 0 {
                    let mentioned = self.units[unit].summary(global).into_iter().flat_map(mentions);
                    mentioned.for_each(|global| _ = marks.add(self.units[unit].symbols[global], SHARED));
                }
            }
        });
        marks.apply(self);
    }
}
