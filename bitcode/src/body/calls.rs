//! Calls and invokes.

use super::Decoder;
use super::arithmetic::float_flags;
use super::coroutines::Coroutine;
use super::intrinsics::{Intrinsic, stem};
use super::values::{Operand, ValueType};
use crate::attributes::Prototype;
use crate::bitstream::Fields;
use crate::constants::Kind;
use crate::types::{Shape, TypeId};
use crate::{GlobalId, GlobalKind, OrDamaged, unsupported};
use anyhow::{Context, Result};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;
use thinweld_ir::{
    Attributes, CallSite, CoroutineStep, Flags, Instruction, Opcode, Signature, SymbolId, TailKind, Type, Value,
    runtime,
};

/// What the records of a call and an invoke have in common.
pub struct Call {
    attributes: u64,
    convention: u64,
    tail: TailKind,
    pub flags: Flags,
    ty: TypeId,
    pub result: TypeId,
    callee: Operand,
    pub arguments: SmallVec<[Operand; 8]>,
}

impl Decoder<'_> {
    pub(super) fn call_record(&mut self, mut fields: Fields) -> Result<()> {
        let (attributes, bits) = (fields.next()?, fields.next()?);
        let flags = float_flags(if bits & 1 << 17 != 0 { fields.next()? } else { 0 });
        let tail = match bits {
            _ if bits & 1 << 14 != 0 => TailKind::Required,
            _ if bits & 1 << 16 != 0 => TailKind::Forbidden,
            _ if bits & 1 != 0 => TailKind::Allowed,
            _ => TailKind::None,
        };
        let mut call = self.read_call(fields, attributes, bits >> 1 & 0x3ff)?;
        (call.tail, call.flags) = (tail, flags);
        if self.unchecked_memory_call(&call)? { Ok(()) } else { self.call(&call) }
    }

    /// Darwin's headers turn `memcpy` and its kin into calls that check against `llvm.objectsize`. Where that is
    /// unknown there is nothing to check, and this emits the plain operation.
    fn unchecked_memory_call(&mut self, call: &Call) -> Result<bool> {
        let (Some(callee), 4) = (self.constants().global(call.callee.id), call.arguments.len()) else {
            return Ok(false);
        };
        let (opcode, source) = match self.module.globals[callee].name {
            b"__memcpy_chk" => (Opcode::MemoryCopy, Type::POINTER),
            b"__memmove_chk" => (Opcode::MemoryMove, Type::POINTER),
            b"__memset_chk" => (Opcode::MemorySet, Type::I32),
            _ => return Ok(false),
        };
        let types = call.arguments.iter().map(|argument| argument.ty).chain([self.value_type(call.result)]);
        let is_standard = types.eq([Type::POINTER, source, Type::I64, Type::I64, Type::POINTER].map(ValueType::Scalar))
            && !self.module.globals[callee].is_definition
            && !self.tables.attributes.get(call.attributes)?.function.contains(Attributes::NO_BUILTIN)
            && self.bundles.is_empty();
        if !is_standard {
            return Ok(false);
        }
        let mut operands = self.arguments(call, 4)?;
        if self.function.as_constant(operands[3]) != Some(u64::MAX) {
            return Ok(false);
        }
        if opcode == Opcode::MemorySet {
            operands[1] = self.resize(operands[1], Type::I8, Opcode::ZeroExtend);
        }
        self.operation(opcode, Type::VOID, &operands[..3]);
        self.define(operands[0]).map(|()| true)
    }

    pub(super) fn invoke_record(&mut self, mut fields: Fields) -> Result<()> {
        let (attributes, convention) = (fields.next()?, fields.next()? & 0x3ff);
        let (normal, unwind) = (self.read_block(&mut fields)?, self.read_block(&mut fields)?);
        let (call, origin) = (self.read_call(fields, attributes, convention)?, self.current_block());
        let jump = Instruction::new(Opcode::Jump, Type::VOID, &[]);
        if self.expanded_intrinsic(&call).is_some() {
            self.call(&call)?;
            self.terminate(jump, &[normal]);
            self.rerouted.insert((origin, unwind), SmallVec::new());
            return Ok(());
        }
        let instruction = self.real_call(Opcode::Invoke, &call)?;
        if instruction.ty != Type::TUPLE && !self.transfers(&call) {
            let invoke = self.terminate(instruction, &[normal, unwind]);
            return self.define_results(&call, invoke);
        }
        let middle = self.function.add_block();
        let invoke = self.terminate(instruction, &[middle, unwind]);
        self.define_results(&call, invoke)?;
        self.emit(jump);
        self.fill(middle, &[normal]);
        self.rerouted.insert((origin, normal), smallvec![middle]);
        Ok(())
    }

    pub(super) fn assembly_goto_record(&mut self, mut fields: Fields) -> Result<()> {
        let (attributes, convention) = (fields.next()?, fields.next()? >> 1 & 0x3ff);
        let mut targets = vec![self.read_block(&mut fields)?];
        for _ in 0..fields.next()? {
            targets.push(self.read_block(&mut fields)?);
        }
        let call = self.read_call(fields, attributes, convention)?;
        anyhow::ensure!(self.is_assembly(&call), unsupported("`callbr` of a function"));
        let instruction = self.real_call(Opcode::Call, &call)?;
        let results = self.assembly_goto(instruction, &targets)?;
        self.define_result(&call, &results)
    }

    fn is_assembly(&self, call: &Call) -> bool {
        self.constants().get(call.callee.id).is_some_and(|found| matches!(found.0.kind, Kind::Assembly(_)))
    }

    #[inline]
    fn read_call(&self, mut fields: Fields, attributes: u64, convention: u64) -> Result<Call> {
        let ty = self.types.id(fields.next()?)?;
        let (function, callee) = (self.types.function(ty)?, self.operand(&mut fields)?);
        let mut arguments = SmallVec::new();
        for &parameter in &function.parameters {
            arguments.push(self.operand_of(&mut fields, self.value_type(parameter))?);
        }
        while function.is_variadic && !fields.is_empty() {
            arguments.push(self.operand(&mut fields)?);
        }
        let (tail, flags) = (TailKind::None, Flags::empty());
        Ok(Call { attributes, convention, tail, flags, ty, result: function.result, callee, arguments })
    }

    /// An intrinsic that does not stand for a call.
    fn expanded_intrinsic(&self, call: &Call) -> Option<(GlobalId, Intrinsic)> {
        let global = self.constants().global(call.callee.id)?;
        Some((global, self.tables.intrinsics[global].filter(|intrinsic| !intrinsic.is_call())?))
    }

    fn coroutine_intrinsic(&self, call: &Call) -> Option<Coroutine> {
        let intrinsic = self.tables.intrinsics[self.constants().global(call.callee.id)?]?;
        if let Intrinsic::Coroutine(coroutine) = intrinsic { Some(coroutine) } else { None }
    }

    /// Whether the call gives a coroutine to go on with.
    fn transfers(&self, call: &Call) -> bool {
        self.coroutine_intrinsic(call) == Some(Coroutine::Await { transfers: true })
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        let Some((global, intrinsic)) = self.expanded_intrinsic(call) else {
            let instruction = self.real_call(Opcode::Call, call)?;
            if self.is_assembly(call) {
                let results = self.assembly_call(instruction, false)?;
                return self.define_result(call, &results);
            }
            let value = self.emit(instruction);
            return self.define_results(call, value);
        };

        let module = self.module;
        match intrinsic {
            Intrinsic::Unknown | Intrinsic::Target => {
                let refusal =
                    || unsupported(format_args!("the intrinsic `{}`", module.globals[global].name.escape_ascii()));
                let stem = stem(&module.globals[global]).filter(|_| matches!(intrinsic, Intrinsic::Target));
                let value = self.pure_target_intrinsic(stem.ok_or_else(refusal)?, call)?.ok_or_else(refusal)?;
                return self.define_result(call, &[value]);
            }
            // Its bundles are hints.
            Intrinsic::Assume => self.bundles.clear(),
            _ => drop(self.attached_call()?),
        }
        let parts = self.intrinsic(intrinsic, call);
        self.define_result(call, &parts.with_context(|| module.globals[global].name.escape_ascii().to_string())?)
    }

    fn define_result(&mut self, call: &Call, parts: &[Value]) -> Result<()> {
        match self.types[call.result].shape {
            Shape::Void => Ok(()),
            _ => self.define_parts(self.value_type(call.result), parts),
        }
    }

    fn define_results(&mut self, call: &Call, value: Value) -> Result<()> {
        match self.function[value].ty {
            Type::VOID => self.define_result(call, &[]),
            Type::POINTER if self.transfers(call) => {
                self.step(CoroutineStep::Transfer, Type::VOID, Some(value));
                Ok(())
            }
            Type::TUPLE => {
                let parts = self.project(value, self.leaf_types(self.value_type(call.result))?);
                self.define_result(call, &parts)
            }
            _ => self.define_result(call, &[value]),
        }
    }

    /// Consumes the bundles of the current call.
    fn attached_call(&mut self) -> Result<Option<SymbolId>> {
        let mut attached = None;
        while let Some((tag, operand)) = self.bundles.pop() {
            let tag = self.tables.bundle_tags.get(tag as usize).or_damaged("a bundle's tag does not exist")?;
            let ("clang.arc.attachedcall", Some(operand)) = (tag.as_str(), operand) else {
                return Err(unsupported(format_args!("the operand bundle `{tag}`")));
            };
            attached = self.symbol_or_null(self.next_id().wrapping_sub(operand as u32))?;
        }
        Ok(attached)
    }

    fn real_call(&mut self, opcode: Opcode, call: &Call) -> Result<Instruction> {
        if let Some(intrinsic) = self.coroutine_intrinsic(call) {
            self.attached_call()?;
            return self.coroutine_call(opcode, intrinsic, call);
        }
        let global = self.constants().global(call.callee.id);
        // A callee that is declared with another type says nothing about this call.
        let declared = global
            .map(|global| &self.module.globals[global])
            .filter(|global| global.kind == GlobalKind::Function && global.ty == call.ty.as_u32().into())
            .map_or(0, |global| global.attributes);
        let lists = [self.tables.attributes.get(call.attributes)?, self.tables.attributes.get(declared)?];
        let prototype = Prototype { ty: call.ty, convention: call.convention, lists };
        let key = (call.ty, [call.convention, call.attributes, declared].map(|field| field as u32));
        let mut signature = match self.signatures.get(&key) {
            Some(signature) => signature.clone(),
            None => self.signatures.entry(key).or_insert(Arc::new(prototype.signature(self.types)?)).clone(),
        };
        let named = self.types.function(call.ty)?.parameters.len();
        for (argument, position) in call.arguments.iter().zip(1..).skip(named) {
            let parameters = &mut Arc::make_mut(&mut signature).parameters;
            match argument.ty {
                ValueType::Scalar(ty) => parameters.push(prototype.scalar(ty, position)),
                ValueType::Other(ty) => prototype.add(self.types, parameters, ty, position)?,
            }
        }
        let mut arguments = SmallVec::<[Value; 8]>::new();
        for &argument in &call.arguments {
            match argument.ty {
                ValueType::Scalar(_) => arguments.push(self.scalar(argument)?),
                ValueType::Other(_) => arguments.extend(self.parts(argument)?),
            }
        }
        let mut site = CallSite { tail: call.tail, ..CallSite::new(signature, lists[0].function | lists[1].function) };
        site.attached_call = self.attached_call()?;
        if site.attached_call.is_some() {
            site.attributes -= Attributes::NO_READ | Attributes::NO_WRITE | Attributes::ARGUMENT_MEMORY_ONLY;
        }
        if let Some(symbol) = global.and_then(|global| self.tables.intrinsics[global]?.runtime_symbol()) {
            site.is_arc_intrinsic = true;
            // The runtime hands a result over only when its caller's caller is next on the stack; a plain
            // autorelease must not be mistaken for that.
            site.tail = match (symbol, site.tail) {
                (runtime::OBJC_AUTORELEASE, _) => TailKind::Forbidden,
                (runtime::OBJC_AUTORELEASE_RETURN_VALUE, TailKind::None) => TailKind::Allowed,
                (_, tail) => tail,
            };
        }
        let callee = self.scalar(call.callee)?;
        Ok(self.function.call(opcode, site, callee, &arguments))
    }

    /// The alignment that the first `count` arguments all have.
    pub(super) fn argument_alignment(&self, call: &Call, count: u64) -> Result<u8> {
        let list = self.tables.attributes.get(call.attributes)?;
        Ok((1..=count).map(|position| list.alignment_log2(position)).min().unwrap_or(0))
    }

    /// Calls a library function that touches no memory but what its arguments point to.
    pub(super) fn call_runtime(&mut self, symbol: SymbolId, arguments: &[Value], results: &[Type]) -> Value {
        let takes_address = arguments.iter().any(|&argument| self.function[argument].ty == Type::POINTER);
        let call = self.call_with_effects(symbol, arguments, results);
        let attributes = &mut self.function.call_site_mut(call).attributes;
        *attributes |= Attributes::WILL_RETURN | Attributes::ARGUMENT_MEMORY_ONLY;
        attributes.set(Attributes::NO_READ | Attributes::NO_WRITE, !takes_address);
        call
    }

    /// Calls a library function that never throws.
    pub(super) fn call_with_effects(&mut self, symbol: SymbolId, arguments: &[Value], results: &[Type]) -> Value {
        let types: Vec<Type> = arguments.iter().map(|&argument| self.function[argument].ty).collect();
        let site = CallSite::new(Arc::new(Signature::plain(&types, results)), Attributes::NO_UNWIND);
        let callee = self.function.symbol_address(symbol, 0);
        let instruction = self.function.call(Opcode::Call, site, callee, arguments);
        self.emit(instruction)
    }
}
