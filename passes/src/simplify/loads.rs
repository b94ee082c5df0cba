//! Replaces a load by what was stored to or loaded from the same place on every path to it.

use super::Simplifier;
use crate::alias::{self, Aliasing, Location, Origin, touches_memory};
use crate::ssa::Variables;
use cranelift_entity::SecondaryMap;
use hashbrown::HashSet;
use smallvec::SmallVec;
use thinweld_ir::{Block, Function, Opcode, Type, Value};

/// How many accesses and blocks one search looks at.
const BUDGET: u32 = 150;

pub struct Memory<'a> {
    aliasing: Aliasing<'a>,
    /// The instructions that touch memory, and each block's share of them.
    accesses: Vec<Value>,
    spans: SecondaryMap<Block, (u32, u32)>,
    positions: SecondaryMap<Value, u32>,
    /// The places accessed so far; a search for any other would be in vain. A fill counts for all its origin.
    seen: HashSet<(Origin, Option<i64>)>,
    indirect_calls: HashSet<Value>,
    variables: Variables,
}

enum Finding {
    Value(Value),
    Unknown,
    /// Nothing in these instructions touches the place.
    Transparent,
}

impl<'a> Memory<'a> {
    pub fn new(function: &Function, aliasing: Aliasing<'a>) -> Self {
        let mut accesses = Vec::new();
        let mut spans = SecondaryMap::with_capacity(function.blocks.len());
        let mut positions = SecondaryMap::with_capacity(function.values.len());
        let mut indirect_calls = HashSet::new();
        for (block, data) in function.blocks.iter() {
            let start = accesses.len() as u32;
            for &value in data.instructions.iter().filter(|&&value| touches_memory(function[value].opcode)) {
                positions[value] = accesses.len() as u32;
                accesses.push(value);
                if function[value].opcode.is_call() && function.direct_callee(value).is_none() {
                    indirect_calls.insert(value);
                }
            }
            spans[block] = (start, accesses.len() as u32);
        }
        let seen = HashSet::with_capacity(accesses.len());
        Memory { aliasing, accesses, spans, positions, seen, indirect_calls, variables: Variables::default() }
    }

    pub fn forget_block(&mut self, block: Block) {
        self.spans[block] = (0, 0);
    }

    pub fn was_indirect(&self, call: Value) -> bool {
        self.indirect_calls.contains(&call)
    }

    /// Says whether the place was accessed before.
    pub fn note(&mut self, location: &Location) -> bool {
        let is_wide = location.size.is_none_or(|size| size > 8);
        if is_wide {
            self.seen.insert((location.origin, None));
        }
        !self.seen.insert((location.origin, Some(location.offset)))
            || !is_wide && self.seen.contains(&(location.origin, None))
    }
}

impl Simplifier<'_> {
    pub(super) fn forward(&mut self, load: Value, location: &Location) -> Option<Value> {
        if !self.memory.note(location) {
            return None;
        }
        let (mut budget, ty) = (BUDGET, self.function[load].ty);
        let before = (self.memory.spans[self.block].0, self.memory.positions[load]);
        match self.scan(load, location, before, &mut budget) {
            Finding::Value(value) => return Some(value),
            Finding::Unknown => return None,
            Finding::Transparent => {}
        }
        let found = self.search(load, location, budget).map(|()| {
            self.memory.variables.solve(self.function, &self.graph, ty);
            self.memory.variables.at_entry(self.block)
        });
        self.memory.variables.reset();
        for (block, phi) in self.memory.variables.place(self.function) {
            self.blocks[phi] = block;
        }
        found.flatten().filter(|&value| value != load)
    }

    /// Defines the variable in each block where a path back from the load meets the value.
    fn search(&mut self, load: Value, location: &Location, mut budget: u32) -> Option<()> {
        // Above the definition of the address, the same name would mean another iteration's pointer.
        let top = match location.origin {
            Origin::Value(base) => self.blocks[base],
            Origin::Symbol(_) => Block::ENTRY,
        };
        let mut pending: SmallVec<[Block; 16]> = SmallVec::from_slice(&[self.block]);
        let mut scanned: SmallVec<[Block; 16]> = SmallVec::new();
        self.memory.variables.want(self.block);
        while let Some(block) = pending.pop() {
            if block == top || self.graph.predecessors(block).is_empty() {
                return None;
            }
            for index in 0..self.graph.predecessors(block).len() {
                let from = self.graph.predecessors(block)[index];
                budget = budget.checked_sub(2)?;
                if scanned.contains(&from) {
                    continue;
                }
                scanned.push(from);
                match self.scan(load, location, self.memory.spans[from], &mut budget) {
                    Finding::Value(value) => self.memory.variables.define(from, value),
                    Finding::Unknown => return None,
                    Finding::Transparent => pending.extend(self.memory.variables.want(from).then_some(from)),
                }
            }
        }
        Some(())
    }

    /// Looks through a span of the accesses, last first.
    fn scan(&mut self, load: Value, location: &Location, span: (u32, u32), budget: &mut u32) -> Finding {
        let (ty, is_invariant) = (self.function[load].ty, alias::is_invariant(self.function, load));
        for position in (span.0..span.1).rev() {
            let access = self.memory.accesses[position as usize];
            if access == load {
                continue;
            }
            let instruction = self.function[access];
            if matches!(instruction.opcode, Opcode::Load | Opcode::Store | Opcode::MemorySet)
                && instruction.is_plain_access()
            {
                let other = Location::of(self.function, access);
                if let Some(value) = other
                    .covers(location)
                    .then(|| self.content(access, location.offset.abs_diff(other.offset), ty))
                    .flatten()
                {
                    return Finding::Value(value);
                }
            }
            *budget = budget.saturating_sub(1);
            if *budget == 0 || !is_invariant && self.memory.aliasing.may_write(self.function, access, location) {
                return Finding::Unknown;
            }
        }
        Finding::Transparent
    }

    /// What a load of `ty` finds at an offset into the bytes of an access.
    fn content(&mut self, access: Value, offset: u64, ty: Type) -> Option<Value> {
        let instruction = self.function[access];
        let value =
            if instruction.opcode == Opcode::Load { access } else { self.function.resolve(instruction.slots[1]) };
        let is_scalar = !ty.is_vector() && ty.bits() <= 64 && ty.bits().is_multiple_of(8);
        match (instruction.opcode, self.function.as_constant(value)) {
            (Opcode::MemorySet, byte) => {
                byte.filter(|_| is_scalar).map(|byte| self.function.constant(ty, byte * 0x0101_0101_0101_0101))
            }
            _ if self.function[value].ty == ty => Some(value),
            (_, bits) => bits.filter(|_| is_scalar).map(|bits| self.function.constant(ty, bits >> (8 * offset))),
        }
    }
}
