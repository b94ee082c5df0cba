//! What the source says about functions, variables and other named things, apart from where they are.

use crate::entries::{Builder, Entry, extension, flag};
use crate::operations::Expression;
use crate::tree::Value;
use gimli::*;
use thinweld_bitcode::debug::{Record, kind};
use thinweld_ir::debug::Node;

/// LLVM's flags for functions.
const VIRTUALITY: u64 = 3;
pub const LOCAL: u64 = 1 << 2;
pub const DEFINITION: u64 = 1 << 3;
const OPTIMISED: u64 = 1 << 4;
const MAIN: u64 = 1 << 8;
const DELETED: u64 = 1 << 9;
const DIRECT_METHOD: u64 = 1 << 11;

/// Parameters come first, in their order.
pub fn variable_order(record: &Record) -> u64 {
    record.number(6).wrapping_sub(1)
}

impl<'a> Builder<'a, '_> {
    pub fn fill_declaration(&mut self, entry: Entry, node: Node, record: &Record<'a>) {
        match record.kind {
            kind::SUBPROGRAM => self.fill_subprogram(entry, node, record),
            kind::LOCAL_VARIABLE => self.fill_local_variable(entry, record),
            kind::GLOBAL_VARIABLE => self.fill_global_variable(entry, record),
            kind::NAMESPACE => {
                self.set_string(entry, DW_AT_name, record.string(2));
                self.set_if(entry, DW_AT_export_symbols, record.number(0) & 2 != 0);
            }
            kind::MODULE => {
                for (attribute, field) in [
                    (DW_AT_name, 3),
                    (DW_AT_LLVM_config_macros, 4),
                    (DW_AT_LLVM_include_path, 5),
                    (extension::API_NOTES, 6),
                ] {
                    self.set_string(entry, attribute, record.string(field));
                }
                self.set_if(entry, DW_AT_declaration, record.number(8) != 0);
            }
            kind::IMPORT => {
                self.set_reference(entry, DW_AT_import, record.node(3));
                self.set_string(entry, DW_AT_name, record.string(5));
            }
            kind::PROPERTY => {
                for (attribute, field) in
                    [(DW_AT_APPLE_property_name, 1), (DW_AT_APPLE_property_setter, 4), (DW_AT_APPLE_property_getter, 5)]
                {
                    self.set_string(entry, attribute, record.string(field));
                }
                self.set_place(entry, record, 2);
                self.set_number(entry, DW_AT_APPLE_property_attribute, record.number(6));
                self.set_reference(entry, DW_AT_type, record.node(7));
            }
            _ => {}
        }
    }

    fn fill_subprogram(&mut self, entry: Entry, node: Node, record: &Record<'a>) {
        let (own_flags, flags) = (record.number(9), record.number(11));
        if self.shared.contains(&node) {
            self.set(entry, DW_AT_inline, Value::Unsigned(DW_INL_inlined.0.into()));
        }
        let declaration = record.node(14).filter(|_| self.has_types(node.module));
        let declared = declaration.map(|declaration| self.record(declaration));
        // A definition adds to its declaration only what differs.
        let differs =
            |field: usize| declared.as_ref().is_none_or(|declared| declared.node(field) != record.node(field));
        self.set_reference(entry, DW_AT_specification, declaration);
        self.set_string(entry, DW_AT_name, record.string(2).filter(|_| differs(2)));
        self.set_string(
            entry,
            DW_AT_linkage_name,
            record.string(3).map(|name| name.strip_prefix(b"\x01").unwrap_or(name)).filter(|_| differs(3)),
        );
        self.set_place(entry, record, 4);
        let Some(ty) = record.node(6).filter(|_| self.has_types(node.module)).map(|ty| self.record(ty)) else { return };
        self.set_reference(entry, DW_AT_type, ty.list(2).next().flatten().filter(|_| differs(6)));
        self.add_template_parameters(entry, record.list(13));
        // Its local imports and types; variables come with their scopes.
        let retained = record.list(15).flatten().filter(|&node| self.record(node).kind != kind::LOCAL_VARIABLE);
        retained.collect::<Vec<_>>().into_iter().for_each(|node| _ = self.entry(node));
        if declaration.is_some() {
            return;
        }

        self.set_if(entry, DW_AT_prototyped, flags & flag::PROTOTYPED != 0 && self.has_prototypes(entry));
        self.set_if(entry, DW_AT_external, own_flags & LOCAL == 0);
        self.set_convention(entry, &ty);
        self.set_access(entry, flags);
        self.set_flags(
            entry,
            own_flags,
            &[
                (OPTIMISED, DW_AT_APPLE_optimized),
                (MAIN, DW_AT_main_subprogram),
                (DELETED, DW_AT_deleted),
                (DIRECT_METHOD, extension::DIRECT_METHOD),
            ],
        );
        self.set_flags(
            entry,
            flags,
            &[
                (flag::ARTIFICIAL, DW_AT_artificial),
                (flag::EXPLICIT, DW_AT_explicit),
                (flag::REFERENCE, DW_AT_reference),
                (flag::TEMPORARY_REFERENCE, DW_AT_rvalue_reference),
                (flag::NO_RETURN, DW_AT_noreturn),
            ],
        );
        if own_flags & VIRTUALITY != 0 {
            self.set(entry, DW_AT_virtuality, Value::Unsigned(own_flags & VIRTUALITY));
            self.set_reference(entry, DW_AT_containing_type, record.node(8));
            if record.number(10) != u32::MAX.into() {
                let mut index = Expression::default();
                index.constant(record.number(10));
                self.set(entry, DW_AT_vtable_elem_location, Value::Expression(&index));
            }
        }
        if own_flags & DEFINITION == 0 {
            self.set_if(entry, DW_AT_declaration, true);
            self.add_parameter_types(entry, &ty);
        }
    }

    /// Says whether it is a method's `this` or `self`.
    pub fn is_object_pointer(&self, variable: &Record) -> bool {
        variable.number(6) == 1 && (variable.number(7) | self.type_flags(variable.node(5))) & flag::OBJECT_POINTER != 0
    }

    pub fn fill_local_variable(&mut self, entry: Entry, record: &Record<'a>) {
        self.set_string(entry, DW_AT_name, record.string(2));
        self.set_place(entry, record, 3);
        self.set_reference(entry, DW_AT_type, record.node(5));
        self.set_flags(entry, record.number(7), &[(flag::ARTIFICIAL, DW_AT_artificial)]);
        self.set_number(entry, DW_AT_alignment, record.number(8) / 8);
    }

    fn fill_global_variable(&mut self, entry: Entry, record: &Record<'a>) {
        self.set_string(entry, DW_AT_linkage_name, record.string(3));
        self.set_number(entry, DW_AT_alignment, record.number(11) / 8);
        self.set_reference(entry, DW_AT_type, record.node(6));
        self.add_template_parameters(entry, record.list(10));
        if record.node(9).is_some() {
            return self.set_reference(entry, DW_AT_specification, record.node(9));
        }
        self.set_string(entry, DW_AT_name, record.string(2));
        self.set_place(entry, record, 4);
        self.set_if(entry, DW_AT_external, record.number(7) == 0);
        self.set_if(entry, DW_AT_declaration, record.number(8) == 0);
    }
}
