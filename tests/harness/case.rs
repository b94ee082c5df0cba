//! Reads a case: its directives, and the files that it is cut into.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::Setting;
use crate::mode::{Bitcode, Condition, Mode};

pub struct Case {
    pub parts: Vec<Part>,
    directives: Vec<(Condition, Directive)>,
}

/// One file of a case.
#[derive(Default)]
pub struct Part {
    pub name: String,
    pub text: String,
    pub flags: Vec<String>,
    /// Whether it is bitcode, if that does not depend on the mode.
    pub is_bitcode: Option<bool>,
    /// The version of clang that compiles it, if that does not depend on the mode.
    pub old_clang: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    Executable,
    Dylib,
    Bundle,
    Object,
}

pub enum Directive {
    Only(Condition),
    Skip(Condition),
    Compile(Vec<String>),
    NoDefaults,
    /// Runs one of LLVM's programs.
    Tool(Vec<String>),
    Link(OutputKind, Vec<String>),
    Expect(Expectation),
}

/// What must be true of the latest link.
pub enum Expectation {
    Error(String),
    Warning(String),
    Symbol(String),
    NoSymbol(String),
    Inspect(Vec<String>),
    /// Like `Inspect`, for a file that the link wrote or, as `-`, its standard output.
    Read(String),
    Contains(String),
    Lacks(String),
    NoRun,
    Arguments(Vec<String>),
    Stdout(String),
    Stderr(String),
    Exit(i32),
    Arc(String),
}

fn words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).context("unbalanced quotes")
}

impl Directive {
    fn parse(line: &str) -> Result<(Condition, Self)> {
        let (key, value) = line.split_once(':').unwrap_or((line, ""));
        let (key, condition) = key.split_once('[').unwrap_or((key, "]"));
        let condition = Condition::parse(condition.strip_suffix(']').context("expected `]`")?)?;
        let value = value.strip_prefix(' ').unwrap_or(value);
        let directive = match key {
            "only" => Self::Only(Condition::parse(value)?),
            "skip" => Self::Skip(Condition::parse(value)?),
            "compile" => Self::Compile(words(value)?),
            "no-defaults" => Self::NoDefaults,
            "tool" => Self::Tool(words(value)?),
            "archive" => Self::Tool(words(&format!("llvm-ar --format=darwin rcs {value}"))?),
            "link" => Self::Link(OutputKind::Executable, words(value)?),
            "dylib" => Self::Link(OutputKind::Dylib, words(value)?),
            "bundle" => Self::Link(OutputKind::Bundle, words(value)?),
            "object" => Self::Link(OutputKind::Object, words(value)?),
            _ => Self::Expect(match key {
                "error" => Expectation::Error(value.into()),
                "warning" => Expectation::Warning(value.into()),
                "symbol" => Expectation::Symbol(value.into()),
                "no-symbol" => Expectation::NoSymbol(value.into()),
                "inspect" => Expectation::Inspect(words(value)?),
                "read" => Expectation::Read(value.into()),
                "contains" => Expectation::Contains(value.into()),
                "lacks" => Expectation::Lacks(value.into()),
                "no-run" => Expectation::NoRun,
                "arguments" => Expectation::Arguments(words(value)?),
                "stdout" => Expectation::Stdout(value.into()),
                "stderr" => Expectation::Stderr(value.into()),
                "exit" => Expectation::Exit(value.parse()?),
                "arc" => Expectation::Arc(value.into()),
                _ => bail!("unknown directive `{key}`"),
            }),
        };
        Ok((condition, directive))
    }
}

impl Part {
    fn parse(heading: &str) -> Result<Self> {
        let mut words = words(heading)?.into_iter();
        let mut part = Self { name: words.next().context("a file needs a name")?, ..Self::default() };
        for word in words {
            match word.as_str() {
                "native" => part.is_bitcode = Some(false),
                "bitcode" => part.is_bitcode = Some(true),
                _ => match word.strip_prefix("clang-") {
                    Some(version) => part.old_clang = Some(version.parse()?),
                    None => part.flags.push(word),
                },
            }
        }
        Ok(part)
    }

    pub fn extension(&self) -> &str {
        self.name.rsplit_once('.').map_or("", |(_, extension)| extension)
    }

    /// The object that it compiles to, if it is a source.
    pub fn object(&self) -> Option<String> {
        let is_source = ["c", "cpp", "m", "mm", "ll", "s"].contains(&self.extension());
        is_source.then(|| Path::new(&self.name).with_extension("o").display().to_string())
    }

    /// Whether the mode decides between native code and bitcode.
    pub fn follows_mode(&self) -> bool {
        self.object().is_some() && self.is_bitcode.is_none() && self.extension() != "s"
    }
}

/// The rest of a line that is a comment in C or in LLVM's assembly.
fn comment(line: &str) -> Option<&str> {
    line.strip_prefix("//").or_else(|| line.strip_prefix(';'))
}

impl Case {
    pub fn read(path: &Path) -> Result<Self> {
        let extension = path.extension().context("a case needs an extension")?.display();
        let mut parts = Vec::new();
        let mut part = Part { name: format!("main.{extension}"), ..Part::default() };
        let mut directives = Vec::new();
        for (index, line) in std::fs::read_to_string(path)?.lines().enumerate() {
            let place = || format!("{}:{}", path.display(), index + 1);
            if let Some(heading) = comment(line).and_then(|rest| rest.strip_prefix("--- ")) {
                parts.push(std::mem::replace(&mut part, Part::parse(heading).with_context(place)?));
            } else if let Some(directive) = comment(line).and_then(|rest| rest.strip_prefix("# ")) {
                directives.push(Directive::parse(directive.trim_end()).with_context(place)?);
            } else {
                part.text.extend([line, "\n"]);
            }
        }
        parts.push(part);
        if parts[0].text.lines().all(|line| line.is_empty() || comment(line).is_some()) {
            parts.remove(0);
        }
        Ok(Self { parts, directives })
    }

    /// The directives whose conditions hold.
    pub fn directives(&self, mode: &Mode, setting: &Setting) -> Vec<&Directive> {
        let active = self.directives.iter().filter(|(condition, _)| condition.holds(mode, setting));
        active.map(|(_, directive)| directive).collect()
    }

    /// Leaves out the modes that the case excludes, and those that would only repeat another.
    pub fn runs_in(&self, mode: &Mode, setting: &Setting) -> bool {
        let varying = self.parts.iter().filter(|part| part.follows_mode()).count();
        let is_distinct = match mode.bitcode {
            Bitcode::None => true,
            Bitcode::All => varying > 0 || self.parts.iter().any(|part| part.is_bitcode == Some(true)),
            Bitcode::Alternate(_) => varying > 1,
        };
        is_distinct
            && self.directives(mode, setting).iter().all(|directive| match directive {
                Directive::Only(condition) => condition.holds(mode, setting),
                Directive::Skip(condition) => !condition.holds(mode, setting),
                _ => true,
            })
    }
}
