//! The constraints of inline assembly, and how its operands are written.

use crate::encode::Source;
use crate::operation::{Form, Operation, RelocationKind};
use crate::registers::{general, xmm};
use thinweld_codegen::RelocationTarget;
use thinweld_codegen::assembly::find;
use thinweld_codegen::assembly::inline::{Mention, TemplateOperand};
use thinweld_codegen::machine::{Class, Location, Register};
use thinweld_codegen::selection::Placement;
use thinweld_ir::Type;

const WORDS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

/// With a size of zero, the second byte.
fn general_name(number: u8, size: u32) -> Option<String> {
    Some(match (WORDS.get(number as usize), size) {
        (Some(word), 0 | 1) if number < 4 => word.replace('x', if size == 0 { "h" } else { "l" }),
        (_, 0) => return None,
        (Some(word), 1) => format!("{word}l"),
        (Some(word), _) => format!("{}{word}", ["", "e", "r"].get(size.ilog2() as usize - 1)?),
        (None, _) => format!("r{number}{}", ["b", "w", "d", ""].get(size.ilog2() as usize)?),
    })
}

pub fn register_named(name: &str) -> Option<Register> {
    if let Some(number) = ["xmm", "ymm", "zmm"].iter().find_map(|prefix| name.strip_prefix(prefix)) {
        return number.parse().ok().filter(|&number| number < 16).map(xmm);
    }
    let is_its = |&number: &u8| [0, 1, 2, 4, 8].iter().any(|&size| general_name(number, size).as_deref() == Some(name));
    // Every statement of clang's clobbers three kinds of flags.
    (name.len() <= 4 && name != "fpsr").then(|| (0..16).find(is_its).map(general))?
}

pub fn register_class(code: &str, ty: Type) -> Option<Placement<'static>> {
    Some(match code {
        "{st}" | "{st(0)}" | "t" if ty.is_float() => Placement::Stacked(0),
        "{st(1)}" | "u" if ty.is_float() => Placement::Stacked(1),
        _ if ty == Type::F80 => return None,
        "r" | "q" | "l" | "g" | "p" | "X" if ty.is_word() => Placement::Anywhere,
        "Q" if ty.is_word() => Placement::Among(&[0, 1, 2, 3]),
        "R" if ty.is_word() => Placement::Among(&[6, 7, 0, 1, 2, 3]),
        "x" | "v" | "X" | "^Yi" | "^Yt" | "^Y2" if !ty.is_word() => Placement::Anywhere,
        "^Yz" if !ty.is_word() => Placement::Fixed(xmm(0)),
        _ => return None,
    })
}

pub fn allows_number(code: &str, number: Option<i64>) -> bool {
    let range = match code {
        "i" | "n" | "g" | "e" | "X" => i32::MIN.into()..=i32::MAX.into(),
        "I" => 0..=31,
        "J" => 0..=63,
        "K" => -128..=127,
        "L" => 255..=255,
        "M" => 0..=3,
        "N" => 0..=255,
        "O" => 0..=127,
        "Z" => 0..=i32::MAX.into(),
        _ => return false,
    };
    number.is_none_or(|number| range.contains(&number))
}

/// `source` gives the address that an operation and its operands stand for.
pub fn print(
    mut mention: Mention<Operation>,
    locations: &[Location],
    source: impl Fn(Operation, &[Location]) -> Source,
) -> Option<String> {
    let (modifier, is_intel) = (mention.modifier, mention.is_intel);
    let (sign, dollar) = if is_intel { ("", "") } else { ("%", "$") };
    let size = find(&[("h", 0), ("b", 1), ("w", 2), ("k", 4), ("q", 8)], modifier);
    let is_plain = size.is_some() || matches!(modifier, "" | "x" | "t");
    let address = |offset: String, base: Option<String>, index: Option<(String, u8)>| {
        let base = base.map(|name| format!("{sign}{name}"));
        if is_intel {
            let index = index.map(|(name, scale_log2)| format!("{name}*{}", 1 << scale_log2));
            format!("[{}]", base.into_iter().chain(index).chain([offset]).collect::<Vec<_>>().join("+"))
        } else if base.is_none() && index.is_none() {
            offset
        } else {
            let index = index.map(|(name, scale_log2)| format!(",%{name},{}", 1 << scale_log2));
            format!("{offset}({}{})", base.unwrap_or_default(), index.unwrap_or_default())
        }
    };
    let operand = match mention.operand {
        TemplateOperand::Register { operand, .. } if !matches!(locations[operand], Location::Register(_)) => {
            TemplateOperand::Memory { first: operand, address: Operation::pseudo(Form::Plain) }
        }
        other => other,
    };
    Some(match (operand, modifier) {
        (TemplateOperand::Register { operand, ty }, _) => {
            let register = locations[operand].register();
            let name = match register.class() {
                Class::Integer => general_name(register.number(), size.unwrap_or(ty.bytes()))?,
                Class::Float => format!("{}mm{}", if modifier == "t" { 'y' } else { 'x' }, register.number()),
            };
            match modifier {
                "a" => address("0".into(), Some(name), None),
                "A" if !is_intel => format!("*%{name}"),
                "V" => name,
                _ => (is_plain || modifier == "P").then(|| format!("{sign}{name}"))?,
            }
        }
        (TemplateOperand::Stacked(depth), "") => format!("{sign}st({depth})"),
        (TemplateOperand::Immediate(number), "c" | "P" | "a" | "p") => number.to_string(),
        (TemplateOperand::Immediate(number), "n") => number.wrapping_neg().to_string(),
        (TemplateOperand::Immediate(number), _) if is_plain => format!("{dollar}{number}"),
        (TemplateOperand::Symbol(place, offset), _) => {
            let name = mention.symbol(RelocationTarget::Place(place), offset);
            match modifier {
                "a" => address(name, Some("rip".into()), None),
                "c" | "P" | "p" => name,
                _ => is_plain.then(|| format!("{dollar}{name}"))?,
            }
        }
        (TemplateOperand::Memory { first, address: operation }, _) if is_plain || modifier == "H" => {
            let further = if modifier == "H" { 8 } else { 0 };
            match source(operation, &locations[first..]) {
                Source::Memory { base, index, displacement } => address(
                    (i64::from(displacement) + further).to_string(),
                    base.and_then(|base| general_name(base, 8)),
                    index.and_then(|(index, scale_log2)| Some((general_name(index, 8)?, scale_log2))),
                ),
                Source::Relative { target, kind: RelocationKind::Signed, addend } => {
                    address(mention.symbol(target, i64::from(addend) + further), Some("rip".into()), None)
                }
                _ => return None,
            }
        }
        _ => return None,
    })
}
