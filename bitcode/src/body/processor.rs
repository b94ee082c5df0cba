//! Intrinsics of one processor that common code uses, in terms of portable instructions.

use super::Decoder;
use crate::{OrDamaged, damaged};
use anyhow::Result;
use thinweld_ir::{Opcode, Predicate, Type, Value};

#[derive(Clone, Copy)]
pub enum Operation {
    SignMask,
    /// Keeps as many low bits as the low byte of the second operand says.
    KeepLowBits,
    /// Shifts each lane by one scalar amount, which may exceed the width.
    Shift(Opcode),
    /// Joins two vectors of signed lanes into one of lanes half as wide, saturating.
    Pack {
        is_signed: bool,
    },
    /// Sums the products of each pair of neighbouring signed lanes.
    MultiplyAddPairs,
    /// Sums the distances of each eight unsigned bytes.
    SumOfDistances,
}

impl Operation {
    pub fn named(name: &str) -> Option<Operation> {
        Some(match name.strip_prefix("x86.")? {
            "sse2.pmovmskb.128" | "sse2.movmsk.pd" | "sse.movmsk.ps" => Operation::SignMask,
            "bmi.bzhi.32" | "bmi.bzhi.64" => Operation::KeepLowBits,
            "sse2.pslli.w" | "sse2.pslli.d" | "sse2.pslli.q" => Operation::Shift(Opcode::ShiftLeft),
            "sse2.psrli.w" | "sse2.psrli.d" | "sse2.psrli.q" => Operation::Shift(Opcode::ShiftRightLogical),
            "sse2.psrai.w" | "sse2.psrai.d" => Operation::Shift(Opcode::ShiftRightArithmetic),
            "sse2.packsswb.128" | "sse2.packssdw.128" => Operation::Pack { is_signed: true },
            "sse2.packuswb.128" | "sse41.packusdw" => Operation::Pack { is_signed: false },
            "sse2.pmadd.wd" => Operation::MultiplyAddPairs,
            "sse2.psad.bw" => Operation::SumOfDistances,
            _ => return None,
        })
    }
}

impl Decoder<'_> {
    /// `ty` is the type of the result.
    pub(super) fn processor_operation(&mut self, operation: Operation, arguments: &[Value], ty: Type) -> Result<Value> {
        (ty.element().is_integer() && (8..=64).contains(&ty.element_bits()) && ty.bits() <= 128)
            .or_damaged("the result is wrong")?;
        let bits = u64::from(ty.element_bits());
        Ok(match (operation, arguments) {
            (Operation::SignMask, &[vector]) => {
                let source = self.function[vector].ty;
                let lanes = self.reinterpret(vector, source.with_element(Type::integer(source.element_bits())));
                self.operation(Opcode::SignMask, ty, &[lanes])
            }
            (Operation::KeepLowBits, &[value, count]) => {
                let count = self.with_constant(Opcode::And, count, 0xff);
                let [ones, width] = [u64::MAX, bits].map(|bits| self.function.splat(ty, bits));
                let high = self.operation(Opcode::ShiftLeft, ty, &[ones, count]);
                let low = self.operation(Opcode::Xor, ty, &[high, ones]);
                let kept = self.operation(Opcode::And, ty, &[value, low]);
                let is_within = self.compare(Predicate::UnsignedLess, count, width);
                self.operation(Opcode::Select, ty, &[is_within, kept, value])
            }
            (Operation::Shift(opcode), &[vector, amount]) => self.shift_lanes(opcode, vector, amount),
            (Operation::Pack { is_signed }, &[low, high]) => {
                let largest = u64::MAX >> (64 - bits + u64::from(is_signed));
                let halves = [low, high].map(|half| {
                    let half = self.with_constant(Opcode::MinimumSigned, half, largest);
                    let half = self.with_constant(Opcode::MaximumSigned, half, if is_signed { !largest } else { 0 });
                    self.reinterpret(half, ty)
                });
                self.shuffle(ty, halves, |lane| lane * 2)
            }
            (Operation::MultiplyAddPairs, &[left, right]) => {
                let pairs = [left, right].map(|vector| self.reinterpret(vector, ty));
                let raised = pairs.map(|pair| self.with_constant(Opcode::ShiftLeft, pair, bits / 2));
                let products = [raised, pairs].map(|factors| {
                    let factors =
                        factors.map(|factor| self.with_constant(Opcode::ShiftRightArithmetic, factor, bits / 2));
                    self.operation(Opcode::Multiply, ty, &factors)
                });
                self.operation(Opcode::Add, ty, &products)
            }
            (Operation::SumOfDistances, &[left, right]) => {
                let bytes = self.function[left].ty;
                let extremes = [Opcode::MaximumUnsigned, Opcode::MinimumUnsigned];
                let extremes = extremes.map(|opcode| self.operation(opcode, bytes, &[left, right]));
                let distances = self.operation(Opcode::Subtract, bytes, &extremes);
                let mut sums = self.reinterpret(distances, ty);
                for (width, mask) in [(8, 0x00ff_00ff_00ff_00ff), (16, 0x0000_ffff_0000_ffff), (32, 0xffff_ffff)] {
                    let upper = self.with_constant(Opcode::ShiftRightLogical, sums, width);
                    let halves = [sums, upper].map(|half| self.with_constant(Opcode::And, half, mask));
                    sums = self.operation(Opcode::Add, ty, &halves);
                }
                sums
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

    fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.function[value].ty == ty { value } else { self.operation(Opcode::Bitcast, ty, &[value]) }
    }

    pub(super) fn shuffle(&mut self, ty: Type, [first, second]: [Value; 2], source: impl Fn(u32) -> u32) -> Value {
        let lanes: Vec<u8> = (0..ty.lanes()).flat_map(|lane| source(lane).to_le_bytes()).collect();
        let mask = self.function.constant_from_bytes(ty.with_element(Type::I32), &lanes);
        self.operation(Opcode::Shuffle, ty, &[first, second, mask])
    }
}
