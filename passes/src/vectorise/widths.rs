//! How few bits are enough to compute an integer. C widens everything to `int`, and narrow lanes are many times cheaper.

use crate::induction::SimpleLoop;
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Value};

#[derive(Clone, Copy)]
pub struct Width {
    /// The bounds of the value, read as signed.
    low: i128,
    high: i128,
    /// Lanes of this size hold the value and what it is computed from.
    pub bits: u32,
}

impl Width {
    fn any(bits: u32) -> Width {
        Width { low: -1 << (bits - 1), high: (1 << (bits - 1)) - 1, bits }
    }

    /// Of at least `least` bits.
    fn between(low: i128, high: i128, least: u32) -> Width {
        let holds =
            |&bits: &u32| if low < 0 { low >= -1 << (bits - 1) && high < 1 << (bits - 1) } else { high < 1 << bits };
        Width { low, high, bits: [8, 16, 32, 64].into_iter().find(holds).unwrap_or(128).max(least) }
    }

    /// Whether narrow lanes stand for the value by sign extension.
    pub fn is_signed(self) -> bool {
        self.low < 0
    }

    /// A multiplier and a shift that divide each such value by a constant within 32 bits.
    pub fn reciprocal(self, divisor: i64) -> Option<(i64, i64)> {
        let divisor = Some(i128::from(divisor)).filter(|&divisor| divisor > 0 && !self.is_signed())?;
        (0..32).find_map(|shift| {
            let multiplier = (1 << shift) / divisor + 1;
            let is_exact = (multiplier * divisor - (1 << shift)) * self.high < 1 << shift;
            (is_exact && multiplier * self.high < 1 << 32).then_some((multiplier as i64, shift))
        })
    }

    /// The bounds of a value of so many bits, read as unsigned.
    pub fn as_unsigned(self, bits: u32) -> Width {
        if self.is_signed() { Width::between(0, (1 << bits) - 1, 8) } else { self }
    }

    pub fn union(self, other: Width) -> Width {
        Width::between(self.low.min(other.low), self.high.max(other.high), self.bits.max(other.bits))
    }
}

pub struct Widths<'a> {
    shape: SimpleLoop<'a>,
    known: HashMap<Value, Width>,
}

impl<'a> Widths<'a> {
    pub fn new(shape: SimpleLoop<'a>) -> Self {
        Widths { shape, known: HashMap::new() }
    }

    /// For a scalar of at most 64 bits. Only an integer can need fewer bits than it has.
    pub fn of(&mut self, function: &Function, value: Value) -> Width {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let any = Width::any(function[value].ty.bits());
        let found = (function[value].ty.is_integer() && any.bits >= 8).then(|| self.find(function, value)).flatten();
        let width = found.filter(|width| any.low <= width.low && width.high <= any.high).unwrap_or(any);
        *self.known.entry(value).or_insert(Width { bits: width.bits.min(any.bits), ..width })
    }

    fn find(&mut self, function: &Function, value: Value) -> Option<Width> {
        if let Some(constant) = function.as_signed_constant(value) {
            return Some(Width::between(constant.into(), constant.into(), 8));
        }
        let (opcode, [first, second, third]) = (function[value].opcode, function[value].slots);
        let is_open = self.shape.varies(value) || matches!(opcode, ZeroExtend | SignExtend);
        (is_open && function.operands(value).iter().all(|&operand| function[operand].ty.is_word())).then_some(())?;
        if opcode == Phi && !self.shape.is_carried(function, value) {
            return function.operands(value).iter().map(|&input| self.of(function, input)).reduce(Width::union);
        }
        let left = opcode.is_pure().then(|| self.of(function, first))?;
        let amount = || function.as_constant(second).filter(|&amount| amount < function[value].ty.bits().into());
        let (low, high) = match opcode {
            ZeroExtend if left.is_signed() => return Some(left.as_unsigned(function[first].ty.bits())),
            ZeroExtend | SignExtend | Truncate | Freeze => (left.low, left.high),
            Absolute => (0, left.high.max(-left.low)),
            ShiftLeft => (left.low << amount()?, left.high << amount()?),
            ShiftRightLogical if left.is_signed() => (0, ((1 << function[first].ty.bits()) - 1) >> amount()?),
            ShiftRightLogical | ShiftRightArithmetic => (left.low >> amount()?, left.high >> amount()?),
            Select => return Some(self.of(function, second).union(self.of(function, third))),
            _ if opcode.operand_count() == Some(2) => return of_binary(opcode, left, self.of(function, second)),
            _ => return None,
        };
        Some(Width::between(low, high, left.bits))
    }
}

fn of_binary(opcode: thinweld_ir::Opcode, left: Width, right: Width) -> Option<Width> {
    let both = left.union(right);
    let (low, high) = match opcode {
        Add => (left.low + right.low, left.high + right.high),
        Subtract => (left.low - right.high, left.high - right.low),
        Multiply => {
            let products = [left.low * right.low, left.low * right.high, left.high * right.low, left.high * right.high];
            (products.into_iter().min()?, products.into_iter().max()?)
        }
        And | MinimumUnsigned => {
            (0, [left, right].iter().filter(|side| !side.is_signed()).map(|side| side.high).min()?)
        }
        Or | Xor if !both.is_signed() => (0, (both.high as u128 + 1).next_power_of_two() as i128 - 1),
        MinimumSigned => (both.low, left.high.min(right.high)),
        MaximumSigned => (left.low.max(right.low), both.high),
        MaximumUnsigned => (both.low, both.high),
        _ => return None,
    };
    Some(Width::between(low, high, left.bits.max(right.bits)))
}
