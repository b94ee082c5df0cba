//! An address that is a constant away from an earlier one of its block is computed from that.

use crate::Context;
use crate::alias::strip_offsets;
use crate::builder::Builder;
use crate::linear::{Depth, Linear};
use thinweld_ir::{Function, Opcode, Value};

/// How many addresses are remembered. Each would occupy a register.
const REMEMBERED: usize = 8;
const FARTHEST: u64 = 255;

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let mut changed = false;
    let mut earlier: Vec<(Value, Linear)> = Vec::new();
    for block in function.blocks.keys() {
        earlier.clear();
        let mut instructions = std::mem::take(&mut function[block].instructions);
        let mut made = Vec::new();
        for (position, &access) in instructions.iter().enumerate() {
            match function[access].opcode {
                Opcode::Load | Opcode::Store => {}
                Opcode::Call => {
                    earlier.clear();
                    continue;
                }
                _ => continue,
            }
            let (base, offset) = strip_offsets(function, function[access].slots[0]);
            if function[base].opcode != Opcode::PointerAdd || earlier.iter().any(|other| other.0 == base) {
                continue;
            }
            let sum = Linear::of(function, base, &|_| Depth::Whole);
            let near = |(other, other_sum): &(Value, Linear)| {
                let distance = sum.distance_from(other_sum).filter(|distance| distance.unsigned_abs() <= FARTHEST)?;
                Some((*other, distance))
            };
            if let Some((other, distance)) = earlier.iter().find_map(near) {
                let mut builder = Builder::new(function);
                builder.function[access].slots[0] = builder.offset(other, distance.wrapping_add(offset));
                made.extend(builder.code.into_iter().map(|value| (position, value)));
                changed = true;
            } else {
                earlier.drain(..(earlier.len() + 1).saturating_sub(REMEMBERED));
                earlier.push((base, sum));
            }
        }
        if !made.is_empty() {
            made.extend(instructions.iter().copied().enumerate());
            made.sort_by_key(|entry| entry.0);
            instructions = made.into_iter().map(|entry| entry.1).collect();
        }
        function[block].instructions = instructions;
    }
    changed
}
