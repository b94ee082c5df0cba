//! Gives the operands of inline assembly the places that their constraints ask for.

use super::{Pairs, Values, class_of};
use crate::assembly::{Statement, TemplateOperand};
use crate::machine::{Operand, Register, Role};
use thinweld_ir::{Type, Value};

pub struct Plan<Operation> {
    operands: Vec<Operand>,
    template: Vec<TemplateOperand<Operation>>,
    ties: Vec<(usize, usize)>,
    before: Pairs,
    after: Pairs,
}

impl<Operation> Plan<Operation> {
    fn add(&mut self, operand: Operand, ty: Type) {
        self.template.push(TemplateOperand::Register { operand: self.operands.len(), ty });
        self.operands.push(operand);
    }
}

fn braced(constraint: &str) -> Option<&str> {
    constraint.strip_prefix('{')?.strip_suffix('}')
}

pub trait InlineAssembly<'a>: Values<'a> {
    /// Assembly may not clobber it.
    const FRAME_POINTER: Register;

    fn register_named(name: &str) -> Option<Register>;

    fn allows_register(constraint: &str, ty: Type) -> bool;

    /// An operation that holds an address, and that address's registers.
    fn memory_operand(&mut self, pointer: Value) -> (Self::Operation, Vec<Operand>);

    /// The operation that emits a statement of the tables.
    fn statement(index: u32) -> Self::Operation;

    fn inline_assembly(&mut self, call: Value) {
        let function = self.selection().function;
        let source = function.assembly[function[function.operands(call)[0]].payload(0) as usize].clone();
        let mut plan = Plan {
            operands: Vec::new(),
            template: Vec::new(),
            ties: Vec::new(),
            before: Pairs::new(),
            after: Pairs::new(),
        };
        let mut arguments = function.operands(call)[1..].iter().copied();
        let mut results = function.call_site(call).signature.results.iter().map(|result| result.ty).enumerate();
        for constraint in source.constraints.split(',').filter(|constraint| !constraint.is_empty()) {
            let planned = if let Some(name) = constraint.strip_prefix('~') {
                let is_written = |register: Register| {
                    plan.operands.iter().any(|other| other.register == register && other.role.is_definition())
                };
                let clobbered = braced(name).and_then(Self::register_named).filter(|&register| !is_written(register));
                // A clobbered register may hold no input but one that names it.
                let is_input = |register: Register| plan.before.iter().any(|pair| pair.0 == register);
                let operand = clobbered
                    .map(|register| if is_input(register) { Role::Define } else { Role::DefineEarly }.of(register));
                plan.operands.extend(operand);
                (clobbered != Some(Self::FRAME_POINTER)).then_some(())
            } else if constraint.starts_with('=') && !constraint.contains('*') {
                results.next().and_then(|(index, ty)| {
                    let result = self.selection().result(call, index, ty);
                    Self::plan_output(&mut plan, &constraint[1..], result, ty)
                })
            } else {
                arguments.next().and_then(|argument| self.plan_input(&mut plan, constraint, argument))
            };
            if planned.is_none() {
                return self.selection().refuse(format!("the inline assembly constraint `{constraint}`"));
            }
        }
        let selection = self.selection();
        // With several ties, the move for one could overwrite the input of another.
        if let [(0, input)] = plan.ties[..] {
            plan.operands[input].role = Role::Tied;
        }
        selection.copy(&plan.before);
        // It may push, or call.
        selection.need_frame();
        let tables = selection.tables();
        tables.assembly.push(Statement { source, operands: plan.template, ties: plan.ties });
        let statement = Self::statement(tables.assembly.len() as u32 - 1);
        selection.emit(statement, &plan.operands);
        selection.mark_invoke();
        selection.copy(&plan.after);
    }

    fn fixed_register(constraint: &str, ty: Type) -> Option<Register> {
        Self::register_named(braced(constraint)?).filter(|register| register.class() == class_of(ty))
    }

    fn plan_output(plan: &mut Plan<Self::Operation>, constraint: &str, result: Register, ty: Type) -> Option<()> {
        match Self::fixed_register(constraint.trim_start_matches('&'), ty) {
            Some(register) => {
                plan.add(if constraint.starts_with('&') { Role::DefineEarly } else { Role::Define }.of(register), ty);
                plan.after.push((result, register));
            }
            None if !constraint.contains('{') && Self::allows_register(constraint, ty) => {
                plan.add(Role::DefineEarly.of(result), ty)
            }
            None => return None,
        }
        Some(())
    }

    fn plan_input(&mut self, plan: &mut Plan<Self::Operation>, constraint: &str, argument: Value) -> Option<()> {
        let function = self.selection().function;
        let ty = function[argument].ty;
        let mut fixed = Self::fixed_register(constraint, ty);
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
            let (address, registers) = self.memory_operand(argument);
            plan.template.push(TemplateOperand::Memory { first: plan.operands.len(), address });
            plan.operands.extend(registers);
        } else if let Some(constant) = function.as_signed_constant(argument)
            && ty.is_word()
            && constraint.contains(['i', 'n', 'I', 'J', 'K', 'L', 'M', 'N', 'e', 'Z', 'g'])
            && (i8::try_from(constant).is_ok() || !Self::allows_register(constraint, ty))
        {
            plan.template.push(TemplateOperand::Immediate(constant));
        } else if Self::allows_register(constraint, ty) {
            plan.add(Role::Use.of(self.register(argument)), ty);
        } else {
            return None;
        }
        Some(())
    }
}
