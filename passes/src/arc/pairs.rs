//! Removes a retain together with its releases, where inlining has shown that nothing between them can free the object.

use super::{as_intrinsic, identity, is_silent};
use crate::Context;
use thinweld_ir::analysis::FlowGraph;
use thinweld_ir::runtime::{OBJC_RELEASE, OBJC_RETAIN};
use thinweld_ir::{Attributes, Block, Function, Opcode, Value};

/// How many instructions are looked at for one retain.
const REACH: usize = 128;

pub fn remove_pairs(function: &mut Function, _: &mut Context) -> bool {
    if !function.call_sites.iter().any(|site| site.is_arc_intrinsic) {
        return false;
    }
    let graph = FlowGraph::new(function);
    let mut changed = false;
    // Backwards, so that an inner pair is gone before its release would stop the search for an outer one.
    for &block in graph.order.iter().rev() {
        for index in (0..function[block].instructions.len()).rev() {
            let retain = function[block].instructions[index];
            if let Some((OBJC_RETAIN, object)) = as_intrinsic(function, retain)
                && let Some(releases) = matching_releases(function, &graph, (block, index), identity(function, object))
            {
                function.replace(retain, object);
                releases.into_iter().for_each(|release| function.remove(release));
                changed = true;
            }
        }
    }
    function.sweep();
    changed
}

/// Releases of which each path from the retain meets exactly one, and which no other path meets.
fn matching_releases(
    function: &Function,
    graph: &FlowGraph,
    (home, index): (Block, usize),
    object: Value,
) -> Option<Vec<Value>> {
    let releases_it = |value: Value| {
        as_intrinsic(function, value).is_some_and(|call| call.0 == OBJC_RELEASE && identity(function, call.1) == object)
    };
    let (mut releases, mut entered, mut left) = (Vec::new(), Vec::new(), Vec::new());
    let (mut pending, mut budget) = (vec![(home, index + 1)], REACH);
    'blocks: while let Some((block, start)) = pending.pop() {
        for &value in &function[block].instructions[start..] {
            budget = budget.checked_sub(1)?;
            if releases_it(value) {
                releases.push(value);
                continue 'blocks;
            }
            keeps_objects_alive(function, value).then_some(())?;
        }
        left.push(block);
        for edge in &function[block].successors {
            (edge.target != home).then_some(())?;
            if !entered.contains(&edge.target) {
                entered.push(edge.target);
                pending.push((edge.target, 0));
            }
        }
    }
    let is_closed = entered.iter().flat_map(|&block| graph.predecessors(block)).all(|from| left.contains(from));
    (is_closed && !releases.is_empty()).then_some(releases)
}

/// An atomic or volatile access might tell another thread that it may release the object.
fn keeps_objects_alive(function: &Function, value: Value) -> bool {
    match function[value].opcode {
        Opcode::Load | Opcode::Store => function[value].is_plain_access(),
        Opcode::Phi | Opcode::Jump | Opcode::Branch | Opcode::Switch | Opcode::LifetimeStart => true,
        Opcode::Call => {
            let site = function.call_site(value);
            let only_reads = site.attributes.contains(Attributes::NO_WRITE | Attributes::NO_UNWIND);
            only_reads && site.attached_call.is_none()
                || as_intrinsic(function, value).is_some_and(|call| call.0 == OBJC_RETAIN)
        }
        _ => is_silent(function, value),
    }
}
