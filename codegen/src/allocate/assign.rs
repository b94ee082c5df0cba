//! The main loop: each bundle takes a free register, evicts lighter bundles, or is cut up.

use super::bundle::{Bundle, Stage};
use super::coalesce::Families;
use super::liveness::Shape;
use super::occupancy::{Lanes, Occupancy, each_lane};
use super::region::Regions;
use super::{CLOBBER, Position, READ, STEP, WRITE};
use crate::machine::{Class, MachineFunction, Register, RegisterFile, RegisterSet, Role};
use anyhow::{Result, ensure};
use std::collections::BinaryHeap;

/// Saving and restoring a preserved register, in loads per call of the function. Later bundles use it for free.
pub const PRESERVE_COST: f32 = 1.0;
/// Added to every length, so that the shortest bundles are weighed by frequency more than by chance.
const LENGTH_BIAS: f32 = 60.0 * STEP as f32;
/// A bundle that would have to evict more than this many is cut up instead.
const MOST_EVICTIONS: usize = 24;

pub struct Assigner<'a, Operation, const LANES: usize> {
    pub function: &'a MachineFunction<Operation>,
    pub shape: &'a Shape,
    pub file: RegisterFile,
    pub families: Families,
    pub bundles: Vec<Bundle>,
    pub occupancy: [Occupancy<LANES>; 2],
    pub usable: [Lanes; 2],
    /// Written by an instruction's own demand, or given to a bundle at some time.
    pub touched: RegisterSet,
    /// The first of those two.
    pub demanded: RegisterSet,
    pub regions: Option<Regions<LANES>>,
    queue: BinaryHeap<(u32, u32)>,
}

pub fn lanes_of(set: RegisterSet, class: Class) -> Lanes {
    (set >> (class as u32 * 32)) as Lanes
}

impl<'a, Operation, const LANES: usize> Assigner<'a, Operation, LANES> {
    pub fn new(
        function: &'a MachineFunction<Operation>,
        shape: &'a Shape,
        file: RegisterFile,
        families: Families,
        bundles: Vec<Bundle>,
    ) -> Self {
        let end = function.instructions.len() as Position * STEP;
        let mut assigner = Assigner {
            function,
            shape,
            file,
            queue: BinaryHeap::with_capacity(bundles.len()),
            families,
            bundles,
            occupancy: [Occupancy::new(end), Occupancy::new(end)],
            usable: [Class::Integer, Class::Float].map(|class| {
                file.order[class as usize].iter().fold(0, |lanes, number| lanes | 1 << number)
                    & !lanes_of(file.linking, class)
            }),
            touched: 0,
            demanded: 0,
            regions: None,
        };
        assigner.reserve_physical_registers();
        for index in 0..assigner.bundles.len() {
            assigner.weigh(index);
            assigner.enqueue(index);
        }
        assigner
    }

    fn reserve_physical_registers(&mut self) {
        let function = self.function;
        // Per register, where the reservation ends that the backward scan is in; zero outside one.
        let mut open: Vec<(Register, Position)> = Vec::new();
        for block in &function.blocks {
            for index in block.instructions.clone().rev() {
                let (instruction, base) = (&function.instructions[index as usize], index * STEP);
                let physical = function.operands[instruction.operand_range()]
                    .iter()
                    .filter(|operand| operand.register.virtual_index().is_none());
                for operand in physical.clone().filter(|operand| operand.role.is_definition()) {
                    let found = open.iter().position(|entry| entry.0 == operand.register);
                    let end = found.map_or(base + STEP, |found| open.swap_remove(found).1);
                    let start = base + if operand.role == Role::DefineEarly { READ } else { WRITE };
                    self.reserve(operand.register, start, end);
                    self.demanded |= operand.register.bit();
                }
                for operand in physical.filter(|operand| !operand.role.is_definition()) {
                    if open.iter().all(|entry| entry.0 != operand.register) {
                        open.push((operand.register, base + READ + 1));
                    }
                }
                self.demanded |= instruction.clobbers;
                for class in [Class::Integer, Class::Float] {
                    for number in each_lane(lanes_of(instruction.clobbers, class) & self.usable[class as usize]) {
                        self.reserve(Register::physical(class, number), base + CLOBBER, base + CLOBBER + 1);
                    }
                }
            }
            for (register, end) in open.drain(..) {
                self.reserve(register, block.instructions.start * STEP, end);
            }
        }
        self.touched = self.demanded;
    }

    #[inline]
    fn reserve(&mut self, register: Register, start: Position, end: Position) {
        self.occupancy[register.class() as usize].reserve(register.number(), start..end);
    }

    pub fn class(&self, bundle: usize) -> Class {
        self.families.all[self.bundles[bundle].family as usize].class
    }

    pub fn allowed(&self, bundle: usize) -> Lanes {
        let family = &self.families.all[self.bundles[bundle].family as usize];
        self.usable[family.class as usize]
            & !if family.bytes > 8 { lanes_of(self.file.narrow, family.class) } else { 0 }
    }

    /// The registers whose first use would have to be paid for.
    pub fn unsaved(&self, class: Class) -> Lanes {
        lanes_of(self.file.preserved & !self.touched, class)
    }

    fn weigh(&mut self, index: usize) {
        let bundle = &mut self.bundles[index];
        let discount = if self.families.all[bundle.family as usize].is_humble { 0.4 } else { 1.0 };
        bundle.weight = match bundle.stage {
            Stage::Minimal => f32::INFINITY,
            _ => discount * bundle.spill_cost() / (bundle.length() as f32 + LENGTH_BIAS),
        };
    }

    /// Adds a piece that cutting made. It stays in memory unless it is queued or assigned.
    pub fn add(&mut self, bundle: Bundle) -> usize {
        self.bundles.push(bundle);
        self.weigh(self.bundles.len() - 1);
        self.bundles.len() - 1
    }

    pub fn enqueue(&mut self, index: usize) {
        const FIELD: u32 = (1 << 27) - 1;
        let bundle = &self.bundles[index];
        let (start, end) = (bundle.segments[0].start, bundle.segments[bundle.segments.len() - 1].end);
        let is_local = end <= self.shape.span(self.shape.block_at(start)).end;
        let is_hinted = u32::from(bundle.uses.iter().any(|used| used.hint.is_some()));
        // Bundles within one block go in program order, which colours them with the fewest registers.
        let priority = match bundle.stage {
            Stage::Minimal => 7 << 29,
            Stage::Fresh if is_local => 4 << 29 | is_hinted << 29 | (FIELD - (start / STEP).min(FIELD)),
            // A constant that lives long takes only what others leave, unless it is heavier.
            Stage::Fresh if !self.families.all[bundle.family as usize].is_humble => {
                4 << 29 | is_hinted << 29 | 1 << 28 | bundle.length().min(FIELD)
            }
            // The bits of a positive float sort as its value does.
            _ => bundle.spill_cost().to_bits() >> 2,
        };
        self.queue.push((priority, !(index as u32)));
    }

    pub fn run(&mut self) -> Result<()> {
        while let Some((_, index)) = self.queue.pop() {
            let index = !index as usize;
            let (class, stage) = (self.class(index), self.bundles[index].stage);
            if stage == Stage::Remainder {
                self.split(index);
                continue;
            }
            let taken = self.occupancy[class as usize].taken_during(&self.bundles[index].segments);
            let free = self.allowed(index) & !taken;
            let paid = free & !self.unsaved(class);
            if paid != 0 {
                self.assign(index, self.preferred(index, paid));
            } else if free != 0 {
                // A value that crosses only rare calls is better spilled around them.
                if stage != Stage::Minimal && self.families.all[self.bundles[index].family as usize].is_humble {
                    self.split(index);
                } else if stage == Stage::Minimal || !self.is_rarely_in_the_way(index) || !self.split_region(index) {
                    self.assign(index, self.preferred(index, free));
                }
            } else if !self.evict_for(index) {
                ensure!(stage != Stage::Minimal, "an instruction needs more registers than there are");
                if stage == Stage::Fresh {
                    self.bundles[index].stage = Stage::Deferred;
                    self.enqueue(index);
                } else {
                    self.split(index);
                }
            }
        }
        Ok(())
    }

    /// Whether the calls that the bundle crosses run less often than saving a register would.
    fn is_rarely_in_the_way(&self, index: usize) -> bool {
        let (class, bundle) = (self.class(index), &self.bundles[index]);
        let volatile = self.usable[class as usize] & !lanes_of(self.file.preserved, class);
        let mut frequency = 0.0;
        for (block, range) in bundle.segments.iter().flat_map(|segment| self.shape.by_block(segment.range())) {
            if volatile & !self.occupancy[class as usize].taken_in(range) == 0 {
                frequency += self.function.blocks[block].frequency;
                if frequency * 4.0 > PRESERVE_COST {
                    return false;
                }
            }
        }
        true
    }

    /// Per register, the frequency of the moves that choosing it would save.
    pub fn savings(&self, index: usize) -> [f32; LANES] {
        let bundle = &self.bundles[index];
        let mut savings = [0.0; LANES];
        for used in &bundle.uses {
            if let Some(hint) = used.hint {
                savings[hint as usize] += used.frequency;
            }
        }
        for &(other, frequency) in self.families.affinities.get(bundle.family as usize).iter().take(32) {
            if let Some(register) = self.families.all[other as usize].register {
                savings[register as usize] += frequency;
            }
        }
        if let Some(register) = self.families.all[bundle.family as usize].register {
            savings[register as usize] += bundle.uses.first().map_or(0.0, |used| used.frequency * 0.5);
        }
        savings
    }

    fn preferred(&self, index: usize, candidates: Lanes) -> u8 {
        let savings = self.savings(index);
        let mut best = (f32::MIN, 0);
        for &number in self.file.order[self.class(index) as usize] {
            if candidates >> number & 1 != 0 && savings[number as usize] > best.0 {
                best = (savings[number as usize], number);
            }
        }
        best.1
    }

    pub fn assign(&mut self, index: usize, register: u8) {
        let class = self.class(index);
        let bundle = &mut self.bundles[index];
        bundle.register = Some(register);
        self.families.all[bundle.family as usize].register = Some(register);
        self.occupancy[class as usize].insert(register, index as u32, &bundle.segments);
        self.touched |= Register::physical(class, register).bit();
    }

    /// Takes the register whose heaviest holder is lightest, if all its holders are lighter than the bundle.
    fn evict_for(&mut self, index: usize) -> bool {
        let class = self.class(index) as usize;
        let (bundle, occupancy) = (&self.bundles[index], &self.occupancy[class]);
        let mut best = None;
        let mut limit = bundle.weight;
        let mut victims = Vec::new();
        for register in each_lane(self.allowed(index) & !occupancy.fixed_during(&bundle.segments)) {
            victims.clear();
            let mut heaviest = 0.0_f32;
            let is_better = occupancy.all_owners(register, &bundle.segments, |owner| {
                if !victims.contains(&owner) {
                    victims.push(owner);
                }
                heaviest = heaviest.max(self.bundles[owner as usize].weight);
                heaviest < limit && victims.len() <= MOST_EVICTIONS
            });
            if is_better {
                limit = heaviest;
                best = Some((register, victims.clone()));
            }
        }
        let Some((register, victims)) = best else { return false };
        for victim in victims.into_iter().map(|victim| victim as usize) {
            self.occupancy[class].remove(register, &self.bundles[victim].segments);
            self.bundles[victim].register = None;
            self.enqueue(victim);
        }
        self.assign(index, register);
        true
    }
}
