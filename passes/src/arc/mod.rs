//! Objective-C's automatic reference counting.
//!
//! A callee that ends in `objc_autoreleaseReturnValue` hands its result over without the autorelease pool if its
//! caller claims it at once. Such a claim is kept *attached* to the call, so that nothing can come between them.

mod contract;
mod pairs;
mod returns;

pub use contract::contract;
pub use pairs::remove_pairs;
pub use returns::{attach, can_inline, settle_return};

use std::sync::Arc;
use thinweld_ir::runtime::*;
use thinweld_ir::{Attributes, CallSite, Function, Instruction, Opcode, Signature, SymbolId, Type, Value};

/// The runtime function and the first argument of a call that stands for an ARC intrinsic.
fn as_intrinsic(function: &Function, value: Value) -> Option<(SymbolId, Value)> {
    let is_intrinsic = function[value].opcode == Opcode::Call && function.call_site(value).is_arc_intrinsic;
    is_intrinsic.then(|| Some((function.direct_callee(value)?, function.resolve(*function.operands(value).get(1)?))))?
}

/// The object behind calls that return their argument.
fn identity(function: &Function, value: Value) -> Value {
    let mut object = function.resolve(value);
    while let Some((callee, argument)) = as_intrinsic(function, object)
        && (is_claim(callee)
            || matches!(callee, OBJC_RETAIN | OBJC_AUTORELEASE | OBJC_RETAIN_AUTORELEASE)
            || is_hand_off(callee))
    {
        object = argument;
    }
    object
}

fn is_claim(callee: SymbolId) -> bool {
    matches!(
        callee,
        OBJC_RETAIN_AUTORELEASED_RETURN_VALUE
            | OBJC_UNSAFE_CLAIM_AUTORELEASED_RETURN_VALUE
            | OBJC_CLAIM_AUTORELEASED_RETURN_VALUE
    )
}

fn is_hand_off(callee: SymbolId) -> bool {
    matches!(callee, OBJC_AUTORELEASE_RETURN_VALUE | OBJC_RETAIN_AUTORELEASE_RETURN_VALUE)
}

fn runtime_call(function: &mut Function, callee: SymbolId, arguments: &[Value]) -> Instruction {
    let results: &[Type] = if matches!(callee, OBJC_RELEASE | OBJC_STORE_STRONG) { &[] } else { &[Type::POINTER] };
    let signature = Arc::new(Signature::plain(&[Type::POINTER; 2][..arguments.len()], results));
    let site = CallSite { is_arc_intrinsic: true, ..CallSite::new(signature, Attributes::NO_UNWIND) };
    let address = function.symbol_address(callee, 0);
    function.call(Opcode::Call, site, address, arguments)
}

/// Whether the instruction leaves no trace in the code between a call and what follows it.
fn is_silent(function: &Function, value: Value) -> bool {
    let opcode = function[value].opcode;
    opcode.is_pure()
        || matches!(opcode, Opcode::ArcUse | Opcode::LifetimeEnd | Opcode::Assume | Opcode::Forward | Opcode::Removed)
}
