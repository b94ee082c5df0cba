//! Writes the vector code for a number of rounds, from the stores and the carried values backwards.
//!
//! A vector stands for a *bundle* of scalars, whose lanes take turns in it. Mostly that is one scalar. But where
//! neighbouring elements are computed alike, such as the channels of a pixel, they need never be taken apart.

use super::Plan;
use super::carried::Carried;
use super::lanes::element_of;
use super::streams::Stream;
use super::widths::{Width, Widths};
use crate::builder::Builder;
use crate::counted_loop::{Entry, Stage, value_at};
use crate::induction::{Progression, SimpleLoop};
use hashbrown::HashMap;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Flags, Function, Instruction, Opcode, Predicate, Type, TypeKind, Value};

type Bundle = SmallVec<[Value; 4]>;

#[derive(Clone, Copy)]
pub struct Layout {
    pub lanes: u32,
    /// Whether like operations are done together.
    pub bundles: bool,
}

pub struct Writer<'a> {
    builder: Builder<'a>,
    plan: &'a Plan<'a>,
    shape: SimpleLoop<'a>,
    layout: Layout,
    entry: Entry<'a>,
    stage: Stage,
    widths: Widths<'a>,
    /// By the bits of a lane.
    vectors: HashMap<(Bundle, u32), Value>,
    /// Per stream.
    loaded: Vec<Option<Value>>,
}

impl<'a> Writer<'a> {
    pub fn write(function: &'a mut Function, plan: &'a Plan<'a>, layout: Layout, entry: Entry<'a>) -> Option<Stage> {
        let shape = plan.counted.shape;
        let mut writer = Writer {
            builder: Builder::new(function),
            plan,
            shape,
            layout,
            entry,
            stage: Stage::default(),
            widths: Widths::new(shape),
            vectors: HashMap::new(),
            loaded: vec![None; plan.streams.all.len()],
        };
        let phis: Vec<[Value; 2]> = (0..plan.carried.len()).map(|index| writer.start_carrying(index)).collect();
        writer.stage.phis.extend(phis.iter().map(|&[phi, initial]| [phi, initial, phi]));
        let mut stored = Vec::new();
        for stream in plan.streams.all.iter().filter(|stream| stream.is_store) {
            let bundle: Bundle =
                stream.members.iter().map(|member| writer.function()[member.access].slots[1]).collect();
            let vector = writer.whole(&bundle)?;
            let order = writer.order(stream, &Vec::from_iter(0..stream.stride()));
            stored.push((stream, writer.builder.shuffle(vector, order.into_iter())));
        }
        for index in 0..phis.len() {
            writer.stage.phis[index][2] = writer.whole(&[plan.counted.outputs[index]])?;
        }
        for (stream, vector) in stored {
            let address = writer.address(stream);
            let store = writer.builder.store(address, vector);
            writer.builder.function.set_origin(store, writer.function().origin(stream.members[0].access));
        }
        writer.stage.body = std::mem::take(&mut writer.builder.code);
        writer.stage.outputs = (0..phis.len()).map(|index| writer.finish_carrying(index)).collect();
        writer.stage.after = writer.builder.code;
        Some(writer.stage)
    }

    fn function(&self) -> &Function {
        self.builder.function
    }

    /// Writes before the loop.
    fn setup<T>(&mut self, write: impl FnOnce(&mut Builder) -> T) -> T {
        std::mem::swap(&mut self.builder.code, &mut self.stage.setup);
        let result = write(&mut self.builder);
        std::mem::swap(&mut self.builder.code, &mut self.stage.setup);
        result
    }

    /// Gives the phi and its first value.
    fn start_carrying(&mut self, index: usize) -> [Value; 2] {
        let (start, lanes) = (self.entry.carried[index], self.layout.lanes);
        let ty = self.builder.ty(start).vector(lanes);
        let initial = match self.plan.carried[index] {
            Carried::Reduction(Add | Xor) => self.builder.function.splat(ty, 0),
            // Adding plain zero would change a negative one.
            Carried::Reduction(FloatAdd) => self.builder.function.splat(ty, 1 << (ty.element_bits() - 1)),
            // The others do not mind meeting the start many times.
            _ => self.setup(|builder| builder.repeated(&[start], lanes)),
        };
        [Builder::new(self.builder.function).placeholder(ty), initial]
    }

    fn finish_carrying(&mut self, index: usize) -> Value {
        let last = self.stage.phis[index][2];
        match self.plan.carried[index] {
            Carried::Previous => self.builder.extract(last, self.layout.lanes - 1),
            Carried::Reduction(opcode @ (Add | Xor | FloatAdd)) => {
                let total = self.builder.reduce(opcode, last);
                self.builder.binary(opcode, self.entry.carried[index], total)
            }
            Carried::Reduction(opcode) => self.builder.reduce(opcode, last),
        }
    }

    /// Where in the memory of a stream the lanes of a bundle are, given the places of its scalars within a round.
    fn order(&self, stream: &Stream, places: &[u32]) -> Vec<u32> {
        let (lanes, is_opposed) = (self.layout.lanes, (stream.step < 0) != self.plan.is_reversed);
        let rounds = (0..lanes).map(|lane| if is_opposed { lanes - 1 - lane } else { lane });
        rounds.flat_map(|round| places.iter().map(move |place| round * stream.stride() + place)).collect()
    }

    fn address(&mut self, stream: &Stream) -> Value {
        let start = stream.start.offset(stream.window() + stream.step.min(0) * i64::from(self.layout.lanes - 1));
        let base = self.setup(|builder| builder.sum(&start.offset(start.constant.wrapping_neg()), Type::POINTER));
        let travel = self.builder.scaled(self.entry.index, stream.step);
        let address = self.builder.advanced(base, travel);
        self.builder.offset(address, start.constant)
    }

    fn operands(&self, bundle: &[Value], index: usize) -> Bundle {
        bundle.iter().map(|&value| self.function()[value].slots[index]).collect()
    }

    fn width(&mut self, bundle: &[Value]) -> Width {
        let first = self.widths.of(self.builder.function, bundle[0]);
        bundle.iter().fold(first, |width, &value| width.union(self.widths.of(self.builder.function, value)))
    }

    fn whole(&mut self, bundle: &[Value]) -> Option<Value> {
        self.vector(bundle, self.builder.ty(bundle[0]).bits())
    }

    /// The low bits of each lane. Only integers can be asked for fewer than all.
    fn vector(&mut self, bundle: &[Value], bits: u32) -> Option<Value> {
        let ty = self.builder.ty(bundle[0]);
        element_of(ty)?;
        if let Some(&known) = self.vectors.get(&(bundle.into(), bits)) {
            return Some(known);
        }
        let (start, lanes) = (self.builder.code.len(), self.layout.lanes * bundle.len() as u32);
        let vector = if bundle.iter().all(|&value| !self.shape.varies(value)) {
            self.invariant(bundle, bits)
        } else if let Some(loaded) = self.loads(bundle) {
            self.builder.resized(loaded, bits, false)
        } else if let [value] = *bundle {
            self.single(value, bits)?
        } else if bundle.iter().all(|&value| value == bundle[0]) {
            let single = self.vector(&bundle[..1], bits)?;
            self.builder.shuffle(single, (0..lanes).map(|lane| lane / bundle.len() as u32))
        } else if self.layout.bundles && self.are_alike(bundle) {
            self.operation(bundle, bits)?
        } else {
            let singles: Bundle = bundle.iter().map(|&value| self.vector(&[value], bits)).collect::<Option<_>>()?;
            self.builder.interleave(&singles)
        };
        let origin = self.function().origin(bundle[0]);
        self.builder.function.inherit_origin(&self.builder.code[start..], origin);
        Some(*self.vectors.entry((bundle.into(), bits)).or_insert(vector))
    }

    fn are_alike(&self, bundle: &[Value]) -> bool {
        let function = self.function();
        let kind = |value: Value| {
            let instruction = &function[value];
            let is_open = instruction.opcode.is_pure() && self.shape.progression(function, value).is_none();
            (is_open && self.shape.varies(value))
                .then(|| (instruction.opcode, instruction.detail, instruction.ty, function[instruction.slots[0]].ty))
        };
        kind(bundle[0]).is_some() && bundle.iter().all(|&value| kind(value) == kind(bundle[0]))
    }

    fn invariant(&mut self, bundle: &[Value], bits: u32) -> Value {
        let lanes = self.layout.lanes * bundle.len() as u32;
        let is_mask = bits == 1 && bundle.iter().any(|&value| self.function().as_constant(value).is_none());
        let bits = if is_mask { (128 / lanes.next_power_of_two()).clamp(8, 32) } else { bits };
        let vector = self.setup(|builder| {
            let mut narrowed = |value: Value| {
                let number = builder.as_number(value);
                builder.resized(number, bits, false)
            };
            let scalars: Bundle = bundle.iter().map(|&value| narrowed(value)).collect();
            builder.repeated(&scalars, lanes)
        });
        let zero = self.builder.function.splat(self.builder.ty(vector), 0);
        if is_mask { self.builder.compare(Predicate::NotEqual, vector, zero) } else { vector }
    }

    /// For loads from one stream, or from places that stay the same.
    fn loads(&mut self, bundle: &[Value]) -> Option<Value> {
        let streams = &self.plan.streams.all;
        let find = |&value: &Value| {
            streams.iter().enumerate().find_map(|(index, stream)| {
                Some((index, stream.members.iter().find(|member| member.access == value)?.offset))
            })
        };
        let places: SmallVec<[(usize, i64); 4]> = bundle.iter().map(find).collect::<Option<_>>()?;
        let (index, stream, lanes) = (places[0].0, &streams[places[0].0], self.layout.lanes);
        if places.iter().all(|place| streams[place.0].step == 0) {
            return Some(self.setup(|builder| {
                let mut load = |stream: &Stream| {
                    let address = builder.sum(&stream.start, Type::POINTER);
                    builder.load(stream.element, address)
                };
                let scalars: Bundle = places.iter().map(|place| load(&streams[place.0])).collect();
                builder.repeated(&scalars, lanes * bundle.len() as u32)
            }));
        }
        places.iter().all(|place| place.0 == index).then_some(())?;
        let loaded = self.loaded[index].unwrap_or_else(|| {
            let address = self.address(stream);
            self.builder.load(stream.element.vector(lanes * stream.stride()), address)
        });
        self.loaded[index] = Some(loaded);
        let places: Vec<u32> =
            places.iter().map(|place| ((place.1 - stream.window()) / stream.size()) as u32).collect();
        let order = self.order(stream, &places);
        Some(self.builder.shuffle(loaded, order.into_iter()))
    }

    fn single(&mut self, value: Value, bits: u32) -> Option<Value> {
        if let Some(progression) = self.shape.progression(self.function(), value) {
            return Some(self.counter(&progression, Type::integer(bits)));
        }
        if let Some(index) = self.plan.counted.carried.iter().position(|&phi| phi == value) {
            let (mut vector, lanes) = (self.stage.phis[index][0], self.layout.lanes);
            if self.plan.carried[index] == Carried::Previous {
                let next = self.whole(&[self.plan.counted.outputs[index]])?;
                vector = self.builder.shuffle_two([vector, next], lanes - 1..2 * lanes - 1);
            }
            return Some(self.builder.resized(vector, bits, false));
        }
        if self.function()[value].opcode != Phi {
            return self.operation(&[value], bits);
        }
        let width = self.width(&[value]);
        let chosen = self.choice(value, width.bits.min(bits), self.shape.header, &mut HashMap::new())??;
        Some(self.builder.resized(chosen, bits, width.is_signed()))
    }

    fn counter(&mut self, progression: &Progression, ty: Type) -> Value {
        let (first, lanes, is_reversed) = (self.entry.first, self.layout.lanes, self.plan.is_reversed);
        let [initial, advance] = self.setup(|builder| {
            let rounds: Vec<u64> =
                (0..lanes).map(|lane| if is_reversed { lanes - 1 - lane } else { lane }.into()).collect();
            let travels = match progression.step.as_constant() {
                Some(step) => {
                    builder.numbers(ty, &Vec::from_iter(rounds.iter().map(|round| round.wrapping_mul(step as u64))))
                }
                None => {
                    let step = builder.sum(&progression.step, ty);
                    let (steps, rounds) = (builder.repeated(&[step], lanes), builder.numbers(ty, &rounds));
                    builder.binary(Multiply, steps, rounds)
                }
            };
            let scalars =
                [value_at(builder, progression, ty, first), builder.sum(&progression.step.times(lanes.into()), ty)];
            let [starts, advance] = scalars.map(|scalar| builder.repeated(&[scalar], lanes));
            [builder.binary(Add, starts, travels), advance]
        });
        let phi = Builder::new(self.builder.function).placeholder(ty.vector(lanes));
        let next = self.builder.binary(Add, phi, advance);
        self.stage.phis.push([phi, initial, next]);
        phi
    }

    /// What a phi within the loop is for the lanes that pass through a block, unless none of them gets to it.
    fn choice(
        &mut self,
        phi: Value,
        bits: u32,
        block: Block,
        known: &mut HashMap<Block, Option<Value>>,
    ) -> Option<Option<Value>> {
        let (nest, join) = (self.shape.nest, self.shape.nest.blocks[phi]);
        if nest.graph.position(block) >= nest.graph.position(join) {
            return Some(None);
        }
        if let Some(&known) = known.get(&block) {
            return Some(known);
        }
        let mut arms = Bundle::new();
        for edge in self.function()[block].successors.clone() {
            arms.extend(match edge.target == join {
                true => Some(self.vector(&[self.function().phi_input(phi, block)?], bits)?),
                false => self.choice(phi, bits, edge.target, known)?,
            });
        }
        let chosen = match arms[..] {
            [taken, other] if taken != other => {
                let condition = self.whole(&[self.function()[self.function().terminator(block)].slots[0]])?;
                Some(self.builder.emit(Select, self.builder.ty(taken), &[condition, taken, other]))
            }
            _ => arms.first().copied(),
        };
        Some(*known.entry(block).or_insert(chosen))
    }

    /// For pure instructions that are alike.
    fn operation(&mut self, bundle: &[Value], bits: u32) -> Option<Value> {
        let mut instruction = self.function()[bundle[0]];
        let count = self.function().operands(bundle[0]).len();
        let operands: SmallVec<[Bundle; 3]> = (0..count).map(|index| self.operands(bundle, index)).collect();
        operands.iter().all(|operand| element_of(self.builder.ty(operand[0])).is_some()).then_some(())?;
        let (own, input) = (instruction.ty.bits(), self.builder.ty(operands[0][0]).bits());
        let amounts = operands.get(1).into_iter().flatten().map(|&amount| self.function().as_constant(amount));
        let amount = amounts.map(|amount| amount.unwrap_or(64).min(64) as u32).max().unwrap_or(0);
        let width = self.width(bundle);
        // The bits in which the operands are taken, and how a narrow result is extended.
        let (working, is_signed) = match instruction.opcode {
            Truncate if own == 1 => return None,
            Truncate | Freeze | PointerToInteger | IntegerToPointer => return self.vector(&operands[0], bits),
            ZeroExtend | SignExtend => {
                let narrow = self.vector(&operands[0], bits.min(input))?;
                return Some(self.builder.resized(narrow, bits, instruction.opcode == SignExtend));
            }
            Multiply if bits == 64 && self.width(&operands.concat()).bits <= 32 && width.bits == 64 => {
                let is_signed = self.width(&operands.concat()).is_signed();
                let factors = [self.vector(&operands[0], 32)?, self.vector(&operands[1], 32)?];
                let [left, right] = factors.map(|factor| self.builder.resized(factor, 64, is_signed));
                return Some(self.builder.binary(Multiply, left, right));
            }
            DivideUnsigned | RemainderUnsigned => {
                return self.division(instruction.opcode, [&operands[0], &operands[1]], bits);
            }
            Add | Subtract | Multiply | And | Or | Xor | Select | PointerAdd => {
                (width.bits.min(bits).min(own), width.is_signed())
            }
            ShiftLeft if amount < width.bits.min(bits) => (width.bits.min(bits), width.is_signed()),
            ShiftRightLogical | ShiftRightArithmetic if amount < own => {
                let (shifted, read) = (self.width(&operands[0]), (bits + amount).next_power_of_two().min(own));
                let keeps_sign = instruction.opcode == ShiftRightArithmetic || !shifted.is_signed();
                if keeps_sign && shifted.bits < read && amount < shifted.bits {
                    instruction.opcode = if shifted.is_signed() { ShiftRightArithmetic } else { ShiftRightLogical };
                    (shifted.bits, shifted.is_signed())
                } else {
                    (read, false)
                }
            }
            Compare | Absolute | MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned if input > 1 => {
                let both = self.width(&operands.concat());
                if !both.is_signed() && both.bits < input {
                    match instruction.opcode {
                        Absolute => {
                            let same = self.vector(&operands[0], both.bits)?;
                            return Some(self.builder.resized(same, bits, false));
                        }
                        Compare => instruction.detail = instruction.predicate().unsigned() as u16,
                        MinimumSigned | MinimumUnsigned => instruction.opcode = MinimumUnsigned,
                        _ => instruction.opcode = MaximumUnsigned,
                    }
                }
                (both.bits.min(input), both.is_signed() && instruction.opcode != Absolute)
            }
            UnsignedToFloat if input == 32 && !self.width(&operands[0]).is_signed() => {
                instruction.opcode = SignedToFloat;
                (input, false)
            }
            _ => (input, false),
        };
        for (index, operand) in operands.iter().enumerate() {
            let ty = self.builder.ty(operand[0]);
            let is_narrowed = ty.bits() == if instruction.opcode == Select { own } else { input };
            instruction.slots[index] = self.vector(operand, if is_narrowed { working } else { ty.bits() })?;
        }
        let result = self.combine(bundle, instruction, working)?;
        Some(self.builder.resized(result, bits, is_signed))
    }

    /// Only of something small, by a constant.
    fn division(&mut self, opcode: Opcode, [dividends, divisors]: [&[Value]; 2], bits: u32) -> Option<Value> {
        let divisor = self
            .function()
            .as_signed_constant(divisors[0])
            .filter(|_| divisors.iter().all(|&other| other == divisors[0]))?;
        let own = self.builder.ty(dividends[0]).bits();
        let (multiplier, shift) =
            self.width(dividends).as_unsigned(own).reciprocal(divisor).filter(|_| divisor < 1 << 31)?;
        let dividend = self.vector(dividends, own.min(32))?;
        let dividend = self.builder.resized(dividend, 32, false);
        let product = self.builder.with(Multiply, dividend, multiplier);
        let mut result = self.builder.with(ShiftRightLogical, product, shift);
        if opcode == RemainderUnsigned {
            let multiple = self.builder.with(Multiply, result, divisor);
            result = self.builder.binary(Subtract, dividend, multiple);
        }
        Some(self.builder.resized(result, bits, false))
    }

    /// Writes an instruction whose operands are vectors already.
    fn combine(&mut self, bundle: &[Value], instruction: Instruction, working: u32) -> Option<Value> {
        let opcode = if instruction.opcode == PointerAdd { Add } else { instruction.opcode };
        let (element, input) = (element_of(instruction.ty)?, self.builder.ty(instruction.slots[0]));
        let keeps_type = element.kind() != TypeKind::Integer || input.kind() != TypeKind::Integer || opcode == Compare;
        let ty = input.with_element(if keeps_type { element } else { Type::integer(working) });
        // Promises about wrapping hold neither for narrower lanes nor for partial sums.
        let kept = if element.kind() == TypeKind::Float { Flags::all() } else { Flags::empty() };
        let flags = bundle.iter().fold(kept, |flags, &value| flags & self.function()[value].flags);
        Some(self.builder.add(Instruction { opcode, ty, flags, ..instruction }))
    }
}
