//! thinweld among the tools that call it and those that read its output.

mod apple_tools;
mod build_tools;
mod cache;
mod debugging;
mod explaining;
mod faults;
mod files;
mod limits;
mod observing;
mod platforms;
mod producers;
mod rust;
mod xcode;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use thinweld_tests::cache::repository;
use thinweld_tests::process::{CommandExt, text};
use thinweld_tests::toolchain::{Architecture, llvm_tool};

const HELLO: &str = "int puts(const char *);\nint main(void) { puts(\"hello\"); }\n";

/// A folder to build in, with thinweld installed as a user would have it.
struct Workshop {
    folder: TempDir,
    architecture: Architecture,
}

impl Workshop {
    fn new() -> Result<Self> {
        let linker = std::env::var_os("THINWELD_LINKER").context("these tests need set-up: run `cargo xtask test`")?;
        let shop = Self { folder: tempfile::tempdir()?, architecture: Architecture::from_environment()? };
        Command::new(&linker).arg("--install-links").arg(shop.path("bin")).succeed()?;
        for name in ["thinweld", "thinweld-lto"] {
            std::os::unix::fs::symlink(repository(&linker).with_file_name(name), shop.path("bin").join(name))?;
        }
        Ok(shop)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        fs::create_dir_all(self.path(name).with_file_name(""))?;
        Ok(fs::write(self.path(name), contents)?)
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.path(name)).with_context(|| format!("cannot read {name}"))
    }

    /// A command line, quoted as in a shell. `{sdk}`, `{arch}`, `{triple}` and `{here}` are filled in.
    fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).expect("the quotes are balanced");
        let mut words = words.iter().map(|word| self.fill(word));
        let mut command = Command::new(words.next().expect("there is a program"));
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = [self.path("bin"), llvm_tool("")].into_iter().chain(std::env::split_paths(&inherited));
        command.env("PATH", std::env::join_paths(folders).expect("no folder has a colon"));
        command.current_dir(&self.folder).args(words);
        command
    }

    fn fill(&self, text: &str) -> String {
        (text.replace("{sdk}", &self.architecture.sdk().display().to_string()))
            .replace("{arch}", self.architecture.name())
            .replace("{triple}", &self.architecture.triple())
            .replace("{here}", &self.folder.path().display().to_string())
    }

    /// Gives the standard output of a command that must succeed, with each run of white space made one blank.
    fn run(&self, line: &str) -> Result<String> {
        Ok(self.command(line).read()?.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn clang(&self, arguments: &str) -> Result<String> {
        self.run(&format!("clang --target={{triple}} -isysroot {{sdk}} {arguments}"))
    }

    /// Writes `NAME.c` and makes `NAME.o`.
    fn compile(&self, name: &str, source: &str, flags: &str) -> Result<()> {
        self.write(&format!("{name}.c"), source)?;
        self.clang(&format!("-c '{name}.c' -o '{name}.o' {flags}")).map(drop)
    }

    fn linker(&self, arguments: &str) -> Command {
        let mut command = self.command(&format!("thinweld {arguments}"));
        command.args(self.architecture.link_arguments()).arg("-lSystem");
        command
    }

    /// The linker as the last arguments of another program.
    fn linker_under(&self, wrapper: &str, arguments: &str) -> Command {
        let mut command = self.command(wrapper);
        command.arg("thinweld").args(self.linker(arguments).get_args());
        command
    }

    fn execute(&self, program: &str) -> Result<String> {
        self.run(&format!("'{}' {program}", self.architecture.runner().display()))
    }
}

/// A library that may re-export another, and may export a symbol.
fn text_stub(install_name: &str, reexported: &str, symbol: &str) -> String {
    let targets = "targets: [ {arch}-macos ]";
    format!(
        "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{install_name}'\n\
        reexported-libraries:\n  - {targets}\n    libraries: [ {reexported} ]\n\
        exports:\n  - {targets}\n    symbols: [ {symbol} ]\n...\n"
    )
}

/// Gives the messages of a command that must end with an error of its own.
#[track_caller]
fn refusal(mut command: Command) -> Result<String> {
    let output = command.capture()?;
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    Ok(text(&output.stderr))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is missing from\n{text}");
}
