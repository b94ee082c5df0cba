//! `$ld$` symbols, by which a library says how it looked on older systems.

use super::{Export, Library};
use crate::{Name, Platform, Target, Version};

impl Library {
    pub(super) fn apply_directives(&mut self, target: &Target) {
        for directive in std::mem::take(&mut self.directives) {
            // One that cannot be understood may come from a newer SDK, and must not break the link.
            match directive.split_once('$') {
                Some(("previous", rest)) => self.apply_previous(rest, target),
                Some((action, rest)) => self.apply_conditional(action, rest, target),
                None => None,
            };
        }
    }

    /// `ACTION$osVERSION$ARGUMENT` applies when the deployment version is exactly that.
    fn apply_conditional(&mut self, action: &str, rest: &str, target: &Target) -> Option<()> {
        let (condition, argument) = rest.split_once('$')?;
        let version: Version = condition.strip_prefix("os")?.parse().ok()?;
        if version.0 >> 8 != target.minimum.0 >> 8 {
            return None;
        }
        let name = argument.as_bytes();
        match action {
            "hide" => self.hidden.insert("", name, Export::default()),
            "add" => self.exports.insert("", name, Export::default()),
            "weak" => self.exports.insert("", name, Export { weak_import: true, ..self.exports.get(Name::new(name))? }),
            "install_name" => (self.install_name, self.is_renamed) = (argument.to_owned(), true),
            "compatibility_version" => self.compatibility_version = argument.parse().ok()?,
            _ => {}
        }
        Some(())
    }

    /// `INSTALL_NAME$COMPATIBILITY$PLATFORM$FIRST$END$SYMBOL$`; without a symbol, the whole library had that name.
    fn apply_previous(&mut self, rest: &str, target: &Target) -> Option<()> {
        let fields: Vec<&str> = rest.strip_suffix('$')?.splitn(6, '$').collect();
        let [install_name, compatibility, platform, first, end, symbol] = fields[..] else { return None };
        let versions: std::ops::Range<Version> = first.parse().ok()?..end.parse().ok()?;
        if Platform::from_name(platform)? != target.platform || !versions.contains(&target.minimum) {
            return None;
        }
        let given: Option<Version> = compatibility.parse().ok();
        let compatibility_version = given.unwrap_or(self.compatibility_version);
        if symbol.is_empty() {
            (self.install_name, self.is_renamed) = (install_name.to_owned(), true);
            self.compatibility_version = compatibility_version;
            return Some(());
        }
        let known = self.previous.iter().position(|library| library.install_name == install_name);
        let index = known.unwrap_or_else(|| {
            self.previous.push(Library {
                install_name: install_name.to_owned(),
                current_version: given.unwrap_or(self.current_version),
                compatibility_version,
                ..Library::default()
            });
            self.previous.len() - 1
        });
        let export = self.exports.get(Name::new(symbol.as_bytes())).unwrap_or_default();
        self.previous[index].exports.insert("", symbol.as_bytes(), export);
        Some(())
    }
}
