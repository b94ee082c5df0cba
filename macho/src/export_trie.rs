//! The prefix tree in which the loader looks up an image's symbols.

use crate::Append;
use anyhow::{Context, Result};
use object::read::Bytes;
use std::ops::Range;

pub struct Export<'data> {
    pub name: &'data [u8],
    /// `EXPORT_SYMBOL_FLAGS_*`.
    pub flags: u8,
    /// From the image's header, unless the symbol is absolute. For a re-export, its library's ordinal.
    pub offset: u64,
    /// For a re-export, its name in that library; empty if that is the same.
    pub imported_name: Option<&'data [u8]>,
}

struct Node<'data> {
    /// The edge that leads here.
    label: &'data [u8],
    /// The exports at and below this node, which share their first `depth` bytes.
    exports: Range<usize>,
    depth: usize,
    children: Range<usize>,
    offset: u64,
}

fn uleb_size(value: u64) -> u64 {
    u64::from((value | 1).ilog2() / 7 + 1)
}

/// Encodes exports that are sorted by name and distinct.
pub fn build(exports: &[Export]) -> Vec<u8> {
    if exports.is_empty() {
        return Vec::new();
    }
    let mut nodes = vec![Node { label: &[], exports: 0..exports.len(), depth: 0, children: 0..0, offset: 0 }];
    let terminal = |node: &Node| Some(&exports[node.exports.start]).filter(|export| export.name.len() == node.depth);
    let mut index = 0;
    while let Some(node) = nodes.get(index) {
        let (depth, end, first_child) = (node.depth, node.exports.end, nodes.len());
        let mut start = node.exports.start + usize::from(terminal(node).is_some());
        while start < end {
            let first = &exports[start].name[depth..];
            let next = start + exports[start..end].partition_point(|export| export.name[depth] == first[0]);
            let shared = first.iter().zip(&exports[next - 1].name[depth..]).take_while(|(a, b)| a == b).count();
            let label = &first[..shared];
            nodes.push(Node { label, exports: start..next, depth: depth + shared, children: 0..0, offset: 0 });
            start = next;
        }
        nodes[index].children = first_child..nodes.len();
        index += 1;
    }

    // A node's size depends on its children's offsets, which only grow from one round to the next.
    let terminal_size = |export: &Export| {
        let name_size = export.imported_name.map_or(0, |name| name.len() as u64 + 1);
        uleb_size(export.flags.into()) + uleb_size(export.offset) + name_size
    };
    let mut size = 0;
    loop {
        let mut offset = 0;
        for index in 0..nodes.len() {
            nodes[index].offset = offset;
            let children = nodes[nodes[index].children.clone()].iter();
            let terminal_size = terminal(&nodes[index]).map_or(0, terminal_size);
            offset += uleb_size(terminal_size) + terminal_size + 1;
            offset += children.map(|child| child.label.len() as u64 + 1 + uleb_size(child.offset)).sum::<u64>();
        }
        if std::mem::replace(&mut size, offset) == offset {
            break;
        }
    }

    let mut trie = Vec::with_capacity(size as usize);
    for node in &nodes {
        trie.put_uleb(terminal(node).map_or(0, terminal_size));
        if let Some(export) = terminal(node) {
            trie.put_uleb(export.flags.into());
            trie.put_uleb(export.offset);
            export.imported_name.into_iter().for_each(|name| trie.put_c_string(name));
        }
        trie.push(node.children.len() as u8);
        for child in &nodes[node.children.clone()] {
            trie.put_c_string(child.label);
            trie.put_uleb(child.offset);
        }
    }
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
