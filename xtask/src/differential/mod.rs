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
    /// Go on after the first failing seed of each program
    #[arg(long)]
    keep_going: bool,
    /// More arguments for the linker
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Options {
    pub fn quick() -> Self {
        Self { start: 1, count: 200, keep_going: false, arguments: Vec::new() }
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
    arguments: &'a [String],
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
            link.args(self.arguments);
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

    /// Finds by bisection the first of `seeds` that fails, and gives it with the problem of the whole program.
    fn first_failure(&self, scratch: &Path, mut seeds: Range<u64>) -> Result<Option<(u64, String)>> {
        let size = self.suite.full_size;
        let Some(problem) = self.find_problem(scratch, seeds.clone(), size)? else { return Ok(None) };
        while seeds.end - seeds.start > 1 {
            let middle = seeds.start.midpoint(seeds.end);
            let fails = self.find_problem(scratch, seeds.start..middle, size)?.is_some();
            if fails { seeds.end = middle } else { seeds.start = middle }
        }
        Ok(Some((seeds.start, problem)))
    }

    /// Leaves a small failing form of `seed` in its folder, and says what is wrong with it.
    fn report(&self, seed: u64, problem_of_program: &str) -> Result<()> {
        let folder = self.folder(seed);
        let (mut smallest, mut size) = (0, self.suite.full_size);
        while smallest < size {
            let middle = smallest.midpoint(size);
            let fails = self.find_problem(&folder, seed..seed + 1, middle)?.is_some();
            if fails { size = middle } else { smallest = middle + 1 }
        }
        let problem = self.find_problem(&folder, seed..seed + 1, size)?;
        let problem = problem.unwrap_or_else(|| format!("only together with other seeds: {problem_of_program}"));
        println!("seed {seed}, cut to size {size}: {}", problem.trim_end().chars().take(600).collect::<String>());
        Ok(fs::write(folder.join("problem.txt"), problem)?)
    }

    /// Checks `seeds` up to the first that fails, unless told to keep going.
    fn check(&self, mut seeds: Range<u64>, keeps_going: bool) -> Result<Outcome> {
        let scratch = self.folder(seeds.start).with_extension("scratch");
        let peer = Campaign { linker: &Linker::Lld, arguments: &[], ..*self };
        let mut outcome = Outcome::default();
        while !seeds.is_empty()
            && let Some((seed, problem)) = self.first_failure(&scratch, seeds.clone())?
        {
            if peer.find_problem(&scratch, seed..seed + 1, self.suite.full_size)?.is_none() {
                self.report(seed, &problem)?;
                outcome.failed.push(seed);
                if !keeps_going {
                    break;
                }
            } else {
                outcome.set_aside.push(seed);
            }
            seeds.start = seed + 1;
        }
        fs::remove_dir_all(scratch)?;
        Ok(outcome)
    }
}

#[derive(Default)]
struct Outcome {
    failed: Vec<u64>,
    /// Seeds that also fail with lld. LLVM has faults of its own, and then nothing says which result is right.
    set_aside: Vec<u64>,
}

pub fn run(suite: &Suite, architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    let campaign = Campaign { suite, architecture, linker, arguments: &options.arguments };
    let (name, end) = (suite.name, options.start.saturating_add(options.count));
    let starts: Vec<u64> = (options.start..end).step_by(suite.seeds_per_program as usize).collect();
    let check = |&start: &u64| {
        campaign.check(start..end.min(start.saturating_add(suite.seeds_per_program)), options.keep_going)
    };
    let outcomes: Vec<Outcome> = starts.par_iter().with_max_len(1).map(check).collect::<Result<_>>()?;
    let failed: Vec<u64> = outcomes.iter().flat_map(|outcome| outcome.failed.clone()).collect();
    let set_aside: Vec<u64> = outcomes.into_iter().flat_map(|outcome| outcome.set_aside).collect();
    if !set_aside.is_empty() {
        println!("{name}: seeds {set_aside:?} are set aside, because lld also differs from clang on them");
    }
    ensure!(failed.is_empty(), "seeds {failed:?} failed; their files are in target/{name}/{architecture}");
    // More than a few would mean that the test itself is broken.
    ensure!(set_aside.len() as u64 <= options.count / 100, "too many seeds are set aside");
    println!("{name}: {} seeds agree with clang on {architecture}", options.count - set_aside.len() as u64);
    Ok(())
}
