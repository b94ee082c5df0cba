//! Facts about control flow that passes and code generation share. Each is a snapshot: changing edges outdates it.

mod dominators;
mod flow;
mod frequency;
mod loops;

pub use dominators::Dominators;
pub use flow::FlowGraph;
pub use frequency::{Frequencies, edge_probabilities};
pub use loops::{Loop, LoopData, Loops};
