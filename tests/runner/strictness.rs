//! The runner refuses images that macOS would refuse, so that passing a case means something.

use std::fs;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::{Architecture, Linker};

/// Some bytes of a good image, how far after their first occurrence to write, what to write, and the complaint.
const DAMAGE: &[(&[u8], usize, &[u8], &str)] = &[
    (b"__DATA_CONST\0", 60, &[0], "must be rw- and have SG_READ_ONLY"),
    (b"__LINKEDIT\0", 16 + 1, &[0], "__LINKEDIT is out of order in memory"),
    (b"\x1b\0\0\0\x18\0\0\0", 0, &[0x2a], "no LC_UUID"),
    (b"\x02\0\0\0\x18\0\0\0", 8, &[0x04], "the symbols are misaligned"),
    (b"__DATA\0", 52, &[1], "a fixup is in the read-only segment __DATA"),
    (b"_printf\0", 1, b"qu", "symbol not found: _quintf, expected in /usr/lib/libSystem.B.dylib"),
    (b"/usr/lib/libSystem", 12, b"s", "library not loaded: /usr/lib/libsystem.B.dylib"),
];

#[test]
fn damaged_images_are_refused() -> Result<()> {
    let architecture = Architecture::from_environment()?;
    let folder = tempfile::tempdir()?;
    let (object, image) = (folder.path().join("hello.o"), folder.path().join("hello"));
    architecture.clang().arg("-c").arg(repository("tests/cases/codegen/hello.c")).arg("-o").arg(&object).succeed()?;
    let link = |signing: &str| -> Result<Vec<u8>> {
        let mut lld = Linker::Lld.command(architecture);
        lld.arg(&object).args([signing, "-no_fixup_chains", "-lSystem", "-o"]).arg(&image).succeed()?;
        Ok(fs::read(&image)?)
    };
    let expect_refusal = |good: &[u8], landmark: &[u8], distance: usize, bytes: &[u8], complaint: &str| {
        let place = good.windows(landmark.len()).position(|window| window == landmark).unwrap() + distance;
        let mut damaged = good.to_vec();
        damaged[place..][..bytes.len()].copy_from_slice(bytes);
        fs::write(&image, damaged).unwrap();
        let output = Command::new(architecture.runner()).arg(&image).capture().unwrap();
        assert!(text(&output.stderr).contains(complaint), "expected `{complaint}` in {output:?}");
        assert_eq!(output.status.code(), Some(127));
    };

    let unsigned = link("-no_adhoc_codesign")?;
    // A missing signature is noticed before the last three faults are.
    let count = DAMAGE.len() - if architecture == Architecture::Arm64 { 3 } else { 0 };
    for &(landmark, distance, bytes, complaint) in &DAMAGE[..count] {
        expect_refusal(&unsigned, landmark, distance, bytes, complaint);
    }
    expect_refusal(&link("-adhoc_codesign")?, b"%d %s", 1, b"u", "does not match the signature");
    if architecture == Architecture::Arm64 {
        expect_refusal(&unsigned, b"%d %s", 1, b"d", "not signed");
        expect_refusal(&unsigned, b"__DATA_CONST\0", 16 + 1, &[0x90], "__DATA_CONST is not page-aligned");
    }
    Ok(())
}
