//! This target's part of calls, variadic functions and inline assembly.

use super::operands::Input;
use super::{Selector, x87};
use crate::assembly::operands;
use crate::convention::{self, CALL_CLOBBERS, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};
use crate::operation::*;
use crate::registers::*;
use thinweld_codegen::Addressing;
use thinweld_codegen::machine::{Operand, Register, RegisterSet};
use thinweld_codegen::selection::*;
use thinweld_ir::{Convention, Parameter, ParameterFlags, Place, Signature, TailKind, Type, Value};

/// Where a variadic function keeps the argument registers for `va_arg`.
const SAVED_INTEGERS: u32 = x87::SCRATCH_BYTES;
const SAVED_FLOATS: u32 = SAVED_INTEGERS + 8 * INTEGER_ARGUMENTS.len() as u32;

fn stack_input(place: StackPlace) -> Input {
    Input::at(if place.is_incoming { Base::Incoming } else { Base::Outgoing }, place.offset as i32)
}

impl<'b> Calls<'b> for Selector<'_, 'b> {
    fn store_argument(&mut self, value: Value, parameter: &Parameter, place: StackPlace) {
        if parameter.flags.contains(ParameterFlags::BY_VALUE) {
            let from = self.address(value);
            self.copy_bytes(&stack_input(place), &from, parameter.bytes);
        } else {
            self.store(value, &stack_input(place));
        }
    }

    fn store_widened_argument(&mut self, widened: Register, place: StackPlace) {
        self.put(Type::I32, widened, &stack_input(place));
    }

    fn parameter_recipe(parameter: &Parameter, offset: u32) -> Operation {
        let is_copied = parameter.flags.contains(ParameterFlags::BY_VALUE);
        let encoding = if is_copied { Encoding::LOAD_ADDRESS } else { Encoding::load(parameter.ty) };
        Operation::new(Form::Plain, encoding).at(Memory::at(Base::Incoming, offset as i32))
    }

    fn emit_call(&mut self, call: Value, arguments: &Arguments, mut copies: Pairs, results: Option<&[Operand]>) {
        let (site, target) = (self.function.call_site(call), self.function.operands(call)[0]);
        if site.signature.variadic_from.is_some() {
            // A required tail call passes on the arguments that have no name.
            let forwards = site.tail == TailKind::Required;
            for (ty, register, offset) in forwards.then(|| self.save_unnamed_registers()).into_iter().flatten() {
                let value = self.out.temporary(ty);
                self.unary(Encoding::load(ty), value, &Input::at(Base::Scratch, offset as i32));
                copies.push((register, value));
            }
            let count = if forwards { FLOAT_ARGUMENTS } else { arguments.float_registers };
            copies.push((RAX, self.out.recipe(Type::I32, Some(Self::integer_recipe(count.into())))));
        }
        let (callee, source) =
            match self.function.direct_callee(call).map(|symbol| (symbol, self.out.environment.addressing(symbol))) {
                Some((symbol, Addressing::NonLazy)) => {
                    (None, Input::at(Base::Place(Place::Symbol(symbol), RelocationKind::Got), 0))
                }
                Some((symbol, _)) => (Some(symbol), Input::default()),
                None if results.is_some() => (None, self.source(target, true)),
                None => {
                    // The epilogue leaves this register alone, and no argument is in it.
                    copies.push((R11, self.argument(target)));
                    (None, Input::in_register(R11))
                }
            };
        let mut implied = self.hand_over(&copies);
        implied.extend_from_slice(results.unwrap_or_default());
        self.halves(Form::JoinHalves, convention::wide_arguments(&site.signature, arguments));
        let (form, bytes, clobbers) = match (results, arguments.shift) {
            (Some(_), _) => (
                Form::Call { callee, attached: site.attached_call },
                arguments.popped_bytes,
                CALL_CLOBBERS | self.out.convention.extra_clobbers(&site.signature),
            ),
            (None, Some(shift)) => (Form::ShiftingTailCall { callee, shift }, arguments.stack_bytes, 0),
            (None, None) => (Form::TailCall(callee), 0, 0),
        };
        self.emit_implying(
            self.leaving(form).with(Immediate::sized(bytes as i32, 4)),
            &[],
            &source,
            &implied,
            clobbers,
        );
    }

    fn after_call(&mut self, signature: &Signature) {
        self.halves(Form::SplitHalves, convention::wide_results(signature));
    }

    fn emit_return(&mut self, mut copies: Pairs) {
        let signature = &*self.function.signature;
        let structure = convention::returned_address(signature)
            .and_then(|index| parameters(self.function).find(|entry| entry.0 == index));
        copies.extend(structure.map(|(_, address)| (RAX, self.out.register(address))));
        let used = self.hand_over(&copies);
        self.halves(Form::JoinHalves, convention::wide_results(signature));
        let popped = if signature.convention == Convention::SwiftTail {
            convention::arguments(signature).popped_bytes
        } else {
            0
        };
        if popped > u16::MAX.into() {
            self.out.refuse("taking more than 64 KiB of arguments off the stack");
        }
        self.out.emit(self.leaving(Form::Return).with(Immediate::sized(popped as i32, 2)), &used);
    }

    fn give_specially(&mut self, value: Value) {
        self.push_x87(value);
    }

    fn take_specially(&mut self, ty: Type, result: Register) {
        self.pop_x87(ty, result);
    }
}

impl Selector<'_, '_> {
    fn leaving(&self, form: Form) -> Operation {
        Operation::new(form, Encoding::new(0, 0, 0).widened(self.out.has_wide_values))
    }

    fn halves(&mut self, form: fn(u8) -> Form, registers: u8) {
        if registers != 0 {
            self.out.emit(Operation::pseudo(form(registers)), &[]);
        }
    }

    /// Makes room for the argument registers that no named parameter is in, and gives each with its type and place.
    fn save_unnamed_registers(&mut self) -> Vec<(Type, Register, u32)> {
        self.out.tables().scratch_bytes = SAVED_FLOATS + 16 * u32::from(FLOAT_ARGUMENTS);
        let named = convention::arguments(&self.function.signature);
        let integers =
            INTEGER_ARGUMENTS.into_iter().zip((SAVED_INTEGERS..).step_by(8)).skip(named.integer_registers.into());
        let floats = (named.float_registers..FLOAT_ARGUMENTS)
            .map(|number| (Type::I8.vector(16), xmm(number), SAVED_FLOATS + 16 * u32::from(number)));
        integers.map(|(register, offset)| (Type::I64, register, offset)).chain(floats).collect()
    }

    pub fn enter(&mut self) {
        let unnamed =
            if self.out.tables().scratch_bytes > SAVED_INTEGERS { self.save_unnamed_registers() } else { Vec::new() };
        let saved: Vec<_> =
            unnamed.into_iter().map(|(ty, from, offset)| (ty, self.out.temporary(ty), from, offset)).collect();
        self.receive_parameters(saved.iter().map(|entry| (entry.1, entry.2)).collect());
        for (ty, register, _, offset) in saved {
            self.put(ty, register, &Input::at(Base::Scratch, offset as i32));
        }
    }

    /// A `va_list` is two offsets into the saved registers, the next stack argument, and where the registers are saved.
    pub(super) fn start_variadic(&mut self, list: Value) {
        self.save_unnamed_registers();
        let (named, list) = (convention::arguments(&self.function.signature), self.address(list));
        let offsets = [
            8 * u32::from(named.integer_registers),
            SAVED_FLOATS - SAVED_INTEGERS + 16 * u32::from(named.float_registers),
        ];
        for (field, offset) in [0, 4].into_iter().zip(offsets) {
            let operation =
                Operation::new(Form::Extended, Encoding::integer(0, 0xc7, 4)).with(Immediate::sized(offset as i32, 4));
            self.emit(operation, &[], &list.offset(field));
        }
        for (field, base, offset) in
            [(8, Base::Incoming, named.stack_bytes.next_multiple_of(8)), (16, Base::Scratch, SAVED_INTEGERS)]
        {
            let address = self.out.temporary(Type::POINTER);
            self.unary(Encoding::LOAD_ADDRESS, address, &Input::at(base, offset as i32));
            self.put(Type::POINTER, address, &list.offset(field));
        }
    }
}

impl<'b> InlineAssembly<'b> for Selector<'_, 'b> {
    const FRAME_POINTER: Register = RBP;
    const RESERVED: RegisterSet = RBP.bit() | RSP.bit();
    const SCRATCH: RegisterSet = 0;
    const READS_SPILLS: bool = true;
    const JUMP: &'static str = "jmp";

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
        format!("\nset{condition} ${{#:b}}\n$(movzbl ${{#:b}}, ${{#:k}}$|movzx ${{#:k}}, ${{#:b}}$)")
            .replace('#', &operand.to_string())
    }

    fn move_template(operand: usize, number: usize) -> String {
        format!("mov $($${number}, ${{{operand}:k}}$|${{{operand}:k}}, {number}$)")
    }

    fn push_float(&mut self, value: Value) {
        self.push_x87(value);
    }

    fn pop_float(&mut self, ty: Type, result: Register) {
        self.pop_x87(ty, result);
    }

    fn memory_operand(&mut self, pointer: Value) -> (Operation, Vec<Operand>) {
        // Such an address is an offset into a segment.
        let absolute = self.immediate(pointer).map(|offset| Input::at(Base::None, offset));
        let place = absolute.unwrap_or_else(|| self.address(pointer));
        (Operation { memory: place.memory, ..Operation::pseudo(Form::Plain) }, place.operands.into_vec())
    }

    fn statement(index: u32) -> Operation {
        Operation::pseudo(Form::Assembly(index))
    }
}
