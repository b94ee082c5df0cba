//! Complaints about a link that could go ahead: those that options ask for, and a few that always apply.

use crate::indirections::Indirections;
use crate::layout::Layout;
use crate::options::{Mode, Options, Source};
use crate::program::{Program, Value};
use crate::resolve::symbols::{SymbolId, Visibility};
use anyhow::{Result, bail, ensure};
use hashbrown::HashSet;
use thinweld_macho::{OrderedSet, abi};

#[derive(Default)]
pub struct Wanted {
    pub duplicate_libraries: bool,
    pub unused_dylibs: bool,
    pub weak_exports: bool,
    pub no_weak_exports: bool,
    pub no_weak_imports: bool,
    pub no_initializers: bool,
}

pub fn run(program: &Program, indirections: &Indirections, layout: &Layout) -> Result<()> {
    let options = &program.config.options;
    check_deployment(program)?;
    check_libraries(program, indirections, layout)?;
    check_symbols(program, indirections, layout)?;
    if options.checks.duplicate_libraries {
        check_duplicate_libraries(options)?;
    }
    for failure in program.auto_link_failures.iter().filter(|_| options.strict_auto_link) {
        options.warn(&format!("while auto-linking: {failure}"))?;
    }
    for unit in program.units.iter().filter(|_| options.checks.no_initializers) {
        let mut kinds = unit.object.sections.iter().filter(|section| section.size != 0).map(|section| section.kind());
        let has_initializers =
            kinds.any(|kind| matches!(kind, abi::S_MOD_INIT_FUNC_POINTERS | abi::S_INIT_FUNC_OFFSETS));
        ensure!(!has_initializers, "{} has an initializer, which -no_inits forbids", unit.name);
    }
    Ok(())
}

/// One warning stands for all such objects, because a prebuilt archive has hundreds.
fn check_deployment(program: &Program) -> Result<()> {
    let target = &program.config.target;
    let mut newer = program.units.iter().filter_map(|unit| {
        let built = unit.object.deployments.iter().find(|built| built.platform == target.platform)?;
        (built.minimum > target.minimum).then_some((&unit.name, built.minimum))
    });
    let Some((name, version)) = newer.next() else { return Ok(()) };
    let others = match newer.count() {
        0 => String::new(),
        count => format!(" (and {count} more objects for newer versions)"),
    };
    let (platform, minimum) = (target.platform, target.minimum);
    program
        .config
        .options
        .warn(&format!("{name}: built for {platform} {version}, but the link is for {minimum}{others}"))
}

fn check_libraries(program: &Program, indirections: &Indirections, layout: &Layout) -> Result<()> {
    let options = &program.config.options;
    let supplier = |&id: &SymbolId| if let Value::Import(import) = program.values[id] { import.dylib } else { None };
    for &(_, id) in &layout.dependencies.commands {
        let (modes, library) = (&program.dylibs.all[id].modes, &program.dylibs.all[id].library);
        let name = &library.install_name;
        if options.application_extension && !library.is_extension_safe && !modes.is_empty() {
            options.warn(&format!("{name} is not marked as safe for app extensions"))?;
        }
        if options.checks.unused_dylibs
            && !modes.iter().any(|mode| matches!(mode, Mode::Needed | Mode::Reexport))
            && !name.starts_with("/usr/lib/libSystem.")
            && !indirections.imports.iter().any(|import| supplier(import) == Some(id))
        {
            options.warn(&format!("{name} is linked, but none of its symbols is used"))?;
        }
    }
    Ok(())
}

fn check_symbols(program: &Program, indirections: &Indirections, layout: &Layout) -> Result<()> {
    let options = &program.config.options;
    let list = |problem: &str, symbols: Vec<SymbolId>| {
        let entries = symbols.iter().map(|&id| (program.symbols[id].name.bytes, std::iter::empty()));
        (!symbols.is_empty()).then(|| options.list_symbols(problem, entries))
    };
    if let Some(exported) = &program.config.exported {
        let required = program.required.iter().map(|&(id, _)| (id, &program.symbols[id]));
        let hidden =
            required.filter(|(_, s)| s.visibility == Visibility::Hidden && exported.names.contains(s.name.bytes));
        let hidden: OrderedSet<SymbolId> = hidden.map(|(id, _)| id).collect();
        list("cannot export hidden", hidden.into_iter().collect()).iter().try_for_each(|text| options.warn(text))?;
    }
    if options.checks.weak_exports || options.checks.no_weak_exports {
        let weak = program.symbols.iter().filter(|(_, symbol)| symbol.is_exported && symbol.is_weak).map(|(id, _)| id);
        let is_live =
            |&id: &SymbolId| matches!(program.values[id], Value::Atom(at, _) if layout.section_of(at).is_some());
        if let Some(message) = list("exported weak", weak.filter(is_live).collect()) {
            ensure!(!options.checks.no_weak_exports, "{message}\n-no_weak_exports forbids that");
            options.warn(&message)?;
        }
    }
    if options.checks.no_weak_imports {
        let weak = indirections.imports.iter().filter(|&&id| layout.dependencies.import(program, id).weak_reference);
        if let Some(message) = list("weakly imported", weak.copied().collect()) {
            bail!("{message}\n-no_weak_imports forbids that");
        }
    }
    Ok(())
}

fn check_duplicate_libraries(options: &Options) -> Result<()> {
    let names = options.inputs.iter().filter_map(|input| match &input.source {
        Source::Library(name) => Some(format!("-l{name}")),
        Source::Path(path) if path.extension().is_some_and(|ending| ending == "a") => Some(path.display().to_string()),
        _ => None,
    });
    let mut seen = HashSet::new();
    let repeated: OrderedSet<String> = names.filter(|name| !seen.insert(name.clone())).collect();
    repeated.iter().try_for_each(|name| options.warn(&format!("{name} is named more than once")))
}
