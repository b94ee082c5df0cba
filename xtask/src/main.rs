//! Set-up, tests and benchmarks. `docs/testing.md` describes each command.

mod bench;
mod compile;
mod demo;
mod distributed;
mod edits;
mod fuzz;
mod index_bench;
mod intrinsics;
mod link_bench;
mod packages;
mod programs;
mod real;
mod recipes;
mod release;
mod relink_bench;
mod runner;
mod runtime;
mod rust_programs;
mod sdk;
mod self_link;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use thinweld_tests::cache::repository;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker};

use programs::{Form, Program};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Options {
    /// The architecture to build and run programs for; by default x86_64, and for `test` and `fuzz` all that are tested
    #[arg(long, global = true)]
    arch: Option<Architecture>,
    /// Link with lld instead of thinweld, to calibrate
    #[arg(long, global = true)]
    lld: bool,
    /// Use this thinweld instead of building one
    #[arg(long, global = true, conflicts_with = "lld")]
    linker: Option<PathBuf>,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Install packages, and build the test SDK and the runner
    Setup,
    /// Compile the real programs to bitcode and to native objects
    Programs { programs: Vec<Program> },
    /// Build and run a small Objective-C program through `clang -fuse-ld=thinweld`
    Demo,
    /// Run every test
    Test,
    /// Run the end-to-end cases
    Cases {
        /// Part of the names of the cases to run, and other options of the test harness
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Check the real programs from bitcode, and with a random half of their objects native
    Real(real::Options),
    /// Link thinweld for macOS with itself, and link Lua with the result
    SelfLink,
    /// Compare link time and run time with other linkers
    Bench(bench::Options),
    /// Check distributed ThinLTO: the cases in its modes, and the scripts in tests/distributed
    Distributed(distributed::Options),
    /// Compare the time to write the indexes of a generated program with lld's
    IndexBench(index_bench::Options),
    /// Time native links, other kinds of output, and very large inputs
    LinkBench(link_bench::Options),
    /// Compare links with a warm LTO cache with lld's
    RelinkBench(relink_bench::Options),
    /// Edit random programs, and compare links with the LTO cache and without
    Edits(edits::Options),
    /// Compare random programs with native builds
    Fuzz(fuzz::Options),
    /// Call the intrinsics of clang's headers, and compare with lld
    Intrinsics(intrinsics::Options),
    /// Check the dependencies, both ways of installing, and that the workspace compiles for macOS
    Release(release::Options),
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(repository(""));
    command
}

impl Options {
    /// The linker under test. `profile` is cargo's, and `folder` is where cargo puts its products.
    fn linker(&self, profile: &str, folder: &str) -> Result<Linker> {
        if self.lld {
            return Ok(Linker::Lld);
        }
        if let Some(path) = &self.linker {
            return Ok(Linker::Thinweld(std::path::absolute(path)?));
        }
        cargo().args(["build", "--package", "thinweld", "--bin", "thinweld", "--profile", profile]).show()?;
        built_linker(folder)
    }

    /// For the tasks that need every program.
    fn linker_among_all(&self) -> Result<Linker> {
        // With a test among the targets, libraries get the features that `cargo test` gives them, and are built once.
        cargo().args(["build", "--workspace", "--bins", "--test", "cases"]).show()?;
        if self.lld || self.linker.is_some() { self.linker("dev", "debug") } else { built_linker("debug") }
    }
}

fn built_linker(folder: &str) -> Result<Linker> {
    let this_profile = std::env::current_exe()?.with_file_name("");
    Ok(Linker::Thinweld(this_profile.with_file_name(folder).join("thinweld")))
}

/// `cargo test`, with the environment that the harness of the cases reads.
fn cargo_test(architecture: Architecture, linker: &Linker) -> Command {
    let mut command = cargo();
    command.arg("test").env("THINWELD_ARCH", architecture.name());
    command.env("THINWELD_LINKER", if linker.is_thinweld() { linker.path() } else { linker.name().into() });
    command
}

fn set_up(architecture: Architecture) -> Result<()> {
    packages::install(architecture)?;
    sdk::build(architecture)?;
    runner::build(architecture)?;
    runtime::build(architecture)
}

fn test(architectures: &[Architecture], linker: &Linker) -> Result<()> {
    for (index, &architecture) in architectures.iter().enumerate() {
        eprintln!("testing {architecture}");
        set_up(architecture)?;
        // Only the end-to-end tests depend on the architecture.
        let scope: &[&str] =
            if index == 0 { &[] } else { &["--test", "cases", "--test", "runner", "--test", "drop_in"] };
        cargo_test(architecture, linker).args(scope).args(["--workspace", "--no-fail-fast", "--", "--quiet"]).show()?;
        demo::run(architecture, linker)?;
        real::run(architecture, linker, &real::Options::default())?;
        distributed::run(architecture, linker, &distributed::Options::default())?;
        edits::run(architecture, linker, &edits::Options::quick(architecture))?;
        intrinsics::run(architecture, linker, &intrinsics::Options::quick())?;
        for share in fuzz::Options::quick() {
            fuzz::run(Some(architecture), linker, &share)?;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    let architecture = options.arch.unwrap_or(Architecture::X86_64);
    set_up(architecture)?;
    let development_linker = || options.linker("dev", "debug");
    let release_linker = || options.linker("release", "release");
    match &options.task {
        Task::Setup => Ok(()),
        Task::Programs { programs } => Program::chosen(programs, Program::TESTED).iter().try_for_each(|program| {
            program.objects(architecture, Form::Bitcode)?;
            program.objects(architecture, Form::Native).map(drop)
        }),
        Task::Demo => demo::run(architecture, &development_linker()?),
        Task::Test => {
            test(options.arch.as_ref().map_or(Architecture::ALL, std::slice::from_ref), &options.linker_among_all()?)
        }
        Task::Cases { arguments } => {
            let mut command = cargo_test(architecture, &development_linker()?);
            command.args(["--quiet", "--package", "thinweld-tests", "--test", "cases", "--"]).args(arguments).show()
        }
        Task::Real(real) => real::run(architecture, &development_linker()?, real),
        Task::Release(checks) => release::run(architecture, checks),
        Task::SelfLink => self_link::run(architecture, &development_linker()?),
        Task::Bench(bench) => bench::run(architecture, &release_linker()?, bench),
        Task::Distributed(checks) => distributed::run(architecture, &options.linker_among_all()?, checks),
        Task::IndexBench(bench) => index_bench::run(architecture, &release_linker()?, bench),
        Task::LinkBench(bench) => link_bench::run(architecture, &release_linker()?, bench),
        Task::RelinkBench(bench) => relink_bench::run(architecture, &release_linker()?, bench),
        Task::Edits(edits) => edits::run(architecture, &development_linker()?, edits),
        Task::Fuzz(seeds) => {
            if options.arch.is_none() {
                Architecture::ALL.iter().copied().try_for_each(set_up)?;
            }
            fuzz::run(options.arch, &release_linker()?, seeds)
        }
        Task::Intrinsics(intrinsics) => intrinsics::run(architecture, &development_linker()?, intrinsics),
    }
}
