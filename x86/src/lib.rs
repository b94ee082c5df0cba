//! The x86-64 code generator of thinweld. It assumes SSE4.1, as every Mac that runs a 64-bit system since 10.12 has.

mod assembly;
mod convention;
mod emit;
mod encode;
mod operation;
mod registers;
mod select;

use anyhow::Result;
use hashbrown::HashMap;
use operation::{Form, Operation};
use select::Selector;
use thinweld_codegen::layout::ExitKind;
use thinweld_codegen::machine::{Register, RegisterFile};
use thinweld_codegen::selection::Selection;
use thinweld_codegen::{Allocated, CompiledFunction, Environment, Settings, Target};
use thinweld_ir::{AtomicOperation, Function, Instruction, Value};

/// Compiles a function on which ARC contraction has run. An error names the construct, not the function.
pub fn compile(function: Function, environment: &dyn Environment, settings: Settings) -> Result<CompiledFunction> {
    let has = |feature| function.processor.has(feature);
    let features = Features { bmi2: has("bmi2"), lzcnt: has("lzcnt"), popcnt: has("popcnt"), bmi: has("bmi") };
    thinweld_codegen::compile::<_, 16>(function, X86 { environment, features, tables: Tables::default() }, settings)
}

#[derive(Clone, Copy)]
struct Features {
    bmi: bool,
    bmi2: bool,
    lzcnt: bool,
    popcnt: bool,
}

/// What selection leaves for emission besides the instructions.
#[derive(Default)]
struct Tables {
    constants: Vec<Vec<u8>>,
    constant_indices: HashMap<Vec<u8>, u32>,
    /// Each entry is an index among its block's successors.
    jump_tables: Vec<Vec<u32>>,
    assembly: Vec<assembly::Statement>,
    /// The most that a call passes on the stack.
    outgoing_bytes: u32,
    /// The size of `Base::Scratch`.
    scratch_bytes: u32,
    moves_stack_pointer: bool,
}

struct X86<'a> {
    environment: &'a dyn Environment,
    features: Features,
    tables: Tables,
}

impl Target for X86<'_> {
    type Operation = Operation;

    fn supports(&self, function: &Function, value: Value) -> bool {
        select::supports(function, value, self.features)
    }

    fn has_atomic(&self, update: &Instruction, is_used: bool) -> bool {
        use AtomicOperation::*;
        let operation = update.access().operation;
        update.ty.is_word()
            && (matches!(operation, Exchange | Add | Subtract) || !is_used && matches!(operation, And | Or | Xor))
    }

    fn select(&mut self, selection: &mut Selection<Operation>, value: Value) -> Result<()> {
        Selector::run(self, selection, |selector| selector.select(value))
    }

    fn select_entry(&mut self, selection: &mut Selection<Operation>) -> Result<()> {
        Selector::run(self, selection, |selector| selector.receive_parameters())
    }

    fn copy_source(&mut self, selection: &mut Selection<Operation>, value: Value) -> Result<Register> {
        Selector::run(self, selection, |selector| selector.copy_source(value))
    }

    fn can_tail_call(&self, function: &Function, call: Value) -> bool {
        convention::can_tail_call(function, call)
    }

    fn registers(&self, function: &Function) -> RegisterFile {
        RegisterFile { order: registers::ORDER, preserved: convention::preserved(&function.signature) }
    }

    fn exit_kind(operation: &Operation) -> ExitKind {
        match operation.form {
            Form::Branch(_) => ExitKind::Conditional,
            Form::IndirectJump => ExitKind::Indirect,
            Form::Return => ExitKind::Return,
            _ => ExitKind::Other,
        }
    }

    fn emit(self, code: &Allocated<Operation>) -> Result<CompiledFunction> {
        emit::emit(code, self.tables)
    }
}
