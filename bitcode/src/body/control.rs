//! Terminators, phis and landing pads.

use super::values::{Operand, Parts, ValueType};
use super::{Anchor, Decoder};
use crate::OrDamaged;
use crate::bitstream::{Fields, signed};
use anyhow::Result;
use cranelift_entity::EntityRef;
use std::ops::Range;
use thinweld_ir::{Block, Clause, Edge, Instruction, LandingPad, Opcode, Predicate, Type, Value, integer};

/// One of LLVM's phis, which is one of ours for each scalar.
pub struct PendingPhi {
    block: Block,
    ty: ValueType,
    parts: Parts,
    /// Into `Decoder::phi_inputs`.
    inputs: Range<usize>,
}

impl Decoder<'_> {
    pub(super) fn current_block(&self) -> Block {
        Block::from_u32(self.block)
    }

    #[inline]
    pub(super) fn read_block(&self, fields: &mut Fields) -> Result<Block> {
        let number = fields.next()?;
        (number < self.block_count.into()).then(|| Block::from_u32(number as u32)).or_damaged("a block does not exist")
    }

    /// Moves the pending instructions into a block.
    pub(super) fn fill(&mut self, block: Block, targets: &[Block]) {
        let data = &mut self.function[block];
        data.instructions = self.pending.to_vec();
        data.successors.extend(targets.iter().copied().map(Edge::to));
        self.pending.clear();
    }

    pub(super) fn terminate(&mut self, terminator: Instruction, targets: &[Block]) -> Value {
        let (value, block) = (self.emit(terminator), self.current_block());
        self.fill(block, targets);
        self.anchor(Anchor::Edges(block));
        self.block += 1;
        value
    }

    pub(super) fn return_record(&mut self, mut fields: Fields) -> Result<()> {
        let results = if fields.is_empty() { Parts::new() } else { self.parts(self.operand(&mut fields)?)? };
        let instruction = self.function.with_list(Opcode::Return, Type::VOID, results);
        self.terminate(instruction, &[]);
        Ok(())
    }

    pub(super) fn resume_record(&mut self, mut fields: Fields) -> Result<()> {
        let parts = self.parts(self.operand(&mut fields)?)?;
        (parts.len() == 2).or_damaged("`resume` has the wrong type")?;
        self.terminate(Instruction::new(Opcode::Resume, Type::VOID, &parts), &[]);
        Ok(())
    }

    pub(super) fn branch_record(&mut self, mut fields: Fields) -> Result<()> {
        let first = self.read_block(&mut fields)?;
        if fields.is_empty() {
            self.terminate(Instruction::new(Opcode::Jump, Type::VOID, &[]), &[first]);
        } else {
            let (second, condition) = (self.read_block(&mut fields)?, self.read_scalar_of(&mut fields, Type::I1)?);
            self.terminate(Instruction::new(Opcode::Branch, Type::VOID, &[condition]), &[first, second]);
        }
        Ok(())
    }

    pub(super) fn indirect_jump_record(&mut self, mut fields: Fields) -> Result<()> {
        fields.next()?;
        let (address, mut targets) = (self.read_scalar_of(&mut fields, Type::POINTER)?, Vec::new());
        while !fields.is_empty() {
            let target = self.read_block(&mut fields)?;
            self.function[target].label = Some(target.as_u32());
            targets.push(target);
        }
        self.terminate(Instruction::new(Opcode::IndirectJump, Type::VOID, &[address]), &targets);
        Ok(())
    }

    pub(super) fn switch_record(&mut self, mut fields: Fields) -> Result<()> {
        let ty = self.scalar_type(self.read_type(&mut fields)?)?;
        let selector = self.read_scalar_of(&mut fields, ty)?;
        let (mut targets, mut ids) = (vec![self.read_block(&mut fields)?], Vec::new());
        while !fields.is_empty() {
            ids.push(fields.next()? as u32);
            targets.push(self.read_block(&mut fields)?);
        }
        if !ty.is_word() {
            return self.compare_chain(selector, &ids, &targets);
        }
        let case = |&id: &u32| Some(self.constants().integer(id)? as u64 & integer::mask(ty.bits()));
        let cases = ids.iter().map(case).collect::<Option<_>>().or_damaged("a case is not a constant")?;
        let switch = self.function.switch(selector, cases);
        self.terminate(switch, &targets);
        Ok(())
    }

    /// A switch on an integer that is too wide for one of ours.
    fn compare_chain(&mut self, selector: Value, cases: &[u32], targets: &[Block]) -> Result<()> {
        let (origin, ty) = (self.current_block(), ValueType::Scalar(self.function[selector].ty));
        let mut block = origin;
        for (&id, &target) in cases.iter().zip(&targets[1..]) {
            let case = self.scalar(Operand { id, ty })?;
            let is_equal = self.compare(Predicate::Equal, selector, case);
            self.operation(Opcode::Branch, Type::VOID, &[is_equal]);
            let next = self.function.add_block();
            self.fill(block, &[target, next]);
            self.rerouted.entry((origin, target)).or_default().push(block);
            block = next;
        }
        self.operation(Opcode::Jump, Type::VOID, &[]);
        self.fill(block, &targets[..1]);
        self.rerouted.entry((origin, targets[0])).or_default().push(block);
        self.block += 1;
        Ok(())
    }

    pub(super) fn landing_pad_record(&mut self, mut fields: Fields) -> Result<()> {
        let ty = self.read_type(&mut fields)?;
        let mut pad = LandingPad { is_cleanup: fields.next()? != 0, clauses: Vec::new() };
        for _ in 0..fields.next()? {
            let (is_filter, operand) = (fields.next()? != 0, self.operand(&mut fields)?);
            pad.clauses.push(match is_filter {
                true => Clause::Filter(self.symbol_list(operand)?),
                false => Clause::Catch(self.symbol_or_null(operand.id)?),
            });
        }
        let instruction = self.function.landing_pad(pad);
        let tuple = self.emit(instruction);
        let parts = self.project(tuple, [Type::POINTER, Type::I32]);
        self.define_parts(ty, &parts)
    }

    pub(super) fn phi_record(&mut self, mut fields: Fields) -> Result<()> {
        let ty = self.read_type(&mut fields)?;
        let start = self.phi_inputs.len();
        // An odd field at the end holds floating-point flags.
        while fields.0.len() >= 2 {
            let id = self.next_id().wrapping_sub(signed(fields.next()?) as u32);
            self.phi_inputs.push((self.read_block(&mut fields)?, id));
        }
        let parts: Parts = self.leaf_types(ty)?.into_iter().map(|ty| self.operation(Opcode::Phi, ty, &[])).collect();
        self.define_parts(ty, &parts)?;
        self.phis.push(PendingPhi { block: self.current_block(), ty, parts, inputs: start..self.phi_inputs.len() });
        Ok(())
    }

    pub(super) fn fill_phis(&mut self) -> Result<()> {
        let phis = std::mem::take(&mut self.phis);
        let mut last_phi = vec![usize::MAX; if phis.is_empty() { 0 } else { self.function.blocks.len() }];
        let mut inputs = Vec::new();
        for (number, phi) in phis.iter().enumerate() {
            for (index, &value) in phi.parts.iter().enumerate() {
                inputs.clear();
                for position in phi.inputs.clone() {
                    let (source, id) = self.phi_inputs[position];
                    let stamp = number << 16 | index;
                    let is_repeated = std::mem::replace(&mut last_phi[source.index()], stamp) == stamp;
                    if is_repeated || self.function[source].instructions.is_empty() {
                        continue;
                    }
                    let operand = Operand { id, ty: phi.ty };
                    let input = match phi.ty {
                        ValueType::Scalar(_) => self.scalar(operand)?,
                        ValueType::Other(_) => self.parts(operand)?[index],
                    };
                    match self.rerouted.get(&(source, phi.block)) {
                        Some(sources) => inputs.extend(sources.iter().map(|&source| (source, input))),
                        None => inputs.push((source, input)),
                    }
                }
                self.function[value] = self.function.phi(self.function[value].ty, &inputs);
            }
        }
        Ok(())
    }
}
