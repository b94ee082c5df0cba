//! Shapes in the IR that every target looks for.

use super::Selection;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::possible_bits;
use thinweld_ir::{Flags, ParameterFlags, Predicate, Type, Value};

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

    pub fn is_sum(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        matches!(instruction.opcode, Add | PointerAdd)
            || instruction.opcode == Or && instruction.flags.contains(Flags::DISJOINT)
    }

    /// The operand and amount of a shift left by at most `widest`, which can as well be done here.
    pub fn as_scaled(&self, value: Value, widest: u8) -> Option<(Value, u8)> {
        let by_factor = self.function.with_constant(value, Multiply).filter(|product| product.1.is_power_of_two());
        let (input, amount) = self
            .function
            .with_constant(value, ShiftLeft)
            .or(by_factor.map(|(input, factor)| (input, factor.ilog2().into())))?;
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
            let is_negation = self.function.with_constant(test.value, Xor).is_some_and(|negation| negation.1 == 1);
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

    /// Whether the register that holds the value is zero from the value's width up to 32 or 64 `bits`. Every target
    /// loads and masks with zero extension, and does narrow arithmetic with 32-bit instructions, which clear the rest.
    pub fn is_zero_extended(&self, value: Value, bits: u32) -> bool {
        self.is_clean(value, bits > 32, 3)
    }

    fn is_clean(&self, value: Value, is_wide: bool, depth: u32) -> bool {
        let (function, instruction) = (self.function, &self.function[value]);
        let (ty, [first, second, third]) = (instruction.ty, instruction.slots);
        // An immediate is sign-extended.
        let is_clean = |operand: Value| match function.as_signed_constant(operand) {
            Some(constant) => constant >= 0 || ty == Type::I1,
            None => depth > 0 && self.is_clean(operand, false, depth - 1),
        };
        let is_promised =
            |parameter: &thinweld_ir::Parameter| !is_wide && parameter.flags.contains(ParameterFlags::ZERO_EXTEND);
        let cannot_carry = || instruction.flags.contains(Flags::NO_UNSIGNED_WRAP) && is_clean(first);
        match instruction.opcode {
            Load | Constant => true,
            // It may be another name for its operand.
            ZeroExtend
                if is_wide
                    && ty != Type::I64
                    && matches!(function[first].opcode, Parameter | Call | Invoke | Phi | Truncate) =>
            {
                depth > 0 && self.is_clean(first, true, depth - 1)
            }
            ZeroExtend => true,
            _ if ty == Type::I32 && !is_wide => true,
            And if function.as_constant(second).is_some() => true,
            Phi => {
                let inputs = function.operands(value);
                depth > 1
                    && inputs.len() <= 8
                    && inputs.iter().all(|&input| input == value || self.is_clean(input, is_wide, depth - 2))
            }
            Add | Subtract | Multiply | And | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
            | Select | SignExtend | CountLeadingZeros | CountTrailingZeros | CountOnes | ByteSwap | DivideUnsigned
            | RemainderUnsigned | SignMask
                if ty == Type::I32 =>
            {
                true
            }
            Compare | FloatCompare | ShiftRightLogical | ExtractLane if self.fills_registers => true,
            Truncate if ty == Type::I1 => true,
            Truncate => {
                possible_bits(function, first) >> ty.bits() == 0
                    && depth > 0
                    && (function[first].ty == Type::I64 || self.is_clean(first, is_wide, depth - 1))
            }
            And => is_clean(first) || is_clean(second),
            Or | Xor => is_clean(first) && is_clean(second),
            Select => is_clean(second) && is_clean(third),
            Add | Subtract | Multiply => cannot_carry() && is_clean(second),
            ShiftLeft => cannot_carry(),
            Parameter => function.signature.parameters.get(instruction.payload(0) as usize).is_some_and(is_promised),
            Call | Invoke => {
                self.fills_registers
                    && function[function.operands(value)[0]].opcode != Assembly
                    && function.call_site(value).signature.results.iter().all(is_promised)
            }
            _ => false,
        }
    }
}

/// The same test against the next constant towards zero, as `x < 4` is `x <= 3`.
pub fn towards_zero(predicate: Predicate, constant: i64) -> Option<(Predicate, i64)> {
    use Predicate::*;
    let weaker = match predicate {
        UnsignedLess if constant > 0 => UnsignedLessOrEqual,
        UnsignedGreaterOrEqual if constant > 0 => UnsignedGreater,
        SignedLess if constant > 0 => SignedLessOrEqual,
        SignedGreaterOrEqual if constant > 0 => SignedGreater,
        _ => return None,
    };
    Some((weaker, constant - 1))
}

/// The amount of a vector shift, if it is a constant and the same in every lane.
pub fn uniform_shift_amount(function: &thinweld_ir::Function, shift: Value) -> Option<u8> {
    let instruction = &function[shift];
    function.as_splat(instruction.slots[1]).map(|amount| amount as u8 & (instruction.ty.element_bits() - 1) as u8)
}

/// Whether the lanes that an `ExtractLane`, `InsertLane` or `Shuffle` names are constants, and exist.
pub fn has_known_lanes(function: &thinweld_ir::Function, value: Value) -> bool {
    let operands = function.operands(value);
    let last = operands[operands.len() - 1];
    function.wide_bytes(last).is_some() && function[last].ty.is_vector()
        || function.as_constant(last).is_some_and(|index| index < function[operands[0]].ty.lanes().into())
}

/// Whether it is a conjunction, and its two sides.
pub fn as_logical(function: &thinweld_ir::Function, value: Value) -> Option<(bool, Value, Value)> {
    let [first, second, third] = function[value].slots;
    match function[value].opcode {
        And => Some((true, first, second)),
        Or => Some((false, first, second)),
        Select if function.as_constant(third) == Some(0) => Some((true, first, second)),
        Select if function.as_constant(second) == Some(1) => Some((false, first, third)),
        _ => None,
    }
}
