//! The LTO cache: what it saves, and how it gets along with accidents and with other users of its folder.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use thinweld_tests::process::{CommandExt, text};

use crate::{Workshop, assert_has};

const MAIN: &str = "int tiny(int), first(int), second(int), third(int), printf(const char *, ...);
    int main(int count, char **words) { printf(\"%d\\n\", tiny(count) + first(count) + second(count) + third(count)); }";

/// `statement` comes before all later lines and strings.
fn compile_parts(shop: &Workshop, statement: &str) -> Result<()> {
    let function = |name: &str, statement: &str| {
        format!("__attribute__((noinline)) int {name}(int x) {{\n{statement}\nreturn \"{name}\"[x] + tiny(x);\n}}\n")
    };
    let functions = [function("first", statement), function("second", ""), function("third", "")].concat();
    let source = format!("int tiny(int);\n{functions}int tiny(int x) {{\nreturn 3 * x;\n}}\n");
    shop.compile("parts", &source, "-O2 -g -flto=thin")
}

fn workshop() -> Result<Workshop> {
    let shop = Workshop::new()?;
    shop.compile("main", MAIN, "-O2 -g -flto=thin")?;
    shop.compile("apart", "int apart(void) { return 1; }", "-O2 -flto=thin")?;
    compile_parts(&shop, "")?;
    Ok(shop)
}

const LINK: &str = "main.o parts.o apart.o --lto-backend=native --print-stats";

/// Gives the numbers of cached modules, optimised functions and compiled functions.
fn relink(shop: &Workshop, arguments: &str) -> Result<[u32; 3]> {
    let products = || ["a.out", "a.out.lto/0.{arch}.thinlto.o", "a.out.lto/1.{arch}.thinlto.o"].map(|it| shop.fill(it));
    shop.linker(LINK).succeed()?;
    let expected = products().map(|name| shop.read(&name).unwrap());
    let printed = text(&shop.linker(&format!("{LINK} {arguments}")).succeed()?.stderr);
    assert!(products().map(|name| shop.read(&name).unwrap()) == expected, "the cache has changed the output");
    assert!(!printed.contains("warning"), "{printed}");
    let figure = |label| printed.lines().find_map(|line| line.strip_prefix(label)?.parse().ok()).unwrap();
    Ok(["cached modules: ", "optimised functions: ", "compiled functions: "].map(figure))
}

fn entries(shop: &Workshop) -> Result<Vec<String>> {
    Ok(shop.run("find cache -name 'thinweld-*.*' -type f")?.split_whitespace().map(String::from).collect())
}

#[test]
fn only_the_edited_function_is_compiled_again_wherever_the_cache_has_moved() -> Result<()> {
    let shop = workshop()?;
    assert_eq!(relink(&shop, "-cache_path_lto cache")?, [0, 5, 5]);
    assert_eq!(shop.execute("a.out")?, "322");

    let other = Workshop::new()?;
    other.run(&shop.fill("cp -r {here}/cache {here}/main.o {here}/parts.o {here}/apart.o ."))?;
    assert_eq!(relink(&other, "-cache_path_lto {here}/cache")?, [3, 0, 0]);

    compile_parts(&shop, "\n\nx += \"\\1\\1\\1\"[x];\n")?;
    assert_eq!(relink(&shop, "-cache_path_lto cache")?, [1, 1, 1]);
    assert_eq!(shop.execute("a.out")?, "334");
    assert_eq!(relink(&shop, "-cache_path_lto cache")?, [3, 0, 0]);
    Ok(())
}

#[test]
fn a_damaged_entry_is_made_again_and_a_useless_folder_does_no_harm() -> Result<()> {
    let shop = workshop()?;
    relink(&shop, "-cache_path_lto cache")?;
    let damages: [fn(&mut Vec<u8>); 3] = [|bytes| bytes[40] ^= 1, |bytes| bytes.truncate(bytes.len() / 2), Vec::clear];
    for damage in damages {
        for entry in entries(&shop)? {
            let mut bytes = shop.read(&entry)?;
            damage(&mut bytes);
            shop.write(&entry, bytes)?;
        }
        assert_eq!(relink(&shop, "-cache_path_lto cache")?, [0, 5, 5]);
    }
    assert_eq!(relink(&shop, "-cache_path_lto cache")?, [3, 0, 0]);
    assert_eq!(relink(&shop, "-cache_path_lto main.c/cache")?, [0, 5, 5]);
    Ok(())
}

#[test]
fn links_at_the_same_time_share_the_folder() -> Result<()> {
    let shop = workshop()?;
    shop.linker("main.o parts.o -S").succeed()?;
    let start = |number: usize| {
        fs::create_dir(shop.path(&number.to_string()))?;
        shop.linker(&format!("main.o parts.o -S -cache_path_lto cache -prune_interval_lto 0 -o {number}/a.out")).spawn()
    };
    for (number, mut link) in (0..6).map(start).collect::<Result<Vec<_>, _>>()?.into_iter().enumerate() {
        assert!(link.wait()?.success());
        assert!(shop.read(&format!("{number}/a.out"))? == shop.read("a.out")?);
    }
    assert_eq!(fs::read_dir(shop.path("cache"))?.count(), 5);
    Ok(())
}

#[test]
fn pruning_removes_only_entries_of_ours_that_the_link_did_not_use() -> Result<()> {
    let shop = workshop()?;
    let link = |arguments: &str| {
        shop.linker(&format!("{LINK} -cache_path_lto cache {arguments}")).succeed()?;
        anyhow::Ok(entries(&shop)?.len())
    };
    let age = |name: &str| File::open(shop.path(name))?.set_modified(SystemTime::now() - Duration::from_secs(7200));
    let one_link = link("--lto-O1")?;
    let (foreign, abandoned) =
        (["cache/llvmcache-0123", "cache/thinweld-notes"], "cache/thinweld-unfinished-0123456789ab");
    foreign.iter().chain([&abandoned]).try_for_each(|name| shop.write(name, "text"))?;
    foreign.into_iter().chain([abandoned]).chain(entries(&shop)?.iter().map(String::as_str)).try_for_each(age)?;

    assert_eq!(link("-prune_after_lto 3600")?, 2 * one_link, "it is too soon");
    age("cache/thinweld.timestamp")?;
    assert_eq!(link("-prune_after_lto 3600 -prune_interval_lto -1")?, 2 * one_link);
    assert_eq!(link("-prune_after_lto 3600")?, one_link);
    assert_eq!(link("--lto-O3 -prune_interval_lto 0 -max_relative_cache_size_lto 90")?, 2 * one_link);
    assert_eq!(link("--thinlto-cache-policy=prune_interval=0s:cache_size_files=7")?, 7);
    assert_eq!(link("--thinlto-cache-policy=prune_interval=0s:cache_size_bytes=1")?, one_link);
    assert_eq!(relink(&shop, "-cache_path_lto cache")?, [3, 0, 0]);
    assert!(foreign.iter().all(|name| shop.path(name).exists()) && !shop.path(abandoned).exists());

    let refused = shop.linker("main.o --thinlto-cache-policy=prune_after=1d").capture()?;
    assert_has(&text(&refused.stderr), "prune_after takes a time such as");
    Ok(())
}

#[test]
fn a_folder_for_objects_replaces_no_file_but_an_empty_one_or_our_own() -> Result<()> {
    let shop = workshop()?;
    shop.compile("whole", crate::HELLO, "-flto=full")?;
    shop.compile("native", crate::HELLO, "")?;
    shop.linker("whole.o -object_path_lto own").succeed()?;
    shop.write("empty", "")?;
    for (name, is_replaced) in [("own", true), ("empty", true), ("native.o", false), ("main.c", false)] {
        let link = shop.linker(&format!("{LINK} -object_path_lto {name}")).capture()?;
        assert_eq!((link.status.success(), shop.path(name).is_dir()), (is_replaced, is_replaced), "{link:?}");
    }
    Ok(())
}

#[test]
fn a_module_stays_cached_if_an_edit_spares_what_it_has_inlined() -> Result<()> {
    let shop = workshop()?;
    shop.compile("main", MAIN, "-O2 -flto=thin")?;
    let link = || anyhow::Ok(text(&shop.linker(&format!("{LINK} -cache_path_lto cache")).succeed()?.stderr));
    link()?;
    compile_parts(&shop, "x++;")?;
    assert_has(&link()?, "cached modules: 2\n");
    assert_eq!(shop.execute("a.out")?, "334");

    shop.compile("parts", &text(&shop.read("parts.c")?).replace("3 * x", "5 * x"), "-O2 -g -flto=thin")?;
    assert_has(&link()?, "cached modules: 1\n");
    assert_eq!(shop.execute("a.out")?, "344");
    Ok(())
}

#[test]
fn a_new_subclass_elsewhere_undoes_a_cached_devirtualised_call() -> Result<()> {
    const BASE: &str = "struct Shape { virtual int sides() const; }; Shape *make();";
    let shop = Workshop::new()?;
    let compile = |name: &str, source: &str| {
        let flags = "-O2 -flto=thin -fno-rtti -fwhole-program-vtables -fvisibility=hidden";
        shop.write(&format!("{name}.cpp"), format!("{BASE}\n{source}"))?;
        shop.clang(&format!("-c {name}.cpp {flags}"))
    };
    compile("main", "extern \"C\" int printf(const char *, ...); int main() { printf(\"%d\", make()->sides()); }")?;
    compile("shape", "int Shape::sides() const { return 1; }")?;
    let makers = [
        ("[[gnu::noinline]] Shape *make() { static Shape only; return &only; }", "1"),
        (
            "struct Square : Shape { int sides() const override { return 4; } };
            [[gnu::noinline]] Shape *make() { static Square only; return &only; }",
            "4",
        ),
    ];
    for (source, sides) in makers {
        compile("make", source)?;
        shop.linker("main.o shape.o make.o --lto-backend=native -cache_path_lto cache").succeed()?;
        assert_eq!(shop.execute("a.out")?, sides);
    }
    Ok(())
}
