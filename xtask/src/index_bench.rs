//! Times the writing of index files for a generated program, beside lld and at two sizes.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use thinweld_tests::cache::{Fingerprint, cache, make};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker, llvm_tool};

use crate::bench::measure;

const FUNCTIONS: usize = 20;
const CALLS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// The size of the larger program; the smaller has a tenth of it
    #[arg(long, default_value_t = 5000)]
    modules: usize,
    /// How often each linker runs
    #[arg(long, default_value = "5")]
    links: std::num::NonZeroUsize,
}

/// Functions of 10 to 250 instructions that use the module's locals, and call its own functions and those of earlier
/// modules. A third of them call nothing. So the first modules of a program are a smaller one.
fn module(number: usize) -> Result<String> {
    let (mut random, mut text, mut callees) = (fastrand::Rng::with_seed(number as u64), String::new(), Vec::new());
    writeln!(text, "source_filename = \"m{number}.c\"\n@state = internal global i64 1")?;
    writeln!(text, "@table{number} = constant [4 x i64] [i64 {number}, i64 3, i64 5, i64 7]")?;
    for function in 0..FUNCTIONS {
        writeln!(text, "define i64 @f{number}_{function}(i64 %v0) nounwind {{")?;
        let steps = 2 + random.usize(..250) * random.usize(..250) / 250;
        for step in 1..=steps {
            let operation = ["add", "mul", "xor", "sub"][random.usize(..4)];
            writeln!(text, "%v{step} = {operation} i64 %v{}, {}", step - 1, random.u32(..))?;
        }
        let global = if random.bool() { "state".into() } else { format!("table{number}") };
        writeln!(text, "%old = load i64, ptr @{global}\n%r0 = add i64 %old, %v{steps}")?;
        let calls = if function % 3 == 0 { 0 } else { CALLS };
        for call in 0..calls {
            let callee = match number > 0 && call > 0 {
                true => (random.usize(..number), random.usize(..FUNCTIONS)),
                false => (number, random.usize(..function)),
            };
            writeln!(text, "%r{} = call i64 @f{}_{}(i64 %r{call})", call + 1, callee.0, callee.1)?;
            callees.extend((callee.0 != number).then_some(callee));
        }
        writeln!(text, "store i64 %r{calls}, ptr @state\nret i64 %r{calls}\n}}")?;
    }
    callees.sort_unstable();
    callees.dedup();
    callees.iter().try_for_each(|(module, function)| writeln!(text, "declare i64 @f{module}_{function}(i64)"))?;
    Ok(text)
}

fn compile(architecture: Architecture, number: usize) -> Result<PathBuf> {
    let (source, object) = (module(number)?, cache(format!("generated/{architecture}/m{number}.o")));
    make(&object, Fingerprint::of(&source), |output| {
        fs::write(output.with_extension("ll"), &source)?;
        let mut opt = Command::new(llvm_tool("opt"));
        opt.args(["--thinlto-bc", "-mtriple", &architecture.triple()]).arg(output.with_extension("ll"));
        opt.arg("-o").arg(output).succeed().map(drop)
    })?;
    Ok(object)
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    ensure!(options.modules >= 10, "the larger program needs at least 10 modules");
    let objects = (0..options.modules).into_par_iter().map(|number| compile(architecture, number));
    let (objects, scratch) = (objects.collect::<Result<Vec<_>>>()?, tempfile::tempdir_in(cache(""))?);
    println!("{:>8} {:>9} {:>9} {:>9} {:>9} {:>9}", "modules", "linker", "wall s", "CPU s", "peak MB", "imports");
    let mut ours = Vec::new();
    for count in [options.modules / 10, options.modules] {
        let (linkers, mut best, mut imports) = ([linker, &Linker::Lld], [[f64::MAX; 3]; 2], [0; 2]);
        for (run, side) in (0..options.links.get()).flat_map(|_| [0, 1]).enumerate() {
            // Nothing is deleted until the end: ext4 is slow to make files just after it has removed many.
            let folder = scratch.path().join(format!("{count}-{run}"));
            fs::create_dir(&folder)?;
            let list: String = objects[..count].iter().map(|object| format!("{}\n", object.display())).collect();
            fs::write(folder.join("objects"), list)?;
            let mut command = linkers[side].command(architecture);
            command.current_dir(&folder).args(["-dylib", "-filelist", "objects", "-lSystem"]);
            command.args(["--thinlto-index-only=list", "--thinlto-emit-imports-files"]);
            let usage = measure(
                command.arg(format!("--thinlto-prefix-replace={};./", objects[0].with_file_name("").display())),
            )?;
            let figures = [usage.wall_seconds, usage.cpu_seconds, usage.peak_bytes / 1e6];
            best[side] = std::array::from_fn(|column| best[side][column].min(figures[column]));
            let listed = |number| Ok(fs::read_to_string(folder.join(format!("m{number}.o.imports")))?.lines().count());
            imports[side] = (0..count).map(listed).sum::<Result<usize>>()?;
        }
        for ((linker, [wall, cpu, peak]), imports) in linkers.iter().zip(best).zip(imports) {
            println!("{count:>8} {:>9} {wall:>9.3} {cpu:>9.3} {peak:>9.0} {imports:>9}", linker.name());
        }
        println!("{:.1}x as fast as lld", best[1][0] / best[0][0]);
        ours.push(best[0]);
    }
    let [wall, cpu, peak] = std::array::from_fn(|column| ours[1][column] / ours[0][column]);
    println!("ten times the modules: {wall:.1}x the wall time, {cpu:.1}x the CPU time, {peak:.1}x the memory");
    Ok(())
}
