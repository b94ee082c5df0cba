//! The back end as a worker runs it when we upload it.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder of the input root that holds the back end.
const FOLDER: &str = "tools";

pub struct Upload {
    /// The words that start it.
    pub command: Vec<String>,
    /// Each file's place in the input root, and its path here.
    pub files: Vec<(String, PathBuf)>,
}

/// An input root may be a worker's whole file system, so a program brings its libraries and is started by its own loader.
pub fn gather(compiler: &str) -> Result<Upload> {
    let path = which::which(compiler).with_context(|| format!("cannot find the back end {compiler}"))?;
    let place = |path: &Path| format!("{FOLDER}/{}", path.file_name().unwrap_or_default().display());
    let mut upload = Upload { command: vec![place(&path)], files: vec![(place(&path), path.clone())] };
    if !cfg!(target_os = "linux") {
        return Ok(upload);
    }
    // It lists nothing for a static program or a script.
    let listing = Command::new("ldd").arg(path.canonicalize()?).output().context("cannot start ldd")?;
    for line in String::from_utf8_lossy(&listing.stdout).lines() {
        let Some((library, _address)) = line.trim().rsplit_once(" (") else { continue };
        let (name, path) = library.split_once(" => ").unwrap_or((library, library));
        if path.starts_with('/') {
            upload.files.push((place(name.as_ref()), path.into()));
        }
        // Only the loader is asked for by its whole path.
        if name.starts_with('/') {
            upload.command.splice(..0, [place(name.as_ref()), "--library-path".into(), FOLDER.into()]);
        }
    }
    Ok(upload)
}
