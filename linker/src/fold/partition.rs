//! Splits classes of nodes until the members of each have edges into the same classes.
//!
//! Starting from coarse classes lets functions that call each other be equal. A round looks only at the nodes that
//! refer to one which has just moved, so a long chain of calls does not cost a pass for each link.

use rayon::prelude::*;

pub type Edges = smallvec::SmallVec<[u32; 4]>;

/// Classes are numbers below the count of nodes. Members of one class have equally many edges.
pub fn refine(mut classes: Vec<u32>, edges: &[Edges]) -> Vec<u32> {
    let mut sizes = vec![0; classes.len()];
    classes.iter().for_each(|&class| sizes[class as usize] += 1);
    let mut stale: Vec<usize> = (0..classes.len()).filter(|&node| !edges[node].is_empty()).collect();
    stale.retain(|&node| sizes[classes[node] as usize] > 1);
    let mut users = vec![Edges::new(); if stale.is_empty() { 0 } else { classes.len() }];
    stale.iter().for_each(|&node| edges[node].iter().for_each(|&target| users[target as usize].push(node as u32)));

    while !stale.is_empty() {
        let signature = |node: usize| (edges[node].iter()).map(|&target| classes[target as usize]).collect::<Edges>();
        let mut keyed: Vec<_> =
            stale.par_drain(..).with_min_len(1024).map(|node| (classes[node], signature(node), node)).collect();
        keyed.par_sort_unstable();
        for members in keyed.chunk_by(|a, b| a.0 == b.0) {
            let old = members[0].0 as usize;
            let mut groups: Vec<_> = members.chunk_by(|a, b| a.1 == b.1).collect();
            // The members that were not looked at keep the number. If there are none, the largest group does.
            if members.len() == sizes[old] {
                groups.sort_by_key(|group| group.len());
                groups.pop();
            }
            for group in groups {
                for &(_, _, node) in group {
                    classes[node] = sizes.len() as u32;
                    stale.extend(users[node].iter().map(|&user| user as usize));
                }
                sizes[old] -= group.len();
                sizes.push(group.len());
            }
        }
        stale.retain(|&node| sizes[classes[node] as usize] > 1);
        stale.sort_unstable();
        stale.dedup();
    }
    classes
}

#[cfg(test)]
mod tests {
    use super::refine;

    #[test]
    fn cycles_are_equal_and_chains_differ_by_their_ends() {
        let edges = [vec![1], vec![0], vec![2], vec![4], vec![7], vec![6], vec![8], vec![], vec![]];
        let classes = refine(vec![0, 0, 0, 0, 0, 0, 0, 7, 8], &edges.map(Into::into));
        let first_equal = |class| classes.iter().position(|other| other == class).unwrap();
        assert_eq!(classes.iter().map(first_equal).collect::<Vec<_>>(), [0, 0, 0, 3, 4, 5, 6, 7, 8]);
    }
}
