//! What `dsymutil`, `llvm-symbolizer` and lldb make of debug information that has been through LTO.
//!
//! The program in `debugged` writes a core file at each of its stops. An unoptimised native build says what they should show.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text};

use crate::{HELLO, Workshop, assert_has};

const SOURCES: [&str; 4] = ["main.c", "parts.c", "classes.cpp", "objects.m"];
const OBJECTS: &str = "main.o parts.o classes.o objects.o ../stop.o -lc++ -framework Foundation --lto-backend=native";

impl Workshop {
    fn with_debugged_program() -> Result<Self> {
        let shop = Workshop::new()?;
        Command::new("cp").arg("-R").arg(repository("tests/drop_in/debugged/.")).arg(shop.path("")).succeed()?;
        shop.clang("-O1 -c stop.c")?;
        Ok(shop)
    }

    /// Makes `FOLDER/program`.
    fn build(&self, folder: &str, clang: &str, flags: &str) -> Result<()> {
        std::fs::create_dir(self.path(folder))?;
        let common = "--target={triple} -isysroot {sdk} -fobjc-arc -mno-red-zone -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls -w";
        for source in SOURCES {
            self.command(&format!("{clang} {common} {flags} -c ../{source}"))
                .current_dir(self.path(folder))
                .succeed()?;
        }
        self.linker(&format!("{OBJECTS} -o program")).current_dir(self.path(folder)).succeed().map(drop)
    }

    /// It then takes the place of the compiled objects, from which lldb could read too.
    fn make_dsym(&self, program: &str) -> Result<()> {
        let output = self.command(&format!("dsymutil {program}")).succeed()?;
        assert_eq!(text(&output.stderr) + &text(&output.stdout), "");
        let report = self.run(&format!("timeout 60 llvm-dwarfdump --verify {program}.dSYM"))?;
        assert!(!report.contains("warning"), "{report}");
        self.run(&format!("rm -rf {program}.lto")).map(drop)
    }

    /// Runs the program, and gives the functions and lines of each stop's stack.
    fn backtraces(&self, folder: &str) -> Result<Vec<String>> {
        self.make_dsym(&format!("{folder}/program"))?;
        Command::new(self.architecture.runner()).arg("program").current_dir(self.path(folder)).succeed()?;
        let stops = text(&self.read(&format!("{folder}/stops"))?);
        let addresses = stops.lines().flat_map(|line| line.split(' ').skip(1)).collect::<Vec<_>>().join(" ");
        let symbolize = format!(
            "llvm-symbolizer --basenames --functions=short --output-style=GNU --obj={folder}/program {addresses}"
        );
        let frames = self.command(&symbolize).read()?;
        Ok(frames.lines().map(|line| line.split(" (discriminator").next().unwrap_or(line).to_owned()).collect())
    }

    /// Each frame's line and each variable's value.
    fn seen_by_lldb(&self, folder: &str) -> Result<BTreeMap<String, String>> {
        self.run(&format!(
            "lldb -x -b -o 'command script import show_cores.py' -o 'script show_cores.show(\"{folder}\")'"
        ))?;
        let seen = text(&self.read(&format!("{folder}/seen"))?);
        Ok(seen
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(key, value)| (key.into(), value.into()))
            .collect())
    }

    fn code(&self, program: &str) -> Result<String> {
        self.run(&format!("llvm-objdump --macho --no-leading-headers -s --section=__text {program}"))
    }
}

#[test]
fn frames_and_variables_are_those_of_the_running_program() -> Result<()> {
    let shop = Workshop::with_debugged_program()?;
    shop.build("plain", "clang", "-g -O0")?;
    let (frames, expected) = (shop.backtraces("plain")?, shop.seen_by_lldb("plain")?);
    assert!(frames.len() > 200 && expected.len() > 900, "{} lines and {} values", frames.len(), expected.len());
    // The least share of the values that must be known, in percent.
    for (folder, clang, flags, least) in [
        ("records", "clang", "-g -O2 -flto=thin", 75),
        ("version5", "clang-19", "-gdwarf-5 -Os -flto", 75),
        ("intrinsics", "clang-15", "-g -O2 -flto=thin", 75),
        ("unoptimised", "clang-16", "-g -O0 -flto=thin", 90),
    ] {
        shop.build(folder, clang, flags)?;
        assert_eq!(shop.backtraces(folder)?, frames, "{folder}");
        let seen = shop.seen_by_lldb(folder)?;
        let wrong = seen.iter().filter(|(key, value)| expected.get(*key).is_some_and(|right| right != *value));
        let wrong: String = wrong.map(|(key, value)| format!("{key} is {value}, not {}\n", expected[key])).collect();
        assert!(wrong.is_empty(), "in {folder}:\n{wrong}");
        let known = expected.keys().filter(|key| seen.contains_key(*key)).count();
        println!("{folder}: {known} of {} values", expected.len());
        assert!(100 * known >= least * expected.len(), "{folder} shows {known} of {} values", expected.len());
    }
    Ok(())
}

#[test]
fn lldb_finds_breakpoints_and_types() -> Result<()> {
    let shop = Workshop::with_debugged_program()?;
    shop.build("full", "clang", "-g -O2 -flto=thin")?;
    shop.make_dsym("full/program")?;

    for (command, answer) in [
        ("b clamped", "2 locations"),
        ("b parts.c:14", "consume + "),
        ("b scaled", "2 locations"),
        ("b -[Counter add:times:]", "at objects.m:11"),
        ("type lookup flags", "struct flags { unsigned int low : 3; int middle : 9; bool is_set; }"),
        ("type lookup shapes::Kind", "enum class Kind { Square, Round }"),
        (
            "image lookup -t \"shapes::Series<long, 3>\"",
            "Series<long, 3> : virtual public shapes::Shape { static const int length; long values[3];",
        ),
        ("image lookup -t Counter", "@property(nonatomic, readwrite, getter = next, setter = setNext:) Counter *next;"),
        ("target variable total limit", "(int) total = 3 (const short) limit = -12"),
    ] {
        assert_has(&shop.run(&format!("lldb -x -b full/program -o 'target symbols add full/program.dSYM/Contents/Resources/DWARF/program' -o '{command}'"))?, answer);
    }
    assert_has(&shop.run("llvm-dwarfdump -n per_thread full/program.dSYM")?, "DW_OP_form_tls_address");
    Ok(())
}

#[test]
fn debug_information_changes_no_code_and_line_tables_stay_small() -> Result<()> {
    let shop = Workshop::with_debugged_program()?;
    for (folder, flag) in [("none", ""), ("lines", "-gline-tables-only"), ("full", "-g")] {
        shop.build(folder, "clang", &format!("{flag} -O2 -flto=thin"))?;
        assert!(shop.code(&format!("{folder}/program"))? == shop.code("none/program")?, "{flag} changes the code");
    }
    assert!(!shop.path("none/program.lto").exists());
    assert_eq!(shop.backtraces("lines")?, shop.backtraces("full")?);
    let entries = shop.run("llvm-dwarfdump --debug-info lines/program.dSYM")?;
    assert!(!entries.contains("_type") && !entries.contains("DW_TAG_variable") && !entries.contains("call_site"));
    Ok(())
}

#[test]
fn a_distributed_back_end_writes_the_same_object() -> Result<()> {
    let shop = Workshop::with_debugged_program()?;
    shop.build("full", "clang", "-g -O2 -flto=thin")?;
    shop.linker(&format!("{OBJECTS} --thinlto-index-only")).current_dir(shop.path("full")).succeed()?;
    for (index, name) in ["main", "parts", "classes", "objects"].into_iter().enumerate() {
        let backend = format!("thinweld-lto backend {name}.o --index {name}.o.thinlto.bc -o native.o");
        shop.command(&backend).current_dir(shop.path("full")).succeed()?;
        assert!(
            shop.read("full/native.o")?
                == shop.read(&shop.fill(&format!("full/program.lto/{index}.{{arch}}.thinlto.o")))?,
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn compiled_objects_are_kept_where_the_debug_map_says() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, "-g -flto=thin")?;
    shop.compile("other", "int other(void) { return 1; }", "-g -flto=thin")?;
    let map = |arguments: &str, output: &str| {
        assert_eq!(text(&shop.linker(&format!("hello.o {arguments} -o {output}")).succeed()?.stderr), "");
        shop.run(&format!("llvm-nm -ap {output}"))
    };
    let first = shop.fill("0.{arch}.thinlto.o");
    assert!(!map("-S", "stripped")?.contains("OSO") && !shop.path("stripped.lto").exists());
    assert_has(&map("-object_path_lto given -oso_prefix .", "asked")?, &format!("OSO given/{first}"));
    assert!(!shop.path("asked.lto").exists());
    for backend in ["native", "clang"] {
        assert_has(&map(&format!("--lto-backend={backend}"), "a")?, &shop.fill(&format!("OSO {{here}}/a.lto/{first}")));
        shop.make_dsym("a")?;
        assert_has(&shop.run("llvm-dwarfdump a.dSYM")?, "DW_AT_name (\"main\")");
    }

    // Only our own files are replaced or removed, and never through a link.
    map("other.o", "a")?;
    shop.write("a.lto/notes", "mine")?;
    shop.run(&format!("ln -sf notes a.lto/{first}"))?;
    map("", "a")?;
    assert_eq!((shop.run("ls a.lto")?, shop.read("a.lto/notes")?), (format!("{first} notes"), b"mine".to_vec()));
    shop.run("ln -s bin linked.lto")?;
    assert_has(&text(&shop.linker("hello.o -o linked").succeed()?.stderr), "linked.lto is not a folder");
    assert!(!shop.path("bin").join(&first).exists());

    shop.run("mkfifo pipe")?;
    let mut reader = shop.command("cp pipe copy").spawn()?;
    shop.linker("hello.o -o pipe").succeed()?;
    assert!(reader.wait()?.success() && !shop.path("pipe.lto").exists());

    let outputs = ["App.app/Contents/MacOS/App", "App.app/Contents/Frameworks/Kit.framework/App"];
    for output in outputs {
        shop.write(output, "")?;
        assert_has(&map("", output)?, &format!("OSO {}/App.lto/0.", shop.path("").canonicalize()?.display()));
    }
    assert_eq!((shop.run("find App.app -name *.lto")?, shop.run("ls App.lto")?.split(' ').count()), (String::new(), 2));
    Ok(())
}

#[test]
fn a_module_that_falls_back_to_clang_keeps_its_debug_information() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, "-g -flto=thin")?;
    shop.compile("odd", "__attribute__((preserve_none)) int odd(int a) { return a; }", "-g -flto=thin")?;
    assert_has(&text(&shop.linker("hello.o odd.o -export_dynamic").succeed()?.stderr), "clang compiled this module");
    shop.make_dsym("a.out")?;
    let entries = shop.run("llvm-dwarfdump a.out.dSYM")?;
    ["DW_AT_name (\"main\")", "DW_AT_name (\"odd\")"].into_iter().for_each(|name| assert_has(&entries, name));
    Ok(())
}
