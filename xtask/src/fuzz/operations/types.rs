//! The types and constants of random functions, as LLVM's assembly spells them.

use std::fmt;

use fastrand::Rng;

use crate::fuzz::recipe::pick;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Integer(u32),
    Float(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub lane: Lane,
    /// None for a scalar.
    pub lanes: Option<u32>,
}

impl Type {
    pub const fn integer(bits: u32) -> Self {
        Self { lane: Lane::Integer(bits), lanes: None }
    }

    /// `oddness` 0 gives the scalars of C, 1 also integers of any width, 2 also usual vectors, and 3 any vector.
    pub fn random(random: &mut Rng, oddness: u32) -> Self {
        let is_vector = oddness >= 2 && random.u32(..3) != 0;
        let lane = match random.u32(..8) {
            0 | 1 => Lane::Float(pick(random, &[32, 64])),
            2 if is_vector && oddness == 3 => Lane::Integer(pick(random, &[1, 1, 3, 4, 12, 24, 33, 48])),
            2 | 3 if !is_vector && oddness >= 1 => Lane::Integer(random.u32(1..=64)),
            4 if !is_vector && oddness >= 1 => Lane::Integer(random.u32(65..=200)),
            5 if !is_vector && oddness >= 1 => Lane::Integer(pick(random, &[1, 128, 128, 192])),
            _ => Lane::Integer(pick(random, &[8, 16, 32, 32, 64, 64])),
        };
        let scalar = Self { lane, lanes: None };
        let lanes = if oddness == 3 {
            pick(random, &[1, 2, 3, 4, 5, 6, 7, 8, 12, 16])
        } else {
            (pick(random, &[64, 128, 128, 128, 256]) / scalar.bits()).max(2)
        };
        Self { lane, lanes: is_vector.then_some(lanes) }
    }

    /// The width of a lane.
    pub fn bits(self) -> u32 {
        let (Lane::Integer(bits) | Lane::Float(bits)) = self.lane;
        bits
    }

    pub fn total_bits(self) -> u32 {
        self.bits() * self.lanes.unwrap_or(1)
    }

    pub fn is_float(self) -> bool {
        matches!(self.lane, Lane::Float(_))
    }

    pub fn scalar(self) -> Self {
        Self { lanes: None, ..self }
    }

    /// The same shape, with integer lanes of another width.
    pub fn with_bits(self, bits: u32) -> Self {
        Self { lane: Lane::Integer(bits), ..self }
    }

    /// The narrowest type that holds this one and has no padding in memory.
    pub fn stored(self) -> Self {
        match (self.lane, self.lanes) {
            (Lane::Float(_), _) => self,
            (Lane::Integer(bits), None) => self.with_bits(bits.next_multiple_of(8)),
            (Lane::Integer(bits), Some(_)) => self.with_bits(bits.next_power_of_two().max(8)),
        }
    }

    /// A constant with `lane` in every lane.
    pub fn splat(self, lane: impl fmt::Display) -> String {
        let Some(count) = self.lanes else { return lane.to_string() };
        format!("<{}>", vec![format!("{} {lane}", self.scalar()); count as usize].join(", "))
    }

    /// A constant whose lanes are all alike or all made separately.
    pub fn constant(self, random: &mut Rng, mut lane: impl FnMut(&mut Rng) -> String) -> String {
        match self.lanes {
            Some(count) if random.bool() => {
                let lanes: Vec<_> = (0..count).map(|_| format!("{} {}", self.scalar(), lane(random))).collect();
                format!("<{}>", lanes.join(", "))
            }
            _ => self.splat(lane(random)),
        }
    }

    pub fn any_constant(self, random: &mut Rng) -> String {
        self.constant(random, |random| match self.lane {
            Lane::Integer(bits) => spell_integer(&awkward_bits(random, bits)),
            Lane::Float(_) => {
                let other = random.i32(..) as f32 / (1u32 << random.u32(..32)) as f32;
                let choices = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.1, 1e30, 1e-40, f32::INFINITY, other, other];
                spell_float(pick(random, &choices).into())
            }
        })
    }

    /// A constant with neither 0 nor -1 in any lane, which takes at least two bits.
    pub fn divisor(self, random: &mut Rng) -> String {
        self.constant(random, |random| {
            let mut bits = awkward_bits(random, self.bits());
            bits[0] ^= bits.iter().all(|&bit| bit == bits[0]);
            spell_integer(&bits)
        })
    }
}

pub fn spell_float(value: f64) -> String {
    format!("0x{:016X}", value.to_bits())
}

/// The bits of an integer that folding rules and encodings are likely to treat specially, lowest first.
fn awkward_bits(random: &mut Rng, width: u32) -> Vec<bool> {
    let (first, second) = (random.u32(..width), random.u32(..=width));
    let small = pick(random, &[0, 0, 1, 1, 2, 3, 5, 7, 9, 10, 24, 100, 255, 1000, 4095, 4096, 65535_u64]);
    let (kind, is_inverted) = (random.u32(..9), random.u32(..4) == 0);
    let bit = |index: u32| match kind {
        0 => index == first,
        1 => index == width - 1,
        2 => index < second,
        3 => (first..second).contains(&index),
        4 => random.bool(),
        _ => small.checked_shr(index).unwrap_or(0) & 1 == 1,
    };
    (0..width).map(bit).map(|bit| bit != is_inverted).collect()
}

fn spell_integer(bits: &[bool]) -> String {
    let number = |bits: &[bool]| bits.iter().rev().fold(0, |number, &bit| number << 1 | u128::from(bit));
    match bits.split_at_checked(128) {
        Some((low, high)) => format!("u0x{:x}{:032x}", number(high), number(low)),
        None => number(bits).to_string(),
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.lane) {
            (Some(count), _) => write!(formatter, "<{count} x {}>", self.scalar()),
            (None, Lane::Integer(bits)) => write!(formatter, "i{bits}"),
            (None, Lane::Float(bits)) => formatter.write_str(if bits == 32 { "float" } else { "double" }),
        }
    }
}
