//! Checks the assembler, and with it the encoder, against an independent disassembler.

use super::*;
use crate::encode::Jump;
use crate::operation::Condition;
use iced_x86::{Decoder, Formatter, GasFormatter};
use thinweld_codegen::buffer::Label;

fn disassemble(buffer: Buffer) -> Vec<String> {
    let bytes = buffer.finish().0.bytes;
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_gas_show_mnemonic_size_suffix(true);
    options.set_signed_immediate_operands(true);
    options.set_number_base(iced_x86::NumberBase::Decimal);
    options.set_branch_leading_zeros(false);
    let text = |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        text
    };
    Decoder::new(64, &bytes, 0).into_iter().map(text).collect()
}

fn check_round_trip(line: &str) {
    let mut buffer = Buffer::new(0, 0);
    assemble(&line.replace('$', "$$"), &[], &mut buffer).unwrap();
    assert_eq!(disassemble(buffer), [line]);
}

const BYTES: &str = "al cl dl bl spl bpl sil dil r8b r9b r10b r11b r12b r13b r14b r15b";
const WORDS: &str = "ax cx dx bx sp bp si di r8w r9w r10w r11w r12w r13w r14w r15w";
const LONGS: &str = "eax ecx edx ebx esp ebp esi edi r8d r9d r10d r11d r12d r13d r14d r15d";
const QUADS: &str = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15";

#[test]
fn every_pair_of_registers_at_every_size() {
    for (suffix, names) in [('b', BYTES), ('w', WORDS), ('l', LONGS), ('q', QUADS)] {
        for first in names.split(' ') {
            for name in ["inc", "dec", "not", "neg", "mul", "div", "idiv"] {
                check_round_trip(&format!("{name}{suffix} %{first}"));
            }
            for name in ["add", "sbb", "cmp", "test", "shl", "sar", "ror"] {
                check_round_trip(&format!("{name}{suffix} $5,%{first}"));
            }
            for second in names.split(' ') {
                for name in ["add", "or", "adc", "sbb", "and", "sub", "xor", "cmp", "mov", "test", "xadd", "cmpxchg"] {
                    check_round_trip(&format!("{name}{suffix} %{first},%{second}"));
                }
            }
        }
    }
}

#[test]
fn every_form_of_address() {
    for displacement in ["", "8", "-128", "127", "128", "-129", "2000000000"] {
        for base in QUADS.split(' ') {
            check_round_trip(&format!("movq {displacement}(%{base}),%r9"));
            for index in QUADS.split(' ').filter(|&index| index != "rsp") {
                for scale in [2, 4, 8] {
                    check_round_trip(&format!("movb %sil,{displacement}(%{base},%{index},{scale})"));
                }
            }
        }
    }
    check_round_trip("leaq 16(,%r13,8),%rax");
}

#[test]
fn other_instructions() {
    let lines = "movzbl %dil,%eax; movswq (%rdi),%r8; movslq %esi,%rsi; cmoval %r8d,%ecx; setneb %sil; bswapq %r12; \
        popcntq %rdi,%rax; lock xaddl %eax,(%rdi); btsq %rax,(%rdi); btl $3,%ecx; shrq %cl,%r10; imulq (%rsi),%rdx; \
        addq $1000,%rsp; andw $300,(%rax); movq $-1,%r11; pushq %r15; popq %rbx; cpuid";
    lines.split("; ").for_each(check_round_trip);
}

#[test]
fn unknown_instructions_are_named() {
    let error = assemble("nop\nvzeroupper", &[], &mut Buffer::new(0, 0)).unwrap_err();
    assert_eq!(error.to_string(), "the inline assembly `vzeroupper` is not supported");
}

#[test]
fn jumps_reach_their_labels_at_every_distance() {
    for distance in 115..135 {
        let mut buffer = Buffer::new(2, 0);
        buffer.jump(Jump(Some(Condition::LESS)), Label(1));
        buffer.raw(&vec![0x90; distance]);
        buffer.jump(Jump(None), Label(0));
        buffer.bind(Label(1));
        let lines = disassemble(buffer);
        // Each jump is short if it can be, given the size of the other.
        let end = distance + if distance <= 124 { 4 } else { 11 };
        assert_eq!([&lines[0], &lines[distance + 1]], [&format!("jl {end}"), "jmp 0"], "{distance}");
    }
}

#[test]
fn intel_syntax_names_the_destination_first() {
    let (mut buffer, operands) = (Buffer::new(0, 0), [Argument::Register(1, 8)]);
    assemble(".intel_syntax\n/* $0 */ mov ${0:q}, rbx\nshr ${0:k}, 3", &operands, &mut buffer).unwrap();
    assert_eq!(disassemble(buffer), ["movq %rbx,%rcx", "shrl $3,%ecx"]);
}
