//! NEON instructions that widen or narrow lanes, with the arithmetic that they can take over.

use super::Selector;
use super::vector::{UNSIGNED, VECTOR, WHOLE, lane_size};
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{Values, before_saturation, lane_range, low_half, repeated_lane, with_splat};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Opcode, Type, Value};

/// A source of which an instruction reads one half.
#[derive(Clone, Copy)]
enum Half {
    /// The low one of this register.
    Of(Value),
    /// The lanes of this constant, truncated.
    Constant(Value),
}

/// An operation on two halves that gives lanes of twice the width.
#[derive(Clone, Copy)]
pub struct Long {
    sign: u32,
    sides: [Half; 2],
}

fn as_extension(function: &Function, value: Value) -> Option<(u32, Value)> {
    let instruction = &function[value];
    let sign = if instruction.opcode == ZeroExtend { UNSIGNED } else { 0 };
    matches!(instruction.opcode, ZeroExtend | SignExtend).then_some((sign, instruction.slots[0]))
}

/// For a NEON intrinsic that has this name after its `s` or `u`: the bit that says which.
pub fn sign_of_intrinsic(function: &Function, value: Value, stem: &str) -> Option<u32> {
    let name = (function[value].opcode == Intrinsic).then(|| function.intrinsic_name(value))?;
    let sign = name.strip_prefix("aarch64.neon.")?.strip_suffix(stem)?;
    ["s", "u"].iter().position(|&other| other == sign).map(|index| index as u32 * UNSIGNED)
}

fn as_long(function: &Function, value: Value, opcode: Opcode) -> Option<Long> {
    let (instruction, [first, second, _]) = (&function[value], function[value].slots);
    let (sign, left) = as_extension(function, Some(first).filter(|_| instruction.opcode == opcode)?)?;
    let right = match as_extension(function, second) {
        Some((other, right)) => (other == sign).then_some(Half::Of(right))?,
        None => {
            let is_constant = opcode == Multiply && function[second].opcode == WideConstant;
            let fits = is_constant && lane_range(function, second).fits(instruction.ty.element_bits() / 2, sign == 0);
            fits.then_some(Half::Constant(second))?
        }
    };
    Some(Long { sign, sides: [Half::Of(left), right] })
}

fn as_long_intrinsic(function: &Function, value: Value, stem: &str) -> Option<Long> {
    let [first, second, _] = function[value].slots;
    sign_of_intrinsic(function, value, stem).map(|sign| Long { sign, sides: [first, second].map(Half::Of) })
}

pub fn as_long_product(function: &Function, value: Value) -> Option<Long> {
    as_long(function, value, Multiply).or_else(|| as_long_intrinsic(function, value, "mull"))
}

pub fn as_long_distance(function: &Function, value: Value) -> Option<Long> {
    match function[value].opcode {
        ZeroExtend => as_long_intrinsic(function, function[value].slots[0], "abd"),
        Absolute => as_long(function, function[value].slots[0], Subtract),
        _ => None,
    }
}

/// The size field of an instruction that gives or takes lanes of twice that size.
pub fn half_size(wide: Type) -> u32 {
    lane_size(wide) - (1 << 22)
}

impl Selector<'_, '_> {
    /// The bit that makes an instruction read high halves, and its sources.
    fn halves<const COUNT: usize>(&mut self, sides: [Half; COUNT]) -> (u32, [Register; COUNT]) {
        let function = self.function;
        let is_high = |side: &Half| matches!(*side, Half::Of(value) if low_half(function, value).1);
        let is_either = |side: &Half| match *side {
            Half::Of(value) => {
                repeated_lane(function, value).is_some()
                    || function.wide_bytes(value).is_some_and(|bytes| bytes[..8] == bytes[8..])
            }
            Half::Constant(_) => true,
        };
        let takes_high = sides.iter().any(|side| is_high(side) && !is_either(side))
            && sides.iter().all(|side| is_high(side) || is_either(side));
        let registers = sides.map(|side| match side {
            Half::Of(value) if is_either(&side) || is_high(&side) != takes_high => self.register(value),
            Half::Of(value) => self.register(low_half(function, value).0),
            Half::Constant(value) => {
                let size = function[value].ty.element().bytes() as usize;
                let lanes = function.wide_bytes(value).unwrap_or_default().chunks(size);
                self.vector_constant(&lanes.flat_map(|lane| &lane[..size / 2]).copied().collect::<Vec<_>>().repeat(2))
            }
        });
        (if takes_high { WHOLE } else { 0 }, registers)
    }

    /// With a `sum`, the instruction adds to that.
    pub(super) fn long(&mut self, word: u32, value: Value, long: Long, sum: Option<Value>) {
        let (bits, sum) = (long.sign | half_size(self.function[value].ty), sum.map(|sum| self.register(sum)));
        let by_lane = [(0x0e20_c000, 0x0f00_a000), (0x0e20_8000, 0x0f00_2000), (0x0e20_a000, 0x0f00_6000)]
            .into_iter()
            .find(|forms| forms.0 == word);
        let lane_in = |side: usize| match long.sides[side] {
            Half::Of(repeated) => Some((long.sides[1 - side], self.as_single_lane(repeated)?)),
            Half::Constant(_) => None,
        };
        let (word, sources) = match by_lane.and_then(|forms| Some((forms.1, (0..2).find_map(lane_in)?))) {
            Some((word, (other, lane))) => {
                let (high, [other]) = self.halves([other]);
                let (word, lane) = self.single_lane(word | bits | high, lane);
                (word, [other, lane])
            }
            None => {
                let (high, sources) = self.halves(long.sides);
                (word | bits | high, sources)
            }
        };
        self.define_or_add(word, value, sum, sources);
    }

    fn widen_half(&mut self, word: u32, value: Value, input: Value) {
        let ((high, [source]), result) = (self.halves([Half::Of(input)]), self.out.register(value));
        self.define(word | high, result, &[Some(source)]);
    }

    /// Selects an instruction that widens an operand, if there is one for the value.
    pub(super) fn widening(&mut self, value: Value) -> Option<()> {
        const SHIFT_LONG: u32 = 0x0f00_a400;
        let (function, instruction) = (self.function, &self.function[value]);
        let (opcode, ty, [first, second, _]) = (instruction.opcode, instruction.ty, instruction.slots);
        let half_bits = ty.element_bits() / 2;
        let distance = || {
            as_long_distance(function, value).filter(|_| self.out.use_count(first) == 1).map(|long| (0x0e20_7000, long))
        };
        let long = as_long_product(function, value).map(|long| (0x0e20_c000, long)).or_else(distance);
        let code = if opcode == Subtract { 0x0e20_2000 } else { 0x0e20_0000 };
        let sum =
            || [Add, Subtract].into_iter().find_map(|opcode| as_long(function, value, opcode)).map(|long| (code, long));
        if let Some((word, long)) = long.or_else(sum) {
            self.long(word, value, long, None);
            return Some(());
        }
        match opcode {
            FloatExtend => self.widen_half(0x0e61_7800, value, first),
            ShiftLeft => {
                let ((sign, input), amount) = (as_extension(function, first)?, function.as_splat(second)?);
                let word = match amount.cmp(&half_bits.into()) {
                    std::cmp::Ordering::Less => SHIFT_LONG | sign | (half_bits + amount as u32) << 16,
                    std::cmp::Ordering::Equal => 0x2e21_3800 | half_size(ty),
                    std::cmp::Ordering::Greater => return None,
                };
                self.widen_half(word, value, input);
            }
            Add | Subtract => {
                let mut orders = [(first, second), (second, first)].into_iter().take(if opcode == Add { 2 } else { 1 });
                let (wide, (sign, narrow)) =
                    orders.find_map(|(wide, other)| Some((wide, as_extension(function, other)?)))?;
                let ((high, [narrow]), wide) = (self.halves([Half::Of(narrow)]), self.register(wide));
                let result = self.out.register(value);
                self.define(code | 0x1000 | sign | high | half_size(ty), result, &[Some(wide), Some(narrow)]);
            }
            _ => self.widen_half(SHIFT_LONG | as_extension(function, value)?.0 | half_bits << 16, value, first),
        }
        Some(())
    }

    /// An instruction that truncates lanes and does more, and its sources.
    fn as_narrowing(&self, wide: Value) -> Option<(u32, Value, Option<Value>)> {
        let (function, ty) = (self.function, self.function[wide].ty);
        let bits = ty.element_bits();
        let shifted = |value: Value, opcode: Opcode| {
            let (input, amount) = with_splat(function, value, opcode).filter(|_| self.out.can_absorb(value, opcode))?;
            (1..=u64::from(bits / 2)).contains(&amount).then_some((input, amount as u32))
        };
        let saturations = [(false, 0x2e21_2800, 0x2f00_8400), (true, 0x0e21_4800, 0x0f00_9400)];
        for (is_signed, plain, shifting) in saturations {
            if let Some(input) = before_saturation(function, wide, is_signed).filter(|&input| input != wide) {
                return Some(match shifted(input, ShiftRightArithmetic) {
                    Some((input, amount)) => (shifting | (bits - amount) << 16, input, None),
                    None => (plain | half_size(ty), input, None),
                });
            }
        }
        if let Some((input, _)) =
            with_splat(function, wide, MinimumUnsigned).filter(|clamp| clamp.1 == (1 << (bits / 2)) - 1)
        {
            return Some((0x2e21_4800 | half_size(ty), input, None));
        }
        let (input, amount) = shifted(wide, ShiftRightLogical).or_else(|| shifted(wide, ShiftRightArithmetic))?;
        let [left, right, _] = function[input].slots;
        let is_sum = self.out.can_absorb(input, Add);
        Some(match amount {
            _ if is_sum && function.as_splat(right) == Some(1 << (amount - 1)) => {
                (0x0f00_8c00 | (bits - amount) << 16, left, None)
            }
            _ if amount == bits / 2 && (is_sum || self.out.can_absorb(input, Subtract)) => {
                (if is_sum { 0x0e20_4000 } else { 0x0e20_6000 } | half_size(ty), left, Some(right))
            }
            _ => (0x0f00_8400 | (bits - amount) << 16, input, None),
        })
    }

    pub(super) fn pack(&mut self, result: Register, [low, high]: [Value; 2]) {
        let (function, ty) = (self.function, self.function[low].ty);
        let tops = |value: Value| {
            let shift = [ShiftRightLogical, ShiftRightArithmetic]
                .into_iter()
                .find_map(|opcode| with_splat(function, value, opcode));
            shift.filter(|shift| shift.1 == u64::from(ty.element_bits() / 2)).map(|shift| shift.0)
        };
        let (steps, has_high) = ([low, high].map(|half| self.as_narrowing(half)), function[high].opcode != Undefined);
        let odd = tops(low).zip(tops(high));
        if has_high && (odd.is_some() || steps.contains(&None)) {
            let sources = odd.map_or([low, high], <[Value; 2]>::from).map(|half| self.source(half));
            self.define(0x4e00_1800 | u32::from(odd.is_some()) << 14 | half_size(ty), result, &sources);
            return;
        }
        let (word, first, second) = steps[0].unwrap_or((0x0e21_2800 | half_size(ty), low, None));
        let sources: Vec<_> = std::iter::once(first).chain(second).map(|source| self.source(source)).collect();
        let start = if has_high { self.out.temporary(VECTOR) } else { result };
        self.define(word, start, &sources);
        if let Some((word, first, second)) = steps[1] {
            let sources: Vec<_> = std::iter::once(first).chain(second).map(|source| self.register(source)).collect();
            self.update(word | WHOLE, result, start, &sources);
        }
    }
}
