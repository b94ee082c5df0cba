//! The last pass at every level: markers vanish, and common sequences become single runtime calls.

use super::{as_intrinsic, identity, is_claim, is_hand_off, is_silent, runtime_call};
use crate::Context;
use thinweld_ir::runtime::*;
use thinweld_ir::{Function, Opcode, TailKind, Type, Value};

/// How far apart the parts of a sequence may stand.
const WINDOW: usize = 16;

pub fn contract(function: &mut Function, _: &mut Context) -> bool {
    let markers: Vec<Value> =
        function.instructions().filter(|&value| function[value].opcode == Opcode::ArcUse).collect();
    if markers.is_empty() && !function.call_sites.iter().any(|site| site.is_arc_intrinsic) {
        return false;
    }
    markers.into_iter().for_each(|marker| function.remove(marker));
    function.sweep();
    for block in function.blocks.keys() {
        let instructions = function[block].instructions.clone();
        for (index, &value) in instructions.iter().enumerate() {
            let before = &instructions[index.saturating_sub(WINDOW)..index];
            match as_intrinsic(function, value) {
                Some((OBJC_AUTORELEASE | OBJC_AUTORELEASE_RETURN_VALUE, _)) => {
                    _ = fuse_autorelease(function, before, value)
                }
                Some((OBJC_RELEASE, old)) => _ = form_store_strong(function, before, value, old),
                _ => {}
            }
        }
    }
    function.sweep();
    for call in function.instructions().collect::<Vec<_>>() {
        let Some((callee, _)) = as_intrinsic(function, call) else { continue };
        let site = function.call_site_mut(call);
        site.is_arc_intrinsic = false;
        // A hand-off must see the return address of this function's caller, and the others must not.
        if is_hand_off(callee) {
            site.tail = TailKind::Allowed;
        } else if is_claim(callee) || matches!(callee, OBJC_AUTORELEASE | OBJC_RETAIN_AUTORELEASE) {
            site.tail = TailKind::Forbidden;
        }
    }
    true
}

fn retains(function: &Function, value: Value, object: Value) -> Option<Value> {
    let (_, argument) = as_intrinsic(function, value).filter(|call| call.0 == OBJC_RETAIN)?;
    (identity(function, argument) == identity(function, object)).then_some(argument)
}

/// The retain can wait for the autorelease if no call, which might release the object, stands between them.
fn fuse_autorelease(function: &mut Function, before: &[Value], autorelease: Value) -> Option<()> {
    let (callee, object) = as_intrinsic(function, autorelease)?;
    let is_harmless = |value: Value| {
        is_silent(function, value) || function[value].opcode == Opcode::Load && function[value].is_plain_access()
    };
    let retain = *before.iter().rfind(|&&value| !is_harmless(value))?;
    let argument = retains(function, retain, object)?;
    function.replace(retain, argument);
    let fused = if callee == OBJC_AUTORELEASE { OBJC_RETAIN_AUTORELEASE } else { OBJC_RETAIN_AUTORELEASE_RETURN_VALUE };
    function[autorelease] = runtime_call(function, fused, &[argument]);
    Some(())
}

/// Retaining a new object and loading the old one, in either order, then storing the new and releasing the old.
fn form_store_strong(function: &mut Function, before: &[Value], release: Value, old: Value) -> Option<()> {
    let mut earlier = before.iter().rev().copied().filter(|&value| !is_silent(function, value));
    let (store, pair) = (earlier.next()?, [earlier.next()?, earlier.next()?]);
    let is_plain = |value: Value, opcode: Opcode| function[value].opcode == opcode && function[value].is_plain_access();
    if !is_plain(store, Opcode::Store) || !pair.contains(&old) || !is_plain(old, Opcode::Load) {
        return None;
    }
    let [address, new, _] = function[store].slots;
    let is_same_place = function.resolve(function[old].slots[0]) == function.resolve(address);
    let retain = pair.into_iter().find(|&value| value != old && is_same_place && function[new].ty == Type::POINTER)?;
    let argument = retains(function, retain, new)?;
    function.replace(retain, argument);
    function.remove(release);
    function[store] = runtime_call(function, OBJC_STORE_STRONG, &[address, argument]);
    Some(())
}
