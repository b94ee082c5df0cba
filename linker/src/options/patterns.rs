//! Lists of symbol names and wildcards.

use anyhow::Result;
use globset::{GlobBuilder, GlobSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use thinweld_macho::OrderedSet;

pub(crate) struct Patterns {
    pub names: OrderedSet<Vec<u8>>,
    wildcards: GlobSet,
}

impl Patterns {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let (wildcards, names): (Vec<_>, Vec<_>) = patterns.iter().partition(|text| text.contains(['*', '?', '[']));
        let globs = wildcards.iter().map(|text| GlobBuilder::new(text).build()).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { names: names.iter().map(|name| name.as_bytes().to_vec()).collect(), wildcards: GlobSet::new(globs)? })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.wildcards.is_empty()
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        !self.names.is_empty() && self.names.contains(name)
            || !self.wildcards.is_empty() && self.wildcards.is_match(OsStr::from_bytes(name))
    }
}
