//! Edits a random program again and again, and checks that each link with the cache gives the bytes of one without.

mod model;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::{Architecture, Linker};

use model::{MODULES, Model};

#[derive(clap::Args)]
pub struct Options {
    /// The seed of the first program
    #[arg(long, default_value_t)]
    start: u64,
    /// How many programs
    #[arg(long, default_value_t = 10)]
    count: u64,
    /// How often each is edited
    #[arg(long, default_value_t = 100)]
    edits: usize,
}

impl Options {
    pub fn quick(architecture: Architecture) -> Self {
        Options { start: 2 * architecture as u64, count: 2, edits: 50 }
    }
}

/// Gives the image and the objects, which hold the debug information, and the number of functions that were compiled.
fn link(architecture: Architecture, linker: &Linker, folder: &Path, arguments: &[String]) -> Result<(Vec<u8>, u64)> {
    let mut command = linker.command(architecture);
    command.args(["--lto-verify", "--print-stats", "-object_path_lto", "objects", "-oso_prefix", "."]);
    let printed = text(&command.current_dir(folder).args(arguments).args(["-lc++", "-lSystem"]).succeed()?.stderr);
    let compiled = printed.lines().find_map(|line| line.strip_prefix("compiled functions: ")?.parse().ok());
    let mut bytes = fs::read(folder.join("a.out"))?;
    for module in 0..MODULES {
        bytes.extend(fs::read(folder.join(format!("objects/{module}.{architecture}.thinlto.o")))?);
    }
    Ok((bytes, compiled.context("the linker printed no statistics")?))
}

/// Gives the numbers of functions that were compiled with the cache and without.
fn check(architecture: Architecture, linker: &Linker, seed: u64, edits: usize) -> Result<[u64; 2]> {
    let folder = repository(format!("target/edits/{architecture}-{seed}"));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let [cached, cold] = ["cached", "cold"].map(|name| folder.join(name));
    [&cached, &cold].into_iter().try_for_each(fs::create_dir_all)?;

    let (mut model, mut compiled, mut totals) = (Model::new(seed), vec![(String::new(), Vec::new()); MODULES], [0; 2]);
    for number in 0..=edits {
        let edit = if number == 0 { "none" } else { model.edit() };
        for (module, previous) in compiled.iter_mut().enumerate() {
            let (source, flags) = (model.source(module), model.flags(module));
            if (&previous.0, &previous.1) != (&source, &flags) {
                let name = format!("m{module}.cpp");
                fs::write(folder.join(&name), &source)?;
                architecture.clang().current_dir(&folder).args(["-c", "-w", &name]).args(&flags).succeed()?;
                *previous = (source, flags);
            }
        }
        let mut arguments = model.link_arguments();
        let expected = link(architecture, linker, &cold, &arguments)?;
        arguments.extend(["-cache_path_lto".into(), "cache".into()]);
        let actual = link(architecture, linker, &cached, &arguments)?;
        let place = folder.display();
        ensure!(actual.0 == expected.0, "seed {seed}: the links in {place} differ after edit {number} ({edit})");
        totals = [totals[0] + actual.1, totals[1] + expected.1];
    }
    fs::remove_dir_all(&folder)?;
    Ok(totals)
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    if !linker.is_thinweld() {
        return Ok(());
    }
    let seeds = (options.start..options.start + options.count).into_par_iter();
    let totals: Vec<_> = seeds.map(|seed| check(architecture, linker, seed, options.edits)).collect::<Result<_>>()?;
    let [cached, cold] = [0, 1].map(|side| totals.iter().map(|pair| pair[side]).sum::<u64>());
    let edits = options.count * options.edits as u64;
    println!("{edits} edits gave equal links; {cached} functions were compiled with the cache, and {cold} without");
    ensure!(options.edits < 20 || 3 * cached < cold, "the cache saved too little for this to have tested it");
    Ok(())
}
