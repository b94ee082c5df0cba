//! Darwin's x86-64 calling convention, below the level at which clang has already split structures.

use crate::registers::*;
use smallvec::SmallVec;
use thinweld_codegen::machine::{Register, RegisterSet};
use thinweld_ir::{Convention, Function, Opcode, Parameter, ParameterFlags, Signature, TailKind, Type, Value};

pub const INTEGER_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const FLOAT_ARGUMENTS: u8 = 8;
pub const CALL_CLOBBERS: RegisterSet = VOLATILE_GENERAL | ALL_XMM;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Register(Register),
    /// An offset into the stack arguments.
    Stack(u32),
}

#[derive(Default)]
pub struct Arguments {
    pub places: SmallVec<[Passing; 8]>,
    pub integer_registers: u8,
    pub float_registers: u8,
    pub stack_bytes: u32,
}

impl Arguments {
    pub fn new(parameters: &[Parameter]) -> Arguments {
        let mut arguments = Arguments::default();
        let mut pair_on_stack = false;
        for parameter in parameters {
            let starts_pair = parameter.flags.contains(ParameterFlags::STARTS_PAIR);
            let free = INTEGER_ARGUMENTS.len() - arguments.integer_registers as usize;
            let place = if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                arguments.on_stack(parameter.bytes.max(1), 1 << parameter.alignment_log2.min(31))
            } else if !parameter.ty.is_word() {
                if parameter.ty == Type::F80 || arguments.float_registers == FLOAT_ARGUMENTS {
                    arguments.on_stack(parameter.ty.bytes(), parameter.ty.bytes().next_power_of_two())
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

    fn on_stack(&mut self, size: u32, alignment: u32) -> Passing {
        let offset = self.stack_bytes.next_multiple_of(alignment.max(8));
        self.stack_bytes = offset.saturating_add(size).min(1 << 30).next_multiple_of(8);
        Passing::Stack(offset)
    }
}

/// Per result, its register, or `None` for the x87 stack. There is no answer when they do not fit.
pub fn result_registers(results: &[Parameter]) -> Option<SmallVec<[Option<Register>; 2]>> {
    let (mut integers, mut floats) = ([RAX, RDX, RCX].into_iter(), (0..4).map(xmm));
    let place = |result: &Parameter| match result.ty {
        Type::F80 => Some(None),
        ty if ty.is_word() => integers.next().map(Some),
        _ => floats.next().map(Some),
    };
    results.iter().map(place).collect()
}

/// The parameter whose address a function hands back in `rax`.
pub fn struct_return(signature: &Signature) -> Option<usize> {
    let index =
        signature.parameters.iter().position(|parameter| parameter.flags.contains(ParameterFlags::STRUCT_RETURN));
    index.filter(|_| signature.results.is_empty())
}

/// What a function with this signature must leave as it found it. Callers rely only on the C convention.
pub fn preserved(signature: &Signature) -> RegisterSet {
    let extra = match signature.convention {
        Convention::C => return Register::set(&CALLEE_SAVED),
        Convention::FastThreadLocal => VOLATILE_GENERAL & !Register::set(&[RAX, RDI]),
        Convention::PreserveMost => VOLATILE_GENERAL & !R11.bit(),
    };
    let results = result_registers(&signature.results).unwrap_or_default();
    results.iter().flatten().fold(extra | Register::set(&CALLEE_SAVED), |set, register| set & !register.bit())
}

pub fn can_tail_call(function: &Function, call: Value) -> bool {
    let (site, own) = (function.call_site(call), &*function.signature);
    let arguments = &function.operands(call)[1..];
    let is_parameter = |value: Value, index: usize| {
        function[value].opcode == Opcode::Parameter && function[value].payload(0) as usize == index
    };
    let returns_same_struct = struct_return(own).is_none_or(|index| {
        struct_return(&site.signature).is_some_and(|theirs| is_parameter(arguments[theirs], index))
    });
    let needed = Arguments::new(&site.signature.parameters);
    // A required tail call has our own signature, so its stack arguments take the places of ours.
    let copies_in_place =
        (site.signature.parameters.iter().zip(arguments).enumerate()).all(|(index, (parameter, &argument))| {
            !parameter.flags.contains(ParameterFlags::BY_VALUE) || is_parameter(argument, index)
        });
    let fits = needed.stack_bytes == 0
        || site.tail == TailKind::Required
            && copies_in_place
            && needed.places == Arguments::new(&own.parameters).places;
    fits && returns_same_struct && own.convention == Convention::C
}
