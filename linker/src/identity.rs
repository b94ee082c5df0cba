//! How the linker introduces itself. Build tools choose their flags by these answers.

use crate::input::Storage;
use crate::input::search::Search;
use crate::options::Options;
use thinweld_macho::architecture::SUPPORTED;

pub const NAME_AND_VERSION: &str = concat!("thinweld ", env!("CARGO_PKG_VERSION"));

/// The version of Apple's linker whose command line we take. From 1217 Xcode asks for hooks for mergeable libraries,
/// and from 1164 for a report in a format that is not published.
const APPLE_VERSION: &str = "1100.0";

fn architectures() -> Vec<&'static str> {
    SUPPORTED.iter().map(|architecture| architecture.properties().name).collect()
}

/// For `-v`. Meson takes all that follows the first line's hyphen as the version, and CMake reads the folders.
pub fn banner(options: &Options) -> String {
    let mut text = format!("@(#)PROGRAM:ld PROJECT:ld-{APPLE_VERSION}\n{NAME_AND_VERSION}\n");
    text += &format!("configured to support archs: {}\n", architectures().join(" "));
    if !options.inputs.is_empty() {
        let storage = Storage::default();
        let search = Search::new(options, &storage);
        for (kind, folders) in [("Library", &search.library_folders), ("Framework", &search.framework_folders)] {
            text += &format!("{kind} search paths:\n");
            text.extend(folders.iter().map(|folder| format!("\t{}\n", folder.display())));
        }
    }
    text
}

/// For `-version_details`.
pub fn details() -> String {
    let details = serde_json::json!({
        "version": APPLE_VERSION,
        "architectures": architectures(),
        "thinweld": env!("CARGO_PKG_VERSION"),
    });
    format!("{details:#}\n")
}
