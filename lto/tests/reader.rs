//! Assembles LLVM IR with LLVM's own tool, and looks at what the reader makes of it.

use std::io::Write;
use std::process::{Command, Stdio};
use thinweld_lto::{BitcodeFile, SymbolKind, dump, optimise_to_text};

fn assemble(source: &str) -> Vec<u8> {
    let mut command = Command::new("/usr/lib/llvm-22/bin/llvm-as");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("run `cargo xtask setup`");
    write!(child.stdin.take().unwrap(), "target triple = \"x86_64-apple-macosx13.0.0\"\n{source}").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

#[test]
fn bodies_decode_and_their_text_reads_back() {
    insta::glob!("reader/*.ll", |path| {
        let text = dump("module", &assemble(&std::fs::read_to_string(path).unwrap())).unwrap();
        assert_eq!(thinweld_ir::text::parse_module(&text).unwrap().to_string(), text);
        insta::assert_snapshot!(text);
    });
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    insta::glob!("reader/*.ll", |path| {
        let intact = assemble(&std::fs::read_to_string(path).unwrap());
        for length in 0..intact.len() - 32 {
            assert!(dump("module", &intact[..length]).is_err(), "cut to {length} bytes");
        }
        for bit in 0..intact.len() * 8 {
            let mut damaged = intact.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            for error in [dump("module", &damaged).err(), BitcodeFile::parse("module".into(), &damaged).err()] {
                assert!(error.is_none_or(|error| error.to_string() == "module"));
            }
        }
    });
}

#[test]
fn an_error_names_the_function_and_the_construct() {
    for (body, construct) in [
        ("call void @llvm.x86.clzero(ptr %p)", "the intrinsic `llvm.x86.clzero`"),
        ("call void %p() [\"deopt\"()]", "the operand bundle `deopt`"),
        ("%v = load <vscale x 2 x i64>, ptr %p", "a scalable or very long vector"),
    ] {
        let bitcode = assemble(&format!("define void @f(ptr %p) {{\n{body}\nret void\n}}"));
        let error = dump("x.o", &bitcode).unwrap_err();
        assert_eq!(format!("{error:#}"), format!("x.o: in `f`: {construct} is not supported"));
    }
}

#[test]
fn symbols_are_the_same_with_and_without_a_symbol_table() {
    let source = r#"
        @common = common global [3 x i32] zeroinitializer, align 16
        @"\01exact" = hidden thread_local global i8 0, section "__DATA, __objc_catlist"
        @local = internal global i8 0
        @llvm.used = appending global [1 x ptr] [ptr @common], section "llvm.metadata"
        define linkonce_odr void @inline() unnamed_addr { ret void }
        declare extern_weak void @optional()
        !llvm.linker.options = !{!0}
        !0 = !{!"-framework", !"Foundation"}"#;
    // The table is written only when there is a data layout.
    let layout = "target datalayout = \"e-m:o-i64:64-i128:128-f80:128-n8:16:32:64-S128\"";
    let [without, with] = [assemble(source), assemble(&format!("{layout}{source}"))];
    let [without, with] = [&without, &with].map(|data| BitcodeFile::parse("x.o".into(), data).unwrap());
    let names: Vec<&[u8]> = without.symbols.iter().map(|symbol| symbol.name).collect();
    assert_eq!(names, [&b"_inline"[..], b"_optional", b"_common", b"exact"]);
    assert_eq!(format!("{:?}", without.symbols), format!("{:?}", with.symbols));
    assert_eq!(without.symbols[2].kind, SymbolKind::Common { size: 12, alignment: 16 });
    assert_eq!(with.linker_options, ["-framework", "Foundation"]);
    assert!(with.has_objc_or_swift);
}

#[test]
fn an_unknown_pass_is_an_error() {
    let error = optimise_to_text("x", b"function @f() {\nreturn\n}", &["polish".into()], 2).unwrap_err();
    assert!(format!("{error:#}").contains("`polish`"));
}
