//! Turns a panic into an error that says what was being worked on.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::LazyLock;

/// A fault of thinweld's own, as opposed to one of its input.
#[derive(Debug)]
pub struct InternalError(String);

impl InternalError {
    /// Runs `work`. After a panic, nothing that it was changing may be relied on.
    pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Self> {
        let read = |payload: Box<dyn Any + Send>| {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            InternalError(text.unwrap_or("a panic").to_owned())
        };
        catch_unwind(AssertUnwindSafe(work)).map_err(read)
    }
}

impl std::fmt::Display for InternalError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "internal error: {}", self.0)
    }
}

impl std::error::Error for InternalError {}

/// A panic in `work` goes on with `place` before its message. As an error, it would pass for a module that clang should
/// compile.
pub fn within<T>(place: impl FnOnce() -> String, work: impl FnOnce() -> T) -> T {
    InternalError::catch(work).unwrap_or_else(|error| resume_unwind(Box::new(format!("{}: {}", place(), error.0))))
}

/// Lets a build rehearse an internal error, in the function that `THINWELD_FAIL_IN` names.
pub fn rehearse(function: &[u8]) {
    static CHOSEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("THINWELD_FAIL_IN").ok());
    assert!(CHOSEN.as_ref().is_none_or(|name| name.as_bytes() != function), "THINWELD_FAIL_IN asks for this");
}
