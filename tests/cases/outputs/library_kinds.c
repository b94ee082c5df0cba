// Each way of naming a library gives its load command, once, and -dead_strip_dylibs drops only what may go.
//# only: native
//# dylib: libweak.dylib weak.o
//# dylib: libneeded.dylib spare.o
//# dylib: libspare.dylib spare.o
//# dylib: libmarked.dylib spare.o -mark_dead_strippable_dylib
//# archive: libhidden.a hidden.o
//# dylib: libtop.dylib top.o -L. -hidden-lhidden -reexport-lspare -lspare
//# symbol: t _hidden
//# inspect: llvm-otool -l
//# contains: cmd LC_REEXPORT_DYLIB cmdsize 56 name @executable_path/libspare.dylib
//# lacks: cmd LC_LOAD_DYLIB cmdsize 56 name @executable_path/libspare.dylib
//# dylib[thinweld]: libbelow.dylib spare.o -upward_library libtop.dylib
//# inspect[thinweld]: llvm-otool -l
//# contains[thinweld]: cmd LC_LOAD_UPWARD_DYLIB cmdsize 56 name @executable_path/libtop.dylib
//# link: -L. -weak-lweak -ltop -lneeded -needed-lneeded -lspare -dead_strip_dylibs
//# stdout: 1 3
//# inspect: llvm-otool -L
//# contains: libweak.dylib (compatibility version 0.0.0, current version 0.0.0, weak)
//# contains: libneeded
//# lacks: libspare
//# link: -L. -lweak -ltop -lspare -lmarked
//# stdout: 1 3
//# inspect: llvm-otool -L
//# contains: libspare
//# lacks: libmarked
#include <stdio.h>
int weak(void), top(void);
int main(void) { printf("%d %d\n", weak(), top()); }
//--- weak.c
int weak(void) { return 1; }
//--- spare.c
int spare(void) { return 2; }
//--- hidden.c
int hidden(void) { return 3; }
//--- top.c
int hidden(void);
int top(void) { return hidden(); }
