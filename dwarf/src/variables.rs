//! A function's variables and their locations. This needs no entries, so any thread can work it out.

use crate::declarations::variable_order;
use crate::entries::DEEPEST;
use crate::operations::Expression;
use crate::{Program, expression};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use rayon::prelude::*;
use std::ops::Range;
use thinweld_bitcode::debug::{Record, kind};
use thinweld_codegen::debug::{CodeDescription, ScopeCode, Span};
use thinweld_ir::debug::{Node, ScopeId};

pub struct Local<'a> {
    pub node: Node,
    pub record: Record<'a>,
    pub locations: Vec<(Range<u32>, Expression)>,
}

/// A variable's parts, each with its bits and where it is when.
type Parts<'code> = Vec<(Option<(u32, u32)>, &'code [Span])>;

impl<'a> dyn Program<'a> + '_ {
    pub(crate) fn record(&self, node: Node) -> Record<'a> {
        self.module(node.module).record(node)
    }

    /// Those of each scope.
    pub(crate) fn locals(&self, description: &CodeDescription) -> Vec<Vec<Local<'a>>> {
        let mut retained = HashMap::<Node, Vec<Node>>::new();
        let mut is_inlined = SecondaryMap::<ScopeId, bool>::with_capacity(description.scopes.len());
        for (id, scope) in description.scopes.iter() {
            is_inlined[id] = scope.call.is_some() || scope.parent.is_some_and(|parent| is_inlined[parent]);
            if scope.parent.is_none() && !scope.ranges.is_empty() {
                for node in self.record(scope.node).list(15).flatten() {
                    retained.entry(self.home_of(node).unwrap_or(node)).or_default().push(node);
                }
            }
        }
        let of_scope = |(index, scope): (usize, &ScopeCode)| {
            let unplaced = retained.get(&scope.node).filter(|_| !is_inlined[ScopeId::from_u32(index as u32)]);
            if scope.ranges.is_empty() {
                Vec::new()
            } else {
                self.variables(scope, unplaced.map_or(&[], Vec::as_slice))
            }
        };
        description.scopes.values().as_slice().par_iter().enumerate().with_min_len(64).map(of_scope).collect()
    }

    /// The scope of a local variable.
    pub(crate) fn home_of(&self, node: Node) -> Option<Node> {
        let mut scope = Some(self.record(node)).filter(|record| record.kind == kind::LOCAL_VARIABLE)?.node(1)?;
        for _ in 0..DEEPEST {
            let record = self.record(scope);
            if record.kind != kind::BLOCK_FILE {
                break;
            }
            scope = record.node(1)?;
        }
        Some(scope)
    }

    fn variables(&self, scope: &ScopeCode, unplaced: &[Node]) -> Vec<Local<'a>> {
        let (mut variables, mut indices) = (Vec::<(Node, Record, Parts)>::new(), HashMap::new());
        let placed =
            scope.variables.iter().map(|(variable, spans)| (variable.node, Some((variable.fragment, &spans[..]))));
        for (node, part) in unplaced.iter().map(|&node| (node, None)).chain(placed) {
            let index = *indices
                .entry(node)
                .or_insert_with(|| (variables.len(), variables.push((node, self.record(node), Vec::new()))).0);
            variables[index].2.extend(part.filter(|part| !part.1.is_empty()));
        }
        variables.retain(|variable| variable.1.kind == kind::LOCAL_VARIABLE);
        variables.sort_by_key(|variable| variable_order(&variable.1));
        let locate = |(node, record, mut parts): (Node, Record<'a>, Parts)| {
            parts.sort_by_key(|part| part.0);
            let needed =
                if parts.iter().any(|part| part.0.is_some()) { self.occupied_bits(record.node(5)) } else { Vec::new() };
            Local { node, record, locations: locations(&parts, &needed) }
        };
        variables.into_iter().map(locate).collect()
    }
}

/// Cuts the code wherever a part changes its place.
fn locations(parts: &Parts, needed: &[Range<u64>]) -> Vec<(Range<u32>, Expression)> {
    let mut cuts: Vec<u32> =
        parts.iter().flat_map(|part| part.1).flat_map(|span| [span.code.start, span.code.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let (mut remaining, mut locations) = (parts.clone(), Vec::<(Range<u32>, Expression)>::new());
    for code in cuts.windows(2).map(|pair| pair[0]..pair[1]) {
        remaining.iter_mut().for_each(|part| {
            part.1 = &part.1[usize::from(part.1.first().is_some_and(|span| span.code.end <= code.start))..]
        });
        let current = remaining
            .iter()
            .filter_map(|part| Some((part.0, part.1.first().filter(|span| span.code.start <= code.start)?)));
        match (
            expression::join(needed, current, |out, span| expression::append_location(out, span)),
            locations.last_mut(),
        ) {
            (Some(location), Some(last)) if last.0.end == code.start && last.1 == location => last.0.end = code.end,
            (location, _) => locations.extend(location.map(|location| (code, location))),
        }
    }
    locations
}
