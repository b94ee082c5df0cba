//! What an image is built for: processor, platform and versions.

use crate::architecture::Architecture;
use crate::{Deployment, Feature, Platform};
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
    pub fn has(&self, feature: Feature) -> bool {
        self.platform.has(feature, self.minimum)
    }

    pub fn deployment(&self) -> Deployment {
        Deployment { platform: self.platform, minimum: self.minimum, sdk: self.sdk }
    }

    /// Refuses a file that names its platforms, and not ours among them.
    pub fn check_platforms(&self, deployments: &[Deployment]) -> Result<()> {
        let fits = deployments.is_empty() || deployments.iter().any(|built| built.platform == self.platform);
        ensure!(fits, "built for {}, but the link is for {}", deployments[0].platform, self.platform);
        Ok(())
    }

    /// The same for a triple such as `arm64-apple-ios17.0-simulator`. Plain `darwin` fits every platform.
    pub fn check_triple(&self, triple: &str) -> Result<()> {
        let mut parts = triple.split('-').skip(2);
        let system = parts.next().unwrap_or_default().trim_end_matches(|last: char| !last.is_ascii_alphabetic());
        let platform = match parts.next() {
            Some("macabi") => Some(Platform::MAC_CATALYST),
            Some("simulator") => Platform::from_name(&format!("{system}-simulator")),
            _ => Platform::from_name(system)
                .map(|platform| platform.on_processor(self.architecture.properties().cpu_type)),
        };
        let built = platform.map(|platform| Deployment { platform, minimum: Version(0), sdk: Version(0) });
        self.check_platforms(built.as_slice())
    }

    /// Whether macOS's own library serves when another one re-exports it.
    pub(crate) fn borrows_from_macos(&self, install_name: &str) -> bool {
        let system_part = install_name.strip_prefix("/usr/lib/system/libsystem_");
        self.platform == Platform::MAC_CATALYST
            || self.platform.device() != self.platform
                && matches!(system_part, Some("kernel.dylib" | "platform.dylib" | "pthread.dylib"))
    }
}

/// `X.Y.Z` packed into 16, 8 and 8 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self(major << 16 | minor << 8)
    }

    /// A library's current version may have more and larger parts than a load command holds.
    pub fn parse_saturating(text: &str) -> Result<Self> {
        let parts: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
        let parts = parts.ok().with_context(|| format!("malformed version '{text}'"))?;
        let part = |index: usize, limit: u32| parts.get(index).map_or(0, |&part| part.min(limit));
        Ok(Self(part(0, 0xffff) << 16 | part(1, 0xff) << 8 | part(2, 0xff)))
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
