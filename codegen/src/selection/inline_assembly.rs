//! Gives the operands of inline assembly the places that their constraints ask for.

use super::{Pairs, Values, class_of};
use crate::assembly::Setting;
use crate::assembly::inline::{Statement, TemplateOperand, label_name};
use crate::machine::{Operand, Register, RegisterSet, Role};
use thinweld_ir::{Attributes, Function, Place, Type, Value};

/// With more registers than this in one statement, outputs share those of inputs where they may.
const CROWDED: usize = 10;

/// What satisfies a constraint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement<'a> {
    Anywhere,
    /// An input in a register, or else in its spill slot.
    Spillable,
    Fixed(Register),
    /// These numbers, in the class of the operand's type.
    Among(&'static [u8]),
    /// So deep in the x87 stack.
    Stacked(usize),
    /// An output that says whether a condition holds.
    Flag(&'a str),
    Memory,
    Immediate(i64),
    Symbol(Place, i64),
    /// An input that starts in the place of this output.
    Tied(usize),
    Label,
}

pub struct Constraint<'a> {
    text: &'a str,
    /// Of an input, or the address of an operand in memory.
    argument: Option<Value>,
    result: Option<usize>,
    ty: Type,
}

impl<'a> Constraint<'a> {
    /// The letters, numbers and braced names of one alternative.
    fn codes(&self, alternative: usize) -> impl Iterator<Item = &'a str> + Clone {
        let all = self.text.split('|');
        let mut rest = all.clone().nth(alternative).or(all.take(1).next()).unwrap_or_default();
        std::iter::from_fn(move || {
            rest = rest.trim_start_matches(['=', '&', '*', '%']);
            let length = match rest.chars().next()? {
                '{' => rest.find('}')? + 1,
                '^' => 3,
                '@' => 5,
                '0'..='9' => rest.find(|next: char| !next.is_ascii_digit()).unwrap_or(rest.len()),
                _ => 1,
            };
            let code;
            (code, rest) = rest.split_at_checked(length)?;
            Some(code)
        })
    }
}

/// The operands and the names of what is clobbered. Fails if legalising has split a value.
fn bind<'a>(function: &Function, call: Value, text: &'a str) -> Option<(Vec<Constraint<'a>>, Vec<&'a str>)> {
    let (mut constraints, mut clobbers) = (Vec::new(), Vec::new());
    let mut arguments = function.operands(call)[1..].iter().copied();
    let mut results = function.call_site(call).signature.results.iter().enumerate();
    for text in text.split(',').filter(|text| !text.is_empty()) {
        if let Some(name) = text.strip_prefix('~') {
            clobbers.push(name);
        } else if text.starts_with('!') {
            constraints.push(Constraint { text, argument: None, result: None, ty: Type::VOID });
        } else if text.starts_with('=') && !text.contains('*') {
            let (index, result) = results.next()?;
            constraints.push(Constraint { text, argument: None, result: Some(index), ty: result.ty });
        } else {
            let argument = arguments.next()?;
            constraints.push(Constraint { text, argument: Some(argument), result: None, ty: function[argument].ty });
        }
    }
    (arguments.next().is_none() && results.next().is_none()).then_some((constraints, clobbers))
}

fn braced(code: &str) -> Option<&str> {
    code.strip_prefix('{')?.strip_suffix('}')
}

pub trait InlineAssembly<'a>: Values<'a> {
    /// Assembly may not clobber it.
    const FRAME_POINTER: Register;
    /// No operand may be in them.
    const RESERVED: RegisterSet;
    /// Any move may overwrite them, so they can be only outputs that nothing reads.
    const SCRATCH: RegisterSet;
    /// Whether a spill slot can be written as an operand in memory.
    const READS_SPILLS: bool;
    /// The mnemonic of a jump.
    const JUMP: &'static str;

    fn register_named(name: &str) -> Option<Register>;

    /// For a code that allows a register other than by its name.
    fn register_class(code: &str, ty: Type) -> Option<Placement<'static>>;

    /// Whether a code certainly allows this number. With `None`, whether it allows any.
    fn allows_number(code: &str, number: Option<i64>) -> bool;

    /// An operation that holds an address, and that address's registers.
    fn memory_operand(&mut self, pointer: Value) -> (Self::Operation, Vec<Operand>);

    /// The operation that emits a statement of the tables.
    fn statement(index: u32) -> Self::Operation;

    /// A template that sets an operand to whether a condition holds.
    fn flag_template(operand: usize, condition: &str) -> String;

    /// A template that sets an operand to a small number.
    fn move_template(operand: usize, number: usize) -> String;

    /// For a target that gives out [`Placement::Stacked`].
    fn push_float(&mut self, _value: Value) {}

    fn pop_float(&mut self, _ty: Type, _result: Register) {}

    fn inline_assembly(&mut self, call: Value) {
        let function = self.selection().function;
        let source = &function.assembly[function[function.operands(call)[0]].payload(0) as usize];
        let planned = bind(function, call, &source.constraints).and_then(|(constraints, clobbers)| {
            let alternatives = constraints.iter().map(|constraint| constraint.text.split('|').count()).max();
            let placements = (0..alternatives.unwrap_or(1)).find_map(|alternative| {
                let place = |constraint| Self::placement(function, constraint, alternative);
                constraints.iter().map(place).collect::<Option<Vec<_>>>()
            })?;
            self.place_operands(call, &source.template, &constraints, placements, &clobbers)
        });
        if planned.is_none() {
            self.selection().refuse(format!("inline assembly with the constraints `{}`", source.constraints));
        }
    }

    fn placement<'c>(function: &Function, constraint: &Constraint<'c>, alternative: usize) -> Option<Placement<'c>> {
        let (codes, ty) = (constraint.codes(alternative), constraint.ty);
        let has = |wanted: &[&str]| codes.clone().any(|code| wanted.contains(&code));
        if constraint.text.starts_with('!') {
            return Some(Placement::Label);
        } else if constraint.text.contains('*') {
            // `Q` means memory only on arm64, where it names no registers.
            let is_memory = has(&["m", "o", "V", "X"]) || has(&["Q"]) && Self::register_class("Q", ty).is_none();
            return is_memory.then_some(Placement::Memory);
        }
        let register = codes.clone().find_map(|code| match (code.parse(), braced(code)) {
            (Ok(output), _) => Some(Placement::Tied(output)),
            (_, Some(name)) if name.starts_with("@cc") => Some(Placement::Flag(&name[3..])),
            (_, Some(name)) if let Some(register) = Self::register_named(name) => (register.class() == class_of(ty)
                && register.bit() & Self::RESERVED == 0)
                .then_some(Placement::Fixed(register)),
            _ => Self::register_class(code, ty),
        });
        let Some(argument) = constraint.argument else {
            return register.filter(|placement| !matches!(placement, Placement::Tied(_)));
        };
        let number = if ty == Type::I1 {
            function.as_constant(argument).map(|bit| bit as i64)
        } else {
            function.as_signed_constant(argument).filter(|_| ty.is_word())
        };
        match (number, function.as_symbol(argument)) {
            (Some(number), _) if codes.clone().any(|code| Self::allows_number(code, register.and(Some(number)))) => {
                Some(Placement::Immediate(number))
            }
            (_, Some((symbol, offset))) if has(&["X"]) || register.is_none() && has(&["i", "s", "S", "^Ws"]) => {
                Some(Placement::Symbol(Place::Symbol(symbol), offset))
            }
            _ if register == Some(Placement::Anywhere) && Self::READS_SPILLS && ty.is_word() && has(&["m", "g"]) => {
                Some(Placement::Spillable)
            }
            _ => register.filter(|placement| !matches!(placement, Placement::Flag(_))),
        }
    }

    /// Picks the registers that the allocator cannot: it knows no subsets, and ties only an instruction's first operand.
    fn fix_registers(
        &mut self,
        constraints: &[Constraint],
        placements: &mut [Placement],
        mut taken: RegisterSet,
    ) -> Option<()> {
        let mut ties = Vec::new();
        for (placement, constraint) in placements.iter().zip(constraints) {
            match *placement {
                Placement::Fixed(register) => taken |= register.bit(),
                Placement::Tied(output) => {
                    let tied = constraints.get(output).filter(|tied| tied.result.is_some())?;
                    (class_of(tied.ty) == class_of(constraint.ty) && !ties.contains(&output))
                        .then(|| ties.push(output))?;
                }
                _ => {}
            }
        }
        let selection = self.selection();
        let order = (selection.convention.registers)(&selection.function.signature).order;
        for is_subset in [true, false] {
            for (index, (placement, constraint)) in placements.iter_mut().zip(constraints).enumerate() {
                let class = class_of(constraint.ty);
                let numbers = match *placement {
                    Placement::Among(numbers) => numbers,
                    Placement::Anywhere if !is_subset && index > 0 && ties.contains(&index) => order[class as usize],
                    _ => continue,
                };
                let mut registers = numbers.iter().map(|&number| Register::physical(class, number));
                let register = registers.find(|register| taken & register.bit() == 0)?;
                (*placement, taken) = (Placement::Fixed(register), taken | register.bit());
            }
        }
        Some(())
    }

    fn place_operands(
        &mut self,
        call: Value,
        template: &str,
        constraints: &[Constraint],
        mut placements: Vec<Placement>,
        clobbers: &[&str],
    ) -> Option<()> {
        let is_naked = self.selection().function.attributes.contains(Attributes::NAKED);
        let mut clobbered: Vec<Register> =
            clobbers.iter().filter_map(|name| Self::register_named(braced(name)?)).filter(|_| !is_naked).collect();
        clobbered.sort_unstable();
        clobbered.dedup();
        (!clobbered.contains(&Self::FRAME_POINTER)).then_some(())?;
        self.fix_registers(constraints, &mut placements, Register::set(&clobbered))?;

        let is_crowded = constraints.len() + clobbered.len() > CROWDED;
        let setting = if is_naked { Setting::NakedFunction } else { Setting::Function };
        let mut statement = Statement { template: template.to_owned(), operands: Vec::new(), tied: None, setting };
        let (mut operands, mut before, mut after) = (Vec::<Operand>::new(), Pairs::new(), Pairs::new());
        let (mut pushed, mut popped, mut flags, mut labels) = (Vec::new(), Vec::new(), String::new(), 0);
        for (index, (constraint, &placement)) in constraints.iter().zip(&placements).enumerate() {
            let (ty, is_early) = (constraint.ty, constraint.text.contains('&'));
            let is_read =
                constraint.result.is_some_and(|result| self.selection().demanded_result(call, result).is_some());
            let result = constraint.result.map(|result| self.selection().result(call, result, ty));
            let starts_it = |(other, input): (&Placement, &Constraint)| {
                *other == Placement::Tied(index)
                    || matches!(other, Placement::Fixed(_)) && *other == placement && input.argument.is_some()
            };
            let is_tied = placements.iter().zip(constraints).any(starts_it);
            let in_register = TemplateOperand::Register { operand: operands.len(), ty };
            let place = if let Placement::Tied(output) = placement { placements[output] } else { placement };
            statement.operands.push(match (place, result, constraint.argument) {
                (Placement::Fixed(register), Some(result), _) => {
                    operands.push(if is_early && !is_tied { Role::DefineEarly } else { Role::Define }.of(register));
                    after.extend(is_read.then_some((result, register)));
                    clobbered.retain(|&other| other != register);
                    in_register
                }
                (Placement::Fixed(register), _, Some(argument)) => {
                    before.iter().all(|pair| pair.0 != register).then_some(())?;
                    before.push((register, self.argument(argument)));
                    operands.push(Role::Use.of(register));
                    in_register
                }
                (Placement::Anywhere | Placement::Flag(_), Some(result), _) => {
                    if let Placement::Flag(condition) = place {
                        flags += &Self::flag_template(index, condition);
                    }
                    let may_share = is_crowded && !is_early && !is_tied;
                    operands.push(if may_share { Role::Define } else { Role::DefineEarly }.of(result));
                    in_register
                }
                (Placement::Anywhere, _, Some(argument)) if place != placement => {
                    statement.tied = Some(operands.len());
                    operands.push(Role::Tied.of(self.register(argument)));
                    TemplateOperand::Register { operand: 0, ty }
                }
                (Placement::Anywhere | Placement::Spillable, _, Some(argument)) => {
                    let role = if place == Placement::Spillable { Role::UseAnywhere } else { Role::Use };
                    operands.push(role.of(self.register(argument)));
                    in_register
                }
                (Placement::Memory, _, Some(pointer)) => {
                    let (first, (address, registers)) = (operands.len(), self.memory_operand(pointer));
                    operands.extend(registers);
                    TemplateOperand::Memory { first, address }
                }
                (Placement::Stacked(depth), result, argument) => {
                    popped.extend(result.map(|result| (depth, ty, result)));
                    pushed.extend(argument.map(|argument| (depth, argument, place != placement)));
                    TemplateOperand::Stacked(depth)
                }
                (Placement::Immediate(number), ..) => TemplateOperand::Immediate(number),
                (Placement::Symbol(place, offset), ..) => TemplateOperand::Symbol(place, offset),
                (Placement::Label, ..) => {
                    labels += 1;
                    TemplateOperand::Label(labels)
                }
                _ => return None,
            });
        }
        for register in clobbered {
            // A clobbered register may hold no input but one that names it.
            let is_input = before.iter().any(|pair| pair.0 == register);
            operands.push(if is_input { Role::Define } else { Role::DefineEarly }.of(register));
        }
        let mut carriers = before.iter().map(|pair| pair.0).chain(after.iter().map(|pair| pair.1));
        carriers.all(|register| register.bit() & Self::SCRATCH == 0).then_some(())?;
        // The last output of `asm goto` says which way it left.
        for number in (0..=labels).filter(|_| labels > 0) {
            let step = Self::move_template(constraints.len() - 1, number);
            let onward =
                if number < labels { format!("{} {}", Self::JUMP, label_name(labels + 1)) } else { String::new() };
            statement.template += &format!("\n{}:\n{step}\n{onward}", label_name(number));
        }
        statement.template.extend((labels > 0).then(|| format!("\n{}:", label_name(labels + 1))));
        statement.template += &flags;

        pushed.sort_by_key(|input| input.0);
        popped.sort_by_key(|output| output.0);
        let is_stack = |depths: Vec<usize>| depths.iter().copied().eq(0..depths.len());
        let is_sound = is_stack(pushed.iter().map(|input| input.0).collect())
            && is_stack(popped.iter().map(|output| output.0).collect());
        (is_sound && (!is_naked || operands.is_empty())).then_some(())?;
        pushed.iter().rev().for_each(|input| self.push_float(input.1));
        let selection = self.selection();
        selection.copy(&before);
        // It may push, or call.
        if !is_naked && !template.trim().is_empty() {
            selection.need_frame();
        }
        let tables = selection.tables();
        tables.assembly.push(statement);
        let statement = Self::statement(tables.assembly.len() as u32 - 1);
        selection.emit(statement, &operands);
        selection.mark_invoke();
        selection.copy(&after);
        popped.into_iter().for_each(|(_, ty, result)| self.pop_float(ty, result));
        // The assembly itself pops an input that is tied or clobbered.
        for (depth, _, is_tied) in pushed {
            let is_its_name = |name: &&str| Self::register_class(name, Type::F80) == Some(Placement::Stacked(depth));
            if !is_tied && !clobbers.iter().any(is_its_name) {
                let unused = self.selection().temporary(Type::F80);
                self.pop_float(Type::F80, unused);
            }
        }
        Some(())
    }
}
