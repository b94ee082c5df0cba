//! The optimiser of thinweld's compiler.
