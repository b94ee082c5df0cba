//! Copies a callee's body in place of a call.

use super::{Inliner, Site, frequencies};
use crate::arc;
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{
    Access, ArrayKind, Attributes, Block, Edge, Function, Instruction, ParameterFlags, SlotData, TailKind, Type, Value,
};

/// What a caller takes over from a callee.
const CONTAGIOUS: Attributes = Attributes::STACK_PROTECT
    .union(Attributes::STACK_PROTECT_STRONG)
    .union(Attributes::STACK_PROTECT_ALWAYS)
    .union(Attributes::NO_JUMP_TABLES)
    .union(Attributes::NULL_IS_VALID);

struct Copier<'a> {
    function: &'a mut Function,
    callee: &'a Function,
    values: Vec<Option<Value>>,
    blocks: SecondaryMap<Block, Block>,
    /// Per tag of the callee, its payload in the caller, or zero until it is needed.
    tags: Vec<u32>,
    /// The new slots, and whether the callee marks their lifetime.
    slots: Vec<(Value, bool)>,
    /// The callee's tail calls may be given pointers into the caller's frame, unless the call itself was one.
    keeps_tail_calls: bool,
}

impl Copier<'_> {
    /// An instruction that is not copied yet gets its place now and its contents later.
    fn value(&mut self, value: Value) -> Value {
        if let Some(known) = self.values[value.index()] {
            return known;
        }
        let instruction = self.callee[value];
        let copy = match (instruction.opcode, self.callee.as_slot(value), self.callee.wide_bytes(value)) {
            (_, Some(slot), _) => self.add_slot(self.callee.slots[slot]),
            (_, _, Some(bytes)) => self.function.constant_from_bytes(instruction.ty, bytes),
            (Assembly, ..) => {
                self.function.assembly.push(self.callee.assembly[instruction.payload(0) as usize].clone());
                self.function.intern(instruction.with_payload(0, self.function.assembly.len() as u32 - 1))
            }
            (opcode, ..) if opcode.is_floating() => self.function.intern(instruction),
            _ => self.function.create(Instruction::new(Removed, instruction.ty, &[])),
        };
        self.values[value.index()] = Some(copy);
        copy
    }

    fn add_slot(&mut self, data: SlotData) -> Value {
        let address = self.function.add_slot(data);
        self.slots.push((address, false));
        address
    }

    fn instruction(&mut self, value: Value, graph: &FlowGraph) -> Instruction {
        let (callee, mut instruction) = (self.callee, self.callee[value]);
        if instruction.opcode == Phi {
            let reached = callee.phi_inputs(value).filter(|input| graph.is_reachable(input.0));
            let inputs: SmallVec<[_; 4]> =
                reached.map(|(block, input)| (self.blocks[block], self.value(input))).collect();
            return self.function.phi(instruction.ty, &inputs);
        }
        let operands: SmallVec<[Value; 8]> =
            callee.operands(value).iter().map(|&operand| self.value(operand)).collect();
        match instruction.opcode {
            Call | Invoke => {
                let mut site = callee.call_site(value).clone();
                if site.tail == TailKind::Allowed && !self.keeps_tail_calls {
                    site.tail = TailKind::None;
                }
                return self.function.call(instruction.opcode, site, operands[0], &operands[1..]);
            }
            Switch => return self.function.switch(operands[0], callee.switch_cases(value).to_vec()),
            Return | ArcUse => return self.function.with_list(instruction.opcode, instruction.ty, operands),
            Load | Store if instruction.payload(2) != 0 => {
                let index = instruction.payload(2) as usize - 1;
                if self.tags[index] == 0 {
                    self.function.alias_tags.push(callee.alias_tags[index].clone());
                    self.tags[index] = self.function.alias_tags.len() as u32;
                }
                instruction = instruction.with_payload(2, self.tags[index]);
            }
            LandingPad => {
                self.function.landing_pads.push(callee.landing_pads[instruction.payload(0) as usize].clone());
                instruction = instruction.with_payload(0, self.function.landing_pads.len() as u32 - 1);
            }
            Intrinsic => instruction.detail = self.function.intrinsic_detail(callee.intrinsic_name(value)),
            LifetimeStart => self.slots.iter_mut().filter(|slot| slot.0 == operands[0]).for_each(|slot| slot.1 = true),
            _ => {}
        }
        instruction.slots[..operands.len()].copy_from_slice(&operands);
        instruction
    }
}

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
        let mut copier = Copier {
            function,
            callee,
            values: vec![None; callee.values.len()],
            blocks: SecondaryMap::with_default(Block::ENTRY),
            tags: vec![0; callee.alias_tags.len()],
            slots: Vec::new(),
            keeps_tail_calls: call_site.tail == TailKind::Allowed,
        };
        let mut opening = Vec::new();
        for (index, (&argument, parameter)) in arguments.iter().zip(&callee.signature.parameters).enumerate() {
            copier.values[index] = Some(argument);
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
                (copier.values[index], copier.keeps_tail_calls) = (Some(own), false);
            }
        }
        graph.order.iter().for_each(|&original| copier.blocks[original] = copier.function.add_block());
        for &original in &graph.order {
            let copy = copier.blocks[original];
            copier.function[copy].instructions.reserve(callee[original].instructions.len());
            for &value in &callee[original].instructions {
                let (new, instruction) = (copier.value(value), copier.instruction(value, &graph));
                copier.function[new] = instruction;
                copier.function[copy].instructions.push(new);
            }
            let edges =
                callee[original].successors.iter().map(|edge| Edge { target: copier.blocks[edge.target], ..*edge });
            copier.function[copy].successors = edges.collect();
            self.size += callee[original].instructions.len();
        }
        let Copier { blocks, slots, .. } = copier;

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
