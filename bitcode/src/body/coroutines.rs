//! The intrinsics of C++ coroutines. Those that depend on the frame's layout stay until the coroutine is split.
//!
//! A frame starts with the functions that resume and destroy it, and the promise follows.

use super::Decoder;
use super::calls::Call;
use super::values::Parts;
use anyhow::Result;
use smallvec::smallvec;
use thinweld_ir::{
    Attributes, CallSite, CoroutineStep, Flags, Instruction, Opcode, Predicate, Signature, Type, Value, promise_offset,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coroutine {
    /// The argument with this index is the operand.
    Step(CoroutineStep, usize),
    Measure(CoroutineStep),
    Suspend,
    End,
    Free,
    Promise,
    IsDone,
    Entry,
    /// Calls the frame's function with this index.
    Run(u64),
    /// Stands for a call of its third argument with the first two. That may give a coroutine to go on with.
    Await {
        transfers: bool,
    },
}

impl Coroutine {
    pub fn named(name: &str) -> Option<Coroutine> {
        Some(match name {
            "id" => Coroutine::Step(CoroutineStep::Promise, 1),
            "begin" => Coroutine::Step(CoroutineStep::Begin, 1),
            "save" => Coroutine::Measure(CoroutineStep::Save),
            "size" => Coroutine::Measure(CoroutineStep::Size),
            "align" => Coroutine::Measure(CoroutineStep::Alignment),
            "is_in_ramp" => Coroutine::Measure(CoroutineStep::IsFirstRun),
            "suspend" => Coroutine::Suspend,
            "end" => Coroutine::End,
            "free" => Coroutine::Free,
            "promise" => Coroutine::Promise,
            "done" => Coroutine::IsDone,
            "subfn.addr" => Coroutine::Entry,
            "resume" => Coroutine::Run(0),
            "destroy" => Coroutine::Run(1),
            "await.suspend.void" | "await.suspend.bool" => Coroutine::Await { transfers: false },
            "await.suspend.handle" => Coroutine::Await { transfers: true },
            _ => return None,
        })
    }

    pub fn is_call(self) -> bool {
        matches!(self, Coroutine::Run(_) | Coroutine::Await { .. })
    }
}

impl Decoder<'_> {
    pub(super) fn step(&mut self, step: CoroutineStep, ty: Type, operand: Option<Value>) -> Value {
        let operand = operand.unwrap_or_else(|| self.function.undefined(Type::I1));
        self.emit(Instruction::new(Opcode::Coroutine, ty, &[operand]).with_detail(step as u16))
    }

    fn frame_function(&mut self, frame: Value, index: u64) -> Value {
        let address = self.offset(frame, 8 * index, Flags::IN_BOUNDS);
        self.aligned(Opcode::Load, Type::POINTER, &[address], 3)
    }

    pub(super) fn coroutine(&mut self, intrinsic: Coroutine, call: &Call, ty: Type) -> Result<Parts> {
        let arguments = self.arguments(call, call.arguments.len())?;
        Ok(smallvec![match (intrinsic, &arguments[..]) {
            (Coroutine::Step(step, index), [_, _, ..]) => self.step(step, ty, Some(arguments[index])),
            (Coroutine::Measure(step), _) => self.step(step, ty, None),
            (Coroutine::Suspend, &[save, _]) => {
                let is_final = self.immediate(call, 1)? != 0;
                self.step(if is_final { CoroutineStep::FinalSuspend } else { CoroutineStep::Suspend }, ty, Some(save))
            }
            (Coroutine::End, _) => {
                let unwinds = self.immediate(call, 1)? != 0;
                self.step(if unwinds { CoroutineStep::Unwind } else { CoroutineStep::End }, Type::VOID, None);
                // Before LLVM 22 it also said whether the coroutine had been resumed.
                let is_first = self.step(CoroutineStep::IsFirstRun, Type::I1, None);
                self.with_constant(Opcode::Xor, is_first, 1)
            }
            (Coroutine::Free, &[_, frame]) => frame,
            (Coroutine::Promise, &[pointer, _, _]) => {
                let offset = promise_offset((self.immediate(call, 1)? as u32).max(1).ilog2() as u8);
                let is_from_promise = self.immediate(call, 2)? != 0;
                self.offset(pointer, if is_from_promise { offset.wrapping_neg() } else { offset }, Flags::IN_BOUNDS)
            }
            (Coroutine::IsDone, &[frame]) => {
                let (resume, null) = (self.frame_function(frame, 0), self.function.constant(Type::POINTER, 0));
                self.compare(Predicate::Equal, resume, null)
            }
            (Coroutine::Entry, &[frame, _]) => self.frame_function(frame, self.immediate(call, 1)? as u64 & 1),
            _ => return Err(crate::damaged("the arguments are wrong")),
        }])
    }

    /// For an intrinsic that [`is_call`](Coroutine::is_call).
    pub(super) fn coroutine_call(&mut self, opcode: Opcode, intrinsic: Coroutine, call: &Call) -> Result<Instruction> {
        let mut results = self.leaf_types(self.value_type(call.result))?;
        results.extend((intrinsic == Coroutine::Await { transfers: true }).then_some(Type::POINTER));
        let (callee, arguments) = if let Coroutine::Run(index) = intrinsic {
            let frame = self.arguments(call, 1)?;
            (self.frame_function(frame[0], index), frame)
        } else {
            let all = self.arguments(call, 3)?;
            (all[2], all[..2].into())
        };
        let signature = Signature::plain(&[Type::POINTER; 2][..arguments.len()], &results);
        Ok(self.function.call(opcode, CallSite::new(signature.into(), Attributes::empty()), callee, &arguments))
    }
}
