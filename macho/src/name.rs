//! Names of symbols and sections.

use std::fmt;
use std::hash::{Hash, Hasher};

/// Bytes that carry their hash, so that every table they pass through shares one hashing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'data> {
    pub hash: u64,
    pub bytes: &'data [u8],
}

impl Hash for Name<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl<'data> Name<'data> {
    #[inline]
    pub fn new(bytes: &'data [u8]) -> Self {
        Self { hash: twox_hash::XxHash3_64::oneshot(bytes), bytes }
    }
}

/// A section's name with that of its segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SectionName<'data> {
    pub segment: &'data [u8],
    pub section: &'data [u8],
}

impl<'data> SectionName<'data> {
    pub const fn new(segment: &'data str, section: &'data str) -> Self {
        Self { segment: segment.as_bytes(), section: section.as_bytes() }
    }
}

impl fmt::Display for SectionName<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{},{}", self.segment.escape_ascii(), self.section.escape_ascii())
    }
}
