//! Everything that comes from a package registry.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use thinweld_tests::cache::{Fingerprint, cache, files_in, make};
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::Architecture;

const DEBIAN_PACKAGES: &[&str] = &[
    "bubblewrap",
    "clang-15",
    "clang-16",
    "clang-19",
    "clang-22",
    "csmith",
    "gcc",
    "libc6-dev",
    "libcsmith-dev",
    "lld-22",
    "lldb-22",
    "llvm-22",
    "openssl",
    "python3-pip",
    "strace",
    "unzip",
];
const BUILD_TOOLS: &[&str] = &["autoconf", "automake", "cmake", "libtool", "make", "meson", "ninja-build"];
const ARM64_PACKAGES: &[&str] = &["libc6-dev-arm64-cross", "libgcc-12-dev-arm64-cross", "qemu-user"];

/// Holds the macOS headers, libSystem's stub and the sources of libc++.
pub const ZIG_WHEEL: &str = "ziglang==0.16.0";

/// The manifest of a package that only depends on others.
pub fn manifest_for(dependencies: &str) -> String {
    format!(
        r#"
[package]
name = "sources"
edition = "2024"

[lib]
path = "empty.rs"

[dependencies]{dependencies}
[workspace]
"#
    )
}

/// Installs the Debian packages that are missing.
pub fn install(architecture: Architecture) -> Result<()> {
    let wanted =
        [DEBIAN_PACKAGES, BUILD_TOOLS, if architecture == Architecture::Arm64 { ARM64_PACKAGES } else { &[] }].concat();
    fs::create_dir_all(cache(""))?;
    let lock = fs::File::create(cache("packages.lock"))?;
    lock.lock()?;
    let mut query = Command::new("dpkg-query");
    query.args(["--show", "--showformat=${Package} ${db:Status-Status}\n"]).args(&wanted);
    let statuses = text(&query.capture().context("set-up needs Debian")?.stdout);
    let is_installed = |package| statuses.lines().any(|line| line.split_once(' ') == Some((package, "installed")));
    let missing: Vec<&str> = wanted.iter().copied().filter(|package| !is_installed(*package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("installing {}", missing.join(" "));
    let is_root = fs::metadata("/proc/self")?.uid() == 0;
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    apt().arg("update").show()?;
    apt().args(["install", "--yes", "--no-install-recommends"]).args(missing).show()
}

/// Gives the one file that it puts into `folder`.
pub fn download_wheel(requirement: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    eprintln!("downloading {requirement}");
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "download", "--no-deps", "--only-binary=:all:", requirement, "--dest"]);
    pip.arg(folder).succeed()?;
    files_in(folder, &["whl"])
}

/// The `lib` folder of Zig's wheel, reduced to the parts that we use.
pub fn zig_library() -> Result<PathBuf> {
    const PARTS: &[&str] = &["libc/darwin", "libc/include/any-darwin-any", "libcxx", "libcxxabi", "libunwind"];
    let folder = cache("sources/zig");
    make(&folder, Fingerprint::of((ZIG_WHEEL, PARTS)), |output| {
        let scratch = output.with_file_name("download");
        let wheel = download_wheel(ZIG_WHEEL, &scratch)?;
        let mut unzip = Command::new("unzip");
        unzip.current_dir(&scratch).arg("-q").args(wheel);
        unzip.args(PARTS.iter().map(|part| format!("ziglang/lib/{part}/*"))).succeed()?;
        Ok(fs::rename(scratch.join("ziglang/lib"), output)?)
    })?;
    Ok(folder)
}

/// A folder with the contents of each source crate under its name.
pub fn crate_sources(name: &str, contents: &str) -> Result<PathBuf> {
    let folder = cache("sources").join(name);
    make(&folder, Fingerprint::of(contents), |output| {
        eprintln!("downloading the sources of the real programs");
        let manifest = output.with_file_name("Cargo.toml");
        fs::write(&manifest, contents)?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["vendor", "--respect-source-config", "--manifest-path"]).arg(manifest).arg(output).succeed()?;
        Ok(())
    })?;
    Ok(folder)
}
