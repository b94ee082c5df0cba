//! Gives each global its symbol, and each symbol its record. Two names are one symbol when object files spell them alike.

use super::{Location, Program, Record, Unit, UnitId, declared_facts};
use crate::Input;
use crate::parallel::{first_equals, number_groups, scatter};
use anyhow::{Context, Result};
use cranelift_entity::EntityRef;
use rayon::prelude::*;
use thinweld_bitcode::{GlobalId, Linkage, MangledName};
use thinweld_ir::{Attributes, SymbolId, runtime};
use twox_hash::XxHash3_64;

/// A name's hash or else zero, a unit, and a position: among the entries of the unit's symbol table, which its globals follow.
type Mention = (u64, u32, u32);

/// The unit of the library's functions, which are mentioned first so that they get their fixed ids.
const LIBRARY: u32 = u32::MAX;

fn hash(name: Option<MangledName>) -> u64 {
    name.map_or(0, |name| XxHash3_64::oneshot(name.rest).max(1))
}

/// `None` for a local.
fn name_at<'a>(input: &'a Input, position: usize) -> Option<MangledName<'a>> {
    let Some(global) = position.checked_sub(input.resolutions.len()) else {
        return Some(MangledName::of_object_name(input.file.symbols[position].name));
    };
    let global = &input.file.module.globals[GlobalId::new(global)];
    (!global.linkage.is_local() || !global.is_definition).then(|| global.mangled_name())
}

impl<'a> Program<'a> {
    #[tracing::instrument(name = "resolve globals", skip_all)]
    pub(super) fn resolve(&mut self, inputs: &'a [Input]) -> Result<()> {
        let name = |&(_, unit, position): &Mention| match inputs.get(unit as usize) {
            Some(input) => name_at(input, position as usize),
            None => Some(MangledName::of_ir_name(runtime::NAMES[position as usize].as_bytes())),
        };
        let counts = inputs.iter().map(|input| input.resolutions.len() + input.file.module.globals.len());
        let counts: Vec<usize> = [runtime::NAMES.len()].into_iter().chain(counts).collect();
        let mut mentions: Vec<Mention> = vec![(0, 0, 0); counts.iter().sum()];
        split(&mut mentions, &counts).into_par_iter().enumerate().for_each(|(part, mentions)| {
            let unit = part.checked_sub(1).map_or(LIBRARY, |unit| unit as u32);
            for (mention, position) in mentions.iter_mut().zip(0..) {
                *mention = (hash(name(&(0, unit, position))), unit, position);
            }
        });
        let name_of = |item: u32| name(&mentions[item as usize]);
        let hash_of = |item: u32| Some(mentions[item as usize].0).filter(|&hash| hash != 0);
        let mut ids = first_equals(mentions.len(), hash_of, |one, other| name_of(one) == name_of(other));
        let start = |first: u32| {
            let (name, (_, unit, position)) = (name_of(first), mentions[first as usize]);
            let is_pinned = unit == LIBRARY && runtime::may_be_introduced(SymbolId::from_u32(position));
            Record { name, is_pinned, ..Record::default() }
        };
        self.symbols = number_groups(&mut ids)
            .into_par_iter()
            .with_min_len(4096)
            .with_max_len(1 << 14)
            .map(start)
            .collect::<Vec<_>>()
            .into();

        let units = self.units.values_mut().into_slice().par_iter_mut();
        units.zip(inputs).zip(&split(&mut ids, &counts)[1..]).for_each(|((unit, input), ids)| {
            unit.symbols = ids[input.resolutions.len()..].iter().copied().map(SymbolId::from_u32).collect();
        });
        scatter(self.symbols.values_mut().into_slice(), &ids, |record, item| {
            let (_, unit, position) = mentions[item];
            let Some(input) = inputs.get(unit as usize) else { return Ok(()) };
            let (unit, position) = (&self.units[UnitId::from_u32(unit)], position as usize);
            let Some(resolution) = input.resolutions.get(position) else {
                let global = GlobalId::new(position - input.resolutions.len());
                return record.add(unit, Location { unit: unit.id, global }).with_context(|| unit.name.to_owned());
            };
            let is_for_library = runtime::may_be_introduced(SymbolId::from_u32(ids[item]));
            record.prevailing_unit = record.prevailing_unit.or(resolution.prevailing.then_some(unit.id));
            record.is_visible_outside |=
                resolution.visible_outside || input.file.symbols[position].used || is_for_library;
            record.is_final |= resolution.final_in_image;
            Ok(())
        })
    }
}

fn split<'a, T>(mut items: &'a mut [T], counts: &[usize]) -> Vec<&'a mut [T]> {
    counts.iter().filter_map(|&count| items.split_off_mut(..count)).collect()
}

impl Record<'_> {
    /// Takes in one module's declaration or definition. Until a definition is known to hold, facts are what all agree on.
    fn add(&mut self, unit: &Unit, location: Location) -> Result<()> {
        if self.name.is_none() {
            self.prevailing_unit = Some(unit.id);
        }
        self.is_pinned |= unit.is_pinned(location.global);
        let global = &unit.module.globals[location.global];
        let facts = declared_facts(unit, location.global)?;
        if std::mem::replace(&mut self.is_mentioned, true) {
            self.facts.attributes &= facts.attributes;
            self.facts.size = self.facts.size.min(facts.size);
            self.facts.alignment_log2 = self.facts.alignment_log2.min(facts.alignment_log2);
        } else {
            self.facts = facts;
        }
        self.is_thread_local |= global.is_thread_local;
        self.is_non_lazy |= facts.attributes.contains(Attributes::NON_LAZY_BIND);
        self.is_declared_weak |= global.linkage == Linkage::ExternalWeak;
        if global.is_definition && !global.is_reserved() {
            self.copies.push(location);
            if global.linkage != Linkage::AvailableExternally {
                self.must_stay_visible |= !global.can_be_hidden();
                self.definition = self.definition.or((self.prevailing_unit == Some(location.unit)).then_some(location));
            }
        }
        Ok(())
    }
}
