//! Whether a call can be inlined, and whether that is worth the code. Costs are in instructions.

use crate::alias::strip_offsets;
use crate::evaluate::{evaluate, taken_edge};
use cranelift_entity::{EntityRef, SecondaryMap};
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Attributes, Block, Function, ParameterFlags, Signature, TailKind, Value};

/// A larger callee is inlined only at its single call.
pub const LARGEST_CONSIDERED: u32 = 400;
/// Runs of a call per call of its function.
pub const FREQUENT: f32 = 8.0;
const CALL_COST: u32 = 6;
/// Inlining may add this many bytes to the frame of a function, whose callers may be deeply recursive.
const LARGEST_FRAME: u64 = 4096;

pub fn budget(
    caller: &Function,
    call: Value,
    attributes: Attributes,
    frequency: f32,
    is_last_call: bool,
    level: u8,
) -> u32 {
    let allowance = match () {
        () if is_last_call => 3000,
        () if caller.attributes.contains(Attributes::MINIMISE_SIZE) => 1,
        () if attributes.intersects(Attributes::NO_RETURN | Attributes::COLD) || frequency < 0.02 => 4,
        () if caller.attributes.contains(Attributes::OPTIMISE_SIZE) || level < 2 => 10,
        () if frequency >= FREQUENT => 120,
        () if attributes.contains(Attributes::INLINE_HINT) || level > 2 => 55,
        () if frequency < 0.3 => 15,
        () => 30,
    };
    allowance + CALL_COST + caller.operands(call).len() as u32
}

/// Much of a body is free, and constants can make most of it vanish.
pub fn is_worth_reading(caller: &Function, call: Value, size: u32, budget: u32) -> bool {
    let has_constant = caller.operands(call)[1..].iter().any(|&argument| caller.as_constant(argument).is_some());
    size <= budget * if has_constant { 6 } else { 2 } + 8
}

fn is_same_shape(left: &Signature, right: &Signature) -> bool {
    let shape = |parameter: &thinweld_ir::Parameter| (parameter.ty, parameter.flags & ParameterFlags::BY_VALUE);
    let agree = |left: &[thinweld_ir::Parameter], right: &[thinweld_ir::Parameter]| {
        left.iter().map(shape).eq(right.iter().map(shape))
    };
    agree(&left.parameters, &right.parameters) && agree(&left.results, &right.results)
}

pub fn is_possible(caller: &Function, call: Value, callee: &Function) -> bool {
    let site = caller.call_site(call);
    // These refer to the callee's own frame or code.
    let is_bound = |value: Value| match callee[value].opcode {
        IndirectJump | VariadicStart | DynamicAllocate | FrameAddress | ReturnAddress => true,
        Call | Invoke => {
            let inner = callee.call_site(value);
            inner.tail == TailKind::Required
                || inner.attributes.intersects(Attributes::RETURNS_TWICE | Attributes::NO_DUPLICATE)
        }
        _ => false,
    };
    // Which registers carry a long vector depends on the processor of the function that passes it.
    let passes_long_vector = |site: &thinweld_ir::CallSite| {
        site.signature
            .parameters
            .iter()
            .chain(&site.signature.results)
            .any(|parameter| parameter.ty.is_vector() && parameter.ty.bits() > 128)
    };
    site.tail != TailKind::Required
        && !callee.attributes.contains(Attributes::COROUTINE)
        && is_same_shape(&site.signature, &callee.signature)
        && (caller.processor == callee.processor
            || caller.processor.includes(&callee.processor)
                && (callee.processor.has("avx") || !callee.call_sites.iter().any(passes_long_vector)))
        && caller.personality.zip(callee.personality).is_none_or(|(ours, theirs)| ours == theirs)
        && !callee.instructions().any(is_bound)
}

/// Counts what would be left of the callee, given the constants and local variables that the call passes.
pub fn is_within(caller: &Function, call: Value, callee: &Function, budget: u32) -> bool {
    let arguments = &caller.operands(call)[1..];
    let mut known: Vec<Option<u64>> = vec![None; callee.values.len()];
    for (index, &argument) in arguments.iter().enumerate() {
        known[index] = caller.as_constant(argument);
    }
    let is_local = |pointer: Value| {
        let base = &callee[strip_offsets(callee, pointer).0];
        base.opcode == Parameter
            && caller.as_slot(strip_offsets(caller, arguments[base.payload(0) as usize]).0).is_some()
    };
    let mut is_reached = SecondaryMap::<Block, bool>::with_capacity(callee.blocks.len());
    is_reached[Block::ENTRY] = true;
    let mut cost = 0;
    for block in FlowGraph::new(callee).order {
        let mut edges = if is_reached[block] { &callee[block].successors[..] } else { continue };
        for &value in &callee[block].instructions {
            let lookup = |operand: Value| callee.as_constant(operand).or(known[operand.index()]);
            let (instruction, result) = (&callee[value], evaluate(callee, value, lookup));
            cost += match instruction.opcode {
                _ if result.is_some() => 0,
                Phi | Jump | Return | Unreachable | Project | LifetimeStart | LifetimeEnd | Assume | ArcUse => 0,
                Truncate | Freeze | Bitcast | PointerToInteger | IntegerToPointer => 0,
                PointerAdd if lookup(instruction.slots[1]).is_some() => 0,
                Load | Store if is_local(instruction.slots[0]) => 0,
                Branch | Switch => {
                    match lookup(instruction.slots[0]).and_then(|constant| taken_edge(callee, value, constant)) {
                        Some(edge) => {
                            edges = &edges[edge..=edge];
                            0
                        }
                        None => edges.len() as u32 - 1,
                    }
                }
                Call | Invoke => CALL_COST - 1 + callee.operands(value).len() as u32,
                _ => 1,
            };
            known[value.index()] = result;
        }
        if cost > budget {
            return false;
        }
        edges.iter().for_each(|edge| is_reached[edge.target] = true);
    }
    callee.slots.values().map(|slot| slot.size).fold(0, u64::saturating_add) <= LARGEST_FRAME
}
