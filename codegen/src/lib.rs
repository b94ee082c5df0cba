//! The parts of code generation that thinweld's targets share. [`compile`] is the whole pipeline.

mod allocate;
pub mod assembly;
pub mod buffer;
pub mod debug;
pub mod emit;
mod exceptions;
pub mod frame;
mod layout;
mod legalize;
pub mod machine;
pub mod outline;
mod output;
mod prepare;
pub mod selection;
mod shrink_wrap;

pub use allocate::Allocation;
pub use layout::ExitKind;
pub use output::*;

use anyhow::{Context, Result};
use emit::Allocated;
use machine::Register;
use selection::{CallingConvention, Selection};
use thinweld_ir::{Attributes, Function, Instruction, Value};

/// What a target supplies. One is made for each function.
pub trait Target {
    type Operation: Copy + Eq + std::hash::Hash;

    const CONVENTION: CallingConvention;
    /// Comparisons, shifts to the right, lanes and the results of calls leave no stray bits above a narrow value.
    const FILLS_REGISTERS: bool;
    /// A comparison can depend on the one before it, so that `a < b && c < d` takes one branch.
    const CHAINS_COMPARISONS: bool;
    /// One instruction loads or stores two registers.
    const PAIRS_ACCESSES: bool;

    /// Whether an instruction can be selected as it is. Its types are ones that fit a register: integers of 1, 8, 16,
    /// 32 or 64 bits, pointers, scalar floats, and vectors of 128 bits. Anything refused is rewritten or reported.
    fn supports(&self, function: &Function, value: Value) -> bool;

    /// Whether [`Target::supports`] may also be asked about vectors of 256 bits.
    fn has_wide_registers(&self) -> bool;

    /// Whether an `AtomicUpdate` needs no loop.
    fn has_atomic(&self, update: &Instruction, is_used: bool) -> bool;

    /// Emits the code for one instruction. Instructions come last to first, so that users can absorb their operands.
    /// A register holds a narrow integer in its low bits and anything above them; an `i1` is a byte of zero or one.
    fn select(&self, selection: &mut Selection<Self::Operation>, value: Value);

    /// Emits the code that receives the parameters; it starts with a copy from the registers that they arrive in.
    fn select_entry(&self, selection: &mut Selection<Self::Operation>);

    /// See [`selection::Values::copy_source`].
    fn copy_source(&self, selection: &mut Selection<Self::Operation>, value: Value) -> Register;

    fn expense(recipe: &Self::Operation) -> selection::Expense;

    fn exit_kind(terminator: &Self::Operation) -> ExitKind;

    fn emit(code: &Allocated<Self::Operation>) -> Result<CompiledFunction>;
}

/// `LANES` is the number of registers in the target's largest class.
pub fn compile<T: Target, const LANES: usize>(
    mut function: Function,
    target: &T,
    environment: &dyn Environment,
    settings: Settings,
) -> Result<CompiledFunction> {
    let prepared = prepare::before_legalizing(&mut function, target);
    if settings.verify {
        thinweld_ir::verify(&function).context("after preparing for code generation")?;
    }
    legalize::legalize(&mut function, target.has_wide_registers(), &|function, value| {
        target.supports(function, value)
    })?;
    prepare::large_results::lower(&mut function, |signature| (T::CONVENTION.results)(signature).is_some());
    prepare::swift_errors::lower(&mut function);
    let mut machine = selection::select(&mut function, target, environment)?;
    let mut registers = (T::CONVENTION.registers)(&function.signature);
    if function.attributes.contains(Attributes::MINIMISE_SIZE) {
        machine.level_frequencies();
    } else {
        registers.linking = 0;
    }
    let allocation = allocate::allocate::<_, LANES>(&machine, registers)?;
    if settings.verify {
        allocate::check(&machine, &allocation)?;
    }
    let frame = frame::Slots::new(&function, prepared.guard, &machine, &allocation)?;
    let is_wrapped = frame.size + machine.tables.outgoing_bytes <= shrink_wrap::LARGEST_FRAME
        && shrink_wrap::holds(&machine, &allocation, registers.preserved);
    let has_frame = machine.tables.needs_frame || frame.size > 0 || allocation.written & registers.preserved != 0;
    let code = layout::Code { machine: &machine, allocation: &allocation, exit_kind: T::exit_kind, has_frame };
    let layout = layout::Layout::new(&code, function.attributes, is_wrapped);
    T::emit(&Allocated {
        frame,
        function: &function,
        machine: &machine,
        allocation: &allocation,
        layout: &layout,
        exception_types: &prepared.exception_types,
        code,
        convention: T::CONVENTION,
    })
}
