//! Which section a definition goes into.

use anyhow::{Context, Result, bail, ensure};
use object::macho::*;
use thinweld_bitcode::{Global, Identity, Layout};
use thinweld_ir::Data;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SectionName<'a> {
    pub segment: &'a str,
    pub name: &'a str,
    /// The type and the attributes.
    pub flags: u32,
}

const fn section(segment: &'static str, name: &'static str, flags: u32) -> SectionName<'static> {
    SectionName { segment, name, flags }
}

pub const TEXT: SectionName = section("__TEXT", "__text", S_ATTR_PURE_INSTRUCTIONS);
pub const EXCEPTION_TABLES: SectionName = section("__TEXT", "__gcc_except_tab", S_REGULAR);
pub const COMPACT_UNWIND: SectionName = section("__LD", "__compact_unwind", S_ATTR_DEBUG);
pub const INITIALISERS: SectionName = section("__DATA", "__mod_init_func", S_MOD_INIT_FUNC_POINTERS);
pub const THREAD_DESCRIPTORS: SectionName = section("__DATA", "__thread_vars", S_THREAD_LOCAL_VARIABLES);
pub const CONSTANTS: SectionName = section("__TEXT", "__const", S_REGULAR);
pub const LOCAL_ZEROS: SectionName = section("__DATA", "__bss", S_ZEROFILL);
const GLOBAL_ZEROS: SectionName = section("__DATA", "__common", S_ZEROFILL);
const STRINGS: SectionName = section("__TEXT", "__cstring", S_CSTRING_LITERALS);
const WIDE_STRINGS: SectionName = section("__TEXT", "__ustring", S_REGULAR);
const RELOCATED_CONSTANTS: SectionName = section("__DATA", "__const", S_REGULAR);
const DATA: SectionName = section("__DATA", "__data", S_REGULAR);
const THREAD_DATA: SectionName = section("__DATA", "__thread_data", S_THREAD_LOCAL_REGULAR);
const THREAD_ZEROS: SectionName = section("__DATA", "__thread_bss", S_THREAD_LOCAL_ZEROFILL);
pub const TERMINATORS: SectionName = section("__DATA", "__mod_term_func", S_MOD_TERM_FUNC_POINTERS);

pub fn literals(size: u64) -> Option<SectionName<'static>> {
    match size {
        4 => Some(section("__TEXT", "__literal4", S_4BYTE_LITERALS)),
        8 => Some(section("__TEXT", "__literal8", S_8BYTE_LITERALS)),
        16 => Some(section("__TEXT", "__literal16", S_16BYTE_LITERALS)),
        _ => None,
    }
}

/// For a variable that names no section.
pub fn choose(global: &Global, data: &Data, layout: Layout, is_weak: bool) -> SectionName<'static> {
    let is_zero = data.bytes.is_empty() && data.references.is_empty();
    let is_constant = global.is_constant && !global.is_externally_initialised;
    if global.is_thread_local {
        return if is_zero { THREAD_ZEROS } else { THREAD_DATA };
    }
    if !is_constant {
        return match global.linkage.is_local() {
            _ if is_weak || !is_zero => DATA,
            true => LOCAL_ZEROS,
            false => GLOBAL_ZEROS,
        };
    }
    // The linker settles a difference, and the loader an address.
    if data.references.iter().any(|reference| reference.minus.is_none()) {
        return RELOCATED_CONSTANTS;
    }
    let can_merge = global.identity == Identity::Irrelevant && global.linkage.is_local() && data.references.is_empty();
    match layout.character_size {
        _ if !can_merge || layout.alignment_log2 > 4 => CONSTANTS,
        Some(1) if is_string(data, 1) => STRINGS,
        Some(2) if is_string(data, 2) => WIDE_STRINGS,
        _ => literals(data.size).filter(|_| 1 << layout.alignment_log2 <= data.size).unwrap_or(CONSTANTS),
    }
}

/// Whether the last character, and no other, is zero.
fn is_string(data: &Data, width: usize) -> bool {
    let length = data.bytes.chunks(width).take_while(|character| character.iter().any(|&byte| byte != 0)).count();
    ((length + 1) * width) as u64 == data.size && data.bytes.iter().skip(length * width).all(|&byte| byte == 0)
}

impl<'a> SectionName<'a> {
    /// Reads `segment,section[,type[,attribute+attribute]]`.
    pub fn parse(specifier: &'a str) -> Result<Self> {
        let read = || {
            let mut fields = specifier.split(',').map(str::trim);
            let (Some(segment), Some(name)) = (fields.next(), fields.next()) else {
                bail!("it needs a segment and a section, with a comma between them");
            };
            ensure!([segment, name].iter().all(|name| (1..=16).contains(&name.len())), "names have 1 to 16 characters");
            let Some(kind) = fields.next().filter(|kind| !kind.is_empty()) else {
                let standard = [TEXT, STRINGS, INITIALISERS, TERMINATORS, LOCAL_ZEROS, GLOBAL_ZEROS];
                let known = standard.into_iter().find(|known| (known.segment, known.name) == (segment, name));
                return Ok(known.unwrap_or(SectionName { segment, name, flags: S_REGULAR }));
            };
            let mut flags = section_type(kind).with_context(|| format!("the type `{kind}` is not supported"))?;
            for word in fields.next().unwrap_or_default().split_terminator('+').map(str::trim) {
                flags |= attribute(word).with_context(|| format!("the attribute `{word}` is unknown"))?;
            }
            Ok(SectionName { segment, name, flags })
        };
        read().with_context(|| format!("section `{specifier}`"))
    }

    pub fn is_zero_fill(&self) -> bool {
        matches!(self.flags & SECTION_TYPE, S_ZEROFILL | S_THREAD_LOCAL_ZEROFILL)
    }
}

fn section_type(name: &str) -> Option<u32> {
    Some(match name {
        "regular" => S_REGULAR,
        "zerofill" => S_ZEROFILL,
        "cstring_literals" => S_CSTRING_LITERALS,
        "4byte_literals" => S_4BYTE_LITERALS,
        "8byte_literals" => S_8BYTE_LITERALS,
        "16byte_literals" => S_16BYTE_LITERALS,
        "literal_pointers" => S_LITERAL_POINTERS,
        "mod_init_funcs" => S_MOD_INIT_FUNC_POINTERS,
        "mod_term_funcs" => S_MOD_TERM_FUNC_POINTERS,
        "coalesced" => S_COALESCED,
        "interposing" => S_INTERPOSING,
        "thread_local_regular" => S_THREAD_LOCAL_REGULAR,
        "thread_local_zerofill" => S_THREAD_LOCAL_ZEROFILL,
        "thread_local_variables" => S_THREAD_LOCAL_VARIABLES,
        "thread_local_init_function_pointers" => S_THREAD_LOCAL_INIT_FUNCTION_POINTERS,
        _ => return None,
    })
}

fn attribute(name: &str) -> Option<u32> {
    Some(match name {
        "none" => 0,
        "pure_instructions" => S_ATTR_PURE_INSTRUCTIONS,
        "no_toc" => S_ATTR_NO_TOC,
        "strip_static_syms" => S_ATTR_STRIP_STATIC_SYMS,
        "no_dead_strip" => S_ATTR_NO_DEAD_STRIP,
        "live_support" => S_ATTR_LIVE_SUPPORT,
        "self_modifying_code" => S_ATTR_SELF_MODIFYING_CODE,
        "debug" => S_ATTR_DEBUG,
        _ => return None,
    })
}
