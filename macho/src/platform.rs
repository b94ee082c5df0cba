//! Apple's platforms, and the version from which each one's loader has a feature.

use crate::{Version, abi};
use anyhow::Result;
use object::LittleEndian as LE;
use object::read::macho::LoadCommandData;
use std::fmt;

/// A platform, numbered as in `LC_BUILD_VERSION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform(pub u32);

/// What a file says that it was built for.
#[derive(Clone, Copy, Debug)]
pub struct Deployment {
    pub platform: Platform,
    pub minimum: Version,
    pub sdk: Version,
}

#[derive(Clone, Copy)]
pub enum Feature {
    BuildVersionCommand,
    DataConst,
    RelativeMethodLists,
    ChainedFixups,
    /// On the Mac, the kernel's side of these came a year after the loader's.
    ChainedIntelExecutables,
}

struct Description {
    /// Across command lines and text stubs.
    names: &'static [&'static str],
    /// The first major and minor version with each [`Feature`].
    since: [(u32, u32); 5],
}

const ALWAYS: [(u32, u32); 5] = [(0, 0); 5];

/// Platforms 1, 2 and so on.
#[rustfmt::skip]
const PLATFORMS: &[Description] = &[
    Description { names: &["macos", "macosx", "osx"], since: [(10, 14), (10, 15), (11, 0), (12, 0), (13, 0)] },
    Description { names: &["ios"], since: [(12, 0), (13, 0), (14, 0), (13, 4), (13, 4)] },
    Description { names: &["tvos"], since: [(12, 0), (13, 0), (14, 0), (14, 0), (14, 0)] },
    Description { names: &["watchos"], since: [(5, 0), (6, 0), (7, 0), (7, 0), (7, 0)] },
    Description { names: &["bridgeos"], since: ALWAYS },
    Description {
        names: &["maccatalyst", "mac-catalyst", "mac catalyst", "iosmac", "uikitformac"],
        since: [(0, 0), (13, 0), (14, 0), (15, 0), (16, 0)],
    },
    Description { names: &["ios-simulator", "ios simulator"], since: [(13, 0), (13, 0), (14, 0), (15, 0), (15, 0)] },
    Description { names: &["tvos-simulator", "tvos simulator"], since: [(13, 0), (13, 0), (14, 0), (15, 0), (15, 0)] },
    Description { names: &["watchos-simulator", "watchos simulator"], since: [(6, 0), (6, 0), (7, 0), (8, 0), (8, 0)] },
    Description { names: &["driverkit"], since: ALWAYS },
    Description { names: &["xros", "visionos"], since: ALWAYS },
    Description { names: &["xros-simulator", "visionos-simulator", "xros simulator"], since: ALWAYS },
];

/// Each kind of device with its simulator.
const DEVICES: [(Platform, Platform); 4] = [
    (Platform::IOS, Platform::IOS_SIMULATOR),
    (Platform::TVOS, Platform::TVOS_SIMULATOR),
    (Platform::WATCHOS, Platform::WATCHOS_SIMULATOR),
    (Platform::VISIONOS, Platform(12)),
];

/// The commands that named a platform before `LC_BUILD_VERSION`. A simulator shares its device's.
const OLD_COMMANDS: [(u32, Platform); 4] = [
    (abi::LC_VERSION_MIN_MACOSX, Platform::MACOS),
    (abi::LC_VERSION_MIN_IPHONEOS, Platform::IOS),
    (abi::LC_VERSION_MIN_TVOS, Platform::TVOS),
    (abi::LC_VERSION_MIN_WATCHOS, Platform::WATCHOS),
];

impl Platform {
    pub const MACOS: Self = Self(1);
    pub const IOS: Self = Self(2);
    pub const TVOS: Self = Self(3);
    pub const WATCHOS: Self = Self(4);
    pub const MAC_CATALYST: Self = Self(6);
    pub const IOS_SIMULATOR: Self = Self(7);
    pub const TVOS_SIMULATOR: Self = Self(8);
    pub const WATCHOS_SIMULATOR: Self = Self(9);
    pub const VISIONOS: Self = Self(11);

    /// Accepts a name or a number.
    pub fn from_name(name: &str) -> Option<Self> {
        let position = PLATFORMS.iter().position(|known| known.names.iter().any(|n| n.eq_ignore_ascii_case(name)));
        position.map(|index| index as u32 + 1).or_else(|| name.trim_matches(['<', '>']).parse().ok()).map(Self)
    }

    fn description(self) -> Option<&'static Description> {
        PLATFORMS.get((self.0 as usize).wrapping_sub(1))
    }

    pub fn is_supported(self) -> bool {
        self == Self::MACOS || self == Self::MAC_CATALYST || self.device().is_device()
    }

    pub fn is_device(self) -> bool {
        DEVICES.iter().any(|&(device, _)| device == self)
    }

    /// What a simulator simulates; any other platform itself.
    pub fn device(self) -> Self {
        DEVICES.iter().find(|&&(_, simulator)| simulator == self).map_or(self, |pair| pair.0)
    }

    /// No device has an Intel processor, so there a device's name has always meant its simulator.
    pub fn on_processor(self, cpu_type: u32) -> Self {
        let pair = DEVICES.iter().find(|&&(device, _)| device == self && cpu_type == abi::CPU_TYPE_X86_64);
        pair.map_or(self, |pair| pair.1)
    }

    pub fn has(self, feature: Feature, version: Version) -> bool {
        let (major, minor) = self.description().map_or(ALWAYS, |known| known.since)[feature as usize];
        version >= Version::new(major, minor)
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.description() {
            Some(known) => formatter.write_str(known.names[0]),
            None => write!(formatter, "platform {}", self.0),
        }
    }
}

impl Deployment {
    /// `None` for a command that is about something else.
    pub(crate) fn read(command: LoadCommandData<LE>, cpu_type: u32) -> Result<Option<Self>> {
        let (platform, minimum, sdk) = if let Some(build) = command.build_version()? {
            (Platform(build.platform.get(LE)), build.minos, build.sdk)
        } else if let Some((_, platform)) = OLD_COMMANDS.iter().find(|old| old.0 == command.cmd()) {
            let old = command.data::<abi::VersionMinCommand<LE>>()?;
            (platform.on_processor(cpu_type), old.version, old.sdk)
        } else {
            return Ok(None);
        };
        Ok(Some(Self { platform, minimum: Version(minimum.get(LE)), sdk: Version(sdk.get(LE)) }))
    }

    /// The kind of load command that records this, and its fields.
    pub fn command(self, cpu_type: u32) -> (u32, Vec<u32>) {
        let old = OLD_COMMANDS.iter().find(|old| old.1.on_processor(cpu_type) == self.platform);
        // No Mac with arm64 is old enough to need the old command.
        let is_new_mac = self.platform == Platform::MACOS && cpu_type == abi::CPU_TYPE_ARM64;
        match old.filter(|_| !is_new_mac && !self.platform.has(Feature::BuildVersionCommand, self.minimum)) {
            Some(&(kind, _)) => (kind, vec![self.minimum.0, self.sdk.0]),
            None => self.build_version_command(),
        }
    }

    pub fn build_version_command(self) -> (u32, Vec<u32>) {
        (abi::LC_BUILD_VERSION, vec![self.platform.0, self.minimum.0, self.sdk.0, 0])
    }
}
