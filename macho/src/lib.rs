//! The Mach-O format, as thinweld reads and writes it.
