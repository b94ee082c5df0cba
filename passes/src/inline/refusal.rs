//! Why a call stays a call, in words for the user.

use super::{DEEPEST, LARGEST_CALLER};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// The surroundings know why.
    NoBody,
    Forbidden,
    NotOptimising,
    Recursive,
    LargeCallee {
        size: u32,
    },
    LargeCaller,
    OverBudget {
        size: u32,
        budget: u32,
    },
    Incompatible,
    LosesHandOff,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&match self {
            Refusal::NoBody => "its body is not at hand".into(),
            Refusal::Forbidden => "it or the call is marked noinline or optnone".into(),
            Refusal::NotOptimising => "the caller is not being optimised".into(),
            Refusal::Recursive => format!("the call is recursive, or lies within more than {DEEPEST} inlined bodies"),
            Refusal::LargeCallee { size } => format!("with {size} instructions it is inlined only at an only call"),
            Refusal::LargeCaller => format!("the caller would grow past {LARGEST_CALLER} instructions"),
            Refusal::OverBudget { size, budget } => {
                format!("its {size} instructions or its frame cost more than this call's budget of {budget}")
            }
            Refusal::Incompatible => "it depends on its own frame, or does not fit the call's signature, the caller's \
                processor features or its personality"
                .into(),
            Refusal::LosesHandOff => "ARC could no longer hand its result over".into(),
        })
    }
}
