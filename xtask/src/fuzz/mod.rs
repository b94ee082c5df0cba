//! Compares what thinweld makes of random programs with native builds of them.
//!
//! A seed decides a program and how it is built. Objects and expected output stay in the cache, so a repeated seed is
//! only linked and run.

mod arc;
mod csmith;
mod operations;
mod recipe;
mod reduce;
mod signatures;
mod totals;
mod trial;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::{Architecture, Linker};

use recipe::{Batch, Kind, Program};
use totals::Totals;
use trial::{Trial, Verdict};

#[derive(clap::Args)]
pub struct Options {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    start: u64,
    /// How many programs to check
    #[arg(long, default_value_t = 300)]
    count: usize,
    /// Skip the seeds of other kinds. Signatures are only checked when asked for
    #[arg(long)]
    kind: Option<Kind>,
    /// Leave failures as they are
    #[arg(long)]
    no_reduce: bool,
    /// Where the commit, the totals and each failure are written
    #[arg(long, default_value_os_t = repository("target/fuzz/log.txt"))]
    log: PathBuf,
    /// More arguments for the linker
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Options {
    /// The share of each kind that every run of the tests checks.
    pub fn quick() -> [Self; 4] {
        [(Kind::Csmith, 10), (Kind::Operations, 80), (Kind::Arc, 25), (Kind::Signatures, 200)].map(|(kind, count)| {
            let log = repository("target/fuzz/log.txt");
            Self { start: 0, count, kind: Some(kind), no_reduce: true, log, arguments: Vec::new() }
        })
    }
}

struct Campaign<'a> {
    linker: &'a Linker,
    options: &'a Options,
}

impl Campaign<'_> {
    /// Programs share an executable, and get one each only if that fails.
    fn check(&self, batch: &Batch) -> Result<Totals> {
        let mut totals = Totals::default();
        let trial = Trial { batch, linker: self.linker, arguments: &self.options.arguments };
        let verdict = trial.judge()?;
        if batch.programs.len() > 1 && !matches!(verdict, Verdict::Agrees(_)) {
            for program in &batch.programs {
                totals.merge(self.check(&batch.with(vec![program.clone()]))?);
            }
            if !totals.is_clean() {
                return Ok(totals);
            }
            // The fault needs several of them together.
            totals = Totals::default();
        }
        match verdict {
            Verdict::Agrees(exercised) => totals.pass(batch, &exercised),
            Verdict::Undecided(reason) => totals.set_aside(batch, &reason),
            Verdict::Differs(problem) => {
                let seed = batch.programs[0].seed;
                let folder = repository(format!("target/fuzz/{}-{seed}", batch.kind));
                trial.keep(&folder)?;
                totals.fail(batch, &problem);
                if !self.options.no_reduce && batch.programs.len() == 1 {
                    reduce::reduce(&trial, &folder.join("reduced"))?;
                }
            }
        }
        Ok(totals)
    }
}

/// Seeds choose their architecture, unless one is given.
pub fn run(architecture: Option<Architecture>, linker: &Linker, options: &Options) -> Result<()> {
    const BATCHES_PER_REPORT: usize = 120;
    let described = Command::new("git").current_dir(repository("")).args(["describe", "--always", "--dirty"]).capture();
    let commit = described.map(|output| text(&output.stdout)).unwrap_or_default();
    let heading = format!("commit {}, linker {}", commit.trim(), linker.path().display());
    let batches = Batch::plan(options.start, options.count, options.kind, architecture);
    let (campaign, mut totals) = (Campaign { linker, options }, Totals::default());
    fs::create_dir_all(options.log.with_file_name(""))?;
    for part in batches.chunks(BATCHES_PER_REPORT) {
        let found: Vec<_> =
            part.par_iter().with_max_len(1).map(|batch| campaign.check(batch)).collect::<Result<_>>()?;
        found.into_iter().for_each(|found| totals.merge(found));
        let last = part.iter().flat_map(|batch| &batch.programs).next_back();
        let next = last.map_or(options.start, |Program { seed, .. }| seed + 1);
        let progress = format!("{}; the next seed is {next}", totals.summary());
        fs::write(&options.log, format!("{heading}\nfrom seed {}: {progress}\n\n{totals}", options.start))?;
        println!("{progress}");
    }
    print!("{totals}");
    totals.conclude()?;
    ensure!(!batches.is_empty(), "no program was checked");
    Ok(())
}
