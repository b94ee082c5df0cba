//! The dynamic libraries of a link, one per install name, and the graph of their re-exports.

use super::search::Search;
use super::{Parsed, Storage};
use crate::options::{Config, Mode, OutputKind};
use crate::reports::say;
use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use thinweld_macho::Name;
use thinweld_macho::library::{Export, Library};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DylibId(u32);
entity_impl!(DylibId);

pub struct Dylib {
    pub library: Library,
    pub path: PathBuf,
    /// Every way in which it was asked for; none if it is only re-exported.
    pub modes: Vec<Mode>,
    /// The libraries that held some of its symbols at the deployment version.
    previous: Vec<DylibId>,
}

/// A library that the link names, with all that it re-exports.
struct Provider {
    rank: u32,
    dylib: DylibId,
    /// Each library whose symbols are on offer, and the library that clients bind them to.
    holders: Vec<(DylibId, DylibId)>,
}

/// Where a library defines a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Import {
    /// `None` when the loader is to search every image.
    pub dylib: Option<DylibId>,
    pub export: Export,
}

#[derive(Default)]
pub struct Dylibs {
    pub all: PrimaryMap<DylibId, Dylib>,
    by_install_name: HashMap<String, DylibId>,
    providers: Vec<Provider>,
}

impl Dylibs {
    /// Adds the libraries of one file, of which the first is offered to the link at position `rank`.
    pub fn add(
        &mut self,
        (config, storage, search): (&Config, &Storage, &Search),
        libraries: Vec<Library>,
        path: &Path,
        mode: Mode,
        rank: u32,
    ) -> Result<()> {
        let name = &libraries[0].install_name;
        ensure!(
            admits(&libraries[0], config),
            "{}: the output is not among the clients that {name} allows",
            path.display()
        );
        let root = self.register(config, libraries, path);
        self.all[root].modes.push(mode);
        if self.all[root].modes.len() > 1 {
            return Ok(());
        }
        let own_name = (config.options.kind == OutputKind::Dylib).then(|| config.install_name());
        let mut holders = Vec::new();
        let mut visited = HashSet::new();
        let mut pending = vec![(root, root)];
        while let Some((holder, bound_to)) = pending.pop() {
            if !visited.insert(holder) {
                continue;
            }
            holders.extend(self.all[holder].previous.iter().map(|&previous| (previous, previous)));
            holders.push((holder, bound_to));
            let library = &self.all[holder].library;
            // A flat namespace reaches the libraries that this one loads, as far as they can be found.
            let loaded = library.dependencies.iter().filter(|_| config.options.flat_namespace).map(|name| (name, true));
            let children = library.reexports.iter().map(|name| (name, false)).chain(loaded);
            let children = children.filter(|(name, _)| own_name.as_ref() != Some(name));
            let children: Vec<_> = children.map(|(name, is_loaded)| (name.clone(), is_loaded)).collect();
            for (name, is_loaded) in children.iter().rev() {
                let child = match self.find_reexport((config, storage, search), holder, name) {
                    Err(_) if *is_loaded => continue,
                    found => found?,
                };
                let is_open = is_public(name) && self.all[child].library.allowable_clients.is_empty();
                let is_implicit = is_open && !is_loaded && !config.options.no_implicit_dylibs;
                pending.push((child, if is_implicit { child } else { bound_to }));
            }
        }
        self.providers.push(Provider { rank, dylib: root, holders });
        Ok(())
    }

    fn register(&mut self, config: &Config, libraries: Vec<Library>, path: &Path) -> DylibId {
        if config.options.trace_files && !self.by_install_name.contains_key(&libraries[0].install_name) {
            say(&path.display().to_string());
        }
        let mut first = None;
        for mut library in libraries {
            // A library renamed by a directive may share its new name with one that has other symbols.
            let known = self.by_install_name.get(&library.install_name).copied().filter(|_| !library.is_renamed);
            let id = known.unwrap_or_else(|| {
                let dylib = |library, previous| Dylib { library, path: path.to_owned(), modes: Vec::new(), previous };
                let earlier = std::mem::take(&mut library.previous).into_iter();
                let previous = earlier.map(|library| self.all.push(dylib(library, Vec::new()))).collect();
                if !library.is_renamed {
                    self.by_install_name.insert(library.install_name.clone(), self.all.next_key());
                }
                self.all.push(dylib(library, previous))
            });
            first.get_or_insert(id);
        }
        first.expect("a file holds at least one library")
    }

    fn find_reexport(
        &mut self,
        (config, storage, search): (&Config, &Storage, &Search),
        parent: DylibId,
        install_name: &str,
    ) -> Result<DylibId> {
        if let Some(&known) = self.by_install_name.get(install_name) {
            return Ok(known);
        }
        let Dylib { path, library, .. } = &self.all[parent];
        let found = search.find_install_name(install_name, path, &library.rpaths);
        let path = found.with_context(|| format!("{}: cannot find the re-exported {install_name}", path.display()))?;
        let Parsed::Libraries(libraries) = super::parse(config, storage, &path, Mode::Indirect)? else {
            bail!("{}: re-exported as {install_name}, but not a dylib", path.display());
        };
        let id = self.register(config, libraries, &path);
        self.by_install_name.insert(install_name.to_owned(), id);
        Ok(id)
    }

    /// The first library before position `limit` that has `name`.
    pub fn find(&self, name: Name, limit: u32) -> Option<Import> {
        self.providers.iter().take_while(|provider| provider.rank < limit).find_map(|provider| {
            let hides = |dylib: DylibId| self.all[dylib].library.hidden.get(name).is_some();
            provider.holders.iter().find_map(|&(holder, bound_to)| {
                let export = self.all[holder].library.exports.get(name)?;
                (!hides(holder) && !hides(provider.dylib)).then_some(Import { dylib: Some(bound_to), export })
            })
        })
    }

    /// The libraries that the link names, in order.
    pub fn named(&self) -> impl Iterator<Item = DylibId> {
        self.providers.iter().map(|provider| provider.dylib)
    }

    /// The libraries whose symbols are on offer, some more than once.
    pub fn reachable(&self) -> impl Iterator<Item = &Library> {
        self.providers.iter().flat_map(|provider| &provider.holders).map(|&(holder, _)| &self.all[holder].library)
    }
}

/// Whether the output may link a library directly.
fn admits(library: &Library, config: &Config) -> bool {
    if library.allowable_clients.is_empty() {
        return true;
    }
    // `/usr/lib/libname_debug.A.dylib` goes by `name`.
    let install_name = config.install_name();
    let leaf = install_name.rsplit('/').next().unwrap_or_default();
    let own = leaf.strip_prefix("lib").unwrap_or(leaf).split(['.', '_']).next().unwrap_or_default();
    let is_family = |umbrella: &String| umbrella == own || Some(umbrella) == config.options.image.umbrella.as_ref();
    let client = config.options.client_name.as_deref().unwrap_or(own);
    library.umbrella.as_ref().is_some_and(is_family) || library.allowable_clients.iter().any(|n| n.starts_with(client))
}

/// Clients bind straight to a re-exported library that is directly in /usr/lib, or is a top-level system framework.
fn is_public(install_name: &str) -> bool {
    let (folder, leaf) = install_name.rsplit_once('/').unwrap_or_default();
    let framework = folder.strip_prefix("/System/Library/Frameworks/").and_then(|rest| rest.split_once(".framework"));
    folder == "/usr/lib" || framework.is_some_and(|(name, _)| name == leaf)
}
