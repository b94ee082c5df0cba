//! Seeded tests that generate code, many seeds to a program, and compare what thinweld makes of it with clang's work.

pub mod operations;
pub mod signatures;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text, time_limited};
use thinweld_tests::toolchain::{Architecture, Linker};

#[derive(clap::Args)]
pub struct Options {
    /// The first seed
    #[arg(long, default_value_t = 1)]
    start: u64,
    /// How many seeds to check
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// More arguments for the linker
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Options {
    pub fn quick() -> Self {
        Self { start: 1, count: 200, arguments: Vec::new() }
    }
}

pub struct Suite {
    name: &'static str,
    seeds_per_program: u64,
    /// No seed's code is larger than this, in the suite's own unit.
    full_size: usize,
    /// Builds a program in the folder from the seeds, each cut down to the size. It gives the objects to link, and what
    /// they must print. Errors are faults of the test, not of the linker.
    prepare: fn(Architecture, &Path, Range<u64>, usize) -> Result<Program>,
}

struct Program {
    objects: &'static [&'static str],
    expected: String,
}

fn run_command(architecture: Architecture, folder: &Path, program: &str) -> Command {
    let mut command = time_limited(20.0, architecture.runner());
    command.current_dir(folder).arg(program);
    command
}

struct Campaign<'a> {
    suite: &'a Suite,
    architecture: Architecture,
    linker: &'a Linker,
    options: &'a Options,
}

impl Campaign<'_> {
    fn folder(&self, seed: u64) -> PathBuf {
        repository(format!("target/{}/{}/{seed}", self.suite.name, self.architecture))
    }

    /// Describes what goes wrong with these seeds, if anything does.
    fn find_problem(&self, folder: &Path, seeds: Range<u64>, size: usize) -> Result<Option<String>> {
        fs::create_dir_all(folder)?;
        let Program { objects, expected } = (self.suite.prepare)(self.architecture, folder, seeds, size)?;
        for level in ["--lto-O0", "--lto-O2"] {
            let mut link = self.linker.checked_command(self.architecture);
            link.current_dir(folder).args(objects).args([level, "--threads=1", "-lSystem", "-o", "program"]);
            link.args(&self.options.arguments);
            let mut run = run_command(self.architecture, folder, "program");
            fs::write(folder.join("repeat.sh"), format!("{link:?} &&\n{run:?}\n"))?;
            let linked = link.capture()?;
            if !linked.status.success() {
                return Ok(Some(format!("{level}: the link ended with {}: {}", linked.status, text(&linked.stderr))));
            }
            let ran = run.capture()?;
            if !ran.status.success() {
                return Ok(Some(format!("{level}: ended with {}: {}", ran.status, text(&ran.stderr))));
            }
            let printed = text(&ran.stdout);
            if printed != expected {
                let difference = printed.lines().zip(expected.lines()).find(|(line, wanted)| line != wanted);
                let (line, wanted) = difference.unwrap_or((&printed, &expected));
                return Ok(Some(format!("{level}: printed\n  {line}\ninstead of\n  {wanted}")));
            }
        }
        Ok(None)
    }

    /// Gives the first of `seeds` that fails, after leaving the smallest failing form of it in its folder.
    fn check(&self, seeds: Range<u64>) -> Result<Option<u64>> {
        let scratch = self.folder(seeds.start).with_extension("batch");
        let fails = |seeds: Range<u64>, size| self.find_problem(&scratch, seeds, size).map(|problem| problem.is_some());
        let full_size = self.suite.full_size;
        let Some(whole_problem) = self.find_problem(&scratch, seeds.clone(), full_size)? else {
            fs::remove_dir_all(&scratch)?;
            return Ok(None);
        };
        let mut suspects = seeds.clone();
        while suspects.end - suspects.start > 1 {
            let middle = suspects.start.midpoint(suspects.end);
            if fails(suspects.start..middle, full_size)? { suspects.end = middle } else { suspects.start = middle }
        }
        let (mut smallest, mut size) = (0, full_size);
        while smallest < size {
            let middle = smallest.midpoint(size);
            if fails(suspects.clone(), middle)? { size = middle } else { smallest = middle + 1 }
        }
        fs::remove_dir_all(&scratch)?;

        let (seed, folder) = (suspects.start, self.folder(suspects.start));
        let problem = self.find_problem(&folder, suspects, size)?;
        let problem = problem.unwrap_or_else(|| format!("only among the seeds {seeds:?}: {whole_problem}"));
        println!("seed {seed}, cut to size {size}: {}", problem.trim_end().chars().take(600).collect::<String>());
        fs::write(folder.join("problem.txt"), problem)?;
        Ok(Some(seed))
    }
}

pub fn run(suite: &Suite, architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    let campaign = Campaign { suite, architecture, linker, options };
    let (name, end) = (suite.name, options.start.saturating_add(options.count));
    let starts: Vec<u64> = (options.start..end).step_by(suite.seeds_per_program as usize).collect();
    let check = |&start: &u64| campaign.check(start..end.min(start.saturating_add(suite.seeds_per_program)));
    let failed: Vec<u64> =
        starts.par_iter().with_max_len(1).filter_map(|start| check(start).transpose()).collect::<Result<_>>()?;
    ensure!(
        failed.is_empty(),
        "seeds {failed:?} failed, each the first in its program; their files are in target/{name}/{architecture}"
    );
    println!("{name}: {} seeds agree with clang on {architecture}", options.count);
    Ok(())
}
