//! Vectors that the target has no register or no instruction for are worked on lane by lane.
//!
//! A comparison of legal vectors gives a *mask*: an integer vector of the same shape whose lanes are all ones or all
//! zeros. The target sees a `Compare` or `FloatCompare` of that type, and users of the `i1` vector use the mask.

use super::long_vectors::{half_of, is_halved};
use super::{Legalizer, Parts, is_legal};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Instruction, Ordering, Predicate, Type, TypeKind, Value, integer};

fn as_integers(ty: Type) -> Type {
    ty.with_element(Type::integer(ty.element_bits()))
}

impl Legalizer<'_> {
    pub(super) fn lanes(&mut self, vector: Value) -> Parts {
        (0..self.ty(vector).lanes()).map(|index| self.lane(vector, index)).collect()
    }

    pub(super) fn lane(&mut self, vector: Value, index: u32) -> Value {
        let (element, vector) = (self.ty(vector).element(), self.padded.get(&vector).copied().unwrap_or(vector));
        if let Some(&mask) = self.masks.get(&vector) {
            let lane = self.lane(mask, index);
            return self.cast(Truncate, lane, element);
        }
        if is_halved(self.ty(vector)) || self.halved_masks.contains_key(&vector) {
            let (halves, count) = (self.halves(vector), self.ty(vector).lanes() / 2);
            return self.lane(halves[(index / count) as usize], index % count);
        }
        if let Some(parts) = self.parts.get(&vector) {
            return parts[index as usize];
        }
        if let Some(bytes) = self.function.wide_bytes(vector) {
            let lane = bytes.chunks(element.bytes() as usize).nth(index as usize).unwrap_or_default().to_vec();
            return self.function.constant_from_bytes(element, &lane);
        }
        if self.function[vector].opcode == Undefined {
            return self.function.undefined(element);
        }
        let index = self.constant(Type::I32, index.into());
        self.emit(Instruction::new(ExtractLane, element, &[vector, index]))
    }

    /// For a legal type, lanes that are not given are undefined.
    pub(super) fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if is_halved(ty) {
            let halves: Parts =
                lanes.chunks(lanes.len() / 2).map(|half| self.build_vector(half_of(ty), half)).collect();
            return self.join(ty, halves);
        }
        if !is_legal(ty) {
            return self.join(ty, lanes.iter().copied());
        }
        let undefined = self.function.undefined(ty);
        let is_splat = lanes.len() > 2 && lanes.iter().all(|&lane| lane == lanes[0]);
        let mut vector = undefined;
        for (&lane, index) in lanes.iter().zip(0..if is_splat { 1 } else { u64::MAX }) {
            let index = self.constant(Type::I32, index);
            vector = self.emit(Instruction::new(InsertLane, ty, &[vector, lane, index]));
        }
        let first = self.constant(ty.with_element(Type::I32), 0);
        if is_splat { self.emit(Instruction::new(Shuffle, ty, &[vector, undefined, first])) } else { vector }
    }

    pub(super) fn lower_vector(&mut self, value: Value) -> Option<Value> {
        let by_register = self.lower_with_masks(value).or_else(|| self.lower_long_vector(value));
        if let Some(result) = by_register.or_else(|| self.lower_short_vector(value)) {
            return Some(result);
        }
        let instruction = self.function[value];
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
            InsertLane => {
                let mut lanes = self.lanes(first);
                for (lane, index) in lanes.iter_mut().zip(0..) {
                    let is_named = self.names_lane(third, index);
                    *lane = self.select(is_named, second, *lane);
                }
                self.build_vector(ty, &lanes)
            }
            // The lane numbers need no register.
            Shuffle if is_legal(ty) && is_legal(self.ty(first)) => self.try_emit(instruction)?,
            Shuffle => {
                let count = 2 * u64::from(self.ty(first).lanes());
                let indices = self.lanes(third).into_iter().map(|index| self.function.as_constant(index));
                let lanes: Vec<_> =
                    indices.map(|index| index.filter(|&index| index < count).map(|index| index as u32)).collect();
                self.permute(ty, &[first, second], &lanes)
            }
            Intrinsic => return None,
            SignMask => {
                let zero = self.constant(as_integers(self.ty(first)), 0);
                let integers = self.cast(Bitcast, first, self.ty(zero));
                let is_negative = self.compare(Predicate::SignedLess, integers, zero);
                let bits = self.reinterpret(is_negative, Type::integer(self.ty(first).lanes()))?;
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
            MultiplyAdd if is_legal(ty) => return self.expand(value),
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

    fn with_mask(&mut self, mask: Value) -> Value {
        let value = self.function.create(Instruction::new(Removed, self.ty(mask).with_element(Type::I1), &[]));
        self.masks.insert(value, mask);
        value
    }

    /// Emits the instruction if the target has it.
    pub(super) fn try_emit(&mut self, instruction: Instruction) -> Option<Value> {
        let value = self.function.create(instruction);
        (self.supports)(self.function, value).then(|| self.code.push(value)).map(|()| value)
    }

    fn lower_with_masks(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        if matches!(opcode, Compare | FloatCompare) && is_legal(self.ty(first)) {
            let mask = self.try_emit(Instruction { ty: as_integers(self.ty(first)), ..instruction })?;
            return Some(self.with_mask(mask));
        }
        let mask = *self.masks.get(self.function.operands(value).first()?)?;
        let mask_type = self.ty(mask);
        match opcode {
            SignExtend if ty == mask_type => Some(mask),
            ZeroExtend if ty == mask_type => Some(self.with(And, mask, 1)),
            Bitcast if ty.kind() == TypeKind::Integer && !ty.is_vector() => {
                let bits = self.try_emit(Instruction::new(SignMask, Type::I32, &[mask]))?;
                Some(self.cast(Truncate, bits, ty))
            }
            And | Or | Xor => {
                let other = match self.function.wide_bytes(second) {
                    Some(lanes) => {
                        let size = mask_type.element().bytes() as usize;
                        let bytes: Vec<u8> = lanes
                            .iter()
                            .flat_map(|&lane| std::iter::repeat_n((lane & 1).wrapping_neg(), size))
                            .collect();
                        self.function.constant_from_bytes(mask_type, &bytes)
                    }
                    None => *self.masks.get(&second)?,
                };
                let combined = self.binary(opcode, mask, other);
                Some(self.with_mask(combined))
            }
            Select if is_legal(ty) => {
                let [chosen, other] = [second, third].map(|side| self.cast(Bitcast, side, mask_type));
                let difference = self.binary(Xor, chosen, other);
                let changes = self.binary(And, difference, mask);
                let blended = self.binary(Xor, other, changes);
                Some(self.cast(Bitcast, blended, ty))
            }
            _ => None,
        }
    }
}
