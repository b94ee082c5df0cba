//! Matches arguments to the items of one form: general registers, numbers, labels and names.

use super::Form;
use crate::encode::*;
use crate::operation::{BRANCH_RELOCATION, PageKind};
use thinweld_codegen::assembly::{Assembler, Value, Variant, find, first_word};

const SHIFTS: [&str; 4] = ["lsl", "lsr", "asr", "ror"];
pub const EXTENSIONS: [&str; 8] = ["uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx"];
#[rustfmt::skip]
pub const DOMAINS: [(&str, u32); 12] = [
    ("oshld", 1), ("oshst", 2), ("osh", 3), ("nshld", 5), ("nshst", 6), ("nsh", 7), ("ishld", 9), ("ishst", 10),
    ("ish", 11), ("ld", 13), ("st", 14), ("sy", 15),
];
#[rustfmt::skip]
pub const SYSTEM_REGISTERS: [(&str, &str); 30] = [
    ("midr_el1", "3_0_0_0_0"), ("mpidr_el1", "3_0_0_0_5"), ("revidr_el1", "3_0_0_0_6"), ("id_aa64pfr0_el1", "3_0_0_4_0"),
    ("id_aa64pfr1_el1", "3_0_0_4_1"), ("id_aa64dfr0_el1", "3_0_0_5_0"), ("id_aa64isar0_el1", "3_0_0_6_0"),
    ("id_aa64isar1_el1", "3_0_0_6_1"), ("id_aa64isar2_el1", "3_0_0_6_2"), ("id_aa64mmfr0_el1", "3_0_0_7_0"),
    ("id_aa64mmfr1_el1", "3_0_0_7_1"), ("id_aa64mmfr2_el1", "3_0_0_7_2"), ("currentel", "3_0_4_2_2"),
    ("ctr_el0", "3_3_0_0_1"), ("dczid_el0", "3_3_0_0_7"), ("rndr", "3_3_2_4_0"), ("rndrrs", "3_3_2_4_1"),
    ("nzcv", "3_3_4_2_0"), ("daif", "3_3_4_2_1"), ("dit", "3_3_4_2_5"), ("ssbs", "3_3_4_2_6"), ("fpcr", "3_3_4_4_0"),
    ("fpsr", "3_3_4_4_1"), ("pmccntr_el0", "3_3_9_13_0"), ("tpidr_el0", "3_3_13_0_2"), ("tpidrro_el0", "3_3_13_0_3"),
    ("cntfrq_el0", "3_3_14_0_0"), ("cntpct_el0", "3_3_14_0_1"), ("cntvct_el0", "3_3_14_0_2"), ("cntvctss_el0", "3_3_14_0_6"),
];

pub fn conditions() -> impl Iterator<Item = (&'static str, u32)> {
    Condition::NAMES.into_iter().zip(0..).chain([("cs", 2), ("cc", 3), ("al", 14)])
}

#[derive(Clone, Copy)]
pub struct General {
    pub number: u32,
    pub is_wide: bool,
    pub is_stack: bool,
}

pub fn register_number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&number| number < 32 && !digits.starts_with('+'))
}

pub fn general(text: &str) -> Option<General> {
    const NAMES: [(&str, &str); 6] =
        [("fp", "x29"), ("lr", "x30"), ("xzr", "x31"), ("wzr", "w31"), ("sp", "x31"), ("wsp", "w31")];
    let text = text.to_ascii_lowercase();
    let (kind, digits) = find(&NAMES, &text).unwrap_or(&text).split_at_checked(1)?;
    let number = register_number(digits).filter(|_| matches!(kind, "w" | "x"))?;
    Some(General { number, is_wide: kind == "x", is_stack: text.ends_with("sp") })
}

pub struct Attempt<'a> {
    pub assembler: &'a mut Assembler,
    /// Those not read yet.
    pub texts: &'a [&'a str],
    /// From the mnemonic, until a vector takes it.
    pub arrangement: &'a str,
    pub is_apple_syntax: bool,
    pub word: u32,
    is_wide: Option<bool>,
    /// Of a lane, as a logarithm.
    pub size: Option<u32>,
    pub is_whole: Option<bool>,
    /// The register that was read last.
    last: u32,
    /// What a list of vectors transfers.
    pub list_bytes: u32,
    relocation: Option<(Value, u8, bool)>,
}

impl<'a> Attempt<'a> {
    pub(super) fn encode(
        assembler: &'a mut Assembler,
        form: &Form,
        arrangement: &'a str,
        texts: &'a [&'a str],
    ) -> Option<u32> {
        let mut attempt = Attempt {
            assembler,
            texts,
            arrangement,
            is_apple_syntax: !arrangement.is_empty(),
            word: form.word,
            is_wide: None,
            size: None,
            is_whole: form.is_whole,
            last: 0,
            list_bytes: 0,
            relocation: None,
        };
        form.items.split_whitespace().try_for_each(|item| attempt.item(item))?;
        attempt.finish_vectors(form)?;
        attempt.texts.is_empty().then_some(())?;
        if let Some((value, kind, is_relative)) = attempt.relocation {
            let addend =
                i32::try_from(value.number).ok().filter(|&addend| addend == 0 || !value.variant.is_indirect())?;
            attempt.assembler.relocate(0, value, kind, is_relative, addend)?;
        }
        Some(attempt.word)
    }

    pub fn next(&mut self) -> Option<&'a str> {
        self.texts.split_off_first().copied()
    }

    fn name(&mut self) -> Option<String> {
        self.next().map(str::to_ascii_lowercase)
    }

    /// A register's name is no symbol.
    pub fn value_of(&mut self, text: &str) -> Option<Value> {
        general(text).is_none().then(|| self.assembler.evaluate(text.trim_start_matches('#')))?
    }

    pub fn number(&mut self) -> Option<i64> {
        let text = self.next()?;
        self.value_of(text)?.constant()
    }

    pub fn within(&mut self, range: std::ops::Range<u32>) -> Option<u32> {
        u32::try_from(self.number()?).ok().filter(|number| range.contains(number))
    }

    /// Which of the names the text starts with, and the amount that follows it.
    pub fn modifier(&mut self, text: &str, names: &[&str]) -> Option<(u32, Option<u32>)> {
        let (name, amount) = first_word(text);
        let index = names.iter().position(|other| other.eq_ignore_ascii_case(name))? as u32;
        let amount = if amount.is_empty() { None } else { Some(self.value_of(amount)?.constant()?.try_into().ok()?) };
        Some((index, amount))
    }

    /// A last argument such as `lsl #3`, or else a shift left by nothing.
    pub fn shift(&mut self, names: &[&str]) -> Option<(u32, u32)> {
        let Some(text) = self.next() else { return Some((0, 0)) };
        self.modifier(text, names).and_then(|(kind, amount)| Some((kind, amount?)))
    }

    pub fn place(&mut self, number: u32, fields: &str) {
        self.last = number;
        for (letter, shift) in "dnma".chars().zip(FIELD_SHIFTS) {
            self.word |= if fields.contains(letter) { number << shift } else { 0 };
        }
    }

    /// The low twelve bits of a symbol's address, or of its slot's.
    pub fn page_offset(&mut self, value: Value, allows_slot: bool) -> Option<()> {
        let kind = match value.variant {
            Variant::PageOffset => PageKind::Direct,
            Variant::GotPageOffset if allows_slot => PageKind::Got,
            Variant::ThreadLocalPageOffset if allows_slot => PageKind::ThreadLocal,
            _ => return None,
        };
        self.relocation = Some((value, kind as u8 + 1, false));
        Some(())
    }

    fn item(&mut self, item: &str) -> Option<()> {
        if let Some((kind, fields)) = item.split_once('.') {
            let number =
                if "WXRTP".contains(kind) { self.general_register(kind)? } else { self.vector_register(kind)? };
            self.place(number, fields);
        } else if let Some(word) = item.strip_prefix('=') {
            self.next()?.trim_start_matches('#').eq_ignore_ascii_case(word.trim_start_matches('#')).then_some(())?;
        } else if let Some((shift, bits)) = item.strip_prefix('u').and_then(|rest| rest.split_once(',')) {
            self.word |= self.within(0..1 << bits.parse::<u32>().ok()?)? << shift.parse::<u32>().ok()?;
        } else {
            let bits = self.named_item(item)?;
            self.word ^= bits;
        }
        Some(())
    }

    fn general_register(&mut self, kind: &str) -> Option<u32> {
        let General { number, is_wide, is_stack } = general(self.next()?)?;
        let is_allowed = match kind {
            "W" | "X" => is_wide == (kind == "X"),
            _ => {
                self.word |= u32::from(is_wide) << if kind == "T" { 30 } else { 31 };
                *self.is_wide.get_or_insert(is_wide) == is_wide
            }
        };
        (is_allowed && (number != STACK || is_stack == (kind == "P"))).then_some(number)
    }

    /// The bits to flip.
    fn named_item(&mut self, item: &str) -> Option<u32> {
        let (wide, bits) = if self.is_wide == Some(true) { (WIDE, 64) } else { (0, 32) };
        let bounds = |rotation: u32, top: u32| wide >> 9 | (rotation % bits) << 16 | top << 10;
        Some(match item {
            "shift" | "rotation" => {
                let (kind, amount) = self.shift(&SHIFTS[..if item == "shift" { 3 } else { 4 }])?;
                (amount < bits).then_some(kind << 22 | amount << 10)?
            }
            "extended" => {
                let source = general(self.next()?).filter(|source| !source.is_stack)?;
                let (kind, amount) = match self.texts.first().and_then(|text| self.modifier(text, &EXTENSIONS)) {
                    Some((kind, amount)) => self.next().map(|_| (kind, amount.unwrap_or(0)))?,
                    None => (2 + (wide >> 31), self.shift(&SHIFTS[..1])?.1),
                };
                let is_sound = amount <= 4 && source.is_wide == (kind % 4 == 3 && wide != 0);
                is_sound.then_some(source.number << 16 | kind << 13 | amount << 10)?
            }
            "addend" => {
                let text = self.next()?;
                let (value, shift) = (self.value_of(text)?, self.shift(&SHIFTS[..1])?.1);
                match (value.constant(), shift) {
                    (Some(number), 0) => add_immediate(number)? ^ ADD_IMMEDIATE,
                    (Some(number @ -4095..4096), 12) => add_immediate(number)? ^ ADD_IMMEDIATE | 1 << 22,
                    (None, 0) if self.word & (SUBTRACT | SET_FLAGS) == 0 => {
                        self.page_offset(value, false).map(|()| 0)?
                    }
                    _ => return None,
                }
            }
            "mask" | "complement" => {
                let number = self.pattern(bits)?;
                logical_immediate(wide, if item == "mask" { number } else { !number })? & !WIDE
            }
            "constant" => {
                let number = self.pattern(bits)? & u64::MAX >> (64 - bits);
                let quarter = |number: u64, word: u32| {
                    let index = (0..bits / 16).find(|index| number & !(0xffff << (16 * index)) == 0)?;
                    Some(word | index << 21 | ((number >> (16 * index)) as u32) << 5)
                };
                let inverted = || quarter(!number & u64::MAX >> (64 - bits), 0x1280_0000);
                let logical =
                    || Some(logical_immediate(OR | wide, number)? & !WIDE | ZERO << 5).filter(|_| self.last != ZERO);
                quarter(number, 0x5280_0000).or_else(inverted).or_else(logical)?
            }
            "quarter" => {
                let (number, amount) = (self.within(0..1 << 16)?, self.shift(&SHIFTS[..1])?.1);
                (amount % 16 == 0 && amount < bits).then_some(number << 5 | amount << 17)?
            }
            "leftward" => self.within(0..bits).map(|amount| bounds(bits - amount, bits - 1 - amount))?,
            "rightward" => bounds(self.within(0..bits)?, bits - 1),
            "position" => bounds(0, self.within(0..bits)?),
            "bounds" => bounds(self.within(0..bits)?, self.within(0..bits)?),
            "extracted" | "inserted" => {
                let start = self.within(0..bits)?;
                let length = self.within(1..bits - start + 1)?;
                if item == "inserted" { bounds(bits - start, length - 1) } else { bounds(start, start + length - 1) }
            }
            "fraction" => (64 - self.within(1..bits + 1)?) << 10,
            "condition" | "opposite" => {
                let name = self.name()?;
                let code = conditions().find(|entry| entry.0 == name)?.1;
                (if item == "condition" { code } else { Some(code ^ 1).filter(|&code| code < 14)? }) << 12
            }
            "partner" => {
                let partner = general(self.next()?)?;
                (self.last.is_multiple_of(2)
                    && partner.number == self.last + 1
                    && Some(partner.is_wide) == self.is_wide)
                    .then_some(0)?
            }
            "bit" => {
                let tested = general(self.next()?).filter(|tested| !tested.is_stack)?;
                let bit = self.within(0..if tested.is_wide { 64 } else { 32 })?;
                tested.number | (bit >> 5) << 31 | (bit & 31) << 19
            }
            "callee" | "near" | "nearer" | "byte" | "page" => self.label(item)?,
            "domain" => find(&DOMAINS, &self.name()?)? << 8,
            "system" => {
                let name = self.name()?;
                let numbers = find(&SYSTEM_REGISTERS, &name).or(name.strip_prefix('s'))?.replace('c', "");
                let fields: Vec<u32> = numbers.split('_').map(|field| field.parse().ok()).collect::<Option<_>>()?;
                let [first @ 2..4, second @ ..8, row @ ..16, column @ ..16, last @ ..8] = fields[..] else {
                    return None;
                };
                first << 19 | second << 16 | row << 12 | column << 8 | last << 5
            }
            "prefetch" | "base" | "step" | "unscaled" | "address" | "pair" => self.memory_item(item)?,
            _ => self.vector_item(item)?,
        })
    }

    /// A number that fits a register, with a sign or without.
    fn pattern(&mut self, bits: u32) -> Option<u64> {
        self.number().filter(|number| bits == 64 || matches!(number >> 32, 0 | -1)).map(|number| number as u64)
    }

    fn label(&mut self, item: &str) -> Option<u32> {
        let text = self.next()?;
        let value = self.value_of(text)?;
        let kind = match (item, value.constant().or(self.assembler.distance_to(value)), value.variant) {
            ("page", _, Variant::Page) => PageKind::Direct as u8,
            ("page", _, Variant::GotPage) => PageKind::Got as u8,
            ("page", _, Variant::ThreadLocalPage) => PageKind::ThreadLocal as u8,
            ("callee", None, Variant::None) => BRANCH_RELOCATION,
            ("byte", Some(distance @ -0x10_0000..0x10_0000), _) => {
                return Some((distance as u32 & 3) << 29 | ((distance >> 2) as u32 & 0x7ffff) << 5);
            }
            (_, Some(distance), _) => {
                let (bits, shift) = find(&[("callee", (26, 0)), ("near", (19, 5)), ("nearer", (14, 5))], item)?;
                return signed_field(distance, 2, bits).map(|field| field << shift);
            }
            (_, None, Variant::None) => return self.assembler.join_atoms(value).and(None),
            _ => return None,
        };
        self.relocation = Some((value, kind, true));
        Some(0)
    }
}

/// A multiple of a power of two, in so many bits.
pub fn signed_field(number: i64, scale_log2: u32, bits: u32) -> Option<u32> {
    let scaled = number >> scale_log2;
    (scaled << scale_log2 == number && matches!(scaled >> (bits - 1), 0 | -1))
        .then_some(scaled as u32 & ((1 << bits) - 1))
}
