//! Questions about an object's type that only the whole program can answer.
//!
//! For devirtualisation, code merely assumes the answers, and nothing is lost without them. Code that branches on them
//! enforces control-flow integrity, and must not lose its checks in silence.

use super::Decoder;
use super::calls::Call;
use super::values::Parts;
use crate::ChecksTypes;
use anyhow::{Result, ensure};
use cranelift_entity::EntityRef;
use smallvec::smallvec;
use thinweld_ir::{Function, Opcode, Type, Value};

impl Decoder<'_> {
    pub(super) fn type_test(&mut self) -> Value {
        let holds = self.function.constant(Type::I1, 1);
        let test = self.operation(Opcode::Freeze, Type::I1, &[holds]);
        self.type_tests.push(test);
        test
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
        Ok(smallvec![entry, self.type_test()])
    }
}

/// Drops the function's assumptions, and fails if anything else needs one of the tests.
pub fn settle(function: &mut Function, tests: &[Value]) -> Result<()> {
    for value in function.values.keys() {
        if function[value].opcode == Opcode::Assume {
            function.remove(value);
        }
    }
    function.sweep();
    let is_live = function.live_values();
    ensure!(tests.iter().all(|test| !is_live[test.index()]), ChecksTypes);
    Ok(())
}
