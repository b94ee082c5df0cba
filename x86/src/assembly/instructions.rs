//! The instructions that inline assembly may name. Arguments come source first.

use super::Argument::{self, Immediate as Number, Register};
use crate::encode::{Buffer, Encode, Source};
use crate::operation::{Arithmetic, Encoding, Immediate};
use thinweld_codegen::assembly::find;

const WITHOUT_ARGUMENTS: &[(&str, &[u8])] = &[
    ("nop", &[0x90]),
    ("pause", &[0xf3, 0x90]),
    ("int3", &[0xcc]),
    ("ud2", &[0x0f, 0x0b]),
    ("cpuid", &[0x0f, 0xa2]),
    ("rdtsc", &[0x0f, 0x31]),
    ("rdtscp", &[0x0f, 0x01, 0xf9]),
    ("xgetbv", &[0x0f, 0x01, 0xd0]),
    ("lfence", &[0x0f, 0xae, 0xe8]),
    ("mfence", &[0x0f, 0xae, 0xf0]),
    ("sfence", &[0x0f, 0xae, 0xf8]),
    ("clc", &[0xf8]),
    ("stc", &[0xf9]),
    ("cld", &[0xfc]),
    ("cltd", &[0x99]),
    ("cqto", &[0x48, 0x99]),
    ("movsb", &[0xa4]),
    ("stosb", &[0xaa]),
];

const ARITHMETIC: [(&str, Arithmetic); 8] = [
    ("add", Arithmetic::Add),
    ("or", Arithmetic::Or),
    ("adc", Arithmetic::AddWithCarry),
    ("sbb", Arithmetic::SubtractWithBorrow),
    ("and", Arithmetic::And),
    ("sub", Arithmetic::Subtract),
    ("xor", Arithmetic::Xor),
    ("cmp", Arithmetic::Compare),
];

/// With their opcode extensions.
const SHIFTS: [(&str, u8); 8] =
    [("rol", 0), ("ror", 1), ("rcl", 2), ("rcr", 3), ("shl", 4), ("sal", 4), ("shr", 5), ("sar", 7)];
const BIT_TESTS: [(&str, u8); 4] = [("bt", 4), ("bts", 5), ("btr", 6), ("btc", 7)];
const UNARY: [(&str, (u8, u8)); 8] = [
    ("inc", (0xff, 0)),
    ("dec", (0xff, 1)),
    ("not", (0xf7, 2)),
    ("neg", (0xf7, 3)),
    ("mul", (0xf7, 4)),
    ("imul", (0xf7, 5)),
    ("div", (0xf7, 6)),
    ("idiv", (0xf7, 7)),
];
/// The destination is the register field. None has a byte form.
const INTO_REGISTER: [(&str, Encoding); 7] = [
    ("lea", Encoding::LOAD_ADDRESS),
    ("imul", Encoding::new(0, 1, 0xaf)),
    ("bsf", Encoding::new(0, 1, 0xbc)),
    ("bsr", Encoding::new(0, 1, 0xbd)),
    ("tzcnt", Encoding::new(0xf3, 1, 0xbc)),
    ("lzcnt", Encoding::new(0xf3, 1, 0xbd)),
    ("popcnt", Encoding::new(0xf3, 1, 0xb8)),
];
/// The source is the register field; with their maps and opcodes.
const FROM_REGISTER: [(&str, (u8, u8)); 5] =
    [("mov", (0, 0x89)), ("test", (0, 0x85)), ("xchg", (0, 0x87)), ("xadd", (1, 0xc1)), ("cmpxchg", (1, 0xb1))];
/// By condition code, all of its names.
const CONDITIONS: [&str; 16] = [
    "o", "no", "b c nae", "ae nb nc", "e z", "ne nz", "be na", "a nbe", "s", "ns", "p pe", "np po", "l nge", "ge nl",
    "le ng", "g nle",
];
const SUFFIXES: [(&str, u8); 4] = [("b", 1), ("w", 2), ("l", 4), ("q", 8)];

fn condition(name: &str, stem: &str) -> Option<u8> {
    let name = name.strip_prefix(stem)?;
    CONDITIONS.iter().position(|names| names.split(' ').any(|other| other == name)).map(|code| code as u8)
}

fn place(argument: Argument) -> Option<Source> {
    match argument {
        Register(number, _) => Some(Source::Register(number)),
        Argument::Memory(source) => Some(source),
        _ => None,
    }
}

pub fn encode(mnemonic: &str, arguments: &[Argument], buffer: &mut Buffer) -> Option<()> {
    if arguments.is_empty() {
        return find(WITHOUT_ARGUMENTS, mnemonic).map(|bytes| buffer.raw(bytes));
    }
    let set = condition(mnemonic, "set").or_else(|| condition(mnemonic.strip_suffix('b')?, "set"));
    if let (Some(code), &[target]) = (set, arguments) {
        return place(target)
            .map(|target| buffer.extended(Encoding::new(0, 1, 0x90 + code).sized(1), target, Immediate::NONE));
    }
    let register_size =
        arguments.iter().rev().find_map(|argument| if let Register(_, size) = argument { Some(*size) } else { None });
    let suffixed = || {
        mnemonic.split_at_checked(mnemonic.len() - 1).and_then(|(stem, suffix)| Some((stem, find(&SUFFIXES, suffix)?)))
    };
    let plain = register_size.and_then(|size| sized(mnemonic, size, arguments, buffer));
    plain.or_else(|| suffixed().and_then(|(stem, size)| sized(stem, size, arguments, buffer)))
}

/// Writes nothing unless it succeeds.
fn sized(name: &str, size: u8, arguments: &[Argument], buffer: &mut Buffer) -> Option<()> {
    let shift =
        find(&SHIFTS, name).map(|extension| move |opcode| Encoding::integer(0, opcode, size).extended(extension));
    match (arguments, shift) {
        (&[target], Some(shift)) => buffer.extended(shift(0xd1), place(target)?, Immediate::NONE),
        (&[Number(amount), target], Some(shift)) => {
            buffer.extended(shift(0xc1), place(target)?, Immediate::byte(amount as u8))
        }
        (&[Register(1, 1), target], Some(shift)) => buffer.extended(shift(0xd3), place(target)?, Immediate::NONE),
        (&[Register(number, 8)], _) if name == "push" => buffer.in_opcode(Encoding::new(0, 0, 0x50), number),
        (&[Register(number, 8)], _) if name == "pop" => buffer.in_opcode(Encoding::new(0, 0, 0x58), number),
        (&[Register(number, 4..)], _) if name == "bswap" => {
            buffer.in_opcode(Encoding::new(0, 1, 0xc8).sized(size), number)
        }
        (&[target], _) => {
            let (opcode, extension) = find(&UNARY, name)?;
            buffer.extended(Encoding::integer(0, opcode, size).extended(extension), place(target)?, Immediate::NONE);
        }
        (&[Number(value), Register(number, 8)], _) if matches!(name, "mov" | "movabs") => {
            buffer.constant(number, value as u64)
        }
        (&[Number(value), target], _) => {
            let value = if size == 8 { i32::try_from(value).ok()? } else { value as i32 };
            let (encoding, immediate) = match (name, find(&BIT_TESTS, name)) {
                ("mov", _) => (Encoding::integer(0, 0xc7, size), Immediate::sized(value, size)),
                ("test", _) => (Encoding::integer(0, 0xf7, size), Immediate::sized(value, size)),
                (_, Some(extension)) => {
                    (Encoding::new(0, 1, 0xba).sized(size).extended(extension), Immediate::byte(value as u8))
                }
                _ => Encoding::arithmetic_immediate(find(&ARITHMETIC, name)?, size, value),
            };
            buffer.extended(encoding, place(target)?, immediate);
        }
        (&[source, target], _) => {
            let from_register = (find(&FROM_REGISTER, name).map(|(map, opcode)| Encoding::integer(map, opcode, size)))
                .or(find(&ARITHMETIC, name).map(|kind| Encoding::arithmetic_to_memory(kind, size)))
                .or(find(&BIT_TESTS, name).map(|extension| Encoding::new(0, 1, 0x83 + 8 * extension).sized(size)));
            match (source, target, from_register) {
                (Register(number, _), _, Some(encoding)) => buffer.plain(encoding, number, place(target)?),
                (_, Register(number, _), _) => buffer.plain(into_register(name, size)?, number, place(source)?),
                _ => return None,
            }
        }
        _ => return None,
    }
    Some(())
}

fn into_register(name: &str, size: u8) -> Option<Encoding> {
    let extension = |stem, is_signed| {
        Some(Encoding::extend(is_signed, find(&SUFFIXES, name.strip_prefix(stem)?)?, size).sized(size))
    };
    let wide = (find(&INTO_REGISTER, name).or(condition(name, "cmov").map(|code| Encoding::new(0, 1, 0x40 + code))))
        .map(|encoding| encoding.sized(size))
        .or_else(|| extension("movz", false).or_else(|| extension("movs", true)));
    match name {
        "mov" => Some(Encoding::integer(0, 0x8b, size)),
        "xchg" => Some(Encoding::integer(0, 0x87, size)),
        "test" => Some(Encoding::integer(0, 0x85, size)),
        _ => wide.filter(|_| size > 1).or(find(&ARITHMETIC, name).map(|kind| Encoding::arithmetic(kind, size))),
    }
}
