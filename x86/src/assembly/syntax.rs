//! Reads the arguments of an instruction.

use iced_x86::Register;
use thinweld_codegen::assembly::{Assembler, Value, arguments, find, first_word};

#[derive(Clone, Copy)]
pub struct Address {
    pub segment: Register,
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub displacement: Value,
    /// In bytes, if the text gives it.
    pub size: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Register(Register),
    Memory(Address),
    Immediate(i64),
    /// Of a branch.
    Target(Value),
}

#[rustfmt::skip]
const SIZES: [(&str, usize); 9] = [
    ("byte", 1), ("word", 2), ("dword", 4), ("qword", 8), ("mmword", 8), ("tbyte", 10), ("xword", 10), ("xmmword", 16),
    ("ymmword", 32),
];

/// Destination first.
pub fn read(assembler: &mut Assembler, text: &str, is_branch: bool) -> Option<Vec<Argument>> {
    let mut list = arguments(text);
    let read = if assembler.is_intel { intel } else { att };
    if !assembler.is_intel {
        list.reverse();
    }
    list.into_iter().map(|text| read(assembler, text, is_branch)).collect()
}

fn register(text: &str, needs_sign: bool) -> Option<Register> {
    let text = text.trim();
    super::names::register(text.strip_prefix('%').or((!needs_sign).then_some(text))?)
}

/// An address that is all zeros but for the segment that the text starts with, and the rest of the text.
fn start_address(text: &str, needs_sign: bool) -> Option<(Address, &str)> {
    let (segment, rest) = match text.split_once(':') {
        Some((name, rest)) => (register(name, needs_sign).filter(|name| name.is_segment_register())?, rest.trim()),
        None => (Register::None, text),
    };
    let (base, index) = (Register::None, Register::None);
    Some((Address { segment, base, index, scale: 1, displacement: Value::of(0), size: None }, rest))
}

fn att(assembler: &mut Assembler, text: &str, is_branch: bool) -> Option<Argument> {
    let text = match text.strip_prefix('*') {
        Some(indirect) if is_branch => indirect.trim(),
        None if is_branch => return assembler.evaluate(text).map(Argument::Target),
        _ => text,
    };
    if let Some(register) = register(text, true) {
        return Some(Argument::Register(register));
    } else if let Some(number) = text.strip_prefix('$') {
        return assembler.constant(number).map(Argument::Immediate);
    }
    let (mut address, mut offset) = start_address(text, true)?;
    if let Some((before, inside)) = offset.strip_suffix(')').and_then(|text| text.rsplit_once('('))
        && inside.trim_start().starts_with(['%', ','])
    {
        let mut fields = inside.split(',').map(str::trim);
        for place in [&mut address.base, &mut address.index] {
            *place = fields.next().filter(|name| !name.is_empty()).map_or(Some(*place), |name| register(name, true))?;
        }
        address.scale = fields.next().map_or(Some(1), |scale| assembler.constant(scale))?.try_into().ok()?;
        offset = before.trim().trim_end_matches('+');
    }
    if !offset.is_empty() {
        address.displacement = assembler.evaluate(offset)?;
    }
    Some(Argument::Memory(address))
}

fn intel(assembler: &mut Assembler, text: &str, is_branch: bool) -> Option<Argument> {
    if let Some(register) = register(text, false) {
        return Some(Argument::Register(register));
    }
    let (word, after) = first_word(text);
    let size = find(&SIZES, &word.to_ascii_lowercase()).filter(|_| first_word(after).0.eq_ignore_ascii_case("ptr"));
    let text = if size.is_some() { first_word(after).1 } else { text };
    if size.is_none() && !text.contains(['[', ':']) {
        let value = assembler.evaluate_in(text, true)?;
        return if is_branch { Some(Argument::Target(value)) } else { value.constant().map(Argument::Immediate) };
    }
    let text = text
        .strip_prefix('[')
        .and_then(|inside| inside.strip_suffix(']'))
        .filter(|inside| !inside.contains('['))
        .unwrap_or(text);
    let (mut address, sum) = start_address(text, false)?;
    // The registers are taken out of the sum, and leave zeros.
    let (sum, mut rest, mut depth) = (sum.replace('[', "+").replace(']', ""), String::new(), 0);
    let is_end = |character: char| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0 && matches!(character, '+' | '-')
    };
    for piece in sum.split_inclusive(is_end) {
        let term = piece.strip_suffix(['+', '-']).unwrap_or(piece);
        let (left, right) = term.split_once('*').map_or((term, None), |(left, right)| (left, Some(right)));
        let swapped = || Some((register(right?, false)?, Some(left)));
        let Some((found, scale)) = register(left, false).map(|found| (found, right)).or_else(swapped) else {
            rest += piece;
            continue;
        };
        let is_added = rest.is_empty() || rest.ends_with('+');
        if scale.is_none() && address.base == Register::None && !found.is_vector_register() {
            address.base = Some(found).filter(|_| is_added)?;
        } else {
            address.index = Some(found).filter(|_| is_added && address.index == Register::None)?;
            address.scale = scale.map_or(Some(1), |scale| assembler.constant(scale))?.try_into().ok()?;
        }
        rest = rest + "0" + &piece[term.len()..];
    }
    if address.index == Register::RSP && address.scale == 1 {
        (address.base, address.index) = (address.index, address.base);
    }
    Some(Argument::Memory(Address { displacement: assembler.evaluate_in(&rest, true)?, size, ..address }))
}
