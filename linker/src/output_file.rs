//! Puts a finished file in place.

use crate::scratch::Scratch;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

/// Writes what the link is for, unless an input has changed under it.
#[tracing::instrument(name = "write file", skip_all)]
pub fn deliver(path: &Path, parts: &[impl AsRef<[u8]>], mode: u32) -> Result<()> {
    thinweld_lto::check_inputs()?;
    replace_with_mode(path, parts, mode)
}

/// Whether `path` is a device, a pipe or a name for an open file. Those are written to, and never replaced.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Writes a new file and renames it over `path`. A failure leaves the old one whole, and the kernel, which remembers
/// signatures by inode, never sees a file change under it.
pub fn replace_with_mode(path: &Path, parts: &[impl AsRef<[u8]>], mode: u32) -> Result<()> {
    if is_stream(path) {
        let written = File::options().append(true).open(path).and_then(|file| write_to(&file, parts));
        return written.with_context(|| format!("cannot write {}", path.display()));
    }
    replace_entry(path, parts, mode)
}

/// Never writes to what a link at `path` leads to.
pub fn replace_entry(path: &Path, parts: &[impl AsRef<[u8]>], mode: u32) -> Result<()> {
    let write = || {
        let temporary = Scratch::file_beside(path, mode)?;
        // Unless the blocks are there already, ext4 starts writing a file out when it is renamed over another.
        let size = parts.iter().map(|part| part.as_ref().len() as u64).sum();
        _ = rustix::fs::fallocate(&temporary.file, rustix::fs::FallocateFlags::empty(), 0, size);
        write_to(&temporary.file, parts)?;
        temporary.rename(path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn write_to(file: &File, parts: &[impl AsRef<[u8]>]) -> std::io::Result<()> {
    let mut writer = BufWriter::with_capacity(1 << 16, file);
    parts.iter().try_for_each(|part| writer.write_all(part.as_ref()))?;
    writer.flush()
}
