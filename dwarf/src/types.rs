//! Types and their members.

use crate::Program;
use crate::entries::{Builder, DEEPEST, Entry, flag};
use crate::operations::Expression;
use crate::tree::Value;
use gimli::*;
use std::ops::Range;
use thinweld_bitcode::debug::{Record, kind};
use thinweld_ir::debug::Node;

/// A size or an offset in bits. Since LLVM 21 it is a node, which a bit of the first field announces.
fn bits(record: &Record, field: usize) -> u64 {
    let is_node = record.number(0) & if record.kind == kind::COMPOSITE_TYPE { 4 } else { 2 } != 0;
    if is_node { record.integer(field).unwrap_or(0) as u64 } else { record.number(field) }
}

fn tag_of(record: &Record) -> DwTag {
    DwTag(record.number(1) as u16)
}

impl<'a> dyn Program<'a> + '_ {
    /// What lies beneath typedefs, qualifiers, members and enumerations.
    fn underlying(&self, ty: Option<Node>) -> Option<Record<'a>> {
        let is_wrapper = |record: &Record| {
            let wrappers = [
                DW_TAG_typedef,
                DW_TAG_const_type,
                DW_TAG_volatile_type,
                DW_TAG_atomic_type,
                DW_TAG_member,
                DW_TAG_enumeration_type,
            ];
            matches!(record.kind, kind::DERIVED_TYPE | kind::COMPOSITE_TYPE) && wrappers.contains(&tag_of(record))
        };
        let beneath = |record: &Record| record.node(6).filter(|_| is_wrapper(record)).map(|base| self.record(base));
        std::iter::successors(Some(self.record(ty?)), beneath).take(DEEPEST).last()
    }

    /// The bits of a type that are not padding.
    pub(crate) fn occupied_bits(&self, ty: Option<Node>) -> Vec<Range<u64>> {
        const MOST_MEMBERS: usize = 256;
        let (mut occupied, mut pending) = (Vec::new(), vec![(ty, 0_u64)]);
        for _ in 0..MOST_MEMBERS {
            let Some((ty, start)) = pending.pop() else { return occupied };
            let Some(record) = self.underlying(ty) else { break };
            let has_members = record.kind == kind::COMPOSITE_TYPE
                && !matches!(tag_of(&record), DW_TAG_array_type | DW_TAG_enumeration_type);
            if !has_members {
                // A pointer may leave its size unsaid.
                let size = Some(bits(&record, if record.kind == kind::BASIC_TYPE { 3 } else { 7 }))
                    .filter(|&size| size > 0 || record.kind != kind::DERIVED_TYPE);
                occupied.push(start..start.saturating_add(size.unwrap_or(64)));
                continue;
            }
            for node in record.list(11).flatten().chain(record.node(16)) {
                let member = self.record(node);
                let (flags, offset) = (member.number(10), start.saturating_add(bits(&member, 9)));
                match (member.kind, tag_of(&member)) {
                    (kind::COMPOSITE_TYPE, DW_TAG_variant_part) => pending.push((Some(node), start)),
                    (kind::DERIVED_TYPE, DW_TAG_member) if flags & flag::BIT_FIELD != 0 => {
                        occupied.push(offset..offset.saturating_add(bits(&member, 7)))
                    }
                    (kind::DERIVED_TYPE, DW_TAG_member | DW_TAG_inheritance) if flags & flag::STATIC == 0 => {
                        pending.push((member.node(6), offset))
                    }
                    _ => {}
                }
            }
        }
        std::iter::once(0..u64::MAX).collect()
    }
}

impl<'a> Builder<'a, '_> {
    /// `number` is sign-extended from the type's width.
    pub fn constant(&self, ty: Option<Node>, number: i64) -> Value<'static> {
        let Some(base) = self.program.underlying(ty).filter(|base| base.kind == kind::BASIC_TYPE) else {
            return Value::Signed(number);
        };
        let unsigned = number as u64 & thinweld_ir::integer::mask(bits(&base, 3).clamp(1, 64) as u32);
        match DwAte(base.number(5) as u8) {
            DW_ATE_signed | DW_ATE_signed_char => {
                Value::Signed(thinweld_ir::integer::sign_extend(unsigned, bits(&base, 3).clamp(1, 64) as u32))
            }
            DW_ATE_boolean => Value::Unsigned(unsigned & 1),
            _ => Value::Unsigned(unsigned),
        }
    }

    pub fn fill_basic_type(&mut self, entry: Entry, record: &Record<'a>) {
        self.set_string(entry, DW_AT_name, record.string(2));
        if tag_of(record) != DW_TAG_unspecified_type {
            self.set(entry, DW_AT_encoding, Value::Unsigned(record.number(5)));
            self.set(entry, DW_AT_byte_size, Value::Unsigned(bits(record, 3).div_ceil(8)));
        }
    }

    /// What derived and composite types have in the same fields.
    fn fill_common(&mut self, entry: Entry, record: &Record<'a>) {
        self.set_string(entry, DW_AT_name, record.string(2));
        self.set_reference(entry, DW_AT_type, record.node(6));
        self.set_place(entry, record, 3);
        self.set_number(entry, DW_AT_alignment, record.number(8) / 8);
        self.set_access(entry, record.number(10));
    }

    pub fn fill_derived_type(&mut self, entry: Entry, record: &Record<'a>) {
        self.fill_common(entry, record);
        let (flags, offset) = (record.number(10), bits(record, 9));
        match tag_of(record) {
            DW_TAG_member | DW_TAG_variable if flags & flag::STATIC != 0 => {
                self.set_if(entry, DW_AT_external, true);
                self.set_if(entry, DW_AT_declaration, true);
                if let Some(number) = record.integer(11) {
                    self.set(entry, DW_AT_const_value, self.constant(record.node(6), number));
                }
            }
            // The virtual table says where such a base is, this many bytes before its start.
            DW_TAG_inheritance if flags & flag::VIRTUAL != 0 => {
                let mut place = Expression::default();
                [DW_OP_dup, DW_OP_deref].into_iter().for_each(|operation| place.op(operation));
                place.constant(offset);
                [DW_OP_minus, DW_OP_deref, DW_OP_plus].into_iter().for_each(|operation| place.op(operation));
                self.set(entry, DW_AT_data_member_location, Value::Expression(&place));
                self.set(entry, DW_AT_virtuality, Value::Unsigned(DW_VIRTUALITY_virtual.0.into()));
            }
            DW_TAG_member if flags & flag::BIT_FIELD != 0 => {
                self.set(entry, DW_AT_bit_size, Value::Unsigned(bits(record, 7)));
                self.set(entry, DW_AT_data_bit_offset, Value::Unsigned(offset));
            }
            DW_TAG_member | DW_TAG_inheritance => {
                self.set(entry, DW_AT_data_member_location, Value::Unsigned(offset / 8))
            }
            DW_TAG_ptr_to_member_type => return self.set_reference(entry, DW_AT_containing_type, record.node(11)),
            _ => return,
        }
        self.set_flags(entry, flags, &[(flag::ARTIFICIAL, DW_AT_artificial)]);
        let property = record.node(11).filter(|&node| self.record(node).kind == kind::PROPERTY);
        self.set_reference(entry, DW_AT_APPLE_property, property);
    }

    pub fn fill_composite_type(&mut self, entry: Entry, record: &Record<'a>) {
        self.fill_common(entry, record);
        let (tag, flags) = (tag_of(record), record.number(10));
        self.set_flags(
            entry,
            flags,
            &[
                (flag::DECLARATION, DW_AT_declaration),
                (flag::BLOCK, DW_AT_APPLE_block),
                (flag::COMPLETE_CLASS, DW_AT_APPLE_objc_complete_type),
                (flag::EXPORTS_NAMES, DW_AT_export_symbols),
                (flag::SCOPED_ENUMERATION, DW_AT_enum_class),
                (flag::VECTOR, DW_AT_GNU_vector),
            ],
        );
        let has_size = !matches!(tag, DW_TAG_array_type | DW_TAG_variant_part)
            && (flags & flag::DECLARATION == 0 || tag == DW_TAG_enumeration_type && bits(record, 7) != 0);
        if has_size || flags & flag::VECTOR != 0 {
            self.set(entry, DW_AT_byte_size, Value::Unsigned(bits(record, 7) / 8));
        }
        for (flag, convention) in [(flag::BY_VALUE, DW_CC_pass_by_value), (flag::BY_REFERENCE, DW_CC_pass_by_reference)]
        {
            if flags & flag != 0 {
                self.set(entry, DW_AT_calling_convention, Value::Unsigned(convention.0.into()));
            }
        }
        self.set_number(entry, DW_AT_APPLE_runtime_class, record.number(12));
        self.set_reference(entry, DW_AT_containing_type, record.node(13));
        self.add_template_parameters(entry, record.list(14));

        // A Rust enumeration is a variant part, in which a member says which of the others is there.
        let discriminant = record.node(16).filter(|_| tag == DW_TAG_variant_part);
        if let Some(member) = discriminant.and_then(|node| self.member(entry, node)) {
            self.set_entry(entry, DW_AT_discr, member);
        }
        for node in record.list(11).flatten() {
            let element = self.record(node);
            match element.kind {
                kind::SUBRANGE => self.add_bounds(entry, &element),
                kind::ENUMERATOR => self.add_enumerator(entry, &element),
                kind::DERIVED_TYPE if tag == DW_TAG_variant_part => {
                    let variant = self.add(entry, DW_TAG_variant);
                    if let Some(number) = element.integer(11) {
                        self.set(variant, DW_AT_discr_value, self.constant(discriminant, number));
                    }
                    self.member(variant, node);
                }
                _ => _ = self.member(entry, node),
            }
        }
    }

    fn add_bounds(&mut self, array: Entry, record: &Record) {
        let (bounds, root) = (self.add(array, DW_TAG_subrange_type), self.root_of(array.unit));
        let index_type = self.units[array.unit].index_type.unwrap_or_else(|| {
            let ty = self.add(root, DW_TAG_base_type);
            self.set_string(ty, DW_AT_name, Some(b"__ARRAY_SIZE_TYPE__"));
            self.set_number(ty, DW_AT_byte_size, 8);
            self.set(ty, DW_AT_encoding, Value::Unsigned(DW_ATE_unsigned.0.into()));
            self.units[array.unit].index_type = Some(ty);
            ty
        });
        self.set_entry(bounds, DW_AT_type, index_type);
        if let Some(count) = record.integer(1).and_then(|count| u64::try_from(count).ok()) {
            self.set(bounds, DW_AT_count, Value::Unsigned(count));
        } else if let Some(&variable) = record.node(1).and_then(|variable| self.entries.get(&variable)) {
            self.set_entry(bounds, DW_AT_count, variable);
        }
    }

    fn add_enumerator(&mut self, enumeration: Entry, record: &Record<'a>) {
        let entry = self.add(enumeration, DW_TAG_enumerator);
        let (width, number) = (
            record.number(1).clamp(1, 64) as u32,
            record.signed(3) & thinweld_ir::integer::mask(record.number(1).min(64) as u32),
        );
        self.set_string(entry, DW_AT_name, record.string(2));
        let is_unsigned = record.number(0) & 2 != 0;
        self.set(
            entry,
            DW_AT_const_value,
            if is_unsigned {
                Value::Unsigned(number)
            } else {
                Value::Signed(thinweld_ir::integer::sign_extend(number, width))
            },
        );
    }

    pub fn add_template_parameters(&mut self, owner: Entry, nodes: impl Iterator<Item = Option<Node>>) {
        let mut pending: Vec<(Entry, Node)> = nodes.flatten().map(|node| (owner, node)).collect();
        let mut next = 0;
        while let Some(&(parent, node)) = pending.get(next) {
            next += 1;
            let record = self.record(node);
            let (tag, first) = match record.kind {
                kind::TEMPLATE_TYPE => (DW_TAG_template_type_parameter, 1),
                kind::TEMPLATE_VALUE if tag_of(&record) != DW_TAG_null => (tag_of(&record), 2),
                _ => continue,
            };
            let entry = self.add(parent, tag);
            self.set_string(entry, DW_AT_name, record.string(first));
            self.set_reference(entry, DW_AT_type, record.node(first + 1));
            self.set_if(entry, DW_AT_default_value, record.number(first + 2) != 0);
            if let Some(number) = record.integer(5) {
                self.set(entry, DW_AT_const_value, self.constant(record.node(3), number));
            }
            self.set_string(entry, DW_AT_GNU_template_name, record.string(5));
            // A pack holds no further pack.
            pending.extend(record.list(5).flatten().filter(|_| parent == owner).map(|node| (entry, node)));
        }
    }

    pub fn fill_subroutine_type(&mut self, entry: Entry, record: &Record<'a>) {
        self.set_reference(entry, DW_AT_type, record.list(2).next().flatten());
        let is_unprototyped = record.list(2).skip(1).eq([None]);
        self.set_if(entry, DW_AT_prototyped, !is_unprototyped && self.has_prototypes(entry));
        self.set_flags(
            entry,
            record.number(1),
            &[(flag::REFERENCE, DW_AT_reference), (flag::TEMPORARY_REFERENCE, DW_AT_rvalue_reference)],
        );
        self.set_convention(entry, record);
        self.add_parameter_types(entry, record);
    }

    pub fn set_convention(&mut self, entry: Entry, subroutine_type: &Record) {
        if let convention @ 2.. = subroutine_type.number(3) {
            self.set(entry, DW_AT_calling_convention, Value::Unsigned(convention));
        }
    }

    /// Whether a function could lack one in the entry's language.
    pub fn has_prototypes(&self, entry: Entry) -> bool {
        matches!(
            self.units[entry.unit].language,
            DW_LANG_C89 | DW_LANG_C | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17 | DW_LANG_ObjC
        )
    }

    pub fn add_parameter_types(&mut self, owner: Entry, subroutine_type: &Record) {
        for ty in subroutine_type.list(2).skip(1) {
            let parameter =
                self.add(owner, if ty.is_some() { DW_TAG_formal_parameter } else { DW_TAG_unspecified_parameters });
            self.set_reference(parameter, DW_AT_type, ty);
            self.set_flags(parameter, self.type_flags(ty), &[(flag::ARTIFICIAL, DW_AT_artificial)]);
        }
    }

    pub fn type_flags(&self, ty: Option<Node>) -> u64 {
        ty.map(|ty| self.record(ty)).filter(|ty| ty.kind == kind::DERIVED_TYPE).map_or(0, |ty| ty.number(10))
    }
}
