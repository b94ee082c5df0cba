//! A vector of 256 bits that crosses a call is worked on in halves, and is in one register only for the call.

use crate::encode::Buffer;

/// The register `n` with the register `8 + n`, for each bit `n` of `registers`.
fn each_pair(buffer: &mut Buffer, registers: u8, opcode: u8, second_source: impl Fn(u8) -> u8) {
    for number in (0..8).filter(|number| registers >> number & 1 != 0) {
        buffer.raw(&[0xc4, 0xc3, (!second_source(number) & 15) << 3 | 5, opcode, 0xc0 | number << 3 | number, 1]);
    }
}

/// `vinsertf128`
pub fn join_halves(buffer: &mut Buffer, registers: u8) {
    each_pair(buffer, registers, 0x18, |number| number);
}

/// `vextractf128`, and then `vzeroupper`, without which SSE instructions would be slow.
pub fn split_halves(buffer: &mut Buffer, registers: u8) {
    each_pair(buffer, registers, 0x19, |_| 0);
    if registers != 0 {
        clear_upper_halves(buffer);
    }
}

/// `vzeroupper`
pub fn clear_upper_halves(buffer: &mut Buffer) {
    buffer.raw(&[0xc5, 0xf8, 0x77]);
}
