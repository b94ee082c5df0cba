//! What a module's summary says about each definition, so that the thin link needs no bodies.

use crate::bitstream::Fields;
use crate::index::flag;
use crate::module::block;
use crate::{GlobalId, Module, OrDamaged};
use anyhow::Result;
use cranelift_entity::SecondaryMap;

/// From LLVM 10 to LLVM 22; the records that we read are alike in all.
pub(crate) const VERSIONS: std::ops::RangeInclusive<u64> = 7..=12;

/// Among a function's flags, from LLVM 14 on.
const THROWS_OR_CALLS_UNKNOWN: u64 = 3 << 7;

pub(crate) mod code {
    pub const VERSION: u64 = 10;
    /// The records that describe a function, a variable or an alias.
    pub const DEFINITIONS: [u64; 6] = [1, 2, 3, 7, 19, 23];
    /// Type tests that guard something, and checked loads from virtual tables.
    pub const TYPE_CHECKS: [u64; 3] = [11, 13, 15];
    pub const VIRTUAL_CALLS: u64 = 12;
    pub const VIRTUAL_CALL_WITH_CONSTANTS: u64 = 14;
    pub const CLASS_MEMBERS: u64 = 22;
    pub const VIRTUAL_TABLE: u64 = 23;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hotness {
    Unknown,
    Cold,
    Hot,
    Critical,
}

/// What a definition does with a global, other than calling it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Any,
    OnlyLoads,
    OnlyStores,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub instruction_count: u32,
    /// For an alias, its target. The function of a block address is not listed.
    pub references: Vec<(GlobalId, Usage)>,
    pub calls: Vec<(GlobalId, Hotness)>,
    /// The compiler found something in it that is tied to this module.
    pub cannot_be_imported: bool,
    /// A function from which an exception can only come by way of `calls`.
    pub throws_only_through_calls: bool,
}

/// Has an entry for each definition.
pub type Summaries = SecondaryMap<GlobalId, Option<Summary>>;

impl Module<'_> {
    /// The major version of the LLVM that wrote the module.
    pub fn producer_version(&self) -> Option<u32> {
        self.producer.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
    }

    /// `None` unless the module was compiled for ThinLTO, with a summary in a version that we know.
    pub fn thin_summary_version(&self) -> Option<u64> {
        let mut record = Vec::new();
        let code = self.find(block::THIN_SUMMARY)?.next_record(&mut record).ok()??;
        record.first().copied().filter(|version| code == code::VERSION && VERSIONS.contains(version))
    }

    /// Whether the code asks which types a pointer may have, which only the whole program can answer.
    pub fn checks_types(&self) -> Result<bool> {
        if !self.tests_types() {
            return Ok(false);
        }
        let (mut reader, mut record) = (self.find(block::THIN_SUMMARY), Vec::new());
        while let Some(code) = reader.as_mut().map(|reader| reader.next_record(&mut record)).transpose()?.flatten() {
            if code::TYPE_CHECKS.contains(&code) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the module has no summary in a version that we know.
    pub fn summaries(&self) -> Result<Option<Summaries>> {
        let Some(mut reader) = self.find(block::THIN_SUMMARY).or_else(|| self.find(block::FULL_SUMMARY)) else {
            return Ok(None);
        };
        let (mut summaries, mut record) = (Summaries::with_capacity(self.globals.len()), Vec::new());
        let knows_throwing = self.producer_version().is_some_and(|version| version >= 14);
        // Higher numbers name the targets of profiled indirect calls, which no body mentions.
        let global = |&id: &u64| (id < self.own_count.into()).then(|| GlobalId::from_u32(id as u32));
        let plain = |ids: &[u64]| ids.iter().filter_map(global).map(|id| (id, Usage::Any)).collect();
        while let Some(code) = reader.next_record(&mut record)? {
            let mut fields = Fields(&record);
            if code == code::VERSION && !VERSIONS.contains(&fields.next()?) {
                return Ok(None);
            }
            if !code::DEFINITIONS.contains(&code) {
                continue;
            }
            let id = global(&fields.next()?).or_damaged("a summary belongs to no global")?;
            let mut summary =
                Summary { cannot_be_imported: fields.next()? & flag::CANNOT_BE_IMPORTED != 0, ..Summary::default() };
            match code {
                7 => summary.references = plain(fields.take(1)?),
                3 => summary.references = plain(fields.0.get(1..).unwrap_or_default()),
                code::VIRTUAL_TABLE => {
                    let count = fields.take(2)?[1];
                    summary.references = plain(fields.take(count)?);
                }
                _ => {
                    summary.instruction_count = fields.next()? as u32;
                    summary.throws_only_through_calls = fields.next()? & THROWS_OR_CALLS_UNKNOWN == 0 && knows_throwing;
                    let (all, loads, stores) = (fields.next()?, fields.next()?, fields.next()?);
                    let others = all.checked_sub(loads.saturating_add(stores)).or_damaged("a summary is malformed")?;
                    for (count, usage) in [(others, Usage::Any), (loads, Usage::OnlyLoads), (stores, Usage::OnlyStores)]
                    {
                        summary.references.extend(fields.take(count)?.iter().filter_map(global).map(|id| (id, usage)));
                    }
                    for call in fields.0.chunks(if code == 1 { 1 } else { 2 }) {
                        let hotness = match call.get(1).filter(|_| code == 2).map(|flags| flags & 7) {
                            Some(1) => Hotness::Cold,
                            Some(3) => Hotness::Hot,
                            Some(4) => Hotness::Critical,
                            _ => Hotness::Unknown,
                        };
                        summary.calls.extend(global(&call[0]).map(|callee| (callee, hotness)));
                    }
                }
            }
            summaries[id] = Some(summary);
        }
        let others = self.second.as_ref().map(|second| second.summaries()).transpose()?.flatten().unwrap_or_default();
        for (id, mut summary) in others.iter().filter_map(|(id, summary)| Some((id, summary.clone()?))) {
            let mentioned = summary
                .references
                .iter_mut()
                .map(|reference| &mut reference.0)
                .chain(summary.calls.iter_mut().map(|call| &mut call.0));
            mentioned.for_each(|global| *global = self.of_second(*global));
            // No other compiler would look for it there.
            summaries[self.of_second(id)] = Some(Summary { cannot_be_imported: true, ..summary });
        }
        Ok(Some(summaries))
    }
}
