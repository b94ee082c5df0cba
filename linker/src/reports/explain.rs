//! `thinweld-lto explain`: a link that stops before LTO, and says what that would do with one function.

use super::say;
use crate::input::{Contents, Storage};
use crate::options::{Config, Options};
use crate::resolve::Resolver;
use crate::{driver, lto};
use anyhow::{Result, ensure};
use std::ffi::OsString;
use thinweld_lto::{Input, Statistics};

/// `arguments` are those of the link.
pub fn explain(function: String, arguments: impl Iterator<Item = OsString>) -> Result<()> {
    let config = Config::new(Options { explained: Some(function), ..Options::parse(arguments)? })?;
    driver::start_threads(config.options.threads)?;
    let storage = Storage::default();
    driver::guard(|| {
        let mut resolver = Resolver::new(&config, &storage);
        resolver.load_command_line()?;
        resolver.resolve()?;
        let has_bitcode = resolver.files.values().any(|file| matches!(*file.contents, Contents::Bitcode(_)));
        ensure!(has_bitcode, "the link loads no bitcode; compile with -flto=thin");
        lto::compile(&mut resolver).map(drop)
    })
}

/// Stands in for the compiler.
pub fn answer(options: &Options, function: &str, inputs: &[Input], lto: &thinweld_lto::Options) -> Result<Statistics> {
    let is_meant = |name: &[u8]| {
        let is_written = name == function.as_bytes() || name.strip_prefix(b"_") == Some(function.as_bytes());
        is_written || options.show(name).strip_prefix(function).is_some_and(|it| it.is_empty() || it.starts_with('('))
    };
    let lines = thinweld_lto::explain(inputs, lto, &options.lto_cache, &is_meant, &|name| options.show(name))?;
    ensure!(!lines.is_empty(), "no bitcode of the link mentions a function named {function}");
    lines.iter().for_each(|line| say(line));
    Ok(Statistics::default())
}
