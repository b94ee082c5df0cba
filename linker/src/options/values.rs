//! Checks and stores the values of options.

use super::response_files::read_lines;
use super::{Folding, Mode, Options, Source, UndefinedSymbols};
use anstream::ColorChoice;
use anyhow::{Context, Result, bail, ensure};
use std::num::NonZeroUsize;
use std::path::Path;
use thinweld_macho::architecture::{Architecture, SUPPORTED};
use thinweld_macho::{Deployment, OrderedSet, Platform};

pub fn set<T>(field: &mut T, value: T) -> Result<()> {
    *field = value;
    Ok(())
}

pub fn push<T>(list: &mut Vec<T>, value: T) -> Result<()> {
    list.push(value);
    Ok(())
}

pub fn file(options: &mut Options, path: &str, mode: Mode) -> Result<()> {
    options.add(Source::Path(path.into()), mode);
    Ok(())
}

pub fn library(options: &mut Options, name: &str, mode: Mode) -> Result<()> {
    options.add(Source::Library(name.into()), mode);
    Ok(())
}

pub fn framework(options: &mut Options, name: &str, mode: Mode) -> Result<()> {
    options.add(Source::Framework(name.into()), mode);
    Ok(())
}

pub fn file_list(options: &mut Options, values: &[String]) -> Result<()> {
    let with_folder = values[0].rsplit_once(',').filter(|_| !Path::new(&values[0]).exists());
    let (list, folder) = with_folder.unwrap_or((&values[0], ""));
    read_lines(list)?.iter().for_each(|line| options.add_path(Path::new(folder).join(line).display().to_string()));
    options.lists.push(list.into());
    Ok(())
}

pub fn read_patterns(patterns: &mut Vec<String>, path: &str) -> Result<()> {
    let lines = read_lines(path)?;
    let entries = lines.iter().filter_map(|line| line.split('#').next()).map(str::trim_end);
    patterns.extend(entries.filter(|entry| !entry.is_empty()).map(str::to_owned));
    Ok(())
}

pub fn insert(set: &mut OrderedSet<String>, value: &str) -> Result<()> {
    set.insert(value.to_owned());
    Ok(())
}

pub fn alias_list(options: &mut Options, values: &[String]) -> Result<()> {
    let mut lines = Vec::new();
    read_patterns(&mut lines, &values[0])?;
    for line in lines {
        let [existing, new] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("{}: expected a symbol and its alias, but found '{line}'", values[0]);
        };
        options.aliases.push((existing.into(), new.into()));
    }
    Ok(())
}

pub fn dylib_file(options: &mut Options, values: &[String]) -> Result<()> {
    let (install_name, path) = values[0].split_once(':').context("expected INSTALL_NAME:FILE")?;
    push(&mut options.dylib_files, (install_name.into(), path.into()))
}

/// For an option of which only the default treatment exists here.
pub fn only(treatment: &str, given: &str) -> Result<()> {
    ensure!(given == treatment, "'{given}' is not supported, only {treatment}");
    Ok(())
}

pub fn version_min(options: &mut Options, platform: Platform, version: &str) -> Result<()> {
    let minimum = version.parse()?;
    push(&mut options.deployments, Deployment { platform, minimum, sdk: minimum })
}

pub fn processor(name: &str) -> Result<&'static dyn Architecture> {
    let found = SUPPORTED.iter().find(|architecture| architecture.properties().name == name);
    found.copied().with_context(|| format!("linking for {name} is not supported"))
}

pub fn platform_version(options: &mut Options, values: &[String]) -> Result<()> {
    let platform = Platform::from_name(&values[0]).with_context(|| format!("unknown platform '{}'", values[0]))?;
    push(&mut options.deployments, Deployment { platform, minimum: values[1].parse()?, sdk: values[2].parse()? })
}

pub fn undefined(options: &mut Options, values: &[String]) -> Result<()> {
    options.undefined = match values[0].as_str() {
        "error" => UndefinedSymbols::Error,
        "warning" => UndefinedSymbols::Warning,
        "suppress" | "dynamic_lookup" => UndefinedSymbols::DynamicLookup,
        other => bail!("'{other}' is not error, warning, suppress or dynamic_lookup"),
    };
    Ok(())
}

pub fn folding(options: &mut Options, values: &[String]) -> Result<()> {
    options.folding = match values[0].as_str() {
        "none" => Folding::None,
        "safe" | "safe_thunks" => Folding::Safe,
        "all" => Folding::All,
        other => bail!("'{other}' is not none, safe, safe_thunks or all"),
    };
    Ok(())
}

pub fn hexadecimal(text: &str) -> Result<u32> {
    let number = u32::from_str_radix(text.to_lowercase().trim_start_matches("0x"), 16);
    number.ok().with_context(|| format!("'{text}' is not a hexadecimal number of 32 bits"))
}

pub fn alignment(text: &str) -> Result<u8> {
    let value = hexadecimal(text)?;
    ensure!(value.is_power_of_two(), "{value:#x} is not a power of two");
    Ok(value.ilog2() as u8)
}

pub fn short_name(name: &str) -> Result<String> {
    ensure!(name.len() <= 16, "'{name}' is longer than 16 bytes");
    Ok(name.to_owned())
}

pub fn seconds(text: &str) -> Result<std::time::Duration> {
    text.parse()
        .ok()
        .map(std::time::Duration::from_secs)
        .with_context(|| format!("'{text}' is not a number of seconds"))
}

pub fn jobs(text: &str) -> Result<Option<usize>> {
    let count: NonZeroUsize = match text {
        "all" => std::thread::available_parallelism()?,
        _ => text.parse().ok().with_context(|| format!("'{text}' is not a positive number"))?,
    };
    Ok(Some(count.get()))
}

pub fn llvm_option(options: &mut Options, values: &[String]) -> Result<()> {
    ensure!(!values[0].starts_with("-premerger-output-map="), "modules cannot be merged before the thin link");
    // These ask for files that only LLVM can write, and that a build would then miss.
    let is_refused = |start: &&str| values[0].trim_start_matches('-').starts_with(*start);
    let refused = ["codegen-data-", "lto-pass-remarks-", "lto-stats-file"].iter().any(is_refused);
    ensure!(!refused, "{} is not supported. It needs LLVM's passes", values[0]);
    if let Some(limit) = values[0].trim_start_matches('-').strip_prefix("import-instr-limit=") {
        options.lto_import_limit = Some(limit.parse().context(values[0].clone())?);
    }
    options.lto_lists_destructors |= values[0].trim_start_matches('-') == "disable-atexit-based-global-dtor-lowering";
    match values[0].strip_prefix("-threads=") {
        // To LLVM, zero means the default.
        Some("0") | None => Ok(()),
        Some(count) => set(&mut options.lto_jobs, jobs(count)?),
    }
}

pub fn lto_level(options: &mut Options, values: &[String]) -> Result<()> {
    let level = values[0].parse().ok().filter(|&level| level <= 3);
    set(&mut options.lto_level, Some(level.with_context(|| format!("level '{}' is not 0, 1, 2 or 3", values[0]))?))
}

pub fn lto_backend(options: &mut Options, values: &[String]) -> Result<()> {
    let name = &*values[0];
    ensure!(
        matches!(name, "auto" | "native" | "clang"),
        "unknown back end '{name}'; choose 'auto', 'native' or 'clang'"
    );
    options.lto_native_only = name == "native";
    set(&mut options.distributed.use_clang, name == "clang")
}

pub fn lto_bisect(options: &mut Options, values: &[String]) -> Result<()> {
    let bits = &values[0];
    ensure!(bits.len() <= 64 && bits.chars().all(|c| "01".contains(c)), "'{bits}' is not up to 64 binary digits");
    set(&mut options.lto_bisect, Some(bits.clone()))
}

/// It holds at once, so also for an error later on the command line.
pub fn colour(when: &str) -> Result<()> {
    let choice = match when {
        "always" => ColorChoice::Always,
        "never" => ColorChoice::Never,
        "auto" => ColorChoice::Auto,
        other => bail!("'{other}' is not always, never or auto"),
    };
    choice.write_global();
    Ok(())
}

pub fn time_trace_file(options: &mut Options, values: &[String]) -> Result<()> {
    options.time_trace = true;
    set(&mut options.time_trace_path, Some(values[0].clone().into()))
}
