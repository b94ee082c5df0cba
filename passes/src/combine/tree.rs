//! Writes the vector that holds a bundle of scalars, by following their operands for as long as they are alike.

use super::Combiner;
use crate::alias::{Location, data_type, strip_offsets};
use crate::builder::Builder;
use crate::vectorise::{cost, lanes::element_of};
use hashbrown::HashMap;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Function, Instruction, Type, TypeKind, Value};

const DEEPEST: u32 = 12;
const MOST_NODES: usize = 200;

pub type Bundle = SmallVec<[Value; 8]>;

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Value>,
    /// Each stands where the first of its scalars does.
    pub loads: Vec<(usize, Vec<Value>)>,
    pub vectors: HashMap<Bundle, Value>,
    /// A value for each of its uses that ends.
    pub lost_uses: Vec<Value>,
}

pub struct Tree<'a> {
    pub builder: Builder<'a>,
    combiner: &'a Combiner<'a>,
    place: usize,
    code: Code,
    /// The scalars that are put into lanes as they are.
    leaves: Vec<Value>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(builder: Builder<'a>, combiner: &'a Combiner<'a>, place: usize) -> Self {
        Tree { builder, combiner, place, code: Code::default(), leaves: Vec::new() }
    }

    fn function(&self) -> &Function {
        self.builder.function
    }

    /// One value with the bytes of all.
    pub fn merged(&mut self, values: &[Value]) -> Option<Value> {
        let bits: u32 = values.iter().map(|&value| self.builder.ty(value).bits()).sum();
        let bytes = |&value: &Value| {
            Some(
                self.function()
                    .as_constant(value)?
                    .to_le_bytes()
                    .into_iter()
                    .take(self.builder.ty(value).bytes() as usize),
            )
        };
        if let Some(parts) = values.iter().map(bytes).collect::<Option<Vec<_>>>() {
            let ty = if bits > 64 { Type::I64.vector(2) } else { Type::integer(bits) };
            return Some(self.builder.function.constant_from_bytes(ty, &Vec::from_iter(parts.into_iter().flatten())));
        }
        values.iter().all(|&value| self.builder.ty(value) == self.builder.ty(values[0])).then_some(())?;
        if bits <= 64 && self.lanes_read(values).is_some_and(|lanes| lanes.into_iter().eq(0..values.len() as u32)) {
            return Some(self.load(values, Type::integer(bits)));
        }
        (bits >= 64 || values.len() >= 4).then(|| self.vector(values, DEEPEST))
    }

    pub fn total(&mut self, mut alike: &[Value], lanes: usize, others: &[Value]) -> Option<Value> {
        let mut sum = self.vector(alike.split_off(..lanes)?, DEEPEST);
        for bundle in alike.chunks(lanes) {
            let vector = self.vector(bundle, DEEPEST);
            sum = self.builder.binary(Add, sum, vector);
        }
        let total = self.builder.reduce(Add, sum);
        Some(others.iter().fold(total, |total, &other| self.builder.binary(Add, total, other)))
    }

    fn vector(&mut self, bundle: &[Value], depth: u32) -> Value {
        let earlier = self.combiner.vectors.get(bundle).filter(|known| known.1 <= self.place).map(|known| known.0);
        if let Some(known) = earlier.or(self.code.vectors.get(bundle).copied()) {
            return known;
        }
        let (ty, count) = (self.builder.ty(bundle[0]), bundle.len() as u32);
        let is_open =
            depth > 0 && self.code.vectors.len() < MOST_NODES && bundle.iter().any(|&value| value != bundle[0]);
        let vector = if let Some(lanes) = self.lanes_read(bundle) {
            let loaded = self.load(bundle, element_of(ty).unwrap_or(ty).vector(count));
            self.builder.shuffle(loaded, lanes.into_iter())
        } else if is_open && self.are_alike(bundle) {
            self.operation(bundle, depth - 1)
        } else {
            self.leaves.extend(bundle);
            match ty == Type::I1 {
                true => {
                    let bytes: Bundle = bundle.iter().map(|&value| self.builder.resized(value, 8, false)).collect();
                    let bytes = self.builder.repeated(&bytes, count);
                    self.builder.resized(bytes, 1, false)
                }
                false => self.builder.repeated(bundle, count),
            }
        };
        *self.code.vectors.entry(bundle.into()).or_insert(vector)
    }

    /// For loads of adjacent places that can all be done with the first: which of those places each one reads.
    fn lanes_read(&self, loads: &[Value]) -> Option<Vec<u32>> {
        let (function, size) = (self.function(), i64::from(self.builder.ty(loads[0]).bytes()));
        let place = |load: &Value| self.combiner.places.get(load).copied().filter(|_| function[*load].opcode == Load);
        let first = loads.iter().map(place).min()?.filter(|_| function[loads[0]].ty != Type::I1)?;
        let locations: Vec<Location> = loads.iter().map(|&load| Location::of(function, load)).collect();
        let lowest = locations.iter().map(|location| location.offset).min()?;
        let lane = |location: &Location| {
            let lane =
                (0..loads.len() as u32).find(|&lane| lowest.wrapping_add(i64::from(lane) * size) == location.offset);
            lane.filter(|_| location.origin == locations[0].origin)
        };
        let lanes: Vec<u32> = locations.iter().map(lane).collect::<Option<_>>()?;
        let is_whole = (0..loads.len() as u32).all(|lane| lanes.contains(&lane));
        (is_whole && loads.iter().all(|&load| self.combiner.can_move(function, load, first))).then_some(lanes)
    }

    fn load(&mut self, loads: &[Value], ty: Type) -> Value {
        let offset = |&load: &Value| Location::of(self.function(), load).offset;
        let first = loads.iter().copied().min_by_key(|load| self.combiner.places[load]).unwrap_or(loads[0]);
        let back = loads.iter().map(offset).min().unwrap_or(0).wrapping_sub(offset(&first));
        let (base, start) = strip_offsets(self.function(), self.function()[first].slots[0]);
        self.leaves.push(base);
        let mut builder = Builder::new(self.builder.function);
        let address = builder.offset(base, start.wrapping_add(back));
        let load = builder.load(ty, address);
        self.code.loads.push((self.combiner.places[&first], builder.code));
        load
    }

    fn are_alike(&self, bundle: &[Value]) -> bool {
        let function = self.function();
        let kind = |value: Value| {
            let instruction = &function[value];
            let has_lanes = |&operand: &Value| element_of(function[operand].ty) == Some(function[operand].ty);
            let is_open =
                instruction.opcode.is_pure() && has_lanes(&value) && function.operands(value).iter().all(has_lanes);
            (is_open && self.combiner.places.contains_key(&value))
                .then(|| (instruction.opcode, instruction.detail, function[instruction.slots[0]].ty))
        };
        kind(bundle[0]).is_some() && bundle.iter().all(|&value| kind(value) == kind(bundle[0]))
    }

    /// How well two scalars would go into one vector.
    fn likeness(&self, left: Value, right: Value, depth: u32) -> u32 {
        let function = self.function();
        match function[left].opcode {
            _ if left == right => 4,
            opcode if opcode != function[right].opcode => 0,
            Load if Location::of(function, left).origin == Location::of(function, right).origin => 4,
            opcode if opcode.is_pure() && depth > 0 => {
                1 + self.likeness(function[left].slots[0], function[right].slots[0], depth - 1)
            }
            _ => 1,
        }
    }

    fn operation(&mut self, bundle: &[Value], depth: u32) -> Value {
        let mut instruction = self.function()[bundle[0]];
        let mut rows: Vec<Bundle> = Vec::new();
        for &value in bundle {
            let mut row: Bundle =
                self.function().operands(value).iter().map(|&operand| self.function().resolve(operand)).collect();
            if let Some(model) =
                rows.last().filter(|_| instruction.opcode.is_commutative() || instruction.opcode == MultiplyAdd)
            {
                let fit =
                    |first: usize| self.likeness(model[0], row[first], 2) + self.likeness(model[1], row[1 - first], 2);
                if fit(1) > fit(0) {
                    row.swap(0, 1);
                }
            }
            rows.push(row);
        }
        for index in 0..rows[0].len() {
            instruction.slots[index] = self.vector(&Bundle::from_iter(rows.iter().map(|row| row[index])), depth);
        }
        let kept = if instruction.ty.kind() == TypeKind::Float { Flags::all() } else { Flags::empty() };
        let flags = bundle.iter().fold(kept, |flags, &value| flags & self.function()[value].flags);
        self.builder.add(Instruction { ty: instruction.ty.vector(bundle.len() as u32), flags, ..instruction })
    }

    /// In halves of an instruction.
    fn scalar_cost(&self, value: Value) -> u32 {
        let (function, costs) = (self.function(), &self.combiner.costs);
        match function[value].opcode {
            // Two neighbours share an instruction.
            Load | Store if costs.has_paired_accesses && data_type(function, value).bits() >= 32 => 1,
            ZeroExtend | SignExtend | Truncate | PointerAdd => 0,
            _ => 2,
        }
    }

    /// Likewise, for what an instruction must fetch or make before it can run.
    fn constants_cost(&self, value: Value) -> u32 {
        let (function, costs) = (self.function(), &self.combiner.costs);
        let count = function.operands(value).len()
            - usize::from(matches!(function[value].opcode, Shuffle | InsertLane | ExtractLane));
        let of = |&operand: &Value| match (function.wide_bytes(operand), function.as_constant(operand)) {
            _ if cost::is_uniform(function, operand) => 2,
            (Some(_), _) => 4,
            // Where accesses can be paired, a store takes no constant but zero, and one is made 16 bits at a time.
            (_, Some(bits)) if function[value].opcode == Store && costs.has_paired_accesses => {
                2 * (0..4).filter(|piece| (bits >> (16 * piece)) as u16 != 0).count() as u32
            }
            (_, Some(bits)) if function[value].opcode == Store => u32::from(i32::try_from(bits as i64).is_err()),
            _ => 0,
        };
        function.operands(value)[..count].iter().map(of).sum()
    }

    /// Compares the new code with what dies along with the roots. `kept` are used by both.
    pub fn into_code_if_cheaper(mut self, roots: &[Value], kept: &[Value]) -> Option<Code> {
        let function = &*self.builder.function;
        let mut cost = 0;
        for &value in self.builder.code.iter().chain(self.code.loads.iter().flat_map(|load| &load.1)) {
            let is_vector =
                data_type(function, value).is_vector() || matches!(function[value].opcode, ExtractLane | Reduce);
            let own =
                if is_vector { 2 * cost::of(function, value, &self.combiner.costs)? } else { self.scalar_cost(value) };
            cost += own + self.constants_cost(value);
        }
        let (mut dying, mut saved) = (roots.to_vec(), 0);
        let mut lost: HashMap<Value, u32> = HashMap::new();
        while let Some(value) = dying.pop() {
            saved += self.scalar_cost(value) + self.constants_cost(value);
            let skipped = usize::from(matches!(function[value].opcode, Load | Store));
            for &operand in &function.operands(value)[skipped..] {
                if self.combiner.places.contains_key(&operand)
                    && !self.leaves.contains(&operand)
                    && !kept.contains(&operand)
                {
                    self.code.lost_uses.push(operand);
                    let count = lost.entry(operand).or_default();
                    *count += 1;
                    dying.extend((*count == self.combiner.uses[operand]).then_some(operand));
                }
            }
        }
        (cost < saved).then_some(Code { instructions: self.builder.code, ..self.code })
    }
}
