//! Both sides of a call. Values reach their registers by one parallel copy, so the allocator sees each as a hint.

use super::operands::Input;
use super::{Selector, x87};
use crate::convention::{self, Arguments, CALL_CLOBBERS, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, Passing};
use crate::operation::*;
use crate::registers::*;
use smallvec::SmallVec;
use thinweld_codegen::Addressing;
use thinweld_codegen::machine::{Operand, Register, Role};
use thinweld_ir::{Opcode, Parameter, ParameterFlags, Place, SymbolId, TailKind, Type, Value};

type Pairs = SmallVec<[(Register, Register); 8]>;

const VECTOR: Type = Type::I8.vector(16);
/// Where a variadic function keeps the argument registers for `va_arg`.
const SAVED_INTEGERS: u32 = x87::SCRATCH_BYTES;
const SAVED_FLOATS: u32 = SAVED_INTEGERS + 8 * INTEGER_ARGUMENTS.len() as u32;

impl Selector<'_, '_> {
    /// Whoever hands a small integer over widens it to 32 bits.
    fn widened(&mut self, value: Value, parameter: &Parameter) -> Option<Register> {
        let is_signed = parameter.flags.contains(ParameterFlags::SIGN_EXTEND);
        if parameter.ty.bits() >= 32 || !is_signed && !parameter.flags.contains(ParameterFlags::ZERO_EXTEND) {
            return None;
        }
        if let Some(constant) = self.function.as_signed_constant(value) {
            let bits = if is_signed { Some(u64::from(constant as u32)) } else { self.function.as_constant(value) };
            return Some(self.out.recipe(Type::I32, bits.map(|bits| Operation::pseudo(Form::Constant(bits)))));
        }
        let result = self.out.temporary(Type::I32);
        self.extend(is_signed, result, value, Type::I32);
        Some(result)
    }

    fn outgoing(&mut self, value: Value, parameter: &Parameter) -> Register {
        self.widened(value, parameter).unwrap_or_else(|| self.argument(value))
    }

    /// The register that an incoming value should be put in. Only a promise makes an `i1` a clean byte.
    fn incoming(&mut self, register: Register, parameter: &Parameter, unclean: &mut Pairs) -> Register {
        if parameter.ty != Type::I1 || parameter.flags.contains(ParameterFlags::ZERO_EXTEND) {
            return register;
        }
        unclean.push((register, self.out.temporary(Type::I8)));
        unclean[unclean.len() - 1].1
    }

    fn pass_on_stack(&mut self, argument: Value, parameter: &Parameter, place: &Input, is_tail: bool) {
        if !parameter.flags.contains(ParameterFlags::BY_VALUE) {
            let Some(mut widened) = self.widened(argument, parameter) else { return self.store(argument, place) };
            if self.function.as_constant(argument).is_some() {
                let made = self.out.temporary(Type::I32);
                self.out.copy(&[(made, std::mem::replace(&mut widened, made))]);
            }
            self.put(Type::I32, widened, place);
        } else if !is_tail {
            let from = self.address(argument);
            self.copy_bytes(place, &from, parameter.bytes);
        }
    }

    /// A known function, or else where its address is.
    fn callee(&mut self, call: Value, is_tail: bool, pairs: &mut Pairs) -> (Option<SymbolId>, Input) {
        let callee = self.function.operands(call)[0];
        match self.function.direct_callee(call).map(|symbol| (symbol, self.environment.addressing(symbol))) {
            Some((symbol, Addressing::NonLazy)) => {
                (None, Input::at(Base::Place(Place::Symbol(symbol), RelocationKind::Got), 0))
            }
            Some((symbol, _)) => (Some(symbol), Input::default()),
            None if is_tail => {
                // The epilogue leaves this register alone, and no argument is in it.
                pairs.push((R11, self.argument(callee)));
                (None, Input::in_register(R11))
            }
            None => (None, self.source(callee, true)),
        }
    }

    pub(super) fn call(&mut self, value: Value) {
        let (site, operands) = (self.function.call_site(value), self.function.operands(value));
        if self.function[operands[0]].opcode == Opcode::Assembly {
            self.inline_assembly(value);
            return self.finish_call(value);
        }
        let (signature, is_tail) = (&*site.signature, self.out.tail_call == Some(value));
        if site.tail == TailKind::Required && (!is_tail || signature.variadic_from.is_some()) {
            return self.refuse("this kind of `musttail` call");
        }
        let Some(results) = convention::result_registers(&signature.results) else {
            return self.refuse("a call with more results than registers");
        };
        let arguments = Arguments::new(&signature.parameters);
        let each = || operands[1..].iter().zip(&signature.parameters).zip(&arguments.places);
        for ((&argument, parameter), &place) in each() {
            if let Passing::Stack(offset) = place {
                let base = if is_tail { Base::Incoming } else { Base::Outgoing };
                self.pass_on_stack(argument, parameter, &Input::at(base, offset as i32), is_tail);
            }
        }
        self.tables.outgoing_bytes = self.tables.outgoing_bytes.max(arguments.stack_bytes);
        let mut pairs = Pairs::new();
        for ((&argument, parameter), &place) in each() {
            if let Passing::Register(register) = place {
                pairs.push((register, self.outgoing(argument, parameter)));
            }
        }
        if signature.variadic_from.is_some() {
            let count = Operation::pseudo(Form::Constant(arguments.float_registers.into()));
            pairs.push((RAX, self.out.recipe(Type::I32, Some(count))));
        }
        let (callee, source) = self.callee(value, is_tail, &mut pairs);
        self.out.copy(&pairs);
        let mut implied: SmallVec<[Operand; 10]> = pairs.iter().map(|pair| Role::Use.of(pair.0)).collect();
        if is_tail {
            return self.emit_implying(Operation::pseudo(Form::TailCall(callee)), &[], &source, &implied, 0);
        }
        implied.extend(results.iter().flatten().map(|&register| Role::Define.of(register)));
        let operation = Operation::pseudo(Form::Call { callee, attached: site.attached_call });
        self.emit_implying(operation, &[], &source, &implied, CALL_CLOBBERS);
        if self.function[value].opcode == Opcode::Invoke {
            self.out.mark_invoke();
        }
        let (mut received, mut unclean) = (Pairs::new(), Pairs::new());
        for (index, (place, result)) in results.iter().zip(&signature.results).enumerate() {
            if let (Some(from), Some(to)) = (*place, self.out.demanded_result(value, index)) {
                received.push((self.incoming(to, result, &mut unclean), from));
            }
        }
        self.out.copy(&received);
        unclean.into_iter().for_each(|(clean, raw)| self.lowest_bit(clean, raw));
        for index in (0..results.len()).filter(|&index| results[index].is_none()) {
            let result = self.out.result(value, index, Type::F80);
            self.pop_x87(Type::F80, result);
        }
        self.finish_call(value);
    }

    fn finish_call(&mut self, value: Value) {
        if self.function[value].opcode == Opcode::Invoke {
            self.out.jump();
        }
    }

    /// The parameters that the function has now, by index.
    fn parameters(&self) -> impl Iterator<Item = (usize, Value)> + '_ {
        let values = self.function.values.iter().filter(|(_, instruction)| instruction.opcode == Opcode::Parameter);
        values
            .map(|(value, instruction)| (instruction.payload(0) as usize, value))
            .take(self.function.signature.parameters.len())
    }

    pub(super) fn leave(&mut self, value: Value) {
        let signature = &*self.function.signature;
        let Some(places) = convention::result_registers(&signature.results) else {
            return self.refuse("returning more results than there are registers");
        };
        let mut pairs = Pairs::new();
        for ((&result, parameter), place) in
            self.function.operands(value).iter().zip(&signature.results).zip(places).rev()
        {
            match place {
                Some(register) => pairs.push((register, self.outgoing(result, parameter))),
                None => self.push_x87(result),
            }
        }
        let structure =
            convention::struct_return(signature).and_then(|wanted| self.parameters().find(|entry| entry.0 == wanted));
        pairs.extend(structure.map(|(_, address)| (RAX, self.out.register(address))));
        self.out.copy(&pairs);
        let used: SmallVec<[Operand; 4]> = pairs.iter().map(|pair| Role::Use.of(pair.0)).collect();
        self.out.emit(Operation::pseudo(Form::Return), &used);
    }

    pub fn receive_parameters(&mut self) {
        let signature = &*self.function.signature;
        let arguments = Arguments::new(&signature.parameters);
        let (mut pairs, mut unclean, mut on_stack, mut to_save) = (Pairs::new(), Pairs::new(), Vec::new(), Vec::new());
        for (index, value) in
            self.parameters().filter(|entry| self.out.is_demanded(entry.1)).collect::<SmallVec<[_; 8]>>()
        {
            let (parameter, register) = (&signature.parameters[index], self.out.register(value));
            let register = self.incoming(register, parameter, &mut unclean);
            match arguments.places[index] {
                Passing::Register(from) => pairs.push((register, from)),
                Passing::Stack(offset) => on_stack.push((register, parameter, offset)),
            }
        }
        if self.tables.scratch_bytes > SAVED_INTEGERS {
            let integers = (INTEGER_ARGUMENTS.into_iter().zip((SAVED_INTEGERS..).step_by(8)))
                .skip(arguments.integer_registers.into());
            let floats = (arguments.float_registers..FLOAT_ARGUMENTS)
                .map(|number| (VECTOR, (xmm(number), SAVED_FLOATS + 16 * u32::from(number))));
            for (ty, (from, offset)) in integers.map(|entry| (Type::I64, entry)).chain(floats) {
                let register = self.out.temporary(ty);
                pairs.push((register, from));
                to_save.push((ty, register, offset));
            }
        }
        self.out.copy(&pairs);
        for (ty, register, offset) in to_save {
            self.put(ty, register, &Input::at(Base::Scratch, offset as i32));
        }
        // Only a required tail call overwrites the stack arguments; otherwise they can be read again at any time.
        let stay_intact = self.function.call_sites.iter().all(|site| site.tail != TailKind::Required);
        for (register, parameter, offset) in on_stack {
            let encoding = if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                Encoding::LOAD_ADDRESS
            } else {
                Encoding::load(parameter.ty)
            };
            let place = Memory::at(Base::Incoming, offset as i32);
            if stay_intact {
                let made = self.out.make(parameter.ty, Operation::new(Form::Plain, encoding).at(place));
                self.out.alias(register, made);
            } else {
                self.unary(encoding, register, &Input::at(place.base, place.displacement));
            }
        }
        unclean.into_iter().for_each(|(clean, raw)| self.lowest_bit(clean, raw));
    }

    /// A `va_list` is two offsets into the saved registers, the next stack argument, and where the registers are saved.
    pub(super) fn start_variadic(&mut self, list: Value) {
        self.tables.scratch_bytes = SAVED_FLOATS + 16 * u32::from(FLOAT_ARGUMENTS);
        let (named, list) = (Arguments::new(&self.function.signature.parameters), self.address(list));
        let offsets = [
            8 * u32::from(named.integer_registers),
            SAVED_FLOATS - SAVED_INTEGERS + 16 * u32::from(named.float_registers),
        ];
        for (field, offset) in [0, 4].into_iter().zip(offsets) {
            let operation =
                Operation::new(Form::Extended, Encoding::integer(0, 0xc7, 4)).with(Immediate::sized(offset as i32, 4));
            self.emit(operation, &[], &list.offset(field));
        }
        for (field, base, offset) in [(8, Base::Incoming, named.stack_bytes), (16, Base::Scratch, SAVED_INTEGERS)] {
            let address = self.out.temporary(Type::POINTER);
            self.unary(Encoding::LOAD_ADDRESS, address, &Input::at(base, offset as i32));
            self.put(Type::POINTER, address, &list.offset(field));
        }
    }
}
