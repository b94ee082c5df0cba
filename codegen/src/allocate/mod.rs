//! Register allocation by priority, with eviction and frequency-driven splitting.
//!
//! 1. `liveness` gives each value its segments and uses.
//! 2. `coalesce` joins values that phis, copies and two-address instructions connect into *families*, which share a
//!    spill slot. Each family starts as one *bundle*: the unit that gets a register.
//! 3. `assign` takes bundles longest first. One that finds no register evicts lighter ones, or is cut up by `region`
//!    and `split`.
//! 4. `resolve` adds the moves that join the pieces, and `moves` puts each group of them in a safe order.
//!
//! The instructions themselves never change. `check` proves the result by symbolic execution.

mod assign;
mod bundle;
mod check;
mod coalesce;
mod liveness;
mod moves;
mod occupancy;
mod region;
mod resolve;
mod split;

pub use check::check;

use crate::machine::{Location, MachineFunction, Move, RegisterFile, RegisterSet};
use std::ops::Range;

/// Four to an instruction. Bundles are cut, and moves are made, only at the first of them.
type Position = u32;
const STEP: Position = 4;
/// A tied input is last needed here.
const READ_EARLY: Position = 0;
/// Other inputs are last needed here, and early definitions begin.
const READ: Position = 1;
const CLOBBER: Position = 2;
const WRITE: Position = 3;

#[derive(Default)]
pub struct Allocation {
    /// Parallel to the function's operands.
    pub locations: Vec<Location>,
    /// Per instruction, the moves to make before it. For a copy they end with its own.
    pub before: Vec<Range<u32>>,
    /// Per block, the index into `on_edge` of its first successor.
    pub first_edge: Vec<u32>,
    pub on_edge: Vec<Range<u32>>,
    /// What the ranges above refer to. None goes from memory or a recipe to memory.
    pub moves: Vec<Move>,
    /// Sorted: instructions that follow a recipe for a value that is made again wherever it is used.
    pub useless: Vec<u32>,
    /// The size of each spill slot.
    pub spill_slots: Vec<u8>,
    /// Every register that the function writes, itself or through a call.
    pub written: RegisterSet,
    /// Where the phis of all blocks are, in order. Only for debug information.
    pub phis: Vec<Location>,
}

impl Allocation {
    pub fn moves_before(&self, instruction: u32) -> &[Move] {
        self.slice(&self.before[instruction as usize])
    }

    pub fn moves_on_edge(&self, block: usize, successor: usize) -> &[Move] {
        self.slice(&self.edge_range(block, successor))
    }

    pub fn edge_range(&self, block: usize, successor: usize) -> Range<u32> {
        self.on_edge[self.first_edge[block] as usize + successor].clone()
    }

    fn slice(&self, range: &Range<u32>) -> &[Move] {
        &self.moves[range.start as usize..range.end as usize]
    }
}

/// `LANES` is at least the number of registers in a class.
pub fn allocate<Operation, const LANES: usize>(
    function: &MachineFunction<Operation>,
    file: RegisterFile,
) -> anyhow::Result<Allocation> {
    let shape = liveness::Shape::new(function);
    let liveness = liveness::Liveness::new(function, &shape);
    let (families, bundles) = coalesce::coalesce(function, &liveness);
    let mut assigner = assign::Assigner::<Operation, LANES>::new(function, &shape, file, families, bundles);
    assigner.run()?;
    Ok(resolve::resolve(&assigner))
}
