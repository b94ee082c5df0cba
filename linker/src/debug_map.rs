//! The debug map. DWARF stays in the objects; stabs in the symbol table name each object, and say where its functions
//! and variables went.
//!
//! An object's time is always given as zero, which debuggers take as matching, so that the output depends on the
//! contents of the inputs alone.

use crate::program::{AtomId, Program, Unit, Value};
use crate::resolve::Home;
use rayon::prelude::*;
use std::os::unix::ffi::OsStrExt;
use thinweld_macho::abi;
use thinweld_macho::header::SymbolEntry;
use thinweld_macho::object_file::{Origin, SymbolKind, is_code};

/// The section's number and the address of an atom that is in the output.
pub type Locate<'a> = &'a (dyn Fn(AtomId) -> Option<(u8, u64)> + Sync);

/// An object with debug information, or one that `-r` has joined into the unit.
pub struct Source<'link, 'data> {
    unit: &'link Unit<'data>,
    /// With a slash at its end.
    folder: Vec<u8>,
    file: &'link [u8],
    object_path: Vec<u8>,
    origin: Option<Origin<'data>>,
}

fn stab(kind: u8, name: &[u8], section: u8, value: u64) -> SymbolEntry<'_> {
    SymbolEntry { name, kind, section, description: 0, value }
}

/// Those of each unit.
pub fn sources<'link, 'data>(program: &'link Program<'data>) -> Vec<Vec<Source<'link, 'data>>> {
    let options = &program.config.options;
    if options.no_debug_map {
        return program.units.iter().map(|_| Vec::new()).collect();
    }
    let current = std::env::current_dir().unwrap_or_default();
    let with_slash = current.join("");
    let prefix = match options.debug_map_prefix.as_deref() {
        Some("." | "./") => with_slash.as_os_str().as_bytes(),
        given => given.unwrap_or_default().as_bytes(),
    };
    let source = |unit: &'link Unit<'data>| {
        let [folder, file] = unit.object.source_file()?;
        let (folder, file) = match file.iter().rposition(|&byte| byte == b'/').filter(|_| file.starts_with(b"/")) {
            Some(slash) => (&file[..slash], &file[slash + 1..]),
            // An empty name would end the object's entries.
            None => (folder, if file.is_empty() { unit.name.as_bytes() } else { file }),
        };
        let path = match &unit.home {
            Home::Input => current.join(&unit.name),
            Home::Kept(path) => current.join(path),
            Home::Memory => return None,
        };
        let path: std::path::PathBuf = path.components().collect();
        let path = path.as_os_str().as_bytes();
        let folder = [folder.strip_suffix(b"/").unwrap_or(folder), b"/"].concat();
        Some(Source {
            unit,
            folder,
            file,
            object_path: path.strip_prefix(prefix).unwrap_or(path).to_vec(),
            origin: None,
        })
    };
    let joined = |unit: &'link Unit<'data>| {
        unit.object.origins().into_iter().map(move |origin| {
            let object_path = origin.object.strip_prefix(prefix).unwrap_or(origin.object).to_vec();
            Source { unit, folder: origin.folder.to_vec(), file: origin.file, object_path, origin: Some(origin) }
        })
    };
    program.units.par_iter().map(|unit| source(unit).into_iter().chain(joined(unit)).collect()).collect()
}

pub fn swift_modules<'a>(program: &'a Program) -> impl Iterator<Item = SymbolEntry<'a>> {
    let options = &program.config.options;
    let carried = program.units.iter().flat_map(|unit| unit.object.swift_modules());
    let modules = options.swift_modules.iter().map(|path| path.as_bytes()).chain(carried);
    modules.filter(|_| !options.no_debug_map).map(|path| stab(abi::N_AST, path, abi::NO_SECT, 0))
}

/// With each stab comes the entry of the unit's symbol table whose name it has, if any.
pub fn visit_stabs<'a>(
    program: &Program,
    source: &'a Source,
    locate: Locate,
    mut visit: impl FnMut(SymbolEntry<'a>, Option<u32>),
) {
    let unit = source.unit;
    let subtype = program.config.target.architecture.properties().cpu_subtype as u8;
    visit(stab(abi::N_SO, &source.folder, abi::NO_SECT, 0), None);
    visit(stab(abi::N_SO, source.file, abi::NO_SECT, 0), None);
    visit(SymbolEntry { description: 1, ..stab(abi::N_OSO, &source.object_path, subtype, 0) }, None);
    for label in source.origin.as_ref().map_or_else(|| unit.object.labels(), |origin| origin.labels.clone()) {
        let atom = unit.atom_id(label.place.atom);
        let Some((section, start)) = locate(atom) else { continue };
        let is_left_out = program.folded[atom].is_some() && !program.config.options.map_folded_functions;
        if is_left_out || !program.prevails(unit, label.index) {
            continue;
        }
        let symbol = &unit.object.symbols[label.index as usize];
        let (name, address) = (symbol.name.bytes, start + label.place.offset);
        if is_code(program.section_of(atom).flags) {
            visit(stab(abi::N_FUN, name, section, address), Some(label.index));
            visit(stab(abi::N_FUN, b"", abi::NO_SECT, label.size), None);
        } else if unit.globals[label.index as usize].expand().is_some_and(|id| program.symbols[id].is_exported) {
            visit(stab(abi::N_GSYM, name, abi::NO_SECT, 0), Some(label.index));
        } else {
            visit(stab(abi::N_STSYM, name, section, address), Some(label.index));
        }
    }
    let commons =
        (0..).zip(&unit.object.symbols).filter(|(_, symbol)| matches!(symbol.kind, SymbolKind::Common { .. }));
    let commons: Vec<u32> = source
        .origin
        .as_ref()
        .map_or_else(|| commons.map(|(index, _)| index).collect(), |origin| origin.commons.clone());
    for index in commons {
        let (symbol, global) = (&unit.object.symbols[index as usize], unit.globals[index as usize]);
        let is_placed = |id| matches!(program.values[id], Value::Atom(atom, _) if locate(atom).is_some());
        if program.config.is_relocatable() || global.expand().is_some_and(is_placed) {
            visit(stab(abi::N_GSYM, symbol.name.bytes, abi::NO_SECT, 0), None);
        }
    }
    visit(stab(abi::N_SO, b"", 1, 0), None);
}
