//! The one table of options. It drives parsing, `--help` and `docs/options.md`.

use super::values::*;
use super::{Mode, Options, OutputKind};
use crate::distributed::options as distributed;
use anyhow::Result;
use thinweld_macho::Platform;

type Apply = fn(&mut Options, &[String]) -> Result<()>;

pub(super) struct Spec {
    /// The name and its values: `<JOINED>` to it, or each an argument of its OWN.
    pub usage: &'static str,
    help: &'static str,
    pub apply: Apply,
}

impl Spec {
    pub fn name(&self) -> &'static str {
        self.usage.split([' ', '<']).next().unwrap_or_default()
    }

    pub fn is_joined(&self) -> bool {
        self.usage.ends_with('>')
    }

    pub fn value_count(&self) -> usize {
        self.usage.matches([' ', '<']).count()
    }
}

const fn option(usage: &'static str, help: &'static str, apply: Apply) -> Spec {
    Spec { usage, help, apply }
}

#[rustfmt::skip]
const GROUPS: &[(&str, &[Spec])] = &[
    ("Output and target", &[
        option("-o FILE", "Write the output to FILE (default a.out)", |o, v| set(&mut o.output, v[0].clone().into())),
        option("-execute", "Make an executable (the default)", |o, _| set(&mut o.kind, OutputKind::Executable)),
        option("-dylib", "Make a dynamic library", |o, _| set(&mut o.kind, OutputKind::Dylib)),
        option("-bundle", "Make a bundle, to be loaded at run time", |o, _| set(&mut o.kind, OutputKind::Bundle)),
        option("-arch NAME", "Link for this processor: x86_64 or arm64", |o, v| set(&mut o.architecture, Some(processor(&v[0])?))),
        option("-platform_version PLATFORM MINIMUM SDK", "Set the platform, the oldest system to run on, and the SDK version",
            platform_version),
        option("-macos_version_min VERSION", "Set the oldest macOS to run on",
            |o, v| set(&mut o.platform, Some((Platform::MACOS, v[0].parse()?)))),
        option("-macosx_version_min VERSION", "Same as -macos_version_min",
            |o, v| set(&mut o.platform, Some((Platform::MACOS, v[0].parse()?)))),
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
        option("-reexport-l<NAME>", "Like -l, and export its symbols as this library's own",
            |o, v| library(o, &v[0], Mode::Reexport)),
        option("-reexport_framework NAME", "The same for a framework", |o, v| framework(o, &v[0], Mode::Reexport)),
        option("-reexport_library FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Reexport)),
        option("-upward-l<NAME>", "Like -l, for a library that depends on this one",
            |o, v| library(o, &v[0], Mode::Upward)),
        option("-upward_framework NAME", "The same for a framework", |o, v| framework(o, &v[0], Mode::Upward)),
        option("-upward_library FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Upward)),
        option("-hidden-l<NAME>", "Like -l for an archive, but export none of its symbols",
            |o, v| library(o, &v[0], Mode::Hidden)),
        option("-load_hidden FILE", "The same for a path", |o, v| file(o, &v[0], Mode::Hidden)),
        option("-force_load FILE", "Load every member of this archive", |o, v| file(o, &v[0], Mode::ForceLoad)),
        option("-all_load", "Load every member of every archive", |o, _| set(&mut o.all_load, true)),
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
    ]),
    ("Symbols", &[
        option("-e SYMBOL", "Start an executable at SYMBOL (default _main)", |o, v| set(&mut o.entry, Some(v[0].clone()))),
        option("-u SYMBOL", "Require SYMBOL, and keep it", |o, v| push(&mut o.required_symbols, v[0].clone())),
        option("-U SYMBOL", "If SYMBOL is undefined, look it up at run time",
            |o, v| push(&mut o.allowed_undefined, v[0].clone())),
        option("-undefined TREATMENT", "Treat undefined symbols by error (the default), warning, suppress or dynamic_lookup",
            undefined),
        option("-alias SYMBOL NAME", "Define NAME as another name for SYMBOL",
            |o, v| push(&mut o.aliases, (v[0].clone(), v[1].clone()))),
        option("-exported_symbol PATTERN", "Export only symbols that match; *, ? and [...] are wildcards",
            |o, v| push(o.exported.get_or_insert_default(), v[0].clone())),
        option("-exported_symbols_list FILE", "The same for each line of FILE; # starts a comment",
            |o, v| read_patterns(o.exported.get_or_insert_default(), &v[0])),
        option("-no_exported_symbols", "Export nothing", |o, _| set(&mut o.exported, Some(Vec::new()))),
        option("-unexported_symbol PATTERN", "Do not export symbols that match",
            |o, v| push(&mut o.unexported, v[0].clone())),
        option("-unexported_symbols_list FILE", "The same for each line of FILE",
            |o, v| read_patterns(&mut o.unexported, &v[0])),
        option("-export_dynamic", "Keep an executable's global symbols through LTO and -dead_strip",
            |o, _| set(&mut o.export_dynamic, true)),
        option("-flat_namespace", "Look symbols up in every image at run time", |o, _| set(&mut o.flat_namespace, true)),
        option("-twolevel_namespace", "Record which library each symbol comes from (the default)",
            |o, _| set(&mut o.flat_namespace, false)),
        option("-dead_strip", "Remove code and data that nothing reaches", |o, _| set(&mut o.dead_strip, true)),
        option("-dead_strip_dylibs", "Do not load libraries that supply no symbol",
            |o, _| set(&mut o.dead_strip_dylibs, true)),
        option("-x", "Leave local symbols out of the symbol table", |o, _| set(&mut o.no_local_symbols, true)),
    ]),
    ("Image", &[
        option("-install_name PATH", "Set the path that clients load this library from",
            |o, v| set(&mut o.install_name, Some(v[0].clone()))),
        option("-dylib_install_name PATH", "Same as -install_name", |o, v| set(&mut o.install_name, Some(v[0].clone()))),
        option("-current_version VERSION", "Set the library's version", |o, v| set(&mut o.current_version, v[0].parse()?)),
        option("-dylib_current_version VERSION", "Same as -current_version",
            |o, v| set(&mut o.current_version, v[0].parse()?)),
        option("-compatibility_version VERSION", "Set the oldest version that the library can stand in for",
            |o, v| set(&mut o.compatibility_version, v[0].parse()?)),
        option("-dylib_compatibility_version VERSION", "Same as -compatibility_version",
            |o, v| set(&mut o.compatibility_version, v[0].parse()?)),
        option("-final_output PATH", "Use PATH as the install name if none is given",
            |o, v| set(&mut o.final_output, Some(v[0].clone()))),
        option("-rpath PATH", "Add PATH to the folders that @rpath stands for", rpath),
        option("-fixup_chains", "Use chained fixups (the default from macOS 13 for executables, 12 otherwise)",
            |o, _| set(&mut o.fixup_chains, Some(true))),
        option("-no_fixup_chains", "Use classic rebase and bind tables", |o, _| set(&mut o.fixup_chains, Some(false))),
        option("-data_const", "Put constant pointers in __DATA_CONST (the default from macOS 10.15)",
            |o, _| set(&mut o.data_const, Some(true))),
        option("-no_data_const", "Leave them in __DATA", |o, _| set(&mut o.data_const, Some(false))),
        option("-adhoc_codesign", "Add an ad-hoc code signature", |o, _| set(&mut o.sign, Some(true))),
        option("-no_adhoc_codesign", "Do not sign (the default on x86_64)", |o, _| set(&mut o.sign, Some(false))),
        option("-bind_at_load", "Bind every function at load time, and none at its first call",
            |o, _| set(&mut o.bind_at_load, true)),
        option("-pie", "Let the executable load at any address (the default)", |o, _| set(&mut o.no_pie, false)),
        option("-no_pie", "Load the executable at a fixed address", |o, _| set(&mut o.no_pie, true)),
        option("-application_extension", "Mark the image as safe for app extensions",
            |o, _| set(&mut o.application_extension, true)),
        option("-headerpad SIZE", "Leave SIZE bytes (hexadecimal, at least 20) after the load commands",
            |o, v| set(&mut o.header_padding, hexadecimal(&v[0])?.into())),
        option("-headerpad_max_install_names", "Leave room for every install name to grow to the longest path",
            |o, _| set(&mut o.pad_for_install_names, true)),
        option("-sectcreate SEGMENT SECTION FILE", "Add a section with the contents of FILE",
            |o, v| push(&mut o.created_sections, (short_name(&v[0])?, short_name(&v[1])?, v[2].clone().into()))),
        option("-sectalign SEGMENT SECTION ALIGNMENT", "Align a section to at least this power of two (hexadecimal)",
            |o, v| push(&mut o.section_alignments, (v[0].clone(), v[1].clone(), alignment(&v[2])?))),
        option("-no_uuid", "Leave out the UUID", |o, _| set(&mut o.no_uuid, true)),
        option("-no_function_starts", "Leave out the table of function starts",
            |o, _| set(&mut o.no_function_starts, true)),
        option("-no_data_in_code_info", "Leave out the table of data in code", |o, _| set(&mut o.no_data_in_code, true)),
    ]),
    ("Link-time optimisation", &[
        option("--lto-O<LEVEL>", "Optimise bitcode at level 0 to 3 (default 2)", lto_level),
        option("--thinlto-jobs=<N>", "Compile bitcode on N threads, or all (default: as --threads)",
            |o, v| set(&mut o.lto_jobs, jobs(&v[0])?)),
        option("-mllvm OPTION", "-threads=N is --thinlto-jobs=N; other values tune LLVM and have no effect", llvm_option),
        option("-object_path_lto FOLDER", "Keep the objects compiled from bitcode in FOLDER",
            |o, v| set(&mut o.lto_object_path, Some(v[0].clone().into()))),
        option("--lto-backend=<NAME>", "Choose what compiles bitcode: native, thinweld's own compiler (the default), or clang", lto_backend),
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
    ("Running the linker", &[
        option("--threads=<N>", "Use N threads (default: one for each core)", |o, v| set(&mut o.threads, jobs(&v[0])?)),
        option("-demangle", "Show C++ and Rust names as in the source (the default)",
            |o, _| set(&mut o.no_demangle, false)),
        option("--no-demangle", "Show names as in the objects", |o, _| set(&mut o.no_demangle, true)),
        option("-w", "Print no warnings", |o, _| set(&mut o.no_warnings, true)),
        option("-fatal_warnings", "Make warnings errors", |o, _| set(&mut o.fatal_warnings, true)),
        option("--time-trace", "Write the time of each phase to OUTPUT.time-trace, in Chrome's trace format",
            |o, _| set(&mut o.time_trace, true)),
        option("--time-trace=<FILE>", "The same, to FILE", time_trace_file),
        option("--print-stats", "Print counts of what was compiled and linked to standard error",
            |o, _| set(&mut o.print_stats, true)),
        option("--install-links FOLDER", "Make ld64.thinweld and ld.thinweld in FOLDER, for -fuse-ld=thinweld",
            |o, v| set(&mut o.install_links, Some(v[0].clone().into()))),
        option("-v", "Print the version, and link if there are inputs", |o, _| set(&mut o.print_version, true)),
        option("--help", "Print this list", |o, _| set(&mut o.help, true)),
    ]),
    ("Accepted without effect", &[
        option("-dynamic", "Every image is dynamic", ignore),
        option("-arch_multiple", "Changes only the wording of ld64's messages", ignore),
        option("-force_cpusubtype_ALL", "The general processor subtype is always used", ignore),
        option("-lto_library FILE", "LLVM is never loaded", ignore),
        option("-cache_path_lto FOLDER", "Nothing is cached", ignore),
        option("-no_deduplicate", "Functions are never folded", ignore),
        option("-reproducible", "Output always depends on the inputs alone", ignore),
        option("-S", "No debug information is written", ignore),
        option("-no_warn_duplicate_libraries", "Repeating a library never draws a warning", ignore),
        option("-objc_abi_version VERSION", "There is one Objective-C ABI", ignore),
        option("-ld_classic", "Chooses among Apple's linkers", ignore),
        option("-ld_new", "Chooses among Apple's linkers", ignore),
        option("-ld64", "Chooses among Apple's linkers", ignore),
        option("-single_module", "Obsolete", ignore),
        option("-multiply_defined TREATMENT", "Obsolete", ignore),
        option("-prebind", "Obsolete", ignore),
        option("-s", "Obsolete", ignore),
        option("-X", "Obsolete", ignore),
    ]),
];

pub(super) fn specs() -> impl Iterator<Item = &'static Spec> {
    GROUPS.iter().flat_map(|group| group.1)
}

const INTRODUCTION: &str = "thinweld takes ld64's command line. An argument @FILE stands for the arguments in FILE, \
    quoted as in a shell.\nAn option that is not listed is an error.\n";

fn describe(heading: impl Fn(&str) -> String, row: impl Fn(&Spec) -> String) -> String {
    let groups = GROUPS.iter().map(|(title, specs)| heading(title) + &specs.iter().map(&row).collect::<String>());
    INTRODUCTION.to_owned() + &groups.collect::<String>()
}

pub fn help() -> String {
    let options = describe(|title| format!("\n{title}:\n"), |spec| format!("  {:<39} {}\n", spec.usage, spec.help));
    format!("Usage: thinweld [OPTION | FILE]...\n\n{options}")
}

/// The text of `docs/options.md`.
pub fn reference_page() -> String {
    let options = describe(
        |title| format!("\n## {title}\n\n| Option | Meaning |\n|---|---|\n"),
        |spec| format!("| `{}` | {} |\n", spec.usage, spec.help.replace('_', "\\_").replace('*', "\\*")),
    );
    format!("# Options\n\n<!-- Made from the option table: UPDATE_DOCS=1 cargo test -p thinweld -->\n\n{options}")
}
