//! What an index carries in its private block: the link's options, and the records that the module's back end can ask
//! for. With them a back end on its own works from the very same facts as one inside the link.
//!
//! A symbol is named by a global that stands for it, so an index changes only when something in its reach does.

use super::{Location, Program, Record, UnitId};
use crate::{Architecture, Options};
use anyhow::{Context, Result, ensure};
use hashbrown::HashMap;
use rayon::prelude::*;
use std::sync::LazyLock;
use thinweld_bitcode::{GlobalId, VirtualSlot, VirtualTargets};
use thinweld_ir::{Attributes, SymbolId, runtime};
use thinweld_passes::SymbolFacts;
use twox_hash::XxHash3_64;

/// Stands for any other module. Of a global symbol, a back end only asks whether its own module defines it.
const ELSEWHERE: UnitId = UnitId(u32::MAX - 1);

/// Differs between builds of thinweld that number things differently.
static EDITION: LazyLock<u64> = LazyLock::new(|| {
    let layout = (env!("CARGO_PKG_VERSION"), runtime::NAMES, Attributes::all(), FLAG_COUNT, KINDS);
    XxHash3_64::oneshot(format!("{layout:?}").as_bytes())
});

fn checksum(words: &[u64]) -> u64 {
    XxHash3_64::oneshot(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
}

pub fn seal(options: &Options, decisions: Vec<u64>) -> Vec<u64> {
    let Options {
        architecture: _,
        jobs: _,
        import_limit: _,
        devirtualises: _,
        level,
        verify,
        may_fall_back,
        lists_destructors,
        bisect,
        build_version,
    } = options;
    let mut words =
        vec![0, *EDITION, (*level).into(), (*verify).into(), (*may_fall_back).into(), (*lists_destructors).into()];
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
    let [level, verify, may_fall_back, lists_destructors, platform, minimum, sdk, length] = words.take()?;
    let (digits, decisions) = words.0.split_at_checked(length as usize).context("the index is damaged")?;
    let options = Options {
        architecture,
        level: level as u8,
        jobs: None,
        verify: verify != 0,
        may_fall_back: may_fall_back != 0,
        import_limit: None,
        devirtualises: false,
        lists_destructors: lists_destructors != 0,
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

const FLAG_COUNT: usize = 13;

/// Every field is named here, so that a new one cannot be forgotten.
fn flags<'a>(record: &'a mut Record) -> [&'a mut bool; FLAG_COUNT] {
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

/// The bits of a packed record, above those of [`flags`].
const IS_DEFINED: u64 = 1 << FLAG_COUNT;
/// The global that names the symbol is the chosen definition.
const IS_DEFINED_HERE: u64 = IS_DEFINED << 1;
/// A word with the size and alignment follows.
const HAS_SIZE: u64 = IS_DEFINED << 2;
const ATTRIBUTES_SHIFT: usize = FLAG_COUNT + 3;

/// The records of all symbols, each packed into its bits and its size word.
pub struct Records {
    packed: Vec<[u64; 2]>,
    /// The compiler may bring in any library function, and what other modules declare about it counts.
    library: Vec<SymbolId>,
}

impl Records {
    /// All that a back end can learn from a symbol's record, but for its name and where it is defined.
    pub fn words(&self, symbol: SymbolId) -> impl std::hash::Hash {
        self.packed[symbol.as_u32() as usize]
    }

    pub fn of(program: &Program) -> Self {
        let pack = |record: &Record| {
            let (mut copy, facts) = (Record { copies: Default::default(), ..*record }, record.facts);
            let size = facts.size.min(u64::MAX >> 8) << 8 | u64::from(facts.alignment_log2);
            let bits = flags(&mut copy).into_iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(*flag))
                | (u64::from(record.definition.is_some()) * IS_DEFINED)
                // Only its own module can name a local.
                | (u64::from(record.name.is_none()) * IS_DEFINED_HERE)
                | (u64::from(size != 0) * HAS_SIZE)
                | u64::from(facts.attributes.bits()) << ATTRIBUTES_SHIFT;
            [bits, size]
        };
        let library = (0..runtime::NAMES.len() as u32).map(SymbolId::from_u32);
        Records {
            packed: program.symbols.values().as_slice().par_iter().with_min_len(4096).map(pack).collect(),
            library: library.filter(|&symbol| program.symbols[symbol].is_mentioned).collect(),
        }
    }
}

/// Each entry starts with a module's position in the index, times the number of kinds, plus its kind. A global follows.
const RECORD: u64 = 0;
const IMPORT: u64 = 1;
/// A library function's number stands in place of the global.
const LIBRARY_RECORD: u64 = 2;
/// The class and the offset of a virtual slot follow.
const VIRTUAL_TARGET: u64 = 3;
const KINDS: u64 = 4;

/// The words for one module.
pub struct Decisions<'a> {
    records: &'a Records,
    words: Vec<u64>,
    /// The first two words of each symbol's record.
    seen: HashMap<SymbolId, [u64; 2]>,
}

impl<'a> Decisions<'a> {
    pub fn new(records: &'a Records, program: &Program, id: UnitId) -> Self {
        let unit = &program.units[id];
        let expected = unit.symbols.len() + 4 * unit.imports.len();
        let mut decisions =
            Decisions { records, words: Vec::with_capacity(4 * expected), seen: HashMap::with_capacity(expected) };
        for (global, &symbol) in unit.symbols.iter() {
            if unit.module.globals[global].is_definition
                && program.symbols[symbol].definition == Some(Location { unit: id, global })
            {
                decisions.add([RECORD, global.as_u32().into()], symbol, IS_DEFINED_HERE);
            }
        }
        unit.symbols.iter().for_each(|(global, &symbol)| decisions.add([RECORD, global.as_u32().into()], symbol, 0));
        decisions
    }

    fn add(&mut self, name: [u64; 2], symbol: SymbolId, more_bits: u64) {
        if self.seen.try_insert(symbol, name).is_ok() {
            let [bits, size] = self.records.packed[symbol.as_u32() as usize];
            self.words.extend([name[0], name[1], bits | more_bits]);
            self.words.extend((size != 0).then_some(size));
        }
    }

    pub fn add_import(&mut self, module: u32, import: (GlobalId, SymbolId), mentions: &[(GlobalId, SymbolId)]) {
        let first = u64::from(module) * KINDS;
        self.words.extend([first + IMPORT, import.0.as_u32().into()]);
        for &(global, symbol) in [import].iter().chain(mentions) {
            self.add([first + RECORD, global.as_u32().into()], symbol, 0);
        }
    }

    pub fn finish(mut self, virtual_targets: &VirtualTargets) -> Vec<u64> {
        for (slot, symbol) in virtual_targets {
            let [first, global] = self.seen[symbol];
            self.words.extend([first + VIRTUAL_TARGET, global, slot.class, slot.offset]);
        }
        for &symbol in &self.records.library {
            self.add([LIBRARY_RECORD, symbol.as_u32().into()], symbol, 0);
        }
        // So that a module without globals has some too.
        self.words.push(0);
        self.words
    }
}

/// `program` has the index's modules, in its order.
pub fn apply_decisions(program: &mut Program, decisions: &[u64]) -> Result<()> {
    let mut words = Words(decisions);
    while words.0.len() > 1 {
        let [first, number] = words.take()?;
        let here = Location { unit: UnitId((first / KINDS) as u32), global: GlobalId::from_bits(number as u32) };
        let symbol = match first {
            LIBRARY_RECORD => (number < runtime::NAMES.len() as u64).then(|| SymbolId::from_u32(number as u32)),
            _ => program.units.get(here.unit).and_then(|unit| unit.symbols.get(here.global)).copied(),
        };
        let symbol = symbol.context("the index is damaged")?;
        if first % KINDS == IMPORT {
            program.units[UnitId::FIRST].imports.insert(symbol, here);
            continue;
        }
        if first % KINDS == VIRTUAL_TARGET {
            let [class, offset] = words.take()?;
            program.units[UnitId::FIRST].virtual_targets.insert(VirtualSlot { class, offset }, symbol);
            continue;
        }
        let ([bits], record) = (words.take()?, &mut program.symbols[symbol]);
        let [size] = if bits & HAS_SIZE != 0 { words.take()? } else { [0] };
        flags(record).into_iter().zip(0..).for_each(|(flag, bit)| *flag = bits >> bit & 1 != 0);
        let place = if bits & IS_DEFINED_HERE != 0 { here } else { Location { unit: ELSEWHERE, ..here } };
        record.definition = (bits & IS_DEFINED != 0).then_some(place);
        record.facts.attributes = Attributes::from_bits_retain((bits >> ATTRIBUTES_SHIFT) as u32);
        (record.facts.size, record.facts.alignment_log2) = (size >> 8, size as u8);
    }
    Ok(())
}
