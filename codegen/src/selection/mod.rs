//! Drives instruction selection backwards over a function, and answers what a target may fold.
//!
//! An instruction is selected only if it has an effect or something asked for its register. A user that absorbs an
//! operand simply never asks.

mod calls;
mod constants;
mod inline_assembly;
mod lanes;
mod patterns;
mod shuffles;
mod values;

pub use calls::*;
pub use constants::Expense;
pub use inline_assembly::{InlineAssembly, Placement};
pub use lanes::*;
pub use patterns::*;
pub use shuffles::Permutation;
pub use values::*;

use crate::machine::*;
use crate::prepare::{schedule, tail_calls};
use crate::{Environment, Target, shrink_wrap};
use anyhow::{Result, bail};
use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;
use std::hash::Hash;
use thinweld_ir::analysis::{Dominators, FlowGraph, Frequencies, Loop, Loops};
use thinweld_ir::debug::Origin;
use thinweld_ir::{Attributes, Block, Flags, Function, Opcode, Slot, Type, Value};

/// On an `Intrinsic` or a `Reduce`: only the low 64 bits of its first operand count. On an access to fields, those of each.
pub const SHORT_INPUT: Flags = Flags::from_bits_retain(1);
/// The same for its result.
pub const SHORT_RESULT: Flags = Flags::from_bits_retain(2);

#[derive(Clone, Copy)]
struct Facts {
    register: Option<Register>,
    block: Block,
    uses: u32,
    /// How many instructions that may write memory come before it in its block.
    epoch: u32,
    /// Some use is not, or does not lead to, the address of a load or store.
    escapes_addressing: bool,
    feeds_phi: bool,
    /// Some user adds a constant to the pointer.
    is_offset: bool,
    /// A later access that one instruction does together with this one.
    partner: Option<Value>,
}

pub struct Selection<'a, Operation> {
    pub function: &'a Function,
    pub environment: &'a dyn Environment,
    pub convention: CallingConvention,
    pub block: Block,
    /// The call in this block that can replace the return.
    pub tail_call: Option<Value>,
    /// Some vector has 256 bits.
    pub has_wide_values: bool,
    facts: Vec<Facts>,
    current: Value,
    /// The instructions of the block before the current one.
    earlier: &'a [Value],
    dominators: &'a Dominators,
    fills_registers: bool,
    loops: &'a Loops,
    frequencies: &'a Frequencies,
    machine: MachineFunction<Operation>,
    /// The code of the current IR instruction, in order. `machine.instructions` is kept reversed.
    pending: Vec<MachineInstruction<Operation>>,
    /// Per virtual register, the one that it stands for.
    aliases: Vec<Option<Register>>,
    results: HashMap<(Value, u16), Register>,
    constants: constants::Constants<Operation>,
    /// Per block, the loops whose headers it dominates directly.
    following: SecondaryMap<Block, Vec<Loop>>,
    constant_indices: HashMap<Vec<u8>, u32>,
    /// The first construct that cannot be compiled.
    failure: Option<String>,
    /// Whether the current block has needed the frame so far.
    uses_frame: bool,
    turns: usize,
    /// Counted from the end, the block's call that may unwind.
    invoke: Option<usize>,
    origin: Option<Origin>,
}

pub fn class_of(ty: Type) -> Class {
    if ty.is_word() { Class::Integer } else { Class::Float }
}

impl<Operation: Copy> Selection<'_, Operation> {
    pub fn temporary(&mut self, ty: Type) -> Register {
        let bytes = ty.bytes().next_power_of_two().clamp(if ty.is_word() { 4 } else { 8 }, 32) as u8;
        self.machine.registers.push(VirtualRegister { class: class_of(ty), bytes, recipe: None, is_precious: false });
        self.aliases.push(None);
        Register::from_virtual_index(self.aliases.len() - 1)
    }

    /// The register of a value that an instruction or a parameter defines. Asking for it keeps that instruction.
    pub fn register(&mut self, value: Value) -> Register {
        if let Some(register) = self.facts[value.index()].register {
            return register;
        }
        let register = self.temporary(self.function[value].ty);
        self.facts[value.index()].register = Some(register);
        register
    }

    pub fn class(&self, register: Register) -> Class {
        self.machine.class(register)
    }

    /// A number that is one greater each time.
    pub fn take_turn(&mut self) -> usize {
        self.turns += 1;
        self.turns
    }

    pub fn is_demanded(&self, value: Value) -> bool {
        self.facts[value.index()].register.is_some()
    }

    /// The register for one result of a call or another tuple, if it is used.
    pub fn demanded_result(&self, value: Value, index: usize) -> Option<Register> {
        match self.function[value].ty {
            Type::TUPLE => self.results.get(&(value, index as u16)).copied(),
            _ => self.facts[value.index()].register,
        }
    }

    pub fn result(&mut self, value: Value, index: usize, ty: Type) -> Register {
        self.demanded_result(value, index).unwrap_or_else(|| self.temporary(ty))
    }

    /// Defines `register` as another name for `source`, at no cost.
    pub fn alias(&mut self, register: Register, source: Register) {
        if let Some(index) = register.virtual_index() {
            self.aliases[index] = Some(source);
        }
    }

    /// A register that only copies may read: they follow the recipe.
    pub fn recipe(&mut self, ty: Type, recipe: Option<Operation>) -> Register {
        let register = self.temporary(ty);
        self.machine.registers[self.aliases.len() - 1].recipe = recipe;
        register
    }

    /// A register that holds what the recipe makes.
    pub fn make(&mut self, ty: Type, recipe: Operation) -> Register {
        let register = self.recipe(ty, Some(recipe));
        self.emit(recipe, &[Role::Define.of(register)]);
        register
    }

    pub fn emit(&mut self, operation: Operation, operands: &[Operand]) {
        self.push(Action::Target(operation), operands.iter().copied(), 0);
    }

    pub fn emit_clobbering(&mut self, operation: Operation, operands: &[Operand], clobbers: RegisterSet) {
        self.push(Action::Target(operation), operands.iter().copied(), clobbers);
    }

    /// Pairs of destination and source, of which at least one is virtual.
    pub fn copy(&mut self, pairs: &[(Register, Register)]) {
        if !pairs.is_empty() {
            let operands = pairs.iter().flat_map(|&(to, from)| [Role::Define.of(to), Role::UseAnywhere.of(from)]);
            self.push(Action::Copy, operands, 0);
        }
    }

    fn jump(&mut self) {
        self.push(Action::Jump, std::iter::empty(), 0);
    }

    /// If an `Invoke` is being selected, the instruction emitted last is the one that unwinds.
    pub fn mark_invoke(&mut self) {
        self.invoke = self.function[self.current].opcode.is_terminator().then_some(self.pending.len());
    }

    fn push(&mut self, action: Action<Operation>, operands: impl Iterator<Item = Operand>, clobbers: RegisterSet) {
        let start = self.machine.operands.len() as u32;
        self.machine.operands.extend(operands);
        self.pending.push(MachineInstruction {
            action,
            operands: start..self.machine.operands.len() as u32,
            clobbers,
            origin: self.origin.into(),
        });
        if self.pending[self.pending.len() - 1].is_call() {
            self.need_frame();
        }
    }

    fn flush(&mut self) {
        self.machine.instructions.extend(self.pending.drain(..).rev());
    }

    pub fn use_slot(&mut self, slot: Slot) {
        self.machine.tables.used_slots[slot] = true;
        self.need_frame();
    }

    /// The code being emitted refers to the frame, or calls.
    pub fn need_frame(&mut self) {
        (self.machine.tables.needs_frame, self.uses_frame) = (true, true);
    }

    pub fn tables(&mut self) -> &mut Tables<Operation> {
        &mut self.machine.tables
    }

    pub fn refuse(&mut self, construct: impl Into<String>) {
        self.failure.get_or_insert(construct.into());
    }

    /// The index of a read-only literal.
    pub fn pool(&mut self, bytes: &[u8]) -> u32 {
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().next_power_of_two().clamp(4, bytes.len().max(16)), 0);
        let constants = &mut self.machine.tables.constants;
        *self.constant_indices.entry(padded).or_insert_with_key(|padded| {
            constants.push(padded.clone());
            constants.len() as u32 - 1
        })
    }

    /// The index of a new table for the current block's `Switch`.
    pub fn jump_table(&mut self) -> u32 {
        let mut distinct = HashMap::new();
        let entries = self.function[self.block].successors.iter().map(|edge| {
            let next = distinct.len() as u32;
            *distinct.entry(edge.target).or_insert(next)
        });
        self.machine.tables.jump_tables.push(entries.collect::<Vec<_>>().split_off(1));
        self.machine.tables.jump_tables.len() as u32 - 1
    }

    pub fn frequency(&self) -> f32 {
        self.frequencies.block(self.block)
    }

    pub fn use_count(&self, value: Value) -> u32 {
        self.facts[value.index()].uses
    }

    pub fn is_local(&self, value: Value) -> bool {
        !self.function[value].opcode.is_floating() && self.facts[value.index()].block == self.block
    }

    /// Whether computing the value again here costs no more than where it stands.
    pub fn is_nearby(&self, value: Value) -> bool {
        let block = self.facts[value.index()].block;
        block == self.block || self.loops.innermost(block) == self.loops.innermost(self.block)
    }

    /// Whether the value is an `opcode` that only the instruction being selected needs.
    pub fn can_absorb(&self, value: Value, opcode: Opcode) -> bool {
        self.function[value].opcode == opcode && self.use_count(value) == 1 && self.is_local(value)
    }

    /// Whether the value is a load that could just as well happen at the instruction being selected.
    pub fn can_delay_load(&self, value: Value) -> bool {
        self.function[value].opcode == Opcode::Load
            && self.is_local(value)
            && self.function[value].is_plain_access()
            && self.facts[value.index()].epoch == self.facts[self.current.index()].epoch
    }

    /// Whether loads and stores are all that needs the pointer.
    fn is_only_address(&self, value: Value) -> bool {
        !self.facts[value.index()].escapes_addressing
    }

    pub fn is_offset(&self, pointer: Value) -> bool {
        self.facts[pointer.index()].is_offset
    }

    /// The instructions before the one being selected, nearest first.
    pub fn earlier(&self) -> impl Iterator<Item = Value> + Clone + use<'_, Operation> {
        self.earlier.iter().rev().copied()
    }

    /// Has an earlier instruction selected in any case, and lets it find the current one.
    pub fn set_partner(&mut self, earlier: Value) {
        self.facts[earlier.index()].partner = Some(self.current);
    }

    pub fn partner(&self, value: Value) -> Option<Value> {
        self.facts[value.index()].partner
    }

    fn feeds_phi(&self, value: Value) -> bool {
        self.facts[value.index()].feeds_phi
    }
}

fn gather_facts(function: &Function, order: &[Block]) -> Vec<Facts> {
    let blank = Facts {
        register: None,
        block: Block::ENTRY,
        uses: 0,
        epoch: 0,
        escapes_addressing: false,
        feeds_phi: false,
        is_offset: false,
        partner: None,
    };
    let mut facts = vec![blank; function.values.len()];
    for &block in order {
        let mut epoch = 0;
        for &value in &function[block].instructions {
            (facts[value.index()].block, facts[value.index()].epoch) = (block, epoch);
            let opcode = function[value].opcode;
            epoch += u32::from(opcode.is_call() || function.has_effect(value));
            for (index, &operand) in function.operands(value).iter().enumerate() {
                let used = &mut facts[operand.index()];
                used.uses += 1;
                used.feeds_phi |= opcode == Opcode::Phi;
                let adds_constant =
                    opcode == Opcode::PointerAdd && function.as_constant(function[value].slots[1]).is_some();
                used.is_offset |= adds_constant;
                used.escapes_addressing |=
                    index != 0 || !(matches!(opcode, Opcode::Load | Opcode::Store) || adds_constant);
            }
        }
    }
    facts
}

pub(crate) fn select<T: Target>(
    function: &mut Function,
    target: &T,
    environment: &dyn Environment,
) -> Result<MachineFunction<T::Operation>> {
    let analyse = |function: &mut Function| {
        let graph = function.remove_unreachable_blocks();
        let dominators = Dominators::new(&graph);
        let loops = Loops::new(&graph, &dominators);
        (Frequencies::new(function, &graph, &loops), graph, dominators, loops)
    };
    let (mut frequencies, mut graph, mut dominators, mut loops) = analyse(function);
    schedule::schedule(function, &graph, &dominators, &loops, &frequencies);
    let frameless = shrink_wrap::plan(function, &graph, &dominators, &frequencies);
    if function.blocks.len() != graph.block_count() {
        (frequencies, graph, dominators, loops) = analyse(function);
    }
    let function = &*function;

    let mut following = SecondaryMap::<Block, Vec<Loop>>::new();
    loops.all.iter().for_each(|(id, data)| following[dominators.immediate(data.header)].push(id));
    let returns_twice = function.call_sites.iter().any(|site| site.attributes.contains(Attributes::RETURNS_TWICE));
    let entry_frequency = |id: Loop| {
        let header = loops.all[id].header;
        let entering = graph.predecessors(header).iter().filter(|&&block| !loops.contains(id, block));
        let flows = entering.flat_map(|&block| {
            let edges = function[block].successors.iter().zip(frequencies.probabilities(block));
            let frequency = frequencies.block(block);
            edges.filter(|(edge, _)| edge.target == header).map(move |(_, probability)| frequency * probability)
        });
        flows.sum()
    };
    let machine_loop = |(id, data): (Loop, &thinweld_ir::analysis::LoopData)| MachineLoop {
        parent: data.parent.map(Loop::as_u32),
        depth: data.depth,
        entry_frequency: entry_frequency(id),
    };
    let size = function.instructions().count() + graph.order.len();
    let mut selection = Selection {
        function,
        environment,
        convention: T::CONVENTION,
        block: Block::ENTRY,
        tail_call: None,
        has_wide_values: target.has_wide_registers()
            && function
                .instructions()
                .any(|value| function.operands(value).iter().any(|&operand| function[operand].ty.bits() == 256)),
        facts: gather_facts(function, &graph.order),
        current: function.terminator(Block::ENTRY),
        earlier: &[],
        dominators: &dominators,
        fills_registers: T::FILLS_REGISTERS,
        loops: &loops,
        frequencies: &frequencies,
        machine: MachineFunction {
            tables: Tables::default(),
            blocks: Vec::with_capacity(graph.order.len()),
            instructions: Vec::with_capacity(size * 3 / 2),
            operands: Vec::with_capacity(size * 3),
            registers: Vec::with_capacity(size),
            loops: loops.all.iter().map(machine_loop).collect(),
            returns_twice,
            value_registers: Vec::new(),
            calls: Vec::new(),
        },
        pending: Vec::new(),
        aliases: Vec::with_capacity(size),
        results: HashMap::new(),
        constants: constants::Constants::new(T::expense, frameless.clone().unwrap_or_default()),
        following,
        constant_indices: HashMap::new(),
        failure: None,
        uses_frame: false,
        turns: 0,
        invoke: None,
        origin: None,
    };
    let mut successors = selection.connect(&graph, target);
    // The plan goes by the IR, and only selection knows for certain what needs the frame.
    let mut is_wrapped = frameless.is_some();
    for &block in graph.order.iter().rev() {
        let framing = match &frameless {
            Some(frameless) if frameless[block] => Framing::Outside,
            Some(frameless) if frameless[graph.predecessors(block)[0]] => Framing::Opens,
            _ => Framing::Inside,
        };
        selection.uses_frame = false;
        let mut data = selection.select_block(block, framing, target);
        is_wrapped &= framing != Framing::Outside || !selection.uses_frame;
        data.successors = std::mem::take(&mut successors[block]);
        selection.machine.blocks.push(data);
    }
    if let Some(construct) = &selection.failure {
        bail!("{construct} is not supported");
    }
    let mut machine = selection.finish();
    if is_wrapped && machine.tables.scratch_bytes == 0 {
        shrink_wrap::separate_values(&mut machine);
    } else {
        machine.blocks.iter_mut().for_each(|block| block.framing = Framing::Inside);
    }
    Ok(machine)
}

type Successors = smallvec::SmallVec<[Successor; 2]>;

impl<Operation: Copy + Eq + Hash> Selection<'_, Operation> {
    /// Each block's distinct successors, with their phi arguments.
    fn connect<T: Target<Operation = Operation>>(
        &mut self,
        graph: &FlowGraph,
        target: &T,
    ) -> SecondaryMap<Block, Successors> {
        let function = self.function;
        let mut all = SecondaryMap::<Block, Successors>::with_capacity(function.blocks.len());
        // Per destination, the index among their successors that each of its predecessors gives it.
        let mut edges =
            SecondaryMap::<Block, smallvec::SmallVec<[(Block, u32); 2]>>::with_capacity(function.blocks.len());
        for &block in &graph.order {
            for (edge, probability) in function[block].successors.iter().zip(self.frequencies.probabilities(block)) {
                if edges[edge.target].last().is_none_or(|last| last.0 != block) {
                    edges[edge.target].push((block, all[block].len() as u32));
                    all[block].push(Successor { block: graph.position(edge.target), ..Successor::default() });
                }
                let index = edges[edge.target][edges[edge.target].len() - 1].1;
                all[block][index as usize].frequency += self.frequencies.block(block) * probability;
            }
        }
        let mut edge_index = SecondaryMap::<Block, u32>::with_capacity(function.blocks.len());
        for &block in &graph.order {
            edges[block].iter().for_each(|&(predecessor, index)| edge_index[predecessor] = index);
            for phi in function.phis(block) {
                for (predecessor, input) in function.phi_inputs(phi).filter(|input| graph.is_reachable(input.0)) {
                    let argument = target.copy_source(self, input);
                    all[predecessor][edge_index[predecessor] as usize].arguments.push(argument);
                }
            }
        }
        all
    }

    /// The instruction indices of the result count from the function's end.
    fn select_block<T: Target<Operation = Operation>>(
        &mut self,
        block: Block,
        framing: Framing,
        target: &T,
    ) -> MachineBlock {
        let function = self.function;
        self.block = block;
        self.tail_call =
            tail_calls::in_tail_position(function, block).filter(|&call| can_tail_call(function, call, &T::CONVENTION));
        let mut data = MachineBlock {
            framing,
            frequency: self.frequency(),
            label: function[block].label,
            innermost_loop: self.loops.innermost(block).map(Loop::as_u32),
            phis: function.phis(block).map(|phi| self.register(phi)).collect(),
            ..MachineBlock::default()
        };
        let opening = &function[function[block].instructions[data.phis.len()]];
        data.landing_pad = (opening.opcode == Opcode::LandingPad).then(|| opening.payload(0));
        let first = self.machine.instructions.len() as u32;
        let mut remaining = &function[block].instructions[data.phis.len()..];
        while let Some((&value, earlier)) = remaining.split_last() {
            let instruction = &function[value];
            (remaining, self.earlier) = (earlier, earlier);
            (self.current, self.origin) = (value, function.origin(value));
            if instruction.opcode.is_terminator() {
                std::mem::take(&mut self.following[block]).into_iter().for_each(|id| self.make_before_loop(id));
            }
            match instruction.opcode {
                Opcode::Return if self.tail_call.is_some() => {}
                Opcode::Jump => self.jump(),
                _ if !self.is_demanded(value)
                    && !function.has_effect(value)
                    && self.tail_call != Some(value)
                    && self.partner(value).is_none() => {}
                Opcode::Project => {
                    let (own, tuple) = (self.register(value), instruction.slots[0]);
                    self.register(tuple);
                    match *self.results.entry((tuple, instruction.detail)).or_insert(own) {
                        shared if shared != own => self.alias(own, shared),
                        _ => {}
                    }
                }
                Opcode::Invoke => {
                    target.select(self, value);
                    self.jump();
                }
                _ => target.select(self, value),
            }
            if function.debug.is_some() && instruction.opcode.is_call() {
                self.note_call(value);
            }
            if let Some(emitted) = self.invoke.take() {
                data.invoke = Some((self.machine.instructions.len() + self.pending.len() - emitted) as u32);
            }
            self.flush();
        }
        self.origin = (block == Block::ENTRY).then_some(Origin::ENTRY);
        self.push(Action::Begin, std::iter::empty(), 0);
        if framing == Framing::Opens {
            self.push(Action::Copy, std::iter::empty(), 0);
        } else if block == Block::ENTRY {
            target.select_entry(self);
        }
        self.flush();
        self.share_constants(first);
        data.instructions = first..self.machine.instructions.len() as u32;
        data
    }

    /// Counts from the function's end, as above.
    fn note_call(&mut self, call: Value) {
        let is_call =
            |instruction: &MachineInstruction<Operation>| self.tail_call == Some(call) || instruction.clobbers != 0;
        if let Some(from_end) = self
            .pending
            .iter()
            .rev()
            .position(is_call)
            .filter(|_| self.function[self.function.operands(call)[0]].opcode != Opcode::Assembly)
        {
            self.machine.calls.push(((self.machine.instructions.len() + from_end) as u32, call));
        }
    }

    fn finish(self) -> MachineFunction<Operation> {
        let Selection { mut machine, aliases, facts, function, .. } = self;
        let resolve = |register: &mut Register| {
            while let Some(source) = register.virtual_index().and_then(|index| aliases[index]) {
                *register = source;
            }
        };
        let count = machine.instructions.len() as u32;
        machine.instructions.reverse();
        machine.blocks.reverse();
        machine.calls.reverse();
        machine.calls.iter_mut().for_each(|call| call.0 = count - 1 - call.0);
        if function.debug.is_some() {
            machine.value_registers = facts.iter().map(|facts| facts.register).collect();
            machine.value_registers.iter_mut().flatten().for_each(resolve);
        }
        machine.operands.iter_mut().for_each(|operand| resolve(&mut operand.register));
        for block in &mut machine.blocks {
            block.instructions = count - block.instructions.end..count - block.instructions.start;
            block.invoke = block.invoke.map(|from_end| count - 1 - from_end);
            block.successors.iter_mut().flat_map(|successor| &mut successor.arguments).for_each(resolve);
        }
        machine
    }
}
