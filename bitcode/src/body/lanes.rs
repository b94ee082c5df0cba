//! Intrinsics on vectors that are done one lane at a time: masked accesses and matrices.

use super::Decoder;
use super::calls::Call;
use crate::{OrDamaged, damaged, unsupported};
use anyhow::Result;
use thinweld_ir::{Flags, Instruction, Opcode, Type, Value};

/// Where the lanes of a masked access lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    InOrder,
    /// Only the chosen lanes take up room.
    Packed,
    /// Each has its own address.
    Scattered,
}

#[derive(Clone, Copy)]
pub enum Lanewise {
    Load(Spread),
    Store(Spread),
    LoadMatrix,
    StoreMatrix,
    Transpose,
    MultiplyMatrices,
    Reverse,
}

impl Lanewise {
    pub fn named(name: &str) -> Option<Lanewise> {
        Some(match name {
            "masked.load" => Lanewise::Load(Spread::InOrder),
            "masked.expandload" => Lanewise::Load(Spread::Packed),
            "masked.gather" => Lanewise::Load(Spread::Scattered),
            "masked.store" => Lanewise::Store(Spread::InOrder),
            "masked.compressstore" => Lanewise::Store(Spread::Packed),
            "masked.scatter" => Lanewise::Store(Spread::Scattered),
            "matrix.column.major.load" => Lanewise::LoadMatrix,
            "matrix.column.major.store" => Lanewise::StoreMatrix,
            "matrix.transpose" => Lanewise::Transpose,
            "matrix.multiply" => Lanewise::MultiplyMatrices,
            "vector.reverse" | "experimental.vector.reverse" => Lanewise::Reverse,
            _ => return None,
        })
    }
}

impl Decoder<'_> {
    /// A scalar stands for itself in every lane.
    pub(super) fn lane(&mut self, vector: Value, index: u32) -> Value {
        let ty = self.function[vector].ty;
        if let Some(bytes) = self.function.wide_bytes(vector).filter(|_| ty.is_vector()) {
            let lane = bytes.chunks(ty.element().bytes() as usize).nth(index as usize).unwrap_or_default().to_vec();
            return self.function.constant_from_bytes(ty.element(), &lane);
        }
        let index = self.function.constant(Type::I64, index.into());
        if ty.is_vector() { self.operation(Opcode::ExtractLane, ty.element(), &[vector, index]) } else { vector }
    }

    /// `ty` may be a scalar.
    pub(super) fn build_lanes(
        &mut self,
        ty: Type,
        mut make: impl FnMut(&mut Self, u32) -> Result<Value>,
    ) -> Result<Value> {
        if !ty.is_vector() {
            return make(self, 0);
        }
        (0..ty.lanes()).try_fold(self.function.undefined(ty), |vector, index| {
            let operands = [vector, make(self, index)?, self.function.constant(Type::I64, index.into())];
            Ok(self.operation(Opcode::InsertLane, ty, &operands))
        })
    }

    /// Per lane, whether it is chosen and the address to use. A lane that is not chosen gets a spare place.
    fn masked_places(&mut self, spread: Spread, ty: Type, start: Value, mask: Value) -> Result<Vec<[Value; 2]>> {
        let size = ty.element().bytes();
        if !ty.element_bits().is_multiple_of(8) || size > 16 {
            return Err(unsupported(format_args!("a masked access of {ty}")));
        }
        let (spare, mut next) = (self.scratch(), start);
        let place = |index: u32| {
            let is_chosen = self.lane(mask, index);
            let address = match spread {
                Spread::InOrder => self.offset(start, u64::from(index * size), Flags::empty()),
                Spread::Scattered => self.lane(start, index),
                Spread::Packed => {
                    let count = self.resize(is_chosen, Type::I64, Opcode::ZeroExtend);
                    let operands = [next, self.scale(count, size.into(), Flags::empty())];
                    std::mem::replace(&mut next, self.operation(Opcode::PointerAdd, Type::POINTER, &operands))
                }
            };
            [is_chosen, self.operation(Opcode::Select, Type::POINTER, &[is_chosen, address, spare])]
        };
        Ok((0..ty.lanes()).map(place).collect())
    }

    /// The argument with this index, which is a number of rows or columns.
    fn dimension(&self, call: &Call, index: usize) -> Result<u32> {
        let count = self.immediate(call, index)?;
        (1..=Type::MAXIMUM_LANES.into()).contains(&count).then_some(count as u32).or_damaged("a matrix has no shape")
    }

    /// Of one element of a matrix in memory, whose columns are `stride` elements apart.
    fn matrix_address(&mut self, [start, stride]: [Value; 2], element: Type, rows: u32, index: u32) -> Value {
        let size = u64::from(element.bytes().next_power_of_two());
        let stride = self.resize(stride, Type::I64, Opcode::ZeroExtend);
        let skipped = self.scale(stride, u64::from(index / rows) * size, Flags::empty());
        let column = self.operation(Opcode::PointerAdd, Type::POINTER, &[start, skipped]);
        self.offset(column, u64::from(index % rows) * size, Flags::empty())
    }

    pub(super) fn lanewise(&mut self, intrinsic: Lanewise, call: &Call, ty: Type) -> Result<Value> {
        let element = ty.element();
        let volatile = |this: &Self, index| {
            this.immediate(call, index).map(|bit| if bit != 0 { Flags::VOLATILE } else { Flags::empty() })
        };
        // Before LLVM 22, an alignment follows the address of a masked access.
        match (intrinsic, &self.arguments(call, call.arguments.len())?[..]) {
            (Lanewise::Load(spread), &[start, .., mask, otherwise]) => {
                let places = self.masked_places(spread, ty, start, mask)?;
                self.build_lanes(ty, |this, index| {
                    let [is_chosen, address] = places[index as usize];
                    let operands =
                        [is_chosen, this.operation(Opcode::Load, element, &[address]), this.lane(otherwise, index)];
                    Ok(this.operation(Opcode::Select, element, &operands))
                })
            }
            (Lanewise::Store(spread), &[vector, start, .., mask]) => {
                for ([_, address], index) in
                    self.masked_places(spread, self.function[vector].ty, start, mask)?.into_iter().zip(0..)
                {
                    let lane = self.lane(vector, index);
                    self.operation(Opcode::Store, Type::VOID, &[address, lane]);
                }
                Ok(vector)
            }
            (Lanewise::LoadMatrix, &[start, stride, ..]) => self.build_lanes(ty, |this, index| {
                let address = this.matrix_address([start, stride], element, this.dimension(call, 3)?, index);
                Ok(this.emit(Instruction::new(Opcode::Load, element, &[address]).with_flags(volatile(this, 2)?)))
            }),
            (Lanewise::StoreMatrix, &[matrix, start, stride, ..]) => {
                let (ty, rows) = (self.function[matrix].ty, self.dimension(call, 4)?);
                for index in 0..ty.lanes() {
                    let operands =
                        [self.matrix_address([start, stride], ty.element(), rows, index), self.lane(matrix, index)];
                    self.emit(Instruction::new(Opcode::Store, Type::VOID, &operands).with_flags(volatile(self, 3)?));
                }
                Ok(matrix)
            }
            (Lanewise::Transpose, &[matrix, ..]) => {
                let (rows, columns) = (self.dimension(call, 1)?, self.dimension(call, 2)?);
                Ok(self.shuffle(ty, [matrix; 2], |index| index % columns * rows + index / columns))
            }
            (Lanewise::Reverse, &[vector]) => Ok(self.shuffle(ty, [vector; 2], |index| ty.lanes() - 1 - index)),
            (Lanewise::MultiplyMatrices, &[left, right, ..]) => {
                let (rows, inner) = (self.dimension(call, 2)?, self.dimension(call, 3)?);
                let [multiply, add] = if element.is_float() {
                    [Opcode::FloatMultiply, Opcode::FloatAdd]
                } else {
                    [Opcode::Multiply, Opcode::Add]
                };
                self.build_lanes(ty, |this, index| {
                    let mut sum = None;
                    for step in 0..inner {
                        let factors = [
                            this.lane(left, step * rows + index % rows),
                            this.lane(right, index / rows * inner + step),
                        ];
                        let product = this.operation(multiply, element, &factors);
                        sum = Some(sum.map_or(product, |sum| this.operation(add, element, &[sum, product])));
                    }
                    sum.or_damaged("a matrix has no shape")
                })
            }
            _ => Err(damaged("the arguments are wrong")),
        }
    }
}
