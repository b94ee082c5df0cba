//! Variables that a loop steps by a constant.

use thinweld_ir::{Block, Function, Opcode, Value};

#[derive(Clone, Copy)]
pub struct Induction {
    pub phi: Value,
    pub start: Value,
    pub next: Value,
    pub step: i64,
    /// The block from which `next` comes back.
    pub latch: Block,
}

impl Induction {
    pub fn of(function: &Function, phi: Value, preheader: Block) -> Option<Induction> {
        let mut inputs = function.phi_inputs(phi).filter(|input| input.0 != preheader);
        let (latch, next) = inputs.next().filter(|_| inputs.next().is_none())?;
        let [current, step, _] = function[next].slots;
        let steps = matches!(function[next].opcode, Opcode::Add | Opcode::PointerAdd) && current == phi;
        let step = steps.then(|| function.as_signed_constant(step))??;
        Some(Induction { phi, start: function.phi_input(phi, preheader)?, next, step, latch })
    }
}
