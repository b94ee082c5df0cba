//! The thin link: all decisions that concern more than one module, made from symbol tables and summaries.

pub mod carried;
mod devirtualise;
mod export;
mod imports;
mod liveness;
mod resolve;
mod restore;
mod summarise;
mod unit;
mod unwinding;

use crate::{Input, Options, schedule};
use anyhow::{Context, Result};
use cranelift_entity::{PrimaryMap, entity_impl};
pub use export::Indexer;
pub use imports::import_size;
use rayon::prelude::*;
pub use restore::restore;
use smallvec::SmallVec;
use thinweld_bitcode::{Global, GlobalId, GlobalKind, Identity, Linkage, MangledName, Summary};
use thinweld_codegen::Addressing;
use thinweld_ir::SymbolId;
use thinweld_passes::SymbolFacts;
pub use unit::{Unit, full_hash};

/// Numbers the modules in the order of the inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnitId(u32);
entity_impl!(UnitId, "unit");

impl UnitId {
    /// The module that a back end on its own compiles.
    pub const FIRST: UnitId = UnitId(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub unit: UnitId,
    pub global: GlobalId,
}

/// What the link knows and has decided about a symbol.
#[derive(Default)]
pub struct Record<'a> {
    /// `None` for a local.
    pub name: Option<MangledName<'a>>,
    /// The definition that the link chose, if it is in bitcode. A back end on its own may not have its unit.
    pub definition: Option<Location>,
    /// Every definition in bitcode.
    copies: SmallVec<[Location; 1]>,
    prevailing_unit: Option<UnitId>,
    pub is_visible_outside: bool,
    is_final: bool,
    /// Something that no summary shows may use it.
    pub is_pinned: bool,
    pub is_live: bool,
    /// Code or data that may end up in another module refers to it.
    pub is_shared: bool,
    /// The chosen definition says what the symbol means at run time.
    pub is_reliable: bool,
    /// A variable that keeps its initial value.
    pub is_read_only: bool,
    /// Some copy's address may be compared with that in another image.
    pub must_stay_visible: bool,
    is_mentioned: bool,
    is_thread_local: bool,
    is_non_lazy: bool,
    is_declared_weak: bool,
    is_aliased: bool,
    may_be_read: bool,
    may_be_written: bool,
    pub facts: SymbolFacts,
}

impl Record<'_> {
    pub fn addressing(&self) -> Addressing {
        match self {
            Record { is_thread_local: true, .. } => Addressing::ThreadLocal,
            Record { is_final: true, .. } => Addressing::Direct,
            Record { is_non_lazy: true, .. } => Addressing::NonLazy,
            _ => Addressing::Indirect,
        }
    }
}

/// The result of the thin link. A back end reads only its own unit, the units that it imports from, and the records
/// of the symbols that those name.
pub struct Program<'a> {
    pub units: PrimaryMap<UnitId, Unit<'a>>,
    pub symbols: PrimaryMap<SymbolId, Record<'a>>,
}

pub fn link<'a>(inputs: &'a [Input], options: &Options) -> Result<Program<'a>> {
    let _span = tracing::info_span!("thin link").entered();
    let mut program = Program::read(inputs, options)?;
    program.mark_live();
    program.settle_facts()?;
    if options.level > 0 {
        unwinding::infer(&mut program);
    }
    let units: Vec<UnitId> = program.units.keys().collect();
    let candidates = imports::Candidates::of(&program);
    if options.level > 0 && options.devirtualises {
        devirtualise::decide(&mut program, &candidates)?;
    }
    let imports: Vec<_> =
        units.par_iter().with_max_len(16).map(|&unit| imports::choose(&program, &candidates, unit, options)).collect();
    let units = program.units.values_mut().into_slice();
    units.iter_mut().zip(imports).for_each(|(unit, imports)| unit.imports = imports);
    program.share_what_imports_mention();
    Ok(program)
}

/// Everything that a definition calls or refers to.
pub fn mentions(summary: &Summary) -> impl Iterator<Item = GlobalId> {
    summary.references.iter().map(|reference| reference.0).chain(summary.calls.iter().map(|call| call.0))
}

impl<'a> Program<'a> {
    /// The units and their symbols, with nothing decided.
    fn read(inputs: &'a [Input], options: &Options) -> Result<Self> {
        let files = inputs
            .iter()
            .zip(0..)
            .map(|(input, id)| (input.file.module.bytes.len(), (UnitId::from_u32(id), input.file)));
        let units = schedule::each_module(files, |(id, file)| {
            Unit::read(id, file, options).with_context(|| file.name.clone())
        })?;
        let mut program = Program { units: units.into_iter().collect(), symbols: PrimaryMap::new() };
        program.resolve(inputs)?;
        Ok(program)
    }

    pub fn global(&self, location: Location) -> &Global<'a> {
        &self.units[location.unit].module.globals[location.global]
    }

    /// The name in object files. A local that other modules need gets a suffix that sets it apart.
    pub fn object_name(&self, symbol: SymbolId) -> Vec<u8> {
        let record = &self.symbols[symbol];
        let (None, Some(location)) = (record.name, record.definition) else {
            return record.name.map(MangledName::to_vec).unwrap_or_default();
        };
        let global = self.global(location);
        let mut name = match global.name {
            [] => format!("___unnamed_{}", location.global.as_u32()).into_bytes(),
            _ => global.mangled_name().to_vec(),
        };
        if record.is_shared {
            let [high, low, ..] = self.units[location.unit].full_hash.map(u64::from);
            name.extend(format!(".llvm.{}", high << 32 | low).bytes());
        } else if global.linkage == Linkage::Private {
            name.insert(0, b'l');
        }
        name
    }

    #[tracing::instrument(name = "settle facts", skip_all)]
    fn settle_facts(&mut self) -> Result<()> {
        let settle = |record: &mut Record| {
            let Some(Location { unit, global: id }) = record.definition else {
                record.facts.may_be_null = record.is_declared_weak && !record.is_final;
                if record.facts.may_be_null {
                    record.facts.size = 0;
                }
                return Ok(());
            };
            let unit = &self.units[unit];
            let global = &unit.module.globals[id];
            let is_common = global.linkage == Linkage::Common;
            record.is_final |= !record.is_visible_outside;
            record.is_reliable = match global.linkage {
                Linkage::WeakAny | Linkage::LinkOnceAny => !record.is_visible_outside,
                _ => !is_common,
            };
            if record.is_reliable {
                record.facts = declared_facts(unit, id).with_context(|| unit.name.to_owned())?;
            }
            let is_variable = global.kind == GlobalKind::Variable;
            let is_known = is_variable && record.is_reliable && !global.is_externally_initialised;
            record.is_read_only = is_known && (global.is_constant || !record.may_be_written);
            record.facts.is_write_only = is_known && !record.may_be_read;
            let may_be_merged = global.identity == Identity::Irrelevant && (global.is_constant || !is_variable);
            record.facts.is_distinct = global.kind != GlobalKind::Alias
                && !record.is_aliased
                && !may_be_merged
                && (record.is_reliable || is_common);
            Ok(())
        };
        let records = self.symbols.values_mut().into_slice().par_iter_mut().with_min_len(4096);
        records.with_max_len(1 << 14).map(settle).find_first(Result::is_err).unwrap_or(Ok(()))
    }
}

fn declared_facts(unit: &Unit, global: GlobalId) -> Result<SymbolFacts> {
    let mut facts = SymbolFacts { attributes: unit.module.attributes(global)?, ..SymbolFacts::default() };
    if unit.module.globals[global].kind == GlobalKind::Variable {
        let layout = unit.module.layout(global)?;
        (facts.size, facts.alignment_log2) = (layout.size, layout.alignment_log2);
    }
    Ok(facts)
}
