//! Walks the placed blocks for a target's encoder, and puts together what the object file needs.

use crate::buffer::{Buffer, Jump, Label};
use crate::debug::{self, Geometry, Marks, Site};
use crate::exceptions::{self, CallSite};
use crate::layout::{ExitKind, Layout, PlacedBlock, Step};
use crate::machine::{Action, Location, MachineFunction, Move};
use crate::selection::CallingConvention;
use crate::{Allocation, CompiledFunction, Relocation, RelocationTarget, frame};
use anyhow::{Result, bail};
use thinweld_ir::{Attributes, Function, Place};

/// A function that is ready to be encoded.
pub struct Allocated<'a, Operation> {
    pub function: &'a Function,
    pub machine: &'a MachineFunction<Operation>,
    pub allocation: &'a Allocation,
    pub frame: frame::Slots,
    pub(crate) layout: &'a Layout,
    pub(crate) exception_types: &'a exceptions::Types,
    pub(crate) exit_kind: fn(&Operation) -> ExitKind,
    pub(crate) convention: CallingConvention,
}

impl<'a, Operation> Allocated<'a, Operation> {
    fn instruction(&self, index: u32) -> Option<(&'a Operation, &'a [Location])> {
        let instruction = &self.machine.instructions[index as usize];
        let Action::Target(operation) = &instruction.action else { return None };
        Some((operation, &self.allocation.locations[instruction.operand_range()]))
    }

    /// The operations that follow in the current block, without its moves.
    pub fn upcoming(&self, rest: Rest<'a>) -> impl Iterator<Item = &'a Operation> {
        let instructions = rest.steps.iter().filter_map(|step| match step {
            Step::Move(_) | Step::OpenFrame => None,
            Step::Instruction(instruction) | Step::Invoke { instruction, .. } => Some(*instruction),
        });
        instructions.chain(rest.terminator).filter_map(|index| Some(self.instruction(index)?.0))
    }

    pub fn new_buffer<J: Jump>(&self) -> Buffer<J> {
        Buffer::new(self.layout.blocks.len(), self.machine.instructions.len())
    }
}

/// What is left of a block.
#[derive(Clone, Copy, Default)]
pub struct Rest<'a> {
    steps: &'a [Step],
    terminator: Option<u32>,
}

pub trait Encoder<'a> {
    type Operation: Copy;
    type Jump: Jump;

    const UNCONDITIONAL: Self::Jump;
    /// In bytes: for speed and for size.
    const FUNCTION_ALIGNMENT: [u32; 2];
    const LOOP_ALIGNMENT: u32;
    /// The relocation type and the contents of a 32-bit offset from a field to a symbol's GOT slot.
    const GOT_OFFSET: (u8, i32);

    fn buffer(&mut self) -> &mut Buffer<Self::Jump>;

    /// Control may arrive here from elsewhere, so nothing may be assumed or merged across this point.
    fn forget(&mut self);

    fn open_frame(&mut self);

    /// Comes just before a return or a tail call.
    fn close_frame(&mut self);

    /// At least one end is a register, and neither is a recipe.
    fn transfer(&mut self, step: Move);

    fn operation(&mut self, operation: &Self::Operation, operands: &[Location], rest: Rest<'a>) -> Result<()>;

    /// Goes to `taken` if the condition, or else its opposite, holds. `other` follows, directly or by a jump.
    fn branch(
        &mut self,
        operation: &Self::Operation,
        operands: &[Location],
        is_inverted: bool,
        taken: Label,
        other: Label,
    );

    /// The table holds 32-bit distances from its own start.
    fn jump_through_table(&mut self, operands: &[Location], table: Label);

    fn geometry(&self) -> Geometry;

    /// The code, and its compact unwind encoding.
    fn finish(self) -> (Buffer<Self::Jump>, u32);
}

pub fn emit<'a, E: Encoder<'a>>(code: &'a Allocated<'a, E::Operation>, mut encoder: E) -> Result<CompiledFunction> {
    let layout = code.layout;
    let (mut invokes, mut tables, mut marks) = (Vec::new(), Vec::new(), Marks::new(code.function));
    for (position, &index) in layout.order.iter().enumerate() {
        let block = &layout.blocks[index as usize];
        if block.wants_alignment {
            encoder.buffer().align(E::LOOP_ALIGNMENT, E::LOOP_ALIGNMENT);
        }
        encoder.buffer().bind(Label(index));
        encoder.forget();
        if let Some(block) = code.machine.blocks.get(index as usize) {
            marks.add(encoder.buffer(), Site::Instruction(block.instructions.start));
        }
        for (position, step) in block.steps.iter().enumerate() {
            let rest = Rest { steps: &block.steps[position + 1..], terminator: block.terminator };
            let run = |encoder: &mut E, index| {
                code.instruction(index).map_or(Ok(()), |found| encoder.operation(found.0, found.1, rest))
            };
            marks.add(encoder.buffer(), Site::of(*step));
            match *step {
                Step::Move(index) => match code.allocation.moves[index as usize] {
                    Move { from: Location::Recipe(value), to, .. } => {
                        let recipe = code.machine.registers[value as usize].recipe;
                        recipe.map_or(Ok(()), |recipe| encoder.operation(&recipe, &[to], rest))?;
                    }
                    step => encoder.transfer(step),
                },
                Step::OpenFrame => encoder.open_frame(),
                Step::Instruction(instruction) => run(&mut encoder, instruction)?,
                Step::Invoke { instruction, landing, pad } => {
                    let start = encoder.buffer().label();
                    run(&mut encoder, instruction)?;
                    invokes.push((start, encoder.buffer().label(), landing, pad));
                }
            }
        }
        leave(code, &mut encoder, block, layout.order.get(position + 1).copied(), &mut tables, &mut marks)?;
    }
    let geometry = encoder.geometry();
    let (mut buffer, unwind_encoding) = encoder.finish();
    marks.add(&mut buffer, Site::After);
    for (table, entries) in tables {
        buffer.align(4, 4);
        buffer.bind(table);
        entries.into_iter().for_each(|entry| buffer.distance(entry, Some(table)));
    }
    let is_small = code.function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE);
    let alignment_log2 = buffer.alignment.max(E::FUNCTION_ALIGNMENT[usize::from(is_small)]).ilog2() as u8;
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
        let reference = |offset, symbol| {
            let target = RelocationTarget::Place(Place::Symbol(symbol));
            (
                Relocation { offset, kind: E::GOT_OFFSET.0, is_relative: true, size_log2: 2, target, addend: 0 },
                E::GOT_OFFSET.1,
            )
        };
        let size = fragment.bytes.len() as u32;
        exceptions =
            Some((personality, exceptions::table(code.function, code.exception_types, &sites, size, reference)?));
    }
    let describe = |debug| debug::describe(code, debug, &marks.place(&offsets), fragment.bytes.len() as u32, geometry);
    Ok(CompiledFunction {
        debug: code.function.debug.as_deref().map(describe),
        code: fragment,
        alignment_log2,
        labels: layout.labels.iter().map(|&(label, block)| (label, offset(Label(block)))).collect(),
        unwind_encoding,
        exceptions,
        constants: code.machine.tables.constants.clone(),
    })
}

fn leave<'a, E: Encoder<'a>>(
    code: &'a Allocated<'a, E::Operation>,
    encoder: &mut E,
    block: &PlacedBlock,
    next: Option<u32>,
    tables: &mut Vec<(Label, Vec<Label>)>,
    marks: &mut Marks,
) -> Result<()> {
    let successor = |index: usize| Label(block.successors[index].0);
    let mut onward = 0;
    marks.add(encoder.buffer(), block.terminator.map_or(Site::After, Site::Instruction));
    if let Some((operation, operands)) = block.terminator.and_then(|index| code.instruction(index)) {
        match ((code.exit_kind)(operation), &block.successors[..]) {
            (ExitKind::Conditional, [taken, other]) => {
                let is_inverted = Some(taken.0) == next || Some(other.0) != next && other.1 > taken.1;
                onward = usize::from(!is_inverted);
                encoder.branch(operation, operands, is_inverted, successor(1 - onward), successor(onward));
            }
            (ExitKind::Conditional, _) => bail!("a branch does not have two destinations"),
            (ExitKind::Table(table), _) => {
                let entries =
                    code.machine.tables.jump_tables[table as usize].iter().map(|&entry| successor(entry as usize));
                let label = encoder.buffer().label();
                tables.push((label, entries.collect()));
                encoder.jump_through_table(operands, label);
                return Ok(());
            }
            (kind, _) => {
                if matches!(kind, ExitKind::Return | ExitKind::TailCall) && !block.is_frameless {
                    marks.close_frame();
                    encoder.close_frame();
                }
                return encoder.operation(operation, operands, Rest::default());
            }
        }
    }
    if Some(successor(onward).0) != next {
        encoder.buffer().jump(E::UNCONDITIONAL, successor(onward));
    }
    Ok(())
}
