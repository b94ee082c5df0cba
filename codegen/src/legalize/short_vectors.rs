//! A vector that is narrower than a register lives in the low lanes of one. The spare lanes hold anything.

use super::long_vectors::register_for;
use super::{Legalizer, is_legal};
use crate::selection::{SHORT_INPUT, SHORT_RESULT};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Instruction, Ordering, Type, Value};

/// For a short vector, the legal type with the same element.
pub fn padded_type(ty: Type) -> Option<Type> {
    register_for(ty).filter(|_| ty.bits() < 128)
}

/// The offsets and types of the accesses that cover a short vector. Floats go straight to vector registers.
fn pieces(ty: Type) -> impl Iterator<Item = (u32, Type)> {
    let present =
        [Type::F64, Type::F32, Type::I16, Type::I8].into_iter().filter(move |piece| ty.bytes() & piece.bytes() != 0);
    present.map(move |piece| (ty.bytes() & !(2 * piece.bytes() - 1), piece))
}

fn filled_with(element: Type) -> Type {
    element.vector(128 / element.bits())
}

impl Legalizer<'_> {
    /// The low lanes of `whole`, as a `ty`.
    pub(super) fn shorten(&mut self, whole: Value, ty: Type) -> Value {
        if is_legal(ty) { whole } else { self.join(ty, [whole]) }
    }

    /// The register of a short or legal vector.
    pub(super) fn pad(&mut self, value: Value) -> Value {
        if is_legal(self.ty(value)) { value } else { self.split(value)[0] }
    }

    /// A bit cast between legal vectors, which keeps constants recognisable.
    pub(super) fn recast(&mut self, value: Value, ty: Type) -> Value {
        let instruction = self.function[value];
        match (instruction.opcode, self.function.wide_bytes(value).map(<[u8]>::to_vec)) {
            (_, Some(bytes)) => self.function.constant_from_bytes(ty, &bytes),
            (Undefined, _) => self.function.undefined(ty),
            (Bitcast, _) => self.cast(Bitcast, instruction.slots[0], ty),
            _ => self.cast(Bitcast, value, ty),
        }
    }

    /// Puts a scalar into a register of any lane type, at an offset in bytes.
    fn put_piece(&mut self, whole: Value, piece: Value, offset: u32) -> Value {
        let lanes = self.recast(whole, filled_with(self.ty(piece)));
        let filled = self.insert(lanes, piece, offset / self.ty(piece).bytes());
        self.recast(filled, self.ty(whole))
    }

    fn take_piece(&mut self, vector: Value, ty: Type, offset: u32) -> Value {
        let whole = self.pad(vector);
        let lanes = self.recast(whole, filled_with(ty));
        self.lane(lanes, offset / ty.bytes())
    }

    pub(super) fn lower_short_vector(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let (opcode, ty, [first, second, _]) = (instruction.opcode, instruction.ty, instruction.slots);
        let input = self.ty(*self.function.operands(value).first()?);
        let is_lane = |ty: Type| !ty.is_vector() && ty.bits() < 128 && is_legal(filled_with(ty));
        let whole = match opcode {
            Load | Store if instruction.access().ordering != Ordering::NotAtomic => return None,
            Load => pieces(ty).fold(self.function.undefined(padded_type(ty)?), |whole, (offset, piece)| {
                let piece = self.load(&instruction, piece, first, offset.into());
                self.put_piece(whole, piece, offset)
            }),
            Store => {
                padded_type(self.ty(second))?;
                return pieces(self.ty(second)).fold(None, |_, (offset, piece)| {
                    let piece = self.take_piece(second, piece, offset);
                    Some(self.store(&instruction, piece, first, offset.into()))
                });
            }
            Bitcast if is_lane(input) => {
                let undefined = self.function.undefined(padded_type(ty)?);
                self.put_piece(undefined, first, 0)
            }
            Bitcast if is_lane(ty) => return padded_type(input).map(|_| self.take_piece(first, ty, 0)),
            Bitcast => {
                let (to, _) = padded_type(ty).zip(padded_type(input))?;
                let whole = self.pad(first);
                self.recast(whole, to)
            }
            Intrinsic => {
                let mut widened =
                    Instruction { ty: padded_type(ty).unwrap_or(ty), flags: Flags::empty(), ..instruction };
                widened.flags.set(SHORT_RESULT, widened.ty != ty);
                widened.flags.set(SHORT_INPUT, padded_type(input).is_some());
                for slot in widened.slots.iter_mut() {
                    if !is_legal(self.ty(*slot)) {
                        *slot = register_for(self.ty(*slot)).and_then(|_| self.group(*slot))?;
                    }
                }
                self.try_emit(Some(widened).filter(|widened| is_legal(widened.ty))?)?
            }
            Shuffle | InsertLane | Project => return None,
            // Nothing that could trap in a spare lane.
            _ if opcode.is_pure() && !opcode.is_division() => {
                let mut widened = Instruction { ty: padded_type(ty)?, ..instruction };
                for slot in &mut widened.slots[..opcode.operand_count()?] {
                    if self.ty(*slot).is_vector() {
                        padded_type(self.ty(*slot)).filter(|register| register.lanes() == widened.ty.lanes())?;
                        *slot = self.pad(*slot);
                    }
                }
                self.try_emit(widened).or_else(|| self.expand_vector(&widened))?
            }
            _ => return None,
        };
        Some(self.shorten(whole, ty))
    }
}
