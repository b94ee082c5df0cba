//! Writes the objects compiled from bitcode to files, where a debugger or `dsymutil` can read their debug information.

use crate::input::{Contents, first_error};
use crate::output_file;
use crate::resolve::symbols::FileId;
use crate::resolve::{Home, Resolver};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use thinweld_lto::Bytes;
use thinweld_macho::object_file::Object;

/// The extensions of folders that are signed and shipped whole.
const BUNDLES: [&str; 20] = [
    "action",
    "app",
    "appex",
    "bundle",
    "component",
    "dext",
    "docktileplugin",
    "driver",
    "framework",
    "kext",
    "mdimporter",
    "plugin",
    "prefPane",
    "qlgenerator",
    "saver",
    "systemextension",
    "vst3",
    "xcframework",
    "xctest",
    "xpc",
];

/// `is_single` says that the bitcode was one module of full LTO.
#[tracing::instrument(name = "keep objects", skip_all)]
pub fn keep(resolver: &mut Resolver, is_single: bool) -> Result<()> {
    let config = resolver.config;
    let is_substitute = |object: &Object| config.substitutes.0.values().any(|&data| std::ptr::eq(data, object.data));
    let compiled = resolver.files.iter().filter_map(|(id, file)| match &*file.contents {
        Contents::Native(object) if file.home == Home::Memory || is_substitute(object) => Some((id, object)),
        _ => None,
    });
    let mut compiled: Vec<(FileId, &Object)> = compiled.collect();
    compiled.sort_by_key(|&(id, _)| resolver.files[id].position);
    let objects: Vec<&Object> = compiled.iter().map(|entry| entry.1).collect();
    let suffix = format!("{}.thinlto.o", config.target.architecture.properties().name);
    let output = config.options.final_output.as_ref().map_or(config.options.output.as_path(), Path::new);
    let is_regular = !output_file::is_stream(&config.options.output);

    let mut paths = Vec::new();
    match &config.options.lto_object_path {
        _ if objects.is_empty() => {}
        Some(path) => paths = where_asked(path, is_single && objects.len() == 1, &suffix, &objects)?,
        None if config.options.no_debug_map
            || !is_regular
            || objects.iter().all(|object| object.source_file().is_none()) => {}
        None => match beside(output, suffix, &objects) {
            Ok(written) => paths = written,
            Err(error) => config.options.warn(&format!(
                "debug information from bitcode is lost: {error:#}; choose a folder with -object_path_lto"
            ))?,
        },
    }
    let (files, mut paths) = (Vec::from_iter(compiled.into_iter().map(|entry| entry.0)), paths.into_iter());
    files
        .into_iter()
        .for_each(|file| resolver.files[file].home = paths.next().flatten().map_or(Home::Memory, Home::Kept));
    Ok(())
}

/// After a relink most objects are as they were, and comparing costs less than writing.
fn holds(path: &Path, data: &[u8]) -> bool {
    let is_candidate = path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == data.len() as u64);
    is_candidate && fs::File::open(path).and_then(|file| Bytes::of_file(&file)).is_ok_and(|old| *old == *data)
}

fn write(
    folder: &Path,
    suffix: &str,
    objects: &[&Object],
    is_wanted: fn(&Object) -> bool,
) -> Result<Vec<Option<PathBuf>>> {
    let write = |(index, object): (usize, &&Object)| {
        let path = is_wanted(object).then(|| folder.join(format!("{index}.{suffix}")));
        if let Some(path) = path.as_ref().filter(|path| !holds(path, object.data)) {
            output_file::replace_entry(path, &[object.data], 0o666)?;
        }
        Ok(path)
    };
    first_error(objects.par_iter().enumerate().map(write))
}

fn where_asked(path: &Path, is_single: bool, suffix: &str, objects: &[&Object]) -> Result<Vec<Option<PathBuf>>> {
    if is_single && !path.is_dir() {
        return output_file::replace_with_mode(path, &[objects[0].data], 0o666).map(|()| vec![Some(path.to_owned())]);
    }
    let create = || {
        // clang makes a temporary file of this name when it expects a single object, as may an earlier link.
        if path.is_file() {
            let contents = fs::read(path)?;
            ensure!(contents.is_empty() || contents.ends_with(thinweld_lto::OBJECT_ENDING), "another file is there");
            fs::remove_file(path)?;
        }
        Ok(fs::create_dir_all(path)?)
    };
    create().with_context(|| format!("-object_path_lto: cannot make the folder {}", path.display()))?;
    write(path, suffix, objects, |_| true)
}

/// In `<output>.lto`, which for an output within bundles lies beside the outermost.
fn beside(output: &Path, mut suffix: String, objects: &[&Object]) -> Result<Vec<Option<PathBuf>>> {
    let mut folder = output.with_added_extension("lto");
    let real = std::path::absolute(output)?
        .parent()
        .unwrap_or(output)
        .canonicalize()?
        .join(output.file_name().unwrap_or_default());
    let is_bundle = |path: &&Path| {
        path.extension().is_some_and(|extension| BUNDLES.iter().any(|known| extension.eq_ignore_ascii_case(known)))
    };
    if let Some(around) = real.ancestors().skip(1).filter(is_bundle).last().and_then(Path::parent) {
        folder = around.join(folder.file_name().unwrap_or_default());
        // Several outputs in there may have one name.
        let inside = real.strip_prefix(around)?.as_os_str().as_bytes();
        suffix = format!("{:08x}.{suffix}", twox_hash::XxHash3_64::oneshot(inside) as u32);
    }
    let made = fs::create_dir(&folder);
    let existing = folder.symlink_metadata().or_else(|error| made.and(Err(error)));
    ensure!(
        existing.with_context(|| format!("cannot make {}", folder.display()))?.is_dir(),
        "{} is not a folder",
        folder.display()
    );
    let paths = write(&folder, &suffix, objects, |object| object.source_file().is_some())?;
    // An earlier link may have had more.
    for entry in fs::read_dir(&folder)?.flatten() {
        let name = entry.file_name();
        let number = name
            .to_str()
            .and_then(|name| name.split_once('.'))
            .filter(|parts| parts.1 == suffix)
            .and_then(|parts| parts.0.parse::<usize>().ok());
        if number.is_some_and(|number| paths.get(number).is_none_or(Option::is_none)) {
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(paths)
}
