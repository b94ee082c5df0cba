//! Machine operations. Most are an encoding and a form that says how the operands fill it.

use thinweld_ir::{Place, Slot, SymbolId, Type};

/// The bytes before the operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Encoding {
    /// Zero, `66`, `f0`, `f2` or `f3`.
    pub prefix: u8,
    /// The escape: none, `0f`, `0f 38` or `0f 3a`.
    pub map: u8,
    pub opcode: u8,
    /// What the register field holds in forms that put no register there.
    pub extension: u8,
    /// The operand size in bytes: 2 and 8 add a prefix, and 1 makes both register fields name byte registers.
    pub size: u8,
    /// Only the register-or-memory field names a byte register.
    pub has_byte_source: bool,
    /// It works on 256 bits.
    pub is_wide: bool,
}

impl Encoding {
    pub const fn new(prefix: u8, map: u8, opcode: u8) -> Encoding {
        Encoding { prefix, map, opcode, extension: 0, size: 4, has_byte_source: false, is_wide: false }
    }

    pub const fn sized(self, size: u8) -> Encoding {
        Encoding { size, ..self }
    }

    pub const fn extended(self, extension: u8) -> Encoding {
        Encoding { extension, ..self }
    }

    pub const fn locked(self) -> Encoding {
        Encoding { prefix: 0xf0, ..self }
    }

    /// An instruction whose byte form has the opcode just below.
    pub const fn integer(map: u8, opcode: u8, size: u8) -> Encoding {
        Encoding::new(0, map, opcode - (size == 1) as u8).sized(size)
    }

    /// The SSE instruction for a scalar or vector float type.
    pub fn float(opcode: u8, ty: Type) -> Encoding {
        let prefixes = if ty.is_vector() { [0, 0x66] } else { [0xf3, 0xf2] };
        Encoding::new(prefixes[usize::from(ty.element_bits() == 64)], 1, opcode)
    }

    pub const fn packed(map: u8, opcode: u8) -> Encoding {
        Encoding::new(0x66, map, opcode)
    }

    /// Register from register or memory.
    pub const fn arithmetic(operation: Arithmetic, size: u8) -> Encoding {
        Encoding::integer(0, operation as u8 * 8 + 3, size)
    }

    pub const fn arithmetic_to_memory(operation: Arithmetic, size: u8) -> Encoding {
        Encoding::integer(0, operation as u8 * 8 + 1, size)
    }

    pub fn arithmetic_immediate(operation: Arithmetic, size: u8, value: i32) -> (Encoding, Immediate) {
        let (encoding, immediate) = match i8::try_from(value) {
            Ok(_) if size > 1 => (Encoding::new(0, 0, 0x83).sized(size), Immediate::byte(value as u8)),
            _ => (Encoding::integer(0, 0x81, size), Immediate::sized(value, size)),
        };
        (encoding.extended(operation as u8), immediate)
    }

    /// From `from` bytes to a register of `to` bytes.
    pub fn extend(is_signed: bool, from: u8, to: u8) -> Encoding {
        let size = if is_signed { to.max(4) } else { 4 };
        match (from, is_signed) {
            (4, true) if to == 8 => Encoding::new(0, 0, 0x63).sized(8),
            (4 | 8, _) => Encoding::integer(0, 0x8b, from),
            _ => Encoding {
                has_byte_source: from == 1,
                ..Encoding::new(0, 1, 0xb5 + from + 8 * u8::from(is_signed)).sized(size)
            },
        }
    }

    /// A narrow integer is zero-extended.
    pub fn load(ty: Type) -> Encoding {
        match ty.bits() {
            _ if ty.is_word() => Encoding::extend(false, ty.bytes() as u8, 8),
            ..=64 => Encoding::float(0x10, ty),
            bits => Encoding::new(0, 1, 0x10).widened(bits == 256),
        }
    }

    pub fn store(ty: Type) -> Encoding {
        if ty.is_word() {
            Encoding::integer(0, 0x89, ty.bytes() as u8)
        } else {
            Encoding { opcode: 0x11, ..Encoding::load(ty) }
        }
    }

    /// Whether it is an SSE instruction that AVX has too, with the same fields.
    pub fn has_vex_form(self) -> bool {
        matches!((self.map, self.opcode), (1, 0x10..=0x17 | 0x28..=0x2f | 0x50..=0x7f | 0xc2 | 0xc4..=0xc6 | 0xd0..=0xfe) | (2, ..=0xc7 | 0xdb..=0xdf) | (3, ..=0xcb | 0xdf))
    }

    pub const fn widened(self, is_wide: bool) -> Encoding {
        Encoding { is_wide, ..self }
    }

    pub const LOAD_ADDRESS: Encoding = Encoding::new(0, 0, 0x8d).sized(8);
    pub const MOVE_VECTOR: Encoding = Encoding::new(0, 1, 0x28);
    pub const XOR_VECTOR: Encoding = Encoding::new(0, 1, 0x57);
}

/// In the order of their opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Or,
    AddWithCarry,
    SubtractWithBorrow,
    And,
    Subtract,
    Xor,
    Compare,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Immediate {
    pub value: i32,
    /// Zero if there is none.
    pub size: u8,
}

impl Immediate {
    pub const NONE: Immediate = Immediate { value: 0, size: 0 };

    pub const fn byte(value: u8) -> Immediate {
        Immediate { value: value as i8 as i32, size: 1 }
    }

    /// For an operand of `size` bytes.
    pub fn sized(value: i32, size: u8) -> Immediate {
        Immediate { value, size: size.min(4) }
    }
}

/// A condition code as opcodes hold it. The lowest bit inverts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition(pub u8);

impl Condition {
    pub const OVERFLOW: Condition = Condition(0);
    pub const BELOW: Condition = Condition(2);
    pub const ABOVE_OR_EQUAL: Condition = Condition(3);
    pub const EQUAL: Condition = Condition(4);
    pub const NOT_EQUAL: Condition = Condition(5);
    pub const BELOW_OR_EQUAL: Condition = Condition(6);
    pub const ABOVE: Condition = Condition(7);
    pub const SIGN: Condition = Condition(8);
    pub const PARITY: Condition = Condition(10);
    pub const LESS: Condition = Condition(12);
    pub const GREATER_OR_EQUAL: Condition = Condition(13);
    pub const LESS_OR_EQUAL: Condition = Condition(14);
    pub const GREATER: Condition = Condition(15);
    /// Equal and no parity, which only a branch can test.
    pub const FLOAT_EQUAL: Condition = Condition(16);

    pub const fn inverse(self) -> Condition {
        Condition(self.0 ^ 1)
    }

    pub const fn is_compound(self) -> bool {
        self.0 >= Condition::FLOAT_EQUAL.0
    }
}

/// Mach-O's relocation types for this processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RelocationKind {
    Signed = 1,
    Branch = 2,
    GotLoad = 3,
    Got = 4,
    ThreadLocal = 9,
}

impl RelocationKind {
    /// Three more types say how many bytes follow the field, so that the linker can recover the addend.
    pub fn before(self, trailing: u8) -> u8 {
        if self == RelocationKind::Signed && trailing > 0 { 6 + trailing / 2 } else { self as u8 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    None,
    /// The next operand.
    Register,
    Slot(Slot),
    /// The stack arguments of this function, and of the call that it is about to make.
    Incoming,
    Outgoing,
    /// Frame space for passing values to the x87 unit, and after that for saved variadic registers.
    Scratch,
    Frame,
    Place(Place, RelocationKind),
    Constant(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub base: Base,
    /// If there is an index, which is the operand after any base.
    pub scale_log2: Option<u8>,
    pub displacement: i32,
}

impl Memory {
    pub const fn at(base: Base, displacement: i32) -> Memory {
        Memory { base, scale_log2: None, displacement }
    }
}

/// Each lists its operands. *Source* is one operand or, if the operation has memory, the registers of the address.
/// Physical registers that an instruction implies follow them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// No operands in the encoding; a nonzero extension is one more byte.
    Bare,
    /// Register, source.
    Plain,
    /// Like `Plain`, but the register is cleared first so that the result does not wait for its old upper lanes.
    Clearing,
    /// Source.
    Extended,
    /// Result, left, source.
    TwoAddress,
    /// Like `TwoAddress`, with two plain operands that may change places. A conditional move then inverts.
    Commutative,
    /// Result, input; the result is in the source field.
    InPlace,
    /// Result, input, register.
    InPlaceWith,
    /// Result, input; the result is in the opcode.
    InOpcode,
    /// Result, second register, source.
    Vex,
    /// Result, input; the result is in the field of the second register.
    VexInPlace,
    /// Result, second register, mask, source.
    VexBlend,
    /// Result, the input that it replaces, second register, source.
    VexTied,
    /// Like `Commutative`, or `InPlace` with an immediate, but `lea` may do it and the flags are lost.
    Add,
    /// Result; both fields name it.
    Idiom,
    /// Input. Only the zero and sign flags are read afterwards.
    TestZero,
    /// Result.
    Constant(u64),
    /// Result; the memory is a GOT slot, and the immediate is added.
    GotLoad,
    /// Result, false value, true value.
    SelectFloat(Condition),
    /// Result, size; the immediate is the alignment.
    Allocate,

    /// The new stack pointer.
    RestoreStack,
    /// An index into the tables.
    Assembly(u32),
    /// Joins each of these argument registers with its upper half, or takes them apart.
    JoinHalves(u8),
    SplitHalves(u8),
    /// The source, unless the callee is known. The immediate is what the callee takes off the stack.
    Call {
        callee: Option<SymbolId>,
        attached: Option<SymbolId>,
    },
    TailCall(Option<SymbolId>),
    /// Takes the frame down itself, and moves the outgoing arguments, whose size is the immediate, up into its place.
    ShiftingTailCall {
        callee: Option<SymbolId>,
        shift: i32,
    },
    /// The immediate is what it takes off the stack.
    Return,
    Branch(Condition),
    /// Two temporaries and the index.
    JumpTable(u32),
    /// Source.
    IndirectJump,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub form: Form,
    pub encoding: Encoding,
    pub immediate: Immediate,
    pub memory: Option<Memory>,
}

impl Operation {
    pub const fn new(form: Form, encoding: Encoding) -> Operation {
        Operation { form, encoding, immediate: Immediate::NONE, memory: None }
    }

    pub const fn pseudo(form: Form) -> Operation {
        Operation::new(form, Encoding::new(0, 0, 0))
    }

    pub const fn with(self, immediate: Immediate) -> Operation {
        Operation { immediate, ..self }
    }

    pub const fn at(self, memory: Memory) -> Operation {
        Operation { memory: Some(memory), ..self }
    }

    /// Code that has used wide registers does this before it calls or returns, since SSE code may follow.
    pub fn clears_upper_halves(&self) -> bool {
        self.encoding.is_wide
            && matches!(self.form, Form::Call { .. } | Form::TailCall(_) | Form::ShiftingTailCall { .. } | Form::Return)
    }

    pub fn is_conditional_move(&self) -> bool {
        self.encoding.map == 1 && self.encoding.opcode >> 4 == 4
    }

    pub fn reads_flags(&self) -> bool {
        let is_set = self.encoding.map == 1 && self.encoding.opcode >> 4 == 9;
        let Encoding { map, opcode, extension, .. } = self.encoding;
        let takes_carry = (self.form, map, opcode) == (Form::InPlace, 0, 0x83)
            && [Arithmetic::AddWithCarry as u8, Arithmetic::SubtractWithBorrow as u8].contains(&extension);
        matches!(self.form, Form::Branch(_) | Form::SelectFloat(_))
            || is_set
            || takes_carry
            || self.is_conditional_move()
    }
}
