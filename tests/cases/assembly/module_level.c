// Assembly at file scope defines functions and data that C uses, uses those of C, and is stripped by symbol.
//# skip: backend-clang
//# skip: bitcode lld
//# link: -dead_strip
//# stdout: 42 text 5 5 3 0 9 8 5
//# no-symbol: _unused
//# symbol: _kept
#include <stdio.h>
int bounce(int), local_use(void), other_name(void);
const char *message(void);
extern int numbers[], second, zeros[], distance;
extern int (*pointers[])(void);
int add_one(int value) { return value + 1; }
int main(void) {
  zeros[99] += second;
  printf("%d %s %d %d %d %d %d %d %d\n", bounce(20), message(), local_use(), other_name(), numbers[2], zeros[0],
         pointers[0]() + zeros[99] + 2, distance, pointers[1]());
}
//--- assembly.c
__attribute__((used)) static int five(void) { return 5; }
int inner(void);
int local_use(void) { return inner(); }
__asm__(".macro function name\n .globl \\name\n .p2align 2\n \\name:\n .endm\n"
#ifdef __x86_64__
        "function _bounce\n push %rax\n call _add_one\n pop %rcx\n jmp Ldouble\n"
        "function _message\n lea Ltext(%rip), %rax\n ret\n"
        "_helper: ud2\n Ldouble: add %eax, %eax\n ret\n"
        "_inner: jmp _five\n"
#else
        "function _bounce\n stp fp, lr, [sp, #-16]!\n bl _add_one\n ldp fp, lr, [sp], #16\n b _double\n"
        "function _message\n adrp x0, Ltext@PAGE\n add x0, x0, Ltext@PAGEOFF\n ret\n"
        "_double: add w0, w0, w0\n ret\n"
        "_inner: b _five\n"
#endif
        "function _unused\n ret\n"
        "function _kept\n .no_dead_strip _kept\n ret\n"
        ".globl _other_name\n .set _other_name, _inner\n"
        ".cstring\n .asciz \"other\"\n Ltext: .asciz \"text\"\n"
        ".pushsection __DATA,__numbers\n .p2align 3\n .globl _numbers\n .globl _second\n .alt_entry _second\n"
        "_numbers: .long 1\n _second: .long 2\n Lthird: .long 3\n .popsection\n"
        ".data\n .p2align 3\n .private_extern _pointers\n _pointers: .quad _five, _inner\n"
        ".globl _distance\n _distance: .long Lthird - _numbers\n"
        ".globl _zeros\n .zerofill __DATA,__bss,_zeros,400,4\n .text");
