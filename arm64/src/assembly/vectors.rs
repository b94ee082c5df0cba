//! The items for floats and vectors.

use super::Form;
use super::items::{Attempt, register_number};
use thinweld_codegen::assembly::arguments;

/// In the order of their sizes.
const LETTERS: &str = "bhsdq";

fn size_of(letter: &str) -> Option<u32> {
    LETTERS.find(letter).filter(|_| letter.len() == 1).map(|size| size as u32)
}

/// The size of a lane, and the bytes of them all. Those are zero if the text has no count.
type Shape = (u32, u32);

fn shape_of(arrangement: &str) -> Option<Shape> {
    let (count, letter) = arrangement.split_at_checked(arrangement.len().checked_sub(1)?)?;
    let count = if count.is_empty() { 0 } else { count.parse::<u8>().ok()? };
    size_of(letter).map(|size| (size, u32::from(count) << size))
}

fn agree<T: PartialEq + Copy>(known: &mut Option<T>, found: T) -> Option<()> {
    (*known.get_or_insert(found) == found).then_some(())
}

/// The eight bits that stand for a float, if any do.
fn small_float(text: &str) -> Option<u32> {
    let number: f64 = text.trim_start_matches('#').parse().ok()?;
    let value = |bits: u32| f64::from(16 + (bits & 15)) * 2_f64.powi(((bits >> 4 & 7) ^ 4) as i32 - 7);
    (0..128).find(|&bits| value(bits) == number.abs()).map(|bits| bits | u32::from(number < 0.0) << 7)
}

/// Where the eight bits of a vector's constant go.
fn spread(octet: u32) -> u32 {
    (octet >> 5) << 16 | (octet & 31) << 5
}

impl Attempt<'_> {
    /// The number and the shape of `v1.4s`. In Apple's syntax only the first vector has a shape.
    fn vector(&mut self, text: &str) -> Option<(u32, Option<Shape>)> {
        let text = text.trim().to_ascii_lowercase();
        let (name, own) = text.split_once('.').unwrap_or((&text, ""));
        let number = register_number(name.strip_prefix('v')?)?;
        let arrangement = if own.is_empty() { std::mem::take(&mut self.arrangement) } else { own };
        if arrangement.is_empty() {
            self.is_apple_syntax.then_some((number, None))
        } else {
            Some((number, Some(shape_of(arrangement)?)))
        }
    }

    /// Splits `[index]` off the end.
    fn indexed<'t>(&mut self, text: &'t str) -> Option<(&'t str, u32)> {
        let (before, index) = text.strip_suffix(']')?.rsplit_once('[')?;
        Some((before.trim_end(), self.value_of(index)?.constant()?.try_into().ok()?))
    }

    /// The first register of a list, the count and the shape.
    fn list(&mut self, text: &str) -> Option<(u32, u32, Option<Shape>)> {
        let inside = text.strip_prefix('{')?.strip_suffix('}')?;
        let names = inside.split_once('-').map_or_else(|| arguments(inside), |(first, last)| vec![first, last]);
        let all = names.into_iter().map(|name| self.vector(name)).collect::<Option<Vec<_>>>()?;
        let (&(first, shape), last) = (all.first()?, all.last()?.0);
        let count = last.wrapping_sub(first) % 32 + 1;
        let is_run = inside.contains('-') || all.iter().zip(first..).all(|(own, expected)| own.0 == expected % 32);
        (is_run && count <= 4 && all.iter().all(|own| own.1.is_none() || own.1 == shape))
            .then_some((first, count, shape))
    }

    /// Notes what a vector with lanes `2^growth` times the usual size says about the instruction.
    fn note(&mut self, shape: Option<Shape>, growth: u32, is_long: bool) -> Option<()> {
        let Some((size, bytes)) = shape else { return Some(()) };
        agree(&mut self.size, size.checked_sub(growth)?)?;
        match bytes {
            16 if is_long => Some(()),
            8 | 16 if !is_long => agree(&mut self.is_whole, bytes == 16),
            _ => None,
        }
    }

    /// The register and the index of one lane, whose size is noted.
    fn lane(&mut self, text: &str) -> Option<(u32, u32, u32)> {
        let (name, index) = self.indexed(text)?;
        let (number, shape) = self.vector(name)?;
        shape.map_or(Some(()), |shape| agree(&mut self.size, shape.0))?;
        self.size.filter(|size| index < 16 >> size).map(|size| (number, index, size))
    }

    pub fn vector_register(&mut self, kind: &str) -> Option<u32> {
        let text = self.next()?;
        let scalar = || {
            let (letter, digits) = text.split_at_checked(1)?;
            Some((register_number(digits)?, size_of(&letter.to_ascii_lowercase())?))
        };
        match kind {
            "F" => {
                let (number, size) = scalar()?;
                self.word |= [None, Some(3), Some(0), Some(1), None][size as usize]? << 22;
                agree(&mut self.size, size).map(|()| number)
            }
            "S" | "K" => {
                let (number, size) = scalar()?;
                agree(&mut self.size, size.checked_sub(u32::from(kind == "K"))?).map(|()| number)
            }
            "b" | "h" | "s" | "d" | "q" => scalar().filter(|found| Some(found.1) == size_of(kind)).map(|found| found.0),
            "V" | "L" | "D" => {
                let (number, shape) = self.vector(text)?;
                self.note(shape, u32::from(kind != "V"), kind == "L").map(|()| number)
            }
            "E" => {
                let (number, index, size) = self.lane(text)?;
                let bits = index << size >> 1;
                self.word |= (bits >> 2) << 11 | (bits & 3) << 20;
                (size > 1 || number < 16).then_some(number)
            }
            "I" | "J" => {
                let (number, index, size) = self.lane(text)?;
                self.word |= if kind == "I" { (2 * index + 1) << size << 16 } else { index << size << 11 };
                Some(number)
            }
            "upper" => self.lane(text).filter(|&(_, index, size)| (index, size) == (1, 3)).map(|found| found.0),
            "quartet" => {
                let (name, index) = self.indexed(text).filter(|found| found.1 < 4)?;
                self.word |= (index >> 1) << 11 | (index & 1) << 21;
                self.vector(name).filter(|found| found.1.is_none_or(|shape| shape == (0, 4))).map(|found| found.0)
            }
            _ if kind.starts_with('{') => {
                let (first, count, shape) = self.list(text).filter(|found| kind[1..2] == found.1.to_string())?;
                self.note(shape, 0, false)?;
                let is_repeated = self.word & 1 << 24 != 0;
                self.list_bytes = count * if is_repeated { 1 << shape?.0 } else { shape?.1 };
                Some(first)
            }
            _ if kind.starts_with('[') => {
                let (list, index) = self.indexed(text)?;
                let (first, count, shape) = self.list(list).filter(|found| kind[1..2] == found.1.to_string())?;
                let size = shape.map(|shape| shape.0).filter(|&size| size < 4 && index < 16 >> size)?;
                let bits = index << size | u32::from(size == 3);
                self.word |= (bits >> 3) << 30 | (bits & 7) << 10 | size.min(2) << 14;
                (self.size, self.list_bytes) = (Some(size), count << size);
                Some(first)
            }
            _ => self.vector(text).filter(|found| found.1.is_none() || found.1 == shape_of(kind)).map(|found| found.0),
        }
    }

    /// The bits to flip.
    pub fn vector_item(&mut self, item: &str) -> Option<u32> {
        let bits = 8 << self.size.unwrap_or(0);
        Some(match item {
            "zero" => matches!(self.next()?.trim_start_matches('#'), "0" | "0.0").then_some(0)?,
            "float" => small_float(self.next()?)? << 13,
            "floats" => spread(small_float(self.next()?)?),
            "right" => (2 * bits - self.within(1..bits + 1)?) << 16,
            "left" => (bits + self.within(0..bits)?) << 16,
            "width" => self.within(bits..bits + 1).map(|_| 0)?,
            "offset" => self.within(0..if self.is_whole? { 16 } else { 8 })? << 11,
            "table" => {
                let text = self.next()?;
                let (first, count, _) = self.list(text).filter(|found| found.2.is_none_or(|shape| shape == (0, 16)))?;
                first << 5 | (count - 1) << 13
            }
            "octet" => match (self.within(0..256)?, self.shift(&["lsl", "msl"])?) {
                (octet, (0, amount)) if amount % 8 == 0 && amount < bits => spread(octet) | amount << 10,
                (octet, (1, amount @ (8 | 16))) if bits == 32 && self.word & 1 << 12 == 0 => {
                    spread(octet) | (11 + amount / 8) << 12
                }
                _ => return None,
            },
            "octets" => {
                let bytes = self.number()?.to_le_bytes();
                let octet = bytes.iter().rev().fold(0, |octet, &byte| octet << 1 | u32::from(byte & 1));
                bytes.iter().all(|byte| matches!(byte, 0 | 0xff)).then_some(spread(octet))?
            }
            _ => return None,
        })
    }

    /// Checks the size of the lanes, and writes it and the vector's length.
    pub(super) fn finish_vectors(&mut self, form: &Form) -> Option<()> {
        if form.sizes.is_empty() {
            return self.arrangement.is_empty().then_some(());
        }
        let size = self.size.filter(|&size| form.sizes.contains(&LETTERS[size as usize..][..1]))?;
        self.word |= u32::from(self.is_whole == Some(true)) << 30;
        self.word |= match &form.sizes[..1] {
            "f" => (size & 1) << 22,
            "m" => size << 10,
            "n" => 0,
            _ => size << 22,
        };
        // Only loads, stores and `pmull` know a vector of one lane.
        let is_single =
            size == 3 && self.is_whole == Some(false) && form.items.contains("V.") && form.is_whole.is_none();
        (!is_single && self.arrangement.is_empty()).then_some(())
    }
}
