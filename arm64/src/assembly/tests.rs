//! Checks the assembler, and with it the encoder, against `llvm-mc`.

use super::*;
use std::process::Command;
use thinweld_tests::process::CommandExt;
use thinweld_tests::toolchain::llvm_tool;

/// Each line must be one instruction.
fn expect_words(lines: &[(String, u32)]) {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, lines.iter().map(|line| format!("{}\n", line.0)).collect::<String>()).unwrap();
    let mut command = Command::new(llvm_tool("llvm-mc"));
    let listing = command
        .args(["-triple=arm64-apple-macos", "-mcpu=apple-m1", "-show-encoding"])
        .arg(source.path())
        .read()
        .unwrap();
    let encodings: Vec<&str> = listing.lines().filter_map(|line| line.split("encoding: ").nth(1)).collect();
    assert_eq!(encodings.len(), lines.len());
    for ((text, word), expected) in lines.iter().zip(encodings) {
        assert_eq!(
            format!("[{}]", word.to_le_bytes().map(|byte| format!("{byte:#04x}")).join(",")),
            expected,
            "{text}"
        );
    }
}

fn expect_assembly(lines: impl IntoIterator<Item = String>) {
    let assembled = |line: String| {
        let mut buffer = Buffer::new(0, 0);
        assemble(&line, &[], &mut buffer).unwrap();
        (line, u32::from_le_bytes(buffer.bytes.try_into().unwrap()))
    };
    expect_words(&lines.into_iter().map(assembled).collect::<Vec<_>>());
}

#[test]
fn every_mnemonic() {
    let mut lines: Vec<String> = WITHOUT_ARGUMENTS.iter().map(|entry| entry.0.into()).collect();
    lines.extend(DOMAINS.iter().flat_map(|entry| ["dmb", "dsb"].map(|name| format!("{name} {}", entry.0))));
    lines.extend(SYSTEM_REGISTERS.iter().map(|entry| format!("mrs x9, {}", entry.0)));
    lines.extend(
        ["msr fpcr, x3", "brk #77", "prfm pstl2strm, [x4]", "umulh x1, x2, x30", "smulh x1, x2, x3"].map(String::from),
    );
    lines.extend(
        ["ldrb w1, [x2, #7]", "strh w1, [x2, #-2]", "ldarb w1, [x2]", "mov fp, fp", "mov w3, #-5"].map(String::from),
    );
    for r in ["w", "x"] {
        let plain = PLAIN.iter().filter(|entry| !entry.0.ends_with('h'));
        lines.extend(plain.map(|(name, (_, count))| {
            format!("{name} {}", ["1", "22", "13", "30"].map(|number| format!("{r}{number}"))[..*count].join(", "))
        }));
        for name in ADDITIONS.iter().chain(&LOGICAL).map(|entry| entry.0) {
            lines.extend(["", ", lsl #3", ", asr #31"].map(|shift| format!("{name} {r}1, {r}2, {r}19{shift}")));
        }
        lines.extend(
            ADDITIONS.iter().flat_map(|entry| {
                ["1", "4095", "4096", "-7"].map(|amount| format!("{} {r}1, {r}2, #{amount}", entry.0))
            }),
        );
        lines.extend(SHIFTS.iter().flat_map(|entry| {
            [format!("{r}3"), "#1".into(), "#31".into()].map(|amount| format!("{} {r}1, {r}2, {amount}", entry.0))
        }));
        lines.extend(SHORT_FORMS.iter().map(|entry| entry.0).chain(["rev"]).map(|name| format!("{name} {r}5, {r}6")));
        for condition in Condition::NAMES {
            lines.extend(SELECTS.iter().map(|entry| format!("{} {r}1, {r}2, {r}zr, {condition}", entry.0)));
            lines.push(format!("cset {r}7, {condition}"));
        }
        lines.extend(
            ["ldr", "str"]
                .iter()
                .flat_map(|name| [0, 8, 4088, -256, 3].map(|offset| format!("{name} {r}1, [x2, #{offset}]"))),
        );
        lines.extend(["ldar", "stlr"].map(|name| format!("{name} {r}1, [x2]")));
    }
    expect_assembly(lines);
}

#[test]
fn every_logical_immediate() {
    let mut lines = Vec::new();
    for period in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation))) {
            let pattern = (0..64)
                .step_by(period)
                .fold(0, |pattern, start| pattern | (u64::MAX >> (64 - ones)) << start)
                .rotate_left(rotation as u32);
            lines.push(format!("and x1, x2, #{pattern:#x}"));
            lines.extend((rotation == 1).then(|| format!("tst x2, #{pattern:#x}")));
            lines.extend((period < 64).then(|| format!("eor w1, w2, #{:#x}", pattern as u32)));
        }
    }
    expect_assembly(lines);
    assert!([0, u64::MAX, 5, 0x1234].iter().all(|&other| logical_immediate(AND | WIDE, other).is_none()));
}

#[test]
fn pairs_of_loads_and_stores() {
    let mut lines = Vec::new();
    for (r, ty) in [("w", Type::I32), ("x", Type::I64), ("s", Type::F32), ("d", Type::F64), ("q", Type::I8.vector(16))]
    {
        for (name, word) in [("ldp", load(ty)), ("stp", store(ty))] {
            for offset in [-64, -1, 0, 63].map(|index| index * ty.bytes() as i32) {
                lines.push((
                    format!("{name} {r}1, {r}2, [x3, #{offset}]"),
                    with_fields(pair(word, offset).unwrap(), &[1, 3, 0, 2]),
                ));
            }
            assert!(pair(word, 64 * ty.bytes() as i32).or(pair(word, 2)).is_none());
        }
    }
    expect_words(&lines);
}

#[test]
fn steps_checksums_and_cryptography() {
    let lines = "ldr x4, [x2], #8; strb w5, [x1], #-1; crc32b w1, w2, w3; crc32cx w1, w2, x3; pmull v1.1q, v2.1d, v3.1d; \
        pmull2 v1.1q, v2.2d, v30.2d; pmull v1.8h, v2.8b, v3.8b; pmull2 v1.8h, v2.16b, v3.16b; eor v1.16b, v2.16b, v3.16b; \
        eor3 v1.16b, v2.16b, v3.16b, v4.16b; aese v1.16b, v2.16b; aesd v1.16b, v2.16b; aesmc v1.16b, v2.16b; aesimc v1.16b, v2.16b";
    expect_assembly(lines.split("; ").map(String::from));
}
