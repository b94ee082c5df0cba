//! The contents of a file or a buffer, behind one type.

use crate::changes::Watch;
use memmap2::Mmap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Below this size, copying a file costs less than mapping it.
const SMALLEST_MAPPED: u64 = 16 << 10;

/// Half of what Linux allows a process by default.
const MOST_MAPPINGS: usize = 1 << 15;
static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
enum Storage {
    Owned(Vec<u8>),
    Mapped(Mmap),
}

#[derive(Debug)]
pub struct Bytes {
    /// Dropped first, so that it never outlives the mapping.
    watch: Option<Watch>,
    storage: Storage,
    length: usize,
}

impl Bytes {
    /// For a file that other programs may write.
    pub fn of_input(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut bytes = Self::read(&file, &metadata)?;
        if let Storage::Mapped(map) = &bytes.storage {
            bytes.watch = Some(Watch::new(path, metadata, map));
        }
        Ok(bytes)
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        Self::read(file, &file.metadata()?)
    }

    fn read(file: &File, metadata: &Metadata) -> io::Result<Self> {
        if metadata.is_dir() {
            return Err(io::Error::other("it is a folder"));
        }
        let length = metadata.len();
        // A pipe has no length.
        let limit = if metadata.file_type().is_fifo() { u64::MAX } else { length };
        if length < SMALLEST_MAPPED || MAPPINGS.fetch_add(1, Ordering::Relaxed) >= MOST_MAPPINGS {
            let mut contents = Vec::with_capacity(length as usize);
            // With a limit, no further calls are spent on looking for the end.
            file.take(limit).read_to_end(&mut contents)?;
            return Ok(contents.into());
        }
        // SAFETY: entries of the cache are only ever replaced by renaming. Nothing can stop a build from rewriting an
        // input, but `changes` then keeps the link from giving a result.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Bytes { watch: None, length: map.len(), storage: Storage::Mapped(map) })
    }

    pub(crate) fn truncated(self, length: usize) -> Self {
        Bytes { length: length.min(self.length), ..self }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(contents: Vec<u8>) -> Self {
        Bytes { watch: None, length: contents.len(), storage: Storage::Owned(contents) }
    }
}

impl std::ops::Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.storage {
            Storage::Owned(contents) => &contents[..self.length],
            Storage::Mapped(map) => &map[..self.length],
        }
    }
}
