//! Removes stores that nothing can read: to a global or slot that is never read, or overwritten within their block.

use crate::Context;
use crate::alias::{Aliasing, Location, object_of, touches_memory};
use cranelift_entity::SecondaryMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Attributes, Function, Opcode, Slot, Value};

/// How many later writes are remembered at once.
const MOST_TRACKED: usize = 16;

fn is_write(opcode: Opcode) -> bool {
    matches!(opcode, Store | MemorySet | MemoryCopy | MemoryMove)
}

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let aliasing = Aliasing::new(function, context.surroundings);
    let is_read = read_slots(function);
    let mut dead = Vec::new();
    let mut overwritten: Vec<Location> = Vec::new();
    for block in function.blocks.values() {
        overwritten.clear();
        for &value in block.instructions.iter().rev().filter(|&&value| touches_memory(function[value].opcode)) {
            let instruction = &function[value];
            let written =
                (is_write(instruction.opcode) && instruction.is_plain_access()).then(|| Location::of(function, value));
            let is_unread = |object: Value| {
                function.as_slot(object).is_some_and(|slot| !is_read[slot]) && aliasing.is_private(function, object)
            };
            if written.is_some_and(|written| {
                is_unread(written.object) || overwritten.iter().any(|later| later.covers(&written))
            }) {
                dead.push(value);
                continue;
            }
            // What is written first is seen by a handler, or a signal handler, if the call does not come back.
            let comes_back = !instruction.opcode.is_call()
                || function.call_site(value).attributes.contains(Attributes::NO_UNWIND | Attributes::WILL_RETURN);
            let ended = (instruction.opcode == LifetimeEnd).then(|| function.as_slot(instruction.slots[0])).flatten();
            let ended =
                ended.map(|slot| Location::new(function, instruction.slots[0], Some(function.slots[slot].size)));
            overwritten.extend(written.or(ended).filter(|_| overwritten.len() < MOST_TRACKED));
            overwritten.retain(|later| comes_back && !aliasing.may_read(function, value, later));
        }
    }
    for &value in &dead {
        let object = object_of(function, function[value].slots[0]);
        if function.as_slot(object).is_some() {
            function.move_variables(object, None);
        }
        function.remove(value);
    }
    if !dead.is_empty() {
        function.sweep();
    }
    !dead.is_empty()
}

fn read_slots(function: &Function) -> SecondaryMap<Slot, bool> {
    let mut is_read = SecondaryMap::new();
    for user in function.instructions().take_while(|_| !function.slots.is_empty()) {
        let opcode = function[user].opcode;
        if touches_memory(opcode) && !matches!(opcode, LifetimeStart | LifetimeEnd) {
            let sources = &function.operands(user)[usize::from(is_write(opcode))..];
            sources
                .iter()
                .filter_map(|&source| function.as_slot(object_of(function, source)))
                .for_each(|slot| is_read[slot] = true);
        }
    }
    is_read
}
