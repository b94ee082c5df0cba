//! Intrinsics of one processor that common code uses, in terms of portable instructions.

use super::Decoder;
use crate::{OrDamaged, damaged};
use anyhow::Result;
use thinweld_ir::{Opcode, Predicate, Type, Value};

#[derive(Clone, Copy)]
pub enum Operation {
    SignMask,

    /// Shifts each lane by one scalar amount, which may exceed the width.
    Shift(Opcode),
    /// Holds if this intrinsic holds for both halves.
    TestHalves(&'static str),
    /// Picks lanes of 32 bits from either half.
    Permute,
}

impl Operation {
    pub fn named(name: &str) -> Option<Operation> {
        let (family, operation) = name.strip_prefix("x86.")?.split_once('.')?;
        Some(match (family, operation.split('.').next()?) {
            ("sse" | "sse2" | "avx" | "avx2", "pmovmskb" | "movmsk") => Operation::SignMask,
            ("sse2" | "avx2", "pslli") => Operation::Shift(Opcode::ShiftLeft),
            ("sse2" | "avx2", "psrli") => Operation::Shift(Opcode::ShiftRightLogical),
            ("sse2" | "avx2", "psrai") => Operation::Shift(Opcode::ShiftRightArithmetic),
            ("avx", "ptestz") => Operation::TestHalves("x86.sse41.ptestz"),
            ("avx", "ptestc") => Operation::TestHalves("x86.sse41.ptestc"),
            ("avx2", "permd" | "permps") => Operation::Permute,
            _ => return None,
        })
    }
}

impl Decoder<'_> {
    /// `ty` is the type of the result.
    pub(super) fn processor_operation(&mut self, operation: Operation, arguments: &[Value], ty: Type) -> Result<Value> {
        ((8..=64).contains(&ty.element_bits()) && ty.bits() <= 256).or_damaged("the result is wrong")?;
        Ok(match (operation, arguments) {
            (Operation::SignMask, &[vector]) => {
                let source = self.function[vector].ty;
                let lanes = self.reinterpret(vector, source.with_element(Type::integer(source.element_bits())));
                self.operation(Opcode::SignMask, ty, &[lanes])
            }
            (Operation::Shift(opcode), &[vector, amount]) => self.shift_lanes(opcode, vector, amount),
            (Operation::TestHalves(name), &[left, right]) => {
                let results = [0, 2].map(|start| {
                    let halves =
                        [left, right].map(|whole| self.shuffle(Type::I64.vector(2), [whole; 2], |lane| start + lane));
                    self.target_intrinsic(name, ty, &halves)
                });
                self.operation(Opcode::And, ty, &results)
            }
            (Operation::Permute, &[table, indices]) => {
                let [low, high] = [0, 4].map(|start| {
                    let half = self.shuffle(ty, [table; 2], |lane| start + lane % 4);
                    self.target_intrinsic("x86.avx.vpermilvar.ps.256", ty, &[half, indices])
                });
                let is_high = self.with_constant(Opcode::ShiftLeft, indices, 29);
                self.target_intrinsic("x86.avx.blendv.ps.256", ty, &[low, high, is_high])
            }
            _ => return Err(damaged("the arguments are wrong")),
        })
    }

    fn shift_lanes(&mut self, opcode: Opcode, vector: Value, amount: Value) -> Value {
        let ty = self.function[vector].ty;
        let (width, zero) = (u64::from(ty.element_bits()), self.function.splat(ty, 0));
        let fills_with_sign = opcode == Opcode::ShiftRightArithmetic;
        match self.function.as_constant(amount) {
            Some(amount) if amount >= width && !fills_with_sign => return zero,
            Some(amount) => return self.with_constant(opcode, vector, amount.min(width - 1)),
            None => {}
        }
        let limited = self.with_constant(Opcode::MinimumUnsigned, amount, width - 1);
        let (lane, index) =
            (self.resize(limited, ty.element(), Opcode::ZeroExtend), self.function.constant(Type::I64, 0));
        let first = self.operation(Opcode::InsertLane, ty, &[zero, lane, index]);
        let amounts = self.shuffle(ty, [first, first], |_| 0);
        let shifted = self.operation(opcode, ty, &[vector, amounts]);
        if fills_with_sign {
            return shifted;
        }
        let is_within = self.compare(Predicate::Equal, limited, amount);
        self.operation(Opcode::Select, ty, &[is_within, shifted, zero])
    }

    pub(super) fn with_constant(&mut self, opcode: Opcode, value: Value, bits: u64) -> Value {
        let ty = self.function[value].ty;
        let constant = self.function.splat(ty, bits);
        self.operation(opcode, ty, &[value, constant])
    }

    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.function[value].ty == ty { value } else { self.operation(Opcode::Bitcast, ty, &[value]) }
    }

    pub(super) fn shuffle(&mut self, ty: Type, [first, second]: [Value; 2], source: impl Fn(u32) -> u32) -> Value {
        let lanes: Vec<u8> = (0..ty.lanes()).flat_map(|lane| source(lane).to_le_bytes()).collect();
        let mask = self.function.constant_from_bytes(ty.with_element(Type::I32), &lanes);
        self.operation(Opcode::Shuffle, ty, &[first, second, mask])
    }
}
