//! The symbols that a module offers to and wants from a linker.

use crate::{GlobalKind, Linkage, Module, OrDamaged};
use anyhow::Result;
use std::borrow::Cow;
use std::slice::ChunksExact;

/// The version of LLVM's `irsymtab` whose layout we know.
const VERSION: u32 = 3;
/// Where its header describes each part, in words.
const SYMBOLS: usize = 7;
const UNCOMMONS: usize = 9;
const TRIPLE: usize = 11;

/// A name as the IR spells it, and a section.
type Placed<'data> = (&'data [u8], &'data [u8]);

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?))
}

/// A symbol that other files can see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol<'data> {
    /// As an object file spells it.
    pub name: Cow<'data, [u8]>,
    pub is_defined: bool,
    /// The size and alignment of a common symbol.
    pub common: Option<(u64, u32)>,
    pub is_weak: bool,
    pub is_hidden: bool,
    pub can_be_hidden: bool,
    pub is_used: bool,
    pub is_thread_local: bool,
}

impl<'data> Module<'data> {
    /// From the table that the compiler wrote, if it did.
    pub fn symbols(&self) -> Result<Vec<Symbol<'data>>> {
        if self.has_symbol_table() {
            self.stored_symbols().or_damaged("the symbol table is malformed")
        } else {
            self.declared_symbols()
        }
    }

    /// Only such a table lists the symbols of module-level assembly.
    pub fn has_symbol_table(&self) -> bool {
        word(self.symbol_table, 0) == Some(VERSION)
    }

    /// The entries of the list that the header describes at `header_index`. Both kinds have six words.
    fn stored_entries(&self, header_index: usize) -> Option<ChunksExact<'data, u8>> {
        let start = word(self.symbol_table, header_index)? as usize;
        let count = word(self.symbol_table, header_index + 1)? as usize;
        Some(self.symbol_table.get(start..start + count * 24)?.chunks_exact(24))
    }

    /// The string that two words of the table, from `index` on, describe.
    fn stored_string(&self, words: &[u8], index: usize) -> Option<&'data [u8]> {
        self.strings.get(word(words, index)? as usize..)?.get(..word(words, index + 1)? as usize)
    }

    /// The triple, and the name and section of each global that has one.
    pub(crate) fn stored_places(&self) -> Option<(&'data [u8], Vec<Placed<'data>>)> {
        self.has_symbol_table().then_some(())?;
        let with_uncommon = self.stored_entries(SYMBOLS)?.filter(|entry| word(entry, 5).unwrap_or(0) & 1 << 2 != 0);
        let pairs = with_uncommon.zip(self.stored_entries(UNCOMMONS)?);
        let places =
            pairs.filter_map(|(entry, uncommon)| self.stored_string(entry, 2).zip(self.stored_string(uncommon, 4)));
        Some((self.stored_string(self.symbol_table, TRIPLE)?, places.filter(|place| !place.1.is_empty()).collect()))
    }

    fn stored_symbols(&self) -> Option<Vec<Symbol<'data>>> {
        let (mut symbols, mut uncommons) = (Vec::new(), self.stored_entries(UNCOMMONS)?);
        for entry in self.stored_entries(SYMBOLS)? {
            let flags = word(entry, 5)?;
            let [
                has_uncommon,
                is_undefined,
                is_weak,
                is_common,
                _,
                is_used,
                is_thread_local,
                can_be_hidden,
                is_global,
                is_reserved,
            ] = std::array::from_fn(|bit| flags >> (bit + 2) & 1 != 0);
            let uncommon = if has_uncommon { uncommons.next()? } else { &[] };
            if !is_global || is_reserved {
                continue;
            }
            symbols.push(Symbol {
                name: Cow::Borrowed(self.stored_string(entry, 0)?),
                is_defined: !is_undefined,
                common: if is_common { Some((word(uncommon, 0)?.into(), word(uncommon, 1)?)) } else { None },
                is_weak,
                is_hidden: flags & 3 == 1,
                can_be_hidden,
                is_used,
                is_thread_local,
            });
        }
        Some(symbols)
    }

    /// From the module's records, in the order of a stored table.
    pub fn declared_symbols(&self) -> Result<Vec<Symbol<'data>>> {
        let mut used = [self.used("llvm.used")?, self.used("llvm.compiler.used")?].concat();
        used.sort_unstable();
        let mut globals: Vec<_> = self.globals.iter().collect();
        globals.retain(|(_, global)| !global.linkage.is_local() && !global.is_reserved());
        globals.sort_by_key(|(_, global)| global.kind != GlobalKind::Function);
        let mut symbols = Vec::with_capacity(globals.len());
        for (id, global) in globals {
            let common = (global.linkage == Linkage::Common).then(|| self.layout(id)).transpose()?;
            let is_defined = global.is_definition && global.linkage != Linkage::AvailableExternally;
            symbols.push(Symbol {
                name: Cow::Owned(global.mangled_name().to_vec()),
                is_defined,
                common: common.map(|layout| (layout.size, 1 << layout.alignment_log2.min(31))),
                is_weak: global.linkage.is_weak() || global.linkage == Linkage::ExternalWeak,
                is_hidden: global.is_hidden,
                can_be_hidden: global.can_be_hidden(),
                is_used: used.binary_search(&id).is_ok(),
                is_thread_local: global.is_thread_local,
            });
        }
        Ok(symbols)
    }
}
