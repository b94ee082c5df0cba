//! Facts that passes and code generation share. Those about control flow are snapshots: changing edges outdates them.

mod bits;
mod dominators;
mod flow;
mod frequency;
mod loops;

pub use bits::possible_bits;
pub use dominators::Dominators;
pub use flow::FlowGraph;
pub use frequency::{Frequencies, edge_probabilities};
pub use loops::{Loop, LoopData, Loops};
