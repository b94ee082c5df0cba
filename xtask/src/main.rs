//! Set-up, tests and benchmarks. `docs/testing.md` describes each command.

mod compile;
mod packages;
mod programs;
mod runtime;
mod sdk;

use anyhow::Result;
use clap::{Parser, Subcommand};
use thinweld_tests::toolchain::Architecture;

use programs::{Form, Program};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Options {
    /// The architecture to build and run programs for
    #[arg(long, global = true, default_value = "x86_64")]
    arch: Architecture,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Install packages, and build the test SDK and the runner
    Setup,
    /// Compile the real programs to bitcode and to native objects
    Programs {
        /// Which ones; all by default
        programs: Vec<Program>,
    },
}

fn main() -> Result<()> {
    let Options { arch, task } = Options::parse();
    packages::install()?;
    sdk::build()?;
    match task {
        Task::Setup => runtime::build(),
        Task::Programs { programs } => {
            for form in [Form::Bitcode, Form::Native] {
                for program in Program::chosen(&programs) {
                    program.objects(arch, form)?;
                }
            }
            Ok(())
        }
    }
}
