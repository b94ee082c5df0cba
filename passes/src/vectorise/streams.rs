//! A loop's accesses as runs through memory, and whether rounds that run side by side would disturb each other.
//!
//! A pass through the vector loop does all its loads first, and then the stores, stream by stream.

use super::lanes::element_of;
use super::narrow_indices::NarrowIndices;
use crate::alias::{Aliasing, Location, data_type};
use crate::builder::Builder;
use crate::counted_loop::{CountedLoop, FastPath};
use crate::linear::Linear;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Predicate, Type, Value};

/// A loop that needs more tests of its addresses is left alone.
const MOST_TESTS: usize = 8;
const MOST_STREAMS: usize = 24;
/// In elements.
const LARGEST_STRIDE: i64 = 4;

#[derive(Clone, Copy)]
pub struct Member {
    pub access: Value,
    /// In the loop's body.
    position: usize,
    pub offset: i64,
}

/// Loads, or stores, of neighbouring elements that all lie within one step.
pub struct Stream {
    /// The address at offset zero in the first round.
    pub start: Linear,
    pub step: i64,
    pub element: Type,
    pub is_store: bool,
    /// By offset.
    pub members: Vec<Member>,
}

impl Stream {
    pub fn size(&self) -> i64 {
        self.element.bytes().into()
    }

    pub fn stride(&self) -> u32 {
        (self.step.abs() / self.size()) as u32
    }

    /// The offsets at which the members begin and end.
    fn span(&self) -> (i64, i64) {
        (self.members[0].offset, self.members[self.members.len() - 1].offset + self.size())
    }

    /// Where a round's share of a vector access begins. What no member needs lies towards the next round.
    pub fn window(&self) -> i64 {
        if self.step < 0 { self.span().1 + self.step } else { self.span().0 }
    }

    pub fn reads_ahead(&self) -> bool {
        self.span().1 - self.span().0 < self.step.abs()
    }

    /// The offset that an access would have as a member.
    fn admits(&self, other: &Stream) -> Option<i64> {
        let offset = other.start.distance_from(&self.start).filter(|offset| offset.unsigned_abs() < 64)?;
        let (low, high) = self.span();
        let is_alike = (self.step, self.element, self.is_store) == (other.step, other.element, other.is_store);
        let is_within = high.max(offset + self.size()) - low.min(offset) <= self.step.abs();
        let is_taken = self.is_store && self.members.iter().any(|member| member.offset == offset);
        (is_alike && is_within && !is_taken && offset % self.size() == 0).then_some(offset)
    }
}

/// The access of a stream that comes first in the vector loop, and a store with the same step.
struct Overtaking {
    step: i64,
    sizes: [i64; 2],
    /// The store comes first in the original loop.
    swaps_within_round: bool,
}

impl Overtaking {
    /// It is harmful if the store's address exceeds the other's by something strictly between these.
    fn harmful_distances(&self, lanes: u32) -> (i64, i64) {
        let travels = [i64::from(!self.swaps_within_round), i64::from(lanes) - 1].map(|rounds| rounds * self.step);
        (travels[0].min(travels[1]) - self.sizes[1], travels[0].max(travels[1]) + self.sizes[0])
    }
}

pub struct Streams {
    /// Loads before stores.
    pub all: Vec<Stream>,
    pub most_lanes: u32,
    /// The pairs that only their addresses can show to be independent.
    tests: Vec<[usize; 2]>,
    indices: NarrowIndices,
}

impl Streams {
    pub fn new(function: &mut Function, counted: &CountedLoop, aliasing: &Aliasing) -> Option<Streams> {
        let (shape, mut accesses, mut indices) = (counted.shape, Vec::new(), NarrowIndices::default());
        for (position, &access) in counted.body.iter().enumerate() {
            if matches!(function[access].opcode, Load | Store) {
                let address = indices.progression(function, shape, function[access].slots[0])?;
                let stream = Stream {
                    step: address.step.as_constant().filter(|step| step.unsigned_abs() <= 64)?,
                    start: address.start,
                    element: element_of(data_type(function, access)).filter(|&element| element != Type::I1)?,
                    is_store: function[access].opcode == Store,
                    members: vec![Member { access, position, offset: 0 }],
                };
                let is_regular =
                    stream.step % stream.size() == 0 && stream.step.abs() <= LARGEST_STRIDE * stream.size();
                (is_regular && function[access].is_plain_access()).then_some(())?;
                accesses.push((stream, shape.always_runs(shape.nest.blocks[access])));
            }
        }
        // A load can be made certain if its memory is touched anyway.
        let is_touched = |load: &Stream| {
            accesses.iter().any(|(other, is_certain)| {
                let is_alike = (other.step, other.size()) == (load.step, load.size());
                *is_certain && is_alike && other.start.distance_from(&load.start) == Some(0)
            })
        };
        accesses
            .iter()
            .all(|(access, is_certain)| *is_certain || !access.is_store && is_touched(access))
            .then_some(())?;

        let mut all: Vec<Stream> = Vec::new();
        for (access, _) in accesses {
            match all.iter_mut().find_map(|stream| Some((stream.admits(&access)?, stream))) {
                Some((offset, stream)) => {
                    stream.members.push(Member { offset, ..access.members[0] });
                    stream.members.sort_by_key(|member| member.offset);
                }
                None => all.push(access),
            }
        }
        all.sort_by_key(|stream| stream.is_store);
        let is_whole = |stream: &Stream| !stream.is_store || stream.members.len() == stream.stride() as usize;
        (all.len() <= MOST_STREAMS && all.iter().all(is_whole)).then_some(())?;

        let mut streams = Streams { all, most_lanes: 64, tests: Vec::new(), indices };
        for second in 0..streams.all.len() {
            for first in 0..if streams.all[second].is_store { second } else { 0 } {
                streams.separate(function, aliasing, [first, second]);
            }
        }
        (streams.tests.len() <= MOST_TESTS).then_some(streams)
    }

    fn separate(&mut self, function: &Function, aliasing: &Aliasing, pair: [usize; 2]) {
        let [first, second] = pair.map(|index| &self.all[index]);
        let mut members = first.members.iter().flat_map(|own| second.members.iter().map(move |other| [own, other]));
        let Some(distance) = second.start.distance_from(&first.start).filter(|_| first.step == second.step) else {
            let may_overlap = |members: [&Member; 2]| {
                let [mut own, mut other] = members.map(|member| Location::of(function, member.access));
                (own.size, other.size) = (None, None);
                aliasing.may_overlap(function, &own, &other)
            };
            return self.tests.extend(members.any(may_overlap).then_some(pair));
        };
        for [own, other] in members {
            let sizes = [first.size(), second.size()];
            let overtaking = Overtaking { step: first.step, sizes, swaps_within_round: other.position < own.position };
            let distance = distance.wrapping_add(other.offset - own.offset);
            let is_harmful = |(low, high): (i64, i64)| low < distance && distance < high;
            while self.most_lanes > 1 && is_harmful(overtaking.harmful_distances(self.most_lanes)) {
                self.most_lanes /= 2;
            }
        }
    }

    pub fn require_independence(&self, path: &mut FastPath, lanes: u32) {
        self.indices.require_no_wrapping(path);
        for pair in &self.tests {
            let [first, second] = pair.map(|index| &self.all[index]);
            let are_apart = match first.step == second.step {
                true => keep_distance(&mut path.builder, first, second, lanes),
                false => never_meet(&mut path.builder, [first, second], path.rounds),
            };
            path.require(are_apart);
        }
    }
}

fn keep_distance(builder: &mut Builder, first: &Stream, second: &Stream, lanes: u32) -> Value {
    let spans = [first.span(), second.span()];
    let precedes = |own: &Member| first.members.iter().any(|other| own.position < other.position);
    let sizes = spans.map(|(low, high)| high - low);
    let overtaking = Overtaking { step: first.step, sizes, swaps_within_round: second.members.iter().any(precedes) };
    let (low, high) = overtaking.harmful_distances(lanes);
    let excess = builder.sum(&second.start.plus(&first.start, -1).offset(spans[1].0 - spans[0].0 - low - 1), Type::I64);
    builder.compare_with(Predicate::UnsignedGreaterOrEqual, excess, high - low - 1)
}

fn never_meet(builder: &mut Builder, streams: [&Stream; 2], rounds: Value) -> Value {
    let [first, second] = streams.map(|stream| {
        let (low, high) = stream.span();
        // One end stays where the first round has it, and the other moves with each later round.
        let (fixed, moving) = if stream.step < 0 { (high, low) } else { (low, high) };
        let [fixed, moving] =
            [fixed, moving - stream.step].map(|offset| builder.sum(&stream.start.offset(offset), Type::I64));
        let travel = builder.scaled(rounds, stream.step.abs());
        let moved = builder.binary(if stream.step < 0 { Subtract } else { Add }, moving, travel);
        if stream.step < 0 { [moved, fixed] } else { [fixed, moved] }
    });
    let below = builder.compare(Predicate::UnsignedLessOrEqual, first[1], second[0]);
    let above = builder.compare(Predicate::UnsignedLessOrEqual, second[1], first[0]);
    builder.binary(Or, below, above)
}
