// A conditional branch or an `adr` that reaches past a symbol keeps what it spans together when the rest is stripped.
//# only: arm64
//# only: thinweld
//# skip: backend-clang
//# link: -dead_strip
//# stdout: 5 77
//# no-symbol: _unused
#include <stdio.h>
int choose(int);
int main(void) { printf("%d %d\n", choose(0), choose(1)); }
//--- choose.c bitcode
__asm__(".p2align 2\n _numbers: Lnumbers: .long 5, 77\n"
        ".globl _choose\n _choose: adr x1, Lnumbers\n cbnz w0, Lsecond\n ldr w0, [x1]\n ret\n"
        "_other: brk #1\n Lsecond: ldr w0, [x1, #4]\n ret\n"
        "_unused: ret");
