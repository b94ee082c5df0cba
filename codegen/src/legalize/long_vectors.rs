//! A vector that is wider than a register is worked on in halves, and shuffles of any shape go register by register.

use super::short_vectors::padded_type;
use super::{Legalizer, Parts, is_legal};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Instruction, Ordering, Type, Value};

/// Whether the type's parts are its two halves.
pub fn is_halved(ty: Type) -> bool {
    ty.is_vector() && ty.bits() > 128 && ty.lanes().is_power_of_two() && register_for(ty).is_some()
}

pub fn half_of(ty: Type) -> Type {
    ty.vector(ty.lanes() / 2)
}

/// The legal vector with the same element.
fn register_for(ty: Type) -> Option<Type> {
    Some(ty.vector((128 / ty.element_bits()).max(1))).filter(|&register| is_legal(register))
}

impl Legalizer<'_> {
    pub(super) fn halves(&mut self, value: Value) -> [Value; 2] {
        let (ty, half) = (self.ty(value), half_of(self.ty(value)));
        if let Some(&halves) = self.halved_masks.get(&value) {
            return halves;
        }
        if is_halved(ty) {
            let parts = self.split(value);
            return [parts[0], parts[1]];
        }
        [0, half.lanes()]
            .map(|start| self.permute(half, &[value], &(start..start + half.lanes()).map(Some).collect::<Vec<_>>()))
    }

    fn concatenate(&mut self, ty: Type, halves: [Value; 2]) -> Value {
        if is_halved(ty) {
            return self.join(ty, halves);
        }
        if ty.element() == Type::I1 {
            let value = self.function.create(Instruction::new(Removed, ty, &[]));
            self.halved_masks.insert(value, halves);
            return value;
        }
        self.permute(ty, &halves, &(0..ty.lanes()).map(Some).collect::<Vec<_>>())
    }

    /// The register that holds a lane, and the lane's place in it.
    fn locate(&mut self, mut vector: Value, mut lane: u32) -> Option<(Value, u32)> {
        while is_halved(self.ty(vector)) {
            let count = self.ty(vector).lanes() / 2;
            (vector, lane) = (self.split(vector)[(lane / count) as usize], lane % count);
        }
        Some((if is_legal(self.ty(vector)) { vector } else { self.pad(vector)? }, lane))
    }

    /// A vector of the given lanes of `sources`, which have one type and are numbered through.
    pub(super) fn permute(&mut self, ty: Type, sources: &[Value], lanes: &[Option<u32>]) -> Value {
        if is_halved(ty) {
            let halves: Parts =
                lanes.chunks(lanes.len() / 2).map(|half| self.permute(half_of(ty), sources, half)).collect();
            return self.join(ty, halves);
        }
        let count = self.ty(sources[0]).lanes();
        let named = |lane: u32| (sources[(lane / count) as usize], lane % count);
        let located: Option<Vec<Option<(Value, u32)>>> = lanes
            .iter()
            .map(|lane| lane.map(named).map_or(Some(None), |(source, lane)| self.locate(source, lane).map(Some)))
            .collect();
        let Some((register, located)) = if is_legal(ty) { Some(ty) } else { padded_type(ty) }.zip(located) else {
            let lane = |lane: &Option<u32>| match lane.map(named) {
                Some((source, lane)) => self.lane(source, lane),
                None => self.function.undefined(ty.element()),
            };
            let lanes: Parts = lanes.iter().map(lane).collect();
            return self.build_vector(ty, &lanes);
        };
        let mut inputs: Vec<Value> = Vec::new();
        located.iter().flatten().for_each(|&(input, _)| inputs.extend((!inputs.contains(&input)).then_some(input)));
        // The first step takes from two registers, and each later one keeps what is in place and adds one more.
        let first = inputs.first().copied().unwrap_or_else(|| self.function.undefined(register));
        let mut whole = first;
        for step in 1..inputs.len().max(2) {
            let next = inputs.get(step).copied().unwrap_or(first);
            let source = |lane: u32| match located.get(lane as usize).copied().flatten() {
                Some((input, place)) if input == first && step == 1 => place,
                Some((input, place)) if input == next => register.lanes() + place,
                _ => lane,
            };
            if (0..register.lanes()).any(|lane| source(lane) != lane) {
                whole = self.shuffle(whole, next, source);
            }
        }
        if is_legal(ty) { whole } else { self.shorten(whole, ty) }
    }

    pub(super) fn lower_long_vector(&mut self, value: Value) -> Option<Value> {
        let (instruction, operands) = (self.function[value], Parts::from_slice(self.function.operands(value)));
        let (ty, [first, second, _]) = (instruction.ty, instruction.slots);
        let is_long = |operand: &Value| is_halved(self.ty(*operand)) || self.halved_masks.contains_key(operand);
        if !is_halved(ty) && !operands.iter().any(is_long) {
            return None;
        }
        let (input, bytes) = (self.ty(first), |ty: Type| u64::from(ty.bytes() / 2));
        let is_whole_bytes =
            |ty: Type| ty.is_vector() && ty.lanes().is_multiple_of(2) && ty.element_bits().is_multiple_of(8);
        Some(match instruction.opcode {
            Load | Store if instruction.access().ordering != Ordering::NotAtomic => return None,
            Load => {
                let halves = [0, bytes(ty)].map(|offset| self.load(&instruction, half_of(ty), first, offset));
                self.join(ty, halves)
            }
            Store if is_halved(self.ty(second)) => {
                let [low, high] = self.halves(second);
                self.store(&instruction, low, first, 0);
                self.store(&instruction, high, first, bytes(self.ty(second)))
            }
            Bitcast | SignMask if ty.is_word() && input.is_vector() => {
                let count = input.lanes() / 2;
                let piece = if instruction.opcode == Bitcast { Type::integer(count) } else { ty };
                let [low, high] = self.halves(first).map(|half| {
                    let bits = self.emit(Instruction::new(instruction.opcode, piece, &[half]));
                    self.cast(ZeroExtend, bits, ty)
                });
                let high = self.with(ShiftLeft, high, count.into());
                self.binary(Or, low, high)
            }
            Bitcast if !is_whole_bytes(ty) || !is_whole_bytes(input) => return None,
            Shuffle | ExtractLane | InsertLane | WithOverflow | Project => return None,
            // An intrinsic that the target knows works on each 128 bits alike, and takes a narrower operand whole.
            opcode if opcode.is_pure() && ty.is_vector() && (opcode != Intrinsic || is_halved(ty)) => {
                let mut halves = [Instruction { ty: half_of(ty), ..instruction }; 2];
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
