//! Vectors that the target has no register or no instruction for are worked on lane by lane.

use super::long_vectors::{is_halved, register_for};
use super::{Legalizer, Parts, is_legal};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Instruction, Ordering, Predicate, Type, Value, integer};

pub fn as_integers(ty: Type) -> Type {
    ty.with_element(Type::integer(ty.element_bits()))
}

impl Legalizer<'_> {
    pub(super) fn lanes(&mut self, vector: Value) -> Parts {
        (0..self.ty(vector).lanes()).map(|index| self.lane(vector, index)).collect()
    }

    pub(super) fn lane(&mut self, mut vector: Value, mut index: u32) -> Value {
        let element = self.ty(vector).element();
        if let Some(&mask) = self.masks.get(&vector) {
            let lane = self.lane(mask, index);
            return self.cast(Truncate, lane, element);
        }
        if let Some(bytes) = self.function.wide_bytes(vector) {
            let lane = bytes.chunks(element.bytes() as usize).nth(index as usize).unwrap_or_default().to_vec();
            return self.function.constant_from_bytes(element, &lane);
        }
        if self.function[vector].opcode == Undefined {
            return self.function.undefined(element);
        }
        if register_for(self.ty(vector)).is_none() {
            return self
                .parts
                .get(&vector)
                .map_or_else(|| self.function.undefined(element), |parts| parts[index as usize]);
        }
        if is_halved(self.ty(vector)) {
            let (half, place) = self.half_with(vector, index);
            let half = self.halves(vector)[half];
            return self.lane(half, place);
        }
        vector = self.pad(vector);
        for _ in 0..16 {
            let instruction = self.function[vector];
            match (instruction.opcode, instruction.slots) {
                (InsertLane, [_, scalar, place]) if self.function.as_constant(place) == Some(index.into()) => {
                    return scalar;
                }
                (InsertLane, [earlier, ..]) => vector = earlier,
                (Shuffle, _) if let Some(pick) = self.picks(&instruction)[index as usize] => (vector, index) = pick,
                (WideConstant | Undefined, _) => return self.lane(vector, index),
                _ => break,
            }
        }
        let index = self.constant(Type::I32, index.into());
        self.emit(Instruction::new(ExtractLane, element, &[vector, index]))
    }

    /// Into a vector that is kept in registers.
    pub(super) fn insert(&mut self, vector: Value, scalar: Value, index: u32) -> Value {
        let ty = self.ty(vector);
        if is_halved(ty) {
            let ((half, place), mut halves) = (self.half_with(vector, index), self.halves(vector));
            halves[half] = self.insert(halves[half], scalar, place);
            return self.join(ty, halves);
        }
        let operands = [self.pad(vector), scalar, self.constant(Type::I32, index.into())];
        let whole = self.emit(Instruction::new(InsertLane, self.ty(operands[0]), &operands));
        self.shorten(whole, ty)
    }

    pub(super) fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if register_for(ty).is_none() {
            return self.join(ty, lanes.iter().copied());
        }
        let constants: Vec<_> = lanes.iter().map(|&lane| self.function.as_constant(lane)).collect();
        let mut vector = self.function.undefined(ty);
        if constants.iter().any(Option::is_some) {
            let bytes = constants
                .iter()
                .flat_map(|bits| bits.unwrap_or(0).to_le_bytes().into_iter().take(ty.element().bytes() as usize));
            vector = self.function.constant_from_bytes(ty, &bytes.collect::<Vec<u8>>());
        } else if lanes.iter().all(|&lane| lane == lanes[0]) {
            let first = self.insert(vector, lanes[0], 0);
            return self.permute(ty, |_| Some((first, 0)));
        }
        for (&lane, index) in lanes.iter().zip(0..) {
            if !matches!(self.function[lane].opcode, Constant | Undefined) {
                vector = self.insert(vector, lane, index);
            }
        }
        vector
    }

    pub(super) fn lower_vector(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let is_whole = instruction.ty.is_vector()
            && is_legal(instruction.ty)
            && self.function.operands(value).iter().all(|&operand| is_legal(self.ty(operand)));
        let by_register = match is_whole {
            true => self.expand_vector(&instruction),
            false => self
                .lower_with_masks(value)
                .or_else(|| self.convert_vector(&instruction))
                .or_else(|| self.lower_long_vector(value))
                .or_else(|| self.lower_short_vector(value)),
        };
        if by_register.is_some() {
            return by_register;
        }
        let (ty, [first, second, third]) = (instruction.ty, instruction.slots);
        let known_lane = |this: &Self, index: Value| {
            this.function.as_constant(index).map(|index| index.min(u64::from(this.ty(first).lanes() - 1)))
        };
        Some(match instruction.opcode {
            Load | Store if instruction.access().ordering != Ordering::NotAtomic => return None,
            Load if !ty.element_bits().is_multiple_of(8) => {
                let bits = self.load(&instruction, Type::integer(ty.bits()), first, 0);
                self.cast(Bitcast, bits, ty)
            }
            Store if !self.ty(second).element_bits().is_multiple_of(8) => {
                let bits = self.cast(Bitcast, second, Type::integer(self.ty(second).bits()));
                self.store(&instruction, bits, first, 0)
            }
            Load => {
                let offsets = (0..ty.lanes()).map(|index| u64::from(index * ty.element().bytes()));
                let lanes: Parts = offsets.map(|offset| self.load(&instruction, ty.element(), first, offset)).collect();
                self.build_vector(ty, &lanes)
            }
            Store => {
                let offsets = (0..).step_by(self.ty(second).element().bytes() as usize);
                self.lanes(second)
                    .into_iter()
                    .zip(offsets)
                    .map(|(lane, offset)| self.store(&instruction, lane, first, offset))
                    .reduce(|_, last| last)?
            }
            Bitcast => self.reinterpret(first, ty)?,
            ExtractLane => match known_lane(self, second) {
                Some(index) if !is_legal(self.ty(first)) || self.function.as_constant(second) != Some(index) => {
                    self.lane(first, index as u32)
                }
                Some(_) => return None,
                None => {
                    let lanes = self.lanes(first);
                    lanes.iter().zip(0..).skip(1).fold(lanes[0], |chosen, (&lane, index)| {
                        let is_named = self.names_lane(second, index);
                        self.select(is_named, lane, chosen)
                    })
                }
            },
            InsertLane if let Some(index) = known_lane(self, third).filter(|_| register_for(ty).is_some()) => {
                self.insert(first, second, index as u32)
            }
            InsertLane => {
                let mut lanes = self.lanes(first);
                for (lane, index) in lanes.iter_mut().zip(0..) {
                    let is_named = self.names_lane(third, index);
                    *lane = self.select(is_named, second, *lane);
                }
                self.build_vector(ty, &lanes)
            }
            Shuffle => self.lower_shuffle(&instruction),
            Reduce => self.lower_reduction(&instruction)?,
            Intrinsic => return None,
            SignMask => {
                let zero = self.constant(as_integers(self.ty(first)), 0);
                let integers = self.cast(Bitcast, first, self.ty(zero));
                let is_negative = self.compare(Predicate::SignedLess, integers, zero);
                let bits = self.cast(Bitcast, is_negative, Type::integer(self.ty(first).lanes()));
                self.resize(ZeroExtend, bits, ty)
            }
            WithOverflow => {
                let operand_type = self.ty(first);
                let tuples = self.each_lane(value, operand_type.lanes());
                let results = [(0, operand_type), (1, operand_type.with_element(Type::I1))].map(|(index, ty)| {
                    let project = |&tuple: &Value| {
                        self.emit(Instruction::new(Project, ty.element(), &[tuple]).with_detail(index))
                    };
                    let lanes: Parts = tuples.iter().map(project).collect();
                    self.build_vector(ty, &lanes)
                });
                self.join(Type::TUPLE, results)
            }

            opcode if opcode.is_pure() && ty.is_vector() => {
                let lanes = self.each_lane(value, ty.lanes());
                self.build_vector(ty, &lanes)
            }
            _ => return None,
        })
    }

    fn names_lane(&mut self, selector: Value, index: u64) -> Value {
        match self.function.as_constant(selector) {
            Some(known) => self.constant(Type::I1, u64::from(known == index)),
            None if index > integer::mask(self.ty(selector).bits()) => self.constant(Type::I1, 0),
            None => self.compare_with(Predicate::Equal, selector, index),
        }
    }

    fn each_lane(&mut self, value: Value, count: u32) -> Parts {
        let (instruction, operands) = (self.function[value], Parts::from_slice(self.function.operands(value)));
        let scalar = |index: u32| {
            let mut scalar = Instruction { ty: instruction.ty.element(), ..instruction };
            for (slot, &operand) in scalar.slots.iter_mut().zip(&operands) {
                *slot = if self.ty(operand).is_vector() { self.lane(operand, index) } else { operand };
            }
            self.emit(scalar)
        };
        (0..count).map(scalar).collect()
    }

    /// A bit cast by way of one integer of the whole width, unless a register move does it.
    fn reinterpret(&mut self, source: Value, ty: Type) -> Option<Value> {
        const HALVES: Type = Type::I64.vector(2);
        let whole_type = Type::integer(Some(ty.bits()).filter(|&bits| bits <= Type::MAXIMUM_BITS)?);
        let source_type = self.ty(source);
        let whole = if !source_type.is_vector() {
            self.cast(Bitcast, source, whole_type)
        } else {
            let source = if is_legal(source_type) { self.cast(Bitcast, source, HALVES) } else { source };
            let mut whole = self.constant(whole_type, 0);
            for (lane, index) in self.lanes(source).into_iter().zip(0..) {
                let bits = self.cast(Bitcast, lane, as_integers(self.ty(lane)));
                let widened = self.cast(ZeroExtend, bits, whole_type);
                let placed = self.with(ShiftLeft, widened, index * u64::from(self.ty(lane).bits()));
                whole = self.binary(Or, whole, placed);
            }
            whole
        };
        if !ty.is_vector() {
            return Some(self.cast(Bitcast, whole, ty));
        }
        let shape = if is_legal(ty) { HALVES } else { ty };
        let lane = |index: u32| {
            let lowered = self.with(ShiftRightLogical, whole, u64::from(index * shape.element_bits()));
            let bits = self.cast(Truncate, lowered, as_integers(shape.element()));
            self.cast(Bitcast, bits, shape.element())
        };
        let lanes: Parts = (0..shape.lanes()).map(lane).collect();
        let vector = self.build_vector(shape, &lanes);
        Some(self.cast(Bitcast, vector, ty))
    }

    /// Emits the instruction if the target has it.
    pub(super) fn try_emit(&mut self, instruction: Instruction) -> Option<Value> {
        let value = self.function.create(instruction);
        (self.supports)(self.function, value).then(|| self.code.push(value)).map(|()| value)
    }
}
