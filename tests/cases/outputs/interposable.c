// An interposable library calls its own exports through pointers that the loader binds.
//# only: thinweld native
//# dylib: libopen.dylib open.o -interposable
//# inspect: llvm-otool -Iv
//# contains: _inner
//# dylib: libclosed.dylib open.o
//# inspect: llvm-otool -Iv
//# lacks: _inner
//# dylib: libforced.dylib open.o -force_symbol_weak _inner -force_symbol_not_weak _soft
//# inspect: llvm-nm -m
//# contains: weak external _inner
//# contains: ) external _soft
//# link: libopen.dylib
//# exit: 4
int outer(void);
int main(void) { return outer(); }
//--- open.c -O0
int inner(void) { return 3; }
int outer(void) { return inner() + 1; }
__attribute__((weak)) int soft;
