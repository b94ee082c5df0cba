//! Reads the arguments of an instruction. In a template `$$` is a dollar sign.

use super::Argument;
use crate::encode::Source;
use crate::registers::{general, xmm};
use thinweld_codegen::assembly::{self, number};
use thinweld_codegen::machine::{Class, Register};

/// The register, and how many of its bytes the name means.
pub fn register_named(name: &str) -> Option<(Register, u8)> {
    const WORDS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    const BYTES: [&str; 8] = ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"];
    if let Some(number) = name.strip_prefix("xmm").or(name.strip_prefix("ymm")) {
        return number.parse().ok().filter(|&number| number < 16).map(|number| (xmm(number), 16));
    }
    let legacy = [("", BYTES, 1), ("", WORDS, 2), ("e", WORDS, 4), ("r", WORDS, 8)].into_iter().find_map(
        |(prefix, names, size)| {
            Some((names.iter().position(|&other| Some(other) == name.strip_prefix(prefix))? as u8, size))
        },
    );
    let numbered = || {
        [("b", 1), ("w", 2), ("d", 4), ("", 8)].into_iter().find_map(|(suffix, size)| {
            Some((
                name.strip_prefix('r')?.strip_suffix(suffix)?.parse().ok().filter(|number| (8..16).contains(number))?,
                size,
            ))
        })
    };
    legacy.or_else(numbered).map(|(number, size)| (general(number), size))
}

pub fn arguments(text: &str, operands: &[Argument]) -> Option<Vec<Argument>> {
    assembly::arguments(text).map(|piece| argument(piece, operands)).collect()
}

/// Rust writes these. They come destination first, and registers and numbers have no sign before them.
pub fn intel_arguments(text: &str, operands: &[Argument]) -> Option<Vec<Argument>> {
    let read = |piece: &str| match number(piece) {
        Some(value) => Some(Argument::Immediate(value)),
        None if piece.starts_with('$') => simple(piece, operands),
        None => simple(&format!("%{piece}"), operands),
    };
    let mut arguments: Vec<Argument> = assembly::arguments(text).map(read).collect::<Option<_>>()?;
    arguments.reverse();
    Some(arguments)
}

fn argument(text: &str, operands: &[Argument]) -> Option<Argument> {
    let Some((offset, inside)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) else {
        return simple(text, operands);
    };
    let mut fields = inside.split(',').map(str::trim);
    let mut register = || match fields.next().filter(|field| !field.is_empty()).map(|field| simple(field, operands)) {
        None => Some(None),
        Some(Some(Argument::Register(number, 8))) => Some(Some(number)),
        Some(_) => None,
    };
    let (base, index) = (register()?, register()?);
    let scale = fields.next().map_or(Some(1), number).filter(|scale| matches!(scale, 1 | 2 | 4 | 8))?;
    let displacement = match offset.trim() {
        "" => 0,
        offset => match simple(offset, operands) {
            Some(Argument::Immediate(value)) => value,
            _ => number(offset)?,
        },
    };
    let index = index.map(|index| (index, scale.ilog2() as u8));
    Some(Argument::Memory(Source::Memory { base, index, displacement: displacement.try_into().ok()? }))
}

fn simple(text: &str, operands: &[Argument]) -> Option<Argument> {
    if let Some(name) = text.strip_prefix('%') {
        let (register, size) = register_named(name).filter(|found| found.0.class() == Class::Integer)?;
        return Some(Argument::Register(register.number(), size));
    }
    if let Some(digits) = text.strip_prefix("$$") {
        return number(digits).map(Argument::Immediate);
    }
    let (index, modifier) = assembly::reference(text)?;
    let size =
        [("b", 1), ("w", 2), ("k", 4), ("q", 8)].into_iter().find(|entry| entry.0 == modifier).map(|entry| entry.1);
    match (*operands.get(index)?, size) {
        (Argument::Register(number, _), Some(size)) => Some(Argument::Register(number, size)),
        (operand @ Argument::Immediate(_), None) if modifier == "c" => Some(operand),
        (operand, _) => (size.is_some() || modifier.is_empty()).then_some(operand),
    }
}
