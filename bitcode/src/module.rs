//! A bitcode file with one module.
//!
//! A split LTO unit has a second module, which holds the virtual tables. Its globals are numbered on from the first's,
//! so that the two look like one.

use crate::attributes::AttributeLists;
use crate::bitstream::{BlockInfo, Entry, Reader, Span, text};
use crate::body::Intrinsic;
use crate::constants::{Address, Constants, Pool};
use crate::demands;
use crate::metadata::{Findings, Table};
use crate::types::{Shape, Types};
use crate::{Global, GlobalId, GlobalKind, MAGIC, OrDamaged, WRAPPER_MAGIC, damaged, unsupported};
use anyhow::{Result, anyhow, ensure};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use std::sync::{Arc, Mutex, OnceLock};
use thinweld_ir::{Attributes, Data, Function, Place, SymbolId};

/// LLVM's numbers for kinds of blocks.
pub(crate) mod block {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const VALUE_NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const USE_LISTS: u64 = 18;
    pub const MODULE_PATHS: u64 = 19;
    pub const THIN_SUMMARY: u64 = 20;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
    pub const FULL_SUMMARY: u64 = 24;
    pub const SYMBOL_TABLE: u64 = 25;
    pub const LAST_KNOWN: u64 = 26;
    /// Ours, far from the numbers that LLVM gives out.
    pub const THINWELD: u64 = 0x7477;
}

const LINKER_OPTIONS: &str = "llvm.linker.options";

#[derive(Default)]
pub struct Module<'data> {
    /// The compiler that wrote it, such as `LLVM22.1.8`.
    pub producer: String,
    pub triple: String,
    pub globals: PrimaryMap<GlobalId, Global<'data>>,
    /// The section specifiers that globals name.
    pub sections: Vec<String>,
    /// The SHA-1 of the module, which ThinLTO bitcode carries.
    pub hash: Option<[u32; 5]>,
    /// The bitcode without its wrapper.
    pub bytes: &'data [u8],
    /// How many of the globals are not the second module's.
    pub(crate) own_count: u32,
    pub(crate) second: Option<Box<Module<'data>>>,
    /// Something that keeps all of it from being compiled.
    obstacle: Option<String>,
    /// The text of its module-level assembly.
    pub assembly: String,
    /// Before LLVM 18, x86-64 aligned `i128` to eight bytes.
    has_narrow_alignment: bool,
    pub source_name: Vec<u8>,
    /// Only for a stand-in.
    pub(crate) summarised_attributes: SecondaryMap<GlobalId, Attributes>,
    pub(crate) strings: &'data [u8],
    pub(crate) symbol_table: &'data [u8],
    /// Read when first needed, which a cached module's never is.
    metadata: OnceLock<(Table, Option<String>)>,
    has_linker_options: bool,
    local_metadata: OnceLock<PrimaryMap<GlobalId, OnceLock<Arc<Table>>>>,
    info: BlockInfo,
    /// All inner blocks but functions.
    blocks: Vec<Span>,
    tables: OnceLock<Result<Tables, String>>,
}

/// What bodies and variables refer to, and symbol resolution has no use for.
pub(crate) struct Tables {
    pub types: Types,
    pub attributes: AttributeLists,
    pub constants: Pool,
    pub bundle_tags: Vec<String>,
    /// The numbers and names of the kinds that may not be dropped.
    pub demanding_metadata: Vec<(u64, String)>,
    pub intrinsics: PrimaryMap<GlobalId, Option<Intrinsic>>,
    pub findings: Mutex<Findings>,
}

impl Tables {
    pub fn constants(&self) -> Constants<'_> {
        Constants { types: &self.types, module: &self.constants, function: &self.constants }
    }
}

/// What a variable's type says about its place in memory.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Zero if the type is opaque.
    pub size: u64,
    pub alignment_log2: u8,
    /// For an array of integers, the size of one.
    pub character_size: Option<u64>,
}

impl<'data> Module<'data> {
    pub fn parse(file: &'data [u8]) -> Result<Self> {
        let bytes = without_wrapper(file)?;
        let mut module = Module { bytes, ..Module::default() };
        let (none, mut record, mut contents) = (BlockInfo::default(), Vec::new(), Vec::new());
        let mut reader = Reader::open(bytes, Span::file(bytes), &none);
        // Archivers leave padding after the last block.
        while reader.remaining_bytes() > 8
            && let Entry::Block(span) = reader.next(&mut record)?
        {
            let mut inner = Reader::open(bytes, span, &none);
            match span.id {
                block::MODULE => contents.push(span),
                block::IDENTIFICATION => {
                    while let Some(code) = inner.next_record(&mut record)? {
                        match (code, &record[..]) {
                            (1, producer) => module.producer = text(producer),
                            (2, [epoch]) if *epoch > 0 => {
                                return Err(unsupported(format_args!("bitcode from {}", module.producer)));
                            }
                            _ => {}
                        }
                    }
                }
                block::STRINGS if inner.next_record(&mut record)?.is_some() => module.strings = inner.blob,
                block::SYMBOL_TABLE if inner.next_record(&mut record)?.is_some() => module.symbol_table = inner.blob,
                _ => {}
            }
        }
        match contents[..] {
            [] => return Err(damaged("there is no module")),
            [only] => module.read(only)?,
            [first, last] => {
                let mut second = Module { bytes, strings: module.strings, ..Module::default() };
                module.read(first).and(second.read(last))?;
                let before = module.sections.len() as u32;
                for global in second.globals.values() {
                    module.globals.push(Global { section: global.section.map(|own| before + own), ..global.clone() });
                }
                module.sections.extend(second.sections.iter().cloned());
                module.second = Some(Box::new(second));
            }
            _ => return Err(unsupported("a file with more than two modules")),
        }
        Ok(module)
    }

    fn read(&mut self, span: Span) -> Result<()> {
        self.read_contents(Reader::open(self.bytes, span, &BlockInfo::default()), &mut Vec::new())?;
        let has_options = self.find(block::METADATA).map(|reader| Table::lists_any(reader, LINKER_OPTIONS));
        self.has_linker_options = has_options.transpose()?.unwrap_or(false);
        if self.has_linker_options { self.check_metadata() } else { Ok(()) }
    }

    /// Empty if it is damaged, and then with the reason.
    #[inline]
    fn metadata_or_error(&self) -> &(Table, Option<String>) {
        self.metadata.get_or_init(|| {
            let mut table = Table::default();
            match self.find(block::METADATA).map_or(Ok(()), |reader| table.read(reader, &mut Vec::new())) {
                Ok(()) => (table, None),
                Err(error) => (Table::default(), Some(format!("{error:#}"))),
            }
        })
    }

    #[inline]
    pub(crate) fn metadata(&self) -> &Table {
        &self.metadata_or_error().0
    }

    fn check_metadata(&self) -> Result<()> {
        self.metadata_or_error().1.as_ref().map_or(Ok(()), |message| Err(anyhow!("{message}")))
    }

    /// Per function, if there is debug information.
    #[inline]
    pub(crate) fn local_metadata(&self) -> &PrimaryMap<GlobalId, OnceLock<Arc<Table>>> {
        self.local_metadata.get_or_init(|| {
            let count = if self.has_debug_information() { self.own_count } else { 0 };
            (0..count).map(|_| OnceLock::new()).collect()
        })
    }

    /// For one of the second module's globals, that module and the global's number in it.
    fn in_second(&self, id: GlobalId) -> Option<(&Module<'data>, GlobalId)> {
        Some((self.second.as_deref()?, GlobalId::from_u32(id.as_u32().checked_sub(self.own_count)?)))
    }

    pub(crate) fn of_second(&self, id: GlobalId) -> GlobalId {
        GlobalId::from_u32(self.own_count + id.as_u32())
    }

    fn read_contents(&mut self, mut reader: Reader, record: &mut Vec<u64>) -> Result<()> {
        let mut bodies = Vec::new();
        loop {
            let kind = match reader.next(record)? {
                Entry::End => break,
                Entry::Record(7) => GlobalKind::Variable,
                Entry::Record(8) => GlobalKind::Function,
                Entry::Record(14) => GlobalKind::Alias,
                Entry::Record(code) => {
                    match code {
                        1 if record[..] != [2] => return Err(unsupported("bitcode from before LLVM 5")),
                        2 => self.triple = text(record),
                        3 => self.has_narrow_alignment = !text(record).contains("i128:128"),
                        // A split unit gives its promoted functions their old names back, which only assembly could use.
                        4 => {
                            let text = text(record);
                            let lines = text.split_inclusive('\n');
                            self.assembly = lines.filter(|line| !line.starts_with(".lto_set_conditional")).collect();
                        }
                        5 => self.sections.push(text(record)),
                        9 => self.obstacle = Some("an alias in the old format".into()),
                        16 => self.source_name = record.iter().map(|&byte| byte as u8).collect(),
                        17 => {
                            self.hash = <[u64; 5]>::try_from(&record[..]).ok().map(|hash| hash.map(|word| word as u32))
                        }
                        18 => self.obstacle = Some("an `ifunc`".into()),
                        19.. => self.obstacle = Some(format!("the unknown module record {code}")),
                        _ => {}
                    }
                    continue;
                }
                Entry::Block(span) => {
                    match span.id {
                        block::INFO => self.info = BlockInfo::read(self.bytes, span)?,
                        block::FUNCTION => bodies.push(span),
                        ..=block::LAST_KNOWN | block::THINWELD => self.blocks.push(span),
                        id => self.obstacle = Some(format!("the unknown block {id}")),
                    }
                    continue;
                }
            };
            let global = Global::read(kind, record, self.strings)?;
            let has_section = global.section.is_none_or(|section| (section as usize) < self.sections.len());
            has_section.or_damaged("a section does not exist")?;
            self.globals.push(global);
        }
        self.own_count = self.globals.len() as u32;
        if self.is_stand_in() {
            return self.complete_stand_in();
        }
        let mut bodies = bodies.into_iter();
        for global in self.globals.values_mut().filter(|global| global.kind == GlobalKind::Function) {
            if global.is_definition {
                global.body = Some(bodies.next().or_damaged("a function's body is missing")?);
            }
        }
        Ok(())
    }

    pub(crate) fn open(&self, span: Span) -> Reader<'_, 'data> {
        Reader::open(self.bytes, span, &self.info)
    }

    pub(crate) fn find(&self, id: u64) -> Option<Reader<'_, 'data>> {
        self.blocks.iter().find(|span| span.id == id).map(|&span| self.open(span))
    }

    pub(crate) fn tables(&self) -> Result<&Tables> {
        let tables = self.tables.get_or_init(|| self.read_tables().map_err(|error| format!("{error:#}")));
        tables.as_ref().map_err(|message| anyhow!("{message}"))
    }

    fn read_tables(&self) -> Result<Tables> {
        self.obstacle.as_ref().map_or(Ok(()), |what| Err(unsupported(what)))?;
        let types = self
            .find(block::TYPES)
            .map(|reader| Types::read(reader, self.has_narrow_alignment))
            .transpose()?
            .unwrap_or_default();
        let (groups, lists) = (self.find(block::ATTRIBUTE_GROUPS), self.find(block::ATTRIBUTE_LISTS));
        let attributes = AttributeLists::read(groups, lists, &types)?;
        let (mut constants, mut record) = (Pool::new(self.own_count), Vec::new());
        if let Some(reader) = self.find(block::CONSTANTS) {
            constants.read(reader, &types, &mut record)?;
        }
        let mut bundle_tags = Vec::new();
        if let Some(mut reader) = self.find(block::BUNDLE_TAGS) {
            while reader.next_record(&mut record)?.is_some() {
                bundle_tags.push(text(&record));
            }
        }
        let mut demanding_metadata = Vec::new();
        if let Some(mut reader) = self.find(block::METADATA_KINDS) {
            while reader.next_record(&mut record)?.is_some() {
                let kind = record.split_first().map(|(&number, name)| (number, text(name)));
                demanding_metadata.extend(kind.filter(|kind| demands::is_demanding_metadata(&kind.1)));
            }
        }
        Ok(Tables {
            demanding_metadata,
            intrinsics: self.globals.values().map(Intrinsic::of).collect(),
            findings: Mutex::default(),
            types,
            attributes,
            constants,
            bundle_tags,
        })
    }

    pub(crate) fn is_for_intel(&self) -> bool {
        self.triple.starts_with("x86_64")
    }

    /// Reads the tables that bodies need.
    pub fn prepare(&self) -> Result<()> {
        self.tables().map(drop)
    }

    /// Fails if no object can be made of the module.
    pub fn check_compilable(&self) -> Result<()> {
        ensure!(!self.is_stand_in(), "it holds only a summary, which serves for --thinlto-index-only alone");
        self.prepare().and_then(|()| self.check_metadata())?;
        for &flag in self.metadata().named("llvm.module.flags") {
            let [_, key, _] = *self.metadata().node(flag) else { continue };
            let name = String::from_utf8_lossy(self.metadata().string(key, self.bytes).unwrap_or_default());
            let can_ignore = demands::is_harmless_flag(&name) || self.integer_flag(&name) == Some(0);
            ensure!(can_ignore, unsupported(format_args!("the module flag `{name}`")));
        }
        Ok(())
    }

    /// Decodes and verifies a body. `symbols` has an entry for each global. With a `number` for this module's nodes, the body has its debug
    /// information. Virtual calls that have one of the `targets` become direct.
    pub fn function(
        &self,
        id: GlobalId,
        symbols: &PrimaryMap<GlobalId, SymbolId>,
        number: Option<u32>,
        targets: Option<&crate::VirtualTargets>,
    ) -> Result<Function> {
        match self.in_second(id) {
            Some((second, id)) => {
                second.function(id, &symbols.values().skip(self.own_count as usize).copied().collect(), None, None)
            }
            None => crate::body::decode(self, id, symbols, number, targets),
        }
    }

    /// The length of a body's bitcode, which stands in for its size before it is decoded.
    pub fn body_bytes(&self, id: GlobalId) -> usize {
        self.globals[id].body.map_or(0, |span| span.bytes())
    }

    /// Of a function; empty for anything else.
    pub fn attributes(&self, id: GlobalId) -> Result<Attributes> {
        if let Some((second, id)) = self.in_second(id) {
            return second.attributes(id);
        }
        Ok(self.tables()?.attributes.get(self.globals[id].attributes)?.function | self.summarised_attributes[id])
    }

    /// Of a variable.
    pub fn layout(&self, id: GlobalId) -> Result<Layout> {
        if let Some((second, id)) = self.in_second(id) {
            return second.layout(id);
        }
        let (global, types) = (&self.globals[id], &self.tables()?.types);
        if global.ty == 0 && self.is_stand_in() {
            return Ok(Layout { size: 0, alignment_log2: 0, character_size: None });
        }
        let ty = &types[types.id(global.ty)?];
        let alignment_log2 = global.alignment_log2.unwrap_or(ty.alignment_log2);
        let character_size = match ty.shape {
            Shape::Array { element, .. } => match types[element].shape {
                Shape::Scalar(scalar) if scalar.is_integer() => Some(types[element].size),
                _ => None,
            },
            _ => None,
        };
        Ok(Layout { size: ty.size, alignment_log2, character_size })
    }

    /// The initial value of a defined variable.
    pub fn data(&self, id: GlobalId, symbols: &PrimaryMap<GlobalId, SymbolId>) -> Result<Data> {
        self.data_with(id, &|global| symbols[global])
    }

    fn data_with(&self, id: GlobalId, symbol_of: &dyn Fn(GlobalId) -> SymbolId) -> Result<Data> {
        if let Some((second, id)) = self.in_second(id) {
            return second.data_with(id, &|global| symbol_of(self.of_second(global)));
        }
        let (global, tables) = (&self.globals[id], self.tables()?);
        global.obstacle.map_or(Ok(()), |what| Err(unsupported(what)))?;
        tables.attributes.get(global.attributes)?.check_body()?;
        let value = global.operand.or_damaged("a variable has no value")? as u32;
        tables.constants().data(value, tables.types.id(global.ty)?, symbol_of)
    }

    /// The function or variable that an alias leads to in the end, and the offset into it.
    pub fn alias_target(&self, mut id: GlobalId) -> Result<(GlobalId, i64)> {
        if let Some((second, id)) = self.in_second(id) {
            return second.alias_target(id).map(|(target, offset)| (self.of_second(target), offset));
        }
        let (constants, mut offset) = (self.tables()?.constants(), 0u64);
        for _ in 0..=self.globals.len() {
            let Global { kind: GlobalKind::Alias, operand: Some(operand), .. } = self.globals[id] else {
                return Ok((id, offset as i64));
            };
            let Address { target: Some((target, None)), minus: None, addend } = constants.address(operand as u32)?
            else {
                return Err(unsupported("an alias of something other than a global"));
            };
            (id, offset) = (target, offset.wrapping_add(addend));
        }
        Err(damaged("aliases form a cycle"))
    }

    /// The contents of a reserved variable, in which symbols are this module's [`GlobalId`]s.
    fn list(&self, name: &str) -> Result<(Data, Vec<(u64, GlobalId)>)> {
        let is_list = |global: &Global| global.name == name.as_bytes() && global.kind == GlobalKind::Variable;
        let Some((id, _)) = self
            .globals
            .iter()
            .take(self.own_count as usize)
            .find(|(_, global)| is_list(global) && global.is_definition)
        else {
            return Ok(Default::default());
        };
        if self.is_stand_in() {
            // Each member is given the place that a structor's function has in its entry.
            let summary = self.summaries()?.and_then(|mut summaries| summaries[id].take()).unwrap_or_default();
            return Ok((Data::default(), summary.references.iter().map(|reference| (8, reference.0)).collect()));
        }
        let data = self.data_with(id, &|global| SymbolId::from_u32(global.as_u32()))?;
        let entries = data.references.iter().filter_map(|reference| match reference.target {
            Place::Symbol(symbol) => Some((reference.offset, GlobalId::from_u32(symbol.as_u32()))),
            Place::Label { .. } => None,
        });
        let entries = entries.collect();
        Ok((data, entries))
    }

    /// The members of `llvm.used` or `llvm.compiler.used`.
    pub fn used(&self, name: &str) -> Result<Vec<GlobalId>> {
        let others = self.second.as_ref().map_or(Ok(Vec::new()), |second| second.used(name))?;
        Ok(self
            .list(name)?
            .1
            .into_iter()
            .map(|entry| entry.1)
            .chain(others.into_iter().map(|id| self.of_second(id)))
            .collect())
    }

    /// The priorities and functions of `llvm.global_ctors` or `llvm.global_dtors`, in order of priority.
    pub fn structors(&self, name: &str) -> Result<Vec<(u32, GlobalId)>> {
        const ENTRY_SIZE: u64 = 24;
        let (data, entries) = self.list(name)?;
        let byte = |offset: u64| data.bytes.get(offset as usize).copied().unwrap_or(0);
        let priority = |start: u64| u32::from_le_bytes([0, 1, 2, 3].map(|index| byte(start + index)));
        let functions = entries.into_iter().filter(|entry| entry.0 % ENTRY_SIZE == 8);
        let mut structors: Vec<_> = functions.map(|(offset, function)| (priority(offset - 8), function)).collect();
        structors.sort_by_key(|entry| entry.0);
        Ok(structors)
    }

    fn flag(&self, name: &str) -> Option<u32> {
        self.metadata().named("llvm.module.flags").iter().find_map(|&flag| match *self.metadata().node(flag) {
            [_, key, value] if self.metadata().string(key, self.bytes) == Some(name.as_bytes()) => Some(value),
            _ => None,
        })
    }

    pub fn integer_flag(&self, name: &str) -> Option<i64> {
        self.metadata().integer(self.flag(name)?, self.tables().ok()?.constants())
    }

    pub fn string_flag(&self, name: &str) -> Option<&'data [u8]> {
        self.metadata().string(self.flag(name)?, self.bytes)
    }

    /// The words of each option.
    pub fn linker_options(&self) -> impl Iterator<Item = Vec<&'data [u8]>> {
        let words = |&option| {
            self.metadata().node(option).iter().filter_map(|&word| self.metadata().string(word, self.bytes)).collect()
        };
        self.has_linker_options.then(|| self.metadata().named(LINKER_OPTIONS)).into_iter().flatten().map(words)
    }
}

fn without_wrapper(file: &[u8]) -> Result<&[u8]> {
    let mut bytes = file;
    if file.starts_with(WRAPPER_MAGIC) {
        let word = |index: usize| file.as_chunks().0.get(index).map(|&word| u32::from_le_bytes(word) as usize);
        bytes = word(2)
            .zip(word(3))
            .and_then(|(start, size)| file.get(start..start + size))
            .or_damaged("it is cut short")?;
    }
    ensure!(bytes.starts_with(MAGIC), "not a bitcode file");
    Ok(bytes)
}
