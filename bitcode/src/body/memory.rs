//! Addresses, and the instructions that touch memory.

use super::values::{Operand, Parts, ValueType};
use super::{Anchor, Decoder};
use crate::bitstream::{Fields, alignment};
use crate::types::{Leaf, Step, TypeId};
use crate::{OrDamaged, unsupported};
use anyhow::Result;
use smallvec::SmallVec;
use thinweld_ir::{Access, ArrayKind, AtomicOperation, Flags, Instruction, Opcode, Ordering, SlotData, Type, Value};

/// How an instruction accesses memory, as its record says.
#[derive(Clone, Copy)]
struct Manner {
    access: Access,
    flags: Flags,
}

impl Manner {
    #[inline]
    fn new(encoded_alignment: u64, volatile: u64) -> Result<Manner> {
        let access = Access::plain(alignment(encoded_alignment)?.unwrap_or(0));
        Ok(Manner { access, flags: if volatile != 0 { Flags::VOLATILE } else { Flags::empty() } })
    }

    /// Reads an ordering and a scope.
    fn atomic(mut self, fields: &mut Fields) -> Result<Manner> {
        self.access.ordering = ordering(fields.next()?)?;
        self.flags.set(Flags::SINGLE_THREAD, fields.next()? == 0);
        Ok(self)
    }

    /// The last fields of a load or store.
    #[inline]
    fn read(mut fields: Fields) -> Result<Manner> {
        let manner = Manner::new(fields.next()?, fields.next()?)?;
        if fields.is_empty() { Ok(manner) } else { manner.atomic(&mut fields) }
    }

    fn at(mut self, leaf: Leaf) -> Manner {
        self.access.alignment_log2 = self.access.alignment_log2.min(leaf.offset.trailing_zeros() as u8);
        self
    }

    #[inline]
    fn apply(self, opcode: Opcode, ty: Type, operands: &[Value]) -> Instruction {
        Instruction::new(opcode, ty, operands).with_detail(self.access.detail()).with_flags(self.flags)
    }
}

/// Of a `getelementptr`.
#[derive(Clone, Copy)]
pub enum Index {
    Constant(i64),
    Value(Value),
}

fn ordering(code: u64) -> Result<Ordering> {
    Ordering::ALL.get(code as usize).copied().or_damaged("an atomic ordering is unknown")
}

impl Decoder<'_> {
    pub(super) fn offset(&mut self, base: Value, offset: u64, flags: Flags) -> Value {
        if offset == 0 {
            return base;
        }
        if let Some((symbol, start)) = self.function.as_symbol(base) {
            return self.function.symbol_address(symbol, start.wrapping_add(offset as i64));
        }
        let offset = self.function.constant(Type::I64, offset);
        self.emit(Instruction::new(Opcode::PointerAdd, Type::POINTER, &[base, offset]).with_flags(flags))
    }

    pub(super) fn scale(&mut self, count: Value, size: u64, flags: Flags) -> Value {
        let (opcode, factor) = match size {
            1 => return count,
            _ if size.is_power_of_two() => (Opcode::ShiftLeft, size.ilog2().into()),
            _ => (Opcode::Multiply, size),
        };
        let factor = self.function.constant(Type::I64, factor);
        self.emit(Instruction::new(opcode, Type::I64, &[count, factor]).with_flags(flags))
    }

    pub(super) fn element_record(&mut self, mut fields: Fields) -> Result<()> {
        let (bits, source) = (fields.next()?, self.types.id(fields.next()?)?);
        let base = self.read_scalar(&mut fields)?;
        let mut indices = SmallVec::<[Index; 4]>::new();
        while !fields.is_empty() {
            let index = self.operand(&mut fields)?;
            indices.push(match self.constants().integer(index.id) {
                Some(constant) => Index::Constant(constant),
                None => Index::Value(self.scalar(index)?),
            });
        }
        let address = self.element(source, base, &indices, bits)?;
        self.define(address)
    }

    /// A `getelementptr`, lane by lane if any operand is a vector.
    #[inline]
    pub(super) fn element(&mut self, ty: TypeId, base: Value, indices: &[Index], bits: u64) -> Result<Value> {
        let values =
            indices.iter().filter_map(|index| if let Index::Value(value) = *index { Some(value) } else { None });
        let Some(shape) = values.chain([base]).map(|value| self.function[value].ty).find(|ty| ty.is_vector()) else {
            return self.single_element(ty, base, indices, bits);
        };
        self.build_lanes(shape.with_element(Type::POINTER), |this, lane| {
            let own = |&index: &Index| match index {
                Index::Value(vector) => {
                    let value = this.lane(vector, lane);
                    this.index(value)
                }
                constant => constant,
            };
            let indices: Vec<Index> = indices.iter().map(own).collect();
            let base = this.lane(base, lane);
            this.single_element(ty, base, &indices, bits)
        })
    }

    pub(super) fn index(&self, value: Value) -> Index {
        self.function.as_signed_constant(value).map_or(Index::Value(value), Index::Constant)
    }

    /// The variable indices in order, then all constant ones as one offset.
    #[inline]
    fn single_element(&mut self, mut ty: TypeId, mut base: Value, indices: &[Index], bits: u64) -> Result<Value> {
        let (mut flags, mut scale_flags) = (Flags::empty(), Flags::empty());
        flags.set(Flags::IN_BOUNDS, bits & 1 != 0);
        flags.set(Flags::NO_UNSIGNED_WRAP, bits & 4 != 0);
        scale_flags.set(Flags::NO_SIGNED_WRAP, bits & 3 != 0);
        scale_flags.set(Flags::NO_UNSIGNED_WRAP, bits & 4 != 0);
        let (size, mut offset) = (self.types.sized(ty)?.size, 0u64);
        for (position, &index) in indices.iter().enumerate() {
            let constant = if let Index::Constant(constant) = index { Some(constant) } else { None };
            let step = if position == 0 { Step::Stride(size) } else { self.types.step(&mut ty, constant)? };
            match (step, index) {
                (Step::Offset(member), _) => offset = offset.wrapping_add(member),
                (Step::Stride(stride), Index::Constant(count)) => {
                    offset = offset.wrapping_add(stride.wrapping_mul(count as u64))
                }
                (Step::Stride(0), _) => {}
                (Step::Stride(stride), Index::Value(count)) => {
                    // Without the offset that came before it, a negative index may leave the object.
                    if offset != 0 && !flags.contains(Flags::NO_UNSIGNED_WRAP) {
                        flags = Flags::empty();
                    }

                    let count = self.resize(count, Type::I64, Opcode::SignExtend);
                    let bytes = self.scale(count, stride, scale_flags);
                    base = self
                        .emit(Instruction::new(Opcode::PointerAdd, Type::POINTER, &[base, bytes]).with_flags(flags));
                }
            }
        }
        Ok(self.offset(base, offset, flags))
    }

    pub(super) fn allocate_record(&mut self, mut fields: Fields) -> Result<()> {
        let ty = self.types.sized(self.types.id(fields.next()?)?)?;
        let count = Operand { ty: self.read_type(&mut fields)?, id: fields.next()? as u32 };
        let bits = fields.next()?;
        if bits & 1 << 5 != 0 {
            return Err(unsupported("an `inalloca` allocation"));
        }
        let alignment_log2 = alignment(bits & 31 | (bits >> 8 & 7) << 5)?.unwrap_or(ty.alignment_log2);
        let constant = self.constants().integer(count.id).and_then(|count| u64::try_from(count).ok());
        if let Some(size) = constant.filter(|_| self.block == 0).and_then(|count| ty.size.checked_mul(count)) {
            let array = match size {
                _ if constant == Some(1) => ty.array,
                8.. => ArrayKind::Buffer,
                _ => ArrayKind::Small,
            };
            let slot = self.function.add_slot(SlotData { size, alignment_log2, array });
            self.anchor(Anchor::Slot(slot));
            return self.define(slot);
        }
        let count = self.scalar(count)?;
        let count = self.resize(count, Type::I64, Opcode::ZeroExtend);
        let size = self.scale(count, ty.size, Flags::empty());
        let instruction = Instruction::new(Opcode::DynamicAllocate, Type::POINTER, &[size]);
        self.define_new(instruction.with_detail(Access::plain(alignment_log2).detail()))
    }

    pub(super) fn load_record(&mut self, mut fields: Fields) -> Result<()> {
        let address = self.read_scalar(&mut fields)?;
        let ty = self.read_type(&mut fields)?;
        let manner = Manner::read(fields)?;
        match ty {
            ValueType::Scalar(ty) => {
                let load = self.emit(manner.apply(Opcode::Load, ty, &[address]));
                self.anchor(Anchor::Access(load));
                self.define(load)
            }
            ValueType::Other(aggregate) => {
                let mut parts = Parts::new();
                for leaf in self.types.leaves(aggregate)? {
                    let address = self.offset(address, leaf.offset, Flags::IN_BOUNDS);
                    parts.push(self.emit(manner.at(leaf).apply(Opcode::Load, leaf.ty, &[address])));
                }
                self.define_parts(ty, &parts)
            }
        }
    }

    pub(super) fn store_record(&mut self, mut fields: Fields) -> Result<()> {
        let (address, value) = (self.read_scalar(&mut fields)?, self.operand(&mut fields)?);
        let manner = Manner::read(fields)?;
        let ValueType::Other(aggregate) = value.ty else {
            let value = self.scalar(value)?;
            let store = self.emit(manner.apply(Opcode::Store, Type::VOID, &[address, value]));
            self.anchor(Anchor::Access(store));
            return Ok(());
        };
        for (leaf, part) in self.types.leaves(aggregate)?.into_iter().zip(self.parts(value)?) {
            let address = self.offset(address, leaf.offset, Flags::IN_BOUNDS);
            self.emit(manner.at(leaf).apply(Opcode::Store, Type::VOID, &[address, part]));
        }
        Ok(())
    }

    pub(super) fn fence_record(&mut self, mut fields: Fields) -> Result<()> {
        self.emit(Manner::new(0, 0)?.atomic(&mut fields)?.apply(Opcode::Fence, Type::VOID, &[]));
        Ok(())
    }

    pub(super) fn atomic_update_record(&mut self, mut fields: Fields) -> Result<()> {
        let (address, value) = (self.read_scalar(&mut fields)?, self.read_scalar(&mut fields)?);
        let code = fields.next()?;
        let mut manner = Manner::new(0, fields.next()?)?.atomic(&mut fields)?;
        manner.access.alignment_log2 = alignment(fields.next()?)?.unwrap_or(0);
        manner.access.operation = *AtomicOperation::ALL
            .get(code as usize)
            .ok_or_else(|| unsupported(format_args!("the atomic operation {code}")))?;
        self.define_new(manner.apply(Opcode::AtomicUpdate, self.function[value].ty, &[address, value]))
    }

    pub(super) fn compare_exchange_record(&mut self, mut fields: Fields) -> Result<()> {
        let (address, expected) = (self.read_scalar(&mut fields)?, self.read_scalar(&mut fields)?);
        let ty = self.function[expected].ty;
        let new = self.read_scalar_of(&mut fields, ty)?;
        let mut manner = Manner::new(0, fields.next()?)?.atomic(&mut fields)?;
        // One ordering covers success and failure, and a strong exchange is also a weak one.
        manner.access.ordering = match (manner.access.ordering, ordering(fields.next()?)?) {
            (_, Ordering::SequentiallyConsistent) => Ordering::SequentiallyConsistent,
            (Ordering::Relaxed, Ordering::Acquire) => Ordering::Acquire,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (success, _) => success,
        };
        manner.access.alignment_log2 = alignment(fields.take(2)?[1])?.unwrap_or(0);
        let tuple = self.emit(manner.apply(Opcode::CompareExchange, Type::TUPLE, &[address, expected, new]));
        let parts = self.project(tuple, [ty, Type::I1]);
        self.define_parts(ValueType::Other(self.types.with_flag(ty)?), &parts)
    }

    pub(super) fn variadic_argument_record(&mut self, mut fields: Fields) -> Result<()> {
        let list = self.read_scalar_of(&mut Fields(&fields.take(2)?[1..]), Type::POINTER)?;
        let ValueType::Scalar(ty) = self.read_type(&mut fields)? else {
            return Err(unsupported("`va_arg` of an aggregate"));
        };
        self.define_new(Instruction::new(Opcode::VariadicArgument, ty, &[list]))
    }
}
