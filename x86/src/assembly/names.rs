//! Turns the many spellings of mnemonics and registers into those of Intel's manual.

use hashbrown::HashMap;
use iced_x86::Mnemonic::{Vcvtneps2bf16, Vpdpbusd, Vpdpbusds, Vpdpwssd, Vpdpwssds, Vpmadd52huq, Vpmadd52luq};
use iced_x86::{Code, MemorySize, Register};
use std::sync::LazyLock;
use thinweld_codegen::assembly::find;

#[rustfmt::skip]
const ALIASES: [(&str, &str); 26] = [
    ("cbtw", "cbw"), ("cwtl", "cwde"), ("cltq", "cdqe"), ("cwtd", "cwd"), ("cltd", "cdq"), ("cqto", "cqo"),
    ("sal", "shl"), ("movabs", "mov"), ("ud2a", "ud2"), ("pushf", "pushfq"), ("popf", "popfq"), ("fwait", "wait"),
    ("loopz", "loope"), ("loopnz", "loopne"), ("movsl", "movsd"), ("stosl", "stosd"), ("lodsl", "lodsd"),
    ("scasl", "scasd"), ("cmpsl", "cmpsd"), ("fcompi", "fcomip"), ("fucompi", "fucomip"),
    ("movsx", "movsx movsxd"), ("movs", "movsb movsw movsd movsq"), ("stos", "stosb stosw stosd stosq"),
    ("lods", "lodsb lodsw lodsd lodsq"), ("scas", "scasb scasw scasd scasq"),
];

/// All names of each condition, the manual's first.
const CONDITIONS: [&str; 12] =
    ["b c nae", "ae nb nc", "e z", "ne nz", "be na", "a nbe", "p pe", "np po", "l nge", "ge nl", "le ng", "g nle"];

/// In the order of their immediates.
#[rustfmt::skip]
const COMPARISONS: [&str; 32] = [
    "eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord", "eq_uq", "nge", "ngt", "false", "neq_oq", "ge", "gt", "true",
    "eq_os", "lt_oq", "le_oq", "unord_s", "neq_us", "nlt_uq", "nle_uq", "ord_s", "eq_us", "nge_uq", "ngt_uq", "false_os",
    "neq_os", "ge_oq", "gt_oq", "true_us",
];
const HALVES: [(&str, i64); 4] = [("lqlqdq", 0), ("hqlqdq", 1), ("lqhqdq", 0x10), ("hqhqdq", 0x11)];

const SUFFIXES: [(&str, usize); 6] = [("b", 1), ("w", 2), ("l", 4), ("q", 8), ("x", 16), ("y", 32)];
const X87_FLOATS: [(&str, usize); 3] = [("s", 4), ("l", 8), ("t", 10)];
const X87_INTEGERS: [(&str, usize); 4] = [("s", 2), ("ll", 8), ("l", 4), ("q", 8)];

static CODES: LazyLock<HashMap<String, Vec<Code>>> = LazyLock::new(|| {
    let mut by_mnemonic = HashMap::<_, Vec<Code>>::new();
    for form in Code::values().map(Code::op_code).filter(|form| form.is_instruction() && form.mode64()) {
        let is_far = matches!(form.memory_size(), MemorySize::SegPtr16 | MemorySize::SegPtr32 | MemorySize::SegPtr64);
        // Without a mark, assemblers give these their encoding from AVX-512.
        let is_ambiguous = matches!(
            form.mnemonic(),
            Vpdpbusd | Vpdpbusds | Vpdpwssd | Vpdpwssds | Vcvtneps2bf16 | Vpmadd52luq | Vpmadd52huq
        );
        if form.intel_decoder64() && !is_far && !is_ambiguous {
            by_mnemonic.entry(form.mnemonic()).or_default().push(form.code());
        }
    }
    by_mnemonic.into_iter().map(|(mnemonic, codes)| (format!("{mnemonic:?}").to_ascii_lowercase(), codes)).collect()
});

static REGISTERS: LazyLock<HashMap<String, Register>> =
    LazyLock::new(|| Register::values().skip(1).map(|register| (register_name(register), register)).collect());

pub fn register_name(register: Register) -> String {
    match register {
        _ if register.is_st() => format!("st({})", register.number()),
        _ if register.is_gpr8() && register >= Register::R8L => format!("r{}b", register.full_register().number()),
        _ => format!("{register:?}").to_ascii_lowercase(),
    }
}

pub fn register(name: &str) -> Option<Register> {
    let name = name.to_ascii_lowercase();
    REGISTERS.get(if name == "st" { "st(0)" } else { &name }).copied()
}

/// DWARF's number.
pub fn frame_register(name: &str) -> Option<u8> {
    match register(name.trim_start_matches('%'))? {
        Register::RIP => Some(16),
        found if found.is_xmm() => Some(17 + found.number() as u8),
        found => found
            .is_gpr64()
            .then(|| [0, 2, 1, 3, 7, 6, 4, 5].get(found.number()).copied().unwrap_or(found.number() as u8)),
    }
}

/// One way to understand a mnemonic.
pub struct Reading {
    pub name: String,
    /// In bytes, as a suffix gives it.
    pub size: Option<usize>,
    /// A last argument that is part of the mnemonic.
    pub immediate: Option<i64>,
}

impl Reading {
    pub fn codes(&self) -> Vec<Code> {
        let conditional = ["j", "set", "cmov"].into_iter().find_map(|stem| {
            let condition = self.name.strip_prefix(stem)?;
            let names = CONDITIONS.iter().find(|names| names.split(' ').any(|other| other == condition))?;
            Some(format!("{stem}{}", names.split(' ').next()?))
        });
        let names = conditional.as_deref().or(find(&ALIASES, &self.name)).unwrap_or(&self.name);
        names.split(' ').filter_map(|name| CODES.get(name)).flatten().copied().collect()
    }
}

/// The first that fits the arguments counts.
pub fn readings(mnemonic: &str, is_intel: bool) -> Vec<Reading> {
    let mut all = Vec::new();
    let mut add = |name: &str, size, immediate| all.push(Reading { name: name.into(), size, immediate });
    add(mnemonic, None, None);
    let (vex, plain) = mnemonic.split_at(usize::from(mnemonic.starts_with('v')));
    if let Some((comparison, lanes)) =
        plain.strip_prefix("cmp").and_then(|rest| rest.split_at_checked(rest.len().checked_sub(2)?))
        && let Some(index) =
            COMPARISONS[..if vex.is_empty() { 8 } else { 32 }].iter().position(|&name| name == comparison)
    {
        add(&format!("{vex}cmp{lanes}"), None, Some(index as i64));
    } else if let Some(halves) = plain.strip_prefix("pclmul").and_then(|rest| find(&HALVES, rest)) {
        add(&format!("{vex}pclmulqdq"), None, Some(halves));
    }
    if is_intel {
        return all;
    }
    let suffixes: &[_] = match mnemonic.as_bytes() {
        [b'f', b'i', ..] => &X87_INTEGERS,
        [b'f', ..] => &X87_FLOATS,
        _ => &SUFFIXES,
    };
    for &(suffix, size) in suffixes {
        mnemonic.strip_suffix(suffix).into_iter().for_each(|stem| add(stem, Some(size), None));
    }
    // The size of the source follows, and then that of the destination.
    if let [b'm', b'o', b'v', sign @ (b's' | b'z'), b'b' | b'w' | b'l' | b'x', rest @ ..] = mnemonic.as_bytes()
        && let ([] | [b'b' | b'w' | b'l' | b'q'], source) = (rest, &mnemonic[4..5])
    {
        let source = if source == "x" { &mnemonic[5..] } else { source };
        add(if *sign == b's' { "movsx" } else { "movzx" }, find(&SUFFIXES, source), None);
    }
    all
}
