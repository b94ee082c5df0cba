//! Finds the virtual calls that can only reach one function, in code compiled with `-fwhole-program-vtables`.
//!
//! Such a function is one that the caller's module names or imports, so that a back end on its own can name it too.

use super::imports::Candidates;
use super::{Location, Program, UnitId};
use anyhow::{Context, Result};
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use thinweld_bitcode::{Classes, GlobalKind, Guid, VirtualSlot, VirtualTable};
use thinweld_ir::SymbolId;

/// The tables that objects of each class may have, with where they point into them. `None` if not all are known.
type Hierarchy<'a> = HashMap<Guid, Option<Vec<(UnitId, &'a VirtualTable, u64)>>>;

pub fn decide(program: &mut Program, candidates: &Candidates) -> Result<()> {
    let units = program.units.values().as_slice().par_iter();
    let classes: Vec<_> = units.map(|unit| unit.module.classes().with_context(|| unit.name.to_owned())).collect();
    let classes = classes.into_iter().collect::<Result<Vec<_>>>()?;
    let Some(hierarchy) = hierarchy(program, &classes) else { return Ok(()) };
    let mut targets = HashMap::new();
    for (id, classes) in program.units.keys().zip(&classes).filter(|(_, classes)| !classes.calls.is_empty()) {
        let named: HashSet<SymbolId> = program.units[id].symbols.values().copied().collect();
        for &(caller, slot) in &classes.calls {
            let target = *targets.entry(slot).or_insert_with(|| only_target(program, &hierarchy, slot));
            let record = &program.symbols[program.units[id].symbols[caller]];
            let is_compiled = record.is_live && record.definition == Some(Location { unit: id, global: caller });
            let Some((symbol, location)) = target.filter(|_| is_compiled) else { continue };
            if location.unit != id && candidates.contains(symbol) {
                program.units[id].imports.entry(symbol).or_insert(location);
            } else if !named.contains(&symbol) {
                continue;
            }
            program.units[id].virtual_targets.insert(slot, symbol);
            program.symbols[symbol].is_shared |= location.unit != id;
        }
    }
    Ok(())
}

/// There is none if some table does not say which classes it serves.
fn hierarchy<'a>(program: &Program, classes: &'a [Classes]) -> Option<Hierarchy<'a>> {
    let mut hierarchy = Hierarchy::new();
    for ((id, unit), classes) in program.units.iter().zip(classes) {
        let described: HashSet<_> = classes.members.iter().map(|member| member.1).collect();
        let prevails = |global| program.symbols[unit.symbols[global]].definition == Some(Location { unit: id, global });
        let mut tables = unit.module.globals.iter().filter(|(_, global)| global.mangled_name().is_virtual_table());
        tables.all(|(table, _)| !prevails(table) || described.contains(&table)).then_some(())?;

        let tables: HashMap<_, _> = classes.tables.iter().map(|table| (table.global, table)).collect();
        for &(class, global, offset) in &classes.members {
            let record = &program.symbols[unit.symbols[global]];
            let known = hierarchy.entry(class).or_insert(Some(Vec::new()));
            let is_closed = record.is_reliable && record.is_read_only && !record.is_visible_outside;
            match (known.as_mut(), tables.get(&global).filter(|table| table.is_confined && is_closed)) {
                (Some(known), Some(&table)) if record.is_live && prevails(global) => known.push((id, table, offset)),
                (_, Some(_)) => {}
                (_, None) => *known = None,
            }
        }
    }
    Some(hierarchy)
}

fn only_target(program: &Program, hierarchy: &Hierarchy, slot: VirtualSlot) -> Option<(SymbolId, Location)> {
    let mut targets = hierarchy.get(&slot.class)?.as_ref()?.iter().filter_map(|&(unit, table, start)| {
        let found = table.functions.binary_search_by_key(&start.wrapping_add(slot.offset), |entry| entry.0);
        Some(program.units[unit].symbols[table.functions[found.ok()?].1])
    });
    let first = targets.next()?;
    let location = program.symbols[first].definition.filter(|_| targets.all(|other| other == first))?;
    (program.symbols[first].is_reliable && program.global(location).kind == GlobalKind::Function)
        .then_some((first, location))
}
