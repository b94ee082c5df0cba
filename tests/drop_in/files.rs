//! Files as people save them and as accidents leave them, and the files that a link writes.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use anyhow::Result;
use thinweld_tests::process::{CommandExt, text};

use crate::{HELLO, Workshop, assert_has};

#[test]
fn lists_give_the_same_image_however_they_were_saved() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("Été 2/première partie", "int one, two, three;\n", "")?;
    let lists = [
        (
            "arguments",
            "-dylib -filelist files\n-exported_symbols_list exports -alias_list aliases\n-rpath \"/Été 2\"\n",
        ),
        ("files", "Été 2/première partie.o\n"),
        ("exports", "_one\n# A comment.\n_tw?\n_four\n"),
        ("aliases", "_three _four\n"),
    ];
    let savings: [fn(&str) -> String; 6] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{text}"),
        |text| format!("\n{}", text.replace('\n', " \t\r\n\n  \n")),
        |text| text.trim_end().into(),
    ];
    let mut images = Vec::new();
    for save in savings {
        lists.iter().try_for_each(|(name, text)| shop.write(name, save(text)))?;
        shop.linker("@arguments").succeed()?;
        images.push(shop.read("a.out")?);
    }
    assert!(images.iter().all(|image| *image == images[0]));
    assert_eq!(shop.run("llvm-nm -gUj a.out")?, "_four _one _two");
    Ok(())
}

#[test]
fn a_truncated_input_is_an_error_that_names_it() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, "-g")?;
    shop.run("llvm-ar --format=darwin rcs hello.a hello.o")?;
    shop.run("llvm-lipo -create hello.o -output hello.fat")?;
    shop.linker("-dylib hello.o -o hello.dylib").succeed()?;
    for name in ["hello.o", "hello.a", "hello.fat", "hello.dylib"] {
        let whole = shop.read(name)?;
        for length in (0..40).map(|step| (whole.len() - 64) * step / 40).chain([4, 12, 31, 33]) {
            shop.write("cut", &whole[..length])?;
            let link = shop.linker("cut").capture()?;
            assert_eq!(link.status.code(), Some(1), "{length} bytes of {name}: {link:?}");
            assert_has(&text(&link.stderr), "error: cut");
        }
    }
    Ok(())
}

#[test]
fn the_output_is_a_new_file_with_the_same_bytes_whatever_the_times() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, "-g")?;
    shop.linker("hello.o").succeed()?;
    shop.run("ln a.out running")?;
    shop.run("touch -t 200101010101 hello.o")?;
    shop.linker("hello.o").succeed()?;
    assert_ne!(shop.path("a.out").metadata()?.ino(), shop.path("running").metadata()?.ino());
    assert!(shop.read("a.out")? == shop.read("running")?);
    shop.linker("hello.o -random_uuid").succeed()?;
    assert!(shop.read("a.out")? != shop.read("running")?);
    Ok(())
}

#[test]
fn a_link_repeats_from_its_reproducer() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("in put/hello", HELLO, "")?;
    shop.compile("in put/part", "int part;\n", "")?;
    shop.run("llvm-ar rcsT 'in put/libpart.a' 'in put/part.o'")?;
    shop.write("in put/files", shop.fill("{here}/in put/hello.o"))?;
    shop.write("in put/exports", "_main\n_part\n")?;
    let inputs = "-filelist 'in put/files' '-Lin put/../in put' -lpart -exported_symbols_list '{here}/in put/exports'";
    shop.linker(&format!("{inputs} -o {{here}}/program --reproduce=good.tar")).succeed()?;
    assert!(!shop.linker(&format!("{inputs} -u _absent --reproduce bad.tar")).capture()?.status.success());
    shop.run("rm -r 'in put'")?;
    let repeat = |name: &str| {
        shop.run(&format!("tar xf {name}.tar"))?;
        shop.command("thinweld @response.txt").current_dir(shop.path(name)).capture()
    };
    assert_eq!(text(&repeat("good")?.stderr), "");
    assert!(shop.read("good/program")? == shop.read("program")?);
    assert_has(&text(&repeat("bad")?.stderr), "undefined symbol: _absent");
    assert_has(&text(&shop.read("good/response.txt")?), &shop.fill("-syslibroot .{sdk}"));
    Ok(())
}

#[test]
fn an_auto_link_hint_is_searched_for_once() -> Result<()> {
    let shop = Workshop::new()?;
    let hints = "__asm__(\".linker_option \\\"-labsent\\\"\");\n".repeat(3);
    shop.compile("hello", &format!("{hints}{HELLO}"), "")?;
    shop.compile("other", &hints, "")?;
    let warnings = text(&shop.linker("hello.o other.o --strict-auto-link").succeed()?.stderr);
    assert_eq!(warnings.matches("-labsent").count(), 1);
    Ok(())
}

#[test]
fn an_input_may_be_a_pipe() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, "")?;
    let mut link = shop.linker("hello.o -sectcreate __TEXT __note /dev/stdin").stdin(Stdio::piped()).spawn()?;
    link.stdin.take().unwrap().write_all(b"through a pipe")?;
    assert!(link.wait()?.success());
    assert_has(&text(&shop.read("a.out")?), "through a pipe");
    Ok(())
}
