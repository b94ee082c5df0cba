//! What a debugger needs to know about one function's code, in offsets from its start.

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use thinweld_ir::debug::{DebugInfo, Node, Position, ScopeId, Variable};
use thinweld_ir::{Opcode, SymbolId};

/// One step of computing a value on a stack of 64-bit numbers. Registers have DWARF's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Term {
    Register(u16),
    /// Holds what no such number could, so it can only be named.
    FloatRegister(u16),
    /// What the register held when the function was called.
    EntryValue(u16),
    /// What lies at this offset from the frame pointer.
    InFrame(i32),
    FrameAddress(i32),
    Constant(i64),
    Operation(Opcode),
    /// Fills all above this many bits with zeros, or with the top one.
    ZeroExtend(u8),
    SignExtend(u8),
    /// Ends an operand, of which this many bits count.
    End(u16),
}

pub type Terms = SmallVec<[Term; 2]>;

/// Where a variable is during some code. The fields are those of its `Meaning`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub code: Range<u32>,
    pub terms: Terms,
    pub expression: Option<Arc<[u64]>>,
    pub is_address: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScopeCode {
    pub node: Node,
    pub parent: Option<ScopeId>,
    pub call: Option<Position>,
    /// In order. Empty if none of its code is left.
    pub ranges: Vec<Range<u32>>,
    pub variables: Vec<(Variable, Vec<Span>)>,
}

/// What a debugger needs to find the values that a callee's registers had on entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallDescription {
    pub code: Range<u32>,
    pub is_tail: bool,
    pub callee: Option<SymbolId>,
    /// Registers, and how their values can be found while the callee runs.
    pub arguments: Vec<(u16, Terms)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CodeDescription {
    pub frame_pointer: u16,
    /// Where each position starts, in order.
    pub lines: Vec<(u32, Position)>,
    /// Where a breakpoint on the function belongs; one of `lines` starts there.
    pub prologue_end: Option<u32>,
    /// The first is the function.
    pub scopes: PrimaryMap<ScopeId, ScopeCode>,
    pub calls: Vec<CallDescription>,
}

impl CodeDescription {
    pub(super) fn new(debug: &DebugInfo, frame_pointer: u16) -> Self {
        let scopes = debug.scopes.values().map(|scope| ScopeCode {
            node: scope.node,
            parent: scope.parent,
            call: scope.call,
            ranges: Vec::new(),
            variables: Vec::new(),
        });
        CodeDescription {
            frame_pointer,
            lines: Vec::new(),
            prologue_end: None,
            scopes: scopes.collect(),
            calls: Vec::new(),
        }
    }

    pub(super) fn add_code(&mut self, code: Range<u32>, position: Position, innermost: ScopeId, is_body: bool) {
        let ends_prologue = is_body && position.line != 0 && self.prologue_end.is_none();
        if ends_prologue {
            self.prologue_end = Some(code.start);
        }
        if ends_prologue || self.lines.last().is_none_or(|last| last.1 != position) {
            self.lines.push((code.start, position));
        }
        let mut around = Some(innermost);
        while let Some(scope) = around.map(|id| &mut self.scopes[id]) {
            match scope.ranges.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => scope.ranges.push(code.clone()),
            }
            around = scope.parent;
        }
    }

    pub(super) fn add_variables(&mut self, debug: &DebugInfo, spans: &[Vec<Span>]) {
        for (id, scope) in self.scopes.iter_mut().filter(|(_, scope)| !scope.ranges.is_empty()) {
            let indices = debug.scopes[id].variables.clone().map(|index| index as usize);
            scope.variables = indices.map(|index| (debug.variables[index], spans[index].to_vec())).collect();
        }
    }
}

/// Where an offset is after the code has changed.
pub struct Moved {
    pub code: u32,
    pub variables: u32,
}

impl CodeDescription {
    /// `size` is the new size of the code.
    pub(crate) fn move_code(&mut self, size: u32, moved: impl Fn(u32) -> Moved) {
        let is_left = |range: &mut Range<u32>, which: fn(Moved) -> u32| {
            *range = which(moved(range.start))..which(moved(range.end));
            range.start < range.end
        };
        self.lines.iter_mut().for_each(|line| line.0 = moved(line.0).code);
        self.lines.retain(|line| line.0 < size);
        self.lines.reverse();
        self.lines.dedup_by_key(|line| line.0);
        self.lines.reverse();
        self.prologue_end = self.prologue_end.map(|end| moved(end).code).filter(|&end| end < size);
        self.calls.retain_mut(|call| is_left(&mut call.code, |moved| moved.code));
        for scope in self.scopes.values_mut() {
            scope.ranges.retain_mut(|range| is_left(range, |moved| moved.code));
            for (_, spans) in &mut scope.variables {
                spans.retain_mut(|span| is_left(&mut span.code, |moved| moved.variables));
            }
        }
    }
}
