//! LLVM's assembler, as the reference for ours.

use crate::process::{CommandExt, text};
use crate::toolchain::llvm_tool;
use anyhow::Result;
use std::io::Write;
use std::process::Command;

/// The bytes of each line, or `None` for one that `llvm-mc` rejects. No line may need a symbol.
pub fn encodings(options: &[&str], lines: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
    let mut source = tempfile::NamedTempFile::new()?;
    lines.iter().try_for_each(|line| writeln!(source, ".byte 0\n{line}"))?;
    let output = Command::new(llvm_tool("llvm-mc")).args(options).arg("-show-encoding").arg(source.path()).capture()?;
    let bytes = |listing: &str| {
        let lists = listing.split("encoding: [").skip(1).flat_map(|rest| rest.split(']').next());
        let numbers = lists.flat_map(|list| list.split(',')).map(|byte| u8::from_str_radix(byte.get(2..)?, 16).ok());
        numbers.collect::<Option<Vec<u8>>>().filter(|bytes| !bytes.is_empty())
    };
    let all: Vec<_> = text(&output.stdout).split(".byte\t0\n").skip(1).map(bytes).collect();
    anyhow::ensure!(all.len() == lines.len(), "llvm-mc skipped lines: {}", text(&output.stderr));
    Ok(all)
}

/// The contents of `__text` when `llvm-mc` assembles the source.
pub fn code(options: &[&str], source: &str) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let [input, object, code] = ["source.s", "object.o", "code"].map(|name| folder.path().join(name));
    std::fs::write(&input, source)?;
    Command::new(llvm_tool("llvm-mc")).args(options).args(["-filetype=obj", "-o"]).args([&object, &input]).succeed()?;
    let section = format!("--dump-section=__TEXT,__text={}", code.display());
    Command::new(llvm_tool("llvm-objcopy")).arg(section).arg(&object).succeed()?;
    Ok(std::fs::read(code)?)
}

/// The text with each of its characters in turn left out, or replaced by something awkward.
pub fn damaged(text: &str) -> impl Iterator<Item = String> {
    const AWKWARD: [&str; 14] =
        ["", "é", "\\", "\"", "'", "[", ")", ",", "-", ".", "0", "99999999999", " 0x8000000000000000 ", "\n"];
    let replace = move |(start, old): (usize, char)| {
        AWKWARD.map(|new| format!("{}{new}{}", &text[..start], &text[start + old.len_utf8()..]))
    };
    text.char_indices().flat_map(replace)
}
