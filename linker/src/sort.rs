//! Sorts by name. The names lie all over the inputs and share long starts, so eight bytes of each at a time are kept at hand.

use rayon::prelude::*;

/// Fewer items are compared in full.
const SMALLEST_GROUP: usize = 16;
const ITEMS_PER_TASK: usize = 2048;
/// Bounds the recursion.
const DEEPEST: usize = 512;

/// No name has a zero byte.
pub fn by_name<T: Copy + Send + Sync>(items: &mut Vec<(&[u8], T)>) {
    let mut keyed: Vec<_> = items.iter().map(|&item| (0, item)).collect();
    sort_from(&mut keyed, 0);
    *items = keyed.into_iter().map(|keyed| keyed.1).collect();
}

/// The names agree in their first `depth` bytes, or end before.
fn sort_from<T: Copy + Send + Sync>(items: &mut [(u64, (&[u8], T))], depth: usize) {
    if items.len() < SMALLEST_GROUP || depth >= DEEPEST {
        return items.sort_unstable_by_key(|(_, (name, _))| name.get(depth..));
    }
    let set_key = |(key, (name, _)): &mut (u64, (&[u8], T))| {
        let rest = name.get(depth..).unwrap_or_default();
        let padded = || std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
        *key = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
    };
    if items.len() < ITEMS_PER_TASK {
        items.iter_mut().for_each(set_key);
        items.sort_unstable_by_key(|item| item.0);
        items.chunk_by_mut(|left, right| left.0 == right.0).for_each(|group| sort_from(group, depth + 8));
    } else {
        items.par_iter_mut().with_min_len(ITEMS_PER_TASK).for_each(set_key);
        items.par_sort_unstable_by_key(|item| item.0);
        items.par_chunk_by_mut(|left, right| left.0 == right.0).for_each(|group| sort_from(group, depth + 8));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_a_plain_sort() {
        let name = |number: usize| format!("{}{}", "_prefix".repeat(number % 90), number * 7919 % 10_007).into_bytes();
        let names: Vec<Vec<u8>> = (0..10_000).map(name).collect();
        let mut items: Vec<_> = names.iter().map(|name| (&name[..], ())).collect();
        let mut expected = items.clone();
        expected.sort();
        super::by_name(&mut items);
        assert!(items == expected);
    }
}
