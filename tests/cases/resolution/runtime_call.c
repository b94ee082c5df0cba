// A call that code generation adds finds its definition in an archive member of bitcode.
//# skip: lld
//# archive: libruntime.a divide.o
//# no-defaults
//# link: main.o libruntime.a -lSystem --lto-verify
//# stdout: 42
#include <stdio.h>
volatile unsigned __int128 top = (unsigned __int128)1 << 100, bottom = (unsigned __int128)3 << 70;
int main(void) { printf("%d\n", (int)(top / bottom)); }
//--- divide.c
unsigned __int128 __udivti3(unsigned __int128 top, unsigned __int128 bottom) { return 42; }
