//! Puts a finished file in place.

use anyhow::{Context, Result};
use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes a new file and renames it over `path`. A failure leaves the old one whole, and the kernel, which remembers
/// signatures by inode, never sees a file change under it.
#[tracing::instrument(name = "write file", skip_all)]
pub fn replace(path: &Path, parts: &[impl AsRef<[u8]>]) -> Result<()> {
    replace_with_mode(path, parts, 0o777)
}

pub fn replace_with_mode(path: &Path, parts: &[impl AsRef<[u8]>], mode: u32) -> Result<()> {
    // A device such as /dev/null must not be replaced.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        let written = File::options().write(true).open(path).and_then(|file| write_to(&file, parts));
        return written.with_context(|| format!("cannot write {}", path.display()));
    }
    replace_entry(path, parts, mode)
}

/// Never writes to what a link at `path` leads to.
pub fn replace_entry(path: &Path, parts: &[impl AsRef<[u8]>], mode: u32) -> Result<()> {
    let write = || {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".thinweld").permissions(Permissions::from_mode(mode));
        let temporary = builder.tempfile_in(path.parent().unwrap_or(path))?;
        // Unless the blocks are there already, ext4 starts writing a file out when it is renamed over another.
        let size = parts.iter().map(|part| part.as_ref().len() as u64).sum();
        _ = rustix::fs::fallocate(temporary.as_file(), rustix::fs::FallocateFlags::empty(), 0, size);
        write_to(temporary.as_file(), parts)?;
        temporary.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn write_to(file: &File, parts: &[impl AsRef<[u8]>]) -> std::io::Result<()> {
    let mut writer = BufWriter::with_capacity(1 << 16, file);
    parts.iter().try_for_each(|part| writer.write_all(part.as_ref()))?;
    writer.flush()
}
