//! A vector of 32 or 64 bits stays in the low lanes of a vector register for as long as its operations allow.

use super::{Legalizer, is_legal};
use crate::selection::{Permutation, SHORT_INPUT, SHORT_RESULT};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Instruction, Ordering, Type, Value};

/// The legal type with the same element.
pub fn padded_type(ty: Type) -> Option<Type> {
    let is_short = ty.is_vector() && matches!(ty.bits(), 32 | 64);
    is_short.then(|| ty.vector(128 / ty.element_bits())).filter(|&whole| is_legal(whole))
}

impl Legalizer<'_> {
    /// The low lanes of `whole`, as a `ty`.
    pub(super) fn shorten(&mut self, whole: Value, ty: Type) -> Value {
        let value = self.function.create(Instruction::new(Removed, ty, &[]));
        self.padded.insert(value, whole);
        value
    }

    pub(super) fn pad(&mut self, value: Value) -> Option<Value> {
        let whole = padded_type(self.ty(value))?;
        match (self.function[value].opcode, self.function.wide_bytes(value)) {
            (Undefined, _) => Some(self.function.undefined(whole)),
            (_, Some(bytes)) => Some(self.function.constant_from_bytes(whole, &bytes.repeat(16 / bytes.len()))),
            _ => self.padded.get(&value).copied(),
        }
    }

    /// Like `pad`, and also for a vector that is kept as lanes.
    fn gather(&mut self, value: Value) -> Option<Value> {
        let whole = padded_type(self.ty(value)).filter(|_| self.ty(value).bits() == 64)?;
        self.pad(value).or_else(|| {
            let lanes = self.lanes(value);
            Some(self.build_vector(whole, &lanes))
        })
    }

    fn short_from_bits(&mut self, bits: Value, ty: Type) -> Option<Value> {
        let (whole, integer) = (padded_type(ty)?, Type::integer(ty.bits()));
        let bits = self.cast(Bitcast, bits, integer);
        let vector = self.build_vector(integer.vector(128 / ty.bits()), &[bits]);
        let vector = self.cast(Bitcast, vector, whole);
        Some(self.shorten(vector, ty))
    }

    fn bits_of_short(&mut self, value: Value) -> Option<Value> {
        let (whole, bits) = (self.pad(value)?, self.ty(value).bits());
        let words = self.cast(Bitcast, whole, Type::integer(bits).vector(128 / bits));
        Some(self.lane(words, 0))
    }

    pub(super) fn shuffle(&mut self, first: Value, second: Value, source: impl Fn(u32) -> u32) -> Value {
        let ty = self.ty(first);
        let lanes: Vec<u8> = (0..ty.lanes()).flat_map(|lane| source(lane).to_le_bytes()).collect();
        let lanes = self.function.constant_from_bytes(ty.with_element(Type::I32), &lanes);
        self.emit(Instruction::new(Shuffle, ty, &[first, second, lanes]))
    }

    pub(super) fn lower_short_vector(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let (opcode, ty, [first, second, _]) = (instruction.opcode, instruction.ty, instruction.slots);
        let input = self.ty(*self.function.operands(value).first()?);
        match opcode {
            Load | Store if instruction.access().ordering != Ordering::NotAtomic => None,
            Load => {
                let bits = padded_type(ty).map(|_| self.load(&instruction, Type::integer(ty.bits()), first, 0))?;
                self.short_from_bits(bits, ty)
            }
            Store => self.bits_of_short(second).map(|bits| self.store(&instruction, bits, first, 0)),
            Bitcast if !input.is_vector() => self.short_from_bits(first, ty),
            Bitcast if !ty.is_vector() => self.bits_of_short(first).map(|bits| self.cast(Bitcast, bits, ty)),
            Bitcast => {
                let (whole, to) = (self.pad(first)?, padded_type(ty)?);
                let cast = self.cast(Bitcast, whole, to);
                Some(self.shorten(cast, ty))
            }
            Truncate if is_legal(input) && ty.bits() == 64 => {
                let halves = self.cast(Bitcast, first, padded_type(ty)?);
                let packed = self.shuffle(halves, halves, |lane| 2 * lane);
                Some(self.shorten(packed, ty))
            }
            ZeroExtend | SignExtend if is_legal(ty) && input.bits() == 64 => {
                let mut whole = self.pad(first)?;
                let (count, mut start) = (self.ty(whole).lanes(), 0);
                // The high half of a register need not move down first.
                if self.function[whole].opcode == Shuffle
                    && let Some(from) = Permutation::of(self.function, whole).low_half_from_high()
                {
                    (whole, start) = (from, count / 2);
                }
                let upper = if opcode == SignExtend { whole } else { self.constant(self.ty(whole), 0) };
                let doubled = self.shuffle(whole, upper, |lane| start + lane / 2 + lane % 2 * count);
                let doubled = self.cast(Bitcast, doubled, ty);
                Some(if opcode == SignExtend {
                    self.with(ShiftRightArithmetic, doubled, input.element_bits().into())
                } else {
                    doubled
                })
            }
            Intrinsic => {
                let mut widened =
                    Instruction { ty: padded_type(ty).unwrap_or(ty), flags: Flags::empty(), ..instruction };
                widened.flags.set(SHORT_RESULT, widened.ty != ty);
                widened.flags.set(SHORT_INPUT, padded_type(input).is_some());
                for slot in &mut widened.slots {
                    *slot = if is_legal(self.ty(*slot)) { *slot } else { self.gather(*slot)? };
                }
                let whole = self.try_emit(Some(widened).filter(|widened| is_legal(widened.ty))?)?;
                Some(if widened.ty == ty { whole } else { self.shorten(whole, ty) })
            }
            // The spare lanes hold anything, so nothing that could trap.
            _ if opcode.is_pure() && !opcode.is_division() && opcode != Shuffle => {
                let mut widened = Instruction { ty: padded_type(ty)?, ..instruction };
                for slot in &mut widened.slots[..opcode.operand_count()?] {
                    let has_same_shape = self.ty(*slot).lanes() == ty.lanes() && self.ty(*slot).bits() == ty.bits();
                    *slot = self.pad(*slot).filter(|_| has_same_shape)?;
                }
                self.try_emit(widened).map(|whole| self.shorten(whole, ty))
            }
            _ => None,
        }
    }
}
