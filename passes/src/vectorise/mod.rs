//! Puts a loop of vectors before a counted loop, with a lane for each round.

mod plan;

use crate::alias::Aliasing;
use crate::counted_loop::{Count, branch, compare};
use hashbrown::HashMap;
use plan::{Plan, Reduction, data_type};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Access, Block, Flags, Function, Instruction, Opcode, Predicate, Type, TypeKind, Value};

pub const LARGEST_BODY: usize = 64;

/// Says whether it did.
pub fn run(function: &mut Function, count: &Count, aliasing: &Aliasing) -> bool {
    let Some(plan) = Plan::new(function, count, aliasing) else { return false };
    let phis: Vec<Value> = function.phis(count.block).collect();
    let starts: HashMap<Value, Value> =
        phis.iter().filter_map(|&phi| Some((phi, function.phi_input(phi, count.preheader)?))).collect();
    let mut enters = count.is_long(function, plan.lanes.into());
    let [fast, after, rest] = [(); 3].map(|()| function.add_block());
    let mut writer =
        Writer { function, plan: &plan, block: count.preheader, firsts: starts.clone(), vectors: HashMap::new() };
    for &pair in &plan.tests {
        let are_apart = writer.are_apart(count, pair);
        enters = writer.binary(And, enters, are_apart);
    }
    let mut outer: Vec<Value> = plan.widened.iter().copied().filter(|value| !plan.body.contains(value)).collect();
    // By first use, since the numbers of values are not the same with debug information.
    let used: Vec<Value> = plan.body.iter().flat_map(|&user| writer.function.operands(user).to_vec()).collect();
    outer.sort_by_key(|value| used.iter().position(|operand| operand == value));
    for value in outer {
        let vector = writer.splat(value);
        writer.vectors.insert(value, vector);
    }
    let initial: Vec<Value> =
        plan.reductions.iter().map(|reduction| writer.initial(reduction, starts[&reduction.phi])).collect();
    branch(writer.function, count.preheader, enters, [(fast, 1), (rest, 1)]);

    writer.block = fast;
    writer.firsts.clear();
    for &phi in &phis {
        let (ty, is_linear) = (writer.function[phi].ty, plan.linear.contains_key(&phi));
        let own = writer.emit(Removed, if is_linear { ty } else { ty.vector(plan.lanes) }, &[]);
        if is_linear { &mut writer.firsts } else { &mut writer.vectors }.insert(phi, own);
    }
    for &value in plan.body.iter().filter(|value| {
        plan.widened.contains(*value) && !plan.reductions.iter().any(|reduction| reduction.phi == **value)
    }) {
        let start = writer.function[fast].instructions.len();
        let vector = writer.widen(value);
        writer.vectors.insert(value, vector);
        let made = writer.function[fast].instructions[start..].to_vec();
        writer.function.inherit_origin(&made, writer.function.origin(value));
    }

    let mut reached = Vec::new();
    for &phi in &phis {
        let (own, inputs, result) = match plan.reductions.iter().position(|reduction| reduction.phi == phi) {
            Some(index) => {
                let last = writer.vectors[&plan.reductions[index].next];
                writer.block = after;
                (writer.vectors[&phi], [initial[index], last], writer.total(&plan.reductions[index], last))
            }
            None => {
                writer.block = fast;
                let next = writer.offset(writer.firsts[&phi], plan.linear[&phi].step * i64::from(plan.lanes));
                (writer.firsts[&phi], [starts[&phi], next], next)
            }
        };
        writer.function[own] =
            writer.function.phi(writer.function[own].ty, &[(count.preheader, inputs[0]), (fast, inputs[1])]);
        reached.push(result);
    }
    let counter = phis.iter().position(|&phi| phi == count.counter.phi).unwrap_or(0);
    let goes_on = count.is_far(function, fast, reached[counter], plan.lanes.into());
    branch(function, fast, goes_on, [(fast, 7), (after, 1)]);
    function.append_jump(after, rest);
    count.resume(function, rest, after, &reached);
    true
}

struct Writer<'a> {
    function: &'a mut Function,
    plan: &'a Plan,
    block: Block,
    /// What linear values are in the first lane.
    firsts: HashMap<Value, Value>,
    vectors: HashMap<Value, Value>,
}

impl Writer<'_> {
    fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.function.append(self.block, Instruction::new(opcode, ty, operands))
    }

    fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.emit(opcode, self.function[left].ty, &[left, right])
    }

    fn with(&mut self, opcode: Opcode, left: Value, right: i64) -> Value {
        let right =
            self.function.constant(if opcode == PointerAdd { Type::I64 } else { self.function[left].ty }, right as u64);
        self.binary(opcode, left, right)
    }

    fn offset(&mut self, value: Value, amount: i64) -> Value {
        self.with(if self.function[value].ty == Type::POINTER { PointerAdd } else { Add }, value, amount)
    }

    fn first(&mut self, value: Value) -> Value {
        if let Some(known) =
            self.firsts.get(&value).copied().or((!self.plan.linear.contains_key(&value)).then_some(value))
        {
            return known;
        }
        let mut instruction = self.function[value];
        let count = self.function.operands(value).len();
        instruction.slots[..count].iter_mut().for_each(|operand| *operand = self.first(*operand));
        let copy = self.function.append(self.block, instruction);
        *self.firsts.entry(value).or_insert(copy)
    }

    fn numbers(&mut self, element: Type, numbers: impl ExactSizeIterator<Item = i64>) -> Value {
        let ty = element.vector(numbers.len() as u32);
        let bytes: Vec<u8> =
            numbers.flat_map(|number| number.to_le_bytes().into_iter().take(element.bytes() as usize)).collect();
        self.function.constant_from_bytes(ty, &bytes)
    }

    fn shuffle(&mut self, vector: Value, lanes: impl ExactSizeIterator<Item = u32>) -> Value {
        let ty = self.function[vector].ty.vector(lanes.len() as u32);
        let lanes = self.numbers(Type::I32, lanes.map(i64::from));
        self.emit(Shuffle, ty, &[vector, vector, lanes])
    }

    fn with_first_lane(&mut self, vector: Value, scalar: Value) -> Value {
        let zero = self.function.constant(Type::I64, 0);
        self.emit(InsertLane, self.function[vector].ty, &[vector, scalar, zero])
    }

    fn splat(&mut self, scalar: Value) -> Value {
        let ty = self.function[scalar].ty;
        if let Some(bits) = self.function.as_constant(scalar) {
            return self.function.splat(ty.vector(self.plan.lanes), bits);
        }
        let register = self.function.undefined(ty.vector(128 / ty.bits()));
        let register = self.with_first_lane(register, scalar);
        self.shuffle(register, (0..self.plan.lanes).map(|_| 0))
    }

    fn initial(&mut self, reduction: &Reduction, start: Value) -> Value {
        let ty = self.function[start].ty;
        let neutral = match reduction.opcode {
            Add | Xor => 0,
            // Adding plain zero would change a negative one.
            FloatAdd => 1 << (ty.bits() - 1),
            // The others do not mind meeting the start many times.
            _ => return self.splat(start),
        };
        let neutral = self.function.splat(ty.vector(self.plan.lanes), neutral);
        self.with_first_lane(neutral, start)
    }

    fn total(&mut self, reduction: &Reduction, mut vector: Value) -> Value {
        for half in (0..self.plan.lanes.ilog2()).rev().map(|power| 1 << power) {
            let ty = self.function[vector].ty;
            let kept = if ty.bits() > 128 { half } else { ty.lanes() };
            let low = if kept == half { self.shuffle(vector, 0..half) } else { vector };
            let high = self.shuffle(vector, (0..kept).map(|lane| half + lane % half));
            vector = self.binary(reduction.opcode, low, high);
        }
        let zero = self.function.constant(Type::I64, 0);
        self.emit(ExtractLane, self.function[reduction.phi].ty, &[vector, zero])
    }

    fn widen(&mut self, value: Value) -> Value {
        let (mut instruction, lanes) = (self.function[value], self.plan.lanes);
        match (instruction.opcode, self.plan.step(value)) {
            (_, Some(step)) => {
                let first = self.first(value);
                let (firsts, steps) =
                    (self.splat(first), self.numbers(instruction.ty, (0..lanes).map(|lane| i64::from(lane) * step)));
                self.binary(Add, firsts, steps)
            }
            (Load | Store, _) => self.access(value),
            // Each step doubles or halves the lanes, which is what processors can do.
            (ZeroExtend | SignExtend | Truncate, _) => {
                let mut vector = self.vectors[&instruction.slots[0]];
                while let Some(bits) =
                    Some(self.function[vector].ty.element_bits()).filter(|&bits| bits != instruction.ty.bits())
                {
                    let element = Type::integer(if instruction.opcode == Truncate { bits / 2 } else { bits * 2 });
                    vector = self.emit(instruction.opcode, element.vector(lanes), &[vector]);
                }
                vector
            }
            _ => {
                let count = self.function.operands(value).len();
                instruction.slots[..count].iter_mut().for_each(|operand| *operand = self.vectors[&*operand]);
                // Partial sums may overflow where the whole did not.
                let flags = if instruction.ty.kind() == TypeKind::Float { instruction.flags } else { Flags::empty() };
                self.function.append(self.block, Instruction { ty: instruction.ty.vector(lanes), flags, ..instruction })
            }
        }
    }

    fn access(&mut self, value: Value) -> Value {
        let (Instruction { opcode, slots: [address, stored, _], .. }, lanes) = (self.function[value], self.plan.lanes);
        let (ty, step, first) =
            (data_type(self.function, value), self.plan.step(address).unwrap_or(0), self.first(address));
        let lowest = self.offset(first, step.min(0) * i64::from(lanes - 1));
        let in_order =
            |this: &mut Self, vector: Value| if step < 0 { this.shuffle(vector, (0..lanes).rev()) } else { vector };
        let instruction = match opcode {
            Load => Instruction::new(Load, if step == 0 { ty } else { ty.vector(lanes) }, &[lowest]),
            _ => {
                let stored = self.vectors[&stored];
                Instruction::new(Store, Type::VOID, &[lowest, in_order(self, stored)])
            }
        };
        let access = self.function.append(self.block, instruction.with_detail(Access::plain(0).detail()));
        match (opcode, step) {
            (Store, _) => access,
            (_, 0) => self.splat(access),
            _ => in_order(self, access),
        }
    }

    /// In the preheader.
    fn are_apart(&mut self, count: &Count, pair: [Value; 2]) -> Value {
        let [earlier, later] = pair.map(|access| {
            let address = self.function[access].slots[0];
            let first = self.first(address);
            (
                self.emit(PointerToInteger, Type::I64, &[first]),
                self.plan.step(address).unwrap_or(0),
                i64::from(data_type(self.function, access).bytes()),
            )
        });
        if earlier.1 == later.1 {
            let (from, to) = if earlier.1 > 0 { (earlier.0, later.0) } else { (later.0, earlier.0) };
            let ahead = self.binary(Subtract, to, from);
            let sides = [
                self.with(Add, ahead, -1),
                self.function.constant(Type::I64, earlier.2 as u64 * u64::from(self.plan.lanes) - 1),
            ];
            return compare(self.function, self.block, Predicate::UnsignedGreaterOrEqual, sides);
        }
        // All that each can touch before the last round.
        let mut distance = count.distance(self.function, self.block, count.counter.start);
        if self.function[distance].ty != Type::I64 {
            distance = self.emit(ZeroExtend, Type::I64, &[distance]);
        }
        let rounds = self.with(ShiftRightLogical, distance, count.counter.step.unsigned_abs().ilog2().into());
        let [left, right] = [earlier, later].map(|(start, step, size)| {
            let travel = self.with(Multiply, rounds, step);
            let end = self.binary(Add, start, travel);
            let (low, high) = if step < 0 { (end, start) } else { (start, end) };
            [low, self.with(Add, high, size)]
        });
        let [below, above] = [[left[1], right[0]], [right[1], left[0]]]
            .map(|sides| compare(self.function, self.block, Predicate::UnsignedLessOrEqual, sides));
        self.binary(Or, below, above)
    }
}
