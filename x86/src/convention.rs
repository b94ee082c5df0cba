//! Darwin's x86-64 calling convention, below the level at which clang has already split structures.

use crate::registers::*;
use thinweld_codegen::machine::{Register, RegisterFile, RegisterSet};
use thinweld_codegen::selection::{Arguments, Passing, Results};
use thinweld_ir::{Convention, Parameter, ParameterFlags, Signature, Type};

pub const INTEGER_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const FLOAT_ARGUMENTS: u8 = 8;
pub const CALL_CLOBBERS: RegisterSet = VOLATILE_GENERAL | ALL_XMM;

pub fn arguments(signature: &Signature) -> Arguments {
    let mut arguments = Arguments::default();
    let mut pair_on_stack = false;
    for parameter in &signature.parameters {
        let starts_pair = parameter.flags.contains(ParameterFlags::STARTS_PAIR);
        let free = INTEGER_ARGUMENTS.len() - arguments.integer_registers as usize;
        let place = if parameter.flags.contains(ParameterFlags::BY_VALUE) {
            arguments.on_stack(parameter.bytes.max(1), 1 << parameter.alignment_log2.clamp(3, 30))
        } else if !parameter.ty.is_word() {
            if parameter.ty == Type::F80 || arguments.float_registers == FLOAT_ARGUMENTS {
                let size = parameter.ty.bytes().next_power_of_two().max(8);
                arguments.on_stack(size, size)
            } else {
                arguments.float_registers += 1;
                Passing::Register(xmm(arguments.float_registers - 1))
            }
        } else if std::mem::take(&mut pair_on_stack) || free < 1 + usize::from(starts_pair) {
            pair_on_stack = starts_pair;
            arguments.on_stack(8, if starts_pair { 16 } else { 8 })
        } else {
            arguments.integer_registers += 1;
            Passing::Register(INTEGER_ARGUMENTS[arguments.integer_registers as usize - 1])
        };
        arguments.places.push(place);
    }
    arguments
}

/// A result without a register is on the x87 stack.
pub fn results(results: &[Parameter]) -> Option<Results> {
    let (mut integers, mut floats) = ([RAX, RDX, RCX].into_iter(), (0..4).map(xmm));
    let place = |result: &Parameter| match result.ty {
        Type::F80 => Some(None),
        ty if ty.is_word() => integers.next().map(Some),
        _ => floats.next().map(Some),
    };
    results.iter().map(place).collect()
}

pub fn register_file(signature: &Signature) -> RegisterFile {
    RegisterFile { order: ORDER, preserved: preserved(signature), narrow: 0 }
}

/// What a function with this signature must leave as it found it. Callers rely only on the C convention.
pub fn preserved(signature: &Signature) -> RegisterSet {
    let extra = match signature.convention {
        Convention::C => return Register::set(&CALLEE_SAVED),
        Convention::FastThreadLocal => VOLATILE_GENERAL & !Register::set(&[RAX, RDI]),
        Convention::PreserveMost => VOLATILE_GENERAL & !R11.bit(),
    };
    let results = results(&signature.results).unwrap_or_default();
    results.iter().flatten().fold(extra | Register::set(&CALLEE_SAVED), |set, register| set & !register.bit())
}
