//! Debug metadata. Loading a module only notes where each record lies, and a record is decoded when it is asked for.

use crate::metadata::{Entry, Table};
use crate::{GlobalId, Module};
use smallvec::SmallVec;
use std::sync::Arc;
use thinweld_ir::debug::Node;

/// LLVM's numbers for kinds of records.
pub mod kind {
    pub const LOCATION: u64 = 7;
    pub const SUBRANGE: u64 = 13;
    pub const ENUMERATOR: u64 = 14;
    pub const BASIC_TYPE: u64 = 15;
    pub const FILE: u64 = 16;
    pub const DERIVED_TYPE: u64 = 17;
    pub const COMPOSITE_TYPE: u64 = 18;
    pub const SUBROUTINE_TYPE: u64 = 19;
    pub const COMPILE_UNIT: u64 = 20;
    pub const SUBPROGRAM: u64 = 21;
    pub const BLOCK: u64 = 22;
    /// Not a scope, but a change of file within one.
    pub const BLOCK_FILE: u64 = 23;
    pub const NAMESPACE: u64 = 24;
    pub const TEMPLATE_TYPE: u64 = 25;
    pub const TEMPLATE_VALUE: u64 = 26;
    pub const GLOBAL_VARIABLE: u64 = 27;
    pub const LOCAL_VARIABLE: u64 = 28;
    pub const EXPRESSION: u64 = 29;
    pub const PROPERTY: u64 = 30;
    pub const IMPORT: u64 = 31;
    pub const MODULE: u64 = 32;
    /// A variable and an expression.
    pub const GLOBAL_PLACE: u64 = 37;
    pub const ARGUMENT_LIST: u64 = 46;
    pub const FIXED_POINT_TYPE: u64 = 49;
}

/// The `table` of a node that belongs to no one function.
const OF_MODULE: u32 = u32::MAX;

/// Operations, and the first bit and the number of bits of the part of a variable that they give.
pub type Expression = (Option<Arc<[u64]>>, Option<(u32, u32)>);

/// A decoded record. Fields that an older compiler leaves out are zero, and so are all those of a damaged record.
#[derive(Clone)]
pub struct Record<'a> {
    pub kind: u64,
    pub fields: Vec<u64>,
    module: &'a Module<'a>,
    node: Node,
}

impl<'a> Record<'a> {
    pub fn number(&self, field: usize) -> u64 {
        self.fields.get(field).copied().unwrap_or(0)
    }

    /// For a field that keeps its sign in the lowest bit.
    pub fn signed(&self, field: usize) -> u64 {
        crate::bitstream::signed(self.number(field))
    }

    /// For a field that holds a node's number plus one, or zero.
    pub fn node(&self, field: usize) -> Option<Node> {
        Some(self.module.node_beside(self.node, (self.number(field) as u32).checked_sub(1)?))
    }

    /// An empty one counts as none.
    pub fn string(&self, field: usize) -> Option<&'a [u8]> {
        let node = self.node(field)?;
        let string = self.module.table_of(node)?.string(node.index, self.module.bytes)?;
        Some(string).filter(|string| !string.is_empty() && memchr::memchr(0, string).is_none())
    }

    /// Sign-extended, and cut to 64 bits.
    pub fn integer(&self, field: usize) -> Option<i64> {
        let node = self.node(field)?;
        let Entry::Value(value) = *self.module.table_of(node)?.entry(node.index)? else { return None };
        self.module.tables().ok()?.constants().low_bits(value)
    }

    /// The members of the tuple that a field names.
    pub fn list(&self, field: usize) -> impl Iterator<Item = Option<Node>> + use<'a> {
        let (module, tuple) = (self.module, self.node(field));
        tuple.into_iter().flat_map(move |tuple| {
            let members = module.table_of(tuple).map_or(&[][..], |table| table.node(tuple.index));
            members.iter().map(move |&index| (index != u32::MAX).then(|| module.node_beside(tuple, index)))
        })
    }

    pub fn expression(&self) -> Expression {
        const FRAGMENT: u64 = 0x1000;
        let all = self.fields.get(1..).unwrap_or_default();
        let mut rest = all;
        while let Some((operation, _)) = operations(rest).next().filter(|operation| operation.0 != FRAGMENT) {
            rest = rest.get(1 + argument_count(operation)..).unwrap_or_default();
        }
        let fragment = if let [FRAGMENT, start, size] = *rest { Some((start as u32, size as u32)) } else { None };
        (Some(&all[..all.len() - rest.len()]).filter(|before| !before.is_empty()).map(Arc::from), fragment)
    }
}

fn argument_count(operation: u64) -> usize {
    match operation {
        // `constu`, `consts`, `plus_uconst`, `deref_size`, `xderef_size`, and some of LLVM's own.
        0x10 | 0x11 | 0x23 | 0x94 | 0x95 | 0x1002 | 0x1003 | 0x1005 => 1,
        0x1000 | 0x1001 | 0x1006 | 0x1007 => 2,
        _ => 0,
    }
}

/// Each operation of an expression, with its arguments.
pub fn operations(mut expression: &[u64]) -> impl Iterator<Item = (u64, SmallVec<[u64; 2]>)> {
    std::iter::from_fn(move || {
        let operation = *expression.split_off_first()?;
        Some((
            operation,
            (0..argument_count(operation)).map(|_| expression.split_off_first().copied().unwrap_or(0)).collect(),
        ))
    })
}

impl<'data> Module<'data> {
    pub(crate) fn node(&self, number: u32, function: GlobalId, index: u32) -> Node {
        self.node_beside(Node { module: number, table: function.as_u32(), index }, index)
    }

    fn node_beside(&self, other: Node, index: u32) -> Node {
        Node { index, table: if (index as usize) < self.metadata().len() { OF_MODULE } else { other.table }, ..other }
    }

    /// A function's own metadata is there once its body has been decoded.
    fn table_of(&self, node: Node) -> Option<&Table> {
        if node.table == OF_MODULE {
            Some(self.metadata())
        } else {
            Some(self.local_metadata().get(GlobalId::from_u32(node.table))?.get()?)
        }
    }

    pub fn record(&self, node: Node) -> Record<'_> {
        let mut fields = Vec::with_capacity(24);
        let kind = self.table_of(node).and_then(|table| table.decode(node.index, self.bytes, &mut fields)).unwrap_or(0);
        Record { kind, fields, module: self, node }
    }

    /// The first describes the module's source, and any others the modules that it imports. `number` is the `module` of
    /// its nodes.
    pub fn compile_units(&self, number: u32) -> impl Iterator<Item = Node> {
        let nodes = self.metadata().named("llvm.dbg.cu").iter().map(move |&index| Node {
            module: number,
            table: OF_MODULE,
            index,
        });
        // A unit may ask for locations only to give remarks or profiles their lines.
        nodes.filter(|&node| self.record(node).number(8) != 0)
    }

    pub fn has_debug_information(&self) -> bool {
        self.compile_units(0).next().is_some()
    }

    /// Each `GLOBAL_PLACE` that is about a variable in memory, with that variable.
    pub fn described_globals(&self, number: u32) -> impl Iterator<Item = (Node, GlobalId)> {
        let described = self.metadata().described.iter().filter(|pair| pair.1 < self.own_count);
        described
            .map(move |&(index, global)| (Node { module: number, table: OF_MODULE, index }, GlobalId::from_u32(global)))
    }
}
