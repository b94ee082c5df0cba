//! Writes LLVM's bitstream, without abbreviations.

use crate::MAGIC;

/// Enough for the ids that every block has.
const CODE_WIDTH: u8 = 2;

pub struct Writer {
    bytes: Vec<u8>,
    /// Bits that do not fill a word yet, and how many.
    pending: u64,
    pending_count: u8,
}

impl Writer {
    pub fn new() -> Self {
        Writer { bytes: MAGIC.to_vec(), pending: 0, pending_count: 0 }
    }

    /// `width` is at most 32.
    #[inline]
    fn fixed(&mut self, value: u64, width: u8) {
        self.pending |= value << self.pending_count;
        self.pending_count += width;
        if self.pending_count >= 32 {
            self.bytes.extend((self.pending as u32).to_le_bytes());
            (self.pending, self.pending_count) = (self.pending >> 32, self.pending_count - 32);
        }
    }

    #[inline]
    fn variable(&mut self, mut value: u64, width: u8) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.pending_count) % 32);
    }

    pub fn record(&mut self, code: u64, fields: &[u64]) {
        self.fixed(3, CODE_WIDTH);
        self.variable(code, 6);
        self.variable(fields.len() as u64, 6);
        fields.iter().for_each(|&field| self.variable(field, 6));
    }

    pub fn block<T>(&mut self, id: u64, contents: impl FnOnce(&mut Self) -> T) -> T {
        self.frame(id, CODE_WIDTH, |writer| {
            let result = contents(writer);
            writer.fixed(0, CODE_WIDTH);
            writer.align();
            result
        })
    }

    /// A block's contents are whole words that do not depend on where they lie.
    pub fn copy_block(&mut self, id: u64, code_width: u8, contents: &[u8]) {
        self.frame(id, code_width, |writer| writer.bytes.extend(contents));
    }

    fn frame<T>(&mut self, id: u64, code_width: u8, contents: impl FnOnce(&mut Self) -> T) -> T {
        self.fixed(1, CODE_WIDTH);
        self.variable(id, 8);
        self.variable(code_width.into(), 4);
        self.align();
        self.fixed(0, 32);
        let start = self.bytes.len();
        let result = contents(self);
        let words = (self.bytes.len() - start) as u32 / 4;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
        result
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}
