//! Reads `__compact_unwind` and `__eh_frame` into one entry per function.
//!
//! Each record of `__eh_frame` is an atom. Assemblers leave most of their pointers without relocations, so those are
//! made here; from then on the records are stripped, moved and written like any other data.

use super::reader::RawSymbol;
use super::{Object, Place, Relocation, RelocationKind, RelocationTarget, SymbolKind, UnwindEntry, is_code};
use crate::abi;
use crate::architecture::{Architecture, RawRelocation};
use crate::bytes::{read_signed, read_u32};
use crate::unwind_info::MODE_MASK;
use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;
use object::LittleEndian as LE;
use object::read::Bytes;

const COMPACT_ENTRY_SIZE: usize = 32;
const POINTER_OMITTED: u8 = 0xff;

/// What a CIE says about the FDEs that use it.
#[derive(Clone, Copy, Default)]
struct FrameFormat {
    has_augmentation: bool,
    function_encoding: u8,
    lsda_encoding: Option<u8>,
}

/// A section's bytes with its relocations, in order of offset.
struct Fields<'a> {
    data: &'a [u8],
    relocations: &'a [RawRelocation],
    symbols: &'a [RawSymbol],
}

impl Fields<'_> {
    fn relocations_in(&self, start: usize, end: usize) -> &[RawRelocation] {
        let before = |offset| self.relocations.partition_point(|raw| (raw.offset as usize) < offset);
        &self.relocations[before(start)..before(end)]
    }

    /// The value of a field at the object's own addresses. Unwind data describes this object's copy of a function,
    /// whichever copy its symbol resolves to.
    fn evaluate(&self, offset: usize, size: usize) -> Result<u64> {
        let mut value = read_signed(self.data, offset, size)? as u64;
        for raw in self.relocations_in(offset, offset + 1).iter().filter(|raw| raw.external) {
            let symbol = self.symbols.get(raw.index as usize).filter(|s| s.n_type & abi::N_TYPE == abi::N_SECT);
            let address = symbol.context("an entry describes a symbol of another file")?.n_value.get(LE);
            let subtracts = raw.kind == RelocationKind::Subtrahend;
            value = if subtracts { value.wrapping_sub(address) } else { value.wrapping_add(address) };
        }
        Ok(value)
    }
}

impl Object<'_> {
    pub(super) fn read_compact_unwind(
        &self,
        section: usize,
        relocations: &[RawRelocation],
        symbols: &[RawSymbol],
    ) -> Result<Vec<UnwindEntry>> {
        let data = self.sections[section].data;
        let (mut entries, mut rest) = (Vec::with_capacity(data.len() / COMPACT_ENTRY_SIZE), relocations);
        for start in (0..data.len()).step_by(COMPACT_ENTRY_SIZE) {
            let count = rest.iter().take_while(|raw| (raw.offset as usize) < start + COMPACT_ENTRY_SIZE).count();
            let fields = Fields { data, relocations: rest.split_off(..count).unwrap_or_default(), symbols };
            let personality = fields.relocations_in(start + 16, start + 24).first().map(|raw| self.target_of(raw));
            let has_lsda = !fields.relocations_in(start + 24, start + 32).is_empty();
            // Functions are listed in order, so there is rarely a need to search.
            let address = fields.evaluate(start, 8)?;
            let next = Place { atom: entries.last().map_or(0, |last: &UnwindEntry| last.function.atom + 1), offset: 0 };
            let is_next = self.atoms.get(next.atom as usize).is_some_and(|atom| atom.size != 0)
                && self.address_of(next) == address;
            entries.push(UnwindEntry {
                function: if is_next { next } else { self.place_of_address(address)? },
                length: read_u32(data, start + 8)?,
                encoding: read_u32(data, start + 12)?,
                personality: personality.transpose()?.map(|(target, offset)| (target, offset as u64)),
                lsda: has_lsda.then(|| self.place_of_address(fields.evaluate(start + 24, 8)?)).transpose()?,
                fde: None,
                needs_fde: false,
            });
        }
        Ok(entries)
    }

    /// Gives the records their relocations, and returns an entry for each FDE. Those of the functions in `compact`, which
    /// is sorted, are passed over if no link could need them.
    pub(super) fn read_eh_frame(
        &mut self,
        section: usize,
        relocations: &[RawRelocation],
        symbols: &[RawSymbol],
        (compact, architecture): (&[UnwindEntry], &dyn Architecture),
    ) -> Result<Vec<UnwindEntry>> {
        let fields = Fields { data: self.sections[section].data, relocations, symbols };
        // A symbol may keep a record alive by itself.
        let is_named = |(raw, symbol): (&RawSymbol, &super::Symbol)| {
            usize::from(raw.n_sect) == section + 1 && !symbol.is_temporary()
        };
        let mut compact = if symbols.iter().zip(&self.symbols).any(is_named) { &[] } else { compact };
        let mut formats = HashMap::new();
        let mut entries = Vec::new();
        for atom in self.sections[section].atoms.clone() {
            let record = self.data_of(&self.atoms[atom as usize]);
            let start = self.atoms[atom as usize].offset as usize;
            if record.len() <= 4 {
                continue;
            }
            let first = self.relocations.len() as u32;
            let distance_to_cie = read_u32(record, 4)? as usize;
            if distance_to_cie == 0 {
                let format = read_cie(record).ok().context("a CIE is malformed or of an unknown kind")?;
                formats.insert(start, (atom, format));
                for personality in fields.relocations_in(start, start + record.len()) {
                    let fits = personality.offset as usize + usize::from(personality.size) <= start + record.len();
                    ensure!(fits && personality.kind == RelocationKind::Got, "a personality is not given by GOT slot");
                    self.push_relocation(personality, start as u64)?;
                }
            } else {
                let cie = formats.get(&(start + 4).wrapping_sub(distance_to_cie));
                let &(cie, format) = cie.context("an FDE has no CIE")?;
                // Both tables list the functions in one order.
                let function = self.follow_pointer(atom, 8, format.function_encoding, &fields)?;
                while compact.first().is_some_and(|entry| self.address_of(entry.function) < function) {
                    compact = &compact[1..];
                }
                if compact
                    .first()
                    .is_some_and(|it| self.address_of(it.function) == function && it.suffices(architecture))
                {
                    continue;
                }
                self.push_difference(4, 4, Place { atom, offset: 4 }, Place { atom: cie, offset: 0 });
                entries.push(self.read_fde(atom, format, &fields)?);
            }
            // The unwinder walks from one record to the next, so nothing may come between them.
            self.atoms[atom as usize].alignment = 0;
            self.atoms[atom as usize].relocations = first..self.relocations.len() as u32;
        }
        Ok(entries)
    }

    fn read_fde(&mut self, atom: u32, format: FrameFormat, fields: &Fields) -> Result<UnwindEntry> {
        let record = self.data_of(&self.atoms[atom as usize]);
        let size = pointer_size(format.function_encoding)?;
        let length = read_signed(record, 8 + size, size)? as u32;
        let function = self.relocate_pointer(atom, 8, format.function_encoding, fields)?;
        if let Some(encoding) = format.lsda_encoding.filter(|_| format.has_augmentation) {
            let mut rest = Bytes(&record[8 + 2 * size..]);
            rest.read_uleb128().ok().context("an FDE is truncated")?;
            let offset = record.len() - rest.len();
            let start = self.atoms[atom as usize].offset as usize + offset;
            let is_null = read_signed(record, offset, pointer_size(encoding)?)? == 0;
            if !is_null || !fields.relocations_in(start, start + 1).is_empty() {
                self.relocate_pointer(atom, offset, encoding, fields)?;
            }
        }
        Ok(UnwindEntry { length, fde: Some(atom), ..UnwindEntry::none(function) })
    }

    fn address_of(&self, place: Place) -> u64 {
        let atom = &self.atoms[place.atom as usize];
        (self.section_of(atom).address + atom.offset).wrapping_add(place.offset)
    }

    /// The address that a self-relative pointer leads to.
    fn follow_pointer(&self, atom: u32, offset: usize, encoding: u8, fields: &Fields) -> Result<u64> {
        ensure!(encoding & 0xf0 == 0x10, "pointer encoding {encoding:#x} is not relative to its field");
        let distance = fields.evaluate(self.atoms[atom as usize].offset as usize + offset, pointer_size(encoding)?)?;
        Ok(self.address_of(Place { atom, offset: offset as u64 }).wrapping_add(distance))
    }

    /// Makes the relocation that keeps such a pointer right.
    fn relocate_pointer(&mut self, atom: u32, offset: usize, encoding: u8, fields: &Fields) -> Result<Place> {
        let place = self.place_of_address(self.follow_pointer(atom, offset, encoding, fields)?)?;
        self.push_difference(
            offset as u32,
            pointer_size(encoding)? as u8,
            place,
            Place { atom, offset: offset as u64 },
        );
        Ok(place)
    }

    fn push_difference(&mut self, offset: u32, size: u8, minuend: Place, subtrahend: Place) {
        for (kind, place) in [(RelocationKind::Subtrahend, subtrahend), (RelocationKind::Pointer, minuend)] {
            let target = RelocationTarget::Atom(place.atom);
            self.relocations.push(Relocation { offset, kind, form: 0, size, target, addend: place.offset as i64 });
        }
    }

    /// Joins the two descriptions of each function, and covers the functions that have neither.
    pub(super) fn attach_unwind(&mut self, mut entries: Vec<UnwindEntry>, frames: Vec<UnwindEntry>, dwarf_mode: u32) {
        entries.extend(frames);
        let mut is_covered = vec![false; self.atoms.len()];
        entries.iter().for_each(|entry| is_covered[entry.function.atom as usize] |= entry.function.offset == 0);
        let code = self.sections.iter().filter(|section| is_code(section.flags));
        let starts = code.flat_map(|section| section.atoms.clone()).map(|atom| Place { atom, offset: 0 });
        let bare: Vec<Place> = starts.filter(|start| !is_covered[start.atom as usize]).collect();
        entries.reserve_exact(bare.len());
        entries.extend(bare.into_iter().map(UnwindEntry::none));
        for symbol in self.symbols.iter().filter(|symbol| !symbol.is_temporary()) {
            if let SymbolKind::Defined(place) = symbol.kind
                && place.offset != 0
                && is_code(self.section_of(&self.atoms[place.atom as usize]).flags)
            {
                entries.push(UnwindEntry::none(place));
            }
        }
        entries.retain(|entry| entry.function.offset < self.atoms[entry.function.atom as usize].size);
        entries.sort_by_key(|entry| entry.function);
        entries.dedup_by(|next, kept| {
            if next.function == kept.function {
                kept.fde = kept.fde.or(next.fde);
                kept.length = kept.length.max(next.length);
                return true;
            }
            let is_inside = next.function.offset < kept.function.offset + u64::from(kept.length);
            next.length == 0 && next.function.atom == kept.function.atom && is_inside
        });
        for (index, entry) in entries.iter_mut().enumerate() {
            if entry.encoding & MODE_MASK == dwarf_mode || entry.encoding == 0 && entry.fde.is_some() {
                let needs_fde = entry.fde.is_some();
                *entry = UnwindEntry { encoding: 0, personality: None, lsda: None, needs_fde, ..*entry };
            }
            let range = &mut self.atoms[entry.function.atom as usize].unwind;
            *range = if range.start == range.end { index as u32 } else { range.start }..index as u32 + 1;
        }
        entries.shrink_to_fit();
        self.unwind = entries;
    }
}

impl UnwindEntry {
    /// A function with a personality needs its FDE if that turns out to be the fourth.
    fn suffices(&self, architecture: &dyn Architecture) -> bool {
        let is_compact = self.encoding != 0 && self.encoding & MODE_MASK != architecture.properties().unwind_dwarf_mode;
        is_compact && self.length != 0 && self.personality.is_none()
    }

    fn none(function: Place) -> Self {
        Self { function, length: 0, encoding: 0, personality: None, lsda: None, fde: None, needs_fde: false }
    }
}

fn pointer_size(encoding: u8) -> Result<usize> {
    match encoding & 0xf {
        0x0 | 0x4 | 0xc => Ok(8),
        0x3 | 0xb => Ok(4),
        _ => bail!("pointer encoding {encoding:#x} is not supported"),
    }
}

fn read_cie(record: &[u8]) -> Result<FrameFormat, ()> {
    let mut rest = Bytes(&record[8..]);
    let version = *rest.read::<u8>()?;
    let augmentation = rest.read_string()?;
    rest.read_uleb128()?; // code alignment
    rest.read_sleb128()?; // data alignment
    // The return address register.
    if version == 1 { rest.skip(1) } else { rest.read_uleb128().map(drop) }?;
    let mut format = FrameFormat::default();
    for letter in augmentation {
        match letter {
            b'z' => format.has_augmentation = rest.read_uleb128().map(|_| true)?,
            b'R' => format.function_encoding = *rest.read::<u8>()?,
            b'L' => format.lsda_encoding = Some(*rest.read::<u8>()?).filter(|&encoding| encoding != POINTER_OMITTED),
            b'P' => {
                let size = pointer_size(*rest.read::<u8>()?).map_err(drop)?;
                rest.skip(size)?;
            }
            b'S' | b'B' | b'G' => {}
            _ => return Err(()),
        }
    }
    Ok(format)
}
