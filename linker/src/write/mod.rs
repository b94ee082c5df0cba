//! Produces the bytes of the image: the segments, then `__LINKEDIT`, then what is computed from both.

mod commands;
mod contents;
mod loader_tables;
mod symbol_table;
mod symbols;

use crate::indirections::Indirections;
use crate::layout::{FILE_SIZE_LIMIT, Layout};
use crate::program::Program;
use crate::{debug_map, memory};
use anyhow::{Result, ensure};
use commands::Trailer;
use memmap2::MmapMut;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use symbol_table::SymbolTable;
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
pub fn build_image(program: &Program, indirections: &Indirections, layout: &Layout) -> Result<[MmapMut; 2]> {
    let image = Image { program, indirections, layout };
    let config = program.config;
    let start = layout.segments.last().map_or(0, |linkedit| linkedit.file_offset as usize);
    let mut segments = memory::zeros(start)?;
    let (exports, sources) = rayon::join(|| image.exports(), || debug_map::sources(program));
    let (fixups, (export_trie, (symbols, function_starts))) = rayon::join(
        || image.write_segments(&mut segments),
        || {
            let others = || rayon::join(|| SymbolTable::new(image, &sources, &exports), || image.function_starts());
            rayon::join(|| image.export_trie(&exports), others)
        },
    );
    let (fixups, data_in_code, indirect_symbols) = (fixups?, image.data_in_code(), symbols.indirect_symbols());

    // The order is the one that `codesign` and `strip` insist on. Each table's size counts its padding.
    let mut end = start;
    let mut place = |size: usize, alignment: usize| -> Extent {
        let offset = end;
        end = (end + size).next_multiple_of(alignment);
        [offset as u32, (end - offset) as u32]
    };
    let is_weak =
        |&id: &crate::resolve::symbols::SymbolId| program.symbols[id].is_weak || program.symbols[id].is_weak_in_dylib;
    let mut trailer = Trailer {
        fixups: fixups.each_ref().map(|table| place(table.len(), 8)),
        exports: place(export_trie.len(), 8),
        function_starts: place(function_starts.len(), 8),
        data_in_code: place(data_in_code.len(), 8),
        symbols: place(symbols.table_size(), 8),
        indirect_symbols: place(indirect_symbols.len(), 8),
        strings: place(symbols.string_size(), 16),
        symbol_counts: symbols.counts,
        defines_weak: exports.iter().any(is_weak),
        ..Trailer::default()
    };

    let final_name = config.options.final_output.as_ref().map_or(config.options.output.as_path(), |name| name.as_ref());
    let signature = Signature {
        identifier: final_name.file_name().unwrap_or_default().as_bytes(),
        signed_size: end,
        text_size: layout.segments.iter().find(|segment| segment.name == b"__TEXT").map_or(0, |text| text.file_size),
        is_executable: config.is_executable(),
    };
    let signature_size = if config.sign { signature.size() } else { 0 };
    ensure!((signature.signed_size + signature_size) as u64 <= FILE_SIZE_LIMIT, "the output is too large for Mach-O");
    trailer.signature = [signature.signed_size as u32, signature_size as u32];
    trailer.size = (end - start + signature_size) as u64;

    let mut last_part = memory::zeros(trailer.size as usize)?;
    let (linkedit, signature_bytes) = last_part.split_at_mut(end - start);
    let offset = |[offset, _]: Extent| offset as usize - start;
    let tables = [
        (trailer.exports, &export_trie),
        (trailer.function_starts, &function_starts),
        (trailer.data_in_code, &data_in_code),
        (trailer.indirect_symbols, &indirect_symbols),
    ];
    for (extent, table) in trailer.fixups.into_iter().zip(&fixups).chain(tables) {
        linkedit[offset(extent)..][..table.len()].copy_from_slice(table);
    }
    let (before, strings) = linkedit.split_at_mut(offset(trailer.strings));
    symbols.write(&mut before[offset(trailer.symbols)..][..symbols.table_size()], strings);
    let linkedit = &*linkedit;

    let _span = tracing::info_span!("hash").entered();
    let put_header = |segments: &mut [u8], trailer: &Trailer| {
        let header = image.header(trailer);
        segments[..header.len()].copy_from_slice(&header);
    };
    put_header(&mut segments, &trailer);
    let salt = config.options.image.random_uuid.then(|| RandomState::new().hash_one(0).to_le_bytes());
    trailer.uuid = signature::uuid(signature.identifier, [&segments, salt.as_ref().map_or(linkedit, |salt| salt)]);
    put_header(&mut segments, &trailer);
    if config.sign {
        signature_bytes.copy_from_slice(&signature.build([&segments, linkedit]));
    }
    Ok([segments, last_part])
}
