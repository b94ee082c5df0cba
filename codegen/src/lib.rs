//! The parts of code generation that thinweld's targets share.

mod output;

pub use output::*;
