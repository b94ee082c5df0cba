//! The side files and answers that options ask for. None of this runs otherwise.

pub mod explain;
mod map;
pub mod phases;
mod reproduce;
pub mod time_trace;
pub mod why_live;

use crate::diagnostics::printable;
use crate::identity::NAME_AND_VERSION;
use crate::indirections::Indirections;
use crate::input::Storage;
use crate::layout::Layout;
use crate::options::{Config, Options};
use crate::output_file;
use crate::program::{Program, Value};
use anyhow::Result;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use thinweld_macho::Append;

/// Prints a line of an answer. A reader that has seen enough must not fail the link.
pub fn say(line: &str) {
    let line = printable(line.as_bytes());
    crate::progress::aside(|| _ = writeln!(std::io::stdout(), "{line}"));
}

fn save(path: &Path, contents: Vec<u8>) -> Result<()> {
    output_file::replace_with_mode(path, &[contents], 0o666)
}

/// Reports on the image.
pub fn describe_image(program: &Program, indirections: &Indirections, layout: &Layout) -> Result<()> {
    let options = &program.config.options;
    if let Some(path) = &options.map {
        output_file::replace_with_mode(path, &map::build(program, indirections, layout), 0o666)?;
    }
    if let Some(path) = &options.sdk_imports {
        save(path, sdk_imports(program, indirections).into_bytes())?;
    }
    Ok(())
}

/// Reports on the files that were read, whether or not the link succeeded.
pub fn describe_inputs(config: &Config, storage: &Storage) -> Result<()> {
    if let Some(path) = &config.options.dependency_info {
        save(path, dependency_info(&config.options, storage)?)?;
    }
    if let Some(path) = &config.options.reproduce {
        save(path, reproduce::build(config, storage, path)?)?;
    }
    Ok(())
}

/// Absolute and without `..`, whether or not the file exists. Links stay, because they may be pointed elsewhere.
fn full_path(path: &Path) -> Result<PathBuf> {
    let mut full = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            if full.is_symlink() {
                full = full.canonicalize()?;
            }
            full.pop();
        } else {
            full.push(component);
        }
    }
    Ok(full)
}

/// Records of a kind byte and a C string.
fn dependency_info(options: &Options, storage: &Storage) -> Result<Vec<u8>> {
    const VERSION: u8 = 0x00;
    const INPUT: u8 = 0x10;
    const MISSING: u8 = 0x11;
    const OUTPUT: u8 = 0x40;
    let missing = storage.missing_files();
    let inputs = storage.files().map(|(path, _)| path).chain(options.lists.iter().map(PathBuf::as_path));
    let outputs = [&options.output].into_iter().chain(&options.map).chain(&options.sdk_imports);
    let records = (inputs.map(|path| (INPUT, path)))
        .chain(missing.iter().map(|path| (MISSING, path.as_path())))
        .chain(outputs.map(|path| (OUTPUT, path.as_path())));
    let mut bytes = vec![VERSION];
    bytes.put_c_string(NAME_AND_VERSION.as_bytes());
    for (kind, path) in records.map(|(kind, path)| Ok((kind, full_path(path)?))).collect::<Result<BTreeSet<_>>>()? {
        bytes.push(kind);
        bytes.put_c_string(path.as_os_str().as_bytes());
    }
    Ok(bytes)
}

fn sdk_imports(program: &Program, indirections: &Indirections) -> String {
    let mut libraries: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
    for &id in &indirections.imports {
        if let Value::Import(import) = program.values[id]
            && let Some(dylib) = import.dylib
        {
            let symbols = libraries.entry(&program.dylibs.all[dylib].library.install_name).or_default();
            symbols.insert(String::from_utf8_lossy(program.symbols[id].name.bytes));
        }
    }
    let imports: Vec<_> = libraries.iter().map(|(name, used)| json!({"installName": name, "symbols": used})).collect();
    let (target, output) = (&program.config.target, program.config.options.output.to_string_lossy());
    let report = json!({
        "version": 1,
        "apiListVersion": 0,
        "linker": NAME_AND_VERSION,
        "output": output,
        "arch": target.architecture.properties().name,
        "platform": target.platform.to_string(),
        "deploymentVersion": target.minimum.to_string(),
        "sdkVersion": target.sdk.to_string(),
        "inputs": [{"path": output, "sdkImports": imports}],
    });
    format!("{report:#}\n")
}
