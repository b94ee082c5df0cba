//! Copies an instruction within its function, or a whole body into another.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Block, Edge, Function, Instruction, Opcode, SlotData, TailKind, Value};

/// The copy has its own lists and tables, and operands as `map` gives them. It is not for phis.
pub fn duplicate(function: &mut Function, value: Value, map: impl Fn(Value) -> Value) -> Instruction {
    let mut instruction = function[value];
    let operands: SmallVec<[Value; 8]> = function.operands(value).iter().copied().map(map).collect();
    match instruction.opcode {
        Opcode::Call | Opcode::Invoke => {
            function.call(instruction.opcode, function.call_site(value).clone(), operands[0], &operands[1..])
        }
        Opcode::Switch => function.switch(operands[0], function.switch_cases(value).to_vec()),
        opcode if opcode.operand_count().is_none() => function.with_list(opcode, instruction.ty, operands),
        _ => {
            instruction.slots[..operands.len()].copy_from_slice(&operands);
            instruction
        }
    }
}

/// Whether two copies of the instruction may stand for one. A tuple cannot pass through the phi that would join them.
pub fn can_duplicate(function: &Function, value: Value) -> bool {
    let instruction = &function[value];
    let is_pinned = |call: Value| {
        let attributes = function.call_site(call).attributes;
        attributes.intersects(thinweld_ir::Attributes::NO_DUPLICATE | thinweld_ir::Attributes::RETURNS_TWICE)
    };
    instruction.ty != thinweld_ir::Type::TUPLE && !(instruction.opcode.is_call() && is_pinned(value))
}

/// Copies the blocks of one function into another.
pub struct Copier<'a> {
    pub function: &'a mut Function,
    source: &'a Function,
    values: Vec<Option<Value>>,
    blocks: SecondaryMap<Block, Block>,
    /// Per tag of the source, its payload in the function, or zero until it is needed.
    tags: Vec<u32>,
    /// The new slots, and whether the source marks their lifetime.
    pub slots: Vec<(Value, bool)>,
    /// Unset where the source may be given pointers into the function's frame.
    pub keeps_tail_calls: bool,
}

impl<'a> Copier<'a> {
    pub fn new(function: &'a mut Function, source: &'a Function) -> Self {
        Copier {
            function,
            source,
            values: vec![None; source.values.len()],
            blocks: SecondaryMap::with_default(Block::ENTRY),
            tags: vec![0; source.alias_tags.len()],
            slots: Vec::new(),
            keeps_tail_calls: true,
        }
    }

    /// Says what one of the source's parameters stands for.
    pub fn give(&mut self, parameter: Value, value: Value) {
        self.values[parameter.index()] = Some(value);
    }

    /// Gives the copy of each block of the source, whose graph this is. They stand for a call, or else are the whole body.
    pub fn copy_blocks(&mut self, graph: &FlowGraph, call: Option<Value>) -> SecondaryMap<Block, Block> {
        let source = self.source;
        graph.order.iter().for_each(|&original| self.blocks[original] = self.function.add_block());
        for &original in &graph.order {
            let copy = self.blocks[original];
            self.function[copy].instructions.reserve(source[original].instructions.len());
            for &value in &source[original].instructions {
                let (new, instruction) = (self.value(value), self.instruction(value, graph));
                self.function[new] = instruction;
                self.function[copy].instructions.push(new);
            }
            let edges =
                source[original].successors.iter().map(|edge| Edge { target: self.blocks[edge.target], ..*edge });
            self.function[copy].successors = edges.collect();
        }
        self.function.copy_origins(source, &self.values, call);
        std::mem::replace(&mut self.blocks, SecondaryMap::with_default(Block::ENTRY))
    }

    /// An instruction that is not copied yet gets its place now and its contents later.
    fn value(&mut self, value: Value) -> Value {
        if let Some(known) = self.values[value.index()] {
            return known;
        }
        let instruction = self.source[value];
        let copy = match (instruction.opcode, self.source.as_slot(value), self.source.wide_bytes(value)) {
            (_, Some(slot), _) => self.add_slot(self.source.slots[slot]),
            (_, _, Some(bytes)) => self.function.constant_from_bytes(instruction.ty, bytes),
            (Assembly, ..) => {
                self.function.assembly.push(self.source.assembly[instruction.payload(0) as usize].clone());
                self.function.intern(instruction.with_payload(0, self.function.assembly.len() as u32 - 1))
            }
            (opcode, ..) if opcode.is_floating() => self.function.intern(instruction),
            _ => self.function.create(Instruction::new(Removed, instruction.ty, &[])),
        };
        self.values[value.index()] = Some(copy);
        copy
    }

    pub fn add_slot(&mut self, data: SlotData) -> Value {
        let address = self.function.add_slot(data);
        self.slots.push((address, false));
        address
    }

    fn instruction(&mut self, value: Value, graph: &FlowGraph) -> Instruction {
        let (source, mut instruction) = (self.source, self.source[value]);
        if instruction.opcode == Phi {
            let reached = source.phi_inputs(value).filter(|input| graph.is_reachable(input.0));
            let inputs: SmallVec<[_; 4]> =
                reached.map(|(block, input)| (self.blocks[block], self.value(input))).collect();
            return self.function.phi(instruction.ty, &inputs);
        }
        let operands: SmallVec<[Value; 8]> =
            source.operands(value).iter().map(|&operand| self.value(operand)).collect();
        match instruction.opcode {
            Call | Invoke => {
                let mut site = source.call_site(value).clone();
                if site.tail == TailKind::Allowed && !self.keeps_tail_calls {
                    site.tail = TailKind::None;
                }
                return self.function.call(instruction.opcode, site, operands[0], &operands[1..]);
            }
            Switch => return self.function.switch(operands[0], source.switch_cases(value).to_vec()),
            Return | ArcUse => return self.function.with_list(instruction.opcode, instruction.ty, operands),
            Load | Store if instruction.payload(2) != 0 => {
                let index = instruction.payload(2) as usize - 1;
                if self.tags[index] == 0 {
                    self.function.alias_tags.push(source.alias_tags[index].clone());
                    self.tags[index] = self.function.alias_tags.len() as u32;
                }
                instruction = instruction.with_payload(2, self.tags[index]);
            }
            LandingPad => {
                self.function.landing_pads.push(source.landing_pads[instruction.payload(0) as usize].clone());
                instruction = instruction.with_payload(0, self.function.landing_pads.len() as u32 - 1);
            }
            Intrinsic => instruction.detail = self.function.intrinsic_detail(source.intrinsic_name(value)),
            LifetimeStart => self.slots.iter_mut().filter(|slot| slot.0 == operands[0]).for_each(|slot| slot.1 = true),
            _ => {}
        }
        instruction.slots[..operands.len()].copy_from_slice(&operands);
        instruction
    }
}
