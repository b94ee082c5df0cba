//! Moves what a loop computes the same way every time to just before it.

use crate::Context;
use crate::alias::{self, Aliasing, Location, touches_memory};
use crate::loop_shape::LoopNest;
use thinweld_ir::analysis::Loop;
use thinweld_ir::{Block, Function, Opcode, Value};

/// Loads stay in a loop that has more writes than this.
const MOST_WRITES: usize = 64;
/// In a larger loop, a hoisted value would only be spilled.
const MOST_BLOCKS: usize = 100;

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let Some(mut nest) = LoopNest::new(function) else { return false };
    let aliasing = Aliasing::new(function, context.surroundings);
    let mut changed = false;
    for id in nest.loops.all.keys() {
        let blocks = nest.loops.all[id].blocks.clone();
        let Some(preheader) = nest.preheader(function, id).filter(|_| blocks.len() <= MOST_BLOCKS) else { continue };
        let body = blocks.iter().flat_map(|&block| &function[block].instructions).copied();
        let writes: Vec<Value> =
            body.filter(|&value| touches_memory(function[value].opcode) && function.has_effect(value)).collect();
        for block in blocks {
            if nest.frequencies.block(block) <= nest.frequencies.block(preheader) {
                continue;
            }
            // Whether the instruction runs whenever the loop is entered.
            let mut is_certain = block == nest.loops.all[id].header;
            let mut instructions = std::mem::take(&mut function[block].instructions);
            instructions.retain(|&value| {
                let instruction = &function[value];
                is_certain &= !instruction.opcode.is_call();
                let is_movable = match instruction.opcode {
                    _ if !function.operands(value).iter().all(|&operand| nest.is_invariant(id, operand)) => false,
                    Opcode::Load if instruction.is_plain_access() && writes.len() <= MOST_WRITES => {
                        let location = Location::of(function, value);
                        (is_certain || alias::is_readable(function, context.surroundings, &location))
                            && (alias::is_invariant(function, value)
                                || writes.iter().all(|&write| !aliasing.may_write(function, write, &location)))
                    }
                    opcode if opcode.is_division() => is_certain,
                    opcode => opcode.is_pure(),
                };
                if is_movable {
                    hoist(function, &mut nest, id, preheader, value);
                    changed = true;
                }
                !is_movable
            });
            function[block].instructions = instructions;
        }
    }
    changed
}

fn hoist(function: &mut Function, nest: &mut LoopNest, id: Loop, preheader: Block, value: Value) {
    // A promise about the type of memory or its constancy may have rested on the branch that guarded the load.
    if function[value].opcode == Opcode::Load && nest.blocks[value] != nest.loops.all[id].header {
        function[value] = function[value].with_payload(2, 0).with_flags(thinweld_ir::Flags::empty()).with_detail(0);
    }
    function.set_origin(value, None);
    nest.insert_at_end(function, preheader, value);
}
