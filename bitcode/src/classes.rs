//! What a summary says about virtual calls, and about the tables that they may go through.

use crate::bitstream::Fields;
use crate::index::guid;
use crate::module::block;
use crate::summary::code;
use crate::{GlobalId, Guid, Module, OrDamaged};
use anyhow::Result;
use std::collections::BTreeMap;
use thinweld_ir::SymbolId;

/// Among a variable's flags; neither is set if code outside the link may derive from the class.
const CLASS_IS_CONFINED: u64 = 3 << 3;

/// A virtual function, by the class through which it is called and its offset from where objects point into the table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VirtualSlot {
    pub class: Guid,
    pub offset: u64,
}

/// The only function that each of these slots can hold.
pub type VirtualTargets = BTreeMap<VirtualSlot, SymbolId>;

pub struct VirtualTable {
    pub global: GlobalId,
    pub is_confined: bool,
    /// With their offsets from the table's start, in that order. Pure virtual ones are left out.
    pub functions: Vec<(u64, GlobalId)>,
}

#[derive(Default)]
pub struct Classes {
    /// Each with the function that calls it.
    pub calls: Vec<(GlobalId, VirtualSlot)>,
    pub tables: Vec<VirtualTable>,
    /// A class, a table that its objects may have, and where they point into it.
    pub members: Vec<(Guid, GlobalId, u64)>,
}

impl Module<'_> {
    pub fn tests_types(&self) -> bool {
        self.globals.values().any(|global| global.name.starts_with(b"llvm.type."))
    }

    pub fn classes(&self) -> Result<Classes> {
        let (mut classes, mut record, mut slots) = (Classes::default(), Vec::new(), Vec::new());
        let Some(mut reader) = self.thin_summary_version().and(self.find(block::THIN_SUMMARY)) else {
            return Ok(classes);
        };
        let global = |id: u64| {
            (id < self.own_count.into()).then(|| GlobalId::from_u32(id as u32)).or_damaged("a summary names no global")
        };
        let slot = |&[class, offset]: &[u64; 2]| VirtualSlot { class, offset };
        while let Some(code) = reader.next_record(&mut record)? {
            let mut fields = Fields(&record);
            match code {
                code::VIRTUAL_CALLS => slots.extend(record.as_chunks().0.iter().map(slot)),
                code::VIRTUAL_CALL_WITH_CONSTANTS => slots.extend(record.first_chunk().map(slot)),
                code::VIRTUAL_TABLE => {
                    let head = fields.take(4)?;
                    fields.take(head[3])?;
                    let functions = fields.0.as_chunks().0.iter().map(|&[id, offset]| Ok((offset, global(id)?)));
                    let mut functions: Vec<_> = functions.collect::<Result<_>>()?;
                    functions.sort_unstable();
                    let is_confined = head[2] & CLASS_IS_CONFINED != 0;
                    classes.tables.push(VirtualTable { global: global(head[0])?, is_confined, functions });
                }
                code::CLASS_MEMBERS => {
                    let (start, length) = (fields.next()? as usize, fields.next()? as usize);
                    let name = self.strings.get(start..).and_then(|rest| rest.get(..length));
                    let class = guid(&[name.or_damaged("a name is out of range")?]);
                    for &[offset, table] in fields.0.as_chunks().0 {
                        classes.members.push((class, global(table)?, offset));
                    }
                }
                // The records of its virtual calls come before a function's own.
                _ if code::DEFINITIONS.contains(&code) => {
                    let caller = global(fields.next()?)?;
                    classes.calls.extend(slots.drain(..).map(|slot| (caller, slot)));
                }
                _ => {}
            }
        }
        Ok(classes)
    }
}
