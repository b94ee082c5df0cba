//! Compiles the real programs that are written in Rust, each into one archive that defines `main`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use thinweld_tests::cache::{Fingerprint, make, repository};
use thinweld_tests::conda::aim_cargo_at_macos;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::Architecture;

use crate::packages::manifest_for;
use crate::programs::Form;
use crate::recipes::Recipe;

pub fn archive(recipe: &Recipe, architecture: Architecture, form: Form, folder: &Path) -> Result<PathBuf> {
    let flags: &[&str] = match form {
        Form::Bitcode | Form::OldBitcode => &[],
        Form::Debug => &["-Cdebuginfo=2"],
        Form::Small => &["-Copt-level=z"],
        Form::Native => &["-Clinker-plugin-lto=no"],
        Form::Unoptimised => &["-Clinker-plugin-lto=no", "-Copt-level=0", "-Cdebuginfo=2"],
    };
    let (drivers, archive) = (repository("tests/programs/rust"), folder.join(recipe.name).with_extension("a"));
    let manifest = manifest_for(recipe.rust_dependencies);
    make(&archive, Fingerprint::of((&manifest, flags, Fingerprint::of_path(&drivers)?)), |output| {
        eprintln!("compiling {}", archive.display());
        let package = output.with_file_name("");
        fs::write(package.join("Cargo.toml"), &manifest)?;
        fs::copy(drivers.join(recipe.driver), package.join("empty.rs"))?;
        fs::copy(drivers.join("driver.rs"), package.join("driver.rs"))?;
        let mut cargo = crate::cargo();
        aim_cargo_at_macos(&mut cargo, architecture, flags)?;
        cargo.args(["rustc", "--release", "--crate-type=staticlib", "--target-dir"]).arg(package.join("target"));
        cargo.arg("--manifest-path").arg(package.join("Cargo.toml")).succeed()?;
        Ok(fs::rename(package.join(format!("target/{}/release/libsources.a", architecture.rust_triple())), output)?)
    })?;
    Ok(archive)
}
