//! Programs from conda-forge, which are installed with micromamba.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cache::{Fingerprint, cache, make};
use crate::process::CommandExt;
use crate::toolchain::{Architecture, DEPLOYMENT_TARGET, llvm_tool};

/// Whether a test that needs `subject` can run. Under `CI=true` it must.
pub fn can_install(subject: &str) -> Result<bool> {
    if Command::new("micromamba").arg("--version").capture().is_ok() {
        return Ok(true);
    }
    let message = format!("micromamba, which installs {subject}, is missing");
    ensure!(std::env::var("CI").as_deref() != Ok("true"), message);
    // The test harness would hide what `eprintln!` prints.
    writeln!(std::io::stderr(), "skipped: {message}")?;
    Ok(false)
}

/// The folder of the environment that `micromamba create` makes from `arguments`.
pub fn environment(name: &str, arguments: &[&str]) -> Result<PathBuf> {
    // An environment cannot be moved, so the product is a note that it is complete.
    let prefix = cache(name);
    make(&prefix.with_extension("done"), Fingerprint::of(arguments), |output| {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--channel", "conda-forge"]).args(arguments);
        micromamba.arg("--prefix").arg(&prefix).succeed()?;
        Ok(std::fs::write(output, arguments.join(" "))?)
    })?;
    Ok(prefix)
}

/// Makes `cargo` compile Rust and C to bitcode for macOS, and link through clang. `flags` are further ones for rustc.
pub fn aim_cargo_at_macos(cargo: &mut Command, architecture: Architecture, flags: &[&str]) -> Result<()> {
    const PACKAGES: &[&str] = &[
        "--no-deps",
        "rust=1.94.0",
        "rust-std-x86_64-unknown-linux-gnu=1.94.0",
        "rust-std-x86_64-apple-darwin=1.94.0",
        "rust-std-aarch64-apple-darwin=1.94.0",
    ];
    cargo.env("RUSTC", environment("rust", PACKAGES)?.join("bin/rustc"));
    cargo.env("CARGO_BUILD_TARGET", architecture.rust_triple());
    cargo.env("SDKROOT", architecture.sdk()).env("MACOSX_DEPLOYMENT_TARGET", DEPLOYMENT_TARGET);
    // rustc reads the bitcode that it bundles into a library, so clang must be no newer than its LLVM.
    cargo.env("TARGET_CC", architecture.old_clang(19).get_program()).env("TARGET_AR", llvm_tool("llvm-ar"));
    cargo.env("TARGET_CFLAGS", "-flto=thin");
    let linker = format!("-Clinker={}", llvm_tool("clang").display());
    let target = format!("-Clink-arg=--target={}", architecture.triple());
    let own = ["-Clinker-plugin-lto", &linker, &target];
    cargo.env("CARGO_ENCODED_RUSTFLAGS", [&own, flags].concat().join("\x1f"));
    Ok(())
}
