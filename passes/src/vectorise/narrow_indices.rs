//! Indices of fewer than 64 bits that nothing promises not to wrap. They are taken to count evenly, and that is tested
//! before the loop.

use crate::alias::Origin;
use crate::builder::Builder;
use crate::counted_loop::FastPath;
use crate::induction::{Progression, SimpleLoop};
use crate::linear::{Atom, Linear, Reading, Term};
use thinweld_ir::integer::sign_extend;
use thinweld_ir::{Function, Opcode, Predicate, Type, Value};

struct Index {
    atom: Atom,
    /// What the index starts from, but for a constant: as a sum of its own width, and extended.
    narrow_base: Linear,
    base: Value,
    offset: i64,
    step: i64,
}

#[derive(Default)]
pub struct NarrowIndices {
    all: Vec<Index>,
    /// Computes their bases.
    code: Vec<Value>,
}

impl NarrowIndices {
    pub fn progression(&mut self, function: &mut Function, shape: SimpleLoop, address: Value) -> Option<Progression> {
        let sum = shape.linear(function, address);
        let mut total = Progression { start: Linear::default().offset(sum.constant), step: Linear::default() };
        for term in sum.terms {
            let part = match shape
                .progression_of_sum(function, &Linear { terms: [term].into_iter().collect(), constant: 0 })
            {
                Some(exact) => exact,
                None => {
                    let index = term.factor.is_none().then(|| self.assume(function, shape, term.atom))??;
                    let mut start = Linear::default().offset(index.offset.wrapping_mul(term.scale));
                    start.add_term(Term {
                        atom: Atom { origin: Origin::Value(index.base), reading: Reading::Plain },
                        ..term
                    });
                    Progression { start, step: Linear::default().offset(index.step.wrapping_mul(term.scale)) }
                }
            };
            total = Progression { start: total.start.plus(&part.start, 1), step: total.step.plus(&part.step, 1) };
        }
        Some(total)
    }

    fn assume(&mut self, function: &mut Function, shape: SimpleLoop, atom: Atom) -> Option<&Index> {
        if let Some(known) = self.all.iter().position(|index| index.atom == atom) {
            return self.all.get(known);
        }
        let value = atom.value().filter(|&value| function[value].ty == Type::I32 && atom.reading != Reading::Plain)?;
        let Progression { start, step } = shape.progression(function, value)?;
        let [offset, step] = [start.constant, step.as_constant()?].map(|number| sign_extend(number as u64, 32));
        let narrow_base = Linear { constant: 0, ..start };
        // Neighbouring indices share a base, so that their accesses are seen to be neighbours.
        let shares = |other: &&Index| {
            other.atom.reading == atom.reading && other.narrow_base.distance_from(&narrow_base).is_some()
        };
        let base = self.all.iter().find(shares).map(|other| other.base).unwrap_or_else(|| {
            let mut builder = Builder::new(function);
            let narrow = builder.sum(&narrow_base, Type::I32);
            let base = builder.resized(narrow, 64, atom.reading == Reading::Signed);
            self.code.extend(builder.code);
            base
        });
        self.all.push(Index { atom, narrow_base, base, offset, step });
        self.all.last()
    }

    /// An index that is right in the first round and in the last is right in all.
    pub fn require_no_wrapping(&self, path: &mut FastPath) {
        path.builder.code.extend(&self.code);
        if self.all.is_empty() {
            return;
        }
        let (builder, mut excess) = (&mut path.builder, path.rounds);
        let later_rounds = builder.offset(path.rounds, -1);
        for index in &self.all {
            let bias = if index.atom.reading == Reading::Signed { 1 << 31 } else { 0 };
            let (start, travel) =
                (builder.offset(index.base, index.offset + bias), builder.scaled(later_rounds, index.step));
            let end = builder.advanced(start, travel);
            excess = [start, end].into_iter().fold(excess, |excess, end| builder.binary(Opcode::Or, excess, end));
        }
        let high = builder.with(Opcode::ShiftRightLogical, excess, 32);
        let fits = builder.compare_with(Predicate::Equal, high, 0);
        path.require(fits);
    }
}
