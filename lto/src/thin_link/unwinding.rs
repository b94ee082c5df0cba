//! Finds the functions that cannot throw, which a compiler knows only where all that they call is in one module.

use super::{Location, Program};
use rayon::prelude::*;
use thinweld_ir::{Attributes, SymbolId};

/// Starts from the hope that none does, so that functions which only call each other are found too.
pub fn infer(program: &mut Program) {
    let may_throw = |symbol: SymbolId| !program.symbols[symbol].facts.attributes.contains(Attributes::NO_UNWIND);
    let callees = |symbol: SymbolId| {
        let record = &program.symbols[symbol];
        let is_plain = record.is_live && record.is_reliable && !record.facts.attributes.contains(Attributes::COROUTINE);
        let Location { unit, global } = record.definition.filter(|_| is_plain)?;
        let unit = &program.units[unit];
        let summary = unit.summary(global).filter(|summary| summary.throws_only_through_calls)?;
        Some(summary.calls.iter().map(|call| unit.symbols[call.0]).filter(|&callee| may_throw(callee)))
    };
    let symbols = (0..program.symbols.len() as u32)
        .into_par_iter()
        .with_min_len(4096)
        .with_max_len(1 << 14)
        .map(SymbolId::from_u32);
    let mut is_hopeful: Vec<bool> =
        symbols.clone().map(|symbol| may_throw(symbol) && callees(symbol).is_some()).collect();
    let hopes = |symbol: SymbolId| is_hopeful[symbol.as_u32() as usize];
    let (throwing, undecided): (Vec<_>, Vec<_>) = (symbols.filter(|&symbol| hopes(symbol)))
        .partition(|&symbol| callees(symbol).into_iter().flatten().any(|callee| !hopes(callee)));
    let calls_of = |caller: SymbolId| callees(caller).into_iter().flatten().map(move |callee| (callee, caller));
    let mut calls: Vec<_> = undecided.into_par_iter().with_min_len(1024).flat_map_iter(calls_of).collect();
    calls.par_sort_unstable();
    throwing.into_iter().for_each(|symbol| is_hopeful[symbol.as_u32() as usize] = false);
    let doomed = calls.iter().filter(|call| !is_hopeful[call.0.as_u32() as usize]);
    let mut throwing: Vec<SymbolId> = doomed.map(|call| call.1).collect();
    while let Some(symbol) = throwing.pop() {
        if std::mem::take(&mut is_hopeful[symbol.as_u32() as usize]) {
            let from_here = &calls[calls.partition_point(|call| call.0 < symbol)..];
            throwing.extend(from_here.iter().take_while(|call| call.0 == symbol).map(|call| call.1));
        }
    }
    let records = program.symbols.values_mut().into_slice().par_iter_mut().zip(is_hopeful).with_min_len(4096);
    records.filter(|entry| entry.1).for_each(|(record, _)| record.facts.attributes |= Attributes::NO_UNWIND);
}
