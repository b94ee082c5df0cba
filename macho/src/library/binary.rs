//! Reads the interface of a linked image.

use super::{Export, Library};
use crate::container::read_header;
use crate::{Deployment, Platform, Target, Version, abi, export_trie};
use anyhow::{Context, Result, ensure};
use object::LittleEndian as LE;
use object::read::ReadRef;
use object::read::macho::{LoadCommandVariant, MachHeader, Nlist, SymbolTable};

impl Library {
    /// Reads a dylib, or the executable that will load a bundle. An indirect one is there because another names it.
    pub fn parse(data: &[u8], target: &Target, is_indirect: bool) -> Result<Self> {
        let header = read_header(data, target.architecture)?;
        let mut library = Library {
            is_extension_safe: header.flags(LE) & abi::MH_APP_EXTENSION_SAFE != 0,
            is_dead_strippable: header.flags(LE) & abi::MH_DEAD_STRIPPABLE_DYLIB != 0,
            ..Library::default()
        };
        let mut trie = None;
        let mut table = SymbolTable::default();
        let mut deployments = Vec::new();
        let mut commands = header.load_commands(LE, data, 0)?;
        while let Some(command) = commands.next()? {
            let text = |offset| command.string(LE, offset).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            match command.variant()? {
                LoadCommandVariant::IdDylib(id) => {
                    library.install_name = text(id.dylib.name)?;
                    library.current_version = Version(id.dylib.current_version.get(LE));
                    library.compatibility_version = Version(id.dylib.compatibility_version.get(LE));
                }
                LoadCommandVariant::Dylib(dependency) if command.cmd() == abi::LC_REEXPORT_DYLIB => {
                    library.reexports.push(text(dependency.dylib.name)?);
                }
                LoadCommandVariant::Dylib(dependency) => library.dependencies.push(text(dependency.dylib.name)?),
                LoadCommandVariant::SubFramework(parent) => library.umbrella = Some(text(parent.umbrella)?),
                LoadCommandVariant::SubClient(allowed) => library.allowable_clients.push(text(allowed.client)?),
                LoadCommandVariant::Rpath(rpath) => library.rpaths.push(text(rpath.path)?),
                LoadCommandVariant::DyldInfo(info) => trie = Some((info.export_off.get(LE), info.export_size.get(LE))),
                LoadCommandVariant::LinkeditData(range) if command.cmd() == abi::LC_DYLD_EXPORTS_TRIE => {
                    trie = Some((range.dataoff.get(LE), range.datasize.get(LE)));
                }
                LoadCommandVariant::Symtab(symtab) => table = symtab.symbols::<abi::MachHeader64<LE>, _>(LE, data)?,
                _ => deployments.extend(Deployment::read(command, header.cputype(LE))?),
            }
        }
        let is_for_macos = deployments.iter().any(|built| built.platform == Platform::MACOS);
        if !(is_indirect && is_for_macos && target.borrows_from_macos(&library.install_name)) {
            target.check_platforms(&deployments)?;
        }
        let is_executable = header.filetype(LE) == abi::MH_EXECUTE;
        ensure!(is_executable || !library.install_name.is_empty(), "the dylib has no install name");

        if let Some((offset, size)) = trie {
            let bytes = data.read_bytes_at(offset.into(), size.into());
            export_trie::read(bytes.ok().context("the export trie lies outside the file")?, |name, flags| {
                let weak_definition = flags & abi::EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION != 0;
                let kind = flags & abi::EXPORT_SYMBOL_FLAGS_KIND_MASK;
                let thread_local = kind == abi::EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL;
                library.add_symbol("", name, Export { weak_definition, thread_local, weak_import: false });
            })?;
        }
        let is_flat = header.flags(LE) & abi::MH_TWOLEVEL == 0;
        for symbol in table.iter().filter(|symbol| symbol.n_type & (abi::N_STAB | abi::N_EXT) == abi::N_EXT) {
            let description = symbol.n_desc(LE);
            if symbol.is_undefined() {
                if is_flat || (description >> 8) as u8 == abi::DYNAMIC_LOOKUP_ORDINAL {
                    library.flat_imports.push(symbol.name(LE, table.strings())?.to_vec());
                }
            } else if trie.is_none() {
                let export = Export { weak_definition: description & abi::N_WEAK_DEF != 0, ..Export::default() };
                library.add_symbol("", symbol.name(LE, table.strings())?, export);
            }
        }
        library.apply_directives(target);
        Ok(library)
    }
}
