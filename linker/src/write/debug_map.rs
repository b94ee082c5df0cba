//! The debug map. DWARF stays in the objects; stabs in the symbol table name each object, and say where its functions
//! and variables went.
//!
//! An object's time is always given as zero, which debuggers take as matching, so that the output depends on the
//! contents of the inputs alone.

use super::Image;
use crate::program::Unit;
use rayon::prelude::*;
use std::os::unix::ffi::OsStrExt;
use thinweld_macho::abi;
use thinweld_macho::header::SymbolEntry;
use thinweld_macho::object_file::is_code;

/// An object with debug information.
pub(super) struct Source<'link, 'data> {
    unit: &'link Unit<'data>,
    /// With a slash at its end.
    folder: Vec<u8>,
    file: &'link [u8],
    object_path: Vec<u8>,
}

fn stab(kind: u8, name: &[u8], section: u8, value: u64) -> SymbolEntry<'_> {
    SymbolEntry { name, kind, section, description: 0, value }
}

impl<'link, 'data> Image<'link, 'data> {
    pub(super) fn debug_sources(&self) -> Vec<Source<'link, 'data>> {
        let options = &self.program.config.options;
        if options.no_debug_map {
            return Vec::new();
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
            let path: std::path::PathBuf = current.join(&unit.name).components().collect();
            let path = path.as_os_str().as_bytes();
            let folder = [folder.strip_suffix(b"/").unwrap_or(folder), b"/"].concat();
            Some(Source { unit, folder, file, object_path: path.strip_prefix(prefix).unwrap_or(path).to_vec() })
        };
        self.program.units.par_iter().filter_map(source).collect()
    }

    pub(super) fn add_debug_map<'a>(&'a self, entries: &mut Vec<SymbolEntry<'a>>, sources: &'a [Source]) {
        let options = &self.program.config.options;
        let modules = options.swift_modules.iter().filter(|_| !options.no_debug_map);
        entries.extend(modules.map(|path| stab(abi::N_AST, path.as_bytes(), abi::NO_SECT, 0)));
        entries.par_extend(sources.par_iter().flat_map_iter(|source| self.stabs_of(source)));
    }

    fn stabs_of<'a>(&self, source: &'a Source) -> Vec<SymbolEntry<'a>> {
        let (program, unit) = (self.program, source.unit);
        let subtype = program.config.target.architecture.properties().cpu_subtype as u8;
        let mut stabs = vec![
            stab(abi::N_SO, &source.folder, abi::NO_SECT, 0),
            stab(abi::N_SO, source.file, abi::NO_SECT, 0),
            SymbolEntry { description: 1, ..stab(abi::N_OSO, &source.object_path, subtype, 0) },
        ];
        for label in unit.object.labels() {
            let atom = unit.atom_id(label.place.atom);
            let section = self.layout.placements[atom].section;
            if section == 0 || program.folded.contains_key(&atom) || !program.prevails(unit, label.index) {
                continue;
            }
            let symbol = &unit.object.symbols[label.index as usize];
            let (name, address) = (symbol.name.bytes, self.layout.address(unit.value_at(label.place)));
            if is_code(program.section_of(atom).flags) {
                stabs.extend([
                    stab(abi::N_FUN, name, section, address),
                    stab(abi::N_FUN, b"", abi::NO_SECT, label.size),
                ]);
            } else if unit.globals[label.index as usize].expand().is_some_and(|id| program.symbols[id].is_exported) {
                stabs.push(stab(abi::N_GSYM, name, abi::NO_SECT, 0));
            } else {
                stabs.push(stab(abi::N_STSYM, name, section, address));
            }
        }
        let is_common = |kind| matches!(kind, thinweld_macho::object_file::SymbolKind::Common { .. });
        for (symbol, global) in unit.object.symbols.iter().zip(&unit.globals).filter(|(s, _)| is_common(s.kind)) {
            if global.expand().is_some_and(|id| self.layout.address(program.values[id]) != 0) {
                stabs.push(stab(abi::N_GSYM, symbol.name.bytes, abi::NO_SECT, 0));
            }
        }
        stabs.push(stab(abi::N_SO, b"", 1, 0));
        stabs
    }
}
