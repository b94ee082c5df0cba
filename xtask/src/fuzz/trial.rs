//! Builds a batch, links it, runs it and compares its output with the reference.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use thinweld_tests::cache::{Fingerprint, cache, files_in, make, repository};
use thinweld_tests::process::{CommandExt, TIMED_OUT, text, time_limited};
use thinweld_tests::toolchain::{Architecture, Linker};

use super::recipe::{Batch, Module, Reference, Sources};
use super::totals::Exercised;
use crate::sdk::copy_tree;

/// Changes with the way that batches are built.
const BUILD_VERSION: u32 = 1;

pub enum Verdict {
    Agrees(Exercised),
    Differs(String),
    /// LLVM has shown a fault of its own: clang fails, or its builds differ among themselves.
    Undecided(String),
}

pub enum Problem {
    Link(String),
    Run(String),
}

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub batch: &'a Batch,
    pub linker: &'a Linker,
    pub arguments: &'a [String],
}

impl Trial<'_> {
    pub fn judge(&self) -> Result<Verdict> {
        let folder = match self.cached_build()? {
            Ok(folder) => folder,
            Err(reason) => return Ok(Verdict::Undecided(reason)),
        };
        Ok(match self.attempt(&folder)? {
            Ok(exercised) => Verdict::Agrees(exercised),
            // No fault of a producer excuses a failed link, except for writing bitcode that is not valid.
            Err(Problem::Link(problem)) if !problem.contains("damaged bitcode") => Verdict::Differs(problem),
            Err(Problem::Link(problem) | Problem::Run(problem)) => match self.peer().attempt(&folder)? {
                Ok(_) if self.agrees_elsewhere(&folder)? => {
                    Verdict::Undecided(format!("{problem}, as the native build for another architecture does"))
                }
                Ok(_) => Verdict::Differs(problem),
                Err(Problem::Link(problem) | Problem::Run(problem)) => {
                    Verdict::Undecided(format!("with lld, {problem}"))
                }
            },
        })
    }

    /// The reference and lld share a code generator, and so its faults. Another architecture has a different one.
    fn agrees_elsewhere(&self, folder: &Path) -> Result<bool> {
        let is_portable = matches!((self.batch.kind.generator().write)(self.batch)?.reference, Reference::Whole(_));
        for &architecture in Architecture::ALL.iter().filter(|&&other| is_portable && other != self.batch.architecture)
        {
            let batch = Batch { architecture, ..self.batch.clone() };
            if let Ok(other) = (Trial { batch: &batch, ..*self }).cached_build()?
                && self.attempt_against(folder, &other)?.is_ok()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn peer(&self) -> Self {
        Self { linker: &Linker::Lld, arguments: &[], ..*self }
    }

    /// The folder that `build` has filled, or why clang could not.
    fn cached_build(&self) -> Result<Result<PathBuf, String>> {
        static SUPPORT: LazyLock<Option<Fingerprint>> =
            LazyLock::new(|| Fingerprint::of_path(&repository("tests/differential")).ok());
        let Batch { kind, architecture, modules, programs, .. } = self.batch;
        let sources = (kind.generator().write)(self.batch)?;
        // Only programs with a driver include anything of ours.
        let support = SUPPORT.filter(|_| sources.driver.is_some() || modules.iter().any(|module| module.lto == "none"));
        let inputs = Fingerprint::of((BUILD_VERSION, modules, &sources, kind.generator().flags, support));
        let folder = cache(format!("fuzz/{architecture}/{kind}-{}-{}", programs[0].seed, programs.len()));
        let built = make(&folder, inputs, |output| self.build(&sources, output));
        Ok(built.map(|()| folder).map_err(|error| error.root_cause().to_string()))
    }

    /// Makes a folder with the sources, the objects to link and the `expected` output.
    pub fn build(&self, sources: &Sources, folder: &Path) -> Result<()> {
        let (architecture, flags) = (self.batch.architecture, self.batch.kind.generator().flags);
        let natives = folder.join("native");
        fs::create_dir_all(&natives)?;
        let plain = Module { producer: Module::NEWEST, level: "-O0 -fno-global-isel", lto: "none" };
        if let Some(name) = sources.driver {
            let (source, object) = (repository("tests/differential"), cache(format!("fuzz/{architecture}/{name}.o")));
            make(&object, Fingerprint::of_path(&source)?, |output| {
                let mut clang = Module { level: "-O2", ..plain }.compiler(architecture, &source);
                clang.arg(name).arg("-o").arg(output).succeed().map(drop)
            })?;
            fs::copy(&object, folder.join("driver.o"))?;
            fs::copy(&object, natives.join("driver.o"))?;
        }
        for (index, (module, source)) in self.batch.modules.iter().zip(&sources.modules).enumerate() {
            let name = format!("module{index}.{}", sources.extension);
            fs::write(folder.join(&name), source)?;
            let lto = (module.lto != "none").then(|| format!("-flto={}", module.lto));
            module.compiler(architecture, folder).args(flags).args(lto).arg(&name).succeed()?;
            if let Reference::Modules = sources.reference {
                module.compiler(architecture, &natives).args(flags).arg(format!("../{name}")).succeed()?;
            }
        }
        if let Reference::Whole(source) = &sources.reference {
            let name = format!("whole.{}", sources.extension);
            fs::write(natives.join(&name), source)?;
            plain.compiler(architecture, &natives).args(flags).arg(name).succeed()?;
        }
        let expected = if let Reference::Known(expected) = &sources.reference {
            expected.clone()
        } else {
            let program = natives.join("program");
            self.peer().link(&natives, &program)?.succeed()?;
            self.output(&program)?.map_err(|problem| anyhow!("the native build {problem}"))?
        };
        fs::remove_dir_all(natives)?;
        Ok(fs::write(folder.join("expected"), expected)?)
    }

    pub fn link(&self, folder: &Path, program: &Path) -> Result<Command> {
        let objects = files_in(folder, &["o"])?;
        ensure!(!objects.is_empty(), "{} has no objects", folder.display());
        let mut link = self.linker.checked_command(self.batch.architecture);
        link.current_dir(folder).args(objects.iter().filter_map(|object| object.file_name()));
        link.args([self.batch.link_level, "--threads=1", "-dead_strip", "-fixup_chains", "-lSystem"]);
        link.args(self.batch.kind.generator().libraries).args(self.linker.is_thinweld().then_some("--print-stats"));
        link.args(self.arguments).arg("-o").arg(program);
        Ok(link)
    }

    fn run(&self, program: &Path) -> Command {
        let mut run = time_limited(20.0, self.batch.architecture.runner());
        run.env("THINWELD_ARC_REPORT", "1").arg(program);
        run
    }

    /// All that the program prints, or how it went wrong.
    fn output(&self, program: &Path) -> Result<Result<String, String>> {
        let ran = self.run(program).capture()?;
        Ok(match ran.status.code() {
            Some(0) => Ok(text(&ran.stdout) + &text(&ran.stderr)),
            Some(TIMED_OUT) => Err("does not end".into()),
            _ => Err(format!("ended with {}: {}", ran.status, text(&ran.stderr))),
        })
    }

    /// Links and runs what `build` has left in `folder`.
    pub fn attempt(&self, folder: &Path) -> Result<Result<Exercised, Problem>> {
        self.attempt_against(folder, folder)
    }

    fn attempt_against(&self, folder: &Path, reference: &Path) -> Result<Result<Exercised, Problem>> {
        let scratch = tempfile::tempdir()?;
        let program = scratch.path().join("program");
        let linked = self.link(folder, &program)?.capture()?;
        let messages = text(&linked.stderr);
        if !linked.status.success() {
            return Ok(Err(Problem::Link(format!("the link ended with {}: {messages}", linked.status))));
        }
        let printed = match self.output(&program)? {
            Ok(printed) => printed,
            Err(problem) => return Ok(Err(Problem::Run(format!("the program {problem}")))),
        };
        let expected = fs::read_to_string(reference.join("expected"))?;
        let mut pairs = printed.lines().chain(["(nothing)"]).zip(expected.lines().chain(["(nothing)"]));
        Ok(match pairs.find(|(line, native)| !(self.batch.kind.generator().accepts)(line, native)) {
            Some((line, native)) => Err(Problem::Run(format!("the program printed `{line}` instead of `{native}`"))),
            None => Ok(Exercised::read(&messages, &printed)),
        })
    }

    /// Leaves the files of a failure in `folder`.
    pub fn keep(&self, folder: &Path) -> Result<()> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        copy_tree(&self.cached_build()?.map_err(|reason| anyhow!(reason))?, folder)?;
        self.describe(folder)
    }

    /// Adds `problem.txt` and `repeat.sh` to the files of a failure.
    pub fn describe(&self, folder: &Path) -> Result<()> {
        if let Err(Problem::Link(problem) | Problem::Run(problem)) = self.attempt(folder)? {
            fs::write(folder.join("problem.txt"), format!("{}\n{problem}\n", self.batch))?;
        }
        let program = Path::new("program");
        Ok(fs::write(
            folder.join("repeat.sh"),
            format!("{:?} &&\n{:?}\n", self.link(folder, program)?, self.run(program)),
        )?)
    }
}
