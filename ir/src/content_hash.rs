//! Hashes everything that a function or a variable holds, under other names for what lies outside it.
//!
//! Every field is named here, so that a new one does not compile until it is hashed.

use crate::debug::{DebugInfo, Node, Position, Scope, Variable};
use crate::{CallSite, Clause, Data, DataReference, Function, Instruction, LandingPad, Opcode, Place, SymbolId};
use std::hash::{Hash, Hasher};

/// Gives other numbers to the symbols and debug nodes that code names.
pub trait Renaming {
    fn symbol(&mut self, symbol: SymbolId) -> SymbolId;
    fn node(&mut self, node: Node) -> Node;

    fn position(&mut self, position: Position) -> Position {
        Position { scope: self.node(position.scope), ..position }
    }

    fn place(&mut self, place: Place) -> Place {
        match place {
            Place::Symbol(symbol) => Place::Symbol(self.symbol(symbol)),
            Place::Label { function, label } => Place::Label { function: self.symbol(function), label },
        }
    }
}

fn hash_each<Item: Hash>(items: impl ExactSizeIterator<Item = Item>, state: &mut impl Hasher) {
    items.len().hash(state);
    items.for_each(|item| item.hash(state));
}

fn renamed(instruction: Instruction, names: &mut impl Renaming) -> Instruction {
    match instruction.opcode {
        Opcode::Symbol | Opcode::BlockAddress => {
            instruction.with_payload(0, names.symbol(SymbolId(instruction.payload(0))).0)
        }
        // One that stands for a lost value may still have that value's payloads.
        Opcode::Undefined => Instruction::new(Opcode::Undefined, instruction.ty, &[]),
        _ => instruction,
    }
}

impl Function {
    pub fn hash_renamed(&self, names: &mut impl Renaming, state: &mut impl Hasher) {
        let Function {
            symbol,
            signature,
            attributes,
            processor,
            personality,
            values,
            blocks,
            slots,
            call_sites,
            switches,
            landing_pads,
            assembly,
            intrinsics,
            alias_tags,
            debug,
            lists,
            phi_blocks,
            wide_constants,
            // It is the inverse of the former.
            wide_indices: _,
            floating,
        } = self;
        (names.symbol(*symbol), personality.map(|symbol| names.symbol(symbol)), signature, attributes).hash(state);
        (processor, blocks, slots, switches, assembly, intrinsics, alias_tags).hash(state);
        (lists, phi_blocks, wide_constants).hash(state);
        hash_each(values.values().map(|&instruction| renamed(instruction, names)), state);
        let mut interned: Vec<_> = floating.iter().map(|(key, &value)| (value, *key == values[value])).collect();
        interned.sort_unstable();
        interned.hash(state);

        let sites =
            call_sites.iter().map(|CallSite { signature, attributes, tail, attached_call, is_arc_intrinsic }| {
                (signature, attributes, tail, attached_call.map(|symbol| names.symbol(symbol)), is_arc_intrinsic)
            });
        hash_each(sites, state);
        landing_pads.len().hash(state);
        for LandingPad { is_cleanup, clauses } in landing_pads {
            (is_cleanup, clauses.len()).hash(state);
            for clause in clauses {
                let (is_filter, types) = match clause {
                    Clause::Catch(ty) => (false, ty.as_slice()),
                    Clause::Filter(types) => (true, &types[..]),
                };
                is_filter.hash(state);
                hash_each(types.iter().map(|&ty| names.symbol(ty)), state);
            }
        }
        debug.is_some().hash(state);
        debug.iter().for_each(|debug| debug.hash_renamed(names, state));
    }
}

impl DebugInfo {
    fn hash_renamed(&self, names: &mut impl Renaming, state: &mut impl Hasher) {
        let DebugInfo { scopes, variables, meanings, states, bindings, origins, origin_of, shadows, redirects } = self;
        (meanings, states, bindings).hash(state);
        let scopes = scopes.values().map(|Scope { node, parent, call, variables }| {
            (names.node(*node), parent, call.map(|call| names.position(call)), variables)
        });
        hash_each(scopes, state);
        hash_each(variables.iter().map(|Variable { node, fragment }| (names.node(*node), fragment)), state);
        hash_each(origins.values().map(|&(position, moment)| (names.position(position), moment)), state);
        hash_each(origin_of.values(), state);
        hash_each(shadows.iter().map(|&instruction| renamed(instruction, names)), state);
        let mut redirects: Vec<_> = redirects.iter().collect();
        redirects.sort_unstable();
        redirects.hash(state);
    }
}

impl Data {
    pub fn hash_renamed(&self, names: &mut impl Renaming, state: &mut impl Hasher) {
        let Data { size, bytes, references } = self;
        (size, bytes).hash(state);
        let references = references.iter().map(|&DataReference { offset, size, target, minus, addend }| {
            (offset, size, names.place(target), minus.map(|minus| names.place(minus)), addend)
        });
        hash_each(references, state);
    }
}
