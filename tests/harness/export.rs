//! Keeps each program that has passed, with what it did, so that `tests/native/run.sh` can repeat it on a Mac.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::repository;
use thinweld_tests::process::CommandExt;

/// Does nothing unless `THINWELD_EXPORT` names a folder.
pub fn keep(folder: &Path, arguments: &[&str], stdout: &str, exit: i32) -> Result<()> {
    let Some(root) = std::env::var_os("THINWELD_EXPORT").map(repository) else { return Ok(()) };
    let case = root.join(folder.strip_prefix(env!("CARGO_TARGET_TMPDIR"))?);
    fs::create_dir_all(&case)?;
    // A case may link several programs.
    let copy = case.join(fs::read_dir(&case)?.count().to_string());
    Command::new("cp").arg("-R").args([folder, &copy]).succeed()?;
    fs::write(copy.join("arguments.sh"), format!("set -- {}\n", shlex::try_join(arguments.iter().copied())?))?;
    Ok(fs::write(copy.join("expected.txt"), format!("{stdout}exit status {exit}\n"))?)
}
