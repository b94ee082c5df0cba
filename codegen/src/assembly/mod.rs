//! The part of the assembler that targets share: symbols, sections, expressions, directives and macros.
//!
//! The text is read again until every symbol keeps its value, so an instruction is encoded from plain numbers and
//! nothing is patched later. As in any Mach-O assembler, each symbol that the linker sees starts an atom. A label is an
//! offset into its atom, and only a reference that leaves the atom needs a relocation.

mod directives;
mod expression;
mod frames;
pub mod inline;
mod source;

pub use expression::{Value, Variant};
pub use frames::FrameConvention;
pub use source::{arguments, first_word};

use crate::{Fragment, Relocation, RelocationTarget};
use anyhow::{Result, bail, ensure};
use hashbrown::{HashMap, HashSet};

const MOST_PASSES: u32 = 40;

/// What a target supplies.
pub struct Dialect {
    /// Starts a comment, as `//` does.
    pub comment: char,
    /// Separates statements, as a line's end does.
    pub separator: &'static str,
    /// The size of a `.word`.
    pub word_bytes: usize,
    /// Every instruction's size is a multiple of it.
    pub instruction_bytes: usize,
    /// The relocation type for an address that is subtracted from the next.
    pub subtractor: u8,
    pub frames: FrameConvention,
    /// Appends instructions that do nothing.
    pub pad: fn(usize, &mut Vec<u8>),
    /// Takes the mnemonic in lower case, and the rest of the statement.
    pub encode: fn(&mut Assembler, &str, &str) -> Option<()>,
}

/// Where the text stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Module,
    /// Among compiled code, whose frame describes it well enough to the unwinder.
    Function,
    NakedFunction,
}

pub struct Section {
    /// As `.section` takes it.
    pub specifier: String,
    pub contents: Fragment,
    /// Follow the contents.
    pub zeros: u64,
    pub alignment_log2: u8,
    pub has_instructions: bool,
    /// The current atom, and where it starts.
    atom: (u32, i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    #[default]
    Elsewhere,
    At {
        section: usize,
        offset: u64,
    },
    /// An offset from another symbol.
    Alias(String, i64),
    Absolute(i64),
    Common {
        size: u64,
        alignment_log2: u8,
    },
}

/// An entry for the symbol table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub definition: Definition,
    pub is_global: bool,
    pub is_hidden: bool,
    /// Mach-O's `n_desc`.
    pub description: u16,
}

pub struct Assembled {
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
}

#[derive(Default)]
struct Entry {
    symbol: Symbol,
    /// From the last pass, until this one defines it.
    value: Option<Value>,
    is_defined: bool,
    is_label: bool,
    /// A directive or a relocation names it.
    is_wanted: bool,
}

pub struct Assembler {
    dialect: &'static Dialect,
    setting: Setting,
    pub is_intel: bool,
    entries: Vec<Entry>,
    numbers: HashMap<String, u32>,
    /// How often each numeric label has been defined.
    repeats: HashMap<u64, u32>,
    sections: Vec<Section>,
    /// The current section and the one before it, and what `.pushsection` saved.
    chosen: [usize; 2],
    saved: Vec<[usize; 2]>,
    frame: Option<frames::Frame>,
    pass: u32,
    has_looked_ahead: bool,
    /// Counts the instructions of a pass.
    ordinal: u32,
    long_branches: HashSet<u32>,
}

const TEXT: &str = "__TEXT,__text,regular,pure_instructions";
/// In the names that stand for numeric labels. No text can spell it.
const NUMERIC: char = '\n';
const WEAK: u16 = 0x80;
const ALTERNATIVE_ENTRY: u16 = 0x200;

pub fn assemble(text: &str, dialect: &'static Dialect, setting: Setting) -> Result<Assembled> {
    let subject = if setting == Setting::Module { "module-level" } else { "inline" };
    ensure!(!text.contains(char::REPLACEMENT_CHARACTER), "{subject} assembly that is not UTF-8 is not supported");
    let statements = source::statements(text, dialect);
    let (entries, numbers, repeats, sections, saved, long_branches) = Default::default();
    let mut assembler = Assembler {
        dialect,
        setting,
        is_intel: false,
        entries,
        numbers,
        repeats,
        sections,
        chosen: [0; 2],
        saved,
        frame: None,
        pass: 0,
        has_looked_ahead: false,
        ordinal: 0,
        long_branches,
    };
    let mut before = Vec::new();
    while assembler.pass < MOST_PASSES {
        assembler.begin_pass();
        // A statement may fail only because a value is not final yet.
        let failed = source::read(&mut assembler, &statements)?;
        let after = assembler.end_pass();
        if !assembler.has_looked_ahead || assembler.pass > 0 && after == before {
            if let Some(statement) = failed {
                bail!("the {subject} assembly `{statement}` is not supported");
            }
            return assembler.finish();
        }
        (before, assembler.pass) = (after, assembler.pass + 1);
    }
    bail!("{subject} assembly whose labels never settle is not supported")
}

/// Looks a name up in a table.
pub fn find<Entry: Copy>(table: &[(&str, Entry)], name: &str) -> Option<Entry> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

impl Assembler {
    fn begin_pass(&mut self) {
        for entry in &mut self.entries {
            (entry.is_defined, entry.is_label, entry.is_wanted) = (false, false, false);
        }
        (self.is_intel, self.has_looked_ahead, self.ordinal, self.chosen) = (false, false, 0, [0; 2]);
        self.frame = None;
        self.repeats.clear();
        self.saved.clear();
        self.sections.clear();
        self.add_section(TEXT);
    }

    fn end_pass(&mut self) -> Vec<(Option<Value>, Symbol)> {
        for entry in self.entries.iter_mut().filter(|entry| !entry.is_defined) {
            (entry.value, entry.symbol.definition) = (None, Definition::Elsewhere);
        }
        self.entries.iter().map(|entry| (entry.value, entry.symbol.clone())).collect()
    }

    fn finish(mut self) -> Result<Assembled> {
        for section in &mut self.sections {
            for relocation in &mut section.contents.relocations {
                let RelocationTarget::Named(number) = &mut relocation.target else { continue };
                let entry = &mut self.entries[*number as usize];
                ensure!(!entry.symbol.name.contains(NUMERIC), "a numeric label outside its assembly is not supported");
                ensure!(
                    self.setting == Setting::Module || !entry.is_defined,
                    "the absolute address of a label in inline assembly is not supported"
                );
                (entry.is_wanted, *number) = (true, section.contents.names.len() as u32);
                section.contents.names.push(entry.symbol.name.clone());
            }
        }
        let is_listed = |entry: &Entry| match entry.symbol.definition {
            Definition::Absolute(_) => entry.is_wanted,
            Definition::Elsewhere => entry.is_wanted && !entry.is_defined,
            _ => true,
        };
        let symbols = self.entries.into_iter().filter(is_listed).map(|entry| entry.symbol).collect();
        Ok(Assembled { sections: self.sections, symbols })
    }

    fn intern(&mut self, name: &str) -> u32 {
        *self.numbers.entry_ref(name).or_insert_with(|| {
            self.entries.push(Entry { symbol: Symbol { name: name.into(), ..Symbol::default() }, ..Entry::default() });
            self.entries.len() as u32 - 1
        })
    }

    /// Whatever comes before its first symbol is an atom too.
    fn add_section(&mut self, specifier: &str) -> usize {
        let section = self.sections.len();
        let atom = self.intern(&format!("lassembly.{section}"));
        let entry = &mut self.entries[atom as usize];
        (entry.is_defined, entry.symbol.definition) = (true, Definition::At { section, offset: 0 });
        self.sections.push(Section {
            specifier: specifier.into(),
            contents: Fragment::default(),
            zeros: 0,
            alignment_log2: 0,
            has_instructions: false,
            atom: (atom, 0),
        });
        section
    }

    fn section(&mut self) -> &mut Section {
        &mut self.sections[self.chosen[0]]
    }

    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.section().contents.bytes
    }

    fn here(&self) -> Value {
        let Section { atom: (atom, start), contents, .. } = &self.sections[self.chosen[0]];
        Value { plus: Some(*atom), ..Value::of(contents.bytes.len() as i64 - start) }
    }

    /// From the next byte, if the linker cannot change it.
    pub fn distance_to(&self, value: Value) -> Option<i64> {
        value.subtract(self.here())?.constant()
    }

    /// For a reference that no relocation can express: from the next pass on, all that it spans is one atom.
    pub fn join_atoms(&mut self, value: Value) -> Option<()> {
        let offset_of = |entry: &Entry| match entry.symbol.definition {
            Definition::At { section, offset } if section == self.chosen[0] => Some(offset),
            _ => None,
        };
        let [there, here] = [value.plus?, self.here().plus?].map(|atom| offset_of(&self.entries[atom as usize]));
        let span = there?.min(here?) + 1..=there?.max(here?);
        let inner: Vec<bool> =
            self.entries.iter().map(|entry| offset_of(entry).is_some_and(|offset| span.contains(&offset))).collect();
        for (entry, _) in self
            .entries
            .iter_mut()
            .zip(inner)
            .filter(|(entry, is_inner)| *is_inner && entry.symbol.description & WEAK == 0)
        {
            entry.symbol.description |= ALTERNATIVE_ENTRY;
        }
        self.has_looked_ahead = true;
        Some(())
    }

    /// For the bytes at `skip` past the end. The caller places the number of `value`, or gives it as `addend`.
    pub fn relocate(&mut self, skip: usize, value: Value, kind: u8, is_relative: bool, addend: i32) -> Option<()> {
        let target = RelocationTarget::Named(value.plus.filter(|_| value.minus.is_none())?);
        let offset = (self.bytes().len() + skip) as u32;
        let relocation = Relocation { offset, kind, is_relative, size_log2: 2, target, addend };
        self.section().contents.relocations.push(relocation);
        Some(())
    }

    /// Whether the current branch needs its long form. One that did once keeps it, so that the passes end.
    pub fn is_long_branch(&mut self, reaches: bool) -> bool {
        if !reaches {
            self.long_branches.insert(self.ordinal);
        }
        self.long_branches.contains(&self.ordinal)
    }

    fn instruction(&mut self, mnemonic: &str, rest: &str) -> Option<()> {
        self.ordinal += 1;
        self.section().has_instructions = true;
        (self.dialect.encode)(self, &mnemonic.to_ascii_lowercase(), rest)
    }

    fn look_up(&mut self, name: &str, variant: Variant) -> Option<Value> {
        let number = self.intern(name);
        let Entry { value, is_defined, .. } = self.entries[number as usize];
        self.has_looked_ahead |= !is_defined;
        let itself = Value { plus: Some(number), ..Value::of(0) };
        let value = match value {
            // The table has slots only for whole symbols.
            Some(_) if variant.is_indirect() => Some(itself).filter(|_| !self.is_temporary(name))?,
            Some(value) => value,
            // Branches start short.
            None if self.pass == 0 => self.here(),
            None => itself,
        };
        if variant == Variant::None { Some(value) } else { value.plus.map(|_| Value { variant, ..value }) }
    }

    /// The name of the last definition of a numeric label, or of the next.
    fn numeric_name(&self, label: u64, is_forward: bool) -> String {
        format!("L{label}{NUMERIC}{}", self.repeats.get(&label).unwrap_or(&0) + u32::from(is_forward))
    }

    /// Whether the linker will not see a symbol.
    fn is_temporary(&self, name: &str) -> bool {
        self.setting != Setting::Module || name.starts_with('L')
    }

    fn define(&mut self, name: &str, value: Value, definition: Definition) -> Option<&mut Entry> {
        // C could refer to such a name.
        (self.setting == Setting::Module || !name.starts_with('_')).then_some(())?;
        let number = self.intern(name);
        let entry = Some(&mut self.entries[number as usize]).filter(|entry| !entry.is_label)?;
        (entry.value, entry.is_defined, entry.symbol.definition) = (Some(value), true, definition);
        Some(entry)
    }

    fn label(&mut self, name: &str) -> Option<()> {
        let mut name = name.to_owned();
        if let Ok(label) = name.parse() {
            name = self.numeric_name(label, true);
            *self.repeats.entry(label).or_default() += 1;
        }
        let (section, offset) = (self.chosen[0], self.bytes().len() as u64);
        let mut definition = Definition::At { section, offset };
        if !self.is_temporary(&name) {
            let number = self.intern(&name);
            if self.entries[number as usize].symbol.description & ALTERNATIVE_ENTRY == 0 {
                self.section().atom = (number, offset as i64);
            }
        } else {
            // The linker cuts these sections into their literals, whatever their symbols.
            if ["literal", "cstring"].iter().any(|kind| self.sections[section].specifier.contains(kind)) {
                self.label(&format!("lassembly.{section}.{offset}.{}", name.replace(NUMERIC, ".")))?;
            }
            definition = Definition::Elsewhere;
        }
        self.define(&name, self.here(), definition)?.is_label = true;
        Some(())
    }

    fn assign(&mut self, name: &str, text: &str) -> Option<()> {
        let mut value = self.evaluate(text).filter(|value| value.variant == Variant::None && name != ".")?;
        // An assignment fixes the distance between two atoms.
        let definition = |number: Option<u32>| Some(&self.entries[number? as usize].symbol.definition);
        if let (Some(&Definition::At { section, offset }), Some(&Definition::At { section: other, offset: start })) =
            (definition(value.plus), definition(value.minus))
            && section == other
        {
            value = Value::of(value.number.wrapping_add(offset as i64 - start as i64));
        }
        let definition = match (value.plus, value.minus) {
            _ if self.is_temporary(name) => Definition::Elsewhere,
            (None, None) => Definition::Absolute(value.number),
            (Some(base), None) => Definition::Alias(self.entries[base as usize].symbol.name.clone(), value.number),
            _ => return None,
        };
        self.define(name, value, definition).map(drop)
    }
}
