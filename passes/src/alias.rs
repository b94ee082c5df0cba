//! Whether two pieces of memory can overlap, and what an instruction may do to one.

use crate::Surroundings;
use cranelift_entity::SecondaryMap;
use thinweld_ir::{Attributes, Flags, Function, Opcode, ParameterFlags, Slot, Value};

/// Chains of address arithmetic are followed this far.
const DEEPEST: usize = 24;

/// Where an offset is counted from. All addresses within one global have the same origin.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Value(Value),
    Symbol(thinweld_ir::SymbolId),
}

#[derive(Clone, Copy)]
pub struct Location {
    pub origin: Origin,
    pub offset: i64,
    /// `None` reaches anywhere in the object.
    pub size: Option<u64>,
    /// The pointer that all arithmetic started from.
    pub object: Value,
    /// The load or store whose alias tag applies.
    access: Option<Value>,
}

/// Takes constant offsets off a pointer.
pub fn strip_offsets(function: &Function, pointer: Value) -> (Value, i64) {
    let (mut base, mut offset) = (function.resolve(pointer), 0_i64);
    for _ in 0..DEEPEST {
        let instruction = &function[base];
        let step = (instruction.opcode == Opcode::PointerAdd)
            .then(|| function.as_constant(function.resolve(instruction.slots[1])));
        let Some(Some(step)) = step else { break };
        (base, offset) = (function.resolve(instruction.slots[0]), offset.wrapping_add(step as i64));
    }
    (base, offset)
}

pub fn object_of(function: &Function, pointer: Value) -> Value {
    let mut object = function.resolve(pointer);
    for _ in 0..DEEPEST {
        if function[object].opcode != Opcode::PointerAdd {
            break;
        }
        object = function.resolve(function[object].slots[0]);
    }
    object
}

/// What a load gives or a store takes.
pub fn data_type(function: &Function, access: Value) -> thinweld_ir::Type {
    function[if function[access].opcode == Opcode::Store { function[access].slots[1] } else { access }].ty
}

impl Location {
    pub fn new(function: &Function, pointer: Value, size: Option<u64>) -> Location {
        let (base, offset) = strip_offsets(function, pointer);
        let (origin, start) = function
            .as_symbol(base)
            .map_or((Origin::Value(base), 0), |(symbol, start)| (Origin::Symbol(symbol), start));
        Location { origin, offset: offset.wrapping_add(start), size, object: object_of(function, base), access: None }
    }

    /// What a load reads, or a store, copy or fill writes.
    pub fn of(function: &Function, access: Value) -> Location {
        let [pointer, second, third] = function[access].slots;
        let typed = |value: Value| Location {
            access: Some(access),
            ..Location::new(function, pointer, Some(function[value].ty.bytes().into()))
        };
        match function[access].opcode {
            Opcode::Load => typed(access),
            Opcode::Store => typed(second),
            _ => Location::new(function, pointer, function.as_constant(function.resolve(third))),
        }
    }

    fn end(&self) -> Option<i128> {
        self.size.map(|size| i128::from(self.offset) + i128::from(size))
    }

    pub fn covers(&self, other: &Location) -> bool {
        self.origin == other.origin
            && self.offset <= other.offset
            && other.end().zip(self.end()).is_some_and(|(inner, outer)| inner <= outer)
    }
}

pub struct Aliasing<'a> {
    surroundings: &'a dyn Surroundings,
    /// Some pointer to the slot cannot be traced back to it.
    escaped: SecondaryMap<Slot, bool>,
}

impl<'a> Aliasing<'a> {
    pub fn new(function: &Function, surroundings: &'a dyn Surroundings) -> Self {
        use Opcode::*;
        let mut escaped = SecondaryMap::new();
        for user in function.instructions().take_while(|_| !function.slots.is_empty()) {
            for (index, &operand) in function.operands(user).iter().enumerate() {
                if !matches!(function[operand].opcode, StackSlot | PointerAdd) {
                    continue;
                }
                let is_kept = match function[user].opcode {
                    Load | Compare | LifetimeStart | LifetimeEnd | MemoryCopy | MemoryMove | MemorySet | Prefetch => {
                        false
                    }
                    Store => index == 1,
                    // Past the limit nobody would see the slot behind this pointer.
                    PointerAdd => function[object_of(function, user)].opcode == PointerAdd,
                    Call | Invoke if index > 0 => {
                        let flags = function.call_site(user).signature.parameters[index - 1].flags;
                        !flags.intersects(ParameterFlags::NO_CAPTURE | ParameterFlags::BY_VALUE)
                    }
                    _ => true,
                };
                if let Some(slot) = is_kept.then(|| function.as_slot(object_of(function, operand))).flatten() {
                    escaped[slot] = true;
                }
            }
        }
        Aliasing { surroundings, escaped }
    }

    /// A slot that only this function's own instructions, and calls that are handed it, can reach.
    pub fn is_private(&self, function: &Function, object: Value) -> bool {
        function.as_slot(object).is_some_and(|slot| !self.escaped[slot])
    }

    fn are_distinct(&self, function: &Function, left: Value, right: Value) -> bool {
        if let (Some((left, _)), Some((right, _))) = (function.as_symbol(left), function.as_symbol(right)) {
            return left != right
                && self.surroundings.facts(left).is_distinct
                && self.surroundings.facts(right).is_distinct;
        }
        // Made, or promised to be unshared, within this call of the function.
        let is_fresh = |object: Value| match function[object].opcode {
            Opcode::StackSlot | Opcode::DynamicAllocate => true,
            Opcode::Parameter => {
                let flags = function.signature.parameters[function[object].payload(0) as usize].flags;
                flags.intersects(ParameterFlags::NO_ALIAS | ParameterFlags::BY_VALUE)
            }
            Opcode::Call | Opcode::Invoke => {
                function.call_site(object).signature.results[0].flags.contains(ParameterFlags::NO_ALIAS)
            }
            _ => false,
        };
        let excludes = |one: Value, other: Value| match function[other].opcode {
            Opcode::PointerAdd => false,
            Opcode::Parameter | Opcode::Symbol => is_fresh(one),
            _ => self.is_private(function, one) || is_fresh(one) && is_fresh(other),
        };
        left != right && (excludes(left, right) || excludes(right, left))
    }

    pub fn may_overlap(&self, function: &Function, left: &Location, right: &Location) -> bool {
        if left.origin == right.origin {
            let ends = left.end().zip(right.end());
            return ends.is_none_or(|(left_end, right_end)| {
                i128::from(left.offset) < right_end && i128::from(right.offset) < left_end
            });
        }
        let tag = |location: &Location| function.alias_tag(location.access?);
        !self.are_distinct(function, left.object, right.object)
            && tag(left).zip(tag(right)).is_none_or(|(left, right)| left.may_alias(right))
    }

    pub fn may_write(&self, function: &Function, value: Value, location: &Location) -> bool {
        self.may_touch(function, value, location, true)
    }

    pub fn may_read(&self, function: &Function, value: Value, location: &Location) -> bool {
        self.may_touch(function, value, location, false)
    }

    fn may_touch(&self, function: &Function, value: Value, location: &Location, writes: bool) -> bool {
        use Opcode::*;
        let instruction = &function[value];
        let reaches = |pointer: Value| self.may_overlap(function, &Location::new(function, pointer, None), location);
        let is_shared = || !self.is_private(function, location.object);
        match instruction.opcode {
            // An atomic access may publish or reveal any other.
            Load | Store if instruction.access().ordering as u8 != 0 && is_shared() => true,
            Load => !writes && self.may_overlap(function, &Location::of(function, value), location),
            Store | MemorySet => writes && self.may_overlap(function, &Location::of(function, value), location),
            MemoryCopy | MemoryMove => {
                let written = Location::of(function, value);
                self.may_overlap(
                    function,
                    &if writes { written } else { Location::new(function, instruction.slots[1], written.size) },
                    location,
                )
            }
            LifetimeStart | LifetimeEnd => writes && reaches(instruction.slots[0]),
            Call | Invoke => {
                let site = function.call_site(value);
                let (never, spared) = if writes {
                    (Attributes::NO_WRITE, ParameterFlags::NO_WRITE)
                } else {
                    (Attributes::NO_READ, ParameterFlags::NO_READ)
                };
                let mut arguments = function.operands(value)[1..].iter().zip(&site.signature.parameters);
                let is_touched = |(&argument, parameter): (&Value, &thinweld_ir::Parameter)| {
                    let is_copied = parameter.flags.contains(ParameterFlags::BY_VALUE);
                    let may_touch = if is_copied {
                        !writes
                    } else {
                        !parameter.flags.contains(spared) && !site.attributes.contains(never)
                    };
                    may_touch && parameter.ty == thinweld_ir::Type::POINTER && reaches(argument)
                };
                let is_confined = site.attributes.intersects(never | Attributes::ARGUMENT_MEMORY_ONLY)
                    && site.attached_call.is_none();
                site.attributes.contains(Attributes::RETURNS_TWICE)
                    || !is_confined && is_shared()
                    || arguments.any(is_touched)
            }
            AtomicUpdate | CompareExchange | Fence | VariadicStart | VariadicCopy | VariadicArgument | StackRestore => {
                is_shared()
            }
            _ => false,
        }
    }
}

/// Whether the instruction reads or writes memory, or orders others that do.
pub fn touches_memory(opcode: Opcode) -> bool {
    use Opcode::*;
    let is_exempt = matches!(opcode, Prefetch | DynamicAllocate | StackSave | Assume);
    opcode.is_call() || (Load as u8..=VariadicArgument as u8).contains(&(opcode as u8)) && !is_exempt
}

/// Whether a load gives the same value wherever it stands.
pub fn is_invariant(function: &Function, load: Value) -> bool {
    function[load].flags.contains(Flags::INVARIANT)
}

/// Whether reading the location cannot fault anywhere in the function.
pub fn is_readable(function: &Function, surroundings: &dyn Surroundings, location: &Location) -> bool {
    let size = match location.origin {
        Origin::Symbol(symbol) => {
            Some(surroundings.facts(symbol)).filter(|facts| !facts.may_be_null).map_or(0, |facts| facts.size)
        }
        Origin::Value(base) => function.as_slot(base).map_or(0, |slot| function.slots[slot].size),
    };
    location.offset >= 0 && location.end().is_some_and(|end| end <= size.into())
}
