//! The `__unwind_info` section: a two-level table from addresses to 32-bit unwind encodings.
//!
//! The first level lists pages. A page holds one word per function: a 24-bit offset from the page's first function,
//! and an 8-bit index into the encodings that all pages share, continued by the page's own.

use crate::architecture::Properties;
use crate::{Append, OrderedSet};
use hashbrown::HashMap;
use std::cmp::Reverse;

pub const MODE_MASK: u32 = 0x0f00_0000;
/// An encoding has two bits for its personality, and zero means none.
pub const PERSONALITY_LIMIT: usize = 3;

const PERSONALITY_MASK: u32 = 0x3000_0000;
const HAS_LSDA: u32 = 0x4000_0000;
const COMMON_ENCODING_LIMIT: usize = 127;
const ENCODING_LIMIT: usize = 256;
const PAGE_WORDS: usize = (4096 - 12) / 4;
const COMPRESSED_PAGE: u32 = 3;

/// Positions are offsets from the image's header.
#[derive(Clone, Copy)]
pub struct Entry {
    pub function: u32,
    pub encoding: u32,
    pub lsda: Option<u32>,
}

impl Entry {
    pub fn compact(function: u32, encoding: u32, personality: Option<usize>, lsda: Option<u32>) -> Self {
        let personality = personality.map_or(0, |index| index as u32 + 1) << PERSONALITY_MASK.trailing_zeros();
        let has_lsda = if lsda.is_some() { HAS_LSDA } else { 0 };
        Self { function, encoding: encoding & !(PERSONALITY_MASK | HAS_LSDA) | personality | has_lsda, lsda }
    }

    /// An offset that does not fit becomes 0, from where the unwinder searches.
    pub fn dwarf(function: u32, fde_offset: u64, properties: &Properties) -> Self {
        let hint = if fde_offset < 1 << 24 { fde_offset as u32 } else { 0 };
        Self { function, encoding: properties.unwind_dwarf_mode | hint, lsda: None }
    }
}

/// `personalities` are the positions of GOT slots, and `end` is where the last function ends.
pub fn build(mut entries: Vec<Entry>, personalities: &[u32], end: u32, properties: &Properties) -> Vec<u8> {
    entries.sort_by_key(|entry| entry.function);
    entries.dedup_by(|next, kept| {
        let depends_on_start = Some(next.encoding & MODE_MASK) == properties.unwind_indirect_mode;
        next.encoding == kept.encoding && next.lsda.is_none() && !depends_on_start
    });
    let common = common_encodings(&entries);

    let mut pages = Vec::new();
    let mut lsdas = Vec::new();
    let mut index = Vec::new();
    let mut rest = &entries[..];
    while let Some(first) = rest.first() {
        index.push([first.function, pages.len() as u32, lsdas.len() as u32]);
        let (page, after) = rest.split_at(put_page(&mut pages, rest, &common));
        page.iter().filter_map(|entry| Some([entry.function, entry.lsda?])).for_each(|pair| lsdas.put_u32s(&pair));
        rest = after;
    }

    let common_offset = 28;
    let personalities_offset = common_offset + 4 * common.len() as u32;
    let index_offset = personalities_offset + 4 * personalities.len() as u32;
    let lsdas_offset = index_offset + 12 * (index.len() as u32 + 1);
    let pages_offset = lsdas_offset + lsdas.len() as u32;
    let mut table = Vec::new();
    table.put_u32s(&[1, common_offset, common.len() as u32, personalities_offset, personalities.len() as u32]);
    table.put_u32s(&[index_offset, index.len() as u32 + 1]);
    common.iter().chain(personalities).for_each(|&word| table.put_u32s(&[word]));
    for [function, page, lsda] in index {
        table.put_u32s(&[function, pages_offset + page, lsdas_offset + lsda]);
    }
    table.put_u32s(&[end, 0, pages_offset]);
    table.extend(lsdas);
    table.extend(pages);
    table
}

fn common_encodings(entries: &[Entry]) -> OrderedSet<u32> {
    let mut counts: HashMap<u32, usize> = HashMap::new();
    entries.iter().for_each(|entry| *counts.entry(entry.encoding).or_default() += 1);
    let mut repeated: Vec<(u32, usize)> = counts.into_iter().filter(|&(_, count)| count > 1).collect();
    repeated.sort_unstable_by_key(|&(encoding, count)| (Reverse(count), encoding));
    repeated.into_iter().take(COMMON_ENCODING_LIMIT).map(|(encoding, _)| encoding).collect()
}

/// Appends a page with as many leading entries as fit, and returns how many did.
fn put_page(pages: &mut Vec<u8>, entries: &[Entry], common: &OrderedSet<u32>) -> usize {
    let mut own = OrderedSet::default();
    let mut words = Vec::new();
    for entry in entries {
        let offset = entry.function - entries[0].function;
        if offset >= 1 << 24 || words.len() + own.len() + 2 > PAGE_WORDS || common.len() + own.len() == ENCODING_LIMIT {
            break;
        }
        let index = common.get_index_of(&entry.encoding);
        let index = index.unwrap_or_else(|| common.len() + own.insert_full(entry.encoding).0);
        words.push((index as u32) << 24 | offset);
    }
    pages.put_u32s(&[COMPRESSED_PAGE]);
    [12, words.len(), 12 + 4 * words.len(), own.len()].into_iter().for_each(|field| pages.put_u16(field as u16));
    words.iter().chain(&own).for_each(|&word| pages.put_u32s(&[word]));
    words.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::architecture::{Architecture, X86_64};
    use crate::bytes::read_u32;

    #[test]
    fn a_distant_fde_is_searched_for() {
        let encoding = |offset| Entry::dwarf(0, offset, X86_64.properties()).encoding;
        assert_eq!([encoding(0xff_fff8), encoding(0x100_0008)], [0x04ff_fff8, 0x0400_0000]);
    }

    #[test]
    fn pages_hold_many_encodings_and_wide_gaps_in_order() {
        let encoding = |n: u32| if n < 3000 { n + 1 } else { n % 200 + 1 };
        let expected: Vec<(u32, u32)> = (0..6000).map(|n| (16 * n + (n / 5000) * (1 << 25), encoding(n))).collect();
        let entries = expected.iter().rev().map(|&(function, encoding)| Entry::compact(function, encoding, None, None));
        let table = build(entries.collect(), &[], 1 << 26, X86_64.properties());

        let word = |offset: u32| read_u32(&table, offset as usize).unwrap();
        let mut found = Vec::new();
        for index in (0..word(24) - 1).map(|page| word(20) + 12 * page) {
            let page = word(index + 4);
            let [entries, own] = [word(page + 4), word(page + 8)];
            assert!((own & 0xffff) + 4 * (own >> 16) <= 4096);
            for entry in (0..entries >> 16).map(|n| word(page + (entries & 0xffff) + 4 * n)) {
                let place = match (entry >> 24).checked_sub(word(8)) {
                    Some(number) => page + (own & 0xffff) + 4 * number,
                    None => word(4) + 4 * (entry >> 24),
                };
                found.push((word(index) + (entry & 0xff_ffff), word(place)));
            }
        }
        assert_eq!(found, expected);
    }
}
