//! The x86-64 code generator of thinweld.

use anyhow::{Result, bail};
use thinweld_codegen::{CompiledFunction, Environment, Settings};
use thinweld_ir::Function;

/// Compiles a function on which ARC contraction has run. An error names the construct, not the function.
pub fn compile(_function: Function, _environment: &dyn Environment, _settings: Settings) -> Result<CompiledFunction> {
    bail!("code cannot be generated yet")
}
