//! Recognises the shuffles of 128 bits that processors have single instructions for.

use super::{Selection, uncast};
use thinweld_ir::{Function, Opcode, Value};

/// Per byte of the result, an input and one of its bytes, unless any will do.
#[derive(Clone, Copy)]
pub struct Permutation(pub [Option<(Value, u8)>; 16]);

impl Permutation {
    pub fn of(function: &Function, shuffle: Value) -> Permutation {
        let (instruction, size) = (&function[shuffle], function[shuffle].ty.element().bytes() as usize);
        let lanes = function.wide_bytes(instruction.slots[2]).unwrap_or_default();
        Permutation(std::array::from_fn(|index| {
            let byte = usize::from(*lanes.get(index / size * 4)?) * size + index % size;
            let input = uncast(function, *instruction.slots[..2].get(byte / 16)?);
            (function[input].opcode != Opcode::Undefined).then_some((input, byte as u8 % 16))
        }))
    }

    /// The inputs that it takes anything from.
    pub fn inputs(&self) -> impl Iterator<Item = Value> + use<> {
        let first = self.0.iter().flatten().next().map(|byte| byte.0);
        first.into_iter().chain(self.0.iter().flatten().map(|byte| byte.0).find(|&input| Some(input) != first))
    }

    /// The operands, which may be one value, with which an instruction does this. `source` numbers their lanes through.
    pub fn operands_for(&self, size: u8, source: impl Fn(u8) -> u8) -> Option<[Value; 2]> {
        let mut operands = [None; 2];
        for (index, (input, byte)) in (0..).zip(self.0).filter_map(|(index, wanted)| Some((index, wanted?))) {
            let given = source(index / size) * size + index % size;
            (given % 16 == byte && *operands.get_mut(usize::from(given / 16))?.get_or_insert(input) == input)
                .then_some(())?;
        }
        let any = operands[0].or(operands[1])?;
        Some(operands.map(|operand| operand.unwrap_or(any)))
    }

    /// Where in its input a lane of the result probably comes from.
    pub fn lane(&self, size: u8, index: u8) -> u8 {
        self.0[usize::from(index * size)..][..size.into()].iter().flatten().next().map_or(0, |byte| byte.1 / size)
    }

    /// Takes lanes in turn from the low halves, or the high ones: the lanes' size, which halves, and the operands.
    pub fn as_interleaving(&self) -> Option<(u8, bool, [Value; 2])> {
        [8, 4, 2, 1].into_iter().flat_map(|size| [(size, false), (size, true)]).find_map(|(size, is_high)| {
            let count = 16 / size;
            Some((
                size,
                is_high,
                self.operands_for(size, |lane| u8::from(is_high) * count / 2 + lane / 2 + lane % 2 * count)?,
            ))
        })
    }

    /// Sixteen bytes from an offset into the operands laid end to end.
    pub fn as_window(&self) -> Option<(u8, [Value; 2])> {
        let (index, (_, byte)) = (0..).zip(self.0).find_map(|(index, wanted)| Some((index, wanted?)))?;
        let start = byte.wrapping_sub(index) % 16;
        Some((start, self.operands_for(1, |lane| start + lane)?))
    }

    /// The input and the lane of it that go to every lane.
    pub fn as_repeated(&self, size: u8) -> Option<(Value, u8)> {
        let lane = self.0.iter().flatten().next()?.1 / size;
        Some((self.operands_for(size, |_| lane)?[0], lane))
    }

    /// The input that gives the low half, whatever happens to the rest, and whether that is its high half.
    pub fn low_half(mut self) -> Option<(Value, bool)> {
        self.0[8..].fill(None);
        self.as_repeated(8).map(|(input, half)| (input, half == 1))
    }

    /// An input that stays as it is but for one lane: that input, the lane, and the input and lane that replace it.
    pub fn as_insertion(&self, size: u8) -> Option<(Value, u8, Value, u8)> {
        self.inputs().find_map(|kept| {
            let lane =
                (0..).zip(self.0).find(|&(index, wanted)| wanted.is_some_and(|wanted| wanted != (kept, index)))?.0
                    / size;
            let from = self.lane(size, lane);
            let [kept, other] =
                self.operands_for(size, |place| if place == lane { 16 / size + from } else { place })?;
            Some((kept, lane, other, from))
        })
    }

    /// Whether every byte that comes from the input stays in its place.
    pub fn keeps(&self, input: Value) -> bool {
        (0..).zip(self.0).all(|(index, wanted)| wanted.is_none_or(|wanted| wanted.0 != input || wanted.1 == index))
    }

    /// For a look-up in one input: the byte to take, or `other`.
    pub fn indices(&self, input: Value, other: u8) -> [u8; 16] {
        self.0.map(|wanted| wanted.filter(|wanted| wanted.0 == input).map_or(other, |wanted| wanted.1))
    }
}

impl<Operation: Copy> Selection<'_, Operation> {
    /// What a shuffle does together with those before it that it can take over, if that needs no more inputs.
    pub fn whole_permutation(&self, shuffle: Value) -> Permutation {
        let mut whole = Permutation::of(self.function, shuffle);
        for _ in 0..3 {
            let count = whole.inputs().count();
            for input in
                whole.inputs().filter(|&input| self.function[input].opcode == Opcode::Shuffle && self.is_nearby(input))
            {
                let inner = Permutation::of(self.function, input);
                let moves_halves = inner.operands_for(8, |half| 2 * half + inner.lane(8, half)).is_some();
                let joined = Permutation(whole.0.map(|wanted| {
                    wanted.and_then(|(from, byte)| if from == input { inner.0[usize::from(byte)] } else { wanted })
                }));
                let inputs: smallvec::SmallVec<[Value; 2]> = joined.inputs().take(count).collect();
                if (moves_halves || count == 1) && joined.0.iter().flatten().all(|wanted| inputs.contains(&wanted.0)) {
                    whole = joined;
                }
            }
        }
        whole
    }
}
