//! What the debug map, the link map and error messages need to know about an object.

use super::{Object, Place, SymbolKind};
use gimli::{EndianSlice, LittleEndian};

type Dwarf<'data> = gimli::Dwarf<EndianSlice<'data, LittleEndian>>;

/// A function or variable.
#[derive(Clone, Copy)]
pub struct Label {
    /// In the object's symbol table.
    pub index: u32,
    pub place: Place,
    /// Up to the next label, or the end of the atom.
    pub size: u64,
}

impl<'data> Object<'data> {
    /// In order of place.
    pub fn labels(&self) -> Vec<Label> {
        let named = (0..).zip(&self.symbols).filter(|(_, symbol)| !symbol.is_temporary());
        let label = |(index, symbol): (u32, &super::Symbol)| {
            let SymbolKind::Defined(place) = symbol.kind else { return None };
            Some(Label { index, place, size: self.atoms[place.atom as usize].size.saturating_sub(place.offset) })
        };
        let mut labels: Vec<Label> = named.filter_map(label).collect();
        labels.sort_by_key(|label| label.place);
        for index in (1..labels.len()).rev() {
            let (next, label) = (labels[index], &mut labels[index - 1]);
            if next.place == label.place {
                label.size = next.size;
            } else if next.place.atom == label.place.atom {
                label.size = next.place.offset - label.place.offset;
            }
        }
        labels
    }

    fn dwarf(&self) -> Option<Dwarf<'data>> {
        let sections = || self.sections.iter().filter(|section| section.name.segment == b"__DWARF");
        sections().next()?;
        let load = |id: gimli::SectionId| {
            // `.debug_str_offsets` is `__debug_str_offs`: names end at 16 bytes.
            let name = &id.name().as_bytes()[1..id.name().len().min(15)];
            let section = sections().find(|section| section.name.section.strip_prefix(b"__") == Some(name));
            Ok::<_, ()>(EndianSlice::new(section.map_or(&[], |section| section.data), LittleEndian))
        };
        Dwarf::load(load).ok()
    }

    /// The file and line of the code at one of the object's own addresses.
    pub fn source_line(&self, address: u64) -> Option<(&'data [u8], u64)> {
        let dwarf = self.dwarf()?;
        let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
        let mut rows = unit.line_program.clone()?.rows();
        let mut previous: Option<gimli::LineRow> = None;
        while let Some((header, &row)) = rows.next_row().ok()? {
            if let Some(found) = previous.filter(|previous| (previous.address()..row.address()).contains(&address)) {
                let file = dwarf.attr_string(&unit, found.file(header)?.path_name()).ok()?;
                return Some((file.slice(), found.line()?.get()));
            }
            previous = Some(row).filter(|row| !row.end_sequence());
        }
        None
    }

    /// The folder that the compiler ran in and the name of its source file, if there is debug information.
    /// A debugger may understand DWARF that we do not, so names that cannot be read are left empty.
    pub fn source_file(&self) -> Option<[&'data [u8]; 2]> {
        let dwarf = self.dwarf()?;
        let unit = dwarf.units().next().transpose()?.and_then(|header| dwarf.unit(header));
        Some(unit.map_or([None; 2], |unit| [unit.comp_dir, unit.name]).map(|name| name.map_or(&[][..], |n| n.slice())))
    }
}
