//! One project, built through each real build tool with only the choice of linker added.

use anyhow::Result;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text};

use crate::{Workshop, assert_has};

const GREETING: &str = "hello 42";

fn with_project() -> Result<Workshop> {
    let shop = Workshop::new()?;
    shop.command("cp -R").arg(repository("tests/drop_in/project")).arg("source").succeed()?;
    Ok(shop)
}

#[test]
fn probes_get_the_answers_of_apples_linker() -> Result<()> {
    let shop = Workshop::new()?;
    let banner = text(&shop.command("ld64.thinweld -reproducible -v").succeed()?.stderr);
    assert!(banner.starts_with("@(#)PROGRAM:ld PROJECT:ld-1100.0\nthinweld "), "{banner}");
    let refusal = shop.command("ld64.thinweld --version").capture()?;
    assert_eq!(refusal.status.code(), Some(1));
    for other_linker in ["GNU", "LLD", "mold"] {
        assert!(!banner.contains(other_linker) && !text(&refusal.stderr).contains(other_linker));
    }
    let details: serde_json::Value = serde_json::from_str(&shop.run("ld.thinweld -version_details")?)?;
    assert_eq!(details["version"], "1100.0");
    assert_eq!(details["architectures"], serde_json::json!(["x86_64", "arm64"]));
    Ok(())
}

#[test]
fn cmake_builds_and_installs() -> Result<()> {
    let shop = with_project()?;
    // CMake asks this program for the version of the system that it runs on.
    shop.write("bin/sw_vers", "#!/bin/sh\necho 26.0\n")?;
    shop.run("chmod +x bin/sw_vers")?;
    let mut cmake = shop.command(
        "cmake -S source -B build -G Ninja -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_SYSTEM_VERSION=25 \
         -DCMAKE_C_COMPILER=clang -DCMAKE_C_COMPILER_TARGET={triple} -DCMAKE_OSX_SYSROOT={sdk} \
         -DCMAKE_INSTALL_NAME_TOOL=/usr/lib/llvm-22/bin/llvm-install-name-tool -DCMAKE_INSTALL_PREFIX={here}/installed \
         -DCMAKE_BUILD_TYPE=Release -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON",
    );
    cmake.env("LDFLAGS", "-fuse-ld=thinweld -Wl,-fatal_warnings").succeed()?;
    shop.run("cmake --build build --target install")?;
    assert_eq!(shop.execute("build/app")?, GREETING);
    assert_has(&shop.run("llvm-nm -m build/libplugin.so")?, "_triple (from executable)");
    let settings = shop.run("grep -r CMAKE_C_IMPLICIT_LINK_DIRECTORIES build/CMakeFiles --include=*.cmake")?;
    assert_has(&settings, &shop.fill("{sdk}/usr/lib"));
    shop.run("rm -r build")?;
    assert_eq!(shop.execute("installed/bin/app")?, GREETING);
    Ok(())
}

#[test]
fn meson_builds() -> Result<()> {
    let shop = with_project()?;
    let family = shop.architecture.linux_triple().split('-').next().unwrap_or_default();
    let cross_file = format!(
        "[binaries]\nc = ['clang', '--target={{triple}}', '-isysroot', '{{sdk}}']\nar = 'llvm-ar'\n\
         [built-in options]\nc_link_args = ['-fuse-ld=thinweld']\n\
         [host_machine]\nsystem = 'darwin'\ncpu_family = '{family}'\ncpu = '{family}'\nendian = 'little'\n"
    );
    shop.write("cross.ini", shop.fill(&cross_file))?;
    assert_has(&shop.run("meson setup build source --cross-file cross.ini")?, "ld64 1100.0");
    shop.run("ninja -C build")?;
    assert_eq!(shop.execute("build/app")?, GREETING);
    assert_has(&shop.run("llvm-nm -m build/libplugin.dylib")?, "_triple (dynamically looked up)");
    Ok(())
}

#[test]
fn libtool_builds_and_installs() -> Result<()> {
    let shop = with_project()?;
    shop.run("autoreconf --install source")?;
    let family = shop.architecture.linux_triple().split('-').next().unwrap_or_default();
    let log = shop.run(&format!(
        "source/configure --host={family}-apple-darwin22 --prefix={{here}}/installed \
         'CC=clang --target={{triple}} -isysroot {{sdk}} -fuse-ld=thinweld' LD=ld64.thinweld \
         AR=llvm-ar RANLIB=llvm-ranlib NM=llvm-nm STRIP=llvm-strip DSYMUTIL=dsymutil OTOOL=llvm-otool"
    ))?;
    for answer in ["is GNU ld... no", "-single_module linker flag... yes", "_list linker flag... yes"] {
        assert_has(&log, answer);
    }
    assert_has(&log, "-force_load linker flag... yes");
    shop.run("make install")?;
    assert_eq!(shop.execute("installed/bin/app")?, GREETING);
    assert_eq!(shop.run("llvm-nm -gUj installed/lib/libgreeting.dylib")?, "_greet");
    Ok(())
}
