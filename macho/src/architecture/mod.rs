//! Everything that differs between processors, behind one trait.

mod arm64;
mod x86_64;

use crate::object_file::{Hint, Relocation, RelocationKind};
use crate::{Append, abi};
use anyhow::Result;
pub use arm64::Arm64;
pub use x86_64::X86_64;

/// The processors that images can be built for.
pub const SUPPORTED: &[&dyn Architecture] = &[&X86_64, &Arm64];

/// Constants of one processor.
pub struct Properties {
    pub name: &'static str,
    /// Slices of a text stub that serve when it has none under `name`.
    pub stub_fallbacks: &'static [&'static str],
    pub cpu_type: u32,
    pub cpu_subtype: u32,
    pub page_size: u64,
    pub stub_size: u64,
    pub stub_helper_header_size: u64,
    pub stub_helper_size: u64,
    /// How far a call reaches in either direction, and the size of a thunk to go further; zero if there are none.
    pub branch_range: u64,
    pub thunk_size: u64,
    /// The compact unwind mode that defers to `__eh_frame`.
    pub unwind_dwarf_mode: u32,
    /// The compact unwind mode that reads the frame size from the function's code, so neighbours cannot share it.
    pub unwind_indirect_mode: Option<u32>,
    /// The kernel runs only signed images.
    pub needs_signature: bool,
}

/// A relocation whose meaning is decoded, but whose target is still as the file numbers it.
#[derive(Clone, Copy, Debug)]
pub struct RawRelocation {
    /// From the start of the section.
    pub offset: u32,
    pub kind: RelocationKind,
    pub form: u8,
    pub size: u8,
    /// `index` counts symbols from 0, not sections from 1.
    pub external: bool,
    pub index: u32,
    /// Added to the symbol; when the target is a section, the address that is meant.
    pub addend: i64,
}

impl RawRelocation {
    /// Appends the entry as a file has it.
    fn put(&self, is_relative: bool, table: &mut Vec<u8>) {
        let details = u32::from(is_relative) | self.size.ilog2() << 1 | u32::from(self.external) << 3;
        table.put_u32s(&[self.offset, self.index & 0xff_ffff | details << 24 | u32::from(self.form) << 28]);
    }

    fn store(&self, field: &mut [u8], value: i64) {
        field[..self.size.into()].copy_from_slice(&value.to_le_bytes()[..self.size.into()]);
    }
}

/// What an instruction of a [`MessageStub`] refers to.
#[derive(Clone, Copy)]
pub enum MessageOperand {
    Class,
    /// The selector's reference.
    Selector,
    /// `objc_msgSend`.
    Sender,
}

/// Code that loads a selector, and perhaps a class as the receiver, and goes on to send the message.
#[derive(Default)]
pub struct MessageStub {
    pub code: Vec<u8>,
    /// As a power of two.
    pub alignment: u8,
    /// The offset, kind and form of each relocation.
    pub fields: Vec<(u32, RelocationKind, u8, MessageOperand)>,
}

/// Where a function with a frame pointer keeps its caller's registers, which have DWARF's numbers here.
pub struct FrameLayout {
    pub frame_pointer: u8,
    pub return_address: u8,
    /// Each other register, with its distance in words below the top of the frame.
    pub saved: Vec<(u8, u32)>,
    /// The form and addend of the relocation for the distance from a field to a GOT slot.
    pub slot_distance: (u8, i64),
}

pub trait Architecture: Sync {
    fn properties(&self) -> &'static Properties;

    /// Decodes the relocations of the section that holds `data` at `address`.
    fn read_relocations(
        &self,
        entries: &[abi::Relocation<object::LittleEndian>],
        data: &[u8],
        address: u64,
    ) -> Result<Vec<RawRelocation>>;

    /// The reverse of reading, for a relocation that names a symbol or is a pointer. Stores the addend in `field` or
    /// in an entry of its own.
    fn write_relocation(&self, relocation: &RawRelocation, field: &mut [u8], table: &mut Vec<u8>) -> Result<()>;

    /// Decodes a compact unwind encoding, if it is that of a function with a frame pointer.
    fn frame_layout(&self, encoding: u32) -> Option<FrameLayout>;

    /// A small stub branches to `objc_msgSend`'s own stub; the others load its GOT slot.
    fn message_stub(&self, loads_class: bool, is_small: bool) -> MessageStub;

    /// Whether the load of a GOT slot in `code` is an instruction that can compute the address instead.
    fn can_relax(&self, code: &[u8], relocation: &Relocation) -> bool;

    /// Rewrites a load that [`Self::can_relax`] accepted.
    fn relax(&self, code: &mut [u8], relocation: &Relocation);

    /// Makes the field at address `place` refer to `target`, which includes the addend.
    fn apply(&self, code: &mut [u8], relocation: &Relocation, place: u64, target: u64) -> Result<()>;

    /// A jump through the pointer at `slot`.
    fn write_stub(&self, code: &mut [u8], address: u64, slot: u64) -> Result<()>;

    /// Passes the address `cache` to the loader's binder, whose pointer is at `binder_slot`.
    fn write_stub_helper_header(&self, code: &mut [u8], address: u64, cache: u64, binder_slot: u64) -> Result<()>;

    /// Passes `record`, an offset into the lazy binding table, to the code at `header`.
    fn write_stub_helper(&self, code: &mut [u8], address: u64, header: u64, record: u32) -> Result<()>;

    /// A jump to a `target` that a branch cannot reach.
    fn write_thunk(&self, _code: &mut [u8], _address: u64, _target: u64) -> Result<()> {
        Ok(())
    }

    /// Shortens a sequence in an atom that has been relocated for `address`.
    fn follow_hint(&self, _code: &mut [u8], _address: u64, _hint: &Hint) {}
}

/// A processor's name, for errors about inputs that were built for another.
pub fn cpu_name(cpu_type: u32) -> &'static str {
    match cpu_type {
        abi::CPU_TYPE_X86_64 => "x86_64",
        abi::CPU_TYPE_X86 => "i386",
        abi::CPU_TYPE_ARM64 => "arm64",
        abi::CPU_TYPE_ARM64_32 => "arm64_32",
        abi::CPU_TYPE_ARM => "arm",
        _ => "an unknown processor",
    }
}
