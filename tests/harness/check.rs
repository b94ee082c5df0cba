//! Carries out the directives of a case in one mode.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};
use thinweld_tests::process::{CommandExt, text, time_limited};
use thinweld_tests::toolchain::llvm_tool;

use crate::Setting;
use crate::build::compile_sources;
use crate::case::{Case, Directive, Expectation, OutputKind};
use crate::mode::Mode;

const EXECUTABLE: &str = "program";

struct Run<'a> {
    case: &'a Case,
    mode: &'a Mode,
    setting: &'a Setting,
    folder: &'a Path,
    directives: Vec<&'a Directive>,
}

/// Builds and checks in `folder`, which is left behind on failure.
pub fn run(case: &Case, mode: &Mode, setting: &Setting, folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    compile_sources(case, mode, setting, folder)?;
    let run = Run { case, mode, setting, folder, directives: case.directives(mode, setting) };

    // Each link with what is expected of it. Expectations before any link are of an implied one at the end.
    let mut steps: Vec<(&Directive, Vec<&Expectation>)> = Vec::new();
    let mut leading = Vec::new();
    for &directive in &run.directives {
        match directive {
            Directive::Tool(_) | Directive::Link(..) => steps.push((directive, Vec::new())),
            Directive::Expect(expectation) => {
                let latest = steps.iter_mut().rfind(|(step, _)| matches!(step, Directive::Link(..)));
                latest.map_or(&mut leading, |(_, expectations)| expectations).push(expectation);
            }
            _ => {}
        }
    }
    let implied = Directive::Link(OutputKind::Executable, Vec::new());
    if !steps.iter().any(|(step, _)| matches!(step, Directive::Link(..))) {
        steps.push((&implied, leading));
    } else {
        ensure!(leading.is_empty(), "an expectation must follow the link that it is about");
    }

    for (step, expectations) in steps {
        match step {
            Directive::Link(kind, arguments) => run.link_and_check(*kind, arguments, &expectations)?,
            Directive::Tool(words) => drop(run.tool(words)?.succeed()?),
            _ => {}
        }
    }
    Ok(fs::remove_dir_all(folder)?)
}

impl Run<'_> {
    fn tool(&self, words: &[impl AsRef<str>]) -> Result<Command> {
        let (name, arguments) = words.split_first().context("expected the name of a tool")?;
        let mut command = Command::new(llvm_tool(name.as_ref()));
        command.current_dir(self.folder).args(arguments.iter().map(AsRef::as_ref));
        Ok(command)
    }

    /// The objects that no directive names, which go into every executable.
    fn unclaimed_objects(&self) -> impl Iterator<Item = String> {
        self.case.parts.iter().filter_map(|part| part.object()).filter(|object| {
            !self.directives.iter().any(|directive| match directive {
                Directive::Tool(words) | Directive::Link(_, words) => words.contains(object),
                _ => false,
            })
        })
    }

    fn linker(&self, kind: OutputKind, output: &str, arguments: &[String]) -> Command {
        let mut command = self.setting.linker.checked_command(self.setting.architecture);
        command.current_dir(self.folder).args(["-o", output]);
        let has_defaults = !self.directives.iter().any(|directive| matches!(directive, Directive::NoDefaults));
        if has_defaults {
            command.args(self.mode.link_flags);
        }
        match kind {
            OutputKind::Executable => {
                command.args(has_defaults.then(|| self.unclaimed_objects()).into_iter().flatten())
            }
            OutputKind::Dylib => command.args(["-dylib", "-install_name", &format!("@executable_path/{output}")]),
            OutputKind::Bundle => command.arg("-bundle"),
            OutputKind::Object => command.arg("-r"),
        };
        command.args(arguments);
        if has_defaults {
            let uses =
                |extensions: [&str; 2]| self.case.parts.iter().any(|part| extensions.contains(&part.extension()));
            if uses(["m", "mm"]) {
                command.args(["-lobjc", "-framework", "Foundation"]);
            }
            command.args(uses(["cpp", "mm"]).then_some("-lc++")).arg("-lSystem");
        }
        command
    }

    fn link_and_check(&self, kind: OutputKind, words: &[String], expectations: &[&Expectation]) -> Result<()> {
        let (output, arguments) = match (kind, words) {
            (OutputKind::Executable, _) => (EXECUTABLE, words),
            (_, [name, arguments @ ..]) => (name.as_str(), arguments),
            (_, []) => bail!("expected the name of the output"),
        };
        let contents = || fs::read(self.folder.join(output)).ok();
        let previous = contents();
        let mut linker = self.linker(kind, output, arguments);
        let link = linker.arg("--threads=1").capture()?;
        let report = || format!("{linker:?}\nended with {}\n{}", link.status, text(&link.stderr));

        let must_fail = expectations.iter().any(|expectation| matches!(expectation, Expectation::Error(_)));
        ensure!(link.status.code() == Some(must_fail.into()), "{}", report());
        for expectation in expectations {
            if let Expectation::Error(message) | Expectation::Warning(message) = expectation {
                ensure!(text(&link.stderr).contains(message), "expected the message `{message}` from {}", report());
            }
        }
        if self.setting.linker.is_thinweld() {
            if must_fail {
                ensure!(contents() == previous, "the failed link changed its output");
            } else {
                let serial = contents();
                self.linker(kind, output, arguments).arg(self.mode.second_link_flag()).succeed()?;
                ensure!(contents() == serial, "the output differs with {}", self.mode.second_link_flag());
            }
        }
        if must_fail {
            return Ok(());
        }
        self.inspect(output, &link.stdout, expectations)?;
        let runs = !expectations.iter().any(|expectation| matches!(expectation, Expectation::NoRun));
        if kind == OutputKind::Executable && runs { self.execute(expectations) } else { Ok(()) }
    }

    fn inspect(&self, output: &str, printed: &[u8], expectations: &[&Expectation]) -> Result<()> {
        let mut symbols = None;
        let mut listing = None;
        let squeeze = |text: String| (text.split_whitespace().collect::<Vec<_>>().join(" "), text);
        for expectation in expectations {
            match expectation {
                Expectation::Symbol(wanted) | Expectation::NoSymbol(wanted) => {
                    if symbols.is_none() {
                        symbols = Some(self.tool(&["llvm-nm", output])?.read()?);
                    }
                    let symbols = symbols.as_deref().unwrap_or_default();
                    // Promotion adds a suffix to a local's name.
                    let names = symbols.lines().map(|line| line.split(".llvm.").next().unwrap_or(line));
                    let is_present = names.into_iter().any(|line| line.ends_with(&format!(" {wanted}")));
                    let should_be = matches!(expectation, Expectation::Symbol(_));
                    let fault = if should_be { "missing from" } else { "unwanted in" };
                    ensure!(is_present == should_be, "`{wanted}` is {fault}\n{symbols}");
                }
                Expectation::Inspect(words) => listing = Some(squeeze(self.tool(words)?.arg(output).read()?)),
                Expectation::Read(name) if name == "-" => listing = Some(squeeze(text(printed))),
                Expectation::Read(name) => listing = Some(squeeze(text(&fs::read(self.folder.join(name))?))),
                Expectation::Contains(wanted) | Expectation::Lacks(wanted) => {
                    let (squeezed, printed) = listing.as_ref().context("`inspect` must come first")?;
                    let should_be = matches!(expectation, Expectation::Contains(_));
                    let fault = if should_be { "missing from" } else { "unwanted in" };
                    ensure!(squeezed.contains(wanted) == should_be, "`{wanted}` is {fault}\n{printed}");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn execute(&self, expectations: &[&Expectation]) -> Result<()> {
        let mut command = time_limited(60.0, self.setting.architecture.runner());
        command.current_dir(self.folder).arg(EXECUTABLE);
        let (mut expected_stdout, mut expected_exit, mut messages, mut counts) = (String::new(), 0, vec![], vec![]);
        for expectation in expectations {
            match expectation {
                Expectation::Arguments(arguments) => drop(command.args(arguments)),
                Expectation::Stdout(line) => expected_stdout.extend([line, "\n"]),
                Expectation::Stderr(message) => messages.push(message),
                Expectation::Exit(status) => expected_exit = *status,
                Expectation::Arc(words) => counts.extend(words.split_whitespace()),
                _ => {}
            }
        }
        if !counts.is_empty() {
            command.env("THINWELD_ARC_REPORT", "1");
        }
        let Output { status, stdout, stderr } = command.capture()?;
        let (stdout, stderr) = (text(&stdout), text(&stderr));
        let exit = status.code().or(status.signal().map(|signal| 128 + signal));
        ensure!(exit == Some(expected_exit), "the program ended with {status}\n{stdout}{stderr}");
        ensure!(stdout == expected_stdout, "the program printed\n{stdout}instead of\n{expected_stdout}");
        for message in messages {
            ensure!(stderr.contains(message), "expected `{message}` on standard error, which has\n{stderr}");
        }
        let report = stderr.lines().find_map(|line| line.strip_prefix("arc: ")).unwrap_or("nothing");
        for count in counts {
            ensure!(report.split(' ').any(|word| word == count), "expected {count}, but libobjc counted {report}");
        }
        let arguments = command.get_args().filter_map(|word| word.to_str()).skip_while(|&word| word != EXECUTABLE);
        crate::export::keep(self.folder, &Vec::from_iter(arguments.skip(1)), &stdout, expected_exit)
    }
}
