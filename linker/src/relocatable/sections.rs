//! The sections of a joined object, with their relocations.

use super::symbols::Table;
use crate::input::first_error;
use crate::program::{AtomId, Program, Referent, Unit, Value};
use crate::strip::LiveAtoms;
use anyhow::{Context, Result, ensure};
use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use rayon::prelude::*;
use std::ops::Range;
use thinweld_macho::architecture::RawRelocation;
use thinweld_macho::object_file::{Place, RelocationKind, UnwindEntry, is_zero_fill};
use thinweld_macho::{Append, SectionName, abi, header};

const COMPACT_UNWIND: SectionName = SectionName::new("__LD", "__compact_unwind");
const ATOMS_PER_TASK: usize = 512;
const COMPACT_ENTRY_SIZE: u64 = 32;

pub struct Section<'data> {
    pub header: header::Section<'data>,
    pub atoms: Vec<AtomId>,
    /// Both in consecutive parts.
    pub data: Vec<Vec<u8>>,
    pub relocations: Vec<Vec<u8>>,
}

pub struct Sections<'data> {
    pub all: Vec<Section<'data>>,
    /// Each atom's section, counted from 1, and address.
    places: SecondaryMap<AtomId, (u8, u64)>,
}

impl<'data> Section<'data> {
    fn new(name: SectionName<'data>, flags: u32) -> Self {
        let header = header::Section { name, flags, ..header::Section::default() };
        Self { header, atoms: Vec::new(), data: Vec::new(), relocations: Vec::new() }
    }
}

fn unwind_entries<'link>(
    program: &'link Program,
    is_live: impl Fn(AtomId) -> bool,
) -> impl Iterator<Item = (&'link Unit<'link>, &'link UnwindEntry)> {
    let all = program.units.iter().flat_map(|unit| unit.object.unwind.iter().map(move |entry| (unit, entry)));
    all.filter(move |(unit, entry)| {
        (entry.encoding != 0 || entry.needs_fde) && is_live(unit.atom_id(entry.function.atom))
    })
}

impl<'data> Sections<'data> {
    pub fn place(program: &Program<'data>, live: &LiveAtoms) -> Result<Self> {
        let mut by_name: IndexMap<SectionName, Section> = IndexMap::new();
        for unit in &program.units {
            for input in &unit.object.sections {
                let atoms: Vec<AtomId> =
                    input.atoms.clone().map(|index| unit.atom_id(index)).filter(|&id| live[id]).collect();
                if atoms.is_empty() {
                    continue;
                }
                let output = by_name.entry(input.name).or_insert_with(|| Section::new(input.name, input.flags));
                let flags = &mut output.header.flags;
                if (*flags ^ input.flags) & abi::SECTION_TYPE != 0 {
                    *flags &= !abi::SECTION_TYPE;
                }
                *flags |= input.flags & !abi::SECTION_TYPE;
                output.header.alignment = output.header.alignment.max(input.alignment);
                output.atoms.extend(atoms);
            }
        }
        let mut all: Vec<Section> = by_name.into_values().collect();
        let unwind_count = unwind_entries(program, |id| live[id]).count() as u64;
        if unwind_count != 0 {
            let mut table = Section::new(COMPACT_UNWIND, abi::S_ATTR_DEBUG);
            (table.header.size, table.header.alignment) = (COMPACT_ENTRY_SIZE * unwind_count, 3);
            all.push(table);
        }
        ensure!(all.len() <= usize::from(abi::MAX_SECT), "the output would have more than {} sections", abi::MAX_SECT);
        all.sort_by_key(|section| (is_zero_fill(section.header.flags), section.header.name.section != b"__text"));

        let mut places = SecondaryMap::new();
        let mut end = 0u64;
        for (number, Section { header, atoms, .. }) in (1..=abi::MAX_SECT).zip(&mut all) {
            header.address = end.next_multiple_of(1 << header.alignment);
            end = header.address + header.size;
            for &id in atoms.iter() {
                let atom = program.atom(id).1;
                places[id] = (number, end.next_multiple_of(1 << atom.alignment));
                end = places[id].1 + atom.size;
                let limit = if is_zero_fill(header.flags) { 1 << 47 } else { i32::MAX as u64 };
                ensure!(end < limit, "section {} is too large", header.name);
            }
            header.size = end - header.address;
        }
        Ok(Self { all, places })
    }

    /// The section's number and the address of an atom that is in the output.
    pub fn locate(&self, atom: AtomId) -> Option<(u8, u64)> {
        Some(self.places[atom]).filter(|&(section, _)| section != 0)
    }

    pub fn fill(&mut self, program: &Program, symbols: &Table) -> Result<()> {
        let encode = |section: &Section, start: u64, (mut data, relocations): (Vec<u8>, Vec<RawRelocation>)| {
            let mut table = Vec::with_capacity(8 * relocations.len());
            // Assemblers list them backwards, but keep the two halves of a subtraction in order.
            for raw in relocations.chunk_by(|first, _| first.kind == RelocationKind::Subtrahend).rev().flatten() {
                let field = &mut data[(u64::from(raw.offset) - start) as usize..];
                let result = program.config.target.architecture.write_relocation(raw, field, &mut table);
                result.with_context(|| format!("in section {}", section.header.name))?;
            }
            Ok((data, table))
        };
        let contents = |section: &Section| {
            let header = &section.header;
            let part = |(number, atoms): (usize, &[AtomId])| {
                let offset = |part: usize| {
                    section
                        .atoms
                        .get(part * ATOMS_PER_TASK)
                        .map_or(header.size, |&id| self.places[id].1 - header.address)
                };
                let range = offset(number)..offset(number + 1);
                encode(section, range.start, self.atoms(program, symbols, (header.address, range), atoms)?)
            };
            match header {
                _ if is_zero_fill(header.flags) => Ok(Vec::new()),
                _ if header.name == COMPACT_UNWIND => {
                    Ok(vec![encode(section, 0, self.compact_unwind(program, symbols))?])
                }
                _ => first_error(section.atoms.par_chunks(ATOMS_PER_TASK).enumerate().map(part)),
            }
        };
        let filled = first_error(self.all.par_iter().map(contents))?;
        for (section, parts) in self.all.iter_mut().zip(filled) {
            (section.data, section.relocations) = parts.into_iter().unzip();
            section.relocations.reverse();
        }
        Ok(())
    }

    fn address(&self, referent: Referent, addend: i64) -> u64 {
        let Referent::Local(Value::Atom(atom, offset)) = referent else { unreachable!("an FDE names atoms") };
        self.places[atom].1.wrapping_add(offset).wrapping_add_signed(addend)
    }

    /// `range` is the part of the section at `address` that the atoms fill.
    fn atoms(
        &self,
        program: &Program,
        symbols: &Table,
        (address, range): (u64, Range<u64>),
        atoms: &[AtomId],
    ) -> Result<(Vec<u8>, Vec<RawRelocation>)> {
        let mut data = vec![0; (range.end - range.start) as usize];
        let mut relocations = Vec::new();
        for &id in atoms {
            let (unit, atom) = program.atom(id);
            let start = (self.places[id].1 - address - range.start) as usize;
            let bytes = unit.object.data_of(atom);
            data[start..][..bytes.len()].copy_from_slice(bytes);
            let is_frame = unit.object.section_of(atom).is_eh_frame();
            for fields in unit.object.relocations_of(atom).chunk_by(|first, _| first.kind == RelocationKind::Subtrahend)
            {
                let (offset, size) = (start + fields[0].offset as usize, fields[0].size);
                if let (true, [subtrahend, minuend]) = (is_frame, fields) {
                    // Linkers find these pointers by parsing the records.
                    let [from, to] = [subtrahend, minuend].map(|r| self.address(unit.referent(r.target), r.addend));
                    data[offset..][..size.into()].copy_from_slice(&to.wrapping_sub(from).to_le_bytes()[..size.into()]);
                    continue;
                }
                let mut subtracted = 0;
                for relocation in fields {
                    let index = symbols.index_of(unit, relocation.target);
                    let index = index.with_context(|| {
                        format!("{} refers to nothing", program.describe(id, relocation.offset.into()))
                    })?;
                    // The field holds one addend for both halves.
                    let mut addend = relocation.addend.wrapping_sub(subtracted);
                    if relocation.kind == RelocationKind::Subtrahend {
                        subtracted = std::mem::take(&mut addend);
                    }
                    let (kind, form) = (relocation.kind, relocation.form);
                    relocations.push(RawRelocation {
                        offset: (range.start + offset as u64) as u32,
                        kind,
                        form,
                        size,
                        external: true,
                        index,
                        addend,
                    });
                }
            }
        }
        Ok((data, relocations))
    }

    fn compact_unwind(&self, program: &Program, symbols: &Table) -> (Vec<u8>, Vec<RawRelocation>) {
        let (mut data, mut relocations) = (Vec::new(), Vec::new());
        for (unit, entry) in unwind_entries(program, |id| self.locate(id).is_some()) {
            let start = data.len() as u32;
            let dwarf_mode = program.config.target.architecture.properties().unwind_dwarf_mode;
            data.put_u32s(&[0, 0, entry.length, if entry.needs_fde { dwarf_mode } else { entry.encoding }, 0, 0, 0, 0]);
            // By section, since the entry describes this copy of a weak function.
            let by_section = |place: Place| {
                let (section, address) = self.places[unit.atom_id(place.atom)];
                (false, u32::from(section), address + place.offset)
            };
            let personality =
                entry.personality.and_then(|(target, offset)| Some((true, symbols.index_of(unit, target)?, offset)));
            for (offset, target) in
                [(0, Some(by_section(entry.function))), (16, personality), (24, entry.lsda.map(by_section))]
            {
                relocations.extend(target.map(|(external, index, addend)| RawRelocation {
                    offset: start + offset,
                    kind: RelocationKind::Pointer,
                    form: 0,
                    size: 8,
                    external,
                    index,
                    addend: addend as i64,
                }));
            }
        }
        (data, relocations)
    }
}
