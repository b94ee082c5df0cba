//! Portable intrinsics that reach for the stack, a register or a counter, which each processor has in its own way.

use super::Decoder;
use super::calls::Call;
use crate::{OrDamaged, unsupported};
use anyhow::Result;
use thinweld_ir::{Attributes, CallSite, Flags, InlineAssembly, Opcode, Signature, Type, Value, runtime};

#[derive(Clone, Copy)]
pub enum MachineState {
    /// This many bytes above the frame pointer.
    AboveFrame(u64),
    ReadRegister,
    /// Has every register that calls preserve saved in the frame, where a garbage collector finds it.
    SaveRegisters,
    Counter {
        is_steady: bool,
    },
    ClearCache,
    /// Where Swift keeps a task's context for backtraces.
    AsyncContext,
}

impl MachineState {
    pub fn named(name: &str) -> Option<MachineState> {
        Some(match name {
            "addressofreturnaddress" => MachineState::AboveFrame(8),
            "eh.dwarf.cfa" | "sponentry" => MachineState::AboveFrame(16),
            "read_register" | "read_volatile_register" => MachineState::ReadRegister,
            "eh.unwind.init" => MachineState::SaveRegisters,
            "readcyclecounter" => MachineState::Counter { is_steady: false },
            "readsteadycounter" => MachineState::Counter { is_steady: true },
            "clear_cache" => MachineState::ClearCache,
            "swift.async.context.addr" => MachineState::AsyncContext,
            _ => return None,
        })
    }
}

impl Decoder<'_> {
    fn instruction_with_results(&mut self, template: &str, constraints: &str, results: &[Type]) -> Value {
        let assembly =
            InlineAssembly { template: template.into(), constraints: constraints.into(), has_side_effects: true };
        let callee = self.function.add_assembly(assembly.into());
        let site = CallSite::new(Signature::plain(&[], results).into(), Attributes::NO_UNWIND);
        let call = self.function.call(Opcode::Call, site, callee, &[]);
        self.emit(call)
    }

    pub(super) fn machine_state(&mut self, state: MachineState, call: &Call, ty: Type) -> Result<Value> {
        let is_intel = self.module.is_for_intel();
        Ok(match state {
            MachineState::AboveFrame(offset) => {
                let frame = self.operation(Opcode::FrameAddress, Type::POINTER, &[]);
                self.offset(frame, offset, Flags::empty())
            }
            MachineState::ReadRegister => {
                let name =
                    call.arguments.first().and_then(|node| self.metadata_string(*self.metadata_node(node.id).first()?));
                let opcode = match name.or_damaged("a register has no name")? {
                    b"sp" | b"rsp" | b"esp" => Opcode::StackSave,
                    b"fp" | b"x29" | b"rbp" | b"ebp" => Opcode::FrameAddress,
                    name => return Err(unsupported(format_args!("a variable in `{}`", name.escape_ascii()))),
                };
                let address = self.operation(opcode, Type::POINTER, &[]);
                self.cast(crate::constants::cast::TO_INTEGER.into(), address, ty, 0)?
            }
            MachineState::SaveRegisters => {
                let names: Vec<String> = match is_intel {
                    true => ["rbx", "r12", "r13", "r14", "r15"].map(String::from).into(),
                    false => (19..=28)
                        .map(|number| format!("x{number}"))
                        .chain((8..16).map(|number| format!("d{number}")))
                        .collect(),
                };
                self.instruction_with_results("", &format!("~{{{}}}", names.join("},~{")), &[])
            }
            // Intel's has no steady counter, which zero says.
            MachineState::Counter { is_steady: true } if is_intel => self.function.splat(ty, 0),
            MachineState::Counter { .. } if is_intel => {
                let halves = self.instruction_with_results("rdtsc", "={ax},={dx}", &[Type::I64; 2]);
                let halves = self.project(halves, [Type::I64; 2]);
                let high = self.with_constant(Opcode::ShiftLeft, halves[1], 32);
                self.operation(Opcode::Or, Type::I64, &[halves[0], high])
            }
            MachineState::Counter { .. } => self.instruction_with_results("mrs $0, cntvct_el0", "=r", &[Type::I64]),
            MachineState::ClearCache if is_intel => self.function.undefined(Type::I1),
            MachineState::ClearCache => {
                let range = self.arguments(call, 2)?;
                let ends = [1, 0].map(|index| self.operation(Opcode::PointerToInteger, Type::I64, &[range[index]]));
                let length = self.operation(Opcode::Subtract, Type::I64, &ends);
                self.call_with_effects(runtime::INVALIDATE_INSTRUCTIONS, &[range[0], length], &[])
            }
            MachineState::AsyncContext => self.async_context(),
        })
    }

    /// One place for the whole function, which starts as the context that it was given.
    fn async_context(&mut self) -> Value {
        if let Some(place) = self.async_context {
            return place;
        }
        let mut parameters = self.function.signature.parameters.iter();
        let index = parameters.position(|parameter| parameter.flags.contains(thinweld_ir::ParameterFlags::SWIFT_ASYNC));
        let null = self.function.constant(Type::POINTER, 0);
        let operands = [self.scratch(), index.map_or(null, |index| self.function.parameter(index))];
        self.prologue.push(self.function.create(thinweld_ir::Instruction::new(Opcode::Store, Type::VOID, &operands)));
        *self.async_context.insert(operands[0])
    }
}
