//! Calls every intrinsic of clang's headers on random inputs, and compares the results with those of lld's code.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text, time_limited};
use thinweld_tests::toolchain::{Architecture, Linker};

#[derive(clap::Args)]
pub struct Options {
    /// Take only one intrinsic in this many
    #[arg(long, default_value_t = 1)]
    every: usize,
    /// Take only those that the last run refused or got wrong
    #[arg(long)]
    again: bool,
}

impl Options {
    pub fn quick() -> Self {
        Self { every: 11, again: false }
    }
}

/// Parts of names. Their results are partly undefined, or they need particular arguments, privileges or an extension
/// that no Mac has. LLVM's `vcvth_n_` looks at only 16 bits of a wider integer.
const LEFT_OUT: &str = "undefined castps128 castpd128 castsi128 csr monitor mwait malloc free mm_prefetch \
    mf8 fpm vscale vstl1 vldap1 vsm3 vsm4 vluti vamax vamin vcvth_n_";
/// The starts of the names of the headers that are searched.
const HEADERS: &str = "[xepts]mm|avx2?intrin|fmaintrin|bmi2?intrin|__wmm|shaintrin|crc32|f16c|ad[cx]intrin|arm_";

fn clang(architecture: Architecture, folder: &Path) -> std::process::Command {
    let mut command = architecture.clang();
    command
        .current_dir(folder)
        .args(["-std=c++20", "-O2", "-w", "-ffreestanding", "-I"])
        .arg(repository("tests/intrinsics"));
    command.args(match architecture {
        Architecture::X86_64 => &["-march=haswell", "-maes", "-msha", "-madx"][..],
        Architecture::Arm64 => &["-march=armv8.6-a+crypto+sha3+fp16fml"],
    });
    command
}

/// One call for each function and macro. The last argument of a macro may have to be a constant, and is left open.
fn calls(architecture: Architecture, folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut preprocess = clang(architecture, folder);
    let headers =
        text(&preprocess.args(["-E", "-dD", "-xc++"]).arg(repository("tests/intrinsics/check.h")).capture()?.stdout);
    let names = r"(?:_mm_|_mm256_|_pdep|_pext|_bzhi|_bextr|_addcarry|_subborrow|_cvts|_mulx|__crc32|__cls|__rint|__jcvt|v)[a-z0-9_]+";
    let pattern = Regex::new(&format!(r"(?:(#define )|\b)({names})\s*\(([\w\s,*]*)\)(\s*\{{)?"))?;
    let is_searched = Regex::new(&format!(r#"^\d+ "[^"]*/(?:{HEADERS})[^/"]*""#))?;
    let pieces = headers.split("\n# ").filter(|piece| is_searched.is_match(piece));
    let accessed = Regex::new(r"^v(?:ld|st)[1-4].*_([sufp]|bf)(\d+)")?;
    let mut calls = BTreeMap::new();
    for found in pieces.flat_map(|piece| pattern.captures_iter(piece)) {
        let (name, is_macro) = (&found[2], found.get(1).is_some());
        let count = found[3].split(',').filter(|parameter| !matches!(parameter.trim(), "" | "void")).count();
        // A gather stays within memory only with small indices.
        let any = if name.contains("gather") { "small" } else { "any" };
        let mut arguments: Vec<_> =
            (1..=count).map(|place| if is_macro && place == count { "#" } else { any }).collect();
        // NEON's macros do not convert their address.
        let address = accessed.captures(name).map(|element| {
            let kinds = [("s", "int"), ("u", "uint"), ("f", "float"), ("p", "poly"), ("bf", "bfloat")];
            let kind = kinds.iter().find(|kind| kind.0 == &element[1]).map_or("", |kind| kind.1);
            format!("({kind}{}_t *)any", &element[2])
        });
        if let (Some(address), Some(first)) = (&address, arguments.first_mut()) {
            *first = address;
        }
        if (is_macro || found.get(4).is_some()) && !LEFT_OUT.split(' ').any(|part| name.contains(part)) {
            calls.insert(name.to_owned(), format!("CHECK(check_{name}, {name}({}))\n", arguments.join(", ")));
        }
    }
    Ok(calls)
}

/// Tries the constants in turn for each call, and leaves out the calls that clang rejects with all of them.
fn compile(architecture: Architecture, folder: &Path, calls: &mut Vec<(String, String)>) -> Result<()> {
    let constants: &[&str] =
        if architecture == Architecture::X86_64 { &["any", "27", "3", "1"] } else { &["any", "1", "0"] };
    let (error, mut choices) = (Regex::new(r"calls.cpp:(\d+):")?, vec![0; calls.len()]);
    for _ in 0..20 {
        let lines = calls.iter().zip(&choices).map(|(call, &choice)| call.1.replace('#', constants[choice]));
        fs::write(folder.join("calls.cpp"), lines.collect::<String>())?;
        let options =
            ["-include", "check.h", "-flto=thin", "-ferror-limit=0", "-fno-caret-diagnostics", "-c", "calls.cpp"];
        let output = clang(architecture, folder).args(options).capture()?;
        let messages = text(&output.stderr);
        let lines: BTreeSet<usize> = error.captures_iter(&messages).filter_map(|found| found[1].parse().ok()).collect();
        if output.status.success() {
            return Ok(());
        }
        ensure!(!lines.is_empty(), "{messages}");
        for index in lines.iter().rev().map(|line| line - 1) {
            choices[index] += 1;
            if choices[index] == constants.len() || !calls[index].1.contains('#') {
                calls.remove(index);
                choices.remove(index);
            }
        }
    }
    bail!("clang still rejects {}/calls.cpp", folder.display())
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    let folder = repository(format!("target/intrinsics/{architecture}"));
    fs::create_dir_all(&folder)?;
    let mut calls: Vec<_> = calls(architecture, &folder)?.into_iter().step_by(options.every).collect();
    if options.again {
        let problems = fs::read_to_string(folder.join("refused.txt"))? + &fs::read_to_string(folder.join("wrong.txt"))?;
        let names: BTreeSet<&str> = problems.split(|next: char| !next.is_alphanumeric() && next != '_').collect();
        calls.retain(|call| names.contains(&*format!("check_{}", call.0)));
    }
    compile(architecture, &folder, &mut calls)?;
    clang(architecture, &folder).arg("-c").arg(repository("tests/intrinsics/main.cpp")).show()?;
    // Only what is exported is compiled, and the program finds it by name.
    let link = |linker: &Linker, names: &BTreeSet<&str>| {
        fs::write(folder.join("exports"), names.iter().map(|name| format!("_check_{name}\n")).collect::<String>())?;
        let mut command = linker.checked_command(architecture);
        command.current_dir(&folder).args(["main.o", "calls.o", "-lSystem", "-export_dynamic", "-dead_strip"]);
        command.args(["-exported_symbols_list", "exports", "-o", linker.name()]).capture()
    };

    let mut names: BTreeSet<&str> = calls.iter().map(|call| &*call.0).collect();
    let (mut refusals, culprit) = (String::new(), Regex::new(r"check_(\w+).* not supported")?);
    while let Some(failure) = Some(link(linker, &names)?).filter(|output| !output.status.success()) {
        let message = text(&failure.stderr);
        ensure!(culprit.captures(&message).is_some_and(|found| names.remove(&found[1])), "{message}");
        refusals += &message;
    }
    fs::write(folder.join("refused.txt"), refusals)?;
    ensure!(link(&Linker::Lld, &names)?.status.success(), "lld failed in {}", folder.display());
    let [expected, printed] = [&Linker::Lld, linker].map(|linker| {
        let mut command = time_limited(120.0, architecture.runner());
        let output = command
            .current_dir(&folder)
            .arg(linker.name())
            .args(names.iter().map(|name| format!("check_{name}")))
            .capture()?;
        let printed = text(&output.stdout);
        let last = printed.lines().last().unwrap_or_default().to_owned();
        output
            .status
            .success()
            .then_some(printed)
            .with_context(|| format!("{}'s program failed after {last}", linker.name()))
    });
    let (expected, printed) = (expected?, printed?);
    let lines = expected.lines().zip(printed.lines()).filter(|(wanted, line)| wanted != line);
    let wrong: Vec<_> = lines.filter_map(|(line, _)| line.split(' ').next()).collect();
    fs::write(folder.join("wrong.txt"), wrong.join("\n"))?;
    ensure!(wrong.is_empty(), "these differ from lld's: {}", wrong.join(" "));
    println!(
        "intrinsics: {} agree with lld on {architecture}; {} are left to clang",
        names.len(),
        calls.len() - names.len()
    );
    Ok(())
}
