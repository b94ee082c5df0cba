//! Reads an object's load commands and symbol table.

use super::{DataInCode, Frames, Object, Section, Symbol, SymbolKind, is_zero_fill};
use crate::architecture::Architecture;
use crate::bytes::read_u32;
use crate::container::read_header;
use crate::{Deployment, Name, SectionName, abi};
use anyhow::{Context, Result, bail, ensure};
use object::LittleEndian as LE;
use object::read::macho::{MachHeader, Nlist, Section as _, Segment, SymbolTable};
use object::read::{ReadRef, StringTable};

pub(super) type RawSymbol = abi::Nlist64<LE>;

/// Larger than any address space, and small enough that sums of addresses and sizes cannot overflow.
const ADDRESS_LIMIT: u64 = 1 << 47;
/// Room for those that the linker adds, or makes for a few FDEs.
const SPARE_RELOCATIONS: usize = 16;
const ALIGNMENT_LIMIT: u32 = 28;

impl<'data> Object<'data> {
    pub fn parse(data: &'data [u8], architecture: &dyn Architecture, wanted: Frames) -> Result<Self> {
        let header = read_header(data, architecture)?;
        let subsections_via_symbols = header.flags(LE) & abi::MH_SUBSECTIONS_VIA_SYMBOLS != 0;
        let mut object = Object { data, subsections_via_symbols, ..Object::default() };
        let mut headers: Vec<&abi::Section64<LE>> = Vec::new();
        let (mut table, mut string_bytes) = (SymbolTable::default(), &[][..]);
        let mut data_in_code: &[abi::DataInCodeEntry<LE>] = &[];
        let mut hints: &[u8] = &[];
        let mut commands = header.load_commands(LE, data, 0)?;
        while let Some(command) = commands.next()? {
            if let Some((segment, rest)) = command.segment_64()? {
                headers.extend(segment.sections(LE, rest)?);
            } else if let Some(symtab) = command.symtab()? {
                table = symtab.symbols::<abi::MachHeader64<LE>, _>(LE, data)?;
                string_bytes = data.get(symtab.stroff.get(LE) as usize..).unwrap_or_default();
            } else if let Some(deployment) = Deployment::read(command, header.cputype(LE))? {
                object.deployments.push(deployment);
            } else if command.cmd() == abi::LC_LINKER_OPTION {
                let count = command.data::<abi::LinkerOptionCommand<LE>>()?.count.get(LE) as usize;
                let words = command.raw_data()[12..].split(|&byte| byte == 0).take(count);
                object.linker_options.extend(words.map(|word| String::from_utf8_lossy(word).into_owned()));
            } else if command.cmd() == abi::LC_LINKER_OPTIMIZATION_HINT {
                let range = command.data::<abi::LinkeditDataCommand<LE>>()?;
                let table = data.read_bytes_at(range.dataoff.get(LE).into(), range.datasize.get(LE).into());
                hints = table.ok().context("the optimisation hints lie outside the file")?;
            } else if command.cmd() == abi::LC_DATA_IN_CODE {
                let range = command.data::<abi::LinkeditDataCommand<LE>>()?;
                let entries = data.read_slice_at(range.dataoff.get(LE).into(), range.datasize.get(LE) as usize / 8);
                data_in_code = entries.ok().context("the data-in-code table lies outside the file")?;
            }
        }
        object.sections = headers.iter().map(|&header| read_section(header, data)).collect::<Result<_>>()?;
        if let Some(section) = object.sections.iter().find(|section| section.name.section == b"__objc_imageinfo") {
            object.objc_image_info = Some(read_u32(section.data, 4).context("in __objc_imageinfo")?);
        }

        let (symbols, strings) = (table.iter().as_slice(), table.strings());
        object.cut_into_atoms(symbols, string_bytes)?;
        object.symbols.reserve_exact(symbols.len());
        for symbol in symbols {
            object.symbols.push(object.read_symbol(symbol, strings)?);
        }
        // Stabs stand among the local symbols, which come first.
        if symbols
            .iter()
            .take_while(|symbol| symbol.is_stab() || symbol.n_type & abi::N_EXT == 0)
            .any(|symbol| symbol.is_stab())
        {
            object.stabs = symbols;
        }
        let kept = headers.iter().zip(&object.sections).filter(|(_, section)| !section.atoms.is_empty());
        let count: usize = kept.map(|(header, _)| header.relocations(LE, data).map_or(0, <[_]>::len)).sum();
        object.relocations.reserve_exact(count + SPARE_RELOCATIONS);

        let mut unwind = Vec::new();
        let mut frames = Vec::new();
        for (index, header) in headers.iter().enumerate() {
            let section = &object.sections[index];
            let name = section.name;
            let is_compact_unwind = name == SectionName::new("__LD", "__compact_unwind");
            if name.section == b"__llvm_addrsig" {
                object.significance = Some(header.relocations(LE, data)?);
            }
            if section.atoms.is_empty() && !is_compact_unwind {
                continue;
            }
            let mut read = || {
                let section = &object.sections[index];
                let entries = header.relocations(LE, data)?;
                let mut relocations = architecture.read_relocations(entries, section.data, section.address)?;
                // Assemblers list them backwards. The sort is stable, which keeps pairs together.
                relocations.reverse();
                relocations.sort_by_key(|r| (r.offset, r.kind != super::RelocationKind::Subtrahend));
                if is_compact_unwind {
                    unwind = object.read_compact_unwind(index, &relocations, symbols)?;
                    unwind.sort_by_key(|entry| entry.function);
                } else if section.is_eh_frame() {
                    let spared = if wanted == Frames::Needed { &unwind[..] } else { &[] };
                    frames = object.read_eh_frame(index, &relocations, symbols, (spared, architecture))?;
                } else {
                    object.attach_relocations(index, &relocations)?;
                }
                anyhow::Ok(())
            };
            read().with_context(|| format!("in section {name}"))?;
        }
        object.attach_unwind(unwind, frames, architecture.properties().unwind_dwarf_mode);
        object.read_hints(hints).context("in the table of optimisation hints")?;
        for entry in data_in_code {
            let place = object.place_of_address(entry.offset.get(LE).into()).context("in the data-in-code table")?;
            object.data_in_code.push(DataInCode { place, length: entry.length.get(LE), kind: entry.kind.get(LE) });
        }
        Ok(object)
    }

    fn read_symbol(&self, raw: &RawSymbol, strings: StringTable<'data>) -> Result<Symbol<'data>> {
        let bytes = raw.name(LE, strings)?;
        let (value, description) = (raw.n_value(LE), raw.n_desc(LE));
        let external = !raw.is_stab() && raw.n_type & abi::N_EXT != 0;
        let invalid = |cause: &str| format!("symbol {} {cause}", bytes.escape_ascii());
        let kind = match raw.n_type & abi::N_TYPE {
            _ if raw.is_stab() => SymbolKind::Ignored,
            abi::N_UNDF | abi::N_INDR if !external => SymbolKind::Ignored,
            abi::N_UNDF if value == 0 => SymbolKind::Undefined,
            abi::N_UNDF => {
                ensure!(value < ADDRESS_LIMIT, invalid("is too large"));
                let natural = value.next_power_of_two().trailing_zeros().min(15) as u8;
                let given = (description >> 8 & 0xf) as u8;
                SymbolKind::Common { size: value, alignment: if given == 0 { natural } else { given } }
            }
            abi::N_ABS => SymbolKind::Absolute(value),
            abi::N_INDR => {
                SymbolKind::Alias(strings.get(value as u32).ok().with_context(|| invalid("is an alias of nothing"))?)
            }
            abi::N_SECT => {
                let section = self.section_numbered(raw.n_sect.into()).with_context(|| invalid("has no section"))?;
                if section.atoms.is_empty() {
                    SymbolKind::Ignored
                } else {
                    ensure!(value.wrapping_sub(section.address) <= section.size, invalid("lies outside its section"));
                    SymbolKind::Defined(self.place_in(section, value))
                }
            }
            _ => bail!(invalid("has an unknown type")),
        };
        let name = if external { Name::new(bytes) } else { Name { hash: 0, bytes } };
        let external = external && !matches!(kind, SymbolKind::Ignored);
        Ok(Symbol { name, kind, external, hidden: raw.n_type & abi::N_PEXT != 0, description })
    }
}

fn read_section<'data>(header: &'data abi::Section64<LE>, file: &'data [u8]) -> Result<Section<'data>> {
    let name = SectionName { segment: header.segment_name(), section: header.name() };
    let (flags, address, size, alignment) = (header.flags(LE), header.addr(LE), header.size(LE), header.align(LE));
    ensure!(address < ADDRESS_LIMIT && size < ADDRESS_LIMIT, "section {name} is too large");
    ensure!(alignment <= ALIGNMENT_LIMIT, "section {name} asks for an alignment of 2^{alignment}");
    let data = if is_zero_fill(flags) || size == 0 {
        &[]
    } else {
        let data = file.read_bytes_at(header.offset(LE).into(), size);
        data.ok().with_context(|| format!("section {name} lies outside the file"))?
    };
    Ok(Section { name, flags, address, size, alignment: alignment as u8, data, atoms: 0..0 })
}
