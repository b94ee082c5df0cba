//! What must hold before a release, and takes too long for every test run.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use thinweld_tests::cache::{files_in, repository};
use thinweld_tests::conda::{self, aim_cargo_at_macos};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::Architecture;

use crate::cargo;

#[derive(clap::Args)]
pub struct Options {
    /// By default, all
    checks: Vec<Check>,
    /// Install builds without release optimisation, which is quicker
    #[arg(long)]
    debug: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// The licences and sources of all dependencies, and banned crates
    Audit,
    /// Known vulnerabilities, which needs the RustSec database from the network
    Advisories,
    /// `cargo check` for both macOS targets
    Macos,
    /// `cargo install --git`, from the latest commit
    Git,
    /// `cargo package`, and installing from the packages alone
    Packages,
}

pub fn run(architecture: Architecture, options: &Options) -> Result<()> {
    let checks = if options.checks.is_empty() { Check::value_variants() } else { &options.checks };
    let folder = tempfile::tempdir()?;
    for (number, check) in checks.iter().enumerate() {
        let folder = folder.path().join(number.to_string());
        fs::create_dir(&folder)?;
        let mut install = cargo();
        install.args(["install", "--root"]).arg(&folder).args(options.debug.then_some("--debug"));
        install.arg("--target-dir").arg(repository("target/installing")).current_dir(&folder);
        match check {
            Check::Audit => deny(&["bans", "licenses", "sources"])?,
            Check::Advisories => deny(&["advisories"])?,
            Check::Macos => Architecture::ALL.iter().copied().try_for_each(check_for_macos)?,
            Check::Git => {
                let address = format!("file://{}", repository("").display());
                install.args(["--locked", "--git", &address, "thinweld"]).show()?;
                try_installed(architecture, &folder)?;
            }
            Check::Packages => {
                unpack_packages(&folder)?;
                install.arg("--path").arg(format!("packages/thinweld-{}", env!("CARGO_PKG_VERSION"))).show()?;
                fs::remove_dir_all(folder.join("packages"))?;
                try_installed(architecture, &folder)?;
            }
        }
    }
    Ok(())
}

fn deny(checks: &[&str]) -> Result<()> {
    let program = conda::environment("cargo-deny", &["cargo-deny=0.19.0"])?.join("bin/cargo-deny");
    Command::new(program).current_dir(repository("")).arg("check").args(checks).show()
}

fn check_for_macos(architecture: Architecture) -> Result<()> {
    crate::set_up(architecture)?;
    let mut cargo = cargo();
    // conda-forge's Rust is one version behind ours.
    aim_cargo_at_macos(&mut cargo, architecture, &["-Zcrate-attr=feature(if_let_guard)"])?;
    cargo.env("RUSTC_BOOTSTRAP", "1").args(["check", "--workspace", "--all-targets", "--ignore-rust-version"]);
    cargo.arg("--target-dir").arg(repository("target/macos")).show()
}

/// Into `folder/packages`, with a configuration that has cargo take them for those of the registry.
fn unpack_packages(folder: &Path) -> Result<()> {
    let made = folder.join("made");
    // Installing compiles them.
    cargo().args(["package", "--workspace", "--allow-dirty", "--no-verify", "--target-dir"]).arg(&made).show()?;
    fs::create_dir(folder.join("packages"))?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for package in files_in(&made.join("package"), &["crate"])? {
        Command::new("tar").arg("xf").arg(&package).current_dir(folder.join("packages")).succeed()?;
        let stem = package.file_stem().unwrap_or_default().to_string_lossy();
        let (name, _version) = stem.rsplit_once('-').context("a package's name ends with its version")?;
        patches += &format!("{name} = {{ path = \"packages/{stem}\" }}\n");
    }
    fs::create_dir(folder.join(".cargo"))?;
    Ok(fs::write(folder.join(".cargo/config.toml"), patches)?)
}

/// Both programs must work where there is nothing but the C library, the inputs and the SDK.
fn try_installed(architecture: Architecture, folder: &Path) -> Result<()> {
    fs::write(folder.join("main.c"), "int puts(const char *);\nint main(void) { puts(\"installed\"); }\n")?;
    architecture.clang().args(["-O2", "-flto=thin", "-c", "main.c"]).current_dir(folder).succeed()?;
    let confined = |program: &str| -> Result<Command> {
        let program = folder.join("bin").join(program);
        let libraries = Command::new("ldd").arg(&program).read()?;
        ensure!(!libraries.to_lowercase().contains("llvm"), "{} needs\n{libraries}", program.display());
        let mut command = Command::new("bwrap");
        let sdk = architecture.sdk();
        for path in libraries.split_whitespace().filter(|word| word.starts_with('/')).map(Path::new).chain([&*sdk]) {
            command.arg("--ro-bind").args([path, path]);
        }
        command.arg("--bind").args([folder, folder]).arg("--chdir").args([folder, &program]);
        Ok(command)
    };
    confined("thinweld-lto")?.args(["-c", "main.o", "-o", "native.o"]).succeed()?;
    for input in ["main.o", "native.o"] {
        confined("thinweld")?.args(architecture.link_arguments()).args([input, "-lSystem"]).succeed()?;
        let printed = Command::new(architecture.runner()).arg(folder.join("a.out")).read()?;
        ensure!(printed == "installed\n", "the program linked from {input} printed {printed:?}");
    }
    println!("thinweld and thinweld-lto work as installed");
    Ok(())
}
