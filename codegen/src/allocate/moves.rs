//! Puts moves that happen all at once into an order in which none overwrites what another still needs.

use super::assign::lanes_of;
use super::occupancy::Lanes;
use crate::machine::{Class, Location, Move, Register, RegisterFile};
use hashbrown::HashMap;

pub struct Sequencer {
    file: RegisterFile,
    /// The most bytes that a register holds.
    widest: u8,
    moves: Vec<Move>,
    slots: Vec<u8>,
    /// Slots for breaking a cycle and for borrowing a register, made on first need.
    spare_slots: [Option<u32>; 2],
    /// By source, how many waiting moves read it; by destination, the waiting move that writes it.
    readers: HashMap<Location, u32>,
    waiting: HashMap<Location, Move>,
}

impl Sequencer {
    pub fn new(file: RegisterFile, widest: u8, slots: Vec<u8>) -> Sequencer {
        let (readers, waiting) = (HashMap::new(), HashMap::new());
        Sequencer { file, widest, moves: Vec::new(), slots, spare_slots: [None; 2], readers, waiting }
    }

    pub fn length(&self) -> u32 {
        self.moves.len() as u32
    }

    /// The moves and the spill slots.
    pub fn finish(self) -> (Vec<Move>, Vec<u8>) {
        (self.moves, self.slots)
    }

    /// `free` gives the registers that hold nothing once the moves are made.
    #[inline]
    pub fn add(&mut self, moves: &[Move], free: impl Fn(Class) -> Lanes) {
        if !moves.is_empty() {
            self.add_group(moves, &free);
        }
    }

    fn add_group(&mut self, moves: &[Move], free: &dyn Fn(Class) -> Lanes) {
        let involved = moves.iter().flat_map(|step| [step.from, step.to]).fold(0, |set, location| match location {
            Location::Register(register) => set | register.bit(),
            _ => set,
        });
        let scratch = |class: Class, skip: usize| {
            let lanes = super::occupancy::each_lane(free(class) & !lanes_of(involved, class));
            lanes.skip(skip).map(|number| Register::physical(class, number)).next()
        };
        let is_independent = |step: &Move| moves.iter().all(|other| other.from != step.to);
        if moves.len() <= 8 && moves.iter().all(is_independent) {
            moves.iter().for_each(|&step| self.emit(step, &scratch));
            return;
        }
        self.readers.clear();
        for step in moves {
            *self.readers.entry(step.from).or_default() += 1;
            self.waiting.insert(step.to, *step);
        }
        for step in moves {
            self.release(step.to, &scratch);
        }
        // Only cycles are left. Each is opened by setting one value aside.
        for step in moves {
            let Some(step) = self.waiting.remove(&step.to) else { continue };
            let aside = scratch(step.class, 1).map_or_else(|| self.spare_slot(0), Location::Register);
            let step = Move { bytes: step.bytes.max(8), ..step };
            self.emit(Move { to: aside, ..step }, &scratch);
            self.readers.remove(&step.from);
            self.release(step.from, &scratch);
            self.emit(Move { from: aside, ..step }, &scratch);
        }
    }

    /// Makes the move into `location` if nothing still reads it, and then those that this unblocks.
    fn release(&mut self, mut location: Location, scratch: &dyn Fn(Class, usize) -> Option<Register>) {
        while self.readers.get(&location).is_none_or(|&count| count == 0)
            && let Some(step) = self.waiting.remove(&location)
        {
            self.emit(step, scratch);
            self.readers.entry(step.from).and_modify(|count| *count -= 1);
            location = step.from;
        }
    }

    fn spare_slot(&mut self, purpose: usize) -> Location {
        Location::Spill(*self.spare_slots[purpose].get_or_insert_with(|| {
            self.slots.push(self.widest);
            self.slots.len() as u32 - 1
        }))
    }

    fn emit(&mut self, step: Move, scratch: &dyn Fn(Class, usize) -> Option<Register>) {
        if matches!(step.from, Location::Register(_)) || matches!(step.to, Location::Register(_)) {
            self.moves.push(step);
        } else if let Some(through) = scratch(step.class, 0).map(Location::Register) {
            self.moves.extend([Move { to: through, ..step }, Move { from: through, ..step }]);
        } else {
            let through = Location::Register(Register::physical(step.class, self.file.order[step.class as usize][0]));
            let bytes = if step.class == Class::Float { self.widest } else { 8 };
            let save = Move { from: through, to: self.spare_slot(1), class: step.class, bytes };
            let restore = Move { from: save.to, to: through, ..save };
            self.moves.extend([save, Move { to: through, ..step }, Move { from: through, ..step }, restore]);
        }
    }
}
