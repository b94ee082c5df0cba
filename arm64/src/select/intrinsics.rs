//! NEON, CRC and cryptographic intrinsics that are one instruction, or a short run of them.
//!
//! An intrinsic is spelled out as assembly, with its types as the shapes of its registers and zero as their numbers.
//! The assembler then gives its word, or says that there is no such form.

use super::vector::{WHOLE, lane_field};
use super::{Selector, Source};
use crate::assembly::word;
use smallvec::SmallVec;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{SHORT_INPUT, SHORT_RESULT, Values};
use thinweld_ir::{Function, Type, Value};

const FROM_INTEGER_REGISTER: u32 = 0x9e67_0000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Plain,
    /// The first operand is also the destination.
    Tied,
    /// Across all lanes, or else by repeating the pairwise instruction.
    Reduce(&'static str),
    /// Integers are in integer registers. Otherwise they go through vector registers.
    Integer,
}

use Shape::*;

/// Names without `aarch64.` and the family, and their assembly. In a name `?` is `s` or `u`. In the assembly it is the
/// same letter, `@` is the name, `*` the result and the operands that are left, and `#` the last operand, a constant.
#[rustfmt::skip]
const INTRINSICS: &[(&str, &str, Shape)] = &[
    ("?hadd ?qadd ?rhadd ?hsub ?qsub ?shl ?qshl ?rshl ?qrshl ?max ?min ?abd ?maxp ?minp addp sqdmulh sqrdmulh pmul", "@ *", Plain),
    ("fmaxnm fminnm fmulx fmax fmin frecps frsqrts fmaxnmp fminnmp faddp fabd facge facgt fmaxp fminp", "@ *", Plain),
    ("?addlp sqabs sqneg abs ?qxtn sqxtun ?mull sqdmull pmull addhn subhn raddhn rsubhn urecpe ursqrte", "@ *", Plain),
    ("frecpe frecpx frsqrte frint32x frint32z frint64x frint64z fcvtxn aesmc aesimc sha1h rax1", "@ *", Plain),
    ("cls", "@ *", Integer), ("cls64", "cls x0, x0", Integer),
    ("fcvtn? fcvtp? fcvtm? fcvtz? fcvta? fjcvtzs ?div crc32b crc32h crc32w crc32x crc32cb crc32ch crc32cw crc32cx", "@ *", Integer),
    ("sqrdmlah sqrdmlsh suqadd usqadd ?dot usdot ?mmla usmmla bfdot bfmmla bfmlalb bfmlalt", "@ *", Tied),
    ("aese aesd sha1su0 sha1su1 sha256su0 sha256su1 sha512su0 sha512su1", "@ *", Tied),
    ("fmlal fmlal2 fmlsl fmlsl2", "@ v0.2s, v0.2h, v0.2h|@ v0.4s, v0.4h, v0.4h", Tied),
    ("sqshrun rshrn sqrshrun ?qshrn ?qrshrn sqshlu xar", "@ *, #", Plain),
    ("vsri", "sri *, #", Tied), ("vsli", "sli *, #", Tied),
    ("vcvtfx?2fp", "?cvtf *, #", Integer), ("vcvtfp2fx?", "fcvtz? *, #", Integer),
    ("bfcvt", "@ *", Plain), ("bfcvtn", "@ v0.4h, v0.4s", Plain), ("bfcvtn2", "@ v0.8h, v0.4s", Tied),
    ("vcvtfp2hf", "fcvtn *", Plain), ("vcvthf2fp", "fcvtl *", Plain),
    ("scalar.?qxtn", "?qxtn *", Plain), ("scalar.sqxtun", "sqxtun *", Plain), ("sqdmulls.scalar", "sqdmull *", Plain),
    ("vcadd.rot90", "fcadd *, 90", Plain), ("vcadd.rot270", "fcadd *, 270", Plain),
    ("vcmla.rot0", "fcmla *, 0", Tied), ("vcmla.rot90", "fcmla *, 90", Tied),
    ("vcmla.rot180", "fcmla *, 180", Tied), ("vcmla.rot270", "fcmla *, 270", Tied),
    ("?addlv", "@ *", Reduce("?addlp")), ("?addv", "addv *", Reduce("addp")), ("faddv", "@ *", Reduce("faddp")),
    ("?maxv", "@ *", Reduce("?maxp")), ("?minv", "@ *", Reduce("?minp")),
    ("fmaxv", "@ *", Reduce("fmaxp")), ("fminv", "@ *", Reduce("fminp")),
    ("fmaxnmv", "@ *", Reduce("fmaxnmp")), ("fminnmv", "@ *", Reduce("fminnmp")),
    ("tbl1", "tbl v0.8b, {v0.16b}, v0.8b|tbl v0.16b, {v0.16b}, v0.16b", Plain),
    ("tbx1", "tbx v0.8b, {v0.16b}, v0.8b|tbx v0.16b, {v0.16b}, v0.16b", Tied),
    ("pmull64", "pmull v0.1q, v0.1d, v0.1d", Plain),
    ("sha1c sha1p sha1m", "@ q0, s0, v0.4s", Tied), ("sha256h sha256h2", "@ q0, q0, v0.4s", Tied),
    ("sha512h sha512h2", "@ q0, q0, v0.2d", Tied),
    ("eor3?", "eor3 v0.16b, v0.16b, v0.16b, v0.16b", Plain), ("bcax?", "bcax v0.16b, v0.16b, v0.16b, v0.16b", Plain),
];

struct Plan {
    word: u32,
    shape: Shape,
    operands: SmallVec<[Value; 3]>,
    /// How often a pairwise instruction is applied.
    rounds: u32,
}

fn scalar_name(bits: u32) -> Option<String> {
    Some(format!("{}0", ["b", "h", "s", "d"].get((bits.ilog2() as usize).checked_sub(3)?)?))
}

fn register_name(ty: Type, is_short: bool, shape: Shape) -> Option<String> {
    let (bits, scalar) = (ty.element_bits(), scalar_name(ty.element_bits())?);
    Some(match ty.is_vector() {
        true => format!("v0.{}{}", if is_short { 64 } else { 128 } / bits, &scalar[..1]),
        // An integer of 16 bits stands for a float.
        false if shape == Integer && ty.is_word() && bits > 16 => if bits == 64 { "x0" } else { "w0" }.into(),
        false => scalar,
    })
}

fn plan(function: &Function, value: Value) -> Option<Plan> {
    let name = function.intrinsic_name(value).strip_prefix("aarch64.")?;
    let name = ["neon.", "crypto.", "sisd."].iter().find_map(|family| name.strip_prefix(family)).unwrap_or(name);
    let sign = |pattern: &str| match pattern.split_once('?') {
        Some((before, after)) => {
            name.strip_prefix(before)?.strip_suffix(after).filter(|sign| matches!(*sign, "s" | "u"))
        }
        None => (pattern == name).then_some(""),
    };
    let (sign, text, shape) =
        INTRINSICS.iter().find_map(|&(names, text, shape)| Some((names.split(' ').find_map(sign)?, text, shape)))?;
    let instruction = &function[value];
    let (ty, input) = (instruction.ty, function[instruction.slots[0]].ty);
    let [has_short_result, has_short_input] = [SHORT_RESULT, SHORT_INPUT].map(|flag| instruction.flags.contains(flag));
    let mut operands: SmallVec<[Value; 3]> =
        instruction.slots.into_iter().filter(|&operand| function[operand].ty != Type::I1).collect();
    // Of two spellings, the first is for a short result.
    let text = text.split_once('|').map_or(text, |(short, whole)| if has_short_result { short } else { whole });
    let mut text = text.replace('@', name).replace('?', sign);
    if text.contains('#') {
        let last = operands.pop()?;
        let amount = function.as_constant(last).or(function.wide_bytes(last).map(|lanes| lanes[0].into()))?;
        text = text.replace('#', &amount.to_string());
    }
    // One lane of 64 bits mostly has no short form, but a spare lane does no harm.
    let is_short = |is_short: bool, ty: Type| is_short && ty.element_bits() < 64;
    if let Reduce(pairwise) = shape {
        let (lanes, is_long) = (input.lanes() >> u32::from(has_short_input), name.ends_with("lv"));
        let source = register_name(input, has_short_input, shape)?;
        let result = scalar_name(input.element_bits() << u32::from(is_long))?;
        let across = word(&text.replace('*', &format!("{result}, {source}"))).filter(|_| lanes > 2);
        let pairs = if is_long { format!("v0.1d, {source}") } else { [source.as_str(); 3].join(", ") };
        let word = across.or_else(|| word(&format!("{} {pairs}", pairwise.replace('?', sign))))?;
        let is_once = across.is_some() || is_long;
        return Some(Plan { word, shape, operands, rounds: if is_once { 0 } else { lanes.ilog2() } });
    }
    // Further operands have the length of the first.
    let names = operands[usize::from(shape == Tied)..]
        .iter()
        .map(|&operand| register_name(function[operand].ty, is_short(has_short_input, function[operand].ty), shape));
    let mut names: Vec<String> = names.collect::<Option<_>>()?;
    // The outcome of a comparison has the size of what is compared.
    let ty = if name.starts_with("fac") { input } else { ty };
    let is_lengthened = name.ends_with("addlp");
    names.insert(0, register_name(ty, is_short(has_short_result, ty) || is_lengthened && has_short_result, shape)?);
    Some(Plan { word: word(&text.replace('*', &names.join(", ")))?, shape, operands, rounds: 0 })
}

pub fn supports(function: &Function, value: Value) -> bool {
    plan(function, value).is_some()
}

/// For an intrinsic that narrows lanes: the form that fills the high half of its destination, and its sources.
pub fn into_high_half(function: &Function, value: Value) -> Option<(u32, SmallVec<[Value; 3]>)> {
    let instruction = &function[value];
    let narrows = instruction.opcode == thinweld_ir::Opcode::Intrinsic
        && instruction.flags == SHORT_RESULT
        && function[instruction.slots[0]].ty.is_vector()
        && function[instruction.slots[0]].ty.element_bits() == 2 * instruction.ty.element_bits();
    narrows
        .then(|| plan(function, value))?
        .filter(|plan| plan.shape == Plain)
        .map(|plan| (plan.word | WHOLE, plan.operands))
}

impl Selector<'_, '_> {
    pub(super) fn intrinsic(&mut self, value: Value) {
        let Some(Plan { word, shape, operands, rounds }) = plan(self.function, value) else { return };
        let (ty, result, vector) = (self.function[value].ty, self.out.register(value), Type::I8.vector(16));
        let must_move = |ty: Type| ty.is_word() && (shape != Integer || ty.bits() <= 16);
        let mut registers: SmallVec<[Register; 3]> = SmallVec::new();
        for operand in operands {
            let register = self.register(operand);
            let is_moved = must_move(self.function[operand].ty);
            registers.push(if is_moved {
                self.compute(FROM_INTEGER_REGISTER, vector, &[Some(register)])
            } else {
                register
            });
        }
        let sources: SmallVec<[Source; 3]> = registers.iter().copied().map(Some).collect();
        let output = if must_move(ty) { self.out.temporary(vector) } else { result };
        if rounds > 0 {
            let halved = (1..rounds).fold(sources[0], |whole, _| Some(self.compute(word, vector, &[whole; 2])));
            self.define(word, output, &[halved; 2]);
        } else if shape == Tied {
            self.update(word, output, registers[0], &registers[1..]);
        } else {
            self.define(word, output, &sources);
        }
        if output != result {
            self.take_integer(result, output, value, matches!(shape, Reduce(_)));
        }
    }

    /// A reduction of narrow lanes gives its result extended, by the sign that its name starts with.
    fn take_integer(&mut self, result: Register, vector: Register, value: Value, is_reduction: bool) {
        let (ty, input) = (self.function[value].ty, self.function[self.function[value].slots[0]].ty);
        let name = self.function.intrinsic_name(value);
        let lane =
            if is_reduction { Type::integer(input.element_bits() << u32::from(name.ends_with("lv"))) } else { ty };
        let is_signed = lane.bits() < ty.bits() && name.contains("neon.s");
        let word = if is_signed { 0x0e00_2c00 } else { 0x0e00_3c00 | crate::encode::width(lane) >> 1 };
        self.define(word | lane_field(lane, 0), result, &[Some(vector)]);
    }
}
