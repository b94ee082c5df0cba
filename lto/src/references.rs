//! Which symbols a body or a variable names.

use thinweld_ir::{Clause, Data, Function, Opcode, Place, SymbolId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Use {
    Call,
    Load,
    Store,
    /// The address of one of a function's blocks.
    Label,
    Other,
}

/// One entry for each use, in the order of the instructions.
pub type References = Vec<(SymbolId, Use)>;

pub fn of_function(function: &Function) -> References {
    let mut references: References = function.personality.iter().map(|&symbol| (symbol, Use::Other)).collect();
    for value in function.instructions() {
        let instruction = &function[value];
        for (index, &operand) in function.operands(value).iter().enumerate() {
            let operand = &function[function.resolve(operand)];
            let usage = match (operand.opcode, instruction.opcode, index) {
                (Opcode::Symbol, Opcode::Call | Opcode::Invoke, 0) if operand.immediate() == 0 => Use::Call,
                (Opcode::Symbol, Opcode::Load, 0) if instruction.is_plain_access() => Use::Load,
                (Opcode::Symbol, Opcode::Store, 0) if instruction.is_plain_access() => Use::Store,
                (Opcode::Symbol, ..) => Use::Other,
                (Opcode::BlockAddress, ..) => Use::Label,
                _ => continue,
            };
            references.push((SymbolId::from_u32(operand.payload(0)), usage));
        }
        if instruction.opcode.is_call() {
            references.extend(function.call_site(value).attached_call.map(|symbol| (symbol, Use::Other)));
        } else if instruction.opcode == Opcode::LandingPad {
            let types =
                function.landing_pads[instruction.payload(0) as usize].clauses.iter().flat_map(|clause| match clause {
                    Clause::Catch(ty) => ty.as_slice(),
                    Clause::Filter(types) => types,
                });
            references.extend(types.map(|&symbol| (symbol, Use::Other)));
        }
    }
    references
}

pub fn of_data(data: &Data) -> References {
    let places = data.references.iter().flat_map(|reference| [reference.target].into_iter().chain(reference.minus));
    let reference = |place| match place {
        Place::Symbol(symbol) => (symbol, Use::Other),
        Place::Label { function, .. } => (function, Use::Label),
    };
    places.map(reference).collect()
}

pub fn instruction_count(function: &Function) -> u32 {
    function.blocks.values().map(|block| block.instructions.len() as u32).sum()
}
