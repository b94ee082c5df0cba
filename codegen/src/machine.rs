//! Machine code before register allocation: still in SSA form, with the target's operations left opaque.
//!
//! A physical register appears only between a copy and the instruction that demands it, within one block.

use crate::assembly::inline::Statement;
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;
use std::ops::Range;
use thinweld_ir::debug::Origin;
use thinweld_ir::{Slot, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Integer,
    /// Floats and vectors.
    Float,
}

/// The first 64 are physical, 32 to a class; the rest are virtual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register(u32);

/// A set of physical registers, one bit for each.
pub type RegisterSet = u64;

impl Register {
    const FIRST_VIRTUAL: u32 = 64;

    pub const fn physical(class: Class, number: u8) -> Register {
        Register(class as u32 * 32 + number as u32)
    }

    pub(crate) const fn from_virtual_index(index: usize) -> Register {
        Register(index as u32 + Register::FIRST_VIRTUAL)
    }

    #[inline]
    pub fn virtual_index(self) -> Option<usize> {
        self.0.checked_sub(Register::FIRST_VIRTUAL).map(|index| index as usize)
    }

    /// Of a physical register, within its class.
    #[inline]
    pub const fn number(self) -> u8 {
        self.0 as u8 & 31
    }

    /// Of a physical register.
    #[inline]
    pub const fn class(self) -> Class {
        if self.0 < 32 { Class::Integer } else { Class::Float }
    }

    /// Of a physical register.
    #[inline]
    pub const fn bit(self) -> RegisterSet {
        1 << self.0
    }

    pub const fn set(registers: &[Register]) -> RegisterSet {
        match registers {
            [] => 0,
            [first, rest @ ..] => first.bit() | Register::set(rest),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    /// May be read straight from a spill slot.
    UseAnywhere,
    /// Moved into operand 0 before the operation, from anywhere. It may share a register with an early definition.
    Tied,
    /// Like `UseAnywhere`, and best kept in the register of operand 0.
    Commuted,
    Define,
    /// Written before the inputs are read, so it shares a register with none but a `Tied` one.
    DefineEarly,
}

impl Role {
    #[inline]
    pub fn is_definition(self) -> bool {
        matches!(self, Role::Define | Role::DefineEarly)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub register: Register,
    pub role: Role,
}

impl Role {
    #[inline]
    pub const fn of(self, register: Register) -> Operand {
        Operand { register, role: self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Action<Operation> {
    /// Does nothing. It starts every block, so that a move can come first in a block without being on its edges.
    Begin,
    /// Operands are pairs of destination and source, all moved at once.
    Copy,
    /// Goes to the block's first successor.
    Jump,
    Target(Operation),
}

#[derive(Clone, Debug)]
pub struct MachineInstruction<Operation> {
    pub action: Action<Operation>,
    /// Into [`MachineFunction::operands`].
    pub operands: Range<u32>,
    /// Overwritten after the inputs are read and before the results are written.
    pub clobbers: RegisterSet,
    pub origin: PackedOption<Origin>,
}

impl<Operation> MachineInstruction<Operation> {
    /// Only a call clobbers float registers.
    pub fn is_call(&self) -> bool {
        self.clobbers >> 32 != 0
    }

    #[inline]
    pub fn operand_range(&self) -> Range<usize> {
        self.operands.start as usize..self.operands.end as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct Successor {
    pub block: u32,
    pub frequency: f32,
    /// The value that each phi of the destination takes.
    pub arguments: SmallVec<[Register; 4]>,
}

/// Whether the stack frame exists while a block runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Framing {
    Outside,
    /// It starts by making the frame, and then copies in the values from outside.
    Opens,
    #[default]
    Inside,
}

#[derive(Clone, Debug, Default)]
pub struct MachineBlock {
    pub framing: Framing,
    /// Into [`MachineFunction::instructions`]; the last is the terminator.
    pub instructions: Range<u32>,
    pub phis: SmallVec<[Register; 4]>,
    /// Distinct, in the order of the IR's.
    pub successors: SmallVec<[Successor; 2]>,
    /// The call from which the last successor is reached, by unwinding.
    pub invoke: Option<u32>,
    pub frequency: f32,
    pub label: Option<u32>,
    /// An index into the IR function's landing pads.
    pub landing_pad: Option<u32>,
    /// An index into [`MachineFunction::loops`].
    pub innermost_loop: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct MachineLoop {
    pub parent: Option<u32>,
    pub depth: u32,
    pub entry_frequency: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualRegister<Operation> {
    pub class: Class,
    /// What a move must keep: 4, 8, 16 or 32. A spill slot takes at least 8, since users may read that many.
    pub bytes: u8,
    /// Makes the value from nothing, as cheaply as a reload. Its only operand is the definition. If no instruction
    /// defines the register, only copies and phis may read it; with no recipe either, its value is undefined.
    pub recipe: Option<Operation>,
    /// Its recipe is costly and needed often, so it competes for registers like any other value.
    pub is_precious: bool,
}

/// What selection leaves for emission besides the instructions.
pub struct Tables<Operation> {
    pub constants: Vec<Vec<u8>>,
    /// Each entry is an index among its block's successors.
    pub jump_tables: Vec<Vec<u32>>,
    pub assembly: Vec<Statement<Operation>>,
    /// Which of the function's stack slots are referred to.
    pub used_slots: SecondaryMap<Slot, bool>,
    /// The most that a call passes on the stack.
    pub outgoing_bytes: u32,
    /// What the stack pointer must have at a call.
    pub outgoing_alignment: u32,
    /// Frame space for the target's own purposes.
    pub scratch_bytes: u32,
    /// The function needs a frame pointer, even if it keeps nothing in its frame.
    pub needs_frame: bool,
    pub moves_stack_pointer: bool,
}

impl<Operation> Default for Tables<Operation> {
    fn default() -> Self {
        let (constants, jump_tables, assembly, used_slots) = Default::default();
        Tables {
            constants,
            jump_tables,
            assembly,
            used_slots,
            outgoing_bytes: 0,
            outgoing_alignment: 16,
            scratch_bytes: 0,
            needs_frame: false,
            moves_stack_pointer: false,
        }
    }
}

pub struct MachineFunction<Operation> {
    pub tables: Tables<Operation>,
    /// In reverse postorder.
    pub blocks: Vec<MachineBlock>,
    pub instructions: Vec<MachineInstruction<Operation>>,
    pub operands: Vec<Operand>,
    pub registers: Vec<VirtualRegister<Operation>>,
    pub loops: Vec<MachineLoop>,
    /// A call may return twice, so no spill slot can be reused.
    pub returns_twice: bool,
    /// Per value of the IR. This and `calls` are only for debug information.
    pub value_registers: Vec<Option<Register>>,
    /// In order, each instruction that calls, and what it was made for.
    pub calls: Vec<(u32, Value)>,
}

impl<Operation> MachineFunction<Operation> {
    /// Makes every block count alike, as it does for size.
    pub(crate) fn level_frequencies(&mut self) {
        self.loops.iter_mut().for_each(|data| data.entry_frequency = 1.0);
        for block in &mut self.blocks {
            block.frequency = 1.0;
            block.successors.iter_mut().for_each(|successor| successor.frequency = 1.0);
        }
    }

    /// In bytes, and at least sixteen.
    pub fn widest_register(&self) -> u8 {
        self.registers.iter().map(|register| register.bytes).fold(16, u8::max)
    }

    pub fn class(&self, register: Register) -> Class {
        register.virtual_index().map_or(register.class(), |index| self.registers[index].class)
    }
}

/// The registers that one function may use.
#[derive(Clone, Copy)]
pub struct RegisterFile {
    /// Per class, in order of preference.
    pub order: [&'static [u8]; 2],
    /// Must be saved before they are written.
    pub preserved: RegisterSet,
    /// A call keeps only their low eight bytes, so they hold no vectors.
    pub narrow: RegisterSet,
    /// Going to outlined code may overwrite these, so they are not handed out.
    pub linking: RegisterSet,
}

/// Where a value is after allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Register(Register),
    /// An index into the allocation's spill slots.
    Spill(u32),
    /// Nowhere: the recipe of this virtual register makes it.
    Recipe(u32),
}

impl Location {
    /// For an operand whose role keeps it in a register, which the allocation checker confirms.
    #[inline]
    pub fn register(self) -> Register {
        match self {
            Location::Register(register) => register,
            _ => Register(0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub class: Class,
    pub bytes: u8,
}
