//! Joins values that a move would otherwise connect, most frequent move first, unless they overlap.

use super::bundle::{Bundle, Family, Segment, Segments};
use super::liveness::{Lists, Liveness, UNDEFINED};
use super::{CLOBBER, STEP, WRITE};
use crate::machine::{Action, Framing, MachineFunction, Register, Role};

/// Merging copies the larger side, so a family stops growing at this many segments.
const LARGEST_FAMILY: usize = 8192;

/// As the frequency of a copy into the frame: it comes last, and stays a copy for a value that outlives a call.
const ENTERING_FRAME: f32 = 0.0;

pub struct Families {
    pub all: Vec<Family>,
    /// Per value; `u32::MAX` for one that nothing defines.
    pub of_value: Vec<u32>,
    /// Per family, those that it could not join, with the frequency of the move between them.
    pub affinities: Lists<(u32, f32)>,
}

/// Gives one bundle per family, with the same index.
pub fn coalesce<Operation>(function: &MachineFunction<Operation>, liveness: &Liveness) -> (Families, Vec<Bundle>) {
    let count = function.registers.len();
    let mut leaders: Vec<u32> = (0..count as u32).collect();
    let mut segments: Vec<Segments> = (0..count).map(|value| Segments::from_slice(liveness.segments(value))).collect();
    let mut refused = Vec::new();
    let calls: Vec<Segment> = (function.instructions.iter().zip(0..))
        .filter(|(instruction, _)| function.blocks[0].framing == Framing::Outside && instruction.clobbers != 0)
        .map(|(_, index)| Segment { start: index * STEP + CLOBBER, end: index * STEP + WRITE, value: 0 })
        .collect();
    for (frequency, first, second) in candidates(function, liveness) {
        let enters_frame = frequency == ENTERING_FRAME;
        let (mut large, mut small) = (find(&mut leaders, first), find(&mut leaders, second));
        if large == small {
            continue;
        }
        if segments[large].len() < segments[small].len() {
            std::mem::swap(&mut large, &mut small);
        }
        // A value with a recipe stays alone, so that it never needs a spill slot.
        let has_recipe = [first, second].iter().any(|&value| function.registers[value].recipe.is_some());
        let must_be_saved = enters_frame && (overlap(&calls, &segments[large]) || overlap(&calls, &segments[small]));
        if has_recipe
            || must_be_saved
            || segments[large].len() > LARGEST_FAMILY
            || overlap(&segments[large], &segments[small])
        {
            refused.push((frequency, first, second));
            continue;
        }
        let added = std::mem::take(&mut segments[small]);
        merge(&mut segments[large], &added);
        leaders[small] = large as u32;
    }

    let (mut all, mut bundles) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let mut of_value = vec![u32::MAX; count];
    for (value, own) in segments.into_iter().enumerate().filter(|(_, own)| !own.is_empty()) {
        of_value[value] = all.len() as u32;
        let register = &function.registers[value];
        all.push(Family {
            class: register.class,
            bytes: 8,
            has_recipe: register.recipe.is_some(),
            is_humble: register.recipe.is_some() && !register.is_precious,
            definition_frequency: 0.0,
            extent: own[0].start..own[own.len() - 1].end,
            register: None,
        });
        bundles.push(Bundle::new(of_value[value], own));
    }
    for value in (0..count).filter(|&value| liveness.definitions[value] != UNDEFINED) {
        of_value[value] = of_value[find(&mut leaders, value)];
        let (family, uses) = (&mut all[of_value[value] as usize], liveness.uses.get(value));
        family.bytes = family.bytes.max(function.registers[value].bytes);
        family.definition_frequency += uses.iter().find(|used| used.is_definition).map_or(0.0, |used| used.frequency);
        bundles[of_value[value] as usize].uses.extend_from_slice(uses);
    }
    for bundle in &mut bundles {
        bundle.uses.sort_unstable_by_key(|used| (used.position, used.operand));
    }
    let both_ways = |&(frequency, first, second): &(f32, usize, usize)| {
        [(of_value[first], (of_value[second], frequency)), (of_value[second], (of_value[first], frequency))]
    };
    let affinities = Lists::new(all.len(), &refused.iter().flat_map(both_ways).collect::<Vec<_>>());
    (Families { all, of_value, affinities }, bundles)
}

fn candidates<Operation>(function: &MachineFunction<Operation>, liveness: &Liveness) -> Vec<(f32, usize, usize)> {
    let mut found = Vec::new();
    let mut offer = |frequency: f32, first: Register, second: Register| {
        if let (Some(first), Some(second)) = (first.virtual_index(), second.virtual_index())
            && liveness.definitions[second] != UNDEFINED
        {
            found.push((frequency, first, second));
        }
    };
    for block in &function.blocks {
        for (position, instruction) in
            function.instructions[block.instructions.start as usize..block.instructions.end as usize].iter().enumerate()
        {
            let operands = &function.operands[instruction.operand_range()];
            if matches!(instruction.action, Action::Copy) {
                let frequency =
                    if block.framing == Framing::Opens && position == 1 { ENTERING_FRAME } else { block.frequency };
                operands.chunks(2).for_each(|pair| offer(frequency, pair[0].register, pair[1].register));
                continue;
            }
            for operand in operands {
                match operand.role {
                    Role::Tied => offer(block.frequency, operands[0].register, operand.register),
                    Role::Commuted => offer(block.frequency * 0.9, operands[0].register, operand.register),
                    _ => {}
                }
            }
        }
        for successor in &block.successors {
            // A move on an edge that leaves a branch may also cost a jump.
            let frequency = successor.frequency * if block.successors.len() > 1 { 2.0 } else { 1.1 };
            for (&phi, &argument) in function.blocks[successor.block as usize].phis.iter().zip(&successor.arguments) {
                offer(frequency, phi, argument);
            }
        }
    }
    found.sort_by_key(|candidate| !candidate.0.to_bits());
    found
}

pub fn find(leaders: &mut [u32], mut value: usize) -> usize {
    while leaders[value] as usize != value {
        leaders[value] = leaders[leaders[value] as usize];
        value = leaders[value] as usize;
    }
    value
}

fn overlap(mut large: &[Segment], small: &[Segment]) -> bool {
    small.iter().any(|segment| {
        large = &large[large.partition_point(|other| other.end <= segment.start)..];
        large.first().is_some_and(|other| other.start < segment.end)
    })
}

fn merge(large: &mut Segments, small: &[Segment]) {
    let mut unmoved = large.len();
    large.extend_from_slice(small);
    for (index, segment) in small.iter().enumerate().rev() {
        let place = large[..unmoved].partition_point(|other| other.start < segment.start);
        large.copy_within(place..unmoved, place + index + 1);
        large[place + index] = *segment;
        unmoved = place;
    }
}
