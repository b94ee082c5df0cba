// Code that has no `__cxa_atexit` can have its destructors listed instead.
//# only: thinweld bitcode
//# skip: backend-clang
//# compile: -fno-register-global-dtors-with-atexit
//# link: -mllvm -disable-atexit-based-global-dtor-lowering
//# stdout: last
//# no-symbol: ___cxa_atexit
//# inspect: llvm-objdump --section-headers
//# contains: __mod_term_func 00000008
#include <stdio.h>
__attribute__((destructor)) static void last(void) { puts("last"); }
int main(void) {}
