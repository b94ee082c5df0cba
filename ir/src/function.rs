//! A function body, and the basic ways to change it.

use crate::analysis::FlowGraph;
use crate::{Attributes, CallSite, Instruction, Opcode, Processor, Signature, SymbolId, Type, Value, integer};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    /// It has no predecessors.
    pub const ENTRY: Block = Block(0);
}

/// A fixed piece of the stack frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub target: Block,
    /// Relative to the block's other edges; zero on all of them when nothing is known.
    pub weight: u32,
}

impl Edge {
    pub const fn to(target: Block) -> Edge {
        Edge { target, weight: 0 }
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct BlockData {
    /// Phis first and one terminator last. Empty once the block is deleted.
    pub instructions: Vec<Value>,
    pub successors: SmallVec<[Edge; 2]>,
    /// Set on every destination of an `IndirectJump`: the number by which block addresses name it.
    pub label: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlotData {
    pub size: u64,
    pub alignment_log2: u8,
    pub array: ArrayKind,
}

/// What the stack protector needs to know about a slot's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ArrayKind {
    None,
    /// Holds an array, which only the strong protector guards.
    Small,
    /// Is an array of at least eight bytes, or holds one of characters.
    Buffer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LandingPad {
    pub is_cleanup: bool,
    pub clauses: Vec<Clause>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clause {
    /// `None` catches everything.
    Catch(Option<SymbolId>),
    Filter(Vec<SymbolId>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAssembly {
    pub template: String,
    pub constraints: String,
    pub has_side_effects: bool,
}

/// A type-based alias tag: the steps from the accessed object's type down to the root of its hierarchy, each the hash
/// of a type's structure and the access's offset within that type. It needs no table, so it survives importing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AliasTag(pub Arc<[(u64, u64)]>);

impl AliasTag {
    pub fn may_alias(&self, other: &AliasTag) -> bool {
        let within = |outer: &AliasTag, inner: &AliasTag| {
            let (ty, offset) = inner.0.first()?;
            outer.0.iter().find(|step| step.0 == *ty).map(|step| step.1 == *offset)
        };
        let root = |tag: &AliasTag| tag.0.last().map(|step| step.0);
        within(self, other).or_else(|| within(other, self)).unwrap_or_else(|| root(self) != root(other))
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub symbol: SymbolId,
    pub signature: Arc<Signature>,
    pub attributes: Attributes,
    pub processor: Arc<Processor>,
    pub personality: Option<SymbolId>,
    /// Starts with one `Parameter` for each of the signature's.
    pub values: PrimaryMap<Value, Instruction>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// Each belongs to one call.
    pub call_sites: Vec<CallSite>,
    /// Each belongs to one switch.
    pub switches: Vec<Vec<u64>>,
    pub landing_pads: Vec<LandingPad>,
    pub assembly: Vec<Arc<InlineAssembly>>,
    /// LLVM's names, without `llvm.` and the types.
    pub intrinsics: Vec<Arc<str>>,
    /// An access's payload is an index into this plus one, or zero.
    pub alias_tags: Vec<AliasTag>,
    pub debug: Option<Box<crate::debug::DebugInfo>>,
    pub(crate) lists: Vec<Value>,
    pub(crate) phi_blocks: Vec<Block>,
    pub(crate) wide_constants: Vec<Arc<[u8]>>,
    pub(crate) wide_indices: HashMap<Arc<[u8]>, u32>,
    pub(crate) floating: HashMap<Instruction, Value>,
}

impl Index<Value> for Function {
    type Output = Instruction;
    #[inline]
    fn index(&self, value: Value) -> &Instruction {
        &self.values[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        &mut self.values[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;
    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}

/// Making values.
impl Function {
    /// A function with its parameters and an empty entry block.
    pub fn new(symbol: SymbolId, signature: Arc<Signature>, attributes: Attributes, processor: Arc<Processor>) -> Self {
        let parameters = signature.parameters.iter().zip(0..);
        let values = parameters
            .map(|(parameter, index)| Instruction::new(Opcode::Parameter, parameter.ty, &[]).with_payload(0, index))
            .collect();
        Function {
            symbol,
            signature,
            attributes,
            processor,
            personality: None,
            values,
            blocks: [BlockData::default()].into_iter().collect(),
            slots: PrimaryMap::new(),
            call_sites: Vec::new(),
            switches: Vec::new(),
            landing_pads: Vec::new(),
            assembly: Vec::new(),
            intrinsics: Vec::new(),
            alias_tags: Vec::new(),
            debug: None,
            lists: Vec::new(),
            phi_blocks: Vec::new(),
            wide_constants: Vec::new(),
            wide_indices: HashMap::new(),
            floating: HashMap::new(),
        }
    }

    pub fn parameter(&self, index: usize) -> Value {
        Value::from_u32(index as u32)
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// An instruction that the caller will put into a block.
    #[inline]
    pub fn create(&mut self, instruction: Instruction) -> Value {
        self.values.push(instruction)
    }

    #[inline]
    pub fn append(&mut self, block: Block, instruction: Instruction) -> Value {
        let value = self.values.push(instruction);
        self.blocks[block].instructions.push(value);
        value
    }

    /// The one value for a floating instruction other than a parameter, so that equal constants are equal values.
    pub fn intern(&mut self, instruction: Instruction) -> Value {
        *self.floating.entry(instruction).or_insert_with(|| self.values.push(instruction))
    }

    /// A scalar of at most 64 bits; `bits` is cut to the type's width.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(Instruction::new(Opcode::Constant, ty, &[]).with_immediate(bits & integer::mask(ty.bits())))
    }

    /// A constant of any type, from little-endian bytes. Each lane of a vector takes whole bytes.
    pub fn constant_from_bytes(&mut self, ty: Type, bytes: &[u8]) -> Value {
        if !ty.is_vector() && ty.bits() <= 64 {
            return self.constant(ty, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        }
        let index = self.wide_indices.get(bytes).copied().unwrap_or_else(|| {
            let (shared, index) = (Arc::<[u8]>::from(bytes), self.wide_constants.len() as u32);
            self.wide_constants.push(shared.clone());
            self.wide_indices.insert(shared, index);
            index
        });
        self.intern(Instruction::new(Opcode::WideConstant, ty, &[]).with_payload(0, index))
    }

    /// A constant of any type with `bits`, zero-extended or cut, in every lane.
    pub fn splat(&mut self, ty: Type, bits: u64) -> Value {
        if !ty.is_vector() && ty.bits() <= 64 {
            return self.constant(ty, bits);
        }
        let mut lane = (bits & integer::mask(ty.element_bits())).to_le_bytes().to_vec();
        lane.resize(ty.element().bytes() as usize, 0);
        self.constant_from_bytes(ty, &lane.repeat(ty.lanes() as usize))
    }

    /// The address of a copy of at most [`Type::MAXIMUM_LANES`] bytes.
    pub fn literal(&mut self, bytes: &[u8]) -> Value {
        let contents = self.constant_from_bytes(Type::I8.vector(bytes.len() as u32), bytes);
        self.intern(Instruction::new(Opcode::Literal, Type::POINTER, &[]).with_payload(0, self[contents].payload(0)))
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.intern(Instruction::new(Opcode::Undefined, ty, &[]))
    }

    pub fn symbol_address(&mut self, symbol: SymbolId, offset: i64) -> Value {
        let instruction = Instruction::new(Opcode::Symbol, Type::POINTER, &[]);
        self.intern(instruction.with_payload(0, symbol.as_u32()).with_immediate(offset as u64))
    }

    pub fn block_address(&mut self, function: SymbolId, label: u32) -> Value {
        let instruction = Instruction::new(Opcode::BlockAddress, Type::POINTER, &[]);
        self.intern(instruction.with_payload(0, function.as_u32()).with_payload(1, label))
    }

    /// The detail of an `Intrinsic` with this name.
    pub fn intrinsic_detail(&mut self, name: &str) -> u16 {
        let known = self.intrinsics.iter().position(|other| **other == *name);
        self.intrinsics.extend(known.is_none().then(|| name.into()));
        known.unwrap_or(self.intrinsics.len() - 1) as u16
    }

    pub fn intrinsic_name(&self, value: Value) -> &str {
        &self.intrinsics[self[value].detail as usize]
    }

    /// Gives the callee that stands for the assembly.
    pub fn add_assembly(&mut self, assembly: Arc<InlineAssembly>) -> Value {
        let index = self.assembly.len() as u32;
        self.assembly.push(assembly);
        self.intern(Instruction::new(Opcode::Assembly, Type::POINTER, &[]).with_payload(0, index))
    }

    pub fn landing_pad(&mut self, pad: LandingPad) -> Instruction {
        self.landing_pads.push(pad);
        Instruction::new(Opcode::LandingPad, Type::TUPLE, &[]).with_payload(0, self.landing_pads.len() as u32 - 1)
    }

    /// Adds a slot and gives its address.
    pub fn add_slot(&mut self, data: SlotData) -> Value {
        let slot = self.slots.push(data);
        self.slot_address(slot)
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.intern(Instruction::new(Opcode::StackSlot, Type::POINTER, &[]).with_payload(0, slot.as_u32()))
    }

    /// An instruction whose operands are a list. No two instructions may share one.
    pub fn with_list(&mut self, opcode: Opcode, ty: Type, operands: impl IntoIterator<Item = Value>) -> Instruction {
        let start = self.lists.len();
        self.lists.extend(operands);
        Instruction::new(opcode, ty, &[])
            .with_payload(0, start as u32)
            .with_payload(1, (self.lists.len() - start) as u32)
    }

    pub fn phi(&mut self, ty: Type, inputs: &[(Block, Value)]) -> Instruction {
        let blocks = self.phi_blocks.len() as u32;
        self.phi_blocks.extend(inputs.iter().map(|input| input.0));
        self.with_list(Opcode::Phi, ty, inputs.iter().map(|input| input.1)).with_payload(2, blocks)
    }

    /// A `Call` or an `Invoke`.
    pub fn call(&mut self, opcode: Opcode, site: CallSite, callee: Value, arguments: &[Value]) -> Instruction {
        let ty = site.signature.result_type();
        self.call_sites.push(site);
        let operands = std::iter::once(callee).chain(arguments.iter().copied());
        self.with_list(opcode, ty, operands).with_payload(2, self.call_sites.len() as u32 - 1)
    }

    /// `cases` are zero-extended and distinct.
    pub fn switch(&mut self, selector: Value, cases: Vec<u64>) -> Instruction {
        self.switches.push(cases);
        Instruction::new(Opcode::Switch, Type::VOID, &[selector]).with_payload(2, self.switches.len() as u32 - 1)
    }
}

/// Reading values.
impl Function {
    #[inline]
    fn list_range(instruction: &Instruction, start_slot: usize) -> Range<usize> {
        let start = instruction.payload(start_slot) as usize;
        start..start + instruction.payload(1) as usize
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let instruction = &self.values[value];
        match instruction.opcode.operand_count() {
            Some(count) => &instruction.slots[..count],
            None => &self.lists[Self::list_range(instruction, 0)],
        }
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let instruction = &mut self.values[value];
        match instruction.opcode.operand_count() {
            Some(count) => &mut instruction.slots[..count],
            None => &mut self.lists[Self::list_range(instruction, 0)],
        }
    }

    /// The bits of a `Constant`.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        let instruction = &self.values[value];
        (instruction.opcode == Opcode::Constant).then(|| instruction.immediate())
    }

    #[inline]
    pub fn as_signed_constant(&self, value: Value) -> Option<i64> {
        self.as_constant(value).map(|bits| integer::sign_extend(bits, self[value].ty.bits()))
    }

    /// The operands of an `opcode` whose right side is a `Constant`.
    #[inline]
    pub fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
        let instruction = &self[value];
        (instruction.opcode == opcode).then(|| Some((instruction.slots[0], self.as_constant(instruction.slots[1])?)))?
    }

    /// The bytes of a `Literal`.
    pub fn literal_bytes(&self, literal: Value) -> &[u8] {
        &self.wide_constants[self[literal].payload(0) as usize]
    }

    /// The number in every lane of a constant vector.
    pub fn as_splat(&self, value: Value) -> Option<u64> {
        let ty = Some(self[value].ty).filter(|ty| ty.is_vector() && ty.element_bits() <= 64)?;
        let mut lanes = self.wide_bytes(value)?.chunks(ty.element().bytes() as usize);
        let first = lanes.next()?;
        lanes.all(|lane| lane == first).then(|| first.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// The bytes of a `WideConstant`, as [`Function::constant_from_bytes`] takes them.
    pub fn wide_bytes(&self, value: Value) -> Option<&[u8]> {
        let instruction = &self.values[value];
        (instruction.opcode == Opcode::WideConstant).then(|| &*self.wide_constants[instruction.payload(0) as usize])
    }

    #[inline]
    pub fn as_symbol(&self, value: Value) -> Option<(SymbolId, i64)> {
        let instruction = &self.values[value];
        (instruction.opcode == Opcode::Symbol)
            .then(|| (SymbolId::from_u32(instruction.payload(0)), instruction.immediate() as i64))
    }

    #[inline]
    pub fn as_slot(&self, value: Value) -> Option<Slot> {
        let instruction = &self.values[value];
        (instruction.opcode == Opcode::StackSlot).then(|| Slot(instruction.payload(0)))
    }

    pub fn call_site(&self, call: Value) -> &CallSite {
        &self.call_sites[self[call].payload(2) as usize]
    }

    pub fn call_site_mut(&mut self, call: Value) -> &mut CallSite {
        &mut self.call_sites[self.values[call].payload(2) as usize]
    }

    pub fn direct_callee(&self, call: Value) -> Option<SymbolId> {
        let (symbol, offset) = self.as_symbol(self.resolve(self.operands(call)[0]))?;
        (offset == 0).then_some(symbol)
    }

    pub fn switch_cases(&self, switch: Value) -> &[u64] {
        &self.switches[self[switch].payload(2) as usize]
    }

    /// The tag of a load or store.
    pub fn alias_tag(&self, access: Value) -> Option<&AliasTag> {
        self[access].payload(2).checked_sub(1).map(|index| &self.alias_tags[index as usize])
    }

    /// The predecessors of a phi, parallel to its operands.
    pub fn phi_blocks(&self, phi: Value) -> &[Block] {
        &self.phi_blocks[Self::list_range(&self.values[phi], 2)]
    }

    pub fn phi_blocks_mut(&mut self, phi: Value) -> &mut [Block] {
        &mut self.phi_blocks[Self::list_range(&self.values[phi], 2)]
    }

    pub fn phi_inputs(&self, phi: Value) -> impl Iterator<Item = (Block, Value)> + '_ {
        self.phi_blocks(phi).iter().copied().zip(self.operands(phi).iter().copied())
    }

    pub fn phi_input(&self, phi: Value, predecessor: Block) -> Option<Value> {
        self.phi_blocks(phi).iter().position(|&block| block == predecessor).map(|index| self.operands(phi)[index])
    }

    /// Steps over replaced and removed instructions, so it also works before a sweep.
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        let instructions = self.blocks[block].instructions.iter().copied();
        instructions
            .take_while(|&value| matches!(self[value].opcode, Opcode::Phi | Opcode::Forward | Opcode::Removed))
            .filter(|&value| self[value].opcode == Opcode::Phi)
    }

    /// Of a block that is not deleted.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        let instructions = &self.blocks[block].instructions;
        instructions[instructions.len() - 1]
    }

    /// Every instruction that is in a block.
    pub fn instructions(&self) -> impl Iterator<Item = Value> + '_ {
        self.blocks.values().flat_map(|block| block.instructions.iter().copied())
    }

    /// Whether the instruction must run even if its result is unused. Knows only a call's own attributes.
    pub fn has_effect(&self, value: Value) -> bool {
        let instruction = &self[value];
        match instruction.opcode {
            Opcode::Load => !instruction.is_plain_access(),
            Opcode::Call => {
                let site = self.call_site(value);
                let harmless = Attributes::NO_WRITE | Attributes::NO_UNWIND | Attributes::WILL_RETURN;
                !site.attributes.contains(harmless) || site.attached_call.is_some()
            }
            Opcode::Phi | Opcode::StackSave | Opcode::FrameAddress | Opcode::ReturnAddress => false,
            Opcode::Forward | Opcode::Removed => false,
            opcode => !opcode.is_pure() && !opcode.is_floating(),
        }
    }
}

/// Changing a function.
impl Function {
    /// Makes every use of `old`, which is in a block, mean `new`.
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        self.values[old] = Instruction::new(Opcode::Forward, self.values[old].ty, &[new]);
    }

    /// Deletes an instruction that has no uses left.
    #[inline]
    pub fn remove(&mut self, value: Value) {
        self.values[value] = Instruction::new(Opcode::Removed, Type::VOID, &[]);
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self.values[value].opcode == Opcode::Forward {
            value = self.values[value].slots[0];
        }
        value
    }

    #[inline]
    pub fn resolve_operands(&mut self, value: Value) {
        for index in 0..self.operands(value).len() {
            let operand = self.operands(value)[index];
            if self.values[operand].opcode == Opcode::Forward {
                let resolved = self.resolve(operand);
                self.values[operand].slots[0] = resolved;
                self.operands_mut(value)[index] = resolved;
            }
        }
    }

    /// Takes replaced and removed instructions out of their blocks, and resolves all operands.
    pub fn sweep(&mut self) {
        for block in self.blocks.keys() {
            let mut instructions = std::mem::take(&mut self.blocks[block].instructions);
            instructions.retain(|&value| {
                let kept = !matches!(self.values[value].opcode, Opcode::Forward | Opcode::Removed);
                if kept {
                    self.resolve_operands(value);
                }
                kept
            });
            self.blocks[block].instructions = instructions;
        }
    }

    /// Tells the phis of `block` that the edge from `old` now comes from `new`, which was no predecessor.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        for phi in self.phis(block).collect::<SmallVec<[Value; 8]>>() {
            if let Some(entry) = self.phi_blocks_mut(phi).iter_mut().find(|entry| **entry == old) {
                *entry = new;
            }
        }
    }

    /// Tells the phis of `block` that no edge comes from `predecessor` any more.
    pub fn remove_predecessor(&mut self, block: Block, predecessor: Block) {
        for phi in self.phis(block).collect::<SmallVec<[Value; 8]>>() {
            if let Some(index) = self.phi_blocks(phi).iter().position(|&entry| entry == predecessor) {
                let last = self.operands(phi).len() - 1;
                self.phi_blocks_mut(phi).swap(index, last);
                self.operands_mut(phi).swap(index, last);
                self.values[phi] = self.values[phi].with_payload(1, last as u32);
            }
        }
    }

    /// Tells the phis of `block` that what came from `old` now comes from each of `new`, which may include it.
    pub fn replace_predecessor(&mut self, block: Block, old: Block, new: &[Block]) {
        if let [only] = *new {
            return self.rename_predecessor(block, old, only);
        }
        for phi in self.phis(block).collect::<SmallVec<[Value; 8]>>() {
            let mut inputs: Vec<_> = self.phi_inputs(phi).filter(|input| input.0 != old).collect();
            let value = self.phi_input(phi, old);
            inputs.extend(value.into_iter().flat_map(|value| new.iter().map(move |&block| (block, value))));
            self.values[phi] = self.phi(self[phi].ty, &inputs);
        }
    }

    /// Ends a block that has no terminator.
    pub fn append_jump(&mut self, block: Block, target: Block) {
        self.append(block, Instruction::new(Opcode::Jump, Type::VOID, &[]));
        self.blocks[block].successors = SmallVec::from_slice(&[Edge::to(target)]);
    }

    /// Deletes the blocks that the entry does not reach, and gives the graph of the rest.
    pub fn remove_unreachable_blocks(&mut self) -> FlowGraph {
        let graph = FlowGraph::new(self);
        for block in self.blocks.keys().filter(|&block| !graph.is_reachable(block)) {
            for edge in std::mem::take(&mut self.blocks[block]).successors {
                self.remove_predecessor(edge.target, block);
            }
        }
        graph
    }

    /// Per value, whether an instruction with an effect needs it.
    pub fn live_values(&self) -> Vec<bool> {
        let mut is_live = vec![false; self.values.len()];
        let mut pending: Vec<Value> = self.instructions().filter(|&value| self.has_effect(value)).collect();
        pending.iter().for_each(|value| is_live[value.as_u32() as usize] = true);
        while let Some(value) = pending.pop() {
            for &operand in self.operands(value) {
                if !std::mem::replace(&mut is_live[operand.as_u32() as usize], true) {
                    pending.push(operand);
                }
            }
        }
        is_live
    }

    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut uses = SecondaryMap::with_capacity(self.values.len());
        self.instructions().flat_map(|value| self.operands(value)).for_each(|&operand| uses[operand] += 1);
        uses
    }

    /// Puts a new block on all edges from `from` to `to`, which must not be unwind or indirect edges.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.add_block();
        self.append_jump(middle, to);
        for edge in self.blocks[from].successors.iter_mut().filter(|edge| edge.target == to) {
            edge.target = middle;
        }
        self.rename_predecessor(to, from, middle);
        middle
    }

    /// Moves the instructions from `position` on, and the outgoing edges, to a new block. `block` needs a terminator.
    pub fn split_block(&mut self, block: Block, position: usize) -> Block {
        let data = &mut self.blocks[block];
        let instructions = data.instructions.split_off(position);
        let successors = std::mem::take(&mut data.successors);
        let tail = self.blocks.push(BlockData { instructions, successors: successors.clone(), label: None });
        for edge in successors {
            self.rename_predecessor(edge.target, block, tail);
        }
        tail
    }
}
