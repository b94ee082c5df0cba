//! Shorthand for the rules. It folds the identities that splitting constants and zero limbs would otherwise leave.

use super::Legalizer;
use std::sync::Arc;
use thinweld_ir::*;

impl Legalizer<'_> {
    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.splat(ty, bits)
    }

    /// Every lane repeats `byte`, cut to its width; then the top bit is flipped if `flips_sign`.
    pub(super) fn pattern(&mut self, ty: Type, byte: u8, flips_sign: bool) -> Value {
        let top_bit = (ty.element_bits() - 1) % 8;
        let mut lane = vec![byte; ty.element().bytes() as usize];
        if let Some(top) = lane.last_mut() {
            *top = *top & (u8::MAX >> (7 - top_bit)) ^ u8::from(flips_sign) << top_bit;
        }
        self.function.constant_from_bytes(ty, &lane.repeat(ty.lanes() as usize))
    }

    pub(super) fn all_ones(&mut self, ty: Type) -> Value {
        self.pattern(ty, 0xff, false)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        use Opcode::*;
        let ty = self.ty(left);
        match (opcode, self.function.as_constant(left), self.function.as_constant(right)) {
            (
                Add | Subtract | Or | Xor | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | PointerAdd,
                _,
                Some(0),
            ) => left,
            (And | Multiply | MultiplyHighUnsigned | ShiftLeft | ShiftRightLogical, Some(0), _) => left,
            (Add | Or | Xor, Some(0), _) | (And | Multiply | MultiplyHighUnsigned, _, Some(0)) => right,
            (And, _, Some(bits)) if bits == integer::mask(ty.bits()) => left,
            (And, Some(left), Some(right)) => self.constant(ty, left & right),
            (RemainderUnsigned, Some(left), Some(right @ 1..)) => self.constant(ty, left % right),
            (_, Some(_), None) if opcode.is_commutative() => self.emit(Instruction::new(opcode, ty, &[right, left])),
            _ => self.emit(Instruction::new(opcode, ty, &[left, right])),
        }
    }

    /// An operation whose right side is a constant.
    pub(super) fn with(&mut self, opcode: Opcode, left: Value, right: u64) -> Value {
        let right = self.constant(if opcode == Opcode::PointerAdd { Type::I64 } else { self.ty(left) }, right);
        self.binary(opcode, left, right)
    }

    pub(super) fn unary(&mut self, opcode: Opcode, operand: Value) -> Value {
        self.emit(Instruction::new(opcode, self.ty(operand), &[operand]))
    }

    pub(super) fn negate(&mut self, operand: Value) -> Value {
        let zero = self.constant(self.ty(operand), 0);
        self.binary(Opcode::Subtract, zero, operand)
    }

    pub(super) fn cast(&mut self, opcode: Opcode, operand: Value, ty: Type) -> Value {
        match (opcode, self.function.as_constant(operand)) {
            _ if self.ty(operand) == ty => operand,
            (Opcode::ZeroExtend | Opcode::Truncate, Some(bits)) => self.constant(ty, bits),
            (Opcode::SignExtend, Some(bits)) if ty.is_word() => {
                self.constant(ty, integer::sign_extend(bits, self.ty(operand).bits()) as u64)
            }
            _ => self.emit(Instruction::new(opcode, ty, &[operand])),
        }
    }

    /// Truncates, or extends with `extension`.
    pub(super) fn resize(&mut self, extension: Opcode, operand: Value, ty: Type) -> Value {
        let is_narrowing = ty.element_bits() < self.ty(operand).element_bits();
        self.cast(if is_narrowing { Opcode::Truncate } else { extension }, operand, ty)
    }

    pub(super) fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = self.ty(left).with_element(Type::I1);
        self.emit(Instruction::new(Opcode::Compare, ty, &[left, right]).with_detail(predicate as u16))
    }

    pub(super) fn compare_with(&mut self, predicate: Predicate, left: Value, right: u64) -> Value {
        let right = self.constant(self.ty(left), right);
        self.compare(predicate, left, right)
    }

    pub(super) fn compare_floats(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        self.emit(Instruction::new(Opcode::FloatCompare, Type::I1, &[left, right]).with_detail(predicate as u16))
    }

    pub(super) fn select(&mut self, condition: Value, chosen: Value, other: Value) -> Value {
        match self.function.as_constant(condition) {
            Some(0) => other,
            None if chosen != other => {
                self.emit(Instruction::new(Opcode::Select, self.ty(chosen), &[condition, chosen, other]))
            }
            _ => chosen,
        }
    }

    /// All ones if the operand is negative, and else zero.
    pub(super) fn sign_fill(&mut self, operand: Value) -> Value {
        self.with(Opcode::ShiftRightArithmetic, operand, u64::from(self.ty(operand).element_bits() - 1))
    }

    /// A load at an offset from the address of `model`, with its flags and no promise of alignment.
    pub(super) fn load(&mut self, model: &Instruction, ty: Type, address: Value, offset: u64) -> Value {
        let address = self.with(Opcode::PointerAdd, address, offset);
        self.emit(Instruction::new(Opcode::Load, ty, &[address]).with_flags(model.flags))
    }

    pub(super) fn store(&mut self, model: &Instruction, value: Value, address: Value, offset: u64) -> Value {
        let address = self.with(Opcode::PointerAdd, address, offset);
        self.emit(Instruction::new(Opcode::Store, Type::VOID, &[address, value]).with_flags(model.flags))
    }

    pub(super) fn call(&mut self, symbol: SymbolId, arguments: &[Value], result: Type) -> Value {
        let types: Vec<Type> = arguments.iter().map(|&argument| self.ty(argument)).collect();
        let results = if result == Type::VOID { &[][..] } else { &[result] };
        let site = CallSite::new(Arc::new(Signature::plain(&types, results)), Attributes::NO_UNWIND);
        let callee = self.function.symbol_address(symbol, 0);
        let call = self.function.call(Opcode::Call, site, callee, arguments);
        self.emit(call)
    }
}
