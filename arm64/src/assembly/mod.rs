//! The assembler's arm64 instructions. `instructions.txt` lists their forms, and `items.rs` reads what it calls items.

mod items;
mod memory;
pub mod operands;
#[cfg(test)]
mod tests;
mod vectors;

use crate::encode::{Jump, ZERO, constant};
use hashbrown::HashMap;
use items::Attempt;
use std::sync::LazyLock;
use thinweld_codegen::assembly::{Assembler, Dialect, FrameConvention, Setting, arguments, assemble};
use thinweld_codegen::buffer::Jump as _;

pub const DIALECT: Dialect = Dialect {
    comment: ';',
    separator: "%%",
    word_bytes: 4,
    instruction_bytes: 4,
    subtractor: 1,
    frames: FrameConvention {
        register: operands::frame_register,
        return_address: 30,
        stack_pointer: 31,
        pushed_bytes: 0,
    },
    pad: Jump::pad,
    encode,
};

#[derive(Clone, Copy)]
struct Form {
    word: u32,
    /// The sizes that its lanes may have, after a letter that says where the size goes.
    sizes: &'static str,
    /// Whether it works on all 128 bits, if the mnemonic says.
    is_whole: Option<bool>,
    items: &'static str,
}

static FORMS: LazyLock<HashMap<String, Vec<Form>>> = LazyLock::new(|| {
    let (mut forms, mut names, mut has_forms) = (HashMap::<_, Vec<Form>>::new(), Vec::new(), false);
    let bits = |digits| u32::from_str_radix(digits, 16).unwrap_or_default();
    for line in include_str!("instructions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some(line) = line.strip_prefix("  ") else {
            if std::mem::take(&mut has_forms) {
                names.clear();
            }
            names.extend(line.split(' ').filter_map(|name| name.split_once('=')));
            continue;
        };
        has_forms = true;
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (sizes, items) = rest.split_once(": ").unwrap_or(("", rest));
        for &(name, own) in &names {
            let mut variants =
                vec![(name.to_owned(), Form { word: bits(own) ^ bits(word), sizes, is_whole: None, items })];
            let mut expand = |mark: char, choices: &[(&str, u32)]| {
                if name.contains(mark) {
                    let choose = |(name, form): &(String, Form), index: usize| {
                        let (text, flipped) = choices[index];
                        let is_whole = if mark == '^' { Some(index == 1) } else { form.is_whole };
                        (name.replace(mark, text), Form { word: form.word ^ flipped, is_whole, ..*form })
                    };
                    variants =
                        variants.iter().flat_map(|old| (0..choices.len()).map(|index| choose(old, index))).collect();
                }
            };
            expand('?', &[("s", 0), ("u", 1 << 29)]);
            expand('^', &[("", 0), ("2", 0)]);
            expand('*', &[("", 0), ("a", 1 << 23), ("l", 1 << 22), ("al", 3 << 22)]);
            expand('+', &[("", 0), ("l", 1 << 22)]);
            let conditions: Vec<_> = items::conditions().collect();
            expand('!', &conditions);
            let narrow = if items.starts_with("W.") { &[("b", 0), ("h", 1 << 30)][..] } else { &[("", 1 << 31)] };
            expand('~', narrow);
            variants.into_iter().for_each(|(name, form)| forms.entry(name).or_default().push(form));
        }
    }
    forms
});

/// Of one instruction that names no symbol.
pub fn word(text: &str) -> Option<u32> {
    let sections = assemble(text, &DIALECT, Setting::Function).ok()?.sections;
    Some(u32::from_le_bytes(*sections[0].contents.bytes.first_chunk()?))
}

fn encode(assembler: &mut Assembler, mnemonic: &str, rest: &str) -> Option<()> {
    // Apple's syntax gives the arrangement once, after the mnemonic.
    let (name, arrangement) = mnemonic.split_once('.').filter(|split| split.0 != "b").unwrap_or((mnemonic, ""));
    let texts = arguments(rest);
    // Moves do what a load from a pool of literals would.
    if let ("ldr", [register, literal]) = (name, &texts[..])
        && let Some(literal) = literal.strip_prefix('=')
    {
        let (register, number) =
            (items::general(register).filter(|found| found.number != ZERO)?, assembler.constant(literal)?);
        let words = constant(register.number, if register.is_wide { number as u64 } else { (number as u32).into() });
        assembler.bytes().extend(words.flat_map(u32::to_le_bytes));
        return Some(());
    }
    let forms = FORMS.get(name).into_iter().flatten();
    let word = forms.into_iter().find_map(|form| Attempt::encode(assembler, form, arrangement, &texts));
    // Labels further on keep their places even so.
    assembler.bytes().extend(word.unwrap_or_default().to_le_bytes());
    word.map(drop)
}
