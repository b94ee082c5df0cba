//! Copies a callee's body in place of a call.

use super::{Inliner, Site, frequencies};
use crate::arc;
use crate::copy::Copier;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{
    Access, ArrayKind, Attributes, Block, Function, Instruction, ParameterFlags, SlotData, TailKind, Type, Value,
};

/// What a caller takes over from a callee.
const CONTAGIOUS: Attributes = Attributes::STACK_PROTECT
    .union(Attributes::STACK_PROTECT_STRONG)
    .union(Attributes::STACK_PROTECT_ALWAYS)
    .union(Attributes::NO_JUMP_TABLES)
    .union(Attributes::NULL_IS_VALID);

impl Inliner<'_, '_> {
    pub(super) fn graft(&mut self, site: Site, callee: &Function) {
        let function = &mut *self.function;
        let (call, block) = (site.call, site.block);
        let (call_site, arguments) = (function.call_site(call).clone(), function.operands(call)[1..].to_vec());
        function.attributes |= callee.attributes & CONTAGIOUS;
        function.personality = function.personality.or(callee.personality);

        // The block ends before the call, and `after` takes what follows it.
        let pad = (function[call].opcode == Invoke).then(|| function[block].successors[1].target);
        let after = if pad.is_some() {
            function.split_edge(block, function[block].successors[0].target)
        } else {
            let position = function[block].instructions.iter().rposition(|&value| value == call).unwrap_or(0);
            function.split_block(block, position + 1)
        };
        function[block].instructions.pop();

        let graph = FlowGraph::new(callee);
        let mut copier = Copier::new(function, callee);
        copier.keeps_tail_calls = call_site.tail == TailKind::Allowed;
        let mut opening = Vec::new();
        for (index, (&argument, parameter)) in arguments.iter().zip(&callee.signature.parameters).enumerate() {
            copier.give(callee.parameter(index), argument);
            if parameter.flags.contains(ParameterFlags::BY_VALUE) {
                let size = u64::from(parameter.bytes);
                let own = copier.add_slot(SlotData {
                    size,
                    alignment_log2: parameter.alignment_log2.max(3),
                    array: ArrayKind::None,
                });
                let length = copier.function.constant(Type::I64, size);
                opening.push(
                    Instruction::new(MemoryCopy, Type::VOID, &[own, argument, length])
                        .with_detail(Access::plain(0).detail()),
                );
                copier.give(callee.parameter(index), own);
                copier.keeps_tail_calls = false;
            }
        }
        let (blocks, slots) = (copier.copy_blocks(&graph, Some(call)), copier.slots);
        self.size += graph.order.iter().map(|&block| callee[block].instructions.len()).sum::<usize>();

        let unmarked = || slots.iter().filter(|slot| !slot.1).map(|slot| slot.0);
        for instruction in unmarked().map(|slot| Instruction::new(LifetimeStart, Type::VOID, &[slot])).chain(opening) {
            function.append(block, instruction);
        }
        function.append_jump(block, blocks[Block::ENTRY]);
        let closing: Vec<Value> =
            unmarked().map(|slot| function.create(Instruction::new(LifetimeEnd, Type::VOID, &[slot]))).collect();
        function[after].instructions.splice(0..0, closing);

        let copies: Vec<Block> = graph.order.iter().map(|&original| blocks[original]).collect();
        self.join_returns(call, &call_site, &copies, after);
        let is_candidate =
            |block: &Block| self.function[*block].instructions.iter().any(|&value| self.is_candidate(value, false));
        let weights = copies.iter().any(is_candidate).then(|| frequencies(callee, &graph));
        let mut parts: Vec<(Block, f32)> = (graph.order.iter().zip(&copies))
            .map(|(&original, &copy)| {
                (copy, site.frequency * weights.as_ref().map_or(1.0, |weights| weights.block(original)))
            })
            .collect();
        if let Some(pad) = pad {
            self.connect_unwinding(block, pad, &mut parts);
        }
        let origin = Some(self.history.len() - 1);
        for (block, frequency) in parts.into_iter().filter(|_| weights.is_some()) {
            let calls = self.function[block].instructions.iter().filter(|&&value| self.is_candidate(value, false));
            let sites: SmallVec<[Site; 4]> = calls.map(|&call| Site { call, block, frequency, origin }).collect();
            self.pending.extend(sites);
        }
    }

    /// Makes the copied returns go to `after`, and the call's results mean what they return.
    fn join_returns(&mut self, call: Value, site: &thinweld_ir::CallSite, copies: &[Block], after: Block) {
        let function = &mut *self.function;
        let mut returned: Vec<(Block, SmallVec<[Value; 2]>)> = Vec::new();
        for &block in copies {
            let exit = function.terminator(block);
            if function[exit].opcode == Return {
                if let Some(attached) = site.attached_call {
                    arc::settle_return(function, block, attached);
                }
                returned.push((block, function.operands(exit).into()));
                function[block].instructions.pop();
                function.append_jump(block, after);
            }
        }
        let join = |(index, result): (usize, &thinweld_ir::Parameter)| match &returned[..] {
            [] => function.undefined(result.ty),
            [only] => only.1[index],
            _ => {
                let phi =
                    function.phi(result.ty, &returned.iter().map(|exit| (exit.0, exit.1[index])).collect::<Vec<_>>());
                let phi = function.create(phi);
                function[after].instructions.insert(0, phi);
                phi
            }
        };
        let results: Vec<Value> = site.signature.results.iter().enumerate().map(join).collect();
        if let [only] = results[..] {
            return function.replace(call, only);
        }
        function.remove(call);
        self.results.extend((!results.is_empty()).then_some((call, results)));
    }
}
