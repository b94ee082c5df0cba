//! What a function or constant is, apart from the names of its symbols.
//!
//! An edit renumbers symbols and renames locals such as `.str.12`. Code does not depend on either, so the cache counts
//! symbols in the order in which it meets them. Only library functions, which passes know by number, keep theirs.

use super::{Digest, Digester};
use hashbrown::HashMap;
use thinweld_ir::debug::Node;
use thinweld_ir::{Data, Function, Renaming, SymbolId, runtime};

const FIRST: u32 = runtime::NAMES.len() as u32;

pub struct Shape {
    pub digest: Digest,
    /// What the digest's numbers stand for.
    pub symbols: Vec<SymbolId>,
}

impl Shape {
    fn new(hash: impl FnOnce(&mut Numbering, &mut Digester)) -> Self {
        let (mut numbering, mut digester) = (Numbering::default(), Digester::default());
        hash(&mut numbering, &mut digester);
        Shape { digest: digester.digest(), symbols: numbering.symbols }
    }

    /// Its [`Legend`](super::Legend) must have been extracted.
    pub fn of_function(function: &Function) -> Self {
        Shape::new(|numbering, digester| function.hash_renamed(numbering, digester))
    }

    pub fn of_data(data: &Data) -> Self {
        Shape::new(|numbering, digester| data.hash_renamed(numbering, digester))
    }
}

#[derive(Default)]
pub struct Numbering {
    symbols: Vec<SymbolId>,
    numbers: HashMap<SymbolId, SymbolId>,
    /// The nodes of a function nearly all have one owner.
    latest: Option<(SymbolId, SymbolId)>,
}

impl Numbering {
    pub fn starting_with(shape: &Shape) -> Self {
        let mut numbering = Numbering::default();
        numbering.numbers.reserve(2 * shape.symbols.len());
        shape.symbols.iter().for_each(|&symbol| _ = numbering.symbol(symbol));
        numbering
    }

    /// How many symbols it has met.
    pub fn count(&self) -> usize {
        self.symbols.len()
    }

    pub fn meaning(&self, number: SymbolId) -> Option<SymbolId> {
        number.as_u32().checked_sub(FIRST).map_or(Some(number), |index| self.symbols.get(index as usize).copied())
    }
}

impl Renaming for Numbering {
    fn symbol(&mut self, symbol: SymbolId) -> SymbolId {
        match self.latest {
            _ if symbol.as_u32() < FIRST => symbol,
            Some((latest, number)) if latest == symbol => number,
            _ => {
                let next = SymbolId::from_u32(FIRST + self.symbols.len() as u32);
                let number = *self.numbers.entry(symbol).or_insert_with(|| (next, self.symbols.push(symbol)).0);
                self.latest.insert((symbol, number)).1
            }
        }
    }

    fn node(&mut self, node: Node) -> Node {
        Node { module: self.symbol(SymbolId::from_u32(node.module)).as_u32(), ..node }
    }
}
