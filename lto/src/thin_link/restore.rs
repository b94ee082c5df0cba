//! Rebuilds, from an index, the part of the thin link's result that one module's back end reads.

use super::{Location, Program, UnitId, carried};
use crate::{Input, Options};
use anyhow::Result;
use hashbrown::HashMap;
use thinweld_bitcode::{GlobalKind, Index, IndexedDefinition, Linkage};

/// `inputs` are the index's modules, with no resolutions. The first is the one to compile; `positions` says where the
/// index lists each. Without `decisions`, LLVM's part of the index is all that there is to go by.
pub fn restore<'a>(
    inputs: &'a [Input],
    positions: &[u32],
    index: &Index,
    decisions: &[u64],
    options: &Options,
) -> Result<Program<'a>> {
    let mut program = Program::read(inputs, options)?;
    match decisions {
        [] => program.follow_summaries(index, positions)?,
        _ => carried::apply_decisions(&mut program, decisions)?,
    }
    Ok(program)
}

impl Program<'_> {
    /// Whatever the index does not mention is taken to be used in every way by modules that we do not see.
    fn follow_summaries(&mut self, index: &Index, positions: &[u32]) -> Result<()> {
        for record in self.symbols.values_mut() {
            (record.is_live, record.may_be_read, record.may_be_written) = (true, true, true);
            record.is_visible_outside = record.name.is_some();
            record.must_stay_visible |= !index.definitions.is_empty();
        }
        let listed: HashMap<_, _> = index.definitions.iter().map(|entry| ((entry.module, entry.guid), entry)).collect();
        let mut hidden = Vec::new();
        for (id, &position) in self.units.keys().zip(positions) {
            let module = self.units[id].module;
            for (global_id, global) in module.globals.iter() {
                if !global.is_definition || global.is_reserved() {
                    continue;
                }
                let guids = module.guids(global_id, index.version);
                let entry = guids.iter().find_map(|&guid| listed.get(&(position, guid)).copied());
                let location = Location { unit: id, global: global_id };
                if let Some(target) = self.alias_target(id, global_id).filter(|_| global.kind == GlobalKind::Alias) {
                    self.symbols[self.units[id].symbols[target]].is_aliased = true;
                }
                if id != UnitId::FIRST {
                    self.follow_foreign(location, entry);
                } else if self.follow_own(location, entry) && entry.is_some_and(|entry| entry.is_hidden) {
                    hidden.push(self.units[id].symbols[global_id]);
                }
            }
        }
        self.settle_facts()?;
        // Only now, since native code of the same image may still use these.
        for symbol in hidden {
            let record = &mut self.symbols[symbol];
            record.is_shared |= std::mem::take(&mut record.is_visible_outside);
        }
        Ok(())
    }

    /// Says whether the module keeps the definition.
    fn follow_own(&mut self, location: Location, entry: Option<&IndexedDefinition>) -> bool {
        let (declared, symbol) = (self.global(location).linkage, self.units[location.unit].symbols[location.global]);
        let (linkage, record) = (entry.map_or(declared, |entry| entry.linkage), &mut self.symbols[symbol]);
        record.is_live = entry.is_none_or(|entry| entry.is_live);
        record.is_final = entry.is_some_and(|entry| entry.is_final);
        // lld gives a promoted local this linkage too.
        if linkage == Linkage::AvailableExternally && !declared.is_local() {
            if declared.is_one_definition() && record.is_live {
                self.units[location.unit].imports.insert(symbol, location);
            }
            return false;
        }
        record.definition = Some(location);
        match declared.is_local() {
            true => record.is_shared = !linkage.is_local(),
            false => record.is_visible_outside = !linkage.is_local(),
        }
        self.note_use(location, entry);
        true
    }

    fn follow_foreign(&mut self, location: Location, entry: Option<&IndexedDefinition>) {
        let (kind, symbol) = (self.global(location).kind, self.units[location.unit].symbols[location.global]);
        let (own, record) = (&mut self.units[UnitId::FIRST], &mut self.symbols[symbol]);
        // Code from another module can only name a local that has been promoted.
        record.is_shared |= record.name.is_none();
        let is_own = record.definition.is_some_and(|definition| definition.unit == UnitId::FIRST);
        if let Some(entry) =
            entry.filter(|_| kind != GlobalKind::Alias && !is_own && !own.imports.contains_key(&symbol))
        {
            own.imports.insert(symbol, location);
            (record.definition, record.is_final) = (Some(location), entry.is_final);
            self.note_use(location, Some(entry));
        }
    }

    fn note_use(&mut self, location: Location, entry: Option<&IndexedDefinition>) {
        let record = &mut self.symbols[self.units[location.unit].symbols[location.global]];
        if let Some(entry) = entry.filter(|_| !record.is_pinned) {
            (record.may_be_read, record.may_be_written) = (!entry.is_never_read, !entry.is_never_written);
        }
    }
}
