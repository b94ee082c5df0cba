//! NEON instructions that do the work of several operations on lanes of one width.

use super::Selector;
use super::float::{INSERT_BITS, precision};
use super::vector::{UNSIGNED, WHOLE, lane_size};
use super::widths::{as_long_distance, as_long_product, half_size, sign_of_intrinsic};
use crate::convention::v;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{
    SHORT_RESULT, Values, complemented, inserted_scalar, repeated_lane, uncast, uniform_shift_amount,
};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Function, Opcode, Value};

const NOT: u32 = 0x6e20_5800;

fn both_orders([first, second, _]: [Value; 3]) -> [(Value, Value); 2] {
    [(first, second), (second, first)]
}

/// For an intrinsic that shifts right by a constant and rounds: the bits that give its sign and amount.
fn as_rounding_shift(function: &Function, value: Value) -> Option<u32> {
    let (sign, bits) = (sign_of_intrinsic(function, value, "rshl")?, function[value].ty.element_bits());
    let amount = u32::from((function.as_splat(function[value].slots[1])? as u8).wrapping_neg());
    (1..=bits).contains(&amount).then(|| sign | (2 * bits - amount) << 16)
}

impl Selector<'_, '_> {
    pub(super) fn on_values(&mut self, word: u32, value: Value, sources: &[Value]) {
        let sources: Vec<_> = sources.iter().map(|&source| self.source(source)).collect();
        let result = self.out.register(value);
        self.define(word, result, &sources);
    }

    fn onto(&mut self, word: u32, value: Value, start: Value, sources: &[Value]) {
        let sources: Vec<_> = sources.iter().map(|&source| self.register(source)).collect();
        let (result, start) = (self.out.register(value), self.register(start));
        self.update(word, result, start, &sources);
    }

    fn is_absorbable(&self, value: Value) -> bool {
        self.out.use_count(value) == 1 && self.out.is_local(value)
    }

    /// Selects the value together with some of its operands, if an instruction can.
    pub(super) fn fuse(&mut self, value: Value) -> Option<()> {
        let (function, instruction) = (self.function, &self.function[value]);
        let (ty, [first, second, third]) = (instruction.ty, instruction.slots);
        let orders = both_orders(instruction.slots);
        match instruction.opcode {
            Add => orders.into_iter().find_map(|(sum, term)| self.accumulate(value, sum, term, false))?,
            Subtract if function.as_splat(first) == Some(0) => {
                self.on_values(0x6e20_b800 | lane_size(ty), value, &[second])
            }
            Subtract => self.accumulate(value, first, second, true)?,
            Select => self.blend(value, first, second, third),
            Or | Xor if let Some([mask, chosen, other]) = self.as_blend(value) => {
                self.blend(value, mask, chosen, other)
            }
            Xor => self.on_values(NOT, value, &[complemented(function, value)?]),
            opcode @ (And | Or) => match orders
                .into_iter()
                .find_map(|(kept, other)| Some([kept, complemented(function, other)?]))
            {
                Some(sources) => self.on_values(if opcode == And { 0x4e60_1c00 } else { 0x4ee0_1c00 }, value, &sources),
                None if opcode == Or && instruction.flags.contains(Flags::DISJOINT) => {
                    orders.into_iter().find_map(|(sum, term)| self.accumulate(value, sum, term, false))?
                }
                None => return None,
            },
            Multiply => self.multiply_by_lane(0x4f00_8000 | lane_size(ty), value, [first, second], None)?,
            Intrinsic if let Some(bits) = as_rounding_shift(function, value) => {
                self.on_values(0x4f00_2400 | bits, value, &[first])
            }
            Intrinsic => {
                let rounds = ["qdmulh", "qrdmulh"]
                    .iter()
                    .position(|stem| sign_of_intrinsic(function, value, stem).is_some() && ty.is_vector())?;
                let size = lane_size(ty) | if instruction.flags.contains(SHORT_RESULT) { 0 } else { WHOLE };
                self.multiply_by_lane(0x0f00_c000 | (rounds as u32) << 12 | size, value, [first, second], None)?
            }
            FloatMultiply => {
                let (bits, sources) = self.by_lane(value)?;
                self.on_values(0x4f80_9000 | bits, value, &sources);
            }
            MultiplyAdd | FusedMultiplyAdd => {
                let (word, mut factors, subtracts) = match self.by_lane(value) {
                    Some((bits, factors)) => (0x4f80_1000 | bits, factors, 1 << 14),
                    None => (0x4e20_cc00 | precision(ty), [first, second], 1 << 23),
                };
                let negated = factors
                    .iter_mut()
                    .find(|factor| function[**factor].opcode == FloatNegate && function[**factor].ty == ty);
                let sign = negated.map(|factor| *factor = function[*factor].slots[0]).map_or(0, |()| subtracts);
                self.onto(word | sign, value, third, &factors);
            }
            MathUnary
                if instruction.math() == thinweld_ir::Math::Absolute && self.out.can_absorb(first, FloatSubtract) =>
            {
                self.on_values(0x6ea0_d400 | precision(ty), value, &function[first].slots[..2]);
            }
            _ => return None,
        }
        Some(())
    }

    /// For a product of floats with one lane: the bits that name the lane, and the sources.
    fn by_lane(&self, product: Value) -> Option<(u32, [Value; 2])> {
        let size = self.function[product].ty.element().bytes() as u8;
        both_orders(self.function[product].slots).into_iter().find_map(|(whole, repeated)| {
            let (vector, lane) = repeated_lane(self.function, repeated)?;
            let scalar = inserted_scalar(self.function, vector, size, lane)
                .filter(|&scalar| !self.function[scalar].ty.is_word());
            let word = u32::from(scalar.map_or(lane * size / 4, |_| 0));
            let bits = precision(self.function[product].ty) | (word >> 1) << 11 | (word & 1) << 21;
            Some((bits, [whole, scalar.unwrap_or(vector)]))
        })
    }

    /// For lanes of 16 or 32 bits that only one instruction needs repeated: the vector and the lane.
    pub(super) fn as_single_lane(&self, repeated: Value) -> Option<(Value, u8)> {
        let size = self.function[repeated].ty.element().bytes() as u8;
        let is_in_vector = |&(vector, lane): &(Value, u8)| inserted_scalar(self.function, vector, size, lane).is_none();
        repeated_lane(self.function, repeated)
            .filter(|_| matches!(size, 2 | 4) && self.is_absorbable(repeated))
            .filter(is_in_vector)
    }

    /// The bits that name such a lane, and its register. One of 16 bits must be in the first sixteen.
    pub(super) fn single_lane(&mut self, word: u32, (vector, lane): (Value, u8)) -> (u32, Register) {
        let (mut register, is_narrow) = (self.register(vector), word >> 22 & 3 == 1);
        if is_narrow {
            self.out.copy(&[(v(7), register)]);
            register = v(7);
        }
        let index = u32::from(lane) << u32::from(!is_narrow);
        (word | (index >> 2) << 11 | (index & 3) << 20, register)
    }

    fn multiply_by_lane(
        &mut self,
        word: u32,
        value: Value,
        [first, second]: [Value; 2],
        sum: Option<Value>,
    ) -> Option<()> {
        let (whole, lane) = [(first, second), (second, first)]
            .into_iter()
            .find_map(|(whole, other)| Some((whole, self.as_single_lane(other)?)))?;
        let (whole, sum) = (self.register(whole), sum.map(|sum| self.register(sum)));
        let (word, lane) = self.single_lane(word, lane);
        self.define_or_add(word, value, sum, [whole, lane]);
        Some(())
    }

    /// With a `sum`, the instruction adds to that.
    pub(super) fn define_or_add(&mut self, word: u32, value: Value, sum: Option<Register>, sources: [Register; 2]) {
        let result = self.out.register(value);
        match sum {
            Some(sum) => self.update(word, result, sum, &sources),
            None => self.define(word, result, &sources.map(Some)),
        };
    }

    fn accumulate(&mut self, value: Value, sum: Value, term: Value, subtracts: bool) -> Option<()> {
        let (function, instruction) =
            (self.function, &self.function[Some(term).filter(|&term| self.is_absorbable(term))?]);
        let (ty, operands) = (instruction.ty, &instruction.slots[..2]);
        if let Some(product) = as_long_product(function, term) {
            self.long(if subtracts { 0x0e20_a000 } else { 0x0e20_8000 }, value, product, Some(sum));
            return Some(());
        }
        match instruction.opcode {
            Multiply
                if self
                    .multiply_by_lane(
                        0x6f00_0000 | u32::from(subtracts) << 14 | lane_size(ty),
                        value,
                        [operands[0], operands[1]],
                        Some(sum),
                    )
                    .is_some() => {}
            Multiply => {
                self.onto(0x4e20_9400 | (u32::from(subtracts) * UNSIGNED) | lane_size(ty), value, sum, operands)
            }
            _ if subtracts => return None,
            opcode @ (ShiftRightLogical | ShiftRightArithmetic) => {
                let amount = uniform_shift_amount(function, term).filter(|&amount| amount > 0)?;
                let word = 0x4f00_1400 | (u32::from(opcode == ShiftRightLogical) * UNSIGNED);
                self.onto(word | (2 * ty.element_bits() - u32::from(amount)) << 16, value, sum, &operands[..1]);
            }
            _ if let Some(bits) = as_rounding_shift(function, term) => {
                self.onto(0x4f00_3400 | bits, value, sum, &operands[..1])
            }
            _ if let Some(distance) = as_long_distance(function, term) => {
                self.long(0x0e20_5000, value, distance, Some(sum))
            }
            _ if let Some(sign) = sign_of_intrinsic(function, term, "abd") => {
                self.onto(0x4e20_7c00 | sign | lane_size(ty), value, sum, operands)
            }
            _ => {
                let sign = sign_of_intrinsic(function, term, "addlp")?;
                self.onto(0x0e20_6800 | WHOLE | sign | half_size(ty), value, sum, &operands[..1]);
            }
        }
        Some(())
    }

    /// The mask and the two sides of a choice of bits that is spelled with logical operations.
    fn as_blend(&self, value: Value) -> Option<[Value; 3]> {
        let function = self.function;
        let sides = |value: Value, opcode: Opcode| {
            let inner = uncast(function, value);
            let slots =
                (function[inner].opcode == opcode && self.is_absorbable(inner)).then_some(function[inner].slots);
            slots.into_iter().flat_map(both_orders)
        };
        let are_same = |left, right| uncast(function, left) == uncast(function, right);
        let are_opposite = |mask: Value, inverse: Value| {
            let constants = function.wide_bytes(mask).zip(function.wide_bytes(inverse));
            complemented(function, inverse).is_some_and(|plain| are_same(plain, mask))
                || constants
                    .is_some_and(|(mask, inverse)| mask.iter().zip(inverse).all(|(left, right)| left ^ right == 0xff))
        };
        both_orders(function[value].slots).into_iter().find_map(|(masked, rest)| {
            sides(masked, And).find_map(|(mask, chosen)| match function[value].opcode {
                Or => sides(rest, And).find(|side| are_opposite(mask, side.0)).map(|side| [mask, chosen, side.1]),
                _ => sides(chosen, Xor).find(|side| are_same(side.0, rest)).map(|side| [mask, side.1, rest]),
            })
        })
    }

    /// There is a form that overwrites each of the three.
    fn blend(&mut self, value: Value, mask: Value, chosen: Value, other: Value) {
        if let Some(plain) = complemented(self.function, mask) {
            return self.blend(value, plain, other, chosen);
        }
        let forms = [
            (INSERT_BITS, other, [chosen, mask]),
            (0x6ee0_1c00, chosen, [other, mask]),
            (0x6e60_1c00, mask, [chosen, other]),
        ];
        let is_spent = |start: Value| self.is_absorbable(start) && self.is_absorbable(uncast(self.function, start));
        let (word, start, sources) = forms.into_iter().find(|form| is_spent(form.1)).unwrap_or(forms[0]);
        self.onto(word, value, start, &sources);
    }
}
