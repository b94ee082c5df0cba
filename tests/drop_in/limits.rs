//! Input that loops, exceeds a limit or has names that mean something elsewhere.

use std::process::Command;

use anyhow::Result;
use thinweld_tests::process::{CommandExt, text};

use crate::{HELLO, Workshop, assert_has, refusal, text_stub};

/// The caps are far above what these links take, and far below what they would without their limits.
const CAPPED: &str = "prlimit --cpu=20 --data=2000000000";

fn capped(shop: &Workshop, arguments: &str) -> Command {
    shop.linker_under(CAPPED, &format!("{arguments} --threads=1 --lto-backend=native"))
}

fn workshop() -> Result<Workshop> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, "")?;
    Ok(shop)
}

#[test]
fn response_files_may_neither_loop_nor_multiply() -> Result<()> {
    let shop = workshop()?;
    shop.write("ping", "-dead_strip @pong")?;
    shop.write("pong", "@ping @ping")?;
    for level in 0..33 {
        shop.write(&format!("chain{level}"), format!("@chain{}", level + 1))?;
        shop.write(
            &format!("tree{level}"),
            if level < 30 { format!("@tree{0} @tree{0}", level + 1) } else { "".into() },
        )?;
    }
    shop.write("chain32", "hello.o")?;
    capped(&shop, "@chain1 @/dev/zero").succeed()?;
    assert_eq!(shop.execute("a.out")?, "hello");
    assert_has(&refusal(capped(&shop, "@chain0"))?, "chain32 includes itself, or lies within 32 others");
    assert_has(&refusal(capped(&shop, "@ping"))?, "ping includes itself");
    assert_has(&refusal(shop.command(&format!("{CAPPED} thinweld-lto @ping")))?, "ping includes itself");
    assert_has(&refusal(capped(&shop, "@tree0"))?, "more than 10000 response files are read");
    Ok(())
}

#[test]
fn libraries_may_reexport_each_other() -> Result<()> {
    let shop = workshop()?;
    shop.compile("user", "extern int second; int *user = &second;", "")?;
    shop.write(
        "libfirst.tbd",
        shop.fill(&text_stub("/libfirst.dylib", "/libfirst.dylib, /libsecond.dylib", "_first")),
    )?;
    shop.write("libsecond.tbd", shop.fill(&text_stub("/libsecond.dylib", "/libfirst.dylib", "_second")))?;
    capped(&shop, "hello.o user.o -L. -lfirst").succeed()?;
    assert_has(&shop.run("llvm-nm -m a.out")?, "_second (from libfirst)");
    assert_has(&refusal(capped(&shop, "hello.o -L. -lfirst -u _third"))?, "undefined symbol: _third");
    Ok(())
}

#[test]
fn aliases_may_neither_loop_nor_go_on_for_ever() -> Result<()> {
    let shop = workshop()?;
    let chain = |length: usize| (0..length).map(|it| format!("_a{it} _a{}\n", it + 1)).collect::<String>();
    shop.write("short", chain(255))?;
    capped(&shop, "hello.o -alias _main _a0 -alias_list short -e _a255").succeed()?;
    assert_eq!(shop.execute("a.out")?, "hello");
    shop.write("long", chain(50_000))?;
    for aliases in ["-alias _a0 _a0", "-alias _a0 _a1 -alias _a1 _a0 -r", "-alias _main _a0 -alias_list long"] {
        let message = refusal(capped(&shop, &format!("hello.o {aliases}")))?;
        assert_has(&message, "is an alias of itself, or leads through more than 256 aliases");
    }
    Ok(())
}

#[test]
fn input_past_a_limit_is_refused() -> Result<()> {
    let shop = workshop()?;
    shop.write("nested.tbd", format!("--- !tapi-tbd\ntbd-version: 4\nexports:\n{}a\n...\n", "- ".repeat(100_000)))?;
    shop.write("json.tbd", format!("{{\"main_library\": {}", "[".repeat(100_000)))?;
    shop.write("sections", (0..256).map(|it| format!("-add_empty_section __DATA __s{it}\n")).collect::<String>())?;
    shop.compile("vast", "__asm__(\".zerofill __DATA,__bss,_vast,0x900000000000\");", "")?;
    let bitcode = |name: &str, source: &str| {
        shop.write(&format!("{name}.ll"), source)?;
        shop.run(&format!("opt --thinlto-bc -mtriple {{triple}} {name}.ll -o {name}.o"))
    };
    let difference = |inner: String, _| format!("sub (i64 {inner}, i64 ptrtoint (ptr @subject to i64))");
    let expression = (0..300).fold("ptrtoint (ptr @other to i64)".to_owned(), difference);
    bitcode("expression", &format!("@other = global i8 0\n@subject = global i64 {expression}"))?;
    let array = "[100000000 x i8]";
    let copy = format!("%v = load {array}, ptr %p\nstore {array} %v, ptr %q\nret void");
    bitcode("value", &format!("define void @subject(ptr %p, ptr %q) {{\n{copy}\n}}"))?;
    let array = "[3000000000 x i8]";
    bitcode("variable", &format!("@subject = global {{ {array}, i8 }} {{ {array} zeroinitializer, i8 1 }}"))?;
    let fill = "call void asm sideeffect \".rept 1000\\0A.space 100000000\\0A.endr\", \"\"()\nret void";
    bitcode("assembly", &format!("define void @subject() {{\n{fill}\n}}"))?;
    for (input, cause) in [
        ("nested.tbd", "nested too deeply"),
        ("json.tbd", "recursion limit exceeded"),
        ("@sections", "more than 255 sections"),
        ("vast.o", "section __DATA,__bss is too large"),
        ("expression.o", "so large a constant expression"),
        ("value.o", "a value of more than 16384 scalars"),
        ("variable.o", "more than 2 GiB of initialised data in one variable"),
        ("assembly.o", "so much assembly is not supported"),
    ] {
        let message = refusal(capped(&shop, &format!("-dylib hello.o {input}")))?;
        assert_has(&message, cause);
        assert_has(&message, &if input.starts_with('@') { "error: ".into() } else { format!("error: {input}: ") });
    }
    Ok(())
}

/// An archive without an index, whose members may have any name.
fn archive(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (name, contents) in members {
        let padded = name.len().next_multiple_of(8) + 4;
        let size = padded + contents.len().next_multiple_of(8);
        bytes.extend(format!("#1/{padded:<13}{0:<12}{0:<6}{0:<6}{1:<8}{size:<10}`\n", 0, 644).bytes());
        let start = bytes.len();
        bytes.extend(name.bytes());
        bytes.resize(start + padded, 0);
        bytes.extend(contents);
        bytes.resize(start + size, 0);
    }
    bytes
}

#[test]
fn the_name_of_a_member_steers_no_write() -> Result<()> {
    let shop = workshop()?;
    let absolute = shop.fill("{here}/absolute.o");
    let mut members = Vec::new();
    for (number, name) in ["../../up.o", &absolute, "..", "x/../../../up.o", "-o", "@arguments"].into_iter().enumerate()
    {
        shop.compile("part", &format!("int part{number}(void) {{ return 1; }}"), "-flto=thin -g")?;
        members.push((name, shop.read("part.o")?));
    }
    shop.write("in/deep/lib.a", archive(&members))?;
    shop.run("mkdir -p out/deep")?;
    let outside = || shop.run("find . -path ./out/deep -prune -o -print");
    let before = outside()?;
    for options in [
        "",
        "-object_path_lto out/deep/objects -cache_path_lto out/deep/cache --reproduce=out/deep/link.tar",
        "--thinlto-emit-index-files --thinlto-emit-imports-files '--thinlto-prefix-replace=in/;out/'",
        "--lto-backend=clang --thinlto-remote-compiler=thinweld-lto",
    ] {
        shop.linker(&format!("hello.o -force_load in/deep/lib.a -export_dynamic -o out/deep/program {options}"))
            .succeed()?;
        assert_eq!(shop.run("llvm-nm out/deep/program")?.matches(" T _part").count(), members.len());
        assert_eq!(outside()?, before, "with {options}");
    }
    assert_eq!(shop.run("find out/deep/lib.a.members -name '*.thinlto.bc'")?.split(' ').count(), members.len());
    assert!(
        shop.run("tar tf out/deep/link.tar")?.split(' ').all(|path| path.starts_with("link/") && !path.contains(".."))
    );
    Ok(())
}

#[test]
fn names_stay_text() -> Result<()> {
    // As a name in C, and as it is.
    const SPELLED: &str = r#"_odd\"\\\n0x1\t0x1\t[  1] _forged\033[2J"#;
    const NAME: &str = "_odd\"\\\n0x1\t0x1\t[  1] _forged\x1b[2J";
    const SHOWN: &str = r#"_odd"\\n0x1\t0x1\t[  1] _forged\u{1b}[2J"#;
    let shop = workshop()?;
    shop.compile("odd", &format!("int odd __asm__(\"{SPELLED}\") = 1;"), "-flto=thin")?;
    shop.compile("user", &format!("extern int odd __asm__(\"{SPELLED}\"); int *user = &odd;"), "")?;
    shop.write("lib.a", archive(&[(NAME, shop.read("odd.o")?)]))?;
    let link =
        shop.linker("hello.o user.o lib.a -map map -t -why_load -why_live '_odd*' --time-trace=trace").succeed()?;
    let undefined = refusal(shop.linker("hello.o user.o"))?;
    let duplicate = refusal(shop.linker("hello.o odd.o -force_load lib.a"))?;
    for printed in [text(&link.stdout), text(&shop.read("map")?), undefined, duplicate] {
        assert_has(&printed, SHOWN);
        assert!(!printed.contains('\x1b') && !printed.contains("\n0x1\t"), "{printed}");
    }
    let trace: Vec<serde_json::Value> = serde_json::from_slice(&shop.read("trace")?)?;
    assert!(trace.iter().any(|event| event["args"]["module"] == format!("lib.a({SHOWN})")));

    shop.linker("-dylib odd.o -o odd.dylib").succeed()?;
    shop.linker("hello.o user.o odd.dylib -sdk_imports imports").succeed()?;
    let imports: serde_json::Value = serde_json::from_slice(&shop.read("imports")?)?;
    assert!(imports["inputs"][0]["sdkImports"].as_array().unwrap().iter().any(|it| it["symbols"][0] == NAME));

    // Nor is a file's name an option, a response file or a command to those that get it from us.
    let names = ["-o", "@lib.a", "$(touch forged); 'a' \"b\""];
    for (number, name) in names.iter().enumerate() {
        shop.compile("part", &format!("int part{number} = 1;"), "-flto=thin")?;
        shop.write(name, shop.read("part.o")?)?;
    }
    shop.write("files", names.join("\n"))?;
    shop.linker("hello.o -filelist files -export_dynamic --lto-backend=clang --reproduce=link.tar").succeed()?;
    shop.run("tar xf link.tar")?;
    shop.command("thinweld @response.txt").current_dir(shop.path("link")).succeed()?;
    assert_eq!(shop.run("llvm-nm link/a.out")?.matches(" D _part").count(), names.len());
    assert_eq!(shop.run("find . -name forged")?, "");
    Ok(())
}
