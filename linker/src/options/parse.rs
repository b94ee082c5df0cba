//! Matches arguments against the option table, and reads the files that stand for more of them.

use super::table::{self, Spec};
use super::{Input, Mode, Options, Source};
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::OsString;

/// Stops a response file that names itself.
const RESPONSE_DEPTH_LIMIT: usize = 32;

impl Options {
    pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut options = Options { output: "a.out".into(), ..Options::default() };
        // The next argument is last. Each has the number of response files that it came through.
        let mut pending: Vec<(String, usize)> = Vec::new();
        for argument in arguments {
            let argument = argument.into_string().map_err(|text| anyhow!("argument {text:?} is not UTF-8"))?;
            pending.push((argument, 0));
        }
        pending.reverse();
        while let Some((argument, depth)) = pending.pop() {
            if let Some(path) = argument.strip_prefix('@') {
                ensure!(depth < RESPONSE_DEPTH_LIMIT, "response file {path} includes itself");
                pending.extend(read_response_file(path)?.into_iter().rev().map(|word| (word, depth + 1)));
            } else if argument.starts_with('-') {
                let (spec, joined) = find_option(&argument)?;
                let mut values: Vec<String> = joined.map(str::to_owned).into_iter().collect();
                while values.len() < spec.value_count() {
                    values.push(pending.pop().with_context(|| format!("missing argument: {}", spec.usage))?.0);
                }
                (spec.apply)(&mut options, &values).with_context(|| spec.name().trim_end_matches('=').to_owned())?;
            } else {
                options.add(Source::Path(argument.into()), Mode::Plain);
            }
        }
        crate::distributed::options::settle(&mut options)?;
        Ok(options)
    }

    pub(super) fn add(&mut self, source: Source, mode: Mode) {
        let mode = if mode == Mode::Plain && self.distributed.is_in_library { Mode::Lazy } else { mode };
        self.inputs.push(Input { source, mode });
    }
}

/// Whole names come first, so that `-lto_library` is not taken for a library.
fn find_option(argument: &str) -> Result<(&'static Spec, Option<&str>)> {
    if let Some(spec) = table::specs().find(|spec| spec.name() == argument) {
        return Ok((spec, spec.name().ends_with('=').then_some("")));
    }
    let mut joined = table::specs().filter(|spec| spec.is_joined());
    joined.find_map(|spec| Some((spec, Some(argument.strip_prefix(spec.name())?)))).with_context(|| {
        let distances = table::specs().map(|spec| (strsim::levenshtein(spec.name(), argument), spec.name()));
        match distances.min().filter(|&(distance, _)| distance <= 2 && argument.len() > 4) {
            Some((_, nearest)) => format!("unknown option '{argument}'; did you mean '{nearest}'?"),
            None => format!("unknown option '{argument}'"),
        }
    })
}

pub fn read_response_file(path: &str) -> Result<Vec<String>> {
    shlex::split(&read_lines(path)?.join("\n")).with_context(|| format!("response file {path} has an unclosed quote"))
}

/// The lines of a text file that are not blank, without the blanks around them.
pub(super) fn read_lines(path: &str) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}
