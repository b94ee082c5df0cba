//! Writes the placed blocks as machine code.

mod frame;
mod instruction;

use crate::Tables;
use crate::encode::{Buffer, Label, Source};
use crate::operation::{Condition, Encoding, Form, Operation, RelocationKind};
use anyhow::Result;
use frame::Frame;
use instruction::KnownFlags;
use thinweld_codegen::exceptions::{self, CallSite};
use thinweld_codegen::layout::{PlacedBlock, Step};
use thinweld_codegen::machine::{Action, Class, Location, Move};
use thinweld_codegen::{Allocated, CompiledFunction, Relocation, RelocationTarget};
use thinweld_ir::{Attributes, Place, Type};

const LOOP_ALIGNMENT: u32 = 16;

struct Emitter<'a> {
    code: &'a Allocated<'a, Operation>,
    tables: &'a Tables,
    frame: Frame,
    buffer: Buffer,
    flags: KnownFlags,
    /// What is left of the current block, after the step being emitted.
    upcoming: (&'a [Step], Option<u32>),
    /// The label of each jump table, and of its entries.
    jump_tables: Vec<(Label, Vec<Label>)>,
}

pub fn emit(code: &Allocated<Operation>, tables: Tables) -> Result<CompiledFunction> {
    let layout = code.layout;
    let mut emitter = Emitter {
        code,
        tables: &tables,
        frame: Frame::new(code, &tables),
        buffer: Buffer::new(layout.blocks.len(), code.machine.instructions.len()),
        flags: KnownFlags::Nothing,
        upcoming: (&[], None),
        jump_tables: Vec::new(),
    };
    let mut invokes = Vec::new();
    emitter.frame.open(&mut emitter.buffer);
    for (position, &index) in layout.order.iter().enumerate() {
        let block = &layout.blocks[index as usize];
        if block.wants_alignment {
            emitter.buffer.align(LOOP_ALIGNMENT, LOOP_ALIGNMENT);
        }
        emitter.buffer.bind(Label(index));
        emitter.flags = KnownFlags::Nothing;
        for (position, step) in block.steps.iter().enumerate() {
            emitter.upcoming = (&block.steps[position + 1..], block.terminator);
            match *step {
                Step::Move(step) => emitter.transfer(step)?,
                Step::Instruction(instruction) => emitter.instruction(instruction)?,
                Step::Invoke { instruction, landing, pad } => {
                    let start = emitter.buffer.label();
                    emitter.instruction(instruction)?;
                    invokes.push((start, emitter.buffer.label(), landing, pad));
                }
            }
        }
        emitter.leave(block, layout.order.get(position + 1).copied())?;
    }
    let Emitter { mut buffer, jump_tables, frame, .. } = emitter;
    for (table, entries) in jump_tables {
        buffer.align(4, 4);
        buffer.bind(table);
        entries.into_iter().for_each(|entry| buffer.distance(entry, Some(table)));
    }
    let is_small = code.function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE);
    // A C++ pointer to a member function needs an even address.
    let alignment_log2 = buffer.alignment.max(if is_small { 2 } else { 16 }).ilog2() as u8;
    let (fragment, offsets) = buffer.finish();
    let offset = |label: Label| offsets[label.0 as usize];
    let sites: Vec<CallSite> = (invokes.into_iter())
        .map(|(start, end, landing, pad)| CallSite {
            range: offset(start)..offset(end),
            landing: offset(Label(landing)),
            pad,
        })
        .collect();
    let mut exceptions = None;
    if let Some(personality) = code.function.personality.filter(|_| !sites.is_empty()) {
        // The relocation counts from the end of the field, and the personality from its start.
        let reference = |offset, symbol| {
            let target = RelocationTarget::Place(Place::Symbol(symbol));
            (Relocation { offset, kind: RelocationKind::Got as u8, is_relative: true, size_log2: 2, target }, 4)
        };
        let size = fragment.bytes.len() as u32;
        exceptions =
            Some((personality, exceptions::table(code.function, code.exception_types, &sites, size, reference)?));
    }
    Ok(CompiledFunction {
        code: fragment,
        alignment_log2,
        labels: layout.labels.iter().map(|&(label, block)| (label, offset(Label(block)))).collect(),
        unwind_encoding: frame.unwind_encoding(),
        exceptions,
        constants: tables.constants,
    })
}

fn operation_of<'a>(code: &Allocated<'a, Operation>, instruction: u32) -> Option<&'a Operation> {
    match &code.machine.instructions[instruction as usize].action {
        Action::Target(operation) => Some(operation),
        _ => None,
    }
}

impl Emitter<'_> {
    fn leave(&mut self, block: &PlacedBlock, next: Option<u32>) -> Result<()> {
        let successor = |index: usize| Label(block.successors[index].0);
        let onward = match block.terminator.and_then(|index| Some((index, operation_of(self.code, index)?.form))) {
            None => successor(0),
            Some((_, Form::Branch(mut condition))) => {
                let (mut taken, mut other) = (successor(0), successor(1));
                let prefers_other = Some(other.0) != next && block.successors[1].1 > block.successors[0].1;
                if Some(taken.0) == next || prefers_other {
                    (condition, taken, other) = (condition.inverse(), other, taken);
                }
                if condition == Condition::FLOAT_EQUAL {
                    self.buffer.jump(Some(Condition::PARITY), other);
                    self.buffer.jump(Some(Condition::EQUAL), taken);
                } else if condition.is_compound() {
                    self.buffer.jump(Some(Condition::NOT_EQUAL), taken);
                    self.buffer.jump(Some(Condition::PARITY), taken);
                } else {
                    self.buffer.jump(Some(condition), taken);
                }
                other
            }
            Some((index, Form::JumpTable(table))) => {
                let entries = self.tables.jump_tables[table as usize].iter().map(|&entry| successor(entry as usize));
                let label = self.buffer.label();
                self.jump_tables.push((label, entries.collect()));
                self.jump_through_table(index, label);
                return Ok(());
            }
            Some((index, _)) => return self.instruction(index),
        };
        if Some(onward.0) != next {
            self.buffer.jump(None, onward);
        }
        Ok(())
    }

    /// Selection puts nothing but moves and constants between setting the flags and reading them.
    fn are_flags_live(&self) -> bool {
        let instructions = self.upcoming.0.iter().filter_map(|step| match step {
            Step::Move(_) => None,
            Step::Instruction(instruction) | Step::Invoke { instruction, .. } => Some(*instruction),
        });
        let mut operations = instructions.chain(self.upcoming.1).filter_map(|index| operation_of(self.code, index));
        operations.find(|operation| !matches!(operation.form, Form::Constant(_))).is_some_and(Operation::reads_flags)
    }

    fn location(&self, location: Location) -> Source {
        match location {
            Location::Register(register) => Source::Register(register.number()),
            Location::Spill(index) | Location::Recipe(index) => {
                self.frame.at_depth(self.code.frame.spill_depths[index as usize], 0)
            }
        }
    }

    fn transfer(&mut self, step: Move) -> Result<()> {
        let ty = match step.class {
            Class::Integer => Type::I64,
            Class::Float if step.bytes > 8 => Type::F64.vector(2),
            Class::Float => Type::F64,
        };
        match (step.from, step.to) {
            (Location::Recipe(value), to) => {
                let recipe = self.code.machine.registers[value as usize].recipe;
                return recipe.map_or(Ok(()), |recipe| self.operation(&recipe, &[to]));
            }
            (Location::Register(from), to @ Location::Spill(_)) => {
                self.buffer.plain(Encoding::store(ty), from.number(), self.location(to))
            }
            (from, Location::Register(to)) => {
                self.flags.forget(to);
                let is_between_vectors = step.class == Class::Float && matches!(from, Location::Register(_));
                self.buffer.plain(
                    if is_between_vectors { Encoding::MOVE_VECTOR } else { Encoding::load(ty) },
                    to.number(),
                    self.location(from),
                );
            }
            _ => anyhow::bail!("a move from memory to memory was left after register allocation"),
        }
        Ok(())
    }
}
