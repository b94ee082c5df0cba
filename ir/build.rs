//! Tells the build script of `thinweld-lto` where this crate's sources are. Each crate of the compiler links to this file.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    // With the full path, this runs again when the folder has moved.
    println!("cargo::rerun-if-changed={folder}/build.rs");
    println!("cargo::metadata=sources={folder}/src");
}
