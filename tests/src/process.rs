//! Running other programs, with errors that show how to run them again.

use std::ffi::OsStr;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

/// What GNU `timeout` exits with when time ran out.
pub const TIMED_OUT: i32 = 124;

/// A command for `program` that is stopped after `seconds`.
pub fn time_limited(seconds: f64, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.arg(seconds.to_string()).arg(program);
    command
}

pub trait CommandExt {
    /// Runs to the end, whatever the exit status.
    fn capture(&mut self) -> Result<Output>;

    /// Runs to the end, and fails with the command's messages unless it succeeds.
    fn succeed(&mut self) -> Result<Output>;

    /// Like `succeed`, and gives the standard output.
    fn read(&mut self) -> Result<String> {
        Ok(text(&self.succeed()?.stdout))
    }

    /// Runs with our own standard streams, and fails unless the command succeeds.
    fn show(&mut self) -> Result<()>;
}

impl CommandExt for Command {
    fn capture(&mut self) -> Result<Output> {
        self.stdin(Stdio::null()).output().with_context(|| format!("cannot start {self:?}"))
    }

    fn succeed(&mut self) -> Result<Output> {
        let output = self.capture()?;
        let messages = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        ensure!(output.status.success(), "{self:?}\nended with {}\n{}", output.status, text(messages));
        Ok(output)
    }

    fn show(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot start {self:?}"))?;
        ensure!(status.success(), "{self:?} ended with {status}");
        Ok(())
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
