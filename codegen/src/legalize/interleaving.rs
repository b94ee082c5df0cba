//! Loads and stores of records with two to four fields, for a target that can keep each field in a register of its own.
//!
//! The ordinary accesses and shuffles are lowered as well, and die if nothing else needs them.

use super::long_vectors::{is_halved, register_for};
use super::shuffles::Pick;
use super::{Legalizer, Parts};
use crate::selection::SHORT_INPUT;
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Function, Instruction, Type, Value};

#[derive(Default)]
pub struct Interleavings {
    /// Per load from which a shuffle takes a field, the number of fields.
    strides: HashMap<Value, u32>,
    /// For the lowered value of such a load.
    fields: HashMap<Value, Parts>,
    /// For the lowered value of a shuffle that interleaves: the number of fields, and its lanes.
    shuffles: HashMap<Value, (u32, Vec<Pick>)>,
}

/// The type of a field, if it fills whole registers or half of one.
fn field_type(ty: Type, stride: u32) -> Option<Type> {
    let lanes = ty.lanes() / stride;
    let is_even = is_halved(ty) && lanes * stride == ty.lanes() && lanes > 1 && lanes.is_power_of_two();
    is_even.then(|| ty.vector(lanes)).filter(|field| field.bits() >= 64)
}

/// For a shuffle that takes one field of its first operand: the number of fields, and which it takes.
fn as_field(function: &Function, shuffle: &Instruction) -> Option<(u32, u32)> {
    let whole = function[shuffle.slots[0]].ty;
    let stride = Some(whole.lanes() / shuffle.ty.lanes()).filter(|stride| (2..=4).contains(stride))?;
    let lanes = function.wide_bytes(shuffle.slots[2])?.as_chunks().0;
    let start = Some(u32::from_le_bytes(lanes[0])).filter(|&start| start < stride)?;
    let is_regular = lanes.iter().zip(0..).all(|(&lane, index)| u32::from_le_bytes(lane) == start + index * stride);
    (is_regular && field_type(whole, stride) == Some(shuffle.ty)).then_some((stride, start))
}

impl Interleavings {
    pub fn new(function: &Function) -> Self {
        let shuffles =
            function.instructions().map(|value| &function[value]).filter(|instruction| instruction.opcode == Shuffle);
        let strides = shuffles.filter_map(|shuffle| Some((shuffle.slots[0], as_field(function, shuffle)?.0)));
        Interleavings { strides: strides.collect(), ..Default::default() }
    }
}

fn size_flags(field: Type) -> Flags {
    if field.bits() == 64 { SHORT_INPUT } else { Flags::empty() }
}

impl Legalizer<'_> {
    fn can_interleave(&mut self, access: &Instruction, ty: Type) -> Option<Type> {
        register_for(ty).filter(|&register| access.is_plain_access() && self.has(Group, 0, register, register))
    }

    /// The registers of a long vector, for an instruction that takes them all.
    pub(super) fn group(&mut self, vector: Value) -> Option<Value> {
        if !is_halved(self.ty(vector)) {
            return Some(self.pad(vector));
        }
        let [low, high] = self.halves(vector).map(|half| self.group(half));
        self.try_emit(Instruction::new(Group, register_for(self.ty(vector))?, &[low?, high?]))
    }

    /// `whole` is what the load has been lowered to.
    pub(super) fn load_fields(&mut self, load: Value, whole: Value) -> Option<()> {
        let (instruction, stride) = (self.function[load], *self.interleavings.strides.get(&load)?);
        let (register, field) =
            (self.can_interleave(&instruction, instruction.ty)?, field_type(instruction.ty, stride)?);
        let mut tuples = Parts::new();
        for offset in (0..instruction.ty.bytes()).step_by(16 * stride as usize) {
            let operands =
                [self.with(PointerAdd, instruction.slots[0], offset.into()), self.function.undefined(register)];
            let access = Instruction::new(LoadFields, Type::TUPLE, &operands).with_detail(stride as u16);
            tuples.push(self.try_emit(access.with_flags(size_flags(field)))?);
        }
        let join = |index: u16| {
            let project = |&tuple: &Value| self.emit(Instruction::new(Project, register, &[tuple]).with_detail(index));
            let registers: Parts = tuples.iter().map(project).collect();
            self.permute(field, |lane| Some((registers[(lane / register.lanes()) as usize], lane % register.lanes())))
        };
        let fields = (0..stride as u16).map(join).collect();
        self.interleavings.fields.insert(whole, fields);
        Some(())
    }

    pub(super) fn lower_shuffle(&mut self, shuffle: &Instruction) -> Value {
        if let Some(fields) = self.interleavings.fields.get(&shuffle.slots[0])
            && let Some((_, index)) = as_field(self.function, shuffle).filter(|field| field.0 as usize == fields.len())
        {
            return fields[index as usize];
        }
        let picks = self.picks(shuffle);
        let whole = self.repeat_before_extending(shuffle.ty, &picks).unwrap_or_else(|| self.gather(shuffle.ty, &picks));
        let interleaves = |&stride: &u32| {
            let mut neighbours = picks.iter().zip(picks.iter().skip(stride as usize));
            field_type(shuffle.ty, stride).is_some()
                && neighbours.all(|(early, &late)| early.map(|(input, lane)| (input, lane + 1)) == late)
        };
        if let Some(stride) = (2..=4).find(interleaves) {
            self.interleavings.shuffles.insert(whole, (stride, picks));
        }
        whole
    }

    pub(super) fn store_fields(&mut self, store: &Instruction) -> Option<Value> {
        let ((stride, picks), ty) =
            (self.interleavings.shuffles.get(&store.slots[1])?.clone(), self.ty(store.slots[1]));
        let (register, field) = (self.can_interleave(store, ty)?, field_type(ty, stride)?);
        let mut last = None;
        for (picks, offset) in
            picks.chunks((stride * register.lanes()) as usize).zip((0..).step_by(16 * stride as usize))
        {
            let fields =
                (0..stride).map(|index| self.permute(register, |lane| *picks.get((lane * stride + index) as usize)?));
            let fields: Parts = fields.collect();
            let group = fields[1..]
                .iter()
                .try_fold(fields[0], |group, &next| self.try_emit(Instruction::new(Group, register, &[group, next])))?;
            let operands = [self.with(PointerAdd, store.slots[0], offset), group];
            last = self.try_emit(Instruction::new(StoreFields, Type::VOID, &operands).with_flags(size_flags(field)));
        }
        last
    }
}
