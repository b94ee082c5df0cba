//! `thinweld-lto`: the ThinLTO compiler on its own, one module at a time.

use anyhow::{Context, Result};
use clap::Parser;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use thinweld::Backend;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Compiles, shows and optimises bitcode with thinweld's ThinLTO compiler.
///
/// clang's form of `backend` is accepted too: thinweld-lto -c -x ir M.o -fthinlto-index=M.o.thinlto.bc -o OUT.o
#[derive(Parser)]
#[command(name = "thinweld-lto", version)]
enum Command {
    /// Compile one module of a distributed ThinLTO build, as its index directs
    Backend(Backend),
    /// Run a link's back ends on a Remote Execution server
    #[command(disable_help_flag = true)]
    Distribute {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Say why a link would or would not import, inline, keep or recompile a function
    Explain {
        /// Its name in the source or in an object
        #[arg(allow_hyphen_values = true)]
        function: String,
        /// The linker's arguments; nothing is written
        #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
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

fn print(file: &Path, to_text: impl Fn(&str, &[u8]) -> Result<String>) -> Result<()> {
    let name = file.display().to_string();
    let data = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
    Ok(std::io::stdout().write_all(to_text(&name, &data)?.as_bytes())?)
}

fn run() -> Result<()> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let is_clang = |argument: &OsString| {
        argument == "-c"
            || argument.as_bytes().starts_with(b"@")
            || argument.as_bytes().starts_with(b"-fthinlto-index=")
    };
    if arguments.iter().any(is_clang) && arguments[0] != "distribute" && arguments[0] != "explain" {
        let texts = arguments.iter().skip(usize::from(arguments[0] == "backend")).map(|argument| {
            argument.to_str().map(str::to_owned).with_context(|| format!("argument {argument:?} is not UTF-8"))
        });
        return Backend::from_clang_arguments(texts.collect::<Result<_>>()?)?.run();
    }
    match Command::parse() {
        Command::Backend(backend) => backend.run(),
        // The network stack is a program of its own, so that neither the linker nor a back end carries it.
        Command::Distribute { arguments } => {
            let program = thinweld::sibling_program("thinweld-remote")?;
            let error = std::process::Command::new(&program).args(arguments).exec();
            Err(error).with_context(|| {
                format!("cannot start {}; it is installed from the package of that name", program.display())
            })
        }
        Command::Explain { function, arguments } => thinweld::explain(function, arguments.into_iter()),
        Command::Dump { file } => print(&file, thinweld_lto::dump),
        Command::Opt { file, passes, level } => {
            print(&file, |name, data| thinweld_lto::optimise_to_text(name, data, &passes, level))
        }
    }
}

fn main() {
    thinweld::exit("thinweld-lto", run())
}
