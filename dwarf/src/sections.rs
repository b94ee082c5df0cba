//! The bytes of the sections. In Mach-O, only addresses have relocations, and offsets into other sections have none.

use crate::Address;
use crate::entries::Builder;
use crate::tree::Value;
use anyhow::{Result, ensure};
use gimli::write::{self, EndianVec, Writer};
use gimli::{DW_AT_stmt_list, LittleEndian};

pub struct Section {
    /// As Mach-O spells it.
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// Eight bytes at each of these offsets are to hold an address.
    pub relocations: Vec<(u64, Address)>,
}

impl Section {
    pub(crate) fn new(name: &'static str, bytes: Vec<u8>) -> Self {
        Section { name, bytes, relocations: Vec::new() }
    }
}

/// An empty table of addresses in DWARF 5.
pub const NO_ADDRESSES: [u8; 8] = [4, 0, 0, 0, 5, 0, 8, 0];

pub fn symbolic(address: Address) -> write::Address {
    write::Address::Symbol { symbol: address.anchor, addend: address.offset as i64 }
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
        self.relocations.push((self.len() as u64, Address { anchor: symbol, offset: addend as u64 }));
        self.write_udata(0, size)
    }
}

pub fn write(mut builder: Builder) -> Result<Vec<Section>> {
    let mut lines = write::DebugLine(Relocated { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    for id in builder.units.keys() {
        let program = &builder.units[id].lines;
        let offset =
            program.write(&mut lines, program.encoding(), &mut builder.line_strings, &mut Default::default())?;
        builder.set(builder.root_of(id), DW_AT_stmt_list, Value::Offset(offset.0 as u32));
    }
    let mut line_strings = write::DebugLineStr(EndianVec::new(LittleEndian));
    builder.line_strings.write(&mut line_strings)?;

    let is_modern = builder.units.values().any(|unit| unit.version >= 5);
    let mut all = vec![
        Section::new("__debug_addr", if is_modern { NO_ADDRESSES.into() } else { Vec::new() }),
        Section { name: "__debug_line", bytes: lines.0.bytes.into_vec(), relocations: lines.0.relocations },
        Section::new("__debug_line_str", line_strings.0.into_vec()),
        Section::new("__debug_str", builder.string_bytes),
    ];
    all.extend(builder.tree.encode(builder.units.values().map(|unit| (unit.version, unit.root))));
    all.extend(builder.ranges.finish(["__debug_ranges", "__debug_rnglists"]));
    all.extend(builder.locations.finish(["__debug_loc", "__debug_loclists"]));
    all.retain(|section| !section.bytes.is_empty());
    ensure!(all.iter().all(|section| section.bytes.len() < u32::MAX as usize), "there is too much debug information");
    Ok(all)
}
