//! Keeps compiled code between links: each module's object, and the functions that it was made of.
//!
//! An entry is used only if everything that its making depended on is the same, so a link gives the same bytes with the
//! cache and without. Whatever goes wrong with the folder only costs time. `docs/cache.md` is the manual.

mod digest;
mod folder;
mod legend;
mod objects;
mod pack;
mod prune;
mod shape;

use crate::Options;
use crate::thin_link::{Location, Program, UnitId, carried, mentions};
use cranelift_entity::PrimaryMap;
pub use digest::{Digest, Digester};
use folder::{Folder, Kind};
use hashbrown::{HashMap, HashSet};
pub use legend::{Legend, rename};
pub use pack::Pack;
pub use prune::CachePolicy;
use rayon::prelude::*;
pub use shape::{Numbering, Shape};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use thinweld_bitcode::{GlobalId, GlobalKind};
use thinweld_ir::Function;

#[derive(Clone, Debug, Default)]
pub struct CacheOptions {
    /// Without one, nothing is cached.
    pub folder: Option<PathBuf>,
    pub policy: CachePolicy,
}

/// One link's use of the cache.
pub struct Cache<'a> {
    program: &'a Program<'a>,
    folder: Folder,
    records: carried::Records,
    /// Of the compiler and the options.
    setting: Digest,
    modules: PrimaryMap<UnitId, Module>,
    by_lineage: HashMap<Digest, UnitId>,
}

struct Module {
    contents: Digest,
    /// Names the module's pack. It stays the same when the module is edited.
    lineage: Digest,
    shared: OnceLock<PrimaryMap<GlobalId, OnceLock<Option<Box<Shared>>>>>,
}

/// A definition as read, prepared once for all who look into it.
pub struct Shared {
    pub shape: Shape,
    /// Of a function, whose places in the source are entries of `legend`.
    pub body: Option<Arc<Function>>,
    pub legend: Legend,
    /// Of its shape, and of the names that it and its summary mention. `None` if the summary leaves one out.
    named_digest: Option<Digest>,
}

impl<'a> Cache<'a> {
    #[tracing::instrument(name = "open cache", skip_all)]
    pub fn open(program: &'a Program<'a>, options: &Options, path: PathBuf) -> Self {
        let sealed = carried::seal(options, Vec::new());
        let setting = Digester::of((env!("THINWELD_COMPILER_HASH"), options.architecture as u8, sealed));
        let units = program.units.values().as_slice();
        let read = |(unit, lineage): (&crate::thin_link::Unit, Digest)| Module {
            contents: Digester::of(unit.module.bytes),
            lineage,
            shared: OnceLock::new(),
        };
        let modules: Vec<Module> = units.par_iter().zip(lineages(program, setting)).map(read).collect();
        let modules: PrimaryMap<UnitId, Module> = modules.into();
        let by_lineage = modules.iter().map(|(id, module)| (module.lineage, id)).collect();
        let records = carried::Records::of(program);
        Cache { program, folder: Folder::new(path), records, setting, modules, by_lineage }
    }

    pub fn pack(&self, unit: UnitId) -> Pack<'_> {
        Pack::read(&self.folder, self.modules[unit].lineage)
    }

    /// `None` if it cannot be read.
    pub fn shared(&self, Location { unit: id, global }: Location) -> Option<&Shared> {
        let unit = &self.program.units[id];
        let read = || {
            let (shape, body, legend) = if unit.module.globals[global].kind == GlobalKind::Function {
                let mut body = unit.decode_function(global).ok()?;
                let legend = Legend::extract(&mut body, unit.symbols[global]);
                (Shape::of_function(&body), Some(Arc::new(body)), legend)
            } else {
                (Shape::of_data(&*unit.data(global).ok()?), None, Legend::default())
            };
            let listed = unit.summary(global).into_iter().flat_map(mentions).chain([global]);
            let listed: Vec<_> = listed.map(|global| unit.symbols[global]).collect();
            let set: HashSet<_> = listed.iter().collect();
            let named_digest = shape.symbols.iter().all(|symbol| set.contains(symbol)).then(|| {
                let names = shape.symbols.iter().chain(&listed).map(|&symbol| self.program.object_name(symbol));
                Digester::of((shape.digest, names.collect::<Vec<_>>()))
            });
            Some(Box::new(Shared { shape, body, legend, named_digest }))
        };
        let all = self.modules[id].shared.get_or_init(|| unit.symbols.keys().map(|_| OnceLock::new()).collect());
        all[global].get_or_init(read).as_deref()
    }

    #[tracing::instrument(name = "prune cache", skip_all)]
    pub fn prune(&self, policy: &CachePolicy) {
        _ = prune::run(&self.folder, policy);
    }
}

/// A module goes by the last part of its source's name, so that the build may move. Namesakes are counted.
fn lineages(program: &Program, setting: Digest) -> Vec<Digest> {
    let mut sources: Vec<(&[u8], usize)> =
        program.units.values().map(|unit| &unit.module.source_name[..]).zip(0..).collect();
    sources.sort_unstable();
    let (mut lineages, mut counts) = (vec![0; sources.len()], HashMap::new());
    for (source, position) in sources {
        let name = source.rsplit(|&byte| byte == b'/').next();
        lineages[position] = Digester::of((setting, name, *counts.entry(name).and_modify(|n| *n += 1).or_insert(0u32)));
    }
    lineages
}
