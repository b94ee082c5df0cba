//! A small Objective-C program, built the way a user would build it.

use std::process::Command;

use anyhow::{Result, ensure};
use thinweld_tests::cache::{files_in, repository};
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::{Architecture, Linker};

pub fn run(architecture: Architecture, linker: &Linker) -> Result<()> {
    let folder = repository("target/demo");
    std::fs::create_dir_all(&folder)?;
    let program = folder.join("demo");
    let mut clang = architecture.clang();
    if linker.is_thinweld() {
        Command::new(linker.path()).arg("--install-links").arg(&folder).succeed()?;
        clang.arg("-B").arg(&folder);
    }
    clang.args(linker.search_argument(architecture));
    clang.arg(format!("-fuse-ld={}", linker.name())).args(["-flto=thin", "-O2", "-fobjc-arc", "-Wall", "-Werror"]);
    clang.args(files_in(&repository("tests/demo"), &["m"])?).args(["-framework", "Foundation", "-o"]).arg(&program);
    eprintln!("{}", format!("{clang:?}").replace('"', ""));
    clang.show()?;

    let output = Command::new(architecture.runner()).arg(program).env("THINWELD_ARC_REPORT", "1").succeed()?;
    let (printed, counts) = (text(&output.stdout), text(&output.stderr));
    print!("{printed}{counts}");
    ensure!(printed.contains("dcba") && counts.contains("missed=0 alive=0"), "the demo went wrong");
    Ok(())
}
