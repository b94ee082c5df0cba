//! Links and runs the real programs with each linker in turn, and compares the best times.

use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use thinweld_tests::cache::repository;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker, llvm_tool};
use wait4::Wait4;

use crate::programs::{Form, Program};
use crate::real::SMALL_SCALE;
use crate::runner::instruction_counter;

#[derive(clap::Args)]
pub struct Options {
    /// Which programs; all by default
    programs: Vec<Program>,
    /// How often each linker links each program
    #[arg(long, default_value = "3")]
    links: std::num::NonZeroUsize,
    /// How often each linked program runs; under qemu it runs once
    #[arg(long, default_value = "11")]
    runs: std::num::NonZeroUsize,
    /// Do not time lld's links, and run what it linked earlier
    #[arg(long)]
    skip_link: bool,
    /// Run each program only once, on a small workload, to check its checksum
    #[arg(long)]
    skip_run: bool,
    /// Link native objects instead of bitcode
    #[arg(long)]
    native: bool,
    /// Link bitcode with debug information, and have both linkers keep their objects
    #[arg(long, conflicts_with = "native")]
    debug: bool,
    /// Link bitcode that was compiled with -Oz
    #[arg(long, conflicts_with_all = ["native", "debug"])]
    small: bool,
    /// Apple's linker, to compare with as well; by default `ld64` if it is on PATH
    #[arg(long)]
    ld64: Option<PathBuf>,
    /// More arguments for thinweld
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Options {
    /// Whether the same sources also run without LTO.
    fn has_plain_row(&self) -> bool {
        !(self.native || self.debug || self.small || self.skip_run)
    }
}

/// Emulated time says little, so there the last column is millions of executed instructions.
fn columns(architecture: Architecture) -> [&'static str; 5] {
    ["link s", "CPU s", "peak MiB", "text KiB", if architecture.is_emulated() { "run Minstr" } else { "run s" }]
}

/// One linker's best figures for one program, in the order of `columns`. What was not measured is NaN.
type Figures = [f64; 5];

pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
    printed: String,
}

pub fn measure(command: &mut Command) -> Result<Usage> {
    let mut output = tempfile::tempfile()?;
    command.stdout(output.try_clone()?);
    let start = Instant::now();
    let end = command.spawn()?.wait4()?;
    let wall_seconds = start.elapsed().as_secs_f64();
    ensure!(end.status.success(), "{:?} ended with {}", command.get_program(), end.status);
    let mut printed = String::new();
    output.rewind()?;
    output.read_to_string(&mut printed)?;
    let cpu_seconds = (end.rusage.utime + end.rusage.stime).as_secs_f64();
    Ok(Usage { wall_seconds, cpu_seconds, peak_bytes: end.rusage.maxrss as f64, printed })
}

/// Runs a program, and gives what it printed and the figure for the last column.
fn run_program(architecture: Architecture, image: &Path, options: &Options) -> Result<(String, f64)> {
    let mut command = Command::new(architecture.runner());
    command.arg(image);
    if options.skip_run {
        return Ok((command.arg("1").read()?, f64::NAN));
    }
    if !architecture.is_emulated() {
        return measure(&mut command).map(|usage| (usage.printed, usage.cpu_seconds));
    }
    let printed = command.arg(SMALL_SCALE).env("QEMU_PLUGIN", instruction_counter()?).read()?;
    let (printed, count) = printed.rsplit_once("instructions: ").context("qemu counted no instructions")?;
    Ok((printed.into(), count.trim().parse::<f64>()? / 1e6))
}

fn text_size(image: &Path) -> Result<f64> {
    let sizes = Command::new(llvm_tool("llvm-size")).arg("-A").arg(image).read()?;
    let size = sizes.lines().find_map(|line| line.strip_prefix("__text ")?.split_whitespace().next());
    Ok(size.context("the image has no __text")?.parse()?)
}

/// Gives figures for each of `linkers`, of which the first is under test and the second is lld. Those without LTO follow.
fn compare(
    architecture: Architecture,
    program: Program,
    linkers: &[Linker],
    options: &Options,
) -> Result<Vec<Figures>> {
    let forms = [(options.native, Form::Native), (options.debug, Form::Debug), (options.small, Form::Small)];
    let form = forms.into_iter().find(|choice| choice.0).map_or(Form::Bitcode, |choice| choice.1);
    let objects = program.objects(architecture, form)?;
    let folder = repository("target/bench");
    fs::create_dir_all(&folder)?;
    let mut images: Vec<_> =
        linkers.iter().map(|linker| folder.join(program.name()).with_extension(linker.name())).collect();
    if options.skip_link {
        images[1] = program.reference(architecture, form)?;
    }

    if options.has_plain_row() {
        images.push(program.reference(architecture, Form::Native)?);
    }
    let mut figures = vec![[f64::NAN; 5]; images.len()];
    for _ in 0..options.links.get() {
        for (index, linker) in linkers.iter().enumerate().filter(|(index, _)| *index != 1 || !options.skip_link) {
            let mut command = linker.command(architecture);
            command.args(&objects).args(program.link_arguments()).arg("-o").arg(&images[index]);
            if options.debug {
                command.arg("-object_path_lto").arg(images[index].with_added_extension("objects"));
            }
            let usage = measure(command.args(options.arguments.iter().filter(|_| linker.is_thinweld())))?;
            let measured = [usage.wall_seconds, usage.cpu_seconds, usage.peak_bytes / f64::from(1 << 20)];
            figures[index].iter_mut().zip(measured).for_each(|(best, value)| *best = best.min(value));
        }
    }

    for _ in 0..if options.skip_run || architecture.is_emulated() { 1 } else { options.runs.get() } {
        let mut checksums = Vec::new();
        for (image, [.., text, run]) in images.iter().zip(&mut figures) {
            let (printed, cost) = run_program(architecture, image, options)?;
            *text = text_size(image)? / 1024.0;
            *run = run.min(cost);
            checksums.push(printed);
        }
        let all_agree = checksums.iter().all(|checksum| checksum.starts_with("checksum") && *checksum == checksums[1]);
        ensure!(all_agree, "the checksums of {} differ: {checksums:?}", program.name());
    }
    Ok(figures)
}

fn print_row(program: &str, label: &str, figures: Figures, unit: &str) {
    let cell = |value: f64| if value.is_nan() { "-".into() } else { format!("{value:.3}{unit}") };
    println!("{program:<8}{label:<10}{}", figures.map(|value| format!("{:>11}", cell(value))).concat());
}

/// The link's columns say how many times less thinweld needs, and the program's how many times more.
fn ratios(ours: Figures, peer: Figures) -> Figures {
    std::array::from_fn(|column| if column < 3 { peer[column] / ours[column] } else { ours[column] / peer[column] })
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let installed = || std::env::split_paths(&search_path).map(|folder| folder.join("ld64")).find(|path| path.exists());
    let mut linkers = vec![linker.clone(), Linker::Lld];
    linkers.extend(options.ld64.clone().or_else(installed).map(Linker::Ld64));

    println!("{:18}{}", "", columns(architecture).map(|name| format!("{name:>11}")).concat());
    let names: Vec<&str> =
        linkers.iter().map(Linker::name).chain(options.has_plain_row().then_some("no LTO")).collect();
    let mut rows = Vec::new();
    for &program in Program::chosen(&options.programs, Program::value_variants()) {
        let figures = compare(architecture, program, &linkers, options)?;
        let against: Vec<Figures> = figures[1..].iter().map(|&peer| ratios(figures[0], peer)).collect();
        if !Program::SET_ASIDE.contains(&program) {
            names.iter().zip(&figures).for_each(|(name, &figures)| print_row(program.name(), name, figures, ""));
            names[1..]
                .iter()
                .zip(&against)
                .for_each(|(name, &ratios)| print_row(program.name(), &format!("vs {name}"), ratios, "x"));
        }
        rows.push((program, against));
    }
    for (label, group) in [("aside", Program::SET_ASIDE), ("all", Program::value_variants())] {
        let members = || rows.iter().filter(|row| group.contains(&row.0)).map(|row| &row.1);
        for (peer, name) in names[1..].iter().enumerate().filter(|_| members().count() > 0) {
            let column = |column: usize| members().map(move |against| against[peer][column]);
            let mean = |index| column(index).product::<f64>().powf(1.0 / members().count() as f64);
            print_row(label, &format!("vs {name}"), std::array::from_fn(mean), "x");
            let worst = |index| column(index).fold(f64::NAN, if index < 3 { f64::min } else { f64::max });
            print_row("", "worst", std::array::from_fn(worst), "x");
        }
    }
    println!("The last rows are geometric means. Programs that are set aside have no rows of their own.");
    println!("Ratios: peer / thinweld for the link, its CPU time and memory; thinweld / peer for text and the run.");
    Ok(())
}
