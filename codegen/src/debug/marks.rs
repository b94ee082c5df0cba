//! Notes which step each piece of code is for, while it is emitted.

use crate::buffer::{Buffer, Jump, Label};
use crate::layout::Step;
use crate::machine::RegisterSet;
use thinweld_ir::Function;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    Instruction(u32),
    /// An index into the allocation's moves.
    Move(u32),
    /// The prologue, within the site before it.
    OpenFrame,
    /// What follows the site before it: a jump or padding.
    After,
}

impl Site {
    pub fn of(step: Step) -> Site {
        match step {
            Step::OpenFrame => Site::OpenFrame,
            Step::Move(index) => Site::Move(index),
            Step::Instruction(instruction) | Step::Invoke { instruction, .. } => Site::Instruction(instruction),
        }
    }
}

/// Where the code for a site starts.
#[derive(Clone, Copy)]
pub struct Mark {
    label: Label,
    /// Until the marks are placed, it does not count jumps.
    pub offset: u32,
    pub site: Site,
    /// It may be several instructions, of which not only the last overwrites something.
    pub writes_early: bool,
    pub closes_frame: bool,
    /// The code also runs in place of other sites.
    pub is_shared: bool,
    /// Registers that a later step has had this one change.
    pub also_writes: RegisterSet,
}

/// `None` for a function without debug information.
pub struct Marks(Option<Vec<Mark>>);

impl Marks {
    pub fn new(function: &Function) -> Self {
        Marks(function.debug.as_ref().map(|_| Vec::with_capacity(function.values.len())))
    }

    #[inline]
    pub fn add<J: Jump>(&mut self, buffer: &mut Buffer<J>, site: Site, is_shared: bool) {
        let Some(marks) = &mut self.0 else { return };
        if let Some(last) = marks.last_mut() {
            last.writes_early = std::mem::take(&mut buffer.instructions) > 1;
        }
        for (offset, registers) in buffer.early_writes.drain(..) {
            marks
                .iter_mut()
                .rfind(|mark| mark.offset <= offset)
                .into_iter()
                .for_each(|mark| mark.also_writes |= registers);
        }
        marks.push(Mark {
            label: buffer.label(),
            offset: buffer.point().offset,
            site,
            writes_early: false,
            closes_frame: false,
            is_shared,
            also_writes: 0,
        });
    }

    pub fn close_frame(&mut self) {
        self.0.iter_mut().flat_map(|marks| marks.last_mut()).for_each(|last| last.closes_frame = true);
    }

    /// `offsets` are those of the labels.
    pub fn place(self, offsets: &[u32]) -> Vec<Mark> {
        let mut marks = self.0.unwrap_or_default();
        marks.iter_mut().for_each(|mark| mark.offset = offsets[mark.label.0 as usize]);
        marks
    }
}
