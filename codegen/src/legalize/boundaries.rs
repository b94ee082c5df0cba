//! Parameters, arguments and results of illegal types, which cross a call in the pieces that clang's code expects.

use super::long_vectors::{halves_of, is_halved, register_for};
use super::{Legalizer, Parts, is_legal, shape};
use std::sync::Arc;
use thinweld_ir::*;

fn is_legal_signature(signature: &Signature) -> bool {
    signature.parameters.iter().chain(&signature.results).all(|parameter| is_legal(parameter.ty))
}

/// Whether a vector travels as separate lanes: no register holds its kind of lane, it has one and that does not fill half
/// a register, or it neither fits a register nor has a power of two of lanes.
fn travels_by_lane(ty: Type, processor: &Processor) -> bool {
    let widest = || [("avx512f", 512), ("avx", 256)].into_iter().find(|it| processor.has(it.0)).map_or(128, |it| it.1);
    ty.is_vector()
        && (ty.lanes() == 1 && ty.bits() != 64
            || register_for(ty).is_none()
            || !ty.lanes().is_power_of_two() && ty.bits() > widest())
}

/// The type and number of the registers that carry a value.
fn carriers(ty: Type, processor: &Processor) -> (Type, usize) {
    if is_legal(ty) {
        (ty, 1)
    } else if !ty.is_vector() {
        shape(ty)
    } else if travels_by_lane(ty, processor) {
        let (carrier, count) = carriers(ty.element(), processor);
        (carrier, count * ty.lanes() as usize)
    } else {
        (ty.vector(128 / ty.element_bits()), ty.bits().div_ceil(128) as usize)
    }
}

/// Gives each invoke that will be rewritten a normal destination of its own, where its results are put together.
pub fn split_invoke_edges(function: &mut Function) {
    for block in function.blocks.keys() {
        let last = function[block].instructions.last().filter(|&&last| function[last].opcode == Opcode::Invoke);
        if last.is_some_and(|&invoke| !is_legal_signature(&function.call_site(invoke).signature)) {
            function.split_edge(block, function[block].successors[0].target);
        }
    }
}

impl Legalizer<'_> {
    fn lower_list(&mut self, list: &[Parameter]) -> Vec<Parameter> {
        let mut lowered = Vec::new();
        for parameter in list {
            let (ty, count) = carriers(parameter.ty, &self.function.processor);
            // A short vector keeps its size, which decides its place on the stack.
            let bytes = if ty.is_vector() { parameter.ty.bytes().min(16) } else { parameter.bytes };
            lowered.extend(std::iter::repeat_n(Parameter { ty, bytes, ..*parameter }, count));
            let processor = &self.function.processor;
            if ty.is_vector() && count > 1 && processor.has("avx") {
                if count % 2 == 1 || count > 2 && processor.has("avx512f") {
                    self.failure.get_or_insert(format!("passing or returning {} in AVX registers", parameter.ty));
                }
                let first = lowered.len() - count;
                lowered[first..].iter_mut().step_by(2).for_each(|low| low.flags |= ParameterFlags::STARTS_WIDE_VECTOR);
            }
            if parameter.ty == Type::I128 {
                let low = lowered.len() - 2;
                lowered[low].flags |= ParameterFlags::STARTS_PAIR;
            }
        }
        lowered
    }

    fn lowered_signature(&mut self, signature: &Signature) -> Arc<Signature> {
        let variadic_from =
            signature.variadic_from.map(|named| self.lower_list(&signature.parameters[..named as usize]).len() as u32);
        let (parameters, results) = (self.lower_list(&signature.parameters), self.lower_list(&signature.results));
        Arc::new(Signature { parameters, results, variadic_from, ..*signature })
    }

    fn take_apart(&mut self, value: Value, flags: ParameterFlags, pieces: &mut Vec<Value>) {
        let ty = self.ty(value);
        let (carrier, count) = carriers(ty, &self.function.processor);
        if is_legal(ty) {
            pieces.push(value);
        } else if !ty.is_vector() {
            let extension =
                if flags.contains(ParameterFlags::SIGN_EXTEND) { Opcode::SignExtend } else { Opcode::ZeroExtend };
            let whole = self.cast(extension, value, Type::integer(carrier.bits() * count as u32));
            pieces.extend(self.limbs(whole));
        } else if travels_by_lane(ty, &self.function.processor) {
            self.lanes(value).into_iter().for_each(|lane| self.take_apart(lane, flags, pieces));
        } else {
            self.fill_registers(value, pieces);
        }
    }

    /// The last piece of a long vector takes a vector register even if it has only one lane.
    fn fill_registers(&mut self, vector: Value, pieces: &mut Vec<Value>) {
        let ty = self.ty(vector);
        if is_halved(ty) {
            self.halves(vector).into_iter().for_each(|half| self.fill_registers(half, pieces));
        } else {
            pieces.push(self.pad(vector));
        }
    }

    fn read_registers(&mut self, ty: Type, registers: &mut &[Value]) -> Value {
        if is_halved(ty) {
            let halves = halves_of(ty).map(|half| self.read_registers(half, registers));
            return self.join(ty, halves);
        }
        let register = *registers.split_off_first().expect("each piece has a carrier");
        self.shorten(register, ty)
    }

    fn put_together(&mut self, ty: Type, pieces: &mut impl Iterator<Item = Value>) -> Value {
        if travels_by_lane(ty, &self.function.processor) {
            let lanes: Parts = (0..ty.lanes()).map(|_| self.put_together(ty.element(), pieces)).collect();
            return self.build_vector(ty, &lanes);
        }
        let own: Parts = pieces.take(carriers(ty, &self.function.processor).1).collect();
        if is_legal(ty) {
            own[0]
        } else if ty.is_vector() {
            self.read_registers(ty, &mut &own[..])
        } else {
            self.join_masked(ty, own)
        }
    }

    /// Afterwards the parameters are no longer the function's first values.
    pub(super) fn lower_signature(&mut self) {
        let original = self.function.signature.clone();
        if is_legal_signature(&original) {
            return;
        }
        let signature = self.lowered_signature(&original);
        let pieces: Vec<Value> = (signature.parameters.iter().zip(0..))
            .map(|(piece, index)| {
                self.function.create(Instruction::new(Opcode::Parameter, piece.ty, &[]).with_payload(0, index))
            })
            .collect();
        let mut pieces = pieces.into_iter();
        for (index, parameter) in original.parameters.iter().enumerate() {
            let whole = self.put_together(parameter.ty, &mut pieces);
            self.function.replace(self.function.parameter(index), whole);
        }
        self.function.signature = signature;
    }

    pub(super) fn lower_boundary(&mut self, value: Value) {
        let opcode = self.function[value].opcode;
        if opcode == Opcode::Return {
            if !self.function.operands(value).iter().all(|&operand| is_legal(self.ty(operand))) {
                let mut pieces = Vec::new();
                for operand in self.function.operands(value).to_vec() {
                    let flags = self.function.signature.results.get(pieces.len()).map(|result| result.flags);
                    self.take_apart(operand, flags.unwrap_or_default(), &mut pieces);
                }
                self.function[value] = self.function.with_list(opcode, Type::VOID, pieces);
            }
            return self.code.push(value);
        }
        if is_legal_signature(&self.function.call_site(value).signature) {
            return self.code.push(value);
        }
        let site = self.function.call_site(value).clone();
        let signature = self.lowered_signature(&site.signature);
        let operands = self.function.operands(value).to_vec();
        let mut arguments = Vec::new();
        for (&argument, parameter) in operands[1..].iter().zip(&site.signature.parameters) {
            self.take_apart(argument, parameter.flags, &mut arguments);
        }
        let call = self.function.call(opcode, CallSite { signature, ..site }, operands[0], &arguments);
        let call = self.function.create(call);
        self.code.push(call);
        if opcode == Opcode::Invoke {
            self.pending_results.insert(self.function[self.block].successors[0].target, (value, call));
        } else {
            self.receive_results(value, call);
        }
    }

    pub(super) fn receive_invoke_results(&mut self) {
        if let Some((original, call)) = self.pending_results.remove(&self.block) {
            self.receive_results(original, call);
        }
    }

    fn receive_results(&mut self, original: Value, call: Value) {
        let [expected, given] = [original, call].map(|call| self.function.call_site(call).signature.clone());
        let project = |(piece, index): (&Parameter, u16)| match given.results.len() {
            1 => call,
            _ => self.emit(Instruction::new(Opcode::Project, piece.ty, &[call]).with_detail(index)),
        };
        let mut pieces = given.results.iter().zip(0..).map(project).collect::<Parts>().into_iter();
        let results: Parts = expected.results.iter().map(|result| self.put_together(result.ty, &mut pieces)).collect();
        let whole = if let [only] = results[..] { only } else { self.join(Type::TUPLE, results) };
        self.function.replace(original, whole);
    }
}
