//! The one table of options. It drives parsing, `--help` and the reference pages.

use super::image::*;
use super::values::*;
use super::{Folding, Mode, Options, OutputKind, inert};
use crate::distributed::options as distributed;
use anyhow::Result;
use thinweld_macho::{Platform, Version, abi};

type Apply = fn(&mut Options, &[String]) -> Result<()>;

pub(crate) struct Spec {
    /// Its spellings, with commas between them.
    pub(super) usage: &'static str,
    pub(super) help: &'static str,
    /// `None` if the option is refused.
    pub(super) apply: Option<Apply>,
}

#[derive(Clone, Copy)]
pub(crate) struct Spelling {
    /// The name and its values: `<JOINED>` to it, or each an argument of its OWN. A `FILE` or `FOLDER` is read by the
    /// link, a `LIST` is read with the options, and an `OUTPUT` is written.
    pub usage: &'static str,
    pub spec: &'static Spec,
}

impl Spelling {
    pub fn name(self) -> &'static str {
        self.usage.split([' ', '<']).next().unwrap_or_default()
    }

    pub fn is_joined(self) -> bool {
        self.usage.ends_with('>')
    }

    pub fn placeholders(self) -> impl Iterator<Item = &'static str> {
        self.usage.trim_end_matches('>').split([' ', '<']).skip(1)
    }
}

const fn option(usage: &'static str, help: &'static str, apply: Apply) -> Spec {
    Spec { usage, help, apply: Some(apply) }
}

pub(super) const fn accepted(usage: &'static str, reason: &'static str) -> Spec {
    option(usage, reason, |_, _| Ok(()))
}

pub(super) const fn refused(usage: &'static str, reason: &'static str) -> Spec {
    Spec { usage, help: reason, apply: None }
}

#[rustfmt::skip]
pub(super) const GROUPS: &[(&str, &[Spec])] = &[
    ("Output and target", &[
        option("-o OUTPUT", "Name the output (default a.out)", |o, v| set(&mut o.output, v[0].clone().into())),
        option("-execute", "Make an executable (the default)", |o, _| set(&mut o.kind, OutputKind::Executable)),
        option("-dylib", "Make a dynamic library", |o, _| set(&mut o.kind, OutputKind::Dylib)),
        option("-bundle", "Make a bundle, to be loaded at run time", |o, _| set(&mut o.kind, OutputKind::Bundle)),
        option("-arch NAME", "Link for x86_64 or arm64 (default: as the first object)", |o, v| set(&mut o.architecture, Some(processor(&v[0])?))),
        option("-platform_version PLATFORM MINIMUM SDK", "Set the platform, the oldest system to run on, and the SDK version; \
            both macos and mac-catalyst make a zippered image",
            platform_version),
        option("-macos_version_min VERSION, -macosx_version_min VERSION", "Set the oldest macOS to run on",
            |o, v| version_min(o, Platform::MACOS, &v[0])),
        option("-maccatalyst_version_min VERSION, -iosmac_version_min VERSION, -uikitformac_version_min VERSION",
            "The same for Mac Catalyst", |o, v| version_min(o, Platform::MAC_CATALYST, &v[0])),
        option("-ios_version_min VERSION, -iphoneos_version_min VERSION", "The same for iOS",
            |o, v| version_min(o, Platform::IOS, &v[0])),
        option("-ios_simulator_version_min VERSION", "The same for its simulator",
            |o, v| version_min(o, Platform::IOS_SIMULATOR, &v[0])),
        option("-tvos_version_min VERSION", "The same for tvOS", |o, v| version_min(o, Platform::TVOS, &v[0])),
        option("-tvos_simulator_version_min VERSION", "The same for its simulator",
            |o, v| version_min(o, Platform::TVOS_SIMULATOR, &v[0])),
        option("-watchos_version_min VERSION", "The same for watchOS", |o, v| version_min(o, Platform::WATCHOS, &v[0])),
        option("-watchos_simulator_version_min VERSION", "The same for its simulator",
            |o, v| version_min(o, Platform::WATCHOS_SIMULATOR, &v[0])),
        option("-sdk_version VERSION", "Set the SDK version (default: the oldest system to run on)",
            |o, v| set(&mut o.sdk_version, Some(v[0].parse()?))),
    ]),
    ("Inputs", &[
        option("-l<NAME>", "Link libNAME.tbd, libNAME.dylib or libNAME.a", |o, v| library(o, &v[0], Mode::Plain)),
        option("-framework NAME", "Link NAME.framework; NAME,SUFFIX prefers that variant",
            |o, v| framework(o, &v[0], Mode::Plain)),
        option("-weak-l<NAME>", "Like -l, but it may be missing at run time", |o, v| library(o, &v[0], Mode::Weak)),
        option("-weak_framework NAME", "The same for a framework", |o, v| framework(o, &v[0], Mode::Weak)),
        option("-weak_library FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Weak)),
        option("-needed-l<NAME>", "Like -l, and keep it under -dead_strip_dylibs", |o, v| library(o, &v[0], Mode::Needed)),
        option("-needed_framework NAME", "The same for a framework", |o, v| framework(o, &v[0], Mode::Needed)),
        option("-needed_library FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Needed)),
        option("-reexport-l<NAME>, -no_merge-l<NAME>", "Like -l, and export its symbols as this library's own",
            |o, v| library(o, &v[0], Mode::Reexport)),
        option("-reexport_framework NAME, -no_merge_framework NAME", "The same for a framework", |o, v| framework(o, &v[0], Mode::Reexport)),
        option("-reexport_library FILE, -no_merge_library FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Reexport)),
        option("-upward-l<NAME>", "Like -l, for a library that depends on this one",
            |o, v| library(o, &v[0], Mode::Upward)),
        option("-upward_framework NAME", "The same for a framework", |o, v| framework(o, &v[0], Mode::Upward)),
        option("-upward_library FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Upward)),
        option("-hidden-l<NAME>", "Like -l for an archive, but export none of its symbols",
            |o, v| library(o, &v[0], Mode::Hidden)),
        option("-hidden_framework NAME", "The same for a framework", |o, v| framework(o, &v[0], Mode::Hidden)),
        option("-load_hidden FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Hidden)),
        option("-force_load FILE", "Load every member of this archive", |o, v| file(o, &v[0], Mode::ForceLoad)),
        option("-all_load", "Load every member of every archive", |o, _| set(&mut o.all_load, true)),
        option("-noall_load", "Undo -all_load", |o, _| set(&mut o.all_load, false)),
        option("-ObjC", "Load archive members that hold Objective-C classes, categories or Swift metadata",
            |o, _| set(&mut o.load_objc, true)),
        option("-bundle_loader FILE", "Take a bundle's undefined symbols from the executable that will load it",
            |o, v| file(o, &v[0], Mode::BundleLoader)),
        option("-filelist FILE[,FOLDER]", "Link the files named in FILE, one to a line, under FOLDER if given", file_list),
        option("-L<FOLDER>", "Search FOLDER for libraries", |o, v| push(&mut o.library_folders, v[0].clone().into())),
        option("-F<FOLDER>", "Search FOLDER for frameworks", |o, v| push(&mut o.framework_folders, v[0].clone().into())),
        option("-syslibroot FOLDER", "Look for absolute search folders and re-exported libraries under FOLDER",
            |o, v| push(&mut o.system_roots, v[0].clone().into())),
        option("-Z", "Do not search the standard folders", |o, _| set(&mut o.no_default_folders, true)),
        option("-search_paths_first", "In each folder, try a dylib and then an archive (the default)",
            |o, _| set(&mut o.search_dylibs_first, false)),
        option("-search_dylibs_first", "Try every folder for a dylib before any for an archive",
            |o, _| set(&mut o.search_dylibs_first, true)),
        option("-no_implicit_dylibs", "Bind re-exported symbols to the library named, even if a public one holds them",
            |o, _| set(&mut o.no_implicit_dylibs, true)),
        option("-ignore_auto_link", "Ignore the libraries that objects ask for",
            |o, _| set(&mut o.ignore_auto_link, true)),
        option("--ignore-auto-link-option=<NAME>", "Ignore what objects ask for by this library or framework name",
            |o, v| push(&mut o.ignored_auto_links, v[0].clone())),
        option("-add_linker_option WORDS", "Act as if an object asked for -lNAME or -framework NAME",
            |o, v| v[0].split_whitespace().try_for_each(|word| push(&mut o.added_auto_links, word.into()))),
        option("--strict-auto-link", "Warn when a library that an object asks for is missing",
            |o, _| set(&mut o.strict_auto_link, true)),
        option("-force_load_swift_libs", "Load every member of the libswift archives that objects ask for",
            |o, _| set(&mut o.force_load_swift_libraries, true)),
        option("-dylib_file INSTALL_NAME:FILE", "Read the library that another re-exports as INSTALL_NAME from FILE", dylib_file),
        option("-executable_path PATH", "Take @executable_path in re-exported libraries as the folder of PATH",
            |o, v| set(&mut o.executable_path, Some(v[0].clone().into()))),
        option("-client_name NAME", "Link as NAME with libraries that list their clients",
            |o, v| set(&mut o.client_name, Some(v[0].clone()))),
    ]),
    ("Symbols", &[
        option("-e SYMBOL", "Start an executable at SYMBOL (default _main)", |o, v| set(&mut o.entry, Some(v[0].clone()))),
        option("-init SYMBOL", "Run SYMBOL before the image's other initializers",
            |o, v| set(&mut o.initializer, Some(v[0].clone()))),
        option("-u SYMBOL", "Require SYMBOL, and keep it", |o, v| push(&mut o.required_symbols, v[0].clone())),
        option("-U SYMBOL", "If SYMBOL is undefined, look it up at run time",
            |o, v| push(&mut o.allowed_undefined, v[0].clone())),
        option("-undefined TREATMENT", "Treat undefined symbols by error (the default), warning, suppress or dynamic_lookup",
            undefined),
        option("-alias SYMBOL NAME", "Define NAME as another name for SYMBOL",
            |o, v| push(&mut o.aliases, (v[0].clone(), v[1].clone()))),
        option("-alias_list LIST", "The same for each line of LIST, which has the two names", alias_list),
        option("-exported_symbol PATTERN", "Export only symbols that match; *, ? and [...] are wildcards",
            |o, v| push(o.exported.get_or_insert_default(), v[0].clone())),
        option("-exported_symbols_list LIST", "The same for each line of LIST; # starts a comment",
            |o, v| read_patterns(o.exported.get_or_insert_default(), &v[0])),
        option("-no_exported_symbols", "Export nothing", |o, _| set(&mut o.exported, Some(Vec::new()))),
        option("-unexported_symbol PATTERN", "Do not export symbols that match",
            |o, v| push(&mut o.unexported, v[0].clone())),
        option("-unexported_symbols_list LIST", "The same for each line of LIST",
            |o, v| read_patterns(&mut o.unexported, &v[0])),
        option("-reexported_symbols_list LIST", "Export these symbols of linked libraries as this image's own",
            |o, v| read_patterns(&mut o.reexported, &v[0])),
        option("-interposable, -multi_module", "Reach exported symbols through pointers, so that they can be interposed",
            |o, _| push(&mut o.interposable, "*".into())),
        option("-interposable_list LIST", "The same for those that match a line of LIST",
            |o, v| read_patterns(&mut o.interposable, &v[0])),
        option("-force_symbol_weak PATTERN", "Export these definitions as weak", |o, v| push(&mut o.forced_weak, v[0].clone())),
        option("-force_symbols_weak_list LIST", "The same for each line of LIST", |o, v| read_patterns(&mut o.forced_weak, &v[0])),
        option("-force_symbol_not_weak PATTERN", "Export these definitions as strong",
            |o, v| push(&mut o.forced_strong, v[0].clone())),
        option("-force_symbols_not_weak_list LIST", "The same for each line of LIST",
            |o, v| read_patterns(&mut o.forced_strong, &v[0])),
        option("-commons TREATMENT", "Only ignore_dylibs: a common symbol beats a dylib's", |_, v| only("ignore_dylibs", &v[0])),
        option("-weak_reference_mismatches TREATMENT", "Only non-weak: one strong reference makes an import strong",
            |_, v| only("non-weak", &v[0])),
        option("-export_dynamic", "Keep an executable's global symbols through LTO and -dead_strip",
            |o, _| set(&mut o.export_dynamic, true)),
        option("-flat_namespace", "Look symbols up in every image at run time", |o, _| set(&mut o.flat_namespace, true)),
        option("-force_flat_namespace", "The same, also for every library that this executable loads",
            |o, _| set(&mut o.flat_namespace, true).and(header_flag(o, abi::MH_FORCE_FLAT))),
        option("-twolevel_namespace", "Record which library each symbol comes from (the default)",
            |o, _| set(&mut o.flat_namespace, false)),
        option("-dead_strip", "Remove code and data that nothing reaches", |o, _| set(&mut o.dead_strip, true)),
        option("-dead_strip_dylibs", "Do not load libraries that supply no symbol",
            |o, _| set(&mut o.dead_strip_dylibs, true)),
        option("-x", "Leave local symbols out of the symbol table", |o, _| set(&mut o.no_local_symbols, true)),
        option("-non_global_symbols_strip_list LIST", "Leave out those that match a line of LIST",
            |o, v| read_patterns(&mut o.stripped_locals, &v[0])),
        option("-non_global_symbols_no_strip_list LIST", "Leave out all but those",
            |o, v| read_patterns(o.kept_locals.get_or_insert_default(), &v[0])),
    ]),
    ("Image", &[
        option("-install_name PATH, -dylib_install_name PATH", "Set the path that clients load this library from",
            |o, v| set(&mut o.install_name, Some(v[0].clone()))),
        option("-current_version VERSION, -dylib_current_version VERSION", "Set the library's version",
            |o, v| set(&mut o.current_version, Version::parse_saturating(&v[0])?)),
        option("-compatibility_version VERSION, -dylib_compatibility_version VERSION", "Set the oldest version that the library can stand in for",
            |o, v| set(&mut o.compatibility_version, v[0].parse()?)),
        option("-final_output PATH", "Use PATH as the install name if none is given",
            |o, v| set(&mut o.final_output, Some(v[0].clone()))),
        option("-rpath PATH", "Add PATH to the folders that @rpath stands for", |o, v| insert(&mut o.rpaths, &v[0])),
        option("-umbrella NAME", "Mark the library as a part of this umbrella framework",
            |o, v| set(&mut o.image.umbrella, Some(v[0].clone()))),
        option("-allowable_client NAME", "Let only the clients named link the library directly",
            |o, v| insert(&mut o.image.allowable_clients, &v[0])),
        option("-mark_dead_strippable_dylib", "Let clients that use none of the library's symbols drop it",
            |o, _| header_flag(o, abi::MH_DEAD_STRIPPABLE_DYLIB)),
        option("-dyld_env NAME=VALUE", "Set one of the loader's variables for this executable", loader_variable),
        option("-source_version VERSION", "Record the version of the sources",
            |o, v| set(&mut o.image.source_version, Some(source_version(&v[0])?))),
        option("-add_source_version", "Record it as 0 if none is given",
            |o, _| { o.image.source_version.get_or_insert(0); Ok(()) }),
        option("-no_source_version", "Do not record it (the default)", |o, _| set(&mut o.image.source_version, None)),
        option("-stack_size SIZE", "Give the main thread a stack of SIZE bytes (hexadecimal)",
            |o, v| set(&mut o.image.stack_size, address(&v[0])?)),
        option("-allow_stack_execute", "Make stacks executable", |o, _| header_flag(o, abi::MH_ALLOW_STACK_EXECUTION)),
        option("-root_safe", "Mark the image as safe to run as root", |o, _| header_flag(o, abi::MH_ROOT_SAFE)),
        option("-setuid_safe", "Mark the image as safe to run with setuid", |o, _| header_flag(o, abi::MH_SETUID_SAFE)),
        option("-encryptable, -encryption", "Prepare the code for the App Store's encryption (the default for devices)",
            |o, _| set(&mut o.image.encryptable, Some(true))),
        option("-no_encryption", "Do not", |o, _| set(&mut o.image.encryptable, Some(false))),
        option("-fixup_chains", "Use chained fixups (the default where the oldest system has them)",
            |o, _| set(&mut o.fixup_chains, Some(true))),
        option("-no_fixup_chains", "Use classic rebase and bind tables", |o, _| set(&mut o.fixup_chains, Some(false))),
        option("-data_const", "Put constant pointers in __DATA_CONST (the default from macOS 10.15 and iOS 13)",
            |o, _| set(&mut o.data_const, Some(true))),
        option("-no_data_const", "Leave them in __DATA", |o, _| set(&mut o.data_const, Some(false))),
        option("-adhoc_codesign", "Add an ad-hoc code signature", |o, _| set(&mut o.sign, Some(true))),
        option("-no_adhoc_codesign", "Do not sign (the default on x86_64 and for devices)", |o, _| set(&mut o.sign, Some(false))),
        option("-bind_at_load", "Bind every function at load time, and none at its first call",
            |o, _| set(&mut o.bind_at_load, true)),
        option("-pie", "Let the executable load at any address (the default)", |o, _| set(&mut o.no_pie, false)),
        option("-no_pie", "Load an x86_64 executable at a fixed address", |o, _| set(&mut o.no_pie, true)),
        option("-application_extension", "Mark the image as safe for app extensions, and warn of libraries that are not",
            |o, _| set(&mut o.application_extension, true)),
        option("-no_application_extension", "Do neither (the default)", |o, _| set(&mut o.application_extension, false)),
        option("-headerpad SIZE", "Leave SIZE bytes (hexadecimal, at least 20) after the load commands",
            |o, v| set(&mut o.header_padding, hexadecimal(&v[0])?.into())),
        option("-headerpad_max_install_names", "Leave room for every install name to grow to the longest path",
            |o, _| set(&mut o.pad_for_install_names, true)),
        option("-sectcreate SEGMENT SECTION FILE, -segcreate SEGMENT SECTION FILE", "Add a section with the contents of FILE",
            |o, v| push(&mut o.created_sections, (short_names(&v[..2])?, Some(v[2].clone().into())))),
        option("-add_empty_section SEGMENT SECTION", "Add an empty section",
            |o, v| push(&mut o.created_sections, (short_names(v)?, None))),
        option("-rename_section SEGMENT SECTION NEW_SEGMENT NEW_SECTION", "Rename a section",
            |o, v| push(&mut o.image.section_renames, short_names(v)?)),
        option("-rename_segment SEGMENT NEW_SEGMENT", "Move a segment's sections, after any -rename_section",
            |o, v| push(&mut o.image.segment_renames, short_names(v)?)),
        option("-segaddr SEGMENT ADDRESS", "Put a segment at ADDRESS (hexadecimal), after those without one",
            |o, v| push(&mut o.image.segment_addresses, (v[0].clone(), address(&v[1])?))),
        option("-segprot SEGMENT MAXIMUM INITIAL", "Set a segment's protections, each made of r, w and x", segment_protection),
        option("-pagezero_size SIZE", "Reserve SIZE bytes (hexadecimal, default 100000000) at an executable's address 0",
            |o, v| set(&mut o.image.page_zero_size, Some(address(&v[0])?))),
        option("-sectalign SEGMENT SECTION ALIGNMENT", "Align a section to at least this power of two (hexadecimal)",
            |o, v| push(&mut o.section_alignments, (v[0].clone(), v[1].clone(), alignment(&v[2])?))),
        option("-no_uuid", "Leave out the UUID", |o, _| set(&mut o.no_uuid, true)),
        option("-random_uuid", "Choose the UUID at random, not from the contents", |o, _| set(&mut o.image.random_uuid, true)),
        option("-no_function_starts", "Leave out the table of function starts",
            |o, _| set(&mut o.no_function_starts, true)),
        option("-no_data_in_code_info", "Leave out the table of data in code", |o, _| set(&mut o.no_data_in_code, true)),
        option("-function_starts", "Undo -no_function_starts", |o, _| set(&mut o.no_function_starts, false)),
        option("-data_in_code_info", "Undo -no_data_in_code_info", |o, _| set(&mut o.no_data_in_code, false)),
        option("-ignore_optimization_hints", "Leave the arm64 instructions that the compiler's hints let a linker shorten",
            |o, _| set(&mut o.ignore_hints, true)),
        option("-no_compact_unwind", "Leave out the compact unwind table, and keep every FDE",
            |o, _| set(&mut o.no_compact_unwind, true)),
        option("-keep_dwarf_unwind", "Keep every FDE beside the table", |o, _| set(&mut o.keep_dwarf_unwind, true)),
        option("-no_keep_dwarf_unwind", "Keep only those that the table cannot replace (the default)",
            |o, _| set(&mut o.keep_dwarf_unwind, false)),
    ]),
    ("Size and start-up", &[
        option("-deduplicate", "Fold equal inline functions and templates whose address does not matter (the default)",
            |o, _| set(&mut o.folding, Folding::Hideable)),
        option("-no_deduplicate", "Fold no functions", |o, _| set(&mut o.folding, Folding::None)),
        option("--icf=<LEVEL>", "Fold none of the equal functions, all, or those for which it is safe; safe_thunks means safe",
            folding),
        option("-order_file LIST", "Put the symbols in LIST first in their sections; a line is [ARCH:][OBJECT.o:]SYMBOL",
            |o, v| read_patterns(&mut o.symbol_order, &v[0])),
        option("-init_offsets", "List initializers by offset and not by pointer (the default with chained fixups)",
            |o, _| set(&mut o.initializer_offsets, true)),
    ]),
    ("Objective-C", &[
        option("-objc_relative_method_lists", "Use offsets in method lists (the default from macOS 11 and iOS 14)",
            |o, _| set(&mut o.relative_method_lists, Some(true))),
        option("-no_objc_relative_method_lists", "Use pointers", |o, _| set(&mut o.relative_method_lists, Some(false))),
        option("-objc_category_merging", "Merge categories into their classes (the default)",
            |o, _| set(&mut o.no_category_merging, false)),
        option("-no_objc_category_merging", "Leave that to the runtime", |o, _| set(&mut o.no_category_merging, true)),
        option("-objc_stubs_fast", "Let each selector stub jump straight to objc_msgSend (the default)",
            |o, _| set(&mut o.small_message_stubs, false)),
        option("-objc_stubs_small", "Let them share one jump", |o, _| set(&mut o.small_message_stubs, true)),
    ]),
    ("Joining objects", &[
        option("-r", "Make one object of the inputs, compiling any bitcode", |o, _| set(&mut o.kind, OutputKind::Object)),
        option("-keep_private_externs", "With -r, keep hidden symbols visible to the next link",
            |o, _| set(&mut o.keep_private_externs, true)),
        option("-d", "With -r, allocate common symbols", |o, _| set(&mut o.define_commons, true)),
    ]),
    ("Link-time optimisation", &[
        option("--lto-O<LEVEL>", "Optimise bitcode at level 0 to 3 (default 2)", lto_level),
        option("--thinlto-jobs=<N>", "Compile bitcode on N threads, or all (default: as --threads)",
            |o, v| set(&mut o.lto_jobs, jobs(&v[0])?)),
        option("-mllvm OPTION", "-threads=N is --thinlto-jobs=N, and -import-instr-limit=N limits the size of imported \
            functions (default 100). Other values that tune LLVM have no effect, and those that ask \
            for its remarks, statistics or code generation data are refused", llvm_option),
        option("-object_path_lto OUTPUT", "Keep the objects compiled from bitcode in this folder, or one module of full LTO in this file",
            |o, v| set(&mut o.lto_object_path, Some(v[0].clone().into()))),
        option("-cache_path_lto OUTPUT", "Keep compiled code in this folder, and compile only the functions that have changed",
            |o, v| set(&mut o.lto_cache.folder, (!v[0].is_empty()).then(|| v[0].clone().into()))),
        option("-prune_interval_lto SECONDS", "Prune the cache at most this often (default 1200); 0 prunes at every link, and -1 never",
            |o, v| set(&mut o.lto_cache.policy.interval, (v[0] != "-1").then(|| seconds(&v[0])).transpose()?)),
        option("-prune_after_lto SECONDS", "Prune entries that have gone unused this long (default a week); 0 sets no limit",
            |o, v| set(&mut o.lto_cache.policy.expiry, seconds(&v[0])?)),
        option("-max_relative_cache_size_lto PERCENT", "Prune the cache to this share of the space that it could take (default 75)",
            |o, v| o.lto_cache.policy.amend(&format!("cache_size={}%", v[0]))),
        option("--thinlto-cache-policy=<POLICY>", "Set prune_interval, prune_after, cache_size, cache_size_bytes and \
            cache_size_files, as in prune_after=24h:cache_size_bytes=40g", |o, v| o.lto_cache.policy.amend(&v[0])),
        option("--lto-backend=<NAME>", "Choose what compiles bitcode: native (thinweld's own compiler), clang, or auto, the \
            default, which gives clang only the modules that native cannot compile", lto_backend),
        option("--lto-clang=<PATH>", "The clang for --lto-backend=auto", |o, v| set(&mut o.lto_clang, Some(v[0].clone().into()))),
        option("-lto_library PATH", "Never loaded; --lto-backend=auto looks for clang in the bin folder beside its folder",
            |o, v| set(&mut o.lto_library, Some(v[0].clone().into()))),
        option("--lto-verify", "Verify the IR after each pass, and check each register allocation",
            |o, _| set(&mut o.lto_verify, true)),
        option("--lto-bisect=<BITS>", "Optimise only functions whose name's hash ends in these binary digits", lto_bisect),
    ]),
    ("Distributed ThinLTO", &[
        option("--thinlto-index-only", "Write an index, M.thinlto.bc, for each bitcode file M, and no image",
            |o, _| distributed::index_only(o, "")),
        option("--thinlto-index-only=<FILE>", "The same, and list the modules to compile in FILE",
            |o, v| distributed::index_only(o, &v[0])),
        option("--thinlto-full-index", "Also list every loaded input in FILE.full", |o, _| set(&mut o.distributed.full_list, true)),
        option("--thinlto-emit-index-files", "Write the indexes, and link as well",
            |o, _| set(&mut o.distributed.emit_indexes, true)),
        option("--thinlto-emit-imports-files", "List the files that M imports from in M.imports",
            |o, _| set(&mut o.distributed.emit_imports, true)),
        option("--thinlto-prefix-replace=<OLD;NEW;OBJECTS>", "Move those files from prefix OLD to NEW; the list uses OBJECTS, if given",
            |o, v| distributed::prefixes(o, &v[0])),
        option("--thinlto-object-suffix-replace=<OLD;NEW>", "An input ending in OLD is the summary of the module ending in NEW",
            |o, v| distributed::suffixes(o, &v[0])),
        option("--lto-obj-path=<FILE>", "Compile all bitcode that is not ThinLTO into FILE, which is always written",
            |o, v| set(&mut o.distributed.regular_object, Some(v[0].clone()))),
        option("-plugin-opt OPTION", "The ELF spelling: thinlto-index-only, obj-path=FILE, O2 and so on", distributed::plugin_option),
        option("-plugin-opt=<OPTION>", "Same as -plugin-opt", distributed::plugin_option),
        option("--start-lib", "Load the objects up to --end-lib only if needed, like members of an archive",
            |o, _| distributed::library_bracket(o, true)),
        option("--end-lib", "End such a group", |o, _| distributed::library_bracket(o, false)),
        option("--thinlto-distributor=<PROGRAM>", "Have PROGRAM run the back ends, described in a JSON file",
            |o, v| set(&mut o.distributed.distributor, Some(v[0].clone()))),
        option("--thinlto-distributor-arg=<ARGUMENT>", "Pass ARGUMENT to it",
            |o, v| push(&mut o.distributed.distributor_arguments, v[0].clone())),
        option("--thinlto-remote-compiler=<PROGRAM>", "The back end that jobs run (default: thinweld-lto, or clang with --lto-backend=clang)",
            |o, v| set(&mut o.distributed.compiler, Some(v[0].clone()))),
        option("--thinlto-remote-compiler-arg=<ARGUMENT>", "Pass ARGUMENT to it",
            |o, v| push(&mut o.distributed.compiler_arguments, v[0].clone())),
    ]),
    ("Debugging and side files", &[
        option("-S", "Leave out the debug map, by which a debugger finds the objects' DWARF",
            |o, _| set(&mut o.no_debug_map, true)),
        option("--keep-icf-stabs", "List folded functions in the debug map too, at the address that they share",
            |o, _| set(&mut o.map_folded_functions, true)),
        option("-oso_prefix PREFIX", "Remove PREFIX from the paths in the debug map; . is the current folder",
            |o, v| set(&mut o.debug_map_prefix, Some(v[0].clone()))),
        option("-add_ast_path PATH", "Name a Swift module in the debug map", |o, v| insert(&mut o.swift_modules, &v[0])),
        option("-map OUTPUT", "List each file, section and symbol with its address and size",
            |o, v| set(&mut o.map, Some(v[0].clone().into()))),
        option("-dependency_info OUTPUT", "List the files read, looked for and written, for Xcode",
            |o, v| set(&mut o.dependency_info, Some(v[0].clone().into()))),
        option("-sdk_imports OUTPUT", "List the imported symbols by library, in JSON",
            |o, v| set(&mut o.sdk_imports, Some(v[0].clone().into()))),
        option("--reproduce=<OUTPUT>, --reproduce OUTPUT", "Pack the inputs and the arguments (response.txt) into a tar file, \
            even if the link fails", |o, v| set(&mut o.reproduce, Some(v[0].clone().into()))),
    ]),
    ("Questions and checks", &[
        option("-t", "Print each object, archive member and library that is loaded", |o, _| set(&mut o.trace_files, true)),
        option("-whatsloaded", "Print each archive member that is loaded", |o, _| set(&mut o.trace_members, true)),
        option("-why_load, -whyload", "Print why each archive member is loaded", |o, _| set(&mut o.why_load, true)),
        option("-why_live PATTERN", "Print the chain of references that keeps each symbol that matches",
            |o, v| push(&mut o.why_live, v[0].clone())),
        option("-warn_duplicate_libraries", "Warn of a library named twice", |o, _| set(&mut o.checks.duplicate_libraries, true)),
        option("-no_warn_duplicate_libraries", "Do not (the default)", |o, _| set(&mut o.checks.duplicate_libraries, false)),
        option("-warn_unused_dylibs", "Warn of a library that supplies no symbol", |o, _| set(&mut o.checks.unused_dylibs, true)),
        option("-no_warn_unused_dylibs", "Do not (the default)", |o, _| set(&mut o.checks.unused_dylibs, false)),
        option("-warn_weak_exports", "Warn if a weak definition is exported", |o, _| set(&mut o.checks.weak_exports, true)),
        option("-no_weak_exports", "Fail if one is", |o, _| set(&mut o.checks.no_weak_exports, true)),
        option("-no_weak_imports", "Fail if a symbol is imported weakly", |o, _| set(&mut o.checks.no_weak_imports, true)),
        option("-no_inits", "Fail if the image has initializers", |o, _| set(&mut o.checks.no_initializers, true)),
    ]),
    ("Running the linker", &[
        option("--threads=<N>", "Use N threads (default: one for each core)", |o, v| set(&mut o.threads, jobs(&v[0])?)),
        option("-demangle", "Show C++ and Rust names as in the source (the default)",
            |o, _| set(&mut o.no_demangle, false)),
        option("--no-demangle", "Show names as in the objects", |o, _| set(&mut o.no_demangle, true)),
        option("--color-diagnostics=<WHEN>", "Colour messages always, never, or auto (the default): on a terminal, \
            unless NO_COLOR is set", |_, v| colour(&v[0])),
        option("--color-diagnostics", "The same as always", |_, _| colour("always")),
        option("--no-color-diagnostics", "The same as never", |_, _| colour("never")),
        option("-w", "Print no warnings", |o, _| set(&mut o.no_warnings, true)),
        option("-fatal_warnings", "Make warnings errors", |o, _| set(&mut o.fatal_warnings, true)),
        option("--error-limit=<N>", "List at most N symbols in one error (default 20; 0 for all)",
            |o, v| set(&mut o.error_limit, Some(v[0].parse()?))),
        option("--time-trace", "Write the time of each phase to OUTPUT.time-trace, as JSON that Perfetto opens",
            |o, _| set(&mut o.time_trace, true)),
        option("--time-trace=<OUTPUT>", "The same, to the file named", time_trace_file),
        option("--print-stats, -print_statistics", "Print each phase's time and memory, and counts of work and cache hits",
            |o, _| set(&mut o.print_stats, true)),
        option("--install-links FOLDER", "Make ld64.thinweld and ld.thinweld in FOLDER, for -fuse-ld=thinweld",
            |o, v| set(&mut o.install_links, Some(v[0].clone().into()))),
        option("-v", "Print the version and the search folders, and link if there are inputs", |o, _| set(&mut o.print_version, true)),
        option("-version_details", "Print the version and the processors in JSON, for Xcode",
            |o, _| set(&mut o.print_version_details, true)),
        option("--help, -help, --help-hidden", "Print this list", |o, _| set(&mut o.help, true)),
    ]),
    ("Accepted without effect", inert::ACCEPTED),
    ("Refused", inert::REFUSED),
];

pub(super) fn spellings() -> impl Iterator<Item = Spelling> {
    let specs = GROUPS.iter().flat_map(|group| group.1);
    specs.flat_map(|spec| spec.usage.split(", ").map(move |usage| Spelling { usage, spec }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_option_is_listed_twice() {
        let mut seen = std::collections::HashSet::new();
        for spelling in super::spellings() {
            assert!(seen.insert(spelling.name()), "{} is listed twice", spelling.name());
        }
    }
}
