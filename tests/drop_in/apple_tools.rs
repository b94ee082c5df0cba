//! Programs that rewrite or read an image must accept ours.

use anyhow::{Result, bail, ensure};
use goblin::mach::MachO;
use thinweld_tests::conda::{can_install, environment};
use thinweld_tests::process::{CommandExt, text};

use crate::{Workshop, assert_has};

const LIBRARY: &str = "int shared = 40;\nstatic int local(void) { return 2; }\n\
    __attribute__((weak)) int extra(void) { return local(); }\n_Thread_local int each;\n";
const PROGRAM: &str = "int printf(const char *, ...), extra(void);\nextern int shared;\nint *pointer = &shared;\n\
    int main(void) { printf(\"%d\\n\", *pointer + extra()); }\n";

fn build(shop: &Workshop, flags: &str) -> Result<()> {
    shop.compile("library", LIBRARY, "-g")?;
    shop.compile("program", PROGRAM, "-g")?;
    let dylib = "-dylib library.o -o libshared.dylib -install_name @executable_path/libshared.dylib -alias _puts _say";
    shop.linker(&format!("{dylib} {flags}")).succeed()?;
    shop.linker(&format!("-bundle library.o -o shared.bundle {flags}")).succeed()?;
    shop.linker(&format!("program.o libshared.dylib -o program {flags}")).succeed()?;
    Ok(())
}

/// The start of the paths of Apple's cctools, which conda-forge builds for Linux.
fn cctools() -> Result<String> {
    const PACKAGE: &str = "cctools_osx-64";
    for entry in std::fs::read_dir(environment("cctools", &[PACKAGE])?.join("bin"))? {
        if let Some(start) = entry?.path().to_string_lossy().strip_suffix("-codesign_allocate") {
            return Ok(start.to_owned());
        }
    }
    bail!("{PACKAGE} has no codesign_allocate")
}

#[test]
fn strip_install_name_tool_and_codesign_allocate_accept_the_output() -> Result<()> {
    if !can_install("Apple's tools")? {
        return Ok(());
    }
    let (tools, shop) = (cctools()?, Workshop::new()?);
    let apple = |line: &str| -> Result<()> {
        let complaints = text(&shop.command(&format!("{tools}-{line}")).succeed()?.stderr);
        ensure!(complaints.lines().all(|line| line.contains("signature")), "{line}: {complaints}");
        Ok(())
    };
    for flags in ["-fixup_chains", "-no_fixup_chains"] {
        for signing in ["-adhoc_codesign", "-no_adhoc_codesign"] {
            build(&shop, &format!("{flags} {signing}"))?;
            for image in ["program", "libshared.dylib", "shared.bundle"] {
                apple(&format!("codesign_allocate -i {image} -a {{arch}} 4096 -o allocated"))?;
                assert_has(&shop.run("llvm-otool -l allocated")?, "LC_CODE_SIGNATURE");
            }
            build(&shop, &format!("{flags} {signing} -headerpad_max_install_names"))?;
            let moved = format!("{}libshared.dylib", "far/".repeat(100));
            apple(&format!("install_name_tool -id @rpath/{moved} libshared.dylib"))?;
            apple(&format!("install_name_tool -change @executable_path/libshared.dylib @rpath/{moved} program"))?;
            apple("install_name_tool -add_rpath @executable_path program")?;
            for line in ["strip program", "strip -x libshared.dylib", "strip -S shared.bundle"] {
                apple(line)?;
            }
            assert!(!shop.run("llvm-nm -a program libshared.dylib shared.bundle")?.contains("OSO"));
            // Rewriting spoils a signature, without which arm64 runs nothing.
            if signing == "-no_adhoc_codesign" && !shop.architecture.is_emulated() {
                shop.write(&moved, shop.read("libshared.dylib")?)?;
                assert_eq!(shop.execute("program")?, "42");
            }
        }
    }
    Ok(())
}

#[test]
fn goblin_reads_the_output() -> Result<()> {
    let shop = Workshop::new()?;
    for flags in ["-fixup_chains", "-no_fixup_chains"] {
        build(&shop, flags)?;
        let (program, library) = (shop.read("program")?, shop.read("libshared.dylib")?);
        let (program, library) = (MachO::parse(&program, 0)?, MachO::parse(&library, 0)?);
        assert_eq!(program.libs[1..], ["@executable_path/libshared.dylib", "/usr/lib/libSystem.B.dylib"]);
        let symbols = program.symbols().collect::<Result<Vec<_>, _>>()?;
        assert!(symbols.iter().any(|(name, symbol)| *name == "_main" && symbol.n_value == program.entry));
        let mut exports: Vec<String> = library.exports()?.into_iter().map(|export| export.name).collect();
        exports.sort();
        assert_eq!(exports, ["_each", "_extra", "_say", "_shared"]);
        // It reads imports from classic fixups only.
        if flags == "-no_fixup_chains" {
            assert!(
                program.imports()?.iter().any(|import| import.name == "_shared" && import.dylib == program.libs[1])
            );
        }
    }
    Ok(())
}
