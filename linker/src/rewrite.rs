//! Reads and changes the pointers in a program's atoms, and adds atoms of the linker's own.

use crate::program::{AtomId, Program, Referent, Unit, Value};
use rayon::prelude::*;
use thinweld_macho::object_file::{Place, Relocation, RelocationKind, RelocationTarget, Symbol, SymbolKind};
use thinweld_macho::{Name, SectionName};

/// An atom and an offset in it.
pub type Address = (AtomId, u64);

/// A referent and an addend.
pub type Pointee = (Referent, i64);

/// A relocation that is not tied to one object's numbering.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u32,
    pub kind: RelocationKind,
    pub form: u8,
    pub size: u8,
    pub pointee: Pointee,
}

pub fn pointee((atom, offset): Address) -> Pointee {
    (Referent::Local(Value::Atom(atom, offset)), 0)
}

impl Field {
    pub fn pointer(offset: u64, pointee: Pointee) -> Self {
        Self { offset: offset as u32, kind: RelocationKind::Pointer, form: 0, size: 8, pointee }
    }

    /// The 32-bit distance from `origin` to `pointee`.
    pub fn difference(offset: u64, pointee: Pointee, origin: Pointee) -> [Self; 2] {
        let minuend = Self { size: 4, ..Self::pointer(offset, pointee) };
        [Self { kind: RelocationKind::Subtrahend, pointee: origin, ..minuend }, minuend]
    }
}

impl<'data> Unit<'data> {
    fn add_symbol(&mut self, name: &'data [u8], kind: SymbolKind<'data>) -> u32 {
        let name = Name { hash: 0, bytes: name };
        self.object.symbols.push(Symbol { name, kind, external: false, hidden: false, description: 0 });
        self.globals.push(None.into());
        self.globals.len() as u32 - 1
    }

    fn relocation(&mut self, Field { offset, kind, form, size, pointee: (referent, addend) }: Field) -> Relocation {
        let (target, start) = match referent {
            Referent::Local(Value::Atom(atom, start)) => (RelocationTarget::Atom(self.atom_index(atom)), start),
            Referent::Local(Value::Absolute(address)) => {
                (RelocationTarget::Symbol(self.add_symbol(b"", SymbolKind::Absolute(address))), 0)
            }
            Referent::Local(_) => unreachable!("a local symbol is in an atom or absolute"),
            Referent::Global(id) => {
                let index = self.add_symbol(b"", SymbolKind::Undefined);
                self.globals[index as usize] = id.into();
                (RelocationTarget::Symbol(index), 0)
            }
        };
        Relocation { offset, kind, form, size, target, addend: addend.wrapping_add_unsigned(start) }
    }

    fn field(&self, &Relocation { offset, kind, form, size, target, addend }: &Relocation) -> Field {
        Field { offset, kind, form, size, pointee: (self.referent(target), addend) }
    }
}

impl<'data> Program<'data> {
    pub fn fields(&self, id: AtomId) -> impl Iterator<Item = Field> {
        let (unit, atom) = self.atom(id);
        unit.object.relocations_of(atom).iter().map(|relocation| unit.field(relocation))
    }

    /// Replaces the relocations of an atom. `fields` are in order of offset.
    pub fn set_fields(&mut self, id: AtomId, fields: impl IntoIterator<Item = Field>) {
        let unit = self.unit_mut(id);
        let (index, first) = (unit.atom_index(id), unit.object.relocations.len() as u32);
        for field in fields {
            let relocation = unit.relocation(field);
            unit.object.relocations.push(relocation);
        }
        unit.object.atoms[index as usize].relocations = first..unit.object.relocations.len() as u32;
    }

    /// The bytes at an address, if its atom has that many there.
    pub fn bytes_at<const N: usize>(&self, (id, offset): Address) -> Option<[u8; N]> {
        let (unit, atom) = self.atom(id);
        unit.object.data_of(atom).get(offset as usize..)?.first_chunk().copied()
    }

    /// `Some(None)` for a null pointer, and `None` for what is not a pointer.
    pub fn pointer_at(&self, address @ (id, offset): Address) -> Option<Option<Pointee>> {
        let (unit, atom) = self.atom(id);
        let relocations = unit.object.relocations_of(atom);
        let index = relocations.partition_point(|relocation| u64::from(relocation.offset) < offset);
        match relocations.get(index).filter(|relocation| u64::from(relocation.offset) - offset < 8) {
            Some(found) => {
                let is_pointer = (found.kind, found.size, found.offset.into()) == (RelocationKind::Pointer, 8, offset);
                is_pointer.then(|| Some(unit.field(found).pointee))
            }
            None => (self.bytes_at(address)? == [0; 8]).then_some(None),
        }
    }

    /// Where a pointer leads, if that is in this image and the loader cannot change it.
    pub fn address_of(&self, (referent, addend): Pointee) -> Option<Address> {
        let Value::Atom(atom, offset) = self.value(referent) else { return None };
        let offset = offset.wrapping_add_signed(addend);
        (self.bound_symbol(referent).is_none() && offset <= self.atom(atom).1.size).then_some((atom, offset))
    }

    pub fn follow(&self, address: Address) -> Option<Address> {
        self.address_of(self.pointer_at(address)??)
    }

    /// Changes a pointer that [`Self::pointer_at`] accepts.
    pub fn set_pointer(&mut self, (id, offset): Address, target: Address) {
        let field = Field::pointer(offset, pointee(target));
        let unit = self.unit_mut(id);
        let range = &unit.object.atoms[unit.atom_index(id) as usize].relocations;
        let (start, end) = (range.start as usize, range.end as usize);
        match unit.object.relocations[start..end].binary_search_by_key(&field.offset, |relocation| relocation.offset) {
            Ok(index) => unit.object.relocations[start + index] = unit.relocation(field),
            Err(index) => {
                let mut fields: Vec<Field> = self.fields(id).collect();
                fields.insert(index, field);
                self.set_fields(id, fields);
            }
        }
    }

    /// Adds an atom after all others. `label` names it in the symbol table, unless it is empty.
    pub fn add_atom(
        &mut self,
        section: (SectionName<'data>, u32, u8),
        label: &'data [u8],
        data: &'data [u8],
    ) -> AtomId {
        let id = self.add_atoms(section, [data.len() as u64], data);
        self.add_label(id, label);
        id
    }

    /// Adds atoms of these sizes, whose bytes follow each other in `data`, and gives the first.
    pub fn add_atoms(
        &mut self,
        (section, flags, alignment): (SectionName<'data>, u32, u8),
        sizes: impl IntoIterator<Item = u64>,
        data: &'data [u8],
    ) -> AtomId {
        let (index, first) = (self.units.len() - 1, self.unit_of_atom.next_key());
        let atoms = self.units[index].object.add_divided_section(section, flags, alignment, sizes, data);
        self.unit_of_atom.extend(atoms.map(|_| index as u32));
        first
    }

    /// Gives fields to consecutive atoms that have just been added, `counts` to each. They may only refer to atoms.
    pub fn add_fields(
        &mut self,
        first: AtomId,
        counts: impl Iterator<Item = u32>,
        fields: impl IndexedParallelIterator<Item = Field>,
    ) {
        let own = self.units.last_mut().expect("the linker has a unit");
        let (index, mut relocations) = (own.atom_index(first), std::mem::take(&mut own.object.relocations));
        let mut end = relocations.len() as u32;
        for (atom, count) in own.object.atoms[index as usize..].iter_mut().zip(counts) {
            end += count;
            atom.relocations = end - count..end;
        }
        relocations.par_extend(fields.with_min_len(4096).map(|Field { offset, kind, form, size, pointee }| {
            let (Referent::Local(Value::Atom(atom, start)), addend) = pointee else { unreachable!("it is an atom") };
            let (target, addend) = (RelocationTarget::Atom(own.atom_index(atom)), addend.wrapping_add_unsigned(start));
            Relocation { offset, kind, form, size, target, addend }
        }));
        own.object.relocations = relocations;
    }

    pub fn add_label(&mut self, id: AtomId, label: &'data [u8]) {
        let unit = self.unit_mut(id);
        if !label.is_empty() {
            unit.add_symbol(label, SymbolKind::Defined(Place { atom: unit.atom_index(id), offset: 0 }));
        }
    }

    /// From now on the atom at `address`, if it starts there, reaches the output only if something refers to it.
    pub fn supersede(&mut self, (id, offset): Address) {
        let is_own = self.unit_of_atom[id] as usize == self.units.len() - 1;
        let unit = self.unit_mut(id);
        if offset == 0 && (is_own || unit.object.subsections_via_symbols) {
            unit.superseded.push(unit.atom_index(id));
        }
    }
}
