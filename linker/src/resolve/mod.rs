//! Chooses one definition for each global symbol, loading archive members as they are needed.
//!
//! All objects of the command line are entered first. A symbol that is still undefined then comes from the first
//! library, archive or dylib, that has it. Files are parsed in parallel but entered in a fixed order.

mod auto_link;
mod exports;
mod libraries;
pub mod symbols;

use crate::input::dylibs::Dylibs;
use crate::input::{Contents, Storage};
use crate::objc::stubs::MessageStub;
use crate::options::{Config, OutputKind};
use anyhow::{Result, bail};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use indexmap::IndexMap;
pub use libraries::Libraries;
use rayon::prelude::*;
use symbols::{Definition, FileId, Reference, SymbolId, SymbolTable, Visibility};
use thinweld_lto as lto;
use thinweld_macho::Name;
use thinweld_macho::object_file::{Object, SymbolKind};

/// Into how many batches files are divided for entering their symbols.
const BATCHES: usize = 64;
const SMALLEST_BATCH: usize = 16;

/// Where a file stands: its input's position on the command line, then its own in an archive.
pub type Position = (u32, u32);

/// Where a debugger can read an object.
#[derive(PartialEq, Eq)]
pub enum Home {
    Input,
    /// Compiled from bitcode, and kept in this file.
    Kept(std::path::PathBuf),
    /// Compiled from bitcode, and not kept.
    Memory,
}

/// A native object or bitcode file that takes part in the link.
pub struct File<'data> {
    pub name: String,
    pub position: Position,
    pub home: Home,
    pub contents: Box<Contents<'data>>,
    /// The global symbol for each entry of the file's symbol table that is one.
    pub globals: Vec<PackedOption<SymbolId>>,
    /// None of its symbols is exported.
    pub is_hidden: bool,
    /// It was bitcode.
    pub is_compiled: bool,
}

pub struct Resolver<'data> {
    pub config: &'data Config,
    pub storage: &'data Storage,
    pub files: PrimaryMap<FileId, File<'data>>,
    pub symbols: SymbolTable<'data>,
    pub dylibs: Dylibs,
    /// Symbols that the command line demands, each with the reason.
    pub required: Vec<(SymbolId, &'static str)>,
    pub entry: Option<SymbolId>,
    /// The loader's function that binds lazily, if the image can use it.
    pub binder: Option<SymbolId>,
    /// Why auto-link options had no effect.
    pub auto_link_failures: Vec<String>,
    pub message_stubs: IndexMap<SymbolId, MessageStub<'data>>,
    pub libraries: Libraries<'data>,
    /// Symbols that have been referred to, and not yet been looked for in the libraries.
    wanted: Vec<SymbolId>,
    duplicates: IndexMap<SymbolId, Vec<Definition>>,
    /// Files whose symbols have yet to be entered.
    pending: Vec<FileId>,
}

/// One entry of a file's symbol table, native or bitcode.
struct Entry<'data> {
    name: Name<'data>,
    definition: Definition,
    is_weak: bool,
    visibility: Visibility,
}

impl<'data> Resolver<'data> {
    pub fn new(config: &'data Config, storage: &'data Storage) -> Self {
        let mut resolver = Self {
            config,
            storage,
            files: PrimaryMap::new(),
            symbols: SymbolTable::default(),
            dylibs: Dylibs::default(),
            required: Vec::new(),
            entry: None,
            binder: None,
            auto_link_failures: Vec::new(),
            message_stubs: IndexMap::new(),
            libraries: Libraries::new(config, storage),
            wanted: Vec::new(),
            duplicates: IndexMap::new(),
            pending: Vec::new(),
        };
        resolver.enter_command_line_symbols();
        resolver
    }

    fn enter_command_line_symbols(&mut self) {
        let options = &self.config.options;
        let header = match options.kind {
            OutputKind::Executable => ("__mh_execute_header", Visibility::Default),
            OutputKind::Dylib => ("__mh_dylib_header", Visibility::Hidden),
            OutputKind::Bundle | OutputKind::Object => ("__mh_bundle_header", Visibility::Hidden),
        };
        for (name, visibility) in
            [header, ("___dso_handle", Visibility::Hidden)].into_iter().filter(|_| !self.config.is_relocatable())
        {
            let id = self.symbols.intern(Name::new(name.as_bytes()));
            self.define(id, Definition::Header, false, visibility);
        }
        if self.config.is_executable() {
            let name = options.entry.as_deref().unwrap_or("_main");
            self.entry = Some(self.require(name.as_bytes(), "the entry point"));
        }
        for name in &options.required_symbols {
            self.require(name.as_bytes(), "-u");
        }
        for name in self.config.exported.iter().flat_map(|patterns| &patterns.names) {
            self.require(name, "the list of exported symbols");
        }
        for name in &self.config.reexported.names {
            self.require(name, "-reexported_symbols_list");
        }
        if let Some(name) = &options.initializer {
            let object = Object::with_initializer(name.as_bytes());
            self.add_file("-init".into(), (0, 0), Box::new(Contents::Native(object)), false);
            self.enter_pending();
        }
        self.libraries.auto_links.note(options, &options.added_auto_links);
        for (existing, new) in &options.aliases {
            let target = self.require(existing.as_bytes(), "-alias");
            let id = self.symbols.intern(Name::new(new.as_bytes()));
            self.define(id, Definition::Alias(target), false, Visibility::Default);
        }
    }

    fn require(&mut self, name: &'data [u8], reason: &'static str) -> SymbolId {
        let id = self.symbols.intern(Name::new(name));
        self.refer(id, Reference::Strong);
        self.symbols.all[id].is_root = true;
        self.required.push((id, reason));
        id
    }

    pub fn refer(&mut self, id: SymbolId, reference: Reference) {
        let symbol = &mut self.symbols.all[id];
        if symbol.reference == Reference::None && symbol.definition == Definition::None {
            self.wanted.push(id);
        }
        symbol.reference = symbol.reference.max(reference);
    }

    fn define(&mut self, id: SymbolId, definition: Definition, is_weak: bool, visibility: Visibility) {
        let symbol = &mut self.symbols.all[id];
        if !symbol.define(definition, is_weak, visibility) {
            self.duplicates.entry(id).or_insert_with(|| vec![symbol.definition]).push(definition);
        }
    }

    fn add_file(&mut self, name: String, position: Position, contents: Box<Contents<'data>>, is_hidden: bool) {
        if self.config.options.trace_files {
            crate::reports::say(&name);
        }
        let file = self.files.push(File {
            name,
            position,
            home: Home::Input,
            contents,
            globals: Vec::new(),
            is_hidden,
            is_compiled: false,
        });
        self.pending.push(file);
    }

    /// Puts the object that LTO made in the place of its bitcode, so that the order of initializers stays.
    pub fn replace_bitcode(&mut self, file: FileId, object: Box<Contents<'data>>) -> Box<Contents<'data>> {
        self.files[file].is_compiled = true;
        self.pending.push(file);
        std::mem::replace(&mut self.files[file].contents, object)
    }

    /// Most names are known from earlier files, and those are looked up in parallel.
    fn enter_pending(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        for files in pending.chunks((pending.len() / BATCHES).max(SMALLEST_BATCH)) {
            let known: Vec<_> = match files {
                [_] => vec![Vec::new()],
                _ => files.par_iter().map(|&file| self.look_up(&self.files[file].contents)).collect(),
            };
            files.iter().zip(known).for_each(|(&file, known)| self.enter_symbols(file, &known));
        }
    }

    /// For each entry of the file's symbol table, the symbol of that name if there is one yet.
    fn look_up(&self, contents: &Contents) -> Vec<Option<SymbolId>> {
        match contents {
            Contents::Native(object) => {
                object.symbols.iter().map(|it| it.external.then(|| self.symbols.find(it.name))?).collect()
            }
            Contents::Bitcode(file) => file.symbols.iter().map(|it| self.symbols.find(Name::new(it.name))).collect(),
        }
    }

    fn enter_symbols(&mut self, file: FileId, known: &[Option<SymbolId>]) {
        let (entries, is_compiled) = (self.read_entries(file), self.files[file].is_compiled);
        let is_native = matches!(*self.files[file].contents, Contents::Native(_));
        let mut globals = Vec::with_capacity(entries.len());
        for entry in entries {
            let found = known.get(globals.len()).copied().flatten();
            let id = entry.as_ref().map(|entry| found.unwrap_or_else(|| self.symbols.intern(entry.name)));
            globals.push(id.into());
            let Some((id, entry)) = id.zip(entry) else { continue };
            self.symbols.all[id].in_native_code |= is_native && !is_compiled;
            if entry.definition != Definition::None {
                let visibility = if self.files[file].is_hidden { Visibility::Hidden } else { entry.visibility };
                self.define(id, entry.definition, entry.is_weak, visibility);
            } else if !is_compiled || self.symbols.all[id].reference == Reference::None {
                // Otherwise the bitcode has already said whether the reference is weak.
                self.refer(id, if entry.is_weak { Reference::Weak } else { Reference::Strong });
            }
        }
        self.files[file].globals = globals;
        self.libraries.auto_links.note(&self.config.options, self.files[file].contents.linker_options());
    }

    fn read_entries(&mut self, file: FileId) -> Vec<Option<Entry<'data>>> {
        let here = |index: usize| Definition::File { file, index: index as u32 };
        let mut aliased = Vec::new();
        let entries = match &*self.files[file].contents {
            Contents::Native(object) => (object.symbols.iter().enumerate())
                .map(|(index, symbol)| {
                    let definition = match symbol.kind {
                        _ if !symbol.external => return None,
                        SymbolKind::Undefined => Definition::None,
                        SymbolKind::Common { size, alignment } => Definition::Common { size, alignment },
                        SymbolKind::Alias(name) => {
                            aliased.push(self.symbols.intern(Name::new(name)));
                            Definition::Alias(aliased[aliased.len() - 1])
                        }
                        _ => here(index),
                    };
                    let visibility = Visibility::new(symbol.hidden, symbol.can_be_hidden());
                    Some(Entry { name: symbol.name, definition, is_weak: symbol.is_weak(), visibility })
                })
                .collect(),
            Contents::Bitcode(bitcode) => (bitcode.symbols.iter().enumerate())
                .map(|(index, symbol)| {
                    let (definition, is_weak) = match symbol.kind {
                        lto::SymbolKind::Undefined => (Definition::None, symbol.weak),
                        lto::SymbolKind::Defined => (here(index), symbol.weak),
                        // The linker allocates every common symbol, so LTO sees them all as declarations.
                        lto::SymbolKind::Common { size, alignment } => {
                            (Definition::Common { size, alignment: alignment.max(1).ilog2() as u8 }, false)
                        }
                    };
                    let visibility = Visibility::new(symbol.hidden, is_weak && symbol.can_be_hidden);
                    Some(Entry { name: Name::new(symbol.name), definition, is_weak, visibility })
                })
                .collect(),
        };
        for target in aliased {
            self.refer(target, Reference::Strong);
            self.symbols.all[target].in_native_code = true;
        }
        entries
    }

    /// Looks up everything that is wanted, and what that brings in, until nothing changes.
    #[tracing::instrument(skip_all)]
    pub fn resolve(&mut self) -> Result<()> {
        self.search_libraries()?;
        if self.duplicates.is_empty() {
            return Ok(());
        }
        let place = |definition: &Definition| match *definition {
            Definition::File { file, .. } => format!("defined in {}", self.files[file].name),
            Definition::Alias(_) => "defined as an alias".to_owned(),
            _ => "defined by the linker".to_owned(),
        };
        let symbols = self.duplicates.iter();
        let symbols = symbols.map(|(&id, places)| (self.symbols.all[id].name.bytes, places.iter().map(place)));
        bail!(self.config.options.list_symbols("duplicate", symbols))
    }

    /// Settles what is left once every file is native.
    #[tracing::instrument(name = "finish resolution", skip_all)]
    pub fn finish(mut self) -> Self {
        if !self.config.is_relocatable() {
            let name = Name::new(b"dyld_stub_binder");
            if let Some(import) = self.dylibs.find(name, u32::MAX) {
                let id = self.symbols.intern(name);
                self.refer(id, Reference::Strong);
                if !self.symbols.all[id].is_in_image() {
                    self.symbols.all[id].definition = Definition::Import(import);
                }
                self.binder = Some(id);
            }
        }
        self.choose_exports();
        self
    }
}
