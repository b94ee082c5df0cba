//! Makes a failing program small.
//!
//! Every generator can leave out any of its statements, so whole statements go first, and the source stays readable and
//! well defined. If it is the link that fails, `llvm-reduce` then works on the objects, where behaviour does not matter.

use std::fs;
use std::mem::discriminant;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::Fingerprint;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::llvm_tool;

use super::recipe::Program;
use super::trial::{Problem, Trial};

/// Leaves the smallest failing form of the trial's only program in `folder`.
pub fn reduce(trial: &Trial, folder: &Path) -> Result<()> {
    let generator = trial.batch.kind.generator();
    let sources = |program: &Program| (generator.write)(&trial.batch.with(vec![program.clone()]));
    let problem_of = |program: &Program| -> Result<Option<Problem>> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        if sources(program).and_then(|sources| trial.build(&sources, folder)).is_err() {
            return Ok(None);
        }
        Ok(match trial.attempt(folder)? {
            Err(Problem::Run(_)) if trial.peer().attempt(folder)?.is_err() => None,
            outcome => outcome.err(),
        })
    };
    let text_of = |program: &Program| sources(program).ok().map(|sources| Fingerprint::of(sources.modules).to_string());

    let mut program = trial.batch.programs[0].clone();
    let Some(original) = problem_of(&program)? else { return Ok(()) };
    let mut step = generator.most_statements.next_power_of_two();
    while step > 1 {
        step /= 2;
        // From the end, because earlier statements feed later ones.
        for start in (0..generator.most_statements).step_by(step).rev() {
            let mut smaller = program.clone();
            smaller.omitted.extend(start..start + step);
            if smaller.omitted.len() > program.omitted.len()
                && (text_of(&smaller) == text_of(&program)
                    || problem_of(&smaller)?.is_some_and(|problem| discriminant(&problem) == discriminant(&original)))
            {
                program = smaller;
            }
        }
    }
    if let Some(Problem::Link(_)) = problem_of(&program)? {
        reduce_objects(trial, folder)?;
    }
    trial.describe(folder)
}

fn reduce_objects(trial: &Trial, folder: &Path) -> Result<()> {
    let link = trial.link(folder, Path::new("program"))?;
    for (index, _) in trial.batch.modules.iter().enumerate().filter(|(_, module)| module.lto != "none") {
        let object = format!("module{index}.o");
        // The link must go on failing with the same words. Numbers in them change as the code shrinks.
        let script = format!(
            "words() {{ ({link:?}) 2>&1 | head -n 2 | tr -d 0-9; }}\n\
             [ -f words.txt ] || words > words.txt\n\
             cp \"$1\" {object} && words | cmp -s - words.txt\n"
        );
        fs::write(folder.join("fails.sh"), script)?;
        fs::copy(folder.join(&object), folder.join("smallest.bc"))?;
        let mut reduce = Command::new(llvm_tool("llvm-reduce"));
        reduce.current_dir(folder).args(["--test=/bin/sh", "--test-arg=fails.sh", "--max-pass-iterations=1"]);
        // It gives up if the fault goes away once LLVM 22 has rewritten the module.
        reduce.args(["--in-place", "--output-bitcode", "smallest.bc"]).capture()?;
        fs::rename(folder.join("smallest.bc"), folder.join(object))?;
    }
    Ok(())
}
