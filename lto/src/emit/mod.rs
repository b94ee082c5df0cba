//! Turns a module's compiled functions and variables into a Mach-O object like those that clang writes.

mod assembly;
mod debug;
mod file;
mod sections;
mod target;

use crate::Options;
use crate::backend::{Contents, Definition, Kind, Scope};
use anyhow::{Context, Result, ensure};
use file::{File, Name, NameId, Position, Referent, Relocation, add_in_place};
use hashbrown::{HashMap, HashSet};
use object::macho;
use sections::SectionName;
pub use target::Target;
use thinweld_bitcode::{Global, Layout, Linkage};
use thinweld_codegen::{CompiledFunction, Fragment, RelocationTarget};
use thinweld_ir::{Attributes, Data, DataReference, Place, SymbolId};

/// The bit of a compact unwind encoding that says that there is an exception table.
const HAS_EXCEPTION_TABLE: u32 = 0x4000_0000;
/// In a symbol's description.
const COLD_FUNCTION: u16 = 0x400;

/// What a back end made of one module.
pub struct Part<'a> {
    pub contents: Contents<'a>,
    pub is_needed: Vec<bool>,
    /// The needed functions, by their numbers in `contents` and in that order.
    pub compiled: Vec<(u32, CompiledFunction)>,
}

impl Part<'_> {
    /// Moves repeated code into functions of its own.
    pub fn outline(mut self, target: &Target) -> Self {
        let first = self.contents.next_symbol().as_u32();
        let mut functions: Vec<_> = self.compiled.iter_mut().map(|function| &mut function.1).collect();
        for function in (target.outline)(&mut functions, &|index| SymbolId::from_u32(first + index as u32)) {
            self.compiled.push((self.contents.add_outlined(), function));
            self.is_needed.push(true);
        }
        self
    }
}

/// Several parts must come from one thin link.
pub fn build(mut parts: Vec<Part>, target: &Target, options: &Options) -> Result<Vec<u8>> {
    let compiled: Vec<_> = parts.iter_mut().map(|part| std::mem::take(&mut part.compiled)).collect();
    let Some(first) = parts.first() else { return File::new(target).finish(options.build_version, &[]) };
    let mut builder = Builder {
        contents: &first.contents,
        target,
        file: File::new(target),
        names: HashMap::new(),
        labels: HashMap::new(),
        literals: HashMap::new(),
        spelled: HashMap::new(),
        thread_bootstrap: None,
        has_image_info: false,
        debug: Default::default(),
    };
    for (position, (Part { contents, is_needed, .. }, compiled)) in parts.iter().zip(compiled).enumerate() {
        if position > 0 {
            // Each back end numbers the symbols that it makes up from the same start.
            builder.names.retain(|&symbol, _| contents.program.symbols.is_valid(symbol));
            builder.contents = contents;
        }
        add_part(&mut builder, is_needed, compiled)?;
    }
    builder.write_debug_information()?;
    let linker_options: Vec<_> = parts.iter().flat_map(|part| part.contents.unit.module.linker_options()).collect();
    builder.file.finish(options.build_version, &linker_options)
}

fn add_part(builder: &mut Builder, is_needed: &[bool], compiled: Vec<(u32, CompiledFunction)>) -> Result<()> {
    let contents = builder.contents;
    contents.assembly.iter().try_for_each(|assembled| builder.add_assembly(assembled))?;
    for (index, function) in &compiled {
        let symbol = contents.definitions[*index as usize].symbol;
        builder.labels.extend(function.labels.iter().map(|&(label, offset)| ((symbol, label), offset)));
    }
    for (index, function) in compiled {
        builder.add_function(index, function).with_context(|| contents.describe(index))?;
    }
    let needed = || contents.definitions.iter().zip(0..).filter(|(_, index)| is_needed[*index as usize]);
    for (definition, index) in needed() {
        match &definition.kind {
            Kind::Variable(data, layout) => builder.add_variable(definition, data, *layout),
            Kind::Common(layout) => builder.add_common(definition, *layout),
            Kind::Function | Kind::Alias { .. } => continue,
        }
        .with_context(|| contents.describe(index))?;
    }
    for (definition, index) in needed() {
        if let Kind::Alias { target, offset } = definition.kind {
            builder.add_alias(definition, target, offset).with_context(|| contents.describe(index))?;
        }
    }
    contents.assembly.iter().try_for_each(|assembled| builder.finish_assembly(assembled))?;
    builder.describe_variables(is_needed);
    builder.add_initialisers()?;
    builder.add_image_info()?;
    builder.mark_weak_references();
    Ok(())
}

struct Builder<'a> {
    contents: &'a Contents<'a>,
    target: &'a Target,
    file: File<'a>,
    names: HashMap<SymbolId, NameId>,
    /// The offset of each label in its function.
    labels: HashMap<(SymbolId, u32), u32>,
    literals: HashMap<Vec<u8>, NameId>,
    /// The symbols that only assembly names.
    spelled: HashMap<String, NameId>,
    thread_bootstrap: Option<NameId>,
    has_image_info: bool,
    debug: debug::Described,
}

impl<'a> Builder<'a> {
    fn global(&self, definition: &Definition) -> Option<&'a Global<'a>> {
        Some(&self.contents.unit.module.globals[definition.global?])
    }

    fn named_section(&self, definition: &Definition) -> Result<Option<SectionName<'a>>> {
        definition.global.and_then(|global| self.contents.unit.section(global)).map(SectionName::parse).transpose()
    }

    fn is_weak(&self, definition: &Definition) -> bool {
        definition.scope != Scope::Local && self.global(definition).is_some_and(|global| global.linkage.is_weak())
    }

    /// A reference until the symbol is defined.
    fn name(&mut self, symbol: SymbolId) -> NameId {
        let reference = || Name { text: self.contents.object_name(symbol), scope: macho::N_EXT, ..Name::default() };
        *self.names.entry(symbol).or_insert_with(|| self.file.names.push(reference()))
    }

    fn local_name(&mut self, text: Vec<u8>, position: Position) -> NameId {
        self.file.names.push(Name { text, position: Some(position), ..Name::default() })
    }

    fn define(&mut self, definition: &Definition, position: Option<Position>) -> &mut Name {
        let mut description = 0;
        if self.is_weak(definition) {
            // Both bits together let the linker hide the symbol if every other copy agrees.
            let can_be_hidden = !self.contents.program.symbols[definition.symbol].must_stay_visible;
            let hiding = if can_be_hidden && definition.scope == Scope::Global { macho::N_WEAK_REF } else { 0 };
            description = macho::N_WEAK_DEF | hiding;
        }
        if definition.global.is_some_and(|global| self.contents.unit.used.binary_search(&global).is_ok()) {
            description |= macho::N_NO_DEAD_STRIP;
        }
        let scope = match definition.scope {
            Scope::Local => 0,
            Scope::Hidden => macho::N_EXT | macho::N_PEXT,
            Scope::Global => macho::N_EXT,
        };
        let id = self.name(definition.symbol);
        let name = &mut self.file.names[id];
        (name.position, name.scope, name.description) = (position, scope, description);
        name
    }

    /// A symbol and an offset from it.
    fn locate(&mut self, place: Place) -> (NameId, u64) {
        match place {
            Place::Symbol(symbol) => (self.name(symbol), 0),
            Place::Label { function, label } => {
                (self.name(function), self.labels.get(&(function, label)).copied().unwrap_or(0).into())
            }
        }
    }

    fn add_pointer(&mut self, start: Position, offset: u64, referent: Referent) -> Result<&mut [u8]> {
        self.file.relocate(
            start,
            Relocation { offset, referent, kind: self.target.absolute, is_relative: false, size_log2: 3 },
        )
    }

    fn add_function(&mut self, index: u32, function: CompiledFunction) -> Result<()> {
        let definition = &self.contents.definitions[index as usize];
        let mut section = self.named_section(definition)?.unwrap_or(sections::TEXT);
        section.flags |= macho::S_ATTR_SOME_INSTRUCTIONS;
        let wanted = self.global(definition).and_then(|global| global.alignment_log2).unwrap_or(0);
        let code =
            self.add_fragment(section, &function.code, function.alignment_log2.max(wanted), &function.constants)?;
        let record = self.contents.program.symbols.get(definition.symbol);
        let is_cold = record.is_some_and(|record| record.facts.attributes.contains(Attributes::COLD));
        self.define(definition, Some(code)).description |= if is_cold { COLD_FUNCTION } else { 0 };
        if let Some(description) = function.debug {
            self.describe_function(description, code, function.code.bytes.len());
        }

        let mut entry = [0; 32];
        let encoding = function.unwind_encoding | if function.exceptions.is_some() { HAS_EXCEPTION_TABLE } else { 0 };
        entry[..8].copy_from_slice(&code.offset.to_le_bytes());
        entry[8..12].copy_from_slice(&(function.code.bytes.len() as u32).to_le_bytes());
        entry[12..16].copy_from_slice(&encoding.to_le_bytes());
        let entry = self.file.append(sections::COMPACT_UNWIND, &entry, entry.len() as u64, 3)?;
        self.add_pointer(entry, 0, Referent::Section(code.section))?;
        if let Some((personality, table)) = &function.exceptions {
            let table = self.add_fragment(sections::EXCEPTION_TABLES, table, 2, &function.constants)?;
            self.local_name(format!("GCC_except_table{index}").into_bytes(), table);
            let personality = self.name(*personality);
            self.add_pointer(entry, 16, Referent::Name(personality))?;
            add_in_place(self.add_pointer(entry, 24, Referent::Section(table.section))?, table.offset);
        }
        Ok(())
    }

    fn add_fragment(
        &mut self,
        section: SectionName<'a>,
        fragment: &Fragment,
        alignment_log2: u8,
        constants: &[Vec<u8>],
    ) -> Result<Position> {
        let start = self.file.append(section, &fragment.bytes, fragment.bytes.len() as u64, alignment_log2)?;
        for &thinweld_codegen::Relocation { offset, kind, is_relative, size_log2, target, addend } in
            &fragment.relocations
        {
            let (name, label_offset) = match target {
                RelocationTarget::Place(place) => self.locate(place),
                RelocationTarget::Named(index) => (self.spelled(&fragment.names[index as usize])?, 0),
                RelocationTarget::Constant(index) => (self.literal(&constants[index as usize])?, 0),
            };
            let relocation =
                Relocation { offset: offset.into(), referent: Referent::Name(name), kind, is_relative, size_log2 };
            let bytes = self.file.relocate(start, relocation)?;
            match (self.target.addend, label_offset.wrapping_add_signed(addend.into())) {
                (_, 0) => {}
                (None, addend) => add_in_place(bytes, addend),
                (Some(kind), addend) => {
                    ensure!((addend as i64).unsigned_abs() < 1 << 23, "a label is too far into its function");
                    self.file.relocate(
                        start,
                        Relocation {
                            referent: Referent::Addend(addend as u32),
                            kind,
                            is_relative: false,
                            ..relocation
                        },
                    )?;
                }
            }
        }
        Ok(start)
    }

    fn literal(&mut self, bytes: &[u8]) -> Result<NameId> {
        if let Some(&name) = self.literals.get(bytes) {
            return Ok(name);
        }
        let size = bytes.len() as u64;
        let section = sections::literals(size).unwrap_or(sections::CONSTANTS);
        let position = self.file.append(section, bytes, size, size.next_power_of_two().ilog2().min(4) as u8)?;
        let name = self.local_name(format!("lliteral.{}", self.literals.len()).into_bytes(), position);
        self.literals.insert(bytes.to_vec(), name);
        Ok(name)
    }

    fn add_variable(&mut self, definition: &Definition, data: &Data, layout: Layout) -> Result<()> {
        let global = self.global(definition);
        let is_thread_local = global.is_some_and(|global| global.is_thread_local);
        let chosen = |global| sections::choose(global, data, layout, self.is_weak(definition));
        let named = self.named_section(definition)?.filter(|_| !is_thread_local);
        let section = named.or_else(|| global.map(chosen)).unwrap_or(sections::LOCAL_ZEROS);
        // The linker cuts sections at symbols, so two may not share an address.
        let mut position = self.file.append(section, &data.bytes, data.size.max(1), layout.alignment_log2)?;
        for reference in &data.references {
            self.add_reference(position, reference)?;
        }
        if is_thread_local {
            let text = [&self.contents.object_name(definition.symbol)[..], b"$tlv$init"].concat();
            let template = self.local_name(text, position);
            let reference = || Name { text: b"__tlv_bootstrap".to_vec(), scope: macho::N_EXT, ..Name::default() };
            let bootstrap = *self.thread_bootstrap.get_or_insert_with(|| self.file.names.push(reference()));
            position = self.file.append(sections::THREAD_DESCRIPTORS, &[], 24, 3)?;
            self.add_pointer(position, 0, Referent::Name(bootstrap))?;
            self.add_pointer(position, 16, Referent::Name(template))?;
        }
        self.define(definition, Some(position));
        Ok(())
    }

    fn add_reference(&mut self, start: Position, reference: &DataReference) -> Result<()> {
        let DataReference { offset, size, target, minus, addend } = *reference;
        let (target, target_offset) = self.locate(target);
        let minus = minus.map(|minus| self.locate(minus));
        let addend = target_offset.wrapping_add_signed(addend).wrapping_sub(minus.map_or(0, |minus| minus.1));
        let (referent, kind, size_log2) = (Referent::Name(target), self.target.absolute, size.ilog2() as u8);
        let relocation = Relocation { offset, referent, kind, is_relative: false, size_log2 };
        add_in_place(self.file.relocate(start, relocation)?, addend);
        match minus {
            // The distance between two labels of a function is known already.
            Some((minus, _)) if minus == target => drop(self.file.sections[start.section].relocations.pop()),
            Some((minus, _)) => {
                let (referent, kind) = (Referent::Name(minus), self.target.subtractor);
                self.file.relocate(start, Relocation { referent, kind, ..relocation })?;
            }
            None => {}
        }
        Ok(())
    }

    fn add_common(&mut self, definition: &Definition, layout: Layout) -> Result<()> {
        ensure!(layout.alignment_log2 < 16, "a common symbol cannot be aligned to more than 32 KiB");
        // Another part may have the same one.
        let id = self.name(definition.symbol);
        let Name { position, description, .. } = self.file.names[id];
        if position.is_none() {
            let name = self.define(definition, None);
            name.common_size = name.common_size.max(layout.size).max(1);
            name.description |= (description >> 8).max(layout.alignment_log2.into()) << 8;
        }
        Ok(())
    }

    fn add_alias(&mut self, definition: &Definition, target: SymbolId, offset: i64) -> Result<()> {
        let target = self.name(target);
        let start = self.file.names[target].position.context("an alias of a common symbol is not supported")?;
        let name =
            self.define(definition, Some(Position { offset: start.offset.wrapping_add_signed(offset), ..start }));
        if offset != 0 {
            name.description |= macho::N_ALT_ENTRY;
        }
        Ok(())
    }

    fn add_initialisers(&mut self) -> Result<()> {
        let initialisers = self.contents.initialisers.iter().map(|&symbol| (sections::INITIALISERS, symbol));
        for (section, symbol) in
            initialisers.chain(self.contents.terminators.iter().map(|&symbol| (sections::TERMINATORS, symbol)))
        {
            let (position, name) = (self.file.append(section, &[], 8, 3)?, self.name(symbol));
            self.add_pointer(position, 0, Referent::Name(name))?;
        }
        Ok(())
    }

    /// The record that tells the Objective-C runtime how the code was compiled.
    fn add_image_info(&mut self) -> Result<()> {
        const FIELDS: [(&str, u32); 8] = [
            ("Objective-C Garbage Collection", 0),
            ("Objective-C GC Only", 0),
            ("Objective-C Is Simulated", 0),
            ("Objective-C Class Properties", 0),
            ("Objective-C Image Swift Version", 0),
            ("Swift ABI Version", 8),
            ("Swift Minor Version", 16),
            ("Swift Major Version", 24),
        ];
        let module = self.contents.unit.module;
        let Some(section) = module.string_flag("Objective-C Image Info Section") else { return Ok(()) };
        if std::mem::replace(&mut self.has_image_info, true) {
            return Ok(());
        }
        let number = |name| module.integer_flag(name).unwrap_or(0) as u32;
        let flags = FIELDS.iter().fold(0, |flags, &(name, shift)| flags | number(name) << shift);
        let words = [number("Objective-C Image Info Version"), flags].map(u32::to_le_bytes);
        self.file.append(SectionName::parse(str::from_utf8(section)?)?, words.as_flattened(), 8, 0).map(drop)
    }

    /// The module's own declaration decides; a reference that came with an import is weak if any module's is.
    fn mark_weak_references(&mut self) {
        let Contents { unit, program, .. } = self.contents;
        let strong = unit.module.globals.iter().filter(|(_, global)| global.linkage != Linkage::ExternalWeak);
        let strong: HashSet<SymbolId> = strong.map(|(id, _)| unit.symbols[id]).collect();
        for (symbol, &name) in &self.names {
            if program.symbols.get(*symbol).is_some_and(|record| record.facts.may_be_null) && !strong.contains(symbol) {
                self.file.names[name].description |= macho::N_WEAK_REF;
            }
        }
    }
}
