//! Matches arguments against the option table.

use super::table::{self, Spelling};
use super::{Input, Mode, Options, Source, Words};
use anyhow::{Context, Result, anyhow};
use hashbrown::HashMap;
use std::ffi::OsString;

/// An option with its values, or an input file.
pub(crate) struct Argument {
    /// `None` for a file.
    pub spelling: Option<Spelling>,
    pub values: Vec<String>,
}

impl Options {
    pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut options = Options { output: "a.out".into(), ..Options::default() };
        let text = |argument: OsString| argument.into_string().map_err(|it| anyhow!("argument {it:?} is not UTF-8"));
        let (mut words, index) = (Words::new(arguments.map(text).collect::<Result<_>>()?), Index::new());
        while let Some(argument) = words.argument()? {
            if argument.starts_with('-') {
                let (spelling, joined) = index.find(&argument)?;
                let name = spelling.name().trim_end_matches('=');
                let apply =
                    spelling.spec.apply.with_context(|| format!("{name} is not supported. {}", spelling.spec.help))?;
                let mut values: Vec<String> = joined.map(str::to_owned).into_iter().collect();
                while values.len() < spelling.placeholders().count() {
                    values.push(words.value().with_context(|| format!("missing argument: {}", spelling.usage))?);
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
        options.lists.extend(words.files);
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
