//! The files from which a build system plans the back ends and the final link.

use super::options::Distributed;
use super::{Modules, deliver_file, real_members, write_file};
use crate::input::{Contents, first_error};
use crate::output_file;
use crate::resolve::symbols::{Definition, FileId};
use crate::resolve::{File, Resolver};
use anyhow::{Context, Result, ensure};
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use std::path::Path;
use thinweld_lto as lto;
use thinweld_macho::object_file::SymbolKind;

/// Writes whichever of the files the options ask for.
pub fn write_indexes(modules: &Modules) -> Result<()> {
    let distributed = &modules.resolver.config.options.distributed;
    let regular_object = write_regular_object(modules)?;
    if !distributed.writes_indexes() {
        return Ok(());
    }
    // `names` decide where outputs go, and `paths` are what back ends open.
    let members = real_members(modules.resolver);
    let (mut names, mut paths) = (Vec::new(), Vec::new());
    for ((&id, input), can_be_opened) in modules.files.iter().zip(modules.inputs).zip(modules.can_be_opened()) {
        let file = &modules.resolver.files[id];
        let (name, path) = match can_be_opened {
            true => (distributed.full_module(&file.name), distributed.full_module(&file.name)),
            false => distributed.copy_out(file, members.get(&file.position).map(|member| member.0), input.file.data)?,
        };
        names.push(name);
        paths.push(path);
    }
    modules.make_shards(&paths, |position, shard| {
        distributed.write_shard(&names[position], &shard.index, shard.imports.iter().map(|&import| &paths[import]))
    })?;

    // Build systems declare their outputs before they know what the link will load.
    let unused =
        modules.resolver.archive_members().filter_map(|(_, path, member)| match member.contents.as_deref()? {
            Contents::Bitcode(file) if *path == *member.name => Some(file),
            _ => None,
        });
    first_error(unused.collect::<Vec<_>>().into_par_iter().map(|file| {
        distributed.write_shard(&distributed.full_module(&file.name), &file.skipping_index(modules.options), [].iter())
    }))?;

    let Some(list) = &distributed.list else { return lto::check_inputs() };
    let chosen = modules.files.iter().zip(&names).zip(modules.inputs).filter(|(_, input)| input.file.is_thin());
    let chosen: Vec<(FileId, &String)> = chosen.map(|((&id, name), _)| (id, name)).collect();
    let prefixes = &distributed.prefixes;
    let prefix = if prefixes.for_objects.is_empty() { &prefixes.new } else { &prefixes.for_objects };
    let listed = lines(list, chosen.iter().map(|(_, name)| distributed.with_prefix(name, prefix)))?;
    if distributed.full_list {
        let (path, files) =
            (format!("{list}.full"), full_list(modules.resolver, chosen.into_iter().collect(), regular_object)?);
        deliver_file(&path, &lines(&path, files.iter())?)?;
    }
    // It comes last, so a new list means that everything else is whole.
    deliver_file(list, &listed)
}

/// Back ends make nothing of a module without a summary, so all of those are compiled here, into one object.
fn write_regular_object(modules: &Modules) -> Result<Option<String>> {
    let options = &modules.resolver.config.options;
    let regular: Vec<lto::Input> = modules.inputs.iter().filter(|input| !input.file.is_thin()).cloned().collect();
    let path = match (&options.distributed.regular_object, regular.first()) {
        (Some(path), _) => path.clone(),
        (None, Some(first)) if options.distributed.index_only => {
            let stem = options.distributed.list.clone().unwrap_or_else(|| options.output.display().to_string());
            if !options.distributed.full_list {
                let name = &first.file.name;
                options.warn(&format!(
                    "{name} is not ThinLTO bitcode; add {stem}.lto.o to the final link, or pass --lto-obj-path"
                ))?;
            }
            stem + ".lto.o"
        }
        _ => return Ok(None),
    };
    deliver_file(&path, &lto::compile_together(&regular, modules.options)?)?;
    Ok(Some(path))
}

/// Every loaded file. An archive that gave no bitcode is listed whole, since a build system knows it and not its members.
fn full_list(
    resolver: &Resolver,
    chosen: HashMap<FileId, &String>,
    mut regular_object: Option<String>,
) -> Result<Vec<String>> {
    let (distributed, members) = (&resolver.config.options.distributed, real_members(resolver));
    let bitcode = resolver.files.values().filter(|file| matches!(*file.contents, Contents::Bitcode(_)));
    let with_bitcode: HashSet<u32> = bitcode.map(|file| file.position.0).collect();
    // A link takes the first weak definition that it meets. It meets members last, and in the final link there are none.
    let mut order: Vec<FileId> = resolver.files.keys().collect();
    if !order.iter().any(|&id| keeps_an_earlier_copy(resolver, id)) {
        order.sort_by_key(|&id| resolver.files[id].position);
    }
    let (mut lines, mut listed_archives) = (Vec::new(), HashSet::new());
    for id in order {
        let file = &resolver.files[id];
        lines.extend(match (&*file.contents, members.get(&file.position)) {
            (Contents::Bitcode(_), _) => {
                chosen.get(&id).map(|name| distributed.moved(name)).or_else(|| regular_object.take())
            }
            (_, None) => Some(file.name.clone()),
            (_, Some((archive, member))) if with_bitcode.contains(&file.position.0) => {
                Some(distributed.copy_out(file, Some(archive), member.data)?.1)
            }
            (_, Some((archive, _))) => listed_archives.insert(archive).then(|| archive.display().to_string()),
        });
    }
    Ok(lines)
}

/// Whether a native object has a definition that lost to one further along the command line.
fn keeps_an_earlier_copy(resolver: &Resolver, id: FileId) -> bool {
    let file = &resolver.files[id];
    let Contents::Native(object) = &*file.contents else { return false };
    let is_kept = |index: usize| !matches!(object.symbols[index].kind, SymbolKind::Undefined);
    let symbols = file.globals.iter().enumerate().filter_map(|(index, global)| Some((index, global.expand()?)));
    symbols.map(|(index, symbol)| (index, &resolver.symbols.all[symbol])).any(|(index, symbol)| {
        let is_later = |winner: FileId| resolver.files[winner].position > file.position;
        symbol.is_weak && matches!(symbol.definition, Definition::File { file, .. } if is_later(file)) && is_kept(index)
    })
}

/// The text of the list at `path`.
fn lines(path: &str, lines: impl Iterator<Item = impl AsRef<str>>) -> Result<Vec<u8>> {
    let mut text = String::new();
    for line in lines {
        ensure!(!line.as_ref().contains('\n'), "{:?} cannot be listed in {path}: it has a line break", line.as_ref());
        text.extend([line.as_ref(), "\n"]);
    }
    Ok(text.into_bytes())
}

impl Distributed {
    /// The module that an input stands for.
    fn full_module(&self, path: &str) -> String {
        let replaced = self.suffixes.as_ref().and_then(|(old, new)| Some(path.strip_suffix(old)?.to_owned() + new));
        replaced.unwrap_or_else(|| path.to_owned())
    }

    fn with_prefix(&self, name: &str, prefix: &str) -> String {
        name.strip_prefix(&self.prefixes.old).map_or_else(|| name.to_owned(), |rest| format!("{prefix}{rest}"))
    }

    fn moved(&self, name: &str) -> String {
        self.with_prefix(name, &self.prefixes.new)
    }

    fn write_shard<'a>(&self, name: &str, index: &[u8], imports: impl Iterator<Item = &'a String>) -> Result<()> {
        let stem = self.moved(name);
        if self.index_only || self.emit_indexes {
            write_file(&format!("{stem}.thinlto.bc"), index)?;
        }
        if self.emit_imports {
            let path = format!("{stem}.imports");
            write_file(&path, &lines(&path, imports)?)?;
        }
        Ok(())
    }

    /// Gives part of a file a file of its own, among the outputs. Returns its name before and after prefix replacement.
    fn copy_out(&self, file: &File, archive: Option<&Path>, data: &[u8]) -> Result<(String, String)> {
        let container = archive.map_or_else(|| file.name.clone(), |archive| archive.display().to_string());
        let inner = file.name.strip_prefix(&container).and_then(|rest| rest.strip_prefix('(')?.strip_suffix(')'));
        let base = Path::new(inner.unwrap_or(&container)).file_name().unwrap_or_default();
        let name = format!("{container}.members/{}-{}-{}", file.position.0, file.position.1, base.display());
        let path = self.moved(&name);
        let folder = Path::new(&path).with_file_name("");
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {} for {}", folder.display(), file.name))?;
        // Another link's back ends may be reading the same copy.
        output_file::replace_with_mode(path.as_ref(), &[data.to_vec()], 0o666)?;
        Ok((name, path))
    }
}
