//! NEON intrinsics that touch memory or take several registers, mostly in terms of portable instructions.

use super::Decoder;
use super::templates::Effect;
use super::values::Parts;
use crate::{OrDamaged, damaged};
use anyhow::Result;
use smallvec::smallvec;
use thinweld_ir::{Opcode, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrangement {
    /// One vector after the other.
    Whole,
    /// The lanes of the vectors alternate.
    Interleaved,
    /// One lane of each, which the last number names.
    Lane,
    /// One element for each, repeated in all its lanes.
    Repeated,
}

#[derive(Clone, Copy)]
pub enum Neon {
    Load(Arrangement, u32),
    Store(Arrangement),
    /// In a table of several registers. With `keeps`, an index beyond it leaves the byte of the first operand.
    LookUp {
        keeps: bool,
    },
    /// This intrinsic, with one lane of the second operand in all of its lanes.
    ByLane(&'static str),
}

impl Neon {
    pub fn named(name: &str) -> Option<Neon> {
        let whole = name.trim_end_matches('q').strip_suffix(".lane");
        if let Some(whole) =
            ["aarch64.neon.sqdmulh", "aarch64.neon.sqrdmulh"].into_iter().find(|&other| whole == Some(other))
        {
            return Some(Neon::ByLane(whole));
        }
        let name = name.strip_prefix("aarch64.neon.")?;
        let (stem, suffix) = name.split_once(['2', '3', '4'])?;
        let count = name[stem.len()..][..1].parse().ok()?;
        let arrangement = match (stem.get(2..)?, suffix) {
            ("l" | "x", "") if stem.starts_with("tb") => return Some(Neon::LookUp { keeps: stem == "tbx" }),
            ("1x", "") => Arrangement::Whole,
            ("", "") => Arrangement::Interleaved,
            ("", "lane") => Arrangement::Lane,
            ("", "r") => Arrangement::Repeated,
            _ => return None,
        };
        [("ld", Neon::Load(arrangement, count)), ("st", Neon::Store(arrangement))]
            .into_iter()
            .find(|entry| stem.starts_with(entry.0))
            .map(|entry| entry.1)
    }
}

impl Decoder<'_> {
    /// `ty` is the type of each result.
    pub(super) fn neon(&mut self, operation: Neon, arguments: &[Value], ty: Type) -> Result<Parts> {
        let (&last, leading) = arguments.split_last().or_damaged("an argument is missing")?;
        let ty = if ty == Type::VOID { self.function[arguments[0]].ty } else { ty };
        (ty.is_vector() && ty.element_bits() >= 8 && ty.bits() <= 128).or_damaged("the type is wrong")?;
        let (lanes, element) = (ty.lanes(), ty.element());
        let load = |this: &mut Self, ty: Type, index: u32| {
            let address = this.offset_address(last, index * ty.bytes());
            this.operation(Opcode::Load, ty, &[address])
        };
        let stored: Parts = match (operation, leading) {
            (Neon::LookUp { keeps }, [first, rest @ ..]) if rest.len() > usize::from(keeps) => {
                let operands = [self.pick_lanes(if keeps { rest } else { leading }, |lane| lane), last, *first];
                let name = if keeps { "aarch64.neon.tbx" } else { "aarch64.neon.tbl" };
                return Ok(smallvec![self.target_intrinsic(name, ty, &operands[..2 + usize::from(keeps)])]);
            }
            (Neon::ByLane(name), &[left, right]) => {
                let lane = self.function.as_constant(last).or_damaged("the lane is not constant")?;
                let repeated = self.shuffle(ty, [right; 2], |_| lane as u32);
                return Ok(smallvec![self.target_intrinsic(name, ty, &[left, repeated])]);
            }
            (Neon::Load(Arrangement::Lane, _) | Neon::Store(Arrangement::Lane), [vectors @ .., lane]) => {
                return self.access_lanes(matches!(operation, Neon::Load(..)), vectors, *lane, last);
            }
            (Neon::Load(Arrangement::Repeated, count), []) => {
                let repeat = |index: u32| {
                    let operands =
                        [self.function.undefined(ty), load(self, element, index), self.function.constant(Type::I32, 0)];
                    let first = self.operation(Opcode::InsertLane, ty, &operands);
                    self.shuffle(ty, [first; 2], |_| 0)
                };
                return Ok((0..count).map(repeat).collect());
            }
            (Neon::Load(Arrangement::Interleaved, count), []) => {
                let whole = load(self, ty.vector(count * lanes), 0);
                return Ok((0..count).map(|index| self.shuffle(ty, [whole; 2], |lane| lane * count + index)).collect());
            }
            (Neon::Load(_, count), []) => return Ok((0..count).map(|index| load(self, ty, index)).collect()),
            (Neon::Store(Arrangement::Whole), vectors) => vectors.into(),
            (Neon::Store(_), vectors @ [_, _, ..]) => {
                let count = vectors.len() as u32;
                smallvec![self.pick_lanes(vectors, |position| position % count * lanes + position / count)]
            }
            _ => return Err(damaged("the arguments are wrong")),
        };
        for (value, index) in stored.into_iter().zip(0..) {
            let address = self.offset_address(last, index * self.function[value].ty.bytes());
            self.operation(Opcode::Store, Type::VOID, &[address, value]);
        }
        Ok(Parts::new())
    }

    /// Loads or stores one lane of each vector. The instruction needs a run of registers, which is fixed here.
    fn access_lanes(&mut self, is_load: bool, vectors: &[Value], lane: Value, address: Value) -> Result<Parts> {
        let (ty, count) = (self.function[*vectors.first().or_damaged("an argument is missing")?].ty, vectors.len());
        let lane = self.function.as_constant(lane).or_damaged("the lane is not constant")?;
        let (first, letter) = (
            if is_load { 16 } else { 20 },
            ["b", "h", "s", "d"].get(ty.element().bytes().ilog2() as usize).or_damaged("the type is wrong")?,
        );
        let (verb, position) = if is_load { ("ld", 2 * count) } else { ("st", count) };
        let text =
            format!("{verb}{count} {{v{first}.{letter}-v{}.{letter}}}[{lane}], [${position}]", first + count - 1);
        let registers =
            |role: &str| (first..first + count).map(|number| format!("{role}{{v{number}}},")).collect::<String>();
        let constraints = if is_load { registers("=") } else { String::new() } + &registers("") + "r";
        let lanes = ty.with_element(Type::integer(ty.element_bits()));
        let arguments: Parts = vectors.iter().map(|&vector| self.reinterpret(vector, lanes)).chain([address]).collect();
        let (effect, results) = if is_load { (Effect::Reads, vec![lanes; count]) } else { (Effect::Any, Vec::new()) };
        let loaded = self.inline_assembly([&text, &constraints], effect, &arguments, &results);
        Ok(loaded.into_iter().map(|vector| self.reinterpret(vector, ty)).collect())
    }

    pub(super) fn offset_address(&mut self, pointer: Value, offset: u32) -> Value {
        if offset == 0 {
            return pointer;
        }
        let offset = self.function.constant(Type::I64, offset.into());
        self.operation(Opcode::PointerAdd, Type::POINTER, &[pointer, offset])
    }

    /// One vector with as many lanes as two to four have together. `source` numbers theirs through.
    fn pick_lanes(&mut self, vectors: &[Value], source: impl Fn(u32) -> u32) -> Value {
        let ty = self.function[vectors[0]].ty;
        let mut sides = [vectors[0], vectors[1]];
        if let [_, _, third, ..] = *vectors {
            sides = [sides, [third, vectors[vectors.len() - 1]]]
                .map(|pair| self.shuffle(ty.vector(2 * ty.lanes()), pair, |lane| lane));
        }
        self.shuffle(ty.vector(vectors.len() as u32 * ty.lanes()), sides, source)
    }
}
