//! Progress, colour, statistics and traces.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::Value;
use thinweld_tests::process::{CommandExt, text};

use crate::{HELLO, Workshop, assert_has, refusal};

/// All that the linker writes to its terminal becomes the command's standard output.
fn on_terminal(shop: &Workshop, arguments: &str) -> Result<Command> {
    let linker = shop.linker(arguments);
    let line = shlex::try_join(["thinweld"].into_iter().chain(linker.get_args().filter_map(|word| word.to_str())))?;
    let mut command = shop.command("script --quiet --return /dev/null --command");
    command.arg(line).env("TERM", "xterm").env("SHELL", "/bin/sh");
    command.env_remove("NO_COLOR").env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
    Ok(command)
}

#[test]
fn a_long_link_shows_its_progress_on_a_terminal_and_nowhere_else() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("hello", HELLO, "-flto=thin")?;
    shop.compile("ballast", "const char ballast[4 << 20] = {1};", "")?;
    shop.compile("empty", "", "")?;

    // Each link waits for its last object, and the one on the terminal starts last.
    shop.run("mkfifo first.o second.o")?;
    let gate = |name: &str| File::options().write(true).open(shop.path(name));
    let piped = shop.linker("--threads=1 hello.o ballast.o first.o -o piped").stderr(Stdio::piped()).spawn()?;
    let first = gate("first.o")?;
    let mut shown = on_terminal(&shop, "--threads=1 hello.o ballast.o second.o")?;
    let mut shown = shown.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let second = gate("second.o")?;
    let (mut terminal, mut screen) = (shown.stdout.take().unwrap(), vec![0]);
    terminal.read_exact(&mut screen)?;
    for mut gate in [first, second] {
        gate.write_all(&shop.read("empty.o")?)?;
    }
    terminal.read_to_end(&mut screen)?;
    assert!(shown.wait()?.success());

    let screen = text(&screen);
    assert!(screen.contains("thinweld: ") && !screen.contains("thinweld: 0."), "{screen:?}");
    assert_has(&screen, " load");
    assert_has(&screen, " back ends [");
    assert!(screen.ends_with("\r\x1b[2K") && !screen.contains('\n'), "the bar stays: {screen:?}");
    assert_eq!(text(&piped.wait_with_output()?.stderr), "");
    assert_eq!(shop.execute("a.out")?, "hello");
    Ok(())
}

#[test]
fn colour_follows_the_options_then_the_environment_then_the_terminal() -> Result<()> {
    const RED: &str = "thinweld: \x1b[1m\x1b[31merror:\x1b[0m cannot read absent.o";
    const PLAIN: &str = "thinweld: error: cannot read absent.o";
    let shop = Workshop::new()?;
    for (option, no_colour, expected) in [
        ("", "", RED),
        ("", "1", PLAIN),
        ("--color-diagnostics", "1", RED),
        ("--color-diagnostics=auto", "1", PLAIN),
        ("--color-diagnostics=never", "", PLAIN),
        ("--color-diagnostics --no-color-diagnostics", "", PLAIN),
    ] {
        let link = on_terminal(&shop, &format!("absent.o {option}"))?.env("NO_COLOR", no_colour).capture()?;
        assert_has(&text(&link.stdout), expected);
    }
    assert_has(&refusal(shop.linker("absent.o"))?, PLAIN);
    assert_has(&refusal(shop.linker("absent.o --color-diagnostics=always"))?, RED);
    Ok(())
}

#[test]
fn statistics_have_a_row_for_each_phase_and_count_the_hits() -> Result<()> {
    let shop = Workshop::new()?;
    let link = |value: u32, options: &str| {
        let parts = "__attribute__((noinline)) int same(int x) { return 3 * x; }";
        shop.compile(
            "main",
            &format!("{parts} int main(int x, char **) {{ return same(x) + {value}; }}"),
            "-w -O1 -flto=thin",
        )?;
        anyhow::Ok(text(
            &shop.linker(&format!("main.o --print-stats -cache_path_lto cache {options}")).succeed()?.stderr,
        ))
    };
    for (value, options) in [(1, ""), (2, "--thinlto-jobs=2")] {
        let printed = link(value, options)?;
        let row = |name: &str| -> Vec<f64> {
            let line = printed.lines().find_map(|line| line.strip_prefix(&format!("{name}  ")));
            line.expect(&printed).split_whitespace().map(|word| word.parse().unwrap()).collect()
        };
        let chain = [row("link"), row("  LTO"), row("    back ends")];
        for (outer, inner) in chain.iter().zip(&chain[1..]) {
            assert!(outer.len() == 3 && outer.iter().zip(inner).all(|(outer, inner)| outer >= inner), "{printed}");
        }
        assert!(row("  load")[2] > 0.0 && row("  write file")[2] > 0.0 && chain[0][1] > 0.0, "{printed}");
    }
    let counts = "compiled modules: 1\ncached optimisations: 1\noptimised functions: 1\ncached functions: 1\n";
    assert_has(&link(3, "")?, counts);
    Ok(())
}

/// Perfetto takes a JSON array of events whose beginnings and ends nest perfectly on each thread. It counts thread 0
/// as the one with the number of the process.
#[test]
fn a_trace_nests_on_each_thread_even_if_the_link_fails() -> Result<()> {
    let shop = Workshop::new()?;
    shop.compile("he\"l\\lo", HELLO, "-flto=thin")?;
    for options in ["", "-u _absent"] {
        shop.linker(&format!("'he\"l\\lo.o' --time-trace --threads=3 {options}")).capture()?;
        let events: Vec<Value> = serde_json::from_slice(&shop.read("a.out.time-trace")?)?;
        let mut threads: HashMap<Option<u64>, (f64, Vec<&Value>)> = HashMap::new();
        for event in events.iter().filter(|event| event["ph"] != "M") {
            let (time, open) =
                threads.entry(event["tid"].as_u64().filter(|&it| it != 0).or(event["pid"].as_u64())).or_default();
            assert!(std::mem::replace(time, event["ts"].as_f64().unwrap()) <= *time && event["pid"].is_u64());
            match event["ph"].as_str() {
                Some("B") => open.push(&event["name"]),
                phase => assert_eq!((phase, open.pop()), (Some("E"), Some(&event["name"]))),
            }
        }
        assert!(events.iter().filter(|event| event["name"] == "link").all(|event| event["tid"] == event["pid"]));
        assert!(threads.values().all(|(_, open)| open.is_empty()));
        for name in ["read summary", "generate code"] {
            assert!(events.iter().any(|event| event["name"] == name && event["args"]["module"] == "he\"l\\lo.o"));
        }
        std::fs::remove_file(shop.path("a.out.time-trace"))?;
    }
    Ok(())
}
