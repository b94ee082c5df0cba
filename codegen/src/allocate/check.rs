//! Proves an allocation right by tracking which values each location holds, on every path.

use super::Allocation;
use crate::machine::{Action, Location, MachineFunction, Move, Operand, Register, Role};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

/// The pairs of a location and a value that it is known to hold.
#[derive(Clone, Default)]
struct State(Vec<(Location, Register)>);

impl State {
    fn holds(&self, location: Location, value: Register) -> bool {
        matches!(location, Location::Recipe(index) if Some(index as usize) == value.virtual_index())
            || self.0.contains(&(location, value))
    }

    fn apply(&mut self, moves: &[Move]) {
        for step in moves {
            self.0.retain(|fact| fact.0 != step.to);
            if let Location::Recipe(index) = step.from {
                self.0.push((step.to, Register::from_virtual_index(index as usize)));
            }
            for index in 0..self.0.len() {
                if self.0[index].0 == step.from {
                    self.0.push((step.to, self.0[index].1));
                }
            }
        }
    }

    /// Gives each source's locations its destination's name too.
    fn rename(&mut self, pairs: &[(Register, Register)]) {
        let holders = |&(to, from): &(Register, Register)| {
            self.0.iter().filter(move |fact| fact.1 == from).map(move |fact| (fact.0, to))
        };
        let added: Vec<_> = pairs.iter().flat_map(holders).collect();
        self.0.retain(|fact| pairs.iter().all(|pair| pair.0 != fact.1));
        self.0.extend(added);
    }

    fn define(&mut self, location: Location, value: Register) {
        self.0.retain(|fact| fact.0 != location && fact.1 != value);
        self.0.push((location, value));
    }
}

pub fn check<Operation>(function: &MachineFunction<Operation>, allocation: &Allocation) -> Result<()> {
    let mut entries: Vec<Option<State>> = vec![None; function.blocks.len()];
    entries[0] = Some(State::default());
    let mut pending = BTreeSet::from([0]);
    let mut cursor = 0;
    // Facts only ever disappear, so one that is missing on an early visit is missing at the fixed point too.
    while let Some(block) = pending.range(cursor..).next().or(pending.first()).copied() {
        pending.remove(&block);
        cursor = block + 1;
        let data = &function.blocks[block];
        let mut state = entries[block].clone().unwrap_or_default();
        // Parameters and exceptions arrive in physical registers.
        for operand in &function.operands[function.instructions[data.instructions.start as usize + 1].operand_range()] {
            if operand.register.virtual_index().is_none() && !operand.role.is_definition() {
                state.define(Location::Register(operand.register), operand.register);
            }
        }
        let mut unwinding = None;
        for index in data.instructions.clone() {
            step(function, allocation, index, &mut state)?;
            if data.invoke == Some(index) {
                unwinding = Some(state.clone());
            }
        }
        for (edge, successor) in data.successors.iter().enumerate() {
            let target = successor.block as usize;
            let mut arriving =
                unwinding.take_if(|_| edge + 1 == data.successors.len()).unwrap_or_else(|| state.clone());
            arriving.apply(allocation.moves_on_edge(block, edge));
            let phis = function.blocks[target].phis.iter().copied();
            arriving.rename(&phis.zip(successor.arguments.iter().copied()).collect::<Vec<_>>());
            arriving.0.sort_unstable();
            arriving.0.dedup();
            let changed = match &mut entries[target] {
                Some(known) => {
                    let before = known.0.len();
                    known.0.retain(|fact| arriving.0.binary_search(fact).is_ok());
                    known.0.len() != before
                }
                unknown => unknown.replace(arriving).is_none(),
            };
            if changed {
                pending.insert(target);
            }
        }
    }
    Ok(())
}

fn step<Operation>(
    function: &MachineFunction<Operation>,
    allocation: &Allocation,
    index: u32,
    state: &mut State,
) -> Result<()> {
    state.apply(allocation.moves_before(index));
    let instruction = &function.instructions[index as usize];
    let operands = &function.operands[instruction.operand_range()];
    let locations = &allocation.locations[instruction.operand_range()];
    let expect = |state: &State, operand: &Operand, location: Location| {
        let value = operand.register;
        ensure!(
            state.holds(location, value),
            "register allocation: {value:?} is not in {location:?} at instruction {index}"
        );
        Ok(())
    };
    if matches!(instruction.action, Action::Copy) {
        state.rename(&operands.chunks(2).map(|pair| (pair[0].register, pair[1].register)).collect::<Vec<_>>());
        return operands
            .iter()
            .zip(locations)
            .step_by(2)
            .try_for_each(|(operand, &location)| expect(state, operand, location));
    }
    for role in [Role::Tied, Role::DefineEarly, Role::Use, Role::UseAnywhere, Role::Commuted, Role::Define] {
        if role == Role::Define {
            let is_clobbered = |location| matches!(location, Location::Register(register) if instruction.clobbers & register.bit() != 0);
            state.0.retain(|fact| !is_clobbered(fact.0));
        }
        for (operand, &location) in operands.iter().zip(locations).filter(|(operand, _)| operand.role == role) {
            let may_be_spilled = !role.is_definition() && role != Role::Use;
            let is_allowed = match location {
                Location::Register(register) => register.class() == function.class(operand.register),
                Location::Spill(_) => may_be_spilled,
                Location::Recipe(_) => false,
            };
            ensure!(is_allowed, "register allocation: instruction {index} cannot take {location:?}");
            if role.is_definition() {
                state.define(location, operand.register)
            } else {
                expect(state, operand, location)?
            }
        }
    }
    Ok(())
}
