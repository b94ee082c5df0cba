//! Addresses, loads and stores. Neighbouring accesses become pairs, and a later step of their base a post-index.

use super::Emitter;
use crate::encode::*;
use crate::operation::{Base, PageKind};
use thinweld_codegen::buffer::Point;
use thinweld_codegen::machine::Location;
use thinweld_codegen::{Relocation, RelocationTarget};

/// The access that was emitted last.
#[derive(Clone, Copy)]
pub struct Recent {
    end: Point,
    word: u32,
    register: u32,
    base: u32,
    offset: i32,
}

/// What a base stands for once the frame is known.
pub enum Resolved {
    Register(u32, i32),
    Page(RelocationTarget, PageKind, i32),
}

impl Emitter<'_> {
    pub(super) fn resolve(&self, base: Base, offset: i32, operands: &[Location]) -> Resolved {
        let (register, offset) = match base {
            Base::Register => (super::number(operands[operands.len() - 1]), offset),
            Base::Slot(slot) => self.frame.at_depth(self.code.frame.slot_depths[slot], offset),
            Base::Incoming => (FRAME, 16 + offset),
            Base::Outgoing => (STACK, offset),
            Base::Frame => (FRAME, offset),
            Base::Place(place, kind) => return Resolved::Page(RelocationTarget::Place(place), kind, offset),
            Base::Constant(index) => {
                return Resolved::Page(RelocationTarget::Constant(index), PageKind::Direct, offset);
            }
        };
        Resolved::Register(register, offset)
    }

    /// `adrp` into `page`, and then `word` with the offset within that page.
    pub(super) fn through_page(&mut self, word: u32, page: u32, target: RelocationTarget, kind: PageKind, addend: i32) {
        for (word, kind, is_relative) in
            [(0x9000_0000 | page, kind as u8, true), (word | page << 5, kind as u8 + 1, false)]
        {
            self.buffer.relocate(Relocation { offset: 0, kind, is_relative, size_log2: 2, target, addend });
            self.word(word);
        }
    }

    /// Either register may be the stack pointer.
    pub(super) fn add(&mut self, result: u32, source: u32, amount: i64) {
        let (low, mut from) = (amount % 0x1000, source);
        if amount.unsigned_abs() >= 1 << 24 {
            constant(SCRATCH, amount as u64).for_each(|word| self.word(word));
            return self.word(with_fields(ADD_EXTENDED | WIDE | 3 << 13, &[result, source, SCRATCH]));
        }
        for part in [amount - low, low] {
            if part != 0 || part == low && from != result && low == amount {
                self.word(with_fields(
                    add_immediate(part).unwrap_or_default() | WIDE,
                    &[result, std::mem::replace(&mut from, result)],
                ));
            }
        }
    }

    pub(super) fn access(&mut self, word: u32, register: u32, base: u32, offset: i32, may_merge: bool) {
        let size_log2 = access_size_log2(word);
        if may_merge && self.join_pair(word, register, base, offset) {
            return;
        }
        let start = self.buffer.point();
        if offset >= 0 && offset.trailing_zeros() >= size_log2 && offset >> size_log2 < 0x1000 {
            self.word(with_fields(word | SCALED_OFFSET | (offset as u32 >> size_log2) << 10, &[register, base]));
        } else if (-256..256).contains(&offset) {
            self.word(with_fields(word | (offset as u32 & 0x1ff) << 12, &[register, base]));
        } else {
            self.add(SCRATCH, base, offset.into());
            return self.word(with_fields(word, &[register, SCRATCH]));
        }
        if may_merge {
            self.recent = Some(Recent { end: self.buffer.point(), word, register, base, offset });
            if offset == 0 && (register != base || word & FLOAT_ACCESS != 0) && base < FRAME {
                self.indexable[base as usize] = Some(start.offset);
            }
        }
    }

    fn join_pair(&mut self, word: u32, register: u32, base: u32, offset: i32) -> bool {
        let here = self.buffer.point();
        let Some(last) = self.recent.filter(|last| last.end == here && last.word == word && last.base == base) else {
            return false;
        };
        let conflicts =
            word & LOADS != 0 && (last.register == register || word & FLOAT_ACCESS == 0 && last.register == base);
        let are_adjacent = offset.abs_diff(last.offset) == 1 << access_size_log2(word);
        let Some(joined) = pair(word, offset.min(last.offset)).filter(|_| are_adjacent && !conflicts) else {
            return false;
        };
        let (first, second) = if last.offset < offset { (last.register, register) } else { (register, last.register) };
        self.rewrite(here.offset - 4, |_| with_fields(joined, &[first, base, 0, second]));
        (self.recent, self.indexable[base as usize]) = (None, None);
        true
    }

    /// Lets the last access through a register step it, if `word` does just that and nothing has used it since.
    pub(super) fn fold_step(&mut self, word: u32) -> bool {
        let (register, amount) = (word & 31, word >> 10 & 0x1fff);
        let is_step = word & 0xbf80_0000 == ADD_IMMEDIATE | WIDE && word >> 5 & 31 == register && amount < 256;
        let Some(position) = self.indexable[register as usize].filter(|_| is_step) else { return false };
        let amount = if word & SUBTRACT != 0 { amount.wrapping_neg() } else { amount };
        self.rewrite(position, |access| access & !SCALED_OFFSET | POST_INDEX | (amount & 0x1ff) << 12);
        self.buffer.early_writes.push((position, 1 << register));
        self.recent = None;
        true
    }

    fn rewrite(&mut self, position: u32, change: impl Fn(u32) -> u32) {
        if let Some(bytes) = self.buffer.bytes[position as usize..].first_chunk_mut() {
            *bytes = change(u32::from_le_bytes(*bytes)).to_le_bytes();
        }
    }
}
