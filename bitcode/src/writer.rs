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
        let mut bytes = Vec::with_capacity(16 << 10);
        bytes.extend(MAGIC);
        Writer { bytes, pending: 0, pending_count: 0 }
    }

    /// `width` is at most 32.
    #[inline]
    fn fixed(&mut self, value: u64, width: u8) {
        self.pending |= value << self.pending_count;
        self.pending_count += width;
        if self.pending_count >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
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

    /// Like `variable` in chunks of six bits, which nearly all numbers are, but five chunks at a time.
    #[inline(always)]
    fn field(&mut self, mut value: u64) {
        const MORE: u64 = 0x2082_0820;
        // Makes room above each of the five lowest groups of five bits. Adding a part to itself moves it up.
        let spread = |value: u64| {
            let value = value & 0x3ff | (value & 0xf_fc00) << 2 | (value & 0x1f0_0000) << 4;
            value + (value & 0x3e_03e0)
        };
        while value >> 25 != 0 {
            self.fixed(spread(value) | MORE, 30);
            value >>= 25;
        }
        let before_last = (value | 1).ilog2() / 5 * 6;
        self.fixed(spread(value) | MORE & ((1 << before_last) - 1), before_last as u8 + 6);
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.pending_count) % 32);
    }

    pub fn record(&mut self, code: u64, fields: &[u64]) {
        self.fixed(3, CODE_WIDTH);
        self.field(code);
        self.field(fields.len() as u64);
        // In a local, the pending bits stay in registers.
        let mut local = Writer { bytes: std::mem::take(&mut self.bytes), ..*self };
        fields.iter().for_each(|&field| local.field(field));
        *self = local;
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
