//! Keeps return-value hand-offs intact: attaches claims to their calls, and balances them when a call is inlined.

use super::{as_intrinsic, identity, is_claim, is_hand_off, is_silent, runtime_call};
use crate::Context;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::runtime::*;
use thinweld_ir::{Block, Function, Opcode, SymbolId, TailKind, Type, Value};

fn can_attach_to(function: &Function, call: Value) -> bool {
    let site =
        (function[call].opcode.is_call() && function[call].ty == Type::POINTER).then(|| function.call_site(call));
    site.is_some_and(|site| site.attached_call.is_none() && !site.is_arc_intrinsic && site.tail != TailKind::Required)
        && function[function.operands(call)[0]].opcode != Opcode::Assembly
}

fn attach_to(function: &mut Function, call: Value, claim: SymbolId) {
    let site = function.call_site_mut(call);
    (site.attached_call, site.tail) = (Some(claim), TailKind::Forbidden);
}

/// Unoptimised arm64 code spells out the instruction that the runtime looks for. An attached claim brings its own.
fn is_marker(function: &Function, value: Value) -> bool {
    let callee = (function[value].opcode == Opcode::Call).then(|| &function[function.operands(value)[0]]);
    callee.is_some_and(|callee| {
        callee.opcode == Opcode::Assembly
            && function.assembly[callee.payload(0) as usize].template.contains("marker for objc_retainAutorelease")
    })
}

/// Attaches each claim that is a call of its own, as unoptimised code has them, to the call just before it.
pub fn attach(function: &mut Function, _: &mut Context) -> bool {
    if !function.call_sites.iter().any(|site| site.is_arc_intrinsic) {
        return false;
    }
    let graph = FlowGraph::new(function);
    let mut changed = false;
    for &block in &graph.order {
        let invoke =
            |from: Block| Some(function.terminator(from)).filter(|&last| function[last].opcode == Opcode::Invoke);
        let mut previous = if let [from] = *graph.predecessors(block) { invoke(from) } else { None };
        for index in 0..function[block].instructions.len() {
            let value = function[block].instructions[index];
            if let Some((claim, object)) =
                as_intrinsic(function, value).filter(|call| is_claim(call.0) && Some(call.1) == previous)
                && can_attach_to(function, object)
            {
                attach_to(function, object, claim);
                function.replace(value, object);
                changed = true;
            } else if is_marker(function, value) {
                function.remove(value);
            } else if !is_silent(function, value) {
                previous = Some(value);
            }
        }
    }
    function.sweep();
    changed
}

/// Where the object that a block returns comes from.
enum Source {
    /// A call of this runtime function.
    HandOff(Value, SymbolId),
    /// A call that may hand it off in its turn.
    Call(Value),
    /// Something that hands nothing off.
    Plain(Value),
    Unclear,
}

fn source(function: &Function, block: Block) -> Source {
    let Some(&returned) = function.operands(function.terminator(block)).first() else { return Source::Unclear };
    let object = identity(function, returned);
    let last = function[block].instructions.iter().rev().skip(1).copied().find(|&value| !is_silent(function, value));
    match last.map(|last| (last, as_intrinsic(function, last))) {
        Some((call, Some((callee, argument)))) if is_hand_off(callee) && identity(function, argument) == object => {
            Source::HandOff(call, callee)
        }
        Some((call, None)) if call == object && can_attach_to(function, call) => Source::Call(call),
        _ => {
            let hands_off = |value: Value| as_intrinsic(function, value).is_some_and(|call| is_hand_off(call.0));
            let is_computed =
                matches!(function[object].opcode, Opcode::Phi | Opcode::Select | Opcode::Call | Opcode::Invoke);
            if is_computed || function.instructions().any(hands_off) {
                Source::Unclear
            } else {
                Source::Plain(returned)
            }
        }
    }
}

/// A call with a claim is inlined only if no hand-off would be lost.
pub fn can_inline(caller: &Function, call: Value, callee: &Function) -> bool {
    let returns =
        |&block: &Block| callee[block].instructions.last().is_some_and(|&last| callee[last].opcode == Opcode::Return);
    caller.call_site(call).attached_call.is_none()
        || callee.blocks.keys().filter(returns).all(|block| !matches!(source(callee, block), Source::Unclear))
}

/// Does, before the return of an inlined body, what the call's `claim` would have done after it.
pub fn settle_return(function: &mut Function, block: Block, claim: SymbolId) {
    let retains = claim != OBJC_UNSAFE_CLAIM_AUTORELEASED_RETURN_VALUE;
    let returned = function.operands(function.terminator(block))[0];
    let (object, change) = match source(function, block) {
        Source::Call(call) => return attach_to(function, call, claim),
        Source::HandOff(call, callee) => {
            let object = function.operands(call)[1];
            function.replace(call, object);
            // The callee owned the object, unless it retained it only for the hand-off.
            (object, i8::from(retains) - i8::from(callee == OBJC_AUTORELEASE_RETURN_VALUE))
        }
        Source::Plain(object) => (object, i8::from(retains)),
        Source::Unclear => (returned, i8::from(retains)),
    };
    if change != 0 {
        let call = runtime_call(function, if change > 0 { OBJC_RETAIN } else { OBJC_RELEASE }, &[object]);
        let call = function.create(call);
        let instructions = &mut function[block].instructions;
        instructions.insert(instructions.len() - 1, call);
    }
}
