//! A relocatable Mach-O file under construction. Sections and symbols keep the order in which they are added.

use super::Target;
use super::sections::SectionName;
use anyhow::{Context, Result, ensure};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use object::pod::bytes_of;
use object::{LittleEndian, U16, U32, U64, U64Bytes, macho};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SectionId(u32);
entity_impl!(SectionId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NameId(u32);
entity_impl!(NameId);

#[derive(Clone, Copy)]
pub struct Position {
    pub section: SectionId,
    pub offset: u64,
}

/// An entry of the symbol table.
#[derive(Default)]
pub struct Name {
    pub text: Vec<u8>,
    pub position: Option<Position>,
    /// The external and private bits of `n_type`.
    pub scope: u8,
    pub description: u16,
    pub common_size: u64,
    /// The value of a symbol that is no address.
    pub absolute: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Referent {
    Name(NameId),
    /// The relocated bytes hold an offset into it.
    Section(SectionId),
    /// Its low 24 bits are added to the relocation that was added just before.
    Addend(u32),
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub referent: Referent,
    pub kind: u8,
    pub is_relative: bool,
    pub size_log2: u8,
}

pub struct Section<'a> {
    pub name: SectionName<'a>,
    alignment_log2: u8,
    size: u64,
    /// Empty for a zero-fill section.
    pub bytes: Vec<u8>,
    /// The reverse of their order in the file, which by custom descends.
    pub relocations: Vec<Relocation>,
}

pub struct File<'a> {
    target: &'a Target,
    pub sections: PrimaryMap<SectionId, Section<'a>>,
    pub names: PrimaryMap<NameId, Name>,
}

/// File offsets and relocation addresses have 32 bits, the latter with a sign.
const SIZE_LIMIT: u64 = i32::MAX as u64;

/// Adds to a little-endian number of at most eight bytes.
pub fn add_in_place(bytes: &mut [u8], amount: u64) {
    let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let width = bytes.len();
    bytes.copy_from_slice(&number.wrapping_add(amount).to_le_bytes()[..width]);
}

fn linker_option_command(words: &[&[u8]]) -> Vec<u8> {
    let strings: Vec<u8> = words.iter().flat_map(|word| word.iter().chain(&[0])).copied().collect();
    let size = (size_of::<macho::LinkerOptionCommand<LittleEndian>>() + strings.len()).next_multiple_of(8);
    let head = [macho::LC_LINKER_OPTION, size as u32, words.len() as u32].map(u32::to_le_bytes);
    let mut command = [head.as_flattened(), &strings].concat();
    command.resize(size, 0);
    command
}

impl<'a> File<'a> {
    pub fn new(target: &'a Target) -> Self {
        File { target, sections: PrimaryMap::new(), names: PrimaryMap::new() }
    }

    fn section(&mut self, name: SectionName<'a>) -> Result<SectionId> {
        let is_same = |section: &Section| (section.name.name, section.name.segment) == (name.name, name.segment);
        let Some((id, section)) = self.sections.iter_mut().find(|(_, section)| is_same(section)) else {
            ensure!(self.sections.len() < macho::MAX_SECT.into(), "an object cannot have more than 255 sections");
            return Ok(self.sections.push(Section {
                name,
                alignment_log2: 0,
                size: 0,
                bytes: Vec::new(),
                relocations: Vec::new(),
            }));
        };
        // The first mention decides the type.
        section.name.flags |= name.flags & macho::SECTION_ATTRIBUTES;
        Ok(id)
    }

    /// Appends `bytes`, and zeros up to `size`.
    pub fn append(&mut self, name: SectionName<'a>, bytes: &[u8], size: u64, alignment_log2: u8) -> Result<Position> {
        let id = self.section(name)?;
        let section = &mut self.sections[id];
        let offset = section.size.next_multiple_of(1 << alignment_log2);
        section.alignment_log2 = section.alignment_log2.max(alignment_log2);
        section.size = offset + size;
        let limit = if section.name.is_zero_fill() { 1 << 48 } else { SIZE_LIMIT };
        ensure!(section.size <= limit, "section `{},{}` is too large", name.segment, name.name);
        if section.name.is_zero_fill() {
            ensure!(bytes.is_empty(), "section `{},{}` can only hold zeros", name.segment, name.name);
        } else {
            let is_code = name.flags & macho::S_ATTR_SOME_INSTRUCTIONS != 0;
            section.bytes.resize(offset as usize, if is_code { self.target.code_padding } else { 0 });
            section.bytes.extend_from_slice(bytes);
            section.bytes.resize(section.size as usize, 0);
        }
        Ok(Position { section: id, offset })
    }

    /// Adds a relocation whose offset counts from `start`, and gives the bytes that it covers.
    pub fn relocate(&mut self, start: Position, relocation: Relocation) -> Result<&mut [u8]> {
        let (section, offset) = (&mut self.sections[start.section], start.offset + relocation.offset);
        section.relocations.push(Relocation { offset, ..relocation });
        let range = offset as usize..offset as usize + (1 << relocation.size_log2);
        section.bytes.get_mut(range).with_context(|| format!("section `{}` cannot hold an address", section.name.name))
    }

    fn order(&self) -> Vec<SectionId> {
        let mut sections: Vec<SectionId> = self.sections.keys().collect();
        sections.sort_by_key(|&id| self.sections[id].name.is_zero_fill());
        sections
    }

    /// For each section, its address and its number. Adding a section moves only those that hold zeros.
    pub fn places(&self) -> SecondaryMap<SectionId, (u64, u8)> {
        let (mut places, mut end) = (SecondaryMap::new(), 0_u64);
        for (id, number) in self.order().into_iter().zip(1..=macho::MAX_SECT) {
            let address = end.next_multiple_of(1 << self.sections[id].alignment_log2);
            (places[id], end) = ((address, number), address + self.sections[id].size);
        }
        places
    }

    /// `linker_options` are for a later link that sees only the object.
    pub fn finish(mut self, build_version: [u32; 3], linker_options: &[Vec<&[u8]>]) -> Result<Vec<u8>> {
        let (word, long) = (|value: usize| U32::new(LittleEndian, value as u32), |value| U64::new(LittleEndian, value));
        let (sections, places) = (self.order(), self.places());
        let end = |&id: &SectionId| places[id].0 + self.sections[id].size;
        let memory_size = sections.last().map_or(0, end);
        let file_size = sections.iter().rfind(|&&id| !self.sections[id].name.is_zero_fill()).map_or(0, end);
        ensure!(file_size <= SIZE_LIMIT && self.names.len() < 1 << 24, "the object is too large");

        // Locals, then definitions, then references.
        let group = |name: &Name| {
            if name.position.is_none() && name.absolute.is_none() { 2 } else { usize::from(name.scope & macho::N_EXT) }
        };
        let mut names: Vec<NameId> = self.names.keys().collect();
        names.sort_by_key(|&id| group(&self.names[id]));
        let (mut indices, mut counts) = (SecondaryMap::with_capacity(names.len()), [0; 3]);
        let (mut table, mut strings) = (Vec::<u8>::with_capacity(names.len() * 16), vec![0u8]);
        for (&id, index) in names.iter().zip(0u32..) {
            let name = &self.names[id];
            indices[id] = index;
            counts[group(name)] += 1;
            let (value, number) =
                name.position.map_or((name.absolute.unwrap_or(name.common_size), 0), |Position { section, offset }| {
                    (places[section].0.wrapping_add(offset), places[section].1)
                });
            table.extend(bytes_of(&macho::Nlist64 {
                n_strx: word(strings.len()),
                n_type: name.scope
                    | if number != 0 { macho::N_SECT } else { name.absolute.map_or(macho::N_UNDF, |_| macho::N_ABS) },
                n_sect: number,
                n_desc: U16::new(LittleEndian, name.description),
                n_value: U64Bytes::new(LittleEndian, value),
            }));
            strings.extend(name.text.iter().chain(&[0]));
        }
        strings.resize(strings.len().next_multiple_of(8), 0);
        strings.extend(crate::OBJECT_ENDING);

        let segment_size = size_of::<macho::SegmentCommand64<LittleEndian>>()
            + sections.len() * size_of::<macho::Section64<LittleEndian>>();
        let [version_size, table_size, index_size] = [
            size_of::<macho::BuildVersionCommand<LittleEndian>>(),
            size_of::<macho::SymtabCommand<LittleEndian>>(),
            size_of::<macho::DysymtabCommand<LittleEndian>>(),
        ];
        let option_commands: Vec<u8> = linker_options.iter().flat_map(|words| linker_option_command(words)).collect();
        let commands_size = segment_size + option_commands.len() + version_size + table_size + index_size;
        let start = size_of::<macho::MachHeader64<LittleEndian>>() + commands_size;
        let relocation_count: usize = self.sections.values().map(|section| section.relocations.len()).sum();
        let tables_start = start + (file_size as usize).next_multiple_of(8);
        let mut out = Vec::with_capacity(tables_start + 8 * relocation_count + table.len() + strings.len());
        out.resize(tables_start, 0);
        let mut head = Vec::<u8>::with_capacity(start);
        head.extend(bytes_of(&macho::MachHeader64 {
            magic: U32::new(object::BigEndian, macho::MH_CIGAM_64),
            cputype: word(self.target.cpu_type as usize),
            cpusubtype: word(self.target.cpu_subtype as usize),
            filetype: word(macho::MH_OBJECT as usize),
            ncmds: word(4 + linker_options.len()),
            sizeofcmds: word(commands_size),
            flags: word(macho::MH_SUBSECTIONS_VIA_SYMBOLS as usize),
            reserved: word(0),
        }));
        head.extend(bytes_of(&macho::SegmentCommand64 {
            cmd: word(macho::LC_SEGMENT_64 as usize),
            cmdsize: word(segment_size),
            segname: [0; 16],
            vmaddr: long(0),
            vmsize: long(memory_size),
            fileoff: long(start as u64),
            filesize: long(file_size),
            maxprot: word(7),
            initprot: word(7),
            nsects: word(sections.len()),
            flags: word(0),
        }));
        for id in sections {
            let (section, address) = (&mut self.sections[id], places[id].0);
            let offset = if section.name.is_zero_fill() { 0 } else { start + address as usize };
            let padded = |name: &str| std::array::from_fn(|index| name.as_bytes().get(index).copied().unwrap_or(0));
            head.extend(bytes_of(&macho::Section64 {
                sectname: padded(section.name.name),
                segname: padded(section.name.segment),
                addr: long(address),
                size: long(section.size),
                offset: word(offset),
                align: word(section.alignment_log2.into()),
                reloff: word(if section.relocations.is_empty() { 0 } else { out.len() }),
                nreloc: word(section.relocations.len()),
                flags: word(section.name.flags as usize),
                reserved1: word(0),
                reserved2: word(0),
                reserved3: word(0),
            }));
            for relocation in section.relocations.iter().rev() {
                let (r_extern, r_symbolnum) = match relocation.referent {
                    Referent::Name(name) => (true, indices[name]),
                    Referent::Addend(addend) => (false, addend & 0xff_ffff),
                    Referent::Section(other) => {
                        add_in_place(
                            &mut section.bytes[relocation.offset as usize..][..1 << relocation.size_log2],
                            places[other].0,
                        );
                        (false, places[other].1.into())
                    }
                };
                let Relocation { offset, kind: r_type, is_relative: r_pcrel, size_log2: r_length, .. } = *relocation;
                let info = macho::RelocationInfo {
                    r_address: offset as u32,
                    r_symbolnum,
                    r_pcrel,
                    r_length,
                    r_extern,
                    r_type,
                };
                out.extend(bytes_of(&info.relocation(LittleEndian)));
            }
            out[offset..][..section.bytes.len()].copy_from_slice(&section.bytes);
        }
        head.extend(option_commands);
        // These commands are lists of words; the index of symbols has many fields that objects leave at zero.
        let [platform, minimum, sdk] = build_version.map(|field| field as usize);
        let [locals, defined, undefined] = counts;
        let commands: [&[usize]; 3] = [
            &[macho::LC_BUILD_VERSION as usize, version_size, platform, minimum, sdk, 0],
            &[macho::LC_SYMTAB as usize, table_size, out.len(), names.len(), out.len() + table.len(), strings.len()],
            &[macho::LC_DYSYMTAB as usize, index_size, 0, locals, locals, defined, locals + defined, undefined],
        ];
        head.extend(commands.concat().into_iter().flat_map(|field| (field as u32).to_le_bytes()));
        out[..head.len()].copy_from_slice(&head);
        out.extend(table);
        out.extend(strings);
        ensure!(out.len() <= u32::MAX as usize, "the object is too large");
        Ok(out)
    }
}
