//! Writes the code that moves values into, between and out of lanes.

use crate::builder::Builder;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Access, Instruction, Opcode, Type, Value};

/// What a lane that holds such a scalar is.
pub fn element_of(ty: Type) -> Option<Type> {
    match ty {
        Type::POINTER => Some(Type::I64),
        Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64 => Some(ty),
        _ => None,
    }
}

impl Builder<'_> {
    pub fn numbers(&mut self, element: Type, numbers: &[u64]) -> Value {
        let bytes = numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(element.bytes() as usize));
        self.function.constant_from_bytes(element.vector(numbers.len() as u32), &bytes.collect::<Vec<u8>>())
    }

    pub fn shuffle_two(&mut self, sources: [Value; 2], lanes: impl Iterator<Item = u32>) -> Value {
        let (ty, lanes) = (self.ty(sources[0]), lanes.map(u64::from).collect::<Vec<_>>());
        if lanes.iter().copied().eq(0..ty.lanes().into()) {
            return sources[0];
        }
        let mask = self.numbers(Type::I32, &lanes);
        self.emit(Shuffle, ty.vector(lanes.len() as u32), &[sources[0], sources[1], mask])
    }

    pub fn shuffle(&mut self, vector: Value, lanes: impl Iterator<Item = u32>) -> Value {
        self.shuffle_two([vector, vector], lanes)
    }

    /// Takes a lane from each of two to four vectors in turn.
    pub fn interleave(&mut self, vectors: &[Value]) -> Value {
        let (lanes, count) = (self.ty(vectors[0]).lanes(), vectors.len() as u32);
        let sources = match *vectors {
            [first, second] => [first, second],
            _ => [[0, 1], [2, vectors.len() - 1]]
                .map(|pair| self.shuffle_two(pair.map(|index| vectors[index]), 0..2 * lanes)),
        };
        self.shuffle_two(sources, (0..lanes * count).map(|lane| lane % count * lanes + lane / count))
    }

    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let lane = self.function.constant(Type::I64, lane.into());
        self.emit(ExtractLane, self.ty(vector).element(), &[vector, lane])
    }

    /// A vector that repeats the scalars.
    pub fn repeated(&mut self, scalars: &[Value], lanes: u32) -> Value {
        let period = if scalars.iter().all(|&scalar| scalar == scalars[0]) { 1 } else { scalars.len() as u32 };
        let (scalars, ty) = (&scalars[..period as usize], self.ty(scalars[0]));
        let element = element_of(ty).unwrap_or(ty);
        let constants: Option<Vec<u64>> = scalars.iter().map(|&scalar| self.function.as_constant(scalar)).collect();
        if let Some(constants) = constants {
            return self.numbers(element, &constants.repeat((lanes / period) as usize));
        }
        let mut vector =
            self.function.undefined(element.vector((128 / ty.bits()).min(lanes).max(period.next_power_of_two())));
        for (lane, &scalar) in scalars.iter().enumerate() {
            let scalar = self.as_number(scalar);
            let lane = self.function.constant(Type::I64, lane as u64);
            vector = self.emit(InsertLane, self.ty(vector), &[vector, scalar, lane]);
        }
        self.shuffle(vector, (0..lanes).map(|lane| lane % period))
    }

    /// Combines all lanes.
    pub fn reduce(&mut self, opcode: Opcode, mut vector: Value) -> Value {
        if let Some(element) = Some(self.ty(vector).element()).filter(|element| element.is_integer()) {
            return self.add(Instruction::new(Reduce, element, &[vector]).with_detail(opcode as u16));
        }
        for half in (0..self.ty(vector).lanes().ilog2()).rev().map(|power| 1 << power) {
            let ty = self.ty(vector);
            let kept = if ty.bits() > 128 { half } else { ty.lanes() };
            let low = self.shuffle(vector, 0..kept);
            let high = self.shuffle(vector, (0..kept).map(|lane| half + lane % half));
            vector = self.binary(opcode, low, high);
        }
        self.extract(vector, 0)
    }

    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.add(Instruction::new(Load, ty, &[address]).with_detail(Access::plain(0).detail()))
    }

    pub fn store(&mut self, address: Value, value: Value) -> Value {
        self.add(Instruction::new(Store, Type::VOID, &[address, value]).with_detail(Access::plain(0).detail()))
    }
}
