//! Finds a module's whole object without decoding a body.
//!
//! The key covers the module's bytes, and what the thin link decided about each symbol that the module or the compiler
//! itself can name. The entry lists the imports that passes really looked into. Their modules must be unchanged, and so
//! must the decisions about what they mention.

use super::{Cache, Digest, Digester, Kind};
use crate::Bytes;
use crate::thin_link::{Location, UnitId, mentions};
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use thinweld_bitcode::GlobalId;
use thinweld_ir::{SymbolId, runtime};

/// Follows the object in its entry, and is followed by its own length.
#[derive(Serialize, Deserialize)]
struct Conditions {
    /// The digest of a module's bytes, and globals of it.
    imports: Vec<(Digest, Vec<u32>)>,
    decisions: Digest,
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
        ObjectKey { unit, digest: digester.digest() }
    }

    /// `None` unless the unit imports just those definitions under their names.
    fn decisions_in(&self, unit: UnitId, imports: &[(Digest, Vec<u32>)]) -> Option<Digest> {
        let mut digester = Digester::default();
        for (contents, globals) in imports {
            let id = (*self.by_contents.get(contents)?)?;
            let source = &self.program.units[id];
            for global in globals.iter().copied().map(GlobalId::from_u32) {
                let chosen = self.program.units[unit].imports.get(source.symbols.get(global)?)?;
                (*chosen == Location { unit: id, global }).then_some(())?;
                for named in mentions(source.summary(global)?).chain([global]) {
                    self.hash_decisions(unit, source.symbols[named], &mut digester);
                }
            }
        }
        Some(digester.digest())
    }

    pub fn find_object(&self, key: &ObjectKey) -> Option<Bytes> {
        let entry = self.folder.read((key.digest, Kind::Object))?;
        let (rest, &length) = entry.split_last_chunk()?;
        let (object, conditions) =
            rest.split_at_checked(rest.len().checked_sub(u32::from_le_bytes(length) as usize)?)?;
        let (length, Conditions { imports, decisions }) = (object.len(), postcard::from_bytes(conditions).ok()?);
        (self.decisions_in(key.unit, &imports)? == decisions).then_some(())?;
        // The next edit will want these.
        self.folder.touch((self.modules[key.unit].lineage, Kind::Functions));
        Some(entry.truncated(length))
    }

    /// `opened` are the definitions of other modules that its back end looked into, sorted.
    pub fn keep_object(&self, key: &ObjectKey, object: &[u8], opened: &[Location]) {
        let list = |group: &[Location]| {
            (self.modules[group[0].unit].contents, group.iter().map(|location| location.global.as_u32()).collect())
        };
        let imports: Vec<_> = opened.chunk_by(|left, right| left.unit == right.unit).map(list).collect();
        if opened.iter().all(|&location| self.shared(location).is_none_or(|shared| shared.is_summarised))
            && let Some(decisions) = self.decisions_in(key.unit, &imports)
            && let Ok(conditions) = postcard::to_stdvec(&Conditions { imports, decisions })
        {
            let length = (conditions.len() as u32).to_le_bytes();
            self.folder.write((key.digest, Kind::Object), [object, &conditions, &length]);
        }
    }
}
