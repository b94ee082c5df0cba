//! Writes the DWARF of one object, from debug metadata and from what code generation found out.
//!
//! Each module has a compile unit. One that only lent functions for inlining has a unit without code, which holds those
//! functions' descriptions and types.

#![expect(non_upper_case_globals, reason = "patterns use gimli's constants, which are spelled as in the standard")]

mod declarations;
mod entries;
mod expression;
mod functions;
mod globals;
mod lists;
mod operations;
mod sections;
mod tree;
mod types;
mod units;
mod variables;

use anyhow::Result;
use entries::Builder;
use rayon::prelude::*;
pub use sections::Section;
use thinweld_bitcode::{GlobalId, Module};
use thinweld_codegen::debug::CodeDescription;
use thinweld_ir::SymbolId;

/// Something in the object, which its writer can make relocations for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub anchor: usize,
    pub offset: u64,
}

pub struct Function {
    pub description: CodeDescription,
    pub start: Address,
    /// Where it lies in the object's own address space.
    pub address: u64,
    pub size: u64,
}

/// What a global variable has become.
#[derive(Clone, Copy)]
pub enum Storage {
    Memory(Address),
    /// The address is that of its descriptor.
    ThreadLocal(Address),
    /// It was never written, and its readers have been given this.
    Constant(u64),
}

/// A module that the object is made from.
pub struct Source {
    /// The `module` of its nodes.
    pub number: u32,
    pub functions: Vec<Function>,
    pub storage: hashbrown::HashMap<GlobalId, Storage>,
}

pub trait Program<'a>: Sync {
    fn module(&self, number: u32) -> &'a Module<'a>;

    /// The name by which a debugger can find a function, unless it has none.
    fn name(&self, symbol: SymbolId) -> Option<&'a [u8]>;
}

/// The variables of this many functions are worked out while those before them get their entries.
const BATCH: usize = 32;

pub fn write<'a>(program: &dyn Program<'a>, sources: Vec<Source>) -> Result<Vec<Section>> {
    let mut builder = Builder::new(program, &sources);
    for source in sources {
        builder.add_globals(&source);
        let (mut waiting, mut ready) = (source.functions.into_iter(), Vec::new());
        while waiting.len() + ready.len() > 0 {
            let (current, next) = (std::mem::take(&mut ready), Vec::from_iter(waiting.by_ref().take(BATCH)));
            let add = |(locals, function)| {
                builder.add_function(source.number, &function, locals);
                // Waiting would keep many decoded records in memory.
                builder.fill_pending();
            };
            let prepare = || next.into_par_iter().map(|it| (program.locals(&it.description), it)).collect();
            ready = rayon::join(|| current.into_iter().for_each(add), prepare).1;
        }
        builder.add_unit_lists(source.number);
    }
    builder.fill_pending();
    sections::write(builder)
}
