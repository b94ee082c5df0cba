//! The ThinLTO engine of thinweld: bitcode and symbol resolutions in, Mach-O objects out.

mod interface;
mod text;

use anyhow::{Context, Result, bail};
pub use interface::*;

/// Functions that code generation may call although no symbol table mentions them.
pub const RUNTIME_SYMBOLS: &[&str] = &["_memcpy", "_memmove", "_memset", "___udivti3"];

/// Whether `data` starts like bitcode, bare or in Darwin's wrapper.
pub fn is_bitcode(data: &[u8]) -> bool {
    data.starts_with(b"BC\xc0\xde") || data.starts_with(&0x0b17_c0de_u32.to_le_bytes())
}

/// A bitcode file of which only the symbol table has been read.
pub struct BitcodeFile<'data> {
    /// How errors name the file: a path, or `archive(member)`.
    pub name: String,
    pub architecture: Architecture,
    /// The global symbols.
    pub symbols: Vec<Symbol<'data>>,
    /// Auto-link options, one word each: `-lz`, `-framework`, `Foundation`.
    pub linker_options: Vec<String>,
    /// Holds an Objective-C class or category, or Swift metadata, so `-ObjC` loads it.
    pub has_objc_or_swift: bool,
}

impl<'data> BitcodeFile<'data> {
    pub fn parse(name: String, _data: &'data [u8]) -> Result<Self> {
        bail!("{name}: bitcode cannot be read yet")
    }
}

/// A file that takes part in the link, with one resolution per symbol.
pub struct Input<'link, 'data> {
    pub file: &'link BitcodeFile<'data>,
    pub resolutions: Vec<Resolution>,
}

/// Compiles all bitcode of a link.
pub fn compile(_inputs: &[Input], _options: &Options) -> Result<Output> {
    bail!("bitcode cannot be compiled yet")
}

/// The module as IR text, for `thinweld-lto dump`.
pub fn dump(name: &str, data: &[u8]) -> Result<String> {
    Ok(text::decode(data).with_context(|| name.to_owned())?.to_string())
}

/// Runs the named passes, or the whole pipeline when there are none, over bitcode or IR text, for `thinweld-lto opt`.
pub fn optimise_to_text(name: &str, _data: &[u8], _passes: &[String], _level: u8) -> Result<String> {
    bail!("{name}: bitcode cannot be read yet")
}
