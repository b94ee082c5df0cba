//! Times native links, the other kinds of output, and very large inputs.

mod app;
mod awkward;
mod native;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use thinweld_tests::cache::{Fingerprint, cache, make};
use thinweld_tests::toolchain::{Architecture, Linker};

use crate::bench::measure;
use crate::programs::{Form, Program};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// Hello world, Luau, a debug ripgrep, and sixteen copies of four programs
    Native,
    /// `-r`, `-map`, and a dylib with many exports
    Outputs,
    /// A generated app as native objects, at two sizes
    App,
    /// The same as ThinLTO bitcode, without the other linkers
    AppLto,
    /// Real programs as ThinLTO bitcode, without the other linkers
    Lto,
    /// One huge function, switch, constant or cycle, at two sizes, without the other linkers
    Awkward,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(required = true)]
    groups: Vec<Group>,
    /// How many turns of two runs each linker has
    #[arg(long, default_value = "3")]
    links: NonZeroUsize,
    /// Drop the inputs from the file cache before each link
    #[arg(long)]
    cold: bool,
    /// The modules of the larger app
    #[arg(long, default_value_t = 20_000)]
    modules: usize,
    /// Apple's linker, to compare with as well
    #[arg(long)]
    ld64: Option<PathBuf>,
    /// Only make the inputs
    #[arg(long)]
    prepare: bool,
}

/// A link, which runs in the folder of its inputs.
struct Workload {
    name: String,
    folder: PathBuf,
    arguments: String,
    /// The workload before it is a tenth of this one.
    is_tenfold: bool,
}

impl Workload {
    fn new(name: impl Into<String>, folder: &Path, arguments: &str) -> Self {
        Workload { name: name.into(), folder: folder.into(), arguments: arguments.into(), is_tenfold: false }
    }
}

/// A folder in the cache, which `fill` gives its files unless it is up to date.
fn inputs(
    architecture: Architecture,
    name: &str,
    recipe: Fingerprint,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = cache(format!("workloads/{architecture}/{name}"));
    make(&folder, recipe, |output| {
        eprintln!("making {}", folder.display());
        fs::create_dir(output)?;
        fill(output)
    })?;
    Ok(folder)
}

fn real_programs(architecture: Architecture) -> Result<Vec<Workload>> {
    let workload = |program: Program| {
        let objects = program.objects(architecture, Form::Bitcode)?;
        let names = objects.iter().filter_map(|object| object.file_name()?.to_str());
        let arguments: Vec<&str> = names.chain(program.link_arguments().iter().copied()).collect();
        Ok(Workload::new(program.name(), &objects[0].with_file_name(""), &arguments.join(" ")))
    };
    [Program::Sqlite, Program::Luau, Program::Regex].into_iter().map(workload).collect()
}

#[cfg(not(target_os = "linux"))]
fn forget_contents(_: &Path) -> Result<()> {
    anyhow::bail!("--cold needs Linux")
}

#[cfg(target_os = "linux")]
fn forget_contents(folder: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        rustix::fs::fadvise(fs::File::open(entry?.path())?, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    Ok(())
}

/// Milliseconds of wall time and of CPU time, and MiB, in each linker's fastest run. lld has no `-r`.
fn time(architecture: Architecture, linkers: &[Linker], link: &Workload, options: &Options) -> Result<Vec<[f64; 3]>> {
    let (scratch, mut best) = (tempfile::tempdir_in(cache(""))?, vec![[f64::NAN; 3]; linkers.len()]);
    // A virtual machine may give idle memory back to its host, and the first to touch it again pays for that. So each
    // turn has two runs, and no linker's best time depends on which ran before it.
    let turns = (0..options.links.get()).flat_map(|_| 0..linkers.len()).flat_map(|side| [side; 2]);
    for side in turns {
        let (linker, best) = (&linkers[side], &mut best[side]);
        if !(matches!(linker, Linker::Lld) && link.arguments.starts_with("-r ")) {
            // Otherwise each link would compete with the writing out of the last one's output.
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(fs::File::open(scratch.path())?)?;
            if options.cold {
                forget_contents(&link.folder)?;
                forget_contents(&architecture.sdk().join("usr/lib"))?;
            }
            let output = scratch.path().join(linker.name()).display().to_string();
            let arguments = link.arguments.split_whitespace().map(|word| word.replace("{output}", &output));
            let usage =
                measure(linker.command(architecture).current_dir(&link.folder).args(arguments).args(["-o", &output]))?;
            if best[0].is_nan() || 1e3 * usage.wall_seconds < best[0] {
                *best = [1e3 * usage.wall_seconds, 1e3 * usage.cpu_seconds, usage.peak_bytes / f64::from(1 << 20)];
            }
        }
    }
    Ok(best)
}

/// The share of the work during which the other cores were idle, and the speed-ups that it leaves for 16 and 64 cores.
fn amdahl([wall, cpu, _]: [f64; 3]) -> Result<[f64; 3]> {
    let cores = std::thread::available_parallelism()?.get() as f64;
    let serial = ((cores * wall - cpu) / (cores - 1.0) / cpu).clamp(0.0, 1.0);
    let speed_up = |cores: f64| 1.0 / (serial + (1.0 - serial) / cores);
    Ok([100.0 * serial, speed_up(16.0), speed_up(64.0)])
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    let all: Vec<Linker> =
        [linker.clone(), Linker::Lld].into_iter().chain(options.ld64.clone().map(Linker::Ld64)).collect();
    let heads = ["ms", "CPU ms", "MiB", "serial %", "16 cores", "64 cores", "lld ms", "lld MiB", "faster"];
    let more = ["ld64 ms", "ld64 MiB", "faster"].iter().filter(|_| options.ld64.is_some());
    println!("{:20}{}", "", heads.iter().chain(more).map(|head| format!("{head:>10}")).collect::<String>());
    for &group in &options.groups {
        let (workloads, linkers) = match group {
            Group::Native => (native::links(architecture, linker)?, &all[..]),
            Group::Outputs => (native::other_outputs(architecture)?, &all[..]),
            Group::App => (app::workloads(architecture, options.modules, "-fno-lto")?, &all[..]),
            Group::AppLto => (app::workloads(architecture, options.modules, "-flto=thin")?, &all[..1]),
            Group::Lto => (real_programs(architecture)?, &all[..1]),
            Group::Awkward => (awkward::workloads(architecture)?, &all[..1]),
        };
        let mut previous = [f64::NAN; 3];
        for workload in workloads.iter().filter(|_| !options.prepare) {
            let figures = time(architecture, linkers, workload, options)?;
            let ours = figures[0];
            let peers = figures[1..].iter().flat_map(|&[wall, _, peak]| [wall, peak, wall / ours[0]]);
            let cells = ours.into_iter().chain(amdahl(ours)?).chain(peers).map(|cell| format!("{cell:>10.1}"));
            println!("{:20}{}", workload.name, cells.collect::<String>());
            if workload.is_tenfold {
                let growth = (0..3).map(|column| format!("{:>9.1}x", ours[column] / previous[column]));
                println!("{:20}{}", "  growth", growth.collect::<String>());
            }
            previous = ours;
        }
    }
    println!(
        "The serial share is only right on an idle machine. The columns after it are the speed-ups that it allows."
    );
    Ok(())
}
