//! Debug information, kept beside a function's code and never in it.
//!
//! Each instruction has an *origin*: a place in the source, and what every variable in scope there is equal to. That is a
//! fact about the instruction wherever a pass moves or copies it. It names values of the function, and a value that no
//! longer reaches the instruction is simply found in no register in the end. So passes do next to nothing for all this.

use crate::{Function, Instruction, Opcode, Value};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// Something that a front end described, such as a type or a scope. Only who read it knows what the numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub module: u32,
    pub table: u32,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// It says which file is meant.
    pub scope: Node,
    /// Zero for code that belongs to no one line.
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScopeId(u32);
entity_impl!(ScopeId, "scope");

/// A function or a block of the source. Each inlined copy of one is a scope of its own.
#[derive(Clone, Debug)]
pub struct Scope {
    pub node: Node,
    /// It has a lower number. Only the first scope has none.
    pub parent: Option<ScopeId>,
    /// Of an inlined function.
    pub call: Option<Position>,
    /// Into [`DebugInfo::variables`].
    pub variables: Range<u32>,
}

/// A variable, or a part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    pub node: Node,
    /// The first bit and the number of bits.
    pub fragment: Option<(u32, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MeaningId(u32);
entity_impl!(MeaningId, "meaning");

/// How a variable follows from values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Meaning {
    pub operands: SmallVec<[Value; 2]>,
    /// In LLVM's form of DWARF. `None` leaves the one operand as it is.
    pub expression: Option<Arc<[u64]>>,
    /// The result is where the variable is, and not its value.
    pub is_address: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StateId(u32);
entity_impl!(StateId, "state");

/// The variables of one scope at some moment.
#[derive(Clone, Copy, Debug, Hash)]
pub struct State {
    pub scope: ScopeId,
    /// Of the scope's parent. It has a lower number.
    pub parent: Option<StateId>,
    /// Where its entries in [`DebugInfo::bindings`] start, one for each of the scope's variables.
    pub bindings: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(u32);
entity_impl!(Origin, "origin");

impl Origin {
    /// The function's opening line, for the code that receives its parameters.
    pub const ENTRY: Origin = Origin(0);
    /// No line, and only the variables that always have a place.
    pub const NOWHERE: Origin = Origin(1);
}

#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub variables: Vec<Variable>,
    pub meanings: PrimaryMap<MeaningId, Meaning>,
    pub states: PrimaryMap<StateId, State>,
    pub bindings: Vec<PackedOption<MeaningId>>,
    pub origins: PrimaryMap<Origin, (Position, StateId)>,
    pub origin_of: SecondaryMap<Value, PackedOption<Origin>>,
    /// Constants and pure instructions that only meanings need. In the function they would change its numbering.
    pub(crate) shadows: Vec<Instruction>,
    /// Slots and parameters that meanings can no longer rely on, each with what takes its place.
    pub(crate) redirects: HashMap<Value, Value>,
}

const FIRST_SHADOW: u32 = 1 << 31;
/// How deeply a value that is never computed may be expressed in others.
pub const DEEPEST_SHADOW: u32 = 4;

impl DebugInfo {
    pub fn shadow(&mut self, instruction: Instruction) -> Value {
        self.shadows.push(instruction);
        Value::from_u32(FIRST_SHADOW + self.shadows.len() as u32 - 1)
    }

    /// What an operand of a meaning stands for by now, and its instruction.
    #[inline]
    pub fn look_up<'a>(&'a self, function: &'a Function, mut value: Value) -> (Value, &'a Instruction) {
        if value.as_u32() < FIRST_SHADOW {
            value = function.resolve(value);
            if !matches!(function[value].opcode, Opcode::StackSlot | Opcode::Parameter) || self.redirects.is_empty() {
                return (value, &function[value]);
            }
            match self.redirects.get(&value) {
                Some(&shadow) => value = shadow,
                None => return (value, &function[value]),
            }
        }
        (value, &self.shadows[(value.as_u32() - FIRST_SHADOW) as usize])
    }

    pub fn bindings_of(&self, state: StateId) -> &[PackedOption<MeaningId>] {
        let State { scope, bindings, .. } = self.states[state];
        &self.bindings[bindings as usize..][..self.scopes[scope].variables.len()]
    }

    /// Takes in the origins that `copies` gives a value for, and gives their new numbers. With a `call`, they lie within it.
    fn import(&mut self, source: &Function, copies: &[Option<Value>], call: Option<Origin>) -> Vec<Option<Origin>> {
        let Some(other) = source.debug.as_deref() else { return Vec::new() };
        let mut is_used = vec![false; other.origins.len()];
        let placed = other.origin_of.iter().filter(|(value, _)| copies.get(value.index()).is_some_and(Option::is_some));
        let own = [Origin::ENTRY, Origin::NOWHERE].into_iter().filter(|_| call.is_none());
        placed.filter_map(|(_, origin)| origin.expand()).chain(own).for_each(|origin| is_used[origin.index()] = true);
        let mut is_needed = vec![false; other.states.len()];
        other.origins.iter().for_each(|(origin, (_, state))| is_needed[state.index()] |= is_used[origin.index()]);
        for (id, state) in other.states.iter().rev() {
            if let Some(parent) = state.parent {
                is_needed[parent.index()] |= is_needed[id.index()];
            }
        }

        let (position, outer) = call.map(|call| self.origins[call]).unzip();
        let mut states = SecondaryMap::<StateId, Option<StateId>>::with_capacity(other.states.len());
        let mut scopes = SecondaryMap::<ScopeId, Option<ScopeId>>::with_capacity(other.scopes.len());
        let mut meanings = SecondaryMap::<MeaningId, Option<MeaningId>>::with_capacity(other.meanings.len());
        let mut bindings = SecondaryMap::<ScopeId, Option<(u32, u32)>>::with_capacity(other.scopes.len());
        for (id, state) in other.states.iter().filter(|(id, _)| is_needed[id.index()]) {
            let parent = state.parent.map_or(outer, |parent| states[parent]);
            let scope = *scopes[state.scope].get_or_insert_with(|| {
                let (original, start) = (&other.scopes[state.scope], self.variables.len() as u32);
                self.variables
                    .extend(&other.variables[original.variables.start as usize..original.variables.end as usize]);
                self.scopes.push(Scope {
                    parent: parent.map(|parent| self.states[parent].scope),
                    call: if original.parent.is_none() { position } else { original.call },
                    variables: start..self.variables.len() as u32,
                    node: original.node,
                })
            });
            // States of one scope that follow each other often share their bindings.
            let known = bindings[state.scope].filter(|known| known.0 == state.bindings);
            let start = known.map_or(self.bindings.len() as u32, |known| known.1);
            bindings[state.scope] = Some((state.bindings, start));
            for binding in other.bindings_of(id).iter().filter(|_| known.is_none()) {
                let meaning = binding.map(|meaning| {
                    *meanings[meaning].get_or_insert_with(|| {
                        let mut copy = other.meanings[meaning].clone();
                        copy.operands.iter_mut().for_each(|operand| {
                            *operand = self.import_value(source, other, copies, *operand, DEEPEST_SHADOW)
                        });
                        self.meanings.push(copy)
                    })
                });
                self.bindings.push(meaning.into());
            }
            states[id] = Some(self.states.push(State { scope, parent, bindings: start }));
        }
        let import = |(origin, &(position, state)): (Origin, &(Position, StateId))| {
            states[state].filter(|_| is_used[origin.index()]).map(|state| self.origins.push((position, state)))
        };
        other.origins.iter().map(import).collect()
    }

    fn import_value(
        &mut self,
        source: &Function,
        other: &DebugInfo,
        copies: &[Option<Value>],
        value: Value,
        depth: u32,
    ) -> Value {
        let (value, &(mut instruction)) = other.look_up(source, value);
        if let Some(&Some(copy)) = copies.get(value.index()) {
            return copy;
        }
        match instruction.opcode.operand_count() {
            Some(count) if instruction.opcode.is_pure() && depth > 0 => {
                instruction.slots[..count]
                    .iter_mut()
                    .for_each(|slot| *slot = self.import_value(source, other, copies, *slot, depth - 1));
            }
            _ if instruction.opcode == Opcode::Constant => {}
            _ => instruction.opcode = Opcode::Undefined,
        }
        self.shadow(instruction)
    }
}

impl Function {
    #[inline]
    pub fn origin(&self, value: Value) -> Option<Origin> {
        self.debug.as_ref()?.origin_of[value].expand()
    }

    /// Without an origin, an instruction counts as part of the one before it. That suits one that has left its block.
    #[inline]
    pub fn set_origin(&mut self, value: Value, origin: Option<Origin>) {
        if let Some(debug) = &mut self.debug {
            debug.origin_of[value] = origin.into();
        }
    }

    /// Gives an origin to those of the instructions that have none.
    #[inline]
    pub fn inherit_origin(&mut self, values: &[Value], origin: Option<Origin>) {
        if let (Some(debug), Some(origin)) = (&mut self.debug, origin) {
            values
                .iter()
                .for_each(|&value| debug.origin_of[value] = debug.origin_of[value].expand().unwrap_or(origin).into());
        }
    }

    /// Makes every use of a parameter, and the variables that it holds, mean a constant or an undefined value.
    pub fn replace_parameter(&mut self, index: usize, known: Value) {
        let parameter = self.parameter(index);
        for user in self.instructions().collect::<Vec<_>>() {
            self.operands_mut(user)
                .iter_mut()
                .filter(|operand| **operand == parameter)
                .for_each(|operand| *operand = known);
        }
        let instruction = self[known];
        if let Some(debug) = &mut self.debug {
            let shadow = debug.shadow(instruction);
            debug.redirects.insert(parameter, shadow);
        }
    }

    /// A slot no longer holds its variables. They are at an offset from another pointer, or nowhere.
    pub fn move_variables(&mut self, slot: Value, place: Option<(Value, u64)>) {
        let Some(debug) = self.debug.as_mut().filter(|debug| !debug.redirects.contains_key(&slot)) else { return };
        let instruction =
            place.map_or(Instruction::new(Opcode::Undefined, crate::Type::POINTER, &[]), |(base, offset)| {
                let offset =
                    debug.shadow(Instruction::new(Opcode::Constant, crate::Type::I64, &[]).with_immediate(offset));
                Instruction::new(Opcode::PointerAdd, crate::Type::POINTER, &[base, offset])
            });
        let shadow = debug.shadow(instruction);
        debug.redirects.insert(slot, shadow);
    }

    /// After instructions have been copied from `source`, whose values index `copies`: in place of a call, or else as this
    /// function's whole body.
    pub fn copy_origins(&mut self, source: &Function, copies: &[Option<Value>], call: Option<Value>) {
        let call = call.map(|call| self.origin(call).unwrap_or(Origin::NOWHERE));
        if call.is_none() {
            self.debug = source.debug.as_ref().map(|_| Box::default());
        }
        let Some(debug) = &mut self.debug else { return };
        let origins = debug.import(source, copies, call);
        for value in source.instructions() {
            if let Some(copy) = copies[value.index()] {
                let own = source.origin(value).and_then(|origin| origins[origin.index()]);
                debug.origin_of[copy] = if source.debug.is_some() { own } else { call }.into();
            }
        }
    }
}
