//! Each platform gets the features that its deployment version allows.

use anyhow::Result;
use thinweld_tests::process::{CommandExt, text};

use crate::{HELLO, Workshop, assert_has};

const CHAINS: &str = "LC_DYLD_CHAINED_FIXUPS";
const CONSTANTS: &str = "__DATA_CONST";
const ENCRYPTION: &str = "LC_ENCRYPTION_INFO_64";
const SIGNATURE: &str = "LC_CODE_SIGNATURE";

/// A triple, how the header names it, and its features.
const TARGETS: &[(&str, &str, &[&str])] = &[
    ("x86_64-apple-macos10.13", "LC_VERSION_MIN_MACOSX cmdsize 16 version 10.13", &[]),
    ("x86_64-apple-macos12", "platform macos sdk 12.0 minos 12.0", &[CONSTANTS]),
    ("arm64-apple-macos11", "platform macos", &[CONSTANTS, SIGNATURE]),
    ("arm64-apple-macos12", "platform macos", &[CONSTANTS, CHAINS, SIGNATURE]),
    ("arm64-apple-ios14-macabi", "platform macCatalyst", &[CONSTANTS, SIGNATURE]),
    ("x86_64-apple-ios16-macabi", "platform macCatalyst", &[CONSTANTS, CHAINS]),
    ("arm64-apple-ios11", "LC_VERSION_MIN_IPHONEOS cmdsize 16 version 11.0", &[ENCRYPTION]),
    ("arm64-apple-ios13.4", "platform ios sdk", &[CONSTANTS, CHAINS, ENCRYPTION]),
    ("x86_64-apple-ios12-simulator", "LC_VERSION_MIN_IPHONEOS", &[]),
    ("arm64-apple-ios14-simulator", "platform iossimulator", &[CONSTANTS, SIGNATURE]),
    ("arm64-apple-tvos13", "platform tvos sdk", &[CONSTANTS, ENCRYPTION]),
    ("arm64-apple-tvos15-simulator", "platform tvossimulator", &[CONSTANTS, CHAINS, SIGNATURE]),
    ("arm64-apple-xros1", "platform xros sdk", &[CONSTANTS, CHAINS, ENCRYPTION]),
    ("arm64-apple-xros1-simulator", "platform xrsimulator", &[CONSTANTS, CHAINS, SIGNATURE]),
];

/// The kernel's part exists for macOS alone, as in the simulators' SDKs.
const SYSTEM: &str = "--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos, x86_64-maccatalyst, arm64-maccatalyst, arm64e-ios, x86_64-ios-simulator,
           arm64-ios-simulator, arm64-tvos, arm64-tvos-simulator, arm64-xros, arm64-xros-simulator ]
install-name: /usr/lib/libSystem.B.dylib
reexported-libraries:
  - targets: [ x86_64-macos, arm64-macos, x86_64-maccatalyst, arm64-maccatalyst, x86_64-ios-simulator,
               arm64-ios-simulator, arm64-tvos-simulator, arm64-xros-simulator ]
    libraries: [ /usr/lib/system/libsystem_kernel.dylib ]
exports:
  - targets: [ arm64e-ios, arm64-tvos, arm64-xros ]
    symbols: [ _puts, dyld_stub_binder ]
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: /usr/lib/system/libsystem_kernel.dylib
exports:
  - targets: [ x86_64-macos, arm64-macos ]
    symbols: [ _puts, dyld_stub_binder ]
...
";

fn with_sdk() -> Result<Workshop> {
    let shop = Workshop::new()?;
    shop.write("sdk/usr/lib/libSystem.tbd", SYSTEM)?;
    shop.write("hello.c", HELLO)?;
    Ok(shop)
}

#[test]
fn features_follow_the_deployment_version() -> Result<()> {
    let shop = with_sdk()?;
    for (triple, named, features) in TARGETS {
        // The oldest dialect of clang, the newest, and bitcode.
        for flags in ["", "-mlinker-version=1100", "-mlinker-version=1100 -flto=thin"] {
            shop.run(&format!(
                "clang --target={triple} -isysroot sdk -fuse-ld=thinweld -Wl,-fatal_warnings hello.c {flags}"
            ))?;
            let commands = shop.run("llvm-objdump --macho --private-headers a.out")?;
            assert_has(&commands, named);
            for feature in [CHAINS, CONSTANTS, ENCRYPTION, SIGNATURE] {
                assert_eq!(commands.contains(feature), features.contains(&feature), "{feature} for {triple}");
            }
        }
    }
    Ok(())
}

#[test]
fn encryption_covers_the_code_but_not_the_header_or_log_strings() -> Result<()> {
    let shop = with_sdk()?;
    shop.write("log.txt", "%d")?;
    shop.run("clang --target=arm64-apple-ios17 -isysroot sdk -fuse-ld=thinweld hello.c -sectcreate __TEXT __oslogstring log.txt")?;
    let commands = shop.run("llvm-otool -l a.out")?;
    assert_has(&commands, "cryptoff 16384 cryptsize 16384 cryptid 0");
    assert_has(&commands, "__text segname __TEXT addr 0x0000000100004000");
    assert_has(&commands, "__oslogstring segname __TEXT addr 0x0000000100008000");
    Ok(())
}

#[test]
fn the_target_comes_from_the_options_or_the_first_object() -> Result<()> {
    let shop = with_sdk()?;
    let link = |arguments: &str| shop.command(&format!("thinweld hello.o -syslibroot sdk -lSystem {arguments}"));
    let commands = || shop.run("llvm-objdump --macho --private-headers a.out");
    shop.run("clang --target=arm64-apple-ios17-simulator -isysroot sdk -c hello.c")?;
    link("").succeed()?;
    assert_has(&commands()?, "platform iossimulator sdk 17.0 minos 17.0");
    let refusal = text(&link("-platform_version 2 17 26").capture()?.stderr);
    assert_has(&refusal, "hello.o: built for ios-simulator, but the link is for ios");

    shop.run("clang --target=arm64-apple-ios17-simulator -isysroot sdk -c hello.c -flto=thin")?;
    let refusal = text(&link("-arch arm64 -platform_version 2 17 26").capture()?.stderr);
    assert_has(&refusal, "hello.o: built for ios-simulator, but the link is for ios");

    shop.run("clang --target=arm64-apple-macos12 -isysroot sdk -c hello.c")?;
    link("").env("MACOSX_DEPLOYMENT_TARGET", "14.1").succeed()?;
    assert_has(&commands()?, "minos 14.1");
    link("-dylib -platform_version macos 12 26 -platform_version 'mac catalyst' 15 26").succeed()?;
    assert_has(&commands()?, "platform macos sdk 26.0 minos 12.0");
    assert_has(&commands()?, "platform macCatalyst sdk 26.0 minos 15.0");
    Ok(())
}
