//! AVX2's registers of 256 bits. Most instructions do the same to each half, and are selected like those for one.

use super::Selector;
use super::operands::Input;
use super::vector::by_lane;
use crate::operation::*;
use thinweld_codegen::machine::Register;
use thinweld_codegen::selection::{Values, inserted_scalar, repeated_lane};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Function, Type, Value};

/// Whether the instruction gives or takes a whole wide register.
pub fn is_wide(function: &Function, value: Value) -> bool {
    let is_wide = |&value: &Value| function[value].ty.is_vector() && function[value].ty.bits() == 256;
    is_wide(&value) || function.operands(value).iter().any(is_wide)
}

/// Wide vectors cross calls as halves that are joined at the last moment, which leaves no room for other wide values.
pub fn may_use_wide_registers(function: &Function) -> bool {
    let signatures = function.call_sites.iter().map(|site| &site.signature).chain([&function.signature]);
    let mut types = signatures
        .flat_map(|signature| signature.parameters.iter().chain(&signature.results))
        .map(|parameter| parameter.ty);
    types.all(|ty| !ty.is_vector() || ty.bits() <= 128)
        && function.assembly.iter().all(|assembly| !assembly.template.contains("vzero"))
}

/// Whether a wide instruction is one that has no wide form, though it has a narrow one.
pub fn is_refused(function: &Function, value: Value) -> bool {
    let (instruction, input) = (&function[value], function[function[value].slots[0]].ty);
    match instruction.opcode {
        ExtractLane | InsertLane | Opaque | WithOverflow => true,
        Select => !input.is_vector(),
        SignMask => input.element_bits() == 16,
        ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => {
            input.element_bits() < 32 && function.as_splat(instruction.slots[1]).is_none()
        }
        Intrinsic => instruction.ty.bits() != 256 || function.intrinsic_name(value).contains("gf2p8"),
        _ => false,
    }
}

impl Selector<'_, '_> {
    pub(super) fn take_half(&mut self, result: Register, half: Value) {
        let whole = self.register(self.function[half].slots[0]);
        if self.function[half].detail == 0 {
            return self.out.alias(result, whole);
        }
        self.move_out(Operation::new(Form::Plain, Encoding::packed(3, 0x39)).with(Immediate::byte(1)), whole, result);
    }

    pub(super) fn concatenate(&mut self, result: Register, [low, high]: [Value; 2]) {
        let function = self.function;
        if let Some((vector, 0)) = repeated_lane(function, low).filter(|_| low == high) {
            let element: Type = function[low].ty.element();
            let is_loaded = inserted_scalar(function, vector, element.bytes() as u8, 0).is_some();
            let in_memory = is_loaded.then(|| self.bytes_in_memory(vector, 0, element.bytes())).flatten();
            let source = in_memory.unwrap_or_else(|| Input::in_register(self.register(vector)));
            self.unary(by_lane([0x278, 0x279, 0x258, 0x259], element).unwrap_or_default(), result, &source);
            return;
        }
        let [(left, first), (right, second)] = [low, high].map(|half| match function[half].opcode {
            Half => (function[half].slots[0], function[half].detail as u8),
            _ => (half, 0),
        });
        let (code, choice, source) = match (first, second) {
            (0, 0) => (0x38, 1, self.source(high, low != high)),
            _ => (0x46, first | (2 + second) << 4, Input::in_register(self.register(right))),
        };
        let left = self.register(left);
        self.binary((Encoding::packed(3, code), Immediate::byte(choice)), result, left, &source);
    }
}
