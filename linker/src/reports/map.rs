//! `-map`, in ld64's format, which size analysers parse.

use crate::indirections::Indirections;
use crate::layout::Layout;
use crate::layout::sections::Role;
use crate::program::{Program, Referent, Unit, Value};
use crate::resolve::symbols::{Definition, SymbolId};
use rayon::prelude::*;
use thinweld_macho::abi;

struct Row {
    /// `None` if it was stripped.
    address: Option<u64>,
    size: u64,
    file: usize,
    name: String,
}

#[tracing::instrument(name = "map", skip_all)]
pub fn build(program: &Program, indirections: &Indirections, layout: &Layout) -> Vec<u8> {
    let config = program.config;
    let (output, architecture) = (config.options.output.display(), config.target.architecture.properties().name);
    let mut text = format!("# Path: {output}\n# Arch: {architecture}\n# Object files:\n[  0] linker synthesized\n");
    // The last unit is the linker's own.
    let units = &program.units[..program.units.len() - 1];
    let dylibs = layout.dependencies.commands.iter().map(|&(_, id)| program.dylibs.all[id].path.display().to_string());
    let files = units.iter().map(|unit| unit.name.clone()).chain(dylibs);
    text.extend((1..).zip(files).map(|(number, name)| format!("[{number:3}] {name}\n")));

    text += "# Sections:\n# Address\tSize    \tSegment\tSection\n";
    for header in layout.sections.iter().map(|section| &section.header) {
        let (segment, section) = (header.name.segment.escape_ascii(), header.name.section.escape_ascii());
        text += &format!("0x{:08X}\t0x{:08X}\t{segment}\t{section}\n", header.address, header.size);
    }

    let of_units =
        units.par_iter().enumerate().flat_map_iter(|(index, unit)| unit_rows(program, layout, unit, index + 1));
    let mut rows: Vec<Row> = of_units.collect();
    rows.extend(linker_rows(program, indirections, layout, units.len()));
    rows.par_sort_by_key(|row| row.address);
    let (dead, live) = rows.split_at(rows.partition_point(|row| row.address.is_none()));
    let line = |row: &Row| {
        let address = row.address.map_or_else(|| "<<dead>> ".to_owned(), |address| format!("0x{address:08X}"));
        format!("{address}\t0x{:08X}\t[{:3}] {}\n", row.size, row.file, row.name)
    };
    text += "# Symbols:\n# Address\tSize    \tFile  Name\n";
    text.par_extend(live.par_iter().map(line));
    if config.options.dead_strip {
        text += "\n# Dead Stripped Symbols:\n#        \tSize    \tFile  Name\n";
        text.par_extend(dead.par_iter().map(line));
    }
    text.into_bytes()
}

fn address_of(layout: &Layout, value: Value) -> Option<u64> {
    let Value::Atom(atom, _) = value else { return None };
    layout.section_of(atom).map(|_| layout.address(value))
}

fn unit_rows(program: &Program, layout: &Layout, unit: &Unit, file: usize) -> Vec<Row> {
    let object = &unit.object;
    let mut rows = Vec::new();
    for label in object.labels() {
        let address = address_of(layout, unit.value_at(label.place)).filter(|_| program.prevails(unit, label.index));
        let name = String::from_utf8_lossy(object.symbols[label.index as usize].name.bytes).into_owned();
        rows.push(Row { address, size: label.size, file, name });
    }
    for (id, atom) in unit.atoms().filter(|(_, atom)| object.section_of(atom).kind() == abi::S_CSTRING_LITERALS) {
        let data = object.data_of(atom);
        let name = format!("literal string: {}", data[..data.len().saturating_sub(1)].escape_ascii());
        rows.push(Row { address: address_of(layout, Value::Atom(id, 0)), size: atom.size, file, name });
    }
    rows
}

/// Stubs and slots count towards the library that they lead to.
fn linker_rows(program: &Program, indirections: &Indirections, layout: &Layout, unit_count: usize) -> Vec<Row> {
    let config = program.config;
    let row = |id: SymbolId, suffix: &str, address: Option<u64>, size: u64| {
        let is_import = matches!(program.values[id], Value::Import(_));
        let ordinal = if is_import { layout.dependencies.import(program, id).ordinal } else { 0 };
        let file = if ordinal > 0 { unit_count + ordinal as usize } else { 0 };
        Row { address, size, file, name: String::from_utf8_lossy(program.symbols[id].name.bytes).into_owned() + suffix }
    };
    let mut rows = Vec::new();
    for (id, symbol) in program.symbols.iter() {
        match symbol.definition {
            Definition::Common { size, .. } => rows.push(row(id, "", address_of(layout, program.values[id]), size)),
            Definition::Header if symbol.is_exported => rows.push(row(id, "", Some(layout.base), 0)),
            _ => {}
        }
    }
    let stub_size = config.target.architecture.properties().stub_size;
    for &id in &indirections.stubs {
        rows.push(row(id, ".stub", Some(layout.stub_address(config, indirections, id)), stub_size));
    }
    for &referent in &indirections.got {
        if let Referent::Global(id) = referent {
            rows.push(row(id, ".got", Some(layout.got_address(indirections, referent)), 8));
        }
    }
    let slots = (layout.address_of_role(Role::LazyPointers)..).step_by(8);
    rows.extend(indirections.lazy.iter().zip(slots).map(|(&id, address)| row(id, ".lazy_ptr", Some(address), 8)));
    if !layout.unwind_info.is_empty() {
        let (address, size) = (Some(layout.address_of_role(Role::UnwindInfo)), layout.unwind_info.len() as u64);
        rows.push(Row { address, size, file: 0, name: "compact unwind info".into() });
    }
    rows
}
