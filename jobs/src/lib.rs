//! The JSON file through which a linker hands ThinLTO back-end jobs to a distributor, as LLVM's DTLTO defines it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

#[derive(Deserialize, Serialize)]
pub struct Description {
    pub common: Common,
    pub jobs: Vec<Job>,
}

#[derive(Deserialize, Serialize)]
pub struct Common {
    pub linker_output: String,
    /// The compiler, then the arguments that every job starts with.
    pub args: Vec<String>,
    #[serde(default)]
    pub inputs: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Job {
    pub args: Vec<String>,
    /// The module, its index, then what it imports from.
    pub inputs: Vec<String>,
    /// The object comes first.
    pub outputs: Vec<String>,
}

impl Description {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let text = std::fs::read_to_string(path)?;
            let description: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            ensure!(!description.common.args.is_empty(), "it names no compiler");
            let is_complete = |job: &Job| job.inputs.len() >= 2 && !job.outputs.is_empty();
            ensure!(description.jobs.iter().all(is_complete), "a job lacks its module, index or object");
            Ok(description)
        };
        read().with_context(|| format!("cannot read the jobs in {}", path.display()))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        std::fs::write(path, serde_json::to_vec(self)?).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Runs one job on this machine. The compiler's messages stay together, however many jobs run at once.
    pub fn run_locally(&self, job: &Job) -> Result<()> {
        let (compiler, arguments) = self.common.args.split_first().context("the jobs name no compiler")?;
        let output = Command::new(compiler).args(arguments).args(&job.args).stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot start {compiler}"))?;
        std::io::stderr().write_all(&[output.stdout, output.stderr].concat())?;
        ensure!(output.status.success(), "{compiler} failed on {} ({})", job.inputs[0], output.status);
        Ok(())
    }
}
