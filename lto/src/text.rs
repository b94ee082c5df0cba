//! Single modules as IR text, for looking at bitcode and at what passes do to it.

use crate::references::{self, Use};
use crate::schedule::CallGraph;
use anyhow::{Context, Result};
use cranelift_entity::PrimaryMap;
use hashbrown::HashMap;
use std::sync::Arc;
use thinweld_bitcode::{Global, GlobalId, GlobalKind, Linkage, Module};
use thinweld_ir::text::{self, Item, ItemKind, Scope};
use thinweld_ir::{Data, Function, SymbolId};
use thinweld_passes::{Costs, Settings, Surroundings, SymbolFacts, heap_to_static};

/// Decodes all of a bitcode file.
pub fn decode(data: &[u8]) -> Result<text::Module> {
    let module = Module::parse(data)?;
    module.check_compilable()?;
    let mut result = text::Module::default();
    let mut intern = |(id, global): (GlobalId, &Global)| match global.name {
        [] => result.names.intern(&format!("unnamed.{}", id.as_u32())),
        name => result.names.intern(&String::from_utf8_lossy(name)),
    };
    let symbols: PrimaryMap<GlobalId, SymbolId> = module.globals.iter().map(&mut intern).collect();
    for (id, global) in module.globals.iter() {
        if global.is_reserved() && !global.is_definition {
            continue;
        }
        let scope = match global.linkage {
            Linkage::Internal | Linkage::Private => Scope::Local,
            Linkage::LinkOnceAny | Linkage::WeakAny | Linkage::ExternalWeak | Linkage::Common => Scope::Weak,
            _ => Scope::Global,
        };
        let kind = item(&module, id, &symbols).with_context(|| format!("in `{}`", result.names.name(symbols[id])))?;
        result.items.push(Item { symbol: symbols[id], scope, kind });
    }
    Ok(result)
}

fn item(module: &Module, id: GlobalId, symbols: &PrimaryMap<GlobalId, SymbolId>) -> Result<ItemKind> {
    let global = &module.globals[id];
    Ok(match global.kind {
        _ if !global.is_definition => ItemKind::Declaration(module.attributes(id)?),
        GlobalKind::Function => ItemKind::Function(Box::new(module.function(id, symbols, None, None)?)),
        GlobalKind::Variable => ItemKind::Variable {
            data: module.data(id, symbols)?,
            is_constant: global.is_constant,
            alignment_log2: module.layout(id)?.alignment_log2,
        },
        GlobalKind::Alias => {
            let (target, offset) = module.alias_target(id)?;
            ItemKind::Alias { target: symbols[target], offset }
        }
    })
}

/// Runs the named passes, or all, over bitcode or text, verifying after each.
pub fn optimise(data: &[u8], passes: &[String], level: u8) -> Result<text::Module> {
    let mut module = match crate::is_bitcode(data) {
        true => decode(data)?,
        false => text::parse_module(str::from_utf8(data).context("it is neither bitcode nor text")?)?,
    };
    let settings = Settings { level, verify: true };
    for_each_function(&mut module, |function, _| thinweld_ir::verify(function))?;
    if passes.is_empty() {
        if level > 0 {
            heap_to_static::run_on_module(&mut module);
        }
        for_each_function(&mut module, |function, rest| thinweld_passes::optimise(function, rest, settings).map(drop))?;
        for_each_function(&mut module, |function, rest| {
            thinweld_passes::finish(function, rest, settings, Costs::default())
        })?;
    }
    for name in passes {
        match name.as_str() {
            heap_to_static::NAME => heap_to_static::run_on_module(&mut module),
            _ => for_each_function(&mut module, |function, rest| {
                thinweld_passes::run_named(name, function, rest, settings)
            })?,
        }
    }
    Ok(module)
}

/// A module on its own: only what its text says is known, and a body is there once its turn is over.
#[derive(Default)]
struct Alone {
    facts: HashMap<SymbolId, SymbolFacts>,
    bodies: HashMap<SymbolId, Arc<Function>>,
    constants: HashMap<SymbolId, Arc<Data>>,
}

impl Surroundings for Alone {
    fn facts(&self, symbol: SymbolId) -> SymbolFacts {
        self.facts.get(&symbol).copied().unwrap_or_default()
    }

    fn body(&self, symbol: SymbolId) -> Option<Arc<Function>> {
        self.bodies.get(&symbol).cloned()
    }

    fn constant(&self, symbol: SymbolId) -> Option<Arc<Data>> {
        self.constants.get(&symbol).cloned()
    }
}

/// Callees come before their callers.
fn for_each_function(module: &mut text::Module, run: impl Fn(&mut Function, &Alone) -> Result<()>) -> Result<()> {
    let indices: HashMap<SymbolId, u32> = module.items.iter().map(|item| item.symbol).zip(0..).collect();
    let (mut uses, mut callees) = (vec![Vec::new(); module.items.len()], vec![Vec::new(); module.items.len()]);
    let mut is_aliased = vec![false; module.items.len()];
    for (item, callees) in module.items.iter().zip(&mut callees) {
        let references = match &item.kind {
            ItemKind::Function(function) => references::of_function(function),
            ItemKind::Variable { data, .. } => references::of_data(data),
            ItemKind::Alias { target, .. } => vec![(*target, Use::Other)],
            ItemKind::Declaration(_) => continue,
        };
        for (index, usage) in references.into_iter().filter_map(|(symbol, usage)| Some((*indices.get(&symbol)?, usage)))
        {
            uses[index as usize].push(usage);
            is_aliased[index as usize] |= matches!(item.kind, ItemKind::Alias { .. });
            callees.extend((usage == Use::Call).then_some(index));
        }
    }
    let mut alone = Alone::default();
    for ((item, uses), is_aliased) in module.items.iter().zip(uses).zip(is_aliased) {
        let only = |usage: Use| item.scope == Scope::Local && uses.iter().all(|&other| other == usage);
        let facts = alone.facts.entry(item.symbol).or_default();
        facts.is_distinct = !is_aliased && matches!(item.kind, ItemKind::Function(_) | ItemKind::Variable { .. });
        match &item.kind {
            ItemKind::Function(function) => {
                (facts.attributes, facts.has_single_caller) = (function.attributes, uses.len() == 1 && only(Use::Call));
            }
            ItemKind::Declaration(attributes) => {
                (facts.attributes, facts.may_be_null) = (*attributes, item.scope == Scope::Weak)
            }
            ItemKind::Variable { data, is_constant, alignment_log2 } => {
                (facts.size, facts.alignment_log2, facts.is_write_only) =
                    (data.size, *alignment_log2, only(Use::Store));
                if *is_constant && item.scope != Scope::Weak || only(Use::Load) {
                    alone.constants.insert(item.symbol, Arc::new(data.clone()));
                }
            }
            ItemKind::Alias { .. } => {}
        }
    }
    for index in CallGraph::new(callees).order {
        let Item { symbol, scope, kind: ItemKind::Function(function) } = &mut module.items[index as usize] else {
            continue;
        };
        run(function, &alone).with_context(|| format!("in `{}`", module.names.name(*symbol)))?;
        if *scope != Scope::Weak {
            alone.facts.entry(*symbol).or_default().body_size = Some(references::instruction_count(function));
            alone.bodies.insert(*symbol, Arc::new(Function::clone(function)));
        }
    }
    Ok(())
}
