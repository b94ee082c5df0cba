//! Copies an instruction within its function.

use smallvec::SmallVec;
use thinweld_ir::{Function, Instruction, Opcode, Value};

/// The copy has its own lists and tables, and operands as `map` gives them. It is not for phis.
pub fn duplicate(function: &mut Function, value: Value, map: impl Fn(Value) -> Value) -> Instruction {
    let mut instruction = function[value];
    let operands: SmallVec<[Value; 8]> = function.operands(value).iter().copied().map(map).collect();
    match instruction.opcode {
        Opcode::Call | Opcode::Invoke => {
            function.call(instruction.opcode, function.call_site(value).clone(), operands[0], &operands[1..])
        }
        Opcode::Switch => function.switch(operands[0], function.switch_cases(value).to_vec()),
        opcode if opcode.operand_count().is_none() => function.with_list(opcode, instruction.ty, operands),
        _ => {
            instruction.slots[..operands.len()].copy_from_slice(&operands);
            instruction
        }
    }
}

/// Whether two copies of the instruction may stand for one. A tuple cannot pass through the phi that would join them.
pub fn can_duplicate(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    let is_pinned = |call: Value| {
        let attributes = function.call_site(call).attributes;
        attributes.intersects(thinweld_ir::Attributes::NO_DUPLICATE | thinweld_ir::Attributes::RETURNS_TWICE)
    };
    instruction.ty != thinweld_ir::Type::TUPLE && !(instruction.opcode.is_call() && is_pinned(value))
}
