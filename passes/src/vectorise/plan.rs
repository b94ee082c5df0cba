//! Whether several rounds of a loop can run side by side, and whether that pays.

use crate::alias::{Aliasing, Location};
use crate::counted_loop::Count;
use crate::induction::Induction;
use hashbrown::{HashMap, HashSet};
use thinweld_ir::Opcode::*;
use thinweld_ir::{Flags, Function, Math, Opcode, Type, TypeKind, Value};

/// A loop that needs more tests of its addresses is left alone.
const MOST_TESTS: usize = 8;
const NO_WRAP: Flags = Flags::NO_SIGNED_WRAP.union(Flags::NO_UNSIGNED_WRAP);

/// A value that grows by the same amount in each round.
#[derive(Clone, Copy)]
pub struct Linear {
    pub step: i64,
    /// In which readings of its bits that holds without wrapping.
    exact: Flags,
}

/// A phi that only gathers values, by one operation whose order does not matter.
pub struct Reduction {
    pub phi: Value,
    pub next: Value,
    pub opcode: Opcode,
}

pub struct Plan {
    pub lanes: u32,
    /// The loop's instructions but its branch.
    pub body: Vec<Value>,
    pub linear: HashMap<Value, Linear>,
    pub reductions: Vec<Reduction>,
    /// What is needed as a vector, whether the loop computes it or not.
    pub widened: HashSet<Value>,
    /// Accesses that only their addresses can show to be independent, the earlier first.
    pub tests: Vec<[Value; 2]>,
}

/// What a load gives or a store takes, and else the instruction's type.
pub fn data_type(function: &Function, value: Value) -> Type {
    function[if function[value].opcode == Store { function[value].slots[1] } else { value }].ty
}

impl Plan {
    pub fn new(function: &Function, count: &Count, aliasing: &Aliasing) -> Option<Plan> {
        matches!(function[count.counter.phi].ty, Type::I32 | Type::I64 | Type::POINTER).then_some(())?;
        let body = function[count.block].instructions.split_last()?.1.to_vec();
        let mut plan = Plan {
            lanes: 0,
            body,
            linear: HashMap::new(),
            reductions: Vec::new(),
            widened: HashSet::new(),
            tests: Vec::new(),
        };
        for &value in &plan.body {
            if let Some(linear) = plan.as_linear(function, count, value) {
                plan.linear.insert(value, linear);
            } else if function[value].opcode == Phi {
                plan.reductions.push(plan.as_reduction(function, count, value)?);
            }
        }
        let stores = plan.body.iter().copied().filter(|&value| function[value].opcode == Store);
        let mut pending: Vec<Value> = stores.chain(plan.reductions.iter().map(|reduction| reduction.next)).collect();
        while let Some(value) = pending.pop() {
            if plan.widened.insert(value) && plan.step(value).is_none() {
                match function[value].opcode {
                    Phi | Load => {}
                    Store => pending.push(function[value].slots[1]),
                    _ => pending.extend(function.operands(value)),
                }
            }
        }
        let is_access = |&value: &Value| matches!(function[value].opcode, Load | Store);
        let accesses: Vec<Value> = plan.body.iter().copied().filter(is_access).collect();
        // Leaving out a load that nothing needs is fine, unless it is volatile.
        accesses.iter().all(|&access| function[access].is_plain_access()).then_some(())?;
        let accesses: Vec<Value> = accesses.into_iter().filter(|access| plan.widened.contains(access)).collect();
        let narrowest = accesses.iter().map(|&access| data_type(function, access).bits()).min()?;
        plan.lanes = (128 / narrowest.max(8)).max(4);
        plan.pays(function)?.then_some(())?;
        for (index, &later) in accesses.iter().enumerate() {
            accesses[..index].iter().try_for_each(|&earlier| plan.separate(function, aliasing, [earlier, later]))?;
        }
        (plan.tests.len() <= MOST_TESTS).then_some(plan)
    }

    /// Zero for a value from outside the loop.
    pub fn step(&self, value: Value) -> Option<i64> {
        self.linear_form(value).map(|linear| linear.step)
    }

    fn linear_form(&self, value: Value) -> Option<Linear> {
        self.linear
            .get(&value)
            .copied()
            .or_else(|| (!self.body.contains(&value)).then_some(Linear { step: 0, exact: NO_WRAP }))
    }

    fn as_linear(&self, function: &Function, count: &Count, value: Value) -> Option<Linear> {
        let instruction = Some(&function[value])
            .filter(|instruction| matches!(instruction.ty, Type::I32 | Type::I64 | Type::POINTER))?;
        let ([first, second, _], promised) = (instruction.slots, instruction.flags & NO_WRAP);
        let combine = |combine: fn(i64, i64) -> Option<i64>, promised: Flags| {
            let (left, right) = (self.linear_form(first)?, self.linear_form(second)?);
            Some((combine(left.step, right.step)?, promised & left.exact & right.exact))
        };
        let scale = |factor: i64| {
            let own = self.linear_form(first).filter(|_| factor > 0)?;
            Some((own.step.checked_mul(factor)?, own.exact & promised))
        };
        let extend = |needed: Flags| {
            Some((self.linear_form(first).filter(|own| own.exact.intersects(needed))?.step, Flags::NO_SIGNED_WRAP))
        };
        let (step, exact) = match instruction.opcode {
            Phi => {
                let counter = Induction::of(function, value, count.preheader)?;
                (
                    counter.step,
                    function[counter.next].flags & if counter.step > 0 { NO_WRAP } else { Flags::NO_SIGNED_WRAP },
                )
            }
            Add => combine(i64::checked_add, promised)?,
            Or if instruction.flags.contains(Flags::DISJOINT) => combine(i64::checked_add, NO_WRAP)?,
            PointerAdd => combine(i64::checked_add, Flags::empty())?,
            Subtract => combine(i64::checked_sub, promised)?,
            Multiply => scale(function.as_signed_constant(second)?)?,
            ShiftLeft => scale(1 << function.as_constant(second).filter(|&amount| amount < 16)?)?,
            SignExtend => extend(Flags::NO_SIGNED_WRAP)?,
            ZeroExtend if instruction.flags.contains(Flags::NON_NEGATIVE) => extend(NO_WRAP)?,
            ZeroExtend => extend(Flags::NO_UNSIGNED_WRAP)?,
            Truncate => (self.step(first)?, Flags::empty()),
            _ => return None,
        };
        (step.unsigned_abs() < 1 << 20).then_some(Linear { step, exact })
    }

    fn as_reduction(&self, function: &Function, count: &Count, phi: Value) -> Option<Reduction> {
        let next = function.phi_input(phi, count.block).filter(|next| self.body.contains(next))?;
        let opcode = function[next].opcode;
        let is_exact =
            matches!(opcode, Add | And | Or | Xor | MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned);
        let only_user = |value: Value| {
            let mut uses = function[count.block].instructions.iter().flat_map(|&user| {
                function.operands(user).iter().filter(move |&&operand| operand == value).map(move |_| user)
            });
            uses.next().filter(|_| uses.next().is_none())
        };
        let mut link = phi;
        while link != next {
            let may_reorder =
                |&user: &Value| is_exact || opcode == FloatAdd && function[user].flags.contains(Flags::REASSOCIATE);
            link = only_user(link).filter(|&user| function[user].opcode == opcode).filter(may_reorder)?;
        }
        (opcode != Phi && only_user(next) == Some(phi)).then_some(Reduction { phi, next, opcode })
    }

    /// There is no answer for an operation that SSE4.1 or NEON lacks.
    fn pays(&self, function: &Function) -> Option<bool> {
        let registers = |ty: Type| (ty.bits() * self.lanes).div_ceil(128);
        let mut cost = 3;
        for &value in &self.widened {
            let (instruction, ty) = (&function[value], data_type(function, value));
            let [first, second, _] = instruction.slots;
            let is_number =
                ty.is_integer() && matches!(ty.bits(), 8 | 16 | 32 | 64) || ty == Type::F32 || ty == Type::F64;
            (is_number && registers(ty) <= 4
                || ty == Type::I1
                    && self.step(value).is_none()
                    && matches!(instruction.opcode, Compare | FloatCompare))
            .then_some(())?;
            let (bits, input) =
                (ty.bits(), function.operands(value).first().map_or(ty, |&operand| function[operand].ty));
            cost += match instruction.opcode {
                _ if !self.body.contains(&value) => 0,
                _ if self.linear.contains_key(&value) => 2 + registers(ty),
                Phi => 0,
                Load | Store => match self.step(first)? {
                    0 if instruction.opcode == Load => 2,
                    step if step == ty.bytes().into() => registers(ty),
                    step if -step == ty.bytes().into() => 2 * registers(ty),
                    _ => return None,
                },
                Add | Subtract | And | Or | Xor | FloatAdd | FloatSubtract | FloatMultiply | FloatDivide
                | FloatNegate | MultiplyAdd => registers(ty),
                MathUnary if matches!(instruction.math(), Math::Absolute | Math::SquareRoot) => registers(ty),
                Multiply if matches!(bits, 16 | 32) => registers(ty) * bits / 16,
                ShiftLeft | ShiftRightLogical | ShiftRightArithmetic
                    if matches!(bits, 16 | 32) && function.as_constant(second).is_some() =>
                {
                    registers(ty)
                }
                MinimumSigned | MaximumSigned | MinimumUnsigned | MaximumUnsigned | Absolute if bits <= 32 => {
                    registers(ty)
                }
                AddSaturatingSigned | AddSaturatingUnsigned | SubtractSaturatingSigned | SubtractSaturatingUnsigned
                    if bits <= 16 =>
                {
                    registers(ty)
                }
                SignedToFloat | FloatToSigned if bits == 32 && input.bits() == 32 => registers(ty),
                Compare if input.bits() <= 32 => 2 * registers(input),
                FloatCompare => registers(input),
                Select
                    if matches!(function[first].opcode, Compare | FloatCompare)
                        && function[function[first].slots[0]].ty.bits() == bits =>
                {
                    3 * registers(ty)
                }
                ZeroExtend | SignExtend | Truncate if input.kind() == TypeKind::Integer && input != Type::I1 => {
                    4 * registers(ty).abs_diff(registers(input))
                }
                _ => return None,
            };
        }
        let scalar = self.widened.iter().filter(|&&value| {
            self.body.contains(&value) && !matches!(function[value].opcode, Phi | ZeroExtend | SignExtend | Truncate)
        });
        Some(4 * cost <= 3 * self.lanes * (scalar.count() as u32 + 1))
    }

    /// Side by side, the earlier access of a round overtakes the later one of the rounds before it.
    fn separate(&mut self, function: &Function, aliasing: &Aliasing, pair: [Value; 2]) -> Option<()> {
        let [mut earlier, mut later] = pair.map(|access| Location::of(function, access));
        let (step, size) =
            (self.step(function[pair[0]].slots[0])?, earlier.size.filter(|_| earlier.size == later.size));
        if pair.iter().all(|&access| function[access].opcode == Load) {
            return Some(());
        }
        if earlier.origin == later.origin && size.is_some() && step != 0 {
            let ahead = later.offset.wrapping_sub(earlier.offset).wrapping_mul(step.signum());
            return (!(1..step.abs() * i64::from(self.lanes)).contains(&ahead)).then_some(());
        }
        (earlier.size, later.size) = (None, None);
        self.tests.extend(aliasing.may_overlap(function, &earlier, &later).then_some(pair));
        Some(())
    }
}
