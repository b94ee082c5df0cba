//! Integers that fit no register. Moving bits about works on limbs at any width; arithmetic is first widened to whole
//! limbs.

use super::{Legalizer, Parts, is_legal, shape};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Instruction, Opcode, Predicate, Type, Value, integer, runtime};

impl Legalizer<'_> {
    /// A legal integer is its own limb.
    pub(super) fn limbs(&mut self, value: Value) -> Parts {
        if is_legal(self.ty(value)) { Parts::from_slice(&[value]) } else { self.split(value) }
    }

    /// An illegal integer from limbs that may have bits set above its width.
    pub(super) fn join_masked(&mut self, ty: Type, mut limbs: Parts) -> Value {
        let top = limbs.len() - 1;
        limbs[top] = self.with(And, limbs[top], integer::mask(ty.bits() - 64 * top as u32));
        self.join(ty, limbs)
    }

    pub(super) fn lower_illegal_integer(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let (opcode, ty, [first, second, third]) = (instruction.opcode, instruction.ty, instruction.slots);
        let whole_limbs = |ty: Type| ty.bits().is_multiple_of(64);
        Some(match opcode {
            Truncate | ZeroExtend | SignExtend => self.convert(opcode, first, ty),
            Load => self.load_limbs(&instruction),
            Store => self.store_limbs(&instruction)?,
            // The target sees the two halves as a vector.
            CompareExchange if self.ty(second) == Type::I128 => {
                let [expected, new] = [second, third].map(|operand| self.cast(Bitcast, operand, Type::I64.vector(2)));
                let exchange = self.emit(Instruction { slots: [first, expected, new], ..instruction });
                let [found, succeeded] = [(0, self.ty(new)), (1, Type::I1)]
                    .map(|(index, ty)| self.emit(Instruction::new(Project, ty, &[exchange]).with_detail(index)));
                let found = self.cast(Bitcast, found, Type::I128);
                self.join(Type::TUPLE, [found, succeeded])
            }
            Bitcast => self.reinterpret_in_memory(first, ty),
            Freeze => {
                let limbs = self.split(first);
                self.join_masked(ty, limbs)
            }
            Opaque => self.each_limb(first, first, |this, limb, _| this.unary(Opaque, limb)),
            Select => self.each_limb(second, third, |this, chosen, other| this.select(first, chosen, other)),
            And | Or | Xor => self.each_limb(first, second, |this, left, right| this.binary(opcode, left, right)),
            Compare
                if instruction.predicate().is_equality()
                    || !instruction.predicate().is_signed()
                    || whole_limbs(self.ty(first)) =>
            {
                self.compare_limbs(instruction.predicate(), first, second)
            }
            SignedToFloat | UnsignedToFloat if self.ty(first) == Type::I128 => {
                let name =
                    format!("__float{}ti{}f", if opcode == SignedToFloat { "" } else { "un" }, float_letter(ty)?);
                self.call(runtime::find(&name)?, &[first], ty)
            }
            FloatToSigned | FloatToUnsigned if ty == Type::I128 => {
                let name = format!(
                    "__fix{}{}fti",
                    if opcode == FloatToSigned { "" } else { "uns" },
                    float_letter(self.ty(first))?
                );
                self.call(runtime::find(&name)?, &[first], ty)
            }
            SignedToFloat | UnsignedToFloat if self.ty(first).bits() > 128 => {
                self.float_from_wide(opcode == SignedToFloat, first, ty)
            }
            FloatToSigned | FloatToUnsigned if ty.bits() > 128 => self.wide_from_float(first, ty)?,
            _ if !ty.is_integer() || !whole_limbs(ty) || ty == Type::I64 => return self.expand(value),
            Add | Subtract => {
                let (left, right) = (self.split(first), self.split(second));
                let limbs = self.add_limbs(opcode, &left, &right);
                self.join(ty, limbs)
            }
            Multiply => self.multiply_limbs(first, second),
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => self.shift_limbs(opcode, first, second),
            CountOnes | CountLeadingZeros | CountTrailingZeros => self.count_limbs(opcode, first),
            ByteSwap | BitReverse => {
                let limbs: Parts = self.split(first).into_iter().rev().map(|limb| self.unary(opcode, limb)).collect();
                self.join(ty, limbs)
            }
            DivideUnsigned | DivideSigned | RemainderUnsigned | RemainderSigned if ty == Type::I128 => {
                let name =
                    ["__udivti3", "__divti3", "__umodti3", "__modti3"][opcode as usize - DivideUnsigned as usize];
                self.call(runtime::find(name)?, &[first, second], ty)
            }
            _ => return self.expand(value),
        })
    }

    fn each_limb(&mut self, left: Value, right: Value, rule: impl Fn(&mut Self, Value, Value) -> Value) -> Value {
        let pairs = self.split(left).into_iter().zip(self.split(right));
        let limbs: Parts = pairs.map(|(left, right)| rule(self, left, right)).collect();
        self.join(self.ty(left), limbs)
    }

    fn convert(&mut self, opcode: Opcode, source: Value, ty: Type) -> Value {
        let mut limbs = self.limbs(source);
        let top = limbs.len() - 1;
        if opcode == SignExtend {
            let spare = self.ty(limbs[top]).bits() + 64 * top as u32 - self.ty(source).bits();
            let raised = self.with(ShiftLeft, limbs[top], spare.into());
            limbs[top] = self.with(ShiftRightArithmetic, raised, spare.into());
        }
        let extension = if opcode == SignExtend { SignExtend } else { ZeroExtend };
        if is_legal(ty) {
            return self.resize(extension, limbs[0], ty);
        }
        let (limb_type, count) = shape(ty);
        limbs[0] = self.resize(extension, limbs[0], limb_type);
        if count > limbs.len() {
            let fill = if opcode == SignExtend { self.sign_fill(limbs[top]) } else { self.constant(Type::I64, 0) };
            limbs.resize(count, fill);
        }
        limbs.truncate(count);
        if opcode == ZeroExtend { self.join(ty, limbs) } else { self.join_masked(ty, limbs) }
    }

    fn load_limbs(&mut self, load: &Instruction) -> Value {
        let (limb_type, count) = shape(load.ty);
        let mut limbs = Parts::from_elem(self.constant(limb_type, 0), count);
        for (offset, piece_type) in pieces(load.ty) {
            let piece = self.load(load, piece_type, load.slots[0], offset);
            let widened = self.cast(ZeroExtend, piece, limb_type);
            let placed = self.with(ShiftLeft, widened, offset % 8 * 8);
            limbs[offset as usize / 8] = self.binary(Or, limbs[offset as usize / 8], placed);
        }
        if load.ty.bits().is_multiple_of(8) { self.join(load.ty, limbs) } else { self.join_masked(load.ty, limbs) }
    }

    fn store_limbs(&mut self, store: &Instruction) -> Option<Value> {
        let (limbs, ty) = (self.split(store.slots[1]), self.ty(store.slots[1]));
        let store_piece = |(offset, piece_type): (u64, Type)| {
            let lowered = self.with(ShiftRightLogical, limbs[offset as usize / 8], offset % 8 * 8);
            let piece = self.cast(Truncate, lowered, piece_type);
            self.store(store, piece, store.slots[0], offset)
        };
        pieces(ty).map(store_piece).reduce(|_, last| last)
    }

    fn compare_limbs(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let (left, right) = (self.split(left), self.split(right));
        let top = left.len() - 1;
        if predicate.is_equality() && top > 0 {
            let mut difference = self.constant(Type::I64, 0);
            for (&left, &right) in left.iter().zip(&right) {
                let own = self.binary(Xor, left, right);
                difference = self.binary(Or, difference, own);
            }
            return self.compare_with(predicate, difference, 0);
        }
        let mut result = self.compare(predicate.unsigned(), left[0], right[0]);
        for index in 1..=top {
            let decided =
                self.compare(if index == top { predicate } else { predicate.unsigned() }, left[index], right[index]);
            let is_tied = self.compare(Predicate::Equal, left[index], right[index]);
            result = self.select(is_tied, result, decided);
        }
        result
    }

    fn add_limbs(&mut self, opcode: Opcode, left: &[Value], right: &[Value]) -> Parts {
        let mut carry = self.constant(Type::I64, 0);
        let mut limbs = Parts::new();
        for (&left_limb, &right_limb) in left.iter().zip(right) {
            let mut total = left_limb;
            let incoming = std::mem::replace(&mut carry, self.constant(Type::I64, 0));
            for term in [right_limb, incoming] {
                let next = self.binary(opcode, total, term);
                if limbs.len() + 1 < left.len() && next != total && (next != term || opcode == Subtract) {
                    let wrapped = self.compare(Predicate::UnsignedLess, if opcode == Add { next } else { total }, term);
                    let wrapped = self.cast(ZeroExtend, wrapped, Type::I64);
                    carry = self.binary(Or, carry, wrapped);
                }
                total = next;
            }
            limbs.push(total);
        }
        limbs
    }

    fn multiply_limbs(&mut self, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        let (left, right) = (self.split(left), self.split(right));
        let zeros = Parts::from_elem(self.constant(Type::I64, 0), left.len());
        let mut total = zeros.clone();
        for (row, &factor) in right.iter().enumerate() {
            for (opcode, shift) in [(Multiply, row), (MultiplyHighUnsigned, row + 1)] {
                let mut partial = zeros.clone();
                for (limb, &other) in partial.iter_mut().skip(shift).zip(&left) {
                    *limb = self.binary(opcode, other, factor);
                }
                total = self.add_limbs(Add, &total, &partial);
            }
        }
        self.join(ty, total)
    }

    fn shift_limbs(&mut self, opcode: Opcode, source: Value, amount: Value) -> Value {
        let (mut limbs, amount) = (self.split(source), self.split(amount)[0]);
        let count = limbs.len();
        let fill =
            if opcode == ShiftRightArithmetic { self.sign_fill(limbs[count - 1]) } else { self.constant(Type::I64, 0) };
        // With the limbs reversed, a shift left also takes bits from the limbs that follow.
        if opcode == ShiftLeft {
            limbs.reverse();
        }
        let known = self.function.as_constant(amount);
        for step in (0..count.next_power_of_two().trailing_zeros()).map(|power| 1_usize << power) {
            let bit = self.with(And, amount, 64 * step as u64);
            let moves = match known {
                Some(amount) => self.constant(Type::I1, amount / 64 / step as u64),
                None => self.compare_with(Predicate::NotEqual, bit, 0),
            };
            for index in 0..count {
                limbs[index] = self.select(moves, limbs.get(index + step).copied().unwrap_or(fill), limbs[index]);
            }
        }
        let within = self.with(And, amount, 63);
        for index in (0..count).filter(|_| known.is_none_or(|amount| amount % 64 != 0)) {
            let own = limbs[index];
            limbs[index] = match limbs.get(index + 1).copied().filter(|&next| next != fill) {
                None => self.binary(opcode, own, within),
                Some(next) if opcode == ShiftLeft => {
                    self.emit(Instruction::new(FunnelShiftLeft, Type::I64, &[own, next, within]))
                }
                Some(next) => self.emit(Instruction::new(FunnelShiftRight, Type::I64, &[next, own, within])),
            };
        }
        if opcode == ShiftLeft {
            limbs.reverse();
        }
        self.join(self.ty(source), limbs)
    }

    fn count_limbs(&mut self, opcode: Opcode, source: Value) -> Value {
        let mut limbs = self.split(source);
        if opcode == CountTrailingZeros {
            limbs.reverse();
        }
        let mut total = self.unary(opcode, limbs[0]);
        for &limb in &limbs[1..] {
            total = if opcode == CountOnes {
                let own = self.unary(opcode, limb);
                self.binary(Add, total, own)
            } else {
                let own = self.emit(Instruction::new(opcode, Type::I64, &[limb]).with_flags(Flags::ZERO_IS_POISON));
                let is_zero = self.compare_with(Predicate::Equal, limb, 0);
                let beyond = self.with(Add, total, 64);
                self.select(is_zero, beyond, own)
            };
        }
        self.cast(ZeroExtend, total, self.ty(source))
    }

    /// Does the operation on a wider integer: whole limbs, or a register that the target can work on.
    pub(super) fn widen(&mut self, value: Value) -> Option<Value> {
        let instruction = self.function[value];
        let (opcode, [first, second, _]) = (instruction.opcode, instruction.slots);
        let narrow = if matches!(opcode, FloatToSigned | FloatToUnsigned) { instruction.ty } else { self.ty(first) };
        let bits = narrow.bits();
        let wide = Type::integer(if bits < 32 { 32 } else { (bits + 1).next_multiple_of(64) });
        if !narrow.is_integer() || bits.is_multiple_of(64) || wide.bits() < bits {
            return None;
        }
        let spare = u64::from(wide.bits() - bits);
        let is_signed = matches!(opcode, ShiftRightArithmetic | DivideSigned | RemainderSigned | SignedToFloat)
            || opcode == Compare && instruction.predicate().is_signed();
        let extension = if is_signed { SignExtend } else { ZeroExtend };
        // Every narrower unsigned number is a signed number of a register's width.
        let is_word = wide.bits() <= 64;
        if matches!(opcode, FloatToSigned | FloatToUnsigned) {
            let converted = self.cast(if is_word { FloatToSigned } else { opcode }, first, wide);
            return Some(self.cast(Truncate, converted, narrow));
        }
        let left = self.cast(extension, first, wide);
        let result = match opcode {
            SignedToFloat | UnsignedToFloat => {
                return Some(self.cast(if is_word { SignedToFloat } else { opcode }, left, instruction.ty));
            }
            Compare => {
                let right = self.cast(extension, second, wide);
                return Some(self.compare(instruction.predicate(), left, right));
            }
            Add | Subtract | Multiply | ShiftLeft | ShiftRightLogical | ShiftRightArithmetic | DivideUnsigned
            | DivideSigned | RemainderUnsigned | RemainderSigned => {
                let right =
                    self.cast(if opcode == ShiftRightArithmetic { ZeroExtend } else { extension }, second, wide);
                self.binary(opcode, left, right)
            }
            CountOnes => self.unary(opcode, left),
            CountLeadingZeros => {
                let count = self.emit(Instruction::new(opcode, wide, &[left]).with_flags(instruction.flags));
                self.with(Subtract, count, spare)
            }
            CountTrailingZeros => {
                let one = self.constant(wide, 1);
                let stop = self.with(ShiftLeft, one, bits.into());
                let stopped = self.binary(Or, left, stop);
                self.emit(Instruction::new(opcode, wide, &[stopped]).with_flags(Flags::ZERO_IS_POISON))
            }
            ByteSwap | BitReverse => {
                let reversed = self.unary(opcode, left);
                self.with(ShiftRightLogical, reversed, spare)
            }
            _ => return None,
        };
        Some(self.cast(Truncate, result, narrow))
    }
}

/// The offsets and types of the accesses that cover an integer's bytes exactly.
fn pieces(ty: Type) -> impl Iterator<Item = (u64, Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let size = 1 << (ty.bytes() - offset).min(8).checked_ilog2()?;
        offset += size;
        Some((u64::from(offset - size), Type::integer(8 * size)))
    })
}

/// How the runtime library's names spell a float type.
fn float_letter(ty: Type) -> Option<char> {
    [(Type::F32, 's'), (Type::F64, 'd'), (Type::F80, 'x')].iter().find(|entry| entry.0 == ty).map(|entry| entry.1)
}
