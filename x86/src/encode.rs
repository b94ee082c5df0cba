//! The bytes of instructions.

use crate::operation::{Condition, Encoding, Immediate, RelocationKind};
use thinweld_codegen::buffer::{self, Label};
use thinweld_codegen::{Relocation, RelocationTarget};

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

pub type Buffer = buffer::Buffer<Jump>;

#[derive(Clone, Copy)]
pub struct Jump(pub Option<Condition>);

impl buffer::Jump for Jump {
    fn to_bits(self) -> u32 {
        self.0.map_or(u32::MAX, |condition| condition.0.into())
    }

    fn from_bits(bits: u32) -> Self {
        Jump(bits.try_into().ok().map(Condition))
    }

    fn size(self, distance: i64) -> u32 {
        if i8::try_from(distance - 2).is_ok() { 2 } else { 5 + u32::from(self.0.is_some()) }
    }

    fn write(self, size: u32, distance: i64, bytes: &mut Vec<u8>) {
        match (self.0, size) {
            (None, 2) => bytes.push(0xeb),
            (Some(condition), 2) => bytes.push(0x70 + condition.0),
            (None, _) => bytes.push(0xe9),
            (Some(condition), _) => bytes.extend([0x0f, 0x80 + condition.0]),
        }
        bytes.extend_from_slice(&(distance - i64::from(size)).to_le_bytes()[..if size == 2 { 1 } else { 4 }]);
    }

    fn pad(mut size: usize, bytes: &mut Vec<u8>) {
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
}

pub trait Encode {
    fn buffer(&mut self) -> &mut Buffer;

    /// A 32-bit offset from the instruction's end, which is `trailing` bytes after it.
    fn relative(&mut self, target: RelocationTarget, kind: RelocationKind, addend: i32, trailing: u8) {
        let kind = kind.before(trailing);
        self.buffer().relocate(Relocation { offset: 0, kind, is_relative: true, size_log2: 2, target, addend: 0 });
        self.buffer().raw(&addend.wrapping_sub(trailing.into()).to_le_bytes());
    }

    #[inline]
    fn opening(&mut self, encoding: Encoding, extensions: u8, needs_rex: bool) {
        self.buffer().instructions += 1;
        if encoding.size == 2 {
            self.buffer().bytes.push(0x66);
        }
        if encoding.prefix != 0 {
            self.buffer().bytes.push(encoding.prefix);
        }
        let rex = extensions | u8::from(encoding.size == 8) << 3;
        if rex != 0 || needs_rex {
            self.buffer().bytes.push(0x40 | rex);
        }
        match encoding.map {
            0 => {}
            1 => self.buffer().bytes.push(0x0f),
            map => self.buffer().bytes.extend([0x0f, 0x34 + 2 * map]),
        }
        self.buffer().bytes.push(encoding.opcode);
    }

    fn bare(&mut self, encoding: Encoding) {
        self.opening(encoding, 0, false);
        self.buffer().bytes.extend((encoding.extension != 0).then_some(encoding.extension));
    }

    fn in_opcode(&mut self, encoding: Encoding, register: u8) {
        self.opening(Encoding { opcode: encoding.opcode + (register & 7), ..encoding }, register >> 3, false);
    }

    fn instruction(&mut self, encoding: Encoding, register: u8, source: Source, immediate: Immediate) {
        self.with_fields(encoding, register, encoding.size == 1 && register >= 4, source, immediate);
    }

    fn plain(&mut self, encoding: Encoding, register: u8, source: Source) {
        self.instruction(encoding, register, source, Immediate::NONE);
    }

    fn extended(&mut self, encoding: Encoding, source: Source, immediate: Immediate) {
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

    fn vex(&mut self, encoding: Encoding, register: u8, second: u8, source: Source, immediate: Immediate) {
        let prefix = [0, 0x66, 0xf3, 0xf2].iter().position(|&prefix| prefix == encoding.prefix).unwrap_or(0) as u8;
        let last = u8::from(encoding.size == 8) << 7 | (!second & 15) << 3 | u8::from(encoding.is_wide) << 2 | prefix;
        self.buffer().instructions += 1;
        match !extensions(register, source) << 5 | encoding.map {
            middle if middle & 0x7f == 0x61 && last < 0x80 => {
                self.buffer().raw(&[0xc5, middle & 0x80 | last, encoding.opcode])
            }
            middle => self.buffer().raw(&[0xc4, middle, last, encoding.opcode]),
        }
        self.fields(register, source, immediate);
    }

    fn fields(&mut self, register: u8, source: Source, immediate: Immediate) {
        const INDEXED: u8 = 4;
        const NO_BASE: u8 = 5;
        let register = (register & 7) << 3;
        match source {
            Source::Register(number) => self.buffer().bytes.push(0xc0 | register | number & 7),
            Source::Relative { target, kind, addend } => {
                self.buffer().bytes.push(register | NO_BASE);
                self.relative(target, kind, addend, immediate.size);
            }
            Source::Label(label) => {
                self.buffer().bytes.push(register | NO_BASE);
                self.buffer().distance(label, None, 4, 0);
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
                    self.buffer().bytes.extend([mode | register | INDEXED, scale_log2 << 6 | (index & 7) << 3 | low]);
                } else {
                    self.buffer().bytes.push(mode | register | low);
                }
                self.buffer().raw(&displacement.to_le_bytes()[..length]);
            }
        }
        if immediate.size != 0 {
            self.buffer().raw(&immediate.value.to_le_bytes()[..immediate.size as usize]);
        }
    }

    /// The shortest move that sets all 64 bits and leaves the flags alone.
    fn constant(&mut self, register: u8, value: u64) {
        match (u32::try_from(value), i32::try_from(value as i64)) {
            (Err(_), Ok(value)) => {
                self.extended(Encoding::integer(0, 0xc7, 8), Source::Register(register), Immediate::sized(value, 8))
            }
            (small, _) => {
                let size = if small.is_ok() { 4 } else { 8 };
                self.in_opcode(Encoding::new(0, 0, 0xb8).sized(size), register);
                self.buffer().raw(&value.to_le_bytes()[..size as usize]);
            }
        }
    }
}

impl Encode for Buffer {
    fn buffer(&mut self) -> &mut Buffer {
        self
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
