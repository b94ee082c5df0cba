//! A compiled function: its lines, its scopes and inlined calls, its variables, and its calls.

use crate::declarations::variable_order;
use crate::entries::{Builder, DEEPEST, Entry, flag, variable_tag};
use crate::operations::Expression;
use crate::sections::symbolic;
use crate::tree::Value;
use crate::units::UnitId;
use crate::variables::Local;
use crate::{Address, Function, expression};
use cranelift_entity::SecondaryMap;
use gimli::*;
use std::ops::Range;
use thinweld_codegen::debug::{CallDescription, ScopeCode};
use thinweld_ir::SymbolId;
use thinweld_ir::debug::{Node, ScopeId};

impl Function {
    fn address_at(&self, offset: u32) -> Value<'static> {
        Value::Address(Address { offset: self.start.offset + u64::from(offset), ..self.start })
    }
}

impl<'a> Builder<'a, '_> {
    pub fn add_function(&mut self, module: u32, function: &Function, locals: Vec<Vec<Local<'a>>>) {
        let (root, description) = (self.root(module), &function.description);
        self.add_lines(root, function);
        // Per scope, the entry that takes its children, and whether what it says of the source is in another.
        let mut entries = SecondaryMap::<ScopeId, Option<(Entry, bool)>>::with_capacity(description.scopes.len());
        let mut describes_calls = false;
        for ((id, scope), mut variables) in description.scopes.iter().zip(locals).filter(|it| !it.0.1.ranges.is_empty())
        {
            let parent = scope.parent.and_then(|parent| entries[parent]);
            if parent.is_none() {
                describes_calls = self.record(scope.node).number(11) & flag::ALL_CALLS != 0 && self.has_types(module);
            }
            // An inlined function's variables that have no place are listed once, with what its copies share.
            let is_inlined = scope.call.is_some() || parent.is_some_and(|parent| parent.1);
            variables.retain(|variable| !is_inlined || !variable.locations.is_empty());
            let own = match parent {
                None => self.add_outermost(root, scope.node, function, describes_calls),
                Some((parent, _)) if parent.depth >= DEEPEST || scope.call.is_none() && variables.is_empty() => None,
                Some((parent, is_shared)) => {
                    self.add_inner(parent, scope, function).map(|entry| (entry, is_shared || scope.call.is_some()))
                }
            };
            entries[id] = own.or(parent);
            if let Some((entry, is_shared)) = own {
                variables
                    .into_iter()
                    .for_each(|variable| self.add_variable(entry, is_shared, variable, scope, function));
            }
        }
        // LLVM's tools want them right in the function, whichever scope they are in.
        if let Some((outermost, _)) = entries[ScopeId::from_u32(0)].filter(|_| describes_calls) {
            description.calls.iter().for_each(|call| self.add_call(outermost, call, function));
        }
    }

    fn add_lines(&mut self, root: Entry, function: &Function) {
        self.units[root.unit].lines.begin_sequence(Some(symbolic(function.start)));
        let mut previous = None;
        for &(offset, position) in &function.description.lines {
            let (file, ends_prologue) =
                (self.file(root.unit, position.scope).id, function.description.prologue_end == Some(offset));
            let lines = &mut self.units[root.unit].lines;
            let row = lines.row();
            (row.address_offset, row.file, row.line, row.column) =
                (offset.into(), file, position.line.into(), position.column.into());
            // A debugger stops once where a line starts, and code of no line does not end one.
            row.is_statement = position.line != 0
                && (previous.replace((file, position.line)) != Some((file, position.line)) || ends_prologue);
            row.prologue_end = ends_prologue;
            lines.generate_row();
        }
        self.units[root.unit].lines.end_sequence(function.size);
    }

    /// The entry of a function that has several instances, with its variables in the order of the source.
    fn shared_entry(&mut self, node: Node) -> Option<Entry> {
        let entry = self.entry(node)?;
        if self.listed.insert(node) {
            let mut variables: Vec<Node> =
                self.record(node).list(15).flatten().filter(|&node| self.program.home_of(node).is_some()).collect();
            variables.sort_by_cached_key(|&node| variable_order(&self.record(node)));
            variables.into_iter().for_each(|variable| _ = self.entry(variable));
        }
        Some(entry)
    }

    fn add_outermost(
        &mut self,
        root: Entry,
        node: Node,
        function: &Function,
        describes_calls: bool,
    ) -> Option<(Entry, bool)> {
        let mut entry = self.entry(node)?;
        // Its class may be described with another module's.
        if entry.unit != root.unit {
            self.shared.insert(node);
        }
        let is_shared = self.shared.contains(&node);
        if is_shared {
            let origin = self.shared_entry(node)?;
            entry = self.add(root, DW_TAG_subprogram);
            self.set_entry(entry, DW_AT_abstract_origin, origin);
        }
        self.set(entry, DW_AT_low_pc, function.address_at(0));
        self.set(entry, DW_AT_high_pc, Value::Length(function.size as u32));
        let mut base = Expression::default();
        base.register(function.description.frame_pointer);
        self.set(entry, DW_AT_frame_base, Value::Expression(&base));
        self.set_if(entry, DW_AT_call_all_calls, describes_calls);
        Some((entry, is_shared))
    }

    fn add_inner(&mut self, parent: Entry, scope: &ScopeCode, function: &Function) -> Option<Entry> {
        let entry = match scope.call {
            None => self.add(parent, DW_TAG_lexical_block),
            Some(call) => {
                let (origin, file) = (self.shared_entry(scope.node)?, self.file(parent.unit, call.scope));
                let entry = self.add(parent, DW_TAG_inlined_subroutine);
                self.set_entry(entry, DW_AT_abstract_origin, origin);
                self.set(entry, DW_AT_call_file, Value::Unsigned(file.number));
                self.set(entry, DW_AT_call_line, Value::Unsigned(call.line.into()));
                self.set_number(entry, DW_AT_call_column, call.column.into());
                entry
            }
        };
        if let [only] = &scope.ranges[..] {
            self.set(entry, DW_AT_low_pc, function.address_at(only.start));
            self.set(entry, DW_AT_high_pc, Value::Length(only.end - only.start));
        } else {
            let start = function.address - self.units[entry.unit].base;
            let range = |code: &Range<u32>| start + u64::from(code.start)..start + u64::from(code.end);
            self.set_ranges(entry, scope.ranges.iter().map(range));
        }
        Some(entry)
    }

    fn add_variable(
        &mut self,
        parent: Entry,
        is_shared: bool,
        Local { node, record, locations }: Local<'a>,
        scope: &ScopeCode,
        function: &Function,
    ) {
        let entry = self.add(parent, variable_tag(&record));
        if is_shared {
            self.set_reference(entry, DW_AT_abstract_origin, Some(node));
        } else {
            self.entries.insert(node, entry);
            self.fill_local_variable(entry, &record);
        }
        if scope.parent.is_none() && self.is_object_pointer(&record) {
            self.set_entry(parent, DW_AT_object_pointer, entry);
        }
        let whole = scope.ranges[0].start..scope.ranges[scope.ranges.len() - 1].end;
        if let [(only, location)] = &locations[..]
            && *only == whole
        {
            self.set(entry, DW_AT_location, Value::Expression(location));
        } else if !locations.is_empty() {
            let start = function.address - self.units[entry.unit].base;
            let located = locations
                .iter()
                .map(|(code, it)| (start + u64::from(code.start)..start + u64::from(code.end), Some(it)));
            let list = self.locations.add(self.units[entry.unit].version, located);
            self.set(entry, DW_AT_location, Value::Offset(list));
        }
    }

    fn callee(&mut self, unit: UnitId, symbol: SymbolId) -> Option<Entry> {
        if let Some(&known) = self.units[unit].callees.get(&symbol) {
            return Some(known);
        }
        let name = self.program.name(symbol).filter(|name| !name.contains(&0))?;
        let callee = self.add(self.root_of(unit), DW_TAG_subprogram);
        self.set_string(callee, DW_AT_name, Some(name));
        self.set_if(callee, DW_AT_declaration, true);
        self.units[unit].callees.insert(symbol, callee);
        Some(callee)
    }

    fn add_call(&mut self, parent: Entry, call: &CallDescription, function: &Function) {
        let entry = self.add(parent, DW_TAG_call_site);
        if let Some(callee) = call.callee.and_then(|symbol| self.callee(entry.unit, symbol)) {
            self.set_entry(entry, DW_AT_call_origin, callee);
        }
        self.set_if(entry, DW_AT_call_tail_call, call.is_tail);
        match call.is_tail {
            true => self.set(entry, DW_AT_call_pc, function.address_at(call.code.start)),
            false => self.set(entry, DW_AT_call_return_pc, function.address_at(call.code.end)),
        }
        for (register, terms) in &call.arguments {
            let (mut location, mut value) = (Expression::default(), Expression::default());
            location.register(*register);
            if expression::append_value(&mut value, terms).is_some() {
                let argument = self.add(entry, DW_TAG_call_site_parameter);
                self.set(argument, DW_AT_location, Value::Expression(&location));
                self.set(argument, DW_AT_call_value, Value::Expression(&value));
            }
        }
    }
}
