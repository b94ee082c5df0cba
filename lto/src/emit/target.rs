//! All that differs between architectures.

use crate::Architecture;
use anyhow::Result;
use object::macho;
use thinweld_codegen::assembly::Dialect;
use thinweld_codegen::outline::outline;
use thinweld_codegen::{CompiledFunction, Environment, Settings};
use thinweld_ir::{Function, SymbolId};
use thinweld_passes::Costs;

type Outline = fn(&mut [&mut CompiledFunction], &dyn Fn(usize) -> SymbolId) -> Vec<CompiledFunction>;

pub struct Target {
    pub compile: fn(Function, &dyn Environment, Settings) -> Result<CompiledFunction>,
    pub outline: Outline,
    pub dialect: &'static Dialect,
    pub costs: Costs,
    pub(super) cpu_type: u32,
    pub(super) cpu_subtype: u32,
    /// Fills the gaps between functions.
    pub(super) code_padding: u8,
    /// The relocation types for an address, and for one that is subtracted from the next.
    pub(super) absolute: u8,
    pub(super) subtractor: u8,
    /// The type of the entry that carries an addend for the next, where instructions have no room for one.
    pub(super) addend: Option<u8>,
}

impl Target {
    pub fn of(architecture: Architecture) -> &'static Target {
        match architecture {
            Architecture::X86_64 => &Target {
                compile: thinweld_x86::compile,
                outline: outline::<thinweld_x86::Calling>,
                dialect: &thinweld_x86::DIALECT,
                costs: Costs {
                    registers: 14,
                    preserved_registers: 5,
                    has_full_addresses: true,
                    has_stepping_accesses: false,
                    has_paired_accesses: false,
                    has_regular_vectors: false,
                },
                cpu_type: macho::CPU_TYPE_X86_64,
                cpu_subtype: macho::CPU_SUBTYPE_X86_64_ALL,
                code_padding: 0x90,
                absolute: macho::X86_64_RELOC_UNSIGNED,
                subtractor: macho::X86_64_RELOC_SUBTRACTOR,
                addend: None,
            },
            Architecture::Arm64 => &Target {
                compile: thinweld_arm64::compile,
                outline: outline::<thinweld_arm64::Calling>,
                dialect: &thinweld_arm64::DIALECT,
                costs: Costs {
                    registers: 26,
                    preserved_registers: 10,
                    has_full_addresses: false,
                    has_stepping_accesses: true,
                    has_paired_accesses: true,
                    has_regular_vectors: true,
                },
                cpu_type: macho::CPU_TYPE_ARM64,
                cpu_subtype: macho::CPU_SUBTYPE_ARM64_ALL,
                code_padding: 0,
                absolute: macho::ARM64_RELOC_UNSIGNED,
                subtractor: macho::ARM64_RELOC_SUBTRACTOR,
                addend: Some(macho::ARM64_RELOC_ADDEND),
            },
        }
    }
}
