//! Lists of ranges and of locations, encoded as they are added. Addresses count from their unit's base.

use crate::operations::{Expression, put_unsigned};
use crate::sections::Section;
use std::ops::Range;

/// In DWARF 5, the header with its length still open, and the kind of entry that is a pair of offsets.
const HEADER: [u8; 12] = [0, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0];
const OFFSET_PAIR: u8 = 4;

/// The section for DWARF 4, and that for DWARF 5.
#[derive(Default)]
pub struct Lists([Vec<u8>; 2]);

impl Lists {
    /// Gives the list's offset.
    pub fn add<'a>(
        &mut self,
        version: u16,
        entries: impl Iterator<Item = (Range<u64>, Option<&'a Expression>)>,
    ) -> u32 {
        let (is_modern, bytes) = (version >= 5, &mut self.0[usize::from(version >= 5)]);
        if is_modern && bytes.is_empty() {
            bytes.extend(HEADER);
        }
        let offset = bytes.len() as u32;
        for (Range { start, end }, expression) in entries.filter(|entry| !entry.0.is_empty()) {
            let length = expression.map(|expression| expression.bytes.len());
            if is_modern {
                bytes.push(OFFSET_PAIR);
                [start, end].into_iter().chain(length.map(|it| it as u64)).for_each(|it| put_unsigned(bytes, it));
            } else {
                let Ok(length) = length.map(u16::try_from).transpose() else { continue };
                bytes.extend_from_slice([start, end].map(u64::to_le_bytes).as_flattened());
                length.into_iter().for_each(|length| bytes.extend(length.to_le_bytes()));
            }
            bytes.extend_from_slice(expression.map_or(&[], |expression| &expression.bytes));
        }
        bytes.resize(bytes.len() + if is_modern { 1 } else { 16 }, 0);
        offset
    }

    pub fn finish(self, names: [&'static str; 2]) -> [Section; 2] {
        let [old, mut modern] = self.0;
        let length = modern.len().saturating_sub(4) as u32;
        modern.first_chunk_mut().into_iter().for_each(|field| *field = length.to_le_bytes());
        [Section::new(names[0], old), Section::new(names[1], modern)]
    }
}
