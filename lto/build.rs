//! Hashes the compiler's sources, so that no build takes what another has left in an LTO cache.

use std::error::Error;
use std::path::{Path, PathBuf};
use twox_hash::XxHash3_128;
use walkdir::WalkDir;

/// Outside the workspace they lie wherever cargo has put them, so each says where it is.
const CRATES: [&str; 7] = ["ARM64", "BITCODE", "CODEGEN", "DWARF", "IR", "PASSES", "X86"];

fn main() -> Result<(), Box<dyn Error>> {
    // A package has a lock file of its own.
    let lock_file = ["Cargo.lock", "../Cargo.lock"].into_iter().map(Path::new).find(|path| path.exists());
    let mut roots: Vec<PathBuf> = lock_file.into_iter().chain([Path::new("src")]).map(PathBuf::from).collect();
    for name in CRATES {
        roots.push(std::env::var(format!("DEP_THINWELD_{name}_SOURCES"))?.into());
    }
    let mut hasher = XxHash3_128::new();
    for root in roots {
        println!("cargo::rerun-if-changed={}", root.display());
        for entry in WalkDir::new(&root).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                hasher.write(entry.path().strip_prefix(&root)?.as_os_str().as_encoded_bytes());
                hasher.write(&XxHash3_128::oneshot(&std::fs::read(entry.path())?).to_le_bytes());
            }
        }
    }
    println!("cargo::rustc-env=THINWELD_COMPILER_HASH={:032x}", hasher.finish_128());
    Ok(())
}
