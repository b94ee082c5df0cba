//! Checks the assembler against `llvm-mc`, and the code generator's encoder against a disassembler.

use super::*;
use crate::encode::{Buffer, Encode, Source};
use crate::operation::{Condition, Encoding};
use iced_x86::{Decoder, Formatter, GasFormatter, Instruction, IntelFormatter};
use thinweld_codegen::assembly::{Setting, assemble};
use thinweld_codegen::buffer::Label;
use thinweld_tests::assembler;

const TRIPLE: &str = "-triple=x86_64-apple-macos";

/// Parts of the instructions that we refuse: those for kernels, far pointers, 16-bit stacks and AVX-512, among others.
const LEFT_OUT: &str = "sysexit sysret enter insl insw insb insd outs movabs lret retf iret xlat lcall ljmp far cr0 dr0 fs gs lss pushw pushfw \
    popfw kmov vpdp exadd axadd gxadd bf16 vpmadd52 vpermil2 dtq cww sww [5060 [rdi] [rsi] vmrun vmload vmsave skinit invlpga clzero";

fn bytes(text: &str) -> Option<Vec<u8>> {
    Some(assemble(text, &DIALECT, Setting::Module).ok()?.sections.swap_remove(0).contents.bytes)
}

fn format(formatter: &mut dyn Formatter, instruction: &Instruction) -> String {
    let options = formatter.options_mut();
    options.set_signed_immediate_operands(true);
    options.set_number_base(iced_x86::NumberBase::Decimal);
    options.set_branch_leading_zeros(false);
    options.set_rip_relative_addresses(true);
    let mut text = String::new();
    formatter.format(instruction, &mut text);
    text
}

/// The same for two encodings of one instruction.
fn disassemble(bytes: &[u8]) -> Vec<String> {
    let mut formatter = GasFormatter::new();
    formatter.options_mut().set_gas_show_mnemonic_size_suffix(true);
    let text = |instruction: Instruction| {
        let text = format(&mut formatter, &instruction);
        let Some((name, operands)) = text.split_once(' ').filter(|_| text.starts_with("xchg")) else { return text };
        let mut operands: Vec<_> = operands.split(',').collect();
        operands.sort_unstable();
        format!("{name} {}", operands.join(","))
    };
    Decoder::new(64, bytes, 0).into_iter().map(text).collect()
}

/// Whether LLVM's choice of a narrower register makes no difference to the instruction.
fn is_harmless(expected: &str) -> bool {
    ["movmsk", "pextrw", "pextrb", "pinsrw", "pinsrb", "extractps", "%es,", ",%es"]
        .iter()
        .any(|part| expected.contains(part))
        || expected == "nop"
}

/// Gives the lines that only we refuse.
fn compare(lines: &[String], is_intel: bool) -> Vec<String> {
    let options = [TRIPLE, if is_intel { "-x86-asm-syntax=intel" } else { "-x86-asm-syntax=att" }];
    let (mut wrong, mut refused) = (Vec::new(), Vec::new());
    for (line, expected) in lines.iter().zip(assembler::encodings(&options, lines).unwrap()) {
        let ours = bytes(&format!("{}\n{line}", if is_intel { ".intel_syntax" } else { "" }));
        match [ours, expected].map(|bytes| bytes.as_deref().map(disassemble)) {
            [Some(ours), Some(expected)] if ours != expected && !is_harmless(&expected[0]) => {
                wrong.push(format!("{line}: {ours:?}, not {expected:?}"))
            }
            [None, Some(_)] => refused.push(line.clone()),
            _ => {}
        }
    }
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong[..wrong.len().min(80)].join("\n"));
    refused
}

/// Decodes every opcode behind the prefixes that select instructions.
fn all_instructions() -> Vec<Instruction> {
    let (mut starts, mut seen) = (Vec::<Vec<u8>>::new(), hashbrown::HashSet::new());
    for (prefix, rex) in [0, 0x66, 0xf2, 0xf3].into_iter().flat_map(|prefix| [0, 0x48, 0x45].map(|rex| (prefix, rex))) {
        for map in [&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]] {
            starts.push([&[prefix, rex], map].concat().into_iter().filter(|&byte| byte != 0).collect());
        }
    }
    for (map, bits) in (1..4).flat_map(|map| (0..16).map(move |bits| (map, bits))) {
        starts.extend([0x78, 0x48].map(|second| vec![0xc4, 0x60 | map, bits & 7 | (bits >> 3) << 7 | second]));
    }
    let mut all = Vec::new();
    for (start, opcode) in starts.iter().flat_map(|start| (0..=255).map(move |opcode| (start, opcode))) {
        // Only these have forms for single values of the next byte.
        let step = if matches!(opcode, 0x01 | 0xd8..=0xdf) { 1 } else { 8 };
        for fields in
            (0..8).flat_map(|register| [0x44, 5].map(|mode| mode | register << 3)).chain((0xc0..=0xff).step_by(step))
        {
            let bytes = [start, &[opcode, fields, 0x7b, 0x91, 3, 0xf4, 5, 6, 7, 8, 9][..]].concat();
            let instruction = Decoder::new(64, &bytes, 0).decode();
            let has_prefix = instruction.has_rep_prefix() || instruction.has_repne_prefix();
            let is_plain = !instruction.is_invalid() && !has_prefix && instruction.near_branch_target() == 0;
            if is_plain && seen.insert((instruction.code(), fields >> 6)) {
                all.push(instruction);
            }
        }
    }
    all
}

#[test]
fn every_instruction_in_both_syntaxes() {
    let (instructions, mut suffixed) = (all_instructions(), GasFormatter::new());
    suffixed.options_mut().set_gas_show_mnemonic_size_suffix(true);
    let formatters: [&mut dyn Formatter; 3] = [&mut GasFormatter::new(), &mut suffixed, &mut IntelFormatter::new()];
    for (index, formatter) in formatters.into_iter().enumerate() {
        let lines: Vec<String> = instructions.iter().map(|instruction| format(formatter, instruction)).collect();
        let mut refused = compare(&lines, index == 2);
        refused.retain(|line| !LEFT_OUT.split(' ').any(|part| line.contains(part)));
        assert!(lines.len() > 3000 && refused.is_empty(), "{} {refused:?}", lines.len());
    }
}

#[test]
fn other_spellings() {
    let lines = "movzbl %dil,%eax; movswq (%rdi),%r8; movslq %esi,%rsi; movzx %al,%ecx; movzb (%rax),%ecx; cltq; cqto; \
        cmovnael %r8d,%ecx; setzb %sil; setc (%rax); lock xaddl %eax,(%rdi); shrq %cl,(%r10); sal %eax; shld %rax,%rbx; \
        imul $5,%eax; imulq (%rsi); addl $0xffffffff,%eax; andw $0xff80,(%rax); movq $-1,%r11; movabsq $1<<40,%rax; \
        mov $0xffffffff,%rax; movb $255,%ah; pushq $-1; push (%rax); pushf; popfq; retq; ret $8; leaveq; int $3; \
        callq *%rax; call *8(%rax); jmp *(%rax,%rcx,8); rep movsb; rep stosq; rep stos %rax,(%rdi); lodsl; repne scasb; \
        repe movsb (%rsi),(%rdi); xchg %eax,%eax; xchgq (%rdi),%rax; test (%rdi),%eax; movq %gs:0x28,%rax; \
        mov %gs:(,%rcx,8),%rax; leal (%eax,%ebx,2),%ecx; lea -1(%eax),%ecx; mov (8*2)(%rbp),%eax; mov (%r13),%eax; movd %rax,%xmm1; \
        movq %xmm1,%rax; cmpltps %xmm1,%xmm2; vcmpge_oqpd %ymm1,%ymm2,%ymm3; pclmulhqlqdq %xmm1,%xmm2; \
        sha256rnds2 %xmm0,%xmm1,%xmm2; pblendvb %xmm1,%xmm2; crc32b (%rax),%ecx; crc32q %rax,%rcx; cvtsi2sdl (%rax),%xmm1; \
        cvttsd2siq (%rax),%rcx; fsubp; fsubrp; fdivp %st,%st(2); fsub %st,%st(1); fsub %st(1),%st; fdivr %st(3); \
        fxch; fucomi %st(1); fucompp; fldt (%rax); fistpll (%rax); filds (%rax); fnstsw; fstcw (%rax); fstp %st(0); \
        nopw 0(%rax,%rax,1); mulx %rax,%rbx,%rcx; adoxq 8(%rsi),%r8; MOVL %EAX,%EBX";
    assert_eq!(compare(&Vec::from_iter(lines.split("; ").map(String::from)), false), [""; 0]);
    let lines = "mov rax, [rbx + 4*rcx - 8]; mov rax, qword ptr [8 + rcx*8 + rbx]; mov eax, 16[rsp]; lea rax, [rax + rsp]; \
        inc DWORD PTR [rax]; mov rax, gs:[0]; mov rax, qword ptr fs:[rbx - (2 + 6)]; movzx eax, byte ptr [rax]; \
        movsx rax, ecx; lock cmpxchg16b xmmword ptr [rdi]; rep movsb; rep stosq; fsubp st(1), st; fsub st(2), st; \
        call qword ptr [rax]; jmp rax; push 5; shr rax, 1 | 2 & 4; vpgatherdd xmm0, [rax + xmm1*4], xmm2; lea rax, [rip + 8]";
    assert_eq!(compare(&Vec::from_iter(lines.split("; ").map(String::from)), true), [""; 0]);
}

#[test]
fn labels_and_directives() {
    let source = r#"_start: lea Ltable+4(%rip), %rax; cmpb $1, Lend(%rip) # a comment; nop
        1: jz 1f; jmp 1b /* another */
        .set count, 0
        .rept 61
        .byte count, (count * 3 + 1 << 1) % 7
        .set count, count + 1
        .endr
        jnc 1b; loop 1f
        1: jmp 1b
        .macro pair
        add $$$0, $1
        .endmacro
        pair Lend - Ltable, %ecx
        .irpc digit, 89
        .ifc \digit, 8
        inc %r\digit
        .elseif count > 60 && !0
        dec %r\digit
        .else
        ud2
        .endif
        .endr
        .p2align 4, 0x90
        call 1b
        Ltable: .asciz "a;#\n\101\x42", "\""
        .word 'x', -1
        .quad -16 >> 60, 1 | 2 & 4, 1 == 1, 0b101, 017
        .fill 2, 3, 0x01020304
        .space 3, 7
        .double 1.5e3
        Lend:"#;
    assert_eq!(bytes(source), Some(assembler::code(&[TRIPLE], source).unwrap()));
}

#[test]
fn what_is_not_understood_is_refused() {
    let error = assemble("nop\nvaddps %zmm0, %zmm1, %zmm2", &DIALECT, Setting::Function).err().unwrap();
    assert_eq!(error.to_string(), "the inline assembly `vaddps %zmm0, %zmm1, %zmm2` is not supported");
    let texts = "inc (%rax)|mov %ah, %r8b|addq $1<<31, %rax|mov $_symbol, %eax|mov _symbol, %eax|jmp 1f|.byte 256|\
        .long _symbol|.quad 1/0|.if 1|.rept 2|.cfi_escape 1|x: x:|.space 1<<40|.macro m\nm\n.endm\nm|.space 9 - (b - a)\nb:";
    assert_eq!(texts.split('|').filter(|text| bytes(text).is_some()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_encoder_writes_every_form_of_address() {
    let name = |number: usize| names::register_name(iced_x86::Register::RAX + number as u32);
    for (displacement, base) in
        [0, 8, -128, 127, 128, -129, 2000000000].into_iter().flat_map(|it| (0..16).map(move |base| (it, base)))
    {
        for index in (0..16).map(|index| Some((index, index % 4)).filter(|_| index != 4)) {
            let mut buffer = Buffer::new(0, 0);
            buffer.plain(Encoding::integer(0, 0x89, 1), 6, Source::Memory { base: Some(base), index, displacement });
            let index = index.map(|(index, scale_log2)| format!(",%{},{}", name(index.into()), 1 << scale_log2));
            let line = format!("movb %sil,{displacement}(%{}{})", name(base.into()), index.unwrap_or_default());
            assert_eq!(Some(buffer.bytes), bytes(&line), "{line}");
        }
    }
}

#[test]
fn jumps_reach_their_labels_at_every_distance() {
    for distance in 115..135 {
        let mut buffer = Buffer::new(2, 0);
        buffer.jump(Jump(Some(Condition::LESS)), Label(1));
        buffer.raw(&vec![0x90; distance]);
        buffer.jump(Jump(None), Label(0));
        buffer.bind(Label(1));
        let code = buffer.finish().unwrap().code.bytes;
        let lines = disassemble(&code);
        // Each jump is short if it can be, given the size of the other.
        let end = distance + if distance <= 124 { 4 } else { 11 };
        assert_eq!([&lines[0], &lines[distance + 1]], [&format!("jl {end}"), "jmp 0"], "{distance}");
        assert_eq!(bytes(&format!("0: jl 1f; .space {distance}, 0x90; jmp 0b; 1:")), Some(code));
    }
}

#[test]
fn damaged_text_causes_no_panic() {
    let texts = r#"_f: lock addq $1, %gs:-8(%rax,%rcx,4)|1: jz 1b+2; lea _x@GOTPCREL+4(%rip), %rax; call _x-1|movzbl %al, %ecx
        |.intel_syntax; mov qword ptr fs:[rax + 2*rcx - (1 << 3)], -1; vcmpltps xmm0, xmm1, [rip + 8]|fsubrp %st, %st(1)
        |.macro m a=1, b:vararg; .byte \a, '\n', \b; .endm; m 2, 3|.irpc x, 12; .fill \x, 2, 3; .endr; .p2align 2,,1
        |.ascii "\x41\101"; .if 1 / 1; .set x, . - 1; .endif; .zerofill a,b,_c,1,2; .comm _d,1; .quad _c - _d
        |.cfi_startproc; nop; .cfi_rel_offset %rbx, -8; .cfi_adjust_cfa_offset 8; .cfi_endproc; a: b: .set _y, b - a + 1"#;
    for text in texts.split('|') {
        assert!(bytes(text).is_some(), "{text}");
        assembler::damaged(text).for_each(|text| drop(bytes(&text)));
    }
}
