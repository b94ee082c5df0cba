//! Gives any value a register. Constants and addresses are made by recipes, which the allocator may repeat.

use super::Selection;
use crate::Addressing;
use crate::machine::Register;
use thinweld_ir::{Opcode, Place, Slot, SymbolId, Type, Value};

/// Offsets from a symbol stay below this, so that adding the final place cannot overflow 32 bits.
pub const LARGEST_SYMBOL_OFFSET: u64 = 1 << 28;

/// What a floating value other than a parameter is.
pub enum Floating {
    Integer(u64),
    /// A float or a vector.
    Other,
    Slot(Slot),
    /// The address of one of the pooled constants.
    Literal(u32),
    /// With an offset.
    Direct(Place, i32),
    /// Its address is in the GOT.
    Indirect(Place, i32),
}

impl<Operation: Copy> Selection<'_, Operation> {
    /// There is no answer for an address that takes more than one operation.
    pub fn describe(&mut self, value: Value) -> Option<Floating> {
        let instruction = &self.function[value];
        let symbol = SymbolId::from_u32(instruction.payload(0));
        Some(match instruction.opcode {
            Opcode::Constant | Opcode::Undefined if instruction.ty.is_word() => {
                Floating::Integer(instruction.immediate())
            }
            Opcode::Constant | Opcode::WideConstant | Opcode::Undefined => Floating::Other,
            Opcode::StackSlot => Floating::Slot(self.function.as_slot(value).inspect(|&slot| self.use_slot(slot))?),
            Opcode::Literal => Floating::Literal(self.pool(self.function.literal_bytes(value))),
            Opcode::BlockAddress => {
                Floating::Direct(Place::Label { function: symbol, label: instruction.payload(1) }, 0)
            }
            Opcode::Symbol if (instruction.immediate() as i64).unsigned_abs() < LARGEST_SYMBOL_OFFSET => {
                match self.environment.addressing(symbol) {
                    Addressing::Direct => Floating::Direct(Place::Symbol(symbol), instruction.immediate() as i32),
                    Addressing::ThreadLocal => return None,
                    _ => Floating::Indirect(Place::Symbol(symbol), instruction.immediate() as i32),
                }
            }
            _ => return None,
        })
    }
}

/// A target's selector.
pub trait Values<'a> {
    type Operation: Copy;
    /// What the processor's flags can say.
    type Condition;

    fn selection(&mut self) -> &mut Selection<'a, Self::Operation>;

    /// How to make a floating value other than a parameter, if one operation can.
    fn recipe(&mut self, value: Value) -> Option<Self::Operation>;

    fn integer_recipe(bits: u64) -> Self::Operation;

    fn slot_recipe(slot: Slot, offset: i32) -> Self::Operation;

    /// The address of a thread-local, or one too far from its symbol for a recipe.
    fn distant_address(&mut self, symbol: SymbolId, offset: i64) -> Register;

    fn extend(&mut self, is_signed: bool, result: Register, input: Value, to: Type);

    fn lowest_bit(&mut self, result: Register, input: Register);

    /// Does the arithmetic of a `WithOverflow`, and gives the condition under which it overflowed.
    fn checked_arithmetic(&mut self, value: Value, result: Option<Register>) -> Self::Condition;

    fn set_if(&mut self, condition: Self::Condition, result: Register);

    fn overflow(&mut self, value: Value) {
        let [result, flag] = [0, 1].map(|index| self.selection().demanded_result(value, index));
        let condition = self.checked_arithmetic(value, result);
        if let Some(flag) = flag {
            self.set_if(condition, flag);
        }
    }

    fn truncate(&mut self, value: Value) {
        let instruction = self.selection().function[value];
        if instruction.ty != Type::I1 {
            return self.same_as(value, instruction.slots[0]);
        }
        let (result, input) = (self.selection().register(value), self.register(instruction.slots[0]));
        self.lowest_bit(result, input);
    }

    fn register(&mut self, value: Value) -> Register {
        let function = self.selection().function;
        if is_computed(function[value].opcode) {
            return self.selection().register(value);
        }
        match (self.recipe(value), function.as_symbol(value)) {
            (Some(recipe), _) => self.selection().make(function[value].ty, recipe),
            (None, Some((symbol, offset))) => self.distant_address(symbol, offset),
            (None, None) => {
                self.selection().refuse(format!("`{}` as an operand", function[value].opcode.name()));
                self.selection().temporary(Type::I64)
            }
        }
    }

    /// For a value that only a copy or a phi reads. It emits nothing.
    fn copy_source(&mut self, value: Value) -> Register {
        let instruction = self.selection().function[value];
        if is_computed(instruction.opcode) {
            return self.selection().register(value);
        }
        // An `i1` must be a clean byte even so.
        if instruction.opcode == Opcode::Undefined && instruction.ty != Type::I1 {
            return self.selection().recipe(instruction.ty, None);
        }
        let recipe = self.recipe(value);
        if recipe.is_none() {
            self.selection().refuse("a thread-local or very distant address as the input of a phi");
        }
        self.selection().recipe(instruction.ty, recipe)
    }

    /// For a value that a copy in this block reads.
    fn argument(&mut self, value: Value) -> Register {
        let selection = self.selection();
        let (opcode, [base, offset, _]) = (selection.function[value].opcode, selection.function[value].slots);
        // Making the address of a local at the copy spares it a register.
        if opcode == Opcode::PointerAdd
            && let (Some(slot), Some(offset)) = (selection.function.as_slot(base), selection.small_constant(offset))
        {
            selection.use_slot(slot);
            return selection.recipe(Type::POINTER, Some(Self::slot_recipe(slot, offset as i32)));
        }
        if opcode == Opcode::Symbol && self.recipe(value).is_none() {
            self.register(value)
        } else {
            self.copy_source(value)
        }
    }

    fn same_as(&mut self, value: Value, source: Value) {
        let (result, source) = (self.selection().register(value), self.register(source));
        self.selection().alias(result, source);
    }
}

fn is_computed(opcode: Opcode) -> bool {
    !opcode.is_floating() || opcode == Opcode::Parameter
}
