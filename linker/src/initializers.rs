//! Turns the pointers to initializers into offsets from the header, which the loader need not adjust.

use crate::program::{AtomId, Program, Referent, Value};
use crate::rewrite::Field;
use thinweld_macho::{SectionName, abi};

pub fn convert_to_offsets(program: &mut Program) {
    let mut tables: Vec<AtomId> = Vec::new();
    for unit in &program.units {
        let sections = unit.object.sections.iter().filter(|section| section.kind() == abi::S_MOD_INIT_FUNC_POINTERS);
        tables.extend(sections.flat_map(|section| section.atoms.clone()).map(|index| unit.atom_id(index)));
    }
    // All or none, since the order between two sections would be lost.
    let can_convert = |&table: &AtomId| {
        let size = program.atom(table).1.size;
        let is_boundary = size == 0 && program.unit_of_atom[table] as usize == program.units.len() - 1;
        !is_boundary
            && program.section_of(table).name.section == b"__mod_init_func"
            && (0..size).step_by(8).all(|offset| program.follow((table, offset)).is_some())
    };
    if tables.is_empty() || !tables.iter().all(can_convert) {
        return;
    }
    let Some((header, _)) = program.values.iter().find(|(_, value)| **value == Value::Header) else { return };
    for table in tables {
        let as_offset =
            |field: Field| Field::difference((field.offset / 2).into(), field.pointee, (Referent::Global(header), 0));
        let fields: Vec<Field> = program.fields(table).flat_map(as_offset).collect();
        program.set_fields(table, fields);
        let unit = program.unit_mut(table);
        let index = unit.atom_index(table) as usize;
        let atom = &mut unit.object.atoms[index];
        (atom.size, atom.alignment) = (atom.size / 2, 2);
        let section = &mut unit.object.sections[atom.section as usize];
        section.name = SectionName::new("__TEXT", "__init_offsets");
        section.flags = abi::S_INIT_FUNC_OFFSETS;
    }
}
