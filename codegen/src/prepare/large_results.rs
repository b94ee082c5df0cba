//! Results that do not fit the result registers come back through memory, whose address is a hidden first argument.

use std::sync::Arc;
use thinweld_ir::*;

/// Each result's offset, and then the size of them all.
fn offsets(results: &[Parameter]) -> Vec<u64> {
    let mut end = 0_u64;
    let place = |result: &Parameter| {
        let size = u64::from(result.ty.bytes().next_power_of_two());
        end = end.next_multiple_of(size) + size;
        end - size
    };
    let mut offsets: Vec<u64> = results.iter().map(place).collect();
    offsets.push(end);
    offsets
}

fn through_memory(signature: &Signature) -> Arc<Signature> {
    let hidden = Parameter { flags: ParameterFlags::STRUCT_RETURN, ..Parameter::plain(Type::POINTER) };
    let parameters = std::iter::once(hidden).chain(signature.parameters.iter().copied()).collect();
    Arc::new(Signature {
        parameters,
        results: Vec::new(),
        variadic_from: signature.variadic_from.map(|named| named + 1),
        ..*signature
    })
}

/// For a function that has been legalised.
pub fn lower(function: &mut Function, fit: fn(&Signature) -> bool) {
    let own = function.signature.clone();
    if fit(&own) && function.call_sites.iter().all(|site| fit(&site.signature)) {
        return;
    }
    let destination = (!fit(&own)).then(|| {
        let parameters = function.values.values_mut().filter(|instruction| instruction.opcode == Opcode::Parameter);
        parameters.for_each(|parameter| *parameter = parameter.with_payload(0, parameter.payload(0) + 1));
        function.signature = through_memory(&own);
        function.create(Instruction::new(Opcode::Parameter, Type::POINTER, &[]))
    });
    let mut memories = hashbrown::HashMap::new();
    for call in function.instructions().filter(|&value| function[value].opcode.is_call()).collect::<Vec<_>>() {
        let (site, operands) = (function.call_site(call).clone(), function.operands(call).to_vec());
        if fit(&site.signature) || function[operands[0]].opcode == Opcode::Assembly {
            continue;
        }
        let offsets = offsets(&site.signature.results);
        let memory =
            function.add_slot(SlotData { size: offsets[offsets.len() - 1], alignment_log2: 4, array: ArrayKind::None });
        let attributes = site.attributes - Attributes::NO_WRITE;
        let site = CallSite { signature: through_memory(&site.signature), tail: TailKind::None, attributes, ..site };
        function[call] = function.call(function[call].opcode, site, operands[0], &[&[memory], &operands[1..]].concat());
        memories.insert(call, (memory, offsets));
    }
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function[block].instructions) {
            let instruction = function[value];
            let address = |function: &mut Function, memory: Value, offset: u64| {
                let offset = function.constant(Type::I64, offset);
                super::append(function, block, Opcode::PointerAdd, Type::POINTER, &[memory, offset])
            };
            if let (Opcode::Project, Some((memory, offsets))) =
                (instruction.opcode, memories.get(&instruction.slots[0]))
            {
                let address = address(function, *memory, offsets[instruction.detail as usize]);
                function[value] = Instruction::new(Opcode::Load, instruction.ty, &[address]);
            } else if let (Opcode::Return, Some(memory)) = (instruction.opcode, destination) {
                for (offset, result) in offsets(&own.results).into_iter().zip(function.operands(value).to_vec()) {
                    let address = address(function, memory, offset);
                    super::append(function, block, Opcode::Store, Type::VOID, &[address, result]);
                }
                function[value] = function.with_list(Opcode::Return, Type::VOID, []);
            }
            function[block].instructions.push(value);
        }
    }
}
