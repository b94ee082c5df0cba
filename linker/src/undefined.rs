//! Reports undefined symbols: who uses each, and what may have been meant.

use crate::program::{AtomId, Program, Referent, Value};
use crate::resolve::symbols::SymbolId;
use crate::strip::LiveAtoms;
use crate::unwind;
use anyhow::{Result, bail};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::path::PathBuf;
use thinweld_macho::library::parse_text_stub;
use thinweld_macho::object_file::SymbolKind;
use thinweld_macho::{Name, OrderedSet};

/// Looking for advice reads every name of the link, so only the first few symbols get any.
const ADVICE_LIMIT: usize = 20;

pub fn report(
    program: &Program,
    live: &LiveAtoms,
    unwind: &unwind::Plan,
    undefined: &OrderedSet<SymbolId>,
) -> Result<()> {
    let users = find_users(program, live, unwind, undefined);
    let is_error = undefined.iter().any(|&id| program.values[id] == Value::Undefined);
    let names = undefined.iter().map(|&id| program.symbols[id].name);
    let advice = if is_error { advise(program, &names.take(ADVICE_LIMIT).collect::<Vec<_>>()) } else { Vec::new() };

    let options = &program.config.options;
    let symbols = users.iter().map(|(&id, users)| {
        let reasons = program.required.iter().filter(move |required| required.0 == id);
        let reasons = reasons.map(|(_, reason)| format!("required by {reason}"));
        let users = users.iter().map(|&(atom, offset)| describe_use(program, atom, offset.into()));
        (program.symbols[id].name.bytes, reasons.chain(users))
    });
    let mut message = options.list_symbols_with_advice("undefined", symbols, advice);
    message.extend(program.auto_link_failures.iter().map(|failure| format!("\nnote: while auto-linking: {failure}")));
    if is_error {
        bail!(message);
    }
    options.warn(&message)
}

/// For each symbol, the first use in each atom.
fn find_users(
    program: &Program,
    live: &LiveAtoms,
    unwind: &unwind::Plan,
    undefined: &OrderedSet<SymbolId>,
) -> IndexMap<SymbolId, Vec<(AtomId, u32)>> {
    let mut users: IndexMap<SymbolId, Vec<(AtomId, u32)>> = undefined.iter().map(|&id| (id, Vec::new())).collect();
    let mut note_use = |referent: Referent, atom: AtomId, offset: u32| {
        if let Referent::Global(id) = referent
            && let Some(users) = users.get_mut(&id)
            && users.last().is_none_or(|last| last.0 != atom)
        {
            users.push((atom, offset));
        }
    };
    for unit in &program.units {
        for (id, atom) in unit.atoms().filter(|&(id, _)| live[id]) {
            unit.object.relocations_of(atom).iter().for_each(|r| note_use(unit.referent(r.target), id, r.offset));
        }
    }
    unwind.personalities.iter().for_each(|&(referent, atom)| note_use(referent, atom, 0));
    users
}

fn describe_use(program: &Program, id: AtomId, offset: u64) -> String {
    let (unit, atom) = program.atom(id);
    let source = unit.object.source_line(unit.object.section_of(atom).address + atom.offset + offset);
    let source = source.map(|(file, line)| format!(", at {}:{line}", String::from_utf8_lossy(file)));
    format!("referenced by {}{}", program.describe(id, offset), source.unwrap_or_default())
}

/// A definition that the link can see.
struct Candidate<'link> {
    name: &'link [u8],
    place: &'link str,
    is_local: bool,
}

/// How a candidate differs from an undefined name; the likeliest mistake is first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    Static,
    DefinedAsC,
    DefinedAsCpp,
    Parameters,
    Spelling(usize),
}

fn advise(program: &Program, names: &[Name]) -> Vec<Option<String>> {
    let (candidates, libraries) = rayon::join(|| candidates(program), || unlinked_suppliers(program, names));
    let options = &program.config.options;
    let advise_on = |(name, library): (&Name, Option<String>)| {
        if let Some(option) = library {
            return Some(format!("add {option}, which has it"));
        }
        if name.bytes.starts_with(b"__ZTV") {
            return Some("a vtable is defined beside the class's first virtual function that is not inline".into());
        }
        let differences = candidates.iter().filter_map(|c| Some((difference(name.bytes, c)?, c.name, c.place)));
        let (difference, other, place) = differences.min()?;
        let other = options.show(other);
        Some(match difference {
            Difference::Static => format!("{place} defines it, but as static"),
            Difference::DefinedAsC => format!("{place} defines {other} in C; declare it extern \"C\""),
            Difference::DefinedAsCpp => format!("{place} defines {other} in C++; define it extern \"C\""),
            Difference::Parameters | Difference::Spelling(_) => format!("did you mean {other}, in {place}?"),
        })
    };
    names.par_iter().zip(libraries).map(advise_on).collect()
}

fn candidates<'link>(program: &'link Program) -> Vec<Candidate<'link>> {
    let in_objects = program.units.iter().flat_map(|unit| {
        let defined = unit
            .object
            .symbols
            .iter()
            .filter(|symbol| !matches!(symbol.kind, SymbolKind::Undefined | SymbolKind::Ignored));
        defined.map(|symbol| Candidate { name: symbol.name.bytes, place: &unit.name, is_local: !symbol.external })
    });
    let in_dylibs =
        program.dylibs.reachable().flat_map(|library| library.exports.names().map(|n| (n, &*library.install_name)));
    let in_libraries = program.libraries.archive_symbols().chain(in_dylibs);
    in_objects.chain(in_libraries.map(|(name, place)| Candidate { name, place, is_local: false })).collect()
}

/// The plain name of a C++ function outside any namespace.
fn unmangled(name: &[u8]) -> Option<&[u8]> {
    let rest = name.strip_prefix(b"__Z")?;
    let (digits, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
    rest.get(..std::str::from_utf8(digits).ok()?.parse().ok()?)
}

fn difference(wanted: &[u8], candidate: &Candidate) -> Option<Difference> {
    let other = candidate.name;
    if candidate.is_local || wanted == other {
        return (candidate.is_local && wanted == other).then_some(Difference::Static);
    }
    match (unmangled(wanted), unmangled(other)) {
        (Some(plain), None) if other.strip_prefix(b"_") == Some(plain) => Some(Difference::DefinedAsC),
        (None, Some(plain)) if wanted.strip_prefix(b"_") == Some(plain) => Some(Difference::DefinedAsCpp),
        (Some(plain), Some(other)) if plain == other => Some(Difference::Parameters),
        _ if wanted.eq_ignore_ascii_case(other) => Some(Difference::Spelling(0)),
        _ => {
            // Only what lies between the common start and the common end is compared.
            let start = wanted.iter().zip(other).take_while(|(a, b)| a == b).count();
            let rests = [&wanted[start..], &other[start..]];
            let end = rests[0].iter().rev().zip(rests[1].iter().rev()).take_while(|(a, b)| a == b).count();
            let changed = rests[0].len().max(rests[1].len()) - end;
            (changed <= (wanted.len() / 4).min(2)).then_some(Difference::Spelling(changed))
        }
    }
}

/// For each name, the option that links a text stub in the search folders that has it.
fn unlinked_suppliers(program: &Program, names: &[Name]) -> Vec<Option<String>> {
    let search = &program.libraries.search;
    let entries = |folders: &[PathBuf]| -> Vec<PathBuf> {
        folders
            .iter()
            .filter_map(|folder| folder.read_dir().ok())
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect()
    };
    let libraries = entries(&search.library_folders).into_iter().filter_map(|path| {
        Some((format!("-l{}", path.file_name()?.to_str()?.strip_prefix("lib")?.strip_suffix(".tbd")?), path))
    });
    let frameworks = entries(&search.framework_folders).into_iter().filter_map(|path| {
        let name = path.file_name()?.to_str()?.strip_suffix(".framework")?;
        Some((format!("-framework {name}"), path.join(format!("{name}.tbd"))))
    });
    // A stub lists a class without its prefix. Looking for the text first spares parsing nearly all of an SDK.
    let texts: Vec<_> = names.iter().map(|name| String::from_utf8_lossy(name.bytes)).collect();
    let needles: Vec<&str> = texts.iter().map(|text| text.rsplit("$_").next().unwrap_or(text)).collect();
    let offers = |(option, path): (String, PathBuf)| {
        let text =
            std::fs::read_to_string(path).ok().filter(|text| needles.iter().any(|needle| text.contains(needle)))?;
        let libraries = parse_text_stub(text.as_bytes(), &program.config.target, false).ok()?;
        let depth = |&name: &Name| libraries.iter().position(|library| library.exports.get(name).is_some());
        libraries[0].allowable_clients.is_empty().then(|| (option, names.iter().map(depth).collect::<Vec<_>>()))
    };
    let offers: Vec<_> = libraries.chain(frameworks).collect::<Vec<_>>().into_par_iter().filter_map(offers).collect();
    // The library that holds the symbol itself, under its shortest name.
    let best = |index: usize| {
        offers.iter().filter_map(|(option, depths)| Some((depths[index]? > 0, option.len(), option))).min()
    };
    (0..names.len()).map(|index| best(index).map(|(.., option)| option.clone())).collect()
}
