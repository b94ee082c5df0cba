//! Compiling sets of sources into the cache, in parallel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use anyhow::{Context, Result};
use rayon::prelude::*;
use thinweld_tests::cache::{Fingerprint, make};
use thinweld_tests::process::CommandExt;

/// Compiles each source to an object of the same name in `folder`, unless that is up to date. `headers` stands for
/// whatever the sources include.
pub fn compile_all(
    sources: &[PathBuf],
    folder: &Path,
    headers: Fingerprint,
    compiler: impl Fn(&Path) -> Command + Sync,
) -> Result<Vec<PathBuf>> {
    let announce = Once::new();
    let compile = |source: &PathBuf| {
        let object = folder.join(source.with_extension("o").file_name().context("a source needs a name")?);
        let mut command = compiler(source);
        // A relative name keeps the checkout's location out of both the object and its fingerprint.
        command.arg("-c").args(source.file_name());
        let inputs = Fingerprint::of((format!("{command:?}"), fs::read(source)?, headers));
        make(&object, inputs, |output| {
            announce.call_once(|| eprintln!("compiling into {}", folder.display()));
            command.current_dir(source.with_file_name("")).arg("-o").arg(output).succeed()?;
            Ok(())
        })?;
        Ok(object)
    };
    sources.par_iter().with_max_len(1).map(compile).collect()
}
