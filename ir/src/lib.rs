//! The intermediate representation of thinweld's compiler.
