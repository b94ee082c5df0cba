//! Recognises the shuffles of 128 bits that processors have single instructions for.

use thinweld_ir::{Function, Value};

/// Per byte of the result, an input and one of its bytes, unless any will do.
pub struct Permutation(pub [Option<(Value, u8)>; 16]);

impl Permutation {
    pub fn of(function: &Function, shuffle: Value) -> Permutation {
        let (instruction, size) = (&function[shuffle], function[shuffle].ty.element().bytes() as usize);
        let lanes = function.wide_bytes(instruction.slots[2]).unwrap_or_default();
        Permutation(std::array::from_fn(|index| {
            let byte = usize::from(*lanes.get(index / size * 4)?) * size + index % size;
            Some((*instruction.slots[..2].get(byte / 16)?, byte as u8 % 16))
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

    /// The input whose high half becomes the low one, whatever happens to the rest.
    pub fn low_half_from_high(mut self) -> Option<Value> {
        self.0[8..].fill(None);
        Some(self.operands_for(8, |_| 1)?[0])
    }

    /// For a look-up in one input: the byte to take, or `other`.
    pub fn indices(&self, input: Value, other: u8) -> [u8; 16] {
        self.0.map(|wanted| wanted.filter(|wanted| wanted.0 == input).map_or(other, |wanted| wanted.1))
    }
}
