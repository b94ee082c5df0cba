//! 128-bit vectors.

use super::Selector;
use super::float::mask_predicate;
use super::operands::Input;
use super::widths::as_narrow_product;
use crate::Features;
use crate::operation::*;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::{Values, complemented, has_known_lanes, repeated_lane, uncast, uniform_shift_amount};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Instruction, Math, Opcode, Predicate, Type, Value};

const VECTOR: Type = Type::I8.vector(16);

/// Per lane size of 1, 2, 4 and 8 bytes: the map and the opcode, or zero.
pub fn by_lane(codes: [u16; 4], ty: Type) -> Option<Encoding> {
    let code = codes[ty.element().bytes().ilog2() as usize];
    (code != 0).then(|| Encoding::packed((code >> 8) as u8, code as u8))
}

fn lane_operation(opcode: Opcode, ty: Type) -> Option<Encoding> {
    let codes = match opcode {
        Add => [0x1fc, 0x1fd, 0x1fe, 0x1d4],
        Subtract => [0x1f8, 0x1f9, 0x1fa, 0x1fb],
        Multiply => [0, 0x1d5, 0x240, 0],
        And => [0x1db; 4],
        Or => [0x1eb; 4],
        Xor => [0x1ef; 4],
        MinimumSigned => [0x238, 0x1ea, 0x239, 0],
        MaximumSigned => [0x23c, 0x1ee, 0x23d, 0],
        MinimumUnsigned => [0x1da, 0x23a, 0x23b, 0],
        MaximumUnsigned => [0x1de, 0x23e, 0x23f, 0],
        AddSaturatingSigned => [0x1ec, 0x1ed, 0, 0],
        AddSaturatingUnsigned => [0x1dc, 0x1dd, 0, 0],
        SubtractSaturatingSigned => [0x1e8, 0x1e9, 0, 0],
        SubtractSaturatingUnsigned => [0x1d8, 0x1d9, 0, 0],
        Absolute => [0x21c, 0x21d, 0x21e, 0],
        _ => return None,
    };
    by_lane(codes, ty)
}

/// The form that takes an immediate.
fn uniform_shift(instruction: &Instruction) -> Option<Encoding> {
    let (extension, widest) = match instruction.opcode {
        ShiftLeft => (6, 0x173),
        ShiftRightLogical => (2, 0x173),
        _ => (4, 0),
    };
    Some(by_lane([0, 0x171, 0x172, widest], instruction.ty)?.extended(extension))
}

/// Between integers and floats, or floats of two sizes.
fn conversion(opcode: Opcode, from: Type, to: Type) -> Option<Encoding> {
    let (prefix, code) = match (opcode, from.element_bits(), to.element_bits()) {
        (SignedToFloat, 32, 32) => (0, 0x5b),
        (SignedToFloat, 32, 64) => (0xf3, 0xe6),
        (FloatToSigned, 32, 32) => (0xf3, 0x5b),
        (FloatToSigned, 64, 32) => (0x66, 0xe6),
        (FloatExtend, ..) => (0, 0x5a),
        (FloatTruncate, ..) => (0x66, 0x5a),
        _ => return None,
    };
    Some(Encoding::new(prefix, 1, code))
}

pub fn supports(function: &Function, value: Value, features: Features) -> bool {
    let instruction = &function[value];
    let (opcode, ty, [first, second, _]) = (instruction.opcode, instruction.ty, instruction.slots);
    match opcode {
        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | Select | Project => true,
        Pack | ZeroExtend | SignExtend | SignMask => true,
        Bitcast => ty.is_vector() && function[first].ty.is_vector(),
        MathUnary => instruction.math() as u8 <= Math::NearbyInteger as u8,
        MathBinary => matches!(instruction.math(), Math::CopySign | Math::Minimum | Math::Maximum),
        ShiftRightArithmetic if ty.element_bits() == 64 => function.as_splat(second).is_some_and(|amount| amount <= 32),
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => {
            let is_uniform = function.as_splat(second).is_some() || repeated_lane(function, second).is_some();
            uniform_shift(instruction).is_some() && (is_uniform || features.avx2 && ty.element_bits() >= 32)
        }
        Compare => match instruction.predicate() {
            Predicate::SignedGreater | Predicate::SignedLess => ty.element_bits() < 64 || features.sse42,
            predicate => predicate == Predicate::Equal,
        },
        FloatCompare => mask_predicate(instruction.float_predicate()).is_some(),
        ExtractLane | InsertLane | Shuffle => has_known_lanes(function, value),
        _ => {
            ty.is_vector()
                && (lane_operation(opcode, ty).or(conversion(opcode, function[first].ty, ty)).is_some()
                    || as_narrow_product(function, value).is_some())
        }
    }
}

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, value: Value) {
        let (function, instruction) = (self.function, &self.function[value]);
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        let result = self.out.register(value);
        let lane = |index: Value| function.as_constant(index).unwrap_or(0) as u8;
        let inverted = |(kept, other): (Value, Value)| Some((complemented(function, other)?, kept));
        match opcode {
            Compare => {
                let is_equal = instruction.predicate() == Predicate::Equal;
                let codes = if is_equal { [0x174, 0x175, 0x176, 0x229] } else { [0x164, 0x165, 0x166, 0x237] };
                let (left, right) =
                    if instruction.predicate() == Predicate::SignedLess { (second, first) } else { (first, second) };
                self.combine(by_lane(codes, ty).unwrap_or_default(), is_equal, result, left, right);
            }
            FloatCompare => self.float_mask(value, result),
            Select => self.blend_lanes(result, first, second, third),
            ExtractLane => self.extract(result, first, lane(second)),
            InsertLane => self.insert(result, first, second, lane(third)),
            Shuffle => self.shuffle(result, value),
            Half => self.take_half(result, value),
            Concatenate => self.concatenate(result, [first, second]),
            Pack => self.pack(result, [first, second]),
            ZeroExtend | SignExtend => self.extend_lanes(result, value),
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => self.shift_lanes(result, value),
            SignMask => self.sign_mask(result, first),
            And if let Some((plain, kept)) = [(first, second), (second, first)].into_iter().find_map(inverted) => {
                self.combine(Encoding::packed(1, 0xdf), false, result, plain, kept)
            }
            Multiply if let Some((encoding, [left, right])) = as_narrow_product(function, value) => {
                self.combine(encoding, true, result, left, right)
            }
            _ => match (conversion(opcode, function[first].ty, ty), lane_operation(opcode, ty)) {
                (None, None) => self.float(value),
                (None, Some(encoding)) if opcode != Absolute => {
                    self.combine(encoding, opcode.is_commutative(), result, first, second)
                }
                (Some(encoding), _) | (_, Some(encoding)) => {
                    let half = (ty.lanes() < function[first].ty.lanes()).then(|| self.bytes_in_memory(first, 0, 8));
                    let source = half.flatten().unwrap_or_else(|| self.source(first, true));
                    self.unary(encoding, result, &source);
                }
            },
        }
    }

    pub(super) fn vector_temporary(&mut self) -> Register {
        self.out.temporary(Type::I8.vector(16 << u32::from(self.is_wide)))
    }

    pub(super) fn lanewise(&mut self, encoding: Encoding, left: Register, source: &Input) -> Register {
        let result = self.vector_temporary();
        self.binary((encoding, Immediate::NONE), result, left, source)
    }

    pub(super) fn zeros(&mut self) -> Register {
        self.out.make(VECTOR, Operation::new(Form::Idiom, Encoding::XOR_VECTOR))
    }

    /// A vector whose lanes have the same top bits as those of the mask.
    fn signs_of(&self, mask: Value) -> Value {
        let inner = &self.function[uncast(self.function, mask)];
        let is_sign_test = inner.opcode == Compare
            && inner.predicate() == Predicate::SignedLess
            && inner.ty.lanes() == self.function[mask].ty.lanes()
            && self.function.as_splat(inner.slots[1]) == Some(0);
        if is_sign_test { inner.slots[0] } else { mask }
    }

    fn sign_mask(&mut self, result: Register, vector: Value) {
        let (ty, mut input) = (self.function[vector].ty, self.register(self.signs_of(vector)));
        if ty.element_bits() == 16 {
            let zeros = self.zeros();
            input = self.lanewise(Encoding::packed(1, 0x63), input, &Input::anywhere(zeros));
        }
        let encoding = if ty.element_bits() <= 16 { Encoding::packed(1, 0xd7) } else { Encoding::float(0x50, ty) };
        self.unary(encoding, result, &Input::in_register(input));
    }

    fn blend_lanes(&mut self, result: Register, mask: Value, chosen: Value, other: Value) {
        let ty = self.function[mask].ty;
        if let Some(plain) = complemented(self.function, mask).filter(|&plain| self.function[plain].ty == ty) {
            return self.blend_lanes(result, plain, other, chosen);
        }
        let mask = if ty.element_bits() == 16 { mask } else { self.signs_of(mask) };
        self.with_implied_operand(
            by_lane([0x210, 0x210, 0x214, 0x215], ty).unwrap_or_default(),
            result,
            [other, chosen, mask],
        );
    }

    fn shift_lanes(&mut self, result: Register, value: Value) {
        let instruction = &self.function[value];
        let (encoding, size) = (uniform_shift(instruction).unwrap_or_default(), instruction.ty.element().bytes() as u8);
        let (input, amounts) = (self.register(instruction.slots[0]), instruction.slots[1]);
        if let Some(amount) =
            uniform_shift_amount(self.function, value).filter(|_| uniform_shift(instruction).is_none())
        {
            // The upper words are shifted with their signs, and the lower ones as part of the whole.
            let [low, high] = [(0x73, 2), (0x72, 4)].map(|(code, extension)| {
                let part = self.out.temporary(instruction.ty);
                self.in_place((Encoding::packed(1, code).extended(extension), Immediate::byte(amount)), part, input)
            });
            self.binary((Encoding::packed(3, 0x0e), Immediate::byte(0xcc)), result, low, &Input::anywhere(high));
        } else if let Some(amount) = uniform_shift_amount(self.function, value) {
            self.in_place((encoding, Immediate::byte(amount)), result, input);
        } else if self.features.avx2 && size >= 4 {
            let operation = Operation::new(Form::Vex, Encoding::packed(2, 0x44 + encoding.extension / 2).sized(size));
            let source = self.source(amounts, true);
            self.emit(operation, &[Role::Define.of(result), Role::Use.of(input)], &source);
        } else {
            // The instruction takes all of the low 64 bits as the amount.
            let mut amount = self.register(amounts);
            if size < 8 {
                let widened = self.out.temporary(VECTOR);
                amount = self.unary(
                    Encoding::packed(2, if size == 2 { 0x34 } else { 0x35 }),
                    widened,
                    &Input::anywhere(amount),
                );
            }
            let by_register = Encoding::packed(1, encoding.opcode + 0x50 + 8 * encoding.extension);
            self.binary((by_register, Immediate::NONE), result, input, &Input::anywhere(amount));
        }
    }
}
