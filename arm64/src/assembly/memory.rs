//! The items for addresses.

use super::items::{Attempt, EXTENSIONS, general, signed_field};
use crate::encode::*;
use thinweld_codegen::assembly::{Value, arguments, find};

const PRE_INDEX: u32 = 3 << 10;

impl<'a> Attempt<'a> {
    /// Places the base. Gives what follows it within the brackets, and whether the address is written back.
    fn bracketed(&mut self) -> Option<(Vec<&'a str>, bool)> {
        let text = self.next()?;
        let mut inside = arguments(text.trim_end_matches('!').trim_end().strip_prefix('[')?.strip_suffix(']')?);
        let base = general(inside.first()?).filter(|base| base.is_wide && (base.number != STACK || base.is_stack))?;
        self.place(base.number, "n");
        inside.remove(0);
        Some((inside, text.ends_with('!')))
    }

    fn offset(&mut self, inside: &[&str]) -> Option<Value> {
        match inside {
            [] => Some(Value::of(0)),
            [offset] => self.value_of(offset),
            _ => None,
        }
    }

    /// The bits to flip.
    pub fn memory_item(&mut self, item: &str) -> Option<u32> {
        if item == "prefetch" {
            let name = self.texts.first()?.to_ascii_lowercase();
            let Some(kind) = name.get(..3).and_then(|kind| find(&[("pld", 0), ("pli", 8), ("pst", 16)], kind)) else {
                return self.within(0..32);
            };
            let level = find(&[("l1", 0), ("l2", 2), ("l3", 4)], self.next().and(name.get(3..5))?)?;
            return Some(kind | level | find(&[("keep", 0), ("strm", 1)], name.get(5..)?)?);
        } else if item == "step" {
            return match self.texts.first().map(|text| general(text)) {
                None => Some(0),
                Some(Some(step)) => {
                    self.next().filter(|_| step.is_wide && step.number != ZERO).map(|_| 1 << 23 | step.number << 16)
                }
                Some(None) => (self.number()? == self.list_bytes.into()).then_some(1 << 23 | ZERO << 16),
            };
        }
        let (inside, is_before) = self.bracketed()?;
        let is_after = inside.is_empty() && !is_before && !self.texts.is_empty() && item != "base";
        let size_log2 = access_size_log2(self.word);
        if let Some(index) = inside.first().and_then(|text| general(text)).filter(|_| item == "address" && !is_before) {
            let (kind, amount) = match inside[1..] {
                [] => (3, None),
                [text] => match self.modifier(text, &["lsl"]) {
                    Some((_, amount)) => (3, Some(amount?)),
                    None => self.modifier(text, &EXTENSIONS).filter(|found| matches!(found.0, 2 | 6 | 7))?,
                },
                _ => return None,
            };
            let is_scaled = amount == Some(size_log2);
            let is_sound =
                index.is_wide == (kind & 1 == 1) && !index.is_stack && (is_scaled || amount.unwrap_or(0) == 0);
            return is_sound.then_some(REGISTER_OFFSET | index.number << 16 | kind << 13 | u32::from(is_scaled) << 12);
        }
        let value = if is_after { Value::of(self.number()?) } else { self.offset(&inside)? };
        let steps = is_before || is_after;
        match (item, value.constant()) {
            ("base", Some(0)) if !steps => Some(0),
            ("pair", Some(offset)) => {
                let size = self.word >> 30;
                let field = signed_field(offset, 2 + if self.word & FLOAT_ACCESS != 0 { size } else { size / 2 }, 7)?;
                // A pair that bypasses the cache has no steps.
                (!steps || self.word & 1 << 24 != 0)
                    .then_some(field << 15 | u32::from(steps) << 23 | u32::from(is_after) << 24)
            }
            ("address", None) if !steps => {
                self.page_offset(value, self.word >> 22 == load(thinweld_ir::Type::I64) >> 22).map(|()| SCALED_OFFSET)
            }
            ("address", Some(offset @ 0..)) if !steps && let Some(field) = signed_field(offset, size_log2, 13) => {
                Some(SCALED_OFFSET | field << 10)
            }
            ("address" | "unscaled", Some(offset)) if item == "address" || !steps => Some(
                signed_field(offset, 0, 9)? << 12
                    | if is_before { PRE_INDEX } else { u32::from(is_after) * POST_INDEX },
            ),
            _ => None,
        }
    }
}
