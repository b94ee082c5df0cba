//! Bitcode as other options of clang make it: instrumented, guided by a profile, wrapped or universal.

use std::fs;

use anyhow::Result;
use thinweld_tests::cache::repository;
use thinweld_tests::conda::{can_install, environment};
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::{Architecture, Linker};

use crate::{HELLO, Workshop, assert_has};

const CHECKED: &str = "--lto-backend=native --lto-verify";
const OUTPUT: &str = "odd 500 steps 59431 shapes 2334";

impl Workshop {
    /// A workshop with the sources in `instrumented`, and LLVM's runtime libraries in `runtime`.
    fn with_runtimes() -> Result<Option<Self>> {
        if !can_install("LLVM's runtime libraries for macOS")? {
            return Ok(None);
        }
        let shop = Self::new()?;
        let installed = environment("compiler-rt", &["--no-deps", "compiler-rt22_osx-64=22.1.0"])?;
        std::os::unix::fs::symlink(installed.join("lib/clang/22/lib/darwin"), shop.path("runtime"))?;
        shop.run(&format!("cp -R '{}' .", repository("tests/drop_in/instrumented/.").display()))?;
        Ok(Some(shop))
    }

    /// Links the two modules of the program with each linker, as `thinweld.out` and `lld.out`.
    fn build_both(&self, flags: &str, arguments: &str) -> Result<()> {
        self.clang(&format!("-flto=thin -c main.cpp steps.cpp {flags}"))?;
        let arguments = format!("main.o steps.o -lc++ -dead_strip {arguments}");
        self.linker(&format!("{CHECKED} {arguments} -o thinweld.out")).succeed()?;
        let mut lld = Linker::Lld.command(self.architecture);
        lld.current_dir(&self.folder).args(arguments.split_whitespace()).args(["-lSystem", "-o", "lld.out"]);
        lld.succeed().map(drop)
    }

    /// Runs both programs. `report` must say the same after each, with `{linker}` filled in.
    fn same_reports(&self, report: &[&str]) -> Result<String> {
        let [ours, theirs] = ["thinweld", "lld"].map(|linker| -> Result<String> {
            self.run("rm -f default.profraw main.gcda steps.gcda")?;
            let runner = self.architecture.runner();
            assert_eq!(
                self.run(&format!("env LLVM_PROFILE_FILE=default.profraw '{}' {linker}.out", runner.display()))?,
                OUTPUT
            );
            report.iter().map(|command| self.run(&command.replace("{linker}", linker))).collect()
        });
        let ours = ours?;
        assert_eq!(ours, theirs?);
        Ok(ours)
    }
}

/// The driver adds the alignments, for the mode in which counters are mapped from a file.
const PROFILE_RUNTIME: &str = "runtime/libclang_rt.profile_osx.a -sectalign __DATA __llvm_prf_cnts 0x4000 \
                               -sectalign __DATA __llvm_prf_bits 0x4000 -sectalign __DATA __llvm_prf_data 0x4000";
const MERGE: &str = "llvm-profdata merge default.profraw -o {linker}.profdata";
const SHOW: &str = "llvm-profdata show --text --all-functions {linker}.profdata";

#[test]
fn source_coverage_is_the_same_as_with_lld() -> Result<()> {
    let Some(shop) = Workshop::with_runtimes()? else { return Ok(()) };
    for level in ["-O0", "-O2 -fcoverage-mcdc"] {
        shop.build_both(&format!("{level} -fprofile-instr-generate -fcoverage-mapping"), PROFILE_RUNTIME)?;
        let coverage = "llvm-cov show --show-branches=count --show-mcdc {linker}.out -instr-profile={linker}.profdata";
        let report = shop.same_reports(&[MERGE, SHOW, coverage])?;
        assert_has(&report, "| 1.00k|int steps(long number) {");
        assert_has(&report, "| 0|int never_called() { return 1; }");
    }
    shop.build_both("-O2 -fprofile-instr-use=thinweld.profdata -Werror", "")?;
    shop.same_reports(&[]).map(drop)
}

#[test]
fn a_profile_is_the_same_as_with_lld_and_can_be_used() -> Result<()> {
    let Some(shop) = Workshop::with_runtimes()? else { return Ok(()) };
    shop.build_both("-O2 -fprofile-generate -fprofile-update=atomic", PROFILE_RUNTIME)?;
    let report = shop.same_reports(&[MERGE, SHOW])?;
    // The targets of an indirect call are found through the addresses that the link gave them.
    assert_has(&report, "_ZNK6Square5sidesEv:333");
    shop.build_both("-O2 -fprofile-use=thinweld.profdata -Werror", "")?;
    shop.same_reports(&[]).map(drop)
}

#[test]
fn gcov_counts_are_the_same_as_with_lld() -> Result<()> {
    let Some(shop) = Workshop::with_runtimes()? else { return Ok(()) };
    shop.build_both("-O2 --coverage", PROFILE_RUNTIME)?;
    let report = shop.same_reports(&["llvm-cov gcov --stdout --branch-counts -b main.cpp steps.cpp"])?;
    assert_has(&report, "function _Z5stepsl called 1000 ");
    Ok(())
}

#[test]
fn address_sanitizer_links_with_its_runtime_and_finds_overflows() -> Result<()> {
    let Some(shop) = Workshop::with_runtimes()? else { return Ok(()) };
    shop.clang("-O2 -dynamiclib -fuse-ld=thinweld -install_name @rpath/libclang_rt.asan_osx_dynamic.dylib sanitizer.c -o libclang_rt.asan_osx_dynamic.dylib")?;
    for level in ["-O0", "-O2"] {
        shop.clang(&format!("{level} -flto=thin -fsanitize=address -c overflows.c tables.c"))?;
        let runtime = "runtime/libclang_rt.asan_osx_dynamic.dylib -rpath @executable_path";
        shop.linker(&format!("{CHECKED} overflows.o tables.o {runtime} -dead_strip -o program")).succeed()?;
        assert_eq!(shop.execute("program")?, "registered: table primes fine");
        for (place, report) in
            [("global", "read of 4 in f9"), ("stack", "write of 1 in f2"), ("scope", "read of 4 in f8")]
        {
            let ran = shop.command(&format!("'{}' program {place}", shop.architecture.runner().display())).capture()?;
            assert_eq!((ran.status.code(), text(&ran.stderr).trim()), (Some(1), report), "{level} {place}");
        }
    }
    Ok(())
}

#[test]
fn bitcode_links_bare_wrapped_or_universal() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("wrapped", HELLO, "-O2 -flto=thin")?;
    let wrapped = shop.read("wrapped.o")?;
    let word = |index: usize| u32::from_le_bytes(wrapped.as_chunks().0[index]) as usize;
    assert_eq!(word(0), 0x0b17_c0de);
    shop.write("bare.o", &wrapped[word(2)..][..word(3)])?;
    for architecture in Architecture::ALL {
        shop.run(&format!("clang --target={} -O2 -flto -c wrapped.c -o {architecture}.o", architecture.triple()))?;
        shop.run(&format!("llvm-ar --format=darwin rc {architecture}.a {architecture}.o"))?;
    }
    shop.run("llvm-lipo -create x86_64.o arm64.o -output universal.o")?;
    shop.run("llvm-lipo -create x86_64.a arm64.a -output universal.a")?;
    for input in ["wrapped.o", "bare.o", "universal.o", "universal.a"] {
        shop.linker(&format!("{CHECKED} {input} -o program")).succeed()?;
        assert_eq!(shop.execute("program")?, "hello");
        fs::remove_file(shop.path("program"))?;
    }
    Ok(())
}

/// Each of these is carried out by a code generator, so leaving it out would lose it in silence.
#[test]
fn what_a_module_demands_of_code_generation_is_not_ignored() -> Result<()> {
    let shop = Workshop::new()?;
    let refuses = |what: &str| -> Result<()> {
        let linked = shop.linker(&format!("{CHECKED} input.o -o program")).capture()?;
        assert!(!linked.status.success(), "{what} was ignored");
        assert_has(&text(&linked.stderr), &format!("{what} is not supported"));
        assert_has(
            &text(&shop.linker("input.o -undefined dynamic_lookup -o program").succeed()?.stderr),
            "so clang compiled this module",
        );
        Ok(())
    };
    let own: &[_] = match shop.architecture {
        Architecture::X86_64 => &[
            ("-mharden-sls=return", "the feature `+harden-sls-ret`"),
            ("-fcf-protection=branch", "the module flag `cf-protection-branch`"),
            ("-mstackrealign", "the attribute `stackrealign`"),
            ("-fsanitize=function -fsanitize-trap=all", "the metadata `func_sanitize`"),
        ],
        Architecture::Arm64 => &[
            ("-ffixed-x20", "the feature `+reserve-x20`"),
            ("-mbranch-protection=bti", "the module flag `branch-target-enforcement`"),
        ],
    };
    let common = [
        ("-finstrument-functions-after-inlining", "the attribute `instrument-function-exit-inlined`"),
        ("-fzero-call-used-regs=all", "the attribute `zero-call-used-regs`"),
        ("-mno-implicit-float", "the attribute `noimplicitfloat`"),
    ];
    for (flag, what) in common.iter().chain(own) {
        let source = "__attribute__((weak)) int status(void) { return 0; } int main(void) { return status(); }";
        shop.compile("input", source, &format!("-O2 -flto=thin {flag}"))?;
        refuses(what)?;
    }
    let placed = "#pragma clang section data=\"__DATA,__mine\"\nvolatile int mine = 1; int main(void) { return mine; }";
    shop.compile("input", placed, "-O2 -flto=thin")?;
    refuses("the attribute `data-section`")?;

    let flag = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"novel\", i32 1}";
    for (argument, after_call, ending, what) in [
        ("", "\"novel\"", "", "the attribute `novel`"),
        ("\"novel\"=\"1\"", "", "", "the attribute `novel`"),
        ("", "[\"kcfi\"(i32 1)]", "", "the operand bundle `kcfi`"),
        ("", "", flag, "the module flag `novel`"),
    ] {
        let body = format!("%status = call i32 @putchar(i32 {argument} 10) {after_call}\nret i32 %status");
        shop.write("input.ll", format!("declare i32 @putchar(i32)\ndefine i32 @main() {{\n{body}\n}}\n{ending}"))?;
        shop.clang("-w -flto=thin -c input.ll")?;
        refuses(what)?;
    }
    Ok(())
}
