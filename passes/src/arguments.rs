//! Arguments that need not be passed, for functions whose every call is known.
//!
//! If all calls pass one constant, the function uses that itself. A call then passes an undefined value, as it does for
//! a parameter that is never read. Signatures stay as they are, and undefined arguments cost no code.

use hashbrown::HashMap;
use std::sync::Arc;
use thinweld_ir::{Attributes, Function, Instruction, ParameterFlags, Signature, SymbolId, TailKind, Value};

/// With any other flag, the callee or its caller relies on more than the value.
const HINTS: ParameterFlags = ParameterFlags::ZERO_EXTEND
    .union(ParameterFlags::SIGN_EXTEND)
    .union(ParameterFlags::NO_ALIAS)
    .union(ParameterFlags::NO_CAPTURE)
    .union(ParameterFlags::NON_NULL)
    .union(ParameterFlags::NO_READ)
    .union(ParameterFlags::NO_WRITE)
    .union(ParameterFlags::NO_UNDEFINED);

#[derive(Clone, Copy, PartialEq)]
enum Passed {
    Unread,
    NothingYet,
    Constant(Instruction),
    Anything,
}

/// What is passed to some functions.
#[derive(Default)]
pub struct Survey(HashMap<SymbolId, (Arc<Signature>, Vec<Passed>)>);

fn calls(function: &Function) -> impl Iterator<Item = (Value, SymbolId)> {
    let calls = function.instructions().filter(|&value| function[value].opcode.is_call());
    calls.filter_map(|call| Some((call, function.direct_callee(call)?)))
}

impl Survey {
    /// For a function that is only ever called, and only by those that will be given to [`Survey::add_calls`].
    pub fn add_callee(&mut self, callee: &Function) {
        let is_forwarding = callee.call_sites.iter().any(|site| site.tail == TailKind::Required);
        if is_forwarding || callee.signature.variadic_from.is_some() || callee.attributes.contains(Attributes::NAKED) {
            return;
        }
        let uses = callee.use_counts();
        let passed = callee.signature.parameters.iter().enumerate().map(|(index, parameter)| {
            match uses[callee.parameter(index)] {
                _ if !HINTS.contains(parameter.flags) => Passed::Anything,
                0 => Passed::Unread,
                _ => Passed::NothingYet,
            }
        });
        self.0.insert(callee.symbol, (callee.signature.clone(), passed.collect()));
    }

    pub fn add_calls(&mut self, caller: &Function) {
        for (call, callee) in calls(caller) {
            let Some((signature, passed)) = self.0.get_mut(&callee) else { continue };
            let (site, arguments) = (caller.call_site(call), &caller.operands(call)[1..]);
            let types = signature.parameters.iter().map(|parameter| parameter.ty);
            if site.tail == TailKind::Required || !arguments.iter().map(|&argument| caller[argument].ty).eq(types) {
                passed.fill(Passed::Anything);
            }
            for (passed, &argument) in passed.iter_mut().zip(arguments) {
                // An address would change which symbols the callee refers to, and what it may be said to touch.
                let own = if caller.as_constant(argument).is_some() {
                    Passed::Constant(caller[argument])
                } else {
                    Passed::Anything
                };
                *passed = match *passed {
                    Passed::NothingYet => own,
                    known if known == own || known == Passed::Unread => known,
                    _ => Passed::Anything,
                };
            }
        }
    }

    /// Rewrites a function both as a callee and as a caller, and says whether anything changed.
    pub fn apply(&self, function: &mut Function) -> bool {
        let own = self.0.get(&function.symbol).map_or(&[][..], |entry| &entry.1);
        let is_spared = |passed: &Passed| matches!(passed, Passed::Unread | Passed::Constant(_));
        let mut changed = own.iter().any(is_spared);
        for (index, passed) in own.iter().enumerate().filter(|(_, passed)| is_spared(passed)) {
            let ty = function.signature.parameters[index].ty;
            let known = if let Passed::Constant(constant) = *passed {
                function.intern(constant)
            } else {
                function.undefined(ty)
            };
            function.replace_parameter(index, known);
        }
        for (call, callee) in calls(function).collect::<Vec<_>>() {
            let passed = self.0.get(&callee).map_or(&[][..], |entry| &entry.1);
            for index in (0..passed.len()).filter(|&index| is_spared(&passed[index])) {
                let ty = function[function.operands(call)[1 + index]].ty;
                function.operands_mut(call)[1 + index] = function.undefined(ty);
                Arc::make_mut(&mut function.call_site_mut(call).signature).parameters[index].flags =
                    ParameterFlags::empty();
                changed = true;
            }
        }
        changed
    }
}
