//! Instruction words, with their register fields still zero. Register 31 is zero or the stack pointer, by instruction.

use thinweld_codegen::buffer;
use thinweld_ir::Type;

pub type Buffer = buffer::Buffer<Jump>;

pub const ZERO: u32 = 31;
pub const STACK: u32 = 31;
pub const FRAME: u32 = 29;
/// Never allocated: the encoder uses it within one operation.
pub const SCRATCH: u32 = 17;

/// Where the destination and up to three sources go.
pub const FIELD_SHIFTS: [u32; 4] = [0, 5, 16, 10];

pub fn with_fields(word: u32, registers: &[u32]) -> u32 {
    registers.iter().zip(FIELD_SHIFTS).fold(word, |word, (register, shift)| word | register << shift)
}

/// The bit that makes an integer instruction work on 64 bits.
pub const WIDE: u32 = 1 << 31;

pub fn width(ty: Type) -> u32 {
    if ty.bits() == 64 { WIDE } else { 0 }
}

/// These three take `SUBTRACT` and `SET_FLAGS`.
pub const ADD_IMMEDIATE: u32 = 0x1100_0000;
pub const ADD: u32 = 0x0b00_0000;
pub const ADD_EXTENDED: u32 = 0x0b20_0000;
pub const SUBTRACT: u32 = 1 << 30;
pub const SET_FLAGS: u32 = 1 << 29;

pub const AND: u32 = 0x0a00_0000;
pub const OR: u32 = 0x2a00_0000;
pub const XOR: u32 = 0x4a00_0000;
pub const TEST: u32 = 0x6a00_0000;
/// On a logical instruction: the second source is complemented.
pub const INVERT: u32 = 1 << 21;

pub const DIVIDE_UNSIGNED: u32 = 0x1ac0_0800;
pub const DIVIDE_SIGNED: u32 = 0x1ac0_0c00;
/// Add a [`Shift`] times 1024.
pub const SHIFT_BY_REGISTER: u32 = 0x1ac0_2000;
pub const REVERSE_BITS: u32 = 0x5ac0_0000;
pub const COUNT_LEADING_ZEROS: u32 = 0x5ac0_1000;
pub const MULTIPLY_ADD: u32 = 0x1b00_0000;
pub const MULTIPLY_SUBTRACT: u32 = 1 << 15;
pub const MULTIPLY_HIGH_SIGNED: u32 = 0x9b40_7c00;
pub const MULTIPLY_HIGH_UNSIGNED: u32 = 0x9bc0_7c00;
/// The condition goes into bits 12 to 15. The two modifiers apply to the value for false.
pub const SELECT: u32 = 0x1a80_0000;
pub const INCREMENT: u32 = 1 << 10;
pub const COMPLEMENT: u32 = 1 << 30;
pub const MOVE_VECTOR: u32 = 0x4ea0_1c00;
pub const NO_OPERATION: u32 = 0xd503_201f;
pub const BARRIER: u32 = 0xd503_3bbf;
pub const BRANCH: u32 = 0x1400_0000;
pub const BRANCH_IF: u32 = 0x5400_0000;
/// Both take `NOT_ZERO`.
pub const BRANCH_IF_ZERO: u32 = 0x3400_0000;
pub const BRANCH_IF_BIT_CLEAR: u32 = 0x3600_0000;
pub const NOT_ZERO: u32 = 1 << 24;
pub const BRANCH_TO_REGISTER: u32 = 0xd61f_0000;
pub const LABEL_ADDRESS: u32 = 0x1000_0000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Left,
    RightLogical,
    RightArithmetic,
    Rotate,
}

/// As instructions hold it. The lowest bit inverts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u32);

impl Condition {
    pub const NAMES: [&str; 14] = ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];
    pub const EQUAL: Condition = Condition(0);
    pub const NOT_EQUAL: Condition = Condition(1);
    pub const CARRY: Condition = Condition(2);
    pub const NEGATIVE: Condition = Condition(4);
    pub const OVERFLOW: Condition = Condition(6);
    pub const HIGHER: Condition = Condition(8);

    pub const fn inverse(self) -> Condition {
        Condition(self.0 ^ 1)
    }

    /// Flags, as N, Z, C and V from the top, under which the condition holds.
    pub const fn witness(self) -> u32 {
        [4, 0, 2, 0, 8, 0, 1, 0, 2, 0, 0, 8, 0, 4][self.0 as usize]
    }
}

/// Adds or subtracts a constant of twelve bits, which may be shifted by twelve.
pub fn add_immediate(amount: i64) -> Option<u32> {
    let (magnitude, word) = (amount.unsigned_abs(), ADD_IMMEDIATE | if amount < 0 { SUBTRACT } else { 0 });
    match magnitude {
        ..0x1000 => Some(word | (magnitude as u32) << 10),
        ..0x100_0000 if magnitude % 0x1000 == 0 => Some(word | 1 << 22 | (magnitude as u32) >> 2),
        _ => None,
    }
}

/// The form of a logical instruction for a constant that repeats one rotated run of ones.
pub fn logical_immediate(word: u32, constant: u64) -> Option<u32> {
    let pattern = if word & WIDE == 0 { (constant & 0xffff_ffff) * 0x1_0000_0001 } else { constant };
    let period = (1..=6).map(|power| 1 << power).find(|&period| pattern.rotate_right(period) == pattern)?;
    // The run starts where a one follows a zero.
    let start = (pattern & !pattern.rotate_left(1)).trailing_zeros();
    let ones = pattern.rotate_right(start).trailing_ones();
    let is_one_run = start < 64 && pattern.count_ones() == ones * (64 / period);
    let size_and_length = (period * 2).wrapping_neg() & 0x3f | ones.wrapping_sub(1) & 0x3f;
    let fields =
        u32::from(period == 64) << 22 | (period.wrapping_sub(start) & (period - 1)) << 16 | size_and_length << 10;
    is_one_run.then_some(word & 0xe000_001f | 0x1200_0000 | fields)
}

/// Moves `length` bits from position `from` to position `to`, one of which is zero, and extends them.
pub fn bit_field(is_signed: bool, wide: u32, from: u32, to: u32, length: u32) -> u32 {
    let rotation = from.wrapping_sub(to) & if wide == 0 { 31 } else { 63 };
    (if is_signed { 0x1300_0000 } else { 0x5300_0000 }) | wide | wide >> 9 | rotation << 16 | (from + length - 1) << 10
}

/// Two registers joined and shifted right.
pub fn extract(wide: u32, amount: u32) -> u32 {
    0x1380_0000 | wide | wide >> 9 | amount << 10
}

pub fn reverse_bytes(ty: Type) -> u32 {
    REVERSE_BITS | width(ty) | ty.bytes().ilog2() << 10
}

/// The fewest instructions that set all 64 bits of a register.
pub fn constant(register: u32, value: u64) -> impl Iterator<Item = u32> {
    let wide = if value >> 32 == 0 { 0 } else { WIDE };
    let halves = (0..if wide == 0 { 2 } else { 4 }).map(move |index| (index, (value >> (16 * index)) as u16));
    let others = |fill: u16| halves.clone().filter(|half| half.1 != fill).count();
    let fill = if others(0xffff) < others(0) { 0xffff } else { 0 };
    let single = logical_immediate(OR | wide, value).filter(|_| others(fill) > 1).map(|word| word | ZERO << 5);
    let is_all_fill = others(fill) == 0;
    let needed = halves.filter(move |half| single.is_none() && (half.1 != fill || is_all_fill && half.0 == 0));
    let moves = needed.enumerate().map(move |(position, (index, half))| {
        let (word, half) = match (position, fill) {
            (0, 0) => (0x5280_0000, half),
            (0, _) => (0x1280_0000, !half),
            _ => (0x7280_0000, half),
        };
        word | wide | index << 21 | u32::from(half) << 5
    });
    single.into_iter().chain(moves).map(move |word| word | register)
}

/// Loads and stores are given in their form with an unscaled offset; these bits turn that into the others.
pub const SCALED_OFFSET: u32 = 1 << 24;
pub const REGISTER_OFFSET: u32 = 0x0020_0800;
pub const POST_INDEX: u32 = 1 << 10;
pub const PRE_INDEX: u32 = 3 << 10;
/// These two flip bits of a [`pair`].
pub const PRE_INDEXED_PAIR: u32 = 1 << 23;
pub const POST_INDEXED_PAIR: u32 = 3 << 23;
pub const LOADS: u32 = 1 << 22;
pub const FLOAT_ACCESS: u32 = 1 << 26;

pub fn store(ty: Type) -> u32 {
    let size = if ty.bytes() == 16 { 1 << 23 } else { ty.bytes().ilog2() << 30 };
    0x3800_0000 | size | if ty.is_word() { 0 } else { FLOAT_ACCESS }
}

/// A narrow integer is zero-extended.
pub fn load(ty: Type) -> u32 {
    store(ty) | LOADS
}

pub fn access_size_log2(word: u32) -> u32 {
    if word & FLOAT_ACCESS != 0 && word & 1 << 23 != 0 { 4 } else { word >> 30 }
}

/// The same access for two registers, if there is one; the offset is that of the first.
pub fn pair(word: u32, offset: i32) -> Option<u32> {
    let (size_log2, is_float) = (access_size_log2(word), word & FLOAT_ACCESS != 0);
    let size = if is_float {
        size_log2.checked_sub(2)?
    } else {
        2 * size_log2.checked_sub(2).filter(|_| word & 1 << 23 == 0)?
    };
    let scaled =
        Some(offset >> size_log2).filter(|&scaled| scaled << size_log2 == offset && (-64..64).contains(&scaled))?;
    Some(0x2900_0000 | size << 30 | word & (FLOAT_ACCESS | LOADS) | (scaled as u32 & 0x7f) << 15)
}

/// A branch or an `adr`, without its distance.
#[derive(Clone, Copy)]
pub struct Jump(pub u32);

impl Jump {
    pub fn inverse(self) -> Jump {
        Jump(self.0 ^ if self.0 >> 24 == BRANCH_IF >> 24 { 1 } else { NOT_ZERO })
    }

    /// How many bits the distance in words has, and where they go.
    fn field(self) -> (u32, u32) {
        match self.0 & 0x7e00_0000 {
            BRANCH => (26, 0),
            BRANCH_IF_BIT_CLEAR => (14, 5),
            _ => (19, 5),
        }
    }

    fn over(self, distance: i64) -> u32 {
        let (bits, shift) = self.field();
        self.0 | ((distance / 4) as u32 & ((1 << bits) - 1)) << shift
    }
}

impl buffer::Jump for Jump {
    fn to_bits(self) -> u32 {
        self.0
    }

    fn from_bits(bits: u32) -> Self {
        Jump(bits)
    }

    fn size(self, distance: i64) -> u32 {
        let reach = 2 << self.field().0;
        match self.0 & !31 {
            _ if (-reach..reach).contains(&distance) => 4,
            LABEL_ADDRESS => 16,
            _ => 8,
        }
    }

    fn write(self, size: u32, distance: i64, bytes: &mut Vec<u8>) {
        let register = self.0 & 31;
        let words: &[u32] = match size {
            4 => &[self.over(distance)],
            8 => &[self.inverse().over(8), Jump(BRANCH).over(distance - 4)],
            // A table follows its code, so the distance is positive.
            _ => &[
                self.0,
                0x5280_0000 | (distance as u32 & 0xffff) << 5 | SCRATCH,
                0x72a0_0000 | (distance as u32 >> 16) << 5 | SCRATCH,
                with_fields(ADD | WIDE, &[register, register, SCRATCH]),
            ],
        };
        bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    fn pad(size: usize, bytes: &mut Vec<u8>) {
        bytes.extend(NO_OPERATION.to_le_bytes().into_iter().cycle().take(size));
    }
}
