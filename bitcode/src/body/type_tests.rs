//! Questions about an object's type that only the whole program can answer.
//!
//! Code that assumes the answers tells us which class a virtual call goes through. Code that branches on them
//! enforces control-flow integrity, and must not lose its checks in silence.

use super::Decoder;
use super::calls::Call;
use super::values::Parts;
use crate::index::guid;
use crate::{ChecksTypes, Guid, VirtualSlot, VirtualTargets};
use anyhow::{Result, ensure};
use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use smallvec::smallvec;
use thinweld_ir::analysis::{Dominators, FlowGraph};
use thinweld_ir::{Block, Function, Opcode, Type, Value};

/// How many assumptions about its table are looked at for one call.
const LATEST_ASSUMPTIONS: usize = 8;

pub struct TypeTest {
    answer: Value,
    /// A pointer into a virtual table, and the class that it is tested for.
    subject: Option<(Value, Guid)>,
}

impl Decoder<'_> {
    pub(super) fn type_test(&mut self, call: &Call) -> Result<Value> {
        let table = self.arguments(call, 1)?[0];
        let class = call.arguments.get(1).and_then(|class| self.metadata_string(class.id));
        Ok(self.answer(class.map(|class| (table, guid(&[class])))))
    }

    fn answer(&mut self, subject: Option<(Value, Guid)>) -> Value {
        let holds = self.function.constant(Type::I1, 1);
        let answer = self.operation(Opcode::Freeze, Type::I1, &[holds]);
        self.type_tests.push(TypeTest { answer, subject });
        answer
    }

    /// An entry of a virtual table, and a test of the table.
    pub(super) fn checked_load(&mut self, call: &Call, is_relative: bool) -> Result<Parts> {
        let arguments = self.arguments(call, 2)?;
        let entry = if is_relative {
            self.load_relative(arguments[0], arguments[1])
        } else {
            let offset = self.resize(arguments[1], Type::I64, Opcode::SignExtend);
            let address = self.operation(Opcode::PointerAdd, Type::POINTER, &[arguments[0], offset]);
            self.aligned(Opcode::Load, Type::POINTER, &[address], 3)
        };
        Ok(smallvec![entry, self.answer(None)])
    }
}

/// Drops the function's assumptions, and fails if anything else needs one of the tests.
pub fn settle(function: &mut Function, tests: &[TypeTest], targets: Option<&VirtualTargets>) -> Result<()> {
    // Flow analyses need a function that is well formed; the caller reports one that is not.
    if let Some(targets) = targets.filter(|targets| !targets.is_empty() && thinweld_ir::verify(function).is_ok()) {
        devirtualise(function, tests, targets);
    }
    for value in function.values.keys() {
        if function[value].opcode == Opcode::Assume {
            function.remove(value);
        }
    }
    function.sweep();
    let is_live = function.live_values();
    ensure!(tests.iter().all(|test| !is_live[test.answer.index()]), ChecksTypes);
    Ok(())
}

/// An assumption only counts for the calls that it dominates: another path may know the object as another class.
fn devirtualise(function: &mut Function, tests: &[TypeTest], targets: &VirtualTargets) {
    let subjects: HashMap<Value, _> = tests.iter().filter_map(|test| Some((test.answer, test.subject?))).collect();
    let graph = FlowGraph::new(function);
    let dominators = Dominators::new(&graph);
    let mut assumed: HashMap<Value, Vec<(Block, Guid)>> = HashMap::new();
    for &block in &graph.order {
        for value in function[block].instructions.clone() {
            let (opcode, first) = (function[value].opcode, function.operands(value).first().copied());
            let Some(first) = first else { continue };
            if let Some(&(table, class)) = subjects.get(&first).filter(|_| opcode == Opcode::Assume) {
                assumed.entry(table).or_default().push((block, class));
            } else if opcode.is_call() && function[first].opcode == Opcode::Load && function[first].is_plain_access() {
                let address = function[first].slots[0];
                let (table, offset) = function.with_constant(address, Opcode::PointerAdd).unwrap_or((address, 0));
                let latest = assumed.get(&table).into_iter().flatten().rev().take(LATEST_ASSUMPTIONS);
                let mut classes = latest.filter(|assumption| dominators.dominates(assumption.0, block));
                if let Some(&target) = classes.find_map(|&(_, class)| targets.get(&VirtualSlot { class, offset })) {
                    function.operands_mut(value)[0] = function.symbol_address(target, 0);
                }
            }
        }
    }
}
