//! Puts the thin link's decisions about one module into an index.

use super::carried::{self, Decisions};
use super::{Location, Program, UnitId, mentions};
use crate::Options;
use crate::backend::Scope;
use cranelift_entity::EntityRef;
use hashbrown::HashSet;
use rayon::prelude::*;
use std::ops::Range;
use thinweld_bitcode::{GlobalId, GlobalKind, Guid, Index, IndexedDefinition, IndexedModule, Linkage, Module};
use thinweld_ir::SymbolId;

/// Holds what many indexes repeat, worked out once.
pub struct Indexer<'a> {
    program: &'a Program<'a>,
    paths: &'a [String],
    options: &'a Options,
    units: Vec<Listing>,
    /// `None` unless the thin link saw whole modules, so that our back end can take over all that it knew.
    records: Option<carried::Records>,
}

struct Listing {
    hash: [u32; 5],
    /// By global; `None` for what has no summary.
    entries: Vec<Option<Entry>>,
    /// What the definitions mention, one after the other.
    mentions: Vec<(GlobalId, SymbolId)>,
}

struct Entry {
    /// As an importer sees it.
    definition: IndexedDefinition,
    /// A local's GUID before LLVM 18, if any index needs that.
    old_guid: Option<Guid>,
    /// LLVM would turn an import that might have been replaced into a second definition.
    is_replaceable: bool,
    mentions: Range<u32>,
}

impl<'a> Indexer<'a> {
    /// `paths` are where back ends will find the modules.
    pub fn new(program: &'a Program<'a>, paths: &'a [String], options: &'a Options) -> Self {
        let modules = || program.units.values().map(|unit| unit.module);
        let oldest = modules().filter_map(Module::thin_summary_version).min().unwrap_or_default();
        let ids: Vec<UnitId> = program.units.keys().collect();
        let units = ids.into_par_iter().map(|id| program.listing(id, oldest)).collect();
        let records = (!modules().any(Module::is_stand_in)).then(|| carried::Records::of(program));
        Indexer { program, paths, options, units, records }
    }

    /// Also gives the other modules that the index names, in link order.
    pub fn index(&self, id: UnitId) -> (Index, Vec<UnitId>) {
        let unit = &self.program.units[id];
        let version = unit.module.thin_summary_version().unwrap_or_default();
        let mut definitions = Vec::with_capacity(unit.symbols.len() + unit.imports.len());
        let mut list = |definition: IndexedDefinition, old_guid: Option<Guid>| {
            let old_guid = old_guid.filter(|_| Index::has_two_guids(version));
            definitions.push(definition);
            definitions.extend(old_guid.map(|guid| IndexedDefinition { guid, ..definition }));
        };
        for entry in self.units[id.index()].entries.iter().flatten() {
            // An importer may have a private copy of a variable. The original must stay for those that do not.
            let mut definition = entry.definition;
            definition.is_never_written &= definition.linkage.is_local();
            definition.is_never_read &= definition.linkage.is_local();
            list(definition, entry.old_guid);
        }

        let mut imports: Vec<(Location, SymbolId)> = unit.imports.iter().map(|(&symbol, &at)| (at, symbol)).collect();
        imports.sort_unstable_by_key(|(location, _)| (location.unit, location.global));
        let mut decisions = self.records.as_ref().map(|records| Decisions::new(records, self.program, id));
        let mut sources = Vec::new();
        for (Location { unit: source, global }, symbol) in imports {
            let listing = &self.units[source.index()];
            let Some(entry) = &listing.entries[global.index()] else { continue };
            if source != id && sources.last() != Some(&source) {
                sources.push(source);
            }
            let module = if source == id { 0 } else { sources.len() as u32 };
            if source != id && !entry.is_replaceable {
                list(IndexedDefinition { module, ..entry.definition }, entry.old_guid);
            }
            if let Some(decisions) = &mut decisions {
                let mentions = &listing.mentions[entry.mentions.start as usize..entry.mentions.end as usize];
                decisions.add_import(module, (global, symbol), mentions);
            }
        }
        let module =
            |id: &UnitId| IndexedModule { path: self.paths[id.index()].clone(), hash: self.units[id.index()].hash };
        let modules = [id].iter().chain(&sources).map(module).collect();
        let decisions = decisions.map(|decisions| decisions.finish(&unit.virtual_targets));
        let private = carried::seal(self.options, decisions.unwrap_or_default());
        (Index { version, is_skipped: false, modules, definitions, private }, sources)
    }
}

impl Program<'_> {
    fn listing(&self, id: UnitId, oldest_version: u64) -> Listing {
        let (unit, constraints, mut all) = (&self.units[id], self.constraints(id), Vec::new());
        let entry = |global: GlobalId| {
            let (start, guids) =
                (all.len() as u32, unit.summary(global).map(|_| unit.module.guids(global, oldest_version))?);
            all.extend(mentions(unit.summary(global)?).map(|mentioned| (mentioned, unit.symbols[mentioned])));
            Some(Entry {
                definition: self.describe(Location { unit: id, global }, guids[0], &constraints),
                old_guid: guids.get(1).copied(),
                is_replaceable: matches!(unit.module.globals[global].linkage, Linkage::WeakAny | Linkage::LinkOnceAny),
                mentions: start..all.len() as u32,
            })
        };
        // Declarations mostly come last, and need no room then.
        let count =
            unit.module.globals.keys().rposition(|global| unit.summary(global).is_some()).map_or(0, |last| last + 1);
        let entries = unit.module.globals.keys().take(count).map(entry).collect();
        Listing { hash: unit.full_hash, entries, mentions: all }
    }

    fn constraints(&self, id: UnitId) -> Constraints {
        let (unit, mut constraints) = (&self.units[id], Constraints::default());
        for (global_id, global) in unit.module.globals.iter() {
            if global.kind == GlobalKind::Alias {
                constraints.aliased.extend([global_id].into_iter().chain(self.alias_target(id, global_id)));
            }
        }
        if unit.module.globals.values().any(|global| global.name.starts_with(b"\x01")) {
            let mut seen = HashSet::new();
            let repeated: HashSet<_> = unit.symbols.values().filter(|&symbol| !seen.insert(symbol)).collect();
            let spelled_twice = unit.symbols.iter().filter(|(_, symbol)| repeated.contains(symbol));
            constraints.spelled_twice.extend(spelled_twice.map(|(global, _)| global));
        }
        constraints
    }

    pub(super) fn alias_target(&self, unit: UnitId, alias: GlobalId) -> Option<GlobalId> {
        Some(self.units[unit].summary(alias)?.references.first()?.0)
    }

    fn describe(&self, location: Location, guid: Guid, constraints: &Constraints) -> IndexedDefinition {
        let (unit, global) = (&self.units[location.unit], self.global(location));
        let record = &self.symbols[unit.symbols[location.global]];
        let (prevails, scope) = (record.definition == Some(location), Scope::of(global, record));
        let linkage = match global.linkage {
            kept if global.is_reserved() || !global.is_definition => kept,
            Linkage::Internal | Linkage::Private if scope == Scope::Hidden => Linkage::External,
            kept @ (Linkage::Internal | Linkage::Private | Linkage::Common) => kept,
            kept if !prevails && constraints.aliased.contains(&location.global) => kept,
            _ if !prevails => Linkage::AvailableExternally,
            _ if scope == Scope::Local && !constraints.spelled_twice.contains(&location.global) => Linkage::Internal,
            Linkage::LinkOnceAny => Linkage::WeakAny,
            Linkage::LinkOnceOdr => Linkage::WeakOdr,
            kept => kept,
        };
        let target = self.alias_target(location.unit, location.global).filter(|_| global.kind == GlobalKind::Alias);
        IndexedDefinition {
            guid,
            module: 0,
            kind: global.kind,
            target: target.map_or(0, |target| unit.module.guids(target, u64::MAX)[0]),
            instruction_count: unit.summary(location.global).map_or(0, |summary| summary.instruction_count),
            linkage,
            is_live: record.is_live || global.is_reserved() || !global.is_definition,
            is_final: record.is_final,
            is_hidden: prevails && scope == Scope::Hidden,
            is_never_written: prevails && record.is_read_only && !record.may_be_written,
            is_never_read: prevails && record.facts.is_write_only,
        }
    }
}

/// Globals whose linkage LLVM cannot change as freely as we do.
#[derive(Default)]
struct Constraints {
    /// Aliases and their targets must stay definitions.
    aliased: HashSet<GlobalId>,
    /// To LLVM, `foo` and `\01_foo` are unrelated, so it would drop a local `foo` that only the other name uses.
    spelled_twice: HashSet<GlobalId>,
}
