//! Options that shape the image's header and segments, and that few links use.

use super::values::{push, short_name};
use super::{Options, OutputKind};
use anyhow::{Context, Result, bail, ensure};
use thinweld_macho::{OrderedSet, SectionName, Target, abi};

#[derive(Default)]
pub(crate) struct ImageOptions {
    pub page_zero_size: Option<u64>,
    pub stack_size: u64,
    pub segment_addresses: Vec<(String, u64)>,
    /// Segment, then the maximum and the initial protection.
    pub segment_protections: Vec<(String, [u32; 2])>,
    /// The old segment and section, then the new ones.
    pub section_renames: Vec<[String; 4]>,
    pub segment_renames: Vec<[String; 2]>,
    pub umbrella: Option<String>,
    pub allowable_clients: OrderedSet<String>,
    pub loader_environment: OrderedSet<String>,
    pub source_version: Option<u64>,
    /// More `MH_*` bits.
    pub header_flags: u32,
    pub encryptable: Option<bool>,
    pub random_uuid: bool,
}

impl ImageOptions {
    pub(super) fn check(&self, kind: OutputKind, target: &Target) -> Result<()> {
        for (is_given, option, needed, description) in [
            (self.page_zero_size.is_some(), "-pagezero_size", OutputKind::Executable, "an executable"),
            (self.stack_size != 0, "-stack_size", OutputKind::Executable, "an executable"),
            (self.umbrella.is_some(), "-umbrella", OutputKind::Dylib, "a dylib"),
        ] {
            ensure!(!is_given || kind == needed, "{option} is only for {description}");
        }
        let page_size = target.architecture.properties().page_size;
        let addresses = self.segment_addresses.iter().map(|&(_, address)| ("-segaddr", address));
        for (option, value) in addresses.chain([("-stack_size", self.stack_size)]) {
            ensure!(value % page_size == 0, "{option}: {value:#x} is not a multiple of the page size, {page_size:#x}");
        }
        Ok(())
    }

    pub fn segment_address(&self, name: &[u8]) -> Option<u64> {
        self.segment_addresses.iter().rfind(|given| given.0.as_bytes() == name).map(|given| given.1)
    }

    pub fn segment_protection(&self, name: &[u8]) -> Option<[u32; 2]> {
        self.segment_protections.iter().rfind(|given| given.0.as_bytes() == name).map(|given| given.1)
    }

    pub fn renamed_section(&self, name: SectionName) -> Option<SectionName<'_>> {
        let rename = self.section_renames.iter().rfind(|rename| SectionName::new(&rename[0], &rename[1]) == name)?;
        Some(SectionName::new(&rename[2], &rename[3]))
    }

    pub fn renamed_segment(&self, name: &[u8]) -> Option<&[u8]> {
        self.segment_renames.iter().rfind(|rename| rename[0].as_bytes() == name).map(|rename| rename[1].as_bytes())
    }
}

pub(super) fn address(text: &str) -> Result<u64> {
    let number = u64::from_str_radix(text.to_lowercase().trim_start_matches("0x"), 16).ok();
    number
        .filter(|number| number >> 47 == 0)
        .with_context(|| format!("'{text}' is not a hexadecimal number of 47 bits"))
}

pub(super) fn short_names<const COUNT: usize>(values: &[String]) -> Result<[String; COUNT]> {
    values.iter().try_for_each(|value| short_name(value).map(drop))?;
    Ok(std::array::from_fn(|index| values[index].clone()))
}

pub(super) fn header_flag(options: &mut Options, flag: u32) -> Result<()> {
    options.image.header_flags |= flag;
    Ok(())
}

pub(super) fn segment_protection(options: &mut Options, values: &[String]) -> Result<()> {
    let bits = |text: &String| {
        text.chars().try_fold(0, |bits, letter| match letter.to_ascii_lowercase() {
            'r' => Ok(bits | abi::VM_PROT_READ),
            'w' => Ok(bits | abi::VM_PROT_WRITE),
            'x' => Ok(bits | abi::VM_PROT_EXECUTE),
            '-' => Ok(bits),
            _ => bail!("'{text}' is not made of r, w, x and -"),
        })
    };
    let (maximum, initial) = (bits(&values[1])?, bits(&values[2])?);
    ensure!(values[0] != "__LINKEDIT", "__LINKEDIT is always read-only");
    ensure!(initial & !maximum == 0, "the initial protection exceeds the maximum");
    push(&mut options.image.segment_protections, (values[0].clone(), [maximum, initial]))
}

pub(super) fn loader_variable(options: &mut Options, values: &[String]) -> Result<()> {
    ensure!(values[0].starts_with("DYLD_") && values[0].contains('='), "'{}' is not DYLD_NAME=VALUE", values[0]);
    options.image.loader_environment.insert(values[0].clone());
    Ok(())
}

/// `A.B.C.D.E` in 24 bits and four times 10.
pub(super) fn source_version(text: &str) -> Result<u64> {
    let mut parts = text.split('.');
    let packed = [24, 10, 10, 10, 10].into_iter().try_fold(0, |packed, bits| {
        Some(packed << bits | parts.next().map_or(Ok(0), str::parse::<u64>).ok().filter(|part| part >> bits == 0)?)
    });
    packed.filter(|_| parts.next().is_none()).with_context(|| format!("malformed version '{text}'"))
}
