//! `thinweld-lto explain` must say what the link then does.

use std::process::Command;

use anyhow::Result;
use thinweld_tests::process::{CommandExt, text};

use crate::{Workshop, assert_has, refusal};

const MAIN: &str = "int tiny(int), large(int), barred(int), middling(int), steady(int);
    int main(int x, char **words) { return tiny(x) + tiny(x + 9) + large(x) + barred(x) + middling(x) + steady(x); }";

const LINK: &str = "main.o parts.o -dead_strip";

/// `factor` is for the body of `tiny`.
fn compile_parts(shop: &Workshop, factor: u32) -> Result<()> {
    let source = format!(
        "volatile int sink;
        __attribute__((noinline)) static int inner(int x) {{ return sink + x; }}
        int tiny(int x) {{ return {factor} * x; }}
        int large(int x) {{ {} return x; }}
        int middling(int x) {{ {} return x; }}
        __attribute__((noinline)) int barred(int x) {{ return inner(x); }}
        __attribute__((noinline)) int steady(int x) {{ return sink; }}
        int unused(void) {{ return 1; }}",
        "sink = x; ".repeat(150),
        "sink = x; ".repeat(60),
    );
    shop.compile("parts", &source, "-O2 -flto=thin")
}

fn workshop() -> Result<Workshop> {
    let shop = Workshop::new()?;
    shop.compile("main", MAIN, "-O2 -flto=thin")?;
    compile_parts(&shop, 3)?;
    Ok(shop)
}

fn explain(shop: &Workshop, function: &str, arguments: &str) -> Command {
    let mut command = shop.command("thinweld-lto explain");
    command.arg(function).args(shop.linker(arguments).get_args());
    command
}

#[test]
fn importing_inlining_and_keeping_are_explained() -> Result<()> {
    let shop = workshop()?;
    let before = shop.run("ls")?;
    let answers: [(&str, &[&str]); 6] = [
        (
            "tiny",
            &["_tiny, defined in parts.o\n", "  imported into main.o\n", "  inlined into _main in main.o, 2 times\n"],
        ),
        ("_large", &["not imported into main.o: no direct call there is hot enough for its 151 instructions"]),
        ("middling", &["  imported into main.o\n", "not inlined into _main in main.o: its 61 instructions"]),
        ("barred", &["not imported into main.o: it is marked noinline", "kept: another module may refer to it"]),
        ("inner", &["live: _main -> _barred -> _inner, where the first is the entry", "kept: _barred still refers"]),
        ("unused", &["dead: nothing that is live refers to it"]),
    ];
    for (function, parts) in answers {
        let printed = explain(&shop, function, LINK).read()?;
        parts.iter().for_each(|part| assert_has(&printed, part));
    }
    assert_has(&explain(&shop, "tiny", &format!("{LINK} --lto-O0")).read()?, "nothing is imported at --lto-O0");
    assert_has(&refusal(explain(&shop, "absent", LINK))?, "no bitcode of the link mentions a function named absent");
    assert_eq!(shop.run("ls")?, before);

    shop.linker(LINK).succeed()?;
    assert_eq!(
        shop.run("llvm-nm -Uj a.out")?.replace("__mh_execute_header ", ""),
        "_barred _inner _large _main _middling _sink _steady"
    );
    Ok(())
}

#[test]
fn a_function_is_found_by_its_name_in_the_source() -> Result<()> {
    let shop = Workshop::new()?;
    let source =
        "namespace shapes { int area(int x) { return x * x; } } int main(int x, char **) { return shapes::area(x); }";
    shop.compile("main", source, "-O2 -Xclang -disable-llvm-passes -flto=thin --driver-mode=g++ -w")?;
    shop.write("arguments", "main.o")?;
    let printed = explain(&shop, "shapes::area", "@arguments").read()?;
    assert_has(&printed, "shapes::area(int), defined in main.o\n");
    assert_has(&printed, "  inlined into _main in main.o\n  dropped: no use is left after optimisation\n");
    Ok(())
}

#[test]
fn recompiling_is_explained_without_filling_the_cache() -> Result<()> {
    let shop = workshop()?;
    let link = format!("{LINK} -cache_path_lto cache --print-stats");
    let expect =
        |function: &str, answer: &str| explain(&shop, function, &link).read().map(|it| assert_has(&it, answer));
    expect("main", "  recompiled: its body is new")?;
    assert!(!shop.path("cache").exists());
    shop.linker(&link).succeed()?;
    expect("main", "not recompiled: the cache has its module's whole object")?;

    compile_parts(&shop, 5)?;
    expect("tiny", "  recompiled: its body is new or edited")?;
    expect("main", "  recompiled: its body is the same, but one of these is not: _middling, _tiny, the")?;
    expect("steady", "not recompiled: the cache has its code")?;
    assert_has(&text(&shop.linker(&link).succeed()?.stderr), "compiled functions: 2\n");
    Ok(())
}
