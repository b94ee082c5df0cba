//! The command line: what was asked for ([`Options`]), and what follows from it ([`Config`]).

mod parse;
mod patterns;
mod table;
mod values;

use anyhow::{Context, Result, ensure};
pub(crate) use parse::read_response_file;
pub(crate) use patterns::Patterns;
use std::path::PathBuf;
pub use table::{help, reference_page};
use thinweld_macho::architecture::{self, Architecture};
use thinweld_macho::{OrderedSet, Platform, Target, Version};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum OutputKind {
    #[default]
    Executable,
    Dylib,
    Bundle,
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
    pub platform: Option<(Platform, Version)>,
    pub sdk_version: Option<Version>,

    pub inputs: Vec<Input>,
    pub system_roots: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
    pub framework_folders: Vec<PathBuf>,
    pub no_default_folders: bool,
    pub search_dylibs_first: bool,
    pub no_implicit_dylibs: bool,
    pub ignore_auto_link: bool,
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
    /// Segment, section and file.
    pub created_sections: Vec<(String, String, PathBuf)>,
    /// Segment, section and power of two.
    pub section_alignments: Vec<(String, String, u8)>,
    pub no_uuid: bool,
    pub no_local_symbols: bool,
    pub no_function_starts: bool,
    pub no_data_in_code: bool,

    pub lto_level: Option<u8>,
    pub lto_jobs: Option<usize>,
    pub lto_verify: bool,
    pub lto_bisect: Option<String>,
    pub lto_object_path: Option<PathBuf>,
    pub distributed: crate::distributed::options::Distributed,

    pub threads: Option<usize>,
    pub no_demangle: bool,
    pub no_warnings: bool,
    pub fatal_warnings: bool,
    pub time_trace: bool,
    pub time_trace_path: Option<PathBuf>,
    pub print_stats: bool,
    pub print_version: bool,
    pub help: bool,
    pub install_links: Option<PathBuf>,
}

impl Options {
    pub fn allows_undefined(&self, name: &[u8]) -> bool {
        self.allowed_undefined.iter().any(|allowed| allowed.as_bytes() == name)
    }
}

/// The options of a link, checked, with the defaults that depend on the target filled in.
pub(crate) struct Config {
    pub options: Options,
    pub target: Target,
    pub fixup_chains: bool,
    pub data_const: bool,
    pub sign: bool,
    /// The loader may slide the image.
    pub position_independent: bool,
    pub exported: Option<Patterns>,
    pub unexported: Patterns,
}

impl Config {
    pub fn new(options: Options) -> Result<Self> {
        ensure!(!options.inputs.is_empty(), "no input files; see --help");
        let (platform, minimum) = options.platform.context("no target platform; pass -platform_version")?;
        ensure!(platform == Platform::MACOS, "linking for {platform} is not supported");
        let architecture = options.architecture.unwrap_or(architecture::SUPPORTED[0]);
        let target = Target { architecture, platform, minimum, sdk: options.sdk_version.unwrap_or(minimum) };

        let has_loader = options.inputs.iter().any(|input| input.mode == Mode::BundleLoader);
        ensure!(!has_loader || options.kind == OutputKind::Bundle, "-bundle_loader needs -bundle");
        let has_both_lists = options.exported.is_some() && !options.unexported.is_empty();
        ensure!(!has_both_lists, "exported and unexported symbols cannot both be listed");
        let is_executable = options.kind == OutputKind::Executable;
        // Where the kernel wants a signature, it also kills a program that cannot slide.
        let must_slide = architecture.properties().needs_signature;
        if options.no_pie && must_slide {
            options.warn(&format!("-no_pie is ignored on {}", architecture.properties().name))?;
        }
        let position_independent = must_slide || !(is_executable && options.no_pie);
        ensure!(position_independent || options.fixup_chains != Some(true), "-fixup_chains conflicts with -no_pie");

        let properties = architecture.properties();
        let chained_since = Version::new(if is_executable { properties.chained_executables_since } else { 12 }, 0);
        Ok(Self {
            target,
            fixup_chains: options.fixup_chains.unwrap_or(position_independent && minimum >= chained_since),
            data_const: options.data_const.unwrap_or(position_independent && minimum >= Version::new(10, 15)),
            sign: options.sign.unwrap_or(properties.needs_signature),
            position_independent,
            exported: options.exported.as_deref().map(Patterns::new).transpose()?,
            unexported: Patterns::new(&options.unexported)?,
            options,
        })
    }

    pub fn is_executable(&self) -> bool {
        self.options.kind == OutputKind::Executable
    }

    pub fn install_name(&self) -> String {
        let options = &self.options;
        let given = options.install_name.as_ref().or(options.final_output.as_ref());
        given.cloned().unwrap_or_else(|| options.output.display().to_string())
    }
}
