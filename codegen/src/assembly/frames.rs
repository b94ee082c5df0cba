//! The `.cfi_` directives of module-level assembly, which become records of `__eh_frame`.

use super::{Assembler, Value};
use gimli::constants::*;
use gimli::leb128::write::{signed, unsigned};

const SECTION: &str = "__TEXT,__eh_frame,coalesced,no_toc+strip_static_syms+live_support";
const DATA_ALIGNMENT: i64 = -8;

/// How a target's frames are described.
pub struct FrameConvention {
    /// DWARF's number for a register.
    pub register: fn(&str) -> Option<u8>,
    pub return_address: u8,
    pub stack_pointer: u8,
    /// What a call pushes.
    pub pushed_bytes: u8,
}

/// The function that is being described.
pub struct Frame {
    start: Value,
    /// From the start, of the last directive.
    position: i64,
    /// Of the frame's address from its register, and before it those that are remembered.
    offsets: Vec<i64>,
    instructions: Vec<u8>,
}

/// Pads a record and puts its length before it.
fn record(mut body: Vec<u8>) -> Vec<u8> {
    body.resize((body.len() + 4).next_multiple_of(8) - 4, 0);
    [&(body.len() as u32).to_le_bytes()[..], &body].concat()
}

impl Assembler {
    /// `word` follows `.cfi_`.
    pub(super) fn frame_directive(&mut self, word: &str, list: &[&str]) -> Option<()> {
        let convention = &self.dialect.frames;
        if let ("startproc", []) = (word, list) {
            // The linker wants a frame to belong to a symbol.
            let (start, offsets) =
                (Some(self.here()).filter(|here| here.number == 0)?, vec![convention.pushed_bytes.into()]);
            return self
                .frame
                .replace(Frame { start, position: 0, offsets, instructions: Vec::new() })
                .is_none()
                .then_some(());
        }
        let mut frame = self.frame.take()?;
        let position =
            self.distance_to(frame.start).map(i64::wrapping_neg).filter(|&position| position >= frame.position)?;
        if word == "endproc" {
            return self.finish_frame(frame, position);
        }
        let number = |text: &&str| (convention.register)(text).map(i64::from).or_else(|| self.constant(text));
        let numbers: Vec<i64> = list.iter().map(number).collect::<Option<_>>()?;
        let bytes = &mut frame.instructions;
        if position != frame.position {
            bytes.push(DW_CFA_advance_loc4.0);
            bytes.extend((position as u32 - frame.position as u32).to_le_bytes());
        }
        let offset = *frame.offsets.last()?;
        let (code, operands, offset) = match (word, &numbers[..]) {
            ("def_cfa", &[register, offset]) => (DW_CFA_def_cfa, vec![register, offset], offset),
            ("def_cfa_offset", &[offset]) => (DW_CFA_def_cfa_offset, vec![offset], offset),
            ("adjust_cfa_offset", &[step]) => (DW_CFA_def_cfa_offset, vec![offset.checked_add(step)?], offset + step),
            ("def_cfa_register", [_]) => (DW_CFA_def_cfa_register, numbers.clone(), offset),
            ("offset" | "rel_offset", &[register, _]) => (DW_CFA_offset_extended_sf, vec![register], offset),
            ("restore", [_]) => (DW_CFA_restore_extended, numbers.clone(), offset),
            ("undefined", [_]) => (DW_CFA_undefined, numbers.clone(), offset),
            ("same_value", [_]) => (DW_CFA_same_value, numbers.clone(), offset),
            ("register", [_, _]) => (DW_CFA_register, numbers.clone(), offset),
            ("remember_state", []) => {
                frame.offsets.push(offset);
                (DW_CFA_remember_state, Vec::new(), offset)
            }
            ("restore_state", []) => {
                frame.offsets.pop();
                (DW_CFA_restore_state, Vec::new(), *frame.offsets.last()?)
            }
            ("escape", _) => {
                bytes.extend(numbers.iter().map(|&byte| byte as u8));
                (DW_CFA_nop, Vec::new(), offset)
            }
            _ => return None,
        };
        bytes.extend((word != "escape").then_some(code.0));
        operands.into_iter().try_for_each(|operand| unsigned(bytes, operand.try_into().ok()?).ok().map(drop))?;
        if code == DW_CFA_offset_extended_sf {
            let place = numbers[1].checked_sub(if word == "offset" { 0 } else { offset })?;
            signed(bytes, (place % DATA_ALIGNMENT == 0).then_some(place / DATA_ALIGNMENT)?).ok()?;
        }
        *frame.offsets.last_mut()? = offset;
        self.frame = Some(Frame { position, ..frame });
        Some(())
    }

    fn finish_frame(&mut self, frame: Frame, length: i64) -> Option<()> {
        let (chosen, &FrameConvention { return_address, stack_pointer, pushed_bytes, .. }) =
            (self.chosen, &self.dialect.frames);
        self.choose_section(SECTION)?;
        self.section().alignment_log2 = 3;
        if self.bytes().is_empty() {
            let mut common = vec![0, 0, 0, 0, 1, b'z', b'R', 0, 1, DATA_ALIGNMENT as u8 & 0x7f, return_address, 1];
            common.extend([DW_EH_PE_pcrel.0, DW_CFA_def_cfa.0, stack_pointer, pushed_bytes]);
            common.extend([DW_CFA_offset.0 | return_address, 1].into_iter().filter(|_| pushed_bytes > 0));
            self.bytes().extend(record(common));
        }
        let to_common = self.bytes().len() as u32 + 4;
        let body = [&to_common.to_le_bytes()[..], &[0; 8], &length.to_le_bytes(), &[0], &frame.instructions].concat();
        let bytes = record(body);
        self.bytes().extend(&bytes[..8]);
        self.datum(frame.start.subtract(self.here())?, 8)?;
        self.bytes().extend(&bytes[16..]);
        self.chosen = chosen;
        Some(())
    }
}
