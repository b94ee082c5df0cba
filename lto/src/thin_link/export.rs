//! Puts the thin link's decisions about one module into an index.

use super::{Location, Program, UnitId, carried};
use crate::Options;
use crate::backend::Scope;
use hashbrown::HashSet;
use thinweld_bitcode::{GlobalId, GlobalKind, Index, IndexedDefinition, IndexedModule, Linkage};

impl Program<'_> {
    /// Also gives the other modules that the index names, in link order. `is_exact` says that the thin link saw whole
    /// modules, so that our back end can take over all that it knew.
    pub fn index(&self, id: UnitId, paths: &[String], options: &Options, is_exact: bool) -> (Index, Vec<UnitId>) {
        let unit = &self.units[id];
        let version = unit.module.thin_summary_version().unwrap_or_default();
        let mut imports: Vec<Location> = unit.imports.values().copied().collect();
        imports.sort_unstable_by_key(|location| (location.unit, location.global));
        let mut sources: Vec<UnitId> = imports.iter().map(|import| import.unit).filter(|&from| from != id).collect();
        sources.dedup();

        let constraints = self.constraints(id);
        let mut definitions = Vec::new();
        for global in unit.module.globals.keys().filter(|&global| unit.summary(global).is_some()) {
            self.list(&mut definitions, Location { unit: id, global }, 0, version, &constraints);
        }
        for &import in &imports {
            // LLVM would turn an import that might have been replaced into a second definition.
            let is_replaceable = matches!(self.global(import).linkage, Linkage::WeakAny | Linkage::LinkOnceAny);
            if let (Ok(position), false) = (sources.binary_search(&import.unit), is_replaceable) {
                self.list(&mut definitions, import, position as u32 + 1, version, &Constraints::default());
            }
        }
        let module =
            |&id: &UnitId| IndexedModule { path: paths[id.0 as usize].clone(), hash: self.units[id].full_hash };
        let modules = [id].iter().chain(&sources).map(module).collect();
        let decisions = is_exact.then(|| carried::encode_decisions(self, id, &sources, &imports));
        let private = carried::seal(options, decisions.unwrap_or_default());
        (Index { version, is_skipped: false, modules, definitions, private }, sources)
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

    fn list(
        &self,
        definitions: &mut Vec<IndexedDefinition>,
        location: Location,
        module: u32,
        version: u64,
        constraints: &Constraints,
    ) {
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
        // An importer may have a private copy. The original must stay for those that do not.
        let may_be_local = prevails && (module != 0 || linkage.is_local());
        let definition = IndexedDefinition {
            guid: 0,
            module,
            kind: global.kind,
            target: target.map_or(0, |target| unit.module.guids(target, version)[0]),
            instruction_count: unit.summary(location.global).map_or(0, |summary| summary.instruction_count),
            linkage,
            is_live: record.is_live || global.is_reserved() || !global.is_definition,
            is_final: record.is_final,
            is_hidden: prevails && scope == Scope::Hidden,
            is_never_written: may_be_local && record.is_read_only && !record.may_be_written,
            is_never_read: may_be_local && record.facts.is_write_only,
        };
        let guids = unit.module.guids(location.global, version);
        definitions.extend(guids.into_iter().map(|guid| IndexedDefinition { guid, ..definition }));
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
