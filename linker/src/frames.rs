//! Makes FDEs from compact encodings, for functions whose personality would find no room in the compact table and
//! whose compiler wrote none.

use crate::input::Storage;
use crate::program::{AtomId, Program, Referent, Unit, Value};
use crate::rewrite::{Field, pointee};
use crate::strip::LiveAtoms;
use crate::unwind::personality_of;
use hashbrown::HashMap;
use rayon::prelude::*;
use thinweld_macho::architecture::FrameLayout;
use thinweld_macho::object_file::{RelocationKind, UnwindEntry};
use thinweld_macho::unwind_info::PERSONALITY_LIMIT;
use thinweld_macho::{Append, OrderedSet, SectionName, abi};

/// Pointers are 32-bit distances from their own fields; that to the personality leads to its GOT slot.
const RELATIVE: u8 = 0x1b;
const INDIRECT: u8 = 0x80;
const PERSONALITY_FIELD: u32 = 19;
const DEFINE_FRAME_ADDRESS: u8 = 0x0c;
const SAVED_AT: u8 = 0x05;

pub fn add_missing<'data>(program: &mut Program<'data>, storage: &'data Storage, live: &mut LiveAtoms) {
    let users_in = |(number, unit): (usize, &Unit)| -> Vec<_> {
        let bare = unit.object.unwind.iter().enumerate().filter(|(_, entry)| entry.fde.is_none());
        let user = |(index, entry): (usize, &UnwindEntry)| {
            Some((number, index, personality_of(unit, entry).filter(|_| live[unit.atom_id(entry.function.atom)])?))
        };
        bare.filter_map(user).collect()
    };
    let mut users: Vec<_> = program.units.par_iter().enumerate().flat_map_iter(users_in).collect();
    let mut personalities = OrderedSet::default();
    users.retain(|user| personalities.insert_full(user.2).0 >= PERSONALITY_LIMIT);
    let architecture = program.config.target.architecture;
    let mut cies = HashMap::new();
    for (number, index, personality) in users {
        let unit = &program.units[number];
        let entry = unit.object.unwind[index];
        let has_slot = matches!(personality, Referent::Global(_) | Referent::Local(Value::Atom(_, 0)));
        let Some(layout) = architecture.frame_layout(entry.encoding).filter(|_| has_slot) else { continue };
        let [function, lsda] =
            [Some(entry.function), entry.lsda].map(|place| Some(pointee((unit.atom_id(place?.atom), place?.offset))));
        let cie = *cies.entry(personality).or_insert_with(|| add_cie(program, storage, &layout, personality));

        let mut body = Vec::new();
        body.put_u32s(&[0, 0, entry.length]);
        body.extend([4, 0, 0, 0, 0, DEFINE_FRAME_ADDRESS, layout.frame_pointer, 16]);
        let saved = [(layout.return_address, 1), (layout.frame_pointer, 2)].into_iter().chain(layout.saved);
        for (register, slot) in saved {
            body.extend([SAVED_AT, register]);
            body.put_uleb(slot.into());
        }
        let fde = add_record(program, storage, body);
        let pointers = [(8, function), (17, lsda)].into_iter();
        let pointers =
            pointers.filter_map(|(offset, target)| Some(Field::difference(offset, target?, pointee((fde, offset)))));
        program.set_fields(
            fde,
            [Field::difference(4, pointee((fde, 4)), pointee((cie, 0)))].into_iter().chain(pointers).flatten(),
        );

        let unit = &mut program.units[number];
        let fde = Some(unit.atom_index(fde));
        unit.object.unwind[index] =
            UnwindEntry { encoding: 0, personality: None, lsda: None, fde, needs_fde: true, ..entry };
    }
    live.extend(std::iter::repeat_n(true, program.atom_count() - live.len()));
}

fn add_cie<'data>(
    program: &mut Program<'data>,
    storage: &'data Storage,
    layout: &FrameLayout,
    personality: Referent,
) -> AtomId {
    // Version 1, with code counted in bytes and stack slots in steps of -8.
    let mut body = b"\0\0\0\0\x01zPLR\0\x01\x78".to_vec();
    body.extend([layout.return_address, 7, INDIRECT | RELATIVE, 0, 0, 0, 0, RELATIVE, RELATIVE]);
    let cie = add_record(program, storage, body);
    let (form, addend) = layout.slot_distance;
    let field =
        Field { offset: PERSONALITY_FIELD, kind: RelocationKind::Got, form, size: 4, pointee: (personality, addend) };
    program.set_fields(cie, [field]);
    cie
}

fn add_record<'data>(program: &mut Program<'data>, storage: &'data Storage, mut body: Vec<u8>) -> AtomId {
    body.pad_to(4);
    let record = storage.keep([&(body.len() as u32).to_le_bytes()[..], &body].concat());
    program.add_atom((SectionName::new("__TEXT", "__eh_frame"), abi::S_REGULAR, 0), b"", record)
}
