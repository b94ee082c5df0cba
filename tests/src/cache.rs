//! The ignored folder that holds everything downloaded or built for testing.
//!
//! Each product carries the fingerprint of what it was made from, and is made again when that changes. A file lock
//! per product lets several processes share one cache.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// A path inside the repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("").join(path)
}

/// A path inside the cache, which is `.cache` unless `THINWELD_CACHE` names another folder.
pub fn cache(path: impl AsRef<Path>) -> PathBuf {
    static ROOT: LazyLock<PathBuf> =
        LazyLock::new(|| repository(std::env::var_os("THINWELD_CACHE").unwrap_or_else(|| ".cache".into())));
    ROOT.join(path)
}

/// A digest of the inputs of a product.
#[derive(Clone, Copy, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(inputs: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        inputs.hash(&mut hasher);
        Self(hasher.finish())
    }

    pub fn of_files(files: &[PathBuf]) -> Result<Self> {
        Ok(Self::of(files.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?))
    }

    /// Covers the contents of a file, or the names and contents of everything in a folder, but not where it is.
    pub fn of_path(path: &Path) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                (entry.path().strip_prefix(path)?, fs::read(entry.path())?).hash(&mut hasher);
            }
        }
        Ok(Self(hasher.finish()))
    }
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// Makes the file or folder `product` unless it is up to date. `build` creates it at a temporary path, so that
/// nobody sees half of one. `build` must not use the thread pool, which could then wait for its own lock.
pub fn make(product: &Path, inputs: Fingerprint, build: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let stamps = cache("stamps");
    fs::create_dir_all(&stamps).with_context(|| format!("cannot create {}", stamps.display()))?;
    let stamp_path = stamps.join(Fingerprint::of(product).to_string());
    let mut stamp = File::options().read(true).write(true).create(true).truncate(false).open(stamp_path)?;
    stamp.lock()?;
    let mut recorded = String::new();
    stamp.read_to_string(&mut recorded)?;
    if recorded == inputs.to_string() && product.exists() {
        return Ok(());
    }

    let scratch = tempfile::tempdir_in(&stamps)?;
    let temporary = scratch.path().join(product.file_name().context("a product needs a name")?);
    build(&temporary).with_context(|| format!("cannot make {}", product.display()))?;
    stamp.set_len(0)?;
    if product.is_dir() {
        fs::remove_dir_all(product)?;
    }
    fs::create_dir_all(product.with_file_name(""))?;
    fs::rename(&temporary, product)?;
    stamp.rewind()?;
    Ok(write!(stamp, "{inputs}")?)
}

/// The files directly in `folder` that have one of `extensions`, sorted by name.
pub fn files_in(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name() {
        let path = entry?.into_path();
        if extensions.iter().any(|extension| path.extension() == Some(extension.as_ref())) {
            files.push(path);
        }
    }
    Ok(files)
}
