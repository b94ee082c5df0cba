//! Module-level assembly, and the symbols that any assembly names by their spelling.

use super::Builder;
use super::file::{Name, NameId, Position};
use super::sections::SectionName;
use anyhow::{Context, Result, bail, ensure};
use object::macho;
use thinweld_codegen::assembly::{Assembled, Definition, Symbol};

impl<'a> Builder<'a> {
    pub(super) fn spelled(&mut self, text: &str) -> Result<NameId> {
        if let Some(&name) = self.spelled.get(text) {
            return Ok(name);
        }
        let Some(global) = self.contents.global_spelled(text) else {
            // Any other name is a label of some other piece of assembly.
            ensure!(text.starts_with('_'), "the label `{text}` of other assembly is not supported");
            return Ok(self.add_spelling(text));
        };
        Ok(self.name(self.contents.unit.symbols[global]))
    }

    fn add_spelling(&mut self, text: &str) -> NameId {
        let name = self.file.names.push(Name { text: text.into(), scope: macho::N_EXT, ..Name::default() });
        self.spelled.insert(text.into(), name);
        name
    }

    /// Must come before any code that may name its symbols.
    pub(super) fn add_assembly(&mut self, assembled: &'a Assembled) -> Result<()> {
        for Symbol { name, .. } in &assembled.symbols {
            if self.contents.global_spelled(name).is_none() && !self.spelled.contains_key(name) {
                self.add_spelling(name);
            }
        }
        let mut starts = Vec::new();
        for section in &assembled.sections {
            let mut name = SectionName::parse(&section.specifier)?;
            name.flags |= if section.has_instructions { macho::S_ATTR_SOME_INSTRUCTIONS } else { 0 };
            let (contents, alignment_log2) = (&section.contents, section.alignment_log2);
            let size = contents.bytes.len() as u64 + section.zeros;
            starts.push(if name.is_zero_fill() && contents.bytes.iter().all(|&byte| byte == 0) {
                self.file.append(name, &[], size, alignment_log2)?
            } else {
                ensure!(section.zeros == 0, "section `{}` cannot be filled with zeros", section.specifier);
                self.add_fragment(name, contents, alignment_log2, &[])?
            });
        }
        for symbol in &assembled.symbols {
            if let Definition::At { section, offset } = symbol.definition {
                let name = self.define_spelled(symbol)?;
                name.position = Some(Position { offset: starts[section].offset + offset, ..starts[section] });
            }
        }
        Ok(())
    }

    /// Settles what may refer to compiled definitions.
    pub(super) fn finish_assembly(&mut self, assembled: &Assembled) -> Result<()> {
        for symbol in &assembled.symbols {
            match symbol.definition {
                Definition::Alias(ref target, offset) => {
                    let target = self.spelled(target)?;
                    let start = self.file.names[target].position;
                    let start = start.with_context(|| {
                        format!("the alias `{}` of another module's symbol is not supported", symbol.name)
                    })?;
                    let name = self.define_spelled(symbol)?;
                    name.position = Some(Position { offset: start.offset.wrapping_add_signed(offset), ..start });
                    name.description |= if offset == 0 { 0 } else { macho::N_ALT_ENTRY };
                }
                Definition::Absolute(value) => self.define_spelled(symbol)?.absolute = Some(value as u64),
                Definition::Common { size, alignment_log2 } => {
                    let name = self.define_spelled(symbol)?;
                    (name.common_size, name.description) = (size, u16::from(alignment_log2) << 8);
                }
                Definition::At { .. } | Definition::Elsewhere => {}
            }
            let name = self.spelled(&symbol.name)?;
            let name = &mut self.file.names[name];
            name.scope |=
                if symbol.is_global { macho::N_EXT } else { 0 } | if symbol.is_hidden { macho::N_PEXT } else { 0 };
            name.description |= symbol.description;
            if name.position.is_none() && name.absolute.is_none() {
                name.description &= !(macho::N_WEAK_DEF | macho::N_NO_DEAD_STRIP);
            }
        }
        // The next part has locals of its own.
        self.spelled.retain(|_, name| self.file.names[*name].scope != 0);
        Ok(())
    }

    fn define_spelled(&mut self, symbol: &Symbol) -> Result<&mut Name> {
        let is_compiled = |global| self.contents.unit.module.globals[global].is_definition;
        let is_twice = self.contents.global_spelled(&symbol.name).is_some_and(is_compiled);
        let name = self.spelled(&symbol.name)?;
        let name = &mut self.file.names[name];
        if is_twice || name.position.is_some() {
            bail!("a second definition of `{}` by assembly is not supported", symbol.name);
        }
        name.scope = if symbol.is_global { macho::N_EXT } else { 0 };
        Ok(name)
    }
}
