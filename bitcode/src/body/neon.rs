//! NEON intrinsics that common code uses, in terms of portable instructions.

use super::Decoder;
use super::values::Parts;
use crate::{OrDamaged, damaged};
use anyhow::Result;
use smallvec::smallvec;
use thinweld_ir::{Opcode, Type, Value, integer};

#[derive(Clone, Copy)]
pub enum Neon {
    Lanewise(Opcode),
    /// Loads this many vectors whose lanes alternate in memory.
    LoadInterleaved(u32),
    /// Shifts the second operand, and takes the bits that this leaves empty from the first.
    ShiftAndInsert(Opcode),
}

impl Neon {
    pub fn named(name: &str) -> Option<Neon> {
        Some(match name.strip_prefix("aarch64.neon.")? {
            name @ ("smin" | "smax" | "umin" | "umax" | "abs") => Neon::Lanewise(Opcode::from_name(name)?),
            "sqadd" => Neon::Lanewise(Opcode::AddSaturatingSigned),
            "uqadd" => Neon::Lanewise(Opcode::AddSaturatingUnsigned),
            "sqsub" => Neon::Lanewise(Opcode::SubtractSaturatingSigned),
            "uqsub" => Neon::Lanewise(Opcode::SubtractSaturatingUnsigned),
            "ld2" => Neon::LoadInterleaved(2),
            "ld4" => Neon::LoadInterleaved(4),
            "vsli" => Neon::ShiftAndInsert(Opcode::ShiftLeft),
            "vsri" => Neon::ShiftAndInsert(Opcode::ShiftRightLogical),
            _ => return None,
        })
    }
}

impl Decoder<'_> {
    /// `ty` is the type of each result.
    pub(super) fn neon(&mut self, operation: Neon, arguments: &[Value], ty: Type) -> Result<Parts> {
        ((8..=64).contains(&ty.element_bits()) && ty.bits() <= 128).or_damaged("the result is wrong")?;
        Ok(match (operation, arguments) {
            (Neon::Lanewise(opcode), _) if opcode.operand_count() == Some(arguments.len()) => {
                smallvec![self.operation(opcode, ty, arguments)]
            }
            (Neon::LoadInterleaved(count), &[pointer]) => {
                let load = |index: u32| {
                    let offset = self.function.constant(Type::I64, (index * ty.bytes()).into());
                    let address = self.operation(Opcode::PointerAdd, Type::POINTER, &[pointer, offset]);
                    self.operation(Opcode::Load, ty, &[address])
                };
                let mut vectors: Parts = (0..count).map(load).collect();
                // Each round takes the even lanes of the whole and then the odd ones.
                for _ in 0..count.ilog2() {
                    let halves = (0..2).flat_map(|odd| vectors.chunks(2).map(move |pair| (odd, [pair[0], pair[1]])));
                    vectors = halves.map(|(odd, pair)| self.shuffle(ty, pair, |lane| 2 * lane + odd)).collect();
                }
                vectors
            }
            (Neon::ShiftAndInsert(opcode), &[kept, shifted, amount]) => {
                let (amount, bits) =
                    (self.function.as_constant(amount).or_damaged("an argument is not constant")?, ty.element_bits());
                if amount >= bits.into() {
                    return Ok(smallvec![kept]);
                }
                let filled =
                    if opcode == Opcode::ShiftLeft { u64::MAX << amount } else { integer::mask(bits) >> amount };
                let parts =
                    [self.with_constant(Opcode::And, kept, !filled), self.with_constant(opcode, shifted, amount)];
                smallvec![self.operation(Opcode::Or, ty, &parts)]
            }
            _ => return Err(damaged("the arguments are wrong")),
        })
    }
}
