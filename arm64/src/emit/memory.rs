//! Addresses, loads and stores. Neighbouring accesses become pairs, and a later step of their base a post-index.

use super::Emitter;
use crate::encode::*;
use crate::operation::{Base, PageKind};
use thinweld_codegen::buffer::Point;
use thinweld_codegen::machine::Location;
use thinweld_codegen::{Relocation, RelocationTarget};
use thinweld_ir::Attributes;

/// The access that was emitted last.
#[derive(Clone, Copy)]
pub struct Recent {
    end: Point,
    word: u32,
    register: u32,
    base: u32,
    offset: i32,
}

/// An access that could also step its base.
#[derive(Clone, Copy)]
pub struct Indexable {
    position: u32,
    /// For one register, in the form with an unscaled offset.
    word: u32,
    registers: [u32; 2],
    is_pair: bool,
    offset: i32,
}

impl Indexable {
    fn stepping(self, base: u32, amount: i32, steps_first: bool) -> Option<u32> {
        let [first, second] = self.registers;
        (self.word & FLOAT_ACCESS != 0 || !self.registers.contains(&base)).then_some(())?;
        if self.is_pair {
            let mode = if steps_first { PRE_INDEXED_PAIR } else { POST_INDEXED_PAIR };
            return Some(with_fields(pair(self.word, amount)? ^ mode, &[first, base, 0, second]));
        }
        let mode = if steps_first { PRE_INDEX } else { POST_INDEX };
        (-256..256)
            .contains(&amount)
            .then(|| with_fields(self.word | mode | (amount as u32 & 0x1ff) << 12, &[first, base]))
    }
}

/// The register and the amount, if the word only adds a constant to a register.
fn as_step(word: u32) -> Option<(u32, i32)> {
    let (register, amount) = (word & 31, (word >> 10 & 0xfff) as i32);
    let is_step = word & 0xbfc0_0000 == ADD_IMMEDIATE | WIDE && word >> 5 & 31 == register;
    let amount = if word & SUBTRACT != 0 { -amount } else { amount };
    (is_step && ![FRAME, STACK].contains(&register)).then_some((register, amount))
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
        self.anchor = self.anchor.filter(|_| page != SCRATCH);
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
            self.anchor = None;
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
        let is_scaled =
            |offset: i32| offset >= 0 && offset.trailing_zeros() >= size_log2 && offset >> size_log2 < 0x1000;
        if may_merge && self.join_pair(word, register, base, offset) {
            return;
        }
        let indexable =
            Indexable { position: self.buffer.point().offset, word, registers: [register; 2], is_pair: false, offset };
        if may_merge && self.join_step(indexable, base) {
            return;
        }
        if is_scaled(offset) {
            self.word(with_fields(word | SCALED_OFFSET | (offset as u32 >> size_log2) << 10, &[register, base]));
        } else if (-256..256).contains(&offset) {
            self.word(with_fields(word | (offset as u32 & 0x1ff) << 12, &[register, base]));
        } else {
            let near = self.anchor.filter(|anchor| anchor.0 == base).map(|anchor| offset - anchor.1);
            if let Some(rest) = near.filter(|&rest| is_scaled(rest) || (-256..256).contains(&rest)) {
                return self.access(word, register, SCRATCH, rest, may_merge);
            }
            // The access itself adds what it can.
            let rest = offset & if offset.trailing_zeros() >= size_log2 { 0xfff } else { 0x3f0 };
            self.add(SCRATCH, base, (offset - rest).into());
            // The way to outlined code may use the scratch register.
            let lasts =
                [STACK, FRAME].contains(&base) && !self.code.function.attributes.contains(Attributes::MINIMISE_SIZE);
            self.anchor = lasts.then_some((base, offset - rest));
            return self.access(word, register, SCRATCH, rest, may_merge && lasts);
        }
        if may_merge {
            self.recent = Some(Recent { end: self.buffer.point(), word, register, base, offset });
            self.indexable[base as usize] = Some(indexable);
        }
    }

    pub(super) fn access_pair(&mut self, word: u32, registers: [u32; 2], base: u32, offset: i32) {
        let indexable = Indexable { position: self.buffer.point().offset, word, registers, is_pair: true, offset };
        if let Some(joined) = pair(word, offset) {
            if !self.join_step(indexable, base) {
                self.word(with_fields(joined, &[registers[0], base, 0, registers[1]]));
                self.indexable[base as usize] = Some(indexable);
            }
            return;
        }
        // Only a frame is this large, and its base is never loaded.
        self.access(word, registers[0], base, offset, false);
        self.access(word, registers[1], base, offset + (1 << access_size_log2(word)), false);
    }

    /// Makes the access part of the instruction before it, if that stepped its base.
    fn join_step(&mut self, access: Indexable, base: u32) -> bool {
        let step = self
            .step
            .filter(|step| step.0 == self.buffer.point() && access.offset == 0)
            .and_then(|step| as_step(step.1));
        let Some(joined) = step.filter(|step| step.0 == base).and_then(|step| access.stepping(base, step.1, true))
        else {
            return false;
        };
        self.rewrite(access.position - 4, |_| joined);
        (self.step, self.flags) = Default::default();
        true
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
        let Some((register, amount)) = as_step(word) else { return false };
        let Some(access) = self.indexable[register as usize].filter(|access| [0, amount].contains(&access.offset))
        else {
            return false;
        };
        let Some(stepping) = access.stepping(register, amount, access.offset != 0) else { return false };
        self.rewrite(access.position, |_| stepping);
        self.buffer.early_writes.push((access.position, 1 << register));
        self.recent = None;
        true
    }

    pub(super) fn rewrite(&mut self, position: u32, change: impl Fn(u32) -> u32) {
        if let Some(bytes) = self.buffer.bytes[position as usize..].first_chunk_mut() {
            *bytes = change(u32::from_le_bytes(*bytes)).to_le_bytes();
        }
    }
}
