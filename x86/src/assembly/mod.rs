//! The assembler's x86-64 instructions, in AT&T's syntax and in Intel's. `iced-x86` knows their forms and encodes them.

mod instructions;
mod names;
pub mod operands;
mod syntax;
#[cfg(test)]
mod tests;

use crate::encode::Jump;
use thinweld_codegen::assembly::{Dialect, FrameConvention};
use thinweld_codegen::buffer::Jump as _;

pub const DIALECT: Dialect = Dialect {
    comment: '#',
    separator: ";",
    word_bytes: 2,
    instruction_bytes: 1,
    subtractor: 5,
    frames: FrameConvention { register: names::frame_register, return_address: 16, stack_pointer: 7, pushed_bytes: 8 },
    pad: Jump::pad,
    encode: instructions::encode,
};
