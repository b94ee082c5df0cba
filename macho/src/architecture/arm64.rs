//! Relocations, stubs, thunks and optimisation hints of arm64.

use super::{Architecture, FrameLayout, MessageOperand, MessageStub, Properties, RawRelocation};
use crate::abi;
use crate::bytes::{read_signed, read_u32};
use crate::object_file::{Hint, HintKind, Relocation, RelocationKind};
use crate::unwind_info::MODE_MASK;
use anyhow::{Result, bail, ensure};
use object::LittleEndian;

pub struct Arm64;

const ADRP: u32 = 0x9000_0000;
const ADR: u32 = 0x1000_0000;
const ADRP_MASK: u32 = 0x9f00_0000;
/// Of 64 bits, with a twelve-bit immediate or offset.
const ADD: u32 = 0x9100_0000;
const LOAD: u32 = 0xf940_0000;
const IMMEDIATE_MASK: u32 = 0xffc0_0000;
const BRANCH: u32 = 0x1400_0000;
const JUMP_TO_X16: u32 = 0xd61f_0200;
const NO_OPERATION: u32 = 0xd503_201f;
const X16_FROM_X16: u32 = 16 << 5 | 16;

impl Architecture for Arm64 {
    fn properties(&self) -> &'static Properties {
        &Properties {
            name: "arm64",
            stub_fallbacks: &["arm64e"],
            cpu_type: abi::CPU_TYPE_ARM64,
            cpu_subtype: abi::CPU_SUBTYPE_ARM64_ALL,
            page_size: 0x4000,
            stub_size: 12,
            stub_helper_header_size: 24,
            stub_helper_size: 12,
            branch_range: 1 << 27,
            thunk_size: 12,
            unwind_dwarf_mode: 0x0300_0000,
            unwind_indirect_mode: None,
            needs_signature: true,
        }
    }

    fn read_relocations(
        &self,
        entries: &[abi::Relocation<LittleEndian>],
        data: &[u8],
        _: u64,
    ) -> Result<Vec<RawRelocation>> {
        let mut relocations = Vec::with_capacity(entries.len());
        let mut given_addend = None;
        for entry in entries {
            let info = entry.info(LittleEndian);
            let (size, offset) = (1u8 << info.r_length, info.r_address);
            let kind = match (info.r_type, info.r_pcrel, size) {
                (abi::ARM64_RELOC_ADDEND, ..) if given_addend.is_none() => {
                    given_addend = Some(i64::from((info.r_symbolnum << 8) as i32 >> 8));
                    continue;
                }
                (abi::ARM64_RELOC_UNSIGNED, false, 4 | 8) => RelocationKind::Pointer,
                (abi::ARM64_RELOC_SUBTRACTOR, false, 4 | 8) => RelocationKind::Subtrahend,
                (abi::ARM64_RELOC_BRANCH26, true, 4) => RelocationKind::Branch,
                (abi::ARM64_RELOC_PAGE21, true, 4) | (abi::ARM64_RELOC_PAGEOFF12, false, 4) => RelocationKind::Direct,
                (abi::ARM64_RELOC_GOT_LOAD_PAGE21, true, 4) | (abi::ARM64_RELOC_GOT_LOAD_PAGEOFF12, false, 4) => {
                    RelocationKind::GotLoad
                }
                (abi::ARM64_RELOC_TLVP_LOAD_PAGE21, true, 4) | (abi::ARM64_RELOC_TLVP_LOAD_PAGEOFF12, false, 4) => {
                    RelocationKind::ThreadLocalLoad
                }
                (abi::ARM64_RELOC_POINTER_TO_GOT, true, 4) => RelocationKind::Got,
                _ => bail!("invalid relocation of type {} and size {size} at {offset:#x}", info.r_type),
            };
            let field = read_signed(data, offset as usize, size.into())?;
            let addend = match (kind, given_addend.take()) {
                (RelocationKind::Pointer | RelocationKind::Subtrahend, None) => field,
                _ if !info.r_extern => bail!("the relocation at {offset:#x} names no symbol"),
                (RelocationKind::Branch | RelocationKind::Direct, Some(addend)) => addend,
                (_, Some(_)) => bail!("the relocation at {offset:#x} cannot have an addend"),
                (_, None) => 0,
            };
            // The two halves of a load are relaxed separately, so neither may refuse.
            let is_load = !is_slot_offset(info.r_type) || field as u32 & IMMEDIATE_MASK == LOAD;
            ensure!(is_load, "the instruction at {offset:#x} does not load a pointer");
            relocations.push(RawRelocation {
                offset,
                kind,
                form: info.r_type,
                size,
                external: info.r_extern,
                index: info.r_symbolnum,
                addend,
            });
        }
        Ok(relocations)
    }

    fn write_relocation(&self, relocation: &RawRelocation, field: &mut [u8], table: &mut Vec<u8>) -> Result<()> {
        let is_data = matches!(relocation.kind, RelocationKind::Pointer | RelocationKind::Subtrahend);
        if is_data {
            relocation.store(field, relocation.addend);
        } else if relocation.addend != 0 {
            let index = distance(0, relocation.addend as u64, 24)?;
            RawRelocation { form: abi::ARM64_RELOC_ADDEND, external: false, index, ..*relocation }.put(false, table);
        }
        let is_offset = relocation.form == abi::ARM64_RELOC_PAGEOFF12 || is_slot_offset(relocation.form);
        relocation.put(!is_data && !is_offset, table);
        Ok(())
    }

    fn frame_layout(&self, encoding: u32) -> Option<FrameLayout> {
        const FRAME_MODE: u32 = 0x0400_0000;
        // The bit of each pair and its first register: x19 to x28, then d8 to d15.
        const PAIRS: [(u32, u8); 9] =
            [(0, 19), (1, 21), (2, 23), (3, 25), (4, 27), (8, 72), (9, 74), (10, 76), (11, 78)];
        let pairs = PAIRS.into_iter().filter(|(bit, _)| encoding >> bit & 1 != 0);
        (encoding & MODE_MASK == FRAME_MODE).then(|| FrameLayout {
            frame_pointer: 29,
            return_address: 30,
            saved: pairs.flat_map(|(_, first)| [first, first + 1]).zip(3..).collect(),
            slot_distance: (abi::ARM64_RELOC_POINTER_TO_GOT, 0),
        })
    }

    fn message_stub(&self, loads_class: bool, is_small: bool) -> MessageStub {
        const THROUGH_GOT: (RelocationKind, [u8; 2]) =
            (RelocationKind::GotLoad, [abi::ARM64_RELOC_GOT_LOAD_PAGE21, abi::ARM64_RELOC_GOT_LOAD_PAGEOFF12]);
        const DIRECT: (RelocationKind, [u8; 2]) =
            (RelocationKind::Direct, [abi::ARM64_RELOC_PAGE21, abi::ARM64_RELOC_PAGEOFF12]);
        // A fast stub lies within one cache line.
        let mut stub = MessageStub { alignment: if is_small { 2 } else { 5 }, ..MessageStub::default() };
        let loads = [
            loads_class.then_some((0, THROUGH_GOT, MessageOperand::Class)),
            Some((1, DIRECT, MessageOperand::Selector)),
            (!is_small).then_some((16, THROUGH_GOT, MessageOperand::Sender)),
        ];
        for (register, (kind, forms), operand) in loads.into_iter().flatten() {
            for (word, form) in [ADRP | register, LOAD | register << 5 | register].into_iter().zip(forms) {
                stub.fields.push((stub.code.len() as u32, kind, form, operand));
                stub.code.extend(word.to_le_bytes());
            }
        }
        let branch =
            (stub.code.len() as u32, RelocationKind::Branch, abi::ARM64_RELOC_BRANCH26, MessageOperand::Sender);
        stub.fields.extend(is_small.then_some(branch));
        stub.code.extend(if is_small { BRANCH } else { JUMP_TO_X16 }.to_le_bytes());
        stub
    }

    fn can_relax(&self, _: &[u8], _: &Relocation) -> bool {
        true
    }

    fn relax(&self, code: &mut [u8], relocation: &Relocation) {
        if is_slot_offset(relocation.form) {
            let field = &mut code[relocation.offset as usize..];
            write(field, &[ADD | read_u32(field, 0).unwrap_or(0) & 0x3ff]);
        }
    }

    fn apply(&self, code: &mut [u8], relocation: &Relocation, place: u64, target: u64) -> Result<()> {
        let field = &mut code[relocation.offset as usize..];
        let word = read_u32(field, 0)?;
        let word = match relocation.form {
            abi::ARM64_RELOC_BRANCH26 => branch(word, place, target)?,
            abi::ARM64_RELOC_POINTER_TO_GOT => distance(place, target, 32)?,
            abi::ARM64_RELOC_PAGE21 | abi::ARM64_RELOC_GOT_LOAD_PAGE21 | abi::ARM64_RELOC_TLVP_LOAD_PAGE21 => {
                page(word, place, target)?
            }
            _ => page_offset(word, target)?,
        };
        write(field, &[word]);
        Ok(())
    }

    fn write_stub(&self, code: &mut [u8], address: u64, slot: u64) -> Result<()> {
        write(code, &[page(ADRP | 16, address, slot)?, page_offset(LOAD | X16_FROM_X16, slot)?, JUMP_TO_X16]);
        Ok(())
    }

    fn write_stub_helper_header(&self, code: &mut [u8], address: u64, cache: u64, binder_slot: u64) -> Result<()> {
        const PUSH_X16_AND_X17: u32 = 0xa9bf_47f0;
        write(code, &[page(ADRP | 17, address, cache)?, page_offset(ADD | 17 << 5 | 17, cache)?, PUSH_X16_AND_X17]);
        self.write_stub(&mut code[12..], address + 12, binder_slot)
    }

    fn write_stub_helper(&self, code: &mut [u8], address: u64, header: u64, record: u32) -> Result<()> {
        const LOAD_W16_FROM_THIRD_WORD: u32 = 0x1800_0050;
        write(code, &[LOAD_W16_FROM_THIRD_WORD, branch(BRANCH, address + 4, header)?, record]);
        Ok(())
    }

    fn write_thunk(&self, code: &mut [u8], address: u64, target: u64) -> Result<()> {
        write(code, &[page(ADRP | 16, address, target)?, page_offset(ADD | X16_FROM_X16, target)?, JUMP_TO_X16]);
        Ok(())
    }

    fn follow_hint(&self, code: &mut [u8], address: u64, hint: &Hint) {
        let [first, second] = hint.offsets.map(|offset| offset as usize);
        let (Ok(page), Ok(user)) = (read_u32(code, first), read_u32(code, second)) else { return };
        if let Some(words) = shorten(hint.kind, [page, user], hint.offsets.map(|offset| address + u64::from(offset))) {
            write(&mut code[first..], &words[..1]);
            write(&mut code[second..], &words[1..]);
        }
    }
}

/// What an `adrp` and the instruction after it can become. A hint that does not fit the code is ignored.
fn shorten(kind: HintKind, [first, second]: [u32; 2], places: [u64; 2]) -> Option<[u32; 2]> {
    let page_of = |word: u32, place: u64| {
        let pages = ((word >> 5 << 2 | word >> 29 & 3) << 11) as i32 >> 11;
        (word & ADRP_MASK == ADRP).then(|| (place & !0xfff).wrapping_add_signed(i64::from(pages) << 12))
    };
    let (page, result) = (page_of(first, places[0])?, second & 31);
    if kind == HintKind::SamePage {
        return (page_of(second, places[1]) == Some(page) && result == first & 31).then_some([first, NO_OPERATION]);
    }
    let target = (second >> 5 & 31 == first & 31).then(|| page + (u64::from(second >> 10 & 0xfff) << scale(second)))?;
    // The result is written where it was before, since the register may be busy until then.
    let near = distance(places[1], target, 21).ok()?;
    let literal = match second & IMMEDIATE_MASK {
        ADD if result != 31 => return Some([NO_OPERATION, with_page_field(ADR | result, near)]),
        0xb940_0000 => 0x1800_0000,
        LOAD => 0x5800_0000,
        0xb980_0000 => 0x9800_0000,
        0xbd40_0000 => 0x1c00_0000,
        0xfd40_0000 => 0x5c00_0000,
        0x3dc0_0000 => 0x9c00_0000,
        _ => return None,
    };
    Some([NO_OPERATION, literal | (near >> 2 & 0x7_ffff) << 5 | result])
}

fn is_slot_offset(form: u8) -> bool {
    matches!(form, abi::ARM64_RELOC_GOT_LOAD_PAGEOFF12 | abi::ARM64_RELOC_TLVP_LOAD_PAGEOFF12)
}

fn write(code: &mut [u8], words: &[u32]) {
    code.as_chunks_mut().0.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
}

/// As a signed number of `bits` bits.
fn distance(from: u64, to: u64, bits: u32) -> Result<u32> {
    let distance = to.wrapping_sub(from) as i64;
    ensure!((-1 << (bits - 1)..1 << (bits - 1)).contains(&distance), "the target is too far away");
    Ok(distance as u32)
}

fn branch(word: u32, place: u64, target: u64) -> Result<u32> {
    ensure!(target.is_multiple_of(4), "the target of a branch is not aligned");
    Ok(word & 0xfc00_0000 | distance(place, target, 28)? >> 2 & 0x03ff_ffff)
}

fn with_page_field(word: u32, value: u32) -> u32 {
    word & (ADRP_MASK | 31) | (value & 3) << 29 | (value >> 2 & 0x7_ffff) << 5
}

fn page(word: u32, place: u64, target: u64) -> Result<u32> {
    Ok(with_page_field(word, distance(place >> 12, target >> 12, 21)?))
}

/// A load or store counts its offset in units of its size.
fn scale(word: u32) -> u32 {
    match word {
        _ if word & 0x3b00_0000 != 0x3900_0000 => 0,
        _ if word & 0xc480_0000 == 0x0480_0000 => 4,
        _ => word >> 30,
    }
}

fn page_offset(word: u32, target: u64) -> Result<u32> {
    let (offset, scale) = (target as u32 & 0xfff, scale(word));
    ensure!(
        offset.is_multiple_of(1 << scale),
        "the target is not aligned to the {} bytes that are accessed",
        1 << scale
    );
    Ok(word & !(0xfff << 10) | offset >> scale << 10)
}
