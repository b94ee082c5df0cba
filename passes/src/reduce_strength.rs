//! A product of a loop's counter and something invariant becomes a counter of its own, and so does an address made from it.

use crate::Context;
use crate::induction::Induction;
use crate::loop_shape::LoopNest;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::Loop;
use thinweld_ir::{Block, Function, Instruction, Value};

/// Each counter takes a register for the whole loop.
const MOST_PHIS: usize = 5;

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let multiplies_phi = |value: Value| {
        function[value].opcode == Multiply
            && function.operands(value).iter().any(|&factor| function[factor].opcode == Phi)
    };
    let has_work = function.instructions().any(multiplies_phi);
    let Some(mut nest) = has_work.then(|| LoopNest::new(function)).flatten() else {
        return false;
    };
    let uses = function.use_counts();
    let mut changed = false;
    for id in nest.loops.all.keys() {
        let (header, Some(preheader)) = (nest.loops.all[id].header, nest.preheader(function, id)) else { continue };
        let is_frequent = |&&block: &&Block| nest.frequencies.block(block) >= 0.5 * nest.frequencies.block(header);
        let body: Vec<Value> = nest.loops.all[id]
            .blocks
            .iter()
            .filter(is_frequent)
            .flat_map(|&block| function[block].instructions.clone())
            .collect();
        if body.iter().any(|&value| function[value].opcode.is_call()) {
            continue;
        }
        for (position, &product) in body.iter().enumerate() {
            let Some((counter, factor)) = as_product(function, &nest, id, preheader, product) else { continue };
            if function.phis(header).count() >= MOST_PHIS {
                break;
            }
            let indexes = |&&user: &&Value| {
                function[user].opcode == PointerAdd
                    && function[user].slots[1] == product
                    && nest.is_invariant(id, function[user].slots[0])
            };
            let address = body[position..].iter().take(8).find(indexes).filter(|_| uses[product] == 1).copied();
            let (ty, reduced) = (function[product].ty, address.unwrap_or(product));
            let mut place = |function: &mut Function, block: Block, instruction: Instruction| {
                let value = function.create(instruction);
                nest.insert_at_end(function, block, value)
            };
            let step = function.constant(ty, counter.step as u64);
            let [mut start, stride] = [counter.start, step]
                .map(|number| place(function, preheader, Instruction::new(Multiply, ty, &[number, factor])));
            let (ty, opcode) = (function[reduced].ty, if address.is_some() { PointerAdd } else { Add });
            if let Some(address) = address {
                start =
                    place(function, preheader, Instruction::new(PointerAdd, ty, &[function[address].slots[0], start]));
            }
            let phi = function.create(Instruction::new(Removed, ty, &[]));
            let next = place(function, counter.latch, Instruction::new(opcode, ty, &[phi, stride]));
            function[phi] = function.phi(ty, &[(preheader, start), (counter.latch, next)]);
            function[header].instructions.insert(0, phi);
            nest.blocks[phi] = header;
            function.replace(reduced, phi);
            changed = true;
        }
    }
    function.sweep();
    changed
}

/// The counter and the other factor.
fn as_product(
    function: &Function,
    nest: &LoopNest,
    id: Loop,
    preheader: Block,
    value: Value,
) -> Option<(Induction, Value)> {
    let [first, second, _] = function[value].slots;
    let orders = [(first, second), (second, first)]
        .into_iter()
        .filter(|_| function[value].opcode == Multiply && function[value].ty.is_word());
    let is_counter = |&(phi, factor): &(Value, Value)| {
        function[phi].opcode == Phi && nest.blocks[phi] == nest.loops.all[id].header && nest.is_invariant(id, factor)
    };
    // An address or a shift multiplies by a power of two for next to nothing.
    let is_costly = |pair: &(Value, Value)| !function.as_constant(pair.1).is_some_and(u64::is_power_of_two);
    let (phi, factor) = orders.filter(is_counter).find(is_costly)?;
    let counter = Induction::of(function, phi, preheader)
        .filter(|counter| function[function.terminator(counter.latch)].opcode != Invoke)?;
    Some((counter, factor))
}
