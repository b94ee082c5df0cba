//! Chooses the libraries that the image loads, and numbers them.

use crate::indirections::Indirections;
use crate::input::dylibs::DylibId;
use crate::options::Mode;
use crate::program::{Program, Value};
use crate::resolve::symbols::{Reference, SymbolId};
use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use thinweld_macho::{abi, fixups};

pub struct Dependencies {
    /// The kind of each load command, and its library.
    pub commands: Vec<(u32, DylibId)>,
    ordinals: SecondaryMap<DylibId, i32>,
}

/// Whether the image can run when the library lacks the symbol.
fn is_weak_import(program: &Program, id: SymbolId) -> bool {
    let Value::Import(import) = program.values[id] else { return false };
    let modes = import.dylib.map_or(&[][..], |dylib| &program.dylibs.all[dylib].modes);
    program.symbols[id].reference == Reference::Weak || import.export.weak_import || modes.contains(&Mode::Weak)
}

impl Dependencies {
    pub fn new(program: &Program, indirections: &Indirections) -> Self {
        // For each library that supplies symbols, whether all of them are weak imports.
        let mut used: IndexMap<DylibId, bool> = IndexMap::new();
        for &id in &indirections.imports {
            if let Value::Import(import) = program.values[id]
                && let Some(dylib) = import.dylib
            {
                *used.entry(dylib).or_insert(true) &= is_weak_import(program, id);
            }
        }

        let mut ordinals = SecondaryMap::new();
        let mut by_name: IndexMap<&str, Vec<DylibId>> = IndexMap::new();
        for id in program.dylibs.named().chain(used.keys().copied()) {
            let dylib = &program.dylibs.all[id];
            let name = &dylib.library.install_name;
            let is_kept_unused = |&mode: &Mode| match mode {
                Mode::Needed | Mode::Reexport => true,
                Mode::AutoLink => false,
                _ if dylib.library.is_dead_strippable => false,
                // The loader refuses an image that does not load libSystem.
                _ => !program.config.options.dead_strip_dylibs || name.starts_with("/usr/lib/libSystem."),
            };
            // An app that is built for debugging has its code in a dylib, which its tests name as their loader.
            if dylib.modes.contains(&Mode::BundleLoader) && name.is_empty() {
                ordinals[id] = abi::BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE.into();
            } else if used.contains_key(&id) || dylib.modes.iter().any(is_kept_unused) {
                let entry = by_name.entry(name);
                ordinals[id] = entry.index() as i32 + 1;
                entry.or_default().push(id);
            }
        }

        let command = |dylibs: &Vec<DylibId>| {
            let has = |mode| dylibs.iter().any(|&id| program.dylibs.all[id].modes.contains(&mode));
            let only_weak_imports = dylibs.iter().filter_map(|id| used.get(id)).min() == Some(&true);
            let kind = match () {
                _ if has(Mode::Reexport) => abi::LC_REEXPORT_DYLIB,
                _ if has(Mode::Upward) => abi::LC_LOAD_UPWARD_DYLIB,
                _ if has(Mode::Weak) || only_weak_imports => abi::LC_LOAD_WEAK_DYLIB,
                _ => abi::LC_LOAD_DYLIB,
            };
            (kind, dylibs[0])
        };
        Self { commands: by_name.values().map(command).collect(), ordinals }
    }

    pub fn ordinal(&self, dylib: DylibId) -> i32 {
        self.ordinals[dylib]
    }

    /// How the loader is to find a bound symbol, leaving coalescing aside.
    pub fn import<'data>(&self, program: &Program<'data>, id: SymbolId) -> fixups::Import<'data> {
        let dylib = if let Value::Import(import) = program.values[id] { import.dylib } else { None };
        let dylib = dylib.filter(|_| !program.config.options.flat_namespace);
        let is_own = !program.config.options.flat_namespace && !matches!(program.values[id], Value::Import(_));
        let special = if is_own { abi::BIND_SPECIAL_DYLIB_SELF } else { abi::BIND_SPECIAL_DYLIB_FLAT_LOOKUP };
        fixups::Import {
            name: program.symbols[id].name,
            ordinal: dylib.map_or(special.into(), |dylib| self.ordinals[dylib]),
            weak_reference: is_weak_import(program, id),
        }
    }
}
