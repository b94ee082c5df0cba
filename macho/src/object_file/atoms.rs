//! Cuts sections into atoms, and gives each atom its relocations.

use super::reader::RawSymbol;
use super::{Atom, Object, Place, Relocation, RelocationKind, RelocationTarget, Section, SymbolKind};
use crate::abi;
use crate::architecture::RawRelocation;
use crate::bytes::read_u32;
use anyhow::{Context, Result, bail, ensure};
use object::LittleEndian as LE;
use object::read::macho::Nlist;

impl<'data> Object<'data> {
    pub(super) fn cut_into_atoms(&mut self, symbols: &[RawSymbol], strings: &[u8]) -> Result<()> {
        let mut labels = vec![Vec::new(); self.sections.len()];
        for symbol in symbols.iter().filter(|_| self.subsections_via_symbols) {
            let starts_atom = symbol.n_type & (abi::N_STAB | abi::N_TYPE) == abi::N_SECT
                && symbol.n_desc(LE) & abi::N_ALT_ENTRY == 0
                && (symbol.n_type & abi::N_EXT != 0 || strings.get(symbol.n_strx(LE) as usize) != Some(&b'L'));
            let index = usize::from(symbol.n_sect).wrapping_sub(1);
            if let Some(section) = self.sections.get(index).filter(|_| starts_atom) {
                labels[index].push(symbol.n_value(LE).wrapping_sub(section.address).min(section.size));
            }
        }
        for (section, labels) in self.sections.iter().zip(&mut labels) {
            let starts = (!is_for_tools(section)).then(|| atom_starts(section, std::mem::take(labels))).transpose();
            *labels = starts.with_context(|| format!("in section {}", section.name))?.unwrap_or_default();
        }
        self.atoms.reserve_exact(labels.iter().map(Vec::len).sum());
        for (index, (section, starts)) in self.sections.iter_mut().zip(labels).enumerate() {
            let first = self.atoms.len() as u32;
            self.atoms.extend(starts.iter().enumerate().map(|(position, &offset)| Atom {
                section: index as u32,
                alignment: section.alignment.min(offset.trailing_zeros() as u8),
                offset,
                size: starts.get(position + 1).unwrap_or(&section.size) - offset,
                relocations: 0..0,
                unwind: 0..0,
            }));
            section.atoms = first..self.atoms.len() as u32;
        }
        Ok(())
    }

    /// Symbols and relocations count sections from 1.
    pub(super) fn section_numbered(&self, number: u32) -> Option<&Section<'data>> {
        self.sections.get((number as usize).wrapping_sub(1))
    }

    /// An address outside the section is taken as an offset from its nearest atom.
    pub(super) fn place_in(&self, section: &Section, address: u64) -> Place {
        let atoms = &self.atoms[section.atoms.start as usize..section.atoms.end as usize];
        let offset = address.wrapping_sub(section.address);
        let index = atoms.partition_point(|atom| atom.offset as i64 <= offset as i64).saturating_sub(1);
        Place { atom: section.atoms.start + index as u32, offset: offset.wrapping_sub(atoms[index].offset) }
    }

    pub(super) fn place_of_address(&self, address: u64) -> Result<Place> {
        let sections = || self.sections.iter().filter(|section| !section.atoms.is_empty());
        // An empty function at the end of a section has the address just past it.
        let section = (sections().find(|section| address.wrapping_sub(section.address) < section.size))
            .or_else(|| sections().find(|section| address == section.address + section.size));
        Ok(self.place_in(section.with_context(|| format!("address {address:#x} is in no section"))?, address))
    }

    /// What a relocation refers to, and the addend from there.
    #[inline]
    pub(super) fn target_of(&self, raw: &RawRelocation) -> Result<(RelocationTarget, i64)> {
        if raw.external {
            let symbol = self.symbols.get(raw.index as usize);
            let usable = symbol.is_some_and(|symbol| !matches!(symbol.kind, SymbolKind::Ignored));
            ensure!(usable, "the relocation at {:#x} names an invalid symbol", raw.offset);
            return Ok((RelocationTarget::Symbol(raw.index), raw.addend));
        }
        let section = self.section_numbered(raw.index).filter(|section| !section.atoms.is_empty());
        let section =
            section.with_context(|| format!("the relocation at {:#x} names an invalid section", raw.offset))?;
        let place = self.place_in(section, raw.addend as u64);
        Ok((RelocationTarget::Atom(place.atom), place.offset as i64))
    }

    /// `relocations` are in order of offset.
    pub(super) fn attach_relocations(&mut self, section: usize, relocations: &[RawRelocation]) -> Result<()> {
        let mut pending = relocations.iter().copied().peekable();
        for index in self.sections[section].atoms.clone() {
            let Atom { offset: start, size, .. } = self.atoms[index as usize];
            let first = self.relocations.len() as u32;
            while let Some(mut raw) = pending.next_if(|raw| u64::from(raw.offset) < start + size) {
                let fits = u64::from(raw.offset) + u64::from(raw.size) <= start + size;
                ensure!(fits, "the relocation at {:#x} straddles two symbols", raw.offset);
                if raw.kind == RelocationKind::Subtrahend {
                    let is_pair = |next: &RawRelocation| {
                        (next.kind, next.offset, next.size) == (RelocationKind::Pointer, raw.offset, raw.size)
                    };
                    let Some(mut minuend) = pending.next_if(is_pair) else {
                        bail!("the subtraction at {:#x} has no second half", raw.offset);
                    };
                    // The field holds one addend for both. A subtracted section's address is part of it, and the
                    // label meant is in this atom if it is in this section.
                    raw.addend = 0;
                    if let Some(subtracted) = self.section_numbered(raw.index).filter(|_| !raw.external) {
                        let offset = if raw.index as usize == section + 1 { start } else { 0 };
                        raw.addend = (subtracted.address + offset) as i64;
                        minuend.addend = minuend.addend.wrapping_add(raw.addend);
                    }
                    self.push_relocation(&raw, start)?;
                    raw = minuend;
                }
                self.push_relocation(&raw, start)?;
            }
            self.atoms[index as usize].relocations = first..self.relocations.len() as u32;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn push_relocation(&mut self, raw: &RawRelocation, atom_offset: u64) -> Result<()> {
        let (target, addend) = self.target_of(raw)?;
        let offset = raw.offset - atom_offset as u32;
        self.relocations.push(Relocation { offset, kind: raw.kind, form: raw.form, size: raw.size, target, addend });
        Ok(())
    }
}

/// Sections that the linker or a debugger reads, and that are not copied.
fn is_for_tools(section: &Section) -> bool {
    section.flags & abi::S_ATTR_DEBUG != 0
        || matches!(section.name.segment, b"__DWARF" | b"__LLVM" | b"__LD")
        || matches!(section.name.section, b"__llvm_addrsig" | b"__objc_imageinfo")
}

/// The offsets at which a section's atoms start, ascending from 0.
fn atom_starts(section: &Section, mut labels: Vec<u64>) -> Result<Vec<u64>> {
    let record_size = match (section.kind(), section.name.section) {
        _ if section.data.is_empty() => None,
        (abi::S_CSTRING_LITERALS, _) => {
            ensure!(section.data.ends_with(&[0]), "the last string has no terminator");
            let ends = memchr::memchr_iter(0, &section.data[..section.data.len() - 1]);
            return Ok([0].into_iter().chain(ends.map(|end| end as u64 + 1)).collect());
        }
        _ if section.is_eh_frame() => return frame_starts(section.data),
        (abi::S_4BYTE_LITERALS, _) => Some(4),
        (abi::S_8BYTE_LITERALS | abi::S_LITERAL_POINTERS, _) | (_, b"__objc_classrefs") => Some(8),
        (abi::S_16BYTE_LITERALS, _) => Some(16),
        (_, b"__cfstring") => Some(32),
        _ => None,
    };
    if let Some(size) = record_size {
        ensure!(section.size.is_multiple_of(size), "the size is not a multiple of {size}");
        return Ok((0..section.size).step_by(size as usize).collect());
    }
    labels.push(0);
    labels.sort_unstable();
    labels.dedup();
    Ok(labels)
}

fn frame_starts(data: &[u8]) -> Result<Vec<u64>> {
    let mut starts = Vec::new();
    let mut offset = 0;
    while offset < data.len() {
        starts.push(offset as u64);
        offset += 4 + read_u32(data, offset)? as usize;
    }
    ensure!(offset == data.len(), "the last record runs past the end");
    Ok(starts)
}
