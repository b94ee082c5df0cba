//! The two halves of a link taken apart: the thin link writes an index for each module, and a back end reads one.

use crate::emit::{self, Target};
use crate::thin_link::{self, UnitId, carried};
use crate::{BitcodeFile, Input, Options, Refused, backend, schedule};
use anyhow::{Context, Result, bail, ensure};
use object::macho;
use rayon::prelude::*;
use thinweld_bitcode::{ChecksTypes, Index};

/// What one module's back end needs besides the module.
#[derive(Default)]
pub struct Shard {
    pub index: Vec<u8>,
    /// The inputs that it imports from, in order.
    pub imports: Vec<usize>,
}

impl BitcodeFile<'_> {
    /// Whether it has the summary that an index is made from.
    pub fn is_thin(&self) -> bool {
        self.module.thin_summary_version().is_some()
    }

    pub fn tests_types(&self) -> bool {
        self.module.tests_types()
    }

    pub fn triple(&self) -> &str {
        &self.module.triple
    }

    /// The index for a file that the link did not load. Without a summary it is empty, as for one that was loaded.
    pub fn skipping_index(&self, options: &Options) -> Vec<u8> {
        let index = |version| Index {
            version,
            is_skipped: true,
            private: carried::seal(options, Vec::new()),
            ..Index::default()
        };
        self.module.thin_summary_version().map(|version| index(version).write()).unwrap_or_default()
    }
}

/// Runs the thin link over thin inputs, and hands over each one's shard from whichever thread made it. `paths` are where
/// back ends will find the modules.
pub fn make_indexes<Done: Send>(
    inputs: &[Input],
    paths: &[String],
    options: &Options,
    deliver: impl Fn(usize, Shard) -> Result<Done> + Sync,
) -> Result<Vec<Done>> {
    let program = thin_link::link(inputs, options)?;
    let _span = tracing::info_span!("write indexes").entered();
    let indexer = thin_link::Indexer::new(&program, paths, options);
    let make = |(position, input): (usize, &Input)| {
        let name = &input.file.name;
        let checks_types = input.file.module.checks_types().with_context(|| name.clone())?;
        ensure!(!checks_types, "{name}: control-flow integrity and virtual function elimination are not supported");
        let (index, sources) = indexer.index(UnitId::from_u32(position as u32));
        let imports = sources.into_iter().map(|source| source.as_u32() as usize).collect();
        deliver(position, Shard { index: index.write(), imports })
    };
    let done: Vec<_> = inputs.par_iter().enumerate().map(make).collect();
    // The process is about to end, and freeing all of this piece by piece takes one thread a long time.
    std::mem::forget(indexer);
    std::mem::forget(program);
    done.into_iter().collect()
}

/// Compiles all inputs, which may be none, into a single object.
pub fn compile_together(inputs: &[Input], options: &Options) -> Result<Vec<u8>> {
    let (target, program) = (Target::of(options.architecture), thin_link::link(inputs, options)?);
    let units = program.units.keys().map(|unit| (program.units[unit].module.bytes.len(), unit));
    let parts = schedule::largest_first(units, |unit| {
        backend::compile_part(&program, unit, target, options).with_context(|| program.units[unit].name.to_owned())
    })?;
    emit::build(parts, target, options)
}

/// Compiles one module as its index directs, or alone if it has none.
///
/// `read` gives the contents of a file, and is asked only for the module, the
/// index and the imports. `level` counts only if the index carries no options. The error is [`Refused`] if another
/// compiler may try.
pub fn compile_with_index<'data>(
    module_path: &str,
    index_path: Option<&str>,
    level: u8,
    read: impl Fn(&str) -> Result<&'data [u8]>,
) -> Result<Vec<u8>> {
    let own = BitcodeFile::parse(module_path.to_owned(), read(module_path)?)?;
    let (data, index_path) = (index_path.map(&read).transpose()?, index_path.unwrap_or_default());
    let index = match data {
        None => Index::default(),
        // As for clang: without a summary, the module's code is in the object that the thin link wrote.
        Some([]) => Index { is_skipped: !own.is_thin(), ..Index::default() },
        Some(data) => Index::read(data).with_context(|| index_path.to_owned())?,
    };
    let (options, decisions) = match &index.private[..] {
        [] => (options_without_link(&own, level).with_context(|| module_path.to_owned())?, &[][..]),
        words => carried::unseal(words, own.architecture).with_context(|| index_path.to_owned())?,
    };
    let target = Target::of(options.architecture);
    if index.is_skipped {
        return emit::build(Vec::new(), target, &options);
    }

    // lld leaves the hash at zero if the module has none.
    let is_listed_as = |file: &BitcodeFile, position: usize| {
        let hash = index.modules[position].hash;
        hash == thin_link::full_hash(&file.module) || hash == [0; 5] && file.module.hash.is_none_or(|own| own == hash)
    };
    let stale = |path: &str| format!("{index_path} is stale: {path} has changed since the index was written");
    // Our own indexes list their module first. A module that has moved is known by its hash.
    let by_path = || index.modules.iter().position(|module| module.path == module_path);
    let position = match by_path().or_else(|| (0..index.modules.len()).find(|&position| is_listed_as(&own, position))) {
        None if index.modules.is_empty() => 0,
        Some(position) if position == 0 || index.private.is_empty() => {
            ensure!(is_listed_as(&own, position), stale(module_path));
            position
        }
        _ => bail!("{index_path} is stale, or is the index of another module than {module_path}"),
    };
    let (mut files, mut positions) = (vec![own], vec![position as u32]);
    for (other, module) in index.modules.iter().enumerate().filter(|(other, _)| *other != position) {
        let data = read(&module.path).with_context(|| format!("{module_path} imports from {}", module.path))?;
        let file = BitcodeFile::parse(module.path.clone(), data)?;
        ensure!(is_listed_as(&file, other), stale(&module.path));
        ensure!(!file.module.is_stand_in(), "{}: it holds only a summary, and nothing to import", module.path);
        files.push(file);
        positions.push(other as u32);
    }
    let inputs: Vec<Input> = files.iter().map(|file| Input { file, resolutions: Vec::new() }).collect();
    let compile = || {
        let program = thin_link::restore(&inputs, &positions, &index, decisions, &options)?;
        let part = backend::compile_part(&program, UnitId::FIRST, target, &options);
        part.and_then(|part| emit::build(vec![part], target, &options)).with_context(|| module_path.to_owned())
    };
    compile().map_err(|error: anyhow::Error| match options.may_fall_back && !error.is::<ChecksTypes>() {
        true => Refused(vec![(0, format!("{error:#}"))]).into(),
        false => anyhow::anyhow!("{error:#}"),
    })
}

/// The oldest system to run on is in the triple, as in `x86_64-apple-macosx13.0.0` or `arm64-apple-darwin22`.
fn options_without_link(file: &BitcodeFile, level: u8) -> Result<Options> {
    let system = file.triple().rsplit('-').next().unwrap_or_default();
    let (name, version) = system.split_at(system.find(|first: char| first.is_ascii_digit()).unwrap_or(system.len()));
    let mut numbers = version.split('.').map(|number| number.parse::<u8>().map_or(0, u32::from));
    let [major, minor, patch] = std::array::from_fn(|_| numbers.next().unwrap_or(0));
    let minimum = match (name, major) {
        ("macos" | "macosx", 1..) => major << 16 | minor << 8 | patch,
        ("darwin", 25..) => (major + 1) << 16,
        ("darwin", 20..) => (major - 9) << 16,
        ("macos" | "macosx" | "darwin", _) => 10 << 16 | (major.max(8) - 4) << 8,
        _ => bail!("it was compiled for `{}`, not for macOS", file.triple()),
    };
    let build_version = [macho::PLATFORM_MACOS, minimum, 0];
    Ok(Options {
        architecture: file.architecture,
        level,
        jobs: None,
        verify: false,
        may_fall_back: true,
        import_limit: None,
        lists_destructors: false,
        devirtualises: false,
        bisect: None,
        build_version,
    })
}
