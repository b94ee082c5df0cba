//! Decides which definitions other images can see, and which of those must be kept for them.
//!
//! The same decision is made before LTO and after it, so that LTO cannot change the answer.

use super::Resolver;
use super::symbols::{Definition, Symbol, Visibility};
use crate::options::Config;
use rayon::prelude::*;
use thinweld_macho::Name;

impl Resolver<'_> {
    pub fn choose_exports(&mut self) {
        let config = self.config;
        let keeps_all = !config.is_executable() || config.options.export_dynamic || config.exported.is_some();
        self.symbols.all.values_mut().into_slice().par_iter_mut().with_min_len(4096).for_each(|symbol| {
            symbol.is_exported = symbol.is_in_image()
                && symbol.visibility != Visibility::Hidden
                && match &config.exported {
                    Some(list) => list.matches(symbol.name.bytes),
                    None => symbol.visibility == Visibility::Default && !config.unexported.matches(symbol.name.bytes),
                };
            symbol.is_root |= symbol.is_exported && (keeps_all || symbol.definition == Definition::Header);
        });
        self.apply_symbol_lists();
        // A linked library uses our definition if it has a weak one of its own, or looks the name up in every image.
        let is_ours = |symbol: &Symbol| symbol.is_exported && symbol.is_in_image();
        for library in self.dylibs.reachable() {
            let weak = library.exports.weak_definitions().map(|name| (name, true));
            for (name, is_weak) in weak.chain(library.flat_imports.iter().map(|name| (Name::new(name), false))) {
                if let Some(id) = self.symbols.find(name).filter(|&id| is_ours(&self.symbols.all[id])) {
                    self.symbols.all[id].is_root = true;
                    self.symbols.all[id].is_weak_in_dylib |= is_weak;
                }
            }
        }
    }

    /// Re-exports the imports that a list names, and changes weakness as asked.
    fn apply_symbol_lists(&mut self) {
        let config = self.config;
        let listed = config.exported.iter().filter(|_| !config.is_executable()).flat_map(|list| &list.names);
        for name in listed.chain(&config.reexported.names) {
            if let Some(id) = self.symbols.find(Name::new(name)) {
                self.symbols.all[id].is_exported |= matches!(self.symbols.all[id].definition, Definition::Import(_));
            }
        }
        for (list, is_weak) in [(&config.forced_weak, true), (&config.forced_strong, false)] {
            let symbols = if list.is_empty() { &mut [] } else { self.symbols.all.values_mut().into_slice() };
            for symbol in symbols.iter_mut().filter(|symbol| symbol.is_exported && list.matches(symbol.name.bytes)) {
                symbol.is_weak = is_weak;
            }
        }
    }
}

impl Symbol<'_> {
    /// Whether the loader may put another image's definition in the place of this image's.
    pub fn is_replaceable(&self, config: &Config) -> bool {
        let is_flat = config.options.flat_namespace && !config.is_executable();
        self.is_exported && (self.is_weak || is_flat || config.interposable.matches(self.name.bytes))
    }
}
