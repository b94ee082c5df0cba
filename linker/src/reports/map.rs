//! `-map`, in ld64's format, which size analysers parse.

use crate::diagnostics::printable;
use crate::indirections::Indirections;
use crate::layout::Layout;
use crate::layout::sections::Role;
use crate::program::{Program, Referent, Unit, Value};
use crate::resolve::symbols::{Definition, SymbolId};
use rayon::prelude::*;
use thinweld_macho::abi;

const ROWS_PER_TASK: usize = 2048;

struct Row<'data> {
    /// `None` if it was stripped.
    address: Option<u64>,
    size: u64,
    file: u32,
    name: &'data [u8],
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Name,
    Literal,
    Stub,
    Slot,
    LazyPointer,
}

/// As `{:#010X}` would, which takes several times as long.
fn put_hexadecimal(text: &mut Vec<u8>, number: u64) {
    let digits = (u64::BITS - number.leading_zeros()).div_ceil(4).max(8);
    text.extend_from_slice(b"0x");
    text.extend((0..digits).rev().map(|digit| b"0123456789ABCDEF"[(number >> (4 * digit) & 15) as usize]));
}

/// With no early exit, this looks at many bytes at once.
fn is_plain(name: &[u8]) -> bool {
    name.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

fn lines(rows: &[&Row]) -> Vec<u8> {
    let mut text = Vec::with_capacity(rows.iter().map(|row| row.name.len() + 48).sum());
    let mut file = (0, "\t[  0] ".to_owned());
    for row in rows {
        match row.address {
            Some(address) => put_hexadecimal(&mut text, address),
            None => text.extend_from_slice(b"<<dead>> "),
        }
        text.push(b'\t');
        put_hexadecimal(&mut text, row.size);
        if file.0 != row.file {
            file = (row.file, format!("\t[{:3}] ", row.file));
        }
        text.extend_from_slice(file.1.as_bytes());
        match row.form {
            Form::Literal => text.extend(b"literal string: ".iter().copied().chain(row.name.escape_ascii())),
            _ if is_plain(row.name) => text.extend_from_slice(row.name),
            _ => text.extend_from_slice(printable(row.name).as_bytes()),
        }
        text.extend_from_slice(match row.form {
            Form::Name | Form::Literal => b"\n",
            Form::Stub => b".stub\n",
            Form::Slot => b".got\n",
            Form::LazyPointer => b".lazy_ptr\n",
        });
    }
    text
}

/// Gives the text in consecutive parts.
#[tracing::instrument(name = "map", skip_all)]
pub fn build(program: &Program, indirections: &Indirections, layout: &Layout) -> Vec<Vec<u8>> {
    let config = program.config;
    let (output, architecture) =
        (printable(config.options.output.as_os_str().as_encoded_bytes()), config.target.architecture.properties().name);
    let mut text = format!("# Path: {output}\n# Arch: {architecture}\n# Object files:\n[  0] linker synthesized\n");
    // The last unit is the linker's own.
    let units = &program.units[..program.units.len() - 1];
    let dylibs = layout.dependencies.commands.iter().map(|&(_, id)| program.dylibs.all[id].path.display().to_string());
    let files = units.iter().map(|unit| unit.name.clone()).chain(dylibs);
    text.extend((1..).zip(files).map(|(number, name)| format!("[{number:3}] {}\n", printable(name.as_bytes()))));

    text += "# Sections:\n# Address\tSize    \tSegment\tSection\n";
    for header in layout.sections.iter().map(|section| &section.header) {
        let (segment, section) = (header.name.segment.escape_ascii(), header.name.section.escape_ascii());
        text += &format!("0x{:08X}\t0x{:08X}\t{segment}\t{section}\n", header.address, header.size);
    }

    text += "# Symbols:\n# Address\tSize    \tFile  Name\n";

    let of_unit = |(index, unit)| unit_rows(program, layout, unit, index as u32 + 1);
    let mut groups: Vec<Vec<Row>> = units.par_iter().enumerate().map(of_unit).collect();
    groups.push(linker_rows(program, indirections, layout, units.len()));
    let mut live: Vec<(u64, &Row)> = groups.iter().flatten().filter_map(|row| Some((row.address?, row))).collect();
    live.par_sort_by_key(|entry| entry.0);
    let mut parts = vec![text.into_bytes()];
    parts.par_extend(live.into_par_iter().map(|entry| entry.1).chunks(ROWS_PER_TASK).map(|rows| lines(&rows)));
    if config.options.dead_strip {
        parts.push(b"\n# Dead Stripped Symbols:\n#        \tSize    \tFile  Name\n".into());
        let dead: Vec<&Row> = groups.iter().flatten().filter(|row| row.address.is_none()).collect();
        parts.par_extend(dead.par_chunks(ROWS_PER_TASK).map(lines));
    }
    parts
}

fn address_of(layout: &Layout, value: Value) -> Option<u64> {
    let Value::Atom(atom, _) = value else { return None };
    layout.section_of(atom).map(|_| layout.address(value))
}

fn unit_rows<'data>(program: &Program, layout: &Layout, unit: &Unit<'data>, file: u32) -> Vec<Row<'data>> {
    let object = &unit.object;
    let mut rows = Vec::new();
    for label in object.labels() {
        let address = address_of(layout, unit.value_at(label.place)).filter(|_| program.prevails(unit, label.index));
        let name = object.symbols[label.index as usize].name.bytes;
        rows.push(Row { address, size: label.size, file, name, form: Form::Name });
    }
    for (id, atom) in unit.atoms().filter(|(_, atom)| object.section_of(atom).kind() == abi::S_CSTRING_LITERALS) {
        let data = object.data_of(atom);
        let (name, form) = (&data[..data.len().saturating_sub(1)], Form::Literal);
        rows.push(Row { address: address_of(layout, Value::Atom(id, 0)), size: atom.size, file, name, form });
    }
    rows.retain(|row| row.address.is_some() || program.config.options.dead_strip);
    rows
}

/// Stubs and slots count towards the library that they lead to.
fn linker_rows<'data>(
    program: &Program<'data>,
    indirections: &Indirections,
    layout: &Layout,
    unit_count: usize,
) -> Vec<Row<'data>> {
    let config = program.config;
    let row = |id: SymbolId, form: Form, address: Option<u64>, size: u64| {
        let is_import = matches!(program.values[id], Value::Import(_));
        let ordinal = if is_import { layout.dependencies.import(program, id).ordinal } else { 0 };
        let file = if ordinal > 0 { unit_count + ordinal as usize } else { 0 };
        Row { address, size, file: file as u32, name: program.symbols[id].name.bytes, form }
    };
    let mut rows = Vec::new();
    for (id, symbol) in program.symbols.iter() {
        match symbol.definition {
            Definition::Common { size, .. } => {
                rows.push(row(id, Form::Name, address_of(layout, program.values[id]), size))
            }
            Definition::Header if symbol.is_exported => rows.push(row(id, Form::Name, Some(layout.base), 0)),
            _ => {}
        }
    }
    let stub_size = config.target.architecture.properties().stub_size;
    for &id in &indirections.stubs {
        rows.push(row(id, Form::Stub, Some(layout.stub_address(config, indirections, id)), stub_size));
    }
    for &referent in &indirections.got {
        if let Referent::Global(id) = referent {
            rows.push(row(id, Form::Slot, Some(layout.got_address(indirections, referent)), 8));
        }
    }
    let slots = (layout.address_of_role(Role::LazyPointers)..).step_by(8);
    rows.extend(indirections.lazy.iter().zip(slots).map(|(&id, address)| row(id, Form::LazyPointer, Some(address), 8)));
    if !layout.unwind_info.is_empty() {
        let (address, size) = (Some(layout.address_of_role(Role::UnwindInfo)), layout.unwind_info.len() as u64);
        rows.push(Row { address, size, file: 0, name: b"compact unwind info", form: Form::Name });
    }
    rows
}
