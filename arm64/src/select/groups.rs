//! Instructions on a run of consecutive vector registers. The run is fixed here, and copies lead into and out of it.

use super::Selector;
use super::vector::{WHOLE, lane_size};
use crate::encode::LOADS;
use crate::operation::{Effect, Form};
use smallvec::SmallVec;
use thinweld_codegen::machine::{Class, Operand, Register, Role};
use thinweld_codegen::selection::{SHORT_INPUT, SHORT_RESULT, Values, low_half};
use thinweld_ir::{Function, Opcode, Value};

type Run = SmallVec<[Register; 4]>;

/// Those for accesses take turns, so that the values of neighbours can stay where they are.
const ACCESS_RUNS: [u8; 3] = [16, 20, 24];
const TABLE_RUN: u8 = 28;

fn run(first: u8, count: usize) -> Run {
    (first..).take(count).map(|number| Register::physical(Class::Float, number)).collect()
}

fn members(function: &Function, group: Value) -> SmallVec<[Value; 4]> {
    match function[group].opcode {
        Opcode::Group => function.operands(group).iter().flat_map(|&part| members(function, part)).collect(),
        _ => SmallVec::from_slice(&[group]),
    }
}

/// For a look-up in a table of several registers: whether an index beyond it keeps the byte of the third operand.
pub fn as_look_up(function: &Function, intrinsic: Value) -> Option<bool> {
    let index =
        ["aarch64.neon.tbl", "aarch64.neon.tbx"].iter().position(|&name| name == function.intrinsic_name(intrinsic))?;
    (members(function, function[intrinsic].slots[0]).len() <= 4).then_some(index == 1)
}

impl Selector<'_, '_> {
    fn copy_into_run(&mut self, first: u8, group: Value, is_short: bool) -> Run {
        let function = self.function;
        let holder = |member: Value| {
            Some(low_half(function, member)).filter(|half| is_short && !half.1).map_or(member, |half| half.0)
        };
        let sources: Run =
            members(self.function, group).into_iter().map(|member| self.register(holder(member))).collect();
        let run = run(first, sources.len());
        self.out.copy(&run.iter().copied().zip(sources).collect::<Vec<_>>());
        run
    }

    pub(super) fn access_fields(&mut self, value: Value) {
        let instruction = &self.function[value];
        let ([pointer, group, _], is_load) = (instruction.slots, instruction.opcode == Opcode::LoadFields);
        let (address, first) = (self.register(pointer), ACCESS_RUNS[self.out.take_turn() % ACCESS_RUNS.len()]);
        let is_short = instruction.flags.contains(SHORT_INPUT);
        let run =
            if is_load { run(first, instruction.detail.into()) } else { self.copy_into_run(first, group, is_short) };
        let size = lane_size(self.function[group].ty) >> 12 | if is_short { 0 } else { WHOLE };
        let word = 0x0c00_0000 | (4 - run.len() as u32) << 14 | size | if is_load { LOADS } else { 0 };
        let role = if is_load { Role::Define } else { Role::Use };
        let mut operands: SmallVec<[Operand; 5]> = run.iter().map(|&register| role.of(register)).collect();
        operands.insert(1, Role::Use.of(address));
        // The flags may describe any register of the run.
        self.out.emit(Form::Fields { used: 3, effect: Effect::SetsFlags }.with(word), &operands);
        if is_load {
            let results = run
                .iter()
                .enumerate()
                .filter_map(|(index, &register)| Some((self.out.demanded_result(value, index)?, register)));
            self.out.copy(&results.collect::<Vec<_>>());
        }
    }

    pub(super) fn look_up_in_group(&mut self, value: Value, keeps: bool) {
        let instruction = &self.function[value];
        let ([table, indices, kept], result) = (instruction.slots, self.out.register(value));
        let (indices, kept) = (self.register(indices), keeps.then(|| self.register(kept)));
        let run = self.copy_into_run(TABLE_RUN, table, false);
        let size = if instruction.flags.contains(SHORT_RESULT) { 0 } else { WHOLE };
        let word = 0x0e00_0000 | size | (run.len() as u32 - 1) << 13 | u32::from(keeps) << 12;
        let (form, mut operands) = match kept {
            Some(kept) => (Form::Tied, vec![Role::DefineEarly.of(result), Role::Tied.of(kept)]),
            None => (Form::Fields { used: 7, effect: Effect::None }, vec![Role::Define.of(result)]),
        };
        operands.extend([run[0], indices].iter().chain(&run[1..]).map(|&register| Role::Use.of(register)));
        self.out.emit(form.with(word), &operands);
    }
}
