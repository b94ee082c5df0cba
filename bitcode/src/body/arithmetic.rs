//! Instructions that only compute.

use super::Decoder;
use super::values::{Parts, ValueType};
use crate::bitstream::Fields;
use crate::constants::cast;
use crate::{OrDamaged, damaged, unsupported};
use anyhow::Result;
use std::cmp::Ordering;
use std::ops::Range;
use thinweld_ir::{Flags, Instruction, Math, Opcode, Type, Value};

/// The lowest bit is an old way to say all of them, which nothing writes any more.
pub fn float_flags(bits: u64) -> Flags {
    Flags::from_bits_retain(bits as u8 & !1)
}

fn wrap_flags(bits: u64) -> Flags {
    Flags::from_bits_retain(bits as u8 & 3)
}

fn flag_if(bits: u64, flag: Flags) -> Flags {
    if bits & 1 != 0 { flag } else { Flags::empty() }
}

#[inline]
pub fn binary(operation: u64, ty: Type, operands: [Value; 2], bits: u64) -> Result<Instruction> {
    use Opcode::*;
    let (opcode, flags) = match (operation, ty.element().is_float()) {
        (0, false) => (Add, wrap_flags(bits)),
        (1, false) => (Subtract, wrap_flags(bits)),
        (2, false) => (Multiply, wrap_flags(bits)),
        (3, false) => (DivideUnsigned, flag_if(bits, Flags::EXACT)),
        (4, false) => (DivideSigned, flag_if(bits, Flags::EXACT)),
        (5, false) => (RemainderUnsigned, Flags::empty()),
        (6, false) => (RemainderSigned, Flags::empty()),
        (7, false) => (ShiftLeft, wrap_flags(bits)),
        (8, false) => (ShiftRightLogical, flag_if(bits, Flags::EXACT)),
        (9, false) => (ShiftRightArithmetic, flag_if(bits, Flags::EXACT)),
        (10, false) => (And, Flags::empty()),
        (11, false) => (Or, flag_if(bits, Flags::DISJOINT)),
        (12, false) => (Xor, Flags::empty()),
        (0, true) => (FloatAdd, float_flags(bits)),
        (1, true) => (FloatSubtract, float_flags(bits)),
        (2, true) => (FloatMultiply, float_flags(bits)),
        (4, true) => (FloatDivide, float_flags(bits)),
        (6, true) => (MathBinary, float_flags(bits)),
        _ => return Err(unsupported(format_args!("the unknown binary operation {operation}"))),
    };
    let detail = if opcode == MathBinary { Math::Remainder as u16 } else { 0 };
    Ok(Instruction::new(opcode, ty, &operands).with_flags(flags).with_detail(detail))
}

impl Decoder<'_> {
    pub(super) fn binary_record(&mut self, mut fields: Fields) -> Result<()> {
        let left = self.read_scalar(&mut fields)?;
        let ty = self.function[left].ty;
        let right = self.read_scalar_of(&mut fields, ty)?;
        self.define_new(binary(fields.next()?, ty, [left, right], fields.or_zero())?)
    }

    pub(super) fn negate_record(&mut self, mut fields: Fields) -> Result<()> {
        let operand = self.read_scalar(&mut fields)?;
        (fields.next()? == 0).or_damaged("a unary operation is unknown")?;
        let instruction = Instruction::new(Opcode::FloatNegate, self.function[operand].ty, &[operand]);
        self.define_new(instruction.with_flags(float_flags(fields.or_zero())))
    }

    pub(super) fn compare_record(&mut self, mut fields: Fields) -> Result<()> {
        let left = self.read_scalar(&mut fields)?;
        let ty = self.function[left].ty;
        let right = self.read_scalar_of(&mut fields, ty)?;
        self.define_new(self.comparison(fields.next()?, left, right, fields.or_zero())?)
    }

    pub(super) fn comparison(&self, predicate: u64, left: Value, right: Value, bits: u64) -> Result<Instruction> {
        let ty = self.function[left].ty;
        let (opcode, detail, flags) = match predicate {
            predicate @ 0..16 => (Opcode::FloatCompare, predicate, float_flags(bits)),
            predicate @ 32..42 => (Opcode::Compare, predicate - 32, Flags::empty()),
            _ => return Err(damaged("a predicate is unknown")),
        };
        let instruction = Instruction::new(opcode, ty.with_element(Type::I1), &[left, right]);
        Ok(instruction.with_detail(detail as u16).with_flags(flags))
    }

    pub(super) fn cast_record(&mut self, mut fields: Fields) -> Result<()> {
        let operand = self.read_scalar(&mut fields)?;
        let ty = self.scalar_type(self.read_type(&mut fields)?)?;
        let value = self.cast(fields.next()?, operand, ty, fields.or_zero())?;
        self.define(value)
    }

    pub(super) fn cast(&mut self, operation: u64, operand: Value, ty: Type, bits: u64) -> Result<Value> {
        use Opcode::*;
        let (opcode, flags) = match operation.try_into().unwrap_or(u8::MAX) {
            cast::TRUNCATE => (Truncate, wrap_flags(bits)),
            1 => (ZeroExtend, flag_if(bits, Flags::NON_NEGATIVE)),
            2 => (SignExtend, Flags::empty()),
            3 => (FloatToUnsigned, Flags::empty()),
            4 => (FloatToSigned, Flags::empty()),
            5 => (UnsignedToFloat, flag_if(bits, Flags::NON_NEGATIVE)),
            6 => (SignedToFloat, Flags::empty()),
            7 | 8 if let Some(converted) = self.convert_halves(operand, ty) => return Ok(converted),
            7 => (FloatTruncate, float_flags(bits)),
            8 => (FloatExtend, float_flags(bits)),
            cast::TO_INTEGER | cast::TO_ADDRESS => {
                let word = self.operation(PointerToInteger, ty.with_element(Type::I64), &[operand]);
                return Ok(self.resize(word, ty, ZeroExtend));
            }
            cast::TO_POINTER => {
                let word = self.resize(operand, ty.with_element(Type::I64), ZeroExtend);
                return Ok(self.operation(IntegerToPointer, ty, &[word]));
            }
            cast::BITS if self.function[operand].ty == ty => return Ok(operand),
            cast::BITS => (Bitcast, Flags::empty()),
            _ => return Err(unsupported(format_args!("the cast {operation}"))),
        };
        Ok(self.emit(Instruction::new(opcode, ty, &[operand]).with_flags(flags)))
    }

    /// Cuts an integer to `ty`, or widens it with `extension`.
    pub(super) fn resize(&mut self, value: Value, ty: Type, extension: Opcode) -> Value {
        match (self.function[value].ty.bits().cmp(&ty.bits()), self.function.as_constant(value)) {
            (Ordering::Equal, _) => value,
            (_, Some(bits)) if extension == Opcode::ZeroExtend => self.function.splat(ty, bits),
            (Ordering::Less, _) => self.operation(extension, ty, &[value]),
            (Ordering::Greater, _) => self.operation(Opcode::Truncate, ty, &[value]),
        }
    }

    pub(super) fn select_record(&mut self, mut fields: Fields) -> Result<()> {
        let chosen = self.operand(&mut fields)?;
        let otherwise = self.operand_of(&mut fields, chosen.ty)?;
        let condition = self.read_scalar(&mut fields)?;
        let flags = float_flags(fields.or_zero());
        let mut parts = self.parts(chosen)?;
        for (part, otherwise) in parts.iter_mut().zip(self.parts(otherwise)?) {
            let select = Instruction::new(Opcode::Select, self.function[*part].ty, &[condition, *part, otherwise]);
            *part = self.emit(select.with_flags(flags));
        }
        self.define_parts(chosen.ty, &parts)
    }

    pub(super) fn freeze_record(&mut self, mut fields: Fields) -> Result<()> {
        let operand = self.operand(&mut fields)?;
        let mut parts = self.parts(operand)?;
        for part in &mut parts {
            *part = self.operation(Opcode::Freeze, self.function[*part].ty, &[*part]);
        }
        self.define_parts(operand.ty, &parts)
    }

    /// `extractelement`, `insertelement` and `shufflevector`.
    pub(super) fn lane_record(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        let vector = self.read_scalar(&mut fields)?;
        let ty = self.function[vector].ty;
        let instruction = match code {
            6 => Instruction::new(Opcode::ExtractLane, ty.element(), &[vector, self.read_scalar(&mut fields)?]),
            7 => {
                let lane = self.read_scalar_of(&mut fields, ty.element())?;
                Instruction::new(Opcode::InsertLane, ty, &[vector, lane, self.read_scalar(&mut fields)?])
            }
            _ => {
                let (other, mut mask) = (self.read_scalar_of(&mut fields, ty)?, self.read_scalar(&mut fields)?);
                let shape = self.function[mask].ty;
                if self.function[mask].opcode == Opcode::Undefined {
                    mask = self.function.splat(shape, u64::MAX);
                }
                Instruction::new(Opcode::Shuffle, shape.with_element(ty.element()), &[vector, other, mask])
            }
        };
        self.define_new(instruction)
    }

    /// The type of the member that `indices` lead to, and which of the aggregate's scalars are its.
    fn member(&self, aggregate: ValueType, indices: &[u64]) -> Result<(ValueType, Range<usize>)> {
        let ValueType::Other(mut ty) = aggregate else { return Err(damaged("a scalar stands in for an aggregate")) };
        let mut start = 0;
        for &index in indices {
            let member = self.types.member(ty, index)?;
            start += member.first_leaf as usize;
            ty = member.ty;
        }
        Ok((self.value_type(ty), start..start + self.types[ty].leaf_count as usize))
    }

    pub(super) fn extract_record(&mut self, mut fields: Fields) -> Result<()> {
        let aggregate = self.operand(&mut fields)?;
        let parts = self.parts(aggregate)?;
        let (ty, range) = self.member(aggregate.ty, fields.0)?;
        self.define_parts(ty, &parts[range])
    }

    pub(super) fn insert_record(&mut self, mut fields: Fields) -> Result<()> {
        let (aggregate, member) = (self.operand(&mut fields)?, self.operand(&mut fields)?);
        let mut parts: Parts = self.parts(aggregate)?;
        let (ty, range) = self.member(aggregate.ty, fields.0)?;
        (ty == member.ty).or_damaged("an operand has the wrong type")?;
        parts[range].copy_from_slice(&self.parts(member)?);
        self.define_parts(aggregate.ty, &parts)
    }

    /// The results of an instruction that gives a tuple.
    pub(super) fn project(&mut self, tuple: Value, types: impl IntoIterator<Item = Type>) -> Parts {
        let project = |(ty, index)| self.emit(Instruction::new(Opcode::Project, ty, &[tuple]).with_detail(index));
        types.into_iter().zip(0..).map(project).collect()
    }
}
