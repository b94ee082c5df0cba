//! Chooses how each live function is unwound, and builds `__unwind_info` once addresses are known.

use crate::indirections::Indirections;
use crate::input::first_error;
use crate::layout::Layout;
use crate::program::{AtomId, Program, Referent, Unit, Value};
use crate::strip::LiveAtoms;
use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use rayon::prelude::*;
use thinweld_macho::object_file::{RelocationTarget, UnwindEntry};
use thinweld_macho::unwind_info::{self, Entry, PERSONALITY_LIMIT};

const ENTRIES_PER_TASK: usize = 4096;

pub struct Plan<'link> {
    entries: Vec<(&'link Unit<'link>, &'link UnwindEntry)>,
    /// Those that compact encodings name, each with a function that uses it.
    pub personalities: Vec<(Referent, AtomId)>,
}

pub fn personality_of(unit: &Unit, entry: &UnwindEntry) -> Option<Referent> {
    let (target, offset) = entry.personality?;
    Some(match unit.referent(target) {
        Referent::Local(Value::Atom(atom, start)) => Referent::Local(Value::Atom(atom, start.wrapping_add(offset))),
        referent => referent,
    })
}

/// The FDE refers to its CIE; the function already keeps everything else that the two refer to.
pub fn keep_fde(unit: &Unit, fde: u32, live: &mut LiveAtoms) {
    if std::mem::replace(&mut live[unit.atom_id(fde)], true) {
        return;
    }
    for relocation in unit.object.relocations_of(&unit.object.atoms[fde as usize]) {
        if let RelocationTarget::Atom(atom) = relocation.target {
            live[unit.atom_id(atom)] = true;
        }
    }
}

impl<'link> Plan<'link> {
    /// Functions whose personality finds no room in the table fall back on their FDEs, which become live.
    #[tracing::instrument(name = "plan unwinding", skip_all)]
    pub fn new(program: &'link Program, live: &mut LiveAtoms) -> Result<Self> {
        let all =
            program.units.par_iter().flat_map_iter(|unit| unit.object.unwind.iter().map(move |entry| (unit, entry)));
        let mut entries: Vec<_> = all.filter(|(unit, entry)| live[unit.atom_id(entry.function.atom)]).collect();
        if entries.iter().all(|(_, entry)| entry.encoding == 0 && !entry.needs_fde) {
            entries.clear();
        }
        let options = &program.config.options;
        if options.no_compact_unwind || options.keep_dwarf_unwind {
            let fdes = entries.iter().filter_map(|&(unit, entry)| Some((unit, entry.fde?)));
            fdes.for_each(|(unit, fde)| keep_fde(unit, fde, live));
            entries.retain(|_| !options.no_compact_unwind);
        }

        // For each personality, a function that uses it, and whether all that do have FDEs.
        let mut users: IndexMap<Referent, (AtomId, bool), hashbrown::DefaultHashBuilder> = IndexMap::default();
        let as_user = |&(unit, entry): &(&Unit, &UnwindEntry)| {
            Some((personality_of(unit, entry)?, unit.atom_id(entry.function.atom), entry.fde.is_some()))
        };
        let found: Vec<_> = entries.par_iter().with_min_len(ENTRIES_PER_TASK).filter_map(as_user).collect();
        for (personality, function, has_fde) in found {
            users.entry(personality).or_insert((function, true)).1 &= has_fde;
        }
        users.sort_by(|_, a, _, b| a.1.cmp(&b.1));
        let overflow = users.split_off(users.len().min(PERSONALITY_LIMIT));
        for &(unit, entry) in entries.iter().filter(|_| !overflow.is_empty()) {
            let Some(personality) = personality_of(unit, entry).filter(|p| overflow.contains_key(p)) else { continue };
            let Some(fde) = entry.fde else {
                bail!(
                    "{} uses the personality {}, but compact unwind has room for {PERSONALITY_LIMIT} only; \
                     compile it with -fno-omit-frame-pointer",
                    program.describe(unit.atom_id(entry.function.atom), entry.function.offset),
                    program.show(personality)
                );
            };
            keep_fde(unit, fde, live);
        }
        Ok(Self { entries, personalities: users.into_iter().map(|(referent, user)| (referent, user.0)).collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[tracing::instrument(name = "unwind table", skip_all)]
    pub fn build_table(&self, program: &Program, indirections: &Indirections, layout: &Layout) -> Result<Vec<u8>> {
        let properties = program.config.target.architecture.properties();
        let offset = |address: u64| {
            let offset = u32::try_from(address.wrapping_sub(layout.base));
            offset.ok().context("unwind information cannot reach beyond 4 GiB")
        };
        let describe = |&(unit, entry): &(&Unit, &UnwindEntry)| {
            let function = offset(layout.address(unit.value_at(entry.function)))?;
            let slot = personality_of(unit, entry).map(|used| self.personalities.iter().position(|p| p.0 == used));
            Ok(match entry.fde.filter(|_| entry.needs_fde || slot == Some(None)) {
                Some(fde) => Entry::dwarf(function, layout.placements[unit.atom_id(fde)].offset, properties),
                None => {
                    let lsda = entry.lsda.map(|lsda| offset(layout.address(unit.value_at(lsda)))).transpose()?;
                    Entry::compact(function, entry.encoding, slot.flatten(), lsda)
                }
            })
        };
        let end_of = |&(unit, entry): &(&Unit, &UnwindEntry)| {
            let atom = entry.function.atom;
            layout.address(Value::Atom(unit.atom_id(atom), unit.object.atoms[atom as usize].size))
        };
        let describe_all = |entries: &[(&Unit, &UnwindEntry)]| {
            let described = entries.iter().map(describe).collect::<Result<Vec<_>>>()?;
            Ok((described, entries.iter().map(end_of).max().unwrap_or(0)))
        };
        let parts = first_error(self.entries.par_chunks(ENTRIES_PER_TASK).map(describe_all))?;
        let (entries, ends): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let (entries, end) = (entries.concat(), ends.into_iter().max().unwrap_or(0));
        let slots = self.personalities.iter().map(|&(used, _)| offset(layout.got_address(indirections, used)));
        Ok(unwind_info::build(entries, &slots.collect::<Result<Vec<_>>>()?, offset(end)?, properties))
    }
}
