//! Turns a `memcmp` of a few bytes into loads, if it is only asked whether they are equal.

use crate::Context;
use cranelift_entity::SecondaryMap;
use thinweld_ir::Opcode::*;
use thinweld_ir::{Access, Attributes, Block, Function, Instruction, Predicate, Type, Value, runtime};

/// In bytes: for speed and for size.
const LONGEST: [u64; 2] = [32, 8];

pub fn run(function: &mut Function, _: &mut Context) -> bool {
    let longest =
        LONGEST[usize::from(function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE))];
    let length = |function: &Function, call: Value| {
        let is_comparison = function[call].opcode == Call
            && function[call].ty == Type::I32
            && function.direct_callee(call) == Some(runtime::MEMCMP)
            && !(function.call_site(call).attributes | function.attributes).contains(Attributes::NO_BUILTIN);
        let &[_, left, right, length] = is_comparison.then(|| function.operands(call))? else { return None };
        let has_pointers = [left, right].iter().all(|&side| function[side].ty == Type::POINTER);
        function.as_constant(length).filter(|length| has_pointers && (1..=longest).contains(length))
    };
    if function.call_sites.is_empty() || function.instructions().all(|value| length(function, value).is_none()) {
        return false;
    }
    let mut needs_order = SecondaryMap::<Value, bool>::new();
    for user in function.instructions() {
        if function
            .with_constant(user, Compare)
            .is_none_or(|test| test.1 != 0 || !function[user].predicate().is_equality())
        {
            function.operands(user).iter().for_each(|&operand| needs_order[operand] = true);
        }
    }
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].instructions) {
            let Some(length) = length(function, value).filter(|_| !needs_order[value]) else {
                function[block].instructions.push(value);
                continue;
            };
            let start = function[block].instructions.len();
            let differs = differs(function, block, [1, 2].map(|side| function.operands(value)[side]), length);
            function[value] = Instruction::new(ZeroExtend, Type::I32, &[differs]);
            let made = function[block].instructions[start..].to_vec();
            function.inherit_origin(&made, function.origin(value));
            function[block].instructions.push(value);
        }
    }
    true
}

/// The last pair of loads may overlap the one before.
fn differs(function: &mut Function, block: Block, sides: [Value; 2], length: u64) -> Value {
    let size = 1 << length.ilog2().min(3);
    let ty = Type::integer(8 * size as u32);
    let pair = |offset: u64| {
        let offset = function.constant(Type::I64, offset.min(length - size));
        sides.map(|side| {
            let address = function.append(block, Instruction::new(PointerAdd, Type::POINTER, &[side, offset]));
            function.append(block, Instruction::new(Load, ty, &[address]).with_detail(Access::plain(0).detail()))
        })
    };
    let pairs: Vec<[Value; 2]> = (0..length).step_by(size as usize).map(pair).collect();
    let mut compared = pairs[0];
    if pairs.len() > 1 {
        compared = [function.constant(ty, 0); 2];
        for pair in pairs {
            let own = function.append(block, Instruction::new(Xor, ty, &pair));
            compared[0] = function.append(block, Instruction::new(Or, ty, &[own, compared[0]]));
        }
    }
    function.append(block, Instruction::new(Compare, Type::I1, &compared).with_detail(Predicate::NotEqual as u16))
}
