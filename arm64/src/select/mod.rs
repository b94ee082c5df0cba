//! Instruction selection.

mod call;
mod condition;
mod float;
mod fusions;
mod groups;
mod integer;
mod intrinsics;
mod memory;
mod pairs;
mod shuffles;
mod vector;
mod widths;

use crate::Arm64;
use crate::convention::{ISLAND, x};
use crate::encode::{FIELD_SHIFTS, ZERO};
use crate::operation::{Effect, Form, Operation};
use smallvec::SmallVec;
use thinweld_codegen::machine::{Operand, Register, Role};
use thinweld_codegen::selection::{Calls, InlineAssembly, Selection, Values};
use thinweld_ir::{Function, Math, Opcode, Type, Value};

pub struct Selector<'a, 'b> {
    function: &'b Function,
    out: &'a mut Selection<'b, Operation>,
    has_atomics: bool,
}

/// A source field: a register, or else zero.
type Source = Option<Register>;

pub fn supports(function: &Function, value: Value) -> bool {
    use Opcode::*;
    let (instruction, operands) = (&function[value], function.operands(value));
    let (opcode, ty) = (instruction.opcode, instruction.ty);
    let mut types = operands.iter().map(|&operand| function[operand].ty).chain([ty]);
    let input = types.clone().next().unwrap_or(ty);
    let has_constant = |index: usize| function.as_constant(operands[index]).is_some();
    match opcode {
        Phi | Freeze | Opaque => true,
        Coroutine => false,
        Bitcast if ty.bits() == 16 => ty.is_word() != input.is_word(),
        FloatExtend | FloatTruncate if [ty, input].contains(&Type::F16) => {
            [ty, input].iter().any(|other| matches!(*other, Type::F32 | Type::F64))
        }
        _ if types.any(|ty| ty.is_float() && !matches!(ty, Type::F32 | Type::F64)) => false,
        Load | Store | LoadFields | StoreFields | Group | CompareExchange | Project | Select => true,
        Intrinsic if function[operands[0]].opcode == Group => groups::as_look_up(function, value).is_some(),
        Intrinsic => intrinsics::supports(function, value),
        _ if ty.is_vector() || input.is_vector() => vector::supports(function, value),
        Add | Subtract | Multiply | ShiftLeft | Compare => input != Type::I1,
        ShiftRightLogical | ShiftRightArithmetic => ty.bits() >= 32 || ty != Type::I1 && has_constant(1),
        DivideUnsigned
        | DivideSigned
        | RemainderUnsigned
        | RemainderSigned
        | CountLeadingZeros
        | CountTrailingZeros
        | CountOnes
        | BitReverse
        | FloatToSigned
        | FloatToUnsigned
        | FloatToSignedSaturating
        | FloatToUnsignedSaturating => ty.bits() >= 32,
        SignedToFloat | UnsignedToFloat => input.bits() >= 32,
        MultiplyHighUnsigned | MultiplyHighSigned => ty.bits() == 64,
        ByteSwap => ty.bits() >= 16,
        WithOverflow => {
            input.bits() >= 32 && (instruction.overflow() as u8) < thinweld_ir::Overflow::MultiplySigned as u8
        }
        FunnelShiftLeft | FunnelShiftRight => ty.bits() >= 32 && (operands[0] == operands[1] || has_constant(2)),
        MathUnary => instruction.math() as u8 <= Math::Round as u8,
        MathBinary => matches!(instruction.math(), Math::CopySign | Math::Minimum | Math::Maximum),
        FloatClass | Absolute => false,
        _ => !(MinimumSigned as u8..=SubtractSaturatingUnsigned as u8).contains(&(opcode as u8)),
    }
}

impl<'a, 'b> Selector<'a, 'b> {
    pub fn new(out: &'a mut Selection<'b, Operation>, target: &Arm64) -> Self {
        Selector { function: out.function, out, has_atomics: target.has_atomics }
    }

    pub fn select(&mut self, value: Value) {
        use Opcode::*;
        let instruction = &self.function[value];
        let first = instruction.slots[0];
        match instruction.opcode {
            Call | Invoke if self.function[self.function.operands(value)[0]].opcode == Assembly => {
                self.inline_assembly(value)
            }
            Call | Invoke => self.call(value),
            Return => self.leave(value),
            LandingPad => self.land(value, [x(0), x(1)]),
            Branch => self.branch(first),
            opcode @ (Switch | IndirectJump) => {
                let operand = Role::Use.of(self.register(first));
                if opcode == Switch {
                    let operation = Form::JumpTable.with(self.out.jump_table());
                    self.out.emit(operation, &[operand, Role::DefineEarly.of(ISLAND)]);
                } else {
                    self.out.emit(Form::IndirectJump.with(0), &[operand]);
                }
            }
            Trap if instruction.detail != 0 => self.bare(0xd43e_0000),
            Trap | Unreachable => self.out.emit(Form::Trap.with(0xd420_0020), &[]),
            Store if self.store_from_lane(value) => {}
            Load | Store | AtomicUpdate | CompareExchange | Fence | Prefetch => self.access_memory(value),
            DynamicAllocate | StackSave | StackRestore | FrameAddress | ReturnAddress | VariadicStart => {
                self.use_stack(value)
            }
            Freeze | Opaque | PointerToInteger | IntegerToPointer | ThreadLocalAddress => self.same_as(value, first),
            Bitcast if instruction.ty.is_word() == self.function[first].ty.is_word() => self.same_as(value, first),
            Intrinsic if self.fuse(value).or_else(|| self.widening(value)).is_some() => {}
            Intrinsic if let Some(keeps) = groups::as_look_up(self.function, value) => {
                self.look_up_in_group(value, keeps)
            }
            Intrinsic => self.intrinsic(value),
            LoadFields | StoreFields => self.access_fields(value),
            Select if self.function[first].ty.is_vector() => self.vector(value),
            Select => self.choose(value),
            WithOverflow => self.overflow(value),
            opcode => match [instruction.ty, self.function[first].ty] {
                types if types.iter().any(|ty| ty.is_vector()) => self.vector(value),
                _ if matches!(opcode, Compare | FloatCompare) => self.materialise(value),
                types if types.iter().any(|ty| ty.is_float()) => self.float(value),
                _ => self.integer(value),
            },
        }
    }

    fn bare(&mut self, word: u32) {
        self.out.emit(Form::Fields { used: 0, effect: Effect::None }.with(word), &[]);
    }

    /// The first field is the destination's, and `sources` fill the rest in order.
    fn instruction(&mut self, mut word: u32, effect: Effect, first: Option<Operand>, sources: &[Source]) {
        let mut operands: SmallVec<[Operand; 4]> = first.into_iter().collect();
        let mut used = u8::from(first.is_some());
        for (field, source) in (1..).zip(sources) {
            operands.extend(source.map(|register| Role::Use.of(register)));
            used |= u8::from(source.is_some()) << field;
            word |= if source.is_some() { 0 } else { ZERO << FIELD_SHIFTS[field] };
        }
        self.out.emit(Form::Fields { used, effect }.with(word), &operands);
    }

    fn define(&mut self, word: u32, result: Register, sources: &[Source]) -> Register {
        self.instruction(word, Effect::None, Some(Role::Define.of(result)), sources);
        result
    }

    fn compute(&mut self, word: u32, ty: Type, sources: &[Source]) -> Register {
        let result = self.out.temporary(ty);
        self.define(word, result, sources)
    }

    /// For an instruction that keeps part of what its destination held.
    fn update(&mut self, word: u32, result: Register, start: Register, sources: &[Register]) -> Register {
        let leading = [Role::DefineEarly.of(result), Role::Tied.of(start)].into_iter();
        let operands: SmallVec<[Operand; 4]> =
            leading.chain(sources.iter().map(|&source| Role::Use.of(source))).collect();
        self.out.emit(Form::Tied.with(word), &operands);
        result
    }

    /// For a field in which register 31 is zero.
    fn source(&mut self, value: Value) -> Source {
        (!self.function[value].ty.is_word() || self.function.as_constant(value) != Some(0))
            .then(|| self.register(value))
    }

    /// All operands, in order.
    fn apply(&mut self, word: u32, value: Value) {
        let sources: SmallVec<[Source; 3]> =
            self.function.operands(value).iter().map(|&operand| self.source(operand)).collect();
        let result = self.out.register(value);
        self.define(word, result, &sources);
    }
}
