//! Machine code in the making. Jumps and padding get their sizes at the end, when all distances are known.

use crate::{Fragment, Relocation, RelocationTarget};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// A target's instruction that refers to a label and has a longer form for longer distances. A distance counts from
/// the instruction's start.
pub trait Jump: Copy {
    fn to_bits(self) -> u32;
    fn from_bits(bits: u32) -> Self;
    fn size(self, distance: i64) -> u32;

    /// `size` may be more than the distance needs.
    fn write(self, size: u32, distance: i64, bytes: &mut Vec<u8>);

    /// Appends instructions that do nothing.
    fn pad(size: usize, bytes: &mut Vec<u8>);
}

/// A place in the buffer: the bytes and the gaps that come before it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Point {
    pub offset: u32,
    gaps: u32,
}

#[derive(Clone, Copy)]
enum GapKind<J> {
    Jump(J, Label),
    Align { alignment: u32, most: u32 },
}

/// Something whose size depends on the final addresses.
struct Gap<J> {
    offset: u32,
    size: u32,
    kind: GapKind<J>,
}

/// A field that gets one label's distance from another, or else from the field's own end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Distance<At, End> {
    pub at: At,
    pub to: End,
    pub from: Option<End>,
    /// With fewer than four, it must not be negative.
    pub bytes: u32,
    /// It counts in units of two to this power.
    pub shift: u32,
}

/// All in finished code that depends on where its parts are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Links {
    /// With the bits of each, and its destination.
    pub jumps: Vec<(Range<u32>, u32, u32)>,
    /// With the alignment that each gives.
    pub padding: Vec<(Range<u32>, u32)>,
    pub distances: Vec<Distance<u32, u32>>,
}

pub struct Finished {
    pub code: Fragment,
    /// The offset of each label.
    pub labels: Vec<u32>,
    pub links: Links,
}

pub struct Buffer<J> {
    /// Without the gaps.
    pub bytes: Vec<u8>,
    gaps: Vec<Gap<J>>,
    labels: Vec<Point>,
    relocations: Vec<(Point, Relocation)>,
    names: Vec<String>,
    distances: Vec<Distance<Point, Label>>,
    /// The strictest that was asked for.
    pub alignment: u32,
    /// How many have been written, where debug information asks whether a step took just one.
    pub instructions: u32,
    /// Offsets of instructions that were changed afterwards to write more registers.
    pub early_writes: Vec<(u32, crate::machine::RegisterSet)>,
}

impl<J: Jump> Buffer<J> {
    /// The first `labels` labels exist from the start.
    pub fn new(labels: usize, instructions: usize) -> Self {
        let (labels, bytes) = (vec![Point::default(); labels], Vec::with_capacity(instructions * 4));
        let (gaps, relocations, names, distances) = Default::default();
        Buffer {
            bytes,
            gaps,
            labels,
            relocations,
            names,
            distances,
            alignment: 1,
            instructions: 0,
            early_writes: Vec::new(),
        }
    }

    pub fn point(&self) -> Point {
        Point { offset: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    /// A new label, bound here until it is bound elsewhere.
    pub fn label(&mut self) -> Label {
        self.labels.push(self.point());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.point();
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn jump(&mut self, jump: J, label: Label) {
        self.gaps.push(Gap { offset: self.bytes.len() as u32, size: jump.size(0), kind: GapKind::Jump(jump, label) });
    }

    /// Pads, unless that takes more than `most` bytes.
    pub fn align(&mut self, alignment: u32, most: u32) {
        self.alignment = self.alignment.max(alignment);
        self.gaps.push(Gap { offset: self.bytes.len() as u32, size: 0, kind: GapKind::Align { alignment, most } });
    }

    pub fn distance(&mut self, to: Label, from: Option<Label>, bytes: u32, shift: u32) {
        self.distances.push(Distance { at: self.point(), to, from, bytes, shift });
        self.raw(&[0; 4][..bytes as usize]);
    }

    /// For the bytes that come next; the offset is filled in later.
    pub fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push((self.point(), relocation));
    }

    pub fn append(&mut self, fragment: Fragment) {
        for mut relocation in fragment.relocations {
            if let RelocationTarget::Named(index) = &mut relocation.target {
                *index += self.names.len() as u32;
            }
            let point = self.point();
            self.relocations.push((Point { offset: point.offset + relocation.offset, ..point }, relocation));
        }
        self.names.extend(fragment.names);
        self.instructions += 2;
        self.raw(&fragment.bytes);
    }

    /// Per gap, the size of all before it. Jumps only ever grow, so this ends.
    fn relax(&mut self) -> Vec<u32> {
        let mut shifts = vec![0; self.gaps.len() + 1];
        loop {
            for (index, gap) in self.gaps.iter_mut().enumerate() {
                if let GapKind::Align { alignment, most } = gap.kind {
                    gap.size = Some((gap.offset + shifts[index]).wrapping_neg() % alignment)
                        .filter(|&size| size <= most)
                        .unwrap_or(0);
                }
                shifts[index + 1] = shifts[index] + gap.size;
            }
            let mut is_stable = true;
            for (index, gap) in self.gaps.iter_mut().enumerate() {
                let GapKind::Jump(jump, label) = gap.kind else { continue };
                let target = self.labels[label.0 as usize];
                let needed = jump.size(
                    i64::from(target.offset + shifts[target.gaps as usize]) - i64::from(gap.offset + shifts[index]),
                );
                is_stable &= needed <= gap.size;
                gap.size = gap.size.max(needed);
            }
            if is_stable {
                return shifts;
            }
        }
    }

    /// There is no answer if a distance does not fit its field.
    pub fn finish(mut self) -> Option<Finished> {
        let shifts = self.relax();
        let address = |point: Point| point.offset + shifts[point.gaps as usize];
        let labels: Vec<u32> = self.labels.iter().copied().map(address).collect();
        let mut bytes = Vec::with_capacity(self.bytes.len() + shifts[self.gaps.len()] as usize);
        let (mut copied, mut links) = (0, Links::default());
        for gap in &self.gaps {
            bytes.extend_from_slice(&self.bytes[copied..gap.offset as usize]);
            copied = gap.offset as usize;
            let code = bytes.len() as u32..bytes.len() as u32 + gap.size;
            match gap.kind {
                GapKind::Jump(jump, label) => {
                    let target = labels[label.0 as usize];
                    jump.write(gap.size, i64::from(target) - i64::from(code.start), &mut bytes);
                    links.jumps.push((code, jump.to_bits(), target));
                }
                GapKind::Align { alignment, .. } => {
                    J::pad(gap.size as usize, &mut bytes);
                    links.padding.push((code, alignment));
                }
            }
        }
        bytes.extend_from_slice(&self.bytes[copied..]);
        for &Distance { at, to, from, bytes: size, shift } in &self.distances {
            let (at, to, from) = (address(at), labels[to.0 as usize], from.map(|from| labels[from.0 as usize]));
            let distance = to.wrapping_sub(from.unwrap_or(at + size)) >> shift;
            (u64::from(distance) >> (8 * size) == 0).then_some(())?;
            bytes[at as usize..][..size as usize].copy_from_slice(&distance.to_le_bytes()[..size as usize]);
            links.distances.push(Distance { at, to, from, bytes: size, shift });
        }
        let relocations =
            self.relocations.iter().map(|&(point, relocation)| Relocation { offset: address(point), ..relocation });
        Some(Finished {
            code: Fragment { bytes, relocations: relocations.collect(), names: self.names },
            labels,
            links,
        })
    }
}
