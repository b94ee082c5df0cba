//! An integer or an address as a sum of scaled atoms and a constant.
//!
//! The sum is taken in 64 bits, and agrees with a narrower value in that value's bits. It looks through an extension only
//! as far as the arithmetic below has promised not to wrap.

use crate::alias::Origin;
use smallvec::SmallVec;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Function, Type, Value};

/// How many instructions one sum looks through.
const BUDGET: u32 = 24;

/// How a value becomes 64 bits wide.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// It is that wide, or the bits above it do not matter.
    Plain,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Atom {
    pub origin: Origin,
    pub reading: Reading,
}

impl Atom {
    pub fn value(self) -> Option<Value> {
        match self.origin {
            Origin::Value(value) => Some(value),
            Origin::Symbol(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Term {
    pub atom: Atom,
    /// Multiplies the atom, and does not vary.
    pub factor: Option<Atom>,
    pub scale: i64,
}

/// How far a sum looks into a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Whole,
    /// The value does not vary and is computed already, so only constants are taken out of it.
    Constants,
    /// Nor are they, since its operands may be gone.
    Opaque,
}

/// The terms stand in the order in which they were met, which does not depend on the numbers of values.
#[derive(Clone, Default)]
pub struct Linear {
    pub terms: SmallVec<[Term; 3]>,
    pub constant: i64,
}

impl Linear {
    /// For a word.
    pub fn of(function: &Function, value: Value, depth: &dyn Fn(Value) -> Depth) -> Linear {
        let atom = Atom { origin: Origin::Value(value), reading: Reading::Plain };
        Linear::of_term(function, Term { atom, factor: None, scale: 1 }, depth)
    }

    pub fn of_term(function: &Function, term: Term, depth: &dyn Fn(Value) -> Depth) -> Linear {
        let mut expander = Expander { function, depth, sum: Linear::default(), budget: BUDGET };
        expander.expand(term);
        expander.sum
    }

    pub fn add_term(&mut self, term: Term) {
        match self.terms.iter_mut().find(|own| own.atom == term.atom && own.factor == term.factor) {
            Some(own) => own.scale = own.scale.wrapping_add(term.scale),
            None => self.terms.push(term),
        }
        self.terms.retain(|own| own.scale != 0);
    }

    /// This sum and `scale` times the other.
    pub fn plus(&self, other: &Linear, scale: i64) -> Linear {
        let mut sum = self.offset(other.constant.wrapping_mul(scale));
        other.terms.iter().for_each(|&term| sum.add_term(Term { scale: term.scale.wrapping_mul(scale), ..term }));
        sum
    }

    pub fn times(&self, scale: i64) -> Linear {
        Linear::default().plus(self, scale)
    }

    pub fn offset(&self, amount: i64) -> Linear {
        Linear { terms: self.terms.clone(), constant: self.constant.wrapping_add(amount) }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// By how much this sum exceeds the other, if that is a constant.
    pub fn distance_from(&self, other: &Linear) -> Option<i64> {
        let is_alike =
            self.terms.len() == other.terms.len() && self.terms.iter().all(|term| other.terms.contains(term));
        is_alike.then(|| self.constant.wrapping_sub(other.constant))
    }
}

struct Expander<'a> {
    function: &'a Function,
    depth: &'a dyn Fn(Value) -> Depth,
    sum: Linear,
    budget: u32,
}

impl Expander<'_> {
    fn expand(&mut self, term: Term) {
        if self.look_through(term).is_none() {
            self.sum.add_term(term);
        }
    }

    fn add_constant(&mut self, term: Term, constant: i64) {
        let scale = term.scale.wrapping_mul(constant);
        match term.factor {
            Some(atom) => self.sum.add_term(Term { atom, factor: None, scale }),
            None => self.sum.constant = self.sum.constant.wrapping_add(scale),
        }
    }

    fn atom(&self, value: Value, reading: Reading) -> Atom {
        let reading = if self.function[value].ty.bits() == 64 { Reading::Plain } else { reading };
        Atom { origin: Origin::Value(value), reading }
    }

    fn constant(&self, value: Value, reading: Reading) -> Option<i64> {
        match reading {
            Reading::Unsigned => self.function.as_constant(value).map(|bits| bits as i64),
            _ => self.function.as_signed_constant(value),
        }
    }

    /// Adds nothing if it fails.
    fn look_through(&mut self, term: Term) -> Option<()> {
        let (function, value, reading) = (self.function, term.atom.value()?, term.atom.reading);
        if let Some(constant) = self.constant(value, reading) {
            self.add_constant(term, constant);
            return Some(());
        }
        if let Some((symbol, offset)) = function.as_symbol(value) {
            self.sum.add_term(Term { atom: Atom { origin: Origin::Symbol(symbol), reading }, ..term });
            self.add_constant(term, offset);
            return Some(());
        }
        let (instruction, depth) = (&function[value], (self.depth)(value));
        let [first, second, _] = instruction.slots;
        (instruction.opcode.is_pure() && depth != Depth::Opaque && function[first].ty.is_word()).then_some(())?;
        self.budget = self.budget.checked_sub(1)?;
        let is_exact = match reading {
            Reading::Plain => true,
            Reading::Signed => instruction.flags.contains(Flags::NO_SIGNED_WRAP),
            Reading::Unsigned => instruction.flags.contains(Flags::NO_UNSIGNED_WRAP),
        };
        let part = |operand: Value, reading: Reading, scale: i64| Term {
            atom: self.atom(operand, reading),
            scale: term.scale.wrapping_mul(scale),
            ..term
        };
        let sum = |sign: i64| {
            let is_open = depth == Depth::Whole || function.as_constant(second).is_some();
            is_open.then(|| (part(first, reading, 1), Some(part(second, reading, sign))))
        };
        let (left, right) = match instruction.opcode {
            Add | PointerAdd if is_exact => sum(1)?,
            Or if instruction.flags.contains(Flags::DISJOINT) => sum(1)?,
            Subtract if is_exact => sum(-1)?,
            Xor if reading != Reading::Unsigned && function.as_signed_constant(second) == Some(-1) => {
                (part(first, reading, -1), Some(part(second, reading, 1)))
            }
            ShiftLeft if is_exact => {
                let amount = function.as_constant(second).filter(|&amount| amount < instruction.ty.bits().into())?;
                (part(first, reading, 1 << amount), None)
            }
            Multiply if is_exact => match self.constant(second, reading) {
                Some(constant) => (part(first, reading, constant), None),
                None => {
                    let varies = |operand: Value| (self.depth)(operand) == Depth::Whole;
                    let (varying, fixed) = if varies(first) { (first, second) } else { (second, first) };
                    (depth == Depth::Whole && !varies(fixed) && term.factor.is_none()).then_some(())?;
                    (Term { factor: Some(self.atom(fixed, reading)), ..part(varying, reading, 1) }, None)
                }
            },
            Truncate if is_exact => (part(first, reading, 1), None),
            SignExtend if reading != Reading::Unsigned && function[first].ty != Type::I1 => {
                (part(first, Reading::Signed, 1), None)
            }
            ZeroExtend if function[first].ty != Type::I1 => {
                let promises = function[first].flags & (Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP);
                let is_signed = instruction.flags.contains(Flags::NON_NEGATIVE) && promises != Flags::NO_UNSIGNED_WRAP;
                (part(first, if is_signed { Reading::Signed } else { Reading::Unsigned }, 1), None)
            }
            _ => return None,
        };
        self.expand(left);
        right.into_iter().for_each(|right| self.expand(right));
        Some(())
    }
}
