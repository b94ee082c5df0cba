//! Programs from Csmith, cut into modules as source text, so that each module can have its own producer.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use fastrand::Rng;
use thinweld_tests::cache::{Fingerprint, cache, make, repository};
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::llvm_tool;

use super::recipe::{Batch, Generator, Program, Reference, Sources};

pub const GENERATOR: Generator = Generator {
    batch_size: 1,
    most_statements: 2048,
    write,
    flags: &["-I/usr/include/csmith", "-fsigned-char"],
    libraries: &[],
    accepts: str::eq,
};

/// Changes with the way that programs are generated.
const VERSION: u32 = 1;

fn csmith_flags(seed: u64) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let mut flags = vec![
        format!("--seed {seed}"),
        format!("--max-funcs {}", random.u32(3..=10)),
        format!("--max-block-depth {}", random.u32(3..=5)),
        format!("--max-expr-complexity {}", random.u32(5..=10)),
        format!("--max-array-dim {}", random.u32(1..=3)),
    ];
    let variations = ["--no-volatiles", "--no-pointers", "--no-bitfields", "--no-unions", "--inline-function"];
    flags.extend(variations.into_iter().filter(|_| random.u32(..4) == 0).map(String::from));
    flags
}

/// What `program.c` prints when it is built for Linux without optimisation, if it ends.
fn native_output(folder: &Path) -> Result<Option<String>> {
    let mut clang = Command::new(llvm_tool("clang"));
    clang.current_dir(folder).arg("-include").arg(repository("tests/programs/csmith_time_limit.h"));
    clang.args(GENERATOR.flags).args(["-w", "-O0", "-fuse-ld=lld", "program.c", "-o", "native"]).succeed()?;
    let run = Command::new(folder.join("native")).capture()?;
    fs::remove_file(folder.join("native"))?;
    Ok(run.status.success().then(|| text(&run.stdout)))
}

/// The text and output of the first program that ends, of a series that belongs to `seed`.
fn generate(mut seed: u64) -> Result<(String, String)> {
    loop {
        let (folder, flags) = (cache(format!("csmith/source/{seed}")), csmith_flags(seed));
        make(&folder, Fingerprint::of((VERSION, &flags)), |output| {
            fs::create_dir(output)?;
            let flags = flags.iter().flat_map(|flag| flag.split(' '));
            fs::write(output.join("program.c"), Command::new("csmith").current_dir(output).args(flags).read()?)?;
            Ok(native_output(output)?.map_or(Ok(()), |expected| fs::write(output.join("expected"), expected))?)
        })?;
        if let Ok(expected) = fs::read_to_string(folder.join("expected")) {
            return Ok((fs::read_to_string(folder.join("program.c"))?, expected));
        }
        seed = seed.wrapping_add(1_000_000_007);
    }
}

/// Declarations and the loops that fill arrays always stay, so nothing is left without a value.
fn without_statements(source: &str, program: &Program) -> String {
    let starts = ["(", "g_", "l_", "p_", "++", "--", "goto", "break", "continue", "transparent_crc", "func_"];
    let mut numbers = 0..;
    let keep = |line| {
        let code = str::trim_start(line);
        let is_statement = code.ends_with(';') && starts.iter().any(|start| code.starts_with(start));
        let fills_array = code.starts_with("l_") && code.contains("[i]");
        let goes = is_statement && !fills_array && numbers.next().is_some_and(|index| program.omitted.contains(&index));
        [if goes { "    ;" } else { line }, "\n"]
    };
    source.lines().flat_map(keep).collect()
}

/// A variable or a function.
#[derive(Clone)]
struct Item<'a> {
    name: &'a str,
    declaration: &'a str,
    definition: &'a str,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

/// The definitions in `text`, each of which starts a line with `static`.
fn items(text: &str) -> impl Iterator<Item = Item<'_>> {
    text.split("\nstatic ").skip(1).filter_map(|rest| {
        let is_name = |word: &&str| ["g_", "func_", "safe_"].iter().any(|start| word.starts_with(start));
        let name = words(rest).find(is_name)?;
        let (declaration, end) = if name.starts_with("g_") {
            (rest.find(" = ")?, rest.find(';')? + 1)
        } else {
            (rest.find("\n{")?, rest.find("\n}")? + 2)
        };
        Some(Item { name, declaration: &rest[..declaration], definition: &rest[..end] })
    })
}

/// Csmith's checked arithmetic. Its functions are small and get constant arguments, so they are much inlined.
static ARITHMETIC: LazyLock<String> = LazyLock::new(|| {
    let header = fs::read_to_string("/usr/include/csmith/safe_math.h").unwrap_or_default();
    header.replace("\nSTATIC ", "\nstatic ").replace("FUNC_NAME(", "(safe_")
});

/// Deals the variables and functions of a program out to `count` modules.
fn split(source: &str, count: usize, random: &mut Rng) -> Option<Vec<String>> {
    let (types, rest) = source.split_once("/* --- GLOBAL VARIABLES --- */")?;
    let (variables, rest) = rest.split_once("/* --- FORWARD DECLARATIONS --- */")?;
    let (_, rest) = rest.split_once("/* --- FUNCTIONS --- */")?;
    let (functions, main) = rest.split_at(rest.find("\nint main ")?);
    let (main, _) = main.split_once("\n/*****")?;
    let called: HashSet<&str> = words(functions).collect();
    let arithmetic = items(&ARITHMETIC).filter(|item| called.contains(item.name));
    let all = arithmetic.chain(items(variables)).chain(items(functions));
    let homes: Vec<(Item, usize)> = all.map(|item| (item, random.usize(..count))).collect();

    let mut mentioned = vec![HashSet::new(); count];
    mentioned[0].extend(words(main));
    homes.iter().for_each(|(item, home)| mentioned[*home].extend(words(item.definition)));
    let module = |index: usize| {
        let (mut declarations, mut definitions) = (String::new(), String::new());
        for (item, home) in homes.iter().filter(|(item, _)| mentioned[index].contains(item.name)) {
            let is_shared = (0..count).any(|other| other != *home && mentioned[other].contains(item.name));
            let (declared, defined) = if is_shared { ("extern ", "") } else { ("static ", "static ") };
            declarations.extend([declared, item.declaration, ";\n"]);
            if *home == index {
                definitions.extend([defined, item.definition, "\n"]);
            }
        }
        format!("#define SAFE_MATH_H\n{types}{declarations}{definitions}{}", if index == 0 { main } else { "" })
    };
    Some((0..count).map(module).collect())
}

fn write(batch: &Batch) -> Result<Sources> {
    let program = &batch.programs[0];
    let (mut source, mut expected) = generate(program.seed)?;
    if !program.omitted.is_empty() {
        source = without_statements(&source, program);
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("program.c"), &source)?;
        expected = native_output(folder.path())?.context("the reduced program does not end")?;
    }
    let source = source.replace("\ninline static ", "\nstatic ");
    let modules = split(&source, batch.modules.len(), &mut Rng::with_seed(program.seed));
    let modules = modules.context("Csmith has written a program in an unknown layout")?;
    Ok(Sources { extension: "c", modules, driver: None, reference: Reference::Known(expected) })
}
