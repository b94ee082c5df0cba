//! Loops whose number of rounds is known when they start, and how faster loops are put before one.
//!
//! Each *stage* runs several rounds at a time, for as long as that many are left. The original loop stays. It runs what
//! remains, or everything if a requirement fails.

use crate::builder::Builder;
use crate::induction::{ExitTest, Progression, SimpleLoop};
use cranelift_entity::SecondaryMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Function, Predicate, Type, Value};

/// It is left only at its end.
pub struct CountedLoop<'a> {
    pub shape: SimpleLoop<'a>,
    test: ExitTest,
    /// The instructions but the header's phis.
    pub body: Vec<Value>,
    pub counters: Vec<(Value, Progression)>,
    /// The other phis of the header.
    pub carried: Vec<Value>,
    /// What a stage must give: the next value of each of those, then whatever else is used after the loop.
    pub outputs: Vec<Value>,
    /// Also used after the loop, but known from the number of rounds.
    counted_outputs: Vec<(Value, Progression)>,
}

/// Several rounds, not yet placed.
#[derive(Default)]
pub struct Stage {
    pub setup: Vec<Value>,
    /// A placeholder, its first value and its next.
    pub phis: Vec<[Value; 3]>,
    pub body: Vec<Value>,
    pub after: Vec<Value>,
    /// Those that a stage cannot give are left out, and the original loop must then run the last round.
    pub outputs: Vec<Value>,
}

/// What a stage starts from.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// How many rounds are done: before the stage, and before the current pass through it.
    pub first: Value,
    pub index: Value,
    /// The values of [`CountedLoop::carried`].
    pub carried: &'a [Value],
}

impl<'a> CountedLoop<'a> {
    pub fn new(function: &Function, shape: SimpleLoop<'a>, escapes: &SecondaryMap<Value, bool>) -> Option<Self> {
        let stays = |&block: &Block| {
            let is_inside = |target: Block| shape.nest.loops.innermost(target) == Some(shape.id);
            block == shape.latch || function[block].successors.iter().all(|edge| is_inside(edge.target))
        };
        let test = shape.exit_test(function, shape.latch).filter(|_| shape.blocks().iter().all(stays))?;
        let all = || shape.blocks().iter().flat_map(|&block| &function[block].instructions).copied();
        let body = all().filter(|&value| !shape.is_carried(function, value)).collect();
        let (mut counters, mut carried, mut counted_outputs) = (Vec::new(), Vec::new(), Vec::new());
        for phi in function.phis(shape.header) {
            match shape.progression(function, phi) {
                Some(progression) => counters.push((phi, progression)),
                None => carried.push(phi),
            }
        }
        let mut outputs: Vec<Value> = carried.iter().map(|&phi| shape.next(function, phi)).collect();
        for value in all().filter(|&value| escapes[value]) {
            match shape.progression(function, value) {
                Some(progression) => counted_outputs.push((value, progression)),
                None => outputs.extend((!outputs.contains(&value)).then_some(value)),
            }
        }
        Some(CountedLoop { shape, test, body, counters, carried, outputs, counted_outputs })
    }

    /// So many rounds run at least, if the condition holds. Only a counter that wraps makes them more.
    fn rounds(&self, builder: &mut Builder) -> (Value, Value) {
        let ExitTest { predicate, ty, step, .. } = self.test;
        let (step, distance) = (step.abs(), self.test.distance());
        let (span, holds) = match predicate.unsigned() {
            Predicate::NotEqual => (distance, builder.function.constant(Type::I1, 1)),
            order => {
                let [before, limit] = [&self.test.before, &self.test.limit].map(|sum| builder.sum(sum, ty));
                let is_strict = matches!(order, Predicate::UnsignedLess | Predicate::UnsignedGreater);
                (distance.offset(step - i64::from(is_strict)), builder.compare(predicate, before, limit))
            }
        };
        let span = builder.sum(&span, ty);
        let rounds = match step.count_ones() {
            1 => builder.with(ShiftRightLogical, span, step.ilog2().into()),
            _ => builder.with(DivideUnsigned, span, step),
        };
        (builder.resized(rounds, 64, false), holds)
    }

    pub fn known_rounds(&self, function: &mut Function) -> Option<u64> {
        let (rounds, _) = self.rounds(&mut Builder::new(function));
        function.as_constant(rounds)
    }
}

/// The value of a progression after `index` rounds.
pub fn value_at(builder: &mut Builder, progression: &Progression, ty: Type, index: Value) -> Value {
    let start = builder.sum(&progression.start, ty);
    let index = builder.resized(index, ty.bits(), false);
    let step = builder.sum(&progression.step, builder.ty(index));
    let travel = match builder.function.as_signed_constant(step) {
        Some(step) => builder.scaled(index, step),
        None => builder.binary(Multiply, index, step),
    };
    builder.advanced(start, travel)
}

/// Writes the path through the stages.
pub struct FastPath<'a> {
    pub builder: Builder<'a>,
    counted: &'a CountedLoop<'a>,
    /// The one that is being written.
    block: Block,
    /// It leads into the original loop, from the blocks where a requirement can fail and from the end of the path.
    rest: Block,
    refusals: Vec<Block>,
    /// How many the stages may run, and have run.
    pub rounds: Value,
    done: Value,
    least_width: u32,
    last_width: Option<u32>,
    leaves_last_round: bool,
    outputs: Vec<Value>,
}

impl<'a> FastPath<'a> {
    /// `least_width` is that of the last stage.
    pub fn new(
        function: &'a mut Function,
        counted: &'a CountedLoop<'a>,
        least_width: u32,
        leaves_last_round: bool,
    ) -> Self {
        let (block, rest) = (counted.shape.preheader, function.add_block());
        function[block].instructions.pop();
        let mut outputs: Vec<Value> = counted.carried.iter().map(|&phi| counted.shape.initial(function, phi)).collect();
        outputs.extend(counted.outputs[outputs.len()..].iter().map(|&value| function.undefined(function[value].ty)));
        let mut builder = Builder::new(function);
        let ((rounds, holds), done) = (counted.rounds(&mut builder), builder.function.constant(Type::I64, 0));
        let mut path = FastPath {
            builder,
            counted,
            block,
            rest,
            refusals: Vec::new(),
            rounds,
            done,
            least_width,
            last_width: None,
            leaves_last_round,
            outputs,
        };
        let too_few = i64::from(least_width) - i64::from(!leaves_last_round);
        let is_long = path.builder.compare_with(Predicate::UnsignedGreater, rounds, too_few);
        path.require(is_long);
        path.require(holds);
        path.rounds = path.builder.offset(rounds, -i64::from(leaves_last_round));
        path
    }

    pub fn require(&mut self, condition: Value) {
        if self.builder.function.as_constant(condition) != Some(1) {
            self.refusals.push(self.block);
            self.go_on_if(condition, self.rest);
        }
    }

    fn go_on_if(&mut self, condition: Value, otherwise: Block) {
        let next = self.builder.function.add_block();
        self.builder.branch(self.block, condition, [(next, 3), (otherwise, 1)]);
        self.block = next;
    }

    fn go_to(&mut self, next: Block) {
        self.builder.jump(self.block, next);
        self.block = next;
    }

    fn merge(&mut self, inputs: &[(Block, Value)]) -> Value {
        let phi = self.builder.function.phi(self.builder.ty(inputs[0].1), inputs);
        self.builder.add(phi)
    }

    /// Widths are falling powers of two, unless a single stage takes a known number of rounds.
    pub fn add_stage(&mut self, width: u32, write: impl FnOnce(&mut Function, Entry) -> Stage) {
        let end = match self.builder.function.as_constant(self.rounds) {
            Some(rounds) => self.builder.function.constant(Type::I64, rounds - rounds % u64::from(width)),
            None => self.builder.with(And, self.rounds, -i64::from(width)),
        };
        let first = std::mem::replace(&mut self.done, end);
        let share = self.builder.function.as_constant(end).zip(self.builder.function.as_constant(first));
        let passes = share.map(|(end, first)| (end - first) / u64::from(width));
        let last_width = self.last_width.replace(width);
        if passes == Some(0) {
            return;
        }
        let may_skip = passes.is_none() && (last_width.is_some() || width > self.least_width);
        let skip = may_skip.then(|| {
            let (from, join) = (self.block, self.builder.function.add_block());
            let has_work = self.builder.compare(Predicate::NotEqual, end, first);
            self.go_on_if(has_work, join);
            (from, join)
        });

        let repeats = passes != Some(1) && last_width != Some(2 * width);
        let index = if repeats { Builder::new(self.builder.function).placeholder(Type::I64) } else { first };
        let entry = Entry { first, index, carried: &self.outputs[..self.counted.carried.len()] };
        let mut stage = write(self.builder.function, entry);
        self.builder.code.append(&mut stage.setup);
        if repeats {
            let passes = passes.unwrap_or(if last_width.is_some() { 2 } else { 8 });
            self.repeat(&mut stage, [first, index, end], width, passes.min(64) as u32);
        } else {
            stage.phis.iter().for_each(|&[phi, initial, _]| self.builder.function.replace(phi, initial));
            self.builder.code.append(&mut stage.body);
        }
        self.builder.code.append(&mut stage.after);

        let earlier = std::mem::replace(&mut self.outputs, stage.outputs);
        if let Some((from, join)) = skip {
            let last = self.block;
            self.go_to(join);
            for (position, earlier) in earlier.into_iter().take(self.outputs.len()).enumerate() {
                self.outputs[position] = self.merge(&[(from, earlier), (last, self.outputs[position])]);
            }
        }
    }

    fn repeat(&mut self, stage: &mut Stage, [first, index, end]: [Value; 3], width: u32, passes: u32) {
        let (before, [body, after]) = (self.block, [(); 2].map(|()| self.builder.function.add_block()));
        self.go_to(body);
        self.builder.code.extend(stage.phis.iter().map(|phi| phi[0]).chain([index]));
        self.builder.code.append(&mut stage.body);
        let next = self.builder.offset(index, width.into());
        for &[phi, initial, next] in stage.phis.iter().chain(&[[index, first, next]]) {
            let function = &mut *self.builder.function;
            function[phi] = function.phi(function[phi].ty, &[(before, initial), (body, next)]);
        }
        let goes_on = self.builder.compare(Predicate::NotEqual, next, end);
        self.builder.branch(body, goes_on, [(body, passes - 1), (after, 1)]);
        self.block = after;
    }

    /// Whether the original loop would go on after the rounds that are done.
    fn goes_on(&mut self) -> Value {
        let test = &self.counted.test;
        let is_inclusive =
            matches!(test.predicate.unsigned(), Predicate::UnsignedLessOrEqual | Predicate::UnsignedGreaterOrEqual);
        if test.step.abs() == 1 && !is_inclusive {
            return self.builder.compare(Predicate::NotEqual, self.done, self.rounds);
        }
        let done = self.builder.resized(self.done, test.ty.bits(), false);
        if test.predicate == Predicate::NotEqual {
            let (travel, distance) =
                (self.builder.scaled(done, test.step.abs()), self.builder.sum(&test.distance(), test.ty));
            return self.builder.compare(Predicate::NotEqual, travel, distance);
        }
        let [before, limit] = [&test.before, &test.limit].map(|sum| self.builder.sum(sum, test.ty));
        let travel = self.builder.scaled(done, test.step);
        let tested = self.builder.advanced(before, travel);
        self.builder.compare(test.predicate, tested, limit)
    }

    /// Adds to `copies` what [`crate::ssa::repair`] needs for the values that are used after the loop.
    pub fn finish(mut self, copies: &mut Vec<(Value, Block, Value)>) {
        let CountedLoop { shape, test, counters, carried, outputs, counted_outputs, .. } = self.counted;
        if !self.leaves_last_round {
            let mut results: Vec<(Value, Value)> = outputs.iter().copied().zip(self.outputs.iter().copied()).collect();
            for (value, Progression { start, step }) in counted_outputs {
                let (previous, ty) =
                    (Progression { start: start.plus(step, -1), step: step.clone() }, self.builder.ty(*value));
                results.push((*value, value_at(&mut self.builder, &previous, ty, self.done)));
            }
            let (goes_on, from, finished) = (self.goes_on(), self.block, self.builder.function.add_block());
            self.go_on_if(goes_on, finished);
            for (value, result) in results.into_iter().filter(|result| shape.varies(result.0)) {
                // As an operand, the result is repaired too if it comes from an earlier loop.
                let result = self.merge(&[(from, result)]);
                copies.extend([(value, shape.nest.blocks[value], value), (value, finished, result)]);
            }
            let exit = self.builder.function[shape.latch].successors[1 - test.staying].target;
            self.builder.jump(finished, exit);
            self.builder.function.replace_predecessor(exit, shape.latch, &[shape.latch, finished]);
        }

        let mut reached: Vec<(Value, Value)> = carried.iter().copied().zip(self.outputs.iter().copied()).collect();
        for (phi, progression) in counters {
            let ty = self.builder.ty(*phi);
            reached.push((*phi, value_at(&mut self.builder, progression, ty, self.done)));
        }
        let last = self.block;
        self.go_to(self.rest);
        for (phi, reached) in reached {
            let (initial, next) = (shape.initial(self.builder.function, phi), shape.next(self.builder.function, phi));
            let inputs: Vec<_> = self.refusals.iter().map(|&from| (from, initial)).chain([(last, reached)]).collect();
            let inputs = [(self.rest, self.merge(&inputs)), (shape.latch, next)];
            self.builder.function[phi] = self.builder.function.phi(self.builder.ty(phi), &inputs);
        }
        self.go_to(shape.header);
        for (edge, successor) in self.builder.function[shape.latch].successors.iter_mut().enumerate() {
            successor.weight = if edge == test.staying { 2 } else { 1 };
        }
    }
}
