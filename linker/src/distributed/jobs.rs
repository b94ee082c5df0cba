//! Has other programs compile the modules while the link waits: a distributor, or compilers on this machine.

use super::{Modules, write_file};
use crate::input::{self, Contents, first_error};
use crate::output_file::is_stream;
use crate::scratch::Scratch;
use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashSet;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::path::Path;
use std::process::{Command, Stdio};
use thinweld_jobs::{Common, Description, Job};
use thinweld_lto as lto;

/// Gives an object for each module.
#[tracing::instrument(name = "distribute", skip_all)]
pub fn compile_elsewhere(modules: &Modules) -> Result<lto::Output> {
    let options = &modules.resolver.config.options;
    // A distributor may only reach the build's own folders, so the files lie beside the output, unless that is a device.
    let neighbour =
        if is_stream(&options.output) { std::env::temp_dir().join("a.out") } else { options.output.clone() };
    let failure = || format!("cannot make a folder for jobs beside {}", neighbour.display());
    let scratch = Scratch::folder_beside(&neighbour).with_context(failure)?;
    // The jobs of a link that was killed may still be running, and must not find their folder again.
    let folder = tempfile::Builder::new().prefix("").tempdir_in(&scratch.path).with_context(failure)?.keep();
    let relative = scratch.path.join(folder.file_name().unwrap_or_default());
    let description = describe(modules, &as_operand(&relative.display().to_string()))?;

    if let Some(distributor) = &options.distributed.distributor {
        let path = relative.join("jobs.json");
        description.write(&path)?;
        let mut command = Command::new(distributor);
        let status = command.args(&options.distributed.distributor_arguments).arg(&path).stdin(Stdio::null()).status();
        let status = status.with_context(|| format!("cannot start the distributor {distributor}"))?;
        ensure!(status.success(), "the distributor {distributor} failed ({status})");
    } else {
        let mut jobs: Vec<_> = description.jobs.iter().zip(modules.inputs).collect();
        jobs.sort_by_key(|(_, input)| Reverse(input.file.data.len()));
        let threads = options.lto_jobs.unwrap_or_else(rayon::current_num_threads);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        pool.install(|| jobs.into_iter().par_bridge().try_for_each(|(job, _)| description.run_locally(job)))?;
    }

    let collect = |(job, input): (&Job, &lto::Input)| {
        let compiler = &description.common.args[0];
        collect(modules, input, &job.outputs[0]).with_context(|| format!("{}: compiled by {compiler}", input.file.name))
    };
    let objects = first_error(description.jobs.par_iter().zip(modules.inputs).map(collect))?;
    Ok(lto::Output { objects, ..lto::Output::default() })
}

/// So that no compiler takes a path for an option or a response file.
pub fn as_operand(path: &str) -> String {
    if path.starts_with(['-', '@']) { format!("./{path}") } else { path.to_owned() }
}

/// Writes the indexes, and the modules that have no file, into `folder`.
fn describe(modules: &Modules, folder: &str) -> Result<Description> {
    let options = &modules.resolver.config.options;
    let place = |(position, can_be_opened): (usize, bool)| {
        let (file, copy) = (modules.inputs[position].file, format!("{folder}/{position}.o"));
        // clang hands the last part of the path to its own front end, which would read it as a response file.
        let can_be_opened = can_be_opened && !file.name.rsplit('/').next().is_some_and(|last| last.starts_with('@'));
        if can_be_opened { Ok(as_operand(&file.name)) } else { write_file(&copy, file.data).map(|()| copy) }
    };
    let paths = first_error(modules.can_be_opened().into_par_iter().enumerate().map(place))?;
    let jobs = modules.make_shards(&paths, |position, shard| {
        let (index, object) = (format!("{folder}/{position}.thinlto.bc"), format!("{folder}/{position}.native.o"));
        write_file(&index, &shard.index)?;
        let target = format!("--target={}", modules.inputs[position].file.triple());
        let module = paths[position].clone();
        let mut args = vec![module.clone(), "-o".into(), object.clone(), target];
        // Given any index, clang makes an empty object of a module that has no summary.
        args.extend(modules.inputs[position].file.is_thin().then(|| format!("-fthinlto-index={index}")));
        Ok(Job {
            args,
            inputs: [module, index].into_iter().chain(shard.imports.iter().map(|&at| paths[at].clone())).collect(),
            outputs: vec![object],
        })
    })?;

    let compiler = match &options.distributed.compiler {
        Some(compiler) => compiler.clone(),
        None if options.distributed.use_clang => "clang".into(),
        None => crate::sibling_program("thinweld-lto")?.display().to_string(),
    };
    let level = format!("-O{}", modules.options.level);
    let mut args = [&compiler, "-c", &level, "-Wno-unused-command-line-argument", "-Wno-override-module"]
        .map(String::from)
        .to_vec();
    args.extend(options.distributed.compiler_arguments.iter().cloned().chain(["-x".into(), "ir".into()]));
    let common = Common { linker_output: options.output.display().to_string(), args, inputs: Vec::new() };
    Ok(Description { common, jobs })
}

fn collect(modules: &Modules, input: &lto::Input, path: &str) -> Result<lto::Bytes> {
    let data = std::fs::read(Path::new(path)).context("no object came back")?;
    check(modules, input, &data)?;
    Ok(data.into())
}

/// Success proves nothing: clang leaves an empty file when it cannot read an index, and exits with 0.
fn check(modules: &Modules, input: &lto::Input, data: &[u8]) -> Result<()> {
    ensure!(!data.is_empty(), "the object is empty; the compiler may be older than the one that made the bitcode");
    let parsed = input::parse_object(modules.resolver.config, "the object", data)?;
    let Some(object @ Contents::Native(_)) = parsed.as_deref() else { bail!("what came back is not a Mach-O object") };
    let defined: HashSet<&[u8]> = object.definitions().iter().map(|name| name.bytes).collect();
    let mut symbols = input.file.symbols.iter().zip(&input.resolutions);
    let lost = symbols.find(|(symbol, it)| it.prevailing && it.visible_outside && !defined.contains(symbol.name));
    if let Some((symbol, _)) = lost {
        bail!("the object does not define {}", modules.resolver.config.options.show(symbol.name));
    }
    Ok(())
}
