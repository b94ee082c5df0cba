//! Finds the functions that cannot throw, which a compiler knows only where all that they call is in one module.

use super::{Location, Program};
use hashbrown::HashMap;
use thinweld_ir::{Attributes, SymbolId};

/// Starts from the hope that none does, so that functions which only call each other are found too.
pub fn infer(program: &mut Program) {
    let (mut hopeful, mut throwing) = (Vec::new(), Vec::new());
    let mut callers: HashMap<SymbolId, Vec<SymbolId>> = HashMap::new();
    let may_throw = |symbol: SymbolId| !program.symbols[symbol].facts.attributes.contains(Attributes::NO_UNWIND);
    let callees = |symbol: SymbolId| {
        let record = &program.symbols[symbol];
        let is_plain = record.is_live && record.is_reliable && !record.facts.attributes.contains(Attributes::COROUTINE);
        let Location { unit, global } = record.definition.filter(|_| is_plain)?;
        let unit = &program.units[unit];
        let summary = unit.summary(global).filter(|summary| summary.throws_only_through_calls)?;
        Some(summary.calls.iter().map(|call| unit.symbols[call.0]).filter(|&callee| may_throw(callee)))
    };
    for symbol in program.symbols.keys().filter(|&symbol| may_throw(symbol)) {
        let Some(own) = callees(symbol) else { continue };
        hopeful.push(symbol);
        if own.clone().any(|callee| callees(callee).is_none()) {
            throwing.push(symbol);
        } else {
            own.for_each(|callee| callers.entry(callee).or_default().push(symbol));
        }
    }
    hopeful.into_iter().for_each(|symbol| program.symbols[symbol].facts.attributes |= Attributes::NO_UNWIND);
    while let Some(symbol) = throwing.pop() {
        program.symbols[symbol].facts.attributes -= Attributes::NO_UNWIND;
        throwing.extend(callers.remove(&symbol).unwrap_or_default());
    }
}
