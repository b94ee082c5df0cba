//! The header's flags and load commands.

use super::Image;
use crate::options::OutputKind;
use crate::program::Value;
use thinweld_macho::abi;
use thinweld_macho::header::{Extent, HeaderWriter, Segment};

/// What the header says about `__LINKEDIT`, which is made after room for the header has been set aside.
#[derive(Default)]
pub struct Trailer {
    pub size: u64,
    /// Rebases, binds, weak binds and lazy binds; or chained fixups alone.
    pub fixups: [Extent; 4],
    pub exports: Extent,
    pub function_starts: Extent,
    pub data_in_code: Extent,
    pub symbols: Extent,
    pub indirect_symbols: Extent,
    pub strings: Extent,
    pub signature: Extent,
    /// Local, exported and imported.
    pub symbol_counts: [u32; 3],
    pub defines_weak: bool,
    pub uuid: [u8; 16],
}

impl Image<'_, '_> {
    pub(super) fn header(&self, trailer: &Trailer) -> Vec<u8> {
        let config = self.program.config;
        let file_type = match config.options.kind {
            OutputKind::Executable => abi::MH_EXECUTE,
            OutputKind::Dylib => abi::MH_DYLIB,
            OutputKind::Bundle => abi::MH_BUNDLE,
            OutputKind::Object => abi::MH_OBJECT,
        };
        let mut writer = HeaderWriter::new(config.target.architecture.properties(), file_type, self.flags(trailer));
        self.put_segments(&mut writer, trailer);
        if config.options.kind == OutputKind::Dylib {
            let (current, compatibility) = (config.options.current_version, config.options.compatibility_version);
            writer.dylib(abi::LC_ID_DYLIB, &config.install_name(), current, compatibility);
        }
        self.put_tables(&mut writer, trailer);
        if config.is_executable() {
            writer.path(abi::LC_LOAD_DYLINKER, "/usr/lib/dyld");
        }
        if !config.options.no_uuid {
            writer.uuid(trailer.uuid);
        }
        self.put_versions(&mut writer);
        if let Some(entry) = self.program.entry {
            let address = match self.program.values[entry] {
                Value::Import(_) => self.layout.stub_address(config, self.indirections, entry),
                value => self.layout.address(value),
            };
            writer.main(address.wrapping_sub(self.layout.base), config.options.image.stack_size);
        }
        if config.encryptable {
            let [offset, size] = self.layout.encrypted_range(config.target.architecture.properties().page_size);
            writer.words(abi::LC_ENCRYPTION_INFO_64, &[offset, size, 0, 0]);
        }
        for &(kind, dylib) in &self.layout.dependencies.commands {
            let library = &self.program.dylibs.all[dylib].library;
            writer.dylib(kind, &library.install_name, library.current_version, library.compatibility_version);
        }
        config.options.rpaths.iter().for_each(|rpath| writer.path(abi::LC_RPATH, rpath));
        let image = &config.options.image;
        image.loader_environment.iter().for_each(|variable| writer.path(abi::LC_DYLD_ENVIRONMENT, variable));
        image.umbrella.iter().for_each(|umbrella| writer.path(abi::LC_SUB_FRAMEWORK, umbrella));
        image.allowable_clients.iter().for_each(|client| writer.path(abi::LC_SUB_CLIENT, client));
        for (is_present, kind, extent) in [
            (!config.options.no_function_starts, abi::LC_FUNCTION_STARTS, trailer.function_starts),
            (!config.options.no_data_in_code, abi::LC_DATA_IN_CODE, trailer.data_in_code),
            (config.sign, abi::LC_CODE_SIGNATURE, trailer.signature),
        ] {
            if is_present {
                writer.words(kind, &extent);
            }
        }
        writer.finish()
    }

    fn put_versions(&self, writer: &mut HeaderWriter) {
        let config = self.program.config;
        config.version_commands().iter().for_each(|(kind, fields)| writer.words(*kind, fields));
        if let Some(version) = config.options.image.source_version {
            writer.words(abi::LC_SOURCE_VERSION, &[version as u32, (version >> 32) as u32]);
        }
    }

    fn flags(&self, trailer: &Trailer) -> u32 {
        let config = self.program.config;
        let reexports = self.layout.dependencies.commands.iter().any(|command| command.0 == abi::LC_REEXPORT_DYLIB);
        let mut kinds = self.layout.sections.iter().map(|section| section.header.flags & abi::SECTION_TYPE);
        let flags = [
            (abi::MH_DYLDLINK, true),
            (abi::MH_NOUNDEFS | abi::MH_TWOLEVEL, !config.options.flat_namespace),
            (abi::MH_PIE, config.is_executable() && config.position_independent),
            (abi::MH_BINDATLOAD, config.is_executable() && config.options.bind_at_load),
            (abi::MH_NO_REEXPORTED_DYLIBS, config.options.kind == OutputKind::Dylib && !reexports),
            (abi::MH_APP_EXTENSION_SAFE, !config.is_executable() && config.options.application_extension),
            (abi::MH_WEAK_DEFINES, trailer.defines_weak),
            (abi::MH_BINDS_TO_WEAK, trailer.defines_weak || self.indirections.binds_to_weak),
            (abi::MH_HAS_TLV_DESCRIPTORS, kinds.any(|kind| kind == abi::S_THREAD_LOCAL_VARIABLES)),
        ];
        flags.iter().filter(|(_, is_set)| *is_set).fold(config.options.image.header_flags, |all, (flag, _)| all | flag)
    }

    fn put_segments(&self, writer: &mut HeaderWriter, trailer: &Trailer) {
        let page_size = self.program.config.target.architecture.properties().page_size;
        for segment in &self.layout.segments {
            if segment.name == b"__LINKEDIT" {
                let size = trailer.size.next_multiple_of(page_size);
                writer.segment(&Segment { size, file_size: trailer.size, ..*segment }, &[]);
            } else {
                let sections = self.layout.sections.iter().map(|section| section.header);
                writer.segment(segment, &sections.filter(|s| s.name.segment == segment.name).collect::<Vec<_>>());
            }
        }
    }

    fn put_tables(&self, writer: &mut HeaderWriter, trailer: &Trailer) {
        let or_zero = |extent: Extent| if extent[1] == 0 { [0, 0] } else { extent };
        if self.program.config.fixup_chains {
            writer.words(abi::LC_DYLD_CHAINED_FIXUPS, &trailer.fixups[0]);
            writer.words(abi::LC_DYLD_EXPORTS_TRIE, &trailer.exports);
        } else {
            let extents = trailer.fixups.into_iter().chain([trailer.exports]).flat_map(or_zero);
            writer.words(abi::LC_DYLD_INFO_ONLY, &extents.collect::<Vec<_>>());
        }
        let [locals, exports, imports] = trailer.symbol_counts;
        let [strings, strings_size] = trailer.strings;
        writer.words(abi::LC_SYMTAB, &[trailer.symbols[0], locals + exports + imports, strings, strings_size]);
        let indirect_count = self.indirections.stubs.len() + self.indirections.got.len() + self.indirections.lazy.len();
        let mut fields = [0; 18];
        fields[..6].copy_from_slice(&[0, locals, locals, exports, locals + exports, imports]);
        fields[12..14].copy_from_slice(&or_zero([trailer.indirect_symbols[0], indirect_count as u32]));
        writer.words(abi::LC_DYSYMTAB, &fields);
    }
}
