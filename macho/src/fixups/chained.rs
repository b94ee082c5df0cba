//! Chained fixups: each pointer holds its own target and the distance to the next pointer on its page.

use super::{Bind, Import, locate};
use crate::header::Segment;
use crate::{Append, OrderedSet};
use anyhow::{Result, ensure};

/// Chains step in units of this many bytes, so every pointer must be aligned to it.
pub const STRIDE: u64 = 4;

const POINTER_FORMAT_64: u16 = 2;
const PAGE_WITHOUT_FIXUPS: u16 = 0xffff;
const HEADER_SIZE: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum ImportFormat {
    Plain = 1,
    Addend32 = 2,
    Addend64 = 3,
}

/// Links the pointers in `image` into chains and returns the table that describes them. A rebased pointer must
/// already hold its target.
pub fn encode(
    image: &mut [u8],
    segments: &[Segment],
    page_size: u64,
    rebases: &[u64],
    binds: &[Bind],
) -> Result<Vec<u8>> {
    let mut imports: OrderedSet<(Import, i64)> = OrderedSet::default();
    let mut pointers: Vec<(u64, Option<u64>)> = rebases.iter().map(|&address| (address, None)).collect();
    for bind in binds {
        let inline_addend = u8::try_from(bind.addend).unwrap_or(0);
        let index = imports.insert_full((bind.import, bind.addend - i64::from(inline_addend))).0 as u64;
        pointers.push((bind.address, Some(1 << 63 | u64::from(inline_addend) << 24 | index)));
    }
    ensure!(imports.len() < 1 << 24, "too many imports for chained fixups; link with -no_fixup_chains");
    pointers.sort_by_key(|pointer| pointer.0);

    let mut page_starts = vec![Vec::new(); segments.len()];
    for page in pointers.chunk_by(|a, b| a.0 / page_size == b.0 / page_size) {
        let (segment, offset) = locate(segments, page[0].0);
        page_starts[segment].resize((offset / page_size) as usize, PAGE_WITHOUT_FIXUPS);
        page_starts[segment].push((offset % page_size) as u16);
        for (index, &(address, bind)) in page.iter().enumerate() {
            let position = (segments[segment].file_offset + address - segments[segment].address) as usize;
            let field: &mut [u8; 8] = image[position..].first_chunk_mut().expect("pointers lie within the image");
            let next = page.get(index + 1).map_or(0, |next| (next.0 - address) / STRIDE);
            let content = bind.map_or_else(|| rebase(u64::from_le_bytes(*field)), Ok)?;
            *field = (content | next << 51).to_le_bytes();
        }
    }

    let mut table = vec![0; HEADER_SIZE];
    put_starts(&mut table, segments, &page_starts, page_size)?;
    table.pad_to(8);
    let imports_offset = table.len() as u32;
    let (format, names) = put_imports(&mut table, &imports);
    let mut header = Vec::new();
    header.put_u32s(&[0, HEADER_SIZE as u32, imports_offset, table.len() as u32, imports.len() as u32, format as u32]);
    table[..header.len()].copy_from_slice(&header);
    table.extend(names);
    Ok(table)
}

/// Packs a target's low 36 bits and its top byte.
fn rebase(target: u64) -> Result<u64> {
    let fits = target << 8 >> 44 == 0;
    ensure!(fits, "a pointer to {target:#x} is out of the range of chained fixups; link with -no_fixup_chains");
    Ok(target & ((1 << 36) - 1) | target >> 56 << 36)
}

fn put_starts(table: &mut Vec<u8>, segments: &[Segment], page_starts: &[Vec<u16>], page_size: u64) -> Result<()> {
    let base = segments.iter().find(|segment| segment.file_size != 0).map_or(0, |segment| segment.address);
    let start = table.len();
    table.put_u32s(&[segments.len() as u32]);
    table.resize(table.len() + 4 * segments.len(), 0);
    for (index, pages) in page_starts.iter().enumerate().filter(|(_, pages)| !pages.is_empty()) {
        ensure!(pages.len() <= 0xffff, "a segment is too large for chained fixups; link with -no_fixup_chains");
        table.pad_to(8);
        let offset = (table.len() - start) as u32;
        table[start + 4 + 4 * index..][..4].copy_from_slice(&offset.to_le_bytes());
        table.put_u32s(&[(22 + 2 * pages.len() as u32).next_multiple_of(8)]);
        table.put_u16(page_size as u16);
        table.put_u16(POINTER_FORMAT_64);
        table.put_u64s(&[segments[index].address - base]);
        table.put_u32s(&[0]);
        table.put_u16(pages.len() as u16);
        pages.iter().for_each(|&page| table.put_u16(page));
    }
    Ok(())
}

/// Appends the imports in the smallest format that holds them all. Returns that, and the pool of names.
fn put_imports(table: &mut Vec<u8>, imports: &OrderedSet<(Import, i64)>) -> (ImportFormat, Vec<u8>) {
    let pool_size: usize = imports.iter().map(|(import, _)| import.name.bytes.len() + 1).sum();
    let is_wide = |(import, addend): &(Import, i64)| import.ordinal > 0xf0 || i32::try_from(*addend).is_err();
    let format = if pool_size >= 1 << 23 || imports.iter().any(is_wide) {
        ImportFormat::Addend64
    } else if imports.iter().any(|&(_, addend)| addend != 0) {
        ImportFormat::Addend32
    } else {
        ImportFormat::Plain
    };
    let mut names = Vec::with_capacity(pool_size);
    for &(import, addend) in imports {
        let (weak, name) = (u32::from(import.weak_reference), names.len() as u32);
        let narrow = u32::from(import.ordinal as u8) | weak << 8 | name << 9;
        match format {
            ImportFormat::Plain => table.put_u32s(&[narrow]),
            ImportFormat::Addend32 => table.put_u32s(&[narrow, addend as u32]),
            ImportFormat::Addend64 => {
                table.put_u32s(&[u32::from(import.ordinal as u16) | weak << 16, name]);
                table.put_u64s(&[addend as u64]);
            }
        }
        names.put_c_string(import.name.bytes);
    }
    (format, names)
}
