//! The constraints of inline assembly, and how its operands are written.

use super::items::{general, register_number};
use crate::convention::{v, x};
use crate::encode::{STACK, ZERO};
use crate::operation::Operation;
use thinweld_codegen::RelocationTarget;
use thinweld_codegen::assembly::inline::{Mention, TemplateOperand};
use thinweld_codegen::machine::{Class, Location, Register};
use thinweld_codegen::selection::Placement;
use thinweld_ir::Type;

pub fn register_named(name: &str) -> Option<Register> {
    let (kind, digits) = name.split_at_checked(1)?;
    match (general(name), register_number(digits)) {
        (Some(found), _) => (found.number != ZERO).then(|| x(found.number as u8)),
        (_, Some(number)) if kind == "r" && number != ZERO => Some(x(number as u8)),
        (_, number) => number.filter(|_| "vqdshbz".contains(kind)).map(|number| v(number as u8)),
    }
}

/// DWARF's number.
pub fn frame_register(name: &str) -> Option<u8> {
    let number = |register: Register| register.number() + if register.class() == Class::Float { 64 } else { 0 };
    if name == "sp" { Some(STACK as u8) } else { register_named(name).map(number) }
}

pub fn register_class(code: &str, ty: Type) -> Option<Placement<'static>> {
    Some(match code {
        "r" | "g" | "p" | "X" if ty.is_word() => Placement::Anywhere,
        "w" | "X" if !ty.is_word() => Placement::Anywhere,
        "x" if !ty.is_word() => Placement::Among(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]),
        "y" if !ty.is_word() => Placement::Among(&[0, 1, 2, 3, 4, 5, 6, 7]),
        _ => return None,
    })
}

pub fn allows_number(code: &str, number: Option<i64>) -> bool {
    match (code, number) {
        ("i" | "n" | "I" | "J" | "K" | "L" | "M" | "N" | "X" | "z" | "Z", None) => true,
        ("i" | "n" | "g" | "I" | "X", Some(number)) => (0..4096).contains(&number),
        _ => false,
    }
}

pub fn print(mut mention: Mention<Operation>, locations: &[Location]) -> Option<String> {
    Some(match (mention.operand, mention.modifier) {
        (TemplateOperand::Register { operand, .. }, modifier) => {
            let register = locations[operand].register();
            match (register.class(), modifier, register.number()) {
                (Class::Integer, "", number) => format!("x{number}"),
                (Class::Integer, "a", number) => format!("[x{number}]"),
                (Class::Float, "", number) => format!("v{number}"),
                (Class::Integer, "w" | "x", number) | (Class::Float, "b" | "h" | "s" | "d" | "q", number) => {
                    format!("{modifier}{number}")
                }
                _ => return None,
            }
        }
        (TemplateOperand::Memory { first, .. }, "" | "a") => format!("[x{}]", locations[first].register().number()),
        (TemplateOperand::Immediate(0), modifier @ ("w" | "x")) => format!("{modifier}zr"),
        (TemplateOperand::Immediate(number), "" | "w" | "x" | "c") => number.to_string(),
        (TemplateOperand::Immediate(number), "n") => number.wrapping_neg().to_string(),
        (TemplateOperand::Symbol(place, 0), "" | "c") => mention.symbol(RelocationTarget::Place(place), 0),
        _ => return None,
    })
}
