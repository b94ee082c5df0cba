//! Portable intrinsics that reach for the stack, a register or a counter, which each processor has in its own way.

use super::Decoder;
use super::calls::Call;
use super::templates::{Effect, Template};
use crate::{OrDamaged, unsupported};
use anyhow::Result;
use thinweld_ir::{Flags, Opcode, Type, Value, runtime};

#[derive(Clone, Copy)]
pub enum MachineState {
    /// This many bytes above the frame pointer.
    AboveFrame(u64),
    ReadRegister,
    WriteRegister,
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
            "write_register" => MachineState::WriteRegister,
            "eh.unwind.init" => MachineState::SaveRegisters,
            "readcyclecounter" => MachineState::Counter { is_steady: false },
            "readsteadycounter" => MachineState::Counter { is_steady: true },
            "clear_cache" => MachineState::ClearCache,
            "swift.async.context.addr" => MachineState::AsyncContext,
            _ => return None,
        })
    }
}

/// As the assembler spells one of arm64's, which may be given by its five numbers.
fn system_register(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?;
    match name.split(':').collect::<Vec<_>>()[..] {
        [first, second, row, column, last] => Some(format!("s{first}_{second}_c{row}_c{column}_{last}")),
        _ => name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then(|| name.into()),
    }
}

impl Decoder<'_> {
    fn instruction_with_results(&mut self, template: &str, constraints: &str, results: &[Type]) -> Value {
        let results = self.inline_assembly([template, constraints], Effect::Any, &[], results);
        results.first().copied().unwrap_or_else(|| self.function.undefined(Type::I1))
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
                    name if !is_intel && let Some(name) = system_register(name) => {
                        return Ok(self.instruction_with_results(&format!("mrs $0, {name}"), "=r", &[ty]));
                    }
                    name => return Err(unsupported(format_args!("a variable in `{}`", name.escape_ascii()))),
                };
                let address = self.operation(opcode, Type::POINTER, &[]);
                self.cast(crate::constants::cast::TO_INTEGER.into(), address, ty, 0)?
            }
            MachineState::WriteRegister => {
                let name =
                    call.arguments.first().and_then(|node| self.metadata_string(*self.metadata_node(node.id).first()?));
                let name = name.and_then(system_register).filter(|_| !is_intel);
                let text = format!("msr {}, $0", name.ok_or_else(|| unsupported("setting a variable in a register"))?);
                let value = self.scalar(*call.arguments.get(1).or_damaged("an argument is missing")?)?;
                self.inline_assembly([&text, "r"], Effect::Any, &[value], &[]);
                value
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
                let template = Template::named("x86.rdtsc").or_damaged("there is no counter")?;
                self.template(template, &[], &[ty])[0]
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
