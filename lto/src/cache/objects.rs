//! Finds a module's whole object without decoding any of its bodies.
//!
//! The key covers the module's bytes, and what the thin link decided about each symbol that the module or the compiler
//! itself can name. The entry lists the imports that passes really looked into, which must be unchanged, as must the
//! decisions about what they mention. Those imports are decoded only if their module has been edited.

use super::{Cache, Digest, Digester, Kind, Module};
use crate::Bytes;
use crate::thin_link::{Location, UnitId, mentions};
use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use thinweld_bitcode::GlobalId;
use thinweld_ir::{SymbolId, runtime};

/// Follows the object in its entry, and is followed by its own length.
#[derive(Serialize, Deserialize)]
struct Conditions {
    sources: Vec<Source>,
    decisions: Digest,
}

/// A module that imports came from.
#[derive(Serialize, Deserialize)]
struct Source {
    lineage: Digest,
    contents: Digest,
    /// The object has debug information from it, which any edit may change.
    is_described: bool,
    imports: Vec<Import>,
}

#[derive(Serialize, Deserialize)]
struct Import {
    global: u32,
    name: Digest,
    definition: Digest,
}

pub struct ObjectKey {
    unit: UnitId,
    digest: Digest,
}

impl Cache<'_> {
    /// All that a unit's back end can find out about a symbol without looking into its definition.
    fn hash_decisions(&self, id: UnitId, symbol: SymbolId, digester: &mut Digester) {
        let program = self.program;
        let own_global = |location: Location| (location.unit == id).then_some(location.global);
        let import = program.units[id].imports.get(&symbol).map(|&location| {
            let (global, summary) = (program.global(location), program.units[location.unit].summary(location.global));
            let traits =
                (global.kind as u8, global.linkage as u8, global.is_constant, global.is_externally_initialised);
            (own_global(location), summary.map(|summary| summary.instruction_count), traits)
        });
        (self.records.words(symbol), program.symbols[symbol].definition.and_then(own_global), import).hash(digester);
    }

    pub fn object_key(&self, unit: UnitId) -> ObjectKey {
        let mut digester = Digester::default();
        (self.setting, self.modules[unit].contents).hash(&mut digester);
        let library = (0..runtime::NAMES.len() as u32).map(SymbolId::from_u32);
        for symbol in library.chain(self.program.units[unit].symbols.values().copied()) {
            self.hash_decisions(unit, symbol, &mut digester);
        }
        for (slot, &symbol) in &self.program.units[unit].virtual_targets {
            (slot, self.program.object_name(symbol)).hash(&mut digester);
            self.hash_decisions(unit, symbol, &mut digester);
        }
        ObjectKey { unit, digest: digester.digest() }
    }

    /// `None` unless the unit imports just those definitions under their names.
    fn decisions_in(&self, unit: UnitId, sources: &[Source]) -> Option<Digest> {
        let mut digester = Digester::default();
        for Source { lineage, imports, .. } in sources {
            let id = *self.by_lineage.get(lineage)?;
            let source = &self.program.units[id];
            for global in imports.iter().map(|import| GlobalId::from_u32(import.global)) {
                let chosen = self.program.units[unit].imports.get(source.symbols.get(global)?)?;
                (*chosen == Location { unit: id, global }).then_some(())?;
                for named in mentions(source.summary(global)?).chain([global]) {
                    self.hash_decisions(unit, source.symbols[named], &mut digester);
                }
            }
        }
        Some(digester.digest())
    }

    fn name_digest(&self, Location { unit, global }: Location) -> Digest {
        Digester::of(self.program.object_name(self.program.units[unit].symbols[global]))
    }

    /// Brings a source up to date with its edited module, if that has left the imports as they were.
    fn follow_edit(&self, unit: UnitId, source: &mut Source, id: UnitId) -> Option<()> {
        (!source.is_described).then_some(())?;
        let offered = self.program.units[unit].imports.values().filter(|location| location.unit == id);
        let offered: HashMap<Digest, Location> = offered.map(|&it| (self.name_digest(it), it)).collect();
        for import in &mut source.imports {
            let location = *offered.get(&import.name)?;
            (self.shared(location)?.named_digest? == import.definition).then_some(())?;
            import.global = location.global.as_u32();
        }
        source.contents = self.modules[id].contents;
        Some(())
    }

    pub fn find_object(&self, key: &ObjectKey) -> Option<Bytes> {
        let entry = self.folder.read((key.digest, Kind::Object))?;
        let (rest, &length) = entry.split_last_chunk()?;
        let (object, rest) = rest.split_at_checked(rest.len().checked_sub(u32::from_le_bytes(length) as usize)?)?;
        let (mut conditions, mut is_outdated) = (postcard::from_bytes::<Conditions>(rest).ok()?, false);
        for source in &mut conditions.sources {
            let id = *self.by_lineage.get(&source.lineage)?;
            if self.modules[id].contents != source.contents {
                self.follow_edit(key.unit, source, id)?;
                is_outdated = true;
            }
        }
        (self.decisions_in(key.unit, &conditions.sources)? == conditions.decisions).then_some(())?;
        if is_outdated {
            self.write_object(key, object, &conditions);
        }
        // The next edit will want these.
        self.folder.touch((self.modules[key.unit].lineage, Kind::Functions));
        let length = object.len();
        Some(entry.truncated(length))
    }

    /// `opened` are the definitions of other modules that its back end looked into, sorted. `described` are the modules
    /// whose debug information it draws on.
    pub fn keep_object(&self, key: &ObjectKey, object: &[u8], opened: &[Location], described: &HashSet<UnitId>) {
        let import = |&location: &Location| {
            let definition = self.shared(location)?.named_digest?;
            Some(Import { global: location.global.as_u32(), name: self.name_digest(location), definition })
        };
        let source = |group: &[Location]| {
            let (&Module { lineage, contents, .. }, id) = (&self.modules[group[0].unit], group[0].unit);
            let imports = group.iter().map(import).collect::<Option<_>>()?;
            Some(Source { lineage, contents, is_described: described.contains(&id), imports })
        };
        let sources: Option<Vec<_>> = opened.chunk_by(|left, right| left.unit == right.unit).map(source).collect();
        if let Some(sources) = sources
            && let Some(decisions) = self.decisions_in(key.unit, &sources)
        {
            self.write_object(key, object, &Conditions { sources, decisions });
        }
    }

    fn write_object(&self, key: &ObjectKey, object: &[u8], conditions: &Conditions) {
        if let Ok(conditions) = postcard::to_stdvec(conditions) {
            let length = (conditions.len() as u32).to_le_bytes();
            self.folder.write((key.digest, Kind::Object), [object, &conditions, &length]);
        }
    }
}
