//! Intrinsics that become several instructions or a library call.

use super::Decoder;
use super::calls::Call;
use super::intrinsics::Expansion;
use super::values::Parts;
use crate::{OrDamaged, unsupported};
use anyhow::Result;
use smallvec::smallvec;
use thinweld_ir::{
    Access, ArrayKind, Flags, FloatPredicate, Instruction, Math, Opcode, Predicate, SlotData, SymbolId, Type, Value,
    runtime,
};

impl Decoder<'_> {
    /// `ty` is the type of the first result.
    pub(super) fn expand(&mut self, expansion: Expansion, call: &Call, ty: Type) -> Result<Parts> {
        let arguments = self.arguments(call, call.arguments.len())?;
        let for_type = |symbol: Option<SymbolId>| symbol.ok_or_else(|| unsupported(format_args!("the type {ty}")));
        let value = match (expansion, &arguments[..]) {
            (Expansion::DynamicAreaOffset, []) => {
                // Outgoing arguments lie between the two, and an empty allocation starts just above them.
                let (saved, nothing) =
                    (self.operation(Opcode::StackSave, Type::POINTER, &[]), self.function.constant(Type::I64, 0));
                let allocation = Instruction::new(Opcode::DynamicAllocate, Type::POINTER, &[nothing]);
                let area = self.emit(allocation.with_detail(Access::plain(0).detail()));
                self.operation(Opcode::StackRestore, Type::VOID, &[saved]);
                let [area, saved] =
                    [area, saved].map(|pointer| self.operation(Opcode::PointerToInteger, Type::I64, &[pointer]));
                let offset = self.operation(Opcode::Subtract, Type::I64, &[area, saved]);
                self.resize(offset, ty, Opcode::ZeroExtend)
            }
            (Expansion::PointerMask, &[pointer, mask]) => {
                // An offset from the pointer keeps what it points into.
                let word = ty.with_element(Type::I64);
                let address = self.operation(Opcode::PointerToInteger, word, &[pointer]);
                let masked = self.operation(Opcode::And, word, &[address, mask]);
                let distance = self.operation(Opcode::Subtract, word, &[masked, address]);
                self.operation(Opcode::PointerAdd, ty, &[pointer, distance])
            }
            (Expansion::ThreeWay(greater), &[left, right]) => {
                let sides = [greater, greater.swapped()].map(|predicate| {
                    let holds = self.compare(predicate, left, right);
                    self.operation(Opcode::ZeroExtend, ty, &[holds])
                });
                self.operation(Opcode::Subtract, ty, &sides)
            }
            (Expansion::LoadRelative, &[table, offset]) => self.load_relative(table, offset),
            (Expansion::Reduce(opcode, _), &[vector]) if ty.is_integer() => {
                self.emit(Instruction::new(Opcode::Reduce, ty, &[vector]).with_detail(opcode as u16))
            }
            (Expansion::Reduce(opcode, detail), [start @ .., vector]) => {
                let mut total = start.first().copied();
                for index in 0..self.function[*vector].ty.lanes() {
                    let lane = self.lane(*vector, index);
                    total = Some(total.map_or(lane, |total| {
                        self.emit(
                            Instruction::new(opcode, ty, &[total, lane]).with_detail(detail).with_flags(call.flags),
                        )
                    }));
                }
                total.or_damaged("a vector is empty")?
            }
            (Expansion::Extreme { is_maximum }, &[left, right]) => self.extreme(is_maximum, ty, left, right),
            (Expansion::ReduceExtreme { is_maximum }, &[vector]) => {
                (1..self.function[vector].ty.lanes()).fold(self.lane(vector, 0), |best, index| {
                    let lane = self.lane(vector, index);
                    self.extreme(is_maximum, ty, best, lane)
                })
            }
            (Expansion::IntegerPower, &[base, exponent]) => self.build_lanes(ty, |this, index| {
                let base = this.lane(base, index);
                this.integer_power(base, exponent)
            })?,
            // Arithmetic quietens a NaN.
            (Expansion::Canonicalise, &[number]) => {
                let one = self.function.splat(ty.with_element(Type::I32), 1);
                let one = self.operation(Opcode::SignedToFloat, ty, &[one]);
                self.operation(Opcode::FloatMultiply, ty, &[number, one])
            }
            (Expansion::HalfToBits, &[number]) => {
                let half = self.operation(Opcode::FloatTruncate, Type::F16, &[number]);
                self.operation(Opcode::Bitcast, ty, &[half])
            }
            (Expansion::HalfFromBits, &[bits]) => {
                let half = self.operation(Opcode::Bitcast, Type::F16, &[bits]);
                self.operation(Opcode::FloatExtend, ty, &[half])
            }
            (Expansion::GetRounding, []) => self.get_rounding(),
            (Expansion::SetRounding, &[mode]) => self.set_rounding(mode),
            (Expansion::SplitExponent | Expansion::SplitFraction, &[number]) => {
                let is_exponent = matches!(expansion, Expansion::SplitExponent);
                let (name, second) = if is_exponent { ("frexp", Type::I32) } else { ("modf", ty) };
                let slot = self.scratch();
                let first = self.call_runtime(for_type(runtime::math_function(name, ty))?, &[number, slot], &[ty]);
                return Ok(smallvec![first, self.aligned(Opcode::Load, second, &[slot], 4)]);
            }
            (Expansion::SineAndCosine, &[angle]) => {
                let instruction = Instruction::new(Opcode::MathUnary, ty, &[angle]).with_flags(call.flags);
                return Ok([Math::Sine, Math::Cosine]
                    .iter()
                    .map(|&math| self.emit(instruction.with_detail(math as u16)))
                    .collect());
            }
            (Expansion::FillPattern, &[destination, pattern, count, _]) => {
                let ty = self.function[pattern].ty;
                if !(8..=128).contains(&ty.bits()) || !ty.bits().is_power_of_two() {
                    return Err(unsupported(format_args!("a pattern of type {ty}")));
                }
                let slot = self.scratch();
                for offset in (0..16).step_by(ty.bytes() as usize) {
                    let address = self.offset(slot, offset, Flags::IN_BOUNDS);
                    self.aligned(Opcode::Store, Type::VOID, &[address, pattern], ty.bytes().ilog2() as u8);
                }
                let count = self.resize(count, Type::I64, Opcode::ZeroExtend);
                let length = self.scale(count, ty.bytes().into(), Flags::empty());
                self.call_runtime(runtime::MEMSET_PATTERN, &[destination, slot, length], &[])
            }
            _ => return Err(crate::damaged("the arguments are wrong")),
        };
        Ok(smallvec![value])
    }

    pub(super) fn load_relative(&mut self, table: Value, offset: Value) -> Value {
        let offset = self.resize(offset, Type::I64, Opcode::SignExtend);
        let entry = self.operation(Opcode::PointerAdd, Type::POINTER, &[table, offset]);
        let distance = self.aligned(Opcode::Load, Type::I32, &[entry], 2);
        let distance = self.resize(distance, Type::I64, Opcode::SignExtend);
        // The result lies in another object than the table.
        let start = self.operation(Opcode::PointerToInteger, Type::I64, &[table]);
        let address = self.operation(Opcode::Add, Type::I64, &[start, distance]);
        self.operation(Opcode::IntegerToPointer, Type::POINTER, &[address])
    }

    pub(super) fn integer_power(&mut self, base: Value, exponent: Value) -> Result<Value> {
        let ty = self.function[base].ty;
        let names = [(Type::F32, "__powisf2"), (Type::F64, "__powidf2"), (Type::F80, "__powixf2")];
        let symbol = names.iter().find(|entry| entry.0 == ty).and_then(|entry| runtime::find(entry.1));
        let exponent = self.resize(exponent, Type::I32, Opcode::SignExtend);
        Ok(self.call_runtime(
            symbol.ok_or_else(|| unsupported(format_args!("the type {ty}")))?,
            &[base, exponent],
            &[ty],
        ))
    }

    /// Emits a copy or fill in pieces that code generation never turns into calls.
    pub(super) fn in_short_pieces(&mut self, whole: Instruction) -> Result<()> {
        const PIECE: u64 = 64;
        let [destination, source, length] = whole.slots;
        let length = self.function.as_constant(length).filter(|&length| length <= 1 << 16);
        let length = length.ok_or_else(|| unsupported("an inline copy of unknown or great length"))?;
        let access = Access::plain(whole.access().alignment_log2.min(PIECE.ilog2() as u8));
        for offset in (0..length).step_by(PIECE as usize) {
            let slots = [
                self.offset(destination, offset, Flags::IN_BOUNDS),
                self.offset(source, if whole.opcode == Opcode::MemorySet { 0 } else { offset }, Flags::IN_BOUNDS),
                self.function.constant(Type::I64, PIECE.min(length - offset)),
            ];
            self.emit(Instruction { slots, ..whole }.with_detail(access.detail()));
        }
        Ok(())
    }

    pub(super) fn scratch(&mut self) -> Value {
        self.function.add_slot(SlotData { size: 16, alignment_log2: 4, array: ArrayKind::None })
    }

    pub(super) fn aligned(&mut self, opcode: Opcode, ty: Type, operands: &[Value], alignment_log2: u8) -> Value {
        self.emit(Instruction::new(opcode, ty, operands).with_detail(Access::plain(alignment_log2).detail()))
    }

    pub(super) fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = self.function[left].ty.with_element(Type::I1);
        self.emit(Instruction::new(Opcode::Compare, ty, &[left, right]).with_detail(predicate as u16))
    }

    pub(super) fn compare_floats(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        let ty = self.function[left].ty.with_element(Type::I1);
        self.emit(Instruction::new(Opcode::FloatCompare, ty, &[left, right]).with_detail(predicate as u16))
    }

    pub(super) fn extreme(&mut self, is_maximum: bool, ty: Type, left: Value, right: Value) -> Value {
        // Equal operands differ at most in the sign of zero, which joining their bits settles.
        let bits = ty.with_element(Type::integer(ty.element_bits()));
        let operands = [left, right].map(|operand| self.operation(Opcode::Bitcast, bits, &[operand]));
        let joined = self.operation(if is_maximum { Opcode::And } else { Opcode::Or }, bits, &operands);
        let if_equal = self.operation(Opcode::Bitcast, ty, &[joined]);
        let if_unordered = self.operation(Opcode::FloatAdd, ty, &[left, right]);
        let wins = if is_maximum { FloatPredicate::Greater } else { FloatPredicate::Less };
        let cases = [(wins, left), (FloatPredicate::Equal, if_equal), (FloatPredicate::Unordered, if_unordered)];
        cases.into_iter().fold(right, |otherwise, (predicate, chosen)| {
            let holds = self.compare_floats(predicate, left, right);
            self.operation(Opcode::Select, ty, &[holds, chosen, otherwise])
        })
    }
}
