//! The units of allocation.

use super::{Position, STEP};
use crate::machine::Class;
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub start: Position,
    pub end: Position,
    /// The virtual register that is live here.
    pub value: u32,
}

impl Segment {
    #[inline]
    pub fn range(&self) -> Range<Position> {
        self.start..self.end
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub position: Position,
    pub operand: u32,
    pub frequency: f32,
    pub needs_register: bool,
    pub is_definition: bool,
    /// The physical register at the other end of a copy.
    pub hint: Option<u8>,
}

impl Use {
    #[inline]
    pub fn instruction(&self) -> u32 {
        self.position / STEP
    }

    /// What it costs to find the value in memory here, in executed loads.
    #[inline]
    pub fn spill_cost(&self) -> f32 {
        if self.needs_register { self.frequency } else { self.frequency * 0.7 }
    }
}

pub type Segments = SmallVec<[Segment; 2]>;

/// Values that never overlap and would best share a register.
pub struct Family {
    pub class: Class,
    pub bytes: u8,
    pub has_recipe: bool,
    /// It has a recipe, and yields to other values.
    pub is_humble: bool,
    /// How often its values are defined: what keeping the spill slot always current would cost.
    pub definition_frequency: f32,
    pub extent: Range<Position>,
    /// The register most recently given to one of its bundles.
    pub register: Option<u8>,
}

/// What is tried next for a bundle that finds no free register. Cutting only ever leads down this list, into a deeper
/// loop, or to a later generation, so allocation ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Evict, or else wait until every other bundle has had its turn.
    Fresh,
    /// Evict, or else give its best region a register.
    Deferred,
    /// What a region left over: it evicts nothing.
    Remainder,
    /// One instruction, which must have a register.
    Minimal,
}

pub struct Bundle {
    /// Sorted and disjoint. Empty once the bundle has been cut up.
    pub segments: Segments,
    pub uses: SmallVec<[Use; 3]>,
    pub family: u32,
    pub stage: Stage,
    /// How many regions have been cut out on the way to this bundle.
    pub generation: u8,
    /// Loops no deeper than this have already been cut out.
    pub loop_depth: u32,
    /// Spill cost per length; a bundle evicts only lighter ones.
    pub weight: f32,
    pub register: Option<u8>,
}

impl Bundle {
    pub fn new(family: u32, segments: Segments) -> Bundle {
        let (stage, uses) = (Stage::Fresh, SmallVec::new());
        Bundle { segments, uses, family, stage, generation: 0, loop_depth: 0, weight: 0.0, register: None }
    }

    /// An empty piece of this bundle.
    pub fn child(&self, stage: Stage) -> Bundle {
        Bundle {
            stage,
            generation: self.generation,
            loop_depth: self.loop_depth,
            ..Bundle::new(self.family, Segments::new())
        }
    }

    pub fn length(&self) -> u32 {
        self.segments.iter().map(|segment| segment.end - segment.start).sum()
    }

    pub fn spill_cost(&self) -> f32 {
        self.uses.iter().map(Use::spill_cost).sum()
    }

    /// Adds a segment that begins no earlier than the last one ends.
    pub fn push(&mut self, range: Range<Position>, value: u32) {
        match self.segments.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start && last.value == value => last.end = range.end,
            _ => self.segments.push(Segment { start: range.start, end: range.end, value }),
        }
    }

    /// Deals the bundle out: each of the sorted, disjoint `claims` goes to the piece that it names, and all else to
    /// `pieces[0]`.
    pub fn deal(&self, claims: &[(Range<Position>, usize)], pieces: &mut [Bundle]) {
        let mut claims = claims.iter().peekable();
        let mut uses = self.uses.iter().peekable();
        for segment in &self.segments {
            let mut position = segment.start;
            while position < segment.end {
                while claims.next_if(|claim| claim.0.end <= position).is_some() {}
                let (end, piece) = match claims.peek() {
                    Some((range, piece)) if range.start <= position => (range.end, *piece),
                    Some((range, _)) => (range.start, 0),
                    None => (segment.end, 0),
                };
                let end = end.min(segment.end);
                pieces[piece].push(position..end, segment.value);
                while let Some(used) = uses.next_if(|used| used.position < end) {
                    pieces[piece].uses.push(*used);
                }
                position = end;
            }
        }
    }
}
