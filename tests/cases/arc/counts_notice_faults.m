// The counts themselves work: an instruction between call and claim is a miss, and a leaked object stays alive.
//# only: native chained x86_64
//# arc: taken=0 missed=1 alive=1
void leak(void);
int main(void) { leak(); }
//--- leak.s
  .globl _leak
_leak:
  pushq %rax
  callq _make
  nop
  movq %rax, %rdi
  callq _objc_retainAutoreleasedReturnValue
  popq %rax
  retq
//--- tracked.m native -O2 -fobjc-arc-exceptions
#include "tracked_implementation.h"
