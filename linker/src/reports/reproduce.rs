//! `--reproduce`: a tar file in whose one folder `thinweld @response.txt` repeats the link.

use super::full_path;
use crate::distributed::as_operand;
use crate::input::Storage;
use crate::options::{Argument, Config, OutputKind};
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use thinweld_macho::Target;

/// By full path, which is also the path inside the folder.
type Files<'data> = BTreeMap<PathBuf, &'data [u8]>;

pub fn build(config: &Config, storage: &Storage, archive_path: &Path) -> Result<Vec<u8>> {
    let options = &config.options;
    let lists =
        options.lists.iter().map(|path| Ok((path.as_path(), storage.map(path)?))).collect::<Result<Vec<_>>>()?;
    let files = storage.files().chain(lists).map(|(path, data)| Ok((full_path(path)?, data)));
    let files: Files = files.collect::<Result<_>>()?;
    let kept =
        options.arguments.iter().filter(|given| given.spelling.is_none_or(|s| !s.name().starts_with("--reproduce")));
    let response = kept.map(|argument| line(argument, &files)).collect::<Result<String>>()? + &implied(config)?;
    let version = format!("{}\n", crate::identity::NAME_AND_VERSION);

    let folder = Path::new(archive_path.file_stem().context("--reproduce needs a file name")?);
    let mut archive = tar::Builder::new(Vec::new());
    let own = [(Path::new("response.txt"), response.as_bytes()), (Path::new("version.txt"), version.as_bytes())];
    for (path, data) in own.into_iter().chain(files.iter().map(|(path, &data)| (inside(path), data))) {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, folder.join(path), data)?;
    }
    Ok(archive.into_inner()?)
}

/// What the link took from its surroundings, which differ where it is repeated.
fn implied(config: &Config) -> Result<String> {
    // Standard folders and install names are absolute paths too.
    let mut lines = "-syslibroot .\n".to_owned();
    if config.options.deployments.is_empty() {
        let Target { platform, minimum, sdk, .. } = config.target;
        lines += &format!("-platform_version {} {minimum} {sdk}\n", platform.0);
    }
    if config.options.kind == OutputKind::Dylib && config.options.install_name.is_none() {
        lines += &format!("-install_name {}\n", shlex::try_quote(&config.install_name())?);
    }
    Ok(lines)
}

fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn line(argument: &Argument, files: &Files) -> Result<String> {
    let placeholders: Vec<&str> = argument.spelling.map_or(vec!["FILE"], |spelling| spelling.placeholders().collect());
    let values = placeholders.iter().zip(&argument.values).map(|(&placeholder, value)| match placeholder {
        "FILE" | "FOLDER" | "LIST" => relocate(value, files),
        "OUTPUT" => Path::new(value).file_name().unwrap_or_default().display().to_string(),
        "INSTALL_NAME:FILE" => {
            let (name, path) = value.split_once(':').unwrap_or_default();
            format!("{name}:{}", relocate(path, files))
        }
        _ => value.clone(),
    });
    let mut words: Vec<String> = values.collect();
    match argument.spelling {
        Some(spelling) if spelling.name().ends_with('=') || spelling.is_joined() && !words[0].is_empty() => {
            words[0].insert_str(0, spelling.name());
        }
        Some(spelling) => words.insert(0, spelling.name().into()),
        None => words[0] = as_operand(&words[0]),
    }
    Ok(shlex::try_join(words.iter().map(String::as_str))? + "\n")
}

/// A path that holds nothing that was read stays as it is: it may be meant to lie under the SDK.
fn relocate(path: &str, files: &Files) -> String {
    let is_used = |full: &PathBuf| files.range(full.clone()..).next().is_some_and(|(file, _)| file.starts_with(full));
    match full_path(Path::new(path)).ok().filter(is_used) {
        Some(full) => Path::new(".").join(inside(&full)).display().to_string(),
        None => path.to_owned(),
    }
}
