//! Moves of lanes within and between vector registers, and to and from scalars and memory.

use super::float::INSERT_BITS;
use super::vector::{VECTOR, WHOLE, lane_field, lane_size};
use super::{Selector, intrinsics};
use crate::encode::*;
use crate::operation::Effect;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::{Permutation, Values, inserted_scalar};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Type, Value};

pub const DUPLICATE_INTEGER: u32 = 0x4e00_0c00;
const INSERT_LANE: u32 = 0x6e00_0400;
const LOOK_UP: u32 = 0x4e00_0000;
/// On a look-up: bytes whose index is out of range stay as they are.
const KEEP_OTHERS: u32 = 1 << 12;

fn lane_type(size: u8) -> Type {
    Type::integer(8 * u32::from(size))
}

/// The store of one lane, whose address is a register alone.
fn store_lane(element: Type, lane: u32) -> u32 {
    let offset = lane * element.bytes();
    0x0d00_0000
        | [0, 0x4000, 0x8000, 0x8400][element.bytes().ilog2() as usize]
        | (offset >> 3) << 30
        | (offset & 7) << 10
}

fn float_access(element: Type) -> u32 {
    store(element) | FLOAT_ACCESS
}

/// Unzipping, zipping, transposing or a window, of whole registers or of their low halves.
fn of_two(wanted: &Permutation) -> Option<(u32, [Value; 2])> {
    let mut shapes =
        [16, 8].into_iter().flat_map(|width| [8, 4, 2, 1].map(|size| (width, size))).filter(|shape| shape.0 > shape.1);
    shapes.find_map(|(width, size): (u8, u8)| {
        let (count, whole) = (width / size, if width == 16 { WHOLE } else { 0 });
        wanted.0[width.into()..].iter().all(Option::is_none).then_some(())?;
        let operands = |source: &dyn Fn(u8) -> u8| {
            wanted.operands_for(size, |lane| source(lane) / count * (16 / size) + source(lane) % count)
        };
        let permutes = (0..2).find_map(|half: u8| {
            let found = operands(&|lane| half * count / 2 + lane / 2 + lane % 2 * count).map(|found| (3, found));
            let found = found.or_else(|| Some((1, operands(&|lane| 2 * lane + half)?)));
            let (code, found) =
                found.or_else(|| Some((2, operands(&|lane| lane / 2 * 2 + half + lane % 2 * count)?)))?;
            Some((0x0e00_0800 | code << 12 | u32::from(half) << 14 | lane_size(lane_type(size)) | whole, found))
        });
        let window =
            |start: u8| Some((0x2e00_0000 | whole | u32::from(start * size) << 11, operands(&|lane| start + lane)?));
        permutes.or_else(|| (1..count).find_map(window))
    })
}

/// Reverses the lanes within each group of 2, 4 or 8 bytes.
fn reversal(wanted: &Permutation) -> Option<(u32, Value)> {
    [(8, 0x4e20_0800), (4, 0x6e20_0800), (2, 0x4e20_1800)].into_iter().find_map(|(group, word)| {
        let reversed = |size: u8| {
            Some((word | lane_size(lane_type(size)), wanted.operands_for(size, |lane| lane ^ (group / size - 1))?[0]))
        };
        [4, 2, 1].into_iter().filter(|&size| size < group).find_map(reversed)
    })
}

impl Selector<'_, '_> {
    fn lane_number(&self, index: Value) -> u32 {
        self.function.as_constant(index).unwrap_or(0) as u32
    }

    fn is_foldable_load(&self, value: Value) -> bool {
        self.out.use_count(value) == 1 && self.out.can_delay_load(value)
    }

    pub(super) fn extract_lane(&mut self, result: Register, vector: Value, lane: u32) {
        let (element, input) = (self.function[vector].ty.element(), self.register(vector));
        if lane == 0 && !element.is_word() {
            return self.out.alias(result, input);
        }
        let word = if element.is_word() { 0x0e00_3c00 | width(element) >> 1 } else { 0x5e00_0400 };
        self.define(word | lane_field(element, lane), result, &[Some(input)]);
    }

    pub(super) fn insert_lane(
        &mut self,
        result: Register,
        vector: Register,
        ty: Type,
        element: Register,
        lane: u32,
    ) -> Register {
        self.update(
            if ty.is_word() { 0x4e00_1c00 } else { INSERT_LANE } | lane_field(ty, lane),
            result,
            vector,
            &[element],
        )
    }

    fn move_lane(&mut self, result: Register, size: u8, (kept, lane): (Value, u32), (input, from): (Value, u32)) {
        let (kept, input) = (self.register(kept), self.register(input));
        self.update(
            INSERT_LANE | lane_field(lane_type(size), lane) | (from * u32::from(size)) << 11,
            result,
            kept,
            &[input],
        );
    }

    pub(super) fn insert(&mut self, result: Register, [vector, scalar, index]: [Value; 3]) {
        let (ty, lane, [origin, from, _]) =
            (self.function[scalar].ty, self.lane_number(index), self.function[scalar].slots);
        let is_first = lane == 0 && self.function[vector].opcode == Undefined;
        match (is_first, self.is_foldable_load(scalar)) {
            (true, true) if ty.is_word() => self.load_into(float_access(ty) | LOADS, result, scalar),
            (true, _) => {
                let scalar = self.register(scalar);
                match ty.is_word() {
                    true => {
                        _ = self.define(
                            if ty.bits() == 64 { 0x9e67_0000 } else { 0x1e27_0000 },
                            result,
                            &[Some(scalar)],
                        )
                    }
                    false => self.out.copy(&[(result, scalar)]),
                }
            }
            (false, true) => {
                let (vector, address) = (self.register(vector), self.register(origin));
                self.update(store_lane(ty, lane) | LOADS, result, vector, &[address]);
            }
            _ if self.function[scalar].opcode == ExtractLane => {
                self.move_lane(result, ty.bytes() as u8, (vector, lane), (origin, self.lane_number(from)))
            }
            _ => {
                let (vector, scalar) = (self.register(vector), self.register(scalar));
                self.insert_lane(result, vector, ty, scalar, lane);
            }
        }
    }

    /// Selects a store straight from a lane, if that is what is stored.
    pub(super) fn store_from_lane(&mut self, store: Value) -> bool {
        let [pointer, scalar, _] = self.function[store].slots;
        if !self.out.can_absorb(scalar, ExtractLane)
            || !self.function[store].is_plain_access()
            || self.out.partner(store).is_some()
        {
            return false;
        }
        let (ty, [vector, index, _]) = (self.function[scalar].ty, self.function[scalar].slots);
        // The first lane is a float as it is, and its store may join another.
        if !ty.is_word() && self.lane_number(index) == 0 {
            return false;
        }
        let vector = Some(Role::Use.of(self.register(vector)));
        match self.lane_number(index) {
            0 => {
                let address = self.address(pointer, ty.bytes().ilog2());
                self.access(float_access(ty), vector, address, true);
            }
            lane => {
                let address = Some(self.register(pointer));
                self.instruction(store_lane(ty, lane), Effect::None, vector, &[address]);
            }
        }
        true
    }

    fn repeat(&mut self, result: Register, size: u8, input: Value, lane: u8) {
        let element = lane_type(size);
        let (word, source) = match inserted_scalar(self.function, input, size, lane) {
            Some(scalar) if self.is_foldable_load(scalar) && self.out.use_count(input) <= 2 => {
                (0x4d40_c000 | size.ilog2() << 10, self.function[scalar].slots[0])
            }
            Some(scalar) if self.function[scalar].ty.is_word() => (DUPLICATE_INTEGER | lane_field(element, 0), scalar),
            Some(scalar) => (0x4e00_0400 | lane_field(element, 0), scalar),
            None => (0x4e00_0400 | lane_field(element, lane.into()), input),
        };
        let source = self.register(source);
        self.define(word, result, &[Some(source)]);
    }

    fn shuffle_at_once(&mut self, result: Register, wanted: &Permutation) -> Option<()> {
        if let Some([input, _]) = wanted.operands_for(1, |byte| byte) {
            let input = self.register(input);
            self.out.alias(result, input);
        } else if let Some((size, (input, lane))) =
            [1, 2, 4, 8].into_iter().find_map(|size| Some((size, wanted.as_repeated(size)?)))
        {
            self.repeat(result, size, input, lane);
        } else if let Some([low, high]) = wanted.operands_for(8, |half| 2 * half)
            && let Some(word) =
                intrinsics::into_high_half(self.function, high).filter(|_| self.out.can_absorb(high, Intrinsic))
        {
            let sources: Vec<_> = word.1.iter().map(|&source| self.register(source)).collect();
            let low = self.register(low);
            self.update(word.0, result, low, &sources);
        } else if let Some((word, input)) = reversal(wanted) {
            let input = self.source(input);
            self.define(word, result, &[input]);
        } else if let Some((word, operands)) = of_two(wanted) {
            let sources = operands.map(|operand| self.source(operand));
            self.define(word, result, &sources);
        } else {
            let (size, (kept, lane, input, from)) =
                [8, 4, 2, 1].into_iter().find_map(|size| Some((size, wanted.as_insertion(size)?)))?;
            self.move_lane(result, size, (kept, lane.into()), (input, from.into()));
        }
        Some(())
    }

    pub(super) fn shuffle(&mut self, result: Register, value: Value) {
        let (wanted, own) = (self.out.whole_permutation(value), Permutation::of(self.function, value));
        if self.shuffle_at_once(result, &wanted).is_some()
            || wanted.inputs().count() > 1 && self.shuffle_at_once(result, &own).is_some()
        {
            return;
        }
        let mut inputs: Vec<Value> = wanted.inputs().collect();
        inputs.sort_by_key(|&input| !wanted.keeps(input));
        if let [kept, other] = inputs[..]
            && wanted.keeps(other)
        {
            let mask = self.vector_constant(&wanted.indices(other, 16).map(|index| if index < 16 { 0xff } else { 0 }));
            let (kept, other) = (self.register(kept), self.register(other));
            self.update(INSERT_BITS, result, kept, &[other, mask]);
            return;
        }
        // A look-up gives zero for a byte that is out of range.
        inputs.retain(|&input| self.function.as_splat(input) != Some(0));
        let mut whole = (inputs.len() == 2 && wanted.keeps(inputs[0])).then(|| self.register(inputs.remove(0)));
        for input in inputs {
            let indices = self.vector_constant(&wanted.indices(input, u8::MAX));
            let (table, next) = (self.register(input), self.out.temporary(VECTOR));
            whole = Some(match whole {
                None => self.define(LOOK_UP, next, &[Some(table), Some(indices)]),
                Some(half) => self.update(LOOK_UP | KEEP_OTHERS, next, half, &[table, indices]),
            });
        }
        let whole = whole.unwrap_or_else(|| self.vector_constant(&[0; 16]));
        self.out.alias(result, whole);
    }
}
