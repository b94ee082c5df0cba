//! Where global variables are.

use crate::entries::Builder;
use crate::operations::Expression;
use crate::tree::Value;
use crate::{Source, Storage, expression};
use gimli::*;
use hashbrown::HashMap;
use thinweld_ir::debug::Node;

/// A part of a variable, which the optimiser may have split.
struct Part {
    storage: Option<Storage>,
    operations: Option<std::sync::Arc<[u64]>>,
    fragment: Option<(u32, u32)>,
}

impl Part {
    fn as_constant(&self) -> Option<u64> {
        match (self.storage, self.operations.as_deref()) {
            (Some(Storage::Constant(bits)), None) => Some(bits),
            (None, Some(&[operation, bits, last]))
                if [operation, last] == [DW_OP_constu, DW_OP_stack_value].map(|known| known.0.into()) =>
            {
                Some(bits)
            }
            _ => None,
        }
    }

    fn append_to(&self, out: &mut Expression) -> Option<()> {
        match (self.as_constant(), self.storage) {
            (Some(bits), _) => {
                out.constant(bits);
                out.op(DW_OP_stack_value);
                return Some(());
            }
            (_, Some(Storage::Memory(address))) => out.with_address(DW_OP_addr, address),
            (_, Some(Storage::ThreadLocal(address))) => {
                out.with_address(DW_OP_const8u, address);
                out.op(DW_OP_form_tls_address);
            }
            _ => return None,
        }
        expression::append_operations(out, self.operations.as_deref().unwrap_or_default(), &[])
    }
}

impl Builder<'_, '_> {
    /// A variable of which nothing is left gets no entry.
    pub fn add_globals(&mut self, source: &Source) {
        let module = self.program.module(source.number);
        let stored: Vec<(Node, Option<Storage>)> = module
            .described_globals(source.number)
            .map(|(node, global)| (node, source.storage.get(&global).copied()))
            .collect();
        let listed = module.compile_units(source.number).flat_map(|unit| module.record(unit).list(12)).flatten();
        let (mut variables, mut indices) = (Vec::<(Node, Vec<Part>)>::new(), HashMap::new());
        for (node, storage) in stored.into_iter().chain(listed.map(|node| (node, None))) {
            let place = self.record(node);
            let (operations, fragment) = place.node(2).map(|node| self.record(node).expression()).unwrap_or_default();
            let part = Part { storage, operations, fragment };
            if let Some(variable) = place.node(1).filter(|_| part.append_to(&mut Expression::default()).is_some()) {
                let index = *indices
                    .entry(variable)
                    .or_insert_with(|| (variables.len(), variables.push((variable, Vec::new()))).0);
                variables[index].1.push(part);
            }
        }
        for (node, mut parts) in variables {
            let Some(entry) = self.entry(node) else { continue };
            if let Some(bits) = parts[0].as_constant().filter(|_| parts[0].fragment.is_none()) {
                self.set(entry, DW_AT_const_value, self.constant(self.record(node).node(6), bits as i64));
                continue;
            }
            parts.sort_by_key(|part| part.fragment);
            let needed = if parts[0].fragment.is_some() {
                self.program.occupied_bits(self.record(node).node(6))
            } else {
                Vec::new()
            };
            let location = expression::join(&needed, parts.iter().map(|part| (part.fragment, part)), |out, part| {
                part.append_to(out)
            });
            location.into_iter().for_each(|location| self.set(entry, DW_AT_location, Value::Expression(&location)));
        }
    }
}
