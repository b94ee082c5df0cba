//! Bytes for instructions, in a buffer whose jumps and padding get their sizes at the end.

use crate::operation::{Condition, Encoding, Immediate, RelocationKind};
use thinweld_codegen::{Fragment, Relocation, RelocationTarget};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// The register-or-memory field. Registers are their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(u8),
    Memory { base: Option<u8>, index: Option<(u8, u8)>, displacement: i32 },
    Relative { target: RelocationTarget, kind: RelocationKind, addend: i32 },
    Label(Label),
}

impl Source {
    pub const fn at(base: u8, displacement: i32) -> Source {
        Source::Memory { base: Some(base), index: None, displacement }
    }
}

/// A place in the buffer: the bytes and the gaps that come before it.
#[derive(Clone, Copy, Default)]
struct Point {
    offset: u32,
    gaps: u32,
}

#[derive(Clone, Copy)]
enum GapKind {
    Jump(Option<Condition>, Label),
    Align { alignment: u32, most: u32 },
}

/// Something whose size depends on the final addresses.
struct Gap {
    offset: u32,
    size: u32,
    kind: GapKind,
}

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    gaps: Vec<Gap>,
    labels: Vec<Point>,
    relocations: Vec<(Point, Relocation)>,
    /// Four bytes that get the first label's distance from the second, or else from their own end.
    distances: Vec<(Point, Label, Option<Label>)>,
    pub alignment: u32,
}

const SHORT_JUMP: u32 = 2;

impl Buffer {
    pub fn new(labels: usize, instructions: usize) -> Buffer {
        Buffer {
            labels: vec![Point::default(); labels],
            bytes: Vec::with_capacity(instructions * 4),
            ..Buffer::default()
        }
    }

    fn point(&self) -> Point {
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

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn jump(&mut self, condition: Option<Condition>, label: Label) {
        self.gaps.push(Gap {
            offset: self.bytes.len() as u32,
            size: SHORT_JUMP,
            kind: GapKind::Jump(condition, label),
        });
    }

    /// Pads with no-ops, unless that takes more than `most` bytes.
    pub fn align(&mut self, alignment: u32, most: u32) {
        self.alignment = self.alignment.max(alignment);
        self.gaps.push(Gap { offset: self.bytes.len() as u32, size: 0, kind: GapKind::Align { alignment, most } });
    }

    pub fn distance(&mut self, to: Label, from: Option<Label>) {
        self.distances.push((self.point(), to, from));
        self.raw(&[0; 4]);
    }

    /// A 32-bit offset from the instruction's end, which is `trailing` bytes after it.
    pub fn relative(&mut self, target: RelocationTarget, kind: RelocationKind, addend: i32, trailing: u8) {
        // Three more types say how many bytes follow, so that the linker can recover the addend.
        let kind = if kind == RelocationKind::Signed && trailing > 0 { 6 + trailing / 2 } else { kind as u8 };
        self.relocations.push((self.point(), Relocation { offset: 0, kind, is_relative: true, size_log2: 2, target }));
        self.raw(&addend.wrapping_sub(trailing.into()).to_le_bytes());
    }

    #[inline]
    fn opening(&mut self, encoding: Encoding, extensions: u8, needs_rex: bool) {
        if encoding.size == 2 {
            self.bytes.push(0x66);
        }
        if encoding.prefix != 0 {
            self.bytes.push(encoding.prefix);
        }
        let rex = extensions | u8::from(encoding.size == 8) << 3;
        if rex != 0 || needs_rex {
            self.bytes.push(0x40 | rex);
        }
        match encoding.map {
            0 => {}
            1 => self.bytes.push(0x0f),
            map => self.bytes.extend([0x0f, 0x34 + 2 * map]),
        }
        self.bytes.push(encoding.opcode);
    }

    pub fn bare(&mut self, encoding: Encoding) {
        self.opening(encoding, 0, false);
        self.bytes.extend((encoding.extension != 0).then_some(encoding.extension));
    }

    pub fn in_opcode(&mut self, encoding: Encoding, register: u8) {
        self.opening(Encoding { opcode: encoding.opcode + (register & 7), ..encoding }, register >> 3, false);
    }

    pub fn instruction(&mut self, encoding: Encoding, register: u8, source: Source, immediate: Immediate) {
        self.with_fields(encoding, register, encoding.size == 1 && register >= 4, source, immediate);
    }

    pub fn plain(&mut self, encoding: Encoding, register: u8, source: Source) {
        self.instruction(encoding, register, source, Immediate::NONE);
    }

    pub fn extended(&mut self, encoding: Encoding, source: Source, immediate: Immediate) {
        self.with_fields(encoding, encoding.extension, false, source, immediate);
    }

    fn with_fields(
        &mut self,
        encoding: Encoding,
        register: u8,
        is_new_byte: bool,
        source: Source,
        immediate: Immediate,
    ) {
        // Without a prefix, byte registers 4 to 7 would be `ah` and its kin.
        let is_byte = encoding.size == 1 || encoding.has_byte_source;
        self.opening(
            encoding,
            extensions(register, source),
            is_new_byte || is_byte && matches!(source, Source::Register(4..)),
        );
        self.fields(register, source, immediate);
    }

    pub fn vex(&mut self, encoding: Encoding, register: u8, second: u8, source: Source, immediate: Immediate) {
        let prefix = [0, 0x66, 0xf3, 0xf2].iter().position(|&prefix| prefix == encoding.prefix).unwrap_or(0) as u8;
        let last = u8::from(encoding.size == 8) << 7 | (!second & 15) << 3 | prefix;
        self.raw(&[0xc4, !extensions(register, source) << 5 | encoding.map, last, encoding.opcode]);
        self.fields(register, source, immediate);
    }

    fn fields(&mut self, register: u8, source: Source, immediate: Immediate) {
        const INDEXED: u8 = 4;
        const NO_BASE: u8 = 5;
        let register = (register & 7) << 3;
        match source {
            Source::Register(number) => self.bytes.push(0xc0 | register | number & 7),
            Source::Relative { target, kind, addend } => {
                self.bytes.push(register | NO_BASE);
                self.relative(target, kind, addend, immediate.size);
            }
            Source::Label(label) => {
                self.bytes.push(register | NO_BASE);
                self.distance(label, None);
            }
            Source::Memory { base, index, displacement } => {
                let low = base.map_or(NO_BASE, |base| base & 7);
                let (mode, length) = match displacement {
                    _ if base.is_none() => (0, 4),
                    0 if low != NO_BASE => (0, 0),
                    -128..=127 => (0x40, 1),
                    _ => (0x80, 4),
                };
                if index.is_some() || base.is_none() || low == INDEXED {
                    let (index, scale_log2) = index.unwrap_or((INDEXED, 0));
                    self.bytes.extend([mode | register | INDEXED, scale_log2 << 6 | (index & 7) << 3 | low]);
                } else {
                    self.bytes.push(mode | register | low);
                }
                self.raw(&displacement.to_le_bytes()[..length]);
            }
        }
        if immediate.size != 0 {
            self.raw(&immediate.value.to_le_bytes()[..immediate.size as usize]);
        }
    }

    /// The shortest move that sets all 64 bits and leaves the flags alone.
    pub fn constant(&mut self, register: u8, value: u64) {
        match (u32::try_from(value), i32::try_from(value as i64)) {
            (Err(_), Ok(value)) => {
                self.extended(Encoding::integer(0, 0xc7, 8), Source::Register(register), Immediate::sized(value, 8))
            }
            (small, _) => {
                let size = if small.is_ok() { 4 } else { 8 };
                self.in_opcode(Encoding::new(0, 0, 0xb8).sized(size), register);
                self.raw(&value.to_le_bytes()[..size as usize]);
            }
        }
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
            for (index, gap) in self.gaps.iter_mut().enumerate().filter(|(_, gap)| gap.size == SHORT_JUMP) {
                let GapKind::Jump(condition, label) = gap.kind else { continue };
                let target = self.labels[label.0 as usize];
                let distance =
                    i64::from(target.offset + shifts[target.gaps as usize]) - i64::from(gap.offset + shifts[index + 1]);
                if i8::try_from(distance).is_err() {
                    gap.size = if condition.is_some() { 6 } else { 5 };
                    is_stable = false;
                }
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
            let GapKind::Jump(condition, label) = gap.kind else {
                pad(&mut bytes, gap.size as usize);
                continue;
            };
            let distance = labels[label.0 as usize].wrapping_sub(bytes.len() as u32 + gap.size).to_le_bytes();
            match (condition, gap.size) {
                (None, SHORT_JUMP) => bytes.extend([0xeb, distance[0]]),
                (Some(condition), SHORT_JUMP) => bytes.extend([0x70 + condition.0, distance[0]]),
                (None, _) => bytes.extend([0xe9].into_iter().chain(distance)),
                (Some(condition), _) => bytes.extend([0x0f, 0x80 + condition.0].into_iter().chain(distance)),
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
        (Fragment { bytes, relocations: relocations.collect() }, labels)
    }
}

/// The fourth bits of the register, the index and the base.
fn extensions(register: u8, source: Source) -> u8 {
    let (index, base) = match source {
        Source::Register(number) => (0, number),
        Source::Memory { base, index, .. } => (index.map_or(0, |index| index.0), base.unwrap_or(0)),
        Source::Relative { .. } | Source::Label(_) => (0, 0),
    };
    (register >> 3) << 2 | (index >> 3) << 1 | base >> 3
}

fn pad(bytes: &mut Vec<u8>, mut size: usize) {
    const NO_OPERATIONS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while size > 0 {
        let longest = NO_OPERATIONS[size.min(NO_OPERATIONS.len()) - 1];
        bytes.extend_from_slice(longest);
        size -= longest.len();
    }
}
