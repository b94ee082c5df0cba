//! Temporary files and folders that do not pile up, however a link ends.
//!
//! The name follows from what the entry is for, so the next link meets whatever a killed one has left. The owner of an
//! entry holds a lock on it, which the system releases when the owner dies. Only the holder of that lock may rename or
//! remove the entry. Links that run at once take names with different numbers.

use crate::interruption::Delay;
use rustix::fs::{Mode, OFlags};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Far more than the links that write one output at a time.
const ATTEMPT_LIMIT: u32 = 1024;

/// Removed when it is dropped.
pub struct Scratch {
    pub path: PathBuf,
    pub file: File,
    is_kept: bool,
    _delay: Delay,
}

impl Scratch {
    /// An empty file, in the folder of the one that it is to replace.
    pub fn file_beside(output: &Path, mode: u32) -> io::Result<Self> {
        Self::claim(".thinweld", output, |path| File::options().write(true).create_new(true).mode(mode).open(path))
    }

    pub fn folder_beside(output: &Path) -> io::Result<Self> {
        Self::claim("thinweld-jobs", output, |path| {
            fs::create_dir(path)?;
            // Until it is locked, another link may take it for a leftover.
            open(path).map_err(|it| if it.kind() == ErrorKind::NotFound { ErrorKind::AlreadyExists.into() } else { it })
        })
    }

    fn claim(prefix: &str, output: &Path, create: impl Fn(&Path) -> io::Result<File>) -> io::Result<Self> {
        let _delay = Delay::new();
        let purpose = twox_hash::XxHash3_64::oneshot(output.file_name().unwrap_or_default().as_bytes());
        let mut number = 0;
        for _ in 0..ATTEMPT_LIMIT {
            let path = output.with_file_name(format!("{prefix}-{purpose:016x}-{number}"));
            match create(&path) {
                // Where the file system has no locks, nothing is ever taken for a leftover.
                Ok(file) if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && is_at(&file, &path)? => {
                    return Ok(Scratch { path, file, is_kept: false, _delay });
                }
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => number += u32::from(remove_leftover(&path).is_err()),
            }
        }
        Err(io::Error::other("every name for a temporary file is taken"))
    }

    pub fn rename(mut self, path: &Path) -> io::Result<()> {
        fs::rename(&self.path, path)?;
        self.is_kept = true;
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_kept {
            _ = remove(&self.path);
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    Ok(rustix::fs::open(path, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// An entry may go between being opened and being locked.
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let own = file.metadata()?;
    Ok(path.symlink_metadata().is_ok_and(|named| (named.dev(), named.ino()) == (own.dev(), own.ino())))
}

fn remove_leftover(path: &Path) -> io::Result<()> {
    let file = open(path)?;
    file.try_lock()?;
    if is_at(&file, path)? { remove(path) } else { Err(ErrorKind::NotFound.into()) }
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))
}
