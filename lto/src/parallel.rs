//! Parallel loops that give what a serial one would. Each thread goes through all items in order, and takes its own.

use hashbrown::HashTable;
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering};

const LEAST_PER_THREAD: usize = 4096;
/// So many neighbouring targets belong to one thread.
const STRIPE: usize = 256;

fn thread_count(items: usize) -> usize {
    rayon::current_num_threads().min(items / LEAST_PER_THREAD).max(1)
}

/// For each item, the position of the first that is equal to it. One without a hash is equal to no other.
pub fn first_equals(
    count: usize,
    hash: impl Fn(u32) -> Option<u64> + Sync,
    are_equal: impl Fn(u32, u32) -> bool + Sync,
) -> Vec<u32> {
    let firsts: Vec<_> = (0..count as u32).into_par_iter().with_min_len(1 << 16).map(AtomicU32::new).collect();
    let shards = thread_count(count);
    (0..shards as u64).into_par_iter().for_each(|shard| {
        // Half of a hash is enough to grow the table by, and makes it half the size.
        let spread = |half: u32| u64::from(half) << 32 | u64::from(half);
        let mut seen: HashTable<(u32, u32)> = HashTable::with_capacity(count / shards / 4);
        let hashed = (0..count as u32).filter_map(|item| Some((hash(item)?, item)));
        for (hash, item) in hashed.filter(|(hash, _)| ((hash >> 32) * shards as u64) >> 32 == shard) {
            let is_same = |other: &(u32, u32)| other.0 == hash as u32 && are_equal(other.1, item);
            let entry = seen.entry(spread(hash as u32), is_same, |other| spread(other.0));
            let first = entry.or_insert((hash as u32, item)).get().1;
            if first != item {
                firsts[item as usize].store(first, Ordering::Relaxed);
            }
        }
    });
    firsts.into_iter().map(AtomicU32::into_inner).collect()
}

/// Turns the result of [`first_equals`] into a number for each group, counted from zero. Gives the first of each.
pub fn number_groups(firsts: &mut [u32]) -> Vec<u32> {
    let mut leaders = Vec::new();
    for item in 0..firsts.len() {
        if firsts[item] as usize == item {
            firsts[item] = leaders.len() as u32;
            leaders.push(item as u32);
        } else {
            firsts[item] = firsts[firsts[item] as usize];
        }
    }
    leaders
}

/// Calls `update` with each item's target and position. One target gets its items in order.
pub fn scatter<T: Send, E: Send>(
    targets: &mut [T],
    items: &[u32],
    update: impl Fn(&mut T, usize) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let threads = thread_count(items.len());
    let mut shares: Vec<Vec<&mut [T]>> = (0..threads).map(|_| Vec::new()).collect();
    let mut homes = Vec::new();
    for (stripe, thread) in targets.chunks_mut(STRIPE).zip((0..threads).cycle()) {
        homes.push((thread as u32, shares[thread].len() as u32));
        shares[thread].push(stripe);
    }
    let run = |(own, mut stripes): (usize, Vec<&mut [T]>)| {
        items.iter().enumerate().find_map(|(item, &target)| {
            let (thread, stripe) = homes[target as usize / STRIPE];
            (thread as usize == own).then_some(())?;
            Some((item, update(&mut stripes[stripe as usize][target as usize % STRIPE], item).err()?))
        })
    };
    shares.into_par_iter().enumerate().filter_map(run).min_by_key(|failure| failure.0).map_or(Ok(()), |it| Err(it.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_numbered_and_filled_in_order() {
        let keys: Vec<u64> = (0..50_000).map(|item| item * 7 % 1009).collect();
        let hash = |item: u32| Some((keys[item as usize] / 2).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let run = || {
            let mut groups = first_equals(keys.len(), hash, |one, other| keys[one as usize] == keys[other as usize]);
            assert!(number_groups(&mut groups).into_iter().eq(0..1009));
            let mut members = vec![Vec::new(); 1009];
            let result = scatter(&mut members, &groups, |list, item| {
                list.push(item);
                if item < 40_000 { Ok(()) } else { Err(item) }
            });
            assert_eq!(result, Err(40_000));
            assert!(members[1000].iter().copied().take(39).eq((1000..).step_by(1009).take(39)));
        };
        rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(run);
    }
}
