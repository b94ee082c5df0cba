//! What a loop's addresses cost now, and what would remain of the loop without them.

use crate::Costs;
use crate::alias::{data_type, strip_offsets};
use crate::induction::{ExitTest, Progression, SimpleLoop};
use crate::linear::Linear;
use cranelift_entity::SecondaryMap;
use hashbrown::HashSet;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Function, Instruction, Predicate, Value};

const LARGEST_LOOP: usize = 2000;
const MOST_GROUPS: usize = 32;
/// How far from the first of a group its other addresses may lie.
const FARTHEST: u64 = 1024;
/// The registers that are set aside for values that do not last.
const TEMPORARIES: u32 = 4;

pub struct Member {
    pub access: Value,
    pub block: Block,
    pub offset: i64,
    pub size: u32,
}

/// Accesses whose addresses differ by constants.
pub struct Group {
    sum: Linear,
    /// Of the address at offset zero.
    pub progression: Progression,
    /// In the order of the loop.
    pub members: Vec<Member>,
    /// The phis from which the addresses are computed now, and the instructions per round that this takes.
    pub counters: SmallVec<[Value; 2]>,
    pub cost: f32,
    /// The offset at which a pointer lets the last access step it.
    pub stepping_offset: i64,
}

impl Group {
    fn find_stepping_offset(&self, function: &Function, costs: &Costs) -> i64 {
        let last = self.last();
        let is_partner = |other: &Member| {
            let is_alike = function[other.access].opcode == function[last.access].opcode && other.size == last.size;
            is_alike && other.block == last.block && other.offset + i64::from(other.size) == last.offset
        };
        let is_paired =
            costs.has_paired_accesses && (4..=16).contains(&last.size) && self.members.iter().any(is_partner);
        last.offset - if is_paired { last.size.into() } else { 0 }
    }

    pub fn last(&self) -> &Member {
        &self.members[self.members.len() - 1]
    }
}

pub struct Survey<'a> {
    pub shape: SimpleLoop<'a>,
    pub groups: Vec<Group>,
    /// One that could count down instead, and the phis that it reads.
    pub test: Option<ExitTest>,
    pub tested: SmallVec<[Value; 2]>,
    /// It reads an integer phi whose next value is made already, so both would need a register.
    pub tests_old_value: bool,
    /// What the loop uses other than for the groups and the test.
    pub needed: HashSet<Value>,
    /// The registers that are left when each of those that lasts through the loop has one.
    pub spare_registers: i32,
}

impl<'a> Survey<'a> {
    pub fn new(
        function: &Function,
        shape: SimpleLoop<'a>,
        escapes: &SecondaryMap<Value, bool>,
        costs: &Costs,
    ) -> Option<Self> {
        let mut sizes = shape.blocks().iter().scan(0, |size, &block| {
            *size += function[block].instructions.len();
            Some(*size)
        });
        sizes.all(|size| size <= LARGEST_LOOP).then_some(())?;
        let is_counter =
            |phi: Value| shape.progression(function, phi).is_some_and(|own| own.step.as_constant() != Some(0));
        function.phis(shape.header).any(is_counter).then_some(())?;
        let test = shape.blocks().iter().rev().find_map(|&block| shape.exit_test(function, block));
        let mut survey = Survey {
            shape,
            groups: Vec::new(),
            test: test.filter(|test| test.predicate == Predicate::NotEqual),
            tested: SmallVec::new(),
            tests_old_value: false,
            needed: HashSet::new(),
            spare_registers: 0,
        };
        if let Some(test) = &survey.test {
            let sides = function.operands(function[function.terminator(test.block)].slots[0]);
            survey.tested = sides.iter().flat_map(|&side| survey.counters(&shape.linear(function, side))).collect();
            survey.tests_old_value = matches!(survey.tested[..], [phi] if sides.contains(&phi)
                && matches!(function[shape.next(function, phi)], Instruction { opcode: Add, slots, .. } if slots[0] == phi)
                && shape.nest.dominators.dominates(shape.nest.blocks[shape.next(function, phi)], test.block));
        }
        let grouped = survey.find_groups(function);
        survey.find_needs(function, &grouped, escapes, costs);
        for index in 0..survey.groups.len() {
            survey.groups[index].stepping_offset = survey.groups[index].find_stepping_offset(function, costs);
            survey.groups[index].cost = survey.present_cost(function, &survey.groups[index], costs);
        }
        Some(survey)
    }

    fn counters(&self, sum: &Linear) -> SmallVec<[Value; 2]> {
        sum.terms.iter().filter_map(|term| term.atom.value()).filter(|&value| self.shape.varies(value)).collect()
    }

    /// Gives the accesses that are in one.
    fn find_groups(&mut self, function: &Function) -> HashSet<Value> {
        let (shape, mut grouped) = (self.shape, HashSet::new());
        for &block in shape.blocks().iter().filter(|&&block| shape.nest.loops.innermost(block) == Some(shape.id)) {
            for &access in &function[block].instructions {
                let address = function[access].slots[0];
                if !matches!(function[access].opcode, Load | Store) || !shape.varies(address) {
                    continue;
                }
                let sum = shape.linear(function, address);
                let member = |offset: i64| Member { access, block, offset, size: data_type(function, access).bytes() };
                let near = self.groups.iter_mut().find_map(|group| {
                    Some((sum.distance_from(&group.sum).filter(|offset| offset.unsigned_abs() <= FARTHEST)?, group))
                });
                if let Some((offset, group)) = near {
                    group.members.push(member(offset));
                } else if let Some(progression) = shape.progression_of_sum(function, &sum)
                    && progression.step.as_constant() != Some(0)
                    && self.groups.len() < MOST_GROUPS
                {
                    let counters = self.counters(&sum);
                    self.groups.push(Group {
                        sum,
                        progression,
                        members: vec![member(0)],
                        counters,
                        cost: 0.0,
                        stepping_offset: 0,
                    });
                } else {
                    continue;
                }
                grouped.insert(access);
            }
        }
        grouped
    }

    fn find_needs(
        &mut self,
        function: &Function,
        grouped: &HashSet<Value>,
        escapes: &SecondaryMap<Value, bool>,
        costs: &Costs,
    ) {
        let shape = self.shape;
        let exit = self.test.as_ref().map(|test| function.terminator(test.block));
        let (mut pending, mut registers) = (Vec::new(), costs.registers);
        for &block in shape.blocks() {
            for &value in &function[block].instructions {
                if escapes[value] || function.has_effect(value) && Some(value) != exit {
                    pending.push(value);
                }
                if function[value].opcode.is_call() && self.weight(block) > 0.1 {
                    // Temporaries mostly fit in the registers that a call overwrites.
                    registers = costs.preserved_registers + TEMPORARIES;
                }
            }
        }
        let mut lasting = TEMPORARIES;
        while let Some(value) = pending.pop() {
            if !self.needed.insert(value) {
                continue;
            }
            let is_lasting = match shape.varies(value) {
                true => shape.is_carried(function, value),
                false => !function[value].opcode.is_floating() || function[value].opcode == Parameter,
            };
            lasting += u32::from(is_lasting && function[value].ty.is_word());
            if shape.is_carried(function, value) {
                pending.push(shape.next(function, value));
            } else if shape.varies(value) {
                pending.extend(&function.operands(value)[grouped.contains(&value).into()..]);
            }
        }
        self.spare_registers = registers as i32 - lasting as i32;
    }

    /// What an instruction of the block counts, if one of the header counts one.
    pub fn weight(&self, block: Block) -> f32 {
        let frequencies = &self.shape.nest.frequencies;
        frequencies.block(block) / frequencies.block(self.shape.header)
    }

    fn is_step(&self, function: &Function, value: Value) -> bool {
        function.phis(self.shape.header).any(|phi| self.shape.next(function, phi) == value)
    }

    /// Whether the counter has its next value before each access of the group.
    pub fn follows_step(&self, function: &Function, group: &Group, phi: Value) -> bool {
        let (next, nest) = (self.shape.next(function, phi), self.shape.nest);
        let (home, first) = (nest.blocks[next], &group.members[0]);
        let earlier = function[home].instructions.iter().find(|&&value| value == next || value == first.access);
        earlier == Some(&next) && group.members.iter().all(|member| nest.dominators.dominates(home, member.block))
    }

    /// Counts the instructions that only addresses need and that no access can absorb.
    fn present_cost(&self, function: &Function, group: &Group, costs: &Costs) -> f32 {
        let mut pending = Vec::new();
        for member in &group.members {
            let (base, displacement) = strip_offsets(function, function[member.access].slots[0]);
            if function[base].opcode != PointerAdd || self.is_step(function, base) {
                continue;
            }
            let [start, mut index, _] = function[base].slots;
            let mut scale = 1;
            if function[index].opcode == ShiftLeft
                && let Some(amount @ ..5) = function.as_constant(function[index].slots[1])
            {
                (index, scale) = (function[index].slots[0], 1 << amount);
            }
            let is_absorbed = match function[index].opcode {
                SignExtend | ZeroExtend => !costs.has_full_addresses,
                Add | Or => costs.has_full_addresses && function.as_constant(function[index].slots[1]).is_some(),
                _ => false,
            };
            let operand = if is_absorbed { function[index].slots[0] } else { index };
            match costs.can_index(scale, member.size, displacement != 0) {
                true => pending.extend([start, operand]),
                false => pending.push(base),
            }
        }
        let (mut seen, mut cost) = (HashSet::new(), 0.0);
        while let Some(value) = pending.pop() {
            let opcode = function[value].opcode;
            let is_own = self.shape.varies(value) && opcode.is_pure() && !self.needed.contains(&value);
            if is_own && seen.insert(value) && !self.is_step(function, value) {
                let share = match opcode {
                    Truncate | ZeroExtend => 0.0,
                    ShiftLeft | SignExtend if !costs.has_full_addresses => 0.3,
                    Multiply => 1.5,
                    _ => 1.0,
                };
                cost += share * self.weight(self.shape.nest.blocks[value]);
                pending.extend(function.operands(value));
            }
        }
        cost
    }
}
