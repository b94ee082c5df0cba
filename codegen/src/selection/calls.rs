//! Both sides of a call. Values reach their registers by one parallel copy, so the allocator sees each as a hint.

use super::Values;
use crate::machine::{Operand, Register, RegisterFile, RegisterSet, Role};
use smallvec::SmallVec;
use thinweld_ir::{Convention, Function, Opcode, Parameter, ParameterFlags, Signature, TailKind, Type, Value};

/// Destinations and sources.
pub type Pairs = SmallVec<[(Register, Register); 8]>;
/// Per result, its register, or `None` if the target passes it in a way of its own.
pub type Results = SmallVec<[Option<Register>; 2]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Register(Register),
    /// An offset into the stack arguments, and the bytes that the value may take there.
    Stack(u32, u32),
}

#[derive(Default)]
pub struct Arguments {
    pub places: SmallVec<[Passing; 8]>,
    pub integer_registers: u8,
    pub float_registers: u8,
    pub stack_bytes: u32,
    pub stack_alignment: u32,
    /// What the callee takes off the stack.
    pub popped_bytes: u32,
    /// For a tail call whose stack arguments are made like any other call's: by how much they then end up above the
    /// start of this function's own.
    pub shift: Option<i32>,
}

impl Arguments {
    pub fn on_stack(&mut self, size: u32, alignment: u32) -> Passing {
        let offset = self.stack_bytes.next_multiple_of(alignment);
        self.stack_alignment = self.stack_alignment.max(alignment);
        self.stack_bytes = offset.saturating_add(size).min(1 << 30);
        Passing::Stack(offset, size)
    }
}

/// Where a target puts things.
#[derive(Clone, Copy)]
pub struct CallingConvention {
    pub arguments: fn(&Signature) -> Arguments,
    /// There is no answer when the results do not fit; those come back through memory.
    pub results: fn(&Signature) -> Option<Results>,
    pub registers: fn(&Signature) -> RegisterFile,
    /// If variable arguments come in registers: where the saved integers and the saved floats end.
    pub saved_register_ends: Option<[u32; 2]>,
}

impl CallingConvention {
    /// What a call overwrites although C's convention would preserve it.
    pub fn extra_clobbers(&self, signature: &Signature) -> RegisterSet {
        if !matches!(signature.convention, Convention::Swift | Convention::SwiftTail) {
            return 0;
        }
        (self.registers)(&Signature::plain(&[], &[])).preserved & !(self.registers)(signature).preserved
    }
}

/// The one of `registers` that the parameter has to itself: Swift's self, context or error, or a static chain.
pub fn dedicated_register(parameter: &Parameter, registers: [Register; 4]) -> Option<Register> {
    let roles = [
        ParameterFlags::SWIFT_SELF,
        ParameterFlags::SWIFT_ASYNC,
        ParameterFlags::SWIFT_ERROR,
        ParameterFlags::STATIC_CHAIN,
    ];
    roles.iter().position(|&role| parameter.flags.contains(role)).map(|index| registers[index])
}

/// Those of the same registers that a function with this signature need not preserve.
pub fn given_up(signature: &Signature, [own, context, error, _]: [Register; 4]) -> RegisterSet {
    let throws = signature.parameters.iter().any(|parameter| parameter.flags.contains(ParameterFlags::SWIFT_ERROR));
    (if throws { error.bit() } else { 0 })
        | if signature.convention == Convention::SwiftTail { own.bit() | context.bit() } else { 0 }
}

/// Where a stack argument goes.
#[derive(Clone, Copy)]
pub struct StackPlace {
    /// Over this function's own arguments, for a tail call.
    pub is_incoming: bool,
    pub offset: u32,
}

/// The offsets and types of the accesses that copy `length` bytes, none of them twice.
pub fn copy_pieces(length: u32) -> impl Iterator<Item = (u32, Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let size = 1 << (length - offset).min(16).checked_ilog2()?;
        offset += size;
        Some((offset - size, if size == 16 { Type::I8.vector(16) } else { Type::integer(8 * size) }))
    })
}

/// The parameter through which a function returns a structure.
pub fn struct_return(signature: &Signature) -> Option<usize> {
    let index =
        signature.parameters.iter().position(|parameter| parameter.flags.contains(ParameterFlags::STRUCT_RETURN));
    index.filter(|_| signature.results.is_empty())
}

/// The parameters that the function has after legalising, by index.
pub fn parameters(function: &Function) -> impl Iterator<Item = (usize, Value)> + '_ {
    let values = function.values.iter().filter(|(_, instruction)| instruction.opcode == Opcode::Parameter);
    values
        .map(|(value, instruction)| (instruction.payload(0) as usize, value))
        .take(function.signature.parameters.len())
}

/// Only a required tail call overwrites them; otherwise they can be read again at any time.
pub fn stack_arguments_stay_intact(function: &Function) -> bool {
    function.call_sites.iter().all(|site| site.tail != TailKind::Required)
}

fn is_parameter(function: &Function, value: Value, index: usize) -> bool {
    function[value].opcode == Opcode::Parameter && function[value].payload(0) as usize == index
}

/// Whether a tail call can store its stack arguments straight over this function's own.
fn fits_in_place(function: &Function, call: Value, place: fn(&Signature) -> Arguments) -> bool {
    let (site, arguments) = (function.call_site(call), &function.operands(call)[1..]);
    let (needed, own) = (place(&site.signature), place(&function.signature));
    let is_in_place = |(index, (parameter, &argument)): (usize, (&Parameter, &Value))| {
        !parameter.flags.contains(ParameterFlags::BY_VALUE) || is_parameter(function, argument, index)
    };
    let has_our_places =
        || needed.places == own.places && site.signature.parameters.iter().zip(arguments).enumerate().all(is_in_place);
    needed.popped_bytes == own.popped_bytes
        && (needed.stack_bytes == 0 || site.tail == TailKind::Required && has_our_places())
}

/// Whether a call that stands just before the return can become a jump.
pub(super) fn can_tail_call(function: &Function, call: Value, convention: &CallingConvention) -> bool {
    let (site, own) = (function.call_site(call), &*function.signature);
    let is_alike = site.signature.convention == own.convention;
    let returns_same_struct = struct_return(own).is_none_or(|index| {
        is_alike
            && struct_return(&site.signature)
                .is_some_and(|theirs| is_parameter(function, function.operands(call)[1 + theirs], index))
    });
    let is_promised = is_alike && (site.tail == TailKind::Required || own.convention == Convention::SwiftTail);
    // Taking the frame down restores these.
    let preserved = (convention.registers)(own).preserved;
    let is_restored = |place: &Passing| matches!(place, Passing::Register(register) if preserved & register.bit() != 0);
    matches!(own.convention, Convention::C | Convention::Swift | Convention::SwiftTail)
        && returns_same_struct
        && (is_promised || fits_in_place(function, call, convention.arguments))
        && preserved & convention.extra_clobbers(&site.signature) == 0
        && !(convention.arguments)(&site.signature).places.iter().any(is_restored)
}

pub trait Calls<'a>: Values<'a> {
    /// Copies the structure for a `BY_VALUE` parameter, and else stores the value.
    fn store_argument(&mut self, value: Value, parameter: &Parameter, place: StackPlace);

    fn store_widened_argument(&mut self, widened: Register, place: StackPlace);

    /// Loads a stack parameter, or takes its address if it is `BY_VALUE`.
    fn parameter_recipe(parameter: &Parameter, offset: u32) -> Self::Operation;

    /// Makes the copies, with any of its own, and calls or jumps. `results` are the registers that come back.
    fn emit_call(&mut self, call: Value, arguments: &Arguments, copies: Pairs, results: Option<&[Operand]>);

    fn emit_return(&mut self, copies: Pairs);

    fn after_call(&mut self, _signature: &Signature) {}

    /// For results without a register.
    fn give_specially(&mut self, _value: Value) {}
    fn take_specially(&mut self, _ty: Type, _result: Register) {}

    /// Makes the copies, and gives the operands that keep their destinations alive.
    fn hand_over(&mut self, copies: &Pairs) -> SmallVec<[Operand; 10]> {
        self.selection().copy(copies);
        copies.iter().map(|pair| Role::Use.of(pair.0)).collect()
    }

    fn call(&mut self, call: Value) {
        let (function, is_tail) = (self.selection().function, self.selection().tail_call == Some(call));
        let (site, operands) = (function.call_site(call), function.operands(call));
        let signature = &*site.signature;
        if site.tail == TailKind::Required && !is_tail {
            return self.selection().refuse("this kind of `musttail` call");
        }
        let results = (self.selection().convention.results)(signature).unwrap_or_default();
        let place = self.selection().convention.arguments;
        let mut arguments = place(signature);
        if is_tail && !fits_in_place(function, call, place) {
            arguments.shift = Some(place(&function.signature).popped_bytes as i32 - arguments.popped_bytes as i32);
            self.selection().need_frame();
        }
        let is_incoming = is_tail && arguments.shift.is_none();
        let each = || operands[1..].iter().zip(&signature.parameters).zip(&arguments.places);
        for ((&argument, parameter), &place) in each() {
            let Passing::Stack(offset, size) = place else { continue };
            let place = StackPlace { is_incoming, offset };
            self.selection().need_frame();
            if size >= 4
                && let Some(is_signed) = extension(parameter)
            {
                let widened = self.selection().temporary(Type::I32);
                self.extend(is_signed, widened, argument, Type::I32);
                self.store_widened_argument(widened, place);
            } else if !is_incoming || !parameter.flags.contains(ParameterFlags::BY_VALUE) {
                self.store_argument(argument, parameter, place);
            }
        }
        let tables = self.selection().tables();
        tables.outgoing_bytes =
            tables.outgoing_bytes.max(arguments.stack_bytes).max(if is_incoming { 0 } else { arguments.popped_bytes });
        tables.outgoing_alignment = tables.outgoing_alignment.max(arguments.stack_alignment);
        let mut copies = Pairs::new();
        for ((&argument, parameter), &place) in each() {
            if let Passing::Register(register) = place {
                copies.push((register, outgoing(self, argument, parameter)));
            }
        }
        let defined: SmallVec<[Operand; 2]> =
            results.iter().flatten().map(|&register| Role::Define.of(register)).collect();
        self.emit_call(call, &arguments, copies, (!is_tail).then_some(&defined));
        if is_tail {
            return;
        }
        self.selection().mark_invoke();
        self.after_call(signature);
        let (mut received, mut unclean) = (Pairs::new(), Pairs::new());
        for (index, (place, result)) in results.iter().zip(&signature.results).enumerate() {
            if let (Some(from), Some(to)) = (*place, self.selection().demanded_result(call, index)) {
                received.push((incoming(self, to, result, &mut unclean), from));
            }
        }
        self.selection().copy(&received);
        unclean.into_iter().for_each(|(clean, raw)| self.lowest_bit(clean, raw));
        for index in (0..results.len()).filter(|&index| results[index].is_none()) {
            let result = self.selection().result(call, index, signature.results[index].ty);
            self.take_specially(signature.results[index].ty, result);
        }
    }

    fn leave(&mut self, exit: Value) {
        let function = self.selection().function;
        let places = (self.selection().convention.results)(&function.signature).unwrap_or_default();
        let mut copies = Pairs::new();
        for ((&result, parameter), place) in
            function.operands(exit).iter().zip(&function.signature.results).zip(places).rev()
        {
            match place {
                Some(register) => copies.push((register, outgoing(self, result, parameter))),
                None => self.give_specially(result),
            }
        }
        self.emit_return(copies);
    }

    /// `copies` are any that the target needs from other argument registers.
    fn receive_parameters(&mut self, mut copies: Pairs) {
        let function = self.selection().function;
        let arguments = (self.selection().convention.arguments)(&function.signature);
        let (mut unclean, mut on_stack) = (Pairs::new(), Vec::new());
        for (index, value) in parameters(function) {
            let Some(register) = self.selection().demanded_result(value, 0) else { continue };
            let parameter = &function.signature.parameters[index];
            let register = incoming(self, register, parameter, &mut unclean);
            match arguments.places[index] {
                Passing::Register(from) => copies.push((register, from)),
                Passing::Stack(offset, _) => on_stack.push((register, parameter, offset)),
            }
        }
        let selection = self.selection();
        selection.copy(&copies);
        let stay_intact = stack_arguments_stay_intact(function);
        for (register, parameter, offset) in on_stack {
            selection.need_frame();
            if stay_intact {
                let made = selection.make(parameter.ty, Self::parameter_recipe(parameter, offset));
                selection.alias(register, made);
            } else {
                selection.emit(Self::parameter_recipe(parameter, offset), &[Role::Define.of(register)]);
            }
        }
        unclean.into_iter().for_each(|(clean, raw)| self.lowest_bit(clean, raw));
    }

    /// The exception and its selector arrive in these registers.
    fn land(&mut self, pad: Value, registers: [Register; 2]) {
        let selection = self.selection();
        let demanded = |(index, from)| Some((selection.demanded_result(pad, index)?, from));
        let copies: Pairs = registers.into_iter().enumerate().filter_map(demanded).collect();
        selection.copy(&copies);
    }
}

/// Whether whoever hands a small integer over widens it with its sign, or with zeros, to 32 bits.
fn extension(parameter: &Parameter) -> Option<bool> {
    let is_widened = parameter.flags.intersects(ParameterFlags::SIGN_EXTEND | ParameterFlags::ZERO_EXTEND);
    (is_widened && parameter.ty.bits() < 32).then(|| parameter.flags.contains(ParameterFlags::SIGN_EXTEND))
}

fn outgoing<'a, Selector: Calls<'a> + ?Sized>(
    selector: &mut Selector,
    value: Value,
    parameter: &Parameter,
) -> Register {
    match (extension(parameter), selector.selection().function.as_signed_constant(value)) {
        (Some(true), Some(constant)) => {
            selector.selection().recipe(Type::I32, Some(Selector::integer_recipe(u64::from(constant as u32))))
        }
        (Some(is_signed), None) => {
            let widened = selector.selection().temporary(Type::I32);
            selector.extend(is_signed, widened, value, Type::I32);
            widened
        }
        _ => selector.argument(value),
    }
}

/// The register that an incoming value should be put in. Only a promise makes an `i1` a clean byte.
fn incoming<'a>(
    selector: &mut (impl Calls<'a> + ?Sized),
    register: Register,
    parameter: &Parameter,
    unclean: &mut Pairs,
) -> Register {
    if parameter.ty != Type::I1 || parameter.flags.contains(ParameterFlags::ZERO_EXTEND) {
        return register;
    }
    let raw = selector.selection().temporary(Type::I8);
    unclean.push((register, raw));
    raw
}
