//! An integer phi whose only use is to become a pointer that is dereferenced turns into a pointer phi, or is replaced
//! by an equal one. Alias analysis can follow pointers, and one of the two registers is freed.

use crate::Context;
use cranelift_entity::SecondaryMap;
use thinweld_ir::{Block, Function, Instruction, Opcode, Type, Value};

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let casts_phi = |&value: &Value| {
        function[value].opcode == Opcode::IntegerToPointer && function[function[value].slots[0]].opcode == Opcode::Phi
    };
    let casts: Vec<Value> =
        function.instructions().filter(casts_phi).filter(|&cast| function[cast].ty == Type::POINTER).collect();
    if casts.is_empty() {
        return false;
    }
    let uses = function.use_counts();
    let mut is_dereferenced = SecondaryMap::<Value, bool>::new();
    let mut blocks = SecondaryMap::<Value, Block>::with_default(Block::ENTRY);
    for (block, data) in function.blocks.iter() {
        for &value in &data.instructions {
            blocks[value] = block;
            if matches!(function[value].opcode, Opcode::Load | Opcode::Store | Opcode::PointerAdd) {
                is_dereferenced[function[value].slots[0]] = true;
            }
        }
    }
    let mut changed = false;
    for cast in casts {
        let phi = function[cast].slots[0];
        if uses[phi] == 1
            && is_dereferenced[cast]
            && let Some(pointer) = pointer_phi(function, blocks[phi], phi)
        {
            function.replace(cast, pointer);
            function.remove(phi);
            changed = true;
        }
    }
    function.sweep();
    changed
}

fn pointer_phi(function: &mut Function, block: Block, phi: Value) -> Option<Value> {
    let as_pointer = |function: &Function, integer: Value| {
        (function[integer].opcode == Opcode::PointerToInteger).then(|| function.resolve(function[integer].slots[0]))
    };
    let inputs: Vec<(Block, Value)> = function.phi_inputs(phi).collect();
    let is_twin = |&other: &Value| {
        let agrees = |&(from, integer): &(Block, Value)| {
            let Some(pointer) = function.phi_input(other, from).map(|pointer| function.resolve(pointer)) else {
                return false;
            };
            as_pointer(function, integer) == Some(pointer)
                || function[pointer].opcode == Opcode::IntegerToPointer && function[pointer].slots[0] == integer
        };
        function[other].ty == Type::POINTER && inputs.iter().all(agrees)
    };
    if let Some(twin) = function.phis(block).find(is_twin) {
        return Some(twin);
    }
    // Nothing can stand between an invoke and its edge; and with a cast on every edge nothing is gained.
    let follows_terminator = inputs.iter().any(|input| function[input.1].opcode.is_terminator());
    if follows_terminator || inputs.iter().all(|input| as_pointer(function, input.1).is_none()) {
        return None;
    }
    let convert = |(from, integer): (Block, Value)| {
        let pointer = as_pointer(function, integer).unwrap_or_else(|| {
            let cast = function.create(Instruction::new(Opcode::IntegerToPointer, Type::POINTER, &[integer]));
            let instructions = &mut function[from].instructions;
            instructions.insert(instructions.len() - 1, cast);
            cast
        });
        (from, pointer)
    };
    let inputs: Vec<_> = inputs.into_iter().map(convert).collect();
    let pointer = function.phi(Type::POINTER, &inputs);
    let pointer = function.create(pointer);
    function[block].instructions.insert(0, pointer);
    Some(pointer)
}
