//! The options of distributed ThinLTO.

use crate::options::{Mode, Options, Source};
use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashSet;

/// Each field is described by the entries of the option table that set it.
#[derive(Default)]
pub struct Distributed {
    pub index_only: bool,
    pub list: Option<String>,
    pub full_list: bool,
    pub emit_indexes: bool,
    pub emit_imports: bool,
    pub prefixes: Prefixes,
    /// The old one, then the new one.
    pub suffixes: Option<(String, String)>,
    pub regular_object: Option<String>,
    /// Between `--start-lib` and `--end-lib`.
    pub is_in_library: bool,

    pub use_clang: bool,
    pub distributor: Option<String>,
    pub distributor_arguments: Vec<String>,
    pub compiler: Option<String>,
    pub compiler_arguments: Vec<String>,
}

#[derive(Default)]
pub struct Prefixes {
    pub old: String,
    pub new: String,
    /// In the list of modules, if it is not empty.
    pub for_objects: String,
}

impl Distributed {
    pub fn writes_indexes(&self) -> bool {
        self.index_only || self.emit_indexes || self.emit_imports
    }

    pub fn writes_files(&self) -> bool {
        self.writes_indexes() || self.regular_object.is_some()
    }

    pub fn runs_jobs(&self) -> bool {
        self.use_clang || self.distributor.is_some()
    }

    pub fn is_used(&self) -> bool {
        self.writes_files() || self.runs_jobs()
    }
}

/// Checks the options once all are known.
pub fn settle(options: &mut Options) -> Result<()> {
    let distributed = &options.distributed;
    ensure!(!distributed.is_in_library, "--start-lib has no --end-lib");
    ensure!(
        !distributed.full_list || distributed.list.is_some(),
        "--thinlto-full-index needs --thinlto-index-only=FILE"
    );
    ensure!(
        distributed.suffixes.is_none() || distributed.index_only,
        "--thinlto-object-suffix-replace needs --thinlto-index-only"
    );
    let has_job_options = distributed.compiler.is_some() || !distributed.compiler_arguments.is_empty();
    ensure!(
        !has_job_options || distributed.runs_jobs(),
        "--thinlto-remote-compiler and its arguments need --thinlto-distributor or --lto-backend=clang"
    );
    ensure!(
        distributed.distributor_arguments.is_empty() || distributed.distributor.is_some(),
        "--thinlto-distributor-arg needs --thinlto-distributor"
    );
    // A file that is loaded anyway is no library's member, and so keeps its real index.
    if options.inputs.iter().any(|input| input.mode == Mode::Lazy) {
        let path = |source: &Source| if let Source::Path(path) = source { Some(path.clone()) } else { None };
        let plain = options.inputs.iter().filter(|input| input.mode != Mode::Lazy);
        let plain: HashSet<_> = plain.filter_map(|input| path(&input.source)).collect();
        let is_plain = |source| path(source).is_some_and(|path| plain.contains(&path));
        options.inputs = options
            .inputs
            .iter()
            .filter(|input| input.mode != Mode::Lazy || !is_plain(&input.source))
            .cloned()
            .collect();
    }
    Ok(())
}

pub fn library_bracket(options: &mut Options, is_start: bool) -> Result<()> {
    let was_inside = std::mem::replace(&mut options.distributed.is_in_library, is_start);
    ensure!(was_inside != is_start, if is_start { "it cannot be nested" } else { "there is no --start-lib before it" });
    Ok(())
}

/// An empty path asks for no list.
pub fn index_only(options: &mut Options, list: &str) -> Result<()> {
    options.distributed.index_only = true;
    options.distributed.list = (!list.is_empty()).then(|| list.to_owned());
    Ok(())
}

pub fn prefixes(options: &mut Options, value: &str) -> Result<()> {
    let (old, rest) = value.split_once(';').with_context(|| format!("'{value}' is not OLD;NEW or OLD;NEW;OBJECTS"))?;
    let (new, for_objects) = rest.split_once(';').unwrap_or((rest, ""));
    options.distributed.prefixes = Prefixes { old: old.into(), new: new.into(), for_objects: for_objects.into() };
    Ok(())
}

pub fn suffixes(options: &mut Options, value: &str) -> Result<()> {
    let (old, new) = value.split_once(';').with_context(|| format!("'{value}' is not OLD;NEW"))?;
    options.distributed.suffixes = Some((old.into(), new.into()));
    Ok(())
}

/// The spellings of the ELF linkers' plug-in.
pub fn plugin_option(options: &mut Options, values: &[String]) -> Result<()> {
    match values[0].split_once('=').unwrap_or((&values[0], "")) {
        ("thinlto-index-only", list) => return index_only(options, list),
        ("thinlto-prefix-replace", value) => return prefixes(options, value),
        ("thinlto-object-suffix-replace", value) => return suffixes(options, value),
        ("thinlto-emit-imports-files", "") => options.distributed.emit_imports = true,
        ("obj-path", path) => options.distributed.regular_object = Some(path.into()),
        (level @ ("O0" | "O1" | "O2" | "O3"), "") => options.lto_level = level[1..].parse().ok(),
        // Every function names its own processor, and every module with a summary is ThinLTO.
        ("mcpu" | "thinlto", _) => {}
        _ => bail!("unknown value '{}'", values[0]),
    }
    Ok(())
}
