//! One file with the records of a module's functions: each a key, a length and that many bytes.
//!
//! A key may have several records, since a function's code also depends on its surroundings.

use super::{Digest, Folder, Kind};
use crate::Bytes;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

const HEAD_SIZE: usize = size_of::<Digest>() + size_of::<u32>();

pub struct Pack<'a> {
    folder: &'a Folder,
    key: Digest,
    old: Bytes,
    /// Where each old record lies, and whether this link has used it. The most recently used come first.
    records: Vec<(Range<usize>, AtomicBool)>,
    by_key: HashMap<Digest, SmallVec<[u32; 2]>>,
    new: Mutex<Vec<Vec<u8>>>,
}

impl<'a> Pack<'a> {
    pub(super) fn read(folder: &'a Folder, key: Digest) -> Self {
        let old = folder.read((key, Kind::Functions)).unwrap_or_else(|| Vec::new().into());
        let (mut records, mut by_key, mut start) = (Vec::new(), HashMap::<_, SmallVec<_>>::new(), 0);
        let head = |start: usize| {
            let (&key, rest) = old[start..].split_first_chunk()?;
            let end = start + HEAD_SIZE + u32::from_le_bytes(*rest.first_chunk()?) as usize;
            (end <= old.len()).then_some((Digest::from_le_bytes(key), end))
        };
        while let Some((key, end)) = head(start) {
            by_key.entry(key).or_default().push(records.len() as u32);
            records.push((std::mem::replace(&mut start, end)..end, AtomicBool::new(false)));
        }
        Pack { folder, key, old, records, by_key, new: Mutex::default() }
    }

    /// Offers each record with this key until one is taken.
    pub fn find<T>(&self, key: Digest, mut take: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
        self.by_key.get(&key)?.iter().find_map(|&index| {
            let (range, is_used) = &self.records[index as usize];
            take(&self.old[range.clone()][HEAD_SIZE..]).inspect(|_| is_used.store(true, Ordering::Relaxed))
        })
    }

    pub fn add(&self, key: Digest, contents: &impl serde::Serialize) {
        let mut head = Vec::with_capacity(256);
        head.extend(key.to_le_bytes().into_iter().chain([0; 4]));
        if let Ok(mut record) = postcard::to_extend(contents, head)
            && let Ok(length) = u32::try_from(record.len() - HEAD_SIZE)
        {
            record[size_of::<Digest>()..HEAD_SIZE].copy_from_slice(&length.to_le_bytes());
            record.shrink_to_fit();
            self.new.lock().unwrap_or_else(PoisonError::into_inner).push(record);
        }
    }

    /// Unused records stay up to the size of the others, for an edit that is undone or another link of the same module.
    pub fn write(self) {
        let new = self.new.into_inner().unwrap_or_else(PoisonError::into_inner);
        if new.is_empty() {
            return;
        }
        let old = |wanted: bool| {
            let chosen = self.records.iter().filter(move |record| record.1.load(Ordering::Relaxed) == wanted);
            chosen.map(|record| &self.old[record.0.clone()])
        };
        let current = || new.iter().map(Vec::as_slice).chain(old(true));
        let mut room = current().map(<[u8]>::len).sum::<usize>() as isize;
        let fits = |record: &&[u8]| {
            room -= record.len() as isize;
            room >= 0
        };
        self.folder.write((self.key, Kind::Functions), current().chain(old(false).take_while(fits)));
    }
}
