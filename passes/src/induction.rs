//! Values that grow by the same amount in each round of a loop, and exits that test one.

use crate::alias::Origin;
use crate::linear::{Atom, Depth, Linear, Term};
use crate::loop_shape::LoopNest;
use thinweld_ir::analysis::Loop;
use thinweld_ir::integer::sign_extend;
use thinweld_ir::{Block, Function, Opcode, Predicate, Type, Value};

/// Both sums hold only what is known before the loop.
#[derive(Clone, Default)]
pub struct Progression {
    pub start: Linear,
    pub step: Linear,
}

/// A loop with one way in and one way back.
#[derive(Clone, Copy)]
pub struct SimpleLoop<'a> {
    pub nest: &'a LoopNest,
    pub id: Loop,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
}

/// The loop goes on while a value, which is `before` plus the step in the first round, is in this relation to the limit.
pub struct ExitTest {
    pub block: Block,
    /// Which successor of the block is in the loop.
    pub staying: usize,
    pub predicate: Predicate,
    pub ty: Type,
    pub before: Linear,
    pub step: i64,
    pub limit: Linear,
}

impl<'a> SimpleLoop<'a> {
    pub fn new(function: &Function, nest: &'a LoopNest, id: Loop) -> Option<Self> {
        let (header, preheader) = (nest.loops.all[id].header, nest.preheader(function, id)?);
        let &[first, second] = nest.graph.predecessors(header) else { return None };
        let latch = if first == preheader { second } else { first };
        let is_plain = matches!(function[function.terminator(latch)].opcode, Opcode::Jump | Opcode::Branch);
        (is_plain && nest.loops.innermost(latch) == Some(id)).then_some(SimpleLoop {
            nest,
            id,
            preheader,
            header,
            latch,
        })
    }

    pub fn blocks(&self) -> &'a [Block] {
        &self.nest.loops.all[self.id].blocks
    }

    pub fn varies(&self, value: Value) -> bool {
        !self.nest.is_invariant(self.id, value)
    }

    /// Whether the block runs exactly once in each round that is completed.
    pub fn always_runs(&self, block: Block) -> bool {
        self.nest.loops.innermost(block) == Some(self.id) && self.nest.dominators.dominates(block, self.latch)
    }

    pub fn is_carried(&self, function: &Function, value: Value) -> bool {
        function[value].opcode == Opcode::Phi && self.nest.blocks[value] == self.header
    }

    /// What a phi of the header is in the first round.
    pub fn initial(&self, function: &Function, phi: Value) -> Value {
        function.phi_input(phi, self.preheader).unwrap_or(phi)
    }

    /// What a phi of the header is in the next round.
    pub fn next(&self, function: &Function, phi: Value) -> Value {
        function.phi_input(phi, self.latch).unwrap_or(phi)
    }

    fn depth(&self, value: Value) -> Depth {
        match self.nest.loops.innermost(self.nest.blocks[value]) {
            _ if self.varies(value) => Depth::Whole,
            Some(other) if !self.nest.loops.contains(other, self.header) => Depth::Opaque,
            _ => Depth::Constants,
        }
    }

    pub fn linear(&self, function: &Function, value: Value) -> Linear {
        Linear::of(function, value, &|value| self.depth(value))
    }

    pub fn progression(&self, function: &Function, value: Value) -> Option<Progression> {
        function[value].ty.is_word().then(|| self.progression_of_sum(function, &self.linear(function, value)))?
    }

    pub fn progression_of_sum(&self, function: &Function, sum: &Linear) -> Option<Progression> {
        let varying = |term: &Term| term.atom.value().filter(|&value| self.varies(value));
        let mut result = Progression::default();
        result.start.constant = sum.constant;
        for &term in &sum.terms {
            let Some(phi) = varying(&term) else {
                result.start.add_term(term);
                continue;
            };
            self.is_carried(function, phi).then_some(())?;
            let [start, mut step] = [self.initial(function, phi), self.next(function, phi)].map(|value| {
                let atom = Atom { origin: Origin::Value(value), ..term.atom };
                Linear::of_term(function, Term { atom, ..term }, &|value| self.depth(value))
            });
            step.add_term(Term { scale: term.scale.wrapping_neg(), ..term });
            step.terms.iter().all(|term| varying(term).is_none()).then_some(())?;
            result = Progression { start: result.start.plus(&start, 1), step: result.step.plus(&step, 1) };
        }
        Some(result)
    }

    /// For a block that always runs, and leaves the loop once a counter has reached a limit.
    pub fn exit_test(&self, function: &Function, block: Block) -> Option<ExitTest> {
        let branch = Some(&function[function.terminator(block)]).filter(|last| last.opcode == Opcode::Branch)?;
        let test = Some(&function[branch.slots[0]]).filter(|test| test.opcode == Opcode::Compare)?;
        let stays = [0, 1].map(|edge| self.nest.loops.contains(self.id, function[block].successors[edge].target));
        let [mut tested, mut limit, _] = test.slots;
        let mut predicate = if stays[0] { test.predicate() } else { test.predicate().inverse() };
        if self.varies(limit) {
            (tested, limit, predicate) = (limit, tested, predicate.swapped());
        }
        let ty = function[tested].ty;
        (stays[0] != stays[1] && self.always_runs(block) && ty.is_word() && ty.bits() >= 32).then_some(())?;
        let limit = self.progression(function, limit).filter(|limit| limit.step.as_constant() == Some(0))?.start;
        let counter = self.progression(function, tested)?;
        let step = sign_extend(counter.step.as_constant()? as u64, ty.bits());
        let approaches = match predicate.unsigned() {
            Predicate::NotEqual => true,
            Predicate::UnsignedLess | Predicate::UnsignedLessOrEqual => step > 0,
            Predicate::UnsignedGreater | Predicate::UnsignedGreaterOrEqual => step < 0,
            _ => false,
        };
        (approaches && (1..1 << 16).contains(&step.unsigned_abs())).then(|| ExitTest {
            block,
            staying: stays[1].into(),
            predicate,
            ty: Type::integer(ty.bits()),
            before: counter.start.offset(-step),
            step,
            limit,
        })
    }
}

impl ExitTest {
    /// How far the counter has to go.
    pub fn distance(&self) -> Linear {
        self.limit.plus(&self.before, -1).times(self.step.signum())
    }
}
