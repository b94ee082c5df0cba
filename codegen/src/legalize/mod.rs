//! Rewrites every instruction into ones that the target supports, on types that fit its registers.
//!
//! One pass in reverse postorder. Whatever a rule emits is itself lowered at once, so rules may use any operation on
//! any type as long as they lead downwards. A value of an illegal type lives on as *parts*: the halves,
//! register or lanes of a vector, or the 64-bit limbs of an integer, lowest first and zero above the type's width.

mod boundaries;
mod builder;
mod division;
mod expand;
mod half_floats;
mod integers;
mod interleaving;
mod long_vectors;
mod masks;
mod memory;
mod short_vectors;
mod shuffles;
mod vector_conversions;
mod vector_rules;
mod vectors;
mod wide_conversions;
mod wide_vectors;

pub use memory::longest_copy;

use anyhow::{Result, bail};
use half_floats::is_half;
use hashbrown::HashMap;
use interleaving::Interleavings;
use long_vectors::{halves_of, is_halved};
use masks::holds_bits;
use short_vectors::padded_type;
use smallvec::{SmallVec, smallvec};
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::{Block, Function, Instruction, Opcode, Type, TypeKind, Value};

type Parts = SmallVec<[Value; 4]>;

struct Legalizer<'a> {
    function: &'a mut Function,
    supports: &'a dyn Fn(&Function, Value) -> bool,
    /// The instructions of the block being rewritten.
    code: Vec<Value>,
    /// Also holds the results of a tuple that was expanded.
    parts: HashMap<Value, Parts>,
    /// For a vector of `i1` that has a mask in place of parts.
    masks: HashMap<Value, Value>,
    /// For an integer with one bit for each lane of a mask: that mask.
    gathered_masks: HashMap<Value, Value>,
    /// For a wide vector that has parts: the register that holds them both.
    wholes: HashMap<Value, Value>,
    has_wide_registers: bool,
    /// The moves of lanes that the current block has made.
    shuffles: HashMap<Instruction, Value>,
    interleavings: Interleavings,
    /// Phis of illegal types, whose parts get their inputs last.
    split_phis: Vec<Value>,
    /// Per normal destination, the original and the rewritten invoke whose results must be put together there.
    pending_results: HashMap<Block, (Value, Value)>,
    block: Block,
    /// The first construct that no rule covers.
    failure: Option<String>,
}

#[inline]
fn is_legal(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Integer if !ty.is_vector() => matches!(ty.bits(), 1 | 8 | 16 | 32 | 64),
        _ if !ty.is_vector() => true,
        TypeKind::Integer => ty.bits() == 128 && (8..=64).contains(&ty.element_bits()),
        _ => ty == Type::F32.vector(4) || ty == Type::F64.vector(2),
    }
}

/// The type and number of an illegal integer's parts.
fn shape(ty: Type) -> (Type, usize) {
    match ty.bits() {
        ..=32 => (Type::I32, 1),
        bits => (Type::I64, bits.div_ceil(64) as usize),
    }
}

fn part_types(ty: Type) -> SmallVec<[Type; 4]> {
    match padded_type(ty) {
        Some(register) => smallvec![register],
        _ if is_halved(ty) => SmallVec::from_slice(&halves_of(ty)),
        _ if ty.is_vector() => smallvec![ty.element(); ty.lanes() as usize],
        _ => smallvec![shape(ty).0; shape(ty).1],
    }
}

pub fn legalize(
    function: &mut Function,
    has_wide_registers: bool,
    supports: &dyn Fn(&Function, Value) -> bool,
) -> Result<()> {
    boundaries::split_invoke_edges(function);
    let mut legalizer = Legalizer {
        interleavings: Interleavings::new(function),
        function,
        supports,
        code: Vec::new(),
        parts: HashMap::new(),
        masks: HashMap::new(),
        gathered_masks: HashMap::new(),
        wholes: HashMap::new(),
        has_wide_registers,
        shuffles: HashMap::new(),
        split_phis: Vec::new(),
        pending_results: HashMap::new(),
        block: Block::ENTRY,
        failure: None,
    };
    legalizer.lower_signature();
    for block in FlowGraph::new(legalizer.function).order {
        legalizer.block = block;
        legalizer.shuffles.clear();
        legalizer.receive_invoke_results();
        let mut instructions = std::mem::take(&mut legalizer.function[block].instructions);
        for value in instructions.drain(..) {
            let start = legalizer.code.len();
            legalizer.lower(value);
            legalizer.function.inherit_origin(&legalizer.code[start..], legalizer.function.origin(value));
        }
        legalizer.function[block].instructions = std::mem::replace(&mut legalizer.code, instructions);
    }
    legalizer.fill_phis();
    if let Some(construct) = legalizer.failure {
        bail!("{construct} is not supported");
    }
    function.sweep();
    Ok(())
}

impl Legalizer<'_> {
    fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    fn lower(&mut self, value: Value) {
        self.function.resolve_operands(value);
        let instruction = self.function[value];
        if instruction.opcode == Opcode::Compare
            && let Some(answer) = self.test_whole_mask(&instruction)
        {
            return self.function.replace(value, answer);
        }
        let types = || self.function.operands(value).iter().map(|&operand| self.ty(operand)).chain([instruction.ty]);
        let has_legal_types = types().all(is_legal);
        match instruction.opcode {
            Opcode::Project if !self.parts.is_empty() && self.parts.contains_key(&instruction.slots[0]) => {
                self.function.replace(value, self.parts[&instruction.slots[0]][instruction.detail as usize]);
            }

            Opcode::Phi if !has_legal_types => self.split_phi(value),
            Opcode::Call | Opcode::Invoke | Opcode::Return => self.lower_boundary(value),
            _ if has_legal_types && !self.is_better_expanded(value) && (self.supports)(self.function, value) => {
                self.code.push(value);
            }
            _ => {
                let result = if types().any(Type::is_vector) {
                    self.lower_vector(value)
                } else if types().any(is_half) {
                    self.lower_half(value)
                } else if has_legal_types {
                    self.expand(value)
                } else {
                    self.lower_illegal_integer(value)
                };
                match result {
                    Some(result) if result != value => self.function.replace(value, result),
                    Some(_) => {}
                    None => self.fail(value),
                }
            }
        }
    }

    /// Records that no rule applies. Lowering goes on with the value undefined.
    fn fail(&mut self, value: Value) {
        let instruction = self.function[value];
        let types: Vec<String> =
            self.function.operands(value).iter().map(|&operand| self.ty(operand).to_string()).collect();
        let name = if instruction.opcode == Opcode::Intrinsic {
            self.function.intrinsic_name(value)
        } else {
            instruction.opcode.name()
        };
        self.failure.get_or_insert(format!("`{name}` from ({}) to {}", types.join(", "), instruction.ty));
        let undefined = self.function.undefined(instruction.ty);
        self.function.replace(value, undefined);
    }

    /// Makes and lowers an instruction.
    fn emit(&mut self, instruction: Instruction) -> Value {
        let value = self.function.create(instruction);
        self.lower(value);
        self.function.resolve(value)
    }

    /// A value of `ty` made of the given parts, or a tuple of them.
    fn join(&mut self, ty: Type, parts: impl IntoIterator<Item = Value>) -> Value {
        let value = self.function.create(Instruction::new(Opcode::Removed, ty, &[]));
        let parts: Parts = parts.into_iter().collect();
        if self.is_wide(ty) {
            let whole = self.join_halves(ty, [parts[0], parts[1]]);
            self.wholes.insert(value, whole);
        }
        self.parts.insert(value, parts);
        value
    }

    /// The parts of a value of an illegal type.
    fn split(&mut self, value: Value) -> Parts {
        if let Some(parts) = self.parts.get(&value) {
            return parts.clone();
        }
        if self.masks.contains_key(&value) {
            return self.lanes(value);
        }
        if self.is_wide(self.ty(value)) && !self.function[value].opcode.is_floating() {
            return self.take_halves(value);
        }
        let (types, is_undefined) = (part_types(self.ty(value)), self.function[value].opcode == Opcode::Undefined);
        let mut bytes = match self.function.as_constant(value) {
            Some(bits) => bits.to_le_bytes().to_vec(),
            None => self.function.wide_bytes(value).unwrap_or_default().to_vec(),
        };
        if padded_type(self.ty(value)).is_some() {
            bytes = bytes.repeat(16);
        }
        let mut bytes = bytes.into_iter().chain(std::iter::repeat(0));
        let part = |ty: Type| match is_undefined && ty.is_vector() {
            true => self.function.undefined(ty),
            false => {
                self.function.constant_from_bytes(ty, &bytes.by_ref().take(ty.bytes() as usize).collect::<Vec<_>>())
            }
        };
        types.into_iter().map(part).collect()
    }

    fn split_phi(&mut self, phi: Value) {
        if self.is_wide(self.ty(phi)) {
            self.split_phis.push(phi);
            return self.code.push(phi);
        }
        let has_mask = holds_bits(self.ty(phi));
        let types = if has_mask { smallvec![self.mask_type_of_phi(phi)] } else { part_types(self.ty(phi)) };
        // Filling a phi gives its parts their inputs, so it must come before theirs.
        self.split_phis.push(phi);
        let part = |ty: Type| {
            let undefined = self.function.undefined(ty);
            let inputs: Vec<_> = self.function.phi_blocks(phi).iter().map(|&block| (block, undefined)).collect();
            let part = self.function.phi(ty, &inputs);
            self.emit(part)
        };
        let parts: Parts = types.into_iter().map(part).collect();
        if has_mask {
            self.masks.insert(phi, parts[0]);
        } else {
            self.parts.insert(phi, parts);
        }
    }

    fn fill_phis(&mut self) {
        for phi in std::mem::take(&mut self.split_phis) {
            self.function.resolve_operands(phi);
            for (index, (block, input)) in self.function.phi_inputs(phi).collect::<Vec<_>>().into_iter().enumerate() {
                self.shuffles.clear();
                let (parts, inputs) = match self.masks.get(&phi).copied() {
                    Some(mask) => (smallvec![mask], smallvec![self.mask(input, self.ty(mask))]),
                    None if self.is_wide(self.ty(phi)) => (smallvec![phi], smallvec![self.whole(input)]),
                    None => (self.split(phi), self.split(input)),
                };
                for (part, incoming) in parts.into_iter().zip(inputs) {
                    self.function.operands_mut(part)[index] = incoming;
                }
                let instructions = &mut self.function[block].instructions;
                let end = instructions.len().saturating_sub(1);
                instructions.splice(end..end, self.code.drain(..));
            }
        }
    }
}
