//! Rewrites that bring the IR close to machine code. Those that change control flow come before legalising.

mod atomics;
mod branches;
pub mod large_results;
mod peepholes;
mod phis;
mod protector;
pub mod schedule;
mod slots;
pub mod swift_errors;
mod switch_tables;
mod switches;
pub mod tail_calls;
mod variadic;
mod wide_division;

use crate::Target;
use crate::exceptions::Types;
use smallvec::SmallVec;
use thinweld_ir::{Attributes, Block, Edge, Function, Instruction, Opcode, Predicate, Slot, Type, Value};

pub struct Prepared {
    /// Where the stack protector keeps its value.
    pub guard: Option<Slot>,
    pub exception_types: Types,
}

pub fn before_legalizing<T: Target>(function: &mut Function, target: &T) -> Prepared {
    let graph = function.remove_unreachable_blocks();
    slots::share(function, &graph);
    let exception_types = lower_markers(function);
    slots::align(function);
    branches::merge_indirect_jumps(function);
    tail_calls::duplicate_returns(function, &graph);
    switch_tables::convert(function);
    switches::lower(function);
    wide_division::expand(function);
    variadic::lower(function, T::CONVENTION.saved_register_ends);
    atomics::expand(function, &|update, is_used| target.has_atomic(update, is_used));
    branches::split_conditions(function, T::CHAINS_COMPARISONS);
    if !function.attributes.contains(Attributes::OPTIMISE_NONE) {
        let graph = function.remove_unreachable_blocks();
        phis::tidy(function, &graph);
        peepholes::rewrite(function, &graph.order, T::PAIRS_ACCESSES);
    }
    let guard = protector::protect(function);
    Prepared { guard, exception_types }
}

/// Removes what only the optimiser needed, and gives exception types their selectors.
fn lower_markers(function: &mut Function) -> Types {
    let mut types = Types::default();
    for value in function.instructions().collect::<Vec<_>>() {
        match function[value].opcode {
            Opcode::LifetimeStart | Opcode::LifetimeEnd | Opcode::Assume | Opcode::ArcUse => function.remove(value),
            Opcode::ExceptionTypeId => {
                let selector = types.selector(function.as_symbol(function[value].slots[0]).map(|symbol| symbol.0));
                let constant = function.constant(Type::I32, selector.into());
                function.replace(value, constant);
            }
            _ => {}
        }
    }
    function.sweep();
    types
}

fn append(function: &mut Function, block: Block, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
    function.append(block, Instruction::new(opcode, ty, operands))
}

fn append_compare(function: &mut Function, block: Block, predicate: Predicate, left: Value, right: Value) -> Value {
    function.append(block, Instruction::new(Opcode::Compare, Type::I1, &[left, right]).with_detail(predicate as u16))
}

fn append_branch(function: &mut Function, block: Block, condition: Value, edges: [Edge; 2]) {
    append(function, block, Opcode::Branch, Type::VOID, &[condition]);
    function[block].successors = SmallVec::from_buf(edges);
}
