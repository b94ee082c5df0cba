// With chained fixups, or on request, initializers are listed by offset, and run in the same order.
//# link:
//# stdout: first
//# stdout: second
//# inspect: llvm-objdump --section-headers
//# contains[chained]: __init_offsets 00000008
//# contains[classic]: __mod_init_func 00000010
//# link: -init_offsets -dead_strip
//# stdout: first
//# stdout: second
//# inspect: llvm-objdump --section-headers
//# lacks: __mod_init_func
//# skip: lld mixed
#include <stdio.h>
__attribute__((constructor)) static void first(void) { puts("first"); }
int main(void) {}
//--- second.c
#include <stdio.h>
__attribute__((constructor)) static void second(void) { puts("second"); }
