//! The header and load commands of an image. No command's size depends on the numbers in it.

use crate::architecture::Properties;
use crate::{Append, SectionName, Version, abi};

#[derive(Clone, Copy, Default)]
pub struct Section<'data> {
    pub name: SectionName<'data>,
    pub address: u64,
    pub size: u64,
    pub file_offset: u64,
    /// As a power of two.
    pub alignment: u8,
    pub flags: u32,
    /// For stubs and pointer tables, their first entry in the indirect symbol table.
    pub first_indirect: u32,
    pub stub_size: u32,
    /// In an object, where its relocations are in the file.
    pub first_relocation: u32,
    pub relocation_count: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Segment<'data> {
    pub name: &'data [u8],
    pub address: u64,
    pub size: u64,
    pub file_offset: u64,
    pub file_size: u64,
    pub maximum_protection: u32,
    pub protection: u32,
    pub flags: u32,
}

/// A table's offset in the file and its size.
pub type Extent = [u32; 2];

pub struct HeaderWriter {
    bytes: Vec<u8>,
    count: u32,
}

impl HeaderWriter {
    pub fn new(properties: &Properties, file_type: u32, flags: u32) -> Self {
        let mut bytes = Vec::new();
        bytes.put_u32s(&[abi::MH_MAGIC_64, properties.cpu_type, properties.cpu_subtype, file_type, 0, 0, flags, 0]);
        Self { bytes, count: 0 }
    }

    pub fn finish(mut self) -> Vec<u8> {
        let size = self.bytes.len() as u32 - 32;
        self.bytes[16..20].copy_from_slice(&self.count.to_le_bytes());
        self.bytes[20..24].copy_from_slice(&size.to_le_bytes());
        self.bytes
    }

    fn command(&mut self, kind: u32, put_body: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        self.bytes.put_u32s(&[kind, 0]);
        put_body(&mut self.bytes);
        self.bytes.pad_to(8);
        let size = (self.bytes.len() - start) as u32;
        self.bytes[start + 4..start + 8].copy_from_slice(&size.to_le_bytes());
        self.count += 1;
    }

    /// A command that consists of 32-bit fields.
    pub fn words(&mut self, kind: u32, words: &[u32]) {
        self.command(kind, |body| body.put_u32s(words));
    }

    pub fn path(&mut self, kind: u32, path: &str) {
        self.command(kind, |body| {
            body.put_u32s(&[12]);
            body.put_c_string(path.as_bytes());
        });
    }

    pub fn dylib(&mut self, kind: u32, install_name: &str, current: Version, compatibility: Version) {
        self.command(kind, |body| {
            body.put_u32s(&[24, 0, current.0, compatibility.0]);
            body.put_c_string(install_name.as_bytes());
        });
    }

    pub fn linker_option(&mut self, words: &[String]) {
        self.command(abi::LC_LINKER_OPTION, |body| {
            body.put_u32s(&[words.len() as u32]);
            words.iter().for_each(|word| body.put_c_string(word.as_bytes()));
        });
    }

    pub fn uuid(&mut self, uuid: [u8; 16]) {
        self.command(abi::LC_UUID, |body| body.extend(uuid));
    }

    pub fn main(&mut self, entry_offset: u64, stack_size: u64) {
        self.command(abi::LC_MAIN, |body| body.put_u64s(&[entry_offset, stack_size]));
    }

    pub fn segment(&mut self, segment: &Segment, sections: &[Section]) {
        self.command(abi::LC_SEGMENT_64, |body| {
            put_name(body, segment.name);
            body.put_u64s(&[segment.address, segment.size, segment.file_offset, segment.file_size]);
            body.put_u32s(&[segment.maximum_protection, segment.protection, sections.len() as u32, segment.flags]);
            for section in sections {
                put_name(body, section.name.section);
                put_name(body, section.name.segment);
                body.put_u64s(&[section.address, section.size]);
                body.put_u32s(&[section.file_offset as u32, section.alignment.into()]);
                body.put_u32s(&[section.first_relocation, section.relocation_count, section.flags]);
                body.put_u32s(&[section.first_indirect, section.stub_size, 0]);
            }
        });
    }
}

fn put_name(body: &mut Vec<u8>, name: &[u8]) {
    body.extend(name.iter().copied().chain(std::iter::repeat(0)).take(16));
}

/// One entry of an image's symbol table.
#[derive(Clone, Copy)]
pub struct SymbolEntry<'data> {
    pub name: &'data [u8],
    pub kind: u8,
    pub section: u8,
    pub description: u16,
    pub value: u64,
}

pub const ENTRY_SIZE: usize = 16;

/// Tools expect the strings to open with this one, as ld64's do. Its end is the empty name.
pub const FIRST_STRINGS: &[u8] = b" \0";
pub const EMPTY_NAME: u32 = 1;

impl SymbolEntry<'_> {
    /// `name` is where its name is among the strings.
    #[inline]
    pub fn encode(&self, name: u32) -> [u8; ENTRY_SIZE] {
        let details = u32::from(self.kind) | u32::from(self.section) << 8 | u32::from(self.description) << 16;
        (u128::from(name) | u128::from(details) << 32 | u128::from(self.value) << 64).to_le_bytes()
    }
}

/// Returns the symbol table and its strings.
pub fn encode_symbols<'a>(entries: impl ExactSizeIterator<Item = SymbolEntry<'a>> + Clone) -> (Vec<u8>, Vec<u8>) {
    let (mut table, mut strings) = (Vec::with_capacity(ENTRY_SIZE * entries.len()), FIRST_STRINGS.to_vec());
    strings.reserve(entries.clone().map(|entry| entry.name.len() + 1).sum::<usize>() + 16);
    for entry in entries {
        table.extend(entry.encode(if entry.name.is_empty() { EMPTY_NAME } else { strings.len() as u32 }));
        if !entry.name.is_empty() {
            strings.put_c_string(entry.name);
        }
    }
    (table, strings)
}
