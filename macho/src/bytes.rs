//! Little-endian fields, read from slices and appended to buffers.

use anyhow::{Context, Result};

/// Reads a sign-extended field of 1 to 8 bytes.
#[inline]
pub(crate) fn read_signed(data: &[u8], offset: usize, size: usize) -> Result<i64> {
    let field = data.get(offset..offset + size).context("a field lies outside its section")?;
    let bytes = data[offset..]
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|index| field.get(index).copied().unwrap_or(0)));
    Ok(i64::from_le_bytes(bytes) << (64 - 8 * size) >> (64 - 8 * size))
}

#[inline]
pub(crate) fn read_u32(data: &[u8], offset: usize) -> Result<u32> {
    Ok(read_signed(data, offset, 4)? as u32)
}

/// Appends encoded values to a buffer.
pub trait Append {
    fn put_u16(&mut self, value: u16);
    fn put_u32s(&mut self, values: &[u32]);
    fn put_u64s(&mut self, values: &[u64]);
    fn put_uleb(&mut self, value: u64);
    fn put_sleb(&mut self, value: i64);
    fn put_c_string(&mut self, text: &[u8]);
    fn pad_to(&mut self, alignment: usize);
}

impl Append for Vec<u8> {
    #[inline]
    fn put_u16(&mut self, value: u16) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_u32s(&mut self, values: &[u32]) {
        values.iter().for_each(|value| self.extend_from_slice(&value.to_le_bytes()));
    }

    #[inline]
    fn put_u64s(&mut self, values: &[u64]) {
        values.iter().for_each(|value| self.extend_from_slice(&value.to_le_bytes()));
    }

    #[inline]
    fn put_uleb(&mut self, value: u64) {
        leb128::write::unsigned(self, value).expect("writing to memory cannot fail");
    }

    fn put_sleb(&mut self, value: i64) {
        leb128::write::signed(self, value).expect("writing to memory cannot fail");
    }

    #[inline]
    fn put_c_string(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
        self.push(0);
    }

    fn pad_to(&mut self, alignment: usize) {
        self.resize(self.len().next_multiple_of(alignment), 0);
    }
}
