//! One module's back end as a command of its own.

use crate::input::Storage;
use crate::options::{Options, Words};
use crate::{fallback, output_file};
use anyhow::{Context, Result, bail};
use std::path::Path;
use thinweld_lto::{BitcodeFile, Refused};

/// clang's options that take the next argument, and mean nothing to us.
const WITH_VALUE: &[&str] = &[
    "-D",
    "-F",
    "-I",
    "-L",
    "-MF",
    "-MQ",
    "-MT",
    "-U",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-arch",
    "-framework",
    "-idirafter",
    "-iframework",
    "-imacros",
    "-include",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-ivfsoverlay",
    "-mllvm",
    "-resource-dir",
    "-target",
    "-x",
    "-B",
    "--sysroot",
    "--serialize-diagnostics",
];

#[derive(clap::Args, Debug, PartialEq)]
pub struct Backend {
    /// The bitcode module
    module: String,
    /// Its index, from thinweld or lld
    #[arg(long, required = true)]
    index: Option<String>,
    /// The object to write
    #[arg(short)]
    output: String,
    /// Optimisation level, if the index does not carry the link's
    #[arg(short = 'O', default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
}

impl Backend {
    /// Reads `clang -c -x ir M.o -fthinlto-index=I -o OUT`. The module says all that clang's other options would.
    pub fn from_clang_arguments(arguments: Vec<String>) -> Result<Self> {
        let (mut module, mut index, mut output, mut level, mut words) = (None, None, None, 2, Words::new(arguments));
        while let Some(argument) = words.argument()? {
            if argument == "-o" || WITH_VALUE.contains(&&*argument) {
                let value = words.value().with_context(|| format!("{argument} needs a value"))?;
                output = if argument == "-o" { Some(value) } else { output };
            } else if let Some(path) = argument.strip_prefix("-fthinlto-index=") {
                index = Some(path.to_owned());
            } else if let Some(name) = argument.strip_prefix("-O") {
                level = match name {
                    "" | "g" => 1,
                    "s" | "z" => 2,
                    "fast" => 3,
                    _ => name.parse::<u8>().with_context(|| format!("unknown level {argument}"))?.min(3),
                };
            } else if matches!(&*argument, "-S" | "-E" | "-emit-llvm") {
                bail!("{argument} is not supported: only objects are written");
            } else if !argument.starts_with('-')
                && let Some(first) = module.replace(argument.clone())
            {
                bail!("one module is compiled at a time, but both {first} and {argument} were given");
            }
        }
        Ok(Backend {
            module: module.context("no module was given")?,
            index,
            output: output.context("no output was given; pass -o FILE")?,
            level,
        })
    }

    pub fn run(&self) -> Result<()> {
        crate::driver::start_threads(None)?;
        let storage = Storage::default();
        crate::driver::guard(|| self.compile(&storage))
    }

    fn compile(&self, storage: &Storage) -> Result<()> {
        let read = |path: &str| storage.map(Path::new(path));
        let object = thinweld_lto::compile_with_index(&self.module, self.index.as_deref(), self.level, read).or_else(
            |error| {
                let reason = error.downcast::<Refused>()?.to_string();
                let file = BitcodeFile::parse(self.module.clone(), read(&self.module)?)?;
                let options = Options { lto_level: Some(self.level), ..Options::default() };
                let object = fallback::run_clang(&options, &file, self.index.as_deref().filter(|_| file.is_thin()))
                    .context(reason.clone())?;
                fallback::note("thinweld-lto", &reason);
                anyhow::Ok(object)
            },
        )?;
        output_file::deliver(self.output.as_ref(), &[object], 0o666)
    }
}
