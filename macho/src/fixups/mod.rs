//! The two ways of telling the loader which pointers to slide and which to bind.

pub mod chained;
pub mod classic;

use crate::Name;
use crate::header::Segment;

/// A symbol that the loader looks up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Import<'data> {
    pub name: Name<'data>,
    /// A library counted from 1, or a `BIND_SPECIAL_DYLIB_*` value.
    pub ordinal: i32,
    /// The pointer is null when the symbol is missing.
    pub weak_reference: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Bind<'data> {
    pub address: u64,
    pub import: Import<'data>,
    pub addend: i64,
}

/// The segment that holds an address, and the offset in it.
fn locate(segments: &[Segment], address: u64) -> (usize, u64) {
    let index = segments.partition_point(|segment| segment.address <= address) - 1;
    (index, address - segments[index].address)
}
