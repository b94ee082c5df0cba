//! Conversions between floats and integers of more than 128 bits. The library converts the top bits, and the rest scales.

use super::Legalizer;
use thinweld_ir::Opcode::*;
use thinweld_ir::{FloatPredicate, Instruction, Math, Predicate, Type, Value};

/// More than any float has, and too few to overflow one.
const KEPT_BITS: u64 = 120;

impl Legalizer<'_> {
    fn scale_float(&mut self, number: Value, exponent: Value) -> Value {
        self.emit(
            Instruction::new(MathBinary, self.ty(number), &[number, exponent]).with_detail(Math::LoadExponent as u16),
        )
    }

    pub(super) fn float_from_wide(&mut self, is_signed: bool, number: Value, ty: Type) -> Value {
        let wide = self.ty(number);
        let magnitude = if is_signed { self.unary(Absolute, number) } else { number };
        let zeros = self.unary(CountLeadingZeros, magnitude);
        let (most, zeros) =
            (self.constant(Type::I32, u64::from(wide.bits()) - KEPT_BITS), self.cast(Truncate, zeros, Type::I32));
        let dropped = self.binary(SubtractSaturatingUnsigned, most, zeros);
        let amount = self.cast(ZeroExtend, dropped, wide);
        let kept = self.binary(ShiftRightLogical, magnitude, amount);
        // Rounding must still see that something was dropped.
        let restored = self.binary(ShiftLeft, kept, amount);
        let is_inexact = self.compare(Predicate::NotEqual, restored, magnitude);
        let (top, sticky) = (self.cast(Truncate, kept, Type::I128), self.cast(ZeroExtend, is_inexact, Type::I128));
        let top = self.binary(Or, top, sticky);
        let small = self.cast(UnsignedToFloat, top, ty);
        let positive = self.scale_float(small, dropped);
        if !is_signed {
            return positive;
        }
        let (is_negative, negative) =
            (self.compare_with(Predicate::SignedLess, number, 0), self.unary(FloatNegate, positive));
        self.select(is_negative, negative, positive)
    }

    pub(super) fn wide_from_float(&mut self, number: Value, ty: Type) -> Option<Value> {
        let float = self.ty(number);
        let (below_exponent, bias) = match float {
            Type::F32 => (23, 127),
            Type::F64 => (52, 1023),
            Type::F80 => (64, 16383),
            _ => return None,
        };
        let magnitude = self.emit(Instruction::new(MathUnary, float, &[number]).with_detail(Math::Absolute as u16));
        let bits = self.cast(Bitcast, magnitude, Type::integer(float.bits()));
        let exponent = self.with(ShiftRightLogical, bits, below_exponent);
        let exponent = self.cast(Truncate, exponent, Type::I32);
        let dropped = self.with(SubtractSaturatingUnsigned, exponent, bias + KEPT_BITS);
        let downwards = self.negate(dropped);
        let small = self.scale_float(magnitude, downwards);
        let top = self.cast(FloatToUnsigned, small, Type::I128);
        let [top, amount] = [top, dropped].map(|part| self.cast(ZeroExtend, part, ty));
        let positive = self.binary(ShiftLeft, top, amount);
        let (is_negative, negative) =
            (self.compare_floats(FloatPredicate::Less, number, magnitude), self.negate(positive));
        Some(self.select(is_negative, negative, positive))
    }
}
