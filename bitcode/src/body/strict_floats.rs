//! Floating point that depends on the rounding mode, or whose exceptions are read.
//!
//! Each operation is an ordinary one between `Opaque` instructions. So no pass can fold it, drop it, or move it past a call.

use super::Decoder;
use super::calls::Call;
use super::intrinsics::{Expansion, Intrinsic};
use super::values::{Parts, ValueType};
use crate::{OrDamaged, unsupported};
use anyhow::Result;
use thinweld_ir::{FloatPredicate, Instruction, Math, Opcode, Type, Value, runtime};

#[derive(Clone, Copy)]
pub enum Strict {
    /// An opcode and its detail.
    Plain(Opcode, u16),
    /// If it signals, even a quiet NaN is an invalid operand.
    Compare {
        signals: bool,
    },
    RoundToEven,
    IntegerPower,
    Extreme {
        is_maximum: bool,
    },
}

impl Strict {
    pub fn named(name: &str) -> Option<Strict> {
        Some(match name {
            "fcmp" | "fcmps" => Strict::Compare { signals: name == "fcmps" },
            "roundeven" => Strict::RoundToEven,
            "frem" => Strict::Plain(Opcode::MathBinary, Math::Remainder as u16),
            _ => match Intrinsic::named(name) {
                Some(Intrinsic::Plain(opcode, detail)) => Strict::Plain(opcode, detail),
                Some(Intrinsic::Expansion(Expansion::IntegerPower)) => Strict::IntegerPower,
                Some(Intrinsic::Expansion(Expansion::Extreme { is_maximum })) => Strict::Extreme { is_maximum },
                _ => Strict::Plain(Opcode::from_name(name).filter(|opcode| opcode.is_pure())?, 0),
            },
        })
    }
}

impl Decoder<'_> {
    /// Vectors go lane by lane, since a register's spare lanes could raise exceptions too.
    pub(super) fn strict(&mut self, strict: Strict, call: &Call, ty: Type) -> Result<Value> {
        let count = call.arguments.iter().take_while(|argument| matches!(argument.ty, ValueType::Scalar(_))).count();
        let arguments = self.arguments(call, count)?;
        let is_half = |ty: Type| ty.element().is_float() && ty.element_bits() == 16;
        if is_half(ty) {
            return Err(unsupported("rounding to 16 bits in a chosen mode"));
        }
        let words: Vec<&[u8]> =
            call.arguments[count..].iter().filter_map(|word| self.metadata_string(word.id)).collect();
        self.build_lanes(ty, |this, lane| {
            let mut operands = Parts::new();
            for &argument in &arguments {
                let operand = this.lane(argument, lane);
                operands.push(this.opaque(operand));
            }
            let result = this.strict_scalar(strict, &words, &operands, ty.element())?;
            Ok(this.opaque(result))
        })
    }

    fn opaque(&mut self, value: Value) -> Value {
        self.operation(Opcode::Opaque, self.function[value].ty, &[value])
    }

    fn strict_scalar(&mut self, strict: Strict, words: &[&[u8]], operands: &[Value], ty: Type) -> Result<Value> {
        Ok(match (strict, operands) {
            (Strict::Plain(opcode, detail), _) if opcode.operand_count() == Some(operands.len()) => {
                self.emit(Instruction::new(opcode, ty, operands).with_detail(detail))
            }
            (Strict::Compare { signals }, &[left, right]) => {
                let name = words.first().and_then(|word| str::from_utf8(word).ok());
                let predicate = name.and_then(FloatPredicate::from_name).or_damaged("a predicate is unknown")?;
                if signals && words.get(1).is_none_or(|&word| word != b"fpexcept.ignore") {
                    // Zero over zero is invalid, and one over one raises nothing.
                    let is_ordered = self.compare_floats(FloatPredicate::Ordered, left, right);
                    let number = self.operation(Opcode::UnsignedToFloat, Type::F32, &[is_ordered]);
                    let number = self.opaque(number);
                    let quotient = self.operation(Opcode::FloatDivide, Type::F32, &[number, number]);
                    self.opaque(quotient);
                }
                self.compare_floats(predicate, left, right)
            }
            (Strict::RoundToEven, &[number]) => self.round_to_even(number, ty),
            (Strict::IntegerPower, &[base, exponent]) => self.integer_power(base, exponent)?,
            (Strict::Extreme { is_maximum }, &[left, right]) => self.extreme(is_maximum, ty, left, right),
            _ => return Err(crate::damaged("the arguments are wrong")),
        })
    }

    /// Rounds away from zero, and steps back from an odd result of a tie. Every step is exact.
    fn round_to_even(&mut self, number: Value, ty: Type) -> Value {
        let math = |this: &mut Self, math: Math, operands: &[Value]| {
            let opcode = if operands.len() == 1 { Opcode::MathUnary } else { Opcode::MathBinary };
            this.emit(Instruction::new(opcode, ty, operands).with_detail(math as u16))
        };
        let [half, two] = [0.5_f32, 2.0].map(|number| {
            let single = self.function.constant(Type::F32, number.to_bits().into());
            if ty == Type::F32 { single } else { self.operation(Opcode::FloatExtend, ty, &[single]) }
        });
        let (away, toward) = (math(self, Math::Round, &[number]), math(self, Math::Truncate, &[number]));
        // An infinity has no remainder.
        let is_fraction = self.compare_floats(FloatPredicate::NotEqual, away, toward);
        let finite = self.operation(Opcode::Select, ty, &[is_fraction, number, two]);
        let remainder = math(self, Math::Remainder, &[finite, two]);
        let distance = math(self, Math::Absolute, &[remainder]);
        let steps_back = self.compare_floats(FloatPredicate::Equal, distance, half);
        self.operation(Opcode::Select, ty, &[steps_back, toward, away])
    }

    /// The modes of `fenv.h`, in the order of `FLT_ROUNDS`: towards zero, nearest, upwards and downwards.
    fn rounding_modes(&self) -> [u64; 4] {
        if self.module.is_for_intel() { [0xc00, 0, 0x800, 0x400] } else { [0xc0_0000, 0, 0x40_0000, 0x80_0000] }
    }

    fn translate(&mut self, value: Value, from: [u64; 4], to: [u64; 4]) -> Value {
        from.into_iter().zip(to).fold(value, |otherwise, (from, to)| {
            let [from, to] = [from, to].map(|bits| self.function.constant(Type::I32, bits));
            let is_it = self.compare(thinweld_ir::Predicate::Equal, value, from);
            self.operation(Opcode::Select, Type::I32, &[is_it, to, otherwise])
        })
    }

    pub(super) fn get_rounding(&mut self) -> Value {
        let mode = self.call_with_effects(runtime::GET_ROUNDING, &[], &[Type::I32]);
        self.translate(mode, self.rounding_modes(), [0, 1, 2, 3])
    }

    pub(super) fn set_rounding(&mut self, number: Value) -> Value {
        let mode = self.translate(number, [0, 1, 2, 3], self.rounding_modes());
        self.call_with_effects(runtime::SET_ROUNDING, &[mode], &[])
    }
}
