//! What surrounds a link: queries, the thread pool and tracing.

use crate::diagnostics::print_aside;
use crate::fallback::Substitutes;
use crate::options::{self, Config, Options};
use crate::reports::phases::Phases;
use crate::reports::time_trace::TimeTrace;
use crate::{identity, input, progress, reports};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use thinweld_lto::InternalError;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Layer, SubscriberExt};

/// Does what the command line asks.
pub fn run(arguments: impl Iterator<Item = OsString>) -> Result<()> {
    let options = Options::parse(arguments)?;
    if options.help {
        return Ok(std::io::stdout().write_all(options::help().as_bytes())?);
    }
    if options.print_version_details {
        return Ok(std::io::stdout().write_all(identity::details().as_bytes())?);
    }
    if let Some(folder) = &options.install_links {
        return install_links(folder).with_context(|| format!("cannot make links in {}", folder.display()));
    }
    if options.print_version {
        print_aside(&identity::banner(&options));
        if options.inputs.is_empty() {
            return Ok(());
        }
    }
    let mut config = Config::new(options)?;
    let options = &config.options;
    let (trace_layer, trace) = options.time_trace.then(TimeTrace::start).unzip();
    let phases = options.print_stats.then(Phases::default);
    if trace.is_some() || phases.is_some() {
        let trace_layer = trace_layer.with_filter(filter_fn(|metadata| metadata.is_span()));
        let layers = vec![trace_layer.boxed(), phases.clone().boxed(), progress::Follower.boxed()];
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers))?;
        trace.iter().for_each(TimeTrace::number_threads);
    }
    // Other programs would write across the bar.
    if !options.distributed.runs_jobs() {
        progress::allow();
    }
    start_threads(options.threads)?;
    let result = link(&mut config);
    progress::finish();
    phases.iter().for_each(|phases| print_aside(&phases.report()));
    result.and(trace.map_or(Ok(()), |trace| trace.save(&config.options)))
}

/// Phases run on a thread of the pool, so that entering a parallel loop needs no hand-over.
pub fn start_threads(count: Option<usize>) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count.unwrap_or(0));
    Ok(pool.stack_size(8 << 20).use_current_thread().build_global()?)
}

fn link(config: &mut Config) -> Result<()> {
    loop {
        let storage = input::Storage::default();
        match guard(|| tracing::info_span!("link").in_scope(|| crate::link(config, &storage))) {
            Err(error) if error.is::<Substitutes>() => config.substitutes.0.extend(error.downcast::<Substitutes>()?.0),
            // The end of the process unmaps the inputs sooner than a call for each would.
            result => return result.and(reports::describe_inputs(config, &std::mem::ManuallyDrop::new(storage))),
        }
    }
}

/// Makes an error of a panic. If an input has changed meanwhile, that is the cause of whatever went wrong.
pub fn guard(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let result = InternalError::catch(work).unwrap_or_else(|error| Err(error.into()));
    result.map_err(|error| thinweld_lto::check_inputs().err().unwrap_or(error))
}

/// Another of thinweld's programs, which are installed side by side.
pub fn sibling_program(name: &str) -> Result<std::path::PathBuf> {
    Ok(std::env::current_exe()?.canonicalize()?.with_file_name(name))
}

/// clang's `-fuse-ld=thinweld` looks for the first name, and Xcode for the second.
fn install_links(folder: &Path) -> Result<()> {
    let program = std::env::current_exe()?;
    std::fs::create_dir_all(folder)?;
    for name in ["ld64.thinweld", "ld.thinweld"] {
        let link = folder.join(name);
        if link.is_symlink() {
            std::fs::remove_file(&link)?;
        }
        std::os::unix::fs::symlink(&program, &link).context(name)?;
    }
    Ok(())
}
