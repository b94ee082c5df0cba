//! `long double`. A value lives in an SSE register like any other, and visits the x87 stack only for one operation.

use super::Selector;
use super::operands::Input;
use crate::operation::*;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::Values;
use thinweld_ir::{Math, Opcode, Type, Value};

pub const SCRATCH_BYTES: u32 = 16;
pub const STORE_EXTENDED: Encoding = x87(0xdb, 7);
pub const LOAD_EXTENDED: Encoding = x87(0xdb, 5);

/// The second byte is an extension for a memory operand, and else the rest of the opcode.
const fn x87(opcode: u8, second: u8) -> Encoding {
    Encoding::new(0, 0, opcode).extended(second)
}

impl Selector<'_, '_> {
    fn scratch(&mut self) -> Input {
        let tables = self.out.tables();
        tables.scratch_bytes = tables.scratch_bytes.max(SCRATCH_BYTES);
        Input::at(Base::Scratch, 0)
    }

    pub(super) fn push_x87(&mut self, value: Value) {
        let (ty, register, scratch) = (self.function[value].ty, self.register(value), self.scratch());
        self.put(ty, register, &scratch);
        let encoding = match ty {
            Type::F32 => x87(0xd9, 0),
            Type::F64 => x87(0xdd, 0),
            Type::I32 => x87(0xdb, 0),
            Type::I64 => x87(0xdf, 5),
            _ => LOAD_EXTENDED,
        };
        self.emit(Operation::new(Form::Extended, encoding), &[], &scratch);
    }

    /// An integer is truncated.
    pub(super) fn pop_x87(&mut self, ty: Type, result: Register) {
        let encoding = match ty {
            Type::F32 => x87(0xd9, 3),
            Type::F64 => x87(0xdd, 3),
            Type::I32 => x87(0xdb, 1),
            Type::I64 => x87(0xdd, 1),
            _ => STORE_EXTENDED,
        };
        let scratch = self.scratch();
        self.emit(Operation::new(Form::Extended, encoding), &[], &scratch);
        self.unary(Encoding::load(ty), result, &scratch);
    }

    pub(super) fn extended_float(&mut self, value: Value) {
        let instruction = &self.function[value];
        self.function.operands(value).iter().for_each(|&operand| self.push_x87(operand));
        match instruction.opcode {
            Opcode::FloatAdd => self.bare(x87(0xde, 0xc1)),
            Opcode::FloatSubtract => self.bare(x87(0xde, 0xe9)),
            Opcode::FloatMultiply => self.bare(x87(0xde, 0xc9)),
            Opcode::FloatDivide => self.bare(x87(0xde, 0xf9)),
            Opcode::FloatNegate => self.bare(x87(0xd9, 0xe0)),
            Opcode::MathUnary => self.bare(x87(0xd9, if instruction.math() == Math::Absolute { 0xe1 } else { 0xfa })),
            Opcode::FloatExtend | Opcode::FloatTruncate | Opcode::SignedToFloat | Opcode::FloatToSigned => {}
            opcode => self.out.refuse(format!("`{}` on f80", opcode.name())),
        }
        let result = self.out.register(value);
        self.pop_x87(instruction.ty, result);
    }

    pub(super) fn compare_extended_floats(&mut self, left: Value, right: Value) {
        self.push_x87(right);
        self.push_x87(left);
        // Compare and pop, then pop the other.
        self.bare(x87(0xdf, 0xe9));
        self.bare(x87(0xdd, 0xd8));
    }
}
