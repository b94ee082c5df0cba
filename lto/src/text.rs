//! Single modules as IR text, for looking at bitcode and at what passes do to it.

use anyhow::{Context, Result};
use cranelift_entity::PrimaryMap;
use thinweld_bitcode::{Global, GlobalId, GlobalKind, Linkage, Module};
use thinweld_ir::SymbolId;
use thinweld_ir::text::{self, Item, ItemKind, Scope};

/// Decodes all of a bitcode file.
pub fn decode(data: &[u8]) -> Result<text::Module> {
    let module = Module::parse(data)?;
    module.prepare()?;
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
        GlobalKind::Function => ItemKind::Function(Box::new(module.function(id, symbols)?)),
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
