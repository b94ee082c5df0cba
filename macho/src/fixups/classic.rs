//! The opcode streams of `LC_DYLD_INFO_ONLY`.

use super::{Bind, Import, locate};
use crate::header::Segment;
use crate::{Append, abi};

/// Encodes ascending addresses of pointers that slide with the image.
pub fn rebases(segments: &[Segment], addresses: &[u64]) -> Vec<u8> {
    if addresses.is_empty() {
        return Vec::new();
    }
    let mut stream = vec![abi::REBASE_OPCODE_SET_TYPE_IMM | abi::REBASE_TYPE_POINTER];
    let mut cursor = None;
    let is_run = |&a: &u64, &b: &u64| a + 8 == b && locate(segments, a).0 == locate(segments, b).0;
    for run in addresses.chunk_by(is_run) {
        let (segment, offset) = locate(segments, run[0]);
        match cursor.filter(|&(current, at)| current == segment && at <= offset).map(|(_, at)| offset - at) {
            Some(gap @ 0..128) if gap % 8 == 0 => stream.push(abi::REBASE_OPCODE_ADD_ADDR_IMM_SCALED | (gap / 8) as u8),
            Some(gap) => put_with_operand(&mut stream, abi::REBASE_OPCODE_ADD_ADDR_ULEB, gap),
            None => {
                put_with_operand(&mut stream, abi::REBASE_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB | segment as u8, offset)
            }
        }
        match run.len() {
            count @ 0..16 => stream.push(abi::REBASE_OPCODE_DO_REBASE_IMM_TIMES | count as u8),
            count => put_with_operand(&mut stream, abi::REBASE_OPCODE_DO_REBASE_ULEB_TIMES, count as u64),
        }
        cursor = Some((segment, offset + 8 * run.len() as u64));
    }
    stream.push(abi::REBASE_OPCODE_DONE);
    stream
}

/// Encodes pointers that are bound when the image is loaded.
pub fn binds(segments: &[Segment], mut binds: Vec<Bind>) -> Vec<u8> {
    binds.sort_by_key(|bind| bind.import.name.bytes);
    let mut stream = Vec::new();
    for group in binds.chunk_by(|a, b| a.import == b.import) {
        put_import(&mut stream, &group[0].import);
        put_places(&mut stream, segments, group);
    }
    terminated(stream)
}

/// Encodes pointers to weak definitions, and the names of strong definitions that override those of other images.
/// The loader merges the streams of all images, so they are in order of name.
pub fn weak_binds(segments: &[Segment], mut binds: Vec<Bind>, overrides: &[&[u8]]) -> Vec<u8> {
    binds.sort_by_key(|bind| bind.import.name.bytes);
    let groups = binds
        .chunk_by(|a, b| a.import.name.bytes == b.import.name.bytes)
        .map(|group| (group[0].import.name.bytes, group));
    let mut groups: Vec<(&[u8], &[Bind])> = groups.chain(overrides.iter().map(|&name| (name, &[][..]))).collect();
    groups.sort_by_key(|group| group.0);
    let mut stream = Vec::new();
    for (name, group) in groups {
        if group.is_empty() {
            put_name(&mut stream, name, abi::BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION);
        } else {
            put_name(&mut stream, name, 0);
            put_places(&mut stream, segments, group);
        }
    }
    terminated(stream)
}

/// Encodes pointers that are bound at their first call. Also returns where the record of each starts.
pub fn lazy_binds(segments: &[Segment], binds: &[Bind]) -> (Vec<u8>, Vec<u32>) {
    let mut stream = Vec::new();
    let mut records = Vec::new();
    for bind in binds {
        records.push(stream.len() as u32);
        put_address(&mut stream, segments, bind.address);
        put_import(&mut stream, &bind.import);
        stream.extend([abi::BIND_OPCODE_DO_BIND, abi::BIND_OPCODE_DONE]);
    }
    (stream, records)
}

fn terminated(mut stream: Vec<u8>) -> Vec<u8> {
    if !stream.is_empty() {
        stream.push(abi::BIND_OPCODE_DONE);
    }
    stream
}

fn put_with_operand(stream: &mut Vec<u8>, opcode: u8, operand: u64) {
    stream.push(opcode);
    stream.put_uleb(operand);
}

fn put_address(stream: &mut Vec<u8>, segments: &[Segment], address: u64) {
    let (segment, offset) = locate(segments, address);
    put_with_operand(stream, abi::BIND_OPCODE_SET_SEGMENT_AND_OFFSET_ULEB | segment as u8, offset);
}

fn put_name(stream: &mut Vec<u8>, name: &[u8], flags: u8) {
    stream.push(abi::BIND_OPCODE_SET_SYMBOL_TRAILING_FLAGS_IMM | flags);
    stream.put_c_string(name);
}

fn put_import(stream: &mut Vec<u8>, import: &Import) {
    match import.ordinal {
        special @ ..=0 => {
            stream.push(abi::BIND_OPCODE_SET_DYLIB_SPECIAL_IMM | special as u8 & abi::BIND_IMMEDIATE_MASK)
        }
        small @ 1..16 => stream.push(abi::BIND_OPCODE_SET_DYLIB_ORDINAL_IMM | small as u8),
        large => put_with_operand(stream, abi::BIND_OPCODE_SET_DYLIB_ORDINAL_ULEB, large as u64),
    }
    put_name(stream, import.name.bytes, if import.weak_reference { abi::BIND_SYMBOL_FLAGS_WEAK_IMPORT } else { 0 });
}

/// Binds the current symbol at each place, and leaves the addend at zero.
fn put_places(stream: &mut Vec<u8>, segments: &[Segment], binds: &[Bind]) {
    stream.push(abi::BIND_OPCODE_SET_TYPE_IMM | abi::BIND_TYPE_POINTER);
    let mut current = 0;
    let mut set_addend = |stream: &mut Vec<u8>, addend: i64| {
        if std::mem::replace(&mut current, addend) != addend {
            stream.push(abi::BIND_OPCODE_SET_ADDEND_SLEB);
            stream.put_sleb(addend);
        }
    };
    for bind in binds {
        set_addend(stream, bind.addend);
        put_address(stream, segments, bind.address);
        stream.push(abi::BIND_OPCODE_DO_BIND);
    }
    set_addend(stream, 0);
}
