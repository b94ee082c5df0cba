//! Linker optimisation hints: the compiler's promises that an address is built by instructions which nothing else needs.

use super::Object;
use anyhow::{Context, Result};
use object::read::Bytes;

/// In the order in which they are followed: dropping a repeated `adrp` relies on the first one staying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HintKind {
    /// An `adrp` and its only user.
    Pair,
    /// Two `adrp`s into one register that is not written between them.
    SamePage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hint {
    pub atom: u32,
    pub kind: HintKind,
    /// From the start of the atom.
    pub offsets: [u32; 2],
    /// The kind as the file numbers it.
    pub number: u8,
}

impl Object<'_> {
    pub(super) fn read_hints(&mut self, table: &[u8]) -> Result<()> {
        let mut rest = Bytes(table);
        // Zeros pad the table.
        while rest.0.first().is_some_and(|&kind| kind != 0) {
            let mut number = || rest.read_uleb128().ok().context("it is truncated");
            let (kind, count) = (number()?, number()?);
            let addresses = (0..count).map(|_| number()).collect::<Result<Vec<u64>>>()?;
            // A third instruction only uses what the first two make.
            let (1..=8, &[first, second, ..]) = (kind, &addresses[..]) else { continue };
            let (first, second) = (self.place_of_address(first)?, self.place_of_address(second)?);
            if first.atom == second.atom {
                let number = kind as u8;
                let kind = if kind == 1 { HintKind::SamePage } else { HintKind::Pair };
                self.hints.push(Hint {
                    atom: first.atom,
                    kind,
                    offsets: [first.offset as u32, second.offset as u32],
                    number,
                });
            }
        }
        self.hints.sort_unstable();
        Ok(())
    }

    pub fn hints_of(&self, atom: u32) -> impl Iterator<Item = &Hint> {
        self.hints[self.hints.partition_point(|hint| hint.atom < atom)..]
            .iter()
            .take_while(move |hint| hint.atom == atom)
    }
}
