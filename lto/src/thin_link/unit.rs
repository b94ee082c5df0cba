//! One module's share of the link.

use super::{Location, UnitId, summarise};
use crate::{BitcodeFile, Options};
use anyhow::{Context, Result, ensure};
use cranelift_entity::PrimaryMap;
use hashbrown::HashMap;
use std::sync::{Arc, OnceLock};
use thinweld_bitcode::{GlobalId, GlobalKind, Module, Summaries, Summary, VirtualTargets};
use thinweld_ir::{Data, Function, SymbolId};
use twox_hash::XxHash3_64;

pub struct Unit<'a> {
    pub id: UnitId,
    pub name: &'a str,
    pub module: &'a Module<'a>,
    pub symbols: PrimaryMap<GlobalId, SymbolId>,
    /// Definitions that may be looked into and are not compiled here: those of other modules, and this module's
    /// copies of what prevails elsewhere.
    pub imports: HashMap<SymbolId, Location>,
    /// Each is among `symbols` or `imports`.
    pub virtual_targets: VirtualTargets,
    /// Its first two words set this module's promoted locals apart from those of others.
    pub full_hash: [u32; 5],
    /// What the linker must not strip; sorted.
    pub used: Vec<GlobalId>,
    /// Globals with uses that no summary shows; sorted.
    pub(super) pinned: Vec<GlobalId>,
    /// With their priorities, in that order.
    pub constructors: Vec<(u32, GlobalId)>,
    pub destructors: Vec<(u32, GlobalId)>,
    summaries: Summaries,
    shared: PrimaryMap<GlobalId, OnceLock<Shared>>,
}

/// A definition as read, decoded once for all who want it.
enum Shared {
    Function(Arc<Function>),
    Data(Arc<Data>),
    /// The module that needs it compiled reports why.
    Unreadable,
}

impl<'a> Unit<'a> {
    pub(super) fn read(id: UnitId, file: &'a BitcodeFile, options: &Options) -> Result<Self> {
        let _span = tracing::info_span!("read summary", module = %file.name).entered();
        let module = &file.module;
        ensure!(file.architecture == options.architecture, "it was compiled for `{}`", module.triple);
        module.prepare()?;
        let is_complete = |summaries: &Summaries| {
            module
                .globals
                .iter()
                .all(|(id, global)| !global.is_definition || global.is_reserved() || summaries[id].is_some())
        };
        let summaries = match module.summaries()?.filter(is_complete) {
            Some(summaries) => summaries,
            None => summarise::from_bodies(module)?,
        };
        let mut used = module.used("llvm.used")?;
        used.sort_unstable();
        let mut unit = Unit {
            id,
            name: &file.name,
            module,
            symbols: PrimaryMap::new(),
            imports: HashMap::new(),
            virtual_targets: VirtualTargets::new(),
            full_hash: full_hash(module),
            used,
            pinned: module.used("llvm.compiler.used")?,
            constructors: module.structors("llvm.global_ctors")?,
            destructors: module.structors("llvm.global_dtors")?,
            summaries,
            shared: module.globals.values().map(|_| OnceLock::new()).collect(),
        };
        unit.pinned.extend(unit.always_needed().collect::<Vec<_>>());
        unit.pinned.sort_unstable();
        Ok(unit)
    }

    pub fn summary(&self, global: GlobalId) -> Option<&Summary> {
        self.summaries[global].as_ref()
    }

    pub fn section(&self, global: GlobalId) -> Option<&'a str> {
        Some(&self.module.sections[self.module.globals[global].section? as usize])
    }

    pub(super) fn is_pinned(&self, global: GlobalId) -> bool {
        self.pinned.binary_search(&global).is_ok()
    }

    /// A program can find a variable through its section alone.
    fn always_needed(&self) -> impl Iterator<Item = GlobalId> {
        let is_in_section = |&id: &GlobalId| {
            let global = &self.module.globals[id];
            global.kind == GlobalKind::Variable
                && global.is_definition
                && self.section(id).is_some_and(|section| section != "llvm.metadata")
        };
        let structors = self.constructors.iter().chain(&self.destructors).map(|entry| entry.1);
        self.used.iter().copied().chain(structors).chain(self.module.globals.keys().filter(is_in_section))
    }

    /// How errors name a global.
    pub fn describe(&self, global: GlobalId) -> String {
        describe(self.module, global)
    }

    /// For whoever imports it, and so knows nothing about its virtual calls.
    pub fn decode_function(&self, global: GlobalId) -> Result<Function> {
        self.decode(global, None)
    }

    /// For the module's own back end.
    pub fn decode_devirtualised(&self, global: GlobalId) -> Result<Function> {
        self.decode(global, Some(&self.virtual_targets))
    }

    fn decode(&self, global: GlobalId, targets: Option<&VirtualTargets>) -> Result<Function> {
        self.module
            .function(global, &self.symbols, Some(self.id.as_u32()), targets)
            .with_context(|| self.describe(global))
    }

    /// The body as read.
    pub fn shared_function(&self, global: GlobalId) -> Option<Arc<Function>> {
        let read = || self.decode_function(global).map_or(Shared::Unreadable, |body| Shared::Function(Arc::new(body)));
        if let Shared::Function(body) = self.shared[global].get_or_init(read) { Some(body.clone()) } else { None }
    }

    pub fn data(&self, global: GlobalId) -> Result<Arc<Data>> {
        let read = || self.module.data(global, &self.symbols).map(Arc::new).with_context(|| self.describe(global));
        match self.shared[global].get_or_init(|| read().map_or(Shared::Unreadable, Shared::Data)) {
            Shared::Data(data) => Ok(data.clone()),
            _ => read(),
        }
    }
}

/// The hash that the compiler stored, or else one of our own.
pub fn full_hash(module: &Module) -> [u32; 5] {
    module.hash.filter(|&hash| hash != [0; 5]).unwrap_or_else(|| {
        let hash = XxHash3_64::oneshot(module.bytes);
        [(hash >> 32) as u32, hash as u32, 0, 0, 0]
    })
}

pub fn describe(module: &Module, global: GlobalId) -> String {
    let global = &module.globals[global];
    let kind = match global.kind {
        GlobalKind::Function => "function",
        GlobalKind::Variable => "variable",
        GlobalKind::Alias => "alias",
    };
    format!("in {kind} `{}`", String::from_utf8_lossy(global.name.strip_prefix(b"\x01").unwrap_or(global.name)))
}
