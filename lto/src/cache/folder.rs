//! The cache's files. Each is renamed into place whole, and ends with a checksum that also covers its key.

use super::Digest;
use crate::Bytes;
use hashbrown::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use twox_hash::XxHash3_128;

const PREFIX: &str = "thinweld-";
const UNFINISHED_PREFIX: &str = "thinweld-unfinished-";
const UNFINISHED_LETTERS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Object,
    Functions,
}

impl Kind {
    fn extension(self) -> &'static str {
        match self {
            Kind::Object => "object",
            Kind::Functions => "functions",
        }
    }
}

pub type Name = (Digest, Kind);

/// What a file of this name would be. Only an exact match is ours.
pub fn parse_name(text: &str) -> Option<Name> {
    let (digits, extension) = text.strip_prefix(PREFIX)?.split_once('.')?;
    let kind = [Kind::Object, Kind::Functions].into_iter().find(|kind| kind.extension() == extension)?;
    Some((Digest::from_str_radix(digits, 16).ok()?, kind)).filter(|&name| file_name(name) == text)
}

pub fn is_unfinished(text: &str) -> bool {
    let is_random = |rest: &str| rest.len() == UNFINISHED_LETTERS && rest.bytes().all(|it| it.is_ascii_alphanumeric());
    text.strip_prefix(UNFINISHED_PREFIX).is_some_and(is_random)
}

fn file_name((key, kind): Name) -> String {
    format!("{PREFIX}{key:032x}.{}", kind.extension())
}

pub struct Folder {
    pub path: PathBuf,
    used: Mutex<HashSet<Name>>,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Folder { path, used: Mutex::default() }
    }

    /// What this link has read, written or touched.
    pub fn used(&self) -> MutexGuard<'_, HashSet<Name>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens an entry, and notes the time for pruning.
    pub fn touch(&self, name: Name) -> Option<File> {
        self.used().insert(name);
        let file = File::open(self.path.join(file_name(name))).ok()?;
        _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    pub fn read(&self, name: Name) -> Option<Bytes> {
        let bytes = Bytes::of_file(&self.touch(name)?).ok()?;
        let (contents, &sum) = bytes.split_last_chunk()?;
        let length = contents.len();
        (XxHash3_128::oneshot(contents) ^ name.0 == Digest::from_le_bytes(sum)).then(|| bytes.truncated(length))
    }

    pub fn write<'a>(&self, name: Name, parts: impl IntoIterator<Item = &'a [u8]>) {
        self.used().insert(name);
        _ = self.try_write(name, parts);
    }

    fn try_write<'a>(&self, name: Name, parts: impl IntoIterator<Item = &'a [u8]>) -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(UNFINISHED_PREFIX).rand_bytes(UNFINISHED_LETTERS).permissions(Permissions::from_mode(0o666));
        let file = match builder.tempfile_in(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(&self.path).and_then(|()| builder.tempfile_in(&self.path))
            }
            made => made,
        }?;
        let (mut writer, mut hasher) = (BufWriter::with_capacity(1 << 17, file.as_file()), XxHash3_128::new());
        for part in parts {
            hasher.write(part);
            writer.write_all(part)?;
        }
        writer.write_all(&(hasher.finish_128() ^ name.0).to_le_bytes())?;
        writer.into_inner()?;
        let path = self.path.join(file_name(name));
        // ext4 writes a file out at once if it is renamed over another, which a disposable one does not need.
        _ = fs::remove_file(&path);
        Ok(file.persist(path).map(drop)?)
    }
}
