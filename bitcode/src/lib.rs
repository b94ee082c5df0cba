//! A reader for LLVM bitcode.
