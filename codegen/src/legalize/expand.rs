//! Scalar operations in terms of simpler ones, at any width.

use super::Legalizer;
use thinweld_ir::Opcode::*;
use thinweld_ir::*;

impl Legalizer<'_> {
    /// Whether a rule beats the instruction even on a target that has it.
    pub(super) fn is_better_expanded(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        match instruction.opcode {
            MemoryCopy | MemoryMove | MemorySet | Resume => true,
            ZeroExtend => self.as_extended_sign_mask(instruction).is_some(),
            opcode if opcode.is_division() => self.has_cheap_divisor(value),
            _ => false,
        }
    }

    pub(super) fn expand(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        Some(match opcode {
            MemoryCopy | MemoryMove | MemorySet => self.expand_memory(&instruction),
            _ if opcode.is_division() && self.has_cheap_divisor(value) => self.divide_by_constant(&instruction)?,
            ZeroExtend if let Some(bits) = self.as_extended_sign_mask(&instruction) => {
                self.resize(ZeroExtend, bits, ty)
            }
            Resume => {
                self.call(runtime::UNWIND_RESUME, &[first], Type::VOID);
                self.emit(Instruction::new(Unreachable, Type::VOID, &[]))
            }
            MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned => {
                let predicates = [
                    Predicate::SignedLess,
                    Predicate::SignedGreater,
                    Predicate::UnsignedLess,
                    Predicate::UnsignedGreater,
                ];
                let keeps_first = self.compare(predicates[opcode as usize - MinimumSigned as usize], first, second);
                self.select(keeps_first, first, second)
            }
            Absolute => {
                let (negated, is_negative) = (self.negate(first), self.compare_with(Predicate::SignedLess, first, 0));
                self.select(is_negative, negated, first)
            }
            WithOverflow => {
                let results = self.overflowing(instruction.overflow(), first, second);
                self.join(Type::TUPLE, results)
            }
            AddSaturatingSigned | AddSaturatingUnsigned | SubtractSaturatingSigned | SubtractSaturatingUnsigned => {
                let kind = Overflow::ALL[opcode as usize - AddSaturatingSigned as usize];
                let [wrapped, overflowed] = self.overflowing(kind, first, second);
                let limit = match kind {
                    Overflow::AddUnsigned => self.all_ones(ty),
                    Overflow::SubtractUnsigned => self.constant(ty, 0),
                    _ => {
                        let (fill, least) = (self.sign_fill(wrapped), self.pattern(ty, 0, true));
                        self.binary(Xor, fill, least)
                    }
                };
                self.select(overflowed, limit, wrapped)
            }
            MultiplyHighUnsigned | MultiplyHighSigned if 2 * ty.bits() <= Type::MAXIMUM_BITS => {
                let extension = if opcode == MultiplyHighSigned { SignExtend } else { ZeroExtend };
                let wide = Type::integer((2 * ty.bits()).max(32));
                let (left, right) = (self.cast(extension, first, wide), self.cast(extension, second, wide));
                let product = self.binary(Multiply, left, right);
                let high = self.with(ShiftRightLogical, product, ty.bits().into());
                self.cast(Truncate, high, ty)
            }
            FunnelShiftLeft | FunnelShiftRight => self.funnel_shift(opcode, first, second, third),
            CountOnes if ty == Type::I32 || ty == Type::I64 => self.count_ones(first),
            BitReverse if ty == Type::I32 || ty == Type::I64 => {
                let mut bits = self.unary(ByteSwap, first);
                for (distance, byte) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
                    let (mask, lowered) = (self.pattern(ty, byte, false), self.with(ShiftRightLogical, bits, distance));
                    let (high, low) = (self.binary(And, lowered, mask), self.binary(And, bits, mask));
                    let raised = self.with(ShiftLeft, low, distance);
                    bits = self.binary(Or, high, raised);
                }
                bits
            }
            MultiplyAdd => {
                let product = self.binary(FloatMultiply, first, second);
                self.binary(FloatAdd, product, third)
            }
            FusedMultiplyAdd => self.call(runtime::math_function("fma", ty)?, &[first, second, third], ty),
            MathUnary => self.call(runtime::math_function(instruction.math().name(), self.ty(first))?, &[first], ty),
            MathBinary => self.call(runtime::math_function(instruction.math().name(), ty)?, &[first, second], ty),
            FloatClass => self.classify(first, instruction.detail)?,
            FloatToSignedSaturating | FloatToUnsignedSaturating => {
                self.saturate(opcode == FloatToSignedSaturating, first, ty)
            }
            UnsignedToFloat if self.ty(first) == Type::I64 => self.float_from_unsigned(first, ty),
            FloatToUnsigned if ty == Type::I64 => {
                // One conversion, so that no exception is raised in vain.
                let (half, zero) = (self.power_of_two(self.ty(first), 63), self.constant(self.ty(first), 0));
                let is_large = self.compare_floats(FloatPredicate::GreaterOrEqual, first, half);
                let excess = self.select(is_large, half, zero);
                let reduced = self.binary(FloatSubtract, first, excess);
                let (low, top) = (self.cast(FloatToSigned, reduced, ty), self.cast(ZeroExtend, is_large, ty));
                let top = self.with(ShiftLeft, top, 63);
                self.binary(Xor, low, top)
            }
            _ if opcode.is_pure() => return self.widen(value),
            _ => return None,
        })
    }

    /// The wrapped result, and whether it differs from the true one.
    fn overflowing(&mut self, kind: Overflow, left: Value, right: Value) -> [Value; 2] {
        let result = self.binary([Add, Subtract, Multiply][kind as usize / 2], left, right);
        let overflowed = match kind {
            Overflow::AddUnsigned => self.compare(Predicate::UnsignedLess, result, left),
            Overflow::SubtractUnsigned => self.compare(Predicate::UnsignedLess, left, right),
            Overflow::AddSigned | Overflow::SubtractSigned => {
                let changed = self.binary(Xor, result, left);
                let opposed = self.binary(Xor, if kind == Overflow::AddSigned { result } else { left }, right);
                let both = self.binary(And, changed, opposed);
                self.compare_with(Predicate::SignedLess, both, 0)
            }
            Overflow::MultiplyUnsigned => {
                let high = self.binary(MultiplyHighUnsigned, left, right);
                self.compare_with(Predicate::NotEqual, high, 0)
            }
            Overflow::MultiplySigned => {
                let (high, expected) = (self.binary(MultiplyHighSigned, left, right), self.sign_fill(result));
                self.compare(Predicate::NotEqual, high, expected)
            }
        };
        [result, overflowed]
    }

    /// The far side is shifted in two steps, since one shift by the whole width would be poison.
    fn funnel_shift(&mut self, opcode: Opcode, high: Value, low: Value, amount: Value) -> Value {
        let (ty, width) = (self.ty(high), u64::from(self.ty(high).bits()));
        let (near, far) = match opcode {
            FunnelShiftLeft => ((ShiftLeft, high), (ShiftRightLogical, low)),
            _ => ((ShiftRightLogical, low), (ShiftLeft, high)),
        };
        let (amount, far_part) = match self.function.as_constant(amount).map(|amount| amount % width) {
            _ if width == 1 => return near.1,
            Some(0) => return near.1,
            Some(amount) => (self.constant(ty, amount), self.with(far.0, far.1, width - amount)),
            None => {
                let amount = match width.is_power_of_two() {
                    true => self.with(And, amount, width - 1),
                    false => self.small_remainder(amount, width),
                };
                let (most, once) = (self.constant(ty, width - 1), self.with(far.0, far.1, 1));
                let rest = self.binary(Subtract, most, amount);
                (amount, self.binary(far.0, once, rest))
            }
        };
        let near_part = self.binary(near.0, near.1, amount);
        self.binary(Or, near_part, far_part)
    }

    /// Goes limb by limb, since there is no division of any width.
    fn small_remainder(&mut self, number: Value, divisor: u64) -> Value {
        let limb_weight = ((1_u128 << 64) % u128::from(divisor)) as u64;
        let mut remainder = self.constant(Type::I64, 0);
        for limb in self.limbs(number).into_iter().rev() {
            let limb = self.cast(ZeroExtend, limb, Type::I64);
            let (carried, own) =
                (self.with(Multiply, remainder, limb_weight), self.with(RemainderUnsigned, limb, divisor));
            let sum = self.binary(Add, carried, own);
            remainder = self.with(RemainderUnsigned, sum, divisor);
        }
        self.resize(ZeroExtend, remainder, self.ty(number))
    }

    fn count_ones(&mut self, mut bits: Value) -> Value {
        let ty = self.ty(bits);
        for (distance, byte) in [(1, 0x55), (2, 0x33), (4, 0x0f)] {
            let (mask, lowered) = (self.pattern(ty, byte, false), self.with(ShiftRightLogical, bits, distance));
            let (high, low) = (self.binary(And, lowered, mask), self.binary(And, bits, mask));
            bits = self.binary(Add, high, low);
        }
        let ones = self.pattern(ty, 1, false);
        let sums = self.binary(Multiply, bits, ones);
        self.with(ShiftRightLogical, sums, u64::from(ty.bits() - 8))
    }

    /// Infinity where the type cannot hold it.
    fn power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        let number = 2_f64.powi(exponent as i32);
        if ty == Type::F32 {
            return self.constant(ty, (number as f32).to_bits().into());
        }
        let double = self.constant(Type::F64, number.to_bits());
        self.cast(FloatExtend, double, ty)
    }

    fn float_from_unsigned(&mut self, number: Value, ty: Type) -> Value {
        let is_large = self.compare_with(Predicate::SignedLess, number, 0);
        if ty == Type::F80 {
            let (signed, wrap) = (self.cast(SignedToFloat, number, ty), self.power_of_two(ty, 64));
            let corrected = self.binary(FloatAdd, signed, wrap);
            return self.select(is_large, corrected, signed);
        }
        // Halving keeps the lowest bit, so that rounding still sees it.
        let (halved, lowest) = (self.with(ShiftRightLogical, number, 1), self.with(And, number, 1));
        let halved = self.binary(Or, halved, lowest);
        let fitting = self.select(is_large, halved, number);
        let converted = self.cast(SignedToFloat, fitting, ty);
        let doubled = self.binary(FloatAdd, converted, converted);
        self.select(is_large, doubled, converted)
    }

    fn saturate(&mut self, is_signed: bool, number: Value, ty: Type) -> Value {
        let converted = self.cast(if is_signed { FloatToSigned } else { FloatToUnsigned }, number, ty);
        let upper = self.power_of_two(self.ty(number), ty.bits() - u32::from(is_signed));
        let lower = if is_signed { self.unary(FloatNegate, upper) } else { self.constant(self.ty(number), 0) };
        let bounds = [
            (FloatPredicate::GreaterOrEqual, upper, self.pattern(ty, 0xff, is_signed)),
            (FloatPredicate::LessOrEqual, lower, self.pattern(ty, 0, is_signed)),
            (FloatPredicate::Unordered, number, self.constant(ty, 0)),
        ];
        bounds.into_iter().fold(converted, |result, (predicate, bound, limit)| {
            let is_beyond = self.compare_floats(predicate, number, bound);
            self.select(is_beyond, limit, result)
        })
    }

    /// Without its sign, a float's bits rise through zero, subnormal, normal, infinite, signalling and quiet.
    fn classify(&mut self, number: Value, classes: u16) -> Option<Value> {
        let ty = Type::integer(self.ty(number).bits());
        let (fraction, explicit_one) = match self.ty(number) {
            Type::F16 => (10, 0),
            Type::BF16 => (7, 0),
            Type::F32 => (23, 0),
            Type::F64 => (52, 0),
            Type::F80 => (63, 1),
            _ => return None,
        };
        let normal = 1_u128 << (fraction + explicit_one);
        let infinite = (1_u128 << (ty.bits() - 1)) - (1 << fraction);
        let starts = [0, 1, normal, infinite, infinite + 1, infinite + (1 << (fraction - 1)), 1 << (ty.bits() - 1)];
        // The class bits for a negative and a positive number in each of those ranges.
        let bits = [(5, 6), (4, 7), (3, 8), (2, 9), (0, 0), (1, 1)];
        let (raw, mask) = (self.cast(Bitcast, number, ty), self.pattern(ty, 0xff, true));
        let magnitude = self.binary(And, raw, mask);
        let mut result = self.constant(Type::I1, 0);
        for (range, (negative, positive)) in starts.windows(2).zip(bits) {
            let (subject, start) = match (classes >> negative & 1, classes >> positive & 1) {
                (0, 0) => continue,
                (0, _) => (raw, range[0]),
                (_, 0) => (raw, range[0] + starts[6]),
                _ => (magnitude, range[0]),
            };
            let [start, length] = [start, range[1] - range[0]]
                .map(|number| self.function.constant_from_bytes(ty, &number.to_le_bytes()[..ty.bytes() as usize]));
            let distance = self.binary(Subtract, subject, start);
            let is_inside = self.compare(Predicate::UnsignedLess, distance, length);
            result = self.binary(Or, result, is_inside);
        }
        Some(result)
    }
}
