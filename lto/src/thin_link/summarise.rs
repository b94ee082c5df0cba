//! Summaries for a module that brings none.

use super::unit::describe;
use crate::references::{self, Use};
use crate::schedule;
use anyhow::{Context, Result};
use cranelift_entity::PrimaryMap;
use thinweld_bitcode::{GlobalId, GlobalKind, Hotness, Module, Summaries, Summary, Usage};
use thinweld_ir::{SymbolId, runtime};

/// Symbols stand for globals here, after those that decoding may bring in by itself.
const FIRST: u32 = runtime::NAMES.len() as u32;

pub fn from_bodies(module: &Module) -> Result<Summaries> {
    let symbols = module.globals.keys().map(|global| SymbolId::from_u32(FIRST + global.as_u32())).collect();
    let definitions = module.globals.iter().filter(|(_, global)| global.is_definition && !global.is_reserved());
    let mut summaries = Summaries::new();
    for (id, summary) in schedule::largest_first(definitions.map(|(id, _)| (module.body_bytes(id), id)), |id| {
        Ok((id, summarise(module, id, &symbols).with_context(|| describe(module, id))?))
    })? {
        summaries[id] = Some(summary);
    }
    Ok(summaries)
}

fn summarise(module: &Module, id: GlobalId, symbols: &PrimaryMap<GlobalId, SymbolId>) -> Result<Summary> {
    let mut summary = Summary::default();
    let references = match module.globals[id].kind {
        GlobalKind::Function => {
            let function = module.function(id, symbols, None, None)?;
            summary.instruction_count = references::instruction_count(&function);
            // Assembly may name a local, and a label belongs to one copy of a function.
            summary.cannot_be_imported =
                !function.assembly.is_empty() || function.blocks.values().any(|block| block.label.is_some());
            references::of_function(&function)
        }
        GlobalKind::Variable => references::of_data(&module.data(id, symbols)?),
        GlobalKind::Alias => vec![(symbols[module.alias_target(id)?.0], Use::Other)],
    };
    for (symbol, usage) in references {
        let Some(global) = symbol.as_u32().checked_sub(FIRST).map(GlobalId::from_u32) else { continue };
        summary.cannot_be_imported |= usage == Use::Label;
        match usage {
            Use::Call => summary.calls.push((global, Hotness::Unknown)),
            Use::Load => summary.references.push((global, Usage::OnlyLoads)),
            Use::Store => summary.references.push((global, Usage::OnlyStores)),
            Use::Label | Use::Other => summary.references.push((global, Usage::Any)),
        }
    }
    Ok(summary)
}
