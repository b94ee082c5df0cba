//! The debug map of an object that `-r` has made. Its DWARF is still in the objects that were joined.

use super::{Label, Object, SymbolKind};
use crate::abi;
use hashbrown::HashMap;
use object::LittleEndian as LE;

/// One of the joined objects.
#[derive(Default)]
pub struct Origin<'data> {
    /// With a slash at its end.
    pub folder: &'data [u8],
    pub file: &'data [u8],
    pub object: &'data [u8],
    pub labels: Vec<Label>,
    /// Indices into the symbol table.
    pub commons: Vec<u32>,
}

impl<'data> Object<'data> {
    pub fn swift_modules(&self) -> impl Iterator<Item = &'data [u8]> {
        let modules = self.stabs.iter().zip(&self.symbols).filter(|(raw, _)| raw.n_type == abi::N_AST);
        modules.map(|(_, symbol)| symbol.name.bytes)
    }

    pub fn origins(&self) -> Vec<Origin<'data>> {
        if self.stabs.is_empty() {
            return Vec::new();
        }
        // The stab of a global variable gives no address.
        let (mut labels, mut commons) = (HashMap::new(), HashMap::new());
        for label in self.labels() {
            let name = self.symbols[label.index as usize].name.bytes;
            labels.insert((name, Some(self.stabs[label.index as usize].n_value.get(LE))), label);
            labels.insert((name, None), label);
        }
        for (index, symbol) in (0..).zip(&self.symbols).filter(|(_, s)| matches!(s.kind, SymbolKind::Common { .. })) {
            commons.insert(symbol.name.bytes, index);
        }
        let (mut origins, mut origin) = (Vec::new(), Origin::default());
        for (raw, symbol) in self.stabs.iter().zip(&self.symbols) {
            let name = symbol.name.bytes;
            match raw.n_type {
                abi::N_SO if name.is_empty() => origins.push(std::mem::take(&mut origin)),
                abi::N_SO if name.ends_with(b"/") => origin.folder = name,
                abi::N_SO => origin.file = name,
                abi::N_OSO => origin.object = name,
                abi::N_FUN | abi::N_STSYM => origin.labels.extend(labels.get(&(name, Some(raw.n_value.get(LE))))),
                abi::N_GSYM => {
                    origin.labels.extend(labels.get(&(name, None)));
                    origin.commons.extend(commons.get(name));
                }
                _ => {}
            }
        }
        origins.retain(|origin| ![origin.folder, origin.file, origin.object].iter().any(|name| name.is_empty()));
        origins
    }
}
