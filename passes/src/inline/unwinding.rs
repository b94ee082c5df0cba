//! When an `Invoke` is inlined, exceptions that would leave the callee must reach the caller's landing pad.

use super::Inliner;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Attributes, Block, Edge, Instruction, TailKind, Type, Value};

impl Inliner<'_, '_> {
    /// `from` held the invoke. `parts` are the copied blocks with their frequencies, and gain those split off here.
    pub(super) fn connect_unwinding(&mut self, from: Block, pad: Block, parts: &mut Vec<(Block, f32)>) {
        let function = &mut *self.function;
        let position =
            function[pad].instructions.iter().position(|&value| function[value].opcode == LandingPad).unwrap_or(0);
        let outer = function.landing_pads[function[function[pad].instructions[position]].payload(0) as usize].clone();
        let (mut invokes, mut resumes) = (Vec::new(), Vec::new());
        for index in 0..parts.len() {
            let (block, frequency) = parts[index];
            let mut last = block;
            for position in (0..function[block].instructions.len()).rev() {
                let value = function[block].instructions[position];
                match function[value].opcode {
                    // The personality must learn at once all that this frame catches.
                    LandingPad => {
                        let index = function[value].payload(0) as usize;
                        let inner = &mut function.landing_pads[index];
                        inner.is_cleanup |= outer.is_cleanup;
                        inner.clauses.extend(outer.clauses.iter().cloned());
                    }
                    Call if !function.call_site(value).attributes.contains(Attributes::NO_UNWIND)
                        && function[function.operands(value)[0]].opcode != Assembly =>
                    {
                        let rest = function.split_block(block, position + 1);
                        // The block is split from its end, so an earlier split point moves on with the rest.
                        invokes
                            .iter_mut()
                            .rev()
                            .take(1)
                            .filter(|invoke| **invoke == block)
                            .for_each(|invoke| *invoke = rest);
                        last = if last == block { rest } else { last };
                        (function[value].opcode, function.call_site_mut(value).tail) = (Invoke, TailKind::None);
                        function[block].successors = [Edge::to(rest), Edge::to(pad)].into();
                        invokes.push(block);
                        parts.push((rest, frequency));
                    }
                    _ => {}
                }
            }
            resumes.extend((function[function.terminator(last)].opcode == Resume).then_some(last));
        }
        if !resumes.is_empty() {
            self.resume_into(pad, position, from, &resumes);
        }
        self.function.replace_predecessor(pad, from, &invokes);
    }

    /// Splits the pad after its `LandingPad`, so that the blocks which resumed can jump into its code.
    fn resume_into(&mut self, pad: Block, position: usize, from: Block, resumes: &[Block]) {
        let function = &mut *self.function;
        let code = function.split_block(pad, position + 1);
        self.pending.iter_mut().filter(|site| site.block == pad).for_each(|site| site.block = code);
        let mut phis = Vec::new();
        // Each old phi keeps its name and moves into the code, so that its users need no change.
        for phi in function.phis(pad).collect::<Vec<_>>() {
            let (moved, resumed) = (function.create(function[phi]), function.phi_input(phi, from).unwrap_or(phi));
            function[pad].instructions.iter_mut().filter(|value| **value == phi).for_each(|value| *value = moved);
            let inputs: Vec<_> = resumes.iter().map(|&block| (block, resumed)).chain([(pad, moved)]).collect();
            function[phi] = function.phi(function[phi].ty, &inputs);
            phis.push(phi);
        }
        let old = function[pad].instructions[position];
        let new = function.create(function[old]);
        function[pad].instructions[position] = new;
        let join = |(index, ty): (usize, Type)| {
            let caught = function.append(pad, Instruction::new(Project, ty, &[new]).with_detail(index as u16));
            let thrown = |&block: &Block| (block, function[function.terminator(block)].slots[index]);
            let inputs: Vec<_> = resumes.iter().map(thrown).chain([(pad, caught)]).collect();
            let phi = function.phi(ty, &inputs);
            function.create(phi)
        };
        let results: Vec<Value> = [Type::POINTER, Type::I32].into_iter().enumerate().map(join).collect();
        function[code].instructions.splice(0..0, phis.into_iter().chain(results.iter().copied()));
        function.append_jump(pad, code);
        for &block in resumes {
            function[block].instructions.pop();
            function.append_jump(block, code);
        }
        self.results.insert(old, results);
    }
}
