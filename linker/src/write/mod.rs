//! Produces the bytes of the image: the segments, then `__LINKEDIT`, then what is computed from both.

mod commands;
mod contents;
mod loader_tables;
mod symbols;

use crate::indirections::Indirections;
use crate::layout::{FILE_SIZE_LIMIT, Layout};
use crate::program::Program;
use anyhow::{Result, ensure};
use commands::Trailer;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use thinweld_macho::Append;
use thinweld_macho::header::Extent;
use thinweld_macho::signature::{self, Signature};

/// All that is settled before writing starts.
#[derive(Clone, Copy)]
struct Image<'link, 'data> {
    program: &'link Program<'data>,
    indirections: &'link Indirections,
    layout: &'link Layout<'data>,
}

pub fn header_size(program: &Program, indirections: &Indirections, layout: &Layout) -> u64 {
    Image { program, indirections, layout }.header(&Trailer::default()).len() as u64
}

/// Returns the file in consecutive parts.
#[tracing::instrument(name = "build image", skip_all)]
pub fn build_image(program: &Program, indirections: &Indirections, layout: &Layout) -> Result<Vec<Vec<u8>>> {
    let image = Image { program, indirections, layout };
    let config = program.config;
    let start = layout.segments.last().map_or(0, |linkedit| linkedit.file_offset as usize);
    let mut segments = vec![0; start];
    let (fixups, (symbols, function_starts)) = rayon::join(
        || image.write_segments(&mut segments),
        || rayon::join(|| image.symbol_tables(), || image.function_starts()),
    );
    let fixups = fixups?;

    // The order is the one that `codesign` and `strip` insist on. Each table's size counts its padding.
    let mut linkedit = Vec::new();
    let mut put = |table: &[u8], alignment: usize| -> Extent {
        let offset = linkedit.len();
        linkedit.extend_from_slice(table);
        linkedit.pad_to(alignment);
        [(start + offset) as u32, (linkedit.len() - offset) as u32]
    };
    let mut trailer = Trailer {
        fixups: fixups.each_ref().map(|table| put(table, 8)),
        exports: put(&symbols.export_trie, 8),
        function_starts: put(&function_starts, 8),
        data_in_code: put(&image.data_in_code(), 8),
        symbols: put(&symbols.table, 8),
        indirect_symbols: put(&symbols.indirect, 8),
        strings: put(&symbols.strings, 16),
        symbol_counts: symbols.counts,
        defines_weak: symbols.defines_weak,
        ..Trailer::default()
    };
    let final_name = config.options.final_output.as_ref().map_or(config.options.output.as_path(), |name| name.as_ref());
    let signature = Signature {
        identifier: final_name.file_name().unwrap_or_default().as_bytes(),
        signed_size: start + linkedit.len(),
        text_size: layout.segments.iter().find(|segment| segment.name == b"__TEXT").map_or(0, |text| text.file_size),
        is_executable: config.is_executable(),
    };
    let signature_size = if config.sign { signature.size() } else { 0 };
    ensure!((signature.signed_size + signature_size) as u64 <= FILE_SIZE_LIMIT, "the output is too large for Mach-O");
    trailer.signature = [signature.signed_size as u32, signature_size as u32];
    trailer.size = (linkedit.len() + signature_size) as u64;

    let _span = tracing::info_span!("hash").entered();
    let put_header = |segments: &mut [u8], trailer: &Trailer| {
        let header = image.header(trailer);
        segments[..header.len()].copy_from_slice(&header);
    };
    put_header(&mut segments, &trailer);
    let salt = config.options.image.random_uuid.then(|| RandomState::new().hash_one(0).to_le_bytes());
    trailer.uuid = signature::uuid(signature.identifier, [&segments, salt.as_ref().map_or(&linkedit, |salt| salt)]);
    put_header(&mut segments, &trailer);
    let signature = if config.sign { signature.build([&segments, &linkedit]) } else { Vec::new() };
    Ok(vec![segments, linkedit, signature])
}
