//! The physical registers, numbered as the encoding numbers them.

use thinweld_codegen::machine::{Class, Register, RegisterSet};

pub const fn general(number: u8) -> Register {
    Register::physical(Class::Integer, number)
}

pub const fn xmm(number: u8) -> Register {
    Register::physical(Class::Float, number)
}

pub const RAX: Register = general(0);
pub const RCX: Register = general(1);
pub const RDX: Register = general(2);
pub const RBX: Register = general(3);
pub const RSP: Register = general(4);
pub const RBP: Register = general(5);
pub const RSI: Register = general(6);
pub const RDI: Register = general(7);
pub const R8: Register = general(8);
pub const R9: Register = general(9);
pub const R10: Register = general(10);
pub const R11: Register = general(11);
pub const R12: Register = general(12);
pub const R13: Register = general(13);
pub const R14: Register = general(14);
pub const R15: Register = general(15);

/// In the order in which compact unwind numbers them, from one.
pub const CALLEE_SAVED: [Register; 5] = [RBX, R12, R13, R14, R15];
pub const VOLATILE_GENERAL: RegisterSet = Register::set(&[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]);
pub const ALL_XMM: RegisterSet = 0xffff * xmm(0).bit();

/// Registers that need no prefix and no saving come first. `rbp` always holds the frame pointer, as Apple's tools expect.
pub const ORDER: [&[u8]; 2] =
    [&[0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 14, 15, 12, 13], &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]];
