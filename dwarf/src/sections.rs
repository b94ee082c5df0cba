//! The bytes of the sections. In Mach-O, only addresses have relocations, and offsets into other sections have none.

use crate::Address;
use anyhow::Result;
use gimli::write::{self, EndianVec, Writer};
use gimli::{LittleEndian, SectionId, constants};

pub struct Section {
    /// As Mach-O spells it.
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// Eight bytes at each of these offsets are to hold an address.
    pub relocations: Vec<(u64, Address)>,
}

/// An empty table of addresses in DWARF 5.
pub const NO_ADDRESSES: [u8; 8] = [4, 0, 0, 0, 5, 0, 8, 0];

/// Set in a symbol of gimli's for the operand of `DW_OP_const8u`, which it can only write as that of `DW_OP_addr`.
pub const AS_NUMBER: usize = 1;

pub fn symbolic(address: Address, flags: usize) -> write::Address {
    write::Address::Symbol { symbol: address.anchor << 1 | flags, addend: address.offset as i64 }
}

#[derive(Clone)]
struct Relocated {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<(u64, Address)>,
}

impl Writer for Relocated {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn write(&mut self, bytes: &[u8]) -> write::Result<()> {
        self.bytes.write(bytes)
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> write::Result<()> {
        self.bytes.write_at(offset, bytes)
    }

    fn write_address(&mut self, address: write::Address, size: u8) -> write::Result<()> {
        let write::Address::Symbol { symbol, addend } = address else { return self.bytes.write_address(address, size) };
        if symbol & AS_NUMBER != 0 {
            self.write_at(self.len() - 1, &[constants::DW_OP_const8u.0])?;
        }
        self.relocations.push((self.len() as u64, Address { anchor: symbol >> 1, offset: addend as u64 }));
        self.write_udata(0, size)
    }
}

pub fn write(mut dwarf: write::Dwarf) -> Result<Vec<Section>> {
    let mut sections = write::Sections::new(Relocated { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    dwarf.write(&mut sections)?;
    let mut all = Vec::new();
    if dwarf.units.iter().any(|(_, unit)| unit.version() >= 5) {
        all.push(Section { name: "__debug_addr", bytes: NO_ADDRESSES.into(), relocations: Vec::new() });
    }
    sections.for_each_mut(|id, section| {
        let name = match id {
            SectionId::DebugAbbrev => "__debug_abbrev",
            SectionId::DebugInfo => "__debug_info",
            SectionId::DebugLine => "__debug_line",
            SectionId::DebugLineStr => "__debug_line_str",
            SectionId::DebugLoc => "__debug_loc",
            SectionId::DebugLocLists => "__debug_loclists",
            SectionId::DebugRanges => "__debug_ranges",
            SectionId::DebugRngLists => "__debug_rnglists",
            SectionId::DebugStr => "__debug_str",
            _ => return Ok(()),
        };
        let (bytes, relocations) = (section.bytes.take(), std::mem::take(&mut section.relocations));
        all.extend((!bytes.is_empty()).then_some(Section { name, bytes, relocations }));
        anyhow::Ok(())
    })?;
    Ok(all)
}
