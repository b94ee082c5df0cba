//! Runs a function, with every choice that `freeze` could make.

use thinweld_ir::Opcode::*;
use thinweld_ir::{Block, Flags, Function, Type, Value};

use crate::operations::{Possible, apply, division_traps, ones, wrapping};

/// The stack slot and the constant lie at these addresses, and both have this size.
const SLOT: u128 = 0x1000;
const TABLE: u128 = 0x2000;
pub const OBJECT_SIZE: usize = 24;
/// The constant starts with this, and goes on with zeros.
pub const TABLE_TEXT: &str = "Refines, always";

/// The widest type whose values are all tried.
pub const NARROW: u32 = 4;
const MOST_POSSIBILITIES: usize = 300;
const MOST_RUNS: usize = 64;

pub enum Stop {
    Undefined,
    /// There are too many possibilities to try, or memory would have to hold an indefinite value.
    TooOpen,
}

struct Run<'a> {
    function: &'a Function,
    values: Vec<Possible>,
    slot: [u8; OBJECT_SIZE],
    /// For each choice so far, the option taken and how many there are.
    choices: &'a mut Vec<(usize, usize)>,
    choices_made: usize,
}

/// The results of each way that the function can run.
pub fn behaviours(function: &Function, arguments: &[Possible]) -> Result<Vec<Vec<Possible>>, Stop> {
    let (mut choices, mut all) = (Vec::new(), Vec::new());
    while all.len() < MOST_RUNS {
        let mut values = arguments.to_vec();
        values.resize(function.values.len(), Possible::Poison);
        all.push(Run { function, values, slot: [0; _], choices: &mut choices, choices_made: 0 }.results()?);
        while choices.pop_if(|(taken, count)| *taken + 1 == *count).is_some() {}
        let Some((taken, _)) = choices.last_mut() else { return Ok(all) };
        *taken += 1;
    }
    Err(Stop::TooOpen)
}

fn every_value(ty: Type) -> Result<Possible, Stop> {
    (ty.bits() <= NARROW).then(|| Possible::Among((0..=ones(ty.bits())).collect())).ok_or(Stop::TooOpen)
}

fn from_bytes(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

impl Run<'_> {
    fn get(&self, value: Value) -> Result<Possible, Stop> {
        let instruction = &self.function[value];
        Ok(Possible::only(match instruction.opcode {
            Constant => instruction.immediate().into(),
            WideConstant => from_bytes(self.function.wide_bytes(value).unwrap()),
            StackSlot => SLOT,
            Symbol => TABLE.wrapping_add_signed(self.function.as_symbol(value).unwrap().1.into()) & ones(64),
            Undefined => return every_value(instruction.ty),
            _ => return Ok(self.values[value.as_u32() as usize].clone()),
        }))
    }

    /// A value that may be neither poison nor indefinite.
    fn definite(&self, value: Value) -> Result<u128, Stop> {
        match self.get(value)? {
            Possible::Among(bits) if bits.len() == 1 => Ok(bits[0]),
            _ => Err(Stop::Undefined),
        }
    }

    fn results(mut self) -> Result<Vec<Possible>, Stop> {
        let (function, mut block) = (self.function, Block::ENTRY);
        for _ in 0..1000 {
            let (&last, body) = function[block].instructions.split_last().unwrap();
            for &value in body.iter().filter(|&&value| function[value].opcode != Phi) {
                self.values[value.as_u32() as usize] = self.execute(value)?;
            }
            let selector = function[last].slots[0];
            let edge = match function[last].opcode {
                Return => return function.operands(last).iter().map(|&result| self.get(result)).collect(),
                Jump => 0,
                Branch => usize::from(self.definite(selector)? == 0),
                Switch => {
                    let selector = self.definite(selector)? as u64;
                    function.switch_cases(last).iter().position(|&case| case == selector).map_or(0, |index| index + 1)
                }
                _ => return Err(Stop::Undefined),
            };
            let next = function[block].successors[edge].target;
            let input = |phi: Value| Ok((phi, self.get(function.phi_input(phi, block).unwrap())?));
            for (phi, input) in function.phis(next).map(input).collect::<Result<Vec<_>, _>>()? {
                self.values[phi.as_u32() as usize] = input;
            }
            block = next;
        }
        Err(Stop::Undefined)
    }

    fn choose(&mut self, count: usize) -> usize {
        if self.choices_made == self.choices.len() {
            self.choices.push((0, count));
        }
        self.choices_made += 1;
        self.choices[self.choices_made - 1].0
    }

    fn read(&self, address: u128, size: usize) -> Result<Vec<u8>, Stop> {
        let byte = |address: u128| match (address & !0xff, (address & 0xff) as usize) {
            (SLOT, offset @ ..OBJECT_SIZE) => Ok(self.slot[offset]),
            (TABLE, offset @ ..OBJECT_SIZE) => Ok(TABLE_TEXT.as_bytes().get(offset).copied().unwrap_or(0)),
            _ => Err(Stop::Undefined),
        };
        (address..address + size as u128).map(byte).collect()
    }

    fn write(&mut self, address: u128, bytes: &[u8]) -> Result<(), Stop> {
        let offset = address.checked_sub(SLOT).filter(|&offset| offset < 0x100).ok_or(Stop::Undefined)? as usize;
        self.slot.get_mut(offset..offset + bytes.len()).ok_or(Stop::Undefined)?.copy_from_slice(bytes);
        Ok(())
    }

    fn execute(&mut self, value: Value) -> Result<Possible, Stop> {
        let instruction = self.function[value];
        let [first, second, third] = instruction.slots;
        let stored = || self.definite(second).map_err(|_| Stop::TooOpen);
        match instruction.opcode {
            // Its members are computed where they are taken out.
            WithOverflow => {}
            Assume => (self.definite(first)? == 1).then_some(()).ok_or(Stop::Undefined)?,
            Load => {
                return Ok(Possible::only(from_bytes(
                    &self.read(self.definite(first)?, instruction.ty.bytes() as usize)?,
                )));
            }
            Store => self
                .write(self.definite(first)?, &stored()?.to_le_bytes()[..self.function[second].ty.bytes() as usize])?,
            MemorySet => self.write(self.definite(first)?, &vec![stored()? as u8; self.definite(third)? as usize])?,
            MemoryMove => {
                self.write(self.definite(first)?, &self.read(self.definite(second)?, self.definite(third)? as usize)?)?
            }
            // Of `strlen`.
            Call => {
                let (start, mut length) = (self.definite(self.function.operands(value)[1])?, 0);
                while self.read(start + length, 1)? != [0] {
                    length += 1;
                }
                return Ok(Possible::only(length));
            }
            Freeze => {
                let options = match self.get(first)? {
                    Possible::Poison => every_value(instruction.ty)?,
                    options => options,
                };
                let Possible::Among(options) = options else { unreachable!() };
                return Ok(Possible::only(options[self.choose(options.len())]));
            }
            // Poison in the arm that is not chosen does no harm.
            Select => {
                let Possible::Among(conditions) = self.get(first)? else { return Ok(Possible::Poison) };
                let arm = |condition: Option<&u128>| self.get(if condition == Some(&1) { second } else { third });
                return Ok(arm(conditions.first())?.either(arm(conditions.last())?));
            }
            _ => return self.compute(value),
        }
        Ok(Possible::Poison)
    }

    /// Applies a pure operation to every combination of what its operands may be.
    fn compute(&self, value: Value) -> Result<Possible, Stop> {
        let instruction = &self.function[value];
        let source = if instruction.opcode == Project { instruction.slots[0] } else { value };
        let operands = self.function.operands(source);
        let from = self.function[operands[0]].ty;
        let mut combinations = vec![[0; 3]];
        let mut has_poison = false;
        for (index, &operand) in operands.iter().enumerate() {
            let options = match self.get(operand)? {
                Possible::Among(options) => options,
                Possible::Poison if index == 1 && instruction.opcode.is_division() => return Err(Stop::Undefined),
                Possible::Poison => {
                    has_poison = true;
                    // The dividend that traps most often.
                    [1 << (from.bits() - 1)].into()
                }
            };
            let with = |mut combination: [u128; 3], option: u128| {
                combination[index] = option;
                combination
            };
            combinations =
                combinations.iter().flat_map(|&old| options.iter().map(move |&option| with(old, option))).collect();
        }
        if instruction.opcode.is_division()
            && combinations.iter().any(|&[left, right, _]| division_traps(instruction, left, right))
        {
            return Err(Stop::Undefined);
        }
        if has_poison {
            return Ok(Possible::Poison);
        }
        if combinations.len() > MOST_POSSIBILITIES {
            return Err(Stop::TooOpen);
        }
        let result = |operands @ [left, right, _]: [u128; 3]| match instruction.opcode {
            Project => {
                let (sign, operation) = self.function[source].overflow().name().split_at(1);
                let (result, unsigned_wrap, signed_wrap) = wrapping(operation, left, right, from.bits());
                let wraps = if sign == "s" { signed_wrap } else { unsigned_wrap };
                Possible::only([result, wraps.into()][instruction.detail as usize])
            }
            PointerAdd if instruction.flags.contains(Flags::IN_BOUNDS) && right != 0 && !is_in_bounds(left, right) => {
                Possible::Poison
            }
            _ => apply(instruction, from, operands),
        };
        Ok(combinations.into_iter().map(result).reduce(Possible::either).unwrap())
    }
}

fn is_in_bounds(base: u128, offset: u128) -> bool {
    let is_inside = |start: u128, address: u128| (start..=start + OBJECT_SIZE as u128).contains(&address);
    [SLOT, TABLE].into_iter().any(|start| is_inside(start, base) && is_inside(start, (base + offset) & ones(64)))
}
