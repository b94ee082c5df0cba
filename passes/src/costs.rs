//! The little that passes are told about the processor. It decides what pays, never what is right.

/// The default is a processor with few registers and the plainest addresses and vectors.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// The integer registers that can hold values, and how many of those a call preserves.
    pub registers: u32,
    pub preserved_registers: u32,
    /// An address holds an index scaled by up to eight, and a displacement too. Otherwise it holds one of them, and an
    /// index is scaled by the size of the access or not at all.
    pub has_full_addresses: bool,
    /// An access can also step its base register, by a small constant.
    pub has_stepping_accesses: bool,
    /// Two accesses to neighbouring words can be one instruction.
    pub has_paired_accesses: bool,
    /// Vector operations exist for nearly every width and sign, as in NEON and unlike in SSE4.1.
    pub has_regular_vectors: bool,
}

impl Default for Costs {
    fn default() -> Costs {
        Costs {
            registers: 14,
            preserved_registers: 5,
            has_full_addresses: false,
            has_stepping_accesses: false,
            has_paired_accesses: false,
            has_regular_vectors: false,
        }
    }
}

impl Costs {
    /// Whether an access of `size` bytes can add an index times `scale` to its base.
    pub(crate) fn can_index(&self, scale: i64, size: u32, has_displacement: bool) -> bool {
        match self.has_full_addresses {
            true => matches!(scale, 1 | 2 | 4 | 8),
            false => !has_displacement && size <= 16 && (scale == 1 || scale == size.into()),
        }
    }
}
