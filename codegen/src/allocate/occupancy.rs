//! Which registers of one class are taken at each position, as bit rows that answer for all registers at once.

use super::Position;
use super::bundle::Segment;
use hashbrown::HashMap;
use std::ops::Range;

/// One bit for each register of the class.
pub type Lanes = u32;

pub struct Occupancy<const LANES: usize> {
    /// Per 64 positions, a word for each register.
    taken: Vec<[u64; LANES]>,
    /// The part of `taken` that instructions demand, which cannot be evicted.
    fixed: Vec<[u64; LANES]>,
    /// Where an assigned segment begins.
    starts: Vec<[u64; LANES]>,
    /// By register and start, a segment's bundle and end.
    owners: HashMap<(u8, Position), (u32, Position)>,
}

/// The words that a range touches, each with the range's bits in it.
#[inline]
fn words(range: Range<Position>) -> impl Iterator<Item = (usize, u64)> {
    let (first, end) = (range.start / 64, range.end.div_ceil(64));
    (first..end).map(move |word| {
        let low = if word == first { u64::MAX << (range.start % 64) } else { u64::MAX };
        let high = if word + 1 == end { u64::MAX >> (range.end.wrapping_neg() % 64) } else { u64::MAX };
        (word as usize, low & high)
    })
}

/// Where a segment counts as starting. A long one does so again and again, which bounds the search back for its owner.
fn marks(segment: &Segment) -> impl Iterator<Item = Position> {
    (segment.start..segment.end.max(segment.start + 1)).step_by(2048)
}

#[inline]
fn any_in<const LANES: usize>(rows: &[[u64; LANES]], ranges: impl Iterator<Item = Range<Position>>) -> Lanes {
    let mut seen = [0; LANES];
    for (word, mask) in ranges.flat_map(words) {
        for (seen, bits) in seen.iter_mut().zip(&rows[word]) {
            *seen |= bits & mask;
        }
    }
    seen.iter().enumerate().fold(0, |lanes, (lane, &bits)| lanes | Lanes::from(bits != 0) << lane)
}

impl<const LANES: usize> Occupancy<LANES> {
    pub fn new(end: Position) -> Self {
        let rows = vec![[0; LANES]; end.div_ceil(64) as usize + 1];
        Occupancy { taken: rows.clone(), fixed: rows.clone(), starts: rows, owners: HashMap::new() }
    }

    pub fn reserve(&mut self, register: u8, range: Range<Position>) {
        for (word, mask) in words(range) {
            self.taken[word][register as usize] |= mask;
            self.fixed[word][register as usize] |= mask;
        }
    }

    #[inline]
    pub fn taken_in(&self, range: Range<Position>) -> Lanes {
        any_in(&self.taken, std::iter::once(range))
    }

    pub fn taken_during(&self, segments: &[Segment]) -> Lanes {
        any_in(&self.taken, segments.iter().map(Segment::range))
    }

    pub fn fixed_during(&self, segments: &[Segment]) -> Lanes {
        any_in(&self.fixed, segments.iter().map(Segment::range))
    }

    pub fn insert(&mut self, register: u8, bundle: u32, segments: &[Segment]) {
        for segment in segments {
            words(segment.range()).for_each(|(word, mask)| self.taken[word][register as usize] |= mask);
            for start in marks(segment) {
                self.starts[start as usize / 64][register as usize] |= 1 << (start % 64);
                self.owners.insert((register, start), (bundle, segment.end));
            }
        }
    }

    pub fn remove(&mut self, register: u8, segments: &[Segment]) {
        for segment in segments {
            words(segment.range()).for_each(|(word, mask)| self.taken[word][register as usize] &= !mask);
            marks(segment)
                .for_each(|start| self.starts[start as usize / 64][register as usize] &= !(1 << (start % 64)));
        }
    }

    /// Shows `visit` the bundles in the way of `segments`, some more than once, until it returns false. No fixed
    /// reservation may be in the way.
    pub fn all_owners(&self, register: u8, segments: &[Segment], mut visit: impl FnMut(u32) -> bool) -> bool {
        let lane = register as usize;
        let first_taken = |range: Range<Position>| {
            let mut taken = words(range).map(|(word, mask)| (word, self.taken[word][lane] & mask));
            taken.find(|entry| entry.1 != 0).map(|(word, bits)| word as u32 * 64 + bits.trailing_zeros())
        };
        let mut position = 0;
        for segment in segments {
            position = position.max(segment.start);
            while position < segment.end
                && let Some(found) = first_taken(position..segment.end)
            {
                let mut word = found as usize / 64;
                let mut bits = self.starts[word][lane] & u64::MAX >> (63 - found % 64);
                while bits == 0 {
                    word -= 1;
                    bits = self.starts[word][lane];
                }
                let (bundle, end) = self.owners[&(register, word as u32 * 64 + 63 - bits.leading_zeros())];
                if !visit(bundle) {
                    return false;
                }
                position = end;
            }
        }
        true
    }
}

/// The numbers of the set bits.
pub fn each_lane(mut lanes: Lanes) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as u8);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}
