//! An assembler for inline assembly in AT&T syntax, or in Intel's without addresses: the common integer instructions.

mod instructions;
mod syntax;
#[cfg(test)]
mod tests;

pub use syntax::register_named;

use crate::encode::{Buffer, Source};
use anyhow::Result;
use thinweld_codegen::assembly::{self, Dialect};

#[derive(Clone, Copy)]
pub enum Argument {
    /// A general register and its size.
    Register(u8, u8),
    Vector,
    Memory(Source),
    Immediate(i64),
}

pub fn assemble(template: &str, operands: &[Argument], buffer: &mut Buffer) -> Result<()> {
    let intel = template.strip_prefix(".intel_syntax\n");
    let arguments = if intel.is_some() { syntax::intel_arguments } else { syntax::arguments };
    assembly::assemble(
        intel.unwrap_or(template),
        &Dialect { comments: &["#"], separator: ";" },
        buffer,
        |buffer, word, rest| {
            let prefix = assembly::find(&[("lock", 0xf0), ("rep", 0xf3), ("repe", 0xf3), ("repz", 0xf3)], word);
            buffer.bytes.extend(prefix);
            match if prefix.is_some() { assembly::first_word(rest) } else { (word, rest) } {
                ("", _) => Some(()),
                (word, rest) => instructions::encode(word, &arguments(rest, operands)?, buffer),
            }
        },
    )
}
