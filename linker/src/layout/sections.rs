//! Which output sections there are, what goes in them, and their order.

use super::segments;
use crate::indirections::Indirections;
use crate::literals::AlignedAtom;
use crate::options::Config;
use crate::program::{Program, Unit};
use crate::strip::LiveAtoms;
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use indexmap::map::RawEntryApiV1;
use rayon::prelude::*;
use std::hash::BuildHasher;
use thinweld_macho::object_file::{is_code, is_thread_template, is_zero_fill};
use thinweld_macho::{SectionName, abi, header};

/// Symbols name their section in one byte.
const SECTION_LIMIT: usize = 255;
const CODE: u32 = abi::S_ATTR_PURE_INSTRUCTIONS | abi::S_ATTR_SOME_INSTRUCTIONS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Atoms,
    Stubs,
    StubHelpers,
    Got,
    LazyPointers,
    UnwindInfo,
}

pub struct OutputSection<'data> {
    pub header: header::Section<'data>,
    pub role: Role,
    pub atoms: Vec<AlignedAtom>,
    /// Some of the atoms are literals.
    pub has_literals: bool,
}

impl<'data> OutputSection<'data> {
    fn new(name: SectionName<'data>, role: Role, flags: u32, alignment: u8, size: u64) -> Self {
        let header = header::Section { name, size, alignment, flags, ..header::Section::default() };
        Self { header, role, atoms: Vec::new(), has_literals: false }
    }
}

/// Returns the sections in their final order. Those of atoms have no size yet, nor has the unwind table.
pub fn collect<'data>(
    program: &Program<'data>,
    live: &LiveAtoms,
    indirections: &Indirections,
    has_unwind_info: bool,
) -> Result<Vec<OutputSection<'data>>> {
    let mut sections = linker_sections(program.config, indirections, has_unwind_info);
    let mut by_name: IndexMap<SectionName, OutputSection, hashbrown::DefaultHashBuilder> = IndexMap::default();
    let lazy_state = program.binder_state;
    let is_kept = |id| if Some(id) == lazy_state { !indirections.lazy.is_empty() } else { live[id] };
    let contributions_of = |unit: &Unit<'data>| {
        let (mut kept, mut inputs) = (Vec::with_capacity(unit.object.atoms.len()), Vec::new());
        for input in &unit.object.sections {
            let start = kept.len();
            let atoms = input.atoms.clone().filter(|&index| is_kept(unit.atom_id(index)));
            kept.extend(atoms.map(|index| (unit.atom_id(index), unit.object.atoms[index as usize].alignment)));
            if kept.len() > start {
                let name = output_name(program.config, input.name);
                let hash = by_name.hasher().hash_one(name);
                inputs.push((name, hash, output_flags(input.flags), input.is_literals(), start..kept.len()));
            }
        }
        (kept, inputs)
    };
    let contributions: Vec<_> = program.units.par_iter().map(contributions_of).collect();
    for (unit, (kept, inputs)) in program.units.iter().zip(contributions) {
        for (name, hash, flags, is_literals, atoms) in inputs {
            let is_reserved = matches!(name.segment, b"__LINKEDIT" | b"__PAGEZERO");
            ensure!(!is_reserved, "{}: section {name} is in a segment that the linker makes", unit.name);
            let entry = by_name.raw_entry_mut_v1().from_key_hashed_nocheck(hash, &name);
            let (_, output) = entry.or_insert_with(|| (name, OutputSection::new(name, Role::Atoms, flags, 0, 0)));
            if (output.header.flags ^ flags) & abi::SECTION_TYPE != 0 {
                let can_mix = is_thread_template(flags) == is_thread_template(output.header.flags);
                ensure!(can_mix, "{}: section {name} is thread-local in some files only", unit.name);
                let kind = if is_thread_template(flags) { abi::S_THREAD_LOCAL_REGULAR } else { abi::S_REGULAR };
                output.header.flags = output.header.flags & !abi::SECTION_TYPE | kind;
            }
            output.header.flags |= flags & !abi::SECTION_TYPE;
            output.has_literals |= is_literals;
            output.atoms.extend_from_slice(&kept[atoms]);
        }
    }
    super::order::apply(program, by_name.values_mut());
    for &(boundary, is_end) in &program.section_boundaries {
        if let Some(section) = by_name.get_mut(&output_name(program.config, program.section_of(boundary).name)) {
            section.atoms.sort_by_key(|&(id, _)| (id == boundary) == is_end);
        }
    }
    sections.extend(by_name.into_values());
    if !program.segment_boundaries.is_empty() {
        segments::drop_boundary_sections(&mut sections);
    }
    ensure!(sections.len() <= SECTION_LIMIT, "the output would have more than {SECTION_LIMIT} sections");

    let mut segments = vec![&b"__TEXT"[..], b"__DATA_CONST", b"__DATA"];
    segments.extend(sections.iter().map(|section| section.header.name.segment));
    sections.sort_by_cached_key(|section| {
        let segment = section.header.name.segment;
        let fixed_address = program.config.options.image.segment_address(segment).filter(|_| segment != b"__TEXT");
        let is_unencrypted = program.config.encryptable && section.header.name == segments::LOG_STRINGS;
        (fixed_address, segments.iter().position(|&name| name == segment), is_unencrypted, rank(section))
    });
    Ok(sections)
}

fn linker_sections<'data>(
    config: &'data Config,
    indirections: &Indirections,
    has_unwind_info: bool,
) -> Vec<OutputSection<'data>> {
    let properties = config.target.architecture.properties();
    let [stubs, got, lazy] =
        [indirections.stubs.len(), indirections.got.len(), indirections.lazy.len()].map(|n| n as u64);
    let section = |segment, name, role, flags, alignment, size| {
        OutputSection::new(output_name(config, SectionName::new(segment, name)), role, flags, alignment, size)
    };
    let helpers = properties.stub_helper_header_size * lazy.min(1) + properties.stub_helper_size * lazy;
    let mut sections = vec![
        section("__TEXT", "__stubs", Role::Stubs, abi::S_SYMBOL_STUBS | CODE, 2, properties.stub_size * stubs),
        section("__DATA", "__got", Role::Got, abi::S_NON_LAZY_SYMBOL_POINTERS, 3, 8 * got),
        section("__DATA", "__la_symbol_ptr", Role::LazyPointers, abi::S_LAZY_SYMBOL_POINTERS, 3, 8 * lazy),
        section("__TEXT", "__stub_helper", Role::StubHelpers, CODE, 2, helpers),
    ];
    // The indirect symbol table lists the stubs, the GOT and the lazy pointers, in that order.
    sections[0].header.stub_size = properties.stub_size as u32;
    sections[1].header.first_indirect = stubs as u32;
    sections[2].header.first_indirect = (stubs + got) as u32;
    sections.retain(|section| section.header.size != 0);
    sections
        .extend(has_unwind_info.then(|| section("__TEXT", "__unwind_info", Role::UnwindInfo, abi::S_REGULAR, 2, 0)));
    sections
}

/// A rename may name a section as the objects do, or as the output otherwise would.
pub fn output_name<'data>(config: &'data Config, name: SectionName<'data>) -> SectionName<'data> {
    let (renames, usual) = (&config.options.image, usual_name(config, name));
    let name = renames.renamed_section(name).or_else(|| renames.renamed_section(usual)).unwrap_or(usual);
    SectionName { segment: renames.renamed_segment(name.segment).unwrap_or(name.segment), ..name }
}

fn usual_name<'data>(config: &Config, name: SectionName<'data>) -> SectionName<'data> {
    let section: &[u8] = match (name.segment, name.section) {
        (b"__TEXT", b"__StaticInit" | b"__textcoal_nt") => b"__text",
        (b"__TEXT" | b"__DATA", b"__const_coal") => b"__const",
        (b"__TEXT", b"__literal4" | b"__literal8" | b"__literal16") => b"__const",
        (b"__DATA", b"__datacoal_nt") => b"__data",
        (_, section) => section,
    };
    // Only the loader writes these.
    let is_constant =
        matches!(section, b"__got" | b"__const" | b"__cfstring" | b"__mod_init_func" | b"__mod_term_func")
            || matches!(section, b"__objc_classlist" | b"__objc_nlclslist" | b"__objc_catlist" | b"__objc_nlcatlist")
            || matches!(section, b"__objc_protolist" | b"__objc_imageinfo");
    let moves = config.data_const && is_constant && name.segment == b"__DATA";
    SectionName { segment: if moves { b"__DATA_CONST" } else { name.segment }, section }
}

fn output_flags(flags: u32) -> u32 {
    // Tables of the indirect symbol table are ordinary data when an object brings them.
    let kind = match flags & abi::SECTION_TYPE {
        abi::S_COALESCED | abi::S_NON_LAZY_SYMBOL_POINTERS | abi::S_LAZY_SYMBOL_POINTERS => abi::S_REGULAR,
        abi::S_SYMBOL_STUBS | abi::S_THREAD_LOCAL_VARIABLE_POINTERS => abi::S_REGULAR,
        abi::S_4BYTE_LITERALS | abi::S_8BYTE_LITERALS | abi::S_16BYTE_LITERALS => abi::S_REGULAR,
        kind => kind,
    };
    kind | flags & (CODE | abi::S_ATTR_NO_DEAD_STRIP)
}

/// The order within a segment. Code and stubs stay together so that branches are short. The thread-local template
/// must be in one piece, and what has no bytes in the file must come last.
fn rank(section: &OutputSection) -> u8 {
    let header::Section { name, flags, .. } = section.header;
    match section.role {
        Role::Atoms if name.section == b"__text" => 0,
        Role::Atoms if is_thread_template(flags) => 8 + u8::from(is_zero_fill(flags)),
        Role::Atoms if is_zero_fill(flags) => 10,
        Role::Atoms if is_code(flags) => 1,
        Role::Stubs | Role::Got | Role::LazyPointers => 2,
        Role::StubHelpers => 3,
        Role::Atoms if name.section == b"__eh_frame" => 6,
        Role::Atoms if flags & abi::SECTION_TYPE == abi::S_THREAD_LOCAL_VARIABLES => 7,
        Role::Atoms => 4,
        Role::UnwindInfo => 5,
    }
}
