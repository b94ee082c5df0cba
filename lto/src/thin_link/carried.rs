//! What an index carries in its private block: the link's options, and the records that the module's back end can ask
//! for. With them a back end on its own works from the very same facts as one inside the link.
//!
//! A symbol is named by a global that stands for it, so an index changes only when something in its reach does.

use super::{Location, Program, Record, UnitId, mentions};
use crate::{Architecture, Options};
use anyhow::{Context, Result, ensure};
use hashbrown::HashSet;
use std::sync::LazyLock;
use thinweld_bitcode::GlobalId;
use thinweld_ir::{Attributes, SymbolId, runtime};
use thinweld_passes::SymbolFacts;
use twox_hash::XxHash3_64;

/// Stands for any module that a back end does not read.
const ELSEWHERE: UnitId = UnitId(u32::MAX - 1);

/// Differs between builds of thinweld that number things differently.
static EDITION: LazyLock<u64> = LazyLock::new(|| {
    let layout = (env!("CARGO_PKG_VERSION"), runtime::NAMES, Attributes::all(), flags(&mut Record::default()).len());
    XxHash3_64::oneshot(format!("{layout:?}").as_bytes())
});

fn checksum(words: &[u64]) -> u64 {
    XxHash3_64::oneshot(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
}

pub fn seal(options: &Options, decisions: Vec<u64>) -> Vec<u64> {
    let Options { architecture: _, jobs: _, import_limit: _, level, verify, bisect, build_version } = options;
    let mut words = vec![0, *EDITION, (*level).into(), (*verify).into()];
    words.extend(build_version.map(u64::from));
    // No digits choose every function, as no option does.
    let digits = bisect.as_deref().unwrap_or_default();
    words.extend([digits.len() as u64].into_iter().chain(digits.bytes().map(u64::from)).chain(decisions));
    words[0] = checksum(&words[1..]);
    words
}

/// Gives the options and the decisions.
pub fn unseal(words: &[u64], architecture: Architecture) -> Result<(Options, &[u64])> {
    let mut words = Words(words);
    let [sum] = words.take()?;
    ensure!(sum == checksum(words.0), "the index is damaged");
    ensure!(words.take()? == [*EDITION], "the index was written by another version of thinweld; write it again");
    let [level, verify, platform, minimum, sdk, length] = words.take()?;
    let (digits, decisions) = words.0.split_at_checked(length as usize).context("the index is damaged")?;
    let options = Options {
        architecture,
        level: level as u8,
        jobs: None,
        verify: verify != 0,
        import_limit: None,
        bisect: (length > 0).then(|| digits.iter().map(|&digit| digit as u8 as char).collect()),
        build_version: [platform, minimum, sdk].map(|field| field as u32),
    };
    Ok((options, decisions))
}

struct Words<'a>(&'a [u64]);

impl Words<'_> {
    fn take<const COUNT: usize>(&mut self) -> Result<[u64; COUNT]> {
        let (first, rest) = self.0.split_first_chunk().context("the index is damaged")?;
        self.0 = rest;
        Ok(*first)
    }
}

/// Every field is named here, so that a new one cannot be forgotten.
fn flags<'a>(record: &'a mut Record) -> [&'a mut bool; 13] {
    let Record {
        is_visible_outside,
        is_final,
        is_pinned,
        is_live,
        is_shared,
        is_reliable,
        is_read_only,
        must_stay_visible,
        is_thread_local,
        is_non_lazy,
        facts,
        // These come from the modules, or have words of their own.
        name: _,
        definition: _,
        // Only the thin link reads these.
        copies: _,
        prevailing_unit: _,
        is_mentioned: _,
        is_declared_weak: _,
        is_aliased: _,
        may_be_read: _,
        may_be_written: _,
    } = record;
    let SymbolFacts {
        may_be_null,
        is_distinct,
        is_write_only,
        // These have words of their own.
        attributes: _,
        size: _,
        alignment_log2: _,
        // The back end finds these.
        body_size: _,
        has_single_caller: _,
    } = facts;
    [
        is_live,
        is_final,
        is_shared,
        is_reliable,
        is_distinct,
        is_visible_outside,
        must_stay_visible,
        is_pinned,
        is_read_only,
        is_thread_local,
        is_non_lazy,
        may_be_null,
        is_write_only,
    ]
}

/// How a word names a module: none, one that the back end does not read, or the index's first and those after it.
const NO_MODULE: u64 = 0;
const UNREAD_MODULE: u64 = 1;
const FIRST_MODULE: u64 = 2;

/// The number of imports and the place of each, then a place and a record for each symbol.
pub fn encode_decisions(program: &Program, id: UnitId, sources: &[UnitId], imports: &[Location]) -> Vec<u64> {
    let place = |Location { unit, global }| match sources.binary_search(&unit) {
        _ if unit == id => [FIRST_MODULE, global.as_u32().into()],
        Ok(position) => [FIRST_MODULE + 1 + position as u64, global.as_u32().into()],
        Err(_) => [UNREAD_MODULE, 0],
    };
    let mut words = vec![imports.len() as u64];
    words.extend(imports.iter().flat_map(|&import| place(import)));

    let own = program.units[id].symbols.keys().map(|global| Location { unit: id, global });
    let brought_in = imports.iter().filter(|import| import.unit != id).flat_map(|&import| {
        let mentioned = program.units[import.unit].summary(import.global).into_iter().flat_map(mentions);
        [import].into_iter().chain(mentioned.map(move |global| Location { global, ..import }))
    });
    let named = own.chain(brought_in).map(|at| (place(at), program.units[at.unit].symbols[at.global]));
    // The compiler may bring in any of these, and what other modules declare about them counts.
    let library =
        (0..runtime::NAMES.len() as u32).map(|number| ([NO_MODULE, number.into()], SymbolId::from_u32(number)));
    let library = library.filter(|(_, symbol)| program.symbols[*symbol].is_mentioned);
    let mut seen = HashSet::with_capacity(program.units[id].symbols.len() * 2);
    for (name, symbol) in named.chain(library).filter(|(_, symbol)| seen.insert(*symbol)) {
        let record = &program.symbols[symbol];
        let mut copy = Record { copies: Default::default(), ..*record };
        let bits = flags(&mut copy).into_iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(*flag));
        words.extend(name.into_iter().chain(record.definition.map_or([NO_MODULE, 0], place)));
        words.extend([
            bits,
            record.facts.attributes.bits().into(),
            record.facts.size,
            record.facts.alignment_log2.into(),
        ]);
    }
    words
}

/// `program` has the index's modules, in its order.
pub fn apply_decisions(program: &mut Program, decisions: &[u64]) -> Result<()> {
    let locate = |program: &Program, [module, global]: [u64; 2]| {
        let unit = UnitId(module.wrapping_sub(FIRST_MODULE) as u32);
        let count = program.units.get(unit).map_or(0, |unit| unit.symbols.len());
        ensure!(global < count as u64, "the index is damaged");
        let global = GlobalId::from_u32(global as u32);
        Ok((Location { unit, global }, program.units[unit].symbols[global]))
    };
    let mut words = Words(decisions);
    for _ in 0..words.take::<1>()?[0] {
        let (location, symbol) = locate(program, words.take()?)?;
        program.units[UnitId::FIRST].imports.insert(symbol, location);
    }
    while !words.0.is_empty() {
        let symbol = match words.take()? {
            [NO_MODULE, number] if number < runtime::NAMES.len() as u64 => SymbolId::from_u32(number as u32),
            place => locate(program, place)?.1,
        };
        let definition = match words.take()? {
            [NO_MODULE, _] => None,
            [UNREAD_MODULE, _] => Some(Location { unit: ELSEWHERE, global: GlobalId::from_u32(0) }),
            place => Some(locate(program, place)?.0),
        };
        let ([bits, attributes, size, alignment_log2], record) = (words.take()?, &mut program.symbols[symbol]);
        flags(record).into_iter().zip(0..).for_each(|(flag, bit)| *flag = bits >> bit & 1 != 0);
        record.definition = definition;
        record.facts.attributes = Attributes::from_bits_retain(attributes as _);
        (record.facts.size, record.facts.alignment_log2) = (size, alignment_log2 as u8);
    }
    Ok(())
}
