//! The x86-64 code generator of thinweld.
