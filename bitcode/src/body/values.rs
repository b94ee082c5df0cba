//! From LLVM's value numbers to our values. A constant becomes a value only when something uses it as one.

use super::Decoder;
use crate::bitstream::{Fields, Span};
use crate::constants::{Address, EXPRESSION_LIMIT, Kind};
use crate::types::{Shape, TypeId};
use crate::{GlobalId, OrDamaged, damaged, unsupported};
use anyhow::Result;
use cranelift_entity::packed_option::ReservedValue;
use smallvec::{SmallVec, smallvec};
use thinweld_ir::{Instruction, Opcode, Place, SymbolId, Type, Value};

pub type Parts = SmallVec<[Value; 4]>;

/// The type of one of LLVM's values. Most instructions do not name that of their result, so scalars go without an id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    Scalar(Type),
    Other(TypeId),
}

#[derive(Clone, Copy)]
pub struct Binding {
    ty: ValueType,
    /// A scalar's value, or where an aggregate's start in `Decoder::parts`. Reserved for a constant not yet used.
    value: Value,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub id: u32,
    pub ty: ValueType,
}

impl Decoder<'_> {
    #[inline]
    pub(super) fn value_type(&self, id: TypeId) -> ValueType {
        if let Shape::Scalar(ty) = self.types[id].shape { ValueType::Scalar(ty) } else { ValueType::Other(id) }
    }

    #[inline]
    pub(super) fn read_type(&self, fields: &mut Fields) -> Result<ValueType> {
        Ok(self.value_type(self.types.id(fields.next()?)?))
    }

    #[inline]
    pub(super) fn scalar_type(&self, ty: ValueType) -> Result<Type> {
        match ty {
            ValueType::Scalar(ty) => Ok(ty),
            ValueType::Other(id) => self.types.sized(id).and(Err(damaged("an aggregate stands in for a scalar"))),
        }
    }

    pub(super) fn leaf_types(&self, ty: ValueType) -> Result<SmallVec<[Type; 4]>> {
        match ty {
            ValueType::Scalar(ty) => Ok(smallvec![ty]),
            ValueType::Other(id) => Ok(self.types.leaves(id)?.iter().map(|leaf| leaf.ty).collect()),
        }
    }

    #[inline]
    pub(super) fn next_id(&self) -> u32 {
        self.first_local + self.bindings.len() as u32
    }

    /// An operand whose type the instruction implies. Its number counts back from the instruction's own.
    #[inline]
    pub(super) fn operand_of(&self, fields: &mut Fields, ty: ValueType) -> Result<Operand> {
        Ok(Operand { id: self.next_id().wrapping_sub(fields.next()? as u32), ty })
    }

    /// An operand that is followed by its type if it is defined later.
    #[inline]
    pub(super) fn operand(&self, fields: &mut Fields) -> Result<Operand> {
        let id = self.next_id().wrapping_sub(fields.next()? as u32);
        let ty = match id.checked_sub(self.first_local) {
            Some(index) => match self.bindings.get(index as usize) {
                Some(binding) => binding.ty,
                None => self.read_type(fields)?,
            },
            None => self.constant_type(id),
        };
        Ok(Operand { id, ty })
    }

    fn constant_type(&self, id: u32) -> ValueType {
        self.constants().get(id).map_or(ValueType::Scalar(Type::POINTER), |(constant, _)| self.value_type(constant.ty))
    }

    /// Reads an [`operand`](Self::operand) that is a scalar.
    #[inline]
    pub(super) fn read_scalar(&mut self, fields: &mut Fields) -> Result<Value> {
        self.scalar(self.operand(fields)?)
    }

    #[inline]
    pub(super) fn read_scalar_of(&mut self, fields: &mut Fields, ty: Type) -> Result<Value> {
        self.scalar(self.operand_of(fields, ValueType::Scalar(ty))?)
    }

    #[inline]
    pub(super) fn scalar(&mut self, operand: Operand) -> Result<Value> {
        match self.bindings.get(operand.id.wrapping_sub(self.first_local) as usize) {
            Some(&Binding { ty: ValueType::Scalar(_), value }) if !value.is_reserved_value() => Ok(value),
            _ => self.new_scalar(operand),
        }
    }

    fn new_scalar(&mut self, operand: Operand) -> Result<Value> {
        self.scalar_type(operand.ty)?;
        if operand.id >= self.next_id() {
            return Ok(self.early_use(operand)?.value);
        }
        let value = self.constant(operand.id, &mut { EXPRESSION_LIMIT })?;
        if let Some(binding) = self.bindings.get_mut(operand.id.wrapping_sub(self.first_local) as usize) {
            binding.value = value;
        }
        Ok(value)
    }

    /// The value of a parameter or an instruction so far. Unlike the others here, it never adds to the function.
    pub(super) fn computed_scalar(&self, id: u32) -> Option<Value> {
        let binding = self.bindings.get(id.checked_sub(self.first_local)? as usize)?;
        (matches!(binding.ty, ValueType::Scalar(_)) && self.constants().get(id).is_none()).then_some(binding.value)
    }

    /// A number of at most 64 bits.
    pub(super) fn plain_constant(&self, id: u32) -> Option<Instruction> {
        let (constant, _) = self.constants().get(id)?;
        let Shape::Scalar(ty) = self.types[constant.ty].shape else { return None };
        let bits = match constant.kind {
            _ if ty.is_vector() || ty.bits() > 64 => return None,
            Kind::Zero => 0,
            Kind::Bits(bits) => bits & thinweld_ir::integer::mask(ty.bits()),
            _ => return None,
        };
        Some(Instruction::new(Opcode::Constant, ty, &[]).with_immediate(bits))
    }

    /// The scalars of any operand.
    pub(super) fn parts(&mut self, operand: Operand) -> Result<Parts> {
        let ValueType::Other(ty) = operand.ty else { return Ok(smallvec![self.scalar(operand)?]) };
        let binding = match self.bindings.get(operand.id.wrapping_sub(self.first_local) as usize) {
            Some(binding) if !binding.value.is_reserved_value() => *binding,
            _ if operand.id >= self.next_id() => self.early_use(operand)?,
            _ => return self.constant_parts(operand.id, ty),
        };
        (binding.ty == operand.ty).or_damaged("an operand has the wrong type")?;
        Ok(self.parts_of(binding))
    }

    fn parts_of(&self, binding: Binding) -> Parts {
        match binding.ty {
            ValueType::Scalar(_) => smallvec![binding.value],
            ValueType::Other(ty) => {
                self.parts[binding.value.as_u32() as usize..][..self.types[ty].leaf_count as usize].into()
            }
        }
    }

    fn binding(&mut self, ty: ValueType, parts: &[Value]) -> Result<Binding> {
        let count = if let ValueType::Other(id) = ty { self.types.sized(id)?.leaf_count as usize } else { 1 };
        (parts.len() == count).or_damaged("a result has the wrong type")?;
        if let ValueType::Scalar(_) = ty {
            return Ok(Binding { ty, value: parts[0] });
        }
        let value = Value::from_u32(self.parts.len() as u32);
        self.parts.extend(parts);
        Ok(Binding { ty, value })
    }

    #[cold]
    fn early_use(&mut self, operand: Operand) -> Result<Binding> {
        if let Some(binding) = self.early_uses.get(&operand.id) {
            (binding.ty == operand.ty).or_damaged("an operand has the wrong type")?;
            return Ok(*binding);
        }
        let types = self.leaf_types(operand.ty)?;
        let parts: Parts =
            types.iter().map(|&ty| self.function.create(Instruction::new(Opcode::Removed, ty, &[]))).collect();
        let binding = self.binding(operand.ty, &parts)?;
        self.early_uses.insert(operand.id, binding);
        Ok(binding)
    }

    /// Gives the next value number to a scalar.
    #[inline]
    pub(super) fn define(&mut self, value: Value) -> Result<()> {
        self.bind(Binding { ty: ValueType::Scalar(self.function[value].ty), value })
    }

    #[inline]
    pub(super) fn define_new(&mut self, instruction: Instruction) -> Result<()> {
        let value = self.emit(instruction);
        self.bind(Binding { ty: ValueType::Scalar(instruction.ty), value })
    }

    pub(super) fn define_parts(&mut self, ty: ValueType, parts: &[Value]) -> Result<()> {
        let binding = self.binding(ty, parts)?;
        self.bind(binding)
    }

    #[inline]
    fn bind(&mut self, binding: Binding) -> Result<()> {
        if !self.early_uses.is_empty() {
            self.settle_early_use(binding)?;
        }
        self.bindings.push(binding);
        Ok(())
    }

    fn settle_early_use(&mut self, binding: Binding) -> Result<()> {
        let Some(early) = self.early_uses.remove(&self.next_id()) else { return Ok(()) };
        (early.ty == binding.ty).or_damaged("an operand has the wrong type")?;
        for (stand_in, value) in self.parts_of(early).into_iter().zip(self.parts_of(binding)) {
            // Unreachable code may define a value by itself.
            let is_circular = self.function.resolve(value) == stand_in;
            let value = if is_circular { self.function.undefined(self.function[stand_in].ty) } else { value };
            self.function.replace(stand_in, value);
        }
        self.needs_sweep = true;
        Ok(())
    }

    pub(super) fn bind_parameters(&mut self, ty: TypeId) -> Result<()> {
        let mut next = 0;
        for &parameter in &self.types.function(ty)?.parameters {
            let start = next;
            next += self.types[parameter].leaf_count;
            self.define_parts(self.value_type(parameter), &(start..next).map(Value::from_u32).collect::<Parts>())?;
        }
        Ok(())
    }

    pub(super) fn read_constants(&mut self, span: Span, record: &mut Vec<u64>) -> Result<()> {
        (self.pool.constants.is_empty() && self.anchors.is_empty()).or_damaged("constants are out of place")?;
        self.pool.first = self.next_id();
        self.pool.read(self.module.open(span), self.types, record)?;
        for index in 0..self.pool.constants.len() {
            let ty = self.value_type(self.pool.constants[index].ty);
            self.bindings.push(Binding { ty, value: Value::reserved_value() });
        }
        Ok(())
    }

    pub(super) fn symbol(&self, global: GlobalId) -> SymbolId {
        self.tables.intrinsics[global].and_then(|intrinsic| intrinsic.runtime_symbol()).unwrap_or(self.symbols[global])
    }

    pub(super) fn symbol_or_null(&self, id: u32) -> Result<Option<SymbolId>> {
        Ok(self.constants().global_or_null(id)?.map(|global| self.symbol(global)))
    }

    /// The members of a constant array of addresses.
    pub(super) fn symbol_list(&self, operand: Operand) -> Result<Vec<SymbolId>> {
        let ValueType::Other(ty) = operand.ty else { return Err(damaged("a filter is not an array")) };
        let data = self.constants().data(operand.id, ty, &|global| self.symbol(global))?;
        let symbols = data.references.iter().map(|reference| match reference.target {
            Place::Symbol(symbol) | Place::Label { function: symbol, .. } => symbol,
        });
        Ok(symbols.collect())
    }

    fn constant_parts(&mut self, id: u32, ty: TypeId) -> Result<Parts> {
        self.types.leaves(ty)?;
        let (mut parts, mut stack) = (Parts::new(), vec![(id, ty)]);
        while let Some((id, ty)) = stack.pop() {
            if let Shape::Scalar(_) = self.types[ty].shape {
                parts.push(self.constant(id, &mut { EXPRESSION_LIMIT })?);
                continue;
            }
            let leaves = self.types.leaves(ty)?;
            let (constant, pool) = self.constants().get(id).or_damaged("a constant does not exist")?;
            match &constant.kind {
                _ if leaves.is_empty() => {}
                Kind::Zero => parts.extend(leaves.iter().map(|leaf| self.function.splat(leaf.ty, 0))),
                Kind::Undefined => parts.extend(leaves.iter().map(|leaf| self.function.undefined(leaf.ty))),
                Kind::Bytes(range) => {
                    let mut bytes = pool.bytes(range).to_vec();
                    bytes.resize(self.types[ty].size as usize, 0);
                    for leaf in leaves {
                        let bytes = &bytes[leaf.offset as usize..][..leaf.ty.bytes() as usize];
                        parts.push(self.function.constant_from_bytes(leaf.ty, bytes));
                    }
                }
                Kind::Aggregate(range) => {
                    for (index, &member) in pool.operands(range).iter().enumerate().rev() {
                        stack.push((member, self.types.member(ty, index as u64)?.ty));
                    }
                }
                _ => return Err(unsupported("a constant expression that gives an aggregate")),
            }
        }
        (parts.len() == self.types[ty].leaf_count as usize).or_damaged("a constant has the wrong type")?;
        Ok(parts)
    }

    /// A scalar or vector constant.
    fn constant(&mut self, id: u32, budget: &mut u32) -> Result<Value> {
        if let Some(global) = self.constants().global(id).filter(|&global| !self.module.globals[global].is_thread_local)
        {
            return Ok(self.function.symbol_address(self.symbol(global), 0));
        }
        if let Some((constant, pool)) = self.constants().get(id) {
            let ty = self.scalar_type(self.value_type(constant.ty))?;
            match &constant.kind {
                Kind::Zero => return Ok(self.function.splat(ty, 0)),
                Kind::Undefined => return Ok(self.function.undefined(ty)),
                &Kind::Bits(bits) => return Ok(self.function.constant(ty, bits)),
                Kind::Bytes(range) => {
                    let mut bytes = pool.bytes(range).to_vec();
                    bytes.resize((ty.element().bytes() * ty.lanes()) as usize, 0);
                    return Ok(self.function.constant_from_bytes(ty, &bytes));
                }
                Kind::Assembly(assembly) => return Ok(self.function.add_assembly(assembly.clone())),
                Kind::Other(what) => return Err(unsupported(what)),
                _ => {}
            }
        }
        if let Some(&value) = self.expressions.get(&id) {
            return Ok(value);
        }
        // Only the outermost expression moves to the prologue, so that operands stay before their users.
        let is_outermost = *budget == EXPRESSION_LIMIT;
        *budget = budget.checked_sub(1).ok_or_else(|| unsupported("so large a constant expression"))?;
        let start = self.pending.len();
        let value = self.expression(id, budget)?;
        if is_outermost {
            self.prologue.extend(self.pending.drain(start..));
        }
        self.expressions.insert(id, value);
        Ok(value)
    }

    fn expression(&mut self, id: u32, budget: &mut u32) -> Result<Value> {
        let ty = self.scalar_type(self.constant_type(id))?;
        if ty == Type::POINTER
            && let Ok(Address { target, minus: None, addend }) = self.constants().address(id)
        {
            let base = match target {
                None => return Ok(self.function.constant(ty, addend)),
                Some((function, Some(label))) => self.function.block_address(self.symbols[function], label),
                Some((global, None)) if self.module.globals[global].is_thread_local => {
                    let descriptor = self.function.symbol_address(self.symbols[global], 0);
                    self.operation(Opcode::ThreadLocalAddress, ty, &[descriptor])
                }
                Some((global, None)) => return Ok(self.function.symbol_address(self.symbol(global), addend as i64)),
            };
            return Ok(self.offset(base, addend, Default::default()));
        }
        let (constant, pool) = self.constants().get(id).or_damaged("a constant does not exist")?;
        match constant.kind {
            Kind::Cast { operation, operand } => {
                let operand = self.constant(operand, budget)?;
                self.cast(operation.into(), operand, ty, 0)
            }
            // Any other operation could trap, which it may not do at the function's start.
            Kind::Binary { operation: operation @ (0..=2 | 7..), left, right } => {
                let operands = [self.constant(left, budget)?, self.constant(right, budget)?];
                Ok(self.emit(super::arithmetic::binary(operation.into(), ty, operands, 0)?))
            }
            Kind::Compare { predicate, left, right } => {
                let (left, right) = (self.constant(left, budget)?, self.constant(right, budget)?);
                let comparison = self.comparison(predicate.into(), left, right, 0)?;
                Ok(self.emit(comparison))
            }
            Kind::Operation(opcode, ref operands) => {
                let operands = pool.operands(operands).to_vec();
                let values: Parts = operands.iter().map(|&id| self.constant(id, budget)).collect::<Result<_>>()?;
                (opcode.operand_count() == Some(values.len())).or_damaged("a record is too short")?;
                Ok(self.operation(opcode, ty, &values))
            }
            Kind::Element { source, ref operands } => {
                let operands = pool.operands(operands).to_vec();
                let values: Parts = operands.iter().map(|&id| self.constant(id, budget)).collect::<Result<_>>()?;
                let indices: Vec<_> = values.iter().skip(1).map(|&value| self.index(value)).collect();
                self.element(source, *values.first().or_damaged("a record is too short")?, &indices, 0)
            }
            Kind::Aggregate(ref lanes) if pool.operands(lanes).len() == ty.lanes() as usize && ty.is_vector() => {
                let lanes = pool.operands(lanes).to_vec();
                self.vector(ty, &lanes, budget)
            }
            _ => Err(unsupported("this kind of constant expression")),
        }
    }

    /// Undefined lanes become all ones, which is how a shuffle's mask spells them.
    fn vector(&mut self, ty: Type, lanes: &[u32], budget: &mut u32) -> Result<Value> {
        let (element, mut bytes, mut computed) = (ty.element(), Vec::new(), Vec::new());
        for (&lane, index) in lanes.iter().zip(0..) {
            let lane = self.constant(lane, budget)?;
            (self.function[lane].ty == element).or_damaged("a constant has the wrong type")?;
            let end = bytes.len() + element.bytes() as usize;
            match self.function[lane].opcode {
                Opcode::Constant => bytes.extend(self.function[lane].immediate().to_le_bytes()),
                Opcode::WideConstant => bytes.extend(self.function.wide_bytes(lane).unwrap_or_default()),
                Opcode::Undefined if element == Type::I32 => bytes.extend([0xff; 4]),
                Opcode::Undefined => {}
                _ => computed.push((lane, index)),
            }
            bytes.resize(end, 0);
        }
        let mut vector = self.function.constant_from_bytes(ty, &bytes);
        for (lane, index) in computed {
            let index = self.function.constant(Type::I64, index);
            vector = self.operation(Opcode::InsertLane, ty, &[vector, lane, index]);
        }
        Ok(vector)
    }
}
