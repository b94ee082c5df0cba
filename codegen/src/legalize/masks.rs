//! A vector of `i1` that comes from a comparison is kept as a *mask*: an integer vector of any width whose lanes are all
//! ones or all zeros. The target sees a `Compare` or `FloatCompare` that gives a mask, and a `Select` that takes one.

use super::long_vectors::{is_halved, register_for};
use super::vectors::as_integers;
use super::{Legalizer, Parts};
use crate::selection::complemented;
use thinweld_ir::Opcode::*;
use thinweld_ir::{FloatPredicate, Instruction, Opcode, Predicate, Type, Value, integer};

pub fn holds_bits(ty: Type) -> bool {
    ty.is_vector() && ty.element() == Type::I1
}

/// The mask with as many lanes that comes closest to filling one register.
fn compact_mask(ty: Type) -> Type {
    ty.with_element(Type::integer((128 / ty.lanes().next_power_of_two()).clamp(8, 64)))
}

impl Legalizer<'_> {
    fn with_mask(&mut self, mask: Value) -> Value {
        let value = self.function.create(Instruction::new(Removed, self.ty(mask).with_element(Type::I1), &[]));
        self.masks.insert(value, mask);
        value
    }

    /// Any vector of `i1` as a mask of the type.
    pub(super) fn mask(&mut self, bits: Value, ty: Type) -> Value {
        if let Some(&mask) = self.masks.get(&bits) {
            return self.resize(SignExtend, mask, ty);
        }
        let lanes = self.split(bits);
        let mut widened = Parts::new();
        for (index, &lane) in lanes.iter().enumerate() {
            let earlier = widened.last().copied().filter(|_| lanes[index - 1] == lane);
            let lane = if self.function[lane].opcode == Undefined { self.constant(Type::I1, 0) } else { lane };
            widened.push(earlier.unwrap_or_else(|| self.cast(SignExtend, lane, ty.element())));
        }
        self.build_vector(ty, &widened)
    }

    /// The narrowest among the masks of the values.
    fn mask_type(&self, values: &[Value]) -> Option<Type> {
        let masks = values.iter().filter_map(|&value| self.masks.get(&self.function.resolve(value)));
        masks.map(|&mask| self.ty(mask)).min_by_key(|ty| ty.element_bits())
    }

    /// The type in which a phi of `i1` vectors keeps them.
    pub(super) fn mask_type_of_phi(&self, phi: Value) -> Type {
        self.mask_type(self.function.operands(phi)).unwrap_or(compact_mask(self.ty(phi)))
    }

    pub(super) fn complement(&mut self, vector: Value) -> Value {
        complemented(self.function, vector)
            .map(|plain| self.recast(plain, self.ty(vector)))
            .unwrap_or_else(|| self.with(Xor, vector, u64::MAX))
    }

    pub(super) fn lower_with_masks(&mut self, value: Value) -> Option<Value> {
        let (instruction, operands) = (self.function[value], Parts::from_slice(self.function.operands(value)));
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        let input = self.ty(*operands.first()?);
        if holds_bits(ty) && register_for(input).is_some() {
            return match opcode {
                Compare | FloatCompare => {
                    let mask = self.emit(Instruction { ty: as_integers(input), ..instruction });
                    Some(self.with_mask(mask))
                }
                Truncate => {
                    let lowest = self.with(And, first, 1);
                    Some(self.compare_with(Predicate::NotEqual, lowest, 0))
                }
                _ => None,
            };
        }
        if holds_bits(input) && register_for(ty).is_some() && matches!(opcode, SignExtend | ZeroExtend | Select) {
            let mask = self.mask(first, as_integers(ty));
            return Some(match opcode {
                SignExtend => mask,
                ZeroExtend => self.with(And, mask, 1),
                _ => self.blend(mask, second, third),
            });
        }
        let mask_type = self.mask_type(&operands)?;
        let mask = match opcode {
            Bitcast if ty.is_word() && input.lanes().is_power_of_two() && input.lanes() > 1 => {
                let bits = self.bits_of_mask(self.masks[&first]);
                self.gathered_masks.insert(bits, self.masks[&first]);
                return Some(bits);
            }
            Reduce if input.lanes().is_power_of_two() && matches!(instruction.reduction(), Or | And) => {
                return Some(self.reduce_mask(instruction.reduction(), self.masks[&first]));
            }
            Freeze => self.masks[&first],
            And | Or | Xor | Select if holds_bits(ty) => {
                let mut widened = Instruction::new(opcode, mask_type, &operands);
                for slot in &mut widened.slots[..operands.len()] {
                    *slot = if self.ty(*slot).is_vector() { self.mask(*slot, mask_type) } else { *slot };
                }
                self.emit(widened)
            }
            Shuffle => {
                let masks = [first, second].map(|bits| self.mask(bits, mask_type));
                // Even a lane that may be anything must be all ones or all zeros.
                let picks = self.picks(&instruction).into_iter().map(|pick| pick.unwrap_or((first, 0)));
                let picks: Vec<_> = picks.map(|(bits, lane)| Some((masks[usize::from(bits != first)], lane))).collect();
                self.gather(mask_type.vector(ty.lanes()), &picks)
            }
            _ => return None,
        };
        Some(self.with_mask(mask))
    }

    fn blend(&mut self, mask: Value, chosen: Value, other: Value) -> Value {
        let (ty, mask_type) = (self.ty(chosen), self.ty(mask));
        let ones = Some(integer::mask(ty.element_bits()));
        let (opcode, kept, inverts) = match [chosen, other].map(|side| self.function.as_splat(side)) {
            [_, Some(0)] => (And, chosen, false),
            [Some(0), _] => (And, other, true),
            [all, _] if all == ones => (Or, other, false),
            [_, all] if all == ones => (Or, chosen, true),
            _ => return self.emit(Instruction::new(Select, ty, &[mask, chosen, other])),
        };
        let (mask, kept) = (if inverts { self.complement(mask) } else { mask }, self.cast(Bitcast, kept, mask_type));
        let result = self.binary(opcode, mask, kept);
        self.cast(Bitcast, result, ty)
    }

    /// For the extension of an integer with one bit for each lane: the `SignMask` that has those bits and no others.
    pub(super) fn as_extended_sign_mask(&self, extension: &Instruction) -> Option<Value> {
        let narrow = Some(&self.function[extension.slots[0]]).filter(|narrow| narrow.opcode == Truncate)?;
        let mask = &self.function[narrow.slots[0]];
        (mask.opcode == SignMask && self.ty(mask.slots[0]).lanes() <= narrow.ty.bits()).then_some(narrow.slots[0])
    }

    /// An integer with one bit for each lane, of which there are a power of two.
    fn bits_of_mask(&mut self, mask: Value) -> Value {
        let (ty, count) = (self.ty(mask), self.ty(mask).lanes());
        let result = Type::integer(count);
        if self.is_wide(ty)
            && let Some(bits) = self.try_emit(Instruction::new(SignMask, Type::I32, &[self.whole(mask)]))
        {
            return self.cast(Truncate, bits, result);
        }
        if is_halved(ty) && ty.element_bits() > 8 {
            let narrow = self.cast(Truncate, mask, compact_mask(ty));
            return self.bits_of_mask(narrow);
        }
        if is_halved(ty) {
            let [low, high] = self.halves(mask).map(|half| {
                let bits = self.bits_of_mask(half);
                self.cast(ZeroExtend, bits, result)
            });
            let high = self.with(ShiftLeft, high, u64::from(count / 2));
            return self.binary(Or, low, high);
        }
        let whole = self.pad(mask);
        if let Some(bits) = self.try_emit(Instruction::new(SignMask, Type::I32, &[whole])) {
            return self.cast(Truncate, bits, result);
        }
        let weights: Parts = (0..count).map(|lane| self.constant(ty.element(), 1 << (lane % 8))).collect();
        let weights = self.build_vector(ty, &weights);
        let mut weighed = self.binary(And, mask, weights);
        if count == 16 {
            let paired = self.shuffle(weighed, weighed, |lane| Some(lane / 2 + lane % 2 * 8));
            weighed = self.recast(paired, Type::I16.vector(8));
        }
        let sum = self.reduce(Add, weighed);
        self.cast(Truncate, sum, result)
    }

    /// For a comparison that asks whether any lane is set, or all are. It pays where gathering bits is dear.
    pub(super) fn test_whole_mask(&mut self, comparison: &Instruction) -> Option<Value> {
        let mask = *self.gathered_masks.get(&comparison.slots[0])?;
        let constant =
            self.function.as_constant(comparison.slots[1]).filter(|_| comparison.predicate().is_equality())?;
        let opcode =
            if constant == 0 { Or } else { (constant == integer::mask(self.ty(mask).lanes())).then_some(And)? };
        if self.has(SignMask, 0, Type::I32, Type::I8.vector(16)) {
            return None;
        }
        let holds = self.reduce_mask(opcode, mask);
        Some(self.with(Xor, holds, u64::from((opcode == Or) == (comparison.predicate() == Predicate::Equal))))
    }

    /// With `Or` or `And`.
    fn reduce_mask(&mut self, opcode: Opcode, mut mask: Value) -> Value {
        while is_halved(self.ty(mask)) {
            let [low, high] = self.halves(mask);
            mask = self.binary(opcode, low, high);
        }
        let bytes = self.cast(Bitcast, mask, Type::I8.vector(self.ty(mask).bytes()));
        let whole = self.pad(bytes);
        match self.try_emit(Instruction::new(SignMask, Type::I32, &[whole])) {
            Some(bits) => {
                let all = integer::mask(self.ty(bytes).lanes());
                let bits = if all == 0xffff { bits } else { self.with(And, bits, all) };
                let (predicate, limit) = if opcode == Or { (Predicate::NotEqual, 0) } else { (Predicate::Equal, all) };
                self.compare_with(predicate, bits, limit)
            }
            None => {
                let extreme = self.reduce(if opcode == Or { MaximumUnsigned } else { MinimumUnsigned }, bytes);
                self.cast(Truncate, extreme, Type::I1)
            }
        }
    }

    fn test_lanes(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        self.emit(Instruction::new(Compare, self.ty(left), &[left, right]).with_detail(predicate as u16))
    }

    /// A comparison of registers that the target lacks.
    pub(super) fn expand_comparison(&mut self, instruction: &Instruction) -> Value {
        use Predicate::*;
        let (ty, [left, right, _], predicate) = (instruction.ty, instruction.slots, instruction.predicate());
        let (constant, largest) = (self.function.as_splat(right), integer::mask(ty.element_bits()));
        if let Some(inverse) = self.try_emit(instruction.with_detail(predicate.inverse() as u16)) {
            return self.complement(inverse);
        }
        match (predicate, constant) {
            (SignedLess, Some(0)) if ty.element_bits() == 64 => {
                let words = self.recast(left, Type::I32.vector(4));
                let tops = self.shuffle(words, words, |lane| Some(lane | 1));
                let signs = self.sign_fill(tops);
                self.recast(signs, ty)
            }
            _ if ty.element_bits() == 64 && !self.has(Compare, SignedGreater as u16, ty, ty) => {
                let lane = |index: u32| {
                    let sides = [left, right].map(|side| self.lane(side, index));
                    let holds = self.compare(predicate, sides[0], sides[1]);
                    self.cast(SignExtend, holds, ty.element())
                };
                let lanes = [0, 1].map(lane);
                self.build_vector(ty, &lanes)
            }
            (UnsignedLess, Some(limit @ 1..)) if ty.element_bits() < 64 => {
                let limit = self.constant(ty, limit - 1);
                self.test_lanes(UnsignedLessOrEqual, left, limit)
            }
            (UnsignedGreater, Some(limit)) if ty.element_bits() < 64 && limit < largest => {
                let limit = self.constant(ty, limit + 1);
                self.test_lanes(UnsignedGreaterOrEqual, left, limit)
            }
            (UnsignedLess | UnsignedGreater, _) if ty.element_bits() < 64 => {
                let inverse = self.test_lanes(predicate.inverse(), left, right);
                self.complement(inverse)
            }
            (UnsignedLessOrEqual | UnsignedGreaterOrEqual, _) if ty.element_bits() < 64 => {
                let opcode = if predicate == UnsignedLessOrEqual { MinimumUnsigned } else { MaximumUnsigned };
                let extreme = self.binary(opcode, left, right);
                self.test_lanes(Equal, extreme, left)
            }
            _ => {
                let [left, right] = [left, right].map(|side| self.with(Xor, side, largest / 2 + 1));
                self.test_lanes(Predicate::ALL[predicate as usize + 4], left, right)
            }
        }
    }

    pub(super) fn expand_float_comparison(&mut self, instruction: &Instruction) -> Value {
        use FloatPredicate::*;
        let mut test = |predicate: FloatPredicate| self.emit(instruction.with_detail(predicate as u16));
        match instruction.float_predicate() {
            False => self.constant(instruction.ty, 0),
            predicate @ (NotEqual | Ordered) => {
                let [less, rest] = [Less, if predicate == Ordered { GreaterOrEqual } else { Greater }].map(test);
                self.binary(Or, less, rest)
            }
            predicate => {
                let inverse = test(predicate.inverse());
                self.complement(inverse)
            }
        }
    }
}
