//! What an image is built for: processor, platform and versions.

use crate::architecture::Architecture;
use anyhow::{Context, Error, Result, ensure};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy)]
pub struct Target {
    pub architecture: &'static dyn Architecture,
    pub platform: Platform,
    /// The oldest system that the image must run on.
    pub minimum: Version,
    pub sdk: Version,
}

impl Target {
    /// Refuses a file that names its platforms, and not ours among them.
    pub fn check_platforms(&self, platforms: &[Platform]) -> Result<()> {
        let fits = platforms.is_empty() || platforms.contains(&self.platform);
        ensure!(fits, "built for {}, but the link is for {}", platforms[0], self.platform);
        Ok(())
    }
}

/// `X.Y.Z` packed into 16, 8 and 8 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self(major << 16 | minor << 8)
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split('.');
        let mut packed = 0;
        for bits in [16, 8, 8] {
            let part = parts.next().map_or(Ok(0), str::parse::<u32>).ok().filter(|part| part >> bits == 0);
            packed = packed << bits | part.with_context(|| format!("malformed version '{text}'"))?;
        }
        ensure!(parts.all(|part| part.parse::<u32>().is_ok()), "malformed version '{text}'");
        Ok(Self(packed))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0 >> 16, self.0 >> 8 & 0xff, self.0 & 0xff)
    }
}

/// A platform, numbered as in `LC_BUILD_VERSION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform(pub u32);

/// The spellings of platforms 1, 2 and so on, across command lines and text stubs.
const PLATFORM_NAMES: &[&[&str]] = &[
    &["macos", "macosx", "osx", "zippered"],
    &["ios"],
    &["tvos"],
    &["watchos"],
    &["bridgeos"],
    &["maccatalyst", "mac-catalyst", "mac catalyst", "iosmac"],
    &["ios-simulator"],
    &["tvos-simulator"],
    &["watchos-simulator"],
    &["driverkit"],
    &["xros", "visionos"],
    &["xros-simulator", "visionos-simulator"],
];

impl Platform {
    pub const MACOS: Self = Self(1);

    /// Accepts a name or a number.
    pub fn from_name(name: &str) -> Option<Self> {
        let position = PLATFORM_NAMES.iter().position(|names| names.iter().any(|n| n.eq_ignore_ascii_case(name)));
        position.map(|index| index as u32 + 1).or_else(|| name.trim_matches(['<', '>']).parse().ok()).map(Self)
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match PLATFORM_NAMES.get((self.0 as usize).wrapping_sub(1)) {
            Some(names) => formatter.write_str(names[0]),
            None => write!(formatter, "platform {}", self.0),
        }
    }
}
