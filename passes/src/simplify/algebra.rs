//! Rules for arithmetic, casts and selects on scalars. A rewritten instruction drops its promises about wrapping.

use super::Outcome::{self, Becomes, Same};
use super::Simplifier;
use thinweld_ir::Opcode::*;
use thinweld_ir::integer::mask;
use thinweld_ir::{Flags, Instruction, Opcode, Type, Value};

impl Simplifier<'_> {
    pub(super) fn rewrite(&mut self, value: Value) -> Option<Outcome> {
        let instruction = self.function[value];
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        match opcode {
            Select => self.rewrite_select(ty, first, second, third),
            _ if ty.is_vector() => None,
            Compare => self.rewrite_compare(&instruction),
            PointerAdd => self.rewrite_address(&instruction),
            Truncate | ZeroExtend | SignExtend | Bitcast | PointerToInteger | IntegerToPointer | Freeze => {
                self.rewrite_cast(opcode, ty, first)
            }
            _ if !ty.is_integer()
                || opcode.operand_count() != Some(2)
                || opcode == FloatCompare
                || opcode == ExtractLane =>
            {
                None
            }
            _ if opcode.is_commutative() && self.function.as_constant(first).is_some() => {
                Some(Becomes(Instruction { slots: [second, first, third], ..instruction }))
            }
            _ => match self.function.as_constant(second) {
                Some(constant) => self.rewrite_with_constant(opcode, first, constant),
                None => self.rewrite_binary(opcode, first, second),
            },
        }
    }

    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> Outcome {
        Same(self.function.splat(ty, bits))
    }

    pub(super) fn with_constant(&mut self, opcode: Opcode, left: Value, right: u64) -> Instruction {
        let ty = self.function[left].ty;
        Instruction::new(
            opcode,
            ty,
            &[left, self.function.constant(if opcode == PointerAdd { Type::I64 } else { ty }, right)],
        )
    }

    fn rewrite_with_constant(&mut self, opcode: Opcode, left: Value, constant: u64) -> Option<Outcome> {
        let ty = self.function[left].ty;
        let (ones, width) = (mask(ty.bits()), u64::from(ty.bits()));
        let is_shift = matches!(opcode, ShiftLeft | ShiftRightLogical | ShiftRightArithmetic);
        let is_undefined = self.function[left].opcode == Undefined;
        let (opcode, left, constant) = match (opcode, constant) {
            (Add | Subtract | Or | Xor, 0) | (Multiply | DivideUnsigned, 1) => return Some(Same(left)),
            (_, 0) if is_shift => return Some(Same(left)),
            (Multiply | And | MinimumUnsigned, 0) | (RemainderUnsigned | RemainderSigned, 1) => {
                return Some(self.constant(ty, 0));
            }
            (DivideSigned, 1) => return Some(Same(left)),
            _ if is_undefined && (is_shift || opcode == And) => return Some(self.constant(ty, 0)),
            _ if is_shift && constant >= width => return Some(self.constant(ty, 0)),
            (Subtract, _) => (Add, left, constant.wrapping_neg()),
            (Multiply, _) if constant.is_power_of_two() => (ShiftLeft, left, constant.ilog2().into()),
            (DivideUnsigned, _) if constant.is_power_of_two() => (ShiftRightLogical, left, constant.ilog2().into()),
            (RemainderUnsigned, _) if constant.is_power_of_two() => (And, left, constant - 1),
            (Or, _) if constant == ones => return Some(self.constant(ty, ones)),
            (Xor, 1) if self.function[left].opcode == Compare => {
                let comparison = self.function[left];
                return Some(Becomes(comparison.with_detail(comparison.predicate().inverse() as u16)));
            }
            _ => match (opcode, self.function.with_constant(left, opcode)) {
                (Add, Some((inner, other))) => (Add, inner, other.wrapping_add(constant)),
                (Multiply, Some((inner, other))) => (Multiply, inner, other.wrapping_mul(constant)),
                (And, Some((inner, other))) => (And, inner, other & constant),
                (Or, Some((inner, other))) => (Or, inner, other | constant),
                (Xor, Some((inner, other))) => (Xor, inner, other ^ constant),
                (ShiftRightArithmetic, Some((inner, other))) if other < width => {
                    (opcode, inner, (other + constant).min(width - 1))
                }
                (ShiftLeft | ShiftRightLogical, Some((inner, other))) if other < width => {
                    (opcode, inner, other + constant)
                }
                _ => return self.rewrite_by_bits(opcode, left, constant),
            },
        };
        Some(Becomes(self.with_constant(opcode, left, constant)))
    }

    /// Rules that rest on bits known to be zero, many of which undo the packing of fields into one integer.
    fn rewrite_by_bits(&mut self, opcode: Opcode, left: Value, constant: u64) -> Option<Outcome> {
        let ty = self.function[left].ty;
        let read = match opcode {
            And => constant,
            ShiftRightLogical => mask(ty.bits()) << constant,
            ShiftRightArithmetic | DivideSigned | RemainderSigned
                if self.possible_bits(left) >> (ty.bits() - 1) == 0 =>
            {
                let unsigned = match opcode {
                    ShiftRightArithmetic => ShiftRightLogical,
                    _ if constant >> (ty.bits() - 1) != 0 => return None,
                    DivideSigned => DivideUnsigned,
                    _ => RemainderUnsigned,
                };
                return Some(Becomes(self.with_constant(unsigned, left, constant)));
            }
            _ => return None,
        };
        let possible = self.possible_bits(left);
        if possible & read == 0 {
            return Some(self.constant(ty, 0));
        }
        if opcode == And && possible & !constant == 0 {
            return Some(Same(left));
        }
        if let Some((inner, _)) = self
            .function
            .with_constant(left, ShiftLeft)
            .filter(|shift| opcode == ShiftRightLogical && shift.1 == constant)
        {
            return Some(Becomes(self.with_constant(And, inner, mask(ty.bits()) >> constant)));
        }
        let relevant = self.relevant_part(left, read)?;
        Some(Becomes(self.with_constant(opcode, relevant, constant)))
    }

    /// An operand that has the same `read` bits as the value.
    fn relevant_part(&self, value: Value, read: u64) -> Option<Value> {
        let [first, second, _] = self.function[value].slots;
        let read = read & mask(self.function[value].ty.bits());
        match self.function[value].opcode {
            Or | Xor if self.possible_bits(second) & read == 0 => Some(first),
            Or | Xor if self.possible_bits(first) & read == 0 => Some(second),
            And if self.function.as_constant(second).is_some_and(|kept| read & !kept == 0) => Some(first),
            _ => None,
        }
    }

    fn rewrite_binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Option<Outcome> {
        let (ty, inner) = (self.function[left].ty, self.function[left]);
        match opcode {
            Subtract | Xor if left == right => Some(self.constant(ty, 0)),
            And | Or | MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned if left == right => {
                Some(Same(left))
            }
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic if self.function.as_constant(left) == Some(0) => {
                Some(Same(left))
            }
            Subtract if inner.opcode == Add && inner.slots[0] == right => Some(Same(inner.slots[1])),
            Subtract if inner.opcode == Add && inner.slots[1] == right => Some(Same(inner.slots[0])),
            Add if inner.opcode == Subtract && inner.slots[1] == right => Some(Same(inner.slots[0])),
            Subtract if inner.opcode == PointerToInteger && self.function[right].opcode == PointerToInteger => {
                let (end, start) = (&self.function[inner.slots[0]], self.function[right].slots[0]);
                (end.opcode == PointerAdd && end.slots[0] == start).then_some(Same(end.slots[1]))
            }
            _ => None,
        }
    }

    fn rewrite_address(&mut self, instruction: &Instruction) -> Option<Outcome> {
        let [base, offset, _] = instruction.slots;
        let constant = self.function.as_constant(offset)?;
        if constant == 0 {
            return Some(Same(base));
        }
        if let Some((symbol, start)) = self.function.as_symbol(base) {
            return Some(Same(self.function.symbol_address(symbol, start.wrapping_add(constant as i64))));
        }
        let (inner, earlier) = self.function.with_constant(base, PointerAdd)?;
        let flags = instruction.flags & self.function[base].flags & Flags::IN_BOUNDS;
        Some(Becomes(self.with_constant(PointerAdd, inner, earlier.wrapping_add(constant)).with_flags(flags)))
    }

    fn rewrite_cast(&mut self, opcode: Opcode, ty: Type, input: Value) -> Option<Outcome> {
        let inner = self.function[input];
        let source = inner.slots[0];
        let from_source = |opcode: Opcode| match self.function[source].ty {
            same if same == ty => Same(source),
            wider if wider.bits() > ty.bits() => Becomes(Instruction::new(Truncate, ty, &[source])),
            _ => Becomes(Instruction::new(opcode, ty, &[source])),
        };
        Some(match (opcode, inner.opcode) {
            (Freeze | ZeroExtend | SignExtend, Undefined) => self.constant(ty, 0),
            (_, Undefined) => Same(self.function.undefined(ty)),
            (Freeze, Freeze | Symbol | StackSlot) => Same(input),
            (Bitcast, _) if inner.ty == ty => Same(input),
            (Bitcast, Bitcast) => from_source(Bitcast),
            (PointerToInteger, IntegerToPointer) | (IntegerToPointer, PointerToInteger) => Same(source),
            (Truncate, Truncate | ZeroExtend | SignExtend)
            | (SignExtend, SignExtend)
            | (ZeroExtend | SignExtend, ZeroExtend) => from_source(inner.opcode),
            (ZeroExtend, Truncate) if self.function[source].ty == ty && ty.is_word() => {
                Becomes(self.with_constant(And, source, mask(inner.ty.bits())))
            }
            (SignExtend, _) if inner.ty.is_word() && self.possible_bits(input) >> (inner.ty.bits() - 1) == 0 => {
                Becomes(Instruction::new(ZeroExtend, ty, &[input]))
            }
            (Truncate, _) if inner.ty.is_word() => {
                Becomes(Instruction::new(Truncate, ty, &[self.relevant_part(input, mask(ty.bits()))?]))
            }
            _ => return None,
        })
    }

    fn rewrite_select(&mut self, ty: Type, condition: Value, chosen: Value, other: Value) -> Option<Outcome> {
        if let Some(holds) = self.function.as_constant(condition) {
            return Some(Same(if holds != 0 { chosen } else { other }));
        }
        if let Some(negated) = self.as_not(condition) {
            return Some(Becomes(Instruction::new(Select, ty, &[negated, other, chosen])));
        }
        let as_number = |condition: Value| {
            if ty == Type::I1 { Same(condition) } else { Becomes(Instruction::new(ZeroExtend, ty, &[condition])) }
        };
        match (self.function.as_constant(chosen), self.function.as_constant(other)) {
            _ if chosen == other => Some(Same(chosen)),
            (Some(_), _) if self.function[other].opcode == Undefined => Some(Same(chosen)),
            (_, Some(_)) if self.function[chosen].opcode == Undefined => Some(Same(other)),
            (Some(1), Some(0)) if ty.is_integer() => Some(as_number(condition)),
            (Some(0), Some(1)) if ty.is_integer() => {
                let negation = self.with_constant(Xor, condition, 1);
                Some(as_number(self.make(negation)))
            }
            _ => None,
        }
    }
}
