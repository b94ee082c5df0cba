//! NEON, CRC and cryptographic intrinsics that are one instruction, or a short run of them.

use super::float::precision;
use super::vector::{lane_field, lane_size};
use super::{Selector, Source};
use smallvec::SmallVec;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{SHORT_INPUT, SHORT_RESULT, Values};
use thinweld_ir::{Function, Type, TypeKind, Value};

/// The instruction works on all 128 bits.
const WHOLE: u32 = 1 << 30;
const UNSIGNED: u32 = 1 << 29;
/// Picks the other float instruction of a pair.
const OTHER: u32 = 1 << 23;

/// Says which type fills the size fields.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// The first operand's.
    Lanes,
    /// The result's, which is short.
    Narrow,
    /// The last operand is a constant amount, and the result's lanes are those that it counts in.
    ShiftRight,
    ShiftLeft,
    /// Across all lanes, or else by repeating the given pairwise instruction.
    Reduce(u32),
    /// Only the result's length.
    Length,
    /// None, and the operands are in integer registers.
    Integer,
    /// None. Integers go through vector registers.
    Fixed,
}

use Shape::*;

const fn same(opcode: u32) -> u32 {
    0x0e20_0400 | opcode << 11
}

const fn unary(opcode: u32) -> u32 {
    0x0e20_0800 | opcode << 12
}

const fn across(opcode: u32) -> u32 {
    0x0e30_0800 | opcode << 12
}

const fn different(opcode: u32) -> u32 {
    0x0e20_0000 | opcode << 12
}

const fn shift(opcode: u32) -> u32 {
    0x0f00_0400 | opcode << 11
}

/// Names without `aarch64.` and the family. `?` stands for `s`, or for `u` in the instruction with `UNSIGNED`. A final
/// `!` marks one whose first operand is also its destination.
#[rustfmt::skip]
const INTRINSICS: &[(&str, u32, Shape)] = &[
    ("?hadd", same(0x00), Lanes), ("?qadd", same(0x01), Lanes), ("?rhadd", same(0x02), Lanes), ("?hsub", same(0x04), Lanes),
    ("?qsub", same(0x05), Lanes), ("?shl", same(0x08), Lanes), ("?qshl", same(0x09), Lanes), ("?rshl", same(0x0a), Lanes),
    ("?qrshl", same(0x0b), Lanes), ("?max", same(0x0c), Lanes), ("?min", same(0x0d), Lanes), ("?abd", same(0x0e), Lanes),
    ("?maxp", same(0x14), Lanes), ("?minp", same(0x15), Lanes), ("addp", same(0x17), Lanes),
    ("sqdmulh", same(0x16), Lanes), ("sqrdmulh", same(0x16) | UNSIGNED, Lanes), ("pmul", same(0x13) | UNSIGNED, Lanes),
    ("sqrdmlah!", 0x2e00_8400, Lanes), ("sqrdmlsh!", 0x2e00_8c00, Lanes),
    ("fmaxnm", same(0x18), Lanes), ("fminnm", same(0x18) | OTHER, Lanes), ("fmulx", same(0x1b), Lanes),
    ("fmax", same(0x1e), Lanes), ("fmin", same(0x1e) | OTHER, Lanes),
    ("frecps", same(0x1f), Lanes), ("frsqrts", same(0x1f) | OTHER, Lanes),
    ("fmaxnmp", same(0x18) | UNSIGNED, Lanes), ("fminnmp", same(0x18) | UNSIGNED | OTHER, Lanes),
    ("faddp", same(0x1a) | UNSIGNED, Lanes), ("fabd", same(0x1a) | UNSIGNED | OTHER, Lanes),
    ("facge", same(0x1d) | UNSIGNED, Lanes), ("facgt", same(0x1d) | UNSIGNED | OTHER, Lanes),
    ("fmaxp", same(0x1e) | UNSIGNED, Lanes), ("fminp", same(0x1e) | UNSIGNED | OTHER, Lanes),
    ("?addlp", unary(0x02), Lanes), ("suqadd!", unary(0x03), Lanes), ("usqadd!", unary(0x03) | UNSIGNED, Lanes),
    ("cls", unary(0x04), Lanes), ("sqabs", unary(0x07), Lanes), ("sqneg", unary(0x07) | UNSIGNED, Lanes),
    ("abs", unary(0x0b), Lanes), ("?qxtn", unary(0x14), Narrow), ("sqxtun", unary(0x12) | UNSIGNED, Narrow),
    ("fcvtn?", unary(0x1a), Lanes), ("fcvtp?", unary(0x1a) | OTHER, Lanes), ("fcvtm?", unary(0x1b), Lanes),
    ("fcvtz?", unary(0x1b) | OTHER, Lanes), ("fcvta?", unary(0x1c), Lanes),
    ("frecpe", unary(0x1d) | OTHER, Lanes), ("frsqrte", unary(0x1d) | UNSIGNED | OTHER, Lanes),
    ("urecpe", unary(0x1c), Lanes), ("ursqrte", unary(0x1c) | UNSIGNED, Lanes),
    ("vcvtfp2hf", unary(0x16), Fixed), ("vcvthf2fp", unary(0x17), Fixed),
    ("?addlv", across(0x03), Reduce(unary(0x02))), ("?maxv", across(0x0a), Reduce(same(0x14))),
    ("?minv", across(0x1a), Reduce(same(0x15))),
    ("saddv", across(0x1b), Reduce(same(0x17))), ("uaddv", across(0x1b), Reduce(same(0x17))),
    ("faddv", UNSIGNED, Reduce(same(0x1a))), ("fmaxv", UNSIGNED, Reduce(same(0x1e))), ("fminv", UNSIGNED, Reduce(same(0x1e) | OTHER)),
    ("fmaxnmv", UNSIGNED, Reduce(same(0x18))), ("fminnmv", UNSIGNED, Reduce(same(0x18) | OTHER)),
    ("?mull", different(0xc), Lanes), ("sqdmull", different(0xd), Lanes), ("pmull", different(0xe), Lanes),
    ("raddhn", different(0x4) | UNSIGNED, Narrow), ("rsubhn", different(0x6) | UNSIGNED, Narrow),
    ("sqshrun", shift(0x10) | UNSIGNED, ShiftRight), ("rshrn", shift(0x11), ShiftRight),
    ("sqrshrun", shift(0x11) | UNSIGNED, ShiftRight), ("?qshrn", shift(0x12), ShiftRight), ("?qrshrn", shift(0x13), ShiftRight),
    ("vsri!", shift(0x08) | UNSIGNED, ShiftRight), ("vsli!", shift(0x0a) | UNSIGNED, ShiftLeft),
    ("sqshlu", shift(0x0c) | UNSIGNED, ShiftLeft),
    ("vcvtfx?2fp", shift(0x1c), ShiftRight), ("vcvtfp2fx?", shift(0x1f), ShiftRight),
    ("?dot!", 0x0e80_9400, Length), ("tbl1", 0x0e00_0000, Length), ("tbx1!", 0x0e00_1000, Length),
    ("pmull64", 0x0ee0_e000, Fixed),
    ("aese!", 0x4e28_4800, Fixed), ("aesd!", 0x4e28_5800, Fixed), ("aesmc", 0x4e28_6800, Fixed), ("aesimc", 0x4e28_7800, Fixed),
    ("sha1c!", 0x5e00_0000, Fixed), ("sha1p!", 0x5e00_1000, Fixed), ("sha1m!", 0x5e00_2000, Fixed), ("sha1h", 0x5e28_0800, Fixed),
    ("sha1su0!", 0x5e00_3000, Fixed), ("sha1su1!", 0x5e28_1800, Fixed),
    ("sha256h!", 0x5e00_4000, Fixed), ("sha256h2!", 0x5e00_5000, Fixed),
    ("sha256su0!", 0x5e28_2800, Fixed), ("sha256su1!", 0x5e00_6000, Fixed),
    ("sha512h!", 0xce60_8000, Fixed), ("sha512h2!", 0xce60_8400, Fixed),
    ("sha512su0!", 0xcec0_8000, Fixed), ("sha512su1!", 0xce60_8800, Fixed), ("rax1", 0xce60_8c00, Fixed),
    ("eor3s", 0xce00_0000, Fixed), ("eor3u", 0xce00_0000, Fixed), ("bcaxs", 0xce20_0000, Fixed), ("bcaxu", 0xce20_0000, Fixed),
    ("crc32b", 0x1ac0_4000, Integer), ("crc32h", 0x1ac0_4400, Integer), ("crc32w", 0x1ac0_4800, Integer), ("crc32x", 0x9ac0_4c00, Integer),
    ("crc32cb", 0x1ac0_5000, Integer), ("crc32ch", 0x1ac0_5400, Integer), ("crc32cw", 0x1ac0_5800, Integer), ("crc32cx", 0x9ac0_5c00, Integer),
];

/// The word, its shape, and whether the first operand is the destination.
fn find(function: &Function, value: Value) -> Option<(u32, Shape, bool)> {
    let name = function.intrinsic_name(value).strip_prefix("aarch64.")?;
    let name = name.strip_prefix("neon.").or(name.strip_prefix("crypto.")).unwrap_or(name);
    INTRINSICS.iter().find_map(|&(pattern, word, shape)| {
        let stem = pattern.trim_end_matches('!');
        let sign = match stem.split_once('?') {
            Some((before, after)) => ["s", "u"]
                .iter()
                .position(|&sign| name.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)) == Some(sign))?,
            None => (stem == name).then_some(0)?,
        };
        Some((word | (sign as u32 * UNSIGNED), shape, stem != pattern))
    })
}

pub fn supports(function: &Function, value: Value) -> bool {
    let (ty, input) = (function[value].ty, function[function[value].slots[0]].ty);
    let is_half = |ty: Type| ty.element().is_float() && ty.element_bits() < 32;
    // Scalar forms are other instructions.
    find(function, value).is_some_and(|(_, shape, _)| {
        !is_half(ty)
            && !is_half(input)
            && (matches!(shape, Integer | Fixed) || input.is_vector() && (ty.is_vector() || matches!(shape, Reduce(_))))
    })
}

fn size_fields(ty: Type) -> u32 {
    if ty.kind() == TypeKind::Float { precision(ty) } else { lane_size(ty) }
}

impl Selector<'_, '_> {
    pub(super) fn intrinsic(&mut self, value: Value) {
        let Some((word, shape, is_tied)) = find(self.function, value) else { return };
        let instruction = &self.function[value];
        let (ty, input, result) = (instruction.ty, self.function[instruction.slots[0]].ty, self.out.register(value));
        // One lane of 64 bits has no short form, but a spare lane does no harm.
        let length =
            |flag, ty: Type| if instruction.flags.contains(flag) && ty.element_bits() < 64 { 0 } else { WHOLE };
        let mut operands: SmallVec<[Value; 3]> =
            instruction.slots.into_iter().filter(|&operand| self.function[operand].ty != Type::I1).collect();
        let mut amount = || {
            let last = operands.pop()?;
            self.function
                .as_constant(last)
                .or(self.function.wide_bytes(last).map(|lanes| lanes[0].into()))
                .map(|amount| amount as u32)
        };
        let word = match shape {
            Lanes | Reduce(_) => word | size_fields(input) | length(SHORT_INPUT, input),
            Narrow => word | lane_size(ty),
            ShiftRight => word | length(SHORT_RESULT, ty) | (2 * ty.element_bits() - amount().unwrap_or(1)) << 16,
            ShiftLeft => word | length(SHORT_RESULT, ty) | (ty.element_bits() + amount().unwrap_or(0)) << 16,
            Length => word | length(SHORT_RESULT, ty),
            Integer | Fixed => word,
        };
        let vector = Type::I8.vector(16);
        let mut registers: SmallVec<[Register; 3]> = SmallVec::new();
        for operand in operands {
            let register = self.register(operand);
            let must_move = shape != Integer && self.function[operand].ty.is_word();
            registers.push(if must_move { self.compute(0x9e67_0000, vector, &[Some(register)]) } else { register });
        }
        let sources: SmallVec<[Source; 3]> = registers.iter().copied().map(Some).collect();
        let lanes = input.lanes() >> u32::from(instruction.flags.contains(SHORT_INPUT));
        let output = if ty.is_vector() || shape == Integer { result } else { self.out.temporary(vector) };
        match shape {
            Reduce(pairwise) if lanes == 2 || input.kind() == TypeKind::Float => {
                let (step, count) = (
                    pairwise | word & (UNSIGNED | WHOLE) | size_fields(input),
                    if pairwise == unary(0x02) { 1 } else { 2 },
                );
                let halved = if lanes == 4 { Some(self.compute(step, vector, &[sources[0]; 2])) } else { sources[0] };
                self.define(step, output, &[halved; 2][..count])
            }
            _ if is_tied => self.update(word, output, registers[0], &registers[1..]),
            _ => self.define(word, output, &sources),
        };
        if output != result {
            self.take_scalar(result, output, value);
        }
    }

    /// A reduction of narrow lanes gives its result extended, by the sign that its name starts with.
    fn take_scalar(&mut self, result: Register, vector: Register, value: Value) {
        let (ty, input) = (self.function[value].ty, self.function[self.function[value].slots[0]].ty);
        let name = self.function.intrinsic_name(value);
        let lane = Type::integer(input.element_bits() << u32::from(name.ends_with("lv")));
        let word = match () {
            () if ty.is_float() => 0x5e00_0400,
            () if lane.bits() < ty.bits() && name.contains("neon.s") => 0x0e00_2c00,
            () => 0x0e00_3c00 | crate::encode::width(lane) >> 1,
        };
        self.define(word | lane_field(lane, 0), result, &[Some(vector)]);
    }
}
