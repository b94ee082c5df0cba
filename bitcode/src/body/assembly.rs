//! Calls of inline assembly. Code generation gets them with values that suit their registers, and without `callbr`.

use super::Decoder;
use super::values::Parts;
use crate::OrDamaged;
use anyhow::Result;
use smallvec::smallvec;
use std::sync::Arc;
use thinweld_ir::{Block, CallSite, InlineAssembly, Instruction, Opcode, Signature, Type, Value};

/// The type in which a value suits the only kind of register that its constraint allows.
fn carrier(constraint: &str, ty: Type) -> Type {
    let letters = constraint.trim_start_matches(['=', '&', '%', '*']);
    let is_any_of = |codes: &str| letters.chars().all(|letter| codes.contains(letter) || "|min".contains(letter));
    match ty.bits() {
        _ if letters.chars().all(|letter| "|min".contains(letter)) || ty == Type::POINTER => ty,
        8 | 16 | 32 | 64 if !ty.is_word() && is_any_of("rqg") => Type::integer(ty.bits()),
        32 if ty.is_word() && is_any_of("xvw") => Type::F32,
        64 if ty.is_word() && is_any_of("xvw") => Type::F64,
        _ if ty.is_vector() && ty.element_bits() == 16 => ty.with_element(Type::I16),
        128 if ty == Type::I128 && is_any_of("xvw") => Type::I64.vector(2),
        _ => ty,
    }
}

impl Decoder<'_> {
    /// Emits the call, and gives its results. With labels there is one more: which was taken, counted from one.
    pub(super) fn assembly_call(&mut self, call: Instruction, has_labels: bool) -> Result<Parts> {
        let probe = self.function.create(call);
        let (site, operands) = (self.function.call_site(probe).clone(), self.function.operands(probe).to_vec());
        let source = self.function.assembly[self.function[operands[0]].payload(0) as usize].clone();
        let mut constraints: Vec<String> = source.constraints.split_terminator(',').map(String::from).collect();
        let (mut given, mut expected) = (operands[1..].iter().copied(), site.signature.results.iter());
        // For each constraint, its argument or else the type of its result.
        let mut bound = Vec::new();
        for text in constraints.iter().take_while(|text| !text.starts_with(['~', '!'])) {
            let is_result = text.starts_with('=') && !text.contains('*');
            let found = if is_result { expected.next().map(|result| Err(result.ty)) } else { given.next().map(Ok) };
            bound.push(found.ok_or_else(|| crate::unsupported("inline assembly with an aggregate operand"))?);
        }
        anyhow::ensure!(
            given.next().is_none() && expected.next().is_none(),
            crate::unsupported("inline assembly with an aggregate operand")
        );
        let tie = |text: &str| text.split('|').next()?.trim_start_matches('%').parse::<usize>().ok();
        // An output has a type, and a place if it is to be stored.
        let (mut arguments, mut outputs) = (Vec::new(), Vec::new());
        for (index, binding) in bound.iter().enumerate() {
            let tied = constraints.iter().position(|text| tie(text) == Some(index)).and_then(|input| bound[input].ok());
            let text = &constraints[tie(&constraints[index]).filter(|&output| output < index).unwrap_or(index)];
            match (*binding, tied) {
                (Err(ty), _) => outputs.push((ty, carrier(text, ty), None)),
                // An output that may be in memory starts as its input only in a register.
                (Ok(place), Some(input)) => {
                    let ty = self.function[input].ty;
                    outputs.push((ty, carrier(text, ty), Some(place)));
                    constraints[index] = constraints[index].replace('*', "");
                }
                (Ok(value), None) => arguments.push(self.reinterpret(value, carrier(text, self.function[value].ty))),
            }
        }
        if has_labels {
            constraints.push("=r".into());
            outputs.push((Type::I32, Type::I32, None));
        }
        let assembly = InlineAssembly { constraints: constraints.join(","), ..(*source).clone() };
        let callee = if assembly == *source { operands[0] } else { self.function.add_assembly(Arc::new(assembly)) };
        let types: Vec<Type> = arguments.iter().map(|&argument| self.function[argument].ty).collect();
        let carriers: Vec<Type> = outputs.iter().map(|output| output.1).collect();
        let signature = Arc::new(Signature::plain(&types, &carriers));
        let call = self.function.call(Opcode::Call, CallSite { signature, ..site }, callee, &arguments);
        let call = self.emit(call);
        let carried = if carriers.len() == 1 { smallvec![call] } else { self.project(call, carriers) };
        let mut results = Parts::new();
        for (value, (ty, _, place)) in carried.into_iter().zip(outputs) {
            let value = self.reinterpret(value, ty);
            match place {
                Some(place) => drop(self.operation(Opcode::Store, Type::VOID, &[place, value])),
                None => results.push(value),
            }
        }
        Ok(results)
    }

    /// `targets` starts with the block that follows when no label is taken.
    pub(super) fn assembly_goto(&mut self, call: Instruction, targets: &[Block]) -> Result<Parts> {
        let mut results = self.assembly_call(call, true)?;
        let taken: Value = results.pop().or_damaged("a result is missing")?;
        let switch = self.function.switch(taken, (1..targets.len() as u64).collect());
        self.terminate(switch, targets);
        Ok(results)
    }
}
