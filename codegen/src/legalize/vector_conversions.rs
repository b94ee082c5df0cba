//! Conversions that change the width of lanes, in steps that double or halve it.
//!
//! Between registers, a conversion to wider lanes reads the low half, and one to narrower lanes fills the low half.
//! Integers are narrowed by `Pack`.

use super::Legalizer;
use super::long_vectors::{is_halved, register_for};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Instruction, Opcode, Type, Value};

impl Legalizer<'_> {
    pub(super) fn convert_vector(&mut self, instruction: &Instruction) -> Option<Value> {
        let (opcode, ty, source) = (instruction.opcode, instruction.ty, instruction.slots[0]);
        (Truncate as u8..=UnsignedToFloat as u8).contains(&(opcode as u8)).then_some(())?;
        let input = self.ty(source);
        let (register, input_register) = register_for(ty).zip(register_for(input))?;
        let (from, to) = (input.element_bits(), ty.element_bits());
        let by_way_of = |this: &mut Self, first: Opcode, bits: u32, second: Opcode| {
            let middle = this.cast(first, source, ty.with_element(Type::integer(bits)));
            Some(this.cast(second, middle, ty))
        };
        let extension = if opcode == SignedToFloat { SignExtend } else { ZeroExtend };
        let whole = match opcode {
            _ if from == to => return None,
            Truncate | ZeroExtend | SignExtend if self.function.wide_bytes(source).is_some() => {
                let lanes: Vec<_> =
                    self.lanes(source).into_iter().map(|lane| self.cast(opcode, lane, ty.element())).collect();
                return Some(self.build_vector(ty, &lanes));
            }
            Truncate
                if from == 2 * to
                    && input.bits() == 128
                    && matches!(self.function[source].opcode, ZeroExtend | SignExtend) =>
            {
                self.function[source].slots[0]
            }
            Truncate if from > 2 * to => return by_way_of(self, opcode, from / 2, opcode),
            ZeroExtend | SignExtend if to > 2 * from => return by_way_of(self, opcode, 2 * from, opcode),
            SignedToFloat | UnsignedToFloat if from < 32 => return by_way_of(self, extension, 32, SignedToFloat),
            FloatToSigned | FloatToUnsigned if to < 32 => return by_way_of(self, FloatToSigned, 32, Truncate),
            _ if is_halved(ty) => return None,
            SignedToFloat | UnsignedToFloat if from < to && self.has(opcode, 0, register, Type::I64.vector(2)) => {
                return by_way_of(self, extension, to, opcode);
            }
            FloatToSigned | FloatToUnsigned
                if to < from && self.has(opcode, 0, Type::I64.vector(2), input_register) =>
            {
                return by_way_of(self, opcode, from, Truncate);
            }
            Truncate => {
                let halves =
                    if is_halved(input) { self.halves(source) } else { [source, self.function.undefined(input)] };
                let registers = halves.map(|half| self.pad(half));
                self.emit(Instruction::new(Pack, register, &registers))
            }
            _ if is_halved(input) => return None,
            _ => {
                let source = self.pad(source);
                self.try_emit(Instruction::new(opcode, register, &[source]))?
            }
        };
        Some(self.shorten(whole, ty))
    }
}
