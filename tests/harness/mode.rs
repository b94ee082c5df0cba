//! The ways in which each case is built.

use thinweld_tests::cache::repository;
use thinweld_tests::toolchain::Architecture;

use crate::Setting;

/// Which sources become bitcode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bitcode {
    None,
    All,
    /// Those whose position has this parity.
    Alternate(usize),
}

pub struct Mode {
    pub name: &'static str,
    pub bitcode: Bitcode,
    pub compile_level: &'static str,
    pub link_flags: &'static [&'static str],
}

const CHAINED: &str = "-fixup_chains";
const CLASSIC: &str = "-no_fixup_chains";
const NO_LTO_PASSES: &str = "--lto-O0";

pub const MODES: &[Mode] = &[
    Mode { name: "native", bitcode: Bitcode::None, compile_level: "-O2", link_flags: &[CHAINED] },
    Mode { name: "native-classic", bitcode: Bitcode::None, compile_level: "-O2", link_flags: &[CLASSIC] },
    Mode { name: "thin", bitcode: Bitcode::All, compile_level: "-O2", link_flags: &[CHAINED] },
    Mode { name: "thin-classic", bitcode: Bitcode::All, compile_level: "-O2", link_flags: &[CLASSIC] },
    Mode { name: "lto-O0", bitcode: Bitcode::All, compile_level: "-O2", link_flags: &[CHAINED, NO_LTO_PASSES] },
    Mode { name: "compile-O0", bitcode: Bitcode::All, compile_level: "-O0", link_flags: &[CHAINED] },
    Mode { name: "mixed-first", bitcode: Bitcode::Alternate(0), compile_level: "-O2", link_flags: &[CHAINED] },
    Mode { name: "mixed-second", bitcode: Bitcode::Alternate(1), compile_level: "-O2", link_flags: &[CHAINED] },
];

const CLANG_BACKEND: &[&str] = &[CHAINED, "--lto-backend=clang", "--thinlto-remote-compiler=clang-22"];

/// `cargo xtask distributed` runs these in place of the others.
pub const DISTRIBUTED_MODES: &[Mode] = &[
    Mode { name: "distributor", bitcode: Bitcode::All, compile_level: "-O2", link_flags: &[CHAINED] },
    Mode { name: "backend-clang", bitcode: Bitcode::All, compile_level: "-O2", link_flags: CLANG_BACKEND },
    Mode { name: "clang-16", bitcode: Bitcode::All, compile_level: "-O2", link_flags: &[CHAINED] },
    Mode { name: "clang-19", bitcode: Bitcode::All, compile_level: "-O2", link_flags: &[CHAINED] },
];

impl Mode {
    /// The version of clang that makes the bitcode, if it is not the usual one.
    pub fn old_clang(&self) -> Option<u8> {
        self.name.strip_prefix("clang-")?.parse().ok()
    }

    pub fn has_debug_information(&self) -> bool {
        matches!(self.name, "thin-classic" | "clang-16")
    }

    /// What the second link adds, which must not change the output.
    pub fn second_link_flag(&self) -> String {
        match self.name {
            "distributor" => format!("--thinlto-distributor={}", repository("tests/distributed/local.py").display()),
            _ => "--threads=4".into(),
        }
    }
}

type Predicate = fn(&Mode, &Setting) -> bool;

const PROPERTIES: &[(&str, Predicate)] = &[
    ("thinweld", |_, setting| setting.linker.is_thinweld()),
    ("lld", |_, setting| !setting.linker.is_thinweld()),
    ("distributor", |mode, _| mode.name == "distributor"),
    ("backend-clang", |mode, _| mode.link_flags == CLANG_BACKEND),
    ("clang-16", |mode, _| mode.old_clang() == Some(16)),
    ("clang-19", |mode, _| mode.old_clang() == Some(19)),
    ("native", |mode, _| mode.bitcode == Bitcode::None),
    ("bitcode", |mode, _| mode.bitcode == Bitcode::All),
    ("mixed", |mode, _| matches!(mode.bitcode, Bitcode::Alternate(_))),
    ("chained", |mode, _| mode.link_flags.contains(&CHAINED)),
    ("classic", |mode, _| mode.link_flags.contains(&CLASSIC)),
    ("O2", |mode, _| mode.compile_level == "-O2"),
    ("optimized", |mode, _| {
        mode.bitcode == Bitcode::All && mode.compile_level == "-O2" && !mode.link_flags.contains(&NO_LTO_PASSES)
    }),
];

/// Properties that a run must all have or, after `!`, lack.
#[derive(Default)]
pub struct Condition(Vec<(Property, bool)>);

enum Property {
    Architecture(Architecture),
    Other(Predicate),
}

impl Condition {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let term = |word: &str| {
            let name = word.trim_start_matches('!');
            let property = match (PROPERTIES.iter().find(|(known, _)| *known == name), name.parse()) {
                (Some(&(_, predicate)), _) => Property::Other(predicate),
                (None, Ok(architecture)) => Property::Architecture(architecture),
                (None, Err(_)) => anyhow::bail!("unknown condition `{name}`"),
            };
            Ok((property, name == word))
        };
        text.split([' ', ',']).filter(|word| !word.is_empty()).map(term).collect::<Result<_, _>>().map(Self)
    }

    pub fn holds(&self, mode: &Mode, setting: &Setting) -> bool {
        self.0.iter().all(|(property, wanted)| match property {
            Property::Architecture(architecture) => (*architecture == setting.architecture) == *wanted,
            Property::Other(predicate) => predicate(mode, setting) == *wanted,
        })
    }
}
