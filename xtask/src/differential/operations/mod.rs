//! Random functions in LLVM IR that are free of poison and undefined behaviour, as unoptimised bitcode through the
//! linker and natively through clang.

mod arithmetic;
mod builder;
mod statements;
mod types;

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::{Fingerprint, cache, make, repository};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker, llvm_tool};

use super::{Program, Suite, run_command};
use crate::sdk::headers_fingerprint;

pub const SUITE: Suite =
    Suite { name: "operations", seeds_per_program: 25, full_size: statements::MOST_STATEMENTS, prepare };

fn prepare(architecture: Architecture, folder: &Path, seeds: Range<u64>, size: usize) -> Result<Program> {
    let functions: String = seeds.clone().map(|seed| statements::function(seed, size)).collect();
    let list: Vec<_> = seeds.map(|seed| format!("{{ i64, ptr }} {{ i64 {seed}, ptr @seed{seed} }}")).collect();
    let (triple, count, list) = (architecture.triple(), list.len(), list.join(",\n  "));
    let source = format!(
        "target triple = \"{triple}\"\n\n{functions}@subject_count = constant i32 {count}\n\
         @subjects = constant [{count} x {{ i64, ptr }}] [\n  {list}]\n"
    );
    fs::write(folder.join("subject.ll"), source)?;

    let (source, driver) = (repository("tests/differential/operations_driver.c"), "driver.o");
    let shared = cache(format!("objects/{architecture}/operations_driver.o"));
    make(&shared, Fingerprint::of((fs::read(&source)?, headers_fingerprint()?)), |output| {
        architecture
            .clang()
            .args(["-O2", "-Wall", "-Werror", "-c"])
            .arg(&source)
            .arg("-o")
            .arg(output)
            .succeed()
            .map(drop)
    })?;
    fs::copy(shared, folder.join(driver))?;

    let mut opt = Command::new(llvm_tool("opt"));
    opt.current_dir(folder).args(["--thinlto-bc", "subject.ll", "-o", "subject.o"]).succeed()?;
    let mut clang = architecture.clang();
    clang
        .current_dir(folder)
        .args(["-O0", "-fno-global-isel", "-w", "-c", "subject.ll", "-o", "native.o"])
        .succeed()?;
    let mut lld = Linker::Lld.command(architecture);
    lld.current_dir(folder).args([driver, "native.o", "-lSystem", "-o", "reference"]).succeed()?;
    let expected = run_command(architecture, folder, "reference").read()?;
    fs::write(folder.join("expected"), &expected)?;
    Ok(Program { objects: &["driver.o", "subject.o"], expected })
}
