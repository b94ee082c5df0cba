//! `va_arg` and `va_copy`.
//!
//! A `va_list` is the address of the next stack argument. Where variable arguments come in registers too, two 32-bit
//! offsets into the saved registers, for integers and floats, come before that, and the registers' address after it.

use super::{append, append_compare};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Function, Instruction, Opcode, Predicate, Type, Value};

pub fn lower(function: &mut Function, saved_register_ends: Option<[u32; 2]>) {
    let is_variadic = |opcode: Opcode| matches!(opcode, VariadicArgument | VariadicCopy);
    if !function.values.values().any(|instruction| is_variadic(instruction.opcode)) {
        return;
    }
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].instructions) {
            let Instruction { opcode, ty, slots: [list, source, _], .. } = function[value];
            if opcode == VariadicCopy {
                let size = function.constant(Type::I64, if saved_register_ends.is_some() { 24 } else { 8 });
                function[value] = Instruction::new(MemoryCopy, Type::VOID, &[list, source, size]);
            } else if opcode == VariadicArgument {
                let address = next_argument(function, block, list, ty, saved_register_ends);
                function[value] = Instruction::new(Load, ty, &[address]);
            }
            function[block].instructions.push(value);
        }
    }
}

fn offset(function: &mut Function, block: Block, pointer: Value, bytes: u32) -> Value {
    let bytes = function.constant(Type::I64, bytes.into());
    append(function, block, PointerAdd, Type::POINTER, &[pointer, bytes])
}

/// Steps the list, and gives the argument's address.
fn next_argument(function: &mut Function, block: Block, list: Value, ty: Type, ends: Option<[u32; 2]>) -> Value {
    let stack_field = offset(function, block, list, if ends.is_some() { 8 } else { 0 });
    let unaligned = append(function, block, Load, Type::POINTER, &[stack_field]);
    let mut address = unaligned;
    if ty.bytes() > 8 {
        let (biased, mask) = (offset(function, block, address, 15), function.constant(Type::I64, !15));
        let number = append(function, block, PointerToInteger, Type::I64, &[biased]);
        let aligned = append(function, block, And, Type::I64, &[number, mask]);
        address = append(function, block, IntegerToPointer, Type::POINTER, &[aligned]);
    }
    let size = ty.bytes().next_multiple_of(8);
    let mut following = offset(function, block, address, size);
    if let Some(ends) = ends.filter(|_| ty != Type::F80 && size <= 16) {
        let (class, step) = if ty.is_float() || ty.is_vector() { (1, 16) } else { (0, size) };
        let [field, saved_field] = [4 * class, 16].map(|bytes| offset(function, block, list, bytes));
        let [step, end] = [step, ends[class as usize]].map(|bytes| function.constant(Type::I32, bytes.into()));
        let used = append(function, block, Load, Type::I32, &[field]);
        let then_used = append(function, block, Add, Type::I32, &[used, step]);
        let fits = append_compare(function, block, Predicate::UnsignedLessOrEqual, then_used, end);
        let then_used = append(function, block, Select, Type::I32, &[fits, then_used, used]);
        append(function, block, Store, Type::VOID, &[field, then_used]);
        let place = [
            append(function, block, Load, Type::POINTER, &[saved_field]),
            append(function, block, ZeroExtend, Type::I64, &[used]),
        ];
        let saved = append(function, block, PointerAdd, Type::POINTER, &place);
        [address, following] = [[fits, saved, address], [fits, unaligned, following]]
            .map(|operands| append(function, block, Select, Type::POINTER, &operands));
    }
    append(function, block, Store, Type::VOID, &[stack_field, following]);
    address
}
