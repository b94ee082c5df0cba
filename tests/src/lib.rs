//! What the end-to-end tests and `cargo xtask` share: the cache, the toolchain and running commands.

pub mod assembler;
pub mod cache;
pub mod conda;
pub mod process;
pub mod toolchain;
