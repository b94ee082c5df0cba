//! What options and special symbols say about segments: protections, boundaries and the encrypted range.

use super::sections::OutputSection;
use super::{Layout, Placement};
use crate::options::Config;
use crate::program::{AtomId, Program};
use thinweld_macho::header::Extent;
use thinweld_macho::{SectionName, abi};

/// Holds the atoms of `segment$start$` and `segment$end$`. It is kept only if its segment has nothing else.
pub const BOUNDARY_SECTION: &[u8] = b"__boundary";

/// The system's log reader takes format strings from the file, so they are left out of the encrypted range.
pub const LOG_STRINGS: SectionName = SectionName::new("__TEXT", "__oslogstring");

/// The maximum and initial protection of a segment, and its flags.
pub fn protection(config: &Config, name: &[u8], has_code: bool) -> ([u32; 2], u32) {
    const WRITABLE: u32 = abi::VM_PROT_READ | abi::VM_PROT_WRITE;
    let usual = match name {
        b"__LINKEDIT" => abi::VM_PROT_READ,
        b"__DATA" | b"__DATA_CONST" => WRITABLE,
        _ if name == b"__TEXT" || has_code => abi::VM_PROT_READ | abi::VM_PROT_EXECUTE,
        _ => WRITABLE,
    };
    let protection = config.options.image.segment_protection(name).unwrap_or([usual; 2]);
    (protection, if name == b"__DATA_CONST" { abi::SG_READ_ONLY } else { 0 })
}

pub fn drop_boundary_sections(sections: &mut Vec<OutputSection>) {
    let names: Vec<SectionName> = sections.iter().map(|section| section.header.name).collect();
    let has_other = |own: SectionName| names.iter().any(|&name| name.segment == own.segment && name != own);
    let is_spare = |name: SectionName| name.section == BOUNDARY_SECTION && has_other(name);
    sections.retain(|section| !is_spare(section.header.name) || section.atoms.is_empty());
}

impl Layout<'_> {
    /// A boundary is placed from the nearest section of its segment, which it may lie outside of.
    pub(super) fn place_segment_boundaries(&mut self, program: &Program) {
        for &(atom, is_end) in &program.segment_boundaries {
            if let Some(placement) = self.boundary(program, atom, is_end) {
                self.placements[atom] = placement;
            }
        }
    }

    fn boundary(&self, program: &Program, atom: AtomId, is_end: bool) -> Option<Placement> {
        let name = super::sections::output_name(program.config, program.section_of(atom).name).segment;
        let segment = self.segments.iter().find(|segment| segment.name == name)?;
        let mut sections = self.sections.iter().enumerate().filter(|(_, section)| section.header.name.segment == name);
        let (index, section) = if is_end { sections.next_back() } else { sections.next() }?;
        let address = segment.address + if is_end { segment.size } else { 0 };
        Some(Placement { section: index as u8 + 1, offset: address.wrapping_sub(section.header.address) })
    }

    /// The pages of `__TEXT` that the App Store encrypts: all but those of the header and the log's strings.
    pub fn encrypted_range(&self, page_size: u64) -> Extent {
        let headers = self.sections.iter().map(|section| &section.header);
        let ends = headers.filter(|header| header.name.segment == b"__TEXT" && header.name != LOG_STRINGS);
        let ends = || ends.clone().flat_map(|header| [header.file_offset, header.file_offset + header.size]);
        let start = ends().min().unwrap_or(0) / page_size * page_size;
        [start as u32, (ends().max().unwrap_or(0).next_multiple_of(page_size) - start) as u32]
    }
}
