//! Instructions that widen or narrow the lanes of vectors.

use super::Selector;
use super::operands::Input;
use super::vector::by_lane;
use crate::operation::*;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{
    Values, before_saturation, inserted_scalar, lane_range, low_half, uncast, with_splat,
};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Type, Value, integer};

/// A product whose factors fit half a lane: the instruction that reads only those halves, and its operands.
pub fn as_narrow_product(function: &Function, value: Value) -> Option<(Encoding, [Value; 2])> {
    let (bits, [first, second, _]) = (function[value].ty.element_bits(), function[value].slots);
    let ranges = (function[value].opcode == Multiply && bits >= 32)
        .then(|| [first, second].map(|side| lane_range(function, side)))?;
    let fit = |is_signed: bool| ranges.iter().all(|range| range.fits(bits / 2, is_signed));
    if bits == 32 {
        return (fit(true) && ranges.iter().any(|range| range.is_natural()))
            .then_some((Encoding::packed(1, 0xf5), [first, second]));
    }
    let bare = |side: Value| {
        let raised = with_splat(function, side, ShiftRightArithmetic).filter(|shift| shift.1 == 32);
        let extended =
            raised.and_then(|(raised, _)| with_splat(function, raised, ShiftLeft)).filter(|shift| shift.1 == 32);
        with_splat(function, side, And)
            .filter(|mask| mask.1 == integer::mask(32))
            .or(extended)
            .map_or(side, |inner| inner.0)
    };
    let encoding =
        if fit(false) { Encoding::packed(1, 0xf4) } else { fit(true).then_some(Encoding::packed(2, 0x28))? };
    Some((encoding, [first, second].map(bare)))
}

impl Selector<'_, '_> {
    /// The memory that the low `count` bytes of a vector could be read from here, starting at `offset`.
    pub(super) fn bytes_in_memory(&mut self, vector: Value, offset: u32, count: u32) -> Option<Input> {
        let vector = uncast(self.function, vector);
        let load =
            [2, 4, 8].into_iter().find_map(|size| inserted_scalar(self.function, vector, size, 0)).unwrap_or(vector);
        (self.out.can_delay_load(load) && offset + count <= self.function[load].ty.bytes())
            .then(|| self.address(self.function[load].slots[0]).offset(offset))
    }

    pub(super) fn extend_lanes(&mut self, result: Register, value: Value) {
        let (function, opcode, ty) = (self.function, self.function[value].opcode, self.function[value].ty);
        let encoding = |from: u32| {
            let (from, to) = (from.ilog2() as u8, ty.element().bytes().ilog2() as u8);
            Encoding::packed(2, if opcode == ZeroExtend { 0x30 } else { 0x20 } + [0, 2, 3][usize::from(from)] + to - 1)
        };
        if self.is_wide {
            let source = self.source(function[value].slots[0], true);
            self.unary(encoding(ty.element().bytes() / 2), result, &source);
            return;
        }
        // Each earlier extension that this one can take over: its input, the size of those lanes, and the first that counts.
        let steps: Vec<(Value, u32, u32)> =
            std::iter::successors(Some((value, ty.element().bytes(), 0)), |&(wide, size, start)| {
                (function[wide].opcode == opcode && function[wide].ty.element().bytes() == size).then(|| {
                    let (input, is_high) = low_half(function, function[wide].slots[0]);
                    (input, size / 2, start + u32::from(is_high) * 16 / size)
                })
            })
            .skip(1)
            .collect();
        for &(input, size, start) in steps.iter().rev() {
            let in_memory = self.bytes_in_memory(input, start * size, ty.lanes() * size);
            if let Some(source) = in_memory.or_else(|| (start == 0).then(|| Input::anywhere(self.register(input)))) {
                self.unary(encoding(size), result, &source);
                return;
            }
        }
        let (input, size, _) = steps[0];
        if opcode == ZeroExtend {
            let (input, zero) = (self.register(input), self.zeros());
            let interleave = by_lane([0x168, 0x169, 0x16a, 0], Type::integer(8 * size)).unwrap_or_default();
            self.binary((interleave, Immediate::NONE), result, input, &Input::anywhere(zero));
        } else {
            let moved = self.register(function[value].slots[0]);
            self.unary(encoding(size), result, &Input::anywhere(moved));
        }
    }

    /// The narrow factors, if the value is the upper half of products of 16 bits from one half of their registers.
    fn as_high_product(&self, value: Value, is_high: bool) -> Option<(u8, [Value; 2])> {
        let function = self.function;
        let shift = [ShiftRightLogical, ShiftRightArithmetic]
            .into_iter()
            .find_map(|opcode| with_splat(function, value, opcode));
        let product = &function[shift.filter(|shift| shift.1 == 16 && function[value].ty.element_bits() == 32)?.0];
        let [left, right] =
            (product.opcode == Multiply).then(|| [0, 1].map(|index| &function[product.slots[index]]))?;
        (left.opcode == right.opcode && matches!(left.opcode, SignExtend | ZeroExtend)).then_some(())?;
        let sides = [left, right].map(|side| low_half(function, side.slots[0]));
        sides
            .iter()
            .all(|side| side.1 == is_high)
            .then(|| (0xe4 + u8::from(left.opcode == SignExtend), sides.map(|side| side.0)))
    }

    pub(super) fn pack(&mut self, result: Register, [low, high]: [Value; 2]) {
        let (function, ty) = (self.function, self.function[low].ty);
        let has_high = function[high].opcode != Undefined;
        if let Some((code, [left, right])) = self.as_high_product(low, false)
            && (!has_high || self.as_high_product(high, true) == Some((code, [left, right])))
        {
            return self.combine(Encoding::packed(1, code), true, result, left, right);
        }
        let packing =
            |is_signed: bool| by_lane(if is_signed { [0, 0x163, 0x16b, 0] } else { [0, 0x167, 0x22b, 0] }, ty);
        let saturating = [true, false].into_iter().find_map(|is_signed| {
            Some((
                packing(is_signed)?,
                [before_saturation(function, low, is_signed)?, before_saturation(function, high, is_signed)?],
            ))
        });
        let half = ty.element().bytes() as u8 / 2;
        match saturating {
            Some((encoding, [low, high])) => {
                self.combine(encoding, false, result, low, if has_high { high } else { low })
            }
            None if !has_high && half == 4 => {
                let low = self.register(low);
                self.permute_words(result, low, 0x88);
            }
            None if !has_high => {
                let is_repeated = function[low].opcode == Pack && function[function[low].slots[1]].opcode == Undefined;
                let (input, stride) = if is_repeated { (function[low].slots[0], 4) } else { (low, 2) };
                let indices: Vec<u8> = (0..16).map(|byte| (byte / half * half * stride + byte % half) % 16).collect();
                let (input, indices) = (self.register(input), self.pooled(&indices));
                self.binary((Encoding::packed(2, 0), Immediate::NONE), result, input, &indices);
            }
            None if half == 4 => {
                let (low, high) = (self.register(low), self.source(high, true));
                self.binary((Encoding::new(0, 1, 0xc6), Immediate::byte(0x88)), result, low, &high);
            }
            None => {
                let mask: Vec<u8> =
                    (0..16).map(|byte| if (byte / half).is_multiple_of(2) { 0xff } else { 0 }).collect();
                let [low, high] = [low, high].map(|side| {
                    let (side, mask) = (self.register(side), self.pooled(&mask));
                    self.lanewise(Encoding::packed(1, 0xdb), side, &mask)
                });
                self.binary((packing(false).unwrap_or_default(), Immediate::NONE), result, low, &Input::anywhere(high));
            }
        }
    }
}
