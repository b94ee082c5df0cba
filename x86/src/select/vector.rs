//! 128-bit vectors.

use super::Selector;
use super::float::mask_predicate;
use super::operands::Input;
use crate::operation::*;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::Values;
use thinweld_codegen::selection::{Permutation, has_known_lanes, uniform_shift_amount};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Math, Opcode, Predicate, Type, TypeKind, Value};

const VECTOR: Type = Type::I8.vector(16);

/// Per lane size of 1, 2, 4 and 8 bytes: the map and the opcode, or zero.
fn by_lane(codes: [u16; 4], ty: Type) -> Option<Encoding> {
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

fn uniform_shift(function: &Function, value: Value) -> Option<(Encoding, Immediate)> {
    let instruction = &function[value];
    let (extension, widest) = match instruction.opcode {
        ShiftLeft => (6, 0x173),
        ShiftRightLogical => (2, 0x173),
        _ => (4, 0),
    };
    let encoding = by_lane([0, 0x171, 0x172, widest], instruction.ty)?.extended(extension);
    Some((encoding, Immediate::byte(uniform_shift_amount(function, value)?)))
}

pub fn supports(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    let (opcode, ty, first) = (instruction.opcode, instruction.ty, instruction.slots[0]);

    match opcode {
        FloatAdd | FloatSubtract | FloatMultiply | FloatDivide | FloatNegate | Select | Project => true,
        Bitcast => ty.is_vector() && function[first].ty.is_vector(),
        MathUnary => instruction.math() as u8 <= Math::NearbyInteger as u8,
        MathBinary => matches!(instruction.math(), Math::CopySign | Math::Minimum | Math::Maximum),
        SignedToFloat | FloatToSigned => ty.element_bits() == 32,
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => uniform_shift(function, value).is_some(),
        Compare => ty.element_bits() < 64 || instruction.predicate().is_equality(),
        FloatCompare => mask_predicate(instruction.float_predicate()).is_some(),
        SignMask => function[first].ty.element_bits() != 16,
        ExtractLane | InsertLane | Shuffle => has_known_lanes(function, value),
        _ => ty.is_vector() && lane_operation(opcode, ty).is_some(),
    }
}

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, value: Value) {
        let instruction = &self.function[value];
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        let result = self.out.register(value);
        let lane = |index: Value| self.function.as_constant(index).unwrap_or(0) as u8;
        let unary = match opcode {
            Compare => return self.compare_lanes(instruction.predicate(), result, first, second),
            FloatCompare => return self.float_mask(value, result),
            ExtractLane => return self.extract(result, first, lane(second)),
            InsertLane => return self.insert(result, first, second, lane(third)),
            Shuffle => return self.shuffle(result, value),
            SignMask => {
                let input = self.function[first].ty;
                let encoding =
                    if input.element_bits() == 8 { Encoding::packed(1, 0xd7) } else { Encoding::float(0x50, input) };
                let input = self.register(first);
                self.unary(encoding, result, &Input::in_register(input));
                return;
            }
            SignedToFloat => Encoding::new(0, 1, 0x5b),
            FloatToSigned => Encoding::new(0xf3, 1, 0x5b),
            _ if ty.kind() == TypeKind::Float => return self.float(value),
            _ => match (lane_operation(opcode, ty), opcode) {
                (Some(encoding), Absolute) => encoding,
                (Some(encoding), _) => return self.combine(encoding, opcode.is_commutative(), result, first, second),
                (None, _) => {
                    let input = self.register(first);
                    return uniform_shift(self.function, value)
                        .into_iter()
                        .for_each(|shift| _ = self.in_place(shift, result, input));
                }
            },
        };
        let source = self.source(first, true);
        self.unary(unary, result, &source);
    }

    fn lanewise(&mut self, encoding: Encoding, left: Register, source: &Input) -> Register {
        let result = self.out.temporary(VECTOR);
        self.binary((encoding, Immediate::NONE), result, left, source)
    }

    /// There are only `==` and signed `>`; flipping the sign bits makes the latter unsigned.
    fn compare_lanes(&mut self, predicate: Predicate, result: Register, first: Value, second: Value) {
        use Predicate::*;
        let ty = self.function[first].ty;
        let inverts = matches!(predicate.unsigned(), NotEqual | UnsignedGreaterOrEqual | UnsignedLessOrEqual);
        let mut sides = [self.register(first), self.register(second)];
        if matches!(predicate.unsigned(), UnsignedLess | UnsignedGreaterOrEqual) {
            sides.reverse();
        }
        if !predicate.is_signed() && !predicate.is_equality() {
            let size = ty.element().bytes() as usize;
            let signs = self.pooled(&(1_u64 << (ty.element_bits() - 1)).to_le_bytes()[..size].repeat(16 / size));
            sides = sides.map(|side| self.lanewise(Encoding::XOR_VECTOR, side, &signs));
        }
        let codes = if predicate.is_equality() { [0x174, 0x175, 0x176, 0x229] } else { [0x164, 0x165, 0x166, 0x237] };
        let mut mask = self.lanewise(by_lane(codes, ty).unwrap_or_default(), sides[0], &Input::anywhere(sides[1]));
        if inverts {
            let ones = self.pooled(&[0xff; 16]);
            mask = self.lanewise(Encoding::XOR_VECTOR, mask, &ones);
        }
        self.out.alias(result, mask);
    }

    fn permute_words(&mut self, result: Register, input: Register, order: u8) {
        let operation = Operation::new(Form::Plain, Encoding::packed(1, 0x70)).with(Immediate::byte(order));
        self.emit(operation, &[Role::Define.of(result)], &Input::anywhere(input));
    }

    pub(super) fn extract(&mut self, result: Register, vector: Value, lane: u8) {
        let (element, input) = (self.function[vector].ty.element(), self.register(vector));
        match element {
            Type::F32 => self.permute_words(result, input, lane),
            Type::F64 => self.permute_words(result, input, if lane == 0 { 0x44 } else { 0xee }),
            _ if lane == 0 => _ = self.move_between_classes(result, input, element),
            _ => {
                let encoding = by_lane([0x314, 0x315, 0x316, 0x316], element)
                    .unwrap_or_default()
                    .sized(super::wide_size_of(element));
                self.out.emit(
                    Operation::new(Form::Plain, encoding).with(Immediate::byte(lane)),
                    &[Role::Use.of(input), Role::Define.of(result)],
                );
            }
        }
    }

    fn insert(&mut self, result: Register, vector: Value, element: Value, lane: u8) {
        let (ty, element) = (self.function[element].ty, self.register(element));
        let size = super::wide_size_of(ty);
        if ty.is_word() && lane == 0 && self.function[vector].opcode == Undefined {
            self.unary(Encoding::packed(1, 0x6e).sized(size), result, &Input::anywhere(element));
            return;
        }
        let operation = match ty {
            Type::F32 => (Encoding::packed(3, 0x21), Immediate::byte(lane << 4)),
            Type::F64 if lane == 0 => (Encoding::load(ty), Immediate::NONE),
            Type::F64 => (Encoding::packed(1, 0x14), Immediate::NONE),
            _ => (by_lane([0x320, 0x1c4, 0x322, 0x322], ty).unwrap_or_default().sized(size), Immediate::byte(lane)),
        };
        let vector = self.register(vector);
        self.binary(operation, result, vector, &Input::in_register(element));
    }

    fn shuffle(&mut self, result: Register, value: Value) {
        const ZERO: u8 = 0x80;
        let wanted = Permutation::of(self.function, value);
        let order = (0..4).rev().fold(0, |order, word| order << 2 | wanted.lane(4, word));
        if let Some([input, _]) = wanted.operands_for(4, |word| wanted.lane(4, word)) {
            let input = self.register(input);
            return self.permute_words(result, input, order);
        }
        let interleaved = || {
            let (size, is_high, operands) = wanted.as_interleaving()?;
            let codes = if is_high { [0x168, 0x169, 0x16a, 0x16d] } else { [0x160, 0x161, 0x162, 0x16c] };
            Some((by_lane(codes, Type::integer(8 * u32::from(size)))?, Immediate::NONE, operands))
        };
        let window = || {
            wanted
                .as_window()
                .map(|(start, [low, high])| (Encoding::packed(3, 0x0f), Immediate::byte(start), [high, low]))
        };
        let paired = || {
            Some((
                Encoding::new(0, 1, 0xc6),
                Immediate::byte(order),
                wanted.operands_for(4, |word| word / 2 * 4 + wanted.lane(4, word))?,
            ))
        };
        let blended = || {
            let other = wanted.inputs().nth(1)?;
            let is_taken = |lane: u8| u8::from(wanted.indices(other, ZERO)[2 * usize::from(lane)] != ZERO);
            let operands = wanted.operands_for(2, |lane| 8 * is_taken(lane) + lane)?;
            Some((
                Encoding::packed(3, 0x0e),
                Immediate::byte((0..8).map(|lane| is_taken(lane) << lane).sum()),
                operands,
            ))
        };
        if let Some((encoding, immediate, operands)) = interleaved().or_else(window).or_else(paired).or_else(blended) {
            let [left, right] = operands.map(|operand| self.register(operand));
            self.binary((encoding, immediate), result, left, &Input::anywhere(right));
            return;
        }
        let is_zero = |input: &Value| self.function.wide_bytes(*input).is_some_and(|bytes| bytes == [0; 16]);
        let inputs: Vec<Value> = wanted.inputs().filter(|input| !is_zero(input)).collect();
        let any = self.function[value].slots[0];
        let mut look_up = |input: Value| {
            let (table, indices) = (self.register(input), self.pooled(&wanted.indices(input, ZERO)));
            self.lanewise(Encoding::packed(2, 0), table, &indices)
        };
        let low = look_up(inputs.first().copied().unwrap_or(any));
        let whole = inputs
            .get(1)
            .map(|&input| look_up(input))
            .map_or(low, |high| self.lanewise(Encoding::packed(1, 0xeb), low, &Input::anywhere(high)));
        self.out.alias(result, whole);
    }
}
