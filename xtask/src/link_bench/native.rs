//! Native objects of real programs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::Fingerprint;
use thinweld_tests::conda::aim_cargo_at_macos;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::{Architecture, Linker, llvm_tool};

use super::{Workload, inputs};
use crate::programs::{Form, Program};

const COPIES: usize = 16;
const RIPGREP: &str = "ripgrep@15.2.0";
const LUAU: &str = "-filelist objects -dead_strip -lc++ -lSystem";

pub fn links(architecture: Architecture, linker: &Linker) -> Result<Vec<Workload>> {
    let (large, archives) = large(architecture)?;
    Ok(vec![
        Workload::new("hello", &hello(architecture)?, "hello.o -lSystem"),
        Workload::new("luau", &luau(architecture)?, LUAU),
        Workload::new(
            "debug ripgrep",
            &ripgrep(architecture, linker)?,
            "-filelist objects -dead_strip -liconv -lSystem",
        ),
        Workload::new("large", &large, &format!("-dylib {archives} -lc++ -lSystem")),
    ])
}

pub fn other_outputs(architecture: Architecture) -> Result<Vec<Workload>> {
    let (luau, (large, archives)) = (luau(architecture)?, large(architecture)?);
    let dylib = format!("-dylib {archives} -lc++ -lSystem");
    Ok(vec![
        Workload::new("luau -r", &luau, "-r -filelist objects"),
        Workload::new("large -r", &large, &format!("-r {archives}")),
        Workload::new("luau map", &luau, &format!("{LUAU} -map {{output}}.map")),
        Workload::new("large map", &large, &format!("{dylib} -map {{output}}.map")),
        Workload::new("luau dylib", &luau, &format!("{LUAU} -dylib")),
        Workload::new("large export list", &large, &format!("{dylib} -dead_strip -exported_symbols_list exports")),
        Workload::new("large folded", &large, &format!("{dylib} --icf=all")),
    ])
}

fn hello(architecture: Architecture) -> Result<PathBuf> {
    const SOURCE: &str = "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n";
    inputs(architecture, "hello", Fingerprint::of(SOURCE), |folder| {
        fs::write(folder.join("hello.c"), SOURCE)?;
        architecture.clang().current_dir(folder).args(["-O2", "-c", "hello.c"]).succeed().map(drop)
    })
}

fn luau(architecture: Architecture) -> Result<PathBuf> {
    let objects = Program::Luau.objects(architecture, Form::Native)?;
    inputs(architecture, "luau", Fingerprint::of_files(&objects)?, |folder| {
        let copy =
            |(number, object)| fs::copy(object, folder.join(format!("{number}.o"))).map(|_| format!("{number}.o\n"));
        Ok(fs::write(folder.join("objects"), objects.iter().enumerate().map(copy).collect::<Result<String, _>>()?)?)
    })
}

/// What cargo hands the linker in a debug build.
fn ripgrep(architecture: Architecture, linker: &Linker) -> Result<PathBuf> {
    inputs(architecture, "ripgrep", Fingerprint::of(RIPGREP), |folder| {
        let (scratch, mut cargo) = (folder.with_file_name(""), crate::cargo());
        let own_linker = format!("-Clink-arg=--ld-path={}", linker.path().display());
        let reproduce = format!("-Clink-arg=-Wl,--reproduce={}", scratch.join("link.tar").display());
        aim_cargo_at_macos(&mut cargo, architecture, &["-Clinker-plugin-lto=no", &own_linker, &reproduce])?;
        cargo.args(["install", RIPGREP, "--debug", "--locked", "--root"]).arg(&scratch).succeed()?;
        let mut tar = Command::new("tar");
        tar.current_dir(folder).args(["xf", "../link.tar", "--strip-components=1"]).succeed()?;
        let response = fs::read_to_string(folder.join("response.txt"))?;
        let files = response.lines().filter(|line| !line.starts_with('-')).map(|line| line.trim_matches('\''));
        Ok(fs::write(folder.join("objects"), files.flat_map(|file| [file, "\n"]).collect::<String>())?)
    })
}

/// Archives of unoptimised builds with debug information, under other names in each copy. Also gives the options that load them.
fn large(architecture: Architecture) -> Result<(PathBuf, String)> {
    let programs = Program::TESTED.iter().map(|program| program.objects(architecture, Form::Unoptimised));
    let programs: Vec<Vec<PathBuf>> = programs.collect::<Result<_>>()?;
    let name = |program: usize, copy: usize| format!("{program}-{copy}.a");
    let tool = |name: &str, folder: &Path| {
        let mut command = Command::new(llvm_tool(name));
        command.current_dir(folder);
        command
    };
    let folder = inputs(architecture, "large", Fingerprint::of_files(&programs.concat())?, |folder| {
        let mut exports = String::new();
        for (program, objects) in programs.iter().enumerate() {
            let original = format!("../{program}.a");
            tool("llvm-ar", folder).args(["qcs", "--format=darwin", &original]).args(objects).succeed()?;
            let listed = tool("llvm-nm", folder).args(["-gUm", &original]).read()?;
            let symbol = |line: &str| Some((line.rsplit_once(' ')?.1.to_owned(), line.contains(") external ")));
            let symbols: BTreeSet<(String, bool)> = listed.lines().filter_map(symbol).collect();
            for copy in 0..COPIES {
                let new = |old: &str| format!("{old}_{program}_{copy}\n");
                let renames: String = symbols.iter().map(|(old, _)| format!("{old} {}", new(old))).collect();
                exports.extend(symbols.iter().filter(|symbol| symbol.1).map(|symbol| new(&symbol.0)));
                fs::write(folder.with_file_name("renames"), renames)?;
                tool("llvm-objcopy", folder)
                    .args(["--redefine-syms=../renames", &original, &name(program, copy)])
                    .succeed()?;
            }
        }
        Ok(fs::write(folder.join("exports"), exports)?)
    })?;
    let archives = (0..COPIES).flat_map(|copy| (0..programs.len()).map(move |program| name(program, copy)));
    Ok((folder, archives.map(|archive| format!("-force_load {archive} ")).collect()))
}
