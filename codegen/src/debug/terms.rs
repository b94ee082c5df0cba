//! Says how a debugger can find a value: where it is, or else how to compute it from values that are somewhere.

use super::contents::Replay;
use super::{CallDescription, Geometry, Term, Terms};
use crate::emit::Allocated;
use crate::machine::{Class, Location};
use crate::selection::{Arguments, Passing};
use std::ops::Range;
use thinweld_ir::Opcode::*;
use thinweld_ir::debug::{DEEPEST_SHADOW, DebugInfo, MeaningId};
use thinweld_ir::{Convention, Instruction, ParameterFlags, Type, Value};

/// From the frame pointer up to the stack arguments.
const INCOMING: i32 = 16;

pub struct Describer<'a, Operation> {
    code: &'a Allocated<'a, Operation>,
    debug: &'a DebugInfo,
    geometry: Geometry,
    parameters: Arguments,
    /// No tail call overwrites the stack arguments.
    are_intact: bool,
}

impl<'a, Operation> Describer<'a, Operation> {
    pub fn new(code: &'a Allocated<'a, Operation>, debug: &'a DebugInfo, geometry: Geometry) -> Self {
        let function = code.function;
        let are_intact = crate::selection::stack_arguments_stay_intact(function);
        Describer { code, debug, geometry, parameters: (code.convention.arguments)(&function.signature), are_intact }
    }

    #[inline]
    pub fn meaning(
        &self,
        meaning: MeaningId,
        replay: &mut Replay<Operation>,
        has_frame: bool,
        terms: &mut Terms,
    ) -> Option<()> {
        self.debug.meanings[meaning]
            .operands
            .iter()
            .try_for_each(|&operand| self.operand(operand, replay, has_frame, terms))
    }

    #[inline]
    fn operand(&self, value: Value, replay: &mut Replay<Operation>, has_frame: bool, terms: &mut Terms) -> Option<()> {
        let ty = self.value(value, replay, has_frame, terms, DEEPEST_SHADOW)?;
        terms.push(Term::End(ty.bits().try_into().ok()?));
        Some(())
    }

    fn in_frame(&self, depth: u32) -> Option<i32> {
        Some(-((self.geometry.slots_top? + depth) as i32))
    }

    /// Only the bits of its type are right in what the terms give.
    fn value(
        &self,
        value: Value,
        replay: &mut Replay<Operation>,
        has_frame: bool,
        terms: &mut Terms,
        depth: u32,
    ) -> Option<Type> {
        let (value, instruction) = self.debug.look_up(self.code.function, value);
        let term = match (instruction.opcode, replay.find(value, has_frame)) {
            (Constant, _) => Term::Constant(instruction.immediate() as i64),
            // As with any compiler, a slot counts for a function's prologue and epilogue too, so it needs no list.
            (StackSlot, _) => {
                let slot =
                    self.code.function.as_slot(value).filter(|&slot| self.code.machine.tables.used_slots[slot])?;
                (has_frame || !self.code.layout.is_wrapped).then_some(())?;
                Term::FrameAddress(self.in_frame(self.code.frame.slot_depths[slot])?)
            }
            (Parameter, found) if let Some(term) = self.parameter(instruction, found.is_some(), has_frame) => term,
            (_, Some(Location::Register(register))) => {
                let number = (self.geometry.dwarf_number)(register);
                if register.class() == Class::Integer { Term::Register(number) } else { Term::FloatRegister(number) }
            }
            (_, Some(Location::Spill(slot))) => {
                Term::InFrame(self.in_frame(self.code.frame.spill_depths[slot as usize])?)
            }
            _ => {
                return self
                    .computation(instruction, replay, has_frame, terms, depth.checked_sub(1)?)
                    .map(|()| instruction.ty);
            }
        };
        terms.push(term);
        Some(instruction.ty)
    }

    /// The stack is a better place than any copy, and the value on entry a worse one.
    fn parameter(&self, instruction: &Instruction, is_held: bool, has_frame: bool) -> Option<Term> {
        let index = instruction.payload(0) as usize;
        let parameter = self.code.function.signature.parameters.get(index)?;
        match self.parameters.places[index] {
            Passing::Stack(offset, _) if has_frame && self.are_intact && self.geometry.slots_top.is_some() => {
                let offset = INCOMING + offset as i32;
                Some(if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                    Term::FrameAddress(offset)
                } else {
                    Term::InFrame(offset)
                })
            }
            Passing::Register(register) if !is_held && parameter.ty.is_word() && parameter.ty != Type::I1 => {
                Some(Term::EntryValue((self.geometry.dwarf_number)(register)))
            }
            _ => None,
        }
    }

    fn computation(
        &self,
        instruction: &Instruction,
        replay: &mut Replay<Operation>,
        has_frame: bool,
        terms: &mut Terms,
        depth: u32,
    ) -> Option<()> {
        let opcode = instruction.opcode;
        let is_binary = matches!(
            opcode,
            Add | Subtract
                | Multiply
                | And
                | Or
                | Xor
                | ShiftLeft
                | ShiftRightLogical
                | ShiftRightArithmetic
                | PointerAdd
        );
        let is_cast =
            matches!(opcode, Truncate | ZeroExtend | SignExtend | Freeze | PointerToInteger | IntegerToPointer);
        (instruction.ty.is_word() && (is_binary || is_cast)).then_some(())?;
        for (index, &operand) in instruction.slots[..1 + usize::from(is_binary)].iter().enumerate() {
            let bits = self.value(operand, replay, has_frame, terms, depth).filter(|ty| ty.is_word())?.bits() as u8;
            match (opcode, index) {
                _ if bits == 64 => {}
                (SignExtend | ShiftRightArithmetic, 0) => terms.push(Term::SignExtend(bits)),
                (ZeroExtend | ShiftRightLogical, 0) | (ShiftLeft | ShiftRightLogical | ShiftRightArithmetic, 1) => {
                    terms.push(Term::ZeroExtend(bits))
                }
                _ => {}
            }
        }
        match terms[..] {
            [.., Term::FrameAddress(start), Term::Constant(offset)]
                if opcode == PointerAdd
                    && let Ok(sum) = i32::try_from(offset.wrapping_add(start.into())) =>
            {
                terms.truncate(terms.len() - 2);
                terms.push(Term::FrameAddress(sum));
            }
            _ => terms.extend(is_binary.then_some(Term::Operation(opcode))),
        }
        // A byte holds it, and a debugger reads all of that.
        terms.extend((instruction.ty == Type::I1).then_some(Term::ZeroExtend(1)));
        Some(())
    }

    /// `replay` has lost what the call overwrites.
    pub fn call(
        &self,
        call: Value,
        code: Range<u32>,
        is_tail: bool,

        replay: &mut Replay<Operation>,
    ) -> CallDescription {
        let function = self.code.function;
        let site = function.call_site(call);
        // Otherwise the call is not the last of its instructions, or no frame is left to look into.
        let can_be_found =
            !is_tail && site.attached_call.is_none() && site.signature.convention != Convention::SwiftTail;
        let places = (self.code.convention.arguments)(&site.signature).places;
        let argument = |(&value, &place): (&Value, &Passing)| {
            let (Passing::Register(register), mut terms) = (place, Terms::new()) else { return None };
            (can_be_found && function[value].ty.is_word()).then(|| self.operand(value, replay, true, &mut terms))??;
            Some(((self.geometry.dwarf_number)(register), terms))
        };
        let arguments = function.operands(call)[1..].iter().zip(&places).filter_map(argument).collect();
        CallDescription { code, is_tail, callee: function.direct_callee(call), arguments }
    }
}
