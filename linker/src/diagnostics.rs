//! Messages to the user.

use crate::options::Options;
use crate::progress;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use std::borrow::Cow;
use std::io::Write;
use thinweld_lto::InternalError;

/// How many symbols one error lists, and how many places for each.
const SYMBOL_LIMIT: usize = 20;
const PLACE_LIMIT: usize = 3;

/// A name from an input, with escapes for what would start a line or command a terminal.
pub fn printable(name: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(name);
    if !text.contains(char::is_control) {
        return text;
    }
    let escape = |it: char| if it.is_control() { it.escape_default().to_string() } else { it.to_string() };
    text.chars().map(escape).collect()
}

#[derive(Clone, Copy)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// Writes to standard error, clear of the progress bar. Text that cannot be written must not fail the link.
pub fn print_aside(text: &str) {
    progress::aside(|| _ = std::io::stderr().write_all(text.as_bytes()));
}

pub fn tell(program: &str, severity: Severity, message: &str) {
    let (label, colour) = match severity {
        Severity::Error => ("error", AnsiColor::Red),
        Severity::Warning => ("warning", AnsiColor::Magenta),
        Severity::Note => ("note", AnsiColor::Cyan),
    };
    let is_plain = AutoStream::choice(&std::io::stderr()) == ColorChoice::Never;
    let style = if is_plain { Style::new() } else { colour.on_default().bold() };
    let lines: Vec<_> = message.split('\n').map(|line| printable(line.as_bytes())).collect();
    print_aside(&format!("{program}: {style}{label}:{style:#} {}\n", lines.join("\n")));
}

/// Reports a program's error, if any, and ends the process. The allocator is given no time to hand back its pages.
pub fn exit(program: &str, result: Result<()>) -> ! {
    _ = std::io::stdout().flush();
    if let Err(error) = &result {
        tell(program, Severity::Error, &format!("{error:#}"));
        if error.is::<InternalError>() {
            let advice = "this is a fault in thinweld. To report it, link again with --reproduce=link.tar (for clang, \
                -Wl,--reproduce=link.tar) and send that file. It holds all inputs of the link";
            tell(program, Severity::Note, advice);
        }
    }
    signal_hook::low_level::exit(result.is_err().into())
}

impl Options {
    pub(crate) fn warn(&self, message: &str) -> Result<()> {
        if !self.no_warnings {
            ensure!(!self.fatal_warnings, "{message} (an error because of -fatal_warnings)");
            // A link starts again once clang has compiled a module for it.
            if self.warnings.lock().unwrap_or_else(std::sync::PoisonError::into_inner).insert(message.to_owned()) {
                tell("thinweld", Severity::Warning, message);
            }
        }
        Ok(())
    }

    /// A symbol as its source spells it, if that is C++ or Rust.
    pub(crate) fn show(&self, name: &[u8]) -> String {
        let demangle = |mangled: &str| {
            let rust = rustc_demangle::try_demangle(mangled).ok().map(|name| format!("{name:#}"));
            rust.or_else(|| cpp_demangle::Symbol::new(mangled).ok()?.demangle().ok())
        };
        let name = printable(name);
        let is_mangled = name.starts_with("__Z") || name.starts_with("__R");
        (is_mangled && !self.no_demangle).then(|| demangle(&name[1..])).flatten().unwrap_or_else(|| name.into_owned())
    }

    /// Lists symbols that have the same `problem`, each with the places concerned.
    pub(crate) fn list_symbols<'a>(
        &self,
        problem: &str,
        symbols: impl ExactSizeIterator<Item = (&'a [u8], impl Iterator<Item = String>)>,
    ) -> String {
        self.list_symbols_with_advice(problem, symbols, Vec::new())
    }

    /// `advice` is for the first symbols, in order.
    pub(crate) fn list_symbols_with_advice<'a>(
        &self,
        problem: &str,
        mut symbols: impl ExactSizeIterator<Item = (&'a [u8], impl Iterator<Item = String>)>,
        advice: Vec<Option<String>>,
    ) -> String {
        let mut advice = advice.into_iter();
        let mut lines = Vec::new();
        let limit = self.error_limit.map_or(SYMBOL_LIMIT, |limit| if limit == 0 { usize::MAX } else { limit });
        for (name, mut places) in symbols.by_ref().take(limit) {
            lines.push(format!("{problem} symbol: {}", self.show(name)));
            lines.extend(places.by_ref().take(PLACE_LIMIT).map(|place| format!(">>> {place}")));
            lines.extend(places.next().map(|_| ">>> and elsewhere".to_owned()));
            lines.extend(advice.next().flatten().map(|advice| format!(">>> {advice}")));
        }
        if symbols.len() > 0 {
            lines.push(format!("and {} more {problem} symbols", symbols.len()));
        }
        lines.join("\n")
    }
}
