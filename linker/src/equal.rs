//! Finds equal items in parallel.

use hashbrown::HashTable;
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering};

const LEAST_PER_THREAD: usize = 4096;

/// For each item, the position of the first that is equal to it. One without a hash is equal to no other.
pub fn first_equals(
    count: usize,
    hash: impl Fn(u32) -> Option<u64> + Sync,
    are_equal: impl Fn(u32, u32) -> bool + Sync,
) -> Vec<u32> {
    let firsts: Vec<AtomicU32> = (0..count as u32).map(AtomicU32::new).collect();
    // Each thread goes through all items in order, and takes those whose hashes are its own.
    let shards = rayon::current_num_threads().min(count / LEAST_PER_THREAD).max(1) as u64;
    (0..shards).into_par_iter().for_each(|shard| {
        let mut seen: HashTable<(u64, u32)> = HashTable::new();
        let hashed = (0..count as u32).filter_map(|item| Some((hash(item)?, item)));
        // The table goes by the lowest and the highest bits.
        for (hash, item) in hashed.filter(|(hash, _)| ((hash >> 32 & 0xffff) * shards) >> 16 == shard) {
            let entry = seen.entry(hash, |other| other.0 == hash && are_equal(other.1, item), |other| other.0);
            firsts[item as usize].store(entry.or_insert((hash, item)).get().1, Ordering::Relaxed);
        }
    });
    firsts.into_iter().map(AtomicU32::into_inner).collect()
}
