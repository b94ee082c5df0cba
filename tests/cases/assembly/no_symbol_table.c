// Bitcode without a symbol table still offers the symbols of its module-level assembly, and keeps those that it uses.
//# only: thinweld
//# only: x86_64
//# skip: backend-clang
//# skip: distributor
//# tool: llvm-as source.txt -o bare.bc
//# link: bare.bc -dead_strip
//# stdout: 42
#include <stdio.h>
int forward(void);
int answer(void) { return 42; }
int main(void) { printf("%d\n", forward()); }
//--- source.txt
target triple = "x86_64-apple-macosx13.0.0"
module asm ".globl _forward"
module asm "_forward: jmp _answer"
