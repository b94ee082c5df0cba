//! Value types: scalars and vectors, packed into one word so that no table is needed.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    /// Several results, read through `Project`.
    Tuple,
    Integer,
    Pointer,
    /// IEEE formats of 16, 32, 64 and 128 bits, and the x87 format of 80.
    Float,
    BrainFloat,
}

/// Four bits of kind, fourteen of element width and fourteen of lane count (zero for a scalar).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

impl Type {
    pub const MAXIMUM_BITS: u32 = (1 << 14) - 1;
    pub const MAXIMUM_LANES: u32 = (1 << 14) - 1;

    pub const VOID: Type = Type::scalar(TypeKind::Void, 0);
    pub const TUPLE: Type = Type::scalar(TypeKind::Tuple, 0);
    pub const POINTER: Type = Type::scalar(TypeKind::Pointer, 64);
    pub const I1: Type = Type::integer(1);
    pub const I8: Type = Type::integer(8);
    pub const I16: Type = Type::integer(16);
    pub const I32: Type = Type::integer(32);
    pub const I64: Type = Type::integer(64);
    pub const I128: Type = Type::integer(128);
    pub const F16: Type = Type::scalar(TypeKind::Float, 16);
    pub const BF16: Type = Type::scalar(TypeKind::BrainFloat, 16);
    pub const F32: Type = Type::scalar(TypeKind::Float, 32);
    pub const F64: Type = Type::scalar(TypeKind::Float, 64);
    pub const F80: Type = Type::scalar(TypeKind::Float, 80);
    pub const F128: Type = Type::scalar(TypeKind::Float, 128);

    const fn scalar(kind: TypeKind, bits: u32) -> Type {
        Type(kind as u32 | bits << 4)
    }

    /// `bits` is at most [`Type::MAXIMUM_BITS`].
    pub const fn integer(bits: u32) -> Type {
        Type::scalar(TypeKind::Integer, bits)
    }

    /// A vector of this type's element; `lanes` is at most [`Type::MAXIMUM_LANES`].
    pub const fn vector(self, lanes: u32) -> Type {
        Type(self.element().0 | lanes << 18)
    }

    /// The same shape with another element.
    pub const fn with_element(self, element: Type) -> Type {
        element.vector(self.0 >> 18)
    }

    /// The kind of the element.
    #[inline]
    pub const fn kind(self) -> TypeKind {
        match self.0 & 15 {
            0 => TypeKind::Void,
            1 => TypeKind::Tuple,
            2 => TypeKind::Integer,
            3 => TypeKind::Pointer,
            4 => TypeKind::Float,
            _ => TypeKind::BrainFloat,
        }
    }

    /// A scalar is its own element.
    #[inline]
    pub const fn element(self) -> Type {
        Type(self.0 & ((1 << 18) - 1))
    }

    #[inline]
    pub const fn element_bits(self) -> u32 {
        self.0 >> 4 & Type::MAXIMUM_BITS
    }

    /// One for a scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> 18 } else { 1 }
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    /// The bytes that a load or store touches.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >> 18 != 0
    }

    /// A scalar integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        !self.is_vector() && matches!(self.kind(), TypeKind::Integer)
    }

    /// A scalar float.
    #[inline]
    pub const fn is_float(self) -> bool {
        !self.is_vector() && matches!(self.kind(), TypeKind::Float | TypeKind::BrainFloat)
    }

    /// A scalar integer of at most 64 bits, or a pointer.
    #[inline]
    pub const fn is_word(self) -> bool {
        !self.is_vector() && matches!(self.kind(), TypeKind::Integer | TypeKind::Pointer) && self.element_bits() <= 64
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            TypeKind::Void => write!(out, "void"),
            TypeKind::Tuple => write!(out, "tuple"),
            TypeKind::Integer => write!(out, "i{}", self.element_bits()),
            TypeKind::Pointer => write!(out, "ptr"),
            TypeKind::Float => write!(out, "f{}", self.element_bits()),
            TypeKind::BrainFloat => write!(out, "bf16"),
        }?;
        if self.is_vector() { write!(out, "x{}", self.lanes()) } else { Ok(()) }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
