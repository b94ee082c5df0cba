//! Trades the optimiser's canonical forms for ones that make better machine code.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Access, Block, Function, Instruction, Opcode, Predicate, Type, Value, integer};

struct Rewriter<'a> {
    function: &'a mut Function,
    uses: SecondaryMap<Value, u32>,
    /// Where each visited instruction is.
    blocks: SecondaryMap<Value, Option<Block>>,
    /// Such a sum is likely to take over the register of its base.
    feeds_phi: SecondaryMap<Value, bool>,
    pairs_accesses: bool,
    block: Block,
    code: Vec<Value>,
}

pub fn rewrite(function: &mut Function, order: &[Block], pairs_accesses: bool) {
    extend_while_loading(function, order);
    let mut feeds_phi = SecondaryMap::new();
    let phis = order.iter().flat_map(|&block| function.phis(block));
    phis.flat_map(|phi| function.operands(phi)).for_each(|&input| feeds_phi[input] = true);
    let (uses, blocks) = (function.use_counts(), SecondaryMap::with_capacity(function.values.len()));
    let mut rewriter =
        Rewriter { function, uses, blocks, feeds_phi, pairs_accesses, block: Block::ENTRY, code: Vec::new() };
    for &block in order {
        rewriter.block = block;
        let mut instructions = std::mem::take(&mut rewriter.function[block].instructions);
        for value in instructions.drain(..) {
            let start = rewriter.code.len();
            rewriter.function.resolve_operands(value);
            if let Some(better) = rewriter.improve(value) {
                rewriter.function[value] = better;
            }
            rewriter.function.inherit_origin(&rewriter.code[start..], rewriter.function.origin(value));
            rewriter.blocks[value] = Some(block);
            rewriter.code.push(value);
        }
        rewriter.function[block].instructions = std::mem::replace(&mut rewriter.code, instructions);
    }
    function.sweep();
}

/// A load that is sign-extended does that itself, if its other users can do with the low bits of the result.
fn extend_while_loading(function: &mut Function, order: &[Block]) {
    let extends_load =
        |value: Value| function[value].opcode == SignExtend && function[function[value].slots[0]].opcode == Load;
    let mut extensions: HashMap<Value, Value> = HashMap::new();
    for extension in function.instructions().filter(|&value| extends_load(value) && function[value].ty.is_word()) {
        extensions.entry(function[extension].slots[0]).or_insert(extension);
    }
    if extensions.is_empty() {
        return;
    }
    for user in function.instructions() {
        let instruction = &function[user];
        for operand in function.operands(user).iter().filter(|&&operand| function[operand].opcode == Load) {
            let is_content = match instruction.opcode {
                ZeroExtend | Phi => false,
                SignExtend | Store => true,
                Compare if function.as_constant(instruction.slots[1]) == Some(0) => instruction.predicate().is_signed(),
                _ => function[*operand].ty == Type::I32,
            };
            if !is_content {
                extensions.remove(operand);
            }
        }
    }
    for &block in order {
        for value in std::mem::take(&mut function[block].instructions) {
            if let Some(&extension) = extensions.get(&value).filter(|_| function[value].ty != Type::I1) {
                let load = function.append(block, function[value]);
                let wide = function.append(block, Instruction::new(SignExtend, function[extension].ty, &[load]));
                function.inherit_origin(&[load, wide], function.origin(value));
                function[value] = Instruction::new(Truncate, function[load].ty, &[wide]);
                function.replace(extension, wide);
            }
            function[block].instructions.push(value);
        }
    }
    function.sweep();
    // What is left of a load with no other user would count as one.
    let uses = function.use_counts();
    extensions.keys().filter(|&&rest| uses[rest] == 0).for_each(|&rest| function.remove(rest));
    function.sweep();
}

impl Rewriter<'_> {
    fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.code.push(self.function.create(Instruction::new(opcode, ty, operands)));
        self.code[self.code.len() - 1]
    }

    fn improve(&mut self, value: Value) -> Option<Instruction> {
        let instruction = self.function[value];
        let (ty, [first, second, _]) = (instruction.ty, instruction.slots);
        match instruction.opcode {
            Load | Store | Call | Invoke => {
                self.bring_addresses(value);
                None
            }
            // With pairs, twice as much is worth doing without a call.
            MemoryCopy if self.pairs_accesses => {
                let limit = crate::legalize::longest_copy(self.function);
                let rest = self
                    .function
                    .as_constant(instruction.slots[2])?
                    .checked_sub(limit)
                    .filter(|rest| (1..=limit).contains(rest))?;
                let [limit, rest] = [limit, rest].map(|length| self.function.constant(Type::I64, length));
                let start = self.emit(MemoryCopy, ty, &[first, second, limit]);
                self.function[start].flags = instruction.flags;
                let [to, from] = [first, second].map(|side| self.emit(PointerAdd, Type::POINTER, &[side, limit]));
                Some(Instruction { slots: [to, from, rest], ..instruction })
            }
            FloatMultiply
                if [(Type::F32, 0x4000_0000), (Type::F64, 1 << 62)]
                    .contains(&(ty, self.function.as_constant(second)?)) =>
            {
                Some(Instruction::new(FloatAdd, ty, &[first, first]))
            }
            _ if !ty.is_word() => None,
            Compare => self.improve_comparison(&instruction),
            Truncate => self.narrow_load(first, 0, ty.bits()).map(|load| Instruction::new(Forward, ty, &[load])),
            And | ShiftRightLogical => {
                let constant = self.function.as_constant(second)?;
                let (from, length) = match instruction.opcode {
                    And => (0, Some(constant.count_ones()).filter(|&length| integer::mask(length) == constant)?),
                    _ => (constant as u32, u64::from(ty.bits()).checked_sub(constant)? as u32),
                };
                self.narrow_load(first, from, length).map(|load| Instruction::new(ZeroExtend, ty, &[load]))
            }
            ShiftRightArithmetic => {
                let (input, amount) = self.function.with_constant(first, ShiftLeft)?;
                let length @ (8 | 16 | 32) = u64::from(ty.bits()).checked_sub(amount)? else { return None };
                (self.function[first].slots[1] == second && amount > 0).then_some(())?;
                Some(Instruction::new(SignExtend, ty, &[self.emit(Truncate, Type::integer(length as u32), &[input])]))
            }
            Add => [(first, second), (second, first)].into_iter().find_map(|(other, mask)| {
                let bit = self.function[mask].slots[0];
                (self.function[mask].opcode == SignExtend && self.function[bit].ty == Type::I1 && self.uses[mask] == 1)
                    .then(|| Instruction::new(Subtract, ty, &[other, self.emit(ZeroExtend, ty, &[bit])]))
            }),
            _ => None,
        }
    }

    /// An offset from a pointer that is needed anyway is added where it is used, and takes no register until then.
    fn bring_addresses(&mut self, user: Value) {
        let count = if self.function[user].opcode.is_call() { self.function.operands(user).len() } else { 1 };
        for index in 0..count {
            let address = self.function.operands(user)[index];
            if let Some((base, offset)) = self.function.with_constant(address, PointerAdd)
                && (offset as i64).unsigned_abs() < 4096
                && self.uses[base] > 1
                && (self.blocks[address] != Some(self.block) || count > 1 && self.uses[address] > 1)
                && !self.feeds_phi[address]
            {
                let operands = self.function[address].slots;
                self.function.operands_mut(user)[index] = self.emit(PointerAdd, Type::POINTER, &operands[..2]);
            }
        }
    }

    /// Loads only the bits that are needed, if nothing else needs any.
    fn narrow_load(&mut self, mut load: Value, mut from: u32, length: u32) -> Option<Value> {
        if let Some((input, amount)) =
            self.function.with_constant(load, ShiftRightLogical).filter(|_| self.uses[load] == 1)
        {
            (load, from) = (input, from.checked_add(amount.try_into().ok()?)?);
        }
        let instruction = self.function[load];
        let is_possible = instruction.opcode == Load
            && instruction.is_plain_access()
            && instruction.ty.is_integer()
            && self.uses[load] == 1
            && self.blocks[load] == Some(self.block)
            && matches!(length, 8 | 16 | 32)
            && from.is_multiple_of(length)
            && length < instruction.ty.bits()
            && from <= instruction.ty.bits() - length;
        let position = is_possible.then(|| self.code.iter().rev().take(32).position(|&other| other == load))??;
        let offset = self.function.constant(Type::I64, (from / 8).into());
        let address =
            self.function.create(Instruction::new(PointerAdd, Type::POINTER, &[instruction.slots[0], offset]));
        let pointer = if from == 0 { instruction.slots[0] } else { address };
        let narrow = Instruction::new(Load, Type::integer(length), &[pointer]).with_detail(Access::plain(0).detail());
        let (narrow, position) = (self.function.create(narrow), self.code.len() - 1 - position);
        self.function.inherit_origin(&[address, narrow], self.function.origin(load));
        self.code.splice(position..position, [address, narrow]);
        Some(narrow)
    }

    fn improve_comparison(&mut self, compare: &Instruction) -> Option<Instruction> {
        let ([left, right, _], predicate) = (compare.slots, compare.predicate());
        let constant = self.function.as_constant(right).filter(|_| self.function[left].ty == Type::I64)?;
        let (predicate, left, constant) = match (predicate, self.function.with_constant(left, And)) {
            (_, Some((input, 0xffff_ffff))) if constant <= 0xffff_ffff => {
                let low = self.narrow_load(input, 0, 32).filter(|_| self.uses[left] == 1);
                (predicate.unsigned(), low.unwrap_or_else(|| self.emit(Truncate, Type::I32, &[input])), constant)
            }
            // No instruction holds so large a constant.
            (Predicate::UnsignedGreater | Predicate::UnsignedLess, _) => {
                let is_above = predicate == Predicate::UnsignedGreater;
                let limit = constant
                    .checked_add(is_above.into())
                    .filter(|limit| limit.is_power_of_two() && *limit >= 1 << 31)?;
                let amount = self.function.constant(Type::I64, limit.ilog2().into());
                let high = self.emit(ShiftRightLogical, Type::I64, &[left, amount]);
                (if is_above { Predicate::NotEqual } else { Predicate::Equal }, high, 0)
            }
            _ => return None,
        };
        let right = self.function.constant(self.function[left].ty, constant);
        Some(Instruction::new(Compare, Type::I1, &[left, right]).with_detail(predicate as u16))
    }
}
