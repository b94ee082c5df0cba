//! LLVM's intrinsics: what each name means, and those that are one of our instructions or nothing at all.

use super::Decoder;
use super::calls::Call;
use super::coroutines::Coroutine;
use super::fixed_point::FixedPoint;
use super::lanes::Lanewise;
use super::machine_state::MachineState;
use super::neon::Neon;
use super::processor::Operation;
use super::strict_floats::Strict;
use super::templates::Template;
use super::values::{Operand, Parts};
use crate::{Global, GlobalKind, OrDamaged};
use anyhow::Result;
use smallvec::smallvec;
use thinweld_ir::{Access, Flags, Instruction, Math, Opcode, Overflow, Predicate, SymbolId, Type, Value, runtime};

#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// An opcode and its detail. The operands are the first arguments.
    Plain(Opcode, u16),
    /// Like `Plain`, and the second argument says whether zero gives poison.
    CountZeros(Opcode),
    WithOverflow(Overflow),
    Memory(Opcode),
    /// It may not become a call.
    InlineMemory(Opcode),
    Lifetime(Opcode),
    /// The argument is a constant for the detail.
    Frame(Opcode),
    Assume,
    Prefetch,
    ThreadLocal,
    /// Gives its first argument.
    Identity,
    /// Does nothing, and gives this constant if it has a result.
    Constant(u64),
    ObjectSize,
    ArcUse,
    Template(Template),
    UnalignedLoad,
    /// Stands for a call to this function of the Objective-C runtime.
    Arc(SymbolId),
    Expansion(Expansion),
    Coroutine(Coroutine),
    Strict(Strict),
    Lanewise(Lanewise),
    FixedPoint(FixedPoint),
    MachineState(MachineState),
    TypeTest,
    Debug {
        declares: bool,
    },
    CheckedLoad {
        is_relative: bool,
    },
    Neon(Neon),
    Processor(Operation),
    /// Of one processor. The code generator says whether it knows it.
    Target,
    Unknown,
}

/// Intrinsics that take several instructions.
#[derive(Clone, Copy)]
pub enum Expansion {
    PointerMask,
    /// From the stack pointer up to the latest `alloca`.
    DynamicAreaOffset,
    /// Gives -1, 0 or 1. The predicate is "greater".
    ThreeWay(Predicate),
    LoadRelative,
    /// An opcode and its detail, applied across the lanes.
    Reduce(Opcode, u16),
    /// A minimum or maximum that passes a NaN on and orders zeros.
    Extreme {
        is_maximum: bool,
    },
    IntegerPower,
    SplitExponent,
    SplitFraction,
    SineAndCosine,
    FillPattern,
    /// Of a vector, as `Extreme` finds it.
    ReduceExtreme {
        is_maximum: bool,
    },
    Canonicalise,
    HalfToBits,
    HalfFromBits,
    GetRounding,
    SetRounding,
}

/// Whether a piece of a name spells a type, such as `p0`, `i64` or `v4f32`.
fn is_type_suffix(piece: &str) -> bool {
    let rest = piece.strip_prefix("bf").or_else(|| piece.strip_prefix(['p', 'i', 'f', 'v', 'a']));
    rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// An intrinsic's name without `llvm.` and the types.
pub fn stem<'data>(global: &Global<'data>) -> Option<&'data str> {
    let mut name = str::from_utf8(global.name.strip_prefix(b"llvm.")?).unwrap_or_default();
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, last)| is_type_suffix(last)) {
        name = stem;
    }
    Some(name)
}

impl Intrinsic {
    pub fn of(global: &Global) -> Option<Intrinsic> {
        let name = stem(global).filter(|_| global.kind == GlobalKind::Function)?;
        let is_of_processor = name.starts_with("x86.") || name.starts_with("aarch64.");
        Some(Intrinsic::named(name).unwrap_or(if is_of_processor { Intrinsic::Target } else { Intrinsic::Unknown }))
    }

    pub fn runtime_symbol(self) -> Option<SymbolId> {
        if let Intrinsic::Arc(symbol) = self { Some(symbol) } else { None }
    }

    /// Whether it stays a call, which may unwind.
    pub fn is_call(self) -> bool {
        matches!(self, Intrinsic::Arc(_)) || matches!(self, Intrinsic::Coroutine(coroutine) if coroutine.is_call())
    }

    pub(super) fn named(name: &str) -> Option<Intrinsic> {
        use Intrinsic::*;
        let plain = |opcode| Plain(opcode, 0);
        Some(match name {
            "abs" => plain(Opcode::Absolute),
            "smin" | "smax" | "umin" | "umax" | "ctpop" | "bswap" | "bitreverse" | "fshl" | "fshr" | "fmuladd"
            | "fma" | "sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat" | "fptosi.sat" | "fptoui.sat" | "va_start"
            | "va_copy" => plain(Opcode::from_name(&name.replace('.', "_"))?),
            "get.dynamic.area.offset" => Expansion(self::Expansion::DynamicAreaOffset),
            "stacksave" | "stackaddress" => plain(Opcode::StackSave),
            "stackrestore" => plain(Opcode::StackRestore),
            "eh.typeid.for" => plain(Opcode::ExceptionTypeId),
            "trap" | "ubsantrap" => plain(Opcode::Trap),
            "debugtrap" => Plain(Opcode::Trap, 1),
            "is.fpclass" => plain(Opcode::FloatClass),
            "minnum" | "minimumnum" => math(Math::Minimum),
            "maxnum" | "maximumnum" => math(Math::Maximum),
            "exp10" => math(Math::Exponential10),
            // Code that is not `strictfp` runs in the default rounding mode.
            "roundeven" => math(Math::NearbyInteger),
            "ctlz" => CountZeros(Opcode::CountLeadingZeros),
            "cttz" => CountZeros(Opcode::CountTrailingZeros),
            "memcpy" => Memory(Opcode::MemoryCopy),
            "memcpy.inline" => InlineMemory(Opcode::MemoryCopy),
            "memmove" => Memory(Opcode::MemoryMove),
            "memset" => Memory(Opcode::MemorySet),
            "memset.inline" => InlineMemory(Opcode::MemorySet),
            "lifetime.start" => Lifetime(Opcode::LifetimeStart),
            "lifetime.end" => Lifetime(Opcode::LifetimeEnd),
            "frameaddress" => Frame(Opcode::FrameAddress),
            "returnaddress" => Frame(Opcode::ReturnAddress),
            "assume" => Assume,
            "prefetch" => Prefetch,
            "threadlocal.address" => ThreadLocal,
            "objectsize" => ObjectSize,
            "expect"
            | "expect.with.probability"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "ssa.copy"
            | "arithmetic.fence"
            | "annotation"
            | "ptr.annotation"
            | "objc.retainedObject"
            | "objc.unretainedObject"
            | "objc.unretainedPointer" => Identity,
            "is.constant"
            | "invariant.start"
            | "invariant.end"
            | "experimental.noalias.scope.decl"
            | "va_end"
            | "donothing"
            | "sideeffect"
            | "var.annotation"
            | "fake.use"
            | "pseudoprobe"
            | "x86.avx.vzeroupper"
            | "x86.avx.vzeroall"
            | "dbg.label" => Constant(0),
            "dbg.declare" | "dbg.value" | "dbg.assign" => Debug { declares: name == "dbg.declare" },
            "type.test" => TypeTest,
            "type.checked.load" | "type.checked.load.relative" => {
                CheckedLoad { is_relative: name.ends_with("relative") }
            }
            // The frame of a coroutine is always allocated.
            "coro.alloc" | "public.type.test" | "allow.runtime.check" | "allow.ubsan.check" => Constant(1),
            "objc.clang.arc.use" | "objc.clang.arc.noop.use" => ArcUse,
            "x86.sse3.ldu.dq" | "x86.avx.ldu.dq.256" => UnalignedLoad,
            _ if let Some(template) = self::Template::named(name) => Template(template),
            _ if name.starts_with("x86.") => Processor(Operation::named(name)?),
            _ if name.starts_with("aarch64.") => Neon(self::Neon::named(name)?),
            _ if let Some(name) = name.strip_prefix("coro.") => Coroutine(self::Coroutine::named(name)?),
            _ if let Some(name) = name.strip_prefix("experimental.constrained.") => Strict(self::Strict::named(name)?),
            _ if let Some(intrinsic) = self::Lanewise::named(name) => Lanewise(intrinsic),
            _ if let Some(intrinsic) = self::FixedPoint::named(name) => FixedPoint(intrinsic),
            _ if let Some(intrinsic) = self::MachineState::named(name) => MachineState(intrinsic),
            "objc.retain.autorelease" => Arc(runtime::OBJC_RETAIN_AUTORELEASE),
            _ if name.starts_with("objc.") => Arc(runtime::find(&name.replace('.', "_"))?),
            _ => match name.strip_suffix(".with.overflow") {
                Some(operation) => WithOverflow(Overflow::from_name(operation)?),
                None => Math::from_name(name).map(math).or_else(|| self::Expansion::named(name).map(Expansion))?,
            },
        })
    }
}

fn math(function: Math) -> Intrinsic {
    let is_binary = function as u8 >= Math::CopySign as u8;
    Intrinsic::Plain(if is_binary { Opcode::MathBinary } else { Opcode::MathUnary }, function as u16)
}

impl Expansion {
    fn named(name: &str) -> Option<Expansion> {
        Some(match name {
            "ptrmask" => Expansion::PointerMask,
            "scmp" => Expansion::ThreeWay(Predicate::SignedGreater),
            "ucmp" => Expansion::ThreeWay(Predicate::UnsignedGreater),
            "load.relative" => Expansion::LoadRelative,
            "minimum" | "maximum" => Expansion::Extreme { is_maximum: name == "maximum" },
            "vector.reduce.fminimum" => Expansion::ReduceExtreme { is_maximum: false },
            "vector.reduce.fmaximum" => Expansion::ReduceExtreme { is_maximum: true },
            "canonicalize" => Expansion::Canonicalise,
            "convert.to.fp16" => Expansion::HalfToBits,
            "convert.from.fp16" => Expansion::HalfFromBits,
            "get.rounding" | "flt.rounds" => Expansion::GetRounding,
            "set.rounding" => Expansion::SetRounding,
            "powi" => Expansion::IntegerPower,
            "frexp" => Expansion::SplitExponent,
            "modf" => Expansion::SplitFraction,
            "sincos" => Expansion::SineAndCosine,
            "experimental.memset.pattern" => Expansion::FillPattern,
            _ => match name.strip_prefix("vector.reduce.")? {
                "fmin" => Expansion::Reduce(Opcode::MathBinary, Math::Minimum as u16),
                "fmax" => Expansion::Reduce(Opcode::MathBinary, Math::Maximum as u16),
                operation => {
                    Expansion::Reduce(Opcode::from_name(operation).filter(|opcode| opcode.is_commutative())?, 0)
                }
            },
        })
    }
}

impl Call {
    fn argument(&self, index: usize) -> Result<Operand> {
        self.arguments.get(index).copied().or_damaged("an argument is missing")
    }
}

impl Decoder<'_> {
    /// The first `count` arguments.
    pub(super) fn arguments(&mut self, call: &Call, count: usize) -> Result<Parts> {
        (0..count).map(|index| self.scalar(call.argument(index)?)).collect()
    }

    pub(super) fn immediate(&self, call: &Call, index: usize) -> Result<i64> {
        self.constants().integer(call.argument(index)?.id).or_damaged("an argument is not constant")
    }

    /// Emits an intrinsic and gives its results.
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, call: &Call) -> Result<Parts> {
        let results = self.leaf_types(self.value_type(call.result))?;
        let ty = results.first().copied().unwrap_or(Type::VOID);
        let instruction = match intrinsic {
            Intrinsic::Plain(opcode, detail) => {
                let operands = self.arguments(call, opcode.operand_count().unwrap_or(0))?;
                let detail =
                    if opcode == Opcode::FloatClass { self.immediate(call, 1)? as u16 & 0x3ff } else { detail };
                Instruction::new(opcode, ty, &operands).with_detail(detail).with_flags(call.flags)
            }
            Intrinsic::CountZeros(opcode) => {
                let flags = if self.immediate(call, 1)? != 0 { Flags::ZERO_IS_POISON } else { Flags::empty() };
                Instruction::new(opcode, ty, &self.arguments(call, 1)?).with_flags(flags)
            }
            Intrinsic::WithOverflow(operation) => {
                let instruction = Instruction::new(Opcode::WithOverflow, Type::TUPLE, &self.arguments(call, 2)?);
                let tuple = self.emit(instruction.with_detail(operation as u16));
                return Ok(self.project(tuple, results));
            }
            Intrinsic::Memory(opcode) | Intrinsic::InlineMemory(opcode) => {
                let mut operands = self.arguments(call, 3)?;
                operands[2] = self.resize(operands[2], Type::I64, Opcode::ZeroExtend);
                let pointers = if opcode == Opcode::MemorySet { 1 } else { 2 };
                let access = Access::plain(self.argument_alignment(call, pointers)?);
                let flags = if self.immediate(call, 3)? != 0 { Flags::VOLATILE } else { Flags::empty() };
                let instruction =
                    Instruction::new(opcode, ty, &operands).with_detail(access.detail()).with_flags(flags);
                if matches!(intrinsic, Intrinsic::InlineMemory(_)) {
                    return self.in_short_pieces(instruction).map(|()| Parts::new());
                }
                instruction
            }
            Intrinsic::Lifetime(opcode) => {
                // Before LLVM 22, a size comes first.
                let address = self.scalar(call.argument(call.arguments.len().saturating_sub(1))?)?;
                if self.function[address].opcode != Opcode::StackSlot {
                    let is_no_slot =
                        matches!(self.function[address].opcode, Opcode::Undefined | Opcode::DynamicAllocate);
                    self.has_unclear_lifetimes |= !is_no_slot;
                    return Ok(Parts::new());
                }
                Instruction::new(opcode, ty, &[address])
            }
            Intrinsic::Frame(opcode) => Instruction::new(opcode, ty, &[]).with_detail(self.immediate(call, 0)? as u16),
            Intrinsic::Assume if self.immediate_is_set(call) => return Ok(Parts::new()),
            Intrinsic::Assume => Instruction::new(Opcode::Assume, ty, &self.arguments(call, 1)?),
            Intrinsic::Prefetch => {
                let detail = self.immediate(call, 2)? & 3 | (self.immediate(call, 1)? & 1) << 2;
                Instruction::new(Opcode::Prefetch, ty, &self.arguments(call, 1)?).with_detail(detail as u16)
            }
            Intrinsic::ThreadLocal => match self.constants().global(call.argument(0)?.id) {
                Some(global) => {
                    let descriptor = self.function.symbol_address(self.symbols[global], 0);
                    Instruction::new(Opcode::ThreadLocalAddress, ty, &[descriptor])
                }
                None => return self.arguments(call, 1),
            },
            Intrinsic::Identity => return self.parts(call.argument(0)?),
            Intrinsic::Constant(bits) => return Ok(results.iter().map(|&ty| self.function.splat(ty, bits)).collect()),
            Intrinsic::ObjectSize => {
                let wants_minimum = self.immediate(call, 1)? != 0;
                return Ok(results
                    .iter()
                    .map(|&ty| self.function.splat(ty, if wants_minimum { 0 } else { u64::MAX }))
                    .collect());
            }
            Intrinsic::ArcUse => {
                let operands = self.arguments(call, call.arguments.len())?;
                self.function.with_list(Opcode::ArcUse, Type::VOID, operands)
            }
            Intrinsic::UnalignedLoad => Instruction::new(Opcode::Load, ty, &self.arguments(call, 1)?),
            Intrinsic::Template(template) => {
                let arguments = self.arguments(call, call.arguments.len())?;
                return Ok(self.template(template, &arguments, &results));
            }
            Intrinsic::Processor(operation) => {
                let arguments = self.arguments(call, call.arguments.len())?;
                return self.processor_operation(operation, &arguments, &results);
            }
            Intrinsic::Neon(operation) => {
                let arguments = self.arguments(call, call.arguments.len())?;
                return self.neon(operation, &arguments, ty);
            }
            Intrinsic::Expansion(expansion) => return self.expand(expansion, call, ty),
            Intrinsic::Coroutine(intrinsic) => return self.coroutine(intrinsic, call, ty),
            Intrinsic::Strict(strict) => return Ok(smallvec![self.strict(strict, call, ty)?]),
            Intrinsic::Lanewise(intrinsic) => return Ok(smallvec![self.lanewise(intrinsic, call, ty)?]),
            Intrinsic::FixedPoint(operation) => return Ok(smallvec![self.fixed_point(operation, call, ty)?]),
            Intrinsic::MachineState(state) => return Ok(smallvec![self.machine_state(state, call, ty)?]),
            Intrinsic::Debug { declares } => {
                self.debug_call(call, declares);
                return Ok(smallvec![]);
            }
            Intrinsic::TypeTest => return Ok(smallvec![self.type_test(call)?]),
            Intrinsic::CheckedLoad { is_relative } => return self.checked_load(call, is_relative),
            Intrinsic::Arc(_) | Intrinsic::Target | Intrinsic::Unknown => return Ok(Parts::new()),
        };
        let value: Value = self.emit(instruction);
        Ok(smallvec![value])
    }

    /// Only a function of up to three registers can be an instruction of the IR.
    pub(super) fn pure_target_intrinsic(&mut self, name: &str, call: &Call) -> Result<Option<Value>> {
        let (&[ty], count @ 1..=3) = (&self.leaf_types(self.value_type(call.result))?[..], call.arguments.len()) else {
            return Ok(None);
        };
        let arguments = self.arguments(call, count)?;
        let takes_address = arguments.iter().any(|&argument| self.function[argument].ty == Type::POINTER);
        if takes_address {
            return Ok(None);
        }
        // Floats of 16 bits travel as integers, for which registers have room.
        let carrier = |ty: Type| if ty.element_bits() == 16 { ty.with_element(Type::I16) } else { ty };
        let arguments: Parts =
            arguments.iter().map(|&value| self.reinterpret(value, carrier(self.function[value].ty))).collect();
        let result = self.target_intrinsic(name, carrier(ty), &arguments);
        Ok(Some(self.reinterpret(result, ty)))
    }

    pub(super) fn target_intrinsic(&mut self, name: &str, ty: Type, arguments: &[Value]) -> Value {
        let mut operands = [self.function.undefined(Type::I1); 3];
        operands[..arguments.len()].copy_from_slice(arguments);
        let detail = self.function.intrinsic_detail(name);
        self.emit(Instruction::new(Opcode::Intrinsic, ty, &operands).with_detail(detail))
    }

    fn immediate_is_set(&self, call: &Call) -> bool {
        call.arguments.first().and_then(|first| self.constants().integer(first.id)).is_some_and(|bits| bits != 0)
    }
}
