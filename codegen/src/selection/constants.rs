//! Lets constants and addresses be made once for several uses, and before loops.
//!
//! Each use has its own made first. Selection goes backwards, so an earlier one then cancels those that it dominates.
//! Sharing too much costs little, since the allocator follows the recipe again wherever it lacks a register.

use super::Selection;
use crate::machine::{Action, Register, Role, VirtualRegister};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::hash::Hash;
use thinweld_ir::analysis::Loop;
use thinweld_ir::{Attributes, Block, Opcode, Value};

/// What following a recipe costs, compared with keeping its value in a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expense {
    /// Not worth a register throughout a loop.
    Trivial,
    Cheap,
    /// Worth one even across calls.
    Dear,
}

/// How many machine instructions a use may follow the one before it.
const REACH: [u32; 3] = [48, 96, 600];
/// Of the later uses of a recipe, only the nearest are considered.
const MOST_TRIED: usize = 12;

struct Made {
    register: Register,
    /// Counted from the function's end.
    instruction: u32,
    block: Block,
    /// How many calls come after it.
    calls: u32,
    is_cancelled: bool,
}

pub(super) struct Constants<Operation> {
    made: Vec<Made>,
    by_recipe: HashMap<Operation, SmallVec<[u32; 4]>>,
    by_loop: SecondaryMap<Loop, Vec<u32>>,
    calls: u32,
    expense: fn(&Operation) -> Expense,
    /// Blocks that run without the frame share with no others.
    frameless: SecondaryMap<Block, bool>,
}

impl<Operation> Constants<Operation> {
    pub fn new(expense: fn(&Operation) -> Expense, frameless: SecondaryMap<Block, bool>) -> Self {
        let (made, by_recipe, by_loop) = Default::default();
        Constants { made, by_recipe, by_loop, calls: 0, expense, frameless }
    }
}

impl<Operation: Copy + Eq + Hash> Selection<'_, Operation> {
    fn recipe_of(&self, register: Register) -> Option<Operation> {
        self.machine.registers[register.virtual_index()?].recipe
    }

    fn cancel(&mut self, index: u32, replacement: Register) {
        let made = &mut self.constants.made[index as usize];
        let (instruction, register) = (&mut self.machine.instructions[made.instruction as usize], made.register);
        (instruction.action, instruction.operands.end, made.is_cancelled) =
            (Action::Begin, instruction.operands.start, true);
        self.alias(register, replacement);
    }

    /// For the block just selected, whose instructions start at `first`.
    pub(super) fn share_constants(&mut self, first: u32) {
        let (block, function) = (self.block, self.function);
        let is_small = function.attributes.contains(Attributes::MINIMISE_SIZE);
        let goes_on = function[function.terminator(block)].opcode != Opcode::Unreachable;
        let calls_after = self.constants.calls;
        for index in first..self.machine.instructions.len() as u32 {
            let instruction = &self.machine.instructions[index as usize];
            self.constants.calls += u32::from(instruction.is_call());
            let (Action::Target(_), &[operand]) =
                (instruction.action, &self.machine.operands[instruction.operand_range()])
            else {
                continue;
            };
            let Some(recipe) = self.recipe_of(operand.register).filter(|_| operand.role == Role::Define) else {
                continue;
            };
            let (expense, calls) = ((self.constants.expense)(&recipe), self.constants.calls);
            let mut later = self.constants.by_recipe.remove(&recipe).unwrap_or_default();
            for position in (later.len().saturating_sub(MOST_TRIED)..later.len()).rev() {
                let other = &self.constants.made[later[position] as usize];
                let is_shared = index - other.instruction <= REACH[expense as usize]
                    && (other.calls == calls || expense == Expense::Dear && !is_small)
                    && self.dominators.dominates(block, other.block)
                    && self.constants.frameless[block] == self.constants.frameless[other.block];
                if other.is_cancelled {
                    later.remove(position);
                } else if is_shared {
                    self.cancel(later.remove(position), operand.register);
                }
            }
            let constants = &mut self.constants;
            let number = constants.made.len() as u32;
            later.push(number);
            constants.by_recipe.insert(recipe, later);
            constants.made.push(Made {
                register: operand.register,
                instruction: index,
                block,
                calls,
                is_cancelled: false,
            });
            if let Some(id) = self.loops.innermost(block).filter(|_| expense > Expense::Trivial && !is_small) {
                constants.by_loop[id].push(number);
            }
        }
        // No path leads through the calls of this block to another.
        if !goes_on {
            self.constants.calls = calls_after;
        }
    }

    /// Emits what the loop after the current block should not make each time.
    pub(super) fn make_before_loop(&mut self, id: Loop) {
        let (function, data) = (self.function, &self.loops.all[id]);
        let uses = std::mem::take(&mut self.constants.by_loop[id]);
        let is_call = |&value: &Value| {
            function[value].opcode.is_call() && function[function.operands(value)[0]].opcode != Opcode::Assembly
        };
        let usual = self.frequencies.block(data.header) / 8.0;
        let calls =
            |&block: &Block| self.frequencies.block(block) > usual && function[block].instructions.iter().any(is_call);
        let is_crowded = !uses.is_empty() && (data.blocks.len() > 64 || data.blocks.iter().any(calls));
        let mut totals = HashMap::<Operation, f32>::new();
        for made in uses.iter().map(|&index| &self.constants.made[index as usize]).filter(|made| !made.is_cancelled) {
            let recipe = self.recipe_of(made.register);
            recipe
                .into_iter()
                .for_each(|recipe| *totals.entry(recipe).or_default() += self.frequencies.block(made.block));
        }
        let mut kept: SmallVec<[(Operation, Register); 8]> = SmallVec::new();
        for index in uses {
            let Made { register, block, is_cancelled: false, .. } = self.constants.made[index as usize] else {
                continue;
            };
            let Some((recipe, frequency)) = self.recipe_of(register).map(|recipe| (recipe, totals[&recipe])) else {
                continue;
            };
            let known = kept.iter().find(|entry| entry.0 == recipe).map(|entry| entry.1);
            let is_dear = (self.constants.expense)(&recipe) == Expense::Dear;
            let pays = frequency > 2.0 * self.frequency() && (!is_crowded || is_dear && frequency > 2.0 * usual);
            if (pays && kept.len() < 32 || known.is_some())
                && self.constants.frameless[self.block] == self.constants.frameless[block]
            {
                let shared = known.unwrap_or_else(|| self.make_like(register, recipe, is_dear && is_crowded));
                kept.extend(known.is_none().then_some((recipe, shared)));
                self.cancel(index, shared);
            }
        }
    }

    fn make_like(&mut self, model: Register, recipe: Operation, is_precious: bool) -> Register {
        let like = model.virtual_index().map(|index| VirtualRegister { is_precious, ..self.machine.registers[index] });
        let register = Register::from_virtual_index(self.aliases.len());
        self.machine.registers.extend(like);
        self.aliases.push(None);
        self.emit(recipe, &[Role::Define.of(register)]);
        register
    }
}
