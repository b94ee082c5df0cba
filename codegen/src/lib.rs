//! The parts of code generation that thinweld's targets share. [`compile`] is the whole pipeline.

mod allocate;
pub mod exceptions;
pub mod frame;
pub mod layout;
mod legalize;
pub mod machine;
mod output;
mod prepare;
pub mod selection;

pub use allocate::Allocation;
pub use output::*;

use anyhow::{Context, Result};
use machine::{MachineFunction, Register, RegisterFile};
use selection::Selection;
use thinweld_ir::{Function, Instruction, Value};

/// What a target supplies. One is made for each function.
pub trait Target: Sized {
    type Operation: Copy;

    /// Whether an instruction can be selected as it is. Its types are ones that fit a register: integers of 1, 8, 16,
    /// 32 or 64 bits, pointers, scalar floats, and vectors of 128 bits. Anything refused is rewritten or reported.
    fn supports(&self, function: &Function, value: Value) -> bool;

    /// Whether an `AtomicUpdate` needs no loop.
    fn has_atomic(&self, update: &Instruction, is_used: bool) -> bool;

    /// Emits the code for one instruction. Instructions come last to first, so that users can absorb their operands.
    fn select(&mut self, selection: &mut Selection<Self::Operation>, value: Value) -> Result<()>;

    /// Emits the code that receives the parameters; it starts with a copy from the registers that they arrive in.
    fn select_entry(&mut self, selection: &mut Selection<Self::Operation>) -> Result<()>;

    /// The register for a value that only a copy or a phi reads. It emits nothing: a constant gets a recipe.
    fn copy_source(&mut self, selection: &mut Selection<Self::Operation>, value: Value) -> Result<Register>;

    /// Whether a call that stands just before the return can become a jump.
    fn can_tail_call(&self, function: &Function, call: Value) -> bool;

    fn registers(&self, function: &Function) -> RegisterFile;

    /// What a terminator does, so that small blocks can be duplicated.
    fn exit_kind(operation: &Self::Operation) -> layout::ExitKind;

    fn emit(self, code: &Allocated<Self::Operation>) -> Result<CompiledFunction>;
}

/// A function that is ready to be encoded.
pub struct Allocated<'a, Operation> {
    pub function: &'a Function,
    pub machine: &'a MachineFunction<Operation>,
    pub allocation: &'a Allocation,
    pub layout: &'a layout::Layout,
    pub frame: frame::Slots,
    pub exception_types: &'a exceptions::Types,
}

/// `LANES` is the number of registers in the target's largest class.
pub fn compile<T: Target, const LANES: usize>(
    mut function: Function,
    mut target: T,
    settings: Settings,
) -> Result<CompiledFunction> {
    let prepared = prepare::before_legalizing(&mut function, &target);
    if settings.verify {
        thinweld_ir::verify(&function).context("after preparing for code generation")?;
    }
    legalize::legalize(&mut function, &|function, value| target.supports(function, value))?;
    let (machine, used_slots) = selection::select(&mut function, &mut target)?;
    let allocation = allocate::allocate::<_, LANES>(&machine, target.registers(&function))?;
    if settings.verify {
        allocate::check(&machine, &allocation)?;
    }
    let layout = layout::Layout::new::<T>(&machine, &allocation, function.attributes);
    let frame = frame::Slots::new(&function, &used_slots, prepared.guard, &machine, &allocation)?;
    let exception_types = &prepared.exception_types;
    target.emit(&Allocated {
        function: &function,
        machine: &machine,
        allocation: &allocation,
        layout: &layout,
        frame,
        exception_types,
    })
}
