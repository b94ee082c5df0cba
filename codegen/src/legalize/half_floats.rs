//! Floats of 16 bits are only kept and moved. All else is done in 32 bits, which rounds to the same results.

use super::Legalizer;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Instruction, Math, Predicate, Type, Value};

pub fn is_half(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::BF16)
}

/// The bits of the fraction and of the exponent.
fn fields(ty: Type) -> (u64, u64) {
    let exponent = match ty {
        Type::F16 => 5,
        Type::F64 => 11,
        _ => 8,
    };
    (u64::from(ty.bits()) - 1 - exponent, exponent)
}

impl Legalizer<'_> {
    pub(super) fn lower_half(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let (ty, [first, second, third]) = (instruction.ty, instruction.slots);
        let bits = |this: &mut Self, half: Value| this.cast(Bitcast, half, Type::I16);
        let result = match instruction.opcode {
            Load => self.emit(Instruction { ty: Type::I16, ..instruction }),
            Store => {
                let slots = [first, bits(self, second), third];
                return Some(self.emit(Instruction { slots, ..instruction }));
            }
            Bitcast if !is_half(ty) || !is_half(self.ty(first)) => return None,
            Bitcast => bits(self, first),
            Select => {
                let [chosen, other] = [second, third].map(|side| bits(self, side));
                self.select(first, chosen, other)
            }
            FloatNegate | MathUnary if instruction.opcode == FloatNegate || instruction.math() == Math::Absolute => {
                let (opcode, mask) = if instruction.opcode == FloatNegate { (Xor, 0x8000) } else { (And, 0x7fff) };
                let input = bits(self, first);
                self.with(opcode, input, mask)
            }
            FloatExtend => {
                let single = self.widen_half(first);
                return Some(self.cast(FloatExtend, single, ty));
            }
            FloatTruncate if matches!(self.ty(first), Type::F32 | Type::F64) => self.narrow_to_half(first, ty),
            FloatTruncate if self.ty(first) == Type::F80 => {
                // With its low bits gathered into one, the number is exact as a `double` and rounds the same.
                let bits = self.cast(Bitcast, first, Type::integer(80));
                let low = self.with(And, bits, 0xfff);
                let (cleared, carry) = (self.binary(Xor, bits, low), self.with(Add, low, 0xfff));
                let sticky = self.with(And, carry, 0x1000);
                let shortened = self.binary(Or, cleared, sticky);
                let shortened = self.cast(Bitcast, shortened, Type::F80);
                let double = self.cast(FloatTruncate, shortened, Type::F64);
                self.narrow_to_half(double, ty)
            }
            FloatTruncate => return None,
            MultiplyAdd | FloatClass => return self.expand(value),
            opcode if opcode.is_pure() => {
                // A `double` holds every integer whose rounding could matter, and every product.
                let wide = if matches!(opcode, SignedToFloat | UnsignedToFloat | FusedMultiplyAdd) {
                    Type::F64
                } else {
                    Type::F32
                };
                let mut widened = Instruction { ty: if is_half(ty) { wide } else { ty }, ..instruction };
                for slot in widened.slots[..opcode.operand_count()?].iter_mut() {
                    *slot = if is_half(self.ty(*slot)) { self.cast(FloatExtend, *slot, wide) } else { *slot };
                }
                let result = self.emit(widened);
                return Some(self.cast(FloatTruncate, result, ty));
            }
            _ => return None,
        };
        Some(self.cast(Bitcast, result, ty))
    }

    fn widen_half(&mut self, half: Value) -> Value {
        let bits = self.cast(Bitcast, half, Type::I16);
        let bits = self.cast(ZeroExtend, bits, Type::I32);
        let raised = self.with(ShiftLeft, bits, 16);
        if self.ty(half) == Type::BF16 {
            return self.cast(Bitcast, raised, Type::F32);
        }
        // In place in a `float`, the number is too small by a power of two, subnormal or not.
        let (sign, magnitude) = (self.with(And, raised, 1 << 31), self.with(And, bits, 0x7fff));
        let placed = self.with(ShiftLeft, magnitude, 13);
        let small = self.cast(Bitcast, placed, Type::F32);
        let scaled = self.with(FloatMultiply, small, (127 + 112) << 23);
        let (finite, special) = (self.cast(Bitcast, scaled, Type::I32), self.with(Or, placed, 0xff << 23));
        let is_special = self.compare_with(Predicate::UnsignedGreaterOrEqual, magnitude, 0x7c00);
        let magnitude = self.select(is_special, special, finite);
        let whole = self.binary(Or, sign, magnitude);
        self.cast(Bitcast, whole, Type::F32)
    }

    /// Rounds to nearest, and gives the bits.
    fn narrow_to_half(&mut self, number: Value, ty: Type) -> Value {
        let (wide, integer) = (self.ty(number), Type::integer(self.ty(number).bits()));
        let ((fraction, exponent), (wide_fraction, wide_exponent)) = (fields(ty), fields(wide));
        let (dropped, rebias) = (wide_fraction - fraction, (1 << (wide_exponent - 1)) - (1 << (exponent - 1)));
        let infinity = ((1 << exponent) - 1) << fraction;
        let bits = self.cast(Bitcast, number, integer);
        let magnitude = self.with(And, bits, (1 << (wide.bits() - 1)) - 1);

        let kept = self.with(ShiftRightLogical, magnitude, dropped);
        let (odd, biased) = (
            self.with(And, kept, 1),
            self.with(Add, magnitude, ((1_u64 << (dropped - 1)) - 1).wrapping_sub(rebias << wide_fraction)),
        );
        let rounded = self.binary(Add, biased, odd);
        let normal = self.with(ShiftRightLogical, rounded, dropped);
        let mut result = self.with(MinimumUnsigned, normal, infinity);
        // Adding a number whose last place is that of a subnormal makes the processor do the rounding.
        let (absolute, anchor) = (self.cast(Bitcast, magnitude, wide), (rebias + 1 + dropped) << wide_fraction);
        let sum = self.with(FloatAdd, absolute, anchor);
        let sum = self.cast(Bitcast, sum, integer);
        let (subnormal, payload) = (self.with(Subtract, sum, anchor), self.with(And, kept, (1 << fraction) - 1));
        let quiet = self.with(Or, payload, infinity | 1 << (fraction - 1));
        let exceptions = [
            (Predicate::UnsignedLess, rebias + 1, subnormal),
            (Predicate::UnsignedGreater, (1 << wide_exponent) - 1, quiet),
        ];
        for (predicate, limit, special) in exceptions {
            let applies = self.compare_with(predicate, magnitude, limit << wide_fraction);
            result = self.select(applies, special, result);
        }
        let top = self.with(ShiftRightLogical, bits, u64::from(wide.bits() - 16));
        let sign = self.with(And, top, 0x8000);
        let whole = self.binary(Or, sign, result);
        self.cast(Truncate, whole, Type::I16)
    }
}
