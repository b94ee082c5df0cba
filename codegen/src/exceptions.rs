//! The table that a C++ or Objective-C personality reads to find a call's landing pad and what it catches.

use crate::{Fragment, Relocation};
use gimli::leb128::write::{Leb128, signed, unsigned};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use thinweld_ir::{Clause, Function, LandingPad, SymbolId};

/// The function's type infos. A selector is an index plus one; `None` catches everything.
#[derive(Default)]
pub struct Types(Vec<Option<SymbolId>>);

impl Types {
    pub(crate) fn selector(&mut self, info: Option<SymbolId>) -> u32 {
        let known = self.0.iter().position(|&other| other == info);
        1 + known.unwrap_or_else(|| {
            self.0.push(info);
            self.0.len() - 1
        }) as u32
    }
}

/// A call that may unwind to a landing pad, by offsets in the function's code.
pub struct CallSite {
    pub range: Range<u32>,
    pub landing: u32,
    /// An index into the function's landing pads.
    pub pad: u32,
}

struct Actions {
    types: Types,
    records: Vec<u8>,
    filters: Vec<u8>,
}

impl Actions {
    /// One more than the offset of the pad's first record, or zero if it only cleans up.
    fn add(&mut self, pad: &LandingPad) -> std::io::Result<u64> {
        let mut selectors = Vec::new();
        for clause in &pad.clauses {
            selectors.push(match clause {
                Clause::Catch(info) => i64::from(self.types.selector(*info)),
                Clause::Filter(infos) => {
                    let selector = -1 - self.filters.len() as i64;
                    for &info in infos {
                        unsigned(&mut self.filters, self.types.selector(Some(info)).into())?;
                    }
                    self.filters.push(0);
                    selector
                }
            });
        }
        if selectors.is_empty() {
            return Ok(0);
        }
        selectors.extend(pad.is_cleanup.then_some(0));
        let first = self.records.len() as u64 + 1;
        for (index, &selector) in selectors.iter().enumerate() {
            signed(&mut self.records, selector)?;
            // The distance to the next record, from this very byte.
            self.records.push(u8::from(index + 1 < selectors.len()));
        }
        Ok(first)
    }
}

/// The parts of a table that come before its types.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    /// They cover all the code. Each has its landing pad or zero, and its action.
    calls: Vec<(Range<u32>, u32, u64)>,
    records: Vec<u8>,
    type_bytes: usize,
    filter_bytes: usize,
}

impl Table {
    /// `sites` are sorted. `reference` gives the relocation and contents for a 32-bit offset to a type info's GOT slot.
    pub fn new(
        function: &Function,
        types: &Types,
        sites: &[CallSite],
        code_size: u32,
        reference: impl Fn(u32, SymbolId) -> (Relocation, i32),
    ) -> std::io::Result<(Table, Fragment)> {
        let mut actions = Actions { types: Types(types.0.clone()), records: Vec::new(), filters: Vec::new() };
        let mut known: Vec<(&LandingPad, u64)> = Vec::new();
        let mut action_of_pad = HashMap::new();
        // A call that the table does not cover would end the program, so the gaps are listed too.
        let (mut calls, mut covered) = (Vec::new(), 0);
        for site in sites {
            if !action_of_pad.contains_key(&site.pad) {
                let pad = &function.landing_pads[site.pad as usize];
                let same = known.iter().rev().take(16).find(|other| other.0 == pad).map(|other| other.1);
                let action = same.map_or_else(|| actions.add(pad), Ok)?;
                known.push((pad, action));
                action_of_pad.insert(site.pad, action);
            }
            calls.extend([
                (covered..site.range.start, 0, 0),
                (site.range.clone(), site.landing, action_of_pad[&site.pad]),
            ]);
            covered = site.range.end;
        }
        calls.push((covered..code_size, 0, 0));

        let mut end = Fragment::default();
        for info in actions.types.0.iter().rev() {
            let entry = info.map(|symbol| reference(end.bytes.len() as u32, symbol));
            end.relocations.extend(entry.map(|entry| entry.0));
            end.bytes.extend(entry.map_or(0, |entry| entry.1).to_le_bytes());
        }
        let (type_bytes, filter_bytes) = (end.bytes.len(), actions.filters.len());
        end.bytes.extend(actions.filters);
        let table = Table { calls, records: actions.records, type_bytes, filter_bytes };
        let encoded = table.encode(&end);
        Ok((table, encoded))
    }

    /// Encodes the table again, for code whose offsets have changed.
    pub fn move_code(mut self, encoded: &Fragment, moved: impl Fn(u32) -> u32) -> Fragment {
        for (range, landing, _) in &mut self.calls {
            (*range, *landing) = (moved(range.start)..moved(range.end), moved(*landing));
        }
        self.encode(encoded)
    }

    /// The types and filters are taken from the end of `model`.
    fn encode(&self, model: &Fragment) -> Fragment {
        let write = |bytes: &mut Vec<u8>, number: u64| bytes.extend(Leb128::unsigned(number).bytes());
        let mut calls = Vec::new();
        for (range, landing, action) in self.calls.iter().filter(|call| !call.0.is_empty()) {
            let fields = [range.start.into(), range.len() as u64, u64::from(*landing), *action];
            fields.into_iter().for_each(|field| write(&mut calls, field));
        }
        let mut body = vec![gimli::DW_EH_PE_uleb128.0];
        write(&mut body, calls.len() as u64);
        body.extend(calls.iter().chain(&self.records));
        let mut table = Fragment { bytes: vec![gimli::DW_EH_PE_omit.0], ..Fragment::default() };
        if self.type_bytes + self.filter_bytes == 0 {
            table.bytes.push(gimli::DW_EH_PE_omit.0);
            table.bytes.extend(body);
            return table;
        }
        table.bytes.push(gimli::DW_EH_PE_indirect.0 | gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
        // The offset to the end of the types takes a fixed four bytes, so that the padding before them is known.
        let padding = (6 + body.len()).next_multiple_of(4) - 6 - body.len();
        let offset = body.len() + padding + self.type_bytes;
        table.bytes.extend((0..4).map(|index| (offset >> (7 * index)) as u8 & 0x7f | if index < 3 { 0x80 } else { 0 }));
        table.bytes.extend(body);
        table.bytes.resize(table.bytes.len() + padding, 0);
        let (old, new) = (model.bytes.len() - self.type_bytes - self.filter_bytes, table.bytes.len() as u32);
        let moved =
            |&relocation: &Relocation| Relocation { offset: relocation.offset - old as u32 + new, ..relocation };
        table.relocations.extend(model.relocations.iter().map(moved));
        table.bytes.extend(&model.bytes[old..]);
        table
    }
}
