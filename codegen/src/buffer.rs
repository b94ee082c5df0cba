//! Machine code in the making. Jumps and padding get their sizes at the end, when all distances are known.

use crate::{Fragment, Relocation, RelocationTarget};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// A target's instruction that refers to a label and has a longer form for longer distances. A distance counts from
/// the instruction's start.
pub trait Jump: Copy {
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

pub struct Buffer<J> {
    /// Without the gaps.
    pub bytes: Vec<u8>,
    gaps: Vec<Gap<J>>,
    labels: Vec<Point>,
    relocations: Vec<(Point, Relocation)>,
    names: Vec<String>,
    /// Four bytes that get the first label's distance from the second, or else from their own end.
    distances: Vec<(Point, Label, Option<Label>)>,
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

    pub fn distance(&mut self, to: Label, from: Option<Label>) {
        self.distances.push((self.point(), to, from));
        self.raw(&[0; 4]);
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

    /// The code, and each label's offset in it.
    pub fn finish(mut self) -> (Fragment, Vec<u32>) {
        let shifts = self.relax();
        let address = |point: Point| point.offset + shifts[point.gaps as usize];
        let labels: Vec<u32> = self.labels.iter().copied().map(address).collect();
        let mut bytes = Vec::with_capacity(self.bytes.len() + shifts[self.gaps.len()] as usize);
        let mut copied = 0;
        for gap in &self.gaps {
            bytes.extend_from_slice(&self.bytes[copied..gap.offset as usize]);
            copied = gap.offset as usize;
            match gap.kind {
                GapKind::Jump(jump, label) => {
                    jump.write(gap.size, i64::from(labels[label.0 as usize]) - bytes.len() as i64, &mut bytes)
                }
                GapKind::Align { .. } => J::pad(gap.size as usize, &mut bytes),
            }
        }
        bytes.extend_from_slice(&self.bytes[copied..]);
        for &(point, to, from) in &self.distances {
            let at = address(point);
            let distance = labels[to.0 as usize].wrapping_sub(from.map_or(at + 4, |from| labels[from.0 as usize]));
            bytes[at as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        let relocations =
            self.relocations.iter().map(|&(point, relocation)| Relocation { offset: address(point), ..relocation });
        (Fragment { bytes, relocations: relocations.collect(), names: self.names }, labels)
    }
}
