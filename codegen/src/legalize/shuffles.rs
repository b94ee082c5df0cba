//! Shuffles of any shape go register by register.

use super::long_vectors::{halves_of, is_halved, register_for};
use super::{Legalizer, Parts};
use smallvec::SmallVec;
use thinweld_ir::{Instruction, Opcode, Type, Value};

/// A vector and one of its lanes, unless any will do.
pub type Pick = Option<(Value, u32)>;

pub fn distinct_inputs(picks: &[Pick]) -> Parts {
    let mut inputs = Parts::new();
    picks.iter().flatten().for_each(|&(input, _)| inputs.extend((!inputs.contains(&input)).then_some(input)));
    inputs
}

impl Legalizer<'_> {
    /// Of two registers, whose lanes `source` numbers through.
    pub(super) fn shuffle(&mut self, first: Value, second: Value, source: impl Fn(u32) -> Option<u32>) -> Value {
        let (ty, count) = (self.ty(first), 128 / self.ty(first).element_bits());
        if (0..count).all(|lane| source(lane).is_none_or(|taken| taken == lane)) {
            return first;
        }
        let lanes: Vec<u8> = (0..count).flat_map(|lane| source(lane).unwrap_or(u32::MAX).to_le_bytes()).collect();
        let lanes = self.function.constant_from_bytes(Type::I32.vector(count), &lanes);
        self.emit_once(Instruction::new(Opcode::Shuffle, ty, &[first, second, lanes]))
    }

    /// For a move of lanes that the target has.
    pub(super) fn emit_once(&mut self, instruction: Instruction) -> Value {
        *self.shuffles.entry(instruction).or_insert_with(|| {
            self.code.push(self.function.create(instruction));
            self.code[self.code.len() - 1]
        })
    }

    /// The lanes that a `Shuffle` takes.
    pub(super) fn picks(&self, shuffle: &Instruction) -> Vec<Pick> {
        let count = self.ty(shuffle.slots[0]).lanes();
        let lanes = self.function.wide_bytes(shuffle.slots[2]).unwrap_or_default().as_chunks().0.iter();
        let pick = |lane: u32| Some((*shuffle.slots[..2].get((lane / count) as usize)?, lane % count));
        lanes.map(|&lane| pick(u32::from_le_bytes(lane))).collect()
    }

    pub(super) fn permute(&mut self, ty: Type, pick: impl Fn(u32) -> Pick) -> Value {
        self.gather(ty, &(0..ty.lanes()).map(pick).collect::<Vec<_>>())
    }

    pub(super) fn gather(&mut self, ty: Type, picks: &[Pick]) -> Value {
        if let Some(whole) = self.shuffle_within_halves(ty, picks) {
            return whole;
        }
        if is_halved(ty) {
            let [low, high] = halves_of(ty);
            let (early, late) = picks.split_at(low.lanes() as usize);
            let halves = [self.gather(low, early), self.gather(high, late)];
            return self.join(ty, halves);
        }
        let Some(register) = register_for(ty) else {
            let lane = |pick: &Pick| match *pick {
                Some((source, lane)) => self.lane(source, lane),
                None => self.function.undefined(ty.element()),
            };
            let lanes: Parts = picks.iter().map(lane).collect();
            return self.build_vector(ty, &lanes);
        };
        let mut located: SmallVec<[Pick; 16]> = picks.iter().map(|&pick| self.locate(pick)).collect();
        // A repeated lane fills the spare ones too, so that either half of the register will do.
        let is_repeated = located.len() > 1 && located.iter().all(|&pick| pick == located[0]);
        located.resize(register.lanes() as usize, located[0].filter(|_| is_repeated));
        let whole = self.fill_register(register, &located);
        self.shorten(whole, ty)
    }

    /// An extended scalar in every lane becomes an extension of lanes, which a widening instruction can take over.
    pub(super) fn repeat_before_extending(&mut self, ty: Type, picks: &[Pick]) -> Option<Value> {
        let (vector, lane) = picks[0].filter(|_| is_halved(ty) && picks.iter().all(|&pick| pick == picks[0]))?;
        let scalar = self.lane(vector, lane);
        let extension = Some(self.function[scalar])
            .filter(|scalar| matches!(scalar.opcode, Opcode::ZeroExtend | Opcode::SignExtend))?;
        let narrow = Some(self.ty(extension.slots[0])).filter(|narrow| 2 * narrow.bits() == ty.element_bits())?;
        let repeated = self.build_vector(ty.with_element(narrow), &vec![extension.slots[0]; picks.len()]);
        Some(self.cast(extension.opcode, repeated, ty))
    }

    /// The same lane, in the register that holds it.
    fn locate(&mut self, pick: Pick) -> Pick {
        let (mut vector, mut lane) = pick?;
        while is_halved(self.ty(vector)) {
            let (half, place) = self.half_with(vector, lane);
            (vector, lane) = (self.halves(vector)[half], place);
        }
        Some((self.pad(vector), lane)).filter(|pick| self.function[pick.0].opcode != Opcode::Undefined)
    }

    fn fill_register(&mut self, ty: Type, picks: &[Pick]) -> Value {
        let (inputs, count) = (distinct_inputs(picks), ty.lanes());
        let Some(&first) = inputs.first() else { return self.function.undefined(ty) };
        if inputs.iter().all(|&input| self.function.wide_bytes(input).is_some()) {
            let lanes: Parts = picks
                .iter()
                .map(|pick| pick.unwrap_or((first, 0)))
                .map(|(input, lane)| self.lane(input, lane))
                .collect();
            return self.build_vector(ty, &lanes);
        }
        if let Some(whole) = inputs[..].try_into().ok().and_then(|inputs| self.join_packs(inputs, picks)) {
            return whole;
        }
        if let Some(whole) = inputs[..].try_into().ok().and_then(|inputs| self.transpose(inputs, picks)) {
            return whole;
        }
        // The first step takes from two registers, and each later one keeps what is in place and adds one more.
        (1..inputs.len().max(2)).fold(first, |whole, step| {
            let next = inputs.get(step).copied().unwrap_or(first);
            self.shuffle(whole, next, |lane| match picks[lane as usize]? {
                (input, place) if input == first && step == 1 => Some(place),
                (input, place) if input == next => Some(count + place),
                (input, _) => inputs[..step].contains(&input).then_some(lane),
            })
        })
    }

    /// One `Pack` in place of two that are laid end to end.
    fn join_packs(&mut self, inputs: [Value; 2], picks: &[Pick]) -> Option<Value> {
        let (count, packs) = (picks.len() as u32 / 2, inputs.map(|input| self.function[input]));
        let is_joining =
            picks.iter().zip(0..).all(|(&pick, lane)| pick == Some((inputs[(lane / count) as usize], lane % count)));
        (is_joining && packs.iter().all(|pack| pack.opcode == Opcode::Pack))
            .then(|| self.emit(Instruction::new(Opcode::Pack, packs[0].ty, &packs.map(|pack| pack.slots[0]))))
    }

    /// Interleaves four registers, or takes every fourth lane of them, in two rounds of which the first is shared.
    fn transpose(&mut self, inputs: [Value; 4], picks: &[Pick]) -> Option<Value> {
        let ([a, b, c, d], count, (_, start)) = (inputs, picks.len() as u32, picks[0]?);
        let follows = |source: &dyn Fn(u32) -> (u32, u32)| {
            picks.iter().zip(0..).all(|(&pick, lane)| pick == Some((inputs[source(lane).0 as usize], source(lane).1)))
        };
        let zip = |half: u32| move |lane: u32| Some(half * count / 2 + lane / 2 + lane % 2 * count);
        let unzip = |half: u32| move |lane: u32| Some(2 * lane + half);
        if start % (count / 4) == 0 && follows(&|lane| (lane % 4, start + lane / 4)) {
            let quarter = start / (count / 4);
            let [even, odd] = [(a, c), (b, d)].map(|(left, right)| self.shuffle(left, right, zip(quarter / 2)));
            return Some(self.shuffle(even, odd, zip(quarter % 2)));
        }
        (start < 4 && follows(&|lane| ((4 * lane + start) / count, (4 * lane + start) % count))).then(|| {
            let [low, high] = [(a, b), (c, d)].map(|(left, right)| self.shuffle(left, right, unzip(start % 2)));
            self.shuffle(low, high, unzip(start / 2))
        })
    }
}
