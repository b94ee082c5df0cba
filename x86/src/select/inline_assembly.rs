//! Gives the operands of inline assembly the places that their constraints ask for.

use super::{Selector, size_of};
use crate::assembly::{self, Statement, TemplateOperand};
use crate::operation::{Form, Operation};
use thinweld_codegen::machine::{Class, Operand, Register, Role};
use thinweld_codegen::selection::class_of;
use thinweld_ir::{Type, Value};

#[derive(Default)]
struct Plan {
    operands: Vec<Operand>,
    template: Vec<TemplateOperand>,
    ties: Vec<(usize, usize)>,
    before: Vec<(Register, Register)>,
    after: Vec<(Register, Register)>,
}

impl Plan {
    fn add(&mut self, operand: Operand, ty: Type) {
        self.template.push(TemplateOperand::Register {
            operand: self.operands.len(),
            size: size_of(ty),
            is_vector: !ty.is_word(),
        });
        self.operands.push(operand);
    }
}

fn named_register(constraint: &str) -> Option<Register> {
    assembly::register_named(constraint.strip_prefix('{')?.strip_suffix('}')?).map(|found| found.0)
}

fn allows_register(constraint: &str, ty: Type) -> bool {
    match class_of(ty) {
        Class::Integer => constraint.contains(['r', 'q', 'l', 'g', 'X']),
        Class::Float => ty != Type::F80 && constraint.contains(['x', 'v', 'X']),
    }
}

impl Selector<'_, '_> {
    pub(super) fn inline_assembly(&mut self, call: Value) {
        let source = self.function.assembly[self.function[self.function.operands(call)[0]].payload(0) as usize].clone();
        let mut plan = Plan::default();
        let mut arguments = self.function.operands(call)[1..].iter().copied();
        let mut results = self.function.call_site(call).signature.results.iter().map(|result| result.ty).enumerate();
        for constraint in source.constraints.split(',').filter(|constraint| !constraint.is_empty()) {
            let planned = if let Some(name) = constraint.strip_prefix('~') {
                // A clobbered register may hold no input either.
                let clobbered = named_register(name).filter(|&register| {
                    plan.operands.iter().all(|other| other.register != register || !other.role.is_definition())
                });
                let is_input = |register: Register| plan.before.iter().any(|pair| pair.0 == register);
                let operand = clobbered
                    .map(|register| if is_input(register) { Role::Define } else { Role::DefineEarly }.of(register));
                plan.operands.extend(operand);
                (!matches!(name, "{rbp}" | "{ebp}" | "{bp}")).then_some(())
            } else if constraint.starts_with('=') && !constraint.contains('*') {
                results.next().and_then(|(index, ty)| self.plan_output(&mut plan, &constraint[1..], call, index, ty))
            } else {
                arguments.next().and_then(|argument| self.plan_input(&mut plan, constraint, argument))
            };
            if planned.is_none() {
                return self.refuse(format!("the inline assembly constraint `{constraint}`"));
            }
        }
        // With several ties, the move for one could overwrite the input of another.
        if let [(0, input)] = plan.ties[..] {
            plan.operands[input].role = Role::Tied;
        }
        self.out.copy(&plan.before);
        self.tables.assembly.push(Statement { source, operands: plan.template, ties: plan.ties });
        self.out.emit(Operation::pseudo(Form::Assembly(self.tables.assembly.len() as u32 - 1)), &plan.operands);
        if self.function[call].opcode.is_terminator() {
            self.out.mark_invoke();
        }
        self.out.copy(&plan.after);
    }

    fn plan_output(&mut self, plan: &mut Plan, constraint: &str, call: Value, index: usize, ty: Type) -> Option<()> {
        let result = self.out.result(call, index, ty);
        match named_register(constraint.trim_start_matches('&')).filter(|register| register.class() == class_of(ty)) {
            Some(register) => {
                plan.add(if constraint.starts_with('&') { Role::DefineEarly } else { Role::Define }.of(register), ty);
                plan.after.push((result, register));
            }
            None if !constraint.contains('{') && allows_register(constraint, ty) => {
                plan.add(Role::DefineEarly.of(result), ty)
            }
            None => return None,
        }
        Some(())
    }

    fn plan_input(&mut self, plan: &mut Plan, constraint: &str, argument: Value) -> Option<()> {
        let ty = self.function[argument].ty;
        let mut fixed = named_register(constraint).filter(|register| register.class() == class_of(ty));
        if let Ok(tied) = constraint.parse::<usize>() {
            let TemplateOperand::Register { operand: output, .. } = *plan.template.get(tied)? else { return None };
            fixed = Some(plan.operands[output].register).filter(|register| register.virtual_index().is_none());
            if fixed.is_none() {
                plan.ties.push((output, plan.operands.len()));
                plan.template.push(plan.template[tied]);
                plan.operands.push(Role::Use.of(self.register(argument)));
                return Some(());
            }
            plan.operands[output].role = Role::Define;
        }
        if let Some(register) = fixed {
            plan.before.push((register, self.argument(argument)));
            plan.add(Role::Use.of(register), ty);
        } else if constraint.contains('{') {
            return None;
        } else if constraint.contains('*') {
            let place = self.address(argument);
            plan.template.push(TemplateOperand::Memory { first: plan.operands.len(), memory: place.memory? });
            plan.operands.extend(place.operands);
        } else if let Some(constant) = self.function.as_signed_constant(argument)
            && ty.is_word()
            && constraint.contains(['i', 'n', 'I', 'J', 'K', 'L', 'M', 'N', 'e', 'Z', 'g'])
            && (i32::try_from(constant).is_ok() || !allows_register(constraint, ty))
        {
            plan.template.push(TemplateOperand::Immediate(constant));
        } else if allows_register(constraint, ty) {
            plan.add(Role::Use.of(self.register(argument)), ty);
        } else {
            return None;
        }
        Some(())
    }
}
