//! Fixed-point arithmetic and saturating shifts, done exactly in integers of twice the width.

use super::Decoder;
use super::calls::Call;
use crate::unsupported;
use anyhow::Result;
use thinweld_ir::{Opcode, Predicate, Type, Value};

#[derive(Clone, Copy)]
pub struct FixedPoint {
    opcode: Opcode,
    is_signed: bool,
    saturates: bool,
}

impl FixedPoint {
    pub fn named(name: &str) -> Option<FixedPoint> {
        let (is_signed, operation) = (name.starts_with('s'), name.strip_prefix(['s', 'u'])?);
        let opcode = match operation {
            "mul.fix" | "mul.fix.sat" => Opcode::Multiply,
            "div.fix" | "div.fix.sat" => Opcode::DivideSigned,
            "shl.sat" => Opcode::ShiftLeft,
            _ => return None,
        };
        Some(FixedPoint { opcode, is_signed, saturates: operation.ends_with(".sat") })
    }
}

impl Decoder<'_> {
    /// Rounds down.
    pub(super) fn fixed_point(&mut self, operation: FixedPoint, call: &Call, ty: Type) -> Result<Value> {
        let FixedPoint { opcode, is_signed, saturates } = operation;
        let width = ty.element_bits();
        if !(1..=1024).contains(&width) {
            return Err(unsupported(format_args!("fixed-point arithmetic on {ty}")));
        }
        // One more bit lets unsigned numbers be treated as signed.
        let wide = ty.with_element(Type::integer(2 * width + 1));
        let arguments = self.arguments(call, 2)?;
        let extension = if is_signed { Opcode::SignExtend } else { Opcode::ZeroExtend };
        let [left, right] = [0, 1].map(|index| self.resize(arguments[index], wide, extension));
        let mut exact = match opcode {
            Opcode::ShiftLeft => self.operation(opcode, wide, &[left, right]),
            Opcode::Multiply => {
                let product = self.operation(opcode, wide, &[left, right]);
                self.with_constant(Opcode::ShiftRightArithmetic, product, self.immediate(call, 2)? as u64)
            }
            _ => {
                let scaled = self.with_constant(Opcode::ShiftLeft, left, self.immediate(call, 2)? as u64);
                let quotient = self.operation(opcode, wide, &[scaled, right]);
                let multiple = self.operation(Opcode::Multiply, wide, &[quotient, right]);
                let (signs, zero) = (self.operation(Opcode::Xor, wide, &[left, right]), self.function.splat(wide, 0));
                let tests = [
                    self.compare(Predicate::NotEqual, multiple, scaled),
                    self.compare(Predicate::SignedLess, signs, zero),
                ];
                let was_rounded_up = self.operation(Opcode::And, wide.with_element(Type::I1), &tests);
                let correction = self.resize(was_rounded_up, wide, Opcode::SignExtend);
                self.operation(Opcode::Add, wide, &[quotient, correction])
            }
        };
        if saturates {
            let [zero, one] = [0, 1].map(|bits| self.function.splat(wide, bits));
            let limit = self.with_constant(Opcode::ShiftLeft, one, u64::from(width - u32::from(is_signed)));
            let [least, most] =
                [[zero, limit], [limit, one]].map(|sides| self.operation(Opcode::Subtract, wide, &sides));
            exact = self.operation(Opcode::MaximumSigned, wide, &[exact, least]);
            exact = self.operation(Opcode::MinimumSigned, wide, &[exact, most]);
        }
        Ok(self.resize(exact, ty, extension))
    }
}
