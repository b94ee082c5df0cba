//! Decodes a function block into a [`Function`] in one pass.
//!
//! LLVM's block `n` is our block `n`; blocks that we add come after them. Phis get their inputs at the end, when all
//! values and edges are known, and metadata is attached then too.

mod arithmetic;
mod assembly;
mod calls;
mod control;
mod coroutines;
mod expansions;
mod fixed_point;
mod intrinsics;
mod lanes;
mod locations;
mod machine_state;
mod memory;
mod neon;
mod processor;
mod strict_floats;
mod templates;
mod type_tests;
mod values;
mod variable_flow;

use crate::attributes::Prototype;
use crate::bitstream::{Entry, Fields, Span};
use crate::constants::{Constants, Pool};
use crate::metadata::{Findings, Metadata, Table};
use crate::module::{Tables, block};
use crate::types::{TypeId, Types};
use crate::{GlobalId, Module, OrDamaged, unsupported};
use anyhow::{Context, Result};
use cranelift_entity::PrimaryMap;
use hashbrown::HashMap;
pub(crate) use intrinsics::Intrinsic;
use locations::Locations;
use smallvec::SmallVec;
use std::sync::{Arc, PoisonError};
use thinweld_ir::{
    Attributes, Block, CoroutineStep, Flags, Function, Instruction, Opcode, Signature, SymbolId, Type, Value,
};
use values::Binding;

pub(crate) fn decode(
    module: &Module,
    id: GlobalId,
    symbols: &PrimaryMap<GlobalId, SymbolId>,
    number: Option<u32>,
    targets: Option<&crate::VirtualTargets>,
) -> Result<Function> {
    let (global, tables) = (&module.globals[id], module.tables()?);
    let span = global.body.context("it has no body")?;
    global.obstacle.map_or(Ok(()), |what| Err(unsupported(what)))?;
    let (types, attributes) = (&tables.types, tables.attributes.get(global.attributes)?);
    attributes.check_body()?;
    let ty = types.id(global.ty)?;
    let prototype = Prototype { ty, convention: global.convention, lists: [attributes, tables.attributes.get(0)?] };
    let signature = Arc::new(prototype.signature(types)?);
    let mut function = Function::new(symbols[id], signature, attributes.function, attributes.processor());
    // An instruction takes about eight bytes of bitcode.
    let expected = span.bytes() / 6;
    function.values.reserve(expected);
    let mut decoder = Decoder {
        module,
        tables,
        types,
        symbols,
        function,
        pool: Pool::new(tables.constants.end()),
        metadata: Arc::new(Table::after(module.metadata())),
        locations: number.filter(|_| !module.local_metadata().is_empty()).map(|number| Locations::new(number, id)),
        first_local: tables.constants.end(),
        bindings: Vec::with_capacity(expected),
        parts: Vec::new(),
        early_uses: HashMap::new(),
        expressions: HashMap::new(),
        prologue: Vec::new(),
        block: 0,
        block_count: 0,
        pending: Vec::new(),
        anchors: Vec::with_capacity(expected),
        phis: Vec::new(),
        phi_inputs: Vec::new(),
        rerouted: HashMap::new(),
        bundles: Vec::new(),
        signatures: HashMap::new(),
        needs_sweep: false,
        has_unclear_lifetimes: false,
        type_tests: Vec::new(),
        async_context: None,
    };
    if let Some(personality) = global.operand {
        decoder.function.personality = decoder.symbol_or_null(personality as u32)?;
    }
    decoder.bind_parameters(ty)?;
    decoder.read(span)?;
    let function = decoder.finish(targets)?;
    // Later stages index by what a record said, so nothing malformed may reach them.
    thinweld_ir::verify(&function).context("damaged bitcode: the function is malformed")?;
    Ok(function)
}

/// What an instruction's metadata applies to.
#[derive(Clone, Copy)]
enum Anchor {
    None,
    Access(Value),
    Edges(Block),
    Slot(Value),
}

struct Decoder<'a> {
    module: &'a Module<'a>,
    tables: &'a Tables,
    types: &'a Types,
    symbols: &'a PrimaryMap<GlobalId, SymbolId>,
    function: Function,
    pool: Pool,
    metadata: Arc<Table>,
    locations: Option<Locations>,

    /// The value number of the first of `bindings`: parameters, then constants, then instructions.
    first_local: u32,
    bindings: Vec<Binding>,
    /// The scalars of aggregates.
    parts: Vec<Value>,
    /// Stand-ins for values that were used before their definition.
    early_uses: HashMap<u32, Binding>,
    /// Constants that need instructions, by value number. Those go into `prologue`, which starts the entry block.
    expressions: HashMap<u32, Value>,
    prologue: Vec<Value>,

    block: u32,
    block_count: u32,
    /// The instructions of the current block.
    pending: Vec<Value>,
    /// One for each of LLVM's instructions.
    anchors: Vec<Anchor>,
    phis: Vec<control::PendingPhi>,
    phi_inputs: Vec<(Block, u32)>,
    /// For one of LLVM's edges, the blocks that lead to its target instead.
    rerouted: HashMap<(Block, Block), SmallVec<[Block; 2]>>,
    /// The tag and first operand of each bundle of the next call.
    bundles: Vec<(u64, Option<u64>)>,
    /// By type, convention and the two attribute lists.
    signatures: HashMap<(TypeId, [u32; 3]), Arc<Signature>>,
    needs_sweep: bool,
    /// A lifetime marker names something other than a slot, so none can be trusted.
    has_unclear_lifetimes: bool,
    type_tests: Vec<type_tests::TypeTest>,
    async_context: Option<Value>,
}

impl<'a> Decoder<'a> {
    /// An argument of type `metadata` has the number of its metadata.
    fn metadata_string(&self, id: u32) -> Option<&'a [u8]> {
        self.metadata_table(id).string(id, self.module.bytes)
    }

    fn metadata_node(&self, id: u32) -> &[u32] {
        self.metadata_table(id).node(id)
    }

    fn metadata_table(&self, id: u32) -> &Table {
        if (id as usize) < self.module.metadata().len() { self.module.metadata() } else { &self.metadata }
    }

    fn read_metadata(&mut self, span: Span, record: &mut Vec<u64>) -> Result<()> {
        let mut table = Table::after(self.module.metadata());
        table.read(self.module.open(span), record)?;
        self.metadata = Arc::new(table);
        if let Some(locations) = &self.locations {
            self.module.local_metadata()[locations.function].get_or_init(|| self.metadata.clone());
        }
        Ok(())
    }

    #[inline]
    fn constants(&self) -> Constants<'_> {
        Constants { types: self.types, module: &self.tables.constants, function: &self.pool }
    }

    #[inline]
    fn emit(&mut self, instruction: Instruction) -> Value {
        let value = self.function.create(instruction);
        self.pending.push(value);
        value
    }

    #[inline]
    fn operation(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.emit(Instruction::new(opcode, ty, operands))
    }

    fn read(&mut self, span: Span) -> Result<()> {
        let (mut reader, mut record) = (self.module.open(span), Vec::with_capacity(32));
        loop {
            match reader.next(&mut record)? {
                Entry::End => return Ok(()),
                Entry::Record(1) => self.declare_blocks(Fields(&record).next()?, span)?,
                Entry::Record(code) => self.record(code, Fields(&record))?,
                Entry::Block(inner) => match inner.id {
                    block::CONSTANTS => self.read_constants(inner, &mut record)?,
                    block::METADATA => self.read_metadata(inner, &mut record)?,
                    block::ATTACHMENTS => self.attach_metadata(inner, &mut record)?,
                    block::VALUE_NAMES | block::USE_LISTS => {}
                    id => return Err(unsupported(format_args!("the unknown block {id}"))),
                },
            }
        }
    }

    fn declare_blocks(&mut self, count: u64, span: Span) -> Result<()> {
        let is_plausible = self.block_count == 0 && (1..=span.bytes() as u64 * 4).contains(&count);
        is_plausible.or_damaged("the number of blocks is wrong")?;
        self.block_count = count as u32;
        self.function.blocks.reserve(count as usize);
        (1..count).for_each(|_| _ = self.function.add_block());
        Ok(())
    }

    #[inline]
    fn record(&mut self, code: u64, mut fields: Fields) -> Result<()> {
        match code {
            33 | 35 | 61..=66 => return self.debug_record(code, fields),
            // The users of block addresses.
            60 => return Ok(()),
            55 => {
                self.bundles.push((fields.next()?, fields.0.first().copied()));
                return Ok(());
            }
            _ => (self.block < self.block_count).or_damaged("an instruction is outside every block")?,
        }
        self.anchors.push(Anchor::None);
        if let Some(locations) = &mut self.locations {
            locations.start_instruction(self.function.values.len(), Block::from_u32(self.block));
        }
        match code {
            2 => self.binary_record(fields),
            3 => self.cast_record(fields),
            6..=8 => self.lane_record(code, fields),
            9 | 28 => self.compare_record(fields),
            10 => self.return_record(fields),
            11 => self.branch_record(fields),
            12 => self.switch_record(fields),
            13 => self.invoke_record(fields),
            15 => {
                self.terminate(Instruction::new(Opcode::Unreachable, Type::VOID, &[]), &[]);
                Ok(())
            }
            16 => self.phi_record(fields),
            19 => self.allocate_record(fields),
            20 | 41 => self.load_record(fields),
            23 => self.variadic_argument_record(fields),
            26 => self.extract_record(fields),
            27 => self.insert_record(fields),
            29 => self.select_record(fields),
            31 => self.indirect_jump_record(fields),
            34 => self.call_record(fields),
            36 => self.fence_record(fields),
            39 => self.resume_record(fields),
            43 => self.element_record(fields),
            44 | 45 => self.store_record(fields),
            46 => self.compare_exchange_record(fields),
            47 => self.landing_pad_record(fields),
            56 => self.negate_record(fields),
            58 => self.freeze_record(fields),
            59 => self.atomic_update_record(fields),
            48..=52 => Err(unsupported("Windows exception handling")),
            57 => self.assembly_goto_record(fields),
            _ => Err(unsupported(format_args!("the unknown instruction record {code}"))),
        }
    }

    fn anchor(&mut self, anchor: Anchor) {
        if let Some(last) = self.anchors.last_mut() {
            *last = anchor;
        }
    }

    fn attach_metadata(&mut self, span: Span, record: &mut Vec<u64>) -> Result<()> {
        const DEBUG: u64 = 0;
        const ALIAS_TAG: u64 = 1;
        const PROFILE: u64 = 2;
        const INVARIANT_LOAD: u64 = 6;
        const OUTSIDE_COROUTINE_FRAME: u64 = 39;
        let (tables, function) = (self.tables, &mut self.function);
        let constants = Constants { types: self.types, module: &tables.constants, function: &self.pool };
        let metadata =
            Metadata { tables: [self.module.metadata(), &self.metadata], bytes: self.module.bytes, constants };
        let (mut reader, mut payloads, mut findings) = (self.module.open(span), HashMap::new(), Findings::default());
        while reader.next_record(record)?.is_some() {
            let has = |kind: u64| record.as_rchunks::<2>().1.iter().any(|pair| pair[0] == kind);
            if let Some((_, name)) = tables.demanding_metadata.iter().find(|kind| has(kind.0)) {
                return Err(unsupported(format_args!("the metadata `{name}`")));
            }
            // The function's own attachments come without an instruction's number.
            let Some((&index, pairs)) = record.split_first().filter(|_| record.len() % 2 == 1) else {
                if let Some(locations) = &mut self.locations {
                    locations.subprogram =
                        record.as_chunks().0.iter().find(|[kind, _]| *kind == DEBUG).map(|&[_, node]| node as u32);
                }
                continue;
            };
            let anchor = *self.anchors.get(index as usize).or_damaged("metadata belongs to no instruction")?;
            for &[kind, node] in pairs.as_chunks().0 {
                match (kind, anchor) {
                    (ALIAS_TAG, Anchor::Access(access)) => {
                        let payload = *payloads.entry(node as u32).or_insert_with(|| {
                            let mut shared = tables.findings.lock().unwrap_or_else(PoisonError::into_inner);
                            metadata.alias_tag(node as u32, [&mut shared, &mut findings]).map_or(0, |tag| {
                                function.alias_tags.push(tag);
                                function.alias_tags.len() as u32
                            })
                        });
                        function[access] = function[access].with_payload(2, payload);
                    }
                    (INVARIANT_LOAD, Anchor::Access(access)) => function[access].flags |= Flags::INVARIANT,
                    (OUTSIDE_COROUTINE_FRAME, Anchor::Slot(slot))
                        if function.attributes.contains(Attributes::COROUTINE) =>
                    {
                        let marker = Instruction::new(Opcode::Coroutine, Type::VOID, &[slot]);
                        self.prologue.push(function.create(marker.with_detail(CoroutineStep::OutsideFrame as u16)));
                    }
                    (PROFILE, Anchor::Edges(block)) => {
                        let edges = &mut function[block].successors;
                        let weights = metadata.branch_weights(node as u32).filter(|all| all.len() == edges.len());
                        edges
                            .iter_mut()
                            .zip(weights.unwrap_or_default())
                            .for_each(|(edge, weight)| edge.weight = weight);
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn finish(mut self, targets: Option<&crate::VirtualTargets>) -> Result<Function> {
        let is_whole = self.block_count > 0 && self.block == self.block_count && self.early_uses.is_empty();
        is_whole.or_damaged("a function is incomplete")?;
        // Code that never runs need not obey dominance, so no pass should see it.
        self.function.remove_unreachable_blocks();
        self.fill_phis()?;
        self.function.debug = self.locations.as_ref().and_then(|locations| self.debug_information(locations));
        let mut function = self.function;
        if !self.prologue.is_empty() {
            function[Block::ENTRY].instructions.splice(0..0, self.prologue);
        }
        if self.has_unclear_lifetimes {
            for value in function.values.keys() {
                if matches!(function[value].opcode, Opcode::LifetimeStart | Opcode::LifetimeEnd) {
                    function.remove(value);
                }
            }
        }
        if self.needs_sweep || self.has_unclear_lifetimes {
            function.sweep();
        }
        if !self.type_tests.is_empty() {
            type_tests::settle(&mut function, &self.type_tests, targets)?;
        }
        Ok(function)
    }
}
