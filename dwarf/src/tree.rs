//! The entries of all units, in flat arrays, and their encoding as `__debug_info` and `__debug_abbrev`.
//!
//! gimli's writer spends two allocations and a hashed copy of its abbreviation on each entry, which would be most of the
//! time and memory of a link with debug information.

use crate::Address;
use crate::operations::{Expression, put_signed, put_unsigned};
use crate::sections::Section;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use gimli::*;
use hashbrown::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryId(u32);
entity_impl!(EntryId);

#[derive(Clone, Copy, PartialEq, Eq)]
struct AttributeId(u32);
entity_impl!(AttributeId);

pub enum Value<'a> {
    Flag,
    Unsigned(u64),
    Signed(i64),
    Length(u32),
    Signature(u64),
    /// An offset into `__debug_str`.
    String(u32),
    /// An offset into the section that the attribute implies.
    Offset(u32),
    InUnit(EntryId),
    InOtherUnit(EntryId),
    Address(Address),
    Expression(&'a Expression),
}

struct Entry {
    tag: DwTag,
    first_child: PackedOption<EntryId>,
    last_child: PackedOption<EntryId>,
    next: PackedOption<EntryId>,
    last_attribute: PackedOption<AttributeId>,
}

#[derive(Clone, Copy)]
struct Attribute {
    name: DwAt,
    form: DwForm,
    previous: PackedOption<AttributeId>,
    /// For an address or an expression, its index.
    value: u64,
}

/// Where an expression's bytes and addresses end.
#[derive(Clone, Copy, Default)]
struct End {
    bytes: u32,
    addresses: u32,
}

#[derive(Default)]
pub struct Tree {
    entries: PrimaryMap<EntryId, Entry>,
    attributes: PrimaryMap<AttributeId, Attribute>,
    addresses: Vec<Address>,
    /// All of them, one after the other.
    expressions: Expression,
    expression_ends: Vec<End>,
}

impl Tree {
    pub fn add_root(&mut self, tag: DwTag) -> EntryId {
        let [first_child, last_child, next] = [None.into(); 3];
        self.entries.push(Entry { tag, first_child, last_child, next, last_attribute: None.into() })
    }

    pub fn add(&mut self, parent: EntryId, tag: DwTag) -> EntryId {
        let id = self.add_root(tag);
        match std::mem::replace(&mut self.entries[parent].last_child, id.into()).expand() {
            Some(sibling) => self.entries[sibling].next = id.into(),
            None => self.entries[parent].first_child = id.into(),
        }
        id
    }

    /// Of two values for one name, the later counts.
    #[inline]
    pub fn set(&mut self, entry: EntryId, name: DwAt, value: Value) {
        let (form, value) = match value {
            Value::Flag => (DW_FORM_flag_present, 0),
            Value::Unsigned(number) => (DW_FORM_udata, number),
            Value::Signed(number) => (DW_FORM_sdata, number as u64),
            Value::Length(length) => (DW_FORM_data4, length.into()),
            Value::Signature(signature) => (DW_FORM_data8, signature),
            Value::String(offset) => (DW_FORM_strp, offset.into()),
            Value::Offset(offset) => (DW_FORM_sec_offset, offset.into()),
            Value::InUnit(target) => (DW_FORM_ref4, target.0.into()),
            Value::InOtherUnit(target) => (DW_FORM_ref_addr, target.0.into()),
            Value::Address(address) => (DW_FORM_addr, (self.addresses.len() as u64, self.addresses.push(address)).0),
            Value::Expression(expression) => (DW_FORM_exprloc, self.add_expression(expression)),
        };
        let previous = self.entries[entry].last_attribute;
        self.entries[entry].last_attribute = self.attributes.push(Attribute { name, form, previous, value }).into();
    }

    fn add_expression(&mut self, expression: &Expression) -> u64 {
        let all = &mut self.expressions;
        all.bytes.extend_from_slice(&expression.bytes);
        all.addresses.extend(&expression.addresses);
        self.expression_ends.push(End { bytes: all.bytes.len() as u32, addresses: all.addresses.len() as u32 });
        self.expression_ends.len() as u64 - 1
    }

    /// Each unit is its version and its root. Gives the information, and then the abbreviations.
    pub fn encode(&self, units: impl Iterator<Item = (u16, EntryId)>) -> [Section; 2] {
        let mut encoder = Encoder {
            tree: self,
            info: Section::new("__debug_info", Vec::with_capacity(4 * self.attributes.len())),
            abbreviations: Vec::new(),
            codes: HashMap::new(),
            offsets: SecondaryMap::with_capacity(self.entries.len()),
            references: Vec::new(),
            attributes: Vec::new(),
            key: Vec::new(),
        };
        units.for_each(|(version, root)| encoder.put_unit(version, root));
        let Encoder { mut info, mut abbreviations, offsets, references, .. } = encoder;
        for (position, target) in references {
            let field = info.bytes[position as usize..].first_chunk_mut().expect("the field has been written");
            *field = offsets[target].wrapping_sub(u32::from_le_bytes(*field)).to_le_bytes();
        }
        abbreviations.push(0);
        [info, Section::new("__debug_abbrev", abbreviations)]
    }
}

struct Encoder<'a> {
    tree: &'a Tree,
    info: Section,
    /// One table serves all units.
    abbreviations: Vec<u8>,
    codes: HashMap<Vec<u16>, u64>,
    offsets: SecondaryMap<EntryId, u32>,
    /// Each field holds, for now, the offset that it counts from.
    references: Vec<(u32, EntryId)>,
    /// Of the current entry.
    attributes: Vec<Attribute>,
    key: Vec<u16>,
}

impl Encoder<'_> {
    fn put_unit(&mut self, version: u16, root: EntryId) {
        let (start, bytes) = (self.info.bytes.len(), &mut self.info.bytes);
        bytes.extend([0; 4].into_iter().chain(version.to_le_bytes()));
        bytes.extend(if version >= 5 { &[DW_UT_compile.0, 8, 0, 0, 0, 0][..] } else { &[0, 0, 0, 0, 8] });
        // The next entry at each open level.
        let mut open = vec![Some(root)];
        while let Some(next) = open.pop() {
            let Some(id) = next else {
                self.info.bytes.extend((!open.is_empty()).then_some(0));
                continue;
            };
            let entry = &self.tree.entries[id];
            self.put_entry(id, entry, start as u32);
            open.push(entry.next.expand());
            open.extend(entry.first_child.map(Some));
        }
        let length = (self.info.bytes.len() - start - 4) as u32;
        self.info.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    fn put_entry(&mut self, id: EntryId, entry: &Entry, unit_start: u32) {
        let tree = self.tree;
        self.attributes.clear();
        let mut next = entry.last_attribute;
        while let Some(attribute) = next.map(|id| tree.attributes[id]) {
            if self.attributes.iter().all(|later| later.name != attribute.name) {
                self.attributes.push(attribute);
            }
            next = attribute.previous;
        }
        self.attributes.reverse();
        self.key.clear();
        self.key.extend([entry.tag.0, entry.first_child.is_some().into()]);
        self.attributes.iter().for_each(|attribute| self.key.extend([attribute.name.0, attribute.form.0]));
        let code = self.codes.get(&self.key).copied().unwrap_or_else(|| {
            let code = self.codes.len() as u64 + 1;
            let fields = [code].into_iter().chain(self.key.iter().map(|&field| field.into())).chain([0, 0]);
            fields.for_each(|field| put_unsigned(&mut self.abbreviations, field));
            *self.codes.entry(self.key.clone()).or_insert(code)
        });

        let Section { bytes, relocations, .. } = &mut self.info;
        self.offsets[id] = bytes.len() as u32;
        put_unsigned(bytes, code);
        for &Attribute { form, value, .. } in &self.attributes {
            match form {
                DW_FORM_flag_present => {}
                DW_FORM_udata => put_unsigned(bytes, value),
                DW_FORM_sdata => put_signed(bytes, value as i64),
                DW_FORM_data8 => bytes.extend(value.to_le_bytes()),
                DW_FORM_ref4 | DW_FORM_ref_addr => {
                    self.references.push((bytes.len() as u32, EntryId(value as u32)));
                    bytes.extend(if form == DW_FORM_ref4 { unit_start } else { 0 }.to_le_bytes());
                }
                DW_FORM_addr => {
                    relocations.push((bytes.len() as u64, tree.addresses[value as usize]));
                    bytes.extend([0; 8]);
                }
                DW_FORM_exprloc => {
                    let (ends, all) = (&tree.expression_ends[..=value as usize], &tree.expressions);
                    let (start, end) = (ends.iter().nth_back(1).copied().unwrap_or_default(), ends[value as usize]);
                    put_unsigned(bytes, (end.bytes - start.bytes).into());
                    let addresses = &all.addresses[start.addresses as usize..end.addresses as usize];
                    relocations.extend(addresses.iter().map(|&(offset, to)| (bytes.len() as u64 + offset, to)));
                    bytes.extend_from_slice(&all.bytes[start.bytes as usize..end.bytes as usize]);
                }
                _ => bytes.extend((value as u32).to_le_bytes()),
            }
        }
    }
}
