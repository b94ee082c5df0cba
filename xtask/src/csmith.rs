//! Compares random programs from Csmith with native builds of them.
//!
//! A seed decides the program and how it is built. Its objects and expected output are kept in the cache, so running
//! a seed again only links and runs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use thinweld_tests::cache::{Fingerprint, cache, files_in, make, repository};
use thinweld_tests::process::{CommandExt, TIMED_OUT, text, time_limited};
use thinweld_tests::toolchain::{Architecture, Linker, llvm_tool};

use crate::sdk::copy_tree;

/// Changes with the way that programs are generated and compiled.
const RECIPE_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Options {
    /// The first seed
    #[arg(long, default_value_t = 1)]
    start: u64,
    /// How many terminating programs to check
    #[arg(long, default_value_t = 100)]
    count: usize,
    /// Only generate and compile the programs, so that later runs are quick
    #[arg(long)]
    prepare: bool,
    /// More arguments for the linker
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Options {
    pub fn quick() -> Self {
        Self { start: 1, count: 12, prepare: false, arguments: Vec::new() }
    }
}

/// What a seed decides, beside the program itself.
#[derive(Hash)]
struct Recipe {
    seed: u64,
    generator_flags: Vec<String>,
    compile_level: &'static str,
    link_level: &'static str,
    /// More than one means that clang does not optimise, which leaves calls between modules to import and inline.
    modules: usize,
}

impl Recipe {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut generator_flags = vec![
            format!("--seed {seed}"),
            format!("--max-funcs {}", random.u32(3..=10)),
            format!("--max-block-depth {}", random.u32(3..=5)),
            format!("--max-expr-complexity {}", random.u32(5..=10)),
            format!("--max-array-dim {}", random.u32(1..=3)),
        ];
        let variations = ["--no-volatiles", "--no-pointers", "--no-bitfields", "--no-unions", "--inline-function"];
        generator_flags.extend(variations.into_iter().filter(|_| random.u32(..4) == 0).map(String::from));
        let is_split = seed.is_multiple_of(2);
        let compile_levels = ["-O2", "-O2", "-O2", "-O3", "-O1", "-Os", "-O0"];
        let link_levels =
            ["--lto-O2", "--lto-O2", "--lto-O2", "--lto-O2", "--lto-O3", "--lto-O3", "--lto-O1", "--lto-O0"];
        Self {
            seed,
            generator_flags,
            compile_level: if is_split { "-O2" } else { compile_levels[random.usize(..compile_levels.len())] },
            link_level: link_levels[random.usize(..link_levels.len())],
            modules: if is_split { random.usize(2..=4) } else { 1 },
        }
    }

    /// A folder with `program.c` and, if that terminates, the output of its native build in `expected`.
    fn generate(&self) -> Result<PathBuf> {
        let folder = cache(format!("csmith/source/{}", self.seed));
        make(&folder, Fingerprint::of((RECIPE_VERSION, &self.generator_flags)), |output| {
            fs::create_dir(output)?;
            let flags = self.generator_flags.iter().flat_map(|flag| flag.split(' '));
            fs::write(output.join("program.c"), Command::new("csmith").current_dir(output).args(flags).read()?)?;
            let native = output.with_file_name("native");
            let mut clang = Command::new(llvm_tool("clang"));
            clang.arg("-include").arg(repository("tests/programs/csmith_time_limit.h"));
            clang
                .current_dir(output)
                .args(C_FLAGS)
                .args(["-O0", "-fuse-ld=lld", "program.c", "-o"])
                .arg(&native)
                .succeed()?;
            let run = Command::new(native).capture()?;
            if run.status.success() {
                fs::write(output.join("expected"), run.stdout)?;
            }
            Ok(())
        })?;
        Ok(folder)
    }

    /// A folder with the program's modules as ThinLTO objects.
    fn compile(&self, architecture: Architecture, source: &Path) -> Result<PathBuf> {
        let folder = cache(format!("csmith/{architecture}/{}", self.seed));
        make(&folder, Fingerprint::of((RECIPE_VERSION, self)), |output| {
            fs::create_dir(output)?;
            let scratch = output.with_file_name("");
            let mut clang = architecture.clang();
            clang.current_dir(source).args(C_FLAGS).args([self.compile_level, "-c", "program.c"]);
            if self.modules == 1 {
                return clang.args(["-flto=thin", "-o"]).arg(output.join("program.o")).succeed().map(drop);
            }
            clang.args(["-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o"]).arg(scratch.join("whole")).succeed()?;
            let mut split = Command::new(llvm_tool("llvm-split"));
            split.current_dir(&scratch).args(["whole", "-o", "part", "-j", &self.modules.to_string()]).succeed()?;
            for index in 0..self.modules {
                let mut opt = Command::new(llvm_tool("opt"));
                opt.current_dir(&scratch).args(["--thinlto-bc", &format!("part{index}"), "-o"]);
                opt.arg(output.join(format!("part{index}.o"))).succeed()?;
            }
            Ok(())
        })?;
        Ok(folder)
    }
}

const C_FLAGS: [&str; 3] = ["-w", "-I/usr/include/csmith", "-fsigned-char"];

#[derive(Default)]
struct Totals {
    checked: usize,
    split: usize,
    imports: u64,
    inlines: u64,
    failed_seeds: Vec<u64>,
}

struct Campaign<'a> {
    architecture: Architecture,
    linker: &'a Linker,
    options: &'a Options,
    totals: Mutex<Totals>,
}

impl Campaign<'_> {
    fn try_seed(&self, seed: u64) -> Result<()> {
        let recipe = Recipe::new(seed);
        let source = recipe.generate()?;
        let Ok(expected) = fs::read_to_string(source.join("expected")) else { return Ok(()) };
        let objects = recipe.compile(self.architecture, &source)?;
        let mut statistics = Some(String::new());
        if !self.options.prepare {
            let folder = repository(format!("target/csmith/{seed}"));
            copy_tree(&objects, &folder)?;
            statistics = self.check(&recipe, &folder, &expected)?;
            if statistics.is_some() { fs::remove_dir_all(folder)? } else { copy_tree(&source, &folder)? }
        }

        let mut totals = self.totals.lock().expect("no thread panics");
        totals.checked += 1;
        totals.split += usize::from(recipe.modules > 1);
        totals.failed_seeds.extend(statistics.is_none().then_some(seed));
        let count = |label: &str| -> u64 {
            let lines = statistics.iter().flat_map(|messages| messages.lines());
            lines.filter_map(|line| line.strip_prefix(label)?.trim().parse::<u64>().ok()).sum()
        };
        totals.imports += count("imported functions:");
        totals.inlines += count("inlined calls:");
        Ok(())
    }

    /// Links and runs the objects in `folder`. Gives the linker's messages, or reports a failure and gives nothing.
    fn check(&self, recipe: &Recipe, folder: &Path, expected: &str) -> Result<Option<String>> {
        let mut link = self.linker.checked_command(self.architecture);
        link.current_dir(folder).args(files_in(folder, &["o"])?.iter().filter_map(|object| object.file_name()));
        link.args([recipe.link_level, "--threads=1", "-dead_strip", "-lSystem", "-o", "program"]);
        link.args(self.linker.is_thinweld().then_some("--print-stats")).args(&self.options.arguments);
        let mut run = time_limited(10.0, self.architecture.runner());
        run.current_dir(folder).arg("program");

        let linked = link.capture()?;
        let problem = if linked.status.success() {
            let ran = run.capture()?;
            let printed = text(&ran.stdout);
            match ran.status.code() {
                Some(0) if printed == expected => return Ok(Some(text(&linked.stderr))),
                Some(0) => format!("printed {printed:?} instead of {expected:?}"),
                Some(TIMED_OUT) => "does not end".into(),
                _ => format!("ended with {}: {}", ran.status, text(&ran.stderr)),
            }
        } else {
            format!("the link ended with {}: {}", linked.status, text(&linked.stderr))
        };
        let Recipe { seed, compile_level, link_level, modules, .. } = recipe;
        let summary: String = problem.trim_end().chars().take(300).collect();
        println!("seed {seed} ({compile_level} {link_level}, {modules} modules): {summary}");
        fs::write(folder.join("problem.txt"), problem)?;
        fs::write(folder.join("repeat.sh"), format!("{link:?} &&\n{run:?}\n"))?;
        Ok(None)
    }
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    const BATCH: usize = 100;
    let mut campaign = Campaign { architecture, linker, options, totals: Mutex::default() };
    let mut next_seed = options.start;
    loop {
        let totals = campaign.totals.get_mut().expect("no thread panics");
        let Totals { checked, split, imports, inlines, failed_seeds } = totals;
        if next_seed > options.start {
            let verb = if options.prepare { "prepared" } else { "checked" };
            println!(
                "{verb} {checked} programs ({split} split): {} failed, {imports} imports, {inlines} inlines; \
                 the next seed is {next_seed}",
                failed_seeds.len()
            );
        }
        if *checked == options.count {
            failed_seeds.sort_unstable();
            ensure!(failed_seeds.is_empty(), "seeds {failed_seeds:?} failed; their files are in target/csmith");
            return Ok(());
        }
        let end = next_seed + (options.count - *checked).min(BATCH) as u64;
        (next_seed..end).par_bridge().try_for_each(|seed| campaign.try_seed(seed))?;
        next_seed = end;
    }
}
