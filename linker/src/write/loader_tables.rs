//! Writes the segments, and encodes the pointers in them for the loader.

use super::Image;
use super::contents::Pointers;
use crate::layout::sections::Role;
use crate::program::Value;
use crate::resolve::symbols::SymbolId;
use anyhow::Result;
use rayon::prelude::*;
use thinweld_macho::abi;
use thinweld_macho::fixups::{Bind, chained, classic};

impl<'data> Image<'_, 'data> {
    /// Returns the tables of rebases, binds, weak binds and lazy binds; or chained fixups, in the first.
    pub(super) fn write_segments(&self, file: &mut [u8]) -> Result<[Vec<u8>; 4]> {
        let segments = &self.layout.segments;
        let slots = (self.layout.address_of_role(Role::LazyPointers)..).step_by(8);
        let lazy: Vec<Bind> =
            self.indirections.lazy.iter().zip(slots).map(|(&id, at)| self.bind(&(at, id, 0))).collect();
        let (lazy_table, lazy_records) = classic::lazy_binds(segments, &lazy);
        let Pointers { rebases, binds } = self.write_sections(file, &lazy_records)?;

        let _span = tracing::info_span!("encode fixups").entered();
        let program = self.program;
        if program.config.fixup_chains {
            let coalescing = |pointer: &(u64, SymbolId, i64)| {
                let mut bind = self.bind(pointer);
                if program.is_coalesced(pointer.1) {
                    bind.import.ordinal = abi::BIND_SPECIAL_DYLIB_WEAK_LOOKUP.into();
                }
                bind
            };
            let page_size = program.config.target.architecture.properties().page_size;
            let binds: Vec<Bind> = binds.par_iter().with_min_len(4096).map(coalescing).collect();
            return Ok([chained::encode(file, segments, page_size, &rebases, &binds)?, vec![], vec![], vec![]]);
        }
        let select = |is_wanted: &dyn Fn(SymbolId) -> bool| {
            binds.iter().filter(|pointer| is_wanted(pointer.1)).map(|pointer| self.bind(pointer)).collect()
        };
        let plain = select(&|id| matches!(program.values[id], Value::Import(_)) || !program.is_coalesced(id));
        let overrides = program.symbols.values().filter(|symbol| symbol.is_weak_in_dylib && !symbol.is_weak);
        let overrides: Vec<&[u8]> = overrides.map(|symbol| symbol.name.bytes).collect();
        Ok([
            classic::rebases(segments, &rebases),
            classic::binds(segments, plain),
            classic::weak_binds(segments, select(&|id| program.is_coalesced(id)), &overrides),
            lazy_table,
        ])
    }

    fn bind(&self, &(address, id, addend): &(u64, SymbolId, i64)) -> Bind<'data> {
        Bind { address, import: self.layout.dependencies.import(self.program, id), addend }
    }
}
