//! Places spill slots and the function's own stack slots in one area of the frame.

use crate::Allocation;
use crate::machine::{Location, MachineFunction};
use anyhow::{Result, ensure};
use cranelift_entity::SecondaryMap;
use thinweld_ir::{Function, Slot};

/// Frame offsets must fit a signed 32-bit displacement, with room for what else a frame holds.
const LARGEST_AREA: u64 = 1 << 30;

/// Depths are bytes from the area's top, which is aligned to 16, down to a slot's first byte.
pub struct Slots {
    pub spill_depths: Vec<u32>,
    pub slot_depths: SecondaryMap<Slot, u32>,
    pub size: u32,
}

impl Slots {
    /// The busiest spill slots come first, where offsets are short. Arrays lie just below the `guard`, so that running
    /// over their end reaches it before anything else.
    pub(crate) fn new<Operation>(
        function: &Function,
        guard: Option<Slot>,
        machine: &MachineFunction<Operation>,
        allocation: &Allocation,
    ) -> Result<Slots> {
        let mut references = vec![0_u32; allocation.spill_slots.len()];
        if !references.is_empty() {
            let moved = allocation.moves.iter().flat_map(|step| [step.from, step.to]);
            for location in moved.chain(allocation.locations[..machine.operands.len()].iter().copied()) {
                if let Location::Spill(index) = location {
                    references[index as usize] += 1;
                }
            }
        }
        let mut depth = 0_u64;
        let mut place = |size: u64, alignment: u64| {
            depth = depth.saturating_add(size).min(2 * LARGEST_AREA).next_multiple_of(alignment);
            depth as u32
        };
        let mut spills: Vec<usize> = (0..references.len()).filter(|&index| references[index] != 0).collect();
        spills.sort_by_key(|&index| !references[index]);
        let mut spill_depths = vec![0; references.len()];
        for index in spills {
            let size = u64::from(allocation.spill_slots[index]);
            spill_depths[index] = place(size, size);
        }
        let mut slots: Vec<Slot> = function.slots.keys().filter(|&slot| machine.tables.used_slots[slot]).collect();
        slots.sort_by_key(|&slot| {
            let data = &function.slots[slot];
            (Some(slot) != guard, guard.map(|_| std::cmp::Reverse(data.array)), data.size)
        });
        let mut slot_depths = SecondaryMap::new();
        for slot in slots {
            let data = &function.slots[slot];
            // Larger slots are copied sixteen bytes at a time, and only aligned offsets reach far.
            let least = if data.size >= 32 { 4 } else { 0 };
            slot_depths[slot] = place(data.size.max(1), 1 << data.alignment_log2.max(least));
        }
        ensure!(depth <= LARGEST_AREA, "a stack frame of more than 1 GiB");
        Ok(Slots { spill_depths, slot_depths, size: depth as u32 })
    }
}
