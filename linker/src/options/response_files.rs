//! A command line in which `@FILE` stands for the arguments in that file.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::path::PathBuf;
use thinweld_lto::Bytes;

/// Stops a response file that names itself.
const DEPTH_LIMIT: usize = 32;
/// Without this, thirty files that each name the next twice would be read a billion times.
const COUNT_LIMIT: usize = 10_000;

pub struct Words {
    /// The next is last. Each has the number of response files that it came through.
    pending: Vec<(String, usize)>,
    /// Those that have been read.
    pub files: Vec<PathBuf>,
}

impl Words {
    pub fn new(arguments: Vec<String>) -> Self {
        Words { pending: arguments.into_iter().rev().map(|word| (word, 0)).collect(), files: Vec::new() }
    }

    /// The next option or file.
    pub fn argument(&mut self) -> Result<Option<String>> {
        while let Some((word, depth)) = self.pending.pop() {
            let Some(path) = word.strip_prefix('@') else { return Ok(Some(word)) };
            ensure!(depth < DEPTH_LIMIT, "response file {path} includes itself, or lies within {DEPTH_LIMIT} others");
            ensure!(self.files.len() < COUNT_LIMIT, "{path}: more than {COUNT_LIMIT} response files are read");
            self.files.push(path.into());
            let words = shlex::split(&read_lines(path)?.join("\n"));
            let words = words.with_context(|| format!("response file {path} has an unclosed quote"))?;
            self.pending.extend(words.into_iter().rev().map(|word| (word, depth + 1)));
        }
        Ok(None)
    }

    /// The value of an option, which may well start with `@`.
    pub fn value(&mut self) -> Option<String> {
        self.pending.pop().map(|entry| entry.0)
    }
}

/// The lines of a text file that are not blank, without the blanks around them.
pub fn read_lines(path: &str) -> Result<Vec<String>> {
    let read = || {
        let bytes = Bytes::of_file(&File::open(path)?)?;
        let lines = str::from_utf8(&bytes)?.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
        anyhow::Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
    };
    read().with_context(|| format!("cannot read {path}"))
}
