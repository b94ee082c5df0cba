//! What a seed decides: the kind of program, and how its modules are compiled and linked.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use fastrand::Rng;
use thinweld_tests::cache::repository;
use thinweld_tests::toolchain::Architecture;

use super::{arc, csmith, operations, signatures};

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    Csmith,
    Operations,
    Arc,
    Signatures,
}

/// What is particular to a kind of program.
pub struct Generator {
    /// How many programs share an executable.
    pub batch_size: u64,
    /// No program has more statements than this.
    pub most_statements: usize,
    /// Writes the sources of a batch.
    pub write: fn(&Batch) -> Result<Sources>,
    /// More flags for clang.
    pub flags: &'static [&'static str],
    pub libraries: &'static [&'static str],
    /// Whether a line of output is right, given that of the native build.
    pub accepts: fn(line: &str, native: &str) -> bool,
}

#[derive(Hash)]
pub struct Sources {
    pub extension: &'static str,
    /// A text for each module of the batch.
    pub modules: Vec<String>,
    /// A file in `tests/differential` that is compiled natively and linked with the modules.
    pub driver: Option<&'static str>,
    pub reference: Reference,
}

/// Where the right output comes from.
#[derive(Hash)]
pub enum Reference {
    Known(String),
    /// This source, compiled natively without optimisation.
    Whole(String),
    /// The modules, compiled natively by their own producers at their own levels.
    Modules,
}

impl Kind {
    /// Runs of this many seeds take the mixed kinds in turn.
    const RUN: u64 = 10;
    const MIXED: [Self; 3] = [Self::Csmith, Self::Operations, Self::Arc];

    pub fn generator(self) -> &'static Generator {
        match self {
            Self::Csmith => &csmith::GENERATOR,
            Self::Operations => &operations::GENERATOR,
            Self::Arc => &arc::GENERATOR,
            Self::Signatures => &signatures::GENERATOR,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A seed's code, less the statements that reduction has taken out.
#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    pub omitted: BTreeSet<usize>,
}

/// Leaves the module as the front end made it, which gives the link the most to do.
const UNOPTIMISED: &str = "-O2 -Xclang -disable-llvm-passes";

/// How one module is compiled.
#[derive(Clone, Copy, Hash)]
pub struct Module {
    /// The major version of clang.
    pub producer: u8,
    pub level: &'static str,
    /// `thin` or `full`, or `none` for a native object.
    pub lto: &'static str,
}

impl Module {
    pub const NEWEST: u8 = 22;

    fn random(random: &mut Rng) -> Self {
        let levels = ["-O0", "-O1", "-O2", "-O2", "-O3", "-Os", "-Oz", UNOPTIMISED, UNOPTIMISED];
        Self {
            producer: pick(random, &[15, 16, 19, Self::NEWEST]),
            level: pick(random, &levels),
            lto: pick(random, &["thin", "thin", "thin", "full"]),
        }
    }

    /// The compiler, without `-flto`.
    pub fn compiler(self, architecture: Architecture, folder: &Path) -> Command {
        let mut clang = architecture.old_clang(self.producer);
        clang.current_dir(folder).arg("-I").arg(repository("tests/differential")).args(self.level.split(' ')).arg("-c");
        clang
    }
}

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// The programs of one executable.
#[derive(Clone)]
pub struct Batch {
    pub kind: Kind,
    pub architecture: Architecture,
    pub modules: Vec<Module>,
    pub link_level: &'static str,
    pub programs: Vec<Program>,
}

impl Batch {
    /// The batches of `count` programs from the seed `start` on.
    pub fn plan(start: u64, count: usize, only: Option<Kind>, architecture: Option<Architecture>) -> Vec<Self> {
        let kind_of = |seed: u64| match only {
            Some(Kind::Signatures) => Kind::Signatures,
            _ => Kind::MIXED[(seed / Kind::RUN) as usize % Kind::MIXED.len()],
        };
        let seeds: Vec<u64> =
            (start..u64::MAX).filter(|&seed| only.is_none_or(|only| only == kind_of(seed))).take(count).collect();
        let leader = |seed: u64| seed - seed % kind_of(seed).generator().batch_size;
        let batch = |seeds: &[u64]| {
            let programs = seeds.iter().map(|&seed| Program { seed, omitted: BTreeSet::new() }).collect();
            let batch = Self::new(kind_of(seeds[0]), leader(seeds[0]), programs);
            Self { architecture: architecture.unwrap_or(batch.architecture), ..batch }
        };
        seeds.chunk_by(|&left, &right| leader(left) == leader(right)).map(batch).collect()
    }

    fn new(kind: Kind, leader: u64, programs: Vec<Program>) -> Self {
        // The programs themselves start from the plain seed.
        let mut random = Rng::with_seed(!leader);
        let architecture = pick(&mut random, Architecture::ALL);
        let link_level = pick(&mut random, &["--lto-O0", "--lto-O1", "--lto-O2", "--lto-O2", "--lto-O2", "--lto-O3"]);
        let first = Module::random(&mut random);
        let [mixes_producers, mixes_levels, mixes_lto] = [2, 3, 3].map(|odds| random.u32(..odds) == 0);
        let mut modules = vec![first];
        for _ in 0..pick(&mut random, &[0, 1, 1, 1, 2, 2]) {
            let other = Module::random(&mut random);
            modules.push(Module {
                producer: if mixes_producers { other.producer } else { first.producer },
                level: if mixes_levels { other.level } else { first.level },
                lto: if mixes_lto { pick(&mut random, &["thin", "full"]) } else { first.lto },
            });
        }
        if kind == Kind::Signatures {
            modules = signatures::MODULES.into();
        }
        Self { kind, architecture, modules, link_level, programs }
    }

    /// Other programs, built in the same way.
    pub fn with(&self, programs: Vec<Program>) -> Self {
        Self { programs, modules: self.modules.clone(), ..*self }
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seeds: Vec<_> = self.programs.iter().map(|program| program.seed.to_string()).collect();
        write!(formatter, "{} {} ({} {}", self.kind, seeds.join(" "), self.architecture, self.link_level)?;
        for Module { producer, level, lto } in &self.modules {
            write!(formatter, ", clang-{producer} {level} {lto}")?;
        }
        formatter.write_str(")")
    }
}
