//! Writes a run of instructions, folding the trivial ones, for a pass to place or to throw away.

use crate::alias::Origin;
use crate::evaluate::evaluate;
use crate::linear::{Atom, Linear, Reading, Term};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Edge, Function, Instruction, Opcode, Predicate, Type, Value};

/// How far back an equal instruction is looked for.
const WINDOW: usize = 48;

pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub code: Vec<Value>,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        Builder { function, code: Vec::new() }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    pub fn add(&mut self, instruction: Instruction) -> Value {
        let is_pure = instruction.opcode.is_pure();
        let mut recent = self.code.iter().rev().take(if is_pure { WINDOW } else { 0 });
        if let Some(&same) = recent.find(|&&other| self.function[other] == instruction) {
            return same;
        }
        let value = self.function.create(instruction);
        match is_pure.then(|| evaluate(self.function, value, |operand| self.function.as_constant(operand))).flatten() {
            Some(bits) => self.function.constant(instruction.ty, bits),
            None => {
                self.code.push(value);
                value
            }
        }
    }

    pub fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.add(Instruction::new(opcode, ty, operands))
    }

    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        let is_zero = |value: Value| self.function.as_constant(value) == Some(0);
        match opcode {
            Add | Subtract | PointerAdd | ShiftLeft | ShiftRightLogical if is_zero(right) => left,
            Add if is_zero(left) => right,
            Multiply if is_zero(left) => left,
            Multiply if is_zero(right) => right,
            _ => self.emit(opcode, self.ty(left), &[left, right]),
        }
    }

    pub fn with(&mut self, opcode: Opcode, left: Value, right: i64) -> Value {
        let right = self.function.splat(if opcode == PointerAdd { Type::I64 } else { self.ty(left) }, right as u64);
        self.binary(opcode, left, right)
    }

    pub fn scaled(&mut self, value: Value, scale: i64) -> Value {
        match (scale as u64).is_power_of_two() && scale.trailing_zeros() < self.ty(value).bits() {
            true => self.with(ShiftLeft, value, scale.trailing_zeros().into()),
            false => self.with(Multiply, value, scale),
        }
    }

    /// Adds to an integer or a pointer.
    pub fn advanced(&mut self, value: Value, amount: Value) -> Value {
        self.binary(if self.ty(value) == Type::POINTER { PointerAdd } else { Add }, value, amount)
    }

    pub fn offset(&mut self, value: Value, amount: i64) -> Value {
        match self.function.as_symbol(value) {
            Some((symbol, start)) => self.function.symbol_address(symbol, start.wrapping_add(amount)),
            None => self.with(if self.ty(value) == Type::POINTER { PointerAdd } else { Add }, value, amount),
        }
    }

    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = self.ty(left).with_element(Type::I1);
        self.add(Instruction::new(Compare, ty, &[left, right]).with_detail(predicate as u16))
    }

    pub fn compare_with(&mut self, predicate: Predicate, left: Value, right: i64) -> Value {
        let right = self.function.constant(self.ty(left), right as u64);
        self.compare(predicate, left, right)
    }

    /// Cuts or extends an integer, or each lane of a vector.
    pub fn resized(&mut self, value: Value, bits: u32, is_signed: bool) -> Value {
        let ty = self.ty(value);
        let opcode = match bits.cmp(&ty.element_bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Less => Truncate,
            std::cmp::Ordering::Greater if is_signed => SignExtend,
            std::cmp::Ordering::Greater => ZeroExtend,
        };
        self.emit(opcode, ty.with_element(Type::integer(bits)), &[value])
    }

    /// Turns a pointer into an integer.
    pub fn as_number(&mut self, value: Value) -> Value {
        if self.ty(value) == Type::POINTER { self.emit(PointerToInteger, Type::I64, &[value]) } else { value }
    }

    fn origin(&mut self, atom: Atom) -> Value {
        match atom.origin {
            Origin::Value(value) => value,
            Origin::Symbol(symbol) => self.function.symbol_address(symbol, 0),
        }
    }

    fn atom(&mut self, atom: Atom, ty: Type) -> Value {
        let value = self.origin(atom);
        let value = self.as_number(value);
        self.resized(value, ty.bits(), atom.reading == Reading::Signed)
    }

    /// Computes a sum as an integer, or as a pointer into whatever its pointer term leads to.
    pub fn sum(&mut self, sum: &Linear, ty: Type) -> Value {
        let integer = Type::integer(ty.bits());
        let (mut base, mut total) = (None, self.function.constant(integer, 0));
        let (added, subtracted): (Vec<Term>, Vec<Term>) = sum.terms.iter().partition(|term| term.scale > 0);
        for term in added.into_iter().chain(subtracted) {
            let origin = self.origin(term.atom);
            if ty == Type::POINTER && self.ty(origin) == ty && term.scale == 1 && base.is_none() {
                base = Some(origin);
                continue;
            }
            let mut value = self.atom(term.atom, integer);
            if let Some(factor) = term.factor {
                let factor = self.atom(factor, integer);
                value = self.binary(Multiply, value, factor);
            }
            value = self.scaled(value, term.scale.wrapping_abs());
            total = self.binary(if term.scale > 0 { Add } else { Subtract }, total, value);
        }
        total = match base {
            Some(base) => self.binary(PointerAdd, base, total),
            None if ty == Type::POINTER => self.emit(IntegerToPointer, ty, &[total]),
            None => total,
        };
        self.offset(total, sum.constant)
    }

    /// Stands for a phi until its inputs are known.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        self.emit(Removed, ty, &[])
    }

    /// Moves what was written into a block, at a position.
    pub fn place_at(&mut self, block: Block, position: usize) {
        self.function[block].instructions.splice(position..position, self.code.drain(..));
    }

    /// The same, just before the block's terminator.
    pub fn place_last(&mut self, block: Block) {
        self.place_at(block, self.function[block].instructions.len() - 1);
    }

    /// Completes a block with what was written and a jump.
    pub fn jump(&mut self, block: Block, target: Block) {
        self.function[block].instructions.append(&mut self.code);
        self.function.append_jump(block, target);
    }

    /// Completes a block with what was written and a branch along weighted edges.
    pub fn branch(&mut self, block: Block, condition: Value, edges: [(Block, u32); 2]) {
        self.emit(Branch, Type::VOID, &[condition]);
        self.function[block].instructions.append(&mut self.code);
        self.function[block].successors = edges.map(|(target, weight)| Edge { target, weight }).into();
    }
}
