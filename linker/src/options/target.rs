//! Settles what the link is for. What the command line leaves out comes from the environment or the first object.

use super::{Options, Source};
use crate::input::Storage;
use anyhow::{Context, Result, ensure};
use thinweld_macho::architecture::{Architecture, SUPPORTED};
use thinweld_macho::container::{self, FileKind};
use thinweld_macho::object_file::{Frames, Object};
use thinweld_macho::{Deployment, Platform, Target};

const DEPLOYMENT_VARIABLES: [(&str, Platform); 4] = [
    ("MACOSX_DEPLOYMENT_TARGET", Platform::MACOS),
    ("IPHONEOS_DEPLOYMENT_TARGET", Platform::IOS),
    ("TVOS_DEPLOYMENT_TARGET", Platform::TVOS),
    ("XROS_DEPLOYMENT_TARGET", Platform::VISIONOS),
];

/// Also returns the Mac Catalyst side of an image that is for both that and macOS.
pub(super) fn choose(options: &Options) -> Result<(Target, Option<Deployment>)> {
    let is_complete = options.architecture.is_some() && !options.deployments.is_empty();
    let (found_architecture, found) = if is_complete { None } else { first_object(options) }.unzip();
    let architecture = options.architecture.or(found_architecture).unwrap_or(SUPPORTED[0]);

    let last_for = |platform| options.deployments.iter().rfind(|given| given.platform == platform).copied();
    let last = options.deployments.last().copied();
    let is_for_mac = last.is_some_and(|last| [Platform::MACOS, Platform::MAC_CATALYST].contains(&last.platform));
    let (main, zippered) = match (last_for(Platform::MACOS), last_for(Platform::MAC_CATALYST)) {
        (Some(macos), Some(catalyst)) if is_for_mac => (macos, Some(catalyst)),
        _ => (last.map_or_else(|| infer_deployment(found.flatten()), Ok)?, None),
    };
    let platform = main.platform.on_processor(architecture.properties().cpu_type);
    ensure!(platform.is_supported(), "linking for {platform} is not supported");
    let sdk = options.sdk_version.unwrap_or(main.sdk);
    Ok((Target { architecture, platform, minimum: main.minimum, sdk }, zippered))
}

fn infer_deployment(of_object: Option<Deployment>) -> Result<Deployment> {
    for (variable, platform) in DEPLOYMENT_VARIABLES {
        if let Some(text) = std::env::var(variable).ok().filter(|text| !text.is_empty())
            && of_object.is_none_or(|object| object.platform == platform)
        {
            let minimum = text.parse().context(variable)?;
            return Ok(Deployment { platform, minimum, sdk: minimum });
        }
    }
    let deployment = of_object.context("no target platform; pass -platform_version")?;
    Ok(Deployment { sdk: deployment.sdk.max(deployment.minimum), ..deployment })
}

/// Files that cannot be read are passed over here, and reported when they are loaded.
fn first_object(options: &Options) -> Option<(&'static dyn Architecture, Option<Deployment>)> {
    let storage = Storage::default();
    options.inputs.iter().find_map(|input| {
        let Source::Path(path) = &input.source else { return None };
        let data = storage.map(path).ok()?;
        if thinweld_lto::is_bitcode(data) {
            let wanted = thinweld_lto::BitcodeFile::parse(String::new(), data).ok()?.architecture;
            return Some((*SUPPORTED.iter().find(|&&known| crate::lto::architecture(known) == wanted)?, None));
        }
        SUPPORTED.iter().filter(|_| container::identify(data) == FileKind::Object).find_map(|&architecture| {
            Some((architecture, Object::parse(data, architecture, Frames::Needed).ok()?.deployments.first().copied()))
        })
    })
}
