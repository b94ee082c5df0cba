//! All that differs between architectures.

use crate::Architecture;
use anyhow::{Result, bail};
use object::macho;
use thinweld_codegen::{CompiledFunction, Environment, Settings};
use thinweld_ir::Function;

pub struct Target {
    pub compile: fn(Function, &dyn Environment, Settings) -> Result<CompiledFunction>,
    pub(super) cpu_type: u32,
    pub(super) cpu_subtype: u32,
    /// Fills the gaps between functions.
    pub(super) code_padding: u8,
    /// The relocation types for an address, and for one that is subtracted from the next.
    pub(super) absolute: u8,
    pub(super) subtractor: u8,
    /// Adds to the addend of a relocation in code, given the bytes that it covers.
    pub(super) add_to_addend: fn(&mut [u8], u64),
}

impl Target {
    pub fn of(architecture: Architecture) -> Result<&'static Target> {
        match architecture {
            Architecture::X86_64 => Ok(&Target {
                compile: thinweld_x86::compile,
                cpu_type: macho::CPU_TYPE_X86_64,
                cpu_subtype: macho::CPU_SUBTYPE_X86_64_ALL,
                code_padding: 0x90,
                absolute: macho::X86_64_RELOC_UNSIGNED,
                subtractor: macho::X86_64_RELOC_SUBTRACTOR,
                add_to_addend: super::file::add_in_place,
            }),
            Architecture::Arm64 => bail!("bitcode cannot be compiled for arm64 yet"),
        }
    }
}
