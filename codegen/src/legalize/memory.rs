//! Short copies and fills as loads and stores, and the rest as library calls.

use super::Legalizer;
use thinweld_ir::Opcode::*;
use thinweld_ir::{ArrayKind, Attributes, Flags, Function, Instruction, SlotData, Type, Value, runtime};

const VECTOR: Type = Type::I8.vector(16);

/// The accesses that cover `length` bytes. The last may overlap the one before, which is harmless and saves several.
fn chunks(length: u64) -> impl Iterator<Item = (u64, Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let remaining = length.checked_sub(offset).filter(|&remaining| remaining > 0)?;
        let size = remaining.next_power_of_two().min(16).min(1 << length.ilog2());
        let start = offset.min(length - size);
        offset += size;
        Some((start, if size == 16 { VECTOR } else { Type::integer(8 * size as u32) }))
    })
}

/// In bytes; a longer one is left to the library.
pub fn longest_copy(function: &Function) -> u64 {
    if function.attributes.intersects(Attributes::OPTIMISE_SIZE | Attributes::MINIMISE_SIZE) { 32 } else { 128 }
}

impl Legalizer<'_> {
    pub(super) fn expand_memory(&mut self, instruction: &Instruction) -> Value {
        let [destination, source, length] = instruction.slots;
        let limit = longest_copy(self.function) * if instruction.opcode == MemorySet { 2 } else { 1 };
        let Some(length) = self.function.as_constant(length).filter(|&length| length <= limit) else {
            return match instruction.opcode {
                MemorySet if self.function.as_constant(source) == Some(0) => {
                    self.call(runtime::CLEAR_BYTES, &[destination, length], Type::VOID)
                }
                MemorySet => {
                    let byte = self.cast(ZeroExtend, source, Type::I32);
                    self.call(runtime::MEMSET, &[destination, byte, length], Type::VOID)
                }
                MemoryCopy => self.call(runtime::MEMCPY, &instruction.slots, Type::VOID),
                _ => self.call(runtime::MEMMOVE, &instruction.slots, Type::VOID),
            };
        };
        let mut waiting = Vec::new();
        let mut filler: Option<Value> = None;
        for (offset, ty) in chunks(length) {
            if instruction.opcode == MemorySet {
                let value =
                    filler.filter(|&known| self.ty(known) == ty).unwrap_or_else(|| self.repeat_byte(source, ty));
                filler = Some(value);
                waiting.push((value, offset));
            } else {
                waiting.push((self.load(instruction, ty, source, offset), offset));
            }
            // Ranges that may overlap are read whole before anything is written.
            if instruction.opcode != MemoryMove && waiting.len() == 4 {
                waiting.drain(..).for_each(|(value, offset)| _ = self.store(instruction, value, destination, offset));
            }
        }
        waiting.into_iter().for_each(|(value, offset)| _ = self.store(instruction, value, destination, offset));
        self.function.undefined(Type::VOID)
    }

    fn repeat_byte(&mut self, byte: Value, ty: Type) -> Value {
        if let Some(known) = self.function.as_constant(byte) {
            return self.pattern(ty, known as u8, false);
        }
        if ty.is_vector() {
            return self.build_vector(ty, &[byte; 16]);
        }
        let (wide, ones) = (self.cast(ZeroExtend, byte, ty), self.pattern(ty, 1, false));
        self.binary(Multiply, wide, ones)
    }

    /// A bit cast that no register move can do.
    pub(super) fn reinterpret_in_memory(&mut self, value: Value, ty: Type) -> Value {
        let slot =
            self.function.add_slot(SlotData { size: ty.bytes().into(), alignment_log2: 4, array: ArrayKind::None });
        let model = Instruction::new(Load, ty, &[slot]).with_flags(Flags::empty());
        self.store(&model, value, slot, 0);
        self.load(&model, ty, slot, 0)
    }
}
