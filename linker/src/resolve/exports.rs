//! Decides which definitions other images can see, and which of those must be kept for them.
//!
//! The same decision is made before LTO and after it, so that LTO cannot change the answer.

use super::Resolver;
use super::symbols::{Definition, Symbol, Visibility};
use crate::options::Config;
use thinweld_macho::Name;

impl Resolver<'_> {
    pub fn choose_exports(&mut self) {
        let config = self.config;
        let keeps_all = !config.is_executable() || config.options.export_dynamic || config.exported.is_some();
        for symbol in self.symbols.all.values_mut() {
            symbol.is_exported = symbol.is_in_image()
                && symbol.visibility != Visibility::Hidden
                && match &config.exported {
                    Some(list) => list.matches(symbol.name.bytes),
                    None => symbol.visibility == Visibility::Default && !config.unexported.matches(symbol.name.bytes),
                };
            symbol.is_root |= symbol.is_exported && (keeps_all || symbol.definition == Definition::Header);
        }
        // A linked library uses our definition if it has a weak one of its own, or looks the name up in every image.
        for library in self.dylibs.reachable() {
            let weak = library.exports.weak_definitions().map(|name| (name, true));
            for (name, is_weak) in weak.chain(library.flat_imports.iter().map(|name| (Name::new(name), false))) {
                if let Some(id) = self.symbols.find(name).filter(|&id| self.symbols.all[id].is_exported) {
                    self.symbols.all[id].is_root = true;
                    self.symbols.all[id].is_weak_in_dylib |= is_weak;
                }
            }
        }
    }
}

impl Symbol<'_> {
    /// Whether the loader may put another image's definition in the place of this image's.
    pub fn is_replaceable(&self, config: &Config) -> bool {
        self.is_exported && (self.is_weak || config.options.flat_namespace && !config.is_executable())
    }
}
