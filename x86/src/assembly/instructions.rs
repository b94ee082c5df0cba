//! Finds the shortest form of an instruction that takes its arguments.

use super::names::{self, Reading};
use super::syntax::{self, Address, Argument};
use crate::operation::RelocationKind;
use iced_x86::{Code, Encoder, Instruction, Mnemonic, OpCodeOperandKind as Kind, OpKind, Register};
use thinweld_codegen::assembly::{Assembler, Value, Variant, find, first_word};

#[rustfmt::skip]
const PREFIXES: [(&str, u8); 14] = [
    ("lock", 0xf0), ("rep", 0xf3), ("repe", 0xf3), ("repz", 0xf3), ("repne", 0xf2), ("repnz", 0xf2), ("xacquire", 0xf2),
    ("xrelease", 0xf3), ("notrack", 0x3e), ("data16", 0x66), ("cs", 0x2e), ("ds", 0x3e), ("fs", 0x64), ("gs", 0x65),
];

/// An instruction whose distance, if it has one, is yet to be written.
struct Encoded {
    code: Code,
    bytes: Vec<u8>,
    /// Where the distance goes, and what it leads to.
    distance: Option<(std::ops::Range<usize>, Value)>,
}

pub fn encode(assembler: &mut Assembler, mnemonic: &str, mut text: &str) -> Option<()> {
    let mut mnemonic = mnemonic.to_owned();
    while let Some(prefix) = find(&PREFIXES, &mnemonic) {
        assembler.bytes().push(prefix);
        if text.is_empty() {
            return Some(());
        }
        (mnemonic, text) = (first_word(text).0.to_ascii_lowercase(), first_word(text).1);
    }
    let is_branch = ["j", "call", "loop", "xbegin"].iter().any(|start| mnemonic.starts_with(start));
    let given = syntax::read(assembler, text, is_branch)?;
    let is_intel = assembler.is_intel;
    let mut forms = names::readings(&mnemonic, is_intel).into_iter().find_map(|mut reading| {
        let mut arguments = given.clone();
        arguments.extend(reading.immediate.map(Argument::Immediate));
        complete(&mut reading, &mut arguments, is_intel);
        fitting_forms(&reading, &arguments)
    })?;
    forms.sort_by_key(|form| form.bytes.len());
    let mut chosen = &forms[0];
    if let Some((field, target)) = chosen.distance.as_ref().filter(|distance| distance.0.len() == 1) {
        let reaches = assembler
            .distance_to(*target)
            .is_some_and(|start| i8::try_from(start.wrapping_sub(field.end as i64)).is_ok());
        if assembler.is_long_branch(reaches) {
            chosen = forms.iter().find(|form| form.distance.as_ref().is_some_and(|other| other.0.len() == 4))?;
        }
    }
    write(assembler, chosen, matches!(given[..], [Argument::Target(_)]))
}

fn write(assembler: &mut Assembler, form: &Encoded, is_branch: bool) -> Option<()> {
    let mut bytes = form.bytes.clone();
    if let Some((field, target)) = form.distance.clone() {
        let trailing = (bytes.len() - field.end) as u8;
        let number = match (assembler.distance_to(target), target.variant) {
            _ if !is_branch && target.constant().is_some() => target.number,
            (Some(distance), _) => distance.wrapping_sub(bytes.len() as i64),
            (None, variant) => {
                let kind = match variant {
                    Variant::None if is_branch => RelocationKind::Branch,
                    _ if is_branch => return None,
                    Variant::None => RelocationKind::Signed,
                    Variant::Got if form.code == Code::Mov_r64_rm64 && target.number == 0 => RelocationKind::GotLoad,
                    Variant::Got => RelocationKind::Got,
                    Variant::ThreadLocal => RelocationKind::ThreadLocal,
                    _ => return None,
                };
                assembler.relocate(field.start, target, kind.before(trailing), true, 0)?;
                target.number.wrapping_sub(trailing.into())
            }
        };
        let size = field.len();
        bytes[field].copy_from_slice(&i32::try_from(number).ok()?.to_le_bytes()[..size]);
    }
    assembler.bytes().extend(bytes);
    Some(())
}

/// Adds the arguments that assemblers let one leave out, and drops those that the manual does.
fn complete(reading: &mut Reading, arguments: &mut Vec<Argument>, is_intel: bool) {
    use Argument::{Immediate, Memory, Register as In};
    let [top, second] = [In(Register::ST0), In(Register::ST1)];
    let x87 = reading.name.strip_prefix('f').unwrap_or_default();
    let is_arithmetic = ["add", "mul", "sub", "div"].iter().any(|stem| x87.starts_with(stem));
    let is_comparison = x87.trim_start_matches('u').starts_with("com") && !x87.ends_with("pp") || x87 == "xch";
    *arguments = match (reading.name.as_str(), &arguments[..]) {
        ("shl" | "sal" | "shr" | "sar" | "rol" | "ror" | "rcl" | "rcr", &[only]) => vec![only, Immediate(1)],
        ("shld" | "shrd", &[left, right]) => vec![left, right, In(Register::CL)],
        ("imul", &[left, factor @ Immediate(_)]) => vec![left, left, factor],
        ("xchg" | "test", &[left @ In(_), right @ Memory(_)]) => vec![right, left],
        ("blendvps" | "blendvpd" | "pblendvb" | "sha256rnds2", &[left, right, In(Register::XMM0)]) => vec![left, right],
        ("fnstsw" | "fstsw", []) => vec![In(Register::AX)],
        ("movd", &[In(left), In(right)]) if left.is_gpr64() || right.is_gpr64() => {
            reading.name = "movq".into();
            return;
        }
        ("int", [Immediate(3)]) => {
            reading.name.push('3');
            Vec::new()
        }
        (_, []) if is_comparison => vec![top, second],
        (_, []) if is_arithmetic && x87.ends_with('p') => vec![second, top],
        (_, &[only @ In(_)]) if is_arithmetic && x87.ends_with('p') => vec![only, top],
        (_, &[only @ In(_)]) if is_arithmetic || is_comparison => vec![top, only],
        (_, others) => others.to_vec(),
    };
    // AT&T's assemblers exchange `fsub` and `fsubr` where the destination is not the top.
    if let (Some(("fsub" | "fdiv", rest)), [In(destination), _]) = (reading.name.split_at_checked(4), &arguments[..])
        && !is_intel
        && (*destination != Register::ST0 || rest.ends_with('p'))
    {
        let rest = rest.strip_prefix('r').map_or(format!("r{rest}"), String::from);
        reading.name.replace_range(4.., &rest);
    }
}

/// `None` also if they do not agree on the size of the memory.
fn fitting_forms(reading: &Reading, arguments: &[Argument]) -> Option<Vec<Encoded>> {
    let address =
        arguments.iter().find_map(|argument| if let Argument::Memory(it) = argument { Some(it) } else { None });
    let general: Vec<usize> = (arguments.iter())
        .filter_map(|argument| if let Argument::Register(register) = argument { Some(*register) } else { None })
        .filter(|register| register.is_gpr() || reading.size > Some(8))
        .map(Register::size)
        .collect();
    let memory_size = |form: &Encoded| form.code.op_code().memory_size().size();
    let mut forms: Vec<Encoded> = reading.codes().into_iter().filter_map(|code| encode_as(code, arguments)).collect();
    if let Some(size) = address.and_then(|address| address.size) {
        forms.retain(|form| memory_size(form) == size || memory_size(form) == 0);
    } else if let Some(size) = reading.size {
        if address.is_some() && forms.iter().any(|form| memory_size(form) == size) {
            forms.retain(|form| memory_size(form) == size);
        } else if !(general.contains(&size) || general.is_empty() && address.is_none() && size == 8) {
            return None;
        }
    }
    // Operands have 16 bits only where something says so.
    let is_short = |form: &Encoded| form.code.op_code().operand_size() == 16;
    if !forms.iter().all(is_short) {
        forms.retain(|form| !is_short(form));
    }
    let size = memory_size(forms.first()?);
    let is_clear = address.is_none() && !arguments.is_empty() || forms.iter().all(|form| memory_size(form) == size);
    is_clear.then_some(forms)
}

fn takes_register(kind: Kind, register: Register) -> bool {
    use Kind::*;
    match kind {
        r8_or_mem | r8_reg | r8_opcode => register.is_gpr8(),
        r16_or_mem | r16_reg | r16_reg_mem | r16_rm | r16_opcode => register.is_gpr16(),
        r32_or_mem | r32_reg | r32_reg_mem | r32_rm | r32_opcode | r32_vvvv => register.is_gpr32(),
        r64_or_mem | r64_reg | r64_reg_mem | r64_rm | r64_opcode | r64_vvvv => register.is_gpr64(),
        mm_or_mem | mm_reg | mm_rm => register.is_mm(),
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 => register.is_xmm(),
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => register.is_ymm(),
        seg_reg => register.is_segment_register(),
        sti_opcode => register.is_st(),
        _ => implied_register(kind) == Some(register),
    }
}

fn implied_register(kind: Kind) -> Option<Register> {
    Some(match kind {
        Kind::al => Register::AL,
        Kind::cl => Register::CL,
        Kind::ax => Register::AX,
        Kind::dx => Register::DX,
        Kind::eax => Register::EAX,
        Kind::rax => Register::RAX,
        Kind::st0 => Register::ST0,
        _ => return None,
    })
}

/// The operand of a string instruction, and its register.
fn implied_memory(kind: Kind) -> Option<(OpKind, Register)> {
    match kind {
        Kind::seg_rSI => Some((OpKind::MemorySegRSI, Register::RSI)),
        Kind::es_rDI => Some((OpKind::MemoryESRDI, Register::RDI)),
        Kind::seg_rDI => Some((OpKind::MemorySegRDI, Register::RDI)),
        _ => None,
    }
}

fn takes_memory(kind: Kind, address: &Address) -> bool {
    use Kind::*;
    match kind {
        mem_vsib32x | mem_vsib64x => address.index.is_xmm(),
        mem_vsib32y | mem_vsib64y => address.index.is_ymm(),
        mem | r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | mm_or_mem | xmm_or_mem | ymm_or_mem => {
            !address.index.is_vector_register()
        }
        _ => false,
    }
}

fn immediate_kind(kind: Kind, number: i64, is_second: bool) -> Option<OpKind> {
    // A number may be written with a sign or without.
    let within = |bits: u32| (-1 << (bits - 1)..1 << bits).contains(&number);
    let is_byte_of = |bits: u32| within(bits) && i8::try_from(number << (64 - bits) >> (64 - bits)).is_ok();
    let (fits, kind) = match kind {
        Kind::imm8 => (within(8), if is_second { OpKind::Immediate8_2nd } else { OpKind::Immediate8 }),
        Kind::imm8_const_1 => (number == 1, OpKind::Immediate8),
        Kind::imm8sex16 => (is_byte_of(16), OpKind::Immediate8to16),
        Kind::imm8sex32 => (is_byte_of(32), OpKind::Immediate8to32),
        Kind::imm8sex64 => (i8::try_from(number).is_ok(), OpKind::Immediate8to64),
        Kind::imm16 => (within(16), OpKind::Immediate16),
        Kind::imm32 => (within(32), OpKind::Immediate32),
        Kind::imm32sex64 => (i32::try_from(number).is_ok(), OpKind::Immediate32to64),
        Kind::imm64 => (true, OpKind::Immediate64),
        _ => return None,
    };
    fits.then_some(kind)
}

fn set_address(instruction: &mut Instruction, address: &Address) -> Option<()> {
    let Address { segment, base, index, scale, displacement, .. } = *address;
    let number = if base == Register::RIP { 0 } else { i32::try_from(displacement.constant()?).ok()? };
    let is_narrow = base.is_gpr32() || index.is_gpr32();
    instruction.set_segment_prefix(segment);
    instruction.set_memory_base(base);
    instruction.set_memory_index(index);
    instruction.set_memory_index_scale(Some(scale).filter(|scale| matches!(scale, 1 | 2 | 4 | 8))?);
    instruction.set_memory_displacement64(if is_narrow { (number as u32).into() } else { i64::from(number) as u64 });
    // With one byte the encoder picks the shortest that fits.
    let is_full = base == Register::None || base == Register::RIP;
    instruction.set_memory_displ_size(if is_full { 8 >> u32::from(is_narrow) } else { u32::from(number != 0) });
    let is_general = |register: Register| register == Register::None || register.is_gpr32() || register.is_gpr64();
    // The stack pointer would mean that there is no index.
    let has_sound_index = (is_general(index) || index.is_vector_register()) && index.full_register() != Register::RSP;
    ((is_general(base) || base == Register::RIP) && has_sound_index).then_some(())
}

fn encode_as(code: Code, arguments: &[Argument]) -> Option<Encoded> {
    let (kinds, mut instruction, mut target) = (code.op_code().op_kinds(), Instruction::default(), None);
    let is_string = kinds.iter().any(|&kind| implied_memory(kind).is_some());
    // `maskmovdqu` never names its destination, and a string instruction need name nothing.
    let skipped = kinds.len().checked_sub(arguments.len())?;
    (skipped == 0 || is_string && (arguments.is_empty() || kinds[0] == Kind::seg_rDI && skipped == 1)).then_some(())?;
    instruction.set_code(code);
    for (position, &kind) in kinds.iter().enumerate() {
        let operand = position as u32;
        let implied = || implied_register(kind).map(Argument::Register);
        let argument = position.checked_sub(skipped).map(|index| arguments[index]).or_else(implied);
        let (own_kind, number) = match (argument, implied_memory(kind)) {
            (None, Some((own_kind, _))) => (own_kind, None),
            (Some(Argument::Memory(address)), Some((own_kind, register))) => {
                let is_plain = address.index == Register::None && address.displacement == Value::of(0);
                let is_default = matches!(address.segment, Register::None | Register::ES | Register::DS);
                (is_plain && is_default && address.base == register).then_some((own_kind, None))?
            }
            (Some(Argument::Register(register)), _) if takes_register(kind, register) => {
                instruction.try_set_op_register(operand, register).ok()?;
                (OpKind::Register, None)
            }
            (Some(Argument::Memory(address)), _) if takes_memory(kind, &address) => {
                set_address(&mut instruction, &address)?;
                target = (address.base == Register::RIP).then_some(address.displacement);
                (OpKind::Memory, None)
            }
            (Some(Argument::Immediate(number)), _) => {
                let is_second = position > 0 && matches!(arguments[position - 1], Argument::Immediate(_));
                (immediate_kind(kind, number, is_second)?, Some(number))
            }
            (Some(Argument::Target(value)), _) if matches!(kind, Kind::br64_1 | Kind::br64_4 | Kind::xbegin_4) => {
                target = Some(value);
                (OpKind::NearBranch64, None)
            }
            _ => return None,
        };
        instruction.try_set_op_kind(operand, own_kind).ok()?;
        number.map_or(Ok(()), |number| instruction.try_set_immediate_i64(operand, number)).ok()?;
    }
    let mut encoder = Encoder::new(64);
    encoder.encode(&instruction, 0).ok()?;
    let (offsets, bytes) = (encoder.get_constant_offsets(), encoder.take_buffer());
    let field = match instruction.op0_kind() {
        OpKind::NearBranch64 => bytes.len() - if kinds[0] == Kind::br64_1 { 1 } else { 4 }..bytes.len(),
        _ => offsets.displacement_offset()..offsets.displacement_offset() + 4,
    };
    // That byte does nothing, while `xchg eax, eax` clears the upper half.
    let is_lost = code.mnemonic() == Mnemonic::Xchg && bytes == [0x90];
    // Only `loop` and `jecxz` have forms that count in `ecx`.
    let is_narrow_loop = code.op_code().address_size() == 32 && code.mnemonic() != Mnemonic::Jecxz && target.is_some();
    (!is_lost && !is_narrow_loop).then(|| Encoded { code, bytes, distance: target.map(|target| (field, target)) })
}
