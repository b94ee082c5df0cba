//! Lets the paths through a function that need no stack frame return without ever making one.
//!
//! The blocks that run inside the frame form regions, each entered at one block and left only by returning. Values enter
//! a region through a copy, so that outside it they can stay in registers that need no saving. If allocation does not
//! keep them there, the frame is made on entry after all.

use crate::Allocation;
use crate::machine::*;
use crate::prepare::tail_calls;
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use thinweld_ir::analysis::{Dominators, FlowGraph, Frequencies};
use thinweld_ir::{Attributes, Block, Function, Opcode, Type, Value};

/// Each region repeats the prologue.
const MOST_REGIONS: usize = 4;
/// Probing a larger frame takes a register, which is only free on entry.
pub const LARGEST_FRAME: u32 = 2048;
/// The share of calls that must do without a frame.
const LEAST_GAIN: f32 = 0.15;

/// Gives the blocks that run without a frame. It may add return blocks.
pub fn plan(
    function: &mut Function,
    graph: &FlowGraph,
    dominators: &Dominators,
    frequencies: &Frequencies,
) -> Option<SecondaryMap<Block, bool>> {
    if function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE | Attributes::OPTIMISE_NONE)
        || needs_frame(function, Block::ENTRY)
    {
        return None;
    }
    let only_returns = |function: &Function, block: Block| {
        function[function.terminator(block)].opcode == Opcode::Return
            && function.phis(block).count() + 1 == function[block].instructions.len()
            && !function.operands(function.terminator(block)).iter().any(|&result| function.as_slot(result).is_some())
    };
    let mut is_free = SecondaryMap::with_default(true);
    let mut pending: Vec<Block> = graph.order.iter().copied().filter(|&block| needs_frame(function, block)).collect();
    while let Some(block) = pending.pop() {
        is_free[block] = false;
        for target in
            function[block].successors.iter().map(|edge| edge.target).filter(|&target| !only_returns(function, target))
        {
            for inside in [target, dominators.immediate(target)] {
                pending.extend(std::mem::replace(&mut is_free[inside], false).then_some(inside));
            }
        }
    }
    let opens = |&&block: &&Block| !is_free[block] && is_free[dominators.immediate(block)];
    let openings: Vec<f32> = graph.order.iter().filter(opens).map(|&block| frequencies.block(block)).collect();
    if !is_free[Block::ENTRY]
        || !(1..=MOST_REGIONS).contains(&openings.len())
        || openings.iter().sum::<f32>() > 1.0 - LEAST_GAIN
    {
        return None;
    }
    for &block in &graph.order {
        if !is_free[block] || !only_returns(function, block) {
            continue;
        }
        let (outside, inside): (Vec<Block>, Vec<Block>) =
            graph.predecessors(block).iter().partition(|&&from| is_free[from]);
        if outside.is_empty() {
            is_free[block] = false;
        } else if !inside.is_empty() {
            is_free[duplicate_return(function, block, &inside)] = false;
        }
    }
    Some(is_free)
}

fn needs_frame(function: &Function, block: Block) -> bool {
    use Opcode::*;
    let is_slot = |&value: &Value| function[value].opcode == StackSlot;
    let tail_call = tail_calls::in_tail_position(function, block);
    let uses_frame = |&value: &Value| match function[value].opcode {
        Call if tail_call == Some(value) => function.operands(value).len() > 7,
        Call | Invoke | DynamicAllocate | StackSave | StackRestore | FrameAddress | ReturnAddress | VariadicStart
        | ThreadLocalAddress => true,
        Phi => false,
        _ => function.operands(value).iter().any(is_slot),
    };
    let passes_slot = |target: Block| {
        function.phis(target).filter_map(|phi| function.phi_input(phi, block)).any(|input| is_slot(&input))
    };
    function[block].instructions.iter().any(uses_frame)
        || !function.slots.is_empty() && function[block].successors.iter().any(|edge| passes_slot(edge.target))
}

fn duplicate_return(function: &mut Function, block: Block, sources: &[Block]) -> Block {
    let copy = function.add_block();
    let mut results = function.operands(function.terminator(block)).to_vec();
    for phi in function.phis(block).collect::<Vec<_>>() {
        let inputs: Vec<_> = function.phi_inputs(phi).filter(|input| sources.contains(&input.0)).collect();
        let own = function.phi(function[phi].ty, &inputs);
        let own = function.append(copy, own);
        results.iter_mut().filter(|result| **result == phi).for_each(|result| *result = own);
    }
    let exit = function.with_list(Opcode::Return, Type::VOID, results);
    function.append(copy, exit);
    for &source in sources {
        function.remove_predecessor(block, source);
        function[source].successors.iter_mut().filter(|edge| edge.target == block).for_each(|edge| edge.target = copy);
    }
    copy
}

/// Fills the empty copy after the `Begin` of each block that opens the frame.
pub fn separate_values<Operation>(machine: &mut MachineFunction<Operation>) {
    let mut is_outside = vec![false; machine.registers.len()];
    let mut regions: Vec<(usize, HashMap<Register, Register>, Vec<Operand>)> = Vec::new();
    let (mut region_of_block, mut entries) = (vec![0; machine.blocks.len()], vec![0_u32; machine.blocks.len()]);
    for (index, block) in machine.blocks.iter_mut().enumerate() {
        if block.framing != Framing::Inside {
            block.phis.iter().filter_map(|phi| phi.virtual_index()).for_each(|phi| is_outside[phi] = true);
        }
        let operands = machine.instructions[block.instructions.start as usize..block.instructions.end as usize]
            .iter()
            .flat_map(MachineInstruction::operand_range);
        if block.framing == Framing::Outside {
            let defined =
                operands.map(|operand| machine.operands[operand]).filter(|operand| operand.role.is_definition());
            defined.filter_map(|operand| operand.register.virtual_index()).for_each(|value| is_outside[value] = true);
            continue;
        }
        if block.framing == Framing::Opens {
            region_of_block[index] = regions.len();
            regions.push((block.instructions.start as usize + 1, HashMap::new(), Vec::new()));
        }
        let region = region_of_block[index];
        let (_, renamed, copies) = &mut regions[region];
        let mut rename = |register: &mut Register| {
            if let Some(value) = register.virtual_index().filter(|&value| is_outside.get(value) == Some(&true)) {
                *register = *renamed.entry(*register).or_insert_with(|| {
                    let (original, inside) =
                        (&machine.registers[value], Register::from_virtual_index(machine.registers.len()));
                    machine.registers.push(VirtualRegister {
                        class: original.class,
                        bytes: original.bytes,
                        recipe: None,
                        is_precious: false,
                    });
                    copies.extend([Role::Define.of(inside), Role::UseAnywhere.of(*register)]);
                    inside
                });
            }
        };
        // Several regions may share a return block, and none of their copies would do for it.
        if !block.successors.is_empty() || entries[index] <= 1 {
            operands.for_each(|operand| rename(&mut machine.operands[operand].register));
        }
        for successor in &mut block.successors {
            successor.arguments.iter_mut().for_each(&mut rename);
            region_of_block[successor.block as usize] = region;
            entries[successor.block as usize] += 1;
        }
    }
    for (copy, _, operands) in regions {
        let start = machine.operands.len() as u32;
        machine.operands.extend(operands);
        machine.instructions[copy].operands = start..machine.operands.len() as u32;
    }
}

/// Whether the blocks outside the frame, and the edges that leave them, touch neither a spill slot nor a preserved register.
pub fn holds<Operation>(machine: &MachineFunction<Operation>, allocation: &Allocation, preserved: RegisterSet) -> bool {
    let is_free = |location: &Location| match location {
        Location::Register(register) => register.bit() & preserved == 0,
        Location::Spill(_) => false,
        Location::Recipe(_) => true,
    };
    let are_free = |moves: &[Move]| moves.iter().all(|step| is_free(&step.from) && is_free(&step.to));
    let instruction_is_free = |index: u32| {
        let instruction = &machine.instructions[index as usize];
        instruction.clobbers & preserved == 0
            && are_free(allocation.moves_before(index))
            && allocation.locations[instruction.operand_range()].iter().all(is_free)
    };
    let mut outside = machine.blocks.iter().enumerate().filter(|(_, block)| block.framing == Framing::Outside);
    machine.blocks[0].framing == Framing::Outside
        && outside.all(|(index, block)| {
            block.instructions.clone().all(instruction_is_free)
                && (0..block.successors.len()).all(|edge| are_free(allocation.moves_on_edge(index, edge)))
        })
}
