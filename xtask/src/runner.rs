//! The program that runs Mach-O executables on Linux: the loader, and qemu around it where that is needed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::{Fingerprint, cache, files_in, make, repository};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, llvm_tool};

/// clang uses ARMv8.4 for macOS. The options leave out what is slow to emulate, and make pages 16 KiB.
const EMULATOR_SCRIPT: &str = r#"#!/bin/sh
# Otherwise qemu would write a core file of its own when a program crashes.
ulimit -c 0
exec qemu-aarch64 -cpu max,pauth-impdef=on,sve=off,sme=off -p 16384 -L /usr/aarch64-linux-gnu "$0.elf" "$@"
"#;

pub fn build(architecture: Architecture) -> Result<()> {
    let runner = architecture.runner();
    if !architecture.is_emulated() {
        return build_loader(architecture, &runner);
    }
    build_loader(architecture, &runner.with_extension("elf"))?;
    make(&runner, Fingerprint::of(EMULATOR_SCRIPT), |output| {
        fs::write(output, EMULATOR_SCRIPT)?;
        Ok(fs::set_permissions(output, fs::Permissions::from_mode(0o755))?)
    })
}

fn linux_compiler() -> Command {
    let mut clang = Command::new(llvm_tool("clang"));
    clang.args(["-std=gnu23", "-O2", "-g", "-Wall", "-Werror", "-D_GNU_SOURCE", "-fuse-ld=lld"]);
    clang
}

fn build_loader(architecture: Architecture, product: &Path) -> Result<()> {
    let folder = repository("tests/runner");
    let mut sources = Vec::new();
    for part in ["loader", "system", architecture.name()] {
        sources.extend(files_in(&folder.join(part), &["c", "S", "h"])?);
    }
    make(product, Fingerprint::of_files(&sources)?, |output| {
        let mut clang = linux_compiler();
        clang.args(["-fno-omit-frame-pointer", "-fsigned-char"]);
        clang.arg(format!("--target={}", architecture.linux_triple()));
        clang.arg(format!("-DARCHITECTURE=\"{architecture}\"")).arg("-I").arg(folder.join(architecture.name()));
        clang.args(architecture.sdk().file_name().map(|name| format!("-DSDK=\"{}\"", name.display())));
        clang.args(sources.iter().filter(|source| source.extension() != Some("h".as_ref())));
        clang.args(["-lm", "-o"]).arg(output).succeed()?;
        Ok(())
    })
}

/// The plugin for qemu that ends a program's standard output with the number of instructions that it executed.
pub fn instruction_counter() -> Result<PathBuf> {
    let (source, plugin) = (repository("tests/runner/instruction_counter.c"), cache("bin/instruction_counter.so"));
    make(&plugin, Fingerprint::of_path(&source)?, |output| {
        linux_compiler().args(["-shared", "-fPIC"]).arg(&source).arg("-o").arg(output).succeed().map(drop)
    })?;
    Ok(plugin)
}
