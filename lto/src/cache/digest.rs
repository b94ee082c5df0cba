//! Hashes of 128 bits.

use std::hash::{Hash, Hasher};
use twox_hash::XxHash3_128;

pub type Digest = u128;

/// Longer runs of bytes are hashed where they lie.
const LONGEST_COPIED: usize = 1 << 12;

/// Collects many small fields, since hashing them all at once is much faster.
pub struct Digester(Vec<u8>);

impl Default for Digester {
    fn default() -> Self {
        Digester(Vec::with_capacity(1024))
    }
}

impl Digester {
    pub fn of(value: impl Hash) -> Digest {
        let mut digester = Digester::default();
        value.hash(&mut digester);
        digester.digest()
    }

    pub fn digest(&self) -> Digest {
        XxHash3_128::oneshot(&self.0)
    }
}

impl Hasher for Digester {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        if bytes.len() > LONGEST_COPIED {
            self.0.extend(XxHash3_128::oneshot(bytes).to_le_bytes());
        } else {
            self.0.extend_from_slice(bytes);
        }
    }

    fn finish(&self) -> u64 {
        self.digest() as u64
    }
}
