//! A vector that is wider than a register is worked on in halves. The low half has a power of two of lanes, and the high
//! half the rest.

use super::{Legalizer, Parts, is_legal};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Instruction, Ordering, Type, Value};

/// Whether the type's parts are its two halves.
pub fn is_halved(ty: Type) -> bool {
    ty.bits() > 128 && register_for(ty).is_some()
}

pub fn halves_of(ty: Type) -> [Type; 2] {
    let low = ty.lanes().next_power_of_two() / 2;
    [ty.vector(low), ty.vector(ty.lanes() - low)]
}

/// The legal vector with the same element as this vector.
pub fn register_for(ty: Type) -> Option<Type> {
    ty.is_vector().then(|| ty.vector((128 / ty.element_bits()).max(1))).filter(|&register| is_legal(register))
}

impl Legalizer<'_> {
    /// Of any vector with more than one lane.
    pub(super) fn halves(&mut self, value: Value) -> [Value; 2] {
        if is_halved(self.ty(value)) {
            let parts = self.split(value);
            return [parts[0], parts[1]];
        }
        let [low, high] = halves_of(self.ty(value));
        [(low, 0), (high, low.lanes())].map(|(half, start)| self.permute(half, |lane| Some((value, start + lane))))
    }

    fn concatenate(&mut self, ty: Type, halves: [Value; 2]) -> Value {
        if is_halved(ty) {
            return self.join(ty, halves);
        }
        let count = self.ty(halves[0]).lanes();
        self.permute(ty, |lane| Some((halves[(lane / count) as usize], lane % count)))
    }

    /// Of a long vector: the half that holds a lane, and the lane's place in it.
    pub(super) fn half_with(&mut self, vector: Value, lane: u32) -> (usize, u32) {
        let count = halves_of(self.ty(vector))[0].lanes();
        ((lane / count) as usize, lane % count)
    }

    pub(super) fn lower_long_vector(&mut self, value: Value) -> Option<Value> {
        let (instruction, operands) = (self.function[value], Parts::from_slice(self.function.operands(value)));
        let (ty, [first, second, _]) = (instruction.ty, instruction.slots);
        if !is_halved(ty) && !operands.iter().any(|&operand| is_halved(self.ty(operand))) {
            return None;
        }
        if let Some(whole) = self.lower_wide_vector(value) {
            return Some(whole);
        }
        Some(match instruction.opcode {
            Load | Store if instruction.access().ordering != Ordering::NotAtomic => return None,
            Load => {
                let [low, high] = halves_of(ty);
                let halves = [(low, 0), (high, low.bytes())]
                    .map(|(half, offset)| self.load(&instruction, half, first, offset.into()));
                let whole = self.join(ty, halves);
                self.load_fields(value, whole);
                whole
            }
            Store if let Some(store) = self.store_fields(&instruction) => store,
            Store => {
                let [low, high] = self.halves(second);
                self.store(&instruction, low, first, 0);
                self.store(&instruction, high, first, self.ty(low).bytes().into())
            }
            Bitcast if !is_halved(ty) || !is_halved(self.ty(first)) => return None,
            Shuffle | ExtractLane | InsertLane | WithOverflow | Project => return None,
            // An intrinsic that the target knows works on each 128 bits alike, and takes a narrower operand whole.
            opcode if opcode.is_pure() && ty.is_vector() && (opcode != Intrinsic || is_halved(ty)) => {
                let mut halves = halves_of(ty).map(|ty| Instruction { ty, ..instruction });
                for (slot, &operand) in operands.iter().enumerate() {
                    if if opcode == Intrinsic { is_halved(self.ty(operand)) } else { self.ty(operand).is_vector() } {
                        [halves[0].slots[slot], halves[1].slots[slot]] = self.halves(operand);
                    }
                }
                let halves = halves.map(|half| self.emit(half));
                self.concatenate(ty, halves)
            }
            _ => return None,
        })
    }
}
