//! Operations on whole registers that the target lacks, in terms of others. Reductions too.

use super::Legalizer;
use super::long_vectors::{is_halved, register_for};
use crate::selection::{SHORT_INPUT, lane_range};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Instruction, Opcode, Predicate, Type, Value, integer};

/// The vector of the same size with other lanes.
fn viewed_as(element: Type, ty: Type) -> Type {
    element.vector(ty.bits() / element.bits())
}

impl Legalizer<'_> {
    /// Whether the target has an instruction for any operands of a type.
    pub(super) fn has(&mut self, opcode: Opcode, detail: u16, ty: Type, input: Type) -> bool {
        let operands = [self.function.undefined(input); 3];
        let probe = self.function.create(Instruction::new(opcode, ty, &operands).with_detail(detail));
        (self.supports)(self.function, probe)
    }

    pub(super) fn expand_vector(&mut self, instruction: &Instruction) -> Option<Value> {
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        let (bits, size) = (ty.element_bits(), ty.element().bytes());
        Some(match opcode {
            Compare => self.expand_comparison(instruction),
            FloatCompare => self.expand_float_comparison(instruction),
            MultiplyAdd => {
                let product = self.binary(FloatMultiply, first, second);
                self.binary(FloatAdd, product, third)
            }
            MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned | Absolute
                if self.has(Compare, Predicate::SignedGreater as u16, ty, ty) =>
            {
                let value = self.function.create(*instruction);
                self.expand(value)?
            }
            AddSaturatingUnsigned | SubtractSaturatingUnsigned if bits == 32 => {
                let is_sum = opcode == AddSaturatingUnsigned;
                let limit = if is_sum { self.complement(second) } else { second };
                let limited = self.binary(if is_sum { MinimumUnsigned } else { MaximumUnsigned }, first, limit);
                self.binary(if is_sum { Add } else { Subtract }, limited, second)
            }
            ByteSwap => self.move_bytes(first, |byte| byte ^ (size - 1)),
            FunnelShiftLeft | FunnelShiftRight => {
                let amount = (self.function.as_splat(third)? % u64::from(bits)) as u32;
                let left = if opcode == FunnelShiftLeft { amount } else { bits - amount };
                match left {
                    _ if amount == 0 => {
                        if opcode == FunnelShiftLeft {
                            first
                        } else {
                            second
                        }
                    }
                    _ if first == second && left % 8 == 0 => {
                        self.move_bytes(first, |byte| byte / size * size + (byte + size - left / 8) % size)
                    }
                    _ => {
                        let high = self.with(ShiftLeft, first, left.into());
                        let low = self.with(ShiftRightLogical, second, (bits - left).into());
                        self.binary(Add, high, low)
                    }
                }
            }
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
                if let Some(amount) = self.function.as_splat(second) =>
            {
                self.shift_by_constant(opcode, first, amount % u64::from(bits))
            }
            ShiftLeft if bits < 64 && self.function.wide_bytes(second).is_some() => {
                let amounts = self
                    .lanes(second)
                    .into_iter()
                    .map(|amount| self.function.as_constant(amount))
                    .collect::<Option<Vec<_>>>()?;
                let factors: Vec<_> =
                    amounts.iter().map(|amount| self.constant(ty.element(), 1 << (amount % 64))).collect();
                let factors = self.build_vector(ty, &factors);
                self.binary(Multiply, first, factors)
            }
            Multiply if bits == 8 => {
                let [left, right] = [first, second].map(|side| self.recast(side, viewed_as(Type::I16, ty)));
                let (even, odd_left, odd_right) = (
                    self.binary(Multiply, left, right),
                    self.with(ShiftRightLogical, left, 8),
                    self.with(And, right, 0xff00),
                );
                let (even, odd) = (self.with(And, even, 0xff), self.binary(Multiply, odd_left, odd_right));
                let both = self.binary(Or, even, odd);
                self.recast(both, ty)
            }
            Multiply => self.multiply_longs(first, second)?,
            MultiplyHighUnsigned | MultiplyHighSigned if bits < 64 => {
                let extension = if opcode == MultiplyHighSigned { SignExtend } else { ZeroExtend };
                let [left, right] =
                    [first, second].map(|side| self.cast(extension, side, ty.with_element(Type::integer(2 * bits))));
                let product = self.binary(Multiply, left, right);
                let high = self.with(ShiftRightLogical, product, bits.into());
                self.cast(Truncate, high, ty)
            }
            CountOnes if bits > 8 && self.has(CountOnes, 0, viewed_as(Type::I8, ty), viewed_as(Type::I8, ty)) => {
                let halves = self.recast(first, Type::integer(bits / 2).vector(2 * ty.lanes()));
                let counts = self.unary(CountOnes, halves);
                let counts = self.recast(counts, ty);
                let (low, high) =
                    (self.with(And, counts, 0xff), self.with(ShiftRightLogical, counts, (bits / 2).into()));
                self.binary(Add, low, high)
            }
            _ => return None,
        })
    }

    fn move_bytes(&mut self, vector: Value, source: impl Fn(u32) -> u32) -> Value {
        let bytes = self.recast(vector, viewed_as(Type::I8, self.ty(vector)));
        let moved = self.permute(self.ty(bytes), |byte| Some((bytes, source(byte))));
        self.recast(moved, self.ty(vector))
    }

    /// Of bytes, or an arithmetic one of any lanes.
    fn shift_by_constant(&mut self, opcode: Opcode, vector: Value, amount: u64) -> Value {
        let ty = self.ty(vector);
        if opcode == ShiftRightArithmetic && amount + 1 == ty.element_bits().into() {
            let is_negative = self.compare_with(Predicate::SignedLess, vector, 0);
            return self.cast(SignExtend, is_negative, ty);
        }
        if opcode == ShiftRightArithmetic {
            let (shifted, sign) =
                (self.with(ShiftRightLogical, vector, amount), 1 << (ty.element_bits() - 1) >> amount);
            let flipped = self.with(Xor, shifted, sign);
            return self.with(Subtract, flipped, sign);
        }
        let words = self.recast(vector, viewed_as(Type::I16, ty));
        let shifted = self.with(opcode, words, amount);
        let bytes = self.recast(shifted, ty);
        self.with(And, bytes, if opcode == ShiftLeft { 0xff << amount } else { 0xff >> amount })
    }

    /// Lanes of 64 bits, from products of 32 bits.
    fn multiply_longs(&mut self, left: Value, right: Value) -> Option<Value> {
        let (ty, low_bits) = (self.ty(left), integer::mask(32));
        let ranges = [left, right].map(|side| lane_range(self.function, side));
        if let Some(is_signed) =
            [false, true].into_iter().find(|&is_signed| ranges.iter().all(|range| range.fits(32, is_signed)))
        {
            let sides = [left, right].map(|side| {
                let unmasked = self.function[side].opcode == And
                    && self.function.as_splat(self.function[side].slots[1]) == Some(low_bits);
                let narrow = self.cast(
                    Truncate,
                    if unmasked { self.function[side].slots[0] } else { side },
                    ty.with_element(Type::I32),
                );
                self.cast(if is_signed { SignExtend } else { ZeroExtend }, narrow, ty)
            });
            return self.try_emit(Instruction::new(Multiply, ty, &sides));
        }
        // With two wide factors, scalar instructions are as fast.
        let (wide, narrow) = if ranges[1].fits(32, false) { (left, right) } else { (right, left) };
        ranges.iter().any(|range| range.fits(32, false)).then(|| {
            let [low, high] = [self.with(And, wide, low_bits), self.with(ShiftRightLogical, wide, 32)];
            let high = self.binary(Multiply, high, narrow);
            let (high, low) = (self.with(ShiftLeft, high, 32), self.binary(Multiply, low, narrow));
            self.binary(Add, high, low)
        })
    }

    pub(super) fn reduce(&mut self, opcode: Opcode, vector: Value) -> Value {
        self.emit(Instruction::new(Reduce, self.ty(vector).element(), &[vector]).with_detail(opcode as u16))
    }

    pub(super) fn lower_reduction(&mut self, instruction: &Instruction) -> Option<Value> {
        let (opcode, vector) = (instruction.reduction(), instruction.slots[0]);
        let ty = self.ty(vector);
        if register_for(ty).is_none()
            || !ty.lanes().is_power_of_two()
            || ty.lanes() == 1
            || ty.lanes() == 2 && opcode != Add
        {
            return self.lanes(vector).into_iter().reduce(|total, lane| self.binary(opcode, total, lane));
        }
        if !is_halved(ty) && ty.bits() >= 64 {
            let flags = if ty.bits() == 64 { SHORT_INPUT } else { Flags::empty() };
            let across = Instruction::new(Reduce, instruction.ty, &[self.pad(vector)]).with_detail(instruction.detail);
            if let Some(total) = self.try_emit(across.with_flags(flags)) {
                return Some(total);
            }
        }
        let [low, high] = self.halves(vector);
        let combined = self.binary(opcode, low, high);
        Some(self.reduce(opcode, combined))
    }
}
