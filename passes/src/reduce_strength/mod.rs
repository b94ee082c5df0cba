//! Gives a loop the counters that make its addresses cheapest, and counts down to zero where a counter would only serve
//! to end the loop.
//!
//! It runs last, since simplifying would merge a counter's next value with an address that happens to equal it.

mod choice;
mod survey;

use crate::Context;
use crate::builder::Builder;
use crate::induction::{ExitTest, SimpleLoop};
use crate::linear::Linear;
use crate::loop_shape::LoopNest;
use choice::{Choice, Form};
use survey::{Group, Survey};
use thinweld_ir::{Block, Flags, Function, Opcode, Predicate, Type, Value};

pub fn run(function: &mut Function, context: &mut Context) -> bool {
    let Some(mut nest) = (!crate::is_for_size(function)).then(|| LoopNest::new(function)).flatten() else {
        return false;
    };
    let escapes = nest.escaping_values(function);
    let mut changed = false;
    for id in nest.loops.all.keys() {
        let Some(shape) = SimpleLoop::new(function, &nest, id) else { continue };
        let Some(survey) = Survey::new(function, shape, &escapes, &context.costs) else { continue };
        let choice = Choice::best(function, &survey, &context.costs);
        if choice.counts_down
            || survey.tests_old_value
            || choice.forms.iter().any(|form| !matches!(form, Form::Unchanged))
        {
            let placed = Rewriter { builder: Builder::new(function), shape, edits: Vec::new() }.apply(&survey, &choice);
            placed.into_iter().for_each(|(value, block)| nest.blocks[value] = block);
            changed = true;
        }
    }
    changed
}

/// A new instruction, and where it goes.
struct Edit {
    value: Value,
    block: Block,
    /// It goes before this one.
    anchor: Value,
}

struct Rewriter<'a> {
    builder: Builder<'a>,
    shape: SimpleLoop<'a>,
    edits: Vec<Edit>,
}

impl Rewriter<'_> {
    /// Gives the new instructions and their blocks.
    fn apply(mut self, survey: &Survey, choice: &Choice) -> Vec<(Value, Block)> {
        let SimpleLoop { preheader, latch, .. } = self.shape;
        let end = (latch, self.builder.function.terminator(latch));
        let mut indices: Vec<Option<Value>> = vec![None; choice.counters.len()];
        for (group, form) in survey.groups.iter().zip(&choice.forms) {
            match *form {
                Form::Unchanged => {}
                Form::Pointer => {
                    let last = group.last();
                    let instructions = &self.builder.function[last.block].instructions;
                    let following = instructions.iter().skip_while(|&&value| value != last.access).nth(1);
                    let place = following.filter(|_| self.shape.always_runs(last.block));
                    let place = place.map_or(end, |&following| (last.block, following));
                    let start = group.progression.start.offset(group.stepping_offset);
                    let [pointer, _] = self.counter(Type::POINTER, &start, &group.progression.step, place);
                    self.redirect(group, group.stepping_offset, |_| pointer);
                }
                Form::Indexed { counter, scale } => {
                    let (known, offset) = (&choice.counters[counter], group.members[0].offset);
                    let (mut start, step) = (known.progression.start.clone(), &known.progression.step);
                    let index = match known.phi {
                        // Using the old value after the new one is made would take a copy.
                        Some(phi) if survey.follows_step(self.builder.function, group, phi) => {
                            start = start.plus(step, 1);
                            self.shape.next(self.builder.function, phi)
                        }
                        Some(phi) => phi,
                        None => *indices[counter].get_or_insert_with(|| self.counter(Type::I64, &start, step, end)[0]),
                    };
                    let base =
                        self.builder.sum(&group.progression.start.offset(offset).plus(&start, -scale), Type::POINTER);
                    self.redirect(group, offset, |builder| {
                        let scaled = builder.scaled(index, scale);
                        builder.advanced(base, scaled)
                    });
                }
            }
        }
        match &survey.test {
            Some(test) if choice.counts_down => self.count_down(test),
            Some(test) if survey.tests_old_value => self.test_next_value(test, survey.tested[0]),
            _ => {}
        }
        let mut placed: Vec<_> = self.builder.code.iter().map(|&value| (value, preheader)).collect();
        self.builder.place_last(preheader);
        placed.extend(self.edits.iter().map(|edit| (edit.value, edit.block)));
        self.place();
        placed
    }

    /// Writes in the loop. Everything else that is written goes before it.
    fn before<T>(&mut self, (block, anchor): (Block, Value), write: impl FnOnce(&mut Builder) -> T) -> T {
        let mut builder = Builder::new(self.builder.function);
        let result = write(&mut builder);
        self.edits.extend(builder.code.into_iter().map(|value| Edit { value, block, anchor }));
        result
    }

    /// Gives the phi and its next value.
    fn counter(&mut self, ty: Type, start: &Linear, step: &Linear, place: (Block, Value)) -> [Value; 2] {
        let SimpleLoop { preheader, header, latch, .. } = self.shape;
        let (start, step) = (self.builder.sum(start, ty), self.builder.sum(step, Type::integer(ty.bits())));
        let first = self.builder.function[header].instructions[0];
        let phi = self.before((header, first), |builder| builder.placeholder(ty));
        let next = self.before(place, |builder| builder.advanced(phi, step));
        self.builder.function[phi] = self.builder.function.phi(ty, &[(preheader, start), (latch, next)]);
        [phi, next]
    }

    /// `address` writes the address of the member at `offset`.
    fn redirect(&mut self, group: &Group, offset: i64, address: impl Fn(&mut Builder) -> Value) {
        for member in &group.members {
            self.before((member.block, member.access), |builder| {
                let address = address(builder);
                builder.function[member.access].slots[0] = builder.offset(address, member.offset - offset);
            });
        }
    }

    fn count_down(&mut self, test: &ExitTest) {
        let branch = self.builder.function.terminator(test.block);
        let step = Linear::default().offset(-test.step.abs());
        let [_, left] = self.counter(test.ty, &test.distance(), &step, (test.block, branch));
        let zero = self.builder.function.constant(test.ty, 0);
        self.stop_at(test, left, zero);
    }

    fn test_next_value(&mut self, test: &ExitTest, phi: Value) {
        let limit = self.builder.sum(&test.limit.offset(test.step), self.builder.ty(phi));
        let next = self.shape.next(self.builder.function, phi);
        // The last round's value was unused, so it may wrap.
        self.builder.function[next].flags = Flags::empty();
        self.stop_at(test, next, limit);
    }

    fn stop_at(&mut self, test: &ExitTest, counter: Value, limit: Value) {
        let branch = self.builder.function.terminator(test.block);
        self.before((test.block, branch), |builder| {
            let condition = builder.compare([Predicate::NotEqual, Predicate::Equal][test.staying], counter, limit);
            let origin = builder.function.origin(builder.function[branch].slots[0]);
            builder.function.inherit_origin(&[counter, condition], origin);
            builder.function[branch].slots[0] = condition;
        });
    }

    fn place(&mut self) {
        let function = &mut *self.builder.function;
        self.edits.sort_by_key(|edit| (edit.block, edit.anchor, function[edit.value].opcode != Opcode::Phi));
        for edits in self.edits.chunk_by(|left, right| left.block == right.block) {
            let instructions = &mut function[edits[0].block].instructions;
            for value in std::mem::take(instructions) {
                let own = edits[edits.partition_point(|edit| edit.anchor < value)..].iter();
                instructions.extend(own.take_while(|edit| edit.anchor == value).map(|edit| edit.value));
                instructions.push(value);
            }
        }
    }
}
