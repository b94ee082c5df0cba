//! Summary-only files, which `clang -fthin-link-bitcode` writes to stand for a module in the thin link.
//!
//! Their records give a global nothing but a name and a linkage. The summary and the symbol table say a little more.

use crate::bitstream::Fields;
use crate::index::flag;
use crate::module::block;
use crate::summary::code;
use crate::{GlobalId, GlobalKind, Identity, Module, OrDamaged};
use anyhow::Result;
use hashbrown::HashMap;
use thinweld_ir::Attributes;

impl Module<'_> {
    /// Has no types, constants or bodies.
    pub fn is_stand_in(&self) -> bool {
        self.find(block::TYPES).is_none() && self.find(block::THIN_SUMMARY).is_some()
    }

    pub(crate) fn complete_stand_in(&mut self) -> Result<()> {
        let (mut heads, mut record) = (Vec::new(), Vec::new());
        let mut reader = self.find(block::THIN_SUMMARY).or_damaged("there is no summary")?;
        while let Some(code) = reader.next_record(&mut record)? {
            if code::DEFINITIONS.contains(&code) {
                let mut fields = Fields(&record);
                heads.push([fields.next()?, fields.next()?, fields.or_zero(), fields.or_zero()]);
            }
        }
        self.globals.values_mut().for_each(|global| global.is_definition = false);
        for [id, flags, variable_flags, function_flags] in heads {
            (id < self.globals.len() as u64).or_damaged("a summary belongs to no global")?;
            let id = GlobalId::from_u32(id as u32);
            let global = &mut self.globals[id];
            global.is_definition = true;
            global.is_hidden = flags & flag::HIDDEN != 0;
            global.identity = if flags & flag::CAN_BE_HIDDEN != 0 { Identity::Irrelevant } else { Identity::Matters };
            global.is_constant = global.kind == GlobalKind::Variable && variable_flags & 1 << 2 != 0;
            if global.kind == GlobalKind::Function {
                self.summarised_attributes[id].set(Attributes::NO_INLINE, function_flags & 1 << 4 != 0);
                self.summarised_attributes[id].set(Attributes::ALWAYS_INLINE, function_flags & 1 << 5 != 0);
            }
        }
        let (triple, sections) = self.stored_places().or_damaged("a summary-only file has no symbol table")?;
        self.triple = String::from_utf8_lossy(triple).into_owned();
        let sections: HashMap<&[u8], &[u8]> = sections.into_iter().collect();
        for global in self.globals.values_mut() {
            if let Some(section) = sections.get(global.name) {
                global.section = Some(self.sections.len() as u32);
                self.sections.push(String::from_utf8_lossy(section).into_owned());
            }
        }
        Ok(())
    }
}
