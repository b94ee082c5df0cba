//! Intrinsics of one processor that common code uses, in terms of portable instructions.

use super::Decoder;
use super::templates::{Effect, Template};
use super::values::Parts;
use crate::{OrDamaged, damaged};
use anyhow::Result;
use smallvec::smallvec;
use thinweld_ir::{FloatPredicate, Instruction, Opcode, Overflow, Predicate, Type, Value};

#[derive(Clone, Copy)]
pub enum Operation {
    SignMask,
    /// Shifts each lane by one scalar amount, which may exceed the width.
    Shift(Opcode),
    /// Of whole vectors of 256 bits, or of the signs of floats: whether they share no bit, and whether the second has
    /// none beyond the first's. Asking both means that neither holds.
    Test {
        asks_zero: bool,
        asks_carry: bool,
    },
    /// Picks lanes of 32 bits from either half.
    Permute,
    /// Of the lowest lanes.
    Compare(FloatPredicate),
    /// This intrinsic on each half, which fills only half of its result.
    Narrow(&'static str),
    /// Each half has its own three bits of the constant.
    SlidingDifferences,
    /// This for 256 bits of memory.
    Masked(Template),
    /// With the bits of an index.
    Gather(u32),
    WithCarry(Overflow),
}

impl Operation {
    pub fn named(name: &str) -> Option<Operation> {
        let (family, operation) = name.strip_prefix("x86.")?.split_once('.')?;
        let test = |asks_zero, asks_carry| Operation::Test { asks_zero, asks_carry };
        Some(match (family, operation.split('.').next()?) {
            ("sse" | "sse2" | "avx" | "avx2", "pmovmskb" | "movmsk") => Operation::SignMask,
            ("sse2" | "avx2", "pslli") => Operation::Shift(Opcode::ShiftLeft),
            ("sse2" | "avx2", "psrli") => Operation::Shift(Opcode::ShiftRightLogical),
            ("sse2" | "avx2", "psrai") => Operation::Shift(Opcode::ShiftRightArithmetic),
            ("avx", "ptestz" | "vtestz") => test(true, false),
            ("avx", "ptestc" | "vtestc") => test(false, true),
            ("avx", "ptestnzc" | "vtestnzc") => test(true, true),
            ("avx2", "permd" | "permps") => Operation::Permute,
            ("avx2", "mpsadbw") => Operation::SlidingDifferences,
            ("avx2", "gather") => Operation::Gather(if operation.starts_with("gather.d") { 32 } else { 64 }),
            ("avx" | "avx2", "maskload" | "maskstore") => {
                Operation::Masked(Template::named(name.strip_suffix(".256")?)?)
            }
            ("avx", _) if operation == "cvt.pd2.ps.256" => Operation::Narrow("x86.sse2.cvtpd2ps"),
            ("avx", _) if operation == "cvt.pd2dq.256" => Operation::Narrow("x86.sse2.cvtpd2dq"),
            ("avx", _) if operation == "cvtt.pd2dq.256" => Operation::Narrow("x86.sse2.cvttpd2dq"),
            ("vcvtps2ph", "256") => Operation::Narrow("x86.vcvtps2ph.128"),
            ("addcarry", _) => Operation::WithCarry(Overflow::AddUnsigned),
            ("subborrow", _) => Operation::WithCarry(Overflow::SubtractUnsigned),
            ("sse" | "sse2", comparison) => Operation::Compare(match comparison.trim_start_matches('u') {
                "comieq" => FloatPredicate::Equal,
                "comineq" => FloatPredicate::Equal.inverse(),
                "comigt" => FloatPredicate::Greater,
                "comige" => FloatPredicate::GreaterOrEqual,
                "comilt" => FloatPredicate::Greater.swapped(),
                "comile" => FloatPredicate::GreaterOrEqual.swapped(),
                _ => return None,
            }),
            _ => return None,
        })
    }
}

fn half_of(ty: Type) -> Type {
    ty.vector(ty.lanes().div_ceil(2))
}

impl Decoder<'_> {
    pub(super) fn processor_operation(
        &mut self,
        operation: Operation,
        arguments: &[Value],
        results: &[Type],
    ) -> Result<Parts> {
        let ty = results.last().copied().or(arguments.last().map(|&last| self.function[last].ty)).unwrap_or(Type::VOID);
        ((8..=64).contains(&ty.element_bits()) && ty.bits() <= 256).or_damaged("the result is wrong")?;
        Ok(smallvec![match (operation, arguments) {
            (Operation::SignMask, &[vector]) => {
                let lanes = self.as_integers(vector);
                self.operation(Opcode::SignMask, ty, &[lanes])
            }
            (Operation::Shift(opcode), &[vector, amount]) => self.shift_lanes(opcode, vector, amount),
            (Operation::Test { asks_zero, asks_carry }, &[left, right]) => {
                let asked = [(asks_zero, false), (asks_carry, true)].into_iter().filter(|asked| asked.0);
                let holds = match asked.map(|(_, is_carry)| self.test(left, right, is_carry)).collect::<Parts>()[..] {
                    [zero, carry] => {
                        let either = self.operation(Opcode::Or, Type::I1, &[zero, carry]);
                        self.with_constant(Opcode::Xor, either, 1)
                    }
                    ref others => others[0],
                };
                self.resize(holds, ty, Opcode::ZeroExtend)
            }
            (Operation::Permute, &[table, indices]) => {
                let [low, high] = [0, 4].map(|start| {
                    let half = self.shuffle(ty, [table; 2], |lane| start + lane % 4);
                    self.target_intrinsic("x86.avx.vpermilvar.ps.256", ty, &[half, indices])
                });
                let is_high = self.with_constant(Opcode::ShiftLeft, indices, 29);
                self.target_intrinsic("x86.avx.blendv.ps.256", ty, &[low, high, is_high])
            }
            (Operation::Compare(predicate), &[left, right]) => {
                let lanes = [left, right].map(|vector| self.lane(vector, 0));
                let holds =
                    self.emit(Instruction::new(Opcode::FloatCompare, Type::I1, &lanes).with_detail(predicate as u16));
                self.resize(holds, ty, Opcode::ZeroExtend)
            }
            (Operation::Narrow(name), &[whole, ref others @ ..]) => {
                let halves = [0, 1].map(|index| {
                    let arguments = [&[self.half(whole, index)], others].concat();
                    match Template::named(name) {
                        Some(template) => self.template(template, &arguments, &[ty])[0],
                        None => self.target_intrinsic(name, ty, &arguments[..1]),
                    }
                });
                self.join_halves(ty, halves)
            }
            (Operation::SlidingDifferences, &[left, right, choice]) => {
                let bits = self.function.as_constant(choice).or_damaged("an argument is not constant")?;
                let halves = [0, 1].map(|index| {
                    let choice = self.function.constant(Type::I8, bits >> (3 * index) & 7);
                    let arguments = [self.half(left, index), self.half(right, index), choice];
                    self.target_intrinsic("x86.sse41.mpsadbw", half_of(ty), &arguments)
                });
                self.join_halves(ty, halves)
            }
            (Operation::Masked(template), &[address, ref vectors @ ..]) => {
                let loaded = [0, 1].map(|index| {
                    let mut arguments: Parts = vectors.iter().map(|&vector| self.half(vector, index)).collect();
                    arguments.insert(0, self.offset_address(address, 16 * index));
                    self.template(template, &arguments, &[half_of(ty)][..results.len().min(1)]).pop()
                });
                let [Some(low), Some(high)] = loaded else { return Ok(Parts::new()) };
                self.join_halves(ty, [low, high])
            }
            (Operation::Gather(index_bits), &[kept, base, indices, mask, scale]) => {
                self.gather(index_bits, [kept, base, indices, mask, scale])
            }
            (Operation::WithCarry(overflow), &[carry, left, right]) => {
                let zero = self.function.splat(self.function[carry].ty, 0);
                let carry = self.compare(Predicate::NotEqual, carry, zero);
                let (mut result, mut carries) = (left, Parts::new());
                for operand in [right, self.resize(carry, ty, Opcode::ZeroExtend)] {
                    let step = Instruction::new(Opcode::WithOverflow, Type::TUPLE, &[result, operand]);
                    let step = self.emit(step.with_detail(overflow as u16));
                    let parts = self.project(step, [ty, Type::I1]);
                    result = parts[0];
                    carries.push(parts[1]);
                }
                let carry = self.operation(Opcode::Or, Type::I1, &carries);
                return Ok(smallvec![self.resize(carry, Type::I8, Opcode::ZeroExtend), result]);
            }
            _ => return Err(damaged("the arguments are wrong")),
        }])
    }

    /// Between vectors of floats of 16 and of 32 bits, where one instruction does that for every four lanes.
    pub(super) fn convert_halves(&mut self, vector: Value, ty: Type) -> Option<Value> {
        let (elements, is_intel) = ([self.function[vector].ty.element(), ty.element()], self.module.is_for_intel());
        let is_widening = elements == [Type::F16, Type::F32];
        let is_known = is_widening || elements == [Type::F32, Type::F16] && !is_intel;
        (is_known && matches!(ty.lanes(), 4 | 8) && (!is_intel || self.function.processor.has("f16c"))).then_some(())?;
        let source = if is_widening { self.as_integers(vector) } else { vector };
        let piece = self.function[source].ty.vector(if is_intel { 8 } else { 4 });
        let mut convert = |index: u32| {
            let lanes = self.shuffle(piece, [source; 2], |lane| 4 * index + lane % 4);
            match (is_intel, is_widening) {
                (true, _) => {
                    self.inline_assembly(["vcvtph2ps $1, $0", "=x,x"], Effect::None, &[lanes], &[ty.vector(4)])[0]
                }
                (_, true) => self.target_intrinsic("aarch64.neon.vcvthf2fp", ty.vector(4), &[lanes]),
                _ => self.target_intrinsic("aarch64.neon.vcvtfp2hf", Type::I16.vector(4), &[lanes]),
            }
        };
        let mut result = convert(0);
        if ty.lanes() == 8 {
            let pieces = [result, convert(1)];
            result = self.join_halves(self.function[result].ty.vector(8), pieces);
        }
        Some(self.reinterpret(result, ty))
    }

    fn test(&mut self, left: Value, right: Value, is_carry: bool) -> Value {
        let has_floats = self.function[left].ty.element().is_float();
        let [mut left, right] = [left, right].map(|vector| self.as_integers(vector));
        if is_carry {
            left =
                self.with_constant(Opcode::Xor, left, u64::MAX >> (64 - self.function[left].ty.element_bits().min(64)));
        }
        let both = self.operation(Opcode::And, self.function[left].ty, &[left, right]);
        let (found, zero) = if has_floats {
            (self.operation(Opcode::SignMask, Type::I32, &[both]), 0)
        } else {
            let halves = [0, 1].map(|index| self.half(both, index));
            let either = self.operation(Opcode::Or, self.function[halves[0]].ty, &halves);
            (self.target_intrinsic("x86.sse41.ptestz", Type::I32, &[either, either]), 1)
        };
        let zero = self.function.constant(Type::I32, zero);
        self.compare(Predicate::Equal, found, zero)
    }

    /// One instruction for each 128 bits of the longer of the indices and the result.
    fn gather(&mut self, index_bits: u32, [kept, base, indices, mask, scale]: [Value; 5]) -> Value {
        let ty = self.function[kept].ty;
        let letter = |bits| if bits == 32 { 'd' } else { 'q' };
        let text = format!("vpgather{}{} $1, ($4,$5,${{6:c}}), $0", letter(index_bits), letter(ty.element_bits()));
        let piece = ty.vector(128 / ty.element_bits());
        let once = |this: &mut Self, [kept, mask, indices]: [Value; 3]| {
            let arguments = [kept, mask, base, indices, scale];
            this.inline_assembly([&text, "=&x,=&x,0,1,r,x,i"], Effect::Reads, &arguments, &[piece; 2])[0]
        };
        if ty.bits() <= 128 && self.function[indices].ty.bits() <= 128 {
            return once(self, [kept, mask, indices]);
        }
        let halves = [0, 1].map(|index| {
            let pieces = [kept, mask, indices].map(|whole| {
                let own = self.function[whole].ty;
                self.shuffle(own.vector(128 / own.element_bits()), [whole; 2], |lane| index * (own.lanes() / 2) + lane)
            });
            once(self, pieces)
        });
        self.join_halves(ty, halves)
    }

    fn half(&mut self, whole: Value, index: u32) -> Value {
        let ty = half_of(self.function[whole].ty);
        self.shuffle(ty, [whole; 2], |lane| index * ty.lanes() + lane)
    }

    /// Each piece holds half of the result in its low lanes.
    fn join_halves(&mut self, ty: Type, pieces: [Value; 2]) -> Value {
        let (count, stride) = (half_of(ty).lanes(), self.function[pieces[0]].ty.lanes());
        self.shuffle(ty, pieces, |lane| lane / count * stride + lane % count)
    }

    fn as_integers(&mut self, vector: Value) -> Value {
        let ty = self.function[vector].ty;
        self.reinterpret(vector, ty.with_element(Type::integer(ty.element_bits())))
    }

    fn shift_lanes(&mut self, opcode: Opcode, vector: Value, amount: Value) -> Value {
        let ty = self.function[vector].ty;
        let (width, zero) = (u64::from(ty.element_bits()), self.function.splat(ty, 0));
        let fills_with_sign = opcode == Opcode::ShiftRightArithmetic;
        match self.function.as_constant(amount) {
            Some(amount) if amount >= width && !fills_with_sign => return zero,
            Some(amount) => return self.with_constant(opcode, vector, amount.min(width - 1)),
            None => {}
        }
        let limited = self.with_constant(Opcode::MinimumUnsigned, amount, width - 1);
        let (lane, index) =
            (self.resize(limited, ty.element(), Opcode::ZeroExtend), self.function.constant(Type::I64, 0));
        let first = self.operation(Opcode::InsertLane, ty, &[zero, lane, index]);
        let amounts = self.shuffle(ty, [first, first], |_| 0);
        let shifted = self.operation(opcode, ty, &[vector, amounts]);
        if fills_with_sign {
            return shifted;
        }
        let is_within = self.compare(Predicate::Equal, limited, amount);
        self.operation(Opcode::Select, ty, &[is_within, shifted, zero])
    }

    pub(super) fn with_constant(&mut self, opcode: Opcode, value: Value, bits: u64) -> Value {
        let ty = self.function[value].ty;
        let constant = self.function.splat(ty, bits);
        self.operation(opcode, ty, &[value, constant])
    }

    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        let instruction = self.function[value];
        let value =
            if instruction.opcode == Opcode::Bitcast && instruction.ty != ty { instruction.slots[0] } else { value };
        if self.function[value].ty == ty { value } else { self.operation(Opcode::Bitcast, ty, &[value]) }
    }

    pub(super) fn shuffle(&mut self, ty: Type, [first, second]: [Value; 2], source: impl Fn(u32) -> u32) -> Value {
        let lanes: Vec<u8> = (0..ty.lanes()).flat_map(|lane| source(lane).to_le_bytes()).collect();
        let mask = self.function.constant_from_bytes(ty.with_element(Type::I32), &lanes);
        self.operation(Opcode::Shuffle, ty, &[first, second, mask])
    }
}
