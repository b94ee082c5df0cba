//! Walks the placed blocks for a target's encoder, and puts together what the object file needs.

use crate::buffer::{Buffer, Finished, Jump, Label};
use crate::debug::{self, Geometry, Marks, Site};
use crate::exceptions::{self, CallSite};
use crate::layout::{Code, ExitKind, Layout, PlacedBlock, Step};
use crate::machine::{Location, MachineFunction, Move};
use crate::outline::{Mobility, Seams};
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
    pub(crate) code: Code<'a, Operation>,
    pub(crate) convention: CallingConvention,
}

impl<'a, Operation> Allocated<'a, Operation> {
    /// The operations that follow in the current block, without its moves. That includes a tail that it shares.
    pub fn upcoming(&self, rest: Rest<'a>) -> impl Iterator<Item = &'a Operation> {
        let shared = |rest: &Rest| Some(&self.layout.blocks[rest.next? as usize]).filter(|block| block.is_shared);
        let parts = std::iter::successors(Some(rest), move |rest| shared(rest).map(|block| Rest::of(block, 0)));
        let instructions = parts
            .take(self.layout.blocks.len())
            .flat_map(|rest| rest.steps.iter().filter_map(|step| step.instruction()).chain(rest.terminator));
        instructions.filter_map(|index| Some(self.code.instruction(index)?.0))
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
    /// Where a plain jump then leads.
    next: Option<u32>,
}

impl<'a> Rest<'a> {
    fn of(block: &'a PlacedBlock, start: usize) -> Self {
        let next = block.terminator.is_none().then(|| block.successors[0].0);
        Rest { steps: &block.steps[start..], terminator: block.terminator, next }
    }
}

pub trait Encoder<'a> {
    type Operation: Copy;
    type Jump: Jump;

    const UNCONDITIONAL: Self::Jump;
    /// In bytes: for speed and for size.
    const FUNCTION_ALIGNMENT: [u32; 2];
    const LOOP_ALIGNMENT: u32;
    /// The size of every instruction is a multiple of two to this power.
    const UNIT_LOG2: u32;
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

    /// Each entry of the table says how many instruction units its destination lies before the table.
    fn jump_through_table(&mut self, operands: &[Location], table: Label, entry_bytes: u32);
    /// Whether outlining may take the operation out of a function that has a frame.
    fn mobility(operation: &Self::Operation) -> Mobility;

    fn geometry(&self) -> Geometry;

    /// The code, and its compact unwind encoding.
    fn finish(self) -> (Buffer<Self::Jump>, u32);
}

pub fn emit<'a, E: Encoder<'a>>(
    code: &'a Allocated<'a, E::Operation>,
    encoder: impl Fn() -> E,
) -> Result<CompiledFunction> {
    // The size of a jump table's entries is a guess until the code is finished.
    for least_entry in [1, 2, 4] {
        let attributes = code.function.attributes;
        let may_outline = attributes.contains(Attributes::MINIMISE_SIZE)
            && !attributes.intersects(Attributes::OPTIMISE_NONE | Attributes::NAKED)
            && !code.machine.returns_twice;
        let mut walk = Walk {
            code,
            encoder: encoder(),
            least_entry,
            invokes: Vec::new(),
            tables: Vec::new(),
            marks: Marks::new(code.function),
            pieces: may_outline.then(Vec::new),
        };
        (0..code.layout.order.len()).try_for_each(|position| walk.block(position))?;
        if let Some(function) = walk.finish()? {
            return Ok(function);
        }
    }
    bail!("a jump table is too far from its destinations")
}

struct Walk<'a, E: Encoder<'a>> {
    code: &'a Allocated<'a, E::Operation>,
    encoder: E,
    least_entry: u32,
    /// The start and end of each, its landing block and its pad.
    invokes: Vec<(Label, Label, u32, u32)>,
    /// With the size of each entry.
    tables: Vec<(Label, u32, Vec<Label>)>,
    marks: Marks,
    /// Where each starts, and whether it starts a block. Only for outlining.
    pieces: Option<Vec<(Label, Mobility, bool)>>,
}

impl<'a, E: Encoder<'a>> Walk<'a, E> {
    fn start_piece(&mut self, mobility: Mobility, starts_block: bool) {
        let Some(pieces) = &mut self.pieces else { return };
        // Without a frame, a call would lose the return address.
        let is_stuck = mobility == Mobility::Plain && self.encoder.geometry().slots_top.is_none();
        pieces.push((self.encoder.buffer().label(), if is_stuck { Mobility::Closing } else { mobility }, starts_block));
    }

    fn operation(&mut self, operation: &E::Operation, operands: &[Location], rest: Rest<'a>) -> Result<()> {
        self.start_piece(E::mobility(operation), false);
        self.encoder.operation(operation, operands, rest)
    }

    fn block(&mut self, position: usize) -> Result<()> {
        let (code, index) = (self.code, self.code.layout.order[position]);
        let block = &code.layout.blocks[index as usize];
        if block.wants_alignment {
            self.encoder.buffer().align(E::LOOP_ALIGNMENT, E::LOOP_ALIGNMENT);
        }
        self.encoder.buffer().bind(Label(index));
        self.encoder.forget();
        self.start_piece(Mobility::Fixed, true);
        if let Some(own) = code.machine.blocks.get(index as usize) {
            self.marks.add(self.encoder.buffer(), Site::Instruction(own.instructions.start), false);
        }
        for (position, &step) in block.steps.iter().enumerate() {
            let rest = Rest::of(block, position + 1);
            self.marks.add(self.encoder.buffer(), Site::of(step), block.is_shared);
            let start = matches!(step, Step::Invoke { .. }).then(|| self.encoder.buffer().label());
            if let Step::Move(index) = step {
                let step = code.allocation.moves[index as usize];
                if let Some(recipe) = code.code.recipe(step.from) {
                    self.operation(&recipe, &[step.to], rest)?;
                } else {
                    self.start_piece(Mobility::Plain, false);
                    self.encoder.transfer(step);
                }
            } else if let Some((operation, operands)) =
                step.instruction().and_then(|index| code.code.instruction(index))
            {
                self.operation(operation, operands, rest)?;
            } else {
                self.start_piece(Mobility::Fixed, false);
                self.encoder.open_frame();
            }
            if let (Some(start), Step::Invoke { landing, pad, .. }) = (start, step) {
                self.invokes.push((start, self.encoder.buffer().label(), landing, pad));
            }
        }
        self.leave(block, position)
    }

    fn leave(&mut self, block: &PlacedBlock, position: usize) -> Result<()> {
        let (code, next) = (self.code, self.code.layout.order.get(position + 1).copied());
        let successor = |index: usize| Label(block.successors[index].0);
        let mut onward = 0;
        self.marks.add(self.encoder.buffer(), block.terminator.map_or(Site::After, Site::Instruction), block.is_shared);
        self.start_piece(Mobility::Fixed, false);
        if let Some((operation, operands)) = block.terminator.and_then(|index| code.code.instruction(index)) {
            match ((code.code.exit_kind)(operation), &block.successors[..]) {
                (ExitKind::Conditional, [taken, other]) => {
                    let is_inverted = Some(taken.0) == next || Some(other.0) != next && other.1 > taken.1;
                    onward = usize::from(!is_inverted);
                    self.encoder.branch(operation, operands, is_inverted, successor(1 - onward), successor(onward));
                }
                (ExitKind::Conditional, _) => bail!("a branch does not have two destinations"),
                (ExitKind::Table(table), _) => {
                    let entries =
                        code.machine.tables.jump_tables[table as usize].iter().map(|&entry| successor(entry as usize));
                    let (label, entry_bytes) = (self.encoder.buffer().label(), self.entry_bytes(block));
                    self.tables.push((label, entry_bytes, entries.collect()));
                    self.encoder.jump_through_table(operands, label, entry_bytes);
                    return Ok(());
                }
                (ExitKind::Unreachable, _) if self.ends_by_itself(block) => return Ok(()),
                (kind, _) => {
                    if matches!(kind, ExitKind::Return | ExitKind::TailCall) && !block.is_frameless {
                        self.marks.close_frame();
                        self.start_piece(Mobility::Closing, false);
                        self.encoder.close_frame();
                    }
                    return self.operation(operation, operands, Rest::default());
                }
            }
        }
        if Some(successor(onward).0) != next {
            self.encoder.buffer().jump(E::UNCONDITIONAL, successor(onward));
        }
        Ok(())
    }

    /// Whether the last step is a call, which then does not return, or a trap.
    fn ends_by_itself(&self, block: &PlacedBlock) -> bool {
        let code = &self.code.code;
        block.steps.last().and_then(|step| step.instruction()).is_some_and(|last| {
            code.machine.instructions[last as usize].is_call()
                || code.instruction(last).is_some_and(|found| (code.exit_kind)(found.0) == ExitKind::Unreachable)
        })
    }

    /// Guesses how far the end of the code is from the block's first destination.
    fn entry_bytes(&self, block: &PlacedBlock) -> u32 {
        const BYTES_PER_STEP: u32 = 5;
        let farthest = block.successors.iter().map(|edge| self.code.layout.blocks[edge.0 as usize].steps_to_end).max();
        let tables: u32 = self.tables.iter().take(64).map(|table| table.1 * table.2.len() as u32).sum();
        let units = (farthest.unwrap_or(0) * BYTES_PER_STEP + tables) >> E::UNIT_LOG2;
        (units.max(1).ilog2() / 8 + 1).next_power_of_two().max(self.least_entry)
    }

    /// There is no answer if an entry of a jump table turns out too small.
    fn finish(mut self) -> Result<Option<CompiledFunction>> {
        self.start_piece(Mobility::Fixed, true);
        let Walk { code, encoder, invokes, tables, mut marks, pieces, .. } = self;
        let geometry = encoder.geometry();
        let (mut buffer, unwind_encoding) = encoder.finish();
        marks.add(&mut buffer, Site::After, false);
        for (table, entry_bytes, entries) in tables {
            buffer.bind(table);
            entries.iter().for_each(|&entry| buffer.distance(table, Some(entry), entry_bytes, E::UNIT_LOG2));
            buffer.raw(&[0; 4][..(entries.len() * entry_bytes as usize).wrapping_neg() % (1 << E::UNIT_LOG2)]);
        }
        let is_small = code.function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE);
        let alignment_log2 = buffer.alignment.max(E::FUNCTION_ALIGNMENT[usize::from(is_small)]).ilog2() as u8;
        let Some(Finished { code: fragment, labels: offsets, links }) = buffer.finish() else { return Ok(None) };
        let (offset, size) = (|label: Label| offsets[label.0 as usize], fragment.bytes.len() as u32);

        let sites: Vec<CallSite> = (invokes.into_iter())
            .map(|(start, end, landing, pad)| CallSite {
                range: offset(start)..offset(end),
                landing: offset(Label(landing)),
                pad,
            })
            .collect();
        let (mut exceptions, mut table) = (None, None);
        if let Some(personality) = code.function.personality.filter(|_| !sites.is_empty()) {
            let reference = |offset, symbol| {
                let target = RelocationTarget::Place(Place::Symbol(symbol));
                (
                    Relocation { offset, kind: E::GOT_OFFSET.0, is_relative: true, size_log2: 2, target, addend: 0 },
                    E::GOT_OFFSET.1,
                )
            };
            let (parts, encoded) =
                exceptions::Table::new(code.function, code.exception_types, &sites, size, reference)?;
            (exceptions, table) = (Some((personality, encoded)), Some(parts));
        }
        let labels: Vec<_> = code.layout.labels.iter().map(|&(label, block)| (label, offset(Label(block)))).collect();
        let describe = |debug| debug::describe(code, debug, &marks.place(&offsets), size, geometry);
        let seams = |starts: Vec<(Label, Mobility, bool)>| {
            let starts = starts.into_iter().map(|(label, mobility, is_entered)| (offset(label), mobility, is_entered));
            Seams::new(starts, links, table)
        };
        Ok(Some(CompiledFunction {
            debug: code.function.debug.as_deref().map(describe),
            seams: pieces.map(seams),
            code: fragment,
            alignment_log2,
            labels,
            unwind_encoding,
            exceptions,
            constants: code.machine.tables.constants.clone(),
        }))
    }
}
