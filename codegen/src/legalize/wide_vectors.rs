//! Vectors of 256 bits, for a target with registers of that size. Such a value is at hand both whole and in halves, and
//! whichever form nothing needs dies.
//!
//! A wide `Shuffle` does the same within each half, and has the lane numbers for one.

use super::long_vectors::{halves_of, is_halved};
use super::shuffles::{Pick, distinct_inputs};
use super::{Legalizer, Parts, is_legal};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Instruction, Type, Value};

impl Legalizer<'_> {
    pub(super) fn is_wide(&self, ty: Type) -> bool {
        self.has_wide_registers && ty.bits() == 256 && is_halved(ty)
    }

    pub(super) fn whole(&self, vector: Value) -> Value {
        self.wholes.get(&vector).copied().unwrap_or(vector)
    }

    /// Of a value that an instruction gives whole.
    pub(super) fn take_halves(&mut self, whole: Value) -> Parts {
        let ty = halves_of(self.ty(whole))[0];
        (0..2).map(|index| self.emit_once(Instruction::new(Half, ty, &[whole]).with_detail(index))).collect()
    }

    pub(super) fn join_halves(&mut self, ty: Type, halves: [Value; 2]) -> Value {
        let [low, high] = halves.map(|half| self.function[half]);
        if low.opcode == Half && low.detail == 0 && high == low.with_detail(1) {
            return low.slots[0];
        }
        match self.function.wide_bytes(halves[0]).zip(self.function.wide_bytes(halves[1])) {
            Some((low, high)) => self.function.constant_from_bytes(ty, &[low, high].concat()),
            None => self.emit_once(Instruction::new(Concatenate, ty, &halves)),
        }
    }

    pub(super) fn lower_wide_vector(&mut self, value: Value) -> Option<Value> {
        let mut instruction = self.function[value];
        let is_access = matches!(instruction.opcode, Load | Store) && instruction.is_plain_access();
        let is_lanewise = instruction.opcode.is_pure() && !matches!(instruction.opcode, Shuffle | Project);
        let mut types = self.function.operands(value).iter().map(|&operand| self.ty(operand)).chain([instruction.ty]);
        (self.has_wide_registers && (is_access || is_lanewise) && types.all(|ty| is_legal(ty) || self.is_wide(ty)))
            .then_some(())?;
        let count = instruction.opcode.operand_count()?;
        instruction.slots[..count].iter_mut().for_each(|operand| *operand = self.whole(*operand));
        self.try_emit(instruction).or_else(|| self.is_wide(instruction.ty).then(|| self.expand_vector(&instruction))?)
    }

    pub(super) fn shuffle_within_halves(&mut self, ty: Type, picks: &[Pick]) -> Option<Value> {
        let count = Some(ty.lanes() / 2).filter(|_| self.is_wide(ty))?;
        let mut pattern: Vec<Pick> = vec![None; count as usize];
        for (&pick, position) in picks.iter().zip(0..) {
            let Some((mut vector, mut lane)) = pick else { continue };
            while self.ty(vector).bits() > 256 {
                let (half, place) = self.half_with(vector, lane);
                (vector, lane) = (self.halves(vector)[half], place);
            }
            let own = Some((self.whole(vector), lane % count))
                .filter(|_| self.ty(vector) == ty && lane / count == position / count)?;
            (*pattern[(position % count) as usize].get_or_insert(own) == own).then_some(())?;
        }
        let inputs = Some(distinct_inputs(&pattern)).filter(|inputs| matches!(inputs.len(), 1 | 2))?;
        let source =
            |lane: u32| pattern[lane as usize].map(|(input, place)| place + if input == inputs[0] { 0 } else { count });
        Some(self.shuffle(inputs[0], inputs[inputs.len() - 1], source))
    }
}
