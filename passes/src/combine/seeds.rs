//! Finds the places from which merging starts.

use super::tree::Bundle;
use crate::alias::{Location, Origin, data_type};
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Type, Value};

const MOST_ORIGINS: usize = 16;
const MOST_TERMS: usize = 64;

pub enum Seed {
    /// To adjacent places, the lowest first.
    Stores(Bundle),
    /// The last addition of a sum that may be long.
    Sum(Value),
}

pub fn fills_register(function: &Function, stores: &[Value]) -> bool {
    let bytes: u32 = stores.iter().map(|&store| data_type(function, store).bytes()).sum();
    stores.len() > 1 && matches!(bytes, 2 | 4 | 8 | 16)
}

pub fn find(function: &Function, run: &[Value]) -> Vec<Seed> {
    let mut seeds = Vec::new();
    let mut origins: SmallVec<[Origin; MOST_ORIGINS]> = SmallVec::new();
    let mut stores: SmallVec<[(usize, i64, Value); 16]> = SmallVec::new();
    let is_addition =
        |value: Value| function[value].opcode == Add && matches!(function[value].ty, Type::I16 | Type::I32);
    for &value in run {
        if is_addition(value) && function.operands(value).iter().any(|&operand| is_addition(operand)) {
            seeds.retain(|seed| !matches!(seed, Seed::Sum(inner) if function.operands(value).contains(inner)));
            seeds.push(Seed::Sum(value));
        } else if function[value].opcode == Store
            && crate::vectorise::lanes::element_of(data_type(function, value)).is_some_and(|ty| ty != Type::I1)
        {
            let Location { origin, offset, .. } = Location::of(function, value);
            origins.extend((!origins.contains(&origin) && origins.len() < MOST_ORIGINS).then_some(origin));
            stores.extend(origins.iter().position(|&known| known == origin).map(|group| (group, offset, value)));
        }
    }
    seeds.retain(|seed| matches!(*seed, Seed::Sum(root) if terms(function, root, |_| true).is_some()));

    stores.sort_by_key(|store| (store.0, store.1));
    let is_constant = |store: Value| function.as_constant(function[store].slots[1]).is_some();
    let continues = |&(group, offset, store): &(usize, i64, Value), next: &(usize, i64, Value)| {
        let ty = data_type(function, store);
        let is_alike = ty == data_type(function, next.2) || is_constant(store) && is_constant(next.2);
        is_alike && (group, offset.wrapping_add(ty.bytes().into())) == (next.0, next.1)
    };
    for row in stores.chunk_by(continues).filter(|row| row.len() > 1) {
        let row: Vec<Value> = row.iter().map(|store| store.2).collect();
        let mut rest = &row[..];
        while !rest.is_empty() {
            let count = (2..=rest.len().min(16)).rfind(|&count| fills_register(function, &rest[..count]));
            seeds.extend(count.map(|count| Seed::Stores(rest[..count].into())));
            rest = &rest[count.unwrap_or(1)..];
        }
    }
    seeds
}

/// The first load that a value is computed from.
fn source(function: &Function, value: Value, depth: u32) -> Option<Location> {
    match function[value].opcode {
        Load => Some(Location::of(function, value)),
        opcode if opcode.is_pure() && depth > 0 => {
            function.operands(value).iter().find_map(|&operand| source(function, operand, depth - 1))
        }
        _ => None,
    }
}

/// The terms of a sum: a multiple of four that look alike, in the order of the memory that they read, and the others.
pub fn terms(function: &Function, root: Value, is_own: impl Fn(Value) -> bool) -> Option<(Bundle, Bundle)> {
    let (mut pending, mut terms) = (Bundle::from_slice(&[root]), Bundle::new());
    while let Some(value) = pending.pop() {
        match function[value].opcode == Add
            && (value == root || is_own(value))
            && pending.len() + terms.len() < MOST_TERMS
        {
            true => pending.extend(function.operands(value).iter().map(|&operand| function.resolve(operand))),
            false => terms.push(value),
        }
    }
    (terms.len() >= 4).then_some(())?;
    let key = |term: Value| source(function, term, 4).map(|location| (function[term].opcode, location.origin));
    let model = key(terms[terms.len() / 2])?;
    let (mut alike, mut others): (Bundle, Bundle) = terms.iter().copied().partition(|&term| key(term) == Some(model));
    alike.sort_by_cached_key(|&term| source(function, term, 4).map(|location| location.offset));
    others.extend(alike.drain(alike.len() / 4 * 4..));
    (!alike.is_empty()).then_some((alike, others))
}
