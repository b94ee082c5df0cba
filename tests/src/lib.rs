//! End-to-end tests of thinweld.
