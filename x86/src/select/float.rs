//! SSE floating point. Scalars and vectors share their rules, and differ only in a prefix.

use super::operands::Input;
use super::{Selector, size_of};
use crate::operation::*;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::Values;
use thinweld_ir::Opcode::*;
use thinweld_ir::{FloatPredicate, Math, Type, Value};

const AND: u8 = 0x54;
const AND_NOT: u8 = 0x55;
const OR: u8 = 0x56;
const XOR: u8 = 0x57;
const MINIMUM: u8 = 0x5d;
const MAXIMUM: u8 = 0x5f;
const COMPARE: u8 = 0xc2;
const UNORDERED: u8 = 3;

/// The immediate of the comparing instruction, and whether its operands change places.
pub fn mask_predicate(predicate: FloatPredicate) -> Option<(u8, bool)> {
    use FloatPredicate::*;
    let direct = [
        Equal,
        Less,
        LessOrEqual,
        Unordered,
        UnorderedOrNotEqual,
        UnorderedOrGreaterOrEqual,
        UnorderedOrGreater,
        Ordered,
    ];
    let find = |predicate| direct.iter().position(|&other| other == predicate).map(|code| code as u8);
    find(predicate).map(|code| (code, false)).or_else(|| Some((find(predicate.swapped())?, true)))
}

impl Selector<'_, '_> {
    pub(super) fn float(&mut self, value: Value) {
        let instruction = &self.function[value];
        let (opcode, ty, [first, second, _]) = (instruction.opcode, instruction.ty, instruction.slots);
        let (result, input_type) = (self.out.register(value), self.function[first].ty);
        let sign = 1_u64 << (ty.element_bits() - 1);
        let clearing = |encoding| Operation::new(if ty.is_vector() { Form::Plain } else { Form::Clearing }, encoding);
        let operation = match opcode {
            FloatAdd | FloatSubtract | FloatMultiply | FloatDivide => {
                let code = [0x58, 0x5c, 0x59, 0x5e][opcode as usize - FloatAdd as usize];
                return self.combine(Encoding::float(code, ty), opcode.is_commutative(), result, first, second);
            }
            FloatNegate => {
                self.with_bits(XOR, result, first, sign);
                return;
            }
            MathUnary if instruction.math() == Math::Absolute => {
                self.with_bits(AND, result, first, !sign);
                return;
            }
            MathUnary if instruction.math() == Math::SquareRoot => clearing(Encoding::float(0x51, ty)),
            MathUnary => {
                let code = 0x08 + u8::from(ty.element_bits() == 64) + 2 * u8::from(!ty.is_vector());
                let mode = [9, 10, 11, 4, 12][instruction.math() as usize - Math::Floor as usize];
                clearing(Encoding::packed(3, code)).with(Immediate::byte(mode))
            }
            MathBinary if instruction.math() == Math::CopySign => {
                let [magnitude, sign] = [(first, !sign), (second, sign)].map(|(input, bits)| {
                    let part = self.out.temporary(ty);
                    self.with_bits(AND, part, input, bits)
                });
                self.bitwise(OR, result, magnitude, sign);
                return;
            }
            MathBinary => {
                // The instruction gives its second operand if either is not a number; then the first must be tried.
                let (first, second) = (self.register(first), self.register(second));
                let [extreme, is_missing] = [(); 2].map(|()| self.out.temporary(ty));
                let code = if instruction.math() == Math::Minimum { MINIMUM } else { MAXIMUM };
                self.binary((Encoding::float(code, ty), Immediate::NONE), extreme, second, &Input::anywhere(first));
                self.binary(
                    (Encoding::float(COMPARE, ty), Immediate::byte(UNORDERED)),
                    is_missing,
                    first,
                    &Input::anywhere(first),
                );
                return self.blend(ty, result, is_missing, second, extreme);
            }
            FloatExtend | FloatTruncate => clearing(Encoding::float(0x5a, input_type)),
            SignedToFloat => clearing(Encoding::float(0x2a, ty).sized(size_of(input_type))),
            FloatToSigned => Operation::new(Form::Plain, Encoding::float(0x2c, input_type).sized(size_of(ty))),
            _ => return self.out.refuse(format!("`{}` on {input_type}", opcode.name())),
        };
        let source = self.source(first, true);
        self.emit(operation, &[Role::Define.of(result)], &source);
    }

    fn with_bits(&mut self, code: u8, result: Register, input: Value, lane: u64) -> Register {
        let size = self.function[input].ty.element().bytes() as usize;
        let (input, bits) = (self.register(input), self.pooled(&lane.to_le_bytes()[..size].repeat(16 / size)));
        self.binary((Encoding::new(0, 1, code), Immediate::NONE), result, input, &bits)
    }

    /// These read sixteen bytes, which the spill slot of a scalar does not have.
    fn bitwise(&mut self, code: u8, result: Register, left: Register, right: Register) -> Register {
        self.binary((Encoding::new(0, 1, code), Immediate::NONE), result, left, &Input::in_register(right))
    }

    fn blend(&mut self, ty: Type, result: Register, mask: Register, chosen: Register, other: Register) {
        let [kept, rest] = [(); 2].map(|()| self.out.temporary(ty));
        self.bitwise(AND, kept, chosen, mask);
        self.bitwise(AND_NOT, rest, mask, other);
        self.bitwise(OR, result, kept, rest);
    }

    /// All ones in each lane where the comparison holds. The predicate must have a [`mask_predicate`].
    pub(super) fn float_mask(&mut self, comparison: Value, result: Register) {
        let [first, second, _] = self.function[comparison].slots;
        let (code, swaps) = mask_predicate(self.function[comparison].float_predicate()).unwrap_or_default();
        let (left, right) = if swaps { (second, first) } else { (first, second) };
        let (encoding, left) = (Encoding::float(COMPARE, self.function[first].ty), self.register(left));
        let source = self.source(right, self.out.use_count(comparison) == 1);
        self.binary((encoding, Immediate::byte(code)), result, left, &source);
    }

    /// Selects between floats without a branch, if floats of the same type decide.
    pub(super) fn choose_by_float_mask(&mut self, value: Value, result: Register) -> bool {
        let (ty, [decider, chosen, other]) = (self.function[value].ty, self.function[value].slots);
        let comparison = &self.function[decider];
        let [left, right, _] = comparison.slots;
        if !matches!(ty, Type::F32 | Type::F64) || comparison.opcode != FloatCompare || self.function[left].ty != ty {
            return false;
        }
        let predicate = comparison.float_predicate();
        let between_sides = [((left, right), predicate), ((right, left), predicate.swapped())];
        let code = match between_sides.iter().find(|entry| entry.0 == (chosen, other)) {
            Some((_, FloatPredicate::Less)) => MINIMUM,
            Some((_, FloatPredicate::Greater)) => MAXIMUM,
            _ if mask_predicate(predicate).is_none() || !self.out.is_nearby(decider) => return false,
            _ => {
                let (mask, chosen, other) = (self.out.temporary(ty), self.register(chosen), self.register(other));
                self.float_mask(decider, mask);
                self.blend(ty, result, mask, chosen, other);
                return true;
            }
        };
        self.combine(Encoding::float(code, ty), false, result, chosen, other);
        true
    }

    pub(super) fn reinterpret(&mut self, value: Value, input: Value) {
        let (to, from) = (self.function[value].ty, self.function[input].ty);
        if to.is_word() == from.is_word() {
            return self.same_as(value, input);
        }
        let result = self.out.register(value);
        if to.bits() > 16 && self.is_foldable(input) {
            let source = self.source(input, true);
            self.unary(Encoding::load(to), result, &source);
        } else {
            let input = self.register(input);
            self.move_between_classes(result, input, to);
        }
    }

    pub(super) fn move_between_classes(&mut self, result: Register, input: Register, to: Type) -> Register {
        if !to.is_word() {
            return self.unary(Encoding::packed(1, 0x6e).sized(size_of(to).max(4)), result, &Input::anywhere(input));
        }
        let operation = Operation::new(Form::Plain, Encoding::packed(1, 0x7e).sized(size_of(to).max(4)));
        self.move_out(operation, input, result);
        result
    }
}
