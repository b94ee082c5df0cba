//! The registers, and Apple's calling convention. It differs from Arm's in that stack arguments are packed, variadic
//! ones always go on the stack, an `i128` needs no even register, and `x18` belongs to the system.

use thinweld_codegen::machine::{Class, Register, RegisterFile, RegisterSet};
use thinweld_codegen::selection::{Arguments, Passing, Results, class_of, dedicated_register, given_up};
use thinweld_ir::{Convention, Parameter, ParameterFlags, Signature};

pub const fn x(number: u8) -> Register {
    Register::physical(Class::Integer, number)
}

pub const fn v(number: u8) -> Register {
    Register::physical(Class::Float, number)
}

/// `first` to `last`, both included.
const fn range(first: Register, last: Register) -> RegisterSet {
    last.bit() | (last.bit() - first.bit())
}

const ARGUMENT_REGISTERS: u8 = 8;
const STRUCT_RETURN: Register = x(8);
const DEDICATED: [Register; 4] = [x(20), x(22), x(21), x(15)];
const SAVED_FLOATS: RegisterSet = range(v(8), v(15));
/// It is free once the frame record holds the return address.
pub const LINK: Register = x(30);
/// A branch island may overwrite it.
pub const ISLAND: Register = x(16);
pub const CALLEE_SAVED: RegisterSet = range(x(19), x(28)) | SAVED_FLOATS;
pub const CALL_CLOBBERS: RegisterSet = range(x(0), x(17)) | LINK.bit() | range(v(0), v(31)) & !SAVED_FLOATS;

/// `x17` is kept for the encoder. Argument registers come late, as calls will ask for them.
const ORDER: [&[u8]; 2] = [
    &[8, 9, 10, 11, 12, 13, 14, 15, 16, 7, 6, 5, 4, 3, 2, 1, 0, 30, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28],
    &[
        0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 8, 9, 10, 11, 12, 13,
        14, 15,
    ],
];

/// Callers rely on no more than the C convention.
pub fn register_file(signature: &Signature) -> RegisterFile {
    let extra = match signature.convention {
        Convention::C | Convention::Swift | Convention::SwiftTail => 0,
        Convention::PreserveAll => range(x(9), x(15)) | range(v(8), v(31)),
        Convention::FastThreadLocal => range(x(1), x(15)) | range(v(0), v(31)),
        Convention::PreserveMost => range(x(9), x(15)),
    };
    RegisterFile {
        order: ORDER,
        preserved: CALLEE_SAVED & !given_up(signature, DEDICATED) | extra | LINK.bit(),
        narrow: SAVED_FLOATS,
        linking: LINK.bit() | ISLAND.bit(),
    }
}

/// The bytes that a parameter takes on the stack.
pub fn stack_size(parameter: &Parameter) -> u32 {
    let is_sized =
        parameter.flags.contains(ParameterFlags::BY_VALUE) || parameter.ty.is_vector() && parameter.bytes != 0;
    if is_sized { parameter.bytes } else { parameter.ty.bytes() }
}

pub fn arguments(signature: &Signature) -> Arguments {
    let mut arguments = Arguments::default();
    let named = signature.variadic_from.map_or(usize::MAX, |count| count as usize);
    let belongs_with = |left: &Parameter, right: &Parameter| {
        left.flags.contains(ParameterFlags::STARTS_PAIR) || right.flags.contains(ParameterFlags::CONTINUES_ARRAY)
    };
    // The members of a homogeneous aggregate, or the halves of an `i128`, go into registers all or not at all.
    for group in signature.parameters.chunk_by(belongs_with) {
        let (first, is_variadic) = (&group[0], arguments.places.len() >= named);
        let is_copied = first.flags.contains(ParameterFlags::BY_VALUE);
        let class = class_of(first.ty);
        let used =
            if class == Class::Integer { &mut arguments.integer_registers } else { &mut arguments.float_registers };
        if let Some(register) = dedicated_register(first, DEDICATED)
            .or(first.flags.contains(ParameterFlags::STRUCT_RETURN).then_some(STRUCT_RETURN))
        {
            arguments.places.push(Passing::Register(register));
            continue;
        }
        if !is_variadic && !is_copied {
            let start =
                std::mem::replace(used, (usize::from(*used) + group.len()).min(ARGUMENT_REGISTERS.into()) as u8);
            if usize::from(*used - start) == group.len() {
                arguments
                    .places
                    .extend((start..*used).map(|number| Passing::Register(Register::physical(class, number))));
                continue;
            }
        }
        let natural = match () {
            () if is_copied => 1 << first.alignment_log2.clamp(3, 4),
            () if first.flags.contains(ParameterFlags::STARTS_PAIR) => 16,
            () => stack_size(first).next_power_of_two(),
        };
        let mut alignment = if is_variadic { natural.max(8) } else { natural };
        for member in group {
            let size = if is_variadic && group.len() == 1 { stack_size(member).max(8) } else { stack_size(member) };
            let place = arguments.on_stack(size, std::mem::replace(&mut alignment, 1));
            arguments.places.push(place);
        }
    }
    if signature.convention == Convention::SwiftTail {
        arguments.popped_bytes = arguments.stack_bytes.next_multiple_of(16);
    }
    arguments
}

pub fn results(signature: &Signature) -> Option<Results> {
    let mut numbers = [0..ARGUMENT_REGISTERS, 0..ARGUMENT_REGISTERS];
    let place = |result: &Parameter| {
        let class = class_of(result.ty);
        dedicated_register(result, DEDICATED)
            .or_else(|| Some(Register::physical(class, numbers[class as usize].next()?)))
            .map(Some)
    };
    signature.results.iter().map(place).collect()
}
