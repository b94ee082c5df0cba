//! `-r`: joins objects into one object.
//!
//! Symbols are resolved and weak copies dropped as for an image. Every atom gets a label and every relocation names a
//! symbol, so that the next link cuts the result into the same atoms.

mod sections;
mod symbols;

use crate::program::{Program, Unit, Value};
use crate::resolve::Resolver;
use crate::resolve::symbols::{Definition, Visibility};
use crate::strip::{self, LiveAtoms};
use crate::{debug_map, lto, output_file, unwind};
use anyhow::{Result, ensure};
use sections::Sections;
use std::borrow::Cow;
use thinweld_macho::header::{Extent, HeaderWriter, Segment};
use thinweld_macho::object_file::{SymbolKind, is_zero_fill};
use thinweld_macho::{Append, OrderedSet, abi};

pub fn link(mut resolver: Resolver) -> Result<()> {
    let config = resolver.config;
    let auto_links = auto_link_commands(&resolver);
    // The next link may use whatever stays external.
    for symbol in resolver.symbols.all.values_mut() {
        symbol.is_root |= config.options.keep_private_externs && symbol.visibility != Visibility::Optional;
    }
    lto::compile(&mut resolver)?;
    resolver.choose_exports();
    let program = Program::new(resolver)?;
    let live = find_live_atoms(&program);
    let mut sections = Sections::place(&program, &live)?;
    let (sources, mut stabs) = (debug_map::sources(&program), Vec::from_iter(debug_map::swift_modules(&program)));
    for source in sources.iter().flatten() {
        debug_map::visit_stabs(&program, source, &|atom| sections.locate(atom), |stab, _| stabs.push(stab));
    }
    let symbols = symbols::Table::new(&program, &sections, stabs);
    let (filled, (table, strings)) = rayon::join(|| sections.fill(&program, &symbols), || symbols.encode());
    filled?;

    let tables = [data_in_code(&program, &sections), hints(&program, &sections), table, strings];
    // An object that cannot be cut is one atom to a section, unless a weak definition could take such an atom away.
    let has_weak =
        |unit: &Unit| unit.object.symbols.iter().any(|s| s.is_weak() && matches!(s.kind, SymbolKind::Defined(_)));
    let is_divisible = program.units.iter().all(|unit| unit.object.subsections_via_symbols || !has_weak(unit));
    let build = |header_size: usize| {
        let mut body = Body { parts: Vec::new(), end: header_size };
        let mut headers: Vec<_> = sections.all.iter().map(|section| section.header).collect();
        for (header, section) in headers.iter_mut().zip(&sections.all).filter(|(it, _)| !is_zero_fill(it.flags)) {
            header.file_offset = header_size as u64 + header.address;
            body.pad(header.file_offset as usize);
            body.extend(&section.data);
        }
        let segment = Segment {
            size: headers.last().map_or(0, |last| last.address + last.size),
            file_offset: header_size as u64,
            file_size: (body.end - header_size) as u64,
            protection: abi::VM_PROT_READ | abi::VM_PROT_WRITE | abi::VM_PROT_EXECUTE,
            ..Segment::default()
        };
        for (header, section) in headers.iter_mut().zip(&sections.all) {
            if section.relocations.iter().any(|part| !part.is_empty()) {
                let [offset, size] = body.put_table(&section.relocations);
                (header.first_relocation, header.relocation_count) = (offset, size / 8);
            }
        }
        let [data_in_code, hints, table, strings] =
            tables.each_ref().map(|it| body.put_table(std::slice::from_ref(it)));

        let flags = if is_divisible { abi::MH_SUBSECTIONS_VIA_SYMBOLS } else { 0 };
        let mut writer = HeaderWriter::new(config.target.architecture.properties(), abi::MH_OBJECT, flags);
        writer.segment(&segment, &headers);
        config.version_commands().iter().for_each(|(kind, fields)| writer.words(*kind, fields));
        writer.words(abi::LC_DATA_IN_CODE, &data_in_code);
        if hints[1] != 0 {
            writer.words(abi::LC_LINKER_OPTIMIZATION_HINT, &hints);
        }
        let [locals, defined, undefined] = symbols.counts;
        writer.words(abi::LC_SYMTAB, &[table[0], table[1] / 16, strings[0], strings[1]]);
        let mut fields = [0; 18];
        fields[..6].copy_from_slice(&[0, locals, locals, defined, locals + defined, undefined]);
        writer.words(abi::LC_DYSYMTAB, &fields);
        auto_links.iter().for_each(|words| writer.linker_option(words));
        (writer.finish(), body)
    };
    let header_size = build(0).0.len();
    let (header, mut body) = build(header_size);
    ensure!(body.end as u64 <= crate::layout::FILE_SIZE_LIMIT, "the output is too large for Mach-O");
    body.parts.insert(0, header.into());
    output_file::deliver(&config.options.output, &body.parts, 0o666)?;
    // The end of the process frees these sooner.
    std::mem::forget((sections, symbols));
    drop(sources);
    std::mem::forget(program);
    Ok(())
}

/// What follows the header, in consecutive parts.
struct Body<'a> {
    parts: Vec<Cow<'a, [u8]>>,
    end: usize,
}

impl<'a> Body<'a> {
    fn pad(&mut self, end: usize) {
        self.parts.push(vec![0; end - self.end].into());
        self.end = end;
    }

    fn extend(&mut self, parts: &'a [Vec<u8>]) {
        self.parts.extend(parts.iter().map(Cow::from));
        self.end += parts.iter().map(Vec::len).sum::<usize>();
    }

    fn put_table(&mut self, parts: &'a [Vec<u8>]) -> Extent {
        let start = self.end.next_multiple_of(8);
        self.pad(start);
        self.extend(parts);
        self.pad(self.end.next_multiple_of(8));
        [start as u32, (self.end - start) as u32]
    }
}

/// Each option with its arguments. Read before LTO, whose objects do not repeat them.
fn auto_link_commands(resolver: &Resolver) -> OrderedSet<Vec<String>> {
    let files = resolver.files.values().filter(|_| !resolver.config.options.ignore_auto_link);
    let commands = files.flat_map(|file| file.contents.linker_options().chunk_by(|_, next| !next.starts_with('-')));
    commands.map(<[String]>::to_vec).collect()
}

/// Unlike an image, an object keeps every FDE, and has no storage for common symbols or section bounds.
fn find_live_atoms(program: &Program) -> LiveAtoms {
    let mut live = strip::find_live_atoms(program);
    for unit in &program.units {
        for entry in &unit.object.unwind {
            if let Some(fde) = entry.fde.filter(|_| live[unit.atom_id(entry.function.atom)]) {
                unwind::keep_fde(unit, fde, &mut live);
            }
        }
    }
    for (id, symbol) in &program.symbols {
        let is_left_open = match symbol.definition {
            Definition::Common { .. } => !program.config.options.define_commons,
            definition => definition == Definition::None,
        };
        if let (true, Value::Atom(atom, _)) = (is_left_open, program.values[id]) {
            live[atom] = false;
        }
    }
    live
}

fn data_in_code(program: &Program, sections: &Sections) -> Vec<u8> {
    let mut entries = Vec::new();
    for unit in &program.units {
        for entry in &unit.object.data_in_code {
            let start = sections.locate(unit.atom_id(entry.place.atom));
            let details = u32::from(entry.length) | u32::from(entry.kind) << 16;
            entries.extend(start.map(|(_, start)| [(start + entry.place.offset) as u32, details]));
        }
    }
    entries.sort_unstable();
    entries.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A hint about three instructions becomes the one about its first two.
fn hints(program: &Program, sections: &Sections) -> Vec<u8> {
    const ADRP_ADD_LDR: u8 = 3;
    const ADRP_LDR_GOT_LDR: u8 = 4;
    const ADRP_ADD_STR: u8 = 5;
    const ADRP_LDR_GOT_STR: u8 = 6;
    const ADRP_ADD: u8 = 7;
    const ADRP_LDR_GOT: u8 = 8;
    let mut table = Vec::new();
    for unit in &program.units {
        for hint in &unit.object.hints {
            let atom = unit.atom_id(hint.atom);
            let Some((_, start)) = sections.locate(atom) else { continue };
            let kind = match hint.number {
                ADRP_ADD_LDR | ADRP_ADD_STR => ADRP_ADD,
                ADRP_LDR_GOT_LDR | ADRP_LDR_GOT_STR => ADRP_LDR_GOT,
                number => number,
            };
            table.extend([kind, 2]);
            hint.offsets.iter().for_each(|&offset| table.put_uleb(start + u64::from(offset)));
        }
    }
    table
}
