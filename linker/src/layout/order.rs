//! The order within a section: what `-order_file` lists comes first, in the order of the list, and cold functions last.

use super::sections::OutputSection;
use crate::program::{AtomId, Program, Unit};
use hashbrown::HashMap;
use rayon::prelude::*;
use std::cmp::Reverse;
use thinweld_lto::unpromoted;
use thinweld_macho::abi;
use thinweld_macho::object_file::{COLD_FUNCTION, SymbolKind};

const COLD: usize = usize::MAX;
const UNLISTED: usize = COLD - 1;

const PROCESSORS: [&str; 10] =
    ["x86_64", "x86_64h", "arm64", "arm64e", "arm64_32", "arm", "armv7", "i386", "ppc", "ppc64"];

/// A line is `[PROCESSOR:][OBJECT:]SYMBOL`. The names of Objective-C methods have colons of their own.
fn parse<'line>(line: &'line str, processor: &str) -> Option<(Option<&'line str>, &'line str)> {
    let rest = match line.split_once(':').filter(|(prefix, _)| PROCESSORS.contains(prefix)) {
        Some((prefix, rest)) => (prefix == processor).then_some(rest)?,
        None => line,
    };
    Some(match rest.split_once(':').filter(|(file, _)| file.ends_with(".o") || file.ends_with(".o)")) {
        Some((file, symbol)) => (Some(file.trim()), symbol.trim()),
        None => (None, rest.trim()),
    })
}

/// An archive member answers to `member.o` and to `archive.a(member.o)`.
fn is_named(unit: &Unit, file: &str) -> bool {
    let ends_with =
        |name: &str| name.strip_suffix(file).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', '(']));
    ends_with(&unit.name) || unit.name.strip_suffix(')').is_some_and(ends_with)
}

pub fn apply<'link, 'data: 'link>(program: &Program, sections: impl Iterator<Item = &'link mut OutputSection<'data>>) {
    let lines = &program.config.options.symbol_order;
    let processor = program.config.target.architecture.properties().name;
    let mut entries: HashMap<&[u8], Vec<(usize, Option<&str>)>> = HashMap::new();
    for (rank, (file, symbol)) in lines.iter().filter_map(|line| parse(line, processor)).enumerate() {
        entries.entry(unpromoted(symbol.as_bytes())).or_default().push((rank, file));
    }
    let ranked_in = |unit: &Unit| -> Vec<(AtomId, usize)> {
        let rank_of = |symbol: &thinweld_macho::object_file::Symbol| {
            let SymbolKind::Defined(place) = symbol.kind else { return None };
            let atom = unit.atom_id(place.atom);
            if !entries.is_empty()
                && let Some(entries) = entries.get(unpromoted(symbol.name.bytes))
                && let Some((rank, _)) = entries.iter().find(|(_, file)| file.is_none_or(|file| is_named(unit, file)))
            {
                return Some((program.folded[atom].expand().unwrap_or(atom), *rank));
            }
            (symbol.description & COLD_FUNCTION != 0).then_some((atom, COLD))
        };
        unit.object.symbols.iter().filter_map(rank_of).collect()
    };
    let mut ranked: Vec<_> = program.units.par_iter().flat_map_iter(ranked_in).collect();
    if ranked.is_empty() {
        return;
    }
    // An atom with several names takes the first of their ranks.
    ranked.sort_unstable_by_key(|&(_, rank)| Reverse(rank));
    let mut ranks = vec![UNLISTED; program.atom_count()];
    ranked.into_iter().for_each(|(atom, rank)| ranks[atom.0 as usize] = rank);
    let may_move =
        |section: &&mut OutputSection| !lines.is_empty() || section.header.flags & abi::S_ATTR_PURE_INSTRUCTIONS != 0;
    sections.filter(may_move).for_each(|section| section.atoms.sort_by_key(|&(atom, _)| ranks[atom.0 as usize]));
}
