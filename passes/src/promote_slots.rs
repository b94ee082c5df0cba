//! Moves local variables and structures from stack slots into SSA values.
//!
//! A slot qualifies if it is only read and written at constant offsets. Copies and fills of it first become loads and
//! stores of its fields. Then each group of overlapping accesses becomes one variable, an integer if they differ.

use crate::Context;
use crate::alias::strip_offsets;
use crate::ssa::Variables;
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Access, Block, Function, Instruction, Opcode, Slot, Type, Value, integer};

/// A longer copy or fill keeps its slot in memory.
const LONGEST_COPY: u64 = 128;

/// Bytes of a slot that are accessed together.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Field {
    offset: u64,
    ty: Type,
}

impl Field {
    fn end(&self) -> u64 {
        self.offset + u64::from(self.ty.bytes())
    }
}

#[derive(Clone, Default)]
struct Usage {
    is_pinned: bool,
    is_used: bool,
    is_copied: bool,
    /// Sorted and disjoint once merged.
    fields: Vec<Field>,
}

type Usages = SecondaryMap<Slot, Usage>;

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    promote_all(function)
}

pub fn promote_all(function: &mut Function) -> bool {
    if function.slots.is_empty() {
        return false;
    }
    let mut usages = survey(function);
    if usages.values().any(|usage| !usage.is_pinned && usage.is_copied && !usage.fields.is_empty()) {
        split_copies(function, &usages);
        usages = survey(function);
    }
    usages.values_mut().for_each(|usage| usage.is_pinned |= usage.is_copied);
    let changes = usages.values().any(|usage| usage.is_used && !usage.is_pinned);
    if changes {
        promote(function, &usages);
    }
    changes
}

fn place_of(function: &Function, pointer: Value) -> Option<(Slot, u64)> {
    let (base, offset) = strip_offsets(function, pointer);
    Some((function.as_slot(base)?, offset as u64))
}

fn survey(function: &Function) -> Usages {
    let mut usages = Usages::with_capacity(function.slots.len());
    for user in function.instructions() {
        for (index, &operand) in function.operands(user).iter().enumerate() {
            let Some((slot, offset)) = matches!(function[operand].opcode, StackSlot | PointerAdd)
                .then(|| place_of(function, operand))
                .flatten()
            else {
                continue;
            };
            let (usage, instruction) = (&mut usages[slot], &function[user]);
            let fits = |size: u64| {
                offset.checked_add(size).is_some_and(|end| end <= function.slots[slot].size)
                    && instruction.is_plain_access()
            };
            let moved = if instruction.opcode == Store { function[instruction.slots[1]].ty } else { instruction.ty };
            usage.is_used = true;
            match instruction.opcode {
                Load | Store if index == 0 && fits(moved.bytes().into()) => {
                    usage.fields.push(Field { offset, ty: moved })
                }
                MemoryCopy | MemoryMove | MemorySet
                    if function
                        .as_constant(instruction.slots[2])
                        .is_some_and(|length| length <= LONGEST_COPY && fits(length))
                        && (instruction.opcode != MemorySet
                            || function.as_constant(instruction.slots[1]).is_some()) =>
                {
                    usage.is_copied = true;
                }
                PointerAdd if place_of(function, user).is_some() => {}
                LifetimeStart | LifetimeEnd => {}
                _ => usage.is_pinned = true,
            }
        }
    }
    for usage in usages.values_mut().filter(|usage| !usage.is_pinned) {
        usage.fields.sort_by_key(|field| field.offset);
        usage.fields.dedup_by(|next, kept| {
            let overlaps = next.offset < kept.end();
            if overlaps && next != kept {
                let size = next.end().max(kept.end()) - kept.offset;
                // An integer that is not whole bytes has padding, which no cast can carry.
                let is_castable = |ty: Type| {
                    ty.bits().is_multiple_of(8) && ty.element() != Type::POINTER.vector(0)
                        || ty == Type::POINTER
                        || ty == Type::I1
                };
                usage.is_pinned |= size > 16 || !is_castable(next.ty) || !is_castable(kept.ty);
                if next.offset != kept.offset || next.ty.bits() != kept.ty.bits() {
                    kept.ty = Type::integer(8 * size.min(32) as u32);
                }
            }
            overlaps
        });
    }
    usages
}

/// The pieces of a copy, by offset from its start: the slot's own fields where they fit, and integers between them.
fn pieces(fields: &[Field], start: u64, length: u64) -> Vec<Field> {
    let mut pieces = Vec::new();
    let (mut offset, end) = (start, start + length);
    while offset < end {
        let next = fields.get(fields.partition_point(|field| field.end() <= offset));
        let ty = match next {
            Some(field) if field.offset == offset && field.end() <= end && field.ty.bits().is_multiple_of(8) => {
                field.ty
            }
            _ => {
                let limit =
                    next.map_or(end, |field| end.min(if field.offset > offset { field.offset } else { field.end() }));
                Type::integer(8 << (limit - offset).ilog2().min(offset.trailing_zeros()).min(3))
            }
        };
        pieces.push(Field { offset: offset - start, ty });
        offset += u64::from(ty.bytes());
    }
    pieces
}

fn split_copies(function: &mut Function, usages: &Usages) {
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].instructions) {
            let (opcode, [destination, source, length]) = (function[value].opcode, function[value].slots);
            let guide = |pointer: Value| {
                place_of(function, pointer)
                    .filter(|place| !usages[place.0].is_pinned && !usages[place.0].fields.is_empty())
            };
            let copies = matches!(opcode, MemoryCopy | MemoryMove | MemorySet);
            let Some(((slot, start), length)) = copies
                .then(|| guide(destination).or_else(|| guide(source)).zip(function.as_constant(length)))
                .flatten()
            else {
                function[block].instructions.push(value);
                continue;
            };
            let access =
                |function: &mut Function, opcode: Opcode, ty: Type, pointer: Value, offset: u64, stored: &[Value]| {
                    let offset = function.constant(Type::I64, offset);
                    let address =
                        function.append(block, Instruction::new(PointerAdd, Type::POINTER, &[pointer, offset]));
                    function.append(
                        block,
                        Instruction::new(opcode, ty, &[&[address], stored].concat())
                            .with_detail(Access::plain(0).detail()),
                    )
                };
            let read = |piece: Field| match function.as_constant(source).filter(|_| opcode == MemorySet) {
                Some(byte) => {
                    (piece, function.constant_from_bytes(piece.ty, &vec![byte as u8; piece.ty.bytes() as usize]))
                }
                None => (piece, access(function, Load, piece.ty, source, piece.offset, &[])),
            };
            for (piece, content) in
                pieces(&usages[slot].fields, start, length).into_iter().map(read).collect::<Vec<_>>()
            {
                access(function, Store, Type::VOID, destination, piece.offset, &[content]);
            }
        }
    }
}

/// A field of a promoted slot.
#[derive(Default)]
struct Variable {
    /// The value at the end of each block that stores to it.
    definitions: Vec<(Block, Value)>,
    /// Placeholders for its value at the start of a block.
    reads: Vec<(Block, Value)>,
    /// Its latest value in the block being rewritten.
    current: Option<(Block, Value)>,
}

fn promote(function: &mut Function, usages: &Usages) {
    let graph = FlowGraph::new(function);
    let mut indices = HashMap::<(Slot, u64), usize>::new();
    let mut variables: Vec<(Type, Variable)> = Vec::new();
    let mut dead = Vec::new();
    for &block in &graph.order {
        for value in std::mem::take(&mut function[block].instructions) {
            let instruction = function[value];
            let is_access = matches!(instruction.opcode, Load | Store | PointerAdd | LifetimeStart | LifetimeEnd);
            let Some((slot, offset)) = is_access
                .then(|| place_of(function, instruction.slots[0]))
                .flatten()
                .filter(|place| !usages[place.0].is_pinned)
            else {
                function[block].instructions.push(value);
                continue;
            };
            let fields = &usages[slot].fields;
            let touched = match instruction.opcode {
                Load | Store => &fields[fields.partition_point(|field| field.end() <= offset)..][..1],
                // Forgetting the old value spares a loop the phis that would carry it round.
                LifetimeStart if fields.len() <= 32 => fields,
                _ => &[],
            };
            for field in touched {
                let index = *indices.entry((slot, field.offset)).or_insert(variables.len());
                variables.resize_with(variables.len().max(index + 1), || (field.ty, Variable::default()));
                let mut rewriter = Rewriter { function, block, field: *field, variable: &mut variables[index].1 };
                match instruction.opcode {
                    Load => rewriter.load(value, offset),
                    Store => rewriter.store(instruction.slots[1], offset),
                    _ => {
                        let undefined = rewriter.function.undefined(field.ty);
                        rewriter.store(undefined, field.offset);
                    }
                }
            }
            dead.extend((instruction.opcode != Load).then_some(value));
        }
    }
    dead.into_iter().for_each(|value| function.remove(value));
    let mut solver = Variables::default();
    for (ty, variable) in variables.iter().filter(|variable| !variable.1.reads.is_empty()) {
        variable.definitions.iter().for_each(|&(block, value)| solver.define(block, function.resolve(value)));
        variable.reads.iter().for_each(|read| _ = solver.want(read.0));
        solver.solve(function, &graph, *ty);
        for &(block, placeholder) in &variable.reads {
            // A variable that is only ever given its own value has none.
            let reaching = solver.at_entry(block).filter(|&value| function.resolve(value) != placeholder);
            let reaching = reaching.unwrap_or_else(|| function.undefined(*ty));
            function.replace(placeholder, reaching);
        }
        solver.reset();
    }
    solver.finish(function);
    function.sweep();
}

struct Rewriter<'a> {
    function: &'a mut Function,
    block: Block,
    field: Field,
    variable: &'a mut Variable,
}

impl Rewriter<'_> {
    fn current(&mut self) -> Value {
        if let Some((_, value)) = self.variable.current.filter(|current| current.0 == self.block) {
            return value;
        }
        let placeholder = self.function.create(Instruction::new(Removed, self.field.ty, &[]));
        self.variable.reads.push((self.block, placeholder));
        self.variable.current = Some((self.block, placeholder));
        placeholder
    }

    fn append(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.function.append(self.block, Instruction::new(opcode, ty, operands))
    }

    /// Reinterprets the bits, cutting them or adding zeros as needed.
    fn convert(&mut self, mut value: Value, to: Type) -> Value {
        let from = self.function[value].ty;
        if from == to {
            return value;
        }
        if from.bits() == to.bits() && from != Type::POINTER && to != Type::POINTER {
            return self.append(Bitcast, to, &[value]);
        }
        let (from_bits, to_bits) = (Type::integer(from.bits()), Type::integer(to.bits()));
        let steps = [
            (from, from_bits, if from == Type::POINTER { PointerToInteger } else { Bitcast }),
            (from_bits, to_bits, if to.bits() < from.bits() { Truncate } else { ZeroExtend }),
            (to_bits, to, if to == Type::POINTER { IntegerToPointer } else { Bitcast }),
        ];
        for (_, ty, opcode) in steps.into_iter().filter(|step| step.0 != step.1) {
            value = self.append(opcode, ty, &[value]);
        }
        value
    }

    fn shift(&mut self, opcode: Opcode, value: Value, offset: u64) -> Value {
        let amount = self.function.splat(self.field.ty, 8 * (offset - self.field.offset));
        self.append(opcode, self.field.ty, &[value, amount])
    }

    fn load(&mut self, load: Value, offset: u64) {
        let mut value = self.current();
        if offset != self.field.offset {
            value = self.shift(ShiftRightLogical, value, offset);
        }
        let value = self.convert(value, self.function[load].ty);
        self.function.replace(load, value);
    }

    fn store(&mut self, stored: Value, offset: u64) {
        let (ty, size) = (self.field.ty, self.function[stored].ty.bytes());
        let mut value = self.convert(stored, ty);
        if size < ty.bytes() {
            let hole = (u128::MAX >> (128 - 8 * size)) << (8 * (offset - self.field.offset));
            let kept = match ty.bits() {
                ..=64 => self.function.constant(ty, !hole as u64 & integer::mask(ty.bits())),
                _ => self.function.constant_from_bytes(ty, &(!hole).to_le_bytes()[..ty.bytes() as usize]),
            };
            let (old, placed) = (self.current(), self.shift(ShiftLeft, value, offset));
            let rest = self.append(And, ty, &[old, kept]);
            value = self.append(Or, ty, &[rest, placed]);
        }
        self.variable.current = Some((self.block, value));
        self.variable.definitions.push((self.block, value));
    }
}
