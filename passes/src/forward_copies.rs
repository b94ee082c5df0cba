//! Makes what reads a fresh copy in a stack slot read the original, so that the copy may die.
//!
//! Inlining leaves chains of such copies where structures are passed and returned by value.

use crate::Context;
use crate::alias::{Aliasing, Location, touches_memory};
use cranelift_entity::SecondaryMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Access, Block, Function, Instruction, Type, Value};

/// How many copies are remembered at once.
const MOST_TRACKED: usize = 8;

#[derive(Clone, Copy)]
struct Copy {
    destination: Location,
    source: Location,
    source_pointer: Value,
}

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    if function.slots.is_empty() || !function.instructions().any(|value| as_copy(function, value).is_some()) {
        return false;
    }
    let (graph, aliasing) = (FlowGraph::new(function), Aliasing::new(function, context.surroundings));
    let (mut at_exit, mut changed) = (SecondaryMap::<Block, Vec<Copy>>::new(), false);
    for &block in &graph.order {
        let mut copies = if let [only] = *graph.predecessors(block) { at_exit[only].clone() } else { Vec::new() };
        for value in std::mem::take(&mut function[block].instructions) {
            if touches_memory(function[value].opcode) {
                changed |= redirect(function, &aliasing, &copies, value, block).is_some();
                copies.retain(|copy| {
                    !aliasing.may_write(function, value, &copy.destination)
                        && !aliasing.may_write(function, value, &copy.source)
                });
                let is_apart = |copy: &Copy| !aliasing.may_overlap(function, &copy.destination, &copy.source);
                copies.extend(as_copy(function, value).filter(is_apart));
                copies.drain(..copies.len().saturating_sub(MOST_TRACKED));
            }
            function[block].instructions.push(value);
        }
        at_exit[block] = copies;
    }
    changed
}

fn as_copy(function: &Function, value: Value) -> Option<Copy> {
    let instruction = &function[value];
    (matches!(instruction.opcode, MemoryCopy | MemoryMove) && instruction.is_plain_access()).then_some(())?;
    let (destination, source_pointer) = (Location::of(function, value), instruction.slots[1]);
    function.as_slot(destination.object)?;
    Some(Copy { destination, source: Location::new(function, source_pointer, Some(destination.size?)), source_pointer })
}

/// The new address goes at the end of `block`.
fn redirect(function: &mut Function, aliasing: &Aliasing, copies: &[Copy], value: Value, block: Block) -> Option<()> {
    let instruction = function[value];
    (matches!(instruction.opcode, Load | MemoryCopy | MemoryMove) && instruction.is_plain_access()).then_some(())?;
    let (own, is_load) = (Location::of(function, value), instruction.opcode == Load);
    let read = if is_load { own } else { Location::new(function, instruction.slots[1], own.size) };
    let copy = copies.iter().find(|copy| copy.destination.covers(&read))?;
    (is_load || !aliasing.may_overlap(function, &own, &copy.source)).then_some(())?;
    let mut pointer = copy.source_pointer;
    if read.offset != copy.destination.offset {
        let distance = function.constant(Type::I64, read.offset.abs_diff(copy.destination.offset));
        pointer = function.append(block, Instruction::new(PointerAdd, Type::POINTER, &[pointer, distance]));
    }
    // What was promised about the copy's alignment, type and constancy may not hold for the original.
    let [destination, _, length] = instruction.slots;
    let operands: &[Value] = if is_load { &[pointer] } else { &[destination, pointer, length] };
    function[value] =
        Instruction::new(instruction.opcode, instruction.ty, operands).with_detail(Access::plain(0).detail());
    Some(())
}
