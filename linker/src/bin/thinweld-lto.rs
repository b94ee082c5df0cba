//! `thinweld-lto`: the ThinLTO compiler on its own, one module at a time.

use anyhow::{Context, Result};
use clap::Parser;
use std::io::Write;
use std::path::PathBuf;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Shows and optimises bitcode with thinweld's ThinLTO compiler.
#[derive(Parser)]
#[command(name = "thinweld-lto", version)]
enum Command {
    /// Print a bitcode module as IR text
    Dump { file: PathBuf },
    /// Optimise bitcode or IR text, and print the result
    Opt {
        file: PathBuf,
        /// Run these passes in place of the whole pipeline
        #[arg(long, value_delimiter = ',')]
        passes: Vec<String>,
        /// Optimisation level
        #[arg(short = 'O', default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
        level: u8,
    },
}

fn run(command: Command) -> Result<()> {
    let (Command::Dump { file } | Command::Opt { file, .. }) = &command;
    let name = file.display().to_string();
    let data = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
    let text = match &command {
        Command::Dump { .. } => thinweld_lto::dump(&name, &data)?,
        Command::Opt { passes, level, .. } => thinweld_lto::optimise_to_text(&name, &data, passes, *level)?,
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn main() -> std::process::ExitCode {
    thinweld::exit_code("thinweld-lto", run(Command::parse()))
}
