//! Gives every section, segment and atom its place in memory and in the file.

pub mod dependencies;
mod order;
pub mod sections;
pub mod segments;
mod thunks;

use crate::indirections::Indirections;
use crate::input::first_error;
use crate::options::Config;
use crate::program::{AtomId, Program, Referent, Value};
use crate::resolve::symbols::SymbolId;
use crate::strip::LiveAtoms;
use crate::{literals, unwind, write};
use anyhow::{Result, ensure};
use cranelift_entity::PrimaryMap;
use dependencies::Dependencies;
use rayon::prelude::*;
use sections::{OutputSection, Role};
use thinweld_macho::abi;
use thinweld_macho::header::Segment;
use thinweld_macho::object_file::{is_code, is_thread_template, is_zero_fill};

/// Room for the load command that `codesign` adds.
const MINIMUM_HEADER_PADDING: u64 = 32;
const LONGEST_PATH: u64 = 1024;
/// Load commands give file offsets in 32 bits.
pub const FILE_SIZE_LIMIT: u64 = u32::MAX as u64;
const ADDRESS_LIMIT: u64 = 1 << 47;
/// The opcodes of classic fixups name a segment in four bits.
const CLASSIC_SEGMENT_LIMIT: usize = 17;
const ATOMS_PER_TASK: usize = 1 << 14;

#[derive(Clone, Copy, Default)]
pub struct Placement {
    /// Counted from 1, as in the symbol table; 0 for an atom that is left out.
    pub section: u8,
    pub offset: u64,
}

pub struct Layout<'data> {
    /// The address of the header.
    pub base: u64,
    pub sections: Vec<OutputSection<'data>>,
    /// The last is `__LINKEDIT`, whose size is left at zero.
    pub segments: Vec<Segment<'data>>,
    pub placements: PrimaryMap<AtomId, Placement>,
    pub dependencies: Dependencies,
    pub thunks: thunks::Thunks,
    pub unwind_info: Vec<u8>,
    /// Where the template of thread-local variables starts.
    pub thread_template: u64,
    /// The address of the section that has each role.
    role_addresses: [u64; Role::UnwindInfo as usize + 1],
}

#[tracing::instrument(name = "lay out", skip_all)]
pub fn lay_out<'data>(
    program: &Program<'data>,
    live: &LiveAtoms,
    indirections: &Indirections,
    unwind: &unwind::Plan,
) -> Result<Layout<'data>> {
    let config = program.config;
    let mut sections = sections::collect(program, live, indirections, !unwind.is_empty())?;
    let placements = place_atoms(program, &mut sections)?;
    align_sections(config, &mut sections);
    let mut layout = Layout {
        base: config.options.image.segment_address(b"__TEXT").unwrap_or(config.page_zero_size),
        sections,
        segments: Vec::new(),
        placements,
        dependencies: Dependencies::new(program, indirections),
        thunks: Default::default(),
        unwind_info: Vec::new(),
        thread_template: 0,
        role_addresses: Default::default(),
    };
    layout.assign_addresses(config, 0)?;
    let header_size = write::header_size(program, indirections, &layout) + layout.header_padding(config);
    // The header must stay readable, so encrypted code cannot share its page.
    let page_size = config.target.architecture.properties().page_size;
    let header_size = header_size.next_multiple_of(if config.encryptable { page_size } else { 1 });
    layout.assign_addresses(config, header_size)?;
    // Thunks and the unwind table are made from addresses, and their sizes move what comes after them.
    while layout.add_thunks(program, indirections) || layout.grow_unwind_table(program, indirections, unwind)? {
        layout.assign_addresses(config, header_size)?;
    }
    layout.place_segment_boundaries(program);
    Ok(layout)
}

/// Merges literals, then gives each atom its offset and each section its size.
fn place_atoms(program: &Program, sections: &mut [OutputSection]) -> Result<PrimaryMap<AtomId, Placement>> {
    let place = |section: &mut OutputSection| {
        let merged = if section.has_literals { literals::merge(program, &mut section.atoms) } else { Vec::new() };
        let sizes = section.atoms.par_iter().with_min_len(ATOMS_PER_TASK).map(|&(id, _)| program.atom(id).1.size);
        let (header, mut offsets) = (&mut section.header, sizes.collect::<Vec<_>>());
        for (&(_, alignment), slot) in section.atoms.iter().zip(&mut offsets) {
            let offset = header.size.next_multiple_of(1 << alignment);
            header.size = offset + std::mem::replace(slot, offset);
            header.alignment = header.alignment.max(alignment);
            ensure!(header.size < ADDRESS_LIMIT, "section {} is too large", header.name);
        }
        Ok((offsets, merged))
    };
    let unplaced = rayon::iter::repeat_n(Placement::default(), program.atom_count()).with_min_len(ATOMS_PER_TASK);
    let mut placements: PrimaryMap<AtomId, _> = unplaced.collect::<Vec<_>>().into();
    let placed = first_error(sections.par_iter_mut().with_max_len(1).map(place))?;
    for ((section, (offsets, merged)), number) in sections.iter().zip(placed).zip(1..=u8::MAX) {
        for (&(id, _), offset) in section.atoms.iter().zip(offsets) {
            placements[id] = Placement { section: number, offset };
        }
        for (id, first) in merged {
            placements[id] = placements[first];
        }
    }
    for (id, first) in program.folded.iter().filter_map(|(id, first)| Some((id, first.expand()?))) {
        if placements[id].section == 0 {
            placements[id] = placements[first];
        }
    }
    Ok(placements)
}

fn align_sections(config: &Config, sections: &mut [OutputSection]) {
    let template = sections.iter().filter(|section| is_thread_template(section.header.flags));
    let template_alignment = template.map(|section| section.header.alignment).max().unwrap_or(0);
    for header in sections.iter_mut().map(|section| &mut section.header) {
        let needed = match header.flags & abi::SECTION_TYPE {
            // Variables are found by offset from the template's start, which must suit the strictest of them.
            _ if is_thread_template(header.flags) => template_alignment,
            abi::S_THREAD_LOCAL_VARIABLES => 3,
            _ if config.encryptable && header.name == segments::LOG_STRINGS => {
                config.target.architecture.properties().page_size.ilog2() as u8
            }
            _ => 0,
        };
        let is_this =
            |given: &&(String, String, u8)| header.name == thinweld_macho::SectionName::new(&given.0, &given.1);
        let given = config.options.section_alignments.iter().rfind(is_this).map_or(0, |given| given.2);
        header.alignment = header.alignment.max(needed).max(given);
    }
}

impl<'data> Layout<'data> {
    /// Builds the table, and says whether it needs more room than it had.
    fn grow_unwind_table(
        &mut self,
        program: &Program,
        indirections: &Indirections,
        unwind: &unwind::Plan,
    ) -> Result<bool> {
        let Some(index) = self.sections.iter().position(|section| section.role == Role::UnwindInfo) else {
            return Ok(false);
        };
        self.unwind_info = unwind.build_table(program, indirections, self)?;
        let (size, needed) = (&mut self.sections[index].header.size, self.unwind_info.len() as u64);
        Ok(std::mem::replace(size, needed.max(*size)) < needed)
    }

    fn header_padding(&self, config: &Config) -> u64 {
        let names = self.dependencies.commands.len() as u64 + 1;
        let for_names = if config.options.pad_for_install_names { names * LONGEST_PATH } else { 0 };
        MINIMUM_HEADER_PADDING.max(config.options.header_padding).max(for_names)
    }

    fn assign_addresses(&mut self, config: &Config, header_size: u64) -> Result<()> {
        let page_size = config.target.architecture.properties().page_size;
        let mut names: Vec<&[u8]> = vec![b"__TEXT"];
        names.extend(self.sections.iter().map(|section| section.header.name.segment));
        names.push(b"__LINKEDIT");
        names.dedup();

        self.segments.clear();
        if config.page_zero_size != 0 {
            self.segments.push(Segment { name: b"__PAGEZERO", size: config.page_zero_size, ..Segment::default() });
        }
        let (mut address, mut file_offset) = (config.page_zero_size, 0);
        for name in names {
            if let Some(fixed) = config.options.image.segment_address(name) {
                ensure!(
                    fixed >= address,
                    "-segaddr: {} overlaps the segments that end at {address:#x}",
                    name.escape_ascii()
                );
                address = fixed;
            }
            let mut size = if name == b"__TEXT" { header_size } else { 0 };
            let mut file_size = size;
            let mut has_code = false;
            for section in self.sections.iter_mut().filter(|section| section.header.name.segment == name) {
                let header = &mut section.header;
                header.address = (address + size).next_multiple_of(1 << header.alignment);
                size = header.address - address + header.size;
                if !is_zero_fill(header.flags) {
                    header.file_offset = file_offset + header.address - address;
                    file_size = size;
                }
                has_code |= is_code(header.flags);
                self.role_addresses[section.role as usize] = header.address;
            }
            // Sections that are all empty still need an address inside their segment.
            let mut names = self.sections.iter().map(|section| section.header.name);
            let is_named_only = names.any(|own| own.segment == name && own.section == segments::BOUNDARY_SECTION);
            let least = u64::from(name != b"__LINKEDIT" && !is_named_only);
            let (size, file_size) =
                (size.max(least).next_multiple_of(page_size), file_size.next_multiple_of(page_size));
            let ([maximum_protection, protection], flags) = segments::protection(config, name, has_code);
            self.segments.push(Segment {
                name,
                address,
                size,
                file_offset,
                file_size,
                maximum_protection,
                protection,
                flags,
            });
            address += size;
            file_offset += file_size;
        }
        ensure!(file_offset < FILE_SIZE_LIMIT && address < ADDRESS_LIMIT, "the output is too large for Mach-O");
        let fits = config.fixup_chains || self.segments.len() <= CLASSIC_SEGMENT_LIMIT;
        ensure!(fits, "the output has too many segments for classic fixups; link with -fixup_chains");
        let template = self.sections.iter().find(|section| is_thread_template(section.header.flags));
        self.thread_template = template.map_or(0, |section| section.header.address);
        Ok(())
    }

    /// The section of an atom that is in the output.
    pub fn section_of(&self, atom: AtomId) -> Option<&OutputSection<'data>> {
        self.sections.get(usize::from(self.placements[atom].section).wrapping_sub(1))
    }

    /// Zero for what has no address in the image.
    #[inline]
    pub fn address(&self, value: Value) -> u64 {
        match value {
            Value::Atom(atom, offset) => self.section_of(atom).map_or(0, |section| {
                section.header.address.wrapping_add(self.placements[atom].offset).wrapping_add(offset)
            }),
            Value::Absolute(address) => address,
            Value::Header => self.base,
            Value::Undefined | Value::Import(_) => 0,
        }
    }

    pub fn address_of_role(&self, role: Role) -> u64 {
        self.role_addresses[role as usize]
    }

    pub fn got_address(&self, indirections: &Indirections, referent: Referent) -> u64 {
        let index = indirections.got.get_index_of(&referent).expect("the scan saw every use of the GOT");
        self.address_of_role(Role::Got) + 8 * index as u64
    }

    pub fn stub_address(&self, config: &Config, indirections: &Indirections, symbol: SymbolId) -> u64 {
        let index = indirections.stubs.get_index_of(&symbol).expect("the scan saw every call");
        self.address_of_role(Role::Stubs) + config.target.architecture.properties().stub_size * index as u64
    }
}
