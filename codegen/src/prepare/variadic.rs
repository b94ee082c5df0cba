//! `va_arg` and `va_copy` where a `va_list` is the address of the next argument.

use super::append;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Access, Function, Instruction, Opcode, Type, Value};

pub fn lower(function: &mut Function) {
    let is_variadic = |opcode: Opcode| matches!(opcode, VariadicArgument | VariadicCopy);
    if !function.values.values().any(|instruction| is_variadic(instruction.opcode)) {
        return;
    }
    let access =
        |opcode, ty, operands: &[Value]| Instruction::new(opcode, ty, operands).with_detail(Access::plain(3).detail());
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].instructions) {
            let Instruction { opcode, ty, slots: [list, source, _], .. } = function[value];
            let offset = |function: &mut Function, pointer: Value, bytes: u32| {
                let bytes = function.constant(Type::I64, bytes.into());
                append(function, block, PointerAdd, Type::POINTER, &[pointer, bytes])
            };
            if opcode == VariadicCopy {
                let next = function.append(block, access(Load, Type::POINTER, &[source]));
                function[value] = access(Store, Type::VOID, &[list, next]);
            } else if opcode == VariadicArgument {
                let mut next = function.append(block, access(Load, Type::POINTER, &[list]));
                if ty.bytes() > 8 {
                    let (biased, mask) = (offset(function, next, 15), function.constant(Type::I64, !15));
                    let number = append(function, block, PointerToInteger, Type::I64, &[biased]);
                    let aligned = append(function, block, And, Type::I64, &[number, mask]);
                    next = append(function, block, IntegerToPointer, Type::POINTER, &[aligned]);
                }
                let following = offset(function, next, ty.bytes().next_multiple_of(8));
                function.append(block, access(Store, Type::VOID, &[list, following]));
                function[value] = access(Load, ty, &[next]);
            }
            function[block].instructions.push(value);
        }
    }
}
