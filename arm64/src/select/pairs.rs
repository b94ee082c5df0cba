//! Two accesses of neighbouring memory as one instruction. Loads meet at the earlier one, and stores at the later.

use super::Selector;
use crate::encode::*;
use crate::operation::{Base, Form};
use smallvec::SmallVec;
use thinweld_codegen::machine::{Operand, Role};
use thinweld_codegen::selection::{Sum, Values};
use thinweld_ir::{Opcode, Type, Value};

/// How many instructions may lie between the two.
const WINDOW: usize = 24;

#[derive(Clone, Copy)]
struct Place {
    base: Value,
    offset: i64,
    /// Of the register, where a zero is stored from an integer one.
    ty: Type,
}

impl Selector<'_, '_> {
    fn place_of(&self, access: Value) -> Option<Place> {
        let instruction = &self.function[access];
        let ty = match instruction.opcode {
            Opcode::Load => instruction.ty,
            Opcode::Store => self.stored_type(instruction.slots[1]),
            _ => return None,
        };
        let Sum { base, displacement, .. } = self.offset_from_base(instruction.slots[0]);
        instruction.is_plain_access().then_some(Place { base, offset: displacement, ty })
    }

    fn are_apart(&self, left: Place, right: Place) -> bool {
        let is_below = |low: Place, high: Place| low.offset + i64::from(low.ty.bytes()) <= high.offset;
        match [left, right].map(|place| self.function.as_slot(place.base)) {
            [Some(left), Some(right)] if left != right => true,
            _ => left.base == right.base && (is_below(left, right) || is_below(right, left)),
        }
    }

    fn find_partner(&self, access: Value) -> Option<Value> {
        let (function, opcode) = (self.function, self.function[access].opcode);
        let own = self.place_of(access).filter(|own| own.ty.bytes() >= 4 && function.as_symbol(own.base).is_none())?;
        let is_neighbour = |other: Place| {
            other.base == own.base
                && store(other.ty) == store(own.ty)
                && other.offset.abs_diff(own.offset) == own.ty.bytes().into()
                && (function.as_slot(own.base).is_some()
                    || pair(store(own.ty), own.offset.min(other.offset) as i32).is_some())
        };
        let is_partner = |other: Value| {
            function[other].opcode == opcode
                && self.out.partner(other).is_none()
                && self.place_of(other).is_some_and(is_neighbour)
        };
        let distance = self.out.earlier().take(WINDOW).position(is_partner)?;
        let partner = self.out.earlier().nth(distance)?;
        let moving = if opcode == Opcode::Load { own } else { self.place_of(partner)? };
        let may_pass = |other: Value| match function[other].opcode {
            Opcode::Load if opcode == Opcode::Load => function[other].is_plain_access(),
            Opcode::Load | Opcode::Store => self.place_of(other).is_some_and(|place| self.are_apart(place, moving)),
            other => other.is_pure(),
        };
        let mut between =
            self.out.earlier().take(distance).flat_map(|other| [Some(other), self.out.partner(other)]).flatten();
        between.all(may_pass).then_some(partner)
    }

    /// Says whether it has dealt with the load or store.
    pub(super) fn access_in_pair(&mut self, access: Value) -> bool {
        let is_load = self.function[access].opcode == Opcode::Load;
        let other = match self.out.partner(access) {
            Some(_) if !is_load => return true,
            Some(later) if !self.out.is_demanded(access) => {
                let result = self.out.register(later);
                self.load_into(load(self.function[later].ty), result, later);
                return true;
            }
            Some(later) => later,
            None => {
                let Some(earlier) = self.find_partner(access) else { return false };
                self.out.set_partner(earlier);
                if is_load {
                    return true;
                }
                earlier
            }
        };
        let [Some(own), Some(theirs)] = [access, other].map(|access| self.place_of(access)) else { return false };
        let (low, accesses) =
            if own.offset < theirs.offset { (own, [access, other]) } else { (theirs, [other, access]) };
        let moved = accesses.map(|access| match self.function[access].slots[1] {
            _ if is_load => Some(Role::Define.of(self.out.register(access))),
            stored if self.function.as_constant(stored) == Some(0) => None,
            stored => Some(Role::Use.of(self.register(stored))),
        });
        self.emit_pair(if is_load { load(low.ty) } else { store(low.ty) }, moved, low.base, low.offset);
        true
    }

    /// Sixteen bytes of zeros need no vector register.
    pub(super) fn clear_in_pair(&mut self, access: Value) -> bool {
        let is_zero = |bytes: &[u8]| bytes == [0; 16];
        let place = self
            .function
            .wide_bytes(self.function[access].slots[1])
            .filter(|bytes| is_zero(bytes))
            .and(self.place_of(access));
        let Some(Place { base, offset, .. }) = place else { return false };
        let fits = self.function.as_symbol(base).is_none() && pair(store(Type::I64), offset as i32).is_some();
        if fits {
            self.emit_pair(store(Type::I64), [None; 2], base, offset);
        }
        fits
    }

    fn emit_pair(&mut self, word: u32, moved: [Option<Operand>; 2], base: Value, offset: i64) {
        let mut operands: SmallVec<[Operand; 3]> = moved.into_iter().flatten().collect();
        let slot = self.function.as_slot(base).inspect(|&slot| self.out.use_slot(slot));
        operands.extend(slot.is_none().then(|| Role::Use.of(self.register(base))));
        let (base, is_zero) = (slot.map_or(Base::Register, Base::Slot), moved.map(|operand| operand.is_none()));
        self.out.emit(Form::Pair { base, offset: offset as i32, is_zero }.with(word), &operands);
    }
}
