//! The libraries that objects ask for.

use crate::options::{Input, Mode, Options, Source};
use hashbrown::HashSet;

#[derive(Default)]
pub(super) struct AutoLinks {
    /// Every option is tried once, whether or not its library is found.
    seen: HashSet<(&'static str, String)>,
    pub pending: Vec<Input>,
}

const OPTIONS: [(&str, Mode); 6] = [
    ("-l", Mode::AutoLink),
    ("-framework", Mode::AutoLink),
    ("-needed-l", Mode::Needed),
    ("-needed_framework", Mode::Needed),
    ("-hidden-l", Mode::Hidden),
    ("-hidden_framework", Mode::Hidden),
];

impl AutoLinks {
    pub fn note(&mut self, options: &Options, words: &[String]) {
        let mut words = words.iter().filter(|_| !options.ignore_auto_link);
        while let Some(word) = words.next() {
            let Some(&(option, mode)) = OPTIONS.iter().find(|known| word.starts_with(known.0)) else { continue };
            let is_framework = option.ends_with("framework");
            let name = if is_framework { words.next().map_or("", String::as_str) } else { &word[option.len()..] };
            if self.seen.insert((option, name.into())) && !options.ignored_auto_links.iter().any(|n| n == name) {
                let is_forced = options.force_load_swift_libraries && !is_framework && name.starts_with("swift");
                let source = if is_framework { Source::Framework(name.into()) } else { Source::Library(name.into()) };
                self.pending.push(Input { source, mode: if is_forced { Mode::ForceLoad } else { mode } });
            }
        }
    }
}
