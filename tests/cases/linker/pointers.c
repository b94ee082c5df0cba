// Pointers into a dylib keep their addends, thread-locals their alignment, and local GOT loads are relaxed.
//# dylib: libdata.dylib data.o
//# link: libdata.dylib
//# stdout: 1 2 3 4 0 6
//# inspect[native]: llvm-objdump --macho --indirect-symbols
//# lacks[native]: LOCAL
#include <stdint.h>
#include <stdio.h>
extern int table[], nearby;
extern _Thread_local int shared;
int *volatile pointers[] = {table + 1, table + 1000, table - 1};
_Thread_local char small = 1;
_Thread_local _Alignas(16) char aligned[16];
int main(void) {
  char *volatile address = aligned;
  printf("%d %d %d %d %d %d\n", *pointers[0], *pointers[1], pointers[2][1], shared, (int)((uintptr_t)address % 16), nearby);
}
//--- nearby.c
int nearby = 6;
//--- data.c
int table[1001] = {3, 1, [1000] = 2};
_Thread_local int shared = 4;
