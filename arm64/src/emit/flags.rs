//! Leaves out a comparison whose flags are there already, or that the arithmetic before it can set.

use super::Emitter;
use crate::encode::*;
use crate::operation::Effect;
use thinweld_codegen::machine::RegisterSet;

#[derive(Clone, Copy, Default)]
pub struct KnownFlags {
    /// The comparison that the flags come from, and its registers.
    compared: Option<(u32, RegisterSet)>,
    /// The position and word of the last instruction that could set them, and the registers that have been written since.
    arithmetic: Option<(u32, u32, RegisterSet)>,
}

impl KnownFlags {
    pub fn forget(&mut self, written: RegisterSet) {
        self.compared = self.compared.filter(|known| known.1 & written == 0);
        self.arithmetic.iter_mut().for_each(|known| known.2 |= written);
    }
}

/// The same addition, subtraction or `and`, setting the flags too.
fn setting_flags(word: u32) -> Option<u32> {
    match word {
        _ if word & 31 == STACK => None,
        _ if word & 0x3f80_0000 == ADD_IMMEDIATE || word & 0x3f00_0000 == ADD => Some(word | SET_FLAGS),
        _ if word & 0x7f80_0000 == 0x1200_0000 || word & 0x7f00_0000 == AND => Some(word | TEST ^ AND),
        _ => None,
    }
}

/// Those that also set them are known by their effect.
fn reads_flags(word: u32) -> bool {
    word & 0x1fe0_0000 == SELECT || word & 0x5f20_0c00 == 0x1e20_0c00
}

impl Emitter<'_> {
    /// Whether the flags now say what the comparison would. `read` are its registers.
    pub(super) fn spare_comparison(&mut self, word: u32, effect: Effect, read: RegisterSet) -> bool {
        let before = std::mem::replace(&mut self.flags, KnownFlags { compared: Some((word, read)), arithmetic: None });
        if before.compared.is_some_and(|known| known.0 == word) {
            return true;
        }
        let Some((position, arithmetic, _)) = before.arithmetic.filter(|known| known.2 & read == 0) else {
            return false;
        };
        let result = arithmetic & 31;
        let is_same = arithmetic | ZERO == word && read >> result & 1 == 0;
        let tests_result = effect == Effect::TestsSign && word >> 5 & 31 == result && (word ^ arithmetic) & WIDE == 0;
        if is_same || tests_result {
            self.rewrite(position, |_| arithmetic);
            self.flags.compared = self.flags.compared.filter(|_| is_same);
        }
        is_same || tests_result
    }

    /// For the word that was written last, which does not set them.
    pub(super) fn note_for_flags(&mut self, word: u32) {
        let position = self.buffer.point().offset - 4;
        let kept = self.flags.arithmetic.filter(|_| !reads_flags(word));
        self.flags.arithmetic = setting_flags(word).map(|word| (position, word, 0)).or(kept);
    }
}
