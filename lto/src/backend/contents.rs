//! The definitions that one module's object may hold.

use crate::references::{self, References, Use};
use crate::thin_link::{Location, Program, Record, Unit, UnitId, mentions};
use crate::{fault, schedule};
use anyhow::{Context, Result, ensure};
use hashbrown::HashMap;
use std::sync::{Arc, OnceLock};
use thinweld_bitcode::{Global, GlobalId, GlobalKind, Layout, Linkage};
use thinweld_codegen::assembly::{self, Assembled, Setting};
use thinweld_ir::{
    Attributes, Block, CallSite, Data, Function, Instruction, Opcode, Signature, SymbolId, Type, runtime,
};
use thinweld_passes::coroutines;

pub enum Kind {
    /// Its body travels apart.
    Function,
    Variable(Arc<Data>, Layout),
    Common(Layout),
    Alias {
        target: SymbolId,
        offset: i64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Local,
    Hidden,
    Global,
}

impl Scope {
    pub fn of(global: &Global, record: &Record) -> Scope {
        let is_wanted = record.is_visible_outside || record.is_shared || global.linkage == Linkage::Common;
        match global.linkage {
            Linkage::Internal | Linkage::Private if record.is_shared => Scope::Hidden,
            Linkage::Internal | Linkage::Private => Scope::Local,
            _ if !is_wanted && !record.is_pinned => Scope::Local,
            // Code takes such a definition to be final, so the loader must not coalesce it.
            linkage if global.is_hidden || linkage.is_weak() && !record.is_visible_outside => Scope::Hidden,
            _ => Scope::Global,
        }
    }
}

pub struct Definition<'a> {
    /// Beyond the program's symbols if the back end made it up.
    pub symbol: SymbolId,
    pub source_name: &'a [u8],
    /// Follows the name of one that is made up.
    role: &'static str,
    /// What it was made from.
    pub global: Option<GlobalId>,
    pub kind: Kind,
    pub scope: Scope,
    /// Needed whatever the module's own code says.
    pub is_root: bool,
    /// A function that no longer means what its bitcode does.
    pub is_rewritten: bool,
    /// Before optimisation.
    pub references: References,
}

/// The body of each definition that is a function.
pub type Bodies = Vec<Option<Function>>;

pub struct Contents<'a> {
    pub program: &'a Program<'a>,
    pub id: UnitId,
    pub unit: &'a Unit<'a>,
    pub definitions: Vec<Definition<'a>>,
    /// The functions to run at start-up, in order.
    pub initialisers: Vec<SymbolId>,
    /// The last runs first.
    pub terminators: Vec<SymbolId>,
    pub assembly: Option<Assembled>,
    indices: HashMap<SymbolId, u32>,
    spellings: OnceLock<HashMap<Vec<u8>, GlobalId>>,
}

impl<'a> Contents<'a> {
    pub(super) fn decode(program: &'a Program<'a>, id: UnitId, options: &crate::Options) -> Result<(Self, Bodies)> {
        let unit = &program.units[id];
        unit.module.check_compilable()?;
        let mut contents = Contents {
            program,
            id,
            unit,
            definitions: Vec::new(),
            initialisers: Vec::new(),
            terminators: Vec::new(),
            assembly: None,
            indices: HashMap::new(),
            spellings: OnceLock::new(),
        };
        let mut bodies = Vec::new();
        let is_live = |&global: &GlobalId| program.symbols[unit.symbols[global]].is_live && contents.owns(global);
        let mut batch: Vec<GlobalId> = unit.module.globals.keys().filter(is_live).collect();
        // Summaries leave out the functions that block addresses name, so a further round may be needed.
        while !batch.is_empty() {
            let (start, jobs) = (bodies.len(), batch.iter().map(|&global| (unit.module.body_bytes(global), global)));
            let read = |global| fault::within(|| unit.describe(global), || contents.read(global));
            for (definition, body) in schedule::largest_first(jobs, read)? {
                contents.add(&mut bodies, definition, body);
            }
            let references = contents.definitions[start..].iter().flat_map(|definition| &definition.references);
            let missing = references
                .filter(|reference| !program.symbols[reference.0].is_live && contents.find(reference.0).is_none());
            let locations = missing.filter_map(|reference| program.symbols[reference.0].definition);
            batch = locations.filter(|location| location.unit == id).map(|location| location.global).collect();
            batch.sort_unstable();
            batch.dedup();
        }
        contents.add_displaced_targets(&mut bodies)?;
        contents.split_coroutines(&mut bodies)?;
        contents.add_initialisers(&mut bodies, options.lists_destructors);
        if !unit.module.assembly.trim().is_empty() {
            let dialect = crate::emit::Target::of(options.architecture).dialect;
            contents.assembly = Some(assembly::assemble(&unit.module.assembly, dialect, Setting::Module)?);
        }
        contents.keep_spelled(&bodies);
        Ok((contents, bodies))
    }

    /// The global that assembly means by a name.
    pub fn global_spelled(&self, text: &str) -> Option<GlobalId> {
        let spell = |(id, global): (GlobalId, &Global)| {
            let prefix: &[u8] = if global.linkage == Linkage::Private { b"L" } else { b"" };
            ([prefix, &global.mangled_name().to_vec()].concat(), id)
        };
        self.spellings
            .get_or_init(|| self.unit.module.globals.iter().map(spell).collect())
            .get(text.as_bytes())
            .copied()
    }

    /// Makes a root of each definition that assembly may name, since inlining could leave it no other use.
    fn keep_spelled(&mut self, bodies: &Bodies) {
        let templates = bodies.iter().flatten().flat_map(|body| &body.assembly).map(|assembly| &assembly.template);
        let words = (templates.chain([&self.unit.module.assembly])).flat_map(|text| {
            text.split(|next: char| !next.is_ascii_alphanumeric() && !matches!(next, '_' | '.' | '$'))
        });
        for word in words.filter(|word| word.starts_with('_')) {
            if let Some(index) = self.global_spelled(word).and_then(|global| self.find(self.unit.symbols[global])) {
                self.definitions[index as usize].is_root = true;
            }
        }
    }

    pub fn find(&self, symbol: SymbolId) -> Option<u32> {
        self.indices.get(&symbol).copied()
    }

    /// How errors name a definition.
    pub fn describe(&self, index: u32) -> String {
        let definition = &self.definitions[index as usize];
        definition.global.map_or_else(
            || format!("in `{}`", definition.source_name.escape_ascii()),
            |global| self.unit.describe(global),
        )
    }

    pub fn object_name(&self, symbol: SymbolId) -> Vec<u8> {
        match self.find(symbol).filter(|_| !self.program.symbols.is_valid(symbol)) {
            Some(index) => {
                let Definition { source_name, role, .. } = self.definitions[index as usize];
                [b"_", source_name, format!("{role}.{index}").as_bytes()].concat()
            }
            None => self.program.object_name(symbol),
        }
    }

    /// What the module's copies of definitions that prevail elsewhere refer to. Inlining may bring that in.
    pub(super) fn mentioned_by_copies(&self) -> impl Iterator<Item = SymbolId> {
        let copies = self.unit.imports.values().filter(|source| source.unit == self.id);
        copies
            .filter_map(|copy| self.unit.summary(copy.global))
            .flat_map(mentions)
            .map(|global| self.unit.symbols[global])
    }

    /// Whether this module's object defines a global. Each keeps its common symbols, for the linker to pick the largest.
    fn owns(&self, global: GlobalId) -> bool {
        let (location, program) = (Location { unit: self.id, global }, self.program);
        let is_common = |location: Location| {
            program.units.is_valid(location.unit) && program.global(location).linkage == Linkage::Common
        };
        let chosen = program.symbols[self.unit.symbols[global]].definition;
        chosen == Some(location) || is_common(location) && chosen.is_none_or(is_common)
    }

    fn read(&self, id: GlobalId) -> Result<(Definition<'a>, Option<Function>)> {
        let (unit, global, symbol) = (self.unit, &self.unit.module.globals[id], self.unit.symbols[id]);
        let layout = || unit.module.layout(id).with_context(|| unit.describe(id));
        let (kind, references, body) = match global.kind {
            GlobalKind::Function => {
                let body = unit.decode_devirtualised(id)?;
                (Kind::Function, references::of_function(&body), Some(body))
            }
            GlobalKind::Variable if global.linkage == Linkage::Common => (Kind::Common(layout()?), Vec::new(), None),
            GlobalKind::Variable => {
                let data = unit.data(id)?;
                (Kind::Variable(data.clone(), layout()?), references::of_data(&data), None)
            }
            GlobalKind::Alias => {
                let (target, offset) = unit.module.alias_target(id).with_context(|| unit.describe(id))?;
                let target = unit.symbols[target];
                (Kind::Alias { target, offset }, vec![(target, Use::Other)], None)
            }
        };
        let record = &self.program.symbols[symbol];
        let scope = Scope::of(global, record);
        let is_root = scope != Scope::Local || record.is_pinned;
        let definition = Definition {
            symbol,
            source_name: global.name,
            role: "",
            global: Some(id),
            kind,
            scope,
            is_root,
            is_rewritten: false,
            references,
        };
        Ok((definition, body))
    }

    pub(super) fn add(&mut self, bodies: &mut Bodies, definition: Definition<'a>, body: Option<Function>) {
        self.indices.insert(definition.symbol, self.definitions.len() as u32);
        self.definitions.push(definition);
        bodies.push(body);
    }

    /// The symbol of the next definition, if it is made up.
    pub fn next_symbol(&self) -> SymbolId {
        SymbolId::from_u32((self.program.symbols.len() + self.definitions.len()) as u32)
    }

    pub(super) fn made_up(&self, source_name: &'a [u8], kind: Kind, references: References) -> Definition<'a> {
        let (symbol, scope) = (self.next_symbol(), Scope::Local);
        Definition {
            symbol,
            source_name,
            role: "",
            global: None,
            kind,
            scope,
            is_root: false,
            is_rewritten: false,
            references,
        }
    }

    /// Gives the index of a function that has only machine code.
    pub fn add_outlined(&mut self) -> u32 {
        let definition = self.made_up(b"outlined", Kind::Function, Vec::new());
        self.add(&mut Vec::new(), definition, None);
        self.definitions.len() as u32 - 1
    }

    /// An alias keeps meaning this module's definition when another takes over that definition's name.
    fn add_displaced_targets(&mut self, bodies: &mut Bodies) -> Result<()> {
        let mut added = HashMap::new();
        for index in 0..self.definitions.len() {
            let Definition { kind: Kind::Alias { target, offset }, global: Some(alias), .. } = self.definitions[index]
            else {
                continue;
            };
            if self.find(target).is_some() {
                continue;
            }
            let global = self.unit.module.alias_target(alias)?.0;
            ensure!(
                self.unit.module.globals[global].is_definition,
                "{}: its target is not defined",
                self.unit.describe(alias)
            );
            let symbol = self.next_symbol();
            let target = *added.entry(global).or_insert(symbol);
            if target == symbol {
                let (definition, body) = self.read(global)?;
                self.add(bodies, Definition { symbol, scope: Scope::Local, is_root: false, ..definition }, body);
            }
            self.definitions[index].kind = Kind::Alias { target, offset };
            self.definitions[index].references = vec![(target, Use::Other)];
        }
        Ok(())
    }

    fn split_coroutines(&mut self, bodies: &mut Bodies) -> Result<()> {
        for index in 0..bodies.len() {
            let Some(body) = bodies[index].as_mut().filter(|body| body.attributes.contains(Attributes::COROUTINE))
            else {
                continue;
            };
            let symbols = [0, 1].map(|later| SymbolId::from_u32(self.next_symbol().as_u32() + later));
            let later = coroutines::split(body, symbols).with_context(|| self.describe(index as u32))?;
            let definition = &mut self.definitions[index];
            (definition.references, definition.is_rewritten) = (references::of_function(body), true);
            let source_name = definition.source_name;
            for (body, role) in later.into_iter().zip([".resume", ".destroy"]) {
                let definition = self.made_up(source_name, Kind::Function, references::of_function(&body));
                self.add(bodies, Definition { role, ..definition }, Some(body));
            }
        }
        Ok(())
    }

    /// Darwin has deprecated the list of destructors, so by default an initialiser of the same priority registers each.
    fn add_initialisers(&mut self, bodies: &mut Bodies, lists_destructors: bool) {
        let unit = self.unit;
        let mut entries: Vec<_> =
            unit.constructors.iter().map(|&(priority, global)| (priority, unit.symbols[global])).collect();
        for &(priority, destructor) in &unit.destructors {
            if lists_destructors {
                self.terminators.push(unit.symbols[destructor]);
                continue;
            }
            let body = registration(self.next_symbol(), unit.symbols[destructor]);
            let definition = self.made_up(b"register_destructor", Kind::Function, references::of_function(&body));
            entries.push((priority, definition.symbol));
            self.add(bodies, Definition { is_root: true, ..definition }, Some(body));
        }
        entries.sort_by_key(|entry| entry.0);
        self.initialisers = entries.into_iter().map(|entry| entry.1).collect();
    }
}

/// A function that has `destructor` run when the image is unloaded.
fn registration(symbol: SymbolId, destructor: SymbolId) -> Function {
    let mut function =
        Function::new(symbol, Arc::new(Signature::plain(&[], &[])), Attributes::NO_UNWIND, Arc::default());
    let [callee, destructor, image] =
        [runtime::CXA_ATEXIT, destructor, runtime::DSO_HANDLE].map(|symbol| function.symbol_address(symbol, 0));
    let arguments = [destructor, function.constant(Type::POINTER, 0), image];
    let site = CallSite::new(Arc::new(Signature::plain(&[Type::POINTER; 3], &[Type::I32])), Attributes::NO_UNWIND);
    let instructions: [Instruction; 2] =
        [function.call(Opcode::Call, site, callee, &arguments), function.with_list(Opcode::Return, Type::VOID, [])];
    for instruction in instructions {
        function.append(Block::ENTRY, instruction);
    }
    function
}
