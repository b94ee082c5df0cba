//! The linker's side of LTO: tells the compiler what resolution decided, and resolves again with its objects.

use crate::input::{self, Contents, first_error};
use crate::resolve::symbols::{Definition, FileId, Reference, Visibility};
use crate::resolve::{File, Home, Resolver};
use crate::{distributed, fallback, kept_objects};
use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use thinweld_lto::{self as lto, BitcodeFile, Resolution, Statistics};
use thinweld_macho::architecture::Architecture;
use thinweld_macho::object_file::{Symbol, SymbolKind};
use thinweld_macho::{Name, abi};

pub fn architecture(processor: &dyn Architecture) -> lto::Architecture {
    match processor.properties().cpu_type {
        abi::CPU_TYPE_ARM64 => lto::Architecture::Arm64,
        _ => lto::Architecture::X86_64,
    }
}

/// Replaces every bitcode file of the link with a native object.
pub fn compile(resolver: &mut Resolver) -> Result<Statistics> {
    let distributed = &resolver.config.options.distributed;
    if bitcode_files(resolver).is_empty() && !distributed.writes_files() {
        return kept_objects::keep(resolver, false).map(|()| Statistics::default());
    }
    keep_runtime_functions(resolver)?;
    distributed::set_apart_unsummarised(resolver);
    resolver.choose_exports();
    hide_private_weak_definitions(resolver);

    let config = resolver.config;
    let (files, inputs): (Vec<FileId>, Vec<lto::Input>) = (bitcode_files(resolver).into_par_iter().with_min_len(64))
        .map(|(id, file)| (id, lto::Input { file, resolutions: resolutions(resolver, id, file) }))
        .unzip();
    let options = lto::Options {
        architecture: architecture(config.target.architecture),
        level: config.options.lto_level.unwrap_or(2),
        jobs: config.options.lto_jobs,
        verify: config.options.lto_verify,
        may_fall_back: !config.options.lto_native_only,
        import_limit: config.options.lto_import_limit,
        lists_destructors: config.options.lto_lists_destructors,
        devirtualises: inputs.par_iter().any(|input| input.file.tests_types()) && shows_every_class(resolver, &inputs),
        bisect: config.options.lto_bisect.clone(),
        build_version: [config.target.platform.0, config.target.minimum.0, config.target.sdk.0],
    };
    if let Some(function) = &config.options.explained {
        return crate::reports::explain::answer(&config.options, function, &inputs, &options);
    }
    crate::progress::expect_long_link();
    let modules = distributed::Modules { resolver, files: &files, inputs: &inputs, options: &options };
    distributed::write_indexes(&modules)?;
    let output = match distributed.runs_jobs() {
        _ if distributed.index_only => return Ok(Statistics::default()),
        _ if inputs.is_empty() => lto::Output::default(),
        true => distributed::compile_elsewhere(&modules)?,
        false => (tracing::info_span!("LTO").in_scope(|| lto::compile(&inputs, &options, &config.options.lto_cache)))
            .map_err(|error| fallback::substitute(config, &inputs, error))?,
    };
    let is_single = matches!(&inputs[..], [only] if !only.file.is_thin());
    files.iter().for_each(|&file| resolver.files[file].home = Home::Memory);
    resolve_again(resolver, &files, output.objects)?;
    kept_objects::keep(resolver, is_single)?;
    Ok(output.statistics)
}

/// A class in a native object, such as one that clang compiled for us, does not say what it derives from.
fn shows_every_class(resolver: &Resolver, inputs: &[lto::Input]) -> bool {
    let is_table = |symbol: &Symbol| {
        matches!(symbol.kind, SymbolKind::Defined(_))
            && lto::MangledName::of_object_name(symbol.name.bytes).is_virtual_table()
    };
    let has_class =
        |file: &File| matches!(&*file.contents, Contents::Native(object) if object.symbols.iter().any(is_table));
    !resolver.config.is_relocatable()
        && inputs.iter().all(|input| input.file.is_thin())
        && !resolver.files.values().any(has_class)
}

/// In the order of the command line.
fn bitcode_files<'link, 'data>(resolver: &'link Resolver<'data>) -> Vec<(FileId, &'link BitcodeFile<'data>)> {
    let files = resolver.files.iter().filter_map(|(id, file)| match &*file.contents {
        Contents::Bitcode(bitcode) => Some((id, bitcode)),
        Contents::Native(_) => None,
    });
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|&(id, _)| resolver.files[id].position);
    files
}

/// Code generation adds calls that no symbol table lists. Bitcode that defines one must be compiled with the rest,
/// and must keep the definition; stripping removes it later if no call appeared.
fn keep_runtime_functions(resolver: &mut Resolver) -> Result<()> {
    let names = || lto::RUNTIME_SYMBOLS.iter().map(|name| Name::new(name.as_bytes()));
    loop {
        let file_count = resolver.files.len();
        for name in names() {
            if resolver.is_lazy_bitcode(name) {
                let id = resolver.symbols.intern(name);
                resolver.refer(id, Reference::Strong);
            }
        }
        resolver.resolve()?;
        if resolver.files.len() == file_count {
            break;
        }
    }
    for name in names() {
        if let Some(id) = resolver.symbols.find(name) {
            resolver.symbols.all[id].in_native_code = true;
        }
    }
    Ok(())
}

/// A weak definition that only bitcode uses belongs to LTO. Hiding it keeps the loader from replacing it, so code can
/// address it directly.
fn hide_private_weak_definitions(resolver: &mut Resolver) {
    let used_in = |(id, bitcode): (FileId, &BitcodeFile)| -> Vec<_> {
        let symbols = bitcode.symbols.iter().zip(&resolver.files[id].globals);
        symbols.filter(|(symbol, _)| symbol.used).map(|(_, global)| global.unwrap()).collect()
    };
    let used: Vec<_> = bitcode_files(resolver).into_par_iter().with_min_len(64).flat_map_iter(used_in).collect();
    used.into_iter().for_each(|id| resolver.symbols.all[id].in_native_code = true);
    resolver.symbols.all.values_mut().into_slice().par_iter_mut().with_min_len(4096).for_each(|symbol| {
        if symbol.is_weak && !symbol.is_root && !symbol.in_native_code {
            (symbol.visibility, symbol.is_exported) = (Visibility::Hidden, false);
        }
    });
}

fn resolutions(resolver: &Resolver, file: FileId, bitcode: &BitcodeFile) -> Vec<Resolution> {
    let resolve = |index: usize| {
        let symbol = &resolver.symbols.all[resolver.files[file].globals[index].unwrap()];
        Resolution {
            prevailing: symbol.definition == Definition::File { file, index: index as u32 },
            visible_outside: symbol.is_root || symbol.in_native_code,
            final_in_image: symbol.is_in_image() && !symbol.is_replaceable(resolver.config),
        }
    };
    (0..bitcode.symbols.len()).map(resolve).collect()
}

#[tracing::instrument(name = "resolve again", skip_all)]
fn resolve_again(resolver: &mut Resolver, files: &[FileId], objects: Vec<lto::Bytes>) -> Result<()> {
    let parse = |(&file, object): (&FileId, lto::Bytes)| {
        let name = format!("the object compiled from {}", resolver.files[file].name);
        let contents = input::parse_object(resolver.config, &name, resolver.storage.keep(object))?;
        contents
            .filter(|contents| matches!(**contents, Contents::Native(_)))
            .with_context(|| format!("{name} is not Mach-O"))
    };
    let objects = first_error(files.par_iter().zip(objects).with_max_len(16).map(parse))?;
    let mut is_compiled = vec![false; resolver.files.len()];
    files.iter().for_each(|file| is_compiled[file.as_u32() as usize] = true);
    resolver.symbols.all.values_mut().into_slice().par_iter_mut().with_min_len(4096).for_each(|symbol| {
        if let Definition::File { file, .. } = symbol.definition
            && is_compiled[file.as_u32() as usize]
        {
            symbol.definition = Definition::Compiling;
        }
    });
    let bitcode: Vec<_> =
        files.iter().zip(objects).map(|(&file, object)| resolver.replace_bitcode(file, object)).collect();
    bitcode.into_par_iter().for_each(drop);
    resolver.resolve()?;
    if let Some((_, late)) = bitcode_files(resolver).first() {
        bail!("{}: compiled code calls this bitcode, but LTO has already run; load it with -force_load", late.name);
    }
    Ok(())
}
