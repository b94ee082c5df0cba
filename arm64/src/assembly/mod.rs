//! An assembler for inline assembly: the common integer instructions, barriers and system registers.

use crate::convention::{v, x};
use crate::encode::*;
use anyhow::Result;
use thinweld_codegen::assembly::{self, Dialect, find};
use thinweld_codegen::machine::{Class, Register};
use thinweld_ir::Type;

#[derive(Clone, Copy)]
pub enum Argument {
    /// A general register, and `WIDE` or zero.
    Register(u32, u32),
    Memory(u32, i64),
    Number(i64),
    Vector(u32),
    /// A name that only some instructions know.
    Other,
}

const WITHOUT_ARGUMENTS: [(&str, u32); 8] = [
    ("nop", NO_OPERATION),
    ("yield", 0xd503_203f),
    ("wfe", 0xd503_205f),
    ("wfi", 0xd503_207f),
    ("sev", 0xd503_209f),
    ("csdb", 0xd503_229f),
    ("clrex", 0xd503_3f5f),
    ("isb", 0xd503_3fdf),
];
const BARRIERS: [(&str, u32); 3] = [("dsb", 0xd503_309f), ("dmb", 0xd503_30bf), ("isb", 0xd503_30df)];
const DOMAINS: [(&str, u32); 6] = [("ishld", 9), ("ishst", 10), ("ish", 11), ("ld", 13), ("st", 14), ("sy", 15)];
const SYSTEM_REGISTERS: [(&str, u32); 8] = [
    ("cntvct_el0", 0x3_e040),
    ("cntfrq_el0", 0x3_e000),
    ("tpidr_el0", 0x3_d040),
    ("tpidrro_el0", 0x3_d060),
    ("fpcr", 0x3_4400),
    ("fpsr", 0x3_4420),
    ("nzcv", 0x3_4200),
    ("dczid_el0", 0x3_00e0),
];
const ADDITIONS: [(&str, u32); 4] =
    [("add", 0), ("adds", SET_FLAGS), ("sub", SUBTRACT), ("subs", SUBTRACT | SET_FLAGS)];
const LOGICAL: [(&str, u32); 6] =
    [("and", AND), ("orr", OR), ("eor", XOR), ("ands", TEST), ("bic", AND | INVERT), ("orn", OR | INVERT)];
const SHIFTS: [(&str, Shift); 4] =
    [("lsl", Shift::Left), ("lsr", Shift::RightLogical), ("asr", Shift::RightArithmetic), ("ror", Shift::Rotate)];
/// Their registers fill the fields in order.
const PLAIN: [(&str, (u32, usize)); 13] = [
    ("rbit", (REVERSE_BITS, 2)),
    ("clz", (COUNT_LEADING_ZEROS, 2)),
    ("mul", (MULTIPLY_ADD | ZERO << 10, 3)),
    ("umulh", (MULTIPLY_HIGH_UNSIGNED, 3)),
    ("smulh", (MULTIPLY_HIGH_SIGNED, 3)),
    ("udiv", (DIVIDE_UNSIGNED, 3)),
    ("sdiv", (DIVIDE_SIGNED, 3)),
    ("adc", (0x1a00_0000, 3)),
    ("adcs", (0x3a00_0000, 3)),
    ("sbc", (0x5a00_0000, 3)),
    ("sbcs", (0x7a00_0000, 3)),
    ("madd", (MULTIPLY_ADD, 4)),
    ("msub", (MULTIPLY_ADD | MULTIPLY_SUBTRACT, 4)),
];
/// By the mnemonic and the arrangement of the first register. Their registers fill the fields in order.
const VECTOR: [(&str, (u32, usize)); 10] = [
    ("pmull.1q", (0x0ee0_e000, 3)),
    ("pmull2.1q", (0x4ee0_e000, 3)),
    ("pmull.8h", (0x0e20_e000, 3)),
    ("pmull2.8h", (0x4e20_e000, 3)),
    ("eor.16b", (0x6e20_1c00, 3)),
    ("eor3.16b", (0xce00_0000, 4)),
    ("aese.16b", (0x4e28_4800, 2)),
    ("aesd.16b", (0x4e28_5800, 2)),
    ("aesmc.16b", (0x4e28_6800, 2)),
    ("aesimc.16b", (0x4e28_7800, 2)),
];
const SELECTS: [(&str, u32); 4] =
    [("csel", 0), ("csinc", INCREMENT), ("csinv", COMPLEMENT), ("csneg", INCREMENT | COMPLEMENT)];
/// Forms that leave out a zero register: the full instruction, and where the register goes.
const SHORT_FORMS: [(&str, (&str, usize)); 6] = [
    ("cmp", ("subs", 0)),
    ("cmn", ("adds", 0)),
    ("tst", ("ands", 0)),
    ("mov", ("orr", 1)),
    ("mvn", ("orn", 1)),
    ("neg", ("sub", 1)),
];

/// The register, and `WIDE` if the name means all of it.
pub fn register_named(name: &str) -> Option<(Register, u32)> {
    let name = find(&[("fp", "x29"), ("lr", "x30"), ("xzr", "x31"), ("wzr", "w31")], name).unwrap_or(name);
    let (kind, number) = name.split_at_checked(1)?;
    let number = number.parse().ok().filter(|&number| number < 32)?;
    match kind {
        "x" => Some((x(number), WIDE)),
        "w" => Some((x(number), 0)),
        _ => "vqds".contains(kind).then_some((v(number), 0)),
    }
}

fn argument(text: &str, operands: &[Argument]) -> Option<Argument> {
    let text = text.trim_start_matches('#');
    if let Some(inside) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        return match assembly::arguments(inside).map(|part| argument(part, operands)).collect::<Option<Vec<_>>>()?[..] {
            [Argument::Register(base @ ..ZERO, WIDE)] => Some(Argument::Memory(base, 0)),
            [Argument::Register(base @ ..ZERO, WIDE), Argument::Number(offset)] => Some(Argument::Memory(base, offset)),
            _ => None,
        };
    }
    if let Some((register, _arrangement)) = text.split_once('.') {
        return argument(register, operands).filter(|register| matches!(register, Argument::Vector(_)));
    }
    if let Some((index, modifier)) = assembly::reference(text) {
        return match (*operands.get(index)?, modifier) {
            (Argument::Register(number, _), "w") => Some(Argument::Register(number, 0)),
            (Argument::Number(0), "w" | "x") => Some(Argument::Register(ZERO, if modifier == "x" { WIDE } else { 0 })),
            (operand, _) => matches!(modifier, "" | "w" | "x" | "c").then_some(operand),
        };
    }
    let register = register_named(text).map(|(register, wide)| match register.class() {
        Class::Integer => Argument::Register(register.number().into(), wide),
        _ => Argument::Vector(register.number().into()),
    });
    Some(register.or(assembly::number(text).map(Argument::Number)).unwrap_or(Argument::Other))
}

pub fn assemble(template: &str, operands: &[Argument], buffer: &mut Buffer) -> Result<()> {
    assembly::assemble(template, &Dialect { comments: &["//", ";"], separator: "%%" }, buffer, |buffer, name, rest| {
        let lowered = rest.to_ascii_lowercase();
        let texts: Vec<&str> = assembly::arguments(&lowered).collect();
        let arguments = texts.iter().map(|text| argument(text, operands)).collect::<Option<Vec<_>>>()?;
        let words = match (name, &arguments[..]) {
            ("mov", &[Argument::Register(register @ ..ZERO, wide), Argument::Number(value)]) => {
                constant(register, if wide == 0 { u64::from(value as u32) } else { value as u64 }).collect()
            }
            (_, [Argument::Vector(_), ..]) => vec![vector(name, &texts, &arguments)?],
            _ => vec![system(name, &texts, &arguments).or_else(|| integer(name, &texts, arguments))?],
        };
        words.into_iter().for_each(|word| buffer.raw(&word.to_le_bytes()));
        Some(())
    })
}

fn vector(name: &str, texts: &[&str], arguments: &[Argument]) -> Option<u32> {
    let (word, count) = find(&VECTOR, &format!("{name}.{}", texts[0].split_once('.')?.1))?;
    let numbers =
        arguments.iter().map(|argument| if let Argument::Vector(number) = argument { Some(*number) } else { None });
    Some(with_fields(word, &numbers.collect::<Option<Vec<u32>>>().filter(|numbers| numbers.len() == count)?))
}

fn system(name: &str, texts: &[&str], arguments: &[Argument]) -> Option<u32> {
    match (name, arguments) {
        (_, []) => find(&WITHOUT_ARGUMENTS, name),
        ("brk", &[Argument::Number(code @ 0..=0xffff)]) => Some(0xd420_0000 | (code as u32) << 5),
        ("mrs", &[Argument::Register(number, WIDE), _]) => {
            Some(0xd538_0000 | find(&SYSTEM_REGISTERS, texts[1])? | number)
        }
        ("msr", &[_, Argument::Register(number, WIDE)]) => {
            Some(0xd518_0000 | find(&SYSTEM_REGISTERS, texts[0])? | number)
        }
        ("prfm", &[_, Argument::Memory(base, 0)]) => {
            let kind = find(&[("pld", 0), ("pst", 16)], texts[0].get(..3)?)?
                | find(&[("l1", 0), ("l2", 2), ("l3", 4)], texts[0].get(3..5)?)?;
            Some(with_fields(0xf980_0000, &[kind | find(&[("keep", 0), ("strm", 1)], texts[0].get(5..)?)?, base]))
        }
        (_, [_]) => Some(find(&BARRIERS, name)? | find(&DOMAINS, texts[0])? << 8),
        _ => None,
    }
}

fn integer(name: &str, texts: &[&str], mut arguments: Vec<Argument>) -> Option<u32> {
    let Argument::Register(_, wide) = *arguments.first()? else { return None };
    let ty = if wide == 0 { Type::I32 } else { Type::I64 };
    let name = find(&SHORT_FORMS, name).map_or(name, |(full, position)| {
        arguments.insert(position, Argument::Register(ZERO, wide));
        full
    });
    let numbers = arguments
        .iter()
        .map_while(|argument| if let Argument::Register(number, _) = argument { Some(*number) } else { None });
    let registers: Vec<u32> = numbers.collect();
    let condition = || {
        let last = *texts.last()?;
        Condition::NAMES
            .iter()
            .position(|&other| other == find(&[("cs", "hs"), ("cc", "lo")], last).unwrap_or(last))
            .map(|code| code as u32)
    };
    let two_sources = || find(&ADDITIONS, name).map(|mode| ADD | mode).or(find(&LOGICAL, name));
    let word = match (registers.len(), &arguments[registers.len()..]) {
        (1, &[Argument::Memory(base, offset)]) => {
            return access(name, ty, offset).map(|word| with_fields(word, &[registers[0], base]));
        }
        (1, &[Argument::Memory(base, 0), Argument::Number(step @ -256..256)]) => {
            const STEPS_AFTERWARDS: u32 = 0x400;
            let unscaled = access(name, ty, -1)? & !(0x1ff << 12);
            return Some(with_fields(unscaled | STEPS_AFTERWARDS | (step as u32 & 0x1ff) << 12, &[registers[0], base]));
        }
        (3, []) if name.starts_with("crc32") => {
            let variant =
                ["b", "h", "w", "x", "cb", "ch", "cw", "cx"].iter().position(|&suffix| suffix == &name[5..])? as u32;
            0x1ac0_4000 | variant << 10 | if variant % 4 == 3 { WIDE } else { 0 }
        }
        (1, [Argument::Other]) if name == "cset" => {
            with_fields(SELECT | INCREMENT | (condition()? ^ 1) << 12, &[0, ZERO, ZERO])
        }
        (2, []) if name == "rev" => reverse_bytes(ty),
        (2, &[Argument::Number(amount)]) => match (
            find(&ADDITIONS, name),
            find(&SHIFTS, name),
            u32::try_from(amount).ok().filter(|&amount| amount < ty.bits()),
        ) {
            (Some(mode), ..) => add_immediate(amount).filter(|_| registers[1] != ZERO)? ^ mode,
            (_, Some(Shift::Left), amount) => bit_field(false, wide, 0, amount?, ty.bits() - amount?),
            (_, Some(Shift::Rotate), amount) => extract(wide, amount?) | registers[1] << 16,
            (_, Some(shift), amount) => {
                bit_field(shift == Shift::RightArithmetic, wide, amount?, 0, ty.bits() - amount?)
            }
            _ => logical_immediate(find(&LOGICAL[..4], name)? | wide | registers[0], amount as u64)?,
        },
        (3, [Argument::Other]) => match assembly::first_word(texts.last()?) {
            (_, "") => SELECT | find(&SELECTS, name)? | condition()? << 12,
            (shift, amount) => {
                let amount = assembly::number(amount.trim_start_matches('#'))
                    .filter(|&amount| (0..ty.bits().into()).contains(&amount))?;
                two_sources()? | (find(&SHIFTS, shift)? as u32) << 22 | (amount as u32) << 10
            }
        },
        (count, []) => {
            let shift = find(&SHIFTS, name).map(|shift| SHIFT_BY_REGISTER | (shift as u32) << 10);
            two_sources().or(shift).map(|word| (word, 3)).or(find(&PLAIN, name)).filter(|entry| entry.1 == count)?.0
        }
        _ => return None,
    };
    Some(with_fields(word | wide, &registers))
}

fn access(name: &str, ty: Type, offset: i64) -> Option<u32> {
    let (stem, ty) = [("b", Type::I8), ("h", Type::I16), ("", ty)]
        .into_iter()
        .find_map(|(suffix, ty)| Some((name.strip_suffix(suffix)?, ty)))?;
    let size = i64::from(ty.bytes());
    match (find(&[("ldr", load(ty)), ("str", store(ty))], stem), offset) {
        (Some(word), 0..) if offset % size == 0 && offset / size < 0x1000 => {
            Some(word | SCALED_OFFSET | ((offset / size) as u32) << 10)
        }
        (Some(word), -256..256) => Some(word | (offset as u32 & 0x1ff) << 12),
        (None, 0) => Some(find(&[("ldar", 0x08df_fc00), ("stlr", 0x089f_fc00)], stem)? | ty.bytes().ilog2() << 30),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
