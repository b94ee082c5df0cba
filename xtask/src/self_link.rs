//! thinweld links itself for macOS, and the result must link Lua as the Linux build does.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use thinweld_tests::cache::repository;
use thinweld_tests::conda::aim_cargo_at_macos;
use thinweld_tests::process::{CommandExt, time_limited};
use thinweld_tests::toolchain::{Architecture, Linker};

use crate::programs::{Form, Program};

pub fn run(architecture: Architecture, linker: &Linker) -> Result<()> {
    ensure!(linker.is_thinweld(), "only thinweld can link itself");
    let folder = repository("target/self-link");
    let mut cargo = crate::cargo();
    // conda-forge's Rust is one version behind ours.
    aim_cargo_at_macos(&mut cargo, architecture, &["-Zcrate-attr=feature(if_let_guard)"])?;
    cargo.env("RUSTC_BOOTSTRAP", "1");
    cargo.args(["rustc", "--release", "--ignore-rust-version", "--package", "thinweld", "--bin", "thinweld"]);
    cargo.arg("--target-dir").arg(&folder).arg("--").arg(format!("-Clink-arg=--ld-path={}", linker.path().display()));
    cargo.arg("-Clink-arg=-Wl,--lto-backend=native,--lto-verify").show()?;
    let product = folder.join(architecture.rust_triple()).join("release/thinweld");

    let (objects, image) = (Program::Lua.objects(architecture, Form::Bitcode)?, folder.join("lua"));
    let link_lua = |mut command: Command| -> Result<Vec<u8>> {
        command.args(linker.command(architecture).get_args()).args(&objects).args(Program::Lua.link_arguments());
        command.arg("-o").arg(&image).succeed()?;
        let bytes = fs::read(&image)?;
        fs::remove_file(&image)?;
        Ok(bytes)
    };
    let mut under_runner = time_limited(600.0, architecture.runner());
    under_runner.arg(&product);
    let (expected, actual) = (link_lua(Command::new(linker.path()))?, link_lua(under_runner)?);
    ensure!(actual == expected, "{} links Lua to other bytes than the Linux build does", product.display());
    println!("{} links Lua to the same {} bytes", product.display(), actual.len());
    Ok(())
}
