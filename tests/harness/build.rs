//! Writes out the files of a case and compiles its sources.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::{Fingerprint, cache, make, repository};
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::llvm_tool;

use crate::Setting;
use crate::case::{Case, Directive, Part};
use crate::mode::{Bitcode, Mode};

pub fn compile_sources(case: &Case, mode: &Mode, setting: &Setting, folder: &Path) -> Result<()> {
    for part in &case.parts {
        let path = folder.join(&part.name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, &part.text)?;
    }
    let texts = Fingerprint::of(case.parts.iter().map(|part| &part.text).collect::<Vec<_>>());
    let mut position = 0;
    for part in &case.parts {
        let Some(object) = part.object() else { continue };
        let is_bitcode = part.is_bitcode.unwrap_or(match mode.bitcode {
            Bitcode::None => false,
            Bitcode::All => true,
            Bitcode::Alternate(parity) => position % 2 == parity,
        });
        position += usize::from(part.follows_mode());
        let mut command = compiler(case, part, is_bitcode, mode, setting);
        // Modes and later runs share objects.
        let inputs = Fingerprint::of((format!("{command:?}"), texts, setting.headers));
        let shared = cache(format!("cases/{inputs}.o"));
        make(&shared, inputs, |output| {
            command.current_dir(folder).env("CPATH", repository("tests/cases/include"));
            command.arg("-o").arg(output).succeed()?;
            Ok(())
        })?;
        fs::copy(shared, folder.join(object))?;
    }
    Ok(())
}

fn compiler(case: &Case, part: &Part, is_bitcode: bool, mode: &Mode, setting: &Setting) -> Command {
    if part.extension() == "ll" && is_bitcode {
        // Unlike clang, this leaves the IR as it was written.
        let mut command = Command::new(llvm_tool("opt"));
        command.args(["--thinlto-bc", "-mtriple", &setting.architecture.triple(), &part.name]);
        return command;
    }
    let mut command = match (part.old_clang, mode.old_clang().filter(|_| is_bitcode)) {
        (None, Some(version)) if let Some(program) = std::env::var_os("THINWELD_OLD_CLANG") => {
            let mut command = Command::new(program);
            command.args(setting.architecture.old_clang(version).get_args());
            command
        }
        (Some(version), _) | (None, Some(version)) => setting.architecture.old_clang(version),
        (None, None) => setting.architecture.clang(),
    };
    command.args(["-c", &part.name]);
    match part.extension() {
        "s" => &mut command,
        "ll" => command.args([mode.compile_level, "-Wno-override-module"]),
        extension => {
            command.args([mode.compile_level, "-Wall", "-Werror", "-I."]).args(is_bitcode.then_some("-flto=thin"));
            command.args(mode.has_debug_information().then_some("-g"));
            command.args(matches!(extension, "m" | "mm").then_some("-fobjc-arc"));
            for directive in case.directives(mode, setting) {
                if let Directive::Compile(flags) = directive {
                    command.args(flags);
                }
            }
            &mut command
        }
    }
    .args(&part.flags);
    command
}
