//! Instruction selection.

mod call;
mod condition;
mod float;
mod integer;
mod intrinsics;
mod memory;
mod operands;
mod shuffles;
mod vector;
mod wide_vectors;
mod widths;
mod x87;

pub use wide_vectors::may_use_wide_registers;

use crate::Features;
use crate::operation::{Encoding, Form, Operation};
use crate::registers::*;
use thinweld_codegen::machine::Role;
use thinweld_codegen::selection::{Calls, InlineAssembly, Selection, Values};
use thinweld_ir::{Function, Math, Opcode, Type, Value};

pub struct Selector<'a, 'b> {
    function: &'b Function,
    out: &'a mut Selection<'b, Operation>,
    features: Features,
    /// The instruction being selected works on 256 bits.
    is_wide: bool,
}

/// The operand size for a type; an `i1` takes a byte.
fn size_of(ty: Type) -> u8 {
    ty.bytes() as u8
}

/// The operand size for arithmetic, which may disturb the bits above a narrow type.
fn wide_size_of(ty: Type) -> u8 {
    size_of(ty).max(4)
}

pub fn supports(function: &Function, value: Value, features: Features) -> bool {
    use Opcode::*;
    let instruction = &function[value];
    let (opcode, ty) = (instruction.opcode, instruction.ty);
    if features.wide_registers && wide_vectors::is_wide(function, value) && wide_vectors::is_refused(function, value) {
        return false;
    }
    if matches!(opcode, Phi | Freeze | Opaque) {
        return true;
    }
    let operands = function.operands(value);
    let input = operands.first().map_or(ty, |&first| function[first].ty);
    let is_unknown_float = |ty: Type| ty.is_float() && !matches!(ty, Type::F32 | Type::F64 | Type::F80);
    match opcode {
        Load | Store => {
            let moved = if opcode == Load { ty } else { function[operands[1]].ty };
            !is_unknown_float(moved)
        }
        Bitcast if ty.bits() == 16 => ty.is_word() != input.is_word(),
        _ if is_unknown_float(ty) || is_unknown_float(input) => false,
        Intrinsic => intrinsics::supports(function, value),
        MultiplyAdd | FusedMultiplyAdd => features.fma && ty != Type::F80,
        _ if ty.is_vector() || input.is_vector() => vector::supports(function, value, features),
        Add | Subtract | Multiply | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | Compare => input != Type::I1,
        DivideUnsigned | DivideSigned | RemainderUnsigned | RemainderSigned | CountLeadingZeros
        | CountTrailingZeros => ty.bits() >= 32,
        MultiplyHighUnsigned | MultiplyHighSigned => ty.bits() == 64,
        CountOnes => features.popcnt && ty.bits() >= 32,
        ByteSwap => ty.bits() >= 16,
        WithOverflow => input.bits() >= 32,
        FunnelShiftLeft | FunnelShiftRight => ty.bits() >= 32 || ty.bits() >= 8 && operands[0] == operands[1],
        FloatToSigned => ty.bits() >= 32,
        SignedToFloat => input.bits() >= 32,
        MathUnary if input == Type::F80 => matches!(instruction.math(), Math::Absolute | Math::SquareRoot),
        MathUnary => instruction.math() as u8 <= Math::NearbyInteger as u8,
        MathBinary => ty != Type::F80 && matches!(instruction.math(), Math::CopySign | Math::Minimum | Math::Maximum),

        MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned | Absolute | BitReverse | FloatClass => false,
        AddSaturatingSigned | AddSaturatingUnsigned | SubtractSaturatingSigned | SubtractSaturatingUnsigned => false,
        FloatToUnsigned | UnsignedToFloat | FloatToSignedSaturating | FloatToUnsignedSaturating => false,
        Coroutine => false,
        _ => true,
    }
}

impl<'a, 'b> Selector<'a, 'b> {
    pub fn new(out: &'a mut Selection<'b, Operation>, features: Features) -> Self {
        Selector { function: out.function, out, features, is_wide: false }
    }

    pub fn select(&mut self, value: Value) {
        use Opcode::*;
        let instruction = &self.function[value];
        let (opcode, ty, first) = (instruction.opcode, instruction.ty, instruction.slots[0]);
        self.is_wide = self.out.has_wide_values && wide_vectors::is_wide(self.function, value);
        match opcode {
            Call | Invoke if self.function[self.function.operands(value)[0]].opcode == Assembly => {
                self.inline_assembly(value)
            }
            Call | Invoke => self.call(value),
            Return => self.leave(value),
            Branch => self.branch(first),
            Switch => self.jump_table(first),
            IndirectJump => {
                let target = self.source(first, true);
                self.emit(Operation::pseudo(Form::IndirectJump), &[], &target);
            }
            Trap if instruction.detail != 0 => self.bare(Encoding::new(0, 0, 0xcc)),
            Trap | Unreachable => self.out.emit(Operation::new(Form::Trap, Encoding::new(0, 1, 0x0b)), &[]),
            LandingPad => self.land(value, [RAX, RDX]),
            Store if self.store_from_lane(value) => {}
            Load | Store | AtomicUpdate | CompareExchange | Fence | Prefetch => self.access_memory(value),
            DynamicAllocate | StackSave | StackRestore | FrameAddress | ReturnAddress | ThreadLocalAddress => {
                self.find_storage(value)
            }
            VariadicStart => self.start_variadic(first),

            Freeze | Opaque | PointerToInteger | IntegerToPointer => self.same_as(value, first),
            Bitcast => self.reinterpret(value, first),
            Intrinsic => self.intrinsic(value),
            MultiplyAdd | FusedMultiplyAdd => self.multiply_add(value),
            Select if self.function[first].ty.is_vector() => self.vector(value),
            Select => self.choose(value),
            WithOverflow => self.overflow(value),
            _ if ty.is_vector() || self.function[first].ty.is_vector() => self.vector(value),
            Compare | FloatCompare => self.materialise(value),
            _ if ty == Type::F80 || self.function[first].ty == Type::F80 => self.extended_float(value),
            _ if ty.is_float() || self.function[first].ty.is_float() => self.float(value),
            _ => self.integer(value),
        }
    }

    fn jump_table(&mut self, index: Value) {
        let (start, target, index) =
            (self.out.temporary(Type::I64), self.out.temporary(Type::I64), self.register(index));
        let operation = Operation::pseudo(Form::JumpTable(self.out.jump_table()));
        self.out.emit(operation, &[Role::DefineEarly.of(start), Role::Define.of(target), Role::Use.of(index)]);
    }
}
