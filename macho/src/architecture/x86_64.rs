//! Relocations and stubs of x86-64.

use super::{Architecture, FrameLayout, MessageOperand, MessageStub, Properties, RawRelocation};
use crate::abi;
use crate::bytes::read_signed;
use crate::object_file::{Relocation, RelocationKind};
use crate::unwind_info::MODE_MASK;
use anyhow::{Context, Result, bail};
use object::LittleEndian;

pub struct X86_64;

const MOV_OPCODE: u8 = 0x8b;
const LEA_OPCODE: u8 = 0x8d;

impl Architecture for X86_64 {
    fn properties(&self) -> &'static Properties {
        &Properties {
            name: "x86_64",
            stub_fallbacks: &["x86_64h"],
            cpu_type: abi::CPU_TYPE_X86_64,
            cpu_subtype: abi::CPU_SUBTYPE_X86_64_ALL,
            page_size: 0x1000,
            stub_size: 6,
            stub_helper_header_size: 16,
            stub_helper_size: 10,
            branch_range: 1 << 31,
            thunk_size: 0,
            unwind_dwarf_mode: 0x0400_0000,
            unwind_indirect_mode: Some(0x0300_0000),
            needs_signature: false,
        }
    }

    fn read_relocations(
        &self,
        entries: &[abi::Relocation<LittleEndian>],
        data: &[u8],
        address: u64,
    ) -> Result<Vec<RawRelocation>> {
        let mut relocations = Vec::with_capacity(entries.len());
        for entry in entries {
            let info = entry.info(LittleEndian);
            let size = 1u8 << info.r_length;
            let kind = match (info.r_type, info.r_pcrel, size) {
                (abi::X86_64_RELOC_UNSIGNED, false, 4 | 8) => RelocationKind::Pointer,
                (abi::X86_64_RELOC_SUBTRACTOR, false, 4 | 8) => RelocationKind::Subtrahend,
                (abi::X86_64_RELOC_BRANCH, true, 1 | 4) => RelocationKind::Branch,
                (abi::X86_64_RELOC_GOT_LOAD, true, 4) => RelocationKind::GotLoad,
                (abi::X86_64_RELOC_GOT, true, 4) => RelocationKind::Got,
                (abi::X86_64_RELOC_TLV, true, 4) => RelocationKind::ThreadLocalLoad,
                (abi::X86_64_RELOC_SIGNED | abi::X86_64_RELOC_SIGNED_1..=abi::X86_64_RELOC_SIGNED_4, true, 4) => {
                    RelocationKind::Direct
                }
                _ => bail!("invalid relocation of type {} and size {size} at {:#x}", info.r_type, info.r_address),
            };
            let mut addend = read_signed(data, info.r_address as usize, size.into())?;
            if info.r_pcrel {
                addend += trailing_bytes(info.r_type) as i64;
                if !info.r_extern {
                    addend = addend.wrapping_add_unsigned(address).wrapping_add(info.r_address as i64 + size as i64);
                }
            }
            let (offset, external, index) = (info.r_address, info.r_extern, info.r_symbolnum);
            relocations.push(RawRelocation { offset, kind, form: info.r_type, size, external, index, addend });
        }
        Ok(relocations)
    }

    fn write_relocation(&self, relocation: &RawRelocation, field: &mut [u8], table: &mut Vec<u8>) -> Result<()> {
        relocation.store(field, relocation.addend.wrapping_sub_unsigned(trailing_bytes(relocation.form)));
        relocation.put(!matches!(relocation.kind, RelocationKind::Pointer | RelocationKind::Subtrahend), table);
        Ok(())
    }

    fn frame_layout(&self, encoding: u32) -> Option<FrameLayout> {
        const FRAME_MODE: u32 = 0x0100_0000;
        // %rbx and %r12 to %r15, counted from 1.
        const REGISTERS: [u8; 5] = [3, 12, 13, 14, 15];
        let lowest = 2 + (encoding >> 16 & 0xff);
        let saved = |slot: u32| {
            Some((*REGISTERS.get((encoding >> (3 * slot) & 7).checked_sub(1)? as usize)?, lowest.checked_sub(slot)?))
        };
        (encoding & MODE_MASK == FRAME_MODE).then(|| FrameLayout {
            frame_pointer: 6,
            return_address: 16,
            saved: (0..5).filter_map(saved).collect(),
            slot_distance: (abi::X86_64_RELOC_GOT, 4),
        })
    }

    fn message_stub(&self, loads_class: bool, is_small: bool) -> MessageStub {
        let mut stub = MessageStub::default();
        let mut put = |opcode: &[u8], kind, form, operand| {
            stub.code.extend(opcode);
            stub.fields.push((stub.code.len() as u32, kind, form, operand));
            stub.code.extend([0; 4]);
        };
        if loads_class {
            put(&[0x48, MOV_OPCODE, 0x3d], RelocationKind::GotLoad, abi::X86_64_RELOC_GOT_LOAD, MessageOperand::Class); // %rdi
        }
        put(&[0x48, MOV_OPCODE, 0x35], RelocationKind::Direct, abi::X86_64_RELOC_SIGNED, MessageOperand::Selector); // %rsi
        if is_small {
            put(&[0xe9], RelocationKind::Branch, abi::X86_64_RELOC_BRANCH, MessageOperand::Sender);
        } else {
            put(&[0xff, 0x25], RelocationKind::Got, abi::X86_64_RELOC_GOT, MessageOperand::Sender);
        }
        stub
    }

    fn can_relax(&self, code: &[u8], relocation: &Relocation) -> bool {
        // With an addend, the instruction reads beside the slot and not the slot itself.
        relocation.addend == 0
            && matches!(code[..relocation.offset as usize], [.., 0x48..=0x4f, MOV_OPCODE, modrm] if modrm & 0xc7 == 5)
    }

    fn relax(&self, code: &mut [u8], relocation: &Relocation) {
        code[relocation.offset as usize - 2] = LEA_OPCODE;
    }

    fn apply(&self, code: &mut [u8], relocation: &Relocation, place: u64, target: u64) -> Result<()> {
        let field = &mut code[relocation.offset as usize..];
        if relocation.size == 1 {
            let distance = target.wrapping_sub(place + 1) as i64;
            field[0] = i8::try_from(distance).ok().context("the target is out of a short branch's range")? as u8;
            return Ok(());
        }
        write_displacement(field, place + 4 + trailing_bytes(relocation.form), target)
    }

    fn write_stub(&self, code: &mut [u8], address: u64, slot: u64) -> Result<()> {
        code[..2].copy_from_slice(&[0xff, 0x25]); // jmp *slot(%rip)
        write_displacement(&mut code[2..], address + 6, slot)
    }

    fn write_stub_helper_header(&self, code: &mut [u8], address: u64, cache: u64, binder_slot: u64) -> Result<()> {
        code[..3].copy_from_slice(&[0x4c, 0x8d, 0x1d]); // lea cache(%rip), %r11
        write_displacement(&mut code[3..], address + 7, cache)?;
        code[7..9].copy_from_slice(&[0x41, 0x53]); // push %r11
        code[15] = 0x90; // nop
        self.write_stub(&mut code[9..], address + 9, binder_slot)
    }

    fn write_stub_helper(&self, code: &mut [u8], address: u64, header: u64, record: u32) -> Result<()> {
        code[0] = 0x68; // push $record
        code[1..5].copy_from_slice(&record.to_le_bytes());
        code[5] = 0xe9; // jmp header
        write_displacement(&mut code[6..], address + 10, header)
    }
}

/// The size of the immediate between a displacement and the end of its instruction.
fn trailing_bytes(form: u8) -> u64 {
    match form {
        abi::X86_64_RELOC_SIGNED_1 => 1,
        abi::X86_64_RELOC_SIGNED_2 => 2,
        abi::X86_64_RELOC_SIGNED_4 => 4,
        _ => 0,
    }
}

fn write_displacement(field: &mut [u8], next_instruction: u64, target: u64) -> Result<()> {
    let distance = i32::try_from(target.wrapping_sub(next_instruction) as i64);
    field[..4].copy_from_slice(&distance.ok().context("the target is more than 2 GiB away")?.to_le_bytes());
    Ok(())
}
