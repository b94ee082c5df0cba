//! Directives for data, alignment, symbols and sections.

use super::source::{SIZE_LIMIT, split_name};
use super::{ALTERNATIVE_ENTRY, Assembler, Definition, Entry, Setting, TEXT, Value, Variant, WEAK, arguments, find};
use crate::{Relocation, RelocationTarget};

#[rustfmt::skip]
const DATA_SIZES: [(&str, usize); 13] = [
    (".byte", 1), (".short", 2), (".hword", 2), (".value", 2), (".2byte", 2), (".long", 4), (".int", 4), (".4byte", 4),
    (".inst", 4), (".quad", 8), (".8byte", 8), (".xword", 8), (".dword", 8),
];

/// With the alignment that choosing each implies.
const SECTIONS: [(&str, (&str, u8)); 13] = [
    (".text", (TEXT, 0)),
    (".const", ("__TEXT,__const", 0)),
    (".static_const", ("__TEXT,__static_const", 0)),
    (".cstring", ("__TEXT,__cstring,cstring_literals", 0)),
    (".literal4", ("__TEXT,__literal4,4byte_literals", 2)),
    (".literal8", ("__TEXT,__literal8,8byte_literals", 3)),
    (".literal16", ("__TEXT,__literal16,16byte_literals", 4)),
    (".data", ("__DATA,__data", 0)),
    (".const_data", ("__DATA,__const", 0)),
    (".static_data", ("__DATA,__static_data", 0)),
    (".bss", ("__DATA,__bss", 0)),
    (".mod_init_func", ("__DATA,__mod_init_func,mod_init_funcs", 2)),
    (".mod_term_func", ("__DATA,__mod_term_func,mod_term_funcs", 2)),
];

/// With their bits of `n_desc`.
const DESCRIPTIONS: [(&str, u16); 7] = [
    (".no_dead_strip", 0x20),
    (".reference", 0x20),
    (".lazy_reference", 0x20),
    (".weak_reference", 0x40),
    (".weak_definition", WEAK),
    (".weak_def_can_be_hidden", 0xc0),
    (".alt_entry", ALTERNATIVE_ENTRY),
];

/// None of them changes what the program does.
#[rustfmt::skip]
const IGNORED: [&str; 12] = [
    ".arch", ".arch_extension", ".cpu", ".code64", ".file", ".ident", ".loh", ".extern", ".data_region",
    ".end_data_region", ".build_version", ".subsections_via_symbols",
];

pub fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, after)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let digits = |text: &str, radix, most| text.chars().take(most).take_while(|next| next.is_digit(radix)).count();
        let (byte, length) = match after.bytes().next()? {
            b'x' | b'X' => {
                let length = 1 + digits(&after[1..], 16, usize::MAX);
                (u64::from_str_radix(&after[1..length], 16).ok()? as u8, length)
            }
            b'0'..=b'7' => (u8::from_str_radix(&after[..digits(after, 8, 3)], 8).ok()?, digits(after, 8, 3)),
            letter => (b"\x08\x0c\n\r\t\"'\\"[b"bfnrt\"'\\".iter().position(|&other| other == letter)?], 1),
        };
        bytes.push(byte);
        rest = &after[length..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

fn name(text: &str) -> Option<&str> {
    split_name(text).filter(|(_, rest)| rest.is_empty()).map(|(name, _)| name)
}

impl Assembler {
    pub(super) fn directive(&mut self, word: &str, rest: &str) -> Option<()> {
        let list = arguments(rest);
        if let Some(size) = find(&DATA_SIZES, word).or((word == ".word").then_some(self.dialect.word_bytes)) {
            return list.iter().try_for_each(|text| self.evaluate(text).and_then(|value| self.datum(value, size)));
        }
        match (word, &list[..]) {
            (".ascii" | ".asciz" | ".string", _) => list.iter().try_for_each(|text| {
                let inside = text.strip_prefix('"')?.strip_suffix('"')?;
                (inside.matches('"').count() == inside.matches("\\\"").count()).then_some(())?;
                self.bytes().extend(unescape(inside)?.into_iter().chain((word != ".ascii").then_some(0)));
                Some(())
            }),
            (".float" | ".single" | ".double", _) => list.iter().try_for_each(|text| {
                let (single, double) = (text.parse::<f32>().ok()?, text.parse::<f64>().ok()?);
                let bytes = if word == ".double" { &double.to_le_bytes()[..] } else { &single.to_le_bytes() };
                double.is_finite().then(|| self.bytes().extend(bytes))
            }),
            (".octa", _) => list.iter().try_for_each(|text| {
                let number = u128::from_str_radix(text.strip_prefix("0x")?, 16).ok()?;
                self.bytes().extend(number.to_le_bytes());
                Some(())
            }),
            (".space" | ".skip" | ".zero", [count]) => self.fill(count, "1", "0"),
            (".space" | ".skip" | ".zero", [count, byte]) => self.fill(count, "1", byte),
            (".fill", [count, others @ ..]) => {
                self.fill(count, others.first().unwrap_or(&"1"), others.get(1).unwrap_or(&"0"))
            }
            (".p2align" | ".align" | ".balign", [amount, others @ ..]) => {
                let amount = u32::try_from(self.constant(amount)?).ok()?;
                let alignment = if word == ".balign" { amount.max(1) } else { 1_u32.checked_shl(amount)? };
                let mut optional = |index: usize| match others.get(index) {
                    None | Some(&"") => Some(None),
                    Some(text) => self.constant(text).map(Some),
                };
                let (fill, most) = (optional(0)?, optional(1)?);
                self.align(alignment, fill.map(|fill| fill as u8), most)
            }
            (".set" | ".equ" | ".equiv", [symbol, value]) => self.assign(name(symbol)?, value),
            (".intel_syntax", [] | ["noprefix"]) | (".att_syntax", [] | ["prefix"]) => {
                self.is_intel = word == ".intel_syntax";
                Some(())
            }
            _ if IGNORED.contains(&word) => Some(()),
            // Nothing unwinds through such assembly, and the frame pointer finds the caller wherever the stack is.
            _ if word.starts_with(".cfi_") && self.setting == Setting::Function => Some(()),
            _ if self.setting == Setting::Module => self.module_directive(word, &list),
            _ => None,
        }
    }

    fn module_directive(&mut self, word: &str, list: &[&str]) -> Option<()> {
        if let Some((specifier, alignment_log2)) = find(&SECTIONS, word).filter(|_| list.is_empty()) {
            self.choose_section(specifier)?;
            return self.align(1 << alignment_log2, None, None);
        }
        match (word, list) {
            (".section", _) => self.choose_section(&list.join(","))?,
            (".pushsection", _) => {
                self.saved.push(self.chosen);
                self.choose_section(&list.join(","))?;
            }
            (".popsection", []) => self.chosen = self.saved.pop()?,
            (".previous", []) => self.chosen.reverse(),
            (".globl" | ".global" | ".private_extern", _) => {
                for text in list {
                    let symbol = &mut self.wanted(text)?.symbol;
                    (symbol.is_global, symbol.is_hidden) = (true, symbol.is_hidden || word == ".private_extern");
                }
            }
            (".desc", [symbol, bits]) => {
                self.wanted(symbol)?.symbol.description |= u16::try_from(self.constant(bits)?).ok()?
            }
            (".zerofill", [segment, section, others @ ..]) => {
                self.reserve(Some(&format!("{segment},{section},zerofill")), others)?
            }
            (".lcomm", _) => self.reserve(Some("__DATA,__bss,zerofill"), list)?,
            _ if let Some(word) = word.strip_prefix(".cfi_") => self.frame_directive(word, list)?,
            (".comm", _) => self.reserve(None, list)?,
            _ => {
                let bits = find(&DESCRIPTIONS, word)?;
                list.iter().try_for_each(|text| self.wanted(text).map(|entry| entry.symbol.description |= bits))?;
            }
        }
        Some(())
    }

    fn wanted(&mut self, text: &str) -> Option<&mut Entry> {
        let number = self.intern(name(text).filter(|name| !self.is_temporary(name))?);
        let entry = &mut self.entries[number as usize];
        entry.is_wanted = true;
        Some(entry)
    }

    pub(super) fn choose_section(&mut self, specifier: &str) -> Option<()> {
        let is_same = |other: &str| other.split(',').take(2).eq(specifier.split(',').take(2));
        let known = self.sections.iter().position(|section| is_same(&section.specifier) && section.zeros == 0);
        let index = known.unwrap_or_else(|| self.add_section(specifier));
        self.chosen = [index, self.chosen[0]];
        (index < 1 << 12).then_some(())
    }

    /// Makes room for a symbol in a section of its own, or else as a common one.
    fn reserve(&mut self, specifier: Option<&str>, list: &[&str]) -> Option<()> {
        let [symbol, size, others @ ..] = list else { return None };
        let size = u64::try_from(self.constant(size)?).ok().filter(|&size| size < 1 << 40)?.max(1);
        let alignment_log2 = self.constant(others.first().unwrap_or(&"0")).filter(|log2| (0..16).contains(log2))? as u8;
        let Some(specifier) = specifier else {
            let entry = self.wanted(symbol)?;
            (entry.is_defined, entry.symbol.is_global) = (true, true);
            entry.symbol.definition = Definition::Common { size, alignment_log2 };
            let number = self.intern(name(symbol)?);
            self.entries[number as usize].value = Some(Value { plus: Some(number), ..Value::of(0) });
            return Some(());
        };
        let chosen = self.chosen;
        self.chosen[0] = self.add_section(specifier);
        (self.section().zeros, self.section().alignment_log2) = (size, alignment_log2);
        let labelled = name(symbol).and_then(|name| self.label(name));
        self.chosen = chosen;
        labelled.filter(|()| self.sections.len() < 1 << 12)
    }

    pub(super) fn datum(&mut self, value: Value, size: usize) -> Option<()> {
        (value.variant == Variant::None).then_some(())?;
        let (offset, subtractor, bits) = (self.bytes().len() as u32, self.dialect.subtractor, 8 * size as u32);
        self.bytes().extend(&value.number.to_le_bytes()[..size]);
        let is_possible = match (value.plus, value.minus) {
            (None, None) => size == 8 || (-1 << (bits - 1)..1 << bits).contains(&value.number),
            (Some(_), minus) => size == 8 || size == 4 && minus.is_some(),
            _ => false,
        };
        for (symbol, kind) in [(value.plus, 0), (value.minus, subtractor)] {
            let (target, size_log2) = (symbol.map(RelocationTarget::Named), size.ilog2() as u8);
            let relocation =
                target.map(|target| Relocation { offset, kind, is_relative: false, size_log2, target, addend: 0 });
            self.section().contents.relocations.extend(relocation);
        }
        is_possible.then_some(())
    }

    fn fill(&mut self, count: &str, size: &str, value: &str) -> Option<()> {
        let count = usize::try_from(self.constant(count)?).ok()?;
        let size = usize::try_from(self.constant(size)?).ok().filter(|&size| size <= 8)?;
        // Only four bytes of the value count.
        let pattern = u64::from(self.constant(value)? as u32).to_le_bytes();
        (count.checked_mul(size)? <= SIZE_LIMIT).then(|| self.bytes().extend(pattern[..size].repeat(count)))
    }

    fn align(&mut self, alignment: u32, fill: Option<u8>, most: Option<i64>) -> Option<()> {
        (alignment.is_power_of_two() && alignment <= 1 << 15).then_some(())?;
        let (dialect, section) = (self.dialect, self.section());
        section.alignment_log2 = section.alignment_log2.max(alignment.ilog2() as u8);
        let bytes = &mut section.contents.bytes;
        let size = bytes.len().wrapping_neg() % alignment as usize;
        if most.is_some_and(|most| most > 0 && size as i64 > most) {
            return Some(());
        }
        let is_code = section.specifier.contains("pure_instructions") && fill.is_none();
        let plain = if is_code { size % dialect.instruction_bytes } else { size };
        bytes.resize(bytes.len() + plain, fill.unwrap_or(0));
        (dialect.pad)(size - plain, bytes);
        Some(())
    }
}
