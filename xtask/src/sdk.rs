//! The parts of the test SDK that need no compiler: headers and libSystem's stub.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::{Fingerprint, make, repository};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::Architecture;

use crate::packages::{ZIG_WHEEL, zig_library};

const SETTINGS: &str = r#"{"CanonicalName": "macosx26.4", "Version": "26.4", "MaximumDeploymentTarget": "26.4.99"}"#;

/// Changes whenever the C and C++ headers do.
pub fn headers_fingerprint() -> Result<Fingerprint> {
    Ok(Fingerprint::of((ZIG_WHEEL, Fingerprint::of_path(&repository("tests/sdk/__config_site"))?)))
}

pub fn build(architecture: Architecture) -> Result<()> {
    let sdk = architecture.sdk();
    let zig = zig_library()?;
    make(&sdk.join("usr/include"), headers_fingerprint()?, |output| {
        copy_tree(&zig.join("libc/include/any-darwin-any"), output)?;
        copy_tree(&zig.join("libunwind/include"), output)?;
        let cxx = output.join("c++/v1");
        copy_tree(&zig.join("libcxx/include"), &cxx)?;
        copy_tree(&zig.join("libcxxabi/include"), &cxx)?;
        // Zig configures libc++ on the command line, and has taken this inclusion out.
        fs::copy(repository("tests/sdk/__config_site"), cxx.join("__config_site"))?;
        let config = fs::read_to_string(cxx.join("__config"))?;
        Ok(fs::write(cxx.join("__config"), format!("#include <__config_site>\n{config}"))?)
    })?;
    let foundation = repository("tests/sdk/Foundation");
    let headers = sdk.join("System/Library/Frameworks/Foundation.framework/Headers");
    make(&headers, Fingerprint::of_path(&foundation)?, |output| copy_tree(&foundation, output))?;
    let extra = repository("tests/sdk/include");
    make(&sdk.join("usr/local/include"), Fingerprint::of_path(&extra)?, |output| copy_tree(&extra, output))?;
    make(&sdk.join("SDKSettings.json"), Fingerprint::of(SETTINGS), |output| Ok(fs::write(output, SETTINGS)?))?;
    let stub = zig.join("libc/darwin/libSystem.tbd");
    for name in ["System", "System.B", "c", "dl", "m", "pthread"] {
        make(&sdk.join(format!("usr/lib/lib{name}.tbd")), Fingerprint::of(ZIG_WHEEL), |output| {
            fs::copy(&stub, output)?;
            Ok(())
        })?;
        if let Some(folder) = architecture.peer_libraries() {
            make(&folder.join(format!("lib{name}.tbd")), Fingerprint::of(ZIG_WHEEL), |output| {
                let without = fs::read_to_string(&stub)?.replace("arm64-macos,", "");
                Ok(fs::write(output, without.replace("arm64e-macos", "arm64-macos, arm64e-macos"))?)
            })?;
        }
    }
    Ok(())
}

/// Copies the contents of `from` into `to`.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    Command::new("cp").arg("-R").arg(from.join(".")).arg(to).succeed()?;
    Ok(())
}
