//! Turns `-l`, `-framework` and install names into paths.

use super::Storage;
use crate::options::{Options, Source};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub struct Search<'link> {
    options: &'link Options,
    storage: &'link Storage,
    pub library_folders: Vec<PathBuf>,
    pub framework_folders: Vec<PathBuf>,
}

/// `path` under each system root, if it is absolute.
fn under_roots(options: &Options, path: &Path) -> Vec<PathBuf> {
    let relative = path.strip_prefix("/").ok();
    options.system_roots.iter().filter_map(|root| Some(root.join(relative?))).collect()
}

fn search_folders(options: &Options, given: &[PathBuf], standard: &[&str]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for folder in given {
        let rooted: Vec<PathBuf> = under_roots(options, folder).into_iter().filter(|path| path.is_dir()).collect();
        folders.extend(if rooted.is_empty() { vec![folder.clone()] } else { rooted });
    }
    for folder in standard.iter().filter(|_| !options.no_default_folders).map(Path::new) {
        folders.extend(if options.system_roots.is_empty() {
            vec![folder.into()]
        } else {
            under_roots(options, folder)
        });
    }
    folders.retain(|folder| folder.is_dir());
    folders
}

impl<'link> Search<'link> {
    pub fn new(options: &'link Options, storage: &'link Storage) -> Self {
        let standard_frameworks = ["/Library/Frameworks", "/System/Library/Frameworks"];
        Self {
            options,
            storage,
            library_folders: search_folders(options, &options.library_folders, &["/usr/lib", "/usr/local/lib"]),
            framework_folders: search_folders(options, &options.framework_folders, &standard_frameworks),
        }
    }

    fn exists(&self, path: &Path) -> bool {
        let exists = path.is_file();
        if !exists && self.options.dependency_info.is_some() {
            self.storage.missing.lock().expect("no thread has panicked").push(path.to_owned());
        }
        exists
    }

    /// An SDK has a text stub where the system has the library.
    fn stub_or_library(&self, path: &Path) -> Option<PathBuf> {
        let is_dylib = path.extension().is_some_and(|extension| extension == "dylib");
        let stub = if is_dylib { path.with_extension("tbd") } else { path.with_added_extension("tbd") };
        [stub, path.to_owned()].into_iter().find(|path| self.exists(path))
    }

    pub fn find(&self, source: &Source) -> Result<PathBuf> {
        let searched = |folders: &[PathBuf]| {
            let names: Vec<String> = folders.iter().map(|folder| folder.display().to_string()).collect();
            if names.is_empty() { "no search folder exists".into() } else { format!("searched {}", names.join(", ")) }
        };
        match source {
            Source::Path(path) => Ok(self.find_path(path)),
            Source::Library(name) => (self.find_library(name))
                .with_context(|| format!("library not found for -l{name} ({})", searched(&self.library_folders))),
            Source::Framework(name) => (self.find_framework(name))
                .with_context(|| format!("framework not found: {name} ({})", searched(&self.framework_folders))),
        }
    }

    /// A library named by absolute path is taken from the SDK when that has it.
    fn find_path(&self, path: &Path) -> PathBuf {
        let is_object = path.extension().is_some_and(|extension| extension == "o");
        let rooted = if is_object { Vec::new() } else { under_roots(self.options, path) };
        rooted.iter().find_map(|path| self.stub_or_library(path)).unwrap_or_else(|| path.to_owned())
    }

    fn find_library(&self, name: &str) -> Option<PathBuf> {
        let find = |files: &[String]| {
            let paths = self.library_folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file)));
            paths.into_iter().find(|path| self.exists(path))
        };
        if name.ends_with(".o") {
            return find(&[name.to_owned()]);
        }
        let files = ["tbd", "dylib", "so", "a"].map(|extension| format!("lib{name}.{extension}"));
        self.options.search_dylibs_first.then(|| find(&files[..3])).flatten().or_else(|| find(&files))
    }

    fn find_framework(&self, name: &str) -> Option<PathBuf> {
        let (name, suffix) = name.split_once(',').unwrap_or((name, ""));
        self.framework_folders.iter().find_map(|folder| {
            let framework = folder.join(format!("{name}.framework"));
            let variant = || self.stub_or_library(&framework.join(format!("{name}{suffix}")));
            (!suffix.is_empty()).then(variant).flatten().or_else(|| self.stub_or_library(&framework.join(name)))
        })
    }

    /// Finds a library that the one at `parent` re-exports: in the search folders, then where its name says.
    pub fn find_install_name(&self, install_name: &str, parent: &Path, parent_rpaths: &[String]) -> Option<PathBuf> {
        if let Some((_, path)) = self.options.dylib_files.iter().rfind(|given| given.0 == install_name) {
            return Some(path.clone());
        }
        let executable = self.options.executable_path.as_ref().unwrap_or(&self.options.output);
        let leaf = Path::new(install_name).file_name()?.to_str()?;
        let searched = match install_name.rfind(&format!("/{leaf}.framework/")) {
            Some(start) => (self.framework_folders.iter())
                .find_map(|folder| self.stub_or_library(&folder.join(&install_name[start + 1..]))),
            None => self.library_folders.iter().find_map(|folder| self.stub_or_library(&folder.join(leaf))),
        };
        let expand = |path: &Path| match (path.strip_prefix("@loader_path"), path.strip_prefix("@executable_path")) {
            (Ok(rest), _) => vec![parent.with_file_name(rest)],
            (_, Ok(rest)) => vec![executable.with_file_name(rest)],
            _ => [under_roots(self.options, path), vec![path.to_owned()]].concat(),
        };
        searched.or_else(|| {
            let rpaths = parent_rpaths.iter().chain(&self.options.rpaths);
            let candidates = match install_name.strip_prefix("@rpath/") {
                Some(rest) => rpaths.flat_map(|rpath| expand(&Path::new(rpath).join(rest))).collect(),
                None => expand(Path::new(install_name)),
            };
            candidates.iter().find_map(|path| self.stub_or_library(path))
        })
    }
}
