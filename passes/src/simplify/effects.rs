//! Rules for loads, stores and calls, most of which use what the link knows about globals.

use super::Simplifier;
use crate::Surroundings;
use crate::alias::{Location, Origin, object_of};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Access, Attributes, Data, Function, Instruction, Place, Type, Value, runtime};

/// What a call may take over from its callee's definition.
const INHERITED: Attributes = Attributes::NO_UNWIND
    .union(Attributes::NO_RETURN)
    .union(Attributes::WILL_RETURN)
    .union(Attributes::NO_READ)
    .union(Attributes::NO_WRITE)
    .union(Attributes::ARGUMENT_MEMORY_ONLY)
    .union(Attributes::COLD);

/// Whether a function that its compiler has simplified touches a global about which the link knows more.
pub fn gains_from_link(function: &Function, surroundings: &dyn Surroundings) -> bool {
    function.instructions().any(|value| {
        let instruction = &function[value];
        let symbol = |pointer: Value| function.as_symbol(pointer).map(|symbol| symbol.0);
        match instruction.opcode {
            Load => symbol(instruction.slots[0]).is_some_and(|symbol| surroundings.constant(symbol).is_some()),
            Store | MemorySet | MemoryCopy | MemoryMove => symbol(object_of(function, instruction.slots[0]))
                .is_some_and(|symbol| surroundings.facts(symbol).is_write_only),
            // A constant has taken the place of a parameter.
            Compare | Branch | Switch | Select | Add | Multiply | And | Or | ZeroExtend | SignExtend | Truncate => {
                function.as_constant(instruction.slots[0]).is_some()
            }
            Call | Invoke => function.direct_callee(value).is_some_and(|callee| {
                let unwinding = if instruction.opcode == Invoke { Attributes::NO_UNWIND } else { Attributes::empty() };
                let news = surroundings.facts(callee).attributes - function.call_site(value).attributes;
                news.intersects(unwinding | Attributes::NO_RETURN | Attributes::NO_WRITE | Attributes::COLD)
            }),
            _ => false,
        }
    })
}

/// The value of type `ty` at an offset in constant data, unless it overlaps part of an address.
fn read(function: &mut Function, data: &Data, offset: i64, ty: Type) -> Option<Value> {
    let start = u64::try_from(offset).ok()?;
    let end =
        Some(start + u64::from(ty.bytes())).filter(|&end| end <= data.size && ty.element_bits().is_multiple_of(8))?;
    let next = data.references.partition_point(|reference| reference.offset + u64::from(reference.size) <= start);
    if let Some(reference) = data.references.get(next).filter(|reference| reference.offset < end) {
        let is_whole = reference.offset == start && ty == Type::POINTER && reference.minus.is_none();
        let Place::Symbol(symbol) = reference.target else { return None };
        return is_whole.then(|| function.symbol_address(symbol, reference.addend));
    }
    let bytes: Vec<u8> = (start..end).map(|index| data.bytes.get(index as usize).copied().unwrap_or(0)).collect();
    Some(function.constant_from_bytes(ty, &bytes))
}

impl Simplifier<'_> {
    pub(super) fn visit_effect(&mut self, value: Value) {
        let instruction = self.function[value];
        let [first, second, third] = instruction.slots;
        match instruction.opcode {
            Load if instruction.is_plain_access() => {
                let location = Location::of(self.function, value);
                if let Some(known) =
                    self.read_constant(&location, instruction.ty).or_else(|| self.forward(value, &location))
                {
                    return self.function.replace(value, known);
                }
            }
            Store | MemorySet | MemoryCopy | MemoryMove if instruction.is_plain_access() => {
                let location = Location::of(self.function, value);
                let is_unread = self
                    .function
                    .as_symbol(location.object)
                    .is_some_and(|symbol| self.surroundings.facts(symbol.0).is_write_only);
                if is_unread
                    || location.size == Some(0)
                    || instruction.opcode == Store && self.function[second].opcode == Undefined
                {
                    return self.function.remove(value);
                }
                if instruction.opcode != Store
                    && let Some(size @ (1 | 2 | 4 | 8)) = self.function.as_constant(third)
                {
                    self.shrink_to_store(value, Type::integer(8 * size as u32));
                }
                self.memory.note(&location);
            }
            Assume if self.function.as_constant(first).is_some() => return self.function.remove(value),
            Assume => self.learn(first, true),
            Call | Invoke => return self.visit_call(value),
            _ => {}
        }
        self.code.push(value);
    }

    fn read_constant(&mut self, location: &Location, ty: Type) -> Option<Value> {
        let Origin::Symbol(symbol) = location.origin else { return None };
        read(self.function, &*self.surroundings.constant(symbol)?, location.offset, ty)
    }

    fn shrink_to_store(&mut self, value: Value, ty: Type) {
        let instruction = self.function[value];
        let [destination, source, _] = instruction.slots;
        let detail = Access::plain(instruction.access().alignment_log2).detail();
        let content = match (instruction.opcode, self.function.as_constant(source)) {
            (MemorySet, Some(byte)) => self.function.constant(ty, byte * 0x0101_0101_0101_0101),
            (MemorySet, None) => return,
            _ => self.make(Instruction::new(Load, ty, &[source]).with_detail(detail)),
        };
        self.function[value] = Instruction::new(Store, Type::VOID, &[destination, content]).with_detail(detail);
    }

    fn visit_call(&mut self, call: Value) {
        let callee = self.function.direct_callee(call);
        if let Some(callee) = callee {
            let facts = self.surroundings.facts(callee);
            self.function.call_site_mut(call).attributes |= facts.attributes & INHERITED;
            self.has_new_callee |= self.memory.was_indirect(call) && facts.body_size.is_some();
        }
        let attributes = self.function.call_site(call).attributes;
        if self.function[call].opcode == Invoke {
            self.code.push(call);
            if attributes.contains(Attributes::NO_UNWIND) {
                self.function[call].opcode = Call;
                self.keep_edges(Some(self.function[self.block].successors[0].target));
                self.code.push(self.function.create(Instruction::new(Jump, Type::VOID, &[])));
            }
            return;
        }
        if callee == Some(runtime::STRLEN)
            && !attributes.contains(Attributes::NO_BUILTIN)
            && let Some(length) = self.constant_length(call)
        {
            return self.function.replace(call, length);
        }
        self.code.push(call);
        if attributes.contains(Attributes::NO_RETURN)
            && self.function.call_site(call).tail != thinweld_ir::TailKind::Required
        {
            self.keep_edges(None);
            self.code.push(self.function.create(Instruction::new(Unreachable, Type::VOID, &[])));
        }
    }

    fn constant_length(&mut self, call: Value) -> Option<Value> {
        let (symbol, offset) = self.function.as_symbol(*self.function.operands(call).get(1)?)?;
        let data = self
            .surroundings
            .constant(symbol)
            .filter(|data| data.references.is_empty() && self.function[call].ty == Type::I64)?;
        let text = data.bytes.get(usize::try_from(offset).ok()?..)?;
        let length =
            text.iter().position(|&byte| byte == 0).or(((data.bytes.len() as u64) < data.size).then_some(text.len()))?;
        Some(self.function.constant(Type::I64, length as u64))
    }
}
