//! Distributed ThinLTO: index files for a build system, and back-end jobs for other programs.

pub mod backend;
mod indexes;
mod jobs;
pub mod options;

use crate::input::{Contents, Member};
use crate::resolve::symbols::FileId;
use crate::resolve::{Position, Resolver};
use anyhow::{Context, Result};
use hashbrown::{HashMap, HashSet};
pub use indexes::write_indexes;
pub use jobs::{as_operand, compile_elsewhere};
use std::io::ErrorKind;
use std::path::Path;
use thinweld_lto as lto;

/// The bitcode of a link, in order.
pub struct Modules<'link, 'data> {
    pub resolver: &'link Resolver<'data>,
    pub files: &'link [FileId],
    pub inputs: &'link [lto::Input<'link, 'data>],
    pub options: &'link lto::Options,
}

/// No index can describe a module without a ThinLTO summary, so to the others it is as good as native code.
pub fn set_apart_unsummarised(resolver: &mut Resolver) {
    if !resolver.config.options.distributed.is_used() {
        return;
    }
    for file in resolver.files.values() {
        if matches!(&*file.contents, Contents::Bitcode(bitcode) if !bitcode.is_thin()) {
            for symbol in file.globals.iter().filter_map(|global| global.expand()) {
                resolver.symbols.all[symbol].in_native_code = true;
            }
        }
    }
}

impl Modules<'_, '_> {
    /// Says for each module whether a compiler can open it by its name. A member of an archive, a slice of a fat file
    /// and a second mention of a file need a copy of their own.
    fn can_be_opened(&self) -> Vec<bool> {
        let (members, mut seen) = (real_members(self.resolver), HashSet::new());
        let is_whole = |file: &lto::BitcodeFile| {
            std::fs::metadata(&file.name).is_ok_and(|metadata| metadata.len() == file.data.len() as u64)
        };
        let can_be_opened = |(&id, input): (&FileId, &lto::Input)| {
            let file = &self.resolver.files[id];
            !members.contains_key(&file.position) && seen.insert(&file.name) && is_whole(input.file)
        };
        self.files.iter().zip(self.inputs).map(can_be_opened).collect()
    }

    /// Hands over the shard of every module: an empty one if it has no summary. Imports are positions among all modules.
    fn make_shards<Done: Send>(
        &self,
        paths: &[String],
        deliver: impl Fn(usize, lto::Shard) -> Result<Done> + Sync,
    ) -> Result<Vec<Done>> {
        let (thin, others): (Vec<usize>, _) = (0..self.inputs.len()).partition(|&at| self.inputs[at].file.is_thin());
        let (inputs, paths): (Vec<_>, Vec<_>) =
            thin.iter().map(|&at| (self.inputs[at].clone(), paths[at].clone())).unzip();
        let mut done = lto::make_indexes(&inputs, &paths, self.options, |position, mut shard| {
            shard.imports.iter_mut().for_each(|import| *import = thin[*import]);
            Ok((thin[position], deliver(thin[position], shard)?))
        })?;
        for position in others {
            done.push((position, deliver(position, lto::Shard::default())?));
        }
        done.sort_by_key(|entry| entry.0);
        Ok(done.into_iter().map(|entry| entry.1).collect())
    }
}

/// The loaded members of archives, as opposed to the files between `--start-lib` and `--end-lib`.
fn real_members<'link, 'data>(
    resolver: &'link Resolver<'data>,
) -> HashMap<Position, (&'link Path, &'link Member<'data>)> {
    let members = resolver.archive_members().filter(|(_, path, member)| member.is_loaded && **path != *member.name);
    members.map(|(position, path, member)| (position, (path, member))).collect()
}

/// Makes the folders on the way. There are thousands of these files, so nothing is renamed into place.
fn write_file(path: &str, contents: &[u8]) -> Result<()> {
    let write = || match std::fs::write(path, contents) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            make_folders(path).and_then(|()| std::fs::write(path, contents))
        }
        result => result,
    };
    write().with_context(|| format!("cannot write {path}"))
}

/// For the few files that a build takes as the result of the link.
fn deliver_file(path: &str, contents: &[u8]) -> Result<()> {
    make_folders(path).with_context(|| format!("cannot write {path}"))?;
    crate::output_file::deliver(path.as_ref(), &[contents], 0o666)
}

fn make_folders(path: &str) -> std::io::Result<()> {
    Path::new(path).parent().map_or(Ok(()), std::fs::create_dir_all)
}
