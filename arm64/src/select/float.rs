//! Scalar floating point, and moves between the two kinds of register.

use super::Selector;
use crate::encode::*;
use crate::operation::{Base, Effect, Form, Operation};
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::Values;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Math, Type, Value};

const TO_INTEGER_REGISTER: u32 = 0x1e26_0000;
const FROM_INTEGER_REGISTER: u32 = 0x1e27_0000;
/// Takes the bits of its first source where its second has ones.
pub const INSERT_BITS: u32 = 0x6ea0_1c00;

pub fn precision(ty: Type) -> u32 {
    if ty == Type::F16 { 3 << 22 } else { u32::from(ty.element_bits() == 64) << 22 }
}

/// Both size fields of a move between the two kinds of register.
fn both_sizes(ty: Type) -> u32 {
    if ty.bits() == 64 { precision(ty) | WIDE } else { 0 }
}

/// The eight bits from which `fmov` makes the number, if it can.
pub fn small_float(ty: Type, bits: u64) -> Option<u32> {
    let number = if ty == Type::F32 { f64::from(f32::from_bits(bits as u32)).to_bits() } else { bits };
    let fits = number.trailing_zeros() >= 48 && matches!(number >> 54 & 0x1ff, 0x100 | 0x0ff);
    fits.then_some((number >> 56 & 0x80 | number >> 48 & 0x7f) as u32)
}

impl Selector<'_, '_> {
    pub(super) fn float_recipe(&mut self, value: Value) -> Operation {
        let (ty, bytes) = (self.function[value].ty, self.out.constant_bytes(value).unwrap_or_default());
        if ty.is_vector() {
            return self.vector_recipe(&bytes);
        }
        let single = |word| Form::Fields { used: 1, effect: Effect::None }.with(word);
        let byte = u32::from(bytes.first().copied().unwrap_or(0));
        match self.function.as_constant(value) {
            _ if bytes.iter().all(|&other| u32::from(other) == byte) => {
                single(0x4f00_e400 | (byte >> 5) << 16 | (byte & 31) << 5)
            }
            Some(bits) if let Some(small) = small_float(ty, bits) => single(0x1e20_1000 | precision(ty) | small << 13),
            Some(bits) if constant(0, bits).count() == 1 => {
                Form::Constant(bits).with(FROM_INTEGER_REGISTER | both_sizes(ty))
            }
            _ => {
                Form::Access { base: Base::Constant(self.out.pool(&bytes)), offset: 0, may_merge: false }.with(load(ty))
            }
        }
    }

    pub(super) fn float(&mut self, value: Value) {
        let instruction = &self.function[value];
        let (ty, input) = (instruction.ty, self.function[instruction.slots[0]].ty);
        let binary = |code: u32| 0x1e20_0800 | precision(ty) | code << 12;
        let unary = |code: u32| 0x1e20_4000 | precision(input) | code << 15;
        if matches!(instruction.opcode, FloatMultiply | MultiplyAdd | FusedMultiplyAdd) {
            return self.multiply_floats(value);
        }
        let word = match instruction.opcode {
            FloatDivide => binary(1),
            FloatAdd => binary(2),
            FloatSubtract => binary(3),
            MathBinary if instruction.math() == Math::CopySign => return self.copy_sign(value),
            MathBinary => binary(if instruction.math() == Math::Minimum { 7 } else { 6 }),
            FloatNegate => unary(2),
            FloatTruncate | FloatExtend => unary(4 + (precision(ty) >> 22)),
            MathUnary => unary([1, 3, 10, 9, 11, 14, 15, 12][instruction.math() as usize]),
            // These saturate whether or not they have to.
            FloatToSigned | FloatToSignedSaturating => 0x1e38_0000 | precision(input) | width(ty),
            FloatToUnsigned | FloatToUnsignedSaturating => 0x1e39_0000 | precision(input) | width(ty),
            SignedToFloat => 0x1e22_0000 | precision(ty) | width(input),
            UnsignedToFloat => 0x1e23_0000 | precision(ty) | width(input),
            Bitcast => both_sizes(ty) | if ty.is_word() { TO_INTEGER_REGISTER } else { FROM_INTEGER_REGISTER },
            opcode => return self.out.refuse(format!("`{}` on {input}", opcode.name())),
        };
        self.apply(word, value);
    }

    /// It takes over the negations of its operands.
    fn multiply_floats(&mut self, value: Value) {
        let (function, mut negated) = (self.function, [false; 2]);
        let sources = function.operands(value).iter().enumerate().map(|(index, &operand)| {
            let is_negation = function[operand].opcode == FloatNegate && self.out.is_nearby(operand);
            negated[index / 2] ^= is_negation;
            self.source(if is_negation { function[operand].slots[0] } else { operand })
        });
        let sources: smallvec::SmallVec<[_; 3]> = sources.collect();
        let [product, addend] = negated.map(u32::from);
        let word = if sources.len() == 2 { 0x1e20_0800 } else { 0x1f00_0000 | addend << 21 } | (product ^ addend) << 15;
        let result = self.out.register(value);
        self.define(word | precision(function[value].ty), result, &sources);
    }

    pub(super) fn copy_sign(&mut self, value: Value) {
        let (ty, [magnitude, sign, _]) = (self.function[value].ty, self.function[value].slots);
        let ones = self.compute(0x4f07_e7e0, Type::I8.vector(16), &[]);
        let signs = self.compute(
            super::vector::shift_lanes_left(ty.element_bits(), ty.element_bits() - 1),
            Type::I8.vector(16),
            &[Some(ones)],
        );
        let (result, magnitude, sign) = (self.out.register(value), self.register(magnitude), self.register(sign));
        self.update(INSERT_BITS, result, magnitude, &[sign, signs]);
    }

    /// Only the vector unit can count.
    pub(super) fn count_ones(&mut self, result: Register, input: Value) {
        let (ty, mut bits) = (self.function[input].ty, self.source(input));
        for word in [FROM_INTEGER_REGISTER | both_sizes(ty), 0x0e20_5800, 0x0e31_b800] {
            bits = Some(self.compute(word, Type::F64, &[bits]));
        }
        self.define(TO_INTEGER_REGISTER, result, &[bits]);
    }
}
