//! Which value each register and spill slot holds on every path to a point, whether or not the code still needs it.

use super::Site;
use crate::emit::Allocated;
use crate::machine::{Action, Class, Location, Register, RegisterSet};
use crate::selection::{Passing, parameters};
use cranelift_entity::EntityRef;
use std::ops::Range;
use thinweld_ir::{ParameterFlags, Type, Value};

const REGISTERS: usize = RegisterSet::BITS as usize;
/// Spill slots are followed only while their number times that of the blocks is below this.
const LARGEST_TABLE: usize = 1 << 24;

/// Names a value: one more than its virtual register, or a later number for a parameter that has none.
type Key = u32;
const NOTHING: Key = 0;

/// A point between two steps.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Cursor {
    block: usize,
    edge: Option<usize>,
    /// The next one to run. On an edge, the one after that which control left by.
    instruction: u32,
    next_move: u32,
}

pub struct Replay<'a, Operation> {
    code: &'a Allocated<'a, Operation>,
    /// Per virtual register. A copy has the key of its source.
    register_keys: Vec<Key>,
    value_keys: Vec<Key>,
    /// Registers, and then spill slots.
    held: Vec<Key>,
    /// Per key, how many places hold it, and the one where it was last found.
    counts: Vec<u32>,
    hints: Vec<u32>,
    /// What is held at the start of each block.
    entries: Vec<Vec<Key>>,
    first_phi: Vec<usize>,
    cursor: Cursor,
    site: Site,
}

impl<'a, Operation> Replay<'a, Operation> {
    pub fn new(code: &'a Allocated<'a, Operation>) -> Self {
        let (machine, function) = (code.machine, code.function);
        let mut register_keys: Vec<Key> = (1..=machine.registers.len() as Key).collect();
        for copy in machine.instructions.iter().filter(|instruction| matches!(instruction.action, Action::Copy)) {
            for pair in machine.operands[copy.operand_range()].chunks(2) {
                if let (Some(to), Some(from)) = (pair[0].register.virtual_index(), pair[1].register.virtual_index()) {
                    register_keys[to] = register_keys[from];
                }
            }
        }
        let key = |register: &Option<Register>| {
            register.and_then(Register::virtual_index).map_or(NOTHING, |index| register_keys[index])
        };
        let value_keys = machine.value_registers.iter().map(key).collect();
        let count = 1 + machine.registers.len() + function.signature.parameters.len();
        let places = REGISTERS + code.allocation.spill_slots.len().min(LARGEST_TABLE / machine.blocks.len());
        let first_phi = machine
            .blocks
            .iter()
            .scan(0, |next, block| Some(std::mem::replace(next, *next + block.phis.len())))
            .collect();
        let cursor = Cursor { block: 0, edge: None, instruction: 0, next_move: 0 };
        let entries = vec![Vec::new(); machine.blocks.len()];
        let mut replay = Replay {
            code,
            register_keys,
            value_keys,
            held: vec![NOTHING; places],
            counts: vec![0; count],
            hints: vec![0; count],
            entries,
            first_phi,
            cursor,
            site: Site::After,
        };
        replay.counts[NOTHING as usize] = places as u32;

        let arguments = (code.convention.arguments)(&function.signature);
        for (index, value) in parameters(function) {
            let (parameter, key) = (&function.signature.parameters[index], &mut replay.value_keys[value.index()]);
            if *key == NOTHING {
                *key = (1 + machine.registers.len() + index) as Key;
            }
            let (key, is_clean) =
                (*key, parameter.ty != Type::I1 || parameter.flags.contains(ParameterFlags::ZERO_EXTEND));
            if let (Passing::Register(register), true) = (arguments.places[index], is_clean) {
                replay.put(Location::Register(register), key);
            }
        }
        replay.entries[0] = replay.held.clone();
        replay.solve();
        replay.load(0);
        replay
    }

    /// What is held only ever disappears, so this ends.
    fn solve(&mut self) {
        let (blocks, allocation) = (&self.code.machine.blocks, self.code.allocation);
        let mut is_due = vec![false; blocks.len()];
        is_due[0] = true;
        while is_due.contains(&true) {
            for (block, data) in blocks.iter().enumerate() {
                if !std::mem::take(&mut is_due[block]) {
                    continue;
                }
                self.load(block);
                let mut leaving = Vec::new();
                // An unwind edge is the last, and leaves first.
                for (edge, successor) in data.successors.iter().enumerate().rev() {
                    if self.cursor.instruction != self.departure(block, edge) {
                        self.run_to(self.departure(block, edge));
                        leaving.clone_from(&self.held);
                    }
                    self.make_moves(allocation.edge_range(block, edge));
                    let target = successor.block as usize;
                    for (phi, &place) in blocks[target].phis.iter().zip(&allocation.phis[self.first_phi[target]..]) {
                        self.put(place, self.key(*phi));
                    }
                    let entry = &mut self.entries[target];
                    if entry.is_empty() {
                        (*entry, is_due[target]) = (self.held.clone(), true);
                    }
                    for (known, &held) in entry.iter_mut().zip(&self.held).filter(|(known, _)| **known != NOTHING) {
                        if *known != held {
                            (*known, is_due[target]) = (NOTHING, true);
                        }
                    }
                    if edge > 0 {
                        leaving.iter().enumerate().for_each(|(place, &key)| self.set(place, key));
                    }
                }
            }
        }
    }

    fn key(&self, register: Register) -> Key {
        register.virtual_index().map_or(NOTHING, |index| self.register_keys[index])
    }

    fn place(&self, location: Location) -> Option<usize> {
        match location {
            Location::Register(register) => Some(register.bit().trailing_zeros() as usize),
            Location::Spill(slot) => Some(REGISTERS + slot as usize).filter(|&place| place < self.held.len()),
            Location::Recipe(_) => None,
        }
    }

    #[inline]
    fn set(&mut self, place: usize, key: Key) {
        if self.held[place] != key {
            self.counts[std::mem::replace(&mut self.held[place], key) as usize] -= 1;
            self.counts[key as usize] += 1;
        }
    }

    fn put(&mut self, location: Location, key: Key) {
        self.place(location).into_iter().for_each(|place| self.set(place, key));
    }

    pub fn lose(&mut self, mut registers: RegisterSet) {
        while registers != 0 {
            self.set(registers.trailing_zeros() as usize, NOTHING);
            registers &= registers - 1;
        }
    }

    fn load(&mut self, block: usize) {
        (0..self.held.len())
            .for_each(|place| self.set(place, self.entries[block].get(place).copied().unwrap_or(NOTHING)));
        let instruction = self.code.machine.blocks[block].instructions.start;
        self.cursor = Cursor {
            block,
            edge: None,
            instruction,
            next_move: self.code.allocation.before[instruction as usize].start,
        };
    }

    fn departure(&self, block: usize, edge: usize) -> u32 {
        let data = &self.code.machine.blocks[block];
        data.invoke.filter(|_| edge + 1 == data.successors.len()).map_or(data.instructions.end, |call| call + 1)
    }

    fn make_moves(&mut self, moves: Range<u32>) {
        for step in &self.code.allocation.moves[moves.start as usize..moves.end as usize] {
            let key = match step.from {
                Location::Recipe(index) => self.register_keys[index as usize],
                from => self.place(from).map_or(NOTHING, |place| self.held[place]),
            };
            self.put(step.to, key);
        }
    }

    /// Runs the instructions before `end`, with the moves before each.
    fn run_to(&mut self, end: u32) {
        let (machine, allocation) = (self.code.machine, self.code.allocation);
        for index in self.cursor.instruction..end {
            let moves = &allocation.before[index as usize];
            self.make_moves(self.cursor.next_move.max(moves.start)..moves.end);
            (self.cursor.instruction, self.cursor.next_move) = (index + 1, moves.end);
            if allocation.useless.binary_search(&index).is_ok() {
                continue;
            }
            let instruction = &machine.instructions[index as usize];
            self.lose(instruction.clobbers);
            // A copy's moves have given a physical register its value.
            let is_copy = matches!(instruction.action, Action::Copy);
            for (operand, &location) in machine.operands[instruction.operand_range()]
                .iter()
                .zip(&allocation.locations[instruction.operand_range()])
            {
                if operand.role.is_definition() && (!is_copy || operand.register.virtual_index().is_some()) {
                    self.put(location, self.key(operand.register));
                }
            }
        }
    }

    /// Goes to just before a move or an instruction, and gives the instruction whose origin applies.
    pub fn seek(&mut self, site: Site) -> u32 {
        let (blocks, allocation) = (&self.code.machine.blocks, self.code.allocation);
        let block_of = |instruction: u32| blocks.partition_point(|block| block.instructions.end <= instruction);
        let before =
            |instruction: u32, next_move| Cursor { block: block_of(instruction), edge: None, instruction, next_move };
        let goal = match site {
            Site::Instruction(index) => before(index, allocation.before[index as usize].end),
            Site::Move(index) => match allocation.before.partition_point(|moves| moves.end <= index) {
                found if allocation.before.get(found).is_some_and(|moves| moves.contains(&index)) => {
                    before(found as u32, index)
                }
                _ => {
                    let number = allocation.on_edge.partition_point(|moves| moves.end <= index);
                    let block = allocation.first_edge.partition_point(|&first| first as usize <= number) - 1;
                    let edge = number - allocation.first_edge[block] as usize;
                    Cursor { block, edge: Some(edge), instruction: self.departure(block, edge), next_move: index }
                }
            },
            Site::OpenFrame | Site::After => self.cursor,
        };
        let Cursor { block, edge, instruction, next_move } = self.cursor;
        if block != goal.block
            || edge.is_some_and(|edge| Some(edge) != goal.edge)
            || instruction > goal.instruction
            || next_move > goal.next_move
        {
            self.load(goal.block);
        }
        self.run_to(goal.instruction);
        let moves = goal.edge.map_or_else(
            || allocation.before[goal.instruction as usize].clone(),
            |edge| allocation.edge_range(goal.block, edge),
        );
        self.make_moves(self.cursor.next_move.max(moves.start)..goal.next_move);
        (self.cursor, self.site) = (goal, site);
        goal.instruction - u32::from(goal.edge.is_some())
    }

    /// Goes past the site that was sought last.
    pub fn finish_site(&mut self) {
        match std::mem::replace(&mut self.site, Site::After) {
            Site::Instruction(index) => self.run_to(index + 1),
            Site::Move(index) => {
                self.make_moves(index..index + 1);
                self.cursor.next_move = index + 1;
            }
            Site::OpenFrame | Site::After => {}
        }
    }

    pub fn block(&self) -> usize {
        self.cursor.block
    }

    /// Stays with one place for as long as it can, and else prefers memory, which lasts longest.
    #[inline]
    pub fn find(&mut self, value: Value, has_frame: bool) -> Option<Location> {
        let key =
            *self.value_keys.get(value.index()).filter(|&&key| key != NOTHING && self.counts[key as usize] > 0)?;
        let (hint, held) =
            (&mut self.hints[key as usize], if has_frame { &self.held[..] } else { &self.held[..REGISTERS] });
        if held.get(*hint as usize) != Some(&key) {
            *hint = held.iter().rposition(|&other| other == key)? as u32;
        }
        Some(match *hint as usize {
            place @ ..REGISTERS => {
                Location::Register(Register::physical([Class::Integer, Class::Float][place / 32], place as u8 % 32))
            }
            place => Location::Spill((place - REGISTERS) as u32),
        })
    }
}
