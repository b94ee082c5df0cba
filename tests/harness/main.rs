//! Runs every file under `tests/cases` in every mode. `docs/testing.md` describes the format.

mod build;
mod case;
mod check;
mod export;
mod mode;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use libtest_mimic::{Arguments, Trial};
use thinweld_tests::cache::{Fingerprint, repository};
use thinweld_tests::toolchain::{Architecture, Linker};
use walkdir::WalkDir;

use case::Case;
use mode::{DISTRIBUTED_MODES, MODES};

/// What is the same for every case of a run.
pub struct Setting {
    pub architecture: Architecture,
    pub linker: Linker,
    /// Stands for the headers that cases can include.
    pub headers: Fingerprint,
}

impl Setting {
    fn from_environment() -> Result<Self> {
        let architecture = Architecture::from_environment()?;
        let linker = std::env::var_os("THINWELD_LINKER").filter(|_| architecture.runner().exists());
        let linker = linker.context("the cases need set-up and a linker: run `cargo xtask cases`")?;
        let linker = if linker == "lld" { Linker::Lld } else { Linker::Thinweld(repository(linker)) };
        let headers = ["tests/sdk", "tests/cases/include"].map(|folder| Fingerprint::of_path(&repository(folder)));
        let headers = Fingerprint::of(headers.into_iter().collect::<Result<Vec<_>>>()?);
        Ok(Self { architecture, linker, headers })
    }
}

fn trials_of(path: &Path, name: &str, setting: &Arc<Setting>) -> Vec<Trial> {
    let case = match Case::read(path) {
        Ok(case) => Arc::new(case),
        Err(error) => return vec![Trial::test(name, move || Err(format!("{error:#}").into()))],
    };
    let trial = |mode: &'static mode::Mode| {
        let folder =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(setting.architecture.name()).join(name).join(mode.name);
        let (case, setting) = (case.clone(), setting.clone());
        Trial::test(format!("{name}::{}", mode.name), move || {
            check::run(&case, mode, &setting, &folder)
                .map_err(|error| format!("{error:#}\nThe files are in {}", folder.display()).into())
        })
    };
    let modes = if std::env::var_os("THINWELD_DISTRIBUTED").is_some() { DISTRIBUTED_MODES } else { MODES };
    modes.iter().filter(|mode| case.runs_in(mode, setting)).map(trial).collect()
}

fn main() -> Result<ExitCode> {
    let setting = Arc::new(Setting::from_environment()?);
    let root = repository("tests/cases");
    let mut trials = Vec::new();
    for entry in
        WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != "include")
    {
        let entry = entry?;
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&root)?.display().to_string();
            trials.extend(trials_of(entry.path(), &name, &setting));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
