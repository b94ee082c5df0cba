//! Stack slots: sharing those that are never alive together, and aligning beyond what the frame guarantees.

use cranelift_entity::SecondaryMap;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::*;

const FRAME_ALIGNMENT_LOG2: u8 = 4;

/// Only the largest slots take part, one bit for each.
type SlotSet = u128;

pub fn share(function: &mut Function, graph: &FlowGraph) {
    if function.slots.len() < 2
        || function.call_sites.iter().any(|site| site.attributes.contains(Attributes::RETURNS_TWICE))
    {
        return;
    }
    let mut markers: Vec<(Block, bool, Value)> = Vec::new();
    for &block in &graph.order {
        for instruction in function[block].instructions.iter().map(|&value| &function[value]) {
            if matches!(instruction.opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd) {
                // A marker on a computed pointer could mean any slot.
                match function[instruction.slots[0]].opcode {
                    Opcode::StackSlot => {
                        markers.push((block, instruction.opcode == Opcode::LifetimeStart, instruction.slots[0]))
                    }
                    _ => return,
                }
            }
        }
    }
    let mut addresses: Vec<(Value, Slot)> = markers
        .iter()
        .filter(|marker| marker.1)
        .filter_map(|marker| Some((marker.2, function.as_slot(marker.2)?)))
        .collect();
    addresses.sort_unstable_by_key(|&(_, slot)| (!function.slots[slot].size, slot));
    addresses.dedup();
    addresses.truncate(SlotSet::BITS as usize);
    if addresses.len() < 2 {
        return;
    }
    let conflicts = find_conflicts(function, graph, &markers, &addresses);
    let mut groups: Vec<(usize, SlotSet)> = Vec::new();
    for (index, &(address, slot)) in addresses.iter().enumerate() {
        let Some((leader, members)) = groups.iter_mut().find(|group| group.1 & conflicts[index] == 0) else {
            groups.push((index, 1 << index));
            continue;
        };
        *members |= 1 << index;
        let (own, (shared_address, shared)) = (function.slots[slot], addresses[*leader]);
        let shared = &mut function.slots[shared];
        (shared.alignment_log2, shared.array) =
            (shared.alignment_log2.max(own.alignment_log2), shared.array.max(own.array));
        function.replace(address, shared_address);
    }
}

fn find_conflicts(
    function: &Function,
    graph: &FlowGraph,
    markers: &[(Block, bool, Value)],
    addresses: &[(Value, Slot)],
) -> Vec<SlotSet> {
    let mut bits = SecondaryMap::<Value, SlotSet>::new();
    addresses.iter().enumerate().for_each(|(index, address)| bits[address.0] = 1 << index);
    let mut conflicts: Vec<SlotSet> = vec![0; addresses.len()];
    let mut entering = SecondaryMap::<Block, SlotSet>::with_capacity(function.blocks.len());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut markers = markers.iter().peekable();
        for &block in &graph.order {
            let mut alive = entering[block];
            while let Some(&(_, starts, address)) = markers.next_if(|marker| marker.0 == block) {
                let bit = bits[address];
                if starts && bit != 0 {
                    conflicts[bit.trailing_zeros() as usize] |= alive;
                }
                alive = if starts { alive | bit } else { alive & !bit };
            }
            for edge in &function[block].successors {
                changed |= alive & !entering[edge.target] != 0 && graph.position(edge.target) <= graph.position(block);
                entering[edge.target] |= alive;
            }
        }
    }
    let mirrored = |index: usize| {
        (0..conflicts.len()).fold(conflicts[index], |set, other| set | (conflicts[other] >> index & 1) << other)
    };
    (0..conflicts.len()).map(mirrored).collect()
}

/// An over-aligned slot is made larger, and its address is rounded up on entry.
pub fn align(function: &mut Function) {
    let mut code = Vec::new();
    for slot in function.slots.keys() {
        let data = function.slots[slot];
        if data.alignment_log2 <= FRAME_ALIGNMENT_LOG2 {
            continue;
        }
        let alignment = 1_u64 << data.alignment_log2;
        let address = function.slot_address(slot);
        if function[address].opcode != Opcode::StackSlot {
            continue;
        }
        let larger = function.add_slot(SlotData {
            size: data.size.saturating_add(alignment),
            alignment_log2: FRAME_ALIGNMENT_LOG2,
            ..data
        });
        let [bias, mask] = [alignment - 1, alignment.wrapping_neg()].map(|bits| function.constant(Type::I64, bits));
        let biased = function.create(Instruction::new(Opcode::PointerAdd, Type::POINTER, &[larger, bias]));
        let number = function.create(Instruction::new(Opcode::PointerToInteger, Type::I64, &[biased]));
        let rounded = function.create(Instruction::new(Opcode::And, Type::I64, &[number, mask]));
        function[address] = Instruction::new(Opcode::IntegerToPointer, Type::POINTER, &[rounded]);
        code.extend([biased, number, rounded, address]);
    }
    function[Block::ENTRY].instructions.splice(0..0, code);
}
