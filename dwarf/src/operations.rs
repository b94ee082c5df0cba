//! A DWARF expression, encoded as it is built.

use crate::Address;
use gimli::*;
use smallvec::SmallVec;

#[inline]
pub fn put_unsigned(out: &mut impl std::io::Write, number: u64) {
    ::leb128::write::unsigned(out, number).expect("writing to memory cannot fail");
}

pub fn put_signed(out: &mut impl std::io::Write, number: i64) {
    ::leb128::write::signed(out, number).expect("writing to memory cannot fail");
}

#[derive(Default, PartialEq)]
pub struct Expression {
    pub bytes: SmallVec<[u8; 16]>,
    /// Eight bytes at each of these offsets are to hold an address. Only global variables have any.
    pub addresses: Vec<(u64, Address)>,
}

impl Expression {
    pub fn op(&mut self, operation: DwOp) {
        self.bytes.push(operation.0);
    }

    pub fn with_unsigned(&mut self, operation: DwOp, number: u64) {
        self.op(operation);
        put_unsigned(&mut self.bytes, number);
    }

    pub fn with_signed(&mut self, operation: DwOp, number: i64) {
        self.op(operation);
        put_signed(&mut self.bytes, number);
    }

    pub fn with_address(&mut self, operation: DwOp, address: Address) {
        self.op(operation);
        self.addresses.push((self.bytes.len() as u64, address));
        self.bytes.extend([0; 8]);
    }

    /// The numbers below 32 have operations of their own, from `first` on.
    fn numbered(&mut self, first: DwOp, general: DwOp, number: u64) {
        if number < 32 { self.op(DwOp(first.0 + number as u8)) } else { self.with_unsigned(general, number) }
    }

    pub fn constant(&mut self, number: u64) {
        self.numbered(DW_OP_lit0, DW_OP_constu, number);
    }

    pub fn register(&mut self, register: u16) {
        self.numbered(DW_OP_reg0, DW_OP_regx, register.into());
    }

    pub fn register_plus(&mut self, register: u16, offset: i64) {
        self.numbered(DW_OP_breg0, DW_OP_bregx, register.into());
        put_signed(&mut self.bytes, offset);
    }

    pub fn entry_value(&mut self, register: u16) {
        let mut inner = Expression::default();
        inner.register(register);
        self.with_unsigned(DW_OP_entry_value, inner.bytes.len() as u64);
        self.bytes.extend(inner.bytes);
    }

    pub fn piece(&mut self, bits: u64) {
        if bits.is_multiple_of(8) {
            return self.with_unsigned(DW_OP_piece, bits / 8);
        }
        self.with_unsigned(DW_OP_bit_piece, bits);
        self.bytes.push(0);
    }
}
