//! Darwin's x86-64 calling convention, below the level at which clang has already split structures.

use crate::registers::*;
use thinweld_codegen::machine::{Register, RegisterFile, RegisterSet};
use thinweld_codegen::selection::{Arguments, Passing, Results, dedicated_register, given_up, struct_return};
use thinweld_ir::{Convention, Parameter, ParameterFlags, Signature, Type};

pub const INTEGER_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const FLOAT_ARGUMENTS: u8 = 8;
pub const CALL_CLOBBERS: RegisterSet = VOLATILE_GENERAL | ALL_XMM;

const DEDICATED: [Register; 4] = [R13, R14, R12, R10];

/// While a vector of 256 bits is not crossing a call, its upper half is in this register.
pub fn upper_half(low: Register) -> Register {
    xmm(8 + low.number())
}

fn is_swift(signature: &Signature) -> bool {
    matches!(signature.convention, Convention::Swift | Convention::SwiftTail)
}

/// The parameter whose value a function leaves in `rax`.
pub fn returned_address(signature: &Signature) -> Option<usize> {
    struct_return(signature).filter(|_| !is_swift(signature))
}

/// A bit for each register that carries a vector of 256 bits.
fn wide_registers(list: &[Parameter], places: impl Iterator<Item = Option<Register>>) -> u8 {
    let wide =
        list.iter().zip(places).filter(|(parameter, _)| parameter.flags.contains(ParameterFlags::STARTS_WIDE_VECTOR));
    wide.filter_map(|(_, register)| register).fold(0, |bits, register| bits | 1 << register.number())
}

pub fn wide_arguments(signature: &Signature, arguments: &Arguments) -> u8 {
    let register = |place: &Passing| if let Passing::Register(register) = *place { Some(register) } else { None };
    wide_registers(&signature.parameters, arguments.places.iter().map(register))
}

pub fn wide_results(signature: &Signature) -> u8 {
    wide_registers(&signature.results, results(signature).into_iter().flatten())
}

pub fn arguments(signature: &Signature) -> Arguments {
    let mut arguments = Arguments::default();
    let (mut pair_on_stack, mut follows_low_half) = (false, false);
    for parameter in &signature.parameters {
        let starts_pair = parameter.flags.contains(ParameterFlags::STARTS_PAIR);
        let free = INTEGER_ARGUMENTS.len() - arguments.integer_registers as usize;
        let is_wide = parameter.flags.contains(ParameterFlags::STARTS_WIDE_VECTOR);
        let place = if std::mem::replace(&mut follows_low_half, is_wide) {
            match arguments.places.last() {
                Some(&Passing::Register(low)) => Passing::Register(upper_half(low)),
                _ => arguments.on_stack(16, 16),
            }
        } else if is_wide && (arguments.float_registers == FLOAT_ARGUMENTS || signature.variadic_from.is_some()) {
            arguments.on_stack(16, 32)
        } else if let Some(register) = dedicated_register(parameter, DEDICATED) {
            Passing::Register(register)
        } else if parameter.flags.contains(ParameterFlags::STRUCT_RETURN) && is_swift(signature) {
            Passing::Register(RAX)
        } else if parameter.flags.contains(ParameterFlags::BY_VALUE) {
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
    if signature.convention == Convention::SwiftTail {
        // With the return address it is a multiple of 16, so a tail call keeps the stack aligned.
        arguments.popped_bytes = (arguments.stack_bytes + 8).next_multiple_of(16) - 8;
    }
    arguments
}

/// A result without a register is on the x87 stack.
pub fn results(signature: &Signature) -> Option<Results> {
    let (mut integers, mut floats) =
        ([RAX, RDX, RCX, R8].into_iter().take(3 + usize::from(is_swift(signature))), (0..4).map(xmm));
    let mut low_half = None;
    let place = |result: &Parameter| {
        let register = match result.ty {
            Type::F80 => return Some(None),
            _ if let Some(register) = low_half.take().map(upper_half).or(dedicated_register(result, DEDICATED)) => {
                register
            }
            ty if ty.is_word() => integers.next()?,
            // Only two scalars come back in SSE registers, except in Swift.
            Type::F32 | Type::F64 if !is_swift(signature) && floats.len() <= 2 => return floats.next().map(|_| None),
            _ => floats.next()?,
        };
        low_half = result.flags.contains(ParameterFlags::STARTS_WIDE_VECTOR).then_some(register);
        Some(Some(register))
    };
    signature.results.iter().map(place).collect()
}

pub fn register_file(signature: &Signature) -> RegisterFile {
    RegisterFile { order: ORDER, preserved: preserved(signature), narrow: 0, linking: 0 }
}

/// What a function with this signature must leave as it found it. Callers rely on no more than the C convention.
pub fn preserved(signature: &Signature) -> RegisterSet {
    let extra = match signature.convention {
        Convention::C | Convention::Swift | Convention::SwiftTail => {
            return Register::set(&CALLEE_SAVED) & !given_up(signature, DEDICATED);
        }
        Convention::PreserveAll => VOLATILE_GENERAL & !R11.bit() | ALL_XMM,
        Convention::FastThreadLocal => VOLATILE_GENERAL & !Register::set(&[RAX, RDI]),
        Convention::PreserveMost => VOLATILE_GENERAL & !R11.bit(),
    };
    let results = results(signature).unwrap_or_default();
    results.iter().flatten().fold(extra | Register::set(&CALLEE_SAVED), |set, register| set & !register.bit())
}
