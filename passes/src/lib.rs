//! The optimiser of thinweld's compiler.

mod surroundings;

use anyhow::Result;
use cranelift_entity as _;
pub use surroundings::*;
use thinweld_ir::{Function, SymbolId};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// 0 to 3. At 0 only `alwaysinline` and lowering run.
    pub level: u8,
    /// Verify the function after each pass.
    pub verify: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The callee of each inlined call.
    pub inlined: Vec<SymbolId>,
}

/// Inlines into and simplifies a function. The result is the body that its callers may inline.
pub fn optimise(_function: &mut Function, _surroundings: &dyn Surroundings, _settings: Settings) -> Result<Report> {
    Ok(Report::default())
}

/// The passes after which a body is no longer fit for inlining, ARC contraction among them. Code generation follows.
pub fn finish(_function: &mut Function, _surroundings: &dyn Surroundings, _settings: Settings) -> Result<()> {
    Ok(())
}
