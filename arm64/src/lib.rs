//! The arm64 code generator of thinweld, for Apple's variant of the calling convention.

mod assembly;
mod convention;
mod emit;
mod encode;
mod operation;
mod select;

pub use assembly::DIALECT;
pub use emit::Calling;

use anyhow::Result;
use operation::{Base, Form, Operation};
use select::Selector;
use thinweld_codegen::emit::Allocated;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{CallingConvention, Calls, Expense, Pairs, Selection, Values};
use thinweld_codegen::{CompiledFunction, Environment, ExitKind, Settings, Target};
use thinweld_ir::{AtomicOperation, Function, Instruction, Value};

/// Compiles a function on which ARC contraction has run. An error names the construct, not the function.
pub fn compile(function: Function, environment: &dyn Environment, settings: Settings) -> Result<CompiledFunction> {
    let target = Arm64 { has_atomics: function.processor.has("lse") };
    thinweld_codegen::compile::<_, 32>(function, &target, environment, settings)
}

struct Arm64 {
    /// The single-instruction atomics of ARMv8.1.
    has_atomics: bool,
}

impl Target for Arm64 {
    type Operation = Operation;

    const CONVENTION: CallingConvention = CallingConvention {
        arguments: convention::arguments,
        results: convention::results,
        registers: convention::register_file,
        saved_register_ends: None,
    };

    const FILLS_REGISTERS: bool = true;
    const CHAINS_COMPARISONS: bool = true;
    const PAIRS_ACCESSES: bool = true;

    fn supports(&self, function: &Function, value: Value) -> bool {
        select::supports(function, value)
    }

    fn has_wide_registers(&self) -> bool {
        false
    }

    fn has_atomic(&self, update: &Instruction, _: bool) -> bool {
        let operation = update.access().operation;
        self.has_atomics
            && update.ty.is_word()
            && operation != AtomicOperation::Nand
            && operation as u8 <= AtomicOperation::MinimumUnsigned as u8
    }

    fn select(&self, selection: &mut Selection<Operation>, value: Value) {
        Selector::new(selection, self).select(value);
    }

    fn select_entry(&self, selection: &mut Selection<Operation>) {
        Selector::new(selection, self).receive_parameters(Pairs::new());
    }

    fn copy_source(&self, selection: &mut Selection<Operation>, value: Value) -> Register {
        Selector::new(selection, self).copy_source(value)
    }

    fn expense(recipe: &Operation) -> Expense {
        match recipe.form {
            Form::Constant(bits) if recipe.word == 0 && encode::constant(0, bits).count() == 1 => Expense::Cheap,
            Form::Address { base, .. } | Form::Access { base, .. }
                if !matches!(base, Base::Place(..) | Base::Constant(_)) =>
            {
                Expense::Cheap
            }
            Form::Fields { .. } => Expense::Cheap,
            _ => Expense::Dear,
        }
    }

    fn exit_kind(terminator: &Operation) -> ExitKind {
        match terminator.form {
            Form::Branch => ExitKind::Conditional,
            Form::JumpTable => ExitKind::Table(terminator.word),
            Form::IndirectJump => ExitKind::Indirect,
            Form::Return => ExitKind::Return,
            Form::TailCall(_) => ExitKind::TailCall,
            Form::Trap => ExitKind::Unreachable,
            _ => ExitKind::Other,
        }
    }

    fn emit(code: &Allocated<Operation>) -> Result<CompiledFunction> {
        thinweld_codegen::emit::emit(code, || emit::Emitter::new(code))
    }
}
