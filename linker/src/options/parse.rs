//! Matches arguments against the option table, and reads the files that stand for more of them.

use super::table::{self, Spelling};
use super::{Input, Mode, Options, Source};
use anyhow::{Context, Result, anyhow, ensure};
use hashbrown::HashMap;
use std::ffi::OsString;

/// Stops a response file that names itself.
const RESPONSE_DEPTH_LIMIT: usize = 32;

/// An option with its values, or an input file.
pub(crate) struct Argument {
    /// `None` for a file.
    pub spelling: Option<Spelling>,
    pub values: Vec<String>,
}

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
        let index = Index::new();
        while let Some((argument, depth)) = pending.pop() {
            if let Some(path) = argument.strip_prefix('@') {
                ensure!(depth < RESPONSE_DEPTH_LIMIT, "response file {path} includes itself");
                options.lists.push(path.into());
                pending.extend(read_response_file(path)?.into_iter().rev().map(|word| (word, depth + 1)));
            } else if argument.starts_with('-') {
                let (spelling, joined) = index.find(&argument)?;
                let name = spelling.name().trim_end_matches('=');
                let apply =
                    spelling.spec.apply.with_context(|| format!("{name} is not supported. {}", spelling.spec.help))?;
                let mut values: Vec<String> = joined.map(str::to_owned).into_iter().collect();
                while values.len() < spelling.placeholders().count() {
                    values.push(pending.pop().with_context(|| format!("missing argument: {}", spelling.usage))?.0);
                }
                apply(&mut options, &values).context(name)?;
                let lists = spelling.placeholders().zip(&values).filter(|&(placeholder, _)| placeholder == "LIST");
                options.lists.extend(lists.map(|(_, path)| path.into()));
                if name != "-filelist" {
                    options.arguments.push(Argument { spelling: Some(spelling), values });
                }
            } else {
                options.add_path(argument);
            }
        }
        crate::distributed::options::settle(&mut options)?;
        Ok(options)
    }

    pub(super) fn add_path(&mut self, path: String) {
        self.add(Source::Path(path.clone().into()), Mode::Plain);
        self.arguments.push(Argument { spelling: None, values: vec![path] });
    }

    pub(super) fn add(&mut self, source: Source, mode: Mode) {
        let mode = if mode == Mode::Plain && self.distributed.is_in_library { Mode::Lazy } else { mode };
        self.inputs.push(Input { source, mode });
    }
}

struct Index {
    by_name: HashMap<&'static str, Spelling>,
    joined: Vec<Spelling>,
}

impl Index {
    fn new() -> Self {
        let all: Vec<Spelling> = table::spellings().collect();
        let by_name = all.iter().map(|&spelling| (spelling.name(), spelling)).collect();
        Self { by_name, joined: all.into_iter().filter(|spelling| spelling.is_joined()).collect() }
    }

    /// Whole names come first and then the longest start, so that neither `-lto_library` nor `-lazy-lz` is `-l`.
    fn find<'text>(&self, argument: &'text str) -> Result<(Spelling, Option<&'text str>)> {
        if let Some(&spelling) = self.by_name.get(argument) {
            return Ok((spelling, argument.ends_with('=').then_some("")));
        }
        let joined = self.joined.iter().filter_map(|&known| Some((known, Some(argument.strip_prefix(known.name())?))));
        joined.max_by_key(|(spelling, _)| spelling.name().len()).with_context(|| match suggest(argument) {
            Some(nearest) => format!("unknown option '{argument}'; did you mean '{nearest}'?"),
            None => format!("unknown option '{argument}'"),
        })
    }
}

fn suggest(argument: &str) -> Option<&'static str> {
    let stem = |name: &str| name.trim_start_matches('-').split('=').next().unwrap_or_default().replace('-', "_");
    let given = stem(argument);
    let names = table::spellings().filter(|spelling| spelling.spec.apply.is_some()).map(Spelling::name);
    let (distance, nearest) = names.map(|name| (strsim::osa_distance(&stem(name), &given), name)).min()?;
    (distance <= (given.len() / 4).min(3)).then_some(nearest)
}

pub fn read_response_file(path: &str) -> Result<Vec<String>> {
    shlex::split(&read_lines(path)?.join("\n")).with_context(|| format!("response file {path} has an unclosed quote"))
}

/// The lines of a text file that are not blank, without the blanks around them.
pub(super) fn read_lines(path: &str) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}
