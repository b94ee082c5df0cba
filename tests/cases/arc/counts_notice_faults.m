// The counts themselves work: an instruction between call and claim is a miss, and a leaked object stays alive.
//# only: native chained
//# arc: taken=0 missed=1 alive=1
void leak(void);
int main(void) { leak(); }
//--- leak.c
#ifdef __arm64__
__asm__(".globl _leak\n .p2align 2\n _leak:\n stp x29, x30, [sp, #-16]!\n bl _make\n nop\n mov x29, x29\n"
        "bl _objc_retainAutoreleasedReturnValue\n ldp x29, x30, [sp], #16\n ret");
#else
__asm__(".globl _leak\n _leak:\n pushq %rax\n callq _make\n nop\n movq %rax, %rdi\n"
        "callq _objc_retainAutoreleasedReturnValue\n popq %rax\n retq");
#endif
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
