//! Whatever befalls a link, its output is the old file or the whole new one, and temporary files do not pile up.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use anyhow::Result;
use thinweld_tests::process::{CommandExt, text};

use crate::{HELLO, Workshop, assert_has, refusal};

const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;

/// The tests themselves may be a background job, which ignores Ctrl-C.
const IN_FOREGROUND: &str = "env --default-signal=INT";

/// The link that makes a new `out/program`, which takes several writes.
const LINK: &str = "hello.o ballast.o -o out/program";

fn workshop(flags: &str) -> Result<Workshop> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, flags)?;
    shop.compile("ballast", "__attribute__((used)) const char ballast[1 << 18] = {1};", "")?;
    shop.write("out/program", "old")?;
    Ok(shop)
}

#[track_caller]
fn assert_old_and_tidy(shop: &Workshop) -> Result<()> {
    assert_eq!(text(&shop.read("out/program")?), "old");
    assert_eq!(shop.run("ls -A out")?, "program");
    Ok(())
}

#[track_caller]
fn assert_new_and_tidy(shop: &Workshop) -> Result<()> {
    assert_eq!(shop.execute("out/program")?, "hello");
    assert_eq!(shop.run("ls -A out")?, "program");
    Ok(())
}

/// `injection` says what strace is to do at which system call.
fn disturbed(shop: &Workshop, injection: &str, arguments: &str) -> Command {
    shop.linker_under(&format!("{IN_FOREGROUND} strace -o /dev/null -e inject={injection}"), arguments)
}

/// Starts a link and waits until it has loaded its inputs. It goes on when the pipe is dropped.
fn start_held(shop: &Workshop, arguments: &str) -> Result<(Child, File)> {
    shop.run("sh -c 'test -p gate || mkfifo gate'")?;
    let mut link = shop.linker_under(IN_FOREGROUND, &format!("{arguments} -sectcreate __TEXT __gate gate"));
    let link = link.stderr(Stdio::piped()).spawn()?;
    Ok((link, File::options().write(true).open(shop.path("gate"))?))
}

#[test]
fn what_a_killed_link_leaves_is_removed_by_the_next() -> Result<()> {
    let shop = workshop("")?;
    for call in ["fallocate", "write", "/^rename"] {
        assert_eq!(disturbed(&shop, &format!("{call}:signal=KILL:error=EIO"), LINK).status()?.signal(), Some(SIGKILL));
        assert_eq!(text(&shop.read("out/program")?), "old");
        assert_eq!(fs::read_dir(shop.path("out"))?.count(), 2);
    }
    shop.linker(LINK).succeed()?;
    assert_new_and_tidy(&shop)
}

#[test]
fn so_are_the_jobs_of_a_killed_link() -> Result<()> {
    let shop = workshop("-flto=thin")?;
    let distributor = "--thinlto-distributor=sh --thinlto-distributor-arg=-c '--thinlto-distributor-arg=kill -9 $PPID'";
    for _ in 0..2 {
        assert_eq!(shop.linker(&format!("{LINK} {distributor}")).status()?.signal(), Some(SIGKILL));
        assert_eq!(fs::read_dir(shop.path("out"))?.count(), 2);
    }
    shop.linker(&format!("{LINK} --lto-backend=clang")).succeed()?;
    assert_new_and_tidy(&shop)
}

#[test]
fn ctrl_c_leaves_nothing_behind() -> Result<()> {
    let shop = workshop("")?;
    let (mut link, _gate) = start_held(&shop, LINK)?;
    shop.run(&format!("sh -c 'kill -INT {}'", link.id()))?;
    assert_eq!(link.wait()?.signal(), Some(SIGINT));
    assert_old_and_tidy(&shop)?;

    assert_eq!(disturbed(&shop, "fallocate:signal=INT", LINK).status()?.signal(), Some(SIGINT));
    assert_new_and_tidy(&shop)?;

    shop.linker_under("env --ignore-signal=INT strace -o /dev/null -e inject=fallocate:signal=INT", LINK).succeed()?;
    assert_new_and_tidy(&shop)
}

#[test]
fn a_full_disk_is_an_error_that_names_the_file() -> Result<()> {
    let shop = workshop("")?;
    shop.write("on_small_disk", "echo old > out/program; \"$@\"; status=$?; ls -A out; cat out/program; exit $status")?;
    let wrapper = "bwrap --dev-bind / / --size 4096 --tmpfs {here}/out sh on_small_disk";
    for (arguments, name) in [
        (LINK, "program"),
        ("-r hello.o ballast.o -o out/program", "program"),
        ("hello.o -map out/map", "map"),
        ("hello.o --time-trace=out/trace", "trace"),
        ("hello.o --reproduce=out/link.tar", "link.tar"),
    ] {
        let link = shop.linker_under(wrapper, arguments).capture()?;
        assert_has(&text(&link.stderr), &format!("error: cannot write out/{name}: No space left on device"));
        assert_eq!((link.status.code(), &*text(&link.stdout)), (Some(1), "program\nold\n"));
    }
    // Nor does it matter that a warning cannot be written.
    let full = File::options().write(true).open("/dev/full")?;
    assert!(shop.linker(&format!("{LINK} -v -pagezero_size 100000001")).stderr(full).status()?.success());
    assert_new_and_tidy(&shop)
}

#[test]
fn an_input_that_changes_during_the_link_is_an_error() -> Result<()> {
    let shop = workshop("")?;
    let ballast = shop.read("ballast.o")?;
    let changes: [fn(File) -> std::io::Result<()>; 2] = [|it| it.set_len(100), |it| it.write_all_at(b"new", 5000)];
    for (change, kind) in changes.iter().flat_map(|change| [(change, "-execute"), (change, "-r")]) {
        shop.write("ballast.o", &ballast)?;
        shop.run("touch -t 200101010101 ballast.o")?;
        let (link, gate) = start_held(&shop, &format!("{LINK} {kind}"))?;
        change(File::options().write(true).open(shop.path("ballast.o"))?)?;
        drop(gate);
        let link = link.wait_with_output()?;
        assert_eq!(text(&link.stderr), "thinweld: error: ballast.o: the file changed during the link\n");
        assert_eq!(link.status.code(), Some(1));
        assert_old_and_tidy(&shop)?;
    }
    // A compiler renames its object into place, and the link keeps the one that it opened.
    let (mut link, gate) = start_held(&shop, LINK)?;
    shop.run("mv hello.c ballast.o")?;
    drop(gate);
    assert!(link.wait()?.success());
    assert_new_and_tidy(&shop)
}

#[test]
fn bitcode_that_changes_during_the_link_stays_out_of_the_cache() -> Result<()> {
    let shop = Workshop::new()?;
    let ballast = "const char ballast[1 << 15] = {[0 ... 32767] = 200};";
    shop.compile("hello", &format!("{ballast}\n{HELLO}"), "-flto=thin")?;
    // The link opens this pipe once it has loaded the bitcode, and before it compiles that.
    shop.run("mkfifo late.o")?;
    shop.compile("empty", "", "")?;
    let mut link = shop.linker("--threads=1 hello.o late.o -cache_path_lto cache").stderr(Stdio::null()).spawn()?;
    let mut gate = File::options().write(true).open(shop.path("late.o"))?;
    shop.run("touch -t 200101010101 hello.o")?;
    gate.write_all(&shop.read("empty.o")?)?;
    drop(gate);
    assert_eq!(link.wait()?.code(), Some(1));
    assert_eq!(shop.run("find cache -name '*.object'")?, "");
    Ok(())
}

#[test]
fn a_link_needs_few_file_descriptors() -> Result<()> {
    let shop = workshop("-flto=thin -g")?;
    shop.compile("part", "__attribute__((used)) static const char part[1 << 15] = {1};", "")?;
    shop.write("parts", "part.o\n".repeat(100))?;
    let link = "hello.o -filelist parts -cache_path_lto cache -object_path_lto objects -o out/program --threads=4";
    let failure = refusal(disturbed(&shop, "openat:error=EMFILE -P part.o", &format!("{link} --threads=1")))?;
    assert_has(&failure, "cannot read part.o: Too many open files");
    shop.linker_under("prlimit --nofile=16", link).succeed()?;
    assert_new_and_tidy(&shop)
}

#[test]
fn of_two_links_to_one_path_the_later_wins() -> Result<()> {
    let shop = workshop("")?;
    shop.compile("other", &HELLO.replace("hello", "other"), "")?;
    // The first link stops with its temporary file open.
    let wrapper = "strace -o /dev/null -e inject=fallocate:signal=STOP sh -c 'echo $$ > process; exec \"$@\"' sh";
    let mut first = shop.linker_under(wrapper, LINK).spawn()?;
    let has_space = |entry: std::io::Result<fs::DirEntry>| entry.and_then(|it| it.metadata()).unwrap().len() > 3;
    while !fs::read_dir(shop.path("out"))?.any(has_space) {
        assert!(first.try_wait()?.is_none(), "the link did not stop");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let second = shop.linker("other.o -o out/program").succeed().and_then(|_| shop.execute("out/program"));
    while first.try_wait()?.is_none() {
        shop.command("sh -c 'kill -CONT $(cat process)'").capture()?;
    }
    assert_eq!(second?, "other");
    assert!(first.wait()?.success());
    assert_new_and_tidy(&shop)
}

#[test]
fn a_device_or_an_open_file_is_written_and_not_replaced() -> Result<()> {
    let shop = workshop("-flto=thin -g")?;
    let before = shop.run("ls -A")?;
    for arguments in ["", "-r", "--lto-backend=clang", "-map /dev/null"] {
        assert_eq!(text(&shop.linker(&format!("hello.o -o /dev/null {arguments}")).succeed()?.stderr), "");
    }
    assert!(fs::metadata("/dev/null")?.file_type().is_char_device() && !fs::exists("/dev/null.lto")?);
    assert_eq!(shop.run("ls -A")?, before);
    assert!(shop.linker("hello.o -map /dev/fd/1").stdout(File::create(shop.path("map"))?).status()?.success());
    assert_has(&text(&shop.read("map")?), "_main");
    Ok(())
}

#[test]
fn an_internal_error_names_its_place_and_repeats_from_an_archive() -> Result<()> {
    let shop = workshop("-flto=thin")?;
    let fail = |mut command: Command| {
        command.env("THINWELD_FAIL_IN", "main");
        refusal(command)
    };
    let message = fail(shop.linker(&format!("{LINK} --reproduce=link.tar")))?;
    assert_has(&message, "error: internal error: hello.o: in function `main`: ");
    assert_has(&message, "link again with --reproduce=link.tar");
    assert_old_and_tidy(&shop)?;
    assert_has(&fail(shop.command("thinweld-lto -c hello.o -o native.o"))?, "hello.o: in function `main`: ");

    let elsewhere = Workshop::new()?;
    elsewhere.run(&shop.fill("tar xf {here}/link.tar --strip-components=1"))?;
    drop(shop);
    assert_has(&fail(elsewhere.command("thinweld @response.txt"))?, "hello.o: in function `main`: ");
    elsewhere.run("thinweld @response.txt")?;
    assert_eq!(elsewhere.execute("program")?, "hello");
    Ok(())
}

#[test]
fn an_archive_holds_what_the_link_took_from_its_surroundings() -> Result<()> {
    let shop = workshop("")?;
    shop.write("umbrella.tbd", shop.fill(&crate::text_stub("/umbrella", "{here}/part.dylib", "")))?;
    shop.write("part.tbd", shop.fill(&crate::text_stub("{here}/part.dylib", "", "_puts")))?;
    let mut link = shop.command("thinweld -dylib hello.o umbrella.tbd -o out/program --reproduce=link.tar");
    link.env("MACOSX_DEPLOYMENT_TARGET", "14.1").succeed()?;
    let expected = shop.read("out/program")?;

    let elsewhere = Workshop::new()?;
    elsewhere.run(&shop.fill("tar xf {here}/link.tar --strip-components=1"))?;
    drop(shop);
    elsewhere.run("thinweld @response.txt")?;
    assert!(elsewhere.read("program")? == expected);
    Ok(())
}
