//! Checks the assembler, and with it the encoder, against `llvm-mc`.

use super::*;
use crate::encode::*;
use thinweld_codegen::assembly::{Setting, assemble};
use thinweld_ir::Type;
use thinweld_tests::assembler;

const OPTIONS: [&str; 3] =
    ["-triple=arm64-apple-macos", "-mcpu=apple-m4", "-mattr=+rcpc-immo,+rand,+ssbs,+specrestrict"];

/// The register for each position.
const NUMBERS: [usize; 5] = [22, 4, 12, 9, 17];

fn bytes(text: &str) -> Option<Vec<u8>> {
    Some(assemble(text, &DIALECT, Setting::Module).ok()?.sections.swap_remove(0).contents.bytes)
}

fn expect_bytes(lines: Vec<(String, Option<Vec<u8>>)>) {
    let texts: Vec<String> = lines.iter().map(|line| line.0.clone()).collect();
    let pairs = lines.into_iter().zip(assembler::encodings(&OPTIONS, &texts).unwrap());
    let wrong = pairs.filter(|(line, expected)| line.1 != *expected);
    let wrong: Vec<_> =
        wrong.map(|((text, ours), expected)| format!("{text}: {ours:02x?}, not {expected:02x?}")).collect();
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong[..wrong.len().min(80)].join("\n"));
}

fn expect_assembly(lines: impl IntoIterator<Item = String>) {
    expect_bytes(lines.into_iter().map(|line| (line.clone(), bytes(&line))).collect());
}

/// Things to write for an item. Only some of them suit any one instruction.
fn samples(item: &str, position: usize, [size, length, width]: [usize; 3]) -> Vec<String> {
    let (kind, number) = (item.split('.').next().unwrap(), NUMBERS[position]);
    let letter = |size: usize| &"bhsdq"[size..][..1];
    let vector = |number: usize, size: usize, bytes: usize| format!("v{number}.{}{}", bytes >> size, letter(size));
    let (r, bytes) = (["w", "x"][width], 8 << length);
    let list = |count: &str, one: &dyn Fn(usize) -> String| {
        format!(
            "{{{}}}",
            (0..count.parse().unwrap()).map(|index| one((30 + index) % 32)).collect::<Vec<_>>().join(", ")
        )
    };
    let lanes = |name: String| [0, 1, 2, 5, 11].map(|index| format!("{name}[{index}]")).to_vec();
    let text = match kind {
        "W" | "X" => format!("{}{number}", kind.to_lowercase()),
        "R" | "T" => format!("{r}{number}|{r}{number}|{r}zr"),
        "P" => format!("{r}{number}|{}", ["wsp", "sp"][width]),
        "partner" => format!("{r}{}", NUMBERS[position - 1] + 1),
        "F" | "S" => format!("{}{number}", letter(size)),
        "K" => format!("{}{number}", letter(size + 1)),
        "b" | "h" | "s" | "d" | "q" => format!("{kind}{number}"),
        "V" => vector(number, size, bytes),
        "L" => vector(number, size + 1, 16),
        "D" => vector(number, size + 1, bytes),
        "E" | "I" | "J" | "upper" => return lanes(format!("v{number}.{}", letter(size))),
        "quartet" => return lanes(format!("v{number}.4b")),
        "table" => ["1", "2", "3", "4"].map(|count| list(count, &|number| vector(number, 0, 16))).join("|"),
        _ if kind.starts_with('{') => list(&kind[1..2], &|number| vector(number, size, bytes)),
        _ if kind.starts_with('[') => return lanes(list(&kind[1..2], &|number| format!("v{number}.{}", letter(size)))),
        _ if kind.starts_with('=') => kind[1..].into(),
        _ if kind.starts_with(|first: char| first.is_ascii_digit()) => format!("v{number}.{kind}"),
        "shift" | "rotation" => "|lsl #3|lsr 31|asr #40|ror #7".into(),
        "extended" => "w7, uxtb|w7, sxth #2|w7, uxtw 4|x7, sxtx|w7, sxtw #1".into(),
        "addend" => "#1|4095|#4096|#-7|#3, lsl #12|#0".into(),
        "mask" | "complement" | "constant" => "#1|#0xff00|#-2|#0x55555555|#0xffff0000ffff|#-65537|0|#0xffffffff".into(),
        "quarter" => "#7|#0xffff, lsl #16|1, lsl 48".into(),
        "extracted" | "inserted" | "bounds" => "#0, #1|3, 29|#7, #50".into(),
        "bit" => "w3, #31|x3, #2|x4, #63".into(),
        "condition" | "opposite" => items::conditions().map(|entry| entry.0).collect::<Vec<_>>().join("|"),
        "callee" | "near" | "nearer" | "byte" => "#8|#-4096".into(),
        "domain" => items::DOMAINS.map(|entry| entry.0).join("|"),
        "system" => "fpcr|s3_3_c13_c0_2".into(),
        "prefetch" => "pldl1keep|pstl3strm|plil2keep|#7".into(),
        "base" => "[x7]|[sp]".into(),
        "step" => "|x5|#1|#2|#4|#8|#16|#24|#32|#48|#64".into(),
        "unscaled" | "address" | "pair" => "[x7]|[sp, #16]|[x7, #-3]|[x7, 4080]|[x7, #-32]!|[x7], #48|[x7, x8]|\
            [x7, x8, lsl #3]|[x7, w8, sxtw #2]|[x7, w8, uxtw]|[x7, x8, sxtx #1]|[x7, x8, lsl #4]|[x7, x8, lsl #0]"
            .into(),
        "float" | "floats" => "#1.0|#-0.125|#31.0|#2.5".into(),
        "zero" => if position == 1 { "#0.0" } else { "#0" }.into(),
        "octet" => "#0xa5|#7, lsl #8|#200, lsl #24|#3, msl #16|#3, msl #8".into(),
        "octets" => "#0|#0xff0000ffff00ff00".into(),
        _ => "#0|#1|#5|#8|#15|#16|#32|#63".into(),
    };
    text.split('|').map(String::from).collect()
}

#[test]
fn every_form_of_every_mnemonic() {
    let (mut lines, mut unmatched) = (Vec::new(), Vec::new());
    for (name, form) in FORMS.iter().flat_map(|(name, forms)| forms.iter().map(move |form| (name, form))) {
        let mut texts = Vec::new();
        for shape in (0..16).map(|index| [index / 4, index / 2 % 2, index % 2]) {
            let items = form.items.split_whitespace().enumerate();
            let choices: Vec<_> = items.map(|(position, item)| samples(item, position, shape)).collect();
            // Each sample is tried with the first of the other items.
            for (varied, sample) in (0..choices.len().max(1)).flat_map(|item| (0..17).map(move |sample| (item, sample)))
            {
                let pick =
                    |(item, all): (usize, &Vec<String>)| all.get(if item == varied { sample } else { 0 }).cloned();
                let arguments: Option<Vec<String>> = choices.iter().enumerate().map(pick).collect();
                texts.extend(arguments.map(|all| format!("{name} {}", all.join(", ").trim_end_matches(", "))));
            }
        }
        texts.sort();
        texts.dedup();
        let before = lines.len();
        lines.extend(texts.into_iter().map(|text| (text.clone(), bytes(&text))).filter(|line| line.1.is_some()));
        unmatched.extend((lines.len() == before && name != "adrp").then(|| format!("{name} {}", form.items)));
    }
    assert!(unmatched.is_empty(), "{unmatched:#?}");
    // We leave it to the writer to avoid what the processor does not define.
    let texts: Vec<String> = lines.iter().map(|line| line.0.clone()).collect();
    let mut is_valid = assembler::encodings(&OPTIONS, &texts).unwrap().into_iter().map(|bytes| bytes.is_some());
    let (valid, invalid): (Vec<_>, Vec<_>) = lines.into_iter().partition(|_| is_valid.next().unwrap());
    let is_excused = |line: &&(String, _)| {
        let name = line.0.split(' ').next().unwrap();
        ["addv", "maxv", "minv", "addlv", "prfm", "fcvt", "32x", "32z", "64x", "64z"]
            .iter()
            .any(|end| name.ends_with(end))
            || line.0.contains(".1d")
    };
    expect_bytes(invalid.iter().filter(|line| !is_excused(line)).cloned().chain(valid).collect());
}

#[test]
fn other_spellings() {
    let lines = "add.4s v0, v1, v2; umull2.8h v0, v1, v2; xtn.8b v1, v2; addv.4s s0, v1; fmla.2d v1, v2, v3[1]; \
        ld1.16b {v0, v1}, [x0], #32; st1.s {v3}[2], [x1]; tbl.8b v0, {v1, v2}, v3; mov.s w1, v2[3]; mov.d v1[1], x2; \
        dup.8h v1, w2; movi.2d v0, #0; sha256h.4s q0, q1, v2; pmull.1q v1, v2, v3; ext.16b v0, v1, v2, #8; \
        ld1 {v4.4s-v7.4s}, [x1]; ADDS X1, FP, LR; add x0, sp, x1; sub sp, sp, x2, lsl #4; cmp sp, x1; mov x1, #(1 << 20); \
        ldr x0, [x1, #(3 * 8)]; ldxr x0, [x1, #0]; fcmp d1, #0.0; bne #8; mov w1, #'a'; mov x2, -1; add x0,x1,x2,LSR#3";
    expect_assembly(lines.split("; ").map(String::from));
    expect_assembly(items::SYSTEM_REGISTERS.map(|entry| format!("mrs x9, {}", entry.0)));
}

#[test]
fn labels_and_directives() {
    let source = "_start: adr x0, Ltable %% b 1f ; a comment
        1: cbz w0, 1b // another
        tbnz x1, #40, 1f
        .macro twice name, register=x3
        .rept 2
        \\name \\register, \\register, #(Lend - Ltable)
        .endr
        .endm
        1: twice add
        twice sub, x9
        .p2align 5
        ldr q1, Ltable + 4
        .irp number, 1, 2
        mov v\\number\\().16b, v0.16b
        .endr
        Ltable: .word 1, Lend - _start
        .byte 1
        .balign 8
        Lend:";
    assert_eq!(bytes(source), Some(assembler::code(&OPTIONS, source).unwrap()));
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
                let word = with_fields(pair(word, offset).unwrap(), &[1, 3, 0, 2]);
                lines.push((format!("{name} {r}1, {r}2, [x3, #{offset}]"), Some(word.to_le_bytes().into())));
            }
            assert!(pair(word, 64 * ty.bytes() as i32).or(pair(word, 2)).is_none());
        }
    }
    expect_bytes(lines);
}

#[test]
fn damaged_text_causes_no_panic() {
    let texts = "add x0, sp, w1, uxtw #2|add x0, x1, #1, lsl #12|ldr q0, [x1, x2, lsl #4]|stp x0, x1, [sp, #-16]!|mov w0, #-1|\
        ld2 {v0.s, v1.s}[1], [x0], #8|ld1.4s {v0-v2}, [x0], x1|fmla v0.4s, v1.4s, v2.s[3]|movi v0.4s, #1, msl #8|ubfx x0, x1, 2, 3|\
        1: tbz x0, #33, 1b+4|adrp x0, _x@PAGE+1|mrs x0, s3_3_c1_c2_3|prfm pldl1keep, [x0]|fmov d0, #1.5|shl v0.8b, v1.8b, #1|\
        pmull v0.1q, v1.1d, v2.1d|dup v0.2d, v1.d[1]|casp x0, x1, x2, x3, [x4]|_a: nop %% _b: adr x0, _a|xtn v0.8b, v1.8h";
    for text in texts.split('|') {
        assert!(bytes(text).is_some(), "{text}");
        assembler::damaged(text).for_each(|text| drop(bytes(&text)));
    }
}
