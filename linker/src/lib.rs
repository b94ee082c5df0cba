//! A Mach-O linker with its own ThinLTO compiler.
