//! The ThinLTO engine of thinweld: bitcode and symbol resolutions in, Mach-O objects out.

mod backend;
mod bytes;
mod cache;
mod changes;
mod distributed;
mod emit;
mod explain;
mod fault;
mod interface;
pub mod parallel;
mod references;
mod schedule;
mod text;
mod thin_link;

use anyhow::{Context, Result, bail, ensure};
pub use bytes::Bytes;
pub use cache::{CacheOptions, CachePolicy};
pub use changes::check_inputs;
pub use distributed::{Shard, compile_together, compile_with_index, make_indexes};
pub use explain::explain;
pub use fault::InternalError;
pub use interface::*;
use rayon::prelude::*;
use std::borrow::Cow;
use thinweld_bitcode::Module;
pub use thinweld_bitcode::{MangledName, is_bitcode};
use thinweld_codegen::assembly;

/// Functions that code generation may call although no symbol table mentions them.
pub const RUNTIME_SYMBOLS: &[&str] = thinweld_ir::runtime::INTRODUCED;

/// The last string in every object that this compiler writes.
pub const OBJECT_ENDING: &[u8; 16] = b"thinweld LTO\0\0\0\0";

/// A name without the suffix that ThinLTO adds to a local which other modules use.
pub fn unpromoted(name: &[u8]) -> &[u8] {
    name.windows(6).position(|window| window == b".llvm.").map_or(name, |end| &name[..end])
}

/// A bitcode file of which no types, constants or bodies have been read.
pub struct BitcodeFile<'data> {
    /// How errors name the file: a path, or `archive(member)`.
    pub name: String,
    pub architecture: Architecture,
    /// The global symbols.
    pub symbols: Vec<Symbol<'data>>,
    /// Auto-link options, one word each: `-lz`, `-framework`, `Foundation`.
    pub linker_options: Vec<String>,
    /// Holds an Objective-C class or category, or Swift metadata, so `-ObjC` loads it.
    pub has_objc_or_swift: bool,
    /// The whole file.
    pub data: &'data [u8],
    module: Module<'data>,
}

impl<'data> BitcodeFile<'data> {
    /// The major version of the LLVM that wrote the file.
    pub fn producer_version(&self) -> Option<u32> {
        self.module.producer_version()
    }

    pub fn parse(name: String, data: &'data [u8]) -> Result<Self> {
        let read = || {
            let module = Module::parse(data)?;
            anyhow::Ok((architecture(&module.triple)?, module.symbols()?, module))
        };
        let (architecture, symbols, module) = read().with_context(|| name.clone())?;
        let has_objc_or_swift = module.sections.iter().filter_map(|section| section.split(',').nth(1)).any(|section| {
            matches!(section.trim(), "__objc_classlist" | "__objc_catlist") || section.trim().starts_with("__swift")
        });
        let linker_options =
            module.linker_options().flatten().map(|word| String::from_utf8_lossy(word).into()).collect();
        let mut symbols: Vec<Symbol> = symbols.into_iter().map(symbol).collect();
        if !module.has_symbol_table() && !module.assembly.is_empty() {
            symbols.extend(assembly_symbols(&module.assembly, architecture).with_context(|| name.clone())?);
        }
        Ok(BitcodeFile { name, architecture, symbols, linker_options, has_objc_or_swift, data, module })
    }
}

fn architecture(triple: &str) -> Result<Architecture> {
    Ok(match triple.split_once("-apple-") {
        Some(("x86_64" | "x86_64h", _)) => Architecture::X86_64,
        Some(("arm64" | "aarch64", _)) => Architecture::Arm64,
        _ => bail!("the bitcode was compiled for `{triple}`, not for an Apple system on x86_64 or arm64"),
    })
}

fn symbol(symbol: thinweld_bitcode::Symbol) -> Symbol {
    Symbol {
        name: match symbol.name {
            Cow::Borrowed(name) => name,
            // Only a file without a symbol table has no bytes to borrow, and names are needed until the link ends.
            Cow::Owned(name) => name.leak(),
        },
        kind: match symbol.common {
            Some((size, alignment)) => SymbolKind::Common { size, alignment },
            None if symbol.is_defined => SymbolKind::Defined,
            None => SymbolKind::Undefined,
        },
        weak: symbol.is_weak,
        hidden: symbol.is_hidden,
        can_be_hidden: symbol.can_be_hidden,
        used: symbol.is_used,
        thread_local: symbol.is_thread_local,
    }
}

/// What a compiler's table would list for module-level assembly.
fn assembly_symbols(text: &str, architecture: Architecture) -> Result<Vec<Symbol<'static>>> {
    let assembled = assembly::assemble(text, emit::Target::of(architecture).dialect, assembly::Setting::Module)?;
    let listed = assembled.symbols.into_iter().filter_map(|symbol| {
        let is_defined = symbol.definition != assembly::Definition::Elsewhere;
        (symbol.is_global || !is_defined).then(|| Symbol {
            name: symbol.name.into_bytes().leak(),
            kind: if is_defined { SymbolKind::Defined } else { SymbolKind::Undefined },
            weak: symbol.description & (object::macho::N_WEAK_DEF | object::macho::N_WEAK_REF) != 0,
            hidden: symbol.is_hidden,
            can_be_hidden: false,
            // No summary shows this use.
            used: !is_defined,
            thread_local: false,
        })
    });
    Ok(listed.collect())
}

/// A file that takes part in the link, with one resolution per symbol.
#[derive(Clone)]
pub struct Input<'link, 'data> {
    pub file: &'link BitcodeFile<'data>,
    pub resolutions: Vec<Resolution>,
}

/// Compiles all bitcode of a link.
pub fn compile(inputs: &[Input], options: &Options, caching: &CacheOptions) -> Result<Output> {
    let digits = options.bisect.as_deref().unwrap_or_default();
    ensure!(digits.bytes().all(|digit| matches!(digit, b'0' | b'1')), "--lto-bisect takes binary digits");
    match options.jobs {
        Some(jobs) => {
            let (pool, span) = (rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?, tracing::Span::current());
            pool.install(|| span.in_scope(|| run(inputs, options, caching)))
        }
        None => run(inputs, options, caching),
    }
}

fn run(inputs: &[Input], options: &Options, caching: &CacheOptions) -> Result<Output> {
    let target = emit::Target::of(options.architecture);
    let program = thin_link::link(inputs, options)?;
    let cache = caching.folder.clone().map(|folder| cache::Cache::open(&program, options, folder));
    let size = |unit| program.units[unit].module.bytes.len();
    let compile = |unit| {
        let compiled = backend::compile(&program, unit, target, options, cache.as_ref());
        tracing::trace!(bytes_compiled = size(unit));
        compiled.with_context(|| program.units[unit].name.to_owned())
    };
    let compiled = tracing::info_span!("back ends").in_scope(|| {
        tracing::trace!(bytes_to_compile = program.units.keys().map(size).sum::<usize>());
        schedule::each_module(program.units.keys().map(|unit| (size(unit), unit)), compile)
    });
    let mut output = Output::default();
    for (object, statistics) in compiled? {
        output.objects.push(object);
        output.statistics += statistics;
    }
    cache.iter().for_each(|cache| cache.prune(&caching.policy));
    drop(cache);
    Vec::from(program.units).into_par_iter().for_each(drop);
    Vec::from(program.symbols).into_par_iter().with_min_len(1 << 16).for_each(drop);
    Ok(output)
}

/// The module as IR text, for `thinweld-lto dump`.
pub fn dump(name: &str, data: &[u8]) -> Result<String> {
    Ok(text::decode(data).with_context(|| name.to_owned())?.to_string())
}

/// Runs the named passes, or the whole pipeline when there are none, over bitcode or IR text, for `thinweld-lto opt`.
pub fn optimise_to_text(name: &str, data: &[u8], passes: &[String], level: u8) -> Result<String> {
    Ok(text::optimise(data, passes, level).with_context(|| name.to_owned())?.to_string())
}
