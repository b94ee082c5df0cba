//! An assembler for inline assembly in AT&T syntax: the common integer instructions, alignment and raw bytes.

mod instructions;
mod syntax;

pub use syntax::register_named;

use crate::encode::{Buffer, Source};
use crate::operation::Memory;
use anyhow::{Context, Result};
use std::sync::Arc;
use thinweld_ir::InlineAssembly;

/// One use of inline assembly.
pub struct Statement {
    pub source: Arc<InlineAssembly>,
    /// What `$0`, `$1` and so on stand for.
    pub operands: Vec<TemplateOperand>,
    /// Machine operands: an output, and the input that it starts as.
    pub ties: Vec<(usize, usize)>,
}

/// Refers to the operands of the machine instruction.
#[derive(Clone, Copy)]
pub enum TemplateOperand {
    Register { operand: usize, size: u8, is_vector: bool },
    Memory { first: usize, memory: Memory },
    Immediate(i64),
}

#[derive(Clone, Copy)]
pub enum Argument {
    /// A general register and its size.
    Register(u8, u8),
    Vector,
    Memory(Source),
    Immediate(i64),
}

impl TemplateOperand {
    /// `source` gives the place of the machine operands from an index on.
    pub fn place(&self, source: impl Fn(Option<Memory>, usize) -> Source) -> Argument {
        match *self {
            TemplateOperand::Register { operand, size, is_vector } => match source(None, operand) {
                Source::Register(number) if !is_vector => Argument::Register(number, size),
                _ => Argument::Vector,
            },
            TemplateOperand::Memory { first, memory } => Argument::Memory(source(Some(memory), first)),
            TemplateOperand::Immediate(value) => Argument::Immediate(value),
        }
    }
}

pub fn assemble(template: &str, operands: &[Argument], buffer: &mut Buffer) -> Result<()> {
    for line in syntax::statements(template) {
        statement(&line, operands, buffer).with_context(|| format!("the inline assembly `{line}` is not supported"))?;
    }
    Ok(())
}

fn statement(line: &str, operands: &[Argument], buffer: &mut Buffer) -> Option<()> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let numbers = || rest.split(',').map(syntax::number);
    match word {
        "" => {}
        "lock" | "rep" | "repe" | "repz" => {
            buffer.raw(&[if word == "lock" { 0xf0 } else { 0xf3 }]);
            statement(rest.trim(), operands, buffer)?;
        }
        ".p2align" | ".align" | ".balign" => {
            let amount = u32::try_from(numbers().next()??).ok()?;
            let alignment = if word == ".balign" { amount } else { 1_u32.checked_shl(amount)? };
            let most = numbers().nth(2).flatten().map_or(alignment, |most| most as u32);
            (alignment.is_power_of_two() && alignment <= 4096).then(|| buffer.align(alignment, most))?;
        }
        ".byte" => buffer.raw(&numbers().map(|byte| Some(byte? as u8)).collect::<Option<Vec<u8>>>()?),
        _ => instructions::encode(&word.to_ascii_lowercase(), &syntax::arguments(rest, operands)?, buffer)?,
    }
    Some(())
}

#[cfg(test)]
mod tests;
