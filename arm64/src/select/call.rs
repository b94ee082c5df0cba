//! This target's part of making values, of calls and of inline assembly.

use super::Selector;
use super::memory::{Address, LARGEST_ADDEND};
use crate::assembly::operands;
use crate::convention::{self, CALL_CLOBBERS, ISLAND, LINK, x};
use crate::encode::*;
use crate::operation::{Base, Form, Operation, PageKind};
use thinweld_codegen::Addressing;
use thinweld_codegen::machine::{Operand, Register, RegisterSet, Role};
use thinweld_codegen::selection::*;
use thinweld_ir::{Convention, Parameter, ParameterFlags, Place, Slot, SymbolId, Type, Value};

/// No argument is in it, and neither an epilogue nor a branch island touches it.
const CALLEE: Register = x(11);

fn address_of(place: Place, kind: PageKind, offset: i32) -> Operation {
    Form::Address { base: Base::Place(place, kind), offset }.with(0)
}

impl<'b> Values<'b> for Selector<'_, 'b> {
    type Operation = Operation;
    type Condition = Condition;

    fn selection(&mut self) -> &mut Selection<'b, Operation> {
        self.out
    }

    fn recipe(&mut self, value: Value) -> Option<Operation> {
        match self.out.describe(value)? {
            Floating::Integer(bits) => Some(Self::integer_recipe(bits)),
            Floating::Other => Some(self.float_recipe(value)),
            Floating::Literal(index) => Some(Form::Address { base: Base::Constant(index), offset: 0 }.with(0)),
            Floating::Slot(slot) => Some(Self::slot_recipe(slot, 0)),
            Floating::Direct(place, offset) => {
                (offset.abs() < LARGEST_ADDEND as i32).then(|| address_of(place, PageKind::Direct, offset))
            }
            Floating::Indirect(place, offset) => Some(address_of(place, PageKind::Got, offset)),
        }
    }

    fn integer_recipe(bits: u64) -> Operation {
        Form::Constant(bits).with(0)
    }

    fn slot_recipe(slot: Slot, offset: i32) -> Operation {
        Form::Address { base: Base::Slot(slot), offset }.with(0)
    }

    fn distant_address(&mut self, symbol: SymbolId, offset: i64) -> Register {
        let is_thread_local = self.out.environment.addressing(symbol) == Addressing::ThreadLocal;
        let mut start = self.out.make(
            Type::POINTER,
            address_of(Place::Symbol(symbol), if is_thread_local { PageKind::ThreadLocal } else { PageKind::Got }, 0),
        );
        if is_thread_local {
            // The descriptor starts with a function that keeps all other registers.
            self.out.need_frame();
            let function = self.compute(load(Type::POINTER), Type::POINTER, &[Some(start)]);
            self.out.copy(&[(x(0), start)]);
            let operands = [Role::Use.of(function), Role::Use.of(x(0)), Role::Define.of(x(0))];
            self.out.emit_clobbering(
                Form::Call { callee: None, attached: None }.with(0),
                &operands,
                LINK.bit() | ISLAND.bit(),
            );
            start = self.out.temporary(Type::POINTER);
            self.out.copy(&[(start, x(0))]);
        }
        let offset = (offset != 0).then(|| self.out.make(Type::I64, Self::integer_recipe(offset as u64)));
        offset.map_or(start, |offset| self.compute(ADD | WIDE, Type::POINTER, &[Some(start), Some(offset)]))
    }

    fn extend(&mut self, is_signed: bool, result: Register, input: Value, to: Type) {
        let instruction = &self.function[input];
        let from = instruction.ty;
        if from == Type::I1 && is_signed && self.is_own_test(input) {
            let condition = self.test(input, 0).inverse();
            self.define(SELECT | COMPLEMENT | width(to) | condition.0 << 12, result, &[None, None]);
        } else if !is_signed && self.out.is_zero_extended(input, to.bits()) {
            let input = self.register(input);
            self.out.alias(result, input);
        } else if from != Type::I1 && self.out.use_count(input) == 1 && self.out.can_delay_load(input) {
            self.load_into(store(from) | if to.bits() == 64 { 2 } else { 3 } << 22, result, input);
        } else {
            let input = self.source(input);
            self.define(
                bit_field(is_signed, if is_signed { width(to) } else { 0 }, 0, 0, from.bits()),
                result,
                &[input],
            );
        }
    }

    fn checked_arithmetic(&mut self, value: Value, result: Option<Register>) -> Condition {
        self.with_overflow(value, result)
    }

    fn set_if(&mut self, condition: Condition, result: Register) {
        self.set(condition, result);
    }

    fn lowest_bit(&mut self, result: Register, input: Register) {
        self.define(bit_field(false, 0, 0, 0, 1), result, &[Some(input)]);
    }
}

fn stack_address(place: StackPlace, offset: u32) -> Address {
    Address::Offset(
        if place.is_incoming { Base::Incoming } else { Base::Outgoing },
        None,
        (place.offset + offset) as i32,
    )
}

/// A short vector takes only its own bytes on the stack.
fn stack_type(parameter: &Parameter) -> Type {
    match convention::stack_size(parameter) {
        ..=4 if parameter.ty.is_vector() => Type::F32,
        ..=8 if parameter.ty.is_vector() => Type::F64,
        _ => parameter.ty,
    }
}

impl<'b> Calls<'b> for Selector<'_, 'b> {
    fn store_argument(&mut self, value: Value, parameter: &Parameter, place: StackPlace) {
        if !parameter.flags.contains(ParameterFlags::BY_VALUE) {
            let stored = self.source(value);
            return self.put(stack_type(parameter), stored, stack_address(place, 0), true);
        }
        let from = self.register(value);
        for (offset, ty) in copy_pieces(parameter.bytes) {
            let piece = self.out.temporary(ty);
            self.access(
                load(ty),
                Some(Role::Define.of(piece)),
                Address::Offset(Base::Register, Some(from), offset as i32),
                true,
            );
            self.put(ty, Some(piece), stack_address(place, offset), true);
        }
    }

    fn store_widened_argument(&mut self, widened: Register, place: StackPlace) {
        self.put(Type::I32, Some(widened), stack_address(place, 0), true);
    }

    fn parameter_recipe(parameter: &Parameter, offset: u32) -> Operation {
        let (base, offset) = (Base::Incoming, offset as i32);
        match parameter.flags.contains(ParameterFlags::BY_VALUE) {
            true => Form::Address { base, offset }.with(0),
            false => Form::Access { base, offset, may_merge: true }.with(load(stack_type(parameter))),
        }
    }

    fn emit_call(&mut self, call: Value, arguments: &Arguments, mut copies: Pairs, results: Option<&[Operand]>) {
        // `nonlazybind` is no more than a wish, and the linker's stubs are as quick.
        let (callee, target) = (self.function.direct_callee(call), self.function.operands(call)[0]);
        let mut operands = Vec::new();
        match (callee, results) {
            (Some(_), _) => {}
            (None, Some(_)) => operands.push(Role::Use.of(self.register(target))),
            (None, None) => copies.insert(0, (CALLEE, self.argument(target))),
        }
        operands.extend(self.hand_over(&copies).into_iter().chain(results.unwrap_or_default().iter().copied()));
        let site = self.function.call_site(call);
        match (results, arguments.shift) {
            (Some(_), _) => self.out.emit_clobbering(
                Form::Call { callee, attached: site.attached_call }.with(arguments.popped_bytes),
                &operands,
                CALL_CLOBBERS | self.out.convention.extra_clobbers(&site.signature),
            ),
            (None, Some(shift)) => {
                self.out.emit(Form::ShiftingTailCall { callee, shift }.with(arguments.stack_bytes), &operands)
            }
            (None, None) => self.out.emit(Form::TailCall(callee).with(0), &operands),
        }
    }

    fn emit_return(&mut self, copies: Pairs) {
        let used = self.hand_over(&copies);
        let signature = &self.function.signature;
        let popped = if signature.convention == Convention::SwiftTail {
            convention::arguments(signature).popped_bytes
        } else {
            0
        };
        self.out.emit(Form::Return.with(popped), &used);
    }
}

impl<'b> InlineAssembly<'b> for Selector<'_, 'b> {
    const FRAME_POINTER: Register = x(FRAME as u8);
    const RESERVED: RegisterSet = Self::FRAME_POINTER.bit();
    const SCRATCH: RegisterSet = x(SCRATCH as u8).bit();
    const READS_SPILLS: bool = false;
    const JUMP: &'static str = "b";

    fn register_named(name: &str) -> Option<Register> {
        operands::register_named(name)
    }

    fn register_class(code: &str, ty: Type) -> Option<Placement<'static>> {
        operands::register_class(code, ty)
    }

    fn allows_number(code: &str, number: Option<i64>) -> bool {
        operands::allows_number(code, number)
    }

    fn flag_template(operand: usize, condition: &str) -> String {
        format!("\ncset ${{{operand}:w}}, {condition}")
    }

    fn move_template(operand: usize, number: usize) -> String {
        format!("mov ${{{operand}:w}}, {number}")
    }

    fn memory_operand(&mut self, pointer: Value) -> (Operation, Vec<Operand>) {
        (Form::Address { base: Base::Register, offset: 0 }.with(0), vec![Role::Use.of(self.register(pointer))])
    }

    fn statement(index: u32) -> Operation {
        Form::Assembly.with(index)
    }
}
