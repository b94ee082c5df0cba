//! Splits a C++ coroutine into three functions: the one that makes its frame, and those that resume and destroy it.
//!
//! All three have the same code. A value that is needed after a suspension is stored in the frame where it is defined.
//! The later functions start by jumping to just after a suspension, and load such values on the way there.

mod frame;

use crate::copy::Copier;
use crate::{promote_slots, ssa};
use anyhow::{Context, Result, ensure};
use frame::Frame;
use std::sync::Arc;
use thinweld_ir::CoroutineStep::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{
    Access, ArrayKind, Attributes, Block, CallSite, CoroutineStep, Edge, Function, Instruction, Opcode, ParameterFlags,
    Signature, SlotData, SymbolId, TailKind, Type, Value,
};

/// What holds for the call that makes the frame, and may not for later ones.
const OF_FIRST_RUN: Attributes = Attributes::NO_RETURN
    .union(Attributes::WILL_RETURN)
    .union(Attributes::NO_RECURSE)
    .union(Attributes::NO_UNWIND)
    .union(Attributes::NO_READ)
    .union(Attributes::NO_WRITE)
    .union(Attributes::ARGUMENT_MEMORY_ONLY)
    .union(Attributes::ALWAYS_INLINE);

/// A step that starts a block, and the one block before it.
#[derive(Clone, Copy)]
struct Cut {
    step: Value,
    block: Block,
    before: Block,
}

/// The steps at which control leaves or comes back.
struct Cuts {
    begin: Cut,
    suspensions: Vec<Cut>,
    ends: Vec<Cut>,
}

/// Gives the functions that resume and destroy the coroutine, under these symbols.
pub fn split(function: &mut Function, symbols: [SymbolId; 2]) -> Result<[Function; 2]> {
    function.attributes -= Attributes::COROUTINE;
    ensure!(
        function.blocks.values().all(|block| block.label.is_none()),
        "a computed `goto` in a coroutine is not supported"
    );
    function.remove_unreachable_blocks();
    copy_structures(function);
    promote_slots::promote_all(function);
    let cuts = cut(function)?;
    let frame = Frame::plan(function, &cuts);
    frame.move_in(function, &cuts, symbols)?;

    let later = later_runs(function.clone(), &cuts, &frame, symbols);
    lower_steps(function, |function, value, step| match step {
        Suspend | FinalSuspend => constant(function, value, u64::MAX),
        IsFirstRun => constant(function, value, 1),
        Begin => function.replace(value, function[value].slots[0]),
        Transfer => {}
        _ => function.remove(value),
    });
    transfer(function, false);
    Ok(later)
}

fn constant(function: &mut Function, value: Value, bits: u64) {
    let constant = function.constant(function[value].ty, bits);
    function.replace(value, constant);
}

fn lower_steps(function: &mut Function, mut lower: impl FnMut(&mut Function, Value, CoroutineStep)) {
    let steps = function.instructions().filter_map(|value| Some((value, function[value].coroutine_step()?)));
    steps.collect::<Vec<_>>().into_iter().for_each(|(value, step)| lower(function, value, step));
    function.sweep();
}

/// A structure that is passed on the stack becomes a slot, which can move into the frame like any other.
fn copy_structures(function: &mut Function) {
    for (index, parameter) in function.signature.clone().parameters.iter().enumerate() {
        if !parameter.flags.contains(ParameterFlags::BY_VALUE) {
            continue;
        }
        let (size, given) = (u64::from(parameter.bytes), function.parameter(index));
        let slot =
            function.add_slot(SlotData { size, alignment_log2: parameter.alignment_log2, array: ArrayKind::None });
        for user in function.instructions().collect::<Vec<_>>() {
            function
                .operands_mut(user)
                .iter_mut()
                .filter(|operand| **operand == given)
                .for_each(|operand| *operand = slot);
        }
        let operands = [slot, given, function.constant(Type::I64, size)];
        let copy = function.create(Instruction::new(Opcode::MemoryCopy, Type::VOID, &operands));
        function[Block::ENTRY].instructions.insert(0, copy);
    }
}

fn cut(function: &mut Function) -> Result<Cuts> {
    let (mut begins, mut suspensions, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for first in function.blocks.keys() {
        let (mut before, mut position) = (first, 0);
        while let Some(&step) = function[before].instructions.get(position) {
            let list = match function[step].coroutine_step() {
                Some(Begin) => &mut begins,
                Some(Suspend | FinalSuspend) => &mut suspensions,
                Some(End) => &mut ends,
                _ => {
                    position += 1;
                    continue;
                }
            };
            let block = function.split_block(before, position);
            function.append_jump(before, block);
            list.push(Cut { step, block, before });
            (before, position) = (block, 1);
        }
    }
    let begin =
        *begins.first().filter(|_| begins.len() == 1).context("a coroutine without one frame is not supported")?;
    Ok(Cuts { begin, suspensions, ends })
}

fn later_runs(mut body: Function, cuts: &Cuts, frame: &Frame, symbols: [SymbolId; 2]) -> [Function; 2] {
    // These two stand for what each copy is given.
    let [pointer, action] =
        [Type::POINTER, Type::I8].map(|ty| body.create(Instruction::new(Opcode::Parameter, ty, &[])));
    for end in &cuts.ends {
        leave(&mut body, end.before, usize::MAX);
    }
    let old_entry = body.split_block(Block::ENTRY, 0);
    let home = |block: Block| if block == Block::ENTRY { old_entry } else { block };
    let mut copies: Vec<_> = frame.values.iter().map(|kept| (kept.value, home(kept.home), kept.value)).collect();
    let mut ways = Vec::new();
    for (suspension, kept) in cuts.suspensions.iter().zip(&frame.needed_after) {
        let way = body.add_block();
        for kept in kept.iter().map(|&index| &frame.values[index]) {
            let ty = body[kept.value].ty;
            copies.push((kept.value, way, load(&mut body, way, ty, pointer, kept.offset)));
        }
        body.append_jump(way, suspension.block);
        let ty = body[suspension.step].ty;
        let inputs = [(home(suspension.before), body.constant(ty, u64::MAX)), (way, action)];
        body[suspension.step] = body.phi(ty, &inputs);
        ways.push(Edge::to(way));
    }
    let nowhere = body.add_block();
    body.append(nowhere, Instruction::new(Opcode::Unreachable, Type::VOID, &[]));
    let index = load(&mut body, Block::ENTRY, Type::I32, pointer, frame.index_offset);
    let switch = body.switch(index, (0..ways.len() as u64).collect());
    body.append(Block::ENTRY, switch);
    body[Block::ENTRY].successors = [Edge::to(nowhere)].into_iter().chain(ways).collect();

    lower_steps(&mut body, |body, value, step| match step {
        IsFirstRun => constant(body, value, 0),
        Begin => body.replace(value, pointer),
        Transfer => {}
        _ => body.remove(value),
    });
    transfer(&mut body, true);
    ssa::repair(&mut body, &mut copies);

    let graph = FlowGraph::new(&body);
    [0, 1].map(|which| {
        let attributes = body.attributes - OF_FIRST_RUN;
        let mut copy = Function::new(symbols[which], signature(), attributes, body.processor.clone());
        copy.personality = body.personality;
        let given = [(pointer, copy.parameter(0)), (action, copy.constant(Type::I8, which as u64))];
        let mut copier = Copier::new(&mut copy, &body);
        given.into_iter().for_each(|(original, value)| copier.give(original, value));
        let start = copier.copy_blocks(&graph, None)[Block::ENTRY];
        copy.append_jump(Block::ENTRY, start);
        copy
    })
}

fn signature() -> Arc<Signature> {
    Arc::new(Signature::plain(&[Type::POINTER], &[]))
}

/// Makes a block return, in place of its instructions from `position` on, or else of its terminator.
fn leave(function: &mut Function, block: Block, position: usize) {
    for edge in std::mem::take(&mut function[block].successors) {
        function.remove_predecessor(edge.target, block);
    }
    let instructions = &mut function[block].instructions;
    instructions.truncate(position.min(instructions.len() - 1));
    let exit = function.with_list(Opcode::Return, Type::VOID, []);
    function.append(block, exit);
}

/// Only a tail call lets coroutines hand over to one another for ever, and the first run has a result to return.
fn transfer(function: &mut Function, is_tail: bool) {
    for block in function.blocks.keys() {
        for position in (0..function[block].instructions.len()).rev() {
            let step = function[block].instructions[position];
            if function[step].coroutine_step() != Some(Transfer) {
                continue;
            }
            let next = function[step].slots[0];
            let resume = function
                .create(Instruction::new(Opcode::Load, Type::POINTER, &[next]).with_detail(Access::plain(3).detail()));
            let tail = if is_tail { TailKind::Required } else { TailKind::None };
            function[step] = function.call(
                Opcode::Call,
                CallSite { tail, ..CallSite::new(signature(), Attributes::empty()) },
                resume,
                &[next],
            );
            function[block].instructions.insert(position, resume);
            if is_tail {
                leave(function, block, position + 2);
            }
        }
    }
}

fn address(function: &mut Function, block: Block, frame: Value, offset: u64) -> Value {
    let offset = function.constant(Type::I64, offset);
    function.append(block, Instruction::new(Opcode::PointerAdd, Type::POINTER, &[frame, offset]))
}

fn load(function: &mut Function, block: Block, ty: Type, frame: Value, offset: u64) -> Value {
    let address = address(function, block, frame, offset);
    function.append(block, Instruction::new(Opcode::Load, ty, &[address]))
}
