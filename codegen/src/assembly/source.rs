//! Cuts text into statements, and carries out macros, repetitions and conditions.

use super::{Assembler, Dialect};
use anyhow::{Result, ensure};
use hashbrown::HashMap;
use std::rc::Rc;

/// The most text that expansions may make in one pass, and the largest section.
const EXPANSION_LIMIT: usize = 1 << 25;
pub const SIZE_LIMIT: usize = 1 << 28;

/// The length of the string or character that the text starts with.
fn quoted_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'\'', b'\\', _, b'\'', ..] => Some(4),
        [b'\'', _, b'\'', ..] => Some(3),
        [b'"', rest @ ..] => {
            let mut is_escaped = false;
            let is_end = |&byte: &u8| {
                let is_end = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                is_end
            };
            Some(rest.iter().position(is_end).map_or(text.len(), |length| length + 2))
        }
        _ => None,
    }
}

/// Without comments.
pub fn statements(mut text: &str, dialect: &Dialect) -> Vec<String> {
    let (mut all, mut current) = (Vec::new(), String::new());
    while let Some(first) = text.chars().next() {
        let length = if first == dialect.comment || text.starts_with("//") || first == '#' && current.is_empty() {
            text.find('\n').unwrap_or(text.len())
        } else if let Some(inside) = text.strip_prefix("/*") {
            current.extend((!current.is_empty()).then_some(' '));
            inside.find("*/").map_or(text.len(), |end| end + 4)
        } else if matches!(first, '\n' | '\r') || text.starts_with(dialect.separator) {
            all.extend((!current.is_empty()).then(|| std::mem::take(&mut current)));
            if matches!(first, '\n' | '\r') { 1 } else { dialect.separator.len() }
        } else {
            let length = quoted_length(text).unwrap_or(first.len_utf8());
            if !(current.is_empty() && first.is_whitespace()) {
                current.push_str(&text[..length]);
            }
            length
        };
        text = &text[length..];
    }
    all.extend((!current.is_empty()).then_some(current));
    all
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '$')
}

/// The name or number that the text starts with, and the rest.
pub fn split_name(text: &str) -> Option<(&str, &str)> {
    match text.strip_prefix('"') {
        Some(inside) => inside.split_once('"').filter(|(name, _)| !name.contains(['\\', '\n'])),
        None => Some(text.split_at(text.find(|next| !is_in_name(next)).unwrap_or(text.len()))),
    }
    .filter(|(name, _)| !name.is_empty())
}

pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.find(|next| !is_in_name(next) || next == '$').unwrap_or(text.len()));
    (word, rest.trim())
}

/// Splits at the commas outside brackets and strings.
pub fn arguments(text: &str) -> Vec<&str> {
    let (mut all, mut start, mut position, mut depth) = (Vec::new(), 0, 0, 0);
    while let Some(character) = text[position..].chars().next() {
        depth += i32::from(matches!(character, '(' | '[' | '{')) - i32::from(matches!(character, ')' | ']' | '}'));
        if character == ',' && depth == 0 {
            all.push(text[start..position].trim());
            start = position + 1;
        }
        position += quoted_length(&text[position..]).unwrap_or(character.len_utf8());
    }
    all.extend((!text.trim().is_empty()).then(|| text[start..].trim()));
    all
}

/// Splits off the first label.
fn split_label(statement: &str) -> Option<(&str, &str)> {
    let (name, rest) = split_name(statement)?;
    Some((name, rest.trim_start().strip_prefix(':')?.trim_start()))
}

struct Macro {
    /// With their defaults.
    parameters: Vec<(String, String)>,
    is_variadic: bool,
    body: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Taken,
    /// A later one may be.
    Waiting,
    Passed,
}

struct Reader<'a> {
    assembler: &'a mut Assembler,
    /// The last comes next.
    upcoming: Vec<String>,
    macros: HashMap<String, Rc<Macro>>,
    branches: Vec<Branch>,
    expansions: usize,
    expanded_bytes: usize,
}

/// One pass. Gives the first statement that failed.
pub fn read(assembler: &mut Assembler, statements: &[String]) -> Result<Option<String>> {
    let upcoming = statements.iter().rev().cloned().collect();
    let mut reader =
        Reader { assembler, upcoming, macros: HashMap::new(), branches: Vec::new(), expansions: 0, expanded_bytes: 0 };
    let mut failed = None;
    while let Some(statement) = reader.upcoming.pop() {
        if reader.statement(statement.trim()).is_none() {
            failed.get_or_insert_with(|| statement.trim().replace('\t', " "));
        }
        let size: usize = reader.assembler.sections.iter().map(|section| section.contents.bytes.len()).sum();
        ensure!(reader.expanded_bytes <= EXPANSION_LIMIT && size <= SIZE_LIMIT, "so much assembly is not supported");
    }
    let unfinished =
        reader.branches.first().map(|_| ".if").or(reader.assembler.frame.as_ref().map(|_| ".cfi_startproc"));
    Ok(failed.or(unfinished.map(String::from)))
}

impl Reader<'_> {
    fn statement(&mut self, mut text: &str) -> Option<()> {
        let is_active = self.branches.last().is_none_or(|&branch| branch == Branch::Taken);
        while let Some((name, rest)) = split_label(text).filter(|_| is_active) {
            self.assembler.label(name)?;
            text = rest;
        }
        let (word, rest) = first_word(text);
        match word {
            _ if word.starts_with(".if") => {
                let holds = if is_active { self.holds(&word[3..], rest) } else { Some(false) };
                let otherwise = if is_active { Branch::Waiting } else { Branch::Passed };
                self.branches.push(if holds == Some(true) { Branch::Taken } else { otherwise });
                holds.map(drop)
            }
            ".else" | ".elseif" => {
                let next = match self.branches.last().copied()? {
                    Branch::Waiting if word == ".else" || self.holds("", rest)? => Branch::Taken,
                    Branch::Waiting => Branch::Waiting,
                    _ => Branch::Passed,
                };
                self.branches.last_mut().map(|branch| *branch = next)
            }
            ".endif" => self.branches.pop().map(drop),
            _ if !is_active || text.is_empty() => Some(()),
            ".macro" => self.define_macro(rest),
            ".purgem" => self.macros.remove(rest).map(drop),
            ".rept" | ".rep" | ".irp" | ".irpc" => self.repeat(word, rest),
            _ => match (self.macros.get(word).cloned(), split_name(text)) {
                (_, Some((name, after))) if after.trim_start().starts_with('=') => {
                    self.assembler.assign(name, &after.trim_start()[1..])
                }
                (Some(found), _) => self.call(&found, rest),
                _ if word.starts_with('.') => self.assembler.directive(&word.to_ascii_lowercase(), rest),
                _ => self.assembler.instruction(word, rest),
            },
        }
    }

    /// `kind` follows `.if`.
    fn holds(&mut self, kind: &str, rest: &str) -> Option<bool> {
        Some(match kind {
            "def" | "ndef" | "notdef" => {
                let number = self.assembler.intern(split_name(rest)?.0);
                let is_defined = self.assembler.entries[number as usize].is_defined;
                // Other assembly in the module may define it.
                (is_defined || self.assembler.setting == super::Setting::Module).then_some(())?;
                is_defined == (kind == "def")
            }
            "b" | "nb" => rest.is_empty() == (kind == "b"),
            "c" | "nc" | "eqs" | "nes" => {
                let (left, right) = rest.split_once(',')?;
                (left.trim() == right.trim()) != kind.starts_with('n')
            }
            _ => {
                let number = self.assembler.constant(rest)?;
                let outcomes =
                    [number != 0, number != 0, number == 0, number > 0, number >= 0, number < 0, number <= 0];
                outcomes[["", "ne", "eq", "gt", "ge", "lt", "le"].iter().position(|&other| other == kind)?]
            }
        })
    }

    /// Takes the statements up to the end of a construct that may nest.
    fn body(&mut self, openings: &[&str], ends: &[&str]) -> Option<Vec<String>> {
        let (mut body, mut depth) = (Vec::new(), 0);
        loop {
            let statement = self.upcoming.pop()?;
            let word = first_word(&statement).0;
            depth += i32::from(openings.contains(&word)) - i32::from(ends.contains(&word));
            if depth < 0 {
                return Some(body);
            }
            body.push(statement);
        }
    }

    fn define_macro(&mut self, head: &str) -> Option<()> {
        let body = self.body(&[".macro"], &[".endm", ".endmacro"])?;
        let (name, list) = first_word(head);
        let parameter = |text: &str| {
            let (name, default) = text.split_once('=').unwrap_or((text, ""));
            let name = name.trim_end_matches(":req").trim_end_matches(":vararg");
            split_name(name).filter(|(_, rest)| rest.is_empty()).map(|_| (name.to_owned(), default.to_owned()))
        };
        let words = list.split([',', ' ', '\t']).filter(|word| !word.is_empty());
        let (parameters, is_variadic) = (words.map(parameter).collect::<Option<_>>()?, list.ends_with(":vararg"));
        self.macros.insert(name.into(), Rc::new(Macro { parameters, is_variadic, body })).is_none().then_some(())
    }

    fn call(&mut self, called: &Macro, rest: &str) -> Option<()> {
        let (given, mut bindings) = (arguments(rest), called.parameters.clone());
        let count = bindings.len();
        if count == 0 {
            // Darwin's own kind of macro has `$0` and so on.
            let numbered = (0..10).map(|index| (index.to_string(), given.get(index).copied().unwrap_or("").into()));
            bindings = numbered.chain([("n".into(), given.len().to_string()), ("$".into(), "$".into())]).collect();
        }
        for (index, argument) in given.iter().enumerate().filter(|(_, argument)| count > 0 && !argument.is_empty()) {
            let named = argument.split_once('=').and_then(|(name, value)| {
                Some((bindings.iter().position(|binding| binding.0 == name.trim())?, value.trim()))
            });
            if called.is_variadic && index + 1 >= count {
                bindings[count - 1].1 = given[count - 1..].join(", ");
                break;
            }
            let (index, value) = named.unwrap_or((index, argument));
            bindings.get_mut(index)?.1 = value.trim_matches('"').into();
        }
        let text = self.substitute(&called.body, if count == 0 { '$' } else { '\\' }, &bindings);
        self.expansions += 1;
        self.insert(&text);
        Some(())
    }

    fn repeat(&mut self, word: &str, rest: &str) -> Option<()> {
        let body = self.body(&[".rept", ".rep", ".irp", ".irpc"], &[".endr"])?;
        let (name, list) = rest.split_once(',').unwrap_or((rest, ""));
        let values: Vec<String> = match word {
            ".irp" => arguments(list).into_iter().map(String::from).collect(),
            ".irpc" => list.trim().trim_matches('"').chars().map(String::from).collect(),
            _ => vec![
                String::new();
                self.assembler.constant(rest).filter(|count| (0..1 << 20).contains(count))? as usize
            ],
        };
        for value in values.into_iter().rev() {
            if self.expanded_bytes <= EXPANSION_LIMIT {
                self.insert(&self.substitute(&body, '\\', &[(name.trim().into(), value)]));
            }
        }
        Some(())
    }

    fn substitute(&self, body: &[String], sign: char, bindings: &[(String, String)]) -> String {
        let (whole, mut result) = (body.join("\n"), String::new());
        let mut rest = whole.as_str();
        while let Some(position) = rest.find(['\\', sign]).filter(|_| result.len() <= EXPANSION_LIMIT) {
            result.push_str(&rest[..position]);
            let (found, after) = rest[position..].split_at(1);
            let name = if found == "$" { after.get(..1) } else { split_name(after).map(|split| split.0) };
            let bound = bindings.iter().find(|binding| found.starts_with(sign) && Some(&*binding.0) == name);
            let (text, length) = match bound {
                Some((name, value)) => (value.clone(), name.len()),
                None if found == "\\" && after.starts_with("()") => (String::new(), 2),
                None if found == "\\" && after.starts_with('@') => (self.expansions.to_string(), 1),
                None => (found.into(), 0),
            };
            result.push_str(&text);
            rest = &after[length..];
        }
        result + rest
    }

    fn insert(&mut self, text: &str) {
        // Even an empty expansion takes time.
        self.expanded_bytes += text.len() + 64;
        self.upcoming.extend(statements(text, self.assembler.dialect).into_iter().rev());
    }
}
