//! A `swifterror` parameter is the address of a variable. The variable's value travels in a register, to the callee as
//! that parameter and back as one more result.

use super::append;
use std::sync::Arc;
use thinweld_ir::*;

fn position(signature: &Signature) -> Option<usize> {
    signature.parameters.iter().position(|parameter| parameter.flags.contains(ParameterFlags::SWIFT_ERROR))
}

fn with_error_result(signature: &Signature) -> Arc<Signature> {
    let mut signature = signature.clone();
    signature.results.push(Parameter { flags: ParameterFlags::SWIFT_ERROR, ..Parameter::plain(Type::POINTER) });
    Arc::new(signature)
}

/// For a function that has been legalised.
pub fn lower(function: &mut Function) {
    let own = position(&function.signature);
    if own.is_none() && function.call_sites.iter().all(|site| position(&site.signature).is_none()) {
        return;
    }
    let parameter = own.and_then(|own| crate::selection::parameters(function).find(|parameter| parameter.0 == own));
    let variable = parameter.map(|(_, parameter)| {
        let (variable, value) = (
            function.add_slot(SlotData { size: 8, alignment_log2: 3, array: ArrayKind::None }),
            function.create(function[parameter]),
        );
        function.replace(parameter, variable);
        function.sweep();
        function.signature = with_error_result(&function.signature);
        let store = function.create(Instruction::new(Opcode::Store, Type::VOID, &[variable, value]));
        function[Block::ENTRY].instructions.insert(0, store);
        variable
    });
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].instructions) {
            let (opcode, mut operands) = (function[value].opcode, function.operands(value).to_vec());
            if let (Opcode::Return, Some(variable)) = (opcode, variable) {
                operands.push(append(function, block, Opcode::Load, Type::POINTER, &[variable]));
                function[value] = function.with_list(opcode, Type::VOID, operands);
            } else if opcode.is_call()
                && let Some(index) = position(&function.call_site(value).signature)
            {
                lower_call(function, block, value, operands, index + 1);
                continue;
            }
            function[block].instructions.push(value);
        }
    }
    function.sweep();
}

fn lower_call(function: &mut Function, block: Block, original: Value, mut operands: Vec<Value>, index: usize) {
    let (opcode, ty, site, variable) =
        (function[original].opcode, function[original].ty, function.call_site(original).clone(), operands[index]);
    operands[index] = append(function, block, Opcode::Load, Type::POINTER, &[variable]);
    let count = site.signature.results.len() as u16;
    let call = function.call(
        opcode,
        CallSite { signature: with_error_result(&site.signature), ..site },
        operands[0],
        &operands[1..],
    );
    let call = function.append(block, call);
    let after =
        if opcode == Opcode::Invoke { function.split_edge(block, function[block].successors[0].target) } else { block };
    let jump = (after != block).then(|| function[after].instructions.pop()).flatten();
    let mut project =
        |ty, index| function.append(after, Instruction::new(Opcode::Project, ty, &[call]).with_detail(index));
    let error = if count == 0 { call } else { project(Type::POINTER, count) };
    let result = if count == 1 { project(ty, 0) } else { call };
    function.replace(original, result);
    append(function, after, Opcode::Store, Type::VOID, &[variable, error]);
    function[after].instructions.extend(jump);
}
