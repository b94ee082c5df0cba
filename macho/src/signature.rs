//! What is computed from an image's finished bytes: its UUID and its ad-hoc code signature.
//!
//! Both take the image in parts, of which all but the last are whole pages.

use crate::Append;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use twox_hash::XxHash3_128;

const PAGE_SIZE: usize = 4096;
const HASH_SIZE: usize = 32;
const SUPER_BLOB_SIZE: usize = 24;
const DIRECTORY_SIZE: usize = 88;
const EMBEDDED_SIGNATURE_MAGIC: u32 = 0xfade_0cc0;
const DIRECTORY_MAGIC: u32 = 0xfade_0c02;
const DIRECTORY_VERSION: u32 = 0x20400;
const AD_HOC_AND_LINKER_SIGNED: u32 = 0x2_0002;
const SHA_256: u8 = 2;

/// Fixed, so that the UUID does not depend on the number of threads.
const UUID_CHUNK_SIZE: usize = 1 << 18;

/// Equal images of different names differ, since tools find symbols and permissions by UUID.
pub fn uuid(name: &[u8], parts: [&[u8]; 2]) -> [u8; 16] {
    let chunks = parts[0].par_chunks(UUID_CHUNK_SIZE).chain(parts[1].par_chunks(UUID_CHUNK_SIZE)).chain([name]);
    let hashes: Vec<[u8; 16]> = chunks.map(|chunk| XxHash3_128::oneshot(chunk).to_le_bytes()).collect();
    let mut uuid = XxHash3_128::oneshot(hashes.as_flattened()).to_le_bytes();
    // Version 3, made from a hash, of the standard variant.
    uuid[6] = uuid[6] & 0x0f | 0x30;
    uuid[8] = uuid[8] & 0x3f | 0x80;
    uuid
}

pub struct Signature<'a> {
    pub identifier: &'a [u8],
    /// Everything before the signature.
    pub signed_size: usize,
    pub text_size: u64,
    pub is_executable: bool,
}

impl Signature<'_> {
    fn hashes_offset(&self) -> usize {
        (SUPER_BLOB_SIZE + DIRECTORY_SIZE + self.identifier.len() + 1).next_multiple_of(16)
    }

    pub fn size(&self) -> usize {
        self.hashes_offset() + HASH_SIZE * self.signed_size.div_ceil(PAGE_SIZE)
    }

    pub fn build(&self, parts: [&[u8]; 2]) -> Vec<u8> {
        let super_blob = [EMBEDDED_SIGNATURE_MAGIC, self.size() as u32, 1, 0, SUPER_BLOB_SIZE as u32, 0];
        let directory = [
            DIRECTORY_MAGIC,
            (self.size() - SUPER_BLOB_SIZE) as u32,
            DIRECTORY_VERSION,
            AD_HOC_AND_LINKER_SIGNED,
            (self.hashes_offset() - SUPER_BLOB_SIZE) as u32,
            DIRECTORY_SIZE as u32, // the identifier's offset
            0,                     // special slots
            self.signed_size.div_ceil(PAGE_SIZE) as u32,
            self.signed_size as u32,
        ];
        let mut blob: Vec<u8> = super_blob.into_iter().chain(directory).flat_map(u32::to_be_bytes).collect();
        blob.extend([HASH_SIZE as u8, SHA_256, 0, PAGE_SIZE.ilog2() as u8]);
        blob.extend([0; 24]); // no scatter vector, team or 64-bit limit
        blob.extend([0, self.text_size, self.is_executable.into()].into_iter().flat_map(u64::to_be_bytes));
        blob.put_c_string(self.identifier);
        blob.pad_to(16);
        let pages = parts[0].par_chunks(PAGE_SIZE).chain(parts[1].par_chunks(PAGE_SIZE));
        let hashes: Vec<[u8; HASH_SIZE]> = pages.map(|page| Sha256::digest(page).into()).collect();
        blob.extend(hashes.as_flattened());
        blob
    }
}

#[cfg(test)]
mod uuid_tests {
    #[test]
    fn the_name_tells_equal_images_apart() {
        assert_ne!(super::uuid(b"one", [b"same", b""]), super::uuid(b"two", [b"same", b""]));
    }
}
