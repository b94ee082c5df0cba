//! Inline assembly: the operands are written into the template, and the text is assembled on its own.

use super::{Dialect, Section, Setting, assemble};
use crate::buffer::{Buffer, Jump};
use crate::{Fragment, Relocation, RelocationTarget};
use anyhow::{Context, Result, ensure};
use thinweld_ir::{Place, Type};

/// Starts the name that stands for the symbol of an operand.
const OPERAND: &str = "L.operand.";

/// One use of inline assembly.
pub struct Statement<Operation> {
    pub template: String,
    /// What `$0`, `$1` and so on stand for.
    pub operands: Vec<TemplateOperand<Operation>>,
    /// The machine operand that the first one starts as.
    pub tied: Option<usize>,
    pub setting: Setting,
}

/// Refers to the operands of the machine instruction.
#[derive(Clone, Copy)]
pub enum TemplateOperand<Operation> {
    Register {
        operand: usize,
        ty: Type,
    },
    Memory {
        first: usize,
        address: Operation,
    },
    Immediate(i64),
    Symbol(Place, i64),
    /// A destination of `asm goto`, counted from one.
    Label(usize),
    /// So deep in the x87 stack.
    Stacked(usize),
}

pub fn label_name(number: usize) -> String {
    format!("L.goto.{number}")
}

/// What a target is asked to write for one mention of an operand.
pub struct Mention<'a, Operation> {
    pub operand: TemplateOperand<Operation>,
    pub modifier: &'a str,
    pub is_intel: bool,
    targets: &'a mut Vec<RelocationTarget>,
}

impl<Operation> Mention<'_, Operation> {
    /// An expression for an address.
    pub fn symbol(&mut self, target: RelocationTarget, offset: i64) -> String {
        self.targets.push(target);
        let name = format!("{OPERAND}{}", self.targets.len() - 1);
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }
}

impl Section {
    pub fn append_to<J: Jump>(self, buffer: &mut Buffer<J>) {
        // The padding within was counted from an aligned start.
        if self.alignment_log2 > 0 {
            buffer.align(1 << self.alignment_log2, u32::MAX);
        }
        buffer.append(self.contents);
    }
}

impl<Operation: Copy> Statement<Operation> {
    pub fn assemble(
        &self,
        dialect: &'static Dialect,
        print: impl Fn(Mention<Operation>) -> Option<String>,
    ) -> Result<Section> {
        let mut targets = Vec::new();
        let text = self.expand(dialect, &mut targets, print)?;
        let mut section = assemble(&text, dialect, self.setting)?.sections.swap_remove(0);
        let Fragment { bytes, relocations, names } = &mut section.contents;
        ensure!(
            bytes.len() % dialect.instruction_bytes == 0,
            "inline assembly that ends within an instruction is not supported"
        );
        for Relocation { target, .. } in relocations {
            let RelocationTarget::Named(index) = *target else { continue };
            let number = names[index as usize].strip_prefix(OPERAND).and_then(|text| text.parse().ok());
            *target = number.and_then(|number: usize| targets.get(number).copied()).unwrap_or(*target);
        }
        Ok(section)
    }

    fn expand(
        &self,
        dialect: &Dialect,
        targets: &mut Vec<RelocationTarget>,
        print: impl Fn(Mention<Operation>) -> Option<String>,
    ) -> Result<String> {
        let is_intel = self.template.starts_with(".intel_syntax\n");
        // Of `$(first$|second$)`, the second is in Intel's syntax.
        let (mut text, mut rest, mut alternative) = (String::new(), self.template.as_str(), None);
        loop {
            let (plain, after) = rest.split_once('$').unwrap_or((rest, ""));
            let is_chosen = alternative.is_none_or(|index| index == usize::from(is_intel));
            text.extend(is_chosen.then_some(plain));
            let length = match after.chars().next() {
                None => return Ok(text),
                Some('{') => after.find('}').map_or(after.len(), |end| end + 1),
                Some('0'..='9') => after.find(|next: char| !next.is_ascii_digit()).unwrap_or(after.len()),
                Some(other) => other.len_utf8(),
            };
            let reference;
            (reference, rest) = after.split_at(length);
            match reference.trim_matches(['{', '}']) {
                "(" => alternative = Some(0),
                "|" if alternative.is_some() => alternative = alternative.map(|index| index + 1),
                ")" if alternative.is_some() => alternative = None,
                _ if !is_chosen => {}
                "|" => text.push('|'),
                ")" => text.push('}'),
                "$" => text.extend((!is_intel).then_some('$')),
                // Labels belong to one statement anyway.
                ":uid" => text.push('0'),
                ":comment" => text.push(dialect.comment),
                ":private" => text.push('L'),
                inside => {
                    let (index, modifier) = inside.split_once(':').unwrap_or((inside, ""));
                    let printed = match index.parse().ok().and_then(|index: usize| self.operands.get(index)) {
                        Some(&TemplateOperand::Label(number)) => Some(label_name(number)),
                        // The digits would run into a displacement that the writer did not expect.
                        Some(TemplateOperand::Memory { .. }) if text.ends_with(|last: char| last.is_ascii_digit()) => {
                            None
                        }
                        Some(&operand) => print(Mention { operand, modifier, is_intel, targets }),
                        None => None,
                    };
                    text += &printed
                        .with_context(|| format!("the inline assembly operand `${reference}` is not supported"))?;
                }
            }
        }
    }
}
