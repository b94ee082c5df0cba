//! Shapes in the IR that every target looks for.

use super::Selection;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Opcode, Type, Value};

/// Constants that an address absorbs stay below this, so that a few of them and a place in the frame fit 32 bits.
const LARGEST_DISPLACEMENT: u64 = 1 << 24;

/// `base + (index << scale) + displacement`, still in terms of values.
#[derive(Clone, Copy)]
pub struct Sum {
    pub base: Value,
    pub index: Option<(Value, u8)>,
    pub displacement: i64,
}

/// An `i1` without the negations and freezes around it.
pub struct Test {
    pub value: Value,
    pub is_inverted: bool,
    /// Nothing but the instruction being selected needs it.
    pub is_exclusive: bool,
}

impl<Operation: Copy> Selection<'_, Operation> {
    pub fn small_constant(&self, value: Value) -> Option<i64> {
        self.function.as_signed_constant(value).filter(|constant| constant.unsigned_abs() < LARGEST_DISPLACEMENT)
    }

    pub fn constant_bytes(&self, value: Value) -> Option<SmallVec<[u8; 16]>> {
        let scalar = |bits: u64| SmallVec::from_slice(&bits.to_le_bytes()[..self.function[value].ty.bytes() as usize]);
        self.function
            .as_constant(value)
            .map(scalar)
            .or_else(|| self.function.wide_bytes(value).map(SmallVec::from_slice))
    }

    /// The operands of an `opcode` whose right side is a constant.
    pub fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
        let instruction = &self.function[value];
        (instruction.opcode == opcode)
            .then(|| Some((instruction.slots[0], self.function.as_constant(instruction.slots[1])?)))?
    }

    pub fn is_sum(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        matches!(instruction.opcode, Add | PointerAdd)
            || instruction.opcode == Or && instruction.flags.contains(Flags::DISJOINT)
    }

    /// The operand and amount of a shift left by at most `widest`, which can as well be done here.
    pub fn as_scaled(&self, value: Value, widest: u8) -> Option<(Value, u8)> {
        let by_factor = self.with_constant(value, Multiply).filter(|product| product.1.is_power_of_two());
        let (input, amount) =
            self.with_constant(value, ShiftLeft).or(by_factor.map(|(input, factor)| (input, factor.ilog2().into())))?;
        (amount <= widest.into() && self.is_nearby(value)).then_some((input, amount as u8))
    }

    /// Absorbs additions into one sum. `absorbs` decides for each, given whether it adds a constant.
    pub fn gather(&self, root: Value, absorbs: impl Fn(Value, bool) -> bool) -> Sum {
        let mut sum = Sum { base: root, index: None, displacement: 0 };
        for _ in 0..4 {
            let [mut left, mut right, _] = self.function[sum.base].slots;
            if !self.is_sum(sum.base) {
                break;
            }
            if let Some(constant) = self.small_constant(right).filter(|_| absorbs(sum.base, true)) {
                sum = Sum { base: left, displacement: sum.displacement + constant, ..sum };
            } else if sum.index.is_none() && absorbs(sum.base, false) {
                if self.as_scaled(left, 3).is_some() {
                    (left, right) = (right, left);
                }
                let (mut index, scale_log2) = self.as_scaled(right, 3).unwrap_or((right, 0));
                if self.is_sum(index)
                    && self.use_count(index) == 1
                    && self.is_nearby(index)
                    && let Some(constant) = self.small_constant(self.function[index].slots[1])
                {
                    sum.displacement += constant << scale_log2;
                    index = self.function[index].slots[0];
                }
                sum = Sum { base: left, index: Some((index, scale_log2)), ..sum };
            } else {
                break;
            }
        }
        sum
    }

    /// Whether an address should absorb this addition. One that is computed anyway is used as it is, unless that would
    /// only lengthen a dependency.
    pub fn belongs_in_address(&self, addition: Value, is_constant: bool) -> bool {
        let is_fixed = self.function[self.function[addition].slots[0]].opcode == StackSlot;
        let is_unshared = self.is_only_address(addition);
        let is_local = self.is_local(addition) && !self.feeds_phi(addition);
        if is_constant { is_fixed || is_unshared || is_local } else { is_unshared && self.is_nearby(addition) }
    }

    pub fn as_test(&self, value: Value) -> Test {
        let mut test = Test { value, is_inverted: false, is_exclusive: true };
        loop {
            test.is_exclusive &= self.use_count(test.value) == 1;
            let is_negation = self.with_constant(test.value, Xor).is_some_and(|negation| negation.1 == 1);
            if !is_negation && self.function[test.value].opcode != Freeze {
                return test;
            }
            test = Test {
                value: self.function[test.value].slots[0],
                is_inverted: test.is_inverted != is_negation,
                ..test
            };
        }
    }

    /// Looks through what cannot change the bits of a shift amount that the processor reads.
    pub fn shift_amount(&self, mut amount: Value, is_wide: bool) -> Value {
        let read = if is_wide { 63 } else { 31 };
        loop {
            let instruction = &self.function[amount];
            let is_transparent = match instruction.opcode {
                And => self.function.as_constant(instruction.slots[1]).is_some_and(|mask| mask & read == read),
                ZeroExtend | SignExtend => self.function[instruction.slots[0]].ty != Type::I1,
                _ => false,
            };
            if !is_transparent {
                return amount;
            }
            amount = instruction.slots[0];
        }
    }

    /// Whether the register that holds the value is zero above the value's width. Every target keeps these promises:
    /// it loads and masks with zero extension, and its 32-bit instructions clear the upper half.
    pub fn is_zero_extended(&self, value: Value, depth: u32) -> bool {
        let instruction = &self.function[value];
        match instruction.opcode {
            Load | ZeroExtend | Constant => true,
            And if self.function.as_constant(instruction.slots[1]).is_some() => true,
            Phi => {
                let inputs = self.function.operands(value);
                depth > 0
                    && inputs.len() <= 8
                    && inputs.iter().all(|&input| input == value || self.is_zero_extended(input, depth - 1))
            }
            Add | Subtract | Multiply | And | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
            | Select | SignExtend | CountLeadingZeros | CountTrailingZeros | CountOnes | ByteSwap | DivideUnsigned
            | RemainderUnsigned | SignMask => instruction.ty == Type::I32,
            _ => false,
        }
    }
}

/// The amount of a vector shift, if it is a constant and the same in every lane.
pub fn uniform_shift_amount(function: &thinweld_ir::Function, shift: Value) -> Option<u8> {
    let instruction = &function[shift];
    let mut amounts = function.wide_bytes(instruction.slots[1])?.chunks(instruction.ty.element().bytes() as usize);
    let first = amounts.next()?;
    amounts.all(|amount| amount == first).then_some(first[0] & (instruction.ty.element_bits() - 1) as u8)
}

/// Whether the lanes that an `ExtractLane`, `InsertLane` or `Shuffle` names are constants, and exist.
pub fn has_known_lanes(function: &thinweld_ir::Function, value: Value) -> bool {
    let operands = function.operands(value);
    let last = operands[operands.len() - 1];
    function.wide_bytes(last).is_some() && function[last].ty.is_vector()
        || function.as_constant(last).is_some_and(|index| index < function[operands[0]].ty.lanes().into())
}
