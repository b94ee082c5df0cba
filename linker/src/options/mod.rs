//! The command line: what was asked for ([`Options`]), and what follows from it ([`Config`]).

mod image;
mod inert;
mod manual;
mod parse;
mod patterns;
mod response_files;
mod table;
mod target;
mod values;

use anyhow::{Result, ensure};
pub use manual::{help, manual_page, reference_page};
pub(crate) use parse::Argument;
pub(crate) use patterns::Patterns;
pub(crate) use response_files::Words;
use std::path::PathBuf;
use thinweld_macho::architecture::Architecture;
use thinweld_macho::{Deployment, Feature, OrderedSet, Target, Version, abi};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum OutputKind {
    #[default]
    Executable,
    Dylib,
    Bundle,
    Object,
}

/// Which equal functions share an address.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Folding {
    None,
    /// Inline functions and templates whose address no file compares.
    #[default]
    Hideable,
    /// Also the others whose address is known not to matter.
    Safe,
    All,
}

#[derive(Clone)]
pub(crate) enum Source {
    Path(PathBuf),
    Library(String),
    Framework(String),
}

/// How an input was asked for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Plain,
    Weak,
    Needed,
    Reexport,
    Upward,
    /// An archive whose symbols are not exported.
    Hidden,
    ForceLoad,
    /// An object that is loaded only if needed, like a member of an archive.
    Lazy,
    BundleLoader,
    /// Named by an object and not on the command line.
    AutoLink,
    /// Named by another library.
    Indirect,
}

#[derive(Clone)]
pub(crate) struct Input {
    pub source: Source,
    pub mode: Mode,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum UndefinedSymbols {
    #[default]
    Error,
    Warning,
    DynamicLookup,
}

/// Each field is described by the entries of the option table that set it.
#[derive(Default)]
pub(crate) struct Options {
    pub output: PathBuf,
    pub kind: OutputKind,
    pub architecture: Option<&'static dyn Architecture>,
    pub deployments: Vec<Deployment>,
    pub sdk_version: Option<Version>,

    pub inputs: Vec<Input>,
    pub system_roots: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
    pub framework_folders: Vec<PathBuf>,
    pub no_default_folders: bool,
    pub search_dylibs_first: bool,
    pub no_implicit_dylibs: bool,
    pub ignore_auto_link: bool,
    pub ignored_auto_links: Vec<String>,
    /// Words that count as an object's auto-link options.
    pub added_auto_links: Vec<String>,
    pub strict_auto_link: bool,
    pub force_load_swift_libraries: bool,
    /// An install name, and where that library is now.
    pub dylib_files: Vec<(String, PathBuf)>,
    pub executable_path: Option<PathBuf>,
    pub client_name: Option<String>,
    pub all_load: bool,
    pub load_objc: bool,

    pub entry: Option<String>,
    pub required_symbols: Vec<String>,
    /// The existing name, then the new one.
    pub aliases: Vec<(String, String)>,
    pub undefined: UndefinedSymbols,
    pub allowed_undefined: Vec<String>,
    pub exported: Option<Vec<String>>,
    pub unexported: Vec<String>,
    pub reexported: Vec<String>,
    pub interposable: Vec<String>,
    pub forced_weak: Vec<String>,
    pub forced_strong: Vec<String>,
    pub initializer: Option<String>,
    pub export_dynamic: bool,
    pub flat_namespace: bool,
    pub dead_strip: bool,
    pub dead_strip_dylibs: bool,

    pub install_name: Option<String>,
    pub final_output: Option<String>,
    pub current_version: Version,
    pub compatibility_version: Version,
    pub rpaths: OrderedSet<String>,
    pub fixup_chains: Option<bool>,
    pub data_const: Option<bool>,
    pub sign: Option<bool>,
    pub bind_at_load: bool,
    pub no_pie: bool,
    pub application_extension: bool,
    pub header_padding: u64,
    pub pad_for_install_names: bool,
    pub image: image::ImageOptions,
    /// Segment, section and file; without one the section is empty.
    pub created_sections: Vec<([String; 2], Option<PathBuf>)>,
    /// Segment, section and power of two.
    pub section_alignments: Vec<(String, String, u8)>,
    pub no_uuid: bool,
    pub no_local_symbols: bool,
    pub stripped_locals: Vec<String>,
    pub kept_locals: Option<Vec<String>>,
    pub no_compact_unwind: bool,
    pub keep_dwarf_unwind: bool,
    pub ignore_hints: bool,
    pub no_function_starts: bool,
    pub no_data_in_code: bool,

    pub folding: Folding,
    /// The lines of the order files.
    pub symbol_order: Vec<String>,
    pub initializer_offsets: bool,
    pub relative_method_lists: Option<bool>,
    pub no_category_merging: bool,
    pub small_message_stubs: bool,
    pub keep_private_externs: bool,
    pub define_commons: bool,

    pub lto_level: Option<u8>,
    pub lto_jobs: Option<usize>,
    pub lto_verify: bool,
    pub lto_import_limit: Option<u32>,
    pub lto_lists_destructors: bool,
    pub lto_native_only: bool,
    pub lto_clang: Option<PathBuf>,
    pub lto_library: Option<PathBuf>,
    pub lto_bisect: Option<String>,
    /// The function that `thinweld-lto explain` asks about.
    pub explained: Option<String>,
    pub lto_object_path: Option<PathBuf>,
    pub lto_cache: thinweld_lto::CacheOptions,
    pub distributed: crate::distributed::options::Distributed,

    pub no_debug_map: bool,
    pub map_folded_functions: bool,
    pub debug_map_prefix: Option<String>,
    pub swift_modules: OrderedSet<String>,
    pub map: Option<PathBuf>,
    pub dependency_info: Option<PathBuf>,
    pub sdk_imports: Option<PathBuf>,
    pub reproduce: Option<PathBuf>,
    pub trace_files: bool,
    pub trace_members: bool,
    pub why_load: bool,
    pub why_live: Vec<String>,
    pub checks: crate::checks::Wanted,
    /// The command line, with response files and file lists expanded.
    pub arguments: Vec<Argument>,
    /// The text files that options were read from.
    pub lists: Vec<PathBuf>,

    pub threads: Option<usize>,
    pub error_limit: Option<usize>,
    pub no_demangle: bool,
    pub no_warnings: bool,
    /// Those given so far.
    pub warnings: std::sync::Mutex<std::collections::BTreeSet<String>>,
    pub fatal_warnings: bool,
    pub time_trace: bool,
    pub time_trace_path: Option<PathBuf>,
    pub print_stats: bool,
    pub print_version: bool,
    pub print_version_details: bool,
    pub help: bool,
    pub install_links: Option<PathBuf>,
}

impl Options {
    /// Whether every member is loaded of an archive that was asked for in this way.
    pub fn forces(&self, mode: Mode) -> bool {
        mode == Mode::ForceLoad || self.all_load && mode != Mode::AutoLink
    }

    pub fn allows_undefined(&self, name: &[u8]) -> bool {
        self.allowed_undefined.iter().any(|allowed| allowed.as_bytes() == name)
    }
}

/// The options of a link, checked, with the defaults that depend on the target filled in.
pub(crate) struct Config {
    pub options: Options,
    pub target: Target,
    /// The Mac Catalyst side of an image that is for both that and macOS.
    pub zippered: Option<Deployment>,
    pub encryptable: bool,
    /// Zero if there is no `__PAGEZERO`.
    pub page_zero_size: u64,
    pub fixup_chains: bool,
    pub data_const: bool,
    pub sign: bool,
    pub initializer_offsets: bool,
    pub relative_method_lists: bool,
    /// The loader may slide the image.
    pub position_independent: bool,
    pub exported: Option<Patterns>,
    pub unexported: Patterns,
    pub reexported: Patterns,
    pub interposable: Patterns,
    pub why_live: Patterns,
    pub forced_weak: Patterns,
    pub forced_strong: Patterns,
    pub substitutes: crate::fallback::Substitutes,
    stripped_locals: Patterns,
    kept_locals: Option<Patterns>,
}

impl Config {
    pub fn new(options: Options) -> Result<Self> {
        ensure!(!options.inputs.is_empty(), "no input files; see --help");
        let (target, zippered) = target::choose(&options)?;
        let properties = target.architecture.properties();
        let is_intel = properties.cpu_type == abi::CPU_TYPE_X86_64;
        options.image.check(options.kind, &target)?;

        let has_loader = options.inputs.iter().any(|input| input.mode == Mode::BundleLoader);
        ensure!(!has_loader || options.kind == OutputKind::Bundle, "-bundle_loader needs -bundle");
        let has_both_lists = options.exported.is_some() && !options.unexported.is_empty();
        ensure!(!has_both_lists, "exported and unexported symbols cannot both be listed");
        let is_executable = options.kind == OutputKind::Executable;
        // Where the kernel wants a signature, it also kills a program that cannot slide.
        let must_slide = properties.needs_signature;
        if options.no_pie && must_slide {
            options.warn(&format!("-no_pie is ignored on {}", properties.name))?;
        }
        let position_independent = must_slide || !(is_executable && options.no_pie);
        ensure!(position_independent || options.fixup_chains != Some(true), "-fixup_chains conflicts with -no_pie");

        let chaining =
            if is_executable && is_intel { Feature::ChainedIntelExecutables } else { Feature::ChainedFixups };
        // Chains bind everything at load time, when a function left to run-time lookup may not be there yet.
        let can_chain = position_independent && target.has(chaining) && options.undefined == UndefinedSymbols::Error;
        let page_zero_size = options.image.page_zero_size.unwrap_or(if is_executable { 1 << 32 } else { 0 });
        if !page_zero_size.is_multiple_of(properties.page_size) {
            options.warn("-pagezero_size is rounded down to whole pages")?;
        }
        let fixup_chains = options.fixup_chains.unwrap_or(can_chain);
        ensure!(options.kind != OutputKind::Object || !options.dead_strip, "-r conflicts with -dead_strip");
        Ok(Self {
            target,
            zippered,
            encryptable: options.image.encryptable.unwrap_or(target.platform.is_device()),
            page_zero_size: page_zero_size - page_zero_size % properties.page_size,
            fixup_chains,
            initializer_offsets: options.initializer_offsets || fixup_chains,
            relative_method_lists: options.relative_method_lists.unwrap_or(target.has(Feature::RelativeMethodLists)),
            data_const: options.data_const.unwrap_or(position_independent && target.has(Feature::DataConst)),
            // A device accepts only a developer's signature.
            sign: options.sign.unwrap_or(properties.needs_signature && !target.platform.is_device()),
            position_independent,
            exported: options.exported.as_deref().map(Patterns::new).transpose()?,
            unexported: Patterns::new(&options.unexported)?,
            reexported: Patterns::new(&options.reexported)?,
            interposable: Patterns::new(&options.interposable)?,
            why_live: Patterns::new(&options.why_live)?,
            forced_weak: Patterns::new(&options.forced_weak)?,
            forced_strong: Patterns::new(&options.forced_strong)?,
            substitutes: Default::default(),
            stripped_locals: Patterns::new(&options.stripped_locals)?,
            kept_locals: options.kept_locals.as_deref().map(Patterns::new).transpose()?,
            options,
        })
    }

    pub fn is_executable(&self) -> bool {
        self.options.kind == OutputKind::Executable
    }

    /// Whether a symbol that is not exported goes into the symbol table.
    #[inline]
    pub fn lists_local(&self, name: &[u8]) -> bool {
        !self.stripped_locals.matches(name) && self.kept_locals.as_ref().is_none_or(|kept| kept.matches(name))
    }

    /// The kind and fields of each load command that names a platform.
    pub fn version_commands(&self) -> Vec<(u32, Vec<u32>)> {
        let main = self.target.deployment();
        match self.zippered {
            Some(other) => vec![main.build_version_command(), other.build_version_command()],
            None => vec![main.command(self.target.architecture.properties().cpu_type)],
        }
    }

    pub fn is_relocatable(&self) -> bool {
        self.options.kind == OutputKind::Object
    }

    pub fn install_name(&self) -> String {
        let options = &self.options;
        let given = options.install_name.as_ref().or(options.final_output.as_ref());
        given.cloned().unwrap_or_else(|| options.output.display().to_string())
    }
}
