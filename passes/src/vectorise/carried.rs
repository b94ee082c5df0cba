//! The values other than counters that a round may hand to the next.

use crate::counted_loop::CountedLoop;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Function, Opcode, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Carried {
    /// Only gathers values, by an operation whose order does not matter.
    Reduction(Opcode),
    /// Something that the round before computed without it.
    Previous,
}

impl Carried {
    pub fn of(function: &Function, counted: &CountedLoop, phi: Value) -> Option<Carried> {
        (super::lanes::element_of(function[phi].ty) == Some(function[phi].ty) && function[phi].ty != Type::I1)
            .then_some(())?;
        let mut dependents = vec![phi];
        let mut known = 0;
        while std::mem::replace(&mut known, dependents.len()) < dependents.len() {
            for &value in counted.body.iter().chain(&counted.carried) {
                if function.operands(value).iter().any(|operand| dependents.contains(operand))
                    && !dependents.contains(&value)
                {
                    dependents.push(value);
                }
            }
        }
        if !dependents.contains(&counted.shape.next(function, phi)) {
            return Some(Carried::Previous);
        }
        let mut gathering = None;
        for &value in &dependents[1..] {
            let depends: Vec<bool> =
                function.operands(value).iter().map(|operand| dependents.contains(operand)).collect();
            let may_reorder = function[value].flags.contains(Flags::REASSOCIATE);
            let opcode = match (function[value].opcode, &depends[..]) {
                (Select, [false, true, true]) => continue,
                (Phi, _) if !depends.contains(&false) && !counted.carried.contains(&value) => continue,
                (Subtract, [true, false]) => Add,
                (FloatSubtract, [true, false])
                | (FloatAdd, [true, false] | [false, true])
                | (MultiplyAdd, [false, false, true])
                    if may_reorder =>
                {
                    FloatAdd
                }
                (
                    opcode @ (Add | And | Or | Xor | MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned),
                    [true, false] | [false, true],
                ) => opcode,
                _ => return None,
            };
            (*gathering.get_or_insert(opcode) == opcode).then_some(())?;
        }
        gathering.map(Carried::Reduction)
    }
}
