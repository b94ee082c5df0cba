//! The x86-64 code generator of thinweld. It assumes SSE4.1, as every Mac that runs macOS 10.12 or later has.

mod assembly;
mod convention;
mod emit;
mod encode;
mod operation;
mod registers;
mod select;

pub use assembly::DIALECT;
pub use emit::Calling;

use anyhow::Result;
use operation::{Base, Form, Operation};
use select::Selector;
use thinweld_codegen::emit::Allocated;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{CallingConvention, Expense, Selection, Values};
use thinweld_codegen::{CompiledFunction, Environment, ExitKind, Settings, Target};
use thinweld_ir::{AtomicOperation, Function, Instruction, Value};

/// Compiles a function on which ARC contraction has run. An error names the construct, not the function.
pub fn compile(function: Function, environment: &dyn Environment, settings: Settings) -> Result<CompiledFunction> {
    let must_keep_wide_registers =
        function.signature.convention == thinweld_ir::Convention::PreserveAll && function.processor.has("avx");
    anyhow::ensure!(!must_keep_wide_registers, "`preserve_all` with AVX is not supported");
    let [sse42, avx, avx2, bmi, bmi2, fma, lzcnt, popcnt] =
        ["sse4.2", "avx", "avx2", "bmi", "bmi2", "fma", "lzcnt", "popcnt"].map(|name| function.processor.has(name));
    let features = Features {
        wide_registers: avx2 && select::may_use_wide_registers(&function),
        sse42,
        avx,
        avx2,
        bmi,
        bmi2,
        fma,
        lzcnt,
        popcnt,
    };
    thinweld_codegen::compile::<_, 16>(function, &features, environment, settings)
}

#[derive(Clone, Copy)]
struct Features {
    wide_registers: bool,
    sse42: bool,
    avx: bool,
    avx2: bool,
    bmi: bool,
    bmi2: bool,
    fma: bool,
    lzcnt: bool,
    popcnt: bool,
}

impl Target for Features {
    type Operation = Operation;

    const CONVENTION: CallingConvention = CallingConvention {
        arguments: convention::arguments,
        results: convention::results,
        registers: convention::register_file,
        saved_register_ends: Some([48, 176]),
    };

    const FILLS_REGISTERS: bool = false;
    const CHAINS_COMPARISONS: bool = false;
    const PAIRS_ACCESSES: bool = false;

    fn supports(&self, function: &Function, value: Value) -> bool {
        select::supports(function, value, *self)
    }

    fn has_wide_registers(&self) -> bool {
        self.wide_registers
    }

    fn has_atomic(&self, update: &Instruction, is_used: bool) -> bool {
        use AtomicOperation::*;
        let operation = update.access().operation;
        update.ty.is_word()
            && (matches!(operation, Exchange | Add | Subtract) || !is_used && matches!(operation, And | Or | Xor))
    }

    fn select(&self, selection: &mut Selection<Operation>, value: Value) {
        Selector::new(selection, *self).select(value);
    }

    fn select_entry(&self, selection: &mut Selection<Operation>) {
        Selector::new(selection, *self).enter();
    }

    fn copy_source(&self, selection: &mut Selection<Operation>, value: Value) -> Register {
        Selector::new(selection, *self).copy_source(value)
    }

    fn expense(recipe: &Operation) -> Expense {
        match (recipe.form, recipe.memory.map(|memory| memory.base)) {
            (Form::Constant(..=0xffff_ffff), _) => Expense::Trivial,
            (Form::Constant(_), _) | (_, Some(Base::Place(..))) => Expense::Dear,
            _ => Expense::Cheap,
        }
    }

    fn exit_kind(terminator: &Operation) -> ExitKind {
        match terminator.form {
            Form::Branch(_) => ExitKind::Conditional,
            Form::JumpTable(table) => ExitKind::Table(table),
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
