//! The result of resolution in the form that later phases read: every atom has one dense id, every symbol one value.

use crate::input::Contents;
use crate::input::dylibs::{Dylibs, Import};
use crate::objc::stubs::MessageStub;
use crate::options::Config;
use crate::resolve::symbols::{Definition, Symbol, SymbolId};
use crate::resolve::{Home, Libraries, Resolver};
use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use indexmap::IndexMap;
use rayon::prelude::*;
use thinweld_macho::library::Export;
use thinweld_macho::object_file::{Atom, Object, Place, RelocationTarget, Section, SymbolKind};
use thinweld_macho::{SectionName, abi};

const SYMBOLS_PER_TASK: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AtomId(pub u32);
entity_impl!(AtomId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    Undefined,
    Atom(AtomId, u64),
    Absolute(u64),
    Header,
    Import(Import),
}

/// What a relocation refers to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Referent {
    Global(SymbolId),
    Local(Value),
}

/// An object that is part of the image.
pub struct Unit<'data> {
    pub name: String,
    pub home: Home,
    pub object: Object<'data>,
    pub globals: Vec<PackedOption<SymbolId>>,
    /// LTO made it.
    pub is_compiled: bool,
    /// Atoms that the linker has replaced, which are no roots.
    pub superseded: Vec<u32>,
    first_atom: u32,
}

pub struct Program<'data> {
    pub config: &'data Config,
    /// In the order of the command line, then the linker's own.
    pub units: Vec<Unit<'data>>,
    pub symbols: PrimaryMap<SymbolId, Symbol<'data>>,
    pub values: PrimaryMap<SymbolId, Value>,
    pub dylibs: Dylibs,
    /// Where advice on undefined symbols is looked for.
    pub libraries: Libraries<'data>,
    pub required: Vec<(SymbolId, &'static str)>,
    pub entry: Option<SymbolId>,
    /// If stubs are lazy, the word in which the binder keeps its state.
    pub binder_state: Option<AtomId>,
    /// The function that binds lazily.
    pub binder: Option<SymbolId>,
    /// Empty atoms that must come first in their sections or, if flagged, last.
    pub section_boundaries: Vec<(AtomId, bool)>,
    /// Empty atoms that stand at the start of their segment or, if flagged, at its end.
    pub segment_boundaries: Vec<(AtomId, bool)>,
    pub auto_link_failures: Vec<String>,
    pub message_stubs: IndexMap<SymbolId, MessageStub<'data>>,
    /// Atoms that are left out, each with the equal one whose address it takes.
    pub folded: SecondaryMap<AtomId, PackedOption<AtomId>>,
    /// The loader decides what the address is.
    is_bound: PrimaryMap<SymbolId, bool>,
    pub unit_of_atom: PrimaryMap<AtomId, u32>,
}

impl<'data> Unit<'data> {
    /// Indices wrap around, so that a relocation which the linker adds can name an atom of another unit.
    pub fn atom_id(&self, index: u32) -> AtomId {
        AtomId(self.first_atom.wrapping_add(index))
    }

    pub fn atom_index(&self, id: AtomId) -> u32 {
        id.0.wrapping_sub(self.first_atom)
    }

    pub fn atoms(&self) -> impl Iterator<Item = (AtomId, &Atom)> {
        (self.first_atom..).map(AtomId).zip(&self.object.atoms)
    }

    pub fn value_at(&self, place: Place) -> Value {
        Value::Atom(self.atom_id(place.atom), place.offset)
    }

    /// The value of an entry of this object's symbol table, whatever resolution made of its name.
    pub fn own_value(&self, index: u32) -> Value {
        match self.object.symbols[index as usize].kind {
            SymbolKind::Defined(place) => self.value_at(place),
            SymbolKind::Absolute(address) => Value::Absolute(address),
            _ => Value::Undefined,
        }
    }

    #[inline]
    pub fn referent(&self, target: RelocationTarget) -> Referent {
        match target {
            RelocationTarget::Atom(index) => Referent::Local(Value::Atom(self.atom_id(index), 0)),
            RelocationTarget::Symbol(index) => match self.globals[index as usize].expand() {
                Some(id) => Referent::Global(id),
                None => Referent::Local(self.own_value(index)),
            },
        }
    }
}

impl<'data> Program<'data> {
    #[tracing::instrument(name = "number atoms", skip_all)]
    pub fn new(mut resolver: Resolver<'data>) -> Result<Self> {
        let mut files: Vec<_> = std::mem::take(&mut resolver.files).into_iter().collect();
        files.sort_by_key(|(_, file)| file.position);
        let mut unit_of_file = SecondaryMap::new();
        let mut units = Vec::with_capacity(files.len() + 1);
        let mut first_atom = 0;
        for (id, file) in files {
            let Contents::Native(object) = *file.contents else { bail!("{}: the bitcode was not compiled", file.name) };
            unit_of_file[id] = units.len();
            let count = object.atoms.len() as u32;
            units.push(Unit {
                name: file.name,
                home: file.home,
                object,
                globals: file.globals,
                is_compiled: file.is_compiled,
                superseded: Vec::new(),
                first_atom,
            });
            first_atom += count;
        }

        let mut own = Unit {
            name: "the linker".into(),
            home: Home::Input,
            object: Object::default(),
            globals: Vec::new(),
            is_compiled: false,
            superseded: Vec::new(),
            first_atom,
        };
        let value_of = |symbol: &Symbol| match symbol.definition {
            Definition::File { file, index } => units[unit_of_file[file]].own_value(index),
            Definition::Import(import) => Value::Import(import),
            Definition::Header => Value::Header,
            Definition::None | Definition::Compiling | Definition::Alias(_) | Definition::Common { .. } => {
                Value::Undefined
            }
        };
        let symbols = resolver.symbols.all.values().as_slice().par_iter().with_min_len(SYMBOLS_PER_TASK);
        let mut values: PrimaryMap<SymbolId, Value> = symbols.map(value_of).collect::<Vec<_>>().into();
        let open: Vec<SymbolId> = values.keys().filter(|&id| values[id] == Value::Undefined).collect();
        for &id in &open {
            if let Definition::Common { size, alignment } = resolver.symbols.all[id].definition {
                let name = SectionName::new("__DATA", "__common");
                let place = own.object.add_section(name, abi::S_ZEROFILL, alignment, size, &[]);
                values[id] = own.value_at(place);
            }
        }
        add_created_sections(&resolver, &units, &mut own.object)?;
        let binder = resolver.binder;
        let is_lazy = !resolver.config.fixup_chains && !resolver.config.options.bind_at_load;
        let binder_state = binder.filter(|_| is_lazy).map(|_| {
            let state = own.object.add_section(SectionName::new("__DATA", "__data"), abi::S_REGULAR, 3, 8, &[0; 8]);
            own.atom_id(state.atom)
        });
        let symbols = open.iter().map(|&id| (id, &resolver.symbols.all[id]));
        let missing = symbols.filter(|(_, symbol)| symbol.definition == Definition::None);
        let missing: Vec<_> = missing.map(|(id, symbol)| (id, symbol.name.bytes)).collect();
        let section_boundaries = add_section_boundaries(&missing, &units, &mut own, &mut values);
        let segment_boundaries = add_segment_boundaries(&missing, &mut own, &mut values);
        follow_aliases(&mut resolver, &open, &mut units, &mut values)?;
        units.push(own);

        let owners = (0..).zip(&units).flat_map(|(index, unit)| std::iter::repeat_n(index, unit.object.atoms.len()));
        let mut program = Self {
            config: resolver.config,
            unit_of_atom: owners.collect(),
            units,
            symbols: resolver.symbols.all,
            values,
            dylibs: resolver.dylibs,
            libraries: resolver.libraries,
            required: resolver.required,
            entry: resolver.entry,
            binder_state,
            binder,
            section_boundaries,
            segment_boundaries,
            auto_link_failures: resolver.auto_link_failures,
            message_stubs: resolver.message_stubs,
            folded: SecondaryMap::new(),
            is_bound: PrimaryMap::new(),
        };
        program.allow_undefined(&missing);
        let ids =
            (0..program.symbols.len() as u32).into_par_iter().with_min_len(SYMBOLS_PER_TASK).map(SymbolId::from_u32);
        program.is_bound = ids.map(|id| program.decide_binding(id)).collect::<Vec<_>>().into();
        Ok(program)
    }

    /// Leaves to the loader the undefined symbols that the options allow.
    fn allow_undefined(&mut self, missing: &[(SymbolId, &[u8])]) {
        let options = &self.config.options;
        let allows_all = options.undefined != crate::options::UndefinedSymbols::Error;
        for &(id, name) in missing {
            // The boundaries of sections and segments have a value by now, although nothing defines them.
            let is_allowed = allows_all && !self.symbols[id].is_root || options.allows_undefined(name);
            if is_allowed && self.values[id] == Value::Undefined {
                self.values[id] = Value::Import(Import { dylib: None, export: Export::default() });
            }
        }
    }

    pub fn atom_count(&self) -> usize {
        self.unit_of_atom.len()
    }

    #[inline]
    pub fn atom(&self, id: AtomId) -> (&Unit<'data>, &Atom) {
        let unit = &self.units[self.unit_of_atom[id] as usize];
        (unit, &unit.object.atoms[unit.atom_index(id) as usize])
    }

    pub fn unit_mut(&mut self, id: AtomId) -> &mut Unit<'data> {
        &mut self.units[self.unit_of_atom[id] as usize]
    }

    pub fn section_of(&self, id: AtomId) -> &Section<'data> {
        let (unit, atom) = self.atom(id);
        unit.object.section_of(atom)
    }

    #[inline]
    pub fn value(&self, referent: Referent) -> Value {
        match referent {
            Referent::Global(id) => self.values[id],
            Referent::Local(value) => value,
        }
    }

    /// Whether a definition in an object's symbol table is the one that its name stands for.
    pub fn prevails(&self, unit: &Unit, index: u32) -> bool {
        unit.globals[index as usize].expand().is_none_or(|id| self.values[id] == unit.own_value(index))
    }

    fn decide_binding(&self, id: SymbolId) -> bool {
        match self.values[id] {
            Value::Import(_) => true,
            Value::Atom(..) => self.symbols[id].is_replaceable(self.config),
            _ => false,
        }
    }

    pub fn set_value(&mut self, id: SymbolId, value: Value) {
        self.values[id] = value;
        self.is_bound[id] = self.decide_binding(id);
    }

    #[inline]
    pub fn is_bound(&self, id: SymbolId) -> bool {
        self.is_bound[id]
    }

    /// The symbol, if the loader decides what its address is.
    #[inline]
    pub fn bound_symbol(&self, referent: Referent) -> Option<SymbolId> {
        if let Referent::Global(id) = referent { self.is_bound(id).then_some(id) } else { None }
    }

    /// Whether the loader unifies the definitions of a bound symbol across images.
    pub fn is_coalesced(&self, id: SymbolId) -> bool {
        match self.values[id] {
            Value::Import(import) => import.export.weak_definition,
            _ => self.symbols[id].is_weak,
        }
    }

    /// Names a position in an atom for an error: the function or variable, and the file.
    pub fn describe(&self, id: AtomId, offset: u64) -> String {
        let (unit, atom) = self.atom(id);
        let before = unit.object.symbols.iter().filter_map(|symbol| match symbol.kind {
            SymbolKind::Defined(place) if unit.atom_id(place.atom) == id && place.offset <= offset => {
                Some(((!symbol.is_temporary(), place.offset), symbol.name.bytes))
            }
            _ => None,
        });
        match before.max() {
            Some(((true, _), name)) => format!("{} in {}", self.config.options.show(name), unit.name),
            _ => format!("section {} in {}", unit.object.section_of(atom).name, unit.name),
        }
    }

    pub fn show(&self, referent: Referent) -> String {
        match referent {
            Referent::Global(id) => self.config.options.show(self.symbols[id].name.bytes),
            Referent::Local(Value::Atom(atom, offset)) => self.describe(atom, offset),
            Referent::Local(_) => "an absolute address".to_owned(),
        }
    }
}

/// Defines `section$start$SEGMENT$SECTION` and `section$end$...` as empty atoms.
fn add_section_boundaries<'data>(
    missing: &[(SymbolId, &'data [u8])],
    units: &[Unit],
    own: &mut Unit<'data>,
    values: &mut PrimaryMap<SymbolId, Value>,
) -> Vec<(AtomId, bool)> {
    let mut boundaries = Vec::new();
    for &(id, name) in missing {
        let Some(rest) = name.strip_prefix(b"section$") else { continue };
        let parts: Vec<&[u8]> = rest.splitn(3, |&byte| byte == b'$').collect();
        let [side @ (b"start" | b"end"), segment, section] = parts[..] else { continue };
        let name = SectionName { segment, section };
        let mut existing = units.iter().flat_map(|unit| &unit.object.sections).chain(&own.object.sections);
        let flags = existing.find(|section| section.name == name).map_or(abi::S_REGULAR, |section| section.flags);
        let place = own.object.add_section(name, flags, 0, 0, &[]);
        values[id] = own.value_at(place);
        boundaries.push((own.atom_id(place.atom), side == b"end"));
    }
    boundaries
}

/// Defines `segment$start$SEGMENT` and `segment$end$SEGMENT`.
fn add_segment_boundaries<'data>(
    missing: &[(SymbolId, &'data [u8])],
    own: &mut Unit<'data>,
    values: &mut PrimaryMap<SymbolId, Value>,
) -> Vec<(AtomId, bool)> {
    let mut boundaries = Vec::new();
    for &(id, name) in missing {
        let end = name.strip_prefix(b"segment$end$");
        if let Some(segment) = end.or(name.strip_prefix(b"segment$start$")) {
            let name = SectionName { segment, section: crate::layout::segments::BOUNDARY_SECTION };
            let place = own.object.add_section(name, abi::S_REGULAR, 0, 0, &[]);
            values[id] = own.value_at(place);
            boundaries.push((own.atom_id(place.atom), end.is_some()));
        }
    }
    boundaries
}

/// An alias of an import is a re-export under a new name, and the image's own uses of it go to the import.
fn follow_aliases(
    resolver: &mut Resolver,
    open: &[SymbolId],
    units: &mut [Unit],
    values: &mut PrimaryMap<SymbolId, Value>,
) -> Result<()> {
    const CHAIN_LIMIT: usize = 256;
    let mut of_imports = indexmap::IndexMap::new();
    let symbols = &resolver.symbols.all;
    let aliased =
        |id: &SymbolId| if let Definition::Alias(target) = symbols[*id].definition { Some(target) } else { None };
    for id in open.iter().copied().filter(|id| aliased(id).is_some()) {
        let target = std::iter::successors(Some(id), aliased).take(CHAIN_LIMIT + 1).last().unwrap_or(id);
        ensure!(
            aliased(&target).is_none(),
            "{} is an alias of itself, or leads through more than {CHAIN_LIMIT} aliases",
            resolver.config.options.show(symbols[id].name.bytes)
        );
        if matches!(values[target], Value::Import(_)) {
            of_imports.insert(id, target);
        }
        values[id] = values[target];
    }
    for (&id, &target) in &of_imports {
        resolver.symbols.all[id].definition = Definition::Alias(target);
        resolver.required.push((target, "an alias"));
    }
    if !of_imports.is_empty() {
        let uses = units.iter_mut().flat_map(|unit| &mut unit.globals);
        uses.for_each(|global| *global = global.map(|id| *of_imports.get(&id).unwrap_or(&id)).into());
        resolver.required.iter_mut().for_each(|(id, _)| *id = *of_imports.get(id).unwrap_or(id));
        resolver.entry = resolver.entry.map(|id| *of_imports.get(&id).unwrap_or(&id));
    }
    Ok(())
}

/// Adds the sections of `-sectcreate`, and the one record of Objective-C image information.
fn add_created_sections<'data>(resolver: &Resolver<'data>, units: &[Unit], own: &mut Object<'data>) -> Result<()> {
    for ([segment, section], path) in &resolver.config.options.created_sections {
        let data = path.as_ref().map_or(Ok(&[][..]), |path| resolver.storage.map(path)).context("-sectcreate")?;
        own.add_section(SectionName::new(segment, section), abi::S_ATTR_NO_DEAD_STRIP, 0, data.len() as u64, data);
    }
    if let Some(flags) = merge_objc_image_info(units)? {
        let data = resolver.storage.keep([[0; 4], flags.to_le_bytes()].concat());
        own.add_section(SectionName::new("__DATA", "__objc_imageinfo"), abi::S_ATTR_NO_DEAD_STRIP, 2, 8, data);
    }
    Ok(())
}

fn merge_objc_image_info(units: &[Unit]) -> Result<Option<u32>> {
    const CATEGORY_CLASS_PROPERTIES: u32 = 1 << 6;
    const SWIFT_ABI: u32 = 0xff00;
    const SWIFT_LANGUAGE: u32 = 0xffff_0000;
    let infos = || units.iter().filter_map(|unit| Some((unit.object.objc_image_info?, &unit.name)));
    let mut abis = infos().map(|(flags, name)| (flags & SWIFT_ABI, name)).filter(|&(version, _)| version != 0);
    let abi = abis.next();
    if let Some((version, first)) = abi
        && let Some((_, other)) = abis.find(|&(other, _)| other != version)
    {
        bail!("{first} and {other} were built for different versions of the Swift ABI");
    }
    let language = infos().map(|(flags, _)| flags & SWIFT_LANGUAGE).filter(|&version| version != 0).min();
    let properties = infos().map(|(flags, _)| flags & CATEGORY_CLASS_PROPERTIES).min();
    Ok(properties.map(|properties| properties | abi.map_or(0, |abi| abi.0) | language.unwrap_or(0)))
}
