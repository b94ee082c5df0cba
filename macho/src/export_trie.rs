//! The prefix tree in which the loader looks up an image's symbols.

use crate::Append;
use anyhow::{Context, Result};
use object::read::Bytes;
use rayon::prelude::*;

pub struct Export<'data> {
    pub name: &'data [u8],
    /// `EXPORT_SYMBOL_FLAGS_*`.
    pub flags: u8,
    /// From the image's header, unless the symbol is absolute. For a re-export, its library's ordinal.
    pub offset: u64,
    /// For a re-export, its name in that library; empty if that is the same.
    pub imported_name: Option<&'data [u8]>,
}

/// A node of the path to the latest export, which may still get children.
struct Node<'exports> {
    /// How many bytes of a name lead to it.
    depth: usize,
    export: Option<&'exports Export<'exports>>,
    /// Where its edges start among those of all open nodes.
    first_edge: usize,
}

/// A label, and the offset of the finished node that it leads to.
type Edge<'data> = (&'data [u8], usize);

fn shared_length(left: &[u8], right: &[u8]) -> usize {
    let words = left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0).take_while(|(a, b)| a == b).count();
    8 * words + left[8 * words..].iter().zip(&right[8 * words..]).take_while(|(a, b)| a == b).count()
}

fn put_node(trie: &mut Vec<u8>, export: Option<&Export>, edges: &[Edge]) {
    let uleb_size = |value: u64| u64::from((value | 1).ilog2() / 7 + 1);
    match export {
        None => trie.push(0),
        Some(export) => {
            let name_size = export.imported_name.map_or(0, |name| name.len() as u64 + 1);
            trie.put_uleb(uleb_size(export.flags.into()) + uleb_size(export.offset) + name_size);
            trie.put_uleb(export.flags.into());
            trie.put_uleb(export.offset);
            export.imported_name.into_iter().for_each(|name| trie.put_c_string(name));
        }
    }
    trie.push(edges.len() as u8);
    for &(label, offset) in edges {
        trie.put_c_string(label);
        trie.put_uleb(offset as u64);
    }
}

/// Encodes exports that are sorted by name and distinct.
///
/// Children are written before their parent, so that one pass knows every offset. Only the root must come first, and
/// gets room for the longest offsets.
pub fn build(exports: &[Export]) -> Vec<u8> {
    let Some(first) = exports.first() else { return Vec::new() };
    let (unnamed, named) = exports.split_at(usize::from(first.name.is_empty()));

    let mut longest = Vec::new();
    let mut rest = named;
    while let Some(next) = rest.first() {
        let (group, later) = rest.split_at(rest.partition_point(|export| export.name[0] == next.name[0]));
        longest.push((&next.name[..shared_length(next.name, group[group.len() - 1].name)], u32::MAX as usize));
        rest = later;
    }
    let mut trie = Vec::new();
    put_node(&mut trie, unnamed.first(), &longest);
    trie.fill(0);

    let with_next = |index: usize| named.get(index + 1).map_or(0, |next| shared_length(named[index].name, next.name));
    let shared: Vec<usize> = (0..named.len()).into_par_iter().with_min_len(4096).map(with_next).collect();
    let (mut path, mut edges) = (vec![Node { depth: 0, export: None, first_edge: 0 }], Vec::<Edge>::new());
    for (export, shared) in named.iter().zip(shared) {
        path.push(Node { depth: export.name.len(), export: Some(export), first_edge: edges.len() });
        while let Some(node) = path.pop_if(|node| node.depth > shared) {
            let offset = trie.len();
            put_node(&mut trie, node.export, &edges[node.first_edge..]);
            edges.truncate(node.first_edge);
            if path[path.len() - 1].depth < shared {
                path.push(Node { depth: shared, export: None, first_edge: edges.len() });
            }
            edges.push((&export.name[path[path.len() - 1].depth..node.depth], offset));
        }
    }
    let mut root = Vec::new();
    put_node(&mut root, unnamed.first(), &edges);
    trie[..root.len()].copy_from_slice(&root);
    trie
}

/// Calls `visit` with the name and flags of each export.
pub fn read(trie: &[u8], mut visit: impl FnMut(&[u8], u8)) -> Result<()> {
    let mut walk = || -> Result<(), ()> {
        let mut name = Vec::new();
        let mut pending: Vec<(usize, usize, &[u8])> = if trie.is_empty() { vec![] } else { vec![(0, 0, &[])] };
        let mut visited = vec![false; trie.len()];
        while let Some((offset, depth, label)) = pending.pop() {
            if std::mem::replace(visited.get_mut(offset).ok_or(())?, true) {
                return Err(());
            }
            name.truncate(depth);
            name.extend_from_slice(label);
            let mut node = Bytes(&trie[offset..]);
            let terminal_size = node.read_uleb128()? as usize;
            if terminal_size != 0 {
                visit(&name, node.read_bytes(terminal_size)?.read_uleb128()? as u8);
            }
            for _ in 0..*node.read::<u8>()? {
                let label = node.read_string()?;
                pending.push((node.read_uleb128()? as usize, name.len(), label));
            }
        }
        Ok(())
    };
    walk().ok().context("the export trie is malformed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_back_names_that_are_prefixes_of_each_other() {
        let mut names: Vec<String> = (0..5000).map(|number| format!("_f{number}")).collect();
        names.sort();
        let exports = names.iter().map(|name| Export {
            name: name.as_bytes(),
            flags: 4,
            offset: 1 << name.len(),
            imported_name: None,
        });
        let mut found = Vec::new();
        read(&build(&exports.collect::<Vec<_>>()), |name, flags| found.push((name.to_vec(), flags))).unwrap();
        found.sort();
        assert_eq!(found, names.into_iter().map(|name| (name.into_bytes(), 4)).collect::<Vec<_>>());
    }

    #[test]
    fn refuses_a_cycle() {
        assert!(read(&[0, 1, b'a', 0, 0], |_, _| {}).is_err());
    }
}
