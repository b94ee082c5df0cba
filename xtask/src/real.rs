//! Checks the real programs against the checksums that they give when lld links them.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, time_limited};
use thinweld_tests::toolchain::{Architecture, Linker};

use crate::programs::{Form, Program};

/// A workload that takes a tenth of a second.
pub const SMALL_SCALE: &str = "3";

#[derive(clap::Args, Default)]
pub struct Options {
    /// Which programs; by default Lua, SQLite, zstd and Luau
    programs: Vec<Program>,
    /// Chooses which objects are native
    #[arg(long, default_value_t)]
    seed: u64,
    /// Link only from bitcode
    #[arg(long)]
    no_mixed: bool,
}

pub fn run(architecture: Architecture, linker: &Linker, options: &Options) -> Result<()> {
    let folder = repository("target/real");
    fs::create_dir_all(&folder)?;
    let checksum = |image: &Path| time_limited(60.0, architecture.runner()).arg(image).arg(SMALL_SCALE).read();
    let mut failures = 0;
    for &program in Program::chosen(&options.programs, Program::TESTED) {
        let expected = checksum(&program.reference(architecture, Form::Native)?)?;
        let bitcode = program.objects(architecture, Form::Bitcode)?;
        let mut mixed = bitcode.clone();
        let mut native: Vec<_> = program.objects(architecture, Form::Native)?.into_iter().enumerate().collect();
        fastrand::Rng::with_seed(options.seed).shuffle(&mut native);
        for (index, object) in native.into_iter().take(bitcode.len() / 2) {
            mixed[index] = object;
        }

        for (form, objects) in [("bitcode", bitcode), ("mixed", mixed)].iter().take(2 - usize::from(options.no_mixed)) {
            let image = folder.join(format!("{}-{form}", program.name()));
            // A response file keeps the command short enough to read and to repeat.
            let list = image.with_extension("objects");
            fs::write(&list, objects.iter().map(|object| format!("{object:?}\n")).collect::<String>())?;
            let mut command = linker.checked_command(architecture);
            command.arg(format!("@{}", list.display())).args(program.link_arguments()).arg("-o").arg(&image);
            let outcome = command.succeed().and_then(|_| checksum(&image)).and_then(|actual| {
                ensure!(actual == expected, "{} printed {actual}instead of {expected}", image.display());
                Ok(())
            });
            match outcome {
                Ok(()) => println!("{} ({form}) ... ok", program.name()),
                Err(error) => {
                    println!("{} ({form}) ... FAILED\n{error:#}", program.name());
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} builds of the real programs failed");
    Ok(())
}
