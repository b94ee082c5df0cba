//! What inline assembly has in common on all targets: templates, numbers and directives.

use crate::buffer::{Buffer, Jump};
use anyhow::{Context, Result};
use std::sync::Arc;
use thinweld_ir::{InlineAssembly, Type};

/// One use of inline assembly.
pub struct Statement<Operation> {
    pub source: Arc<InlineAssembly>,
    /// What `$0`, `$1` and so on stand for.
    pub operands: Vec<TemplateOperand<Operation>>,
    /// Machine operands: an output, and the input that it starts as.
    pub ties: Vec<(usize, usize)>,
}

/// Refers to the operands of the machine instruction.
#[derive(Clone, Copy)]
pub enum TemplateOperand<Operation> {
    Register { operand: usize, ty: Type },
    Memory { first: usize, address: Operation },
    Immediate(i64),
}

/// What starts a comment, and what besides a line's end separates statements.
pub struct Dialect {
    pub comments: &'static [&'static str],
    pub separator: &'static str,
}

/// Hands each statement that is no directive to `instruction`, as its first word and the rest.
pub fn assemble<J: Jump>(
    template: &str,
    dialect: &Dialect,
    buffer: &mut Buffer<J>,
    instruction: impl Fn(&mut Buffer<J>, &str, &str) -> Option<()>,
) -> Result<()> {
    // Of `$(first$|second$)`, the first is in the default syntax.
    let mut chosen = String::new();
    for (index, piece) in template.split("$(").enumerate() {
        let (alternatives, rest) = piece.split_once("$)").filter(|_| index > 0).unwrap_or(("", piece));
        chosen.extend(alternatives.split("$|").take(1).chain([rest]));
    }
    while let Some((before, after)) =
        chosen.split_once("/*").and_then(|(before, rest)| Some((before, rest.split_once("*/")?.1)))
    {
        chosen = format!("{before} {after}");
    }
    let lines = chosen
        .lines()
        .map(|line| dialect.comments.iter().fold(line, |line, start| line.split(start).next().unwrap_or(line)));
    for statement in lines.flat_map(|line| line.split(dialect.separator)).map(str::trim).filter(|text| !text.is_empty())
    {
        let (word, rest) = first_word(statement);
        let done = if word.starts_with('.') {
            directive(buffer, word, rest)
        } else {
            instruction(buffer, &word.to_ascii_lowercase(), rest)
        };
        done.with_context(|| format!("the inline assembly `{statement}` is not supported"))?;
    }
    Ok(())
}

pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

fn directive<J: Jump>(buffer: &mut Buffer<J>, word: &str, rest: &str) -> Option<()> {
    let numbers = || rest.split(',').map(number);
    let size = match word {
        ".p2align" | ".align" | ".balign" => {
            let amount = u32::try_from(numbers().next()??).ok()?;
            let alignment = if word == ".balign" { amount } else { 1_u32.checked_shl(amount)? };
            let most = numbers().nth(2).flatten().map_or(alignment, |most| most as u32);
            return (alignment.is_power_of_two() && alignment <= 4096).then(|| buffer.align(alignment, most));
        }
        ".byte" => 1,
        ".long" | ".inst" => 4,
        _ => return None,
    };
    numbers().try_for_each(|number| number.map(|number| buffer.raw(&number.to_le_bytes()[..size])))
}

pub fn number(text: &str) -> Option<i64> {
    let text = text.trim();
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = match digits.strip_prefix("0x") {
        Some(digits) => (16, digits),
        None => (if digits.starts_with('0') { 8 } else { 10 }, digits),
    };
    Some((u64::from_str_radix(digits, radix).ok()? as i64).wrapping_mul(sign))
}

/// Splits at the commas outside brackets.
pub fn arguments(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |character: char| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        character == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|piece| !piece.is_empty())
}

/// The index and the modifier of `$1` or `${1:k}`.
pub fn reference(text: &str) -> Option<(usize, &str)> {
    let inside = text.strip_prefix('$')?.trim_start_matches('{').trim_end_matches('}');
    let (index, modifier) = inside.split_once(':').unwrap_or((inside, ""));
    Some((index.parse().ok()?, modifier))
}

/// Looks a mnemonic up in a table.
pub fn find<Entry: Copy>(table: &[(&str, Entry)], name: &str) -> Option<Entry> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}
