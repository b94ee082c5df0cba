//! Has clang compile the modules that our compiler cannot. The link then starts again, with native objects for them.

use crate::diagnostics::{Severity, tell};
use crate::distributed::as_operand;
use crate::input::first_error;
use crate::options::{Config, Options};
use anyhow::{Context, Error, Result, ensure};
use hashbrown::HashMap;
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use thinweld_lto::{BitcodeFile, Input, Refused};

/// Native objects, each under the bitcode that it stands for. As an error, it asks for the link to start again.
#[derive(Debug, Default)]
pub struct Substitutes(pub HashMap<Vec<u8>, &'static [u8]>);

impl std::fmt::Display for Substitutes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "clang compiled {} modules", self.0.len())
    }
}

/// Turns the compiler's error into [`Substitutes`], if clang can help.
pub fn substitute(config: &Config, inputs: &[Input], error: Error) -> Error {
    let Some(Refused(refused)) = error.downcast_ref().filter(|_| !config.options.lto_native_only) else { return error };
    let compile = |(index, reason): &(usize, String)| {
        let file = inputs[*index].file;
        Ok((file.data.to_vec(), &*run_clang(&config.options, file, None).context(reason.clone())?.leak()))
    };
    match first_error(refused.par_iter().map(compile)) {
        Ok(objects) => {
            for (_, reason) in refused.iter().filter(|_| !config.options.no_warnings) {
                note("thinweld", reason);
            }
            Error::msg(Substitutes(objects.into_iter().collect()))
        }
        Err(error) => error,
    }
}

pub fn note(program: &str, reason: &str) {
    tell(program, Severity::Note, &format!("{reason}, so clang compiled this module"));
}

/// With an index, the file's name is its path, by which the index knows it.
pub fn run_clang(options: &Options, file: &BitcodeFile, index: Option<&str>) -> Result<Vec<u8>> {
    let clang = find_clang(options, file.producer_version())?;
    let mut command = Command::new(&clang);
    command.args([format!("-O{}", options.lto_level.unwrap_or(2)), format!("--target={}", file.triple())]);
    command.args(["-c", "-w", "-o", "-", "-x", "ir"]);
    match index {
        Some(index) => command.arg(as_operand(&file.name)).arg(format!("-fthinlto-index={index}")),
        None => command.arg("-").stdin(unnamed_file(file.data).context("cannot write a temporary file")?),
    };
    let output = command.output().with_context(|| format!("cannot start {}", clang.display()))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{} cannot compile it either: {}",
        clang.display(),
        messages.lines().next().unwrap_or_default()
    );
    let object = output.stdout;
    ensure!(!object.is_empty() && !thinweld_lto::is_bitcode(&object), "{} wrote no object", clang.display());
    Ok(object)
}

/// It has no name, so not even a kill leaves it behind.
fn unnamed_file(contents: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(contents)?;
    file.rewind().map(|()| file)
}

/// `version` is the major version of the LLVM that wrote the module. A later clang reads it too.
fn find_clang(options: &Options, version: Option<u32>) -> Result<PathBuf> {
    const LATER_VERSIONS: u32 = 8;
    if let Some(path) = &options.lto_clang {
        return Ok(path.clone());
    }
    let beside_library =
        options.lto_library.iter().filter_map(|library| Some(library.parent()?.parent()?.join("bin/clang")));
    let versions = version.into_iter().flat_map(|version| version..=version.saturating_add(LATER_VERSIONS));
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let names = versions.map(|version| format!("clang-{version}")).chain(["clang".into()]);
    let on_path = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
    let wanted = version.map_or("clang".into(), |version| format!("clang {version} or later"));
    beside_library
        .chain(on_path)
        .find(|path| path.is_file())
        .with_context(|| format!("install {wanted} to have it compiled, or name one with --lto-clang="))
}
