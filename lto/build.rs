//! Hashes the compiler's sources, so that no build takes what another has left in an LTO cache.

use std::error::Error;
use std::path::Path;
use twox_hash::XxHash3_128;
use walkdir::WalkDir;

const SOURCES: [&str; 9] = [
    "Cargo.lock",
    "arm64/src",
    "bitcode/src",
    "codegen/src",
    "dwarf/src",
    "ir/src",
    "lto/src",
    "passes/src",
    "x86/src",
];

fn main() -> Result<(), Box<dyn Error>> {
    let mut hasher = XxHash3_128::new();
    for root in SOURCES.map(|source| Path::new("..").join(source)) {
        println!("cargo::rerun-if-changed={}", root.display());
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                hasher.write(entry.path().as_os_str().as_encoded_bytes());
                hasher.write(&XxHash3_128::oneshot(&std::fs::read(entry.path())?).to_le_bytes());
            }
        }
    }
    println!("cargo::rustc-env=THINWELD_COMPILER_HASH={:032x}", hasher.finish_128());
    Ok(())
}
