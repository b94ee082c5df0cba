//! Finds the source line of each piece of finished code, and where each variable in scope is while that piece runs.
//!
//! Nothing before this knows about variables. Emission leaves a mark at each step, and the steps are then replayed over
//! what the registers and spill slots are known to hold.

mod contents;
mod marks;
mod output;
mod terms;

use crate::emit::Allocated;
use crate::machine::{Framing, MachineFunction, Register, Role};
use contents::Replay;
use marks::Mark;
pub(crate) use marks::{Marks, Site};
pub use output::*;
use terms::Describer;
use thinweld_ir::debug::{DebugInfo, Origin, StateId};

/// What a target says about its frame and its registers.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// From the frame pointer down to the top of the slots, if there is a frame.
    pub slots_top: Option<u32>,
    pub frame_pointer: Register,
    pub dwarf_number: fn(Register) -> u16,
}

/// Gives every machine instruction an origin: that of the one before it, or at a block's start that of the next.
fn fill_origins<Operation>(machine: &MachineFunction<Operation>) -> Vec<Origin> {
    let mut origins = Vec::with_capacity(machine.instructions.len());
    let mut inherited = vec![None; machine.blocks.len()];
    for (index, block) in machine.blocks.iter().enumerate() {
        let instructions = &machine.instructions[block.instructions.start as usize..block.instructions.end as usize];
        let first = instructions.iter().find_map(|instruction| instruction.origin.expand());
        let mut current =
            if index == 0 { Some(Origin::ENTRY) } else { first.or(inherited[index]) }.unwrap_or(Origin::NOWHERE);
        for instruction in instructions {
            current = instruction.origin.expand().unwrap_or(current);
            origins.push(current);
        }
        for successor in &block.successors {
            let known = &mut inherited[successor.block as usize];
            *known = Some(if known.is_none_or(|other| other == current) { current } else { Origin::NOWHERE });
        }
    }
    origins
}

pub(crate) fn describe<Operation>(
    code: &Allocated<Operation>,
    debug: &DebugInfo,
    marks: &[Mark],
    size: u32,
    geometry: Geometry,
) -> CodeDescription {
    let (machine, origins) = (code.machine, fill_origins(code.machine));
    let mut replay = Replay::new(code);
    let mut recorder = Recorder {
        debug,
        describer: Describer::new(code, debug, geometry),
        output: CodeDescription::new(debug, (geometry.dwarf_number)(geometry.frame_pointer)),
        is_placed: vec![false; debug.variables.len()],
        spans: vec![Vec::new(); debug.variables.len()],
    };
    let preserved = (code.convention.registers)(&code.function.signature).preserved;
    let mut instruction = 0;
    for (index, mark) in marks.iter().enumerate() {
        let end = marks.get(index + 1).map_or(size, |next| next.offset);
        match mark.site {
            Site::OpenFrame => {}
            Site::After => replay.finish_site(),
            site => instruction = replay.seek(site),
        }
        let start = if index == 0 { 0 } else { mark.offset };
        if start >= end {
            continue;
        }
        let origin = if mark.is_shared { Origin::NOWHERE } else { origins[instruction as usize] };
        let (position, state) = debug.origins[origin];
        recorder.output.add_code(
            start..end,
            position,
            debug.states[state].scope,
            origin != Origin::ENTRY && mark.site != Site::OpenFrame,
        );
        let is_outside = code.layout.is_wrapped && machine.blocks[replay.block()].framing == Framing::Outside;
        let mut has_frame = !is_outside && mark.site != Site::OpenFrame && index > 0;

        // A debugger looks at a caller's frame one byte before the return address, so that must see a call's damage.
        let mut lost = mark.also_writes | if mark.closes_frame { preserved } else { 0 };
        if let Site::Instruction(own) = mark.site {
            let own = &machine.instructions[own as usize];
            let places =
                machine.operands[own.operand_range()].iter().zip(&code.allocation.locations[own.operand_range()]);
            let written = places
                .filter(|(operand, _)| mark.writes_early && matches!(operand.role, Role::Define | Role::DefineEarly));
            lost |= written.fold(own.clobbers, |set, (_, location)| set | location.register().bit());
        }
        let is_split = (lost != 0 || mark.closes_frame) && end > start + 1;
        recorder.sample(start..if is_split { start + 1 } else { end }, state, &mut replay, has_frame);
        if is_split {
            replay.lose(lost);
            has_frame &= !mark.closes_frame;
            recorder.sample(start + 1..end, state, &mut replay, has_frame);
        }
        if let Site::Instruction(own) = mark.site
            && !mark.is_shared
            && let Ok(found) = machine.calls.binary_search_by_key(&own, |call| call.0)
        {
            let call = recorder.describer.call(
                machine.calls[found].1,
                start..end,
                machine.instructions[own as usize].clobbers == 0,
                &mut replay,
            );
            recorder.output.calls.push(call);
        }
    }
    recorder.output.add_variables(debug, &recorder.spans);
    recorder.output
}

struct Recorder<'a, Operation> {
    debug: &'a DebugInfo,
    describer: Describer<'a, Operation>,
    output: CodeDescription,
    /// Per variable, whether it had a place when it was last in scope.
    is_placed: Vec<bool>,
    spans: Vec<Vec<Span>>,
}

impl<Operation> Recorder<'_, Operation> {
    /// A span goes on over code in which its variable is out of scope, which saves many.
    fn sample(
        &mut self,
        range: std::ops::Range<u32>,
        innermost: StateId,
        replay: &mut Replay<Operation>,
        has_frame: bool,
    ) {
        let mut terms = Terms::new();
        for state in std::iter::successors(Some(innermost), |&state| self.debug.states[state].parent) {
            let scope = self.debug.states[state].scope;
            for (binding, index) in
                self.debug.bindings_of(state).iter().zip(self.debug.scopes[scope].variables.start as usize..)
            {
                terms.clear();
                let meaning = binding
                    .expand()
                    .filter(|&meaning| self.describer.meaning(meaning, replay, has_frame, &mut terms).is_some());
                let was_placed = std::mem::replace(&mut self.is_placed[index], meaning.is_some());
                let Some(meaning) = meaning.map(|meaning| &self.debug.meanings[meaning]) else { continue };
                match self.spans[index].last_mut() {
                    Some(last)
                        if was_placed
                            && last.terms == terms
                            && last.is_address == meaning.is_address
                            && last.expression == meaning.expression =>
                    {
                        last.code.end = range.end
                    }
                    _ => self.spans[index].push(Span {
                        code: range.clone(),
                        terms: terms.clone(),
                        expression: meaning.expression.clone(),
                        is_address: meaning.is_address,
                    }),
                }
            }
        }
    }
}
