//! A switch that only chooses constants computes them, or reads them from a table.

use super::{append, append_branch, append_compare};
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Access, Attributes, Block, Edge, Function, Instruction, Opcode, Predicate, Type, Value, integer};

const FEWEST_CASES: usize = 3;
const LONGEST_TABLE: u64 = 1024;
/// A table has at most this many entries for each case.
const SPARSEST: u64 = 5;
const MOST_TABLES: usize = 4;

pub fn convert(function: &mut Function) {
    let mut changed = false;
    for block in function.blocks.keys() {
        if function[block].instructions.last().is_some_and(|&last| function[last].opcode == Switch)
            && !function.attributes.intersects(Attributes::NO_JUMP_TABLES | Attributes::OPTIMISE_NONE)
        {
            changed |= convert_one(function, block).is_some();
        }
    }
    if changed {
        function.remove_unreachable_blocks();
    }
}

/// Where an edge really leads, and the block from which it arrives there.
fn arrival(function: &Function, block: Block, target: Block) -> (Block, Block) {
    match function[target].instructions[..] {
        [only] if function[only].opcode == Jump => (function[target].successors[0].target, target),
        _ => (target, block),
    }
}

fn convert_one(function: &mut Function, block: Block) -> Option<()> {
    let switch = function.terminator(block);
    let (selector, edges) = (function[switch].slots[0], function[block].successors.clone());
    let ty = function[selector].ty;
    let cases: Vec<i64> =
        function.switch_cases(switch).iter().map(|&case| integer::sign_extend(case, ty.bits())).collect();
    let low = *cases.iter().min().filter(|_| cases.len() >= FEWEST_CASES)?;
    let span = cases.iter().max()?.abs_diff(low);
    let (default, join) = (edges[0].target, arrival(function, block, edges[1].target).0);
    let phis: Vec<Value> = function.phis(join).collect();
    (span < LONGEST_TABLE.min(SPARSEST * cases.len() as u64) && !phis.is_empty()).then_some(())?;

    let source = |target: Block| Some(arrival(function, block, target)).filter(|way| way.0 == join).map(|way| way.1);
    let is_exhaustive = function[function[default].instructions[0]].opcode == Unreachable;
    let hole = source(if is_exhaustive { edges[1].target } else { default });
    let mut sources = vec![hole; span as usize + 1];
    for (case, edge) in cases.iter().zip(&edges[1..]) {
        sources[case.abs_diff(low) as usize] = Some(source(edge.target)?);
    }
    let column = |&phi: &Value| {
        let inputs: HashMap<Block, Value> = function.phi_inputs(phi).collect();
        let column = sources.iter().map(|&source| inputs.get(&source?).copied()).collect::<Option<Vec<Value>>>()?;
        let is_number = |&entry: &Value| function.as_constant(entry).is_some();
        let is_plain = function[phi].ty.is_word() || matches!(function[phi].ty, Type::F32 | Type::F64);
        (is_uniform(&column) || is_plain && column.iter().all(is_number)).then_some(column)
    };
    let columns = phis.iter().map(column).collect::<Option<Vec<_>>>()?;
    (columns.iter().filter(|column| !is_uniform(column)).count() <= MOST_TABLES).then_some(())?;

    let inside = function.add_block();
    function[block].instructions.pop();
    let [offset, last] = [low.wrapping_neg() as u64, span].map(|bits| function.constant(ty, bits));
    let index = if low == 0 { selector } else { append(function, block, Add, ty, &[selector, offset]) };
    if is_exhaustive {
        function.append_jump(block, inside);
    } else {
        let is_inside = append_compare(function, block, Predicate::UnsignedLessOrEqual, index, last);
        append_branch(function, block, is_inside, [Edge::to(inside), Edge::to(default)]);
    }
    let mut lookup = Lookup { function, block: inside };
    let index = lookup.resize(index, Type::I64);
    for (phi, column) in phis.into_iter().zip(columns) {
        let entry = lookup.entry(&column, index);
        let inputs: Vec<_> = lookup.function.phi_inputs(phi).chain([(inside, entry)]).collect();
        lookup.function[phi] = lookup.function.phi(lookup.function[phi].ty, &inputs);
    }
    function.append_jump(inside, join);
    for edge in edges.iter().filter(|edge| is_exhaustive || edge.target != default) {
        function.remove_predecessor(edge.target, block);
    }
    Some(())
}

fn is_uniform(column: &[Value]) -> bool {
    column.iter().all(|&entry| entry == column[0])
}

struct Lookup<'a> {
    function: &'a mut Function,
    block: Block,
}

impl Lookup<'_> {
    fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        append(self.function, self.block, opcode, ty, operands)
    }

    fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.function[value].ty.bits() {
            bits if bits == ty.bits() => value,
            bits => self.emit(if bits < ty.bits() { ZeroExtend } else { Truncate }, ty, &[value]),
        }
    }

    fn with(&mut self, opcode: Opcode, left: Value, right: u64) -> Value {
        let ty = self.function[left].ty;
        let constant = self.function.constant(ty, right);
        match (opcode, right) {
            (Add, 0) | (Multiply, 1) => left,
            (Multiply, _) if right.is_power_of_two() => self.with(ShiftLeft, left, right.ilog2().into()),
            _ => self.emit(opcode, ty, &[left, constant]),
        }
    }

    fn entry(&mut self, column: &[Value], index: Value) -> Value {
        if is_uniform(column) {
            return column[0];
        }
        let numbers: Vec<u64> = column.iter().filter_map(|&entry| self.function.as_constant(entry)).collect();
        let ty = self.function[column[0]].ty;
        let number = self.number(&numbers, ty.bits(), index);
        let number = self.resize(number, Type::integer(ty.bits()));
        match ty {
            Type::POINTER => self.emit(IntegerToPointer, ty, &[number]),
            _ if ty.is_float() => self.emit(Bitcast, ty, &[number]),
            _ => number,
        }
    }

    /// Only the low `bits` of the result count.
    fn number(&mut self, numbers: &[u64], bits: u32, index: Value) -> Value {
        let step = |pair: &[u64]| pair[1].wrapping_sub(pair[0]) & integer::mask(bits);
        if numbers.windows(2).all(|pair| step(pair) == step(numbers)) {
            let index = self.resize(index, if bits > 32 { Type::I64 } else { Type::I32 });
            let scaled = self.with(Multiply, index, step(numbers));
            return self.with(Add, scaled, numbers[0]);
        }
        let width = (64 - numbers.iter().fold(0, |all, number| all | number).leading_zeros()).next_power_of_two();
        if width as usize * numbers.len() <= 64 {
            let packed = numbers.iter().rev().fold(0, |packed, number| packed << width | number);
            let (packed, amount) =
                (self.function.constant(Type::I64, packed), self.with(Multiply, index, width.into()));
            let lowered = self.emit(ShiftRightLogical, Type::I64, &[packed, amount]);
            return self.with(And, lowered, integer::mask(width));
        }
        let ty = Type::integer(width.max(8));
        let bytes: Vec<u8> =
            numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(ty.bytes() as usize)).collect();
        let operands = [self.function.literal(&bytes), self.with(Multiply, index, ty.bytes().into())];
        let address = self.emit(PointerAdd, Type::POINTER, &operands);
        self.function.append(self.block, Instruction::new(Load, ty, &[address]).with_detail(Access::plain(0).detail()))
    }
}
