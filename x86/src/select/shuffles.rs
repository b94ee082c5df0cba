//! Moves of lanes within and between vector registers, and to and from scalars and memory.

use super::Selector;
use super::operands::Input;
use super::vector::by_lane;
use crate::operation::*;
use thinweld_codegen::machine::{Register, Role};
use thinweld_codegen::selection::{Permutation, Values, inserted_scalar};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Type, Value};

/// In a look-up, the index that gives zero.
const ZERO: u8 = 0x80;

/// To a register or to memory.
fn extraction(element: Type) -> Encoding {
    by_lane([0x314, 0x315, 0x316, 0x316], element).unwrap_or_default().sized(super::wide_size_of(element))
}

/// Two bits for each of four lanes of the result, from `first` on.
fn order(wanted: &Permutation, size: u8, first: u8) -> u8 {
    (first..first + 4).rev().fold(0, |order, lane| order << 2 | wanted.lane(size, lane) & 3)
}

impl Selector<'_, '_> {
    pub(super) fn permute_words(&mut self, result: Register, input: Register, order: u8) {
        let operation = Operation::new(Form::Plain, Encoding::packed(1, 0x70)).with(Immediate::byte(order));
        self.emit(operation, &[Role::Define.of(result)], &Input::anywhere(input));
    }

    pub(super) fn extract(&mut self, result: Register, vector: Value, lane: u8) {
        let (element, input) = (self.function[vector].ty.element(), self.register(vector));
        match element {
            Type::F32 | Type::F64 if lane == 0 => self.out.alias(result, input),
            Type::F32 => self.permute_words(result, input, lane),
            Type::F64 => self.permute_words(result, input, 0xee),
            _ if lane == 0 => _ = self.move_between_classes(result, input, element),
            _ => {
                let encoding = extraction(element);
                self.move_out(Operation::new(Form::Plain, encoding).with(Immediate::byte(lane)), input, result);
            }
        }
    }

    /// Selects a store straight from a lane, if that is what is stored.
    pub(super) fn store_from_lane(&mut self, store: Value) -> bool {
        let [pointer, scalar, _] = self.function[store].slots;
        if !self.out.can_absorb(scalar, ExtractLane) || !self.function[store].is_plain_access() {
            return false;
        }
        let (ty, [vector, index, _]) = (self.function[scalar].ty, self.function[scalar].slots);
        let operation = match (ty.bytes(), self.function.as_constant(index).unwrap_or(0)) {
            (4, 0) => Operation::new(Form::Plain, Encoding::store(Type::F32)),
            (8, lane) => Operation::new(Form::Plain, Encoding::new(0, 1, 0x13 + 4 * lane as u8)),
            (_, lane) => Operation::new(Form::Plain, extraction(ty)).with(Immediate::byte(lane as u8)),
        };
        let (vector, place) = (self.register(vector), self.address(pointer));
        self.emit(operation, &[Role::Use.of(vector)], &place);
        true
    }

    pub(super) fn insert(&mut self, result: Register, vector: Value, element: Value, lane: u8) {
        let (ty, is_in_memory) =
            (self.function[element].ty, self.is_foldable(element) && self.function[element].opcode == Load);
        let size = super::wide_size_of(ty);
        let source = |this: &mut Self| {
            if is_in_memory { this.source(element, true) } else { Input::in_register(this.register(element)) }
        };
        let others = self.function.wide_bytes(vector).map(|bytes| &bytes[ty.bytes() as usize..]);
        let may_clear = ty.bytes() >= 4
            && (ty.is_word() || is_in_memory)
            && others.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0));
        if lane == 0 && (may_clear || self.function[vector].opcode == Undefined && (ty.bytes() >= 4 || !is_in_memory)) {
            match source(self) {
                source if ty.is_word() => _ = self.unary(Encoding::packed(1, 0x6e).sized(size), result, &source),
                source if is_in_memory => _ = self.unary(Encoding::load(ty), result, &source),
                source => self.out.copy(&[(result, source.operands[0].register)]),
            }
            return;
        }
        let operation = match ty {
            Type::F32 => (Encoding::packed(3, 0x21), Immediate::byte(lane << 4)),
            Type::F64 if lane == 1 => (Encoding::new(0, 1, 0x16), Immediate::NONE),
            Type::F64 if is_in_memory => (Encoding::new(0, 1, 0x12), Immediate::NONE),
            Type::F64 => (Encoding::load(ty), Immediate::NONE),
            _ => (by_lane([0x320, 0x1c4, 0x322, 0x322], ty).unwrap_or_default().sized(size), Immediate::byte(lane)),
        };
        let (vector, source) = (self.register(vector), source(self));
        self.binary(operation, result, vector, &source);
    }

    /// An instruction that needs no copy of its one input.
    fn shuffle_one(&mut self, result: Register, wanted: &Permutation) -> Option<()> {
        if let Some([input, _]) = wanted.operands_for(1, |byte| byte) {
            let input = self.register(input);
            self.out.alias(result, input);
            return Some(());
        }
        for (size, encoding) in [(8, Encoding::new(0xf2, 1, 0x12)), (4, Encoding::packed(2, 0x18))] {
            if let Some((input, 0)) = wanted.as_repeated(size).filter(|_| size == 8 || self.features.avx)
                && inserted_scalar(self.function, input, size, 0).is_some_and(|scalar| self.out.use_count(scalar) == 1)
                && let Some(source) = self.bytes_in_memory(input, 0, size.into())
            {
                self.unary(encoding, result, &source);
                return Some(());
            }
        }
        let words = wanted.operands_for(4, |word| wanted.lane(4, word)).map(|found| (0x66, order(wanted, 4, 0), found));
        let in_half = |half: u8| {
            let found = wanted
                .operands_for(2, |lane| if lane / 4 == half { 4 * half + wanted.lane(2, lane) % 4 } else { lane })?;
            Some((0xf2 + half, order(wanted, 2, 4 * half), found))
        };
        let (prefix, order, [input, _]) = words.or_else(|| (0..2).find_map(in_half))?;
        let source = self.source(input, true);
        let operation = Operation::new(Form::Plain, Encoding::new(prefix, 1, 0x70)).with(Immediate::byte(order));
        self.emit(operation, &[Role::Define.of(result)], &source);
        Some(())
    }

    /// Interleaving low lanes with zeros is an extension.
    fn spread(&mut self, result: Register, wanted: &Permutation) -> Option<()> {
        let (size, _, [input, _]) = wanted.as_interleaving().filter(|&(size, is_high, [_, other])| {
            size < 8 && !is_high && !self.is_wide && self.function.as_splat(other) == Some(0)
        })?;
        let source = self.bytes_in_memory(input, 0, 8).unwrap_or_else(|| Input::anywhere(self.register(input)));
        self.unary(by_lane([0x230, 0x233, 0x235, 0], Type::integer(8 * u32::from(size)))?, result, &source);
        Some(())
    }

    /// Moves the bytes of one input along, with zeros behind them.
    fn shift_bytes(&mut self, result: Register, wanted: &Permutation) -> Option<()> {
        let (start, [low, high]) = wanted.as_window()?;
        let (extension, amount, input) = match [low, high].map(|input| self.function.as_splat(input) == Some(0)) {
            [_, true] => (3, start, low),
            [true, _] => (7, 16 - start, high),
            _ => return None,
        };
        let input = self.register(input);
        self.in_place((Encoding::packed(1, 0x73).extended(extension), Immediate::byte(amount)), result, input);
        Some(())
    }

    fn shuffle_at_once(&mut self, result: Register, wanted: &Permutation) -> Option<()> {
        if self
            .shuffle_one(result, wanted)
            .or_else(|| self.spread(result, wanted))
            .or_else(|| self.shift_bytes(result, wanted))
            .is_some()
        {
            return Some(());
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
                Immediate::byte(order(wanted, 4, 0)),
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
        let inserted = || {
            let (kept, lane, input, from) = wanted.as_insertion(4).filter(|_| !self.is_wide)?;
            Some((Encoding::packed(3, 0x21), Immediate::byte(from << 6 | lane << 4), [kept, input]))
        };
        let (encoding, immediate, [left, right]) =
            interleaved().or_else(window).or_else(paired).or_else(blended).or_else(inserted)?;
        // `insertps` means something else by its immediate when the source is memory.
        let right = if encoding.opcode == 0x21 {
            Input::in_register(self.register(right))
        } else {
            self.source(right, left != right)
        };
        let left = self.register(left);
        self.binary((encoding, immediate), result, left, &right);
        Some(())
    }

    /// Moves the words of each of two inputs into place, and blends them. That takes no constants and no copies.
    fn blend_words(&mut self, result: Register, wanted: &Permutation) -> Option<()> {
        let other = wanted.inputs().nth(1)?;
        let is_taken = |word: u8| u8::from(wanted.indices(other, ZERO)[4 * usize::from(word)] != ZERO);
        let inputs = wanted.operands_for(4, |word| 4 * is_taken(word) + wanted.lane(4, word))?;
        let [left, right] = inputs.map(|input| {
            let register = self.register(input);
            if wanted.keeps(input) {
                return register;
            }
            let moved = self.vector_temporary();
            self.permute_words(moved, register, order(wanted, 4, 0));
            moved
        });
        let choice = Immediate::byte((0..4).map(|word| (3 * is_taken(word)) << (2 * word)).sum());
        self.binary((Encoding::packed(3, 0x0e), choice), result, left, &Input::anywhere(right));
        Some(())
    }

    pub(super) fn shuffle(&mut self, result: Register, value: Value) {
        let (wanted, own) = (self.out.whole_permutation(value), Permutation::of(self.function, value));
        if self.shuffle_at_once(result, &wanted).is_some()
            || wanted.inputs().count() > 1 && self.shuffle_at_once(result, &own).is_some()
        {
            return;
        }
        if self.blend_words(result, &wanted).is_some() {
            return;
        }
        let is_zero = |input: &Value| self.function.as_splat(*input) == Some(0);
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
