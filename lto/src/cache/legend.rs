//! Takes the places in the source out of a function, and puts them back into its code.
//!
//! An edit moves lines and renumbers debug nodes. Compiling only carries those along, so with a cache it works on stand-ins:
//! a node whose `module` is the symbol of the function that it was read with, and whose `index` is into that function's legend.

use thinweld_codegen::debug::{CallDescription, CodeDescription, ScopeCode};
use thinweld_codegen::{CompiledFunction, Fragment, RelocationTarget};
use thinweld_ir::debug::{Node, Position};
use thinweld_ir::{Function, Renaming, SymbolId};

#[derive(Default)]
pub struct Legend {
    pub nodes: Vec<Node>,
    pub positions: Vec<Position>,
}

impl Legend {
    pub fn extract(function: &mut Function, owner: SymbolId) -> Legend {
        let mut legend = Legend::default();
        let Some(debug) = &mut function.debug else { return legend };
        let stand_in = |index: usize| Node { module: owner.as_u32(), table: 0, index: index as u32 };
        let nodes = debug.scopes.values_mut().map(|scope| &mut scope.node);
        let nodes = nodes.chain(debug.variables.iter_mut().map(|variable| &mut variable.node));
        legend.nodes = nodes.enumerate().map(|(index, node)| std::mem::replace(node, stand_in(index))).collect();

        let calls = debug.scopes.values_mut().filter_map(|scope| scope.call.as_mut());
        let positions = debug.origins.values_mut().map(|origin| &mut origin.0).chain(calls);
        // Code generation asks whether there is a line.
        let take = |(index, position): (usize, &mut Position)| {
            std::mem::replace(position, Position { scope: stand_in(index), line: position.line.min(1), column: 0 })
        };
        legend.positions = positions.enumerate().map(take).collect();
        legend
    }
}

/// Every field is named here, so that a new one that holds a symbol or a node cannot be forgotten.
pub fn rename(function: &mut CompiledFunction, names: &mut impl Renaming) {
    let CompiledFunction {
        code,
        exceptions,
        debug,
        alignment_log2: _,
        constants: _,
        labels: _,
        unwind_encoding: _,
        seams: _,
    } = function;
    rename_fragment(code, names);
    if let Some((personality, table)) = exceptions {
        *personality = names.symbol(*personality);
        rename_fragment(table, names);
    }
    let Some(CodeDescription { lines, prologue_end, scopes, calls, frame_pointer: _ }) = debug else { return };
    lines.iter_mut().for_each(|line| line.1 = names.position(line.1));
    // Different stand-ins may turn out to be one position.
    lines.dedup_by(|next, kept| next.1 == kept.1 && Some(next.0) != *prologue_end);
    for ScopeCode { node, call, variables, parent: _, ranges: _ } in scopes.values_mut() {
        (*node, *call) = (names.node(*node), call.map(|call| names.position(call)));
        variables.iter_mut().for_each(|(variable, _)| variable.node = names.node(variable.node));
    }
    for CallDescription { callee, code: _, is_tail: _, arguments: _ } in calls {
        *callee = callee.map(|callee| names.symbol(callee));
    }
}

fn rename_fragment(Fragment { relocations, bytes: _, names: _ }: &mut Fragment, names: &mut impl Renaming) {
    for relocation in relocations {
        match &mut relocation.target {
            RelocationTarget::Place(place) => *place = names.place(*place),
            RelocationTarget::Constant(_) | RelocationTarget::Named(_) => {}
        }
    }
}
