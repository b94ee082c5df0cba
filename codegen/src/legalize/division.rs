//! Division by a constant, as a multiplication by its scaled reciprocal.

use super::Legalizer;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Attributes, Flags, Instruction, Type, Value, integer};

/// The least shift, and its multiplier, with `n / divisor == n * multiplier >> (width + shift)` for every `n` of
/// `precision` bits. The multiplier may need one bit more than `width`.
fn reciprocal(divisor: u64, width: u32, precision: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let mut shift = 0;
    loop {
        // Rounded up; the divisor is no power of two, so it never divides evenly.
        let multiplier = (u128::MAX >> (128 - width - shift)) / divisor + 1;
        let error = divisor - 1 - (u128::MAX >> (128 - width - shift)) % divisor;
        if error <= 1 << (width + shift - precision) {
            return (multiplier, shift);
        }
        shift += 1;
    }
}

impl Legalizer<'_> {
    pub(super) fn has_cheap_divisor(&self, division: Value) -> bool {
        let instruction = &self.function[division];
        let is_small = self.function.attributes.contains(Attributes::MINIMISE_SIZE);
        matches!(instruction.ty, Type::I32 | Type::I64)
            && self
                .function
                .as_constant(instruction.slots[1])
                .is_some_and(|divisor| divisor.is_power_of_two() || divisor != 0 && !is_small)
    }

    pub(super) fn divide_by_constant(&mut self, instruction: &Instruction) -> Option<Value> {
        let [dividend, constant, _] = instruction.slots;
        let divisor = self.function.as_constant(constant)?;
        let quotient = match instruction.opcode {
            RemainderUnsigned if divisor.is_power_of_two() => return Some(self.with(And, dividend, divisor - 1)),
            DivideUnsigned | RemainderUnsigned => self.divide_unsigned(dividend, divisor),
            _ => {
                let signed = integer::sign_extend(divisor, instruction.ty.bits());
                let quotient =
                    self.divide_signed(dividend, signed.unsigned_abs(), instruction.flags.contains(Flags::EXACT));
                if signed < 0 { self.negate(quotient) } else { quotient }
            }
        };
        if matches!(instruction.opcode, DivideUnsigned | DivideSigned) {
            return Some(quotient);
        }
        let multiple = self.binary(Multiply, quotient, constant);
        Some(self.binary(Subtract, dividend, multiple))
    }

    fn divide_unsigned(&mut self, dividend: Value, divisor: u64) -> Value {
        let (ty, width) = (self.ty(dividend), self.ty(dividend).bits());
        if divisor.is_power_of_two() {
            return self.with(ShiftRightLogical, dividend, divisor.ilog2().into());
        }
        let largest = thinweld_ir::analysis::possible_bits(self.function, dividend);
        if largest.max(divisor) < 1 << 16 {
            let (multiplier, shift) = reciprocal(divisor, 16, (64 - largest.leading_zeros()).max(1));
            if multiplier * u128::from(largest) < 1 << width && 16 + shift < width {
                let product = self.with(Multiply, dividend, multiplier as u64);
                return self.with(ShiftRightLogical, product, u64::from(16 + shift));
            }
        }
        let (multiplier, shift) = reciprocal(divisor, width, width);
        if width == 32 {
            let wide = self.cast(ZeroExtend, dividend, Type::I64);
            let quotient = if multiplier >> 32 == 0 {
                let product = self.with(Multiply, wide, multiplier as u64);
                self.with(ShiftRightLogical, product, u64::from(32 + shift))
            } else {
                self.with(MultiplyHighUnsigned, wide, (multiplier << (32 - shift)) as u64)
            };
            return self.cast(Truncate, quotient, ty);
        }
        let high = self.with(MultiplyHighUnsigned, dividend, multiplier as u64);
        if multiplier >> 64 == 0 {
            return self.with(ShiftRightLogical, high, shift.into());
        }
        // The multiplier's 65th bit adds the dividend once more; halving first keeps the sum in range.
        let rest = self.binary(Subtract, dividend, high);
        let half = self.with(ShiftRightLogical, rest, 1);
        let sum = self.binary(Add, half, high);
        self.with(ShiftRightLogical, sum, u64::from(shift - 1))
    }

    fn divide_signed(&mut self, dividend: Value, divisor: u64, is_exact: bool) -> Value {
        let (ty, width) = (self.ty(dividend), u64::from(self.ty(dividend).bits()));
        let twos = u64::from(divisor.trailing_zeros());
        if is_exact || divisor == 1 {
            // An odd number has an inverse modulo 2^64; each of Newton's steps doubles its correct bits.
            let odd = divisor >> twos;
            let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(guess))));
            let shifted = self.with(ShiftRightArithmetic, dividend, twos);
            return if odd == 1 { shifted } else { self.with(Multiply, shifted, inverse) };
        }
        if divisor.is_power_of_two() {
            let fill = if twos == 1 { dividend } else { self.sign_fill(dividend) };
            let bias = self.with(ShiftRightLogical, fill, width - twos);
            let biased = self.binary(Add, dividend, bias);
            return self.with(ShiftRightArithmetic, biased, twos);
        }
        let (multiplier, shift) = reciprocal(divisor, width as u32, width as u32 - 1);
        let floor = if width == 32 {
            let wide = self.cast(SignExtend, dividend, Type::I64);
            let product = self.with(Multiply, wide, multiplier as u64);
            let shifted = self.with(ShiftRightArithmetic, product, u64::from(32 + shift));
            self.cast(Truncate, shifted, ty)
        } else {
            let high = self.with(MultiplyHighSigned, dividend, multiplier as u64);
            let corrected = if multiplier >> 63 == 0 { high } else { self.binary(Add, high, dividend) };
            self.with(ShiftRightArithmetic, corrected, shift.into())
        };
        let is_negative = self.with(ShiftRightLogical, dividend, width - 1);
        self.binary(Add, floor, is_negative)
    }
}
