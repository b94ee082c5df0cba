//! Says in words why a function is or is not live, imported, inlined, kept and compiled again.

use crate::backend::rehearsal::{self, Caching, Fate, Verdict};
use crate::cache::Cache;
use crate::thin_link::{self, Location, Program, UnitId, mentions};
use crate::{CacheOptions, Input, Options};
use anyhow::Result;
use hashbrown::HashMap;
use rayon::prelude::*;
use std::collections::{BTreeSet, VecDeque};
use thinweld_bitcode::GlobalKind;
use thinweld_ir::SymbolId;
use thinweld_passes::Refusal;

struct Explainer<'a> {
    program: &'a Program<'a>,
    options: &'a Options,
    cache: Option<&'a Cache<'a>>,
    show: &'a (dyn Fn(&[u8]) -> String + Sync),
}

/// Gives some lines for each function that `is_meant`. That and `show` take names as an object file has them.
pub fn explain(
    inputs: &[Input],
    options: &Options,
    caching: &CacheOptions,
    is_meant: &dyn Fn(&[u8]) -> bool,
    show: &(dyn Fn(&[u8]) -> String + Sync),
) -> Result<Vec<String>> {
    let program = thin_link::link(inputs, options)?;
    let cache = caching.folder.clone().map(|folder| Cache::open(&program, options, folder));
    let explainer = Explainer { program: &program, options, cache: cache.as_ref(), show };
    let globals = program.units.values().flat_map(|unit| unit.module.globals.values().zip(unit.symbols.values()));
    let meant = globals.filter(|(it, _)| it.kind == GlobalKind::Function && is_meant(&it.mangled_name().to_vec()));
    let mut lines = Vec::new();
    for symbol in meant.map(|(_, &symbol)| symbol).collect::<BTreeSet<_>>() {
        let place = program.symbols[symbol].definition.map_or("no bitcode", |at| program.units[at.unit].name);
        lines.push(format!("{}, defined in {place}", explainer.name(symbol)));
        lines.extend(explainer.answers(symbol)?.into_iter().map(|line| format!("  {line}")));
    }
    Ok(lines)
}

impl Explainer<'_> {
    /// Without the suffix of a promoted local.
    fn plain(&self, name: &[u8]) -> String {
        (self.show)(crate::unpromoted(name))
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.plain(&self.program.object_name(symbol))
    }

    fn answers(&self, symbol: SymbolId) -> Result<Vec<String>> {
        let Some(chain) = self.chain_from_root(symbol) else {
            return Ok(vec!["dead: nothing that is live refers to it, so it is never decoded".into()]);
        };
        let home = self.program.symbols[symbol].definition.map(|location| location.unit);
        let units: Vec<UnitId> =
            self.program.units.keys().filter(|&unit| Some(unit) == home || self.uses(unit, symbol)).collect();
        let mut lines = vec![format!("live: {chain}")];
        lines.extend(units.iter().filter(|&&unit| Some(unit) != home).map(|&unit| self.import(unit, symbol)));

        let outcomes: Vec<_> =
            units.par_iter().map(|&unit| rehearsal::outcome(self.program, unit, self.options, symbol)).collect();
        let mut fate = None;
        for (unit, outcome) in units.into_iter().zip(outcomes) {
            match outcome {
                Ok(outcome) => {
                    fate = fate.or(outcome.fate);
                    let calls = outcome.calls.into_iter();
                    lines.extend(calls.map(|((caller, verdict), count)| self.call(unit, &caller, verdict, count)));
                }
                Err(error) => lines.push(format!("{} is left to clang: {error:#}", self.program.units[unit].name)),
            }
        }
        let Some((home, fate)) = home.zip(fate) else { return Ok(lines) };
        lines.push(match &fate {
            Fate::Unused => "dropped: no use is left after optimisation".into(),
            Fate::Used(user) => format!("kept: {} still refers to it", self.plain(user)),
            Fate::Root => match self.root_reason(symbol) {
                Some(reason) => format!("kept: it {reason}"),
                None => "kept: another module may refer to it; if none does in the end, -dead_strip removes it".into(),
            },
        });
        if !matches!(fate, Fate::Unused) {
            lines.extend(self.recompiling(home, symbol)?);
        }
        Ok(lines)
    }

    fn root_reason(&self, symbol: SymbolId) -> Option<&'static str> {
        let record = &self.program.symbols[symbol];
        let pinned = "is marked as used, is a constructor or destructor, has a section of its own, or is one that code \
            generation may call";
        let visible = "is the entry point, is exported, or is named by an option or outside the bitcode";
        record.is_pinned.then_some(pinned).or(record.is_visible_outside.then_some(visible))
    }

    /// One of the shortest chains of references to a live symbol.
    fn chain_from_root(&self, symbol: SymbolId) -> Option<String> {
        let mut users: HashMap<SymbolId, Vec<SymbolId>> = HashMap::new();
        for unit in self.program.units.values() {
            for (global, &user) in &unit.symbols {
                let used = unit.summary(global).into_iter().flat_map(mentions);
                used.for_each(|used| users.entry(unit.symbols[used]).or_default().push(user));
            }
        }
        let (mut reached_for, mut queue) = (HashMap::<_, _>::from([(symbol, None)]), VecDeque::from([symbol]));
        while let Some(next) = queue.pop_front() {
            if let Some(reason) = self.root_reason(next) {
                let chain = std::iter::successors(Some(next), |user| reached_for[user]);
                let names: Vec<String> = chain.map(|symbol| self.name(symbol)).collect();
                return Some(match &names[..] {
                    [_] => format!("it {reason}"),
                    _ => format!("{}, where the first {reason}", names.join(" -> ")),
                });
            }
            for &user in users.get(&next).into_iter().flatten() {
                reached_for.entry(user).or_insert_with(|| {
                    queue.push_back(user);
                    Some(next)
                });
            }
        }
        None
    }

    /// Whether the unit's live code, or what it imports, mentions the symbol.
    fn uses(&self, id: UnitId, symbol: SymbolId) -> bool {
        let unit = &self.program.units[id];
        let live = unit.symbols.iter().filter(|&(_, &own)| self.program.symbols[own].is_live);
        let mut sources = live.map(|(global, _)| Location { unit: id, global }).chain(unit.imports.values().copied());
        unit.imports.contains_key(&symbol)
            || sources.any(|Location { unit, global }| {
                let unit = &self.program.units[unit];
                unit.summary(global).into_iter().flat_map(mentions).any(|used| unit.symbols[used] == symbol)
            })
    }

    fn import(&self, id: UnitId, symbol: SymbolId) -> String {
        let unit = &self.program.units[id];
        let reason = match (unit.imports.get(&symbol), thin_link::import_size(self.program, symbol)) {
            (Some(source), _) if source.unit == id => "that has a copy of its own".into(),
            (Some(_), _) => return format!("imported into {}", unit.name),
            _ if self.options.level == 0 => "nothing is imported at --lto-O0".into(),
            (None, Err(obstacle)) => obstacle.to_owned(),
            (None, Ok(size)) => format!("no direct call there is hot enough for its {size} instructions"),
        };
        format!("not imported into {}: {reason}", unit.name)
    }

    fn call(&self, unit: UnitId, caller: &[u8], verdict: Verdict, count: u32) -> String {
        let place = format!("{} in {}", self.plain(caller), self.program.units[unit].name);
        match verdict {
            Verdict::Inlined if count == 1 => format!("inlined into {place}"),
            Verdict::Inlined => format!("inlined into {place}, {count} times"),
            Verdict::OnCycle => format!("not inlined into {place}: the call closes a cycle"),
            Verdict::Refused(Refusal::NoBody) => format!(
                "not inlined into {place}: it is not imported, may be replaced at run time, or became known too late"
            ),
            Verdict::Refused(refusal) => format!("not inlined into {place}: {refusal}"),
        }
    }

    fn recompiling(&self, home: UnitId, symbol: SymbolId) -> Result<Option<String>> {
        let Some(cache) = self.cache else {
            return Ok(Some("recompiled: the link has no -cache_path_lto".into()));
        };
        let words = |caching| match caching {
            Caching::WholeModule => "not recompiled: the cache has its module's whole object".into(),
            Caching::Code => "not recompiled: the cache has its code".into(),
            Caching::SameAfterOptimising => "not recompiled: it is optimised again, and comes out the same".into(),
            Caching::NewBody => "recompiled: its body is new or edited, or the cache is from other options".into(),
            Caching::NewSurroundings(opened) => {
                let names: BTreeSet<String> = opened.iter().map(|name| self.plain(name)).collect();
                let causes = names.into_iter().chain(["the facts about a symbol that it uses".into()]);
                format!(
                    "recompiled: its body is the same, but one of these is not: {}",
                    Vec::from_iter(causes).join(", ")
                )
            }
            Caching::NewAddressing => "recompiled: a symbol that it uses is reached or aligned in another way".into(),
            Caching::NeverCompiled => "recompiled: no earlier link needed its code".to_owned(),
        };
        Ok(rehearsal::caching(self.program, home, self.options, cache, symbol)?.map(words))
    }
}
